"""Seeded, simulated recordings of every kind that the shipped model must judge."""

from dataclasses import dataclass, replace

import numpy as np

from ballpass_models.arrays import Samples
from ballpass_models.bearing import Bearing
from ballpass_models.defects import STATES
from ballpass_models.features.spectra import ENVELOPE_PADDING, Spectra, highest_strike_hz
from ballpass_models.observer import Observer
from ballpass_models.simulator.excitation import strike_order
from ballpass_models.simulator.machine import Machine
from ballpass_models.simulator.population import Dice, random_bearing, random_machine
from ballpass_models.simulator.render import render

STATE_SHARES = (0.36, 0.13, 0.13, 0.14, 0.11, 0.045, 0.045, 0.04)  # in the order of STATES
RATES_HZ = (4000, 4000, 4000, 6400, 8000, 12_000, 12_800, 20_000, 25_600, 32_768, 51_200)
MOST_FRAMES = 150_000
# Depth of modulation at a defect's first three harmonics together. A defect below the first
# figure leaves too little at the sensor to learn from; a sound bearing stays below the second.
LEAST_DAMAGE = {"BPFI": 0.25, "BPFO": 0.21, "BSF": 0.17}
MOST_SOUND = {"BPFI": 0.27, "BPFO": 0.3, "BSF": 0.2}
MASKED = 0.5  # beside another defect, that share of the depth is still damage


@dataclass(frozen=True)
class Lesson:
    defects: frozenset[str]
    vectors: list[Samples]
    """After the first window, and after more have been averaged."""


def _depth(spectra: Spectra, orders: list[float], width: float = 0.0) -> float:
    """The depth of modulation at those orders, in the band that shows them best."""
    power = spectra.envelope.reshape(-1, spectra.envelope.shape[-1])
    points = ENVELOPE_PADDING * spectra.turns
    excess = np.zeros(len(power))
    for order in orders:
        at, half, around = round(order * points), round(width * points), round(0.7 * points)
        if at + half < power.shape[1]:
            floor = 1.3 * np.median(power[:, max(0, at - around) : at + around], axis=1)
            span = power[:, at - half : at + half + 1] - floor[:, None]
            excess += span.sum(axis=1) / min(span.shape[1], 1.4 * ENVELOPE_PADDING)
    return float(np.sqrt(max(0, excess.max())))


def _is_fair(machine: Machine, defects: frozenset[str], spectra: Spectra, ratio: float) -> bool:
    """Whether what reaches the sensor agrees with the label; `ratio` is true over stated speed."""
    for flaw in machine.defects:
        order = strike_order(machine, flaw.kind) * ratio
        depth = _depth(spectra, [order, 2 * order, 3 * order])
        if flaw.kind not in defects:
            if not defects and depth > MOST_SOUND[flaw.kind]:
                return False
            continue
        if flaw.kind == "BSF":
            cage = machine.bearing.ftf * ratio
            humps = _depth(spectra, [order, 2 * order], width=0.12)
            depth = max(depth, 0.8 * humps, 0.5 * _depth(spectra, [cage, 2 * cage], width=0.03))
        heard_as_tones = defects == {"BPFO"} and min(flaw.tones_db[2:5], default=0) > 9
        least = LEAST_DAMAGE[flaw.kind] * (MASKED if len(defects) > 1 else 1)
        if depth < least and not heard_as_tones:
            return False
    return True


def _setting(dice: Dice) -> tuple[Bearing, float, float, int]:
    """A bearing, a shaft speed, a rate and the length of a window."""
    rate_hz = dice.pick(*RATES_HZ)
    while True:
        bearing = random_bearing(dice)
        shaft_hz = dice.scale(15, 60) if dice.chance(0.8) else dice.scale(2, 150)
        turns = dice.between(24, 105) if dice.chance(0.85) else dice.between(10, 24)
        frames = int(turns / shaft_hz * rate_hz)
        if (
            1.04 * shaft_hz * bearing.bpfi < highest_strike_hz(rate_hz)
            and 600 < frames < MOST_FRAMES
        ):
            return bearing, shaft_hz, rate_hz, frames


def _attempt(dice: Dice, defects: frozenset[str]) -> Lesson | None:
    bearing, shaft_hz, rate_hz, frames = _setting(dice)
    windows = min(int(dice.pick(1, 1, 2, 2, 4, 6, 14)), MOST_FRAMES // frames)
    machine = random_machine(dice.rng, defects, shaft_hz, rate_hz, bearing)
    speed_hz = np.full(frames * windows, shaft_hz)
    error = dice.rng.normal(0, 0.002) if dice.chance(0.3) else dice.between(-0.031, 0.031)
    stated_hz, label = shaft_hz * (1 + error), defects
    if dice.chance(0.04 if defects else 0.12):
        # At a speed far from the stated one no line may be named, whatever it happens to hit.
        stated_hz, label = shaft_hz * dice.scale(1.08, 1.8) ** dice.pick(-1, 1, 1), frozenset()
        if not defects and dice.chance(0.5):
            speed_hz *= np.linspace(1, dice.scale(0.7, 1.3), speed_hz.size)
        if stated_hz * bearing.bpfi > highest_strike_hz(rate_hz):
            return None
    elif dice.chance(0.15):
        # Geometry from a similar bearing, or a contact angle that the load has changed.
        shift = bearing.bpfo * dice.between(-0.008, 0.008)
        spin = bearing.bsf * dice.between(0.992, 1.008)
        bearing = replace(bearing, bpfi=bearing.bpfi - shift, bpfo=bearing.bpfo + shift, bsf=spin)
    samples = render(machine, speed_hz, rate_hz, dice.rng)
    observer, vectors = Observer(bearing), []
    for index, window in enumerate(np.split(samples, windows, axis=1)):
        if observer.add(window, rate_hz, stated_hz, stopped_below=0):
            return None
        if index in (0, windows // 3, windows - 1):
            reading = observer.observe().reading
            vectors.append(reading.vector)
    fair = _is_fair(machine, defects, reading.spectra, shaft_hz / stated_hz)
    return Lesson(label, vectors) if fair else None


def lesson(seed: int, number: int) -> Lesson:
    dice = Dice(np.random.default_rng([seed, number]))
    defects = STATES[dice.rng.choice(len(STATES), p=STATE_SHARES)]
    while not (made := _attempt(dice, defects)):
        pass
    return made
