"""Finds each stated part of a machine in the spectra, and says which lines are its own."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ballpass_models.arrays import Floats, Mask
from ballpass_models.evidence.breadth import plain_power
from ballpass_models.evidence.families import shaft_harmonic_fit
from ballpass_models.evidence.foreign import claimed_by_comb
from ballpass_models.machine.parts import MAX_MOTOR_SLIP, Belt, Rotor
from ballpass_models.signal.combs import Lines
from ballpass_models.signal.peaks import Peaks
from ballpass_models.speed.average import Stretch
from ballpass_models.speed.shaft import FOUND_ABOVE, REACH, Shaft, find_geared

# A shaft owns its first harmonics outright, and so many sidebands of a mesh. Its other harmonics
# are so many that one would cover some defect's line, so it owns those only as an even comb.
OWN_HARMONICS, MESH_SIDEBANDS = 3, 2
SURE_WEIGHT = 1.0  # of a peak; noise seldom makes one so high
# A belt's rate is off by its creep and by any error of its driving shaft's speed.
_BELT_TRIALS, _BELT_HARMONICS = 1 + 1.5 * REACH * np.linspace(-1, 1, 217), np.arange(1, 17)
# A knock makes every harmonic. A smooth change of load makes only the first few.
_KNOCK_HARMONICS = np.arange(2, 8)
NEAR_A_FAULT = 0.01  # of its order: ordinary slip


class Turning(NamedTuple):
    """A shaft, as the spectra show it."""

    rotor: Rotor
    scale: float
    """The speed expected of it, in the spectra's orders."""
    shaft: Shaft
    """Its speed over that."""

    @property
    def order(self) -> float:
        return self.scale * self.shaft.ratio

    @property
    def comb(self) -> "Comb":
        return Comb(self.order, 2 * self.shaft.error * self.order)


class Comb(NamedTuple):
    order: float
    tolerance: float


class Train:
    """Orders are those of the stretch."""

    def __init__(self, stretch: Stretch, own: Shaft) -> None:
        """`own` is the speed of the shaft at the sensor."""
        self.stretch, machinery = stretch, stretch.machinery
        self._peaks = stretch.peaks
        found = {rotor: Turning(rotor, rotor.order, own) for rotor in machinery.geared}
        for rotor in machinery.rotors:
            if rotor not in found:
                found |= self._behind_a_belt(rotor, own, list(found.values()))
        self.shafts = [found[rotor] for rotor in machinery.rotors]
        self.belts = {belt: self._find_belt(belt) for belt in machinery.belts}

    def turning(self, name: str | None) -> Turning:
        return next(one for one in self.shafts if one.rotor.name == name)

    def _behind_a_belt(
        self, rotor: Rotor, own: Shaft, known: list[Turning]
    ) -> dict[Rotor, Turning]:
        """That shaft and those in step with it, by the lines that the known ones leave."""
        machinery, peaks = self.stretch.machinery, self._peaks
        for turning in known:
            peaks = peaks.without(self._harmonics(turning))
        locked = [other for other in machinery.rotors if other.locked_to == rotor.locked_to]
        shaft = find_geared(peaks.at_speed(own.ratio * rotor.order), locked)
        return {other: Turning(other, own.ratio * other.order, shaft) for other in locked}

    def _find_belt(self, belt: Belt) -> Comb:
        driving, peaks = self.turning(belt.driving), self._peaks
        orders = _BELT_TRIALS * belt.order * driving.order / driving.rotor.order
        tolerances, votes = np.full(orders.size, orders[1] - orders[0]), np.zeros(orders.size)
        weight = peaks.without(self._most([self._harmonics(one) for one in self.shafts])).weight
        for lines in (Lines.envelope(peaks, weight), Lines.raw(peaks, weight)):
            if lines.order.size:
                at, fit = lines.nearest(np.outer(orders, _BELT_HARMONICS), np.zeros(1))
                votes += (np.sqrt(lines.value[at]) * fit).sum(axis=1)
        best = int(votes.argmax())
        return Comb(orders.item(best), tolerances.item(best))

    @cached_property
    def twice_line(self) -> float | None:
        """Where the motor's magnetic pull pulses: just over its poles times its speed."""
        if not (motor := self.stretch.machinery.motor):
            return None
        if motor.line_hz:
            return 2 * motor.line_hz / self.stretch.spectra.shaft_hz
        peaks, turning = self._peaks, self.turning(motor.shaft)
        slip = 1 - motor.poles * turning.order / peaks.order
        free = (slip > 0) & (slip < MAX_MOTOR_SLIP) & (peaks.weight > SURE_WEIGHT)
        free[: peaks.envelope_count] = False
        free &= shaft_harmonic_fit(peaks.at_speed(turning.scale), turning.shaft) == 0
        free &= ~self._near_a_fault(peaks.order)
        return peaks.order.item((peaks.amplitude * free).argmax()) if free.any() else None

    def _near_a_fault(self, orders: Floats) -> Mask:
        faults = [order * one.order for one in self.shafts for order in one.rotor.fault_orders]
        return np.asarray((np.abs(orders[:, None] / faults - 1) < NEAR_A_FAULT).any(axis=1))

    def _most(self, shares: list[Floats]) -> Floats:
        most: Floats = np.max([np.zeros(self._peaks.order.size), *shares], axis=0)
        return most

    def _harmonics(self, turning: Turning) -> Floats:
        """The share of each peak that is a shaft's first harmonics, or its vanes' or gears'."""
        peaks, rotor = self._peaks.at_speed(turning.scale), turning.rotor
        number = np.rint(peaks.order / turning.shaft.ratio)
        owned = number <= OWN_HARMONICS
        for count in rotor.passing_orders:
            reach = MESH_SIDEBANDS if count in rotor.wheels else 0
            owned |= (number + reach) % count <= 2 * reach
        found = turning.shaft.support > FOUND_ABOVE
        shares: Floats = shaft_harmonic_fit(peaks, turning.shaft) * (owned & (number > 0) & found)
        return shares

    def _belt_combs(self, belt: Belt) -> tuple[Comb, Comb]:
        """A flaw in it strikes one pulley in each circuit, or both."""
        comb = self.belts[belt]
        return comb, Comb(2 * comb.order, 2 * comb.tolerance)

    @cached_property
    def _claims(self) -> tuple[list[Floats], Floats]:
        """The share of each peak that each shaft owns; and that the belts and the motor do."""
        peaks = self._peaks
        of_shafts = [
            np.maximum(self._harmonics(one), claimed_by_comb(peaks, *one.comb))
            for one in self.shafts
        ]
        rest = [claimed_by_comb(peaks, *c) for belt in self.belts for c in self._belt_combs(belt)]
        # At a fault frequency, only the classifiers can tell a buzz from a defect.
        if (order := self.twice_line) and not self._near_a_fault(np.array([order])).any():
            number = np.rint(peaks.order / order)
            rest.append(1.0 * (np.abs(peaks.order - number * order) < peaks.tolerance))
        return of_shafts, self._most(rest)

    def left_to(self, turning: Turning) -> Peaks:
        """The peaks in that shaft's orders, less those of the other parts."""
        if self.stretch.machinery.is_one_shaft:
            return self._peaks
        of_shafts, rest = self._claims
        others = [
            shares
            for other, shares in zip(self.shafts, of_shafts, strict=True)
            if other.order != turning.order
        ]
        return self._peaks.without(self._most([rest, *others])).at_speed(turning.scale)

    def coupled_to(self, turning: Turning) -> list[Rotor]:
        """The shafts that turn as one with it, itself among them."""
        return [other.rotor for other in self.shafts if other.order == turning.order]

    @cached_property
    def knock_depths(self) -> dict[Rotor | Belt, float]:
        """For each geared shaft and each belt, how deep its knocks are in the plain envelope.

        The slowest go first, since their combs may hold all the lines of faster ones.
        """
        peaks, count = self._peaks, self._peaks.envelope_count
        combs: list[tuple[Comb, Rotor | Belt]]
        combs = [(one.comb, one.rotor) for one in self.shafts if one.rotor.wheels]
        combs += [(comb, belt) for belt in self.belts for comb in self._belt_combs(belt)]
        depths: dict[Rotor | Belt, float] = {}
        if not combs:
            return depths
        power = plain_power(self.stretch.spectra, peaks.order[:count], peaks.averaged)
        left = 1.0 * (peaks.weight > 0)
        for (order, tolerance), part in sorted(combs, key=lambda entry: entry[0].order):
            lines = Lines.envelope(peaks, left)
            (at,), (share,) = lines.comb(np.array([order]), np.array([tolerance]), _KNOCK_HARMONICS)
            # All but one of the harmonics reach it, in the band where the knocks ring most.
            depth = math.sqrt(np.sort(power[:, at] * share)[:, 1].max()) if count else 0.0
            depths[part] = max(depths.get(part, 0.0), depth)
            if depth:
                left = left * (1 - claimed_by_comb(peaks, order, tolerance))
        return depths
