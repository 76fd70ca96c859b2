"""Seeded, simulated recordings of every kind that the shipped model must judge."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ballpass_models.arrays import Samples
from ballpass_models.bearing import Bearing
from ballpass_models.defects import DEFECTS, STATES
from ballpass_models.features.evidence.vector import BearingEvidence, find_evidence
from ballpass_models.features.spectra.layout import max_fault_frequency_hz
from ballpass_models.features.spectra.transform import Spectra
from ballpass_models.observer import Observer
from ballpass_models.simulator.machine import Machine
from ballpass_models.simulator.population import log_uniform, pick, random_bearing, random_machine
from ballpass_models.simulator.render import render
from ballpass_models.training.damage import damage

STATE_SHARES = (0.34, 0.13, 0.15, 0.14, 0.11, 0.045, 0.045, 0.04)  # in the order of STATES
# The features are in orders and bands, so low rates teach nearly as much as high ones, for less.
RATES_HZ = (4000, 4000, 4000, 4000, 6400, 8000, 10_000, 12_000, 12_800, 20_000, 25_600, 32_768)
MAX_SAMPLES = 125_000
MIN_SCORE = 0.6
# Two kinds of case are commoner in plants than among our machines: a bearing with no flaw at all,
# and an outer race whose resonances lie above a low rate's band.
FLAWLESS_WEIGHT = 2.5
HUMMING_WEIGHT = 4.0


@dataclass(frozen=True)
class Trial:
    machine: Machine
    defects: frozenset[str]
    spectra: list[Spectra]
    """At the true speed: of the first window, and of the mean of all if there are more."""


@dataclass(frozen=True)
class Lesson:
    vector: Samples
    defects: frozenset[str]
    weight: float = 1.0


def _setting(rng: Generator) -> tuple[Bearing, float, float, int]:
    """A bearing, a shaft speed, a rate and the length of a window."""
    rate_hz = pick(rng, *RATES_HZ) if rng.random() < 0.97 else log_uniform(rng, 40_000, 130_000)
    while True:
        bearing = random_bearing(rng)
        shaft_hz = log_uniform(rng, 17, 60) if rng.random() < 0.85 else log_uniform(rng, 2, 150)
        turns = log_uniform(rng, 24, 105) if rng.random() < 0.85 else rng.uniform(10, 24)
        frames = int(turns / shaft_hz * rate_hz)
        fits = 1.04 * shaft_hz * bearing.bpfi < max_fault_frequency_hz(rate_hz)
        if fits and 600 < frames < 0.6 * MAX_SAMPLES:
            return bearing, shaft_hz, rate_hz, frames


def trial(rng: Generator) -> Trial:
    defects = STATES[rng.choice(len(STATES), p=STATE_SHARES)]
    bearing, shaft_hz, rate_hz, frames = _setting(rng)
    machine = random_machine(rng, defects, shaft_hz, rate_hz, bearing)
    machine = replace(machine, channels=min(machine.channels, MAX_SAMPLES // frames))
    windows = int(pick(rng, 1, 1, 1, 2, 3, 5, 14))
    windows = min(windows, MAX_SAMPLES // (frames * machine.channels))
    speed_hz = np.full(frames * windows, shaft_hz)
    if not defects and rng.random() < 0.06:
        speed_hz *= np.linspace(
            log_uniform(rng, 0.85, 1.15), log_uniform(rng, 0.7, 1.3), speed_hz.size
        )
    observer, spectra = Observer(bearing.bpfi), []
    samples = render(machine, speed_hz, rate_hz, rng)
    for index, window in enumerate(np.split(samples, windows, axis=1)):
        unfit = observer.add(window, rate_hz, shaft_hz, stopped_below=0)
        if not unfit and index in (0, windows - 1):
            spectra.append(observer.mean)
    return Trial(machine, defects, spectra)


def _misstated(
    spectra: Spectra, bearing: Bearing, factor: float, rng: Generator
) -> BearingEvidence:
    if rng.random() < 0.15:
        # Geometry from a similar bearing, or a contact angle that the load has changed.
        shift = bearing.bpfo * rng.uniform(-0.008, 0.008)
        spin = bearing.bsf * rng.uniform(0.992, 1.008)
        bearing = replace(bearing, bpfi=bearing.bpfi - shift, bpfo=bearing.bpfo + shift, bsf=spin)
    return find_evidence(replace(spectra, turns=spectra.turns * factor), bearing)


def teach(made: Trial, rng: Generator) -> list[Lesson]:
    """The trial as it reads with several errors in the stated speed."""
    defects = damage(made.machine, made.defects, made.spectra[-1]) if made.spectra else None
    if defects is None:
        return []
    bearing, lessons = made.machine.bearing, []
    humming = any(
        f.kind in defects and f.tones_db and f.strength < 0.15 for f in made.machine.defects
    )
    weight = HUMMING_WEIGHT if humming else 1.0 if made.machine.defects else FLAWLESS_WEIGHT
    for spectra in made.spectra:
        for error in (rng.normal(0, 0.01), rng.uniform(-0.031, 0.031)):
            evidence = _misstated(spectra, bearing, 1 + error, rng)
            # A race whose lines all hide under others would teach the model to guess.
            scores = dict(zip(DEFECTS, (f.score for f in evidence.families.defects), strict=True))
            if all(scores[race] > MIN_SCORE for race in defects - {"BSF"}):
                lessons.append(Lesson(evidence.vector, defects, weight))
        if rng.random() < 0.12:
            # At a speed far from the stated one no line may be named, whatever it happens to hit.
            factor = log_uniform(rng, 1.08, 1.8) ** pick(rng, -1, 1, 1)
            lessons.append(Lesson(_misstated(spectra, bearing, factor, rng).vector, frozenset()))
    return lessons


def lessons(seed: int, number: int) -> list[Lesson]:
    """What one random machine teaches."""
    building, stating = (np.random.default_rng([seed, number, part]) for part in (0, 1))
    return teach(trial(building), stating)
