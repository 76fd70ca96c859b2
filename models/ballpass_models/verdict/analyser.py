"""Verdicts on a point's windows as they come."""

from dataclasses import replace

from ballpass_models.arrays import Samples
from ballpass_models.baseline.bands import Baseline, Batch, Regime
from ballpass_models.diagnosis import Diagnosis, Reason
from ballpass_models.evidence.part_signatures import Parts
from ballpass_models.evidence.train import Train
from ballpass_models.evidence.unexplained import has_deep_lines
from ballpass_models.machine.machinery import Machinery
from ballpass_models.machine.speed_range import ShaftHz, is_range, limits_hz
from ballpass_models.signal.quality import STOPPED_BELOW_G, is_too_short
from ballpass_models.signal.together import Transformed
from ballpass_models.signal.transform import Sizing, Spectra
from ballpass_models.speed.average import BATCH_TURNS, MEMORY_TURNS, Stretch
from ballpass_models.speed.estimate import better_speed
from ballpass_models.speed.front_end import FrontEnd, Heard, Unheard
from ballpass_models.speed.resampling import Rotation
from ballpass_models.verdict.attribution import attribute
from ballpass_models.verdict.attribution.reading import Attribution, Reader
from ballpass_models.verdict.close_look import CloseLook
from ballpass_models.verdict.findings import cage
from ballpass_models.verdict.inference import Model
from ballpass_models.verdict.long_average import LongAverage


class Analyser:
    def __init__(
        self,
        model: Model,
        machinery: Machinery,
        baseline: Baseline | None = None,
        memory_turns: float = MEMORY_TURNS,
        place: int = 0,
    ) -> None:
        """It compares with `baseline`. The caller teaches that, as it knows what is sound."""
        self._model, self._machinery, self._baseline = model, machinery, baseline or Baseline()
        self._front_end = FrontEnd(machinery, memory_turns, place)
        self._long_average, self._close_look = LongAverage(), CloseLook(machinery)
        self._in_g = True
        self._held: tuple[Attribution, bool] | None = None
        self._merged: Attribution | None = None
        self.mean: Stretch | None = None
        """Behind the latest verdict, if the classifiers gave that at a known speed."""
        self.batch: Batch | None = None
        """The same, if it is due to be learnt."""
        self.filled = 0.0
        """As `Heard.filled`."""
        self.faded: frozenset[str] = frozenset()
        """Defects of the latest verdict whose lines are in the mean, but not in its last window."""

    @property
    def likely_sizing(self) -> Sizing | None:
        return self._front_end.likely_sizing

    def forget(self) -> None:
        self._front_end.forget()
        self._close_look.interrupt()

    def update(
        self,
        samples: Samples,
        rate_hz: float,
        guide: ShaftHz,
        stopped_below_g: float | None = STOPPED_BELOW_G,
        unfit: Reason | None = None,
        rotation: Rotation | None = None,
        transformed: Transformed | None = None,
        fresh: float = 1.0,
    ) -> Diagnosis:
        """Judge a window, with those before it. The arguments are those of `FrontEnd.hear`."""
        heard = self.hear(
            samples, rate_hz, guide, stopped_below_g, unfit, rotation, transformed, fresh
        )
        if isinstance(heard, Diagnosis):
            return heard
        found, doubtful = self._held if self._held and not heard.renewed else self._weigh(heard)
        # One loud window lingers in the average, and would keep up its verdict for many more.
        latest = heard.latest.spectra
        self.faded = found.faded(latest)
        self.filled = heard.filled
        if not heard.speed.rivals and found.lead.new:
            if heard.ends_batch:
                self._long_average.add(heard.mean, lambda mean: self._attribute(heard, mean))
            found = found.with_higher(self._long_average.lasting)
        if self._model.features.pooled:
            closer = self._close_look.update(
                heard, fresh, found, lambda joined: self._attribute(joined, joined.mean)
            )
            found = found.with_higher(closer)
            self.faded |= self._close_look.faded.intersection(closer)
        if found != self._merged:  # An equal one has already worked out its evidence and its parts.
            self._merged = found
        verdict = self._conclude(heard, self._merged or found, doubtful, guide, latest)
        if self.mean and heard.ends_batch:
            self.batch = Batch(self.mean, BATCH_TURNS / self.mean.shaft_hz)
        return verdict

    def judge(self, heard: Heard, guide: ShaftHz) -> Diagnosis:
        """The verdict on all that has been heard, with the signature of its mean."""
        return self._conclude(heard, *self._weigh(heard), guide, heard.mean.spectra)

    def hear(
        self,
        samples: Samples,
        rate_hz: float,
        guide: ShaftHz,
        stopped_below_g: float | None,
        unfit: Reason | None = None,
        rotation: Rotation | None = None,
        transformed: Transformed | None = None,
        fresh: float = 1.0,
    ) -> Heard | Diagnosis:
        """Take in a window, or say why its bearing cannot be judged."""
        self.mean, self.batch, self._in_g = None, None, stopped_below_g is not None
        # A range passes here if either end does, and the speed that is found is checked later.
        ends = [self._outside_model(samples.shape, rate_hz, hz) for hz in {*limits_hz(guide)}]
        outside = None if unfit or None in ends else min(filter(None, ends))
        heard = self._front_end.hear(
            samples,
            rate_hz,
            guide,
            stopped_below_g,
            unfit=unfit,
            rotation=rotation,
            transformed=transformed,
            fresh=fresh,
        )
        if isinstance(heard, Unheard):
            if unfit:
                self.forget()
            at_rest = outside and heard.reason == "stopped"  # its levels are not the machine's
            levels = None if at_rest else heard.levels
            return Diagnosis("unknown", outside or heard.reason, levels=levels)
        return self._without_bearing(heard, outside) if outside else heard

    def _without_bearing(self, heard: Heard, reason: Reason) -> Diagnosis:
        """Of a window that the model does not cover. The shaft's lines need far less of a rate."""
        mean, speed, levels, shaft_hz = heard.mean, heard.speed, heard.levels, None
        if speed.basis == "guide" or (speed.basis == "shaft" and not speed.rivals):
            latest = heard.latest.spectra
            signature = Parts(Train(mean, mean.shaft), mean.shaft).signature(latest)
            levels = replace(levels, signature=signature)
            shaft_hz = signature.shaft_hz if mean.shaft.anchored else None
        self.forget()
        seen = mean.shaft.anchored
        return Diagnosis("unknown", reason, shaft_hz=shaft_hz, shaft_seen=seen, levels=levels)

    def _outside_model(
        self, shape: tuple[int, ...], rate_hz: float, shaft_hz: float
    ) -> Reason | None:
        channels, frames = shape
        if self._model.incompatibility(channels, rate_hz, shaft_hz, self._machinery):
            return "out_of_range"
        long_enough = self._model.features.long_enough(frames / rate_hz, shaft_hz)
        return None if long_enough and not is_too_short(frames, rate_hz, shaft_hz) else "too_short"

    def _attribute(self, heard: Heard, mean: Stretch) -> Attribution:
        regime = Regime(mean.shaft_hz, mean.spectra.rate_hz, self._in_g)
        usual, accepted = self._baseline.usual_spectra(regime), self._baseline.accepted.usual
        return attribute(Reader(self._model, mean, heard.samples, usual), accepted)

    def _weigh(self, heard: Heard) -> tuple[Attribution, bool]:
        """What the mean shows; and whether another speed that the lines allow shows otherwise."""
        mean, found = heard.mean, self._attribute(heard, heard.mean)
        rivals = [self._attribute(heard, mean.at_speed(ratio)) for ratio in heard.speed.rivals]
        # A speed that leaves the impacts unexplained is no rival to one that explains them.
        rivals = [r for r in rivals if not (found.defects and r.reason == "unexplained")]
        doubtful = any(rival.defects != found.defects for rival in rivals)
        if not (doubtful or found.defects or found.reason) and has_deep_lines(mean.peaks):
            # At a fraction of the true speed, a defect's lines pass for harmless harmonics.
            ratio = better_speed(mean.peaks, self._machinery)
            doubtful = bool(ratio and self._attribute(heard, mean.at_speed(ratio)).defects)
        self._held = found, doubtful
        return self._held

    def _conclude(
        self, heard: Heard, found: Attribution, doubtful: bool, guide: ShaftHz, spectra: Spectra
    ) -> Diagnosis:
        """The verdict, as far as what is known of the speed lets it stand."""
        speed, unknown = heard.speed, Diagnosis("unknown", "speed_unknown", levels=heard.levels)
        # At a guessed speed, any impacts may or may not be a defect's.
        guessed = speed.basis == "guess" and (found.defects or found.reason)
        if doubtful or guessed or (heard.smeared and not found.defects):
            return unknown
        if found.reason == "sensor_fault":
            return Diagnosis("unknown", found.reason)
        verdict = self._verdict(heard, found, spectra)
        by_comb = speed.basis == "range" and found.defects and self._machinery.bearings
        alone = not (speed.rivals and is_range(guide))
        known = alone and (speed.basis in ("guide", "shaft") or by_comb)
        # With no speed, the model must cover the whole range.
        reached = verdict.shaft_hz if known and verdict.shaft_hz else guide
        for hz in limits_hz(reached) if speed.basis != "guide" else ():
            if outside := self._outside_model(heard.samples.shape, spectra.rate_hz, hz):
                return replace(unknown, reason=outside)
        if known:
            self.mean = heard.mean
            return verdict
        # At a rival speed a cage's comb is no cage's, but `normal` would hide it either way.
        signature = verdict.levels and verdict.levels.signature
        caged = signature and signature.cage_depth >= cage.MIN_DEPTH
        return unknown if caged and verdict.state == "normal" else _without_speed(verdict)

    def _verdict(self, heard: Heard, found: Attribution, spectra: Spectra) -> Diagnosis:
        shaft, signature = found.lead.evidence.shaft, found.parts.signature(spectra)
        return Diagnosis(
            state="unknown" if found.reason else "defect" if found.defects else "normal",
            reason=found.reason,
            defects=found.defects,
            probabilities=found.probabilities,
            shaft_hz=spectra.shaft_hz * shaft.ratio,
            shaft_seen=shaft.anchored,
            levels=replace(heard.levels, signature=signature),
            evidence=found.evidence_at(spectra.shaft_hz),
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
