"""Sums up a point's windows over an interval of signal."""

import math
import uuid
from typing import Any

from ballpass.levels import LEVELS, rounded
from ballpass.messages import DiagnosisMessage, TrendMessage
from ballpass_models.defects import DEFECTS


class Trend:
    def __init__(self) -> None:
        self.seconds = 0.0
        self._windows = 0
        self._levels = {name: _Pool(level.pooled_by) for name, level in LEVELS.items()}
        self._probabilities = {defect: _Pool("mean") for defect in DEFECTS}
        self._amplitudes = {defect: _Pool("mean") for defect in DEFECTS}

    def add(self, message: DiagnosisMessage, seconds: float) -> None:
        self.seconds += seconds
        if all(probability is None for probability in message.probabilities.values()):
            return
        self._windows += 1
        for name, pool in self._levels.items():
            pool.add(getattr(message, name))
        for defect in DEFECTS:
            self._probabilities[defect].add(message.probabilities[defect])
            if message.rms_g is not None:
                evidence = message.evidence.get(defect)
                self._amplitudes[defect].add(evidence.amplitude if evidence else 0.0)

    def summary(self, latest: DiagnosisMessage) -> TrendMessage:
        return TrendMessage(
            id=uuid.uuid4().hex,
            time=latest.time,
            interval_s=round(self.seconds, 3),
            windows=self._windows,
            diagnosis=latest.diagnosis,
            severity=latest.severity,
            probabilities=_results(self._probabilities),
            defect_rms_g=_results(self._amplitudes),
            replayed=latest.replayed,
            **_results(self._levels),
        )


class _Pool:
    """The mean, the RMS or the maximum of the values added."""

    def __init__(self, kind: str) -> None:
        self._kind, self._total, self._count = kind, 0.0, 0

    def add(self, value: float | None) -> None:
        if value is None:
            return
        self._count += 1
        if self._kind == "max":
            self._total = max(self._total, value)
        else:
            self._total += value * value if self._kind == "rms" else value

    def result(self) -> float | None:
        if not self._count:
            return None
        if self._kind == "max":
            return self._total
        mean = self._total / self._count
        return rounded(math.sqrt(mean) if self._kind == "rms" else mean)


def _results(pools: dict[str, _Pool]) -> dict[str, Any]:
    return {name: pool.result() for name, pool in pools.items()}
