"""One verdict on a whole recording, from those on its stretches of windows."""

import math
import statistics
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ballpass_models.arrays import Samples
from ballpass_models.baseline.bands import Baseline, Regime
from ballpass_models.defects import DEFECTS
from ballpass_models.diagnosis import (
    INCONCLUSIVE,
    Diagnosis,
    Levels,
    Reason,
)
from ballpass_models.errors import ModelError
from ballpass_models.evidence.sets import RECORDING_TURNS
from ballpass_models.evidence.signature import pool_signatures
from ballpass_models.machine.machinery import Machinery
from ballpass_models.machine.speed_range import ShaftHz, middle_hz
from ballpass_models.signal.levels import pool_levels
from ballpass_models.signal.quality import STOPPED_BELOW_G, stop_level
from ballpass_models.speed.average import BATCH_TURNS, Stretch
from ballpass_models.speed.front_end import Heard
from ballpass_models.verdict.analyser import Analyser
from ballpass_models.verdict.findings import CHECKS, by_name
from ballpass_models.verdict.findings.check import Measurement, ZoneLimits
from ballpass_models.verdict.findings.velocity import DEFAULT_LIMITS_MM_S, zone_of
from ballpass_models.verdict.inference import Model
from ballpass_models.verdict.stage import StageLimits

# The share of a recording's stretches that must name a defect. A stretch of averaged windows is
# good evidence alone, and a single window is not.
AVERAGED_QUORUM, SINGLE_QUORUM = 0.25, 0.5
MAX_UNFIT_SHARE = 0.25  # of a recording's windows; with more, `normal` would claim too much

MAX_VOUCHED = 64  # stretches of one recording, which bounds the memory

OnStretch = Callable[[Stretch], None]


class Signal(NamedTuple):
    read: Callable[[int, int], Samples]
    """Gives the frames from one up to another, shaped (channels, n)."""
    frames: int
    rate_hz: float
    in_g: bool = True

    @classmethod
    def of(cls, array: NDArray[Any], rate_hz: float, in_g: bool = True) -> "Signal":
        def read(start: int, stop: int) -> Samples:
            return np.ascontiguousarray(array[:, start:stop], np.float32)

        return cls(read, array.shape[1], float(rate_hz), in_g)


def _agreed(verdicts: list[Diagnosis], quorum: float) -> Diagnosis:
    """What at least that share of a recording's stretches say."""
    if len(verdicts) == 1:
        return verdicts[0]
    needed = math.ceil(quorum * len(verdicts))
    votes = Counter(defect for verdict in verdicts for defect in verdict.defects)
    defects = frozenset(defect for defect in votes if votes[defect] >= needed)
    reasons = Counter(verdict.reason for verdict in verdicts if verdict.reason)
    reason = reasons.most_common(1)[0][0] if not defects and reasons.total() >= needed else None
    probabilities, evidence = {}, {}
    for defect in DEFECTS:
        ranked = sorted(verdicts, key=lambda v: v.probabilities.get(defect, -1), reverse=True)
        if defect in ranked[needed - 1].probabilities:
            probabilities[defect] = ranked[needed - 1].probabilities[defect]
        if defect in ranked[needed - 1].evidence:
            evidence[defect] = ranked[needed - 1].evidence[defect]
    speeds = sorted(verdict.shaft_hz for verdict in verdicts if verdict.shaft_hz)
    return Diagnosis(
        state="unknown" if reason else "defect" if defects else "normal",
        reason=reason,
        defects=defects,
        probabilities=probabilities,
        shaft_hz=speeds[len(speeds) // 2] if speeds else None,
        shaft_seen=2 * sum(verdict.shaft_seen for verdict in verdicts) > len(verdicts),
        evidence=evidence,
    )


def _pooled(windows: list[Levels], stretches: list[Diagnosis]) -> Levels:
    """A stretch has a signature; so has a window that the model does not cover."""
    if len(windows) == len(stretches) == 1 and stretches[0].levels:
        return stretches[0].levels
    parts = (*windows, *(stretch.levels for stretch in stretches))
    signature = pool_signatures([part.signature for part in parts if part and part.signature])
    return replace(windows[0] if len(windows) == 1 else pool_levels(windows), signature=signature)


def _regime(found: Diagnosis, rate_hz: float, in_g: bool) -> Regime | None:
    signature = found.levels and found.levels.signature
    return Regime(signature.shaft_hz, rate_hz, in_g) if signature else None


@dataclass(frozen=True)
class Judge:
    """How to judge the recordings of one sensor."""

    shaft_hz: ShaftHz
    machinery: Machinery
    model: Model
    zone_limits_mm_s: ZoneLimits = DEFAULT_LIMITS_MM_S
    stage_limits: StageLimits = field(default_factory=StageLimits)
    baseline: Baseline = field(default_factory=Baseline)

    def diagnose(self, signal: Signal, on_stretch: OnStretch | None = None) -> Diagnosis:
        """It is read a window at a time, so its length does not matter."""
        verdict, running = self.sum_up(signal, on_stretch)
        return self._with_findings(verdict, signal) if running else verdict

    def vouch(self, signal: Signal, name: str) -> None:
        """Add a recording of the sound machine to the baseline."""
        stretches: deque[Stretch] = deque(maxlen=MAX_VOUCHED)
        sound = replace(self, baseline=Baseline()).diagnose(signal, stretches.append)
        if not sound.levels or sound.reason in ("stopped", "too_short", "clipped"):
            raise ModelError(
                f"{name} shows no running machine that can be measured: {sound.reason}"
            )
        if regime := _regime(sound, signal.rate_hz, signal.in_g):
            self.baseline.vouch(regime, sound.levels, stretches)

    def sum_up(self, signal: Signal, on_stretch: OnStretch | None) -> tuple[Diagnosis, bool]:
        """The verdict with its levels but no findings, and whether the machine runs."""
        features, guide, rate_hz = self.model.features, self.shaft_hz, signal.rate_hz
        size = features.window_frames(signal.frames, rate_hz, guide, self.machinery.window_turns)
        count, stretch = signal.frames // size, 1
        if features.pooled and count:
            stretch = math.ceil(count / math.ceil(count * RECORDING_TURNS / BATCH_TURNS))
        analyser = Analyser(self.model, self.machinery, self.baseline, math.inf)
        stopped_below_g = STOPPED_BELOW_G if signal.in_g else None
        verdicts: list[Diagnosis] = []
        unfit: Counter[Reason] = Counter()
        running: list[Levels] = []
        resting: list[Levels] = []
        for first in range(0, count, stretch):
            speeds_hz, last = [], None
            for index in range(first, min(first + stretch, count)):
                window = signal.read(index * size, (index + 1) * size)
                heard = analyser.hear(window, rate_hz, guide, stopped_below_g)
                if isinstance(heard, Heard):
                    last = heard
                    running.append(heard.levels)
                    speeds_hz.append(heard.latest.spectra.shaft_hz)
                elif heard.reason == "sensor_fault":
                    return heard, False
                elif heard.reason:
                    unfit[heard.reason] += 1
                    (resting if heard.reason == "stopped" else running).extend(
                        filter(None, [heard.levels])
                    )
            if not last:
                continue
            verdict = analyser.judge(last, guide)
            if on_stretch and analyser.mean:
                on_stretch(analyser.mean)
            # The verdict gives the last window's speed, and a recording's is the mean.
            if verdict.shaft_hz and (ratio := statistics.fmean(speeds_hz) / speeds_hz[-1]) != 1:
                verdict = replace(verdict, shaft_hz=ratio * verdict.shaft_hz)
            # So faint a signal proves no bearing sound, but a defect's lines in it still count.
            rms = last.levels.rms * verdict.running_share
            faint = rms < stop_level(stopped_below_g, middle_hz(guide))
            verdicts.append(
                Diagnosis("unknown", "stopped") if faint and not verdict.defects else verdict
            )
            analyser.forget()
        if (
            count * size < signal.frames
            and not np.isfinite(signal.read(count * size, signal.frames)).all()
        ):
            return Diagnosis("unknown", "sensor_fault"), False
        refused = Diagnosis("unknown", unfit.most_common(1)[0][0] if unfit else "too_short")
        quorum = AVERAGED_QUORUM if features.pooled else SINGLE_QUORUM
        verdict = _agreed(verdicts, quorum) if verdicts else refused
        if verdict.state == "normal" and unfit.total() > MAX_UNFIT_SHARE * count:
            verdict = refused
        if parts := running or resting:
            verdict = replace(verdict, levels=_pooled(parts, verdicts))
        return verdict, bool(running)

    def _with_findings(self, verdict: Diagnosis, signal: Signal) -> Diagnosis:
        """With its stage, and what the levels show whether or not the bearing was judged."""
        levels, in_g = verdict.levels, signal.in_g
        assert levels
        regime = _regime(verdict, signal.rate_hz, in_g)
        usual = self.baseline.usual(regime) if regime else None
        measured = Measurement(
            levels=levels,
            in_g=in_g,
            zone_limits_mm_s=self.zone_limits_mm_s,
            baseline=usual,
            limits=self.baseline.limits,
            flagged=bool(verdict.defects),
            inconclusive=verdict.reason in INCONCLUSIVE,
            suspected=verdict.defects,
        )
        found = {
            key: finding
            for key, check in CHECKS.items()
            if check.applies(measured) and (finding := check.find(measured, False))
        }
        stage, size = self.stage_limits.of_recording(
            verdict, usual.loudness if usual else None, in_g
        )
        return replace(
            verdict,
            velocity_zone=zone_of(levels.velocity_mm_s, self.zone_limits_mm_s) if in_g else None,
            findings=by_name(found),
            anomaly="anomaly" in found if usual else None,
            stage=stage,
            size=size,
        )
