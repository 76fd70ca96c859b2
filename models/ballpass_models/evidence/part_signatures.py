"""A machine's `Signature`: that of the shaft at the sensor, with one for each other part.

A part's figures are named as in `signature.py`, after a key that tells the part. There are also:

| Name | Of | Figure |
|---|---|---|
| `knocks` | A geared shaft, a belt | The depth of impacts at its rate, in the plain envelope |
| `2x` | A belt, a motor | RMS velocity at twice the belt's rate, or the supply's frequency |
| `pole pass` | A motor | The same of the lower of two sidebands round 1x, if both are peaks |
"""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ballpass_models.diagnosis import Signature
from ballpass_models.evidence.cage import CageComb, cage_comb
from ballpass_models.evidence.signature import (
    LOBE_BINS,
    SURE_WEIGHT,
    ShaftMeter,
    floors,
    high_band_hz,
    line_velocities,
    modulation,
    shaft_lines,
)
from ballpass_models.evidence.train import Train, Turning
from ballpass_models.machine.parts import MAX_MOTOR_SLIP, Belt, Motor, Rotor
from ballpass_models.signal.combs import Lines
from ballpass_models.signal.quality import MIN_TURNS
from ballpass_models.signal.transform import Spectra
from ballpass_models.speed.shaft import HARMONICS, Shaft

LEAST_KNOCKS = 0.1  # shallower ones come and go with the noise
POLE_PASS_BINS = 3.0  # nearer sidebands are lost in the skirt of their line


class Named(NamedTuple):
    """A bearing defect, whose lines are no other part's."""

    rotor: Rotor
    order: float
    """In the spectra's orders."""
    knocks_each_turn: bool
    """It is on the race that turns through the load."""


class _Part(NamedTuple):
    order: float
    """Its rate, in the spectra's orders."""
    figures: Callable[[Spectra], list[dict[str, float]]]
    make: Callable[..., Signature]
    """Has all the fields that do not change with the window."""

    def measure(self, spectra: Spectra, parts: tuple[Signature, ...] = ()) -> Signature:
        shaft_hz, figures = self.order * spectra.shaft_hz, tuple(self.figures(spectra))
        return self.make(shaft_hz, figures, high_band_hz=high_band_hz(spectra.rate_hz), parts=parts)


def _of_others(train: Train, order: float, turning: Turning | None) -> set[float]:
    """The whole and half multiples of that order that are a lower harmonic of some other shaft."""
    taken, earlier = set(), True
    for other in train.shafts:
        earlier &= other is not turning
        passing = other.rotor.passing_orders
        for number in (*range(1, HARMONICS + 1), *passing) if other is not turning else ():
            multiple = round(2 * number * other.order / order) / 2
            bins = abs(multiple * order - number * other.order) * train.stretch.spectra.turns
            # Of two coupled shafts, the first takes their common lines.
            lower = number < multiple + earlier or multiple % 1 or not turning
            own = turning and multiple in turning.rotor.passing_orders
            if bins < LOBE_BINS and (lower or number in passing) and not own:
                taken.add(multiple)
    return taken


def _knocks(train: Train, part: Rotor | Belt) -> dict[str, float]:
    return {"knocks": max(train.knock_depths[part], LEAST_KNOCKS)}


def _shaft(train: Train, turning: Turning, shaft: Shaft, named: Collection[Named]) -> _Part:
    rotor, scale, is_own = turning.rotor, turning.scale, turning is train.shafts[0]
    peaks, order = train.stretch.peaks.at_speed(scale), scale * shaft.ratio
    fault_orders = [defect.order / order for defect in named]
    meter = ShaftMeter(peaks, shaft, rotor, fault_orders, train.stretch.spectra.turns * scale)
    held = {"modulation": modulation(peaks)} if is_own else {}
    if rotor.wheels and not any(d.knocks_each_turn and d.rotor is rotor for d in named):
        held |= _knocks(train, rotor)
    cage = cage_comb(peaks, shaft.ratio, rotor) if is_own else CageComb()
    make = partial(
        Signature,
        lines=frozenset(meter.lines - _of_others(train, turning.order, turning)),
        vanes=rotor.vanes,
        wheels=rotor.wheels,
        cage_order=cage.order,
        cage_depth=cage.depth,
        shaft=rotor.name,
        key="" if is_own else f"shaft {rotor.order:.3g} ",
    )

    def figures(spectra: Spectra) -> list[dict[str, float]]:
        measured = meter.figures(spectra := spectra.at_speed(scale))
        if is_own:
            measured = [own | more for own, more in zip(measured, floors(spectra), strict=True)]
        return [own | held for own in measured]

    return _Part(order, figures, make)


def _own_lines(train: Train, order: float) -> frozenset[float]:
    """Of a belt or a motor, whose rate is that order."""
    return frozenset(shaft_lines(train.stretch.peaks, order) - _of_others(train, order, None))


def _belt(train: Train, belt: Belt) -> _Part:
    order, held = train.belts[belt].order, _knocks(train, belt)

    def figures(spectra: Spectra) -> list[dict[str, float]]:
        rows = line_velocities(spectra, [2 * order], spectra.turns)
        return [{"2x": mm_s} | held for (mm_s,) in rows]

    lines, key = _own_lines(train, order), f"belt {belt.order:.3g} "
    make = partial(Signature, lines=lines, kind="belt", shaft=belt.driven, key=key)
    return _Part(order, figures, make)


def _motor(train: Train, motor: Motor) -> _Part:
    speed, peaks = train.turning(motor.shaft).order, train.stretch.peaks
    # With no line on a drive, the baseline learns the floor where one would be.
    twice_line = train.twice_line or motor.poles * speed * (1 + MAX_MOTOR_SLIP / 2)
    pole_pass = twice_line - motor.poles * speed
    sidebands, has_sidebands = np.array([speed - pole_pass, speed + pole_pass]), False
    raw, resolved = Lines.raw(peaks, peaks.weight), pole_pass * train.stretch.spectra.turns
    if train.twice_line and resolved > POLE_PASS_BINS and raw.order.size:
        at, fit = raw.nearest(sidebands, np.zeros(2))
        has_sidebands = (raw.value[at] * (fit > 0)).min() > SURE_WEIGHT
    orders = [twice_line, speed, *sidebands] if has_sidebands else [twice_line]

    def figures(spectra: Spectra) -> list[dict[str, float]]:
        return [
            {"2x": pull} | ({"1x": rest[0], "pole pass": min(rest[1:])} if rest else {})
            for pull, *rest in line_velocities(spectra, orders, spectra.turns)
        ]

    lines = _own_lines(train, twice_line / 2)
    make = partial(Signature, lines=lines, kind="motor", shaft=motor.shaft, key="motor ")
    return _Part(twice_line / 2, figures, make)


def _other_parts(train: Train, named: Collection[Named]) -> Iterator[_Part]:
    machinery, turns = train.stretch.machinery, train.stretch.spectra.turns
    for turning in train.shafts[1:]:
        if turning.rotor in machinery.near and turning.order * turns >= MIN_TURNS:
            yield _shaft(train, turning, turning.shaft, named)
    for belt in machinery.belts:
        if any(rotor.name in (belt.driving, belt.driven) for rotor in machinery.near):
            yield _belt(train, belt)
    if machinery.motor and machinery.rotor(machinery.motor.shaft) in machinery.near:
        yield _motor(train, machinery.motor)


class Parts:
    """What a mean shows of each part is worked out once. Each window then only adds its sizes."""

    def __init__(self, train: Train, shaft: Shaft, named: Collection[Named] = ()) -> None:
        """`shaft` is the speed at the sensor."""
        self._own = _shaft(train, train.shafts[0], shaft, named)
        self._others = list(_other_parts(train, named))

    def signature(self, spectra: Spectra) -> Signature:
        return self._own.measure(spectra, tuple(part.measure(spectra) for part in self._others))
