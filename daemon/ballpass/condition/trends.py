"""Sums up a point's windows over an interval of signal."""

import math
import uuid
from collections import defaultdict

from ballpass.messages import DiagnosisMessage, TrendMessage
from ballpass_models.defects import DEFECTS

_FIGURES = ("rpm", "rms_g", "peak_g", "crest_factor", "kurtosis", "velocity_mm_s")
_IN_POWER = ("rms_g", "velocity_mm_s")


def rounded(value: float | None) -> float | None:
    """To five figures, which is more than any sensor gives."""
    return float(f"{value:.5g}") if value is not None and math.isfinite(value) else None


class Trend:
    def __init__(self) -> None:
        self.seconds = 0.0
        self._windows = 0
        self._sums: dict[str, float] = defaultdict(float)
        self._counts: dict[str, int] = defaultdict(int)
        self._peak_g: float | None = None

    def add(self, message: DiagnosisMessage, seconds: float) -> None:
        self.seconds += seconds
        if all(probability is None for probability in message.probabilities.values()):
            return
        self._windows += 1
        figures = {name: getattr(message, name) for name in _FIGURES} | message.probabilities
        if message.peak_g is not None:
            self._peak_g = max(message.peak_g, self._peak_g or 0.0)
            for defect in DEFECTS:
                evidence = message.evidence.get(defect)
                figures[f"{defect} g"] = evidence.amplitude if evidence else 0.0
        for name, value in figures.items():
            if value is not None:
                self._sums[name] += value * value if name in _IN_POWER else value
                self._counts[name] += 1

    def summary(self, latest: DiagnosisMessage) -> TrendMessage:
        return TrendMessage(
            id=uuid.uuid4().hex,
            time=latest.time,
            interval_s=round(self.seconds, 3),
            windows=self._windows,
            diagnosis=latest.diagnosis,
            severity=latest.severity,
            probabilities={defect: self._mean(defect) for defect in DEFECTS},
            defect_rms_g={defect: self._mean(f"{defect} g") for defect in DEFECTS},
            rpm=self._mean("rpm"),
            rms_g=self._mean("rms_g"),
            peak_g=self._peak_g,
            crest_factor=self._mean("crest_factor"),
            kurtosis=self._mean("kurtosis"),
            velocity_mm_s=self._mean("velocity_mm_s"),
            replayed=latest.replayed,
        )

    def _mean(self, name: str) -> float | None:
        if name not in self._counts:
            return None
        mean = self._sums[name] / self._counts[name]
        return rounded(math.sqrt(mean) if name in _IN_POWER else mean)
