"""Verdicts: on a point's windows as they come, and on a whole recording."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ballpass_models.arrays import Samples
from ballpass_models.bearing import Bearing
from ballpass_models.defects import DEFECTS
from ballpass_models.diagnosis import Diagnosis, Reason
from ballpass_models.errors import ModelError
from ballpass_models.features.evidence.explanation import explain, still_shows
from ballpass_models.features.evidence.unexplained import has_unexplained_impacts
from ballpass_models.features.sets import Observation
from ballpass_models.features.spectra.levels import pool_levels
from ballpass_models.inference import Model, shipped_model
from ballpass_models.observer import MEMORY_WINDOWS, Observer, window_frames
from ballpass_models.quality import STOPPED_BELOW_G

MAX_CHANNELS = 64  # more rows than this are surely an array that needs transposing
FADED_WINDOWS = 2  # in a row without a verdict's lines restart the average; one may be chance
# The share of a recording's stretches that must name a defect. A stretch of averaged windows is
# good evidence alone, and a single window is not.
AVERAGED_QUORUM, SINGLE_QUORUM = 0.25, 0.5
MAX_UNFIT_SHARE = 0.25  # of a recording's windows; with more, `normal` would claim too much


class Analyser:
    """Judges one point. Spectra are averaged over its recent windows, so faint lines gain."""

    def __init__(self, model: Model, bearing: Bearing) -> None:
        self.model, self.bearing = model, bearing
        self.observer = Observer(bearing.bpfi)
        self._faded_windows = 0

    def forget(self) -> None:
        self.observer.forget()

    def update(
        self,
        samples: Samples,
        rate_hz: float,
        shaft_hz: float,
        stopped_below: float = STOPPED_BELOW_G,
    ) -> Diagnosis:
        """Judge a window shaped (channels, n). `stopped_below` is an RMS in the samples' unit."""
        if reason := self.add(samples, rate_hz, shaft_hz, stopped_below):
            return Diagnosis("unknown", reason)
        observation = self.observer.observe(self.bearing)
        verdict = self.judge(observation)
        # One loud window would linger in the average, and keep up its verdict for many more.
        shows = verdict.state == "normal" or still_shows(
            observation.evidence, self.observer.latest, verdict.defects
        )
        self._faded_windows = 0 if shows else self._faded_windows + 1
        if self._faded_windows < FADED_WINDOWS:
            return verdict
        self._faded_windows = 0
        self.observer.keep_only_latest()
        return self.judge(self.observer.observe(self.bearing))

    def add(
        self, samples: Samples, rate_hz: float, shaft_hz: float, stopped_below: float
    ) -> Reason | None:
        if self.model.incompatibility(len(samples), rate_hz, shaft_hz, self.bearing):
            return "out_of_range"
        if not self.model.features.long_enough(samples.shape[1] / rate_hz, shaft_hz):
            return "too_short"
        return self.observer.add(samples, rate_hz, shaft_hz, stopped_below)

    def judge(self, observation: Observation) -> Diagnosis:
        vector = self.model.features.vector(observation)
        # onnxruntime answers confidently whatever it is given.
        if not np.isfinite(vector[self.model.columns]).all():
            return Diagnosis("unknown", "sensor_fault")
        prediction = self.model.predict(vector)
        defects = prediction.defects or frozenset()
        reason: Reason | None = None
        if prediction.defects is None:
            reason = "ambiguous"
        elif not defects and has_unexplained_impacts(observation.evidence):
            reason = "unexplained"
        return Diagnosis(
            state="unknown" if reason else "defect" if defects else "normal",
            reason=reason,
            defects=defects,
            probabilities=prediction.probabilities,
            shaft_hz=observation.shaft_hz,
            shaft_seen=observation.evidence.shaft.anchored,
            levels=self.observer.levels,
            evidence=explain(observation.evidence, observation.bearing, defects),
        )


def _sum_up(verdicts: list[Diagnosis], share: float) -> Diagnosis:
    """What at least that share of a recording's stretches say."""
    if len(verdicts) == 1:
        return verdicts[0]
    needed = math.ceil(share * len(verdicts))
    votes = Counter(defect for verdict in verdicts for defect in verdict.defects)
    defects = frozenset(defect for defect in votes if votes[defect] >= needed)
    reasons = Counter(verdict.reason for verdict in verdicts if verdict.reason)
    reason = reasons.most_common(1)[0][0] if not defects and reasons.total() >= needed else None
    probabilities, evidence = {}, {}
    for defect in DEFECTS:
        ranked = sorted(verdicts, key=lambda v: v.probabilities.get(defect, 0), reverse=True)
        probabilities[defect] = ranked[needed - 1].probabilities.get(defect, 0.0)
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


def diagnose_windows(
    windows: Iterable[Samples],
    frames: int,
    rate_hz: float,
    shaft_hz: float,
    bearing: Bearing,
    model: Model,
    stopped_below: float = STOPPED_BELOW_G,
) -> Diagnosis:
    """Sum up a recording of `frames` samples that comes in blocks of `window_frames`."""
    size = window_frames(model.features, frames, rate_hz, shaft_hz)
    count = frames // size
    pooled = model.features.pooled
    stretch = math.ceil(count / math.ceil(count / MEMORY_WINDOWS)) if pooled and count else 1
    analyser = Analyser(model, bearing)
    verdicts, levels = [], []
    unfit: Counter[Reason] = Counter()
    for index, window in enumerate(windows, 1):
        reason: Reason | None
        if index > count:
            reason = None if np.isfinite(window).all() else "sensor_fault"
        elif not (reason := analyser.add(window, rate_hz, shaft_hz, stopped_below)):
            levels.append(analyser.observer.levels)
        if reason in ("sensor_fault", "out_of_range"):
            return Diagnosis("unknown", reason)
        unfit.update([reason] if reason else [])
        if analyser.observer.count and (index % stretch == 0 or index == count):
            verdicts.append(analyser.judge(analyser.observer.observe(bearing)))
            analyser.forget()
    if not verdicts:
        return Diagnosis("unknown", unfit.most_common(1)[0][0] if unfit else "too_short")
    verdict = _sum_up(verdicts, AVERAGED_QUORUM if pooled else SINGLE_QUORUM)
    if verdict.state == "normal" and unfit.total() > MAX_UNFIT_SHARE * count:
        return Diagnosis("unknown", unfit.most_common(1)[0][0])
    return verdict if len(levels) == 1 else replace(verdict, levels=pool_levels(levels))


def diagnose(
    samples: ArrayLike,
    rate_hz: float,
    shaft_hz: float,
    bearing: Bearing,
    model: Model | None = None,
) -> Diagnosis:
    """Name the defects in a recording in g, shaped (n,) or (channels, n).

    `shaft_hz` may be 3 % off. `model` is one from `load_model`, or None for the shipped one.
    A signal that cannot be judged gives the state `unknown`, with a reason.
    """
    array = np.atleast_2d(np.asarray(samples))
    if array.dtype.kind not in "fiu":
        raise ModelError(f"samples must be real numbers, not {array.dtype}")
    if array.ndim != 2 or not 0 < len(array) <= MAX_CHANNELS:
        raise ModelError(
            f"samples must be shaped (n,) or (channels, n) with at most {MAX_CHANNELS} "
            f"channels, not {array.shape}; transpose an array with a column for each channel"
        )
    for name, value in (("rate_hz", rate_hz), ("shaft_hz", shaft_hz)):
        if not 0 < value < math.inf:
            raise ModelError(f"{name} must be a positive number, not {value}")
    model = model or shipped_model()
    if problem := model.incompatibility(len(array), None, None, None):
        raise ModelError(problem)
    rate_hz, shaft_hz, frames = float(rate_hz), float(shaft_hz), array.shape[1]
    size = window_frames(model.features, frames, rate_hz, shaft_hz)
    windows = (
        np.ascontiguousarray(array[:, start : start + size], np.float32)
        for start in range(0, frames, size)
    )
    return diagnose_windows(windows, frames, rate_hz, shaft_hz, bearing, model)
