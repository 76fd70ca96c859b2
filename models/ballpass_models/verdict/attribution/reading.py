"""What the classifiers make of one bearing, and what is concluded from several such readings."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from ballpass_models.arrays import Floats, Samples
from ballpass_models.baseline.change import Change
from ballpass_models.baseline.spectra import SpectralBaseline
from ballpass_models.defects import DEFECTS
from ballpass_models.diagnosis import Evidence, InferredBearing, Reason
from ballpass_models.evidence.cage import passes_for_a_ball
from ballpass_models.evidence.combs import BALL
from ballpass_models.evidence.explanation import DB_PER_LOG, DefectLines, at_speed, explain
from ballpass_models.evidence.families import Family
from ballpass_models.evidence.foreign import own_lines, shaft_beside_mains
from ballpass_models.evidence.growth import NO_BASELINE, find_growth
from ballpass_models.evidence.part_signatures import Named, Parts
from ballpass_models.evidence.passing import without_passing
from ballpass_models.evidence.sets import Observation
from ballpass_models.evidence.train import Train, Turning
from ballpass_models.evidence.unexplained import MIN_FAULT_ORDER, has_unexplained_impacts
from ballpass_models.evidence.vector import BearingEvidence, weigh_peaks
from ballpass_models.machine.bearing import Bearing
from ballpass_models.signal.layout import max_fault_frequency_hz
from ballpass_models.signal.peaks import Peaks
from ballpass_models.signal.quality import MIN_TURNS
from ballpass_models.signal.transform import Spectra
from ballpass_models.speed.average import Stretch
from ballpass_models.speed.shaft import Shaft
from ballpass_models.verdict.inference import Model
from ballpass_models.verdict.rules import Prediction


@dataclass(frozen=True, slots=True, eq=False)
class Reading:
    train: Train
    turning: Turning
    bearing: Bearing
    evidence: BearingEvidence
    """In the orders of the bearing's own shaft, and with each defect under its `Rotor.role`."""
    probabilities: dict[str, float]
    defects: frozenset[str]
    refusal: Reason | None = None
    """Why the classifiers gave no answer."""
    doubted: frozenset[str] = frozenset()
    """Defects that the classifiers see, but at an order too unsure to name them by."""
    name: str | None = None
    alike: tuple["Reading", ...] = ()
    """Those of other bearings that fit its lines as well."""
    inferred: InferredBearing | None = None
    guessed: bool = False
    """Its bearing was tried only to see whether anything shows, so its lines prove nothing."""
    new: BearingEvidence | None = None
    """What has grown against a baseline, if there is one."""
    grown: frozenset[str] = frozenset()
    """Defects that the classifiers would not see without that."""

    def evidence_for(self, defect: str) -> BearingEvidence:
        """Old lines may have drawn the search away from a defect that only its growth shows."""
        return self.new if self.new and defect in self.grown else self.evidence

    def role(self, defect: str) -> str:
        return self.turning.rotor.role(defect)

    def family(self, defect: str) -> Family:
        return self.evidence_for(defect).families.defects[DEFECTS.index(self.role(defect))]

    def order(self, defect: str) -> float:
        """Of its family, in the orders of the shaft at the sensor."""
        return self.family(defect).order * self.turning.scale

    def share_of(self, defect: str) -> Floats:
        return self.evidence_for(defect).share_of(self.role(defect))

    def over_baseline_db(self, defect: str) -> float | None:
        if not self.new:
            return None
        growth = self.new.peaks.weight * (self.new.harmonic_shares(self.role(defect)) > 0.5)
        return round(DB_PER_LOG * float(growth.max(initial=0)), 1)


class Reader:
    """Holds what the readings of one shaft share: its speed, and the peaks that nothing else owns.

    A new one reads the shaft at the sensor.
    """

    def __init__(
        self, model: Model, stretch: Stretch, samples: Samples, usual: SpectralBaseline | None
    ) -> None:
        """`samples` are those of the latest window, which some feature sets read."""
        self.model, self._stretch, self._samples = model, stretch, samples
        shaft = shaft_beside_mains(stretch) if model.reads_own_lines else stretch.shaft
        self.train = Train(stretch, shaft)
        compares = usual and usual.fits(stretch.spectra) and model.reads_growth
        self._change = usual.compare(stretch) if usual and compares else None
        self._accepted: Change | None = None
        self._turn_to(self.train.shafts[0])

    def _turn_to(self, turning: Turning) -> None:
        self.turning, self.rotor, self.shaft = turning, turning.rotor, turning.shaft
        self.spectra = self._stretch.spectra.at_speed(turning.scale)
        self.change = self._change and self._change.at_speed(turning.scale)
        self._left = self.train.left_to(turning)
        self.peaks, self._knocks = self._left, None
        if self.model.reads_own_lines:
            self.peaks, self._knocks = own_lines(self._left, self.shaft, self.rotor)
        for rotor in self.train.coupled_to(turning):
            for order in rotor.passing_orders:
                self.peaks = without_passing(self.peaks, self.shaft, order)
        if self._accepted:
            self.peaks, self._knocks = self._accepted.beyond_usual(self.peaks), None

    def neighbours(self) -> Iterator[Self]:
        """A reader for each other shaft whose bearings the spectra can show."""
        spectra = self.spectra
        for turning in self.train.shafts[1:]:
            rotor = turning.rotor
            if rotor.bearings and rotor in self._stretch.machinery.near:
                fastest_hz = max(rotor.fault_orders) * turning.order * spectra.shaft_hz
                fits = fastest_hz <= max_fault_frequency_hz(spectra.rate_hz)
                if fits and turning.order * spectra.turns >= MIN_TURNS:
                    other = copy(self)
                    other._turn_to(turning)
                    yield other

    def has_doubtful_knocks(self, bearing: Bearing) -> bool:
        """Whether the knocks that were set aside could be a defect's, at a speed wrongly stated."""
        if not self._knocks or (self.shaft.is_sure and self._knocks.order < MIN_FAULT_ORDER):
            return False
        knocks, bearing = (
            self._left.without(1 - self._knocks.claimed),
            self.rotor.as_it_turns(bearing),
        )
        return has_unexplained_impacts(weigh_peaks(self.spectra, knocks, self.shaft, bearing))

    def beyond(self, accepted: SpectralBaseline) -> Self:
        """A reader of only the peaks that have clearly grown over those spectra."""
        other = copy(self)
        other._accepted = accepted.compare(self._stretch)
        other._turn_to(self.turning)
        return other

    def read(
        self,
        bearing: Bearing,
        peaks: Peaks | None = None,
        shaft: Shaft | None = None,
        name: str | None = None,
    ) -> Reading:
        turned = self.rotor.as_it_turns(bearing)
        evidence = weigh_peaks(self.spectra, peaks or self.peaks, shaft or self.shaft, turned)
        vector = self.model.features.vector(Observation(self._samples, turned, evidence))
        reading = partial(Reading, self.train, self.turning, bearing, evidence, name=name)
        # onnxruntime answers confidently whatever it is given.
        if not np.isfinite(vector[self.model.columns]).all():
            return reading({}, frozenset(), "sensor_fault")
        growth = self.change and find_growth(self.change, evidence, turned)
        prediction = self._predict(vector, growth.vector if growth else NO_BASELINE)
        if prediction.defects is None:
            return reading(prediction.probabilities, frozenset(), "ambiguous")
        found = reading(prediction.probabilities, prediction.defects)
        return self._with_growth(found, vector, growth.new) if growth else found

    def _predict(self, vector: Samples, growth: Samples = NO_BASELINE) -> Prediction:
        """By each defect's own name, and at the odds that its bearing has here."""
        prediction, machinery = self.model.predict(vector, growth), self._stretch.machinery
        probabilities, named = prediction.probabilities, prediction.defects
        if self.rotor is not machinery.own:
            # Each is another chance for stray lines, so together they get the odds of one bearing.
            odds = 1 / (len(machinery.bearings) - len(machinery.own.bearings))
            probabilities = {d: odds * p / (1 - p + odds * p) for d, p in probabilities.items()}
            limits = self.model.thresholds
            named = named and frozenset(d for d in named if probabilities[d] >= limits[d])
        role = self.rotor.role
        return Prediction(
            {defect: probabilities[role(defect)] for defect in probabilities},
            named and frozenset(map(role, named)),
        )

    def _with_growth(self, reading: Reading, vector: Samples, new: BearingEvidence) -> Reading:
        """Notes which defects rest on growth alone."""
        if not reading.defects:
            return replace(reading, new=new)
        alone, ball, old = self._predict(vector), new.families.defects[BALL], reading.evidence
        grown = reading.defects.difference(alone.defects or ())
        cage_order = self.rotor.as_it_turns(reading.bearing).ftf
        if "BSF" in grown and passes_for_a_ball(old.peaks, old.shaft.ratio, cage_order, ball.order):
            probabilities = reading.probabilities | {"BSF": alone.probabilities["BSF"]}
            defects = reading.defects - {"BSF"}
            reading = replace(reading, probabilities=probabilities, defects=defects)
        return replace(reading, new=new, grown=grown & reading.defects)


def nearest(readings: list[Reading]) -> dict[str, Reading]:
    """For each defect, the reading that comes nearest to it among those that do not see it.

    A defect that any reading doubts is left out: nothing can be said either way.
    """
    found = {}
    for defect in DEFECTS:
        clear = [r for r in readings if defect in r.probabilities.keys() - r.defects]
        if clear and not any(defect in reading.doubted for reading in readings):
            found[defect] = max(clear, key=lambda reading: reading.probabilities[defect])
    return found


def _either(names: Iterable[str | None]) -> str | None:
    return " or ".join(sorted({*filter(None, names)})) or None


@dataclass(frozen=True)
class Attribution:
    lead: Reading
    """The one that tells of the shaft at the sensor."""
    readings: dict[str, Reading]
    """The one that speaks for each defect, named or not. A defect left out was not judged."""
    defects: frozenset[str] = frozenset()
    reason: Reason | None = None

    @property
    def probabilities(self) -> dict[str, float]:
        return {d: self.readings[d].probabilities[d] for d in DEFECTS if d in self.readings}

    @property
    def speed(self) -> float:
        """Of the shaft at the sensor, in the spectra's orders."""
        return self.lead.evidence.shaft.ratio

    @cached_property
    def evidence(self) -> dict[str, Evidence]:
        explained = {}
        for defect in filter(self.readings.__contains__, DEFECTS):
            reading = self.readings[defect]
            named, turning = defect in self.defects, reading.turning
            lines, turned = reading.evidence_for(defect), turning.rotor.as_it_turns(reading.bearing)
            if not reading.guessed and (
                found := explain(lines, turned, reading.role(defect), named)
            ):
                speed = (
                    1.0 if turning.rotor is self.lead.turning.rotor else turning.order / self.speed
                )
                explained[defect] = replace(
                    found,
                    order=round(speed * reading.bearing.fault_orders[defect], 4),
                    bearing=_either(one.name for one in (reading, *reading.alike)),
                    shaft=_either(one.turning.rotor.name for one in (reading, *reading.alike)),
                    inferred=reading.inferred,
                    over_baseline_db=reading.over_baseline_db(defect),
                    by_growth=named and defect in reading.grown,
                )
        return explained

    def with_higher(self, others: dict[str, Reading]) -> Self:
        """With each defect's reading among those, if it gives a higher probability."""
        higher = {
            defect: reading
            for defect, reading in others.items()
            if reading.probabilities[defect] > self.probabilities.get(defect, 0.0)
        }
        if not higher or self.lead.refusal:
            return self
        named = {defect for defect in higher if defect in higher[defect].defects}
        readings, reason = self.readings | higher, None if named else self.reason
        return replace(self, readings=readings, defects=self.defects | named, reason=reason)

    def evidence_at(self, shaft_hz: float) -> dict[str, Evidence]:
        """With each line where it lies at that speed, which may be later than its spectra's."""
        evidence = {}
        for defect, found in self.evidence.items():
            reading = self.readings[defect]
            ratio = shaft_hz * reading.turning.scale / reading.evidence.spectra.shaft_hz
            evidence[defect] = found if ratio == 1 else at_speed(found, ratio)
        return evidence

    def faded(self, latest: Spectra) -> frozenset[str]:
        """The named defects whose lines that window lacks."""
        return frozenset(
            defect
            for defect, lines in self._lines.items()
            if not lines.show_in(latest.at_speed(self.readings[defect].turning.scale))
        )

    @cached_property
    def _lines(self) -> dict[str, DefectLines]:
        named = ((defect, self.readings[defect]) for defect in self.defects)
        return {d: DefectLines(one.evidence_for(d), one.role(d)) for d, one in named}

    @cached_property
    def parts(self) -> Parts:
        readings = ((defect, self.readings[defect]) for defect in self.defects)
        named = [Named(r.turning.rotor, r.order(d), r.role(d) == "BPFI") for d, r in readings]
        return Parts(self.lead.train, self.lead.evidence.shaft, named)
