"""Verdicts: on a point's windows as they come, and on a whole recording."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ballpass_models.arrays import Samples
from ballpass_models.attribution import attribute
from ballpass_models.attribution.reading import Attribution
from ballpass_models.defects import DEFECTS
from ballpass_models.diagnosis import Diagnosis, Levels, Reason
from ballpass_models.errors import ModelError
from ballpass_models.features.evidence.free_comb import ANY_FAULT_ORDERS
from ballpass_models.features.evidence.shaft import find_shaft
from ballpass_models.features.signature import measure_signature, pool_signatures, top_order
from ballpass_models.features.spectra.levels import pool_levels
from ballpass_models.features.spectra.presence import why_no_machine
from ballpass_models.features.spectra.transform import Spectra
from ballpass_models.features.speed.resampling import Rotation
from ballpass_models.findings.check import ZoneLimits
from ballpass_models.findings.recording import as_baseline, with_findings
from ballpass_models.findings.velocity import DEFAULT_LIMITS_MM_S
from ballpass_models.follower import Follower
from ballpass_models.inference import Model, shipped_model
from ballpass_models.machinery import Bearings, Machinery
from ballpass_models.observer import MEMORY_WINDOWS, Observer, is_too_short, window_frames
from ballpass_models.quality import STOPPED_BELOW_G, stop_level
from ballpass_models.speed_range import ShaftHz, check_speed, is_range, limits_hz, middle_hz

MAX_CHANNELS = 64  # more rows than this are surely an array that needs transposing
FADED_WINDOWS = 2  # in a row without a verdict's lines restart the average; one may be chance
# So does a fall of the RMS to this share. Envelope spectra do not show the level, so the lines of a
# machine that has just stopped would live on in the average.
COLLAPSED_BELOW = 0.25
# The share of a recording's stretches that must name a defect. A stretch of averaged windows is
# good evidence alone, and a single window is not.
AVERAGED_QUORUM, SINGLE_QUORUM = 0.25, 0.5
MAX_UNFIT_SHARE = 0.25  # of a recording's windows; with more, `normal` would claim too much


class Analyser:
    """Judges one point. Spectra are averaged over its recent windows, so faint lines gain."""

    def __init__(self, model: Model, machinery: Machinery) -> None:
        self.model, self.machinery = model, machinery
        self.observer = Observer(machinery.sizing_order, top_order(machinery))
        self.follower = Follower(self.observer, [one for _, one in machinery.bearings])
        self._faded_windows, self._rms = 0, 0.0

    def forget(self) -> None:
        self.follower.forget()

    def update(
        self,
        samples: Samples,
        rate_hz: float,
        shaft_hz: ShaftHz,
        stopped_below_g: float | None = STOPPED_BELOW_G,
        unfit: Reason | None = None,
        rotation: Rotation | None = None,
    ) -> Diagnosis:
        """Judge a window shaped (channels, n). The arguments are those of `add`."""
        if refusal := self.add(samples, rate_hz, shaft_hz, stopped_below_g, unfit, rotation):
            return refusal
        rms, rms_before = self.observer.levels.rms, self._rms
        self._rms = rms
        if rms < COLLAPSED_BELOW * rms_before:
            self.follower.keep_only_latest(shaft_hz)
        found = self.attribute()
        # One loud window would linger in the average, and keep up its verdict for many more.
        shows = found.still_shows(self.observer.latest)
        self._faded_windows = 0 if shows else self._faded_windows + 1
        if self._faded_windows < FADED_WINDOWS:
            return self.conclude(found, shaft_hz, self.observer.latest)
        self._faded_windows = 0
        self.follower.keep_only_latest(shaft_hz)
        return self.conclude(self.attribute(), shaft_hz, self.observer.latest)

    def add(
        self,
        samples: Samples,
        rate_hz: float,
        shaft_hz: ShaftHz,
        stopped_below_g: float | None,
        unfit: Reason | None = None,
        rotation: Rotation | None = None,
    ) -> Diagnosis | None:
        """Take in a window; or say why its bearing cannot be judged, with its levels if it has any.

        `stopped_below_g` is None for samples that are not in g. `unfit` is the caller's own reason,
        such as a speed that is only a guess. `rotation` is a tachometer's. A machine that is heard
        is taken in however faint.
        """
        observer, stopped_below = self.observer, stopped_below_g or 0.0
        # A range passes here if either end does, and `conclude` checks the speed that is found.
        ends = [self._outside_model(samples, rate_hz, hz) for hz in sorted({*limits_hz(shaft_hz)})]
        outside = None if unfit or None in ends else ends[0]
        expected_hz = self.follower.expected_hz(shaft_hz)
        if fault := observer.measure(samples, rate_hz, expected_hz, stopped_below):
            return Diagnosis("unknown", outside or fault)
        if outside == "too_short":  # and so too short to tell a shaft's line from drift
            return Diagnosis("unknown", outside, levels=observer.levels)
        in_g = stopped_below_g is not None
        silence = why_no_machine(observer.window.centred, observer.latest, in_g)
        if silence and observer.levels.rms < stopped_below:
            silence = "stopped"
        if outside == "out_of_range" and not silence:
            return self._without_bearing(shaft_hz, rotation)
        if reason := outside or silence or unfit:
            # Hum and drift have levels too, but they are not the machine's.
            theirs = silence == "sensor_fault" or (outside and silence == "stopped")
            return Diagnosis("unknown", reason, levels=None if theirs else observer.levels)
        self.follower.accept(shaft_hz, rotation)
        return None

    def _without_bearing(self, shaft_hz: ShaftHz, rotation: Rotation | None) -> Diagnosis:
        """Of a window that the model does not cover. The shaft's lines need far less of a rate."""
        observer, levels = self.observer, self.observer.levels
        if is_too_short(observer.frames, observer.latest.layout.rate_hz, middle_hz(shaft_hz)):
            return Diagnosis("unknown", "out_of_range", levels=levels)
        self.follower.accept(shaft_hz, rotation)
        peaks = observer.peaks(observer.mean)
        shaft = find_shaft(peaks, self.machinery.fault_orders or ANY_FAULT_ORDERS)
        if not is_range(shaft_hz) or (self.follower.shaft_found and not self.follower.rivals):
            signature = measure_signature(observer.latest, peaks, shaft, self.machinery)
            levels = replace(levels, signature=signature)
        self.forget()
        return Diagnosis("unknown", "out_of_range", shaft_seen=shaft.anchored, levels=levels)

    def _outside_model(self, samples: Samples, rate_hz: float, shaft_hz: float) -> Reason | None:
        channels, frames = samples.shape
        if self.model.incompatibility(channels, rate_hz, shaft_hz, self.machinery):
            return "out_of_range"
        long_enough = self.model.features.long_enough(frames / rate_hz, shaft_hz)
        return None if long_enough and not is_too_short(frames, rate_hz, shaft_hz) else "too_short"

    def attribute(self, ratio: float = 1.0) -> Attribution:
        """What the windows so far show. There must have been one."""
        return attribute(self.model, self.observer, self.machinery, ratio)

    def conclude(self, found: Attribution, shaft_hz: ShaftHz, spectra: Spectra) -> Diagnosis:
        """The verdict, as far as what is known of the speed lets it stand.

        Its signature is measured on `spectra`: the latest window's, or the mean.
        """
        follower = self.follower
        unknown = Diagnosis("unknown", "speed_unknown", levels=self.observer.levels)
        if not found.defects and (follower.moved or not found.reason) and follower.smeared:
            return unknown
        rivals = [self.attribute(ratio) for ratio in follower.rivals]
        if found.defects:
            # A speed that leaves the impacts unexplained is no rival to one that explains them.
            rivals = [rival for rival in rivals if rival.reason != "unexplained"]
        if any(rival.defects != found.defects for rival in rivals):
            return unknown
        verdict, seen = self._verdict(found, spectra), found.lead.observation
        if not (is_range(shaft_hz) or follower.moved):
            return verdict
        by_comb = found.defects and self.machinery.bearings
        known = not is_range(shaft_hz) or (not rivals and (follower.shaft_found or by_comb))
        # With no speed, the model must cover the whole range.
        for hz in [seen.shaft_hz] if known else limits_hz(shaft_hz):
            if outside := self._outside_model(seen.samples, seen.rate_hz, hz):
                return replace(unknown, reason=outside)
        return verdict if known else _without_speed(verdict)

    def _verdict(self, found: Attribution, spectra: Spectra) -> Diagnosis:
        if found.reason == "sensor_fault":
            return Diagnosis("unknown", found.reason)
        shaft, peaks = found.lead.evidence.shaft, self.observer.peaks(self.observer.mean)
        orders = [found.readings[d].family(d).order / shaft.ratio for d in found.defects]
        signature = measure_signature(spectra, peaks, shaft, self.machinery, orders)
        return Diagnosis(
            state="unknown" if found.reason else "defect" if found.defects else "normal",
            reason=found.reason,
            defects=found.defects,
            probabilities=found.probabilities,
            shaft_hz=found.lead.observation.shaft_hz,
            shaft_seen=shaft.anchored,
            levels=replace(self.observer.levels, signature=signature),
            evidence=found.evidence(),
        )


def _without_speed(verdict: Diagnosis) -> Diagnosis:
    """Less all that rests on the speed at which it was reached."""
    evidence = {
        defect: replace(lines, order=None, inferred=None)
        for defect, lines in verdict.evidence.items()
        if defect in verdict.defects
    }
    levels = verdict.levels and replace(verdict.levels, signature=None)
    return replace(verdict, shaft_hz=None, shaft_seen=False, evidence=evidence, levels=levels)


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


def diagnose_windows(
    windows: Iterable[Samples],
    frames: int,
    rate_hz: float,
    shaft_hz: ShaftHz,
    machinery: Machinery,
    model: Model,
    stopped_below_g: float | None = STOPPED_BELOW_G,
    zone_limits_mm_s: ZoneLimits = DEFAULT_LIMITS_MM_S,
    baseline: Sequence[Diagnosis] = (),
) -> Diagnosis:
    """Sum up a recording of `frames` samples that comes in blocks of `window_frames`.

    `baseline` is of recordings with the same channels, unit and rate, when the machine was sound.
    """
    size = window_frames(model.features, frames, rate_hz, shaft_hz)
    count = frames // size
    pooled = model.features.pooled
    stretch = math.ceil(count / math.ceil(count / MEMORY_WINDOWS)) if pooled and count else 1
    analyser = Analyser(model, machinery)
    quietest = stop_level(stopped_below_g, middle_hz(shaft_hz))
    verdicts: list[Diagnosis] = []
    unfit: Counter[Reason] = Counter()
    running: list[Levels] = []
    resting: list[Levels] = []
    speeds_hz: list[float] = []
    for index, window in enumerate(windows, 1):
        if index > count:  # a few samples are left over
            if not np.isfinite(window).all():
                return Diagnosis("unknown", "sensor_fault")
            break
        refusal = analyser.add(window, rate_hz, shaft_hz, stopped_below_g)
        if refusal and refusal.reason:
            if refusal.reason == "sensor_fault":
                return refusal
            unfit[refusal.reason] += 1
        else:
            speeds_hz.append(analyser.observer.latest.shaft_hz)
        if levels := refusal.levels if refusal else analyser.observer.levels:
            (resting if refusal and refusal.reason == "stopped" else running).append(levels)
        if analyser.observer.count and (index % stretch == 0 or index == count):
            verdict = analyser.conclude(analyser.attribute(), shaft_hz, analyser.observer.mean)
            if verdict.shaft_hz and analyser.follower.moved:
                # The verdict gives the last window's speed, and a recording's is the mean.
                share = statistics.fmean(speeds_hz) / speeds_hz[-1]
                verdict = replace(verdict, shaft_hz=share * verdict.shaft_hz)
            speeds_hz.clear()
            # So faint a signal proves no bearing sound, but a defect's lines in it still count.
            faint = not verdict.defects and running[-1].rms < quietest
            verdicts.append(Diagnosis("unknown", "stopped") if faint else verdict)
            analyser.forget()
    refused = Diagnosis("unknown", unfit.most_common(1)[0][0] if unfit else "too_short")
    verdict = (
        _sum_up(verdicts, AVERAGED_QUORUM if pooled else SINGLE_QUORUM) if verdicts else refused
    )
    if verdict.state == "normal" and unfit.total() > MAX_UNFIT_SHARE * count:
        verdict = refused
    if not (parts := running or resting):
        return verdict
    levels = _pooled(parts, verdicts)
    verdict = verdict if verdict.levels is levels else replace(verdict, levels=levels)
    in_g = stopped_below_g is not None
    return with_findings(verdict, in_g, zone_limits_mm_s, baseline) if running else verdict


def _as_channels(samples: ArrayLike, name: str) -> NDArray[Any]:
    array = np.atleast_2d(np.asarray(samples))
    if array.dtype.kind not in "fiu":
        raise ModelError(f"{name} must be real numbers, not {array.dtype}")
    if array.ndim != 2 or not 0 < len(array) <= MAX_CHANNELS:
        raise ModelError(
            f"{name} must be shaped (n,) or (channels, n) with at most {MAX_CHANNELS} "
            f"channels, not {array.shape}; transpose an array with a column for each channel"
        )
    return array


def diagnose(
    samples: ArrayLike,
    rate_hz: float,
    shaft_hz: ShaftHz,
    bearing: Bearings = None,
    model: Model | None = None,
    *,
    vanes: int | None = None,
    teeth: int | None = None,
    baseline: Iterable[ArrayLike] | None = None,
) -> Diagnosis:
    """Name the defects in a recording in g, shaped (n,) or (channels, n).

    `shaft_hz` may be 3 % off, or be the lowest and the highest speed. A speed that moves is
    followed. `model` is one from `load_model`, or None for the shipped one.
    `bearing` is one `Bearing`, a dict of them by name, or None to infer the geometry. `vanes` and
    `teeth` count those of an impeller or a gear on the shaft. `baseline` holds arrays like
    `samples` from when the machine was sound; it serves the findings, not the bearing's verdict.
    A signal that cannot be judged gives the state `unknown`, with a reason.
    """
    array = _as_channels(samples, "samples")
    if not 0 < rate_hz < math.inf:
        raise ModelError(f"rate_hz must be a positive number, not {rate_hz}")
    shaft_hz = check_speed("shaft_hz", shaft_hz)
    model, machinery = model or shipped_model(), Machinery.of(bearing, vanes, teeth)
    if problem := model.incompatibility(len(array), None, None, None):
        raise ModelError(problem)
    if isinstance(baseline, np.ndarray):
        raise ModelError("baseline must be a list of arrays like samples; put this one in a list")

    def judge(array: NDArray[Any], baseline: Sequence[Diagnosis] = ()) -> Diagnosis:
        frames = array.shape[1]
        size = window_frames(model.features, frames, rate_hz, shaft_hz)
        windows = (
            np.ascontiguousarray(array[:, start : start + size], np.float32)
            for start in range(0, frames, size)
        )
        return diagnose_windows(
            windows, frames, float(rate_hz), shaft_hz, machinery, model, baseline=baseline
        )

    sound = []
    for index, given in enumerate(baseline or ()):
        earlier = _as_channels(given, name := f"baseline[{index}]")
        if len(earlier) != len(array):
            raise ModelError(f"{name} has {len(earlier)} channel(s), and samples {len(array)}")
        sound.append(as_baseline(judge(earlier), name))
    return judge(array, sound)
