"""Makes a site's few recordings into many lessons, concurrent defects among them.

A sum of two recordings stands in for a bearing with both defects. Sums of a defect with itself
and with a sound bearing, at varied gains, keep the model from learning that louder means more.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import fft

from ballpass_models.arrays import Samples
from ballpass_models.examples import Example, can_sum
from ballpass_models.features.sets import EVIDENCE_AND_SHAPE
from ballpass_models.observer import Observer
from ballpass_models.simulator.population import log_uniform, pick, random_machine
from ballpass_models.simulator.render import render

GAIN_DB = 5.0


@dataclass(frozen=True)
class Mixture:
    vector: Samples
    defects: frozenset[str]
    parts: tuple[int, ...]
    """The examples that it was made from."""
    pure: bool
    """One recording, as it is."""


def _excerpt(example: Example, frames: int, rng: Generator) -> Samples:
    start = int(rng.uniform(0, example.samples.shape[1] - frames + 1))
    wave = example.samples[:, start : start + frames]
    centred: Samples = wave - wave.mean(axis=1, keepdims=True)
    return centred


def _coloured(wave: Samples, spread_db: float, rng: Generator) -> Samples:
    """As another load or mounting would change it: a random, smooth gain over frequency."""
    spectrum = fft.rfft(wave)
    knots_db = rng.normal(0, spread_db, int(pick(rng, 3, 6, 12, 40)))
    places = np.linspace(0, knots_db.size - 1, spectrum.shape[1])
    gains = np.interp(places, np.arange(knots_db.size), 10 ** (knots_db / 20))
    return fft.irfft(spectrum * gains.astype(np.float32), wave.shape[1]).astype(np.float32)


def _pick(examples: Sequence[Example], among: list[int], rng: Generator) -> int:
    """Each state is as likely as any other, however many recordings it has."""
    states = sorted({examples[i].defects for i in among}, key=sorted)
    state = states[int(rng.integers(len(states)))]
    return int(pick(rng, *(i for i in among if examples[i].defects == state)))


def _parts(examples: Sequence[Example], rng: Generator) -> list[int]:
    parts = [_pick(examples, list(range(len(examples))), rng)]
    first = examples[parts[0]]
    alike = [i for i, other in enumerate(examples) if can_sum(first, other)]
    for _ in range(int(pick(rng, 0, 0, 0, 1, 1, 1, 1, 2)) if first.defects else rng.random() < 0.2):
        have = frozenset().union(*(examples[i].defects for i in parts))
        fresh = [i for i in alike if examples[i].defects - have]
        parts.append(_pick(examples, fresh if fresh and rng.random() < 0.7 else alike, rng))
    return parts


def mixture(examples: Sequence[Example], seed: int, number: int) -> Mixture | None:
    """None if the excerpt drawn fails the quality gate."""
    rng = np.random.default_rng([seed, number])
    parts = _parts(examples, rng)
    first = examples[parts[0]]
    rate_hz, shaft_hz = first.rate_hz, first.shaft_hz
    defects = frozenset().union(*(examples[i].defects for i in parts))
    longest = min(examples[i].samples.shape[1] for i in parts)
    frames = min(longest, int(rng.uniform(25, 100) / shaft_hz * rate_hz))
    frames = fft.prev_fast_len(frames, real=True)
    windows = min(longest // frames, int(pick(rng, 1, 1, 1, 2, 4)))
    waves = [_excerpt(examples[i], frames * windows, rng) for i in parts]
    levels = [float(wave.std()) + 1e-30 for wave in waves]
    pure = len(parts) == 1 and rng.random() < 0.4
    wave = waves[0]
    if not pure:
        gains = 10 ** (rng.uniform(-GAIN_DB, GAIN_DB, len(parts)) / 20) / levels
        # Unrelated stretches, even of a recording that is summed with itself.
        wave = np.sum(
            [
                np.float32(g) * np.roll(w, i * frames // 3, 1)
                for i, (g, w) in enumerate(zip(gains, waves, strict=True))
            ],
            axis=0,
        )
        wave = _coloured(wave, rng.uniform(0, 2.5 if defects else 6), rng)
        if not defects and rng.random() < 0.4:
            # The machine will change in ways that are not the bearing's doing.
            machine = random_machine(rng, defects, shaft_hz, rate_hz, first.bearing)
            other = render(machine, np.full(wave.shape[1], shaft_hz), rate_hz, rng)[:1]
            wave += other * np.float32(log_uniform(rng, 0.3, 3) * wave.std() / other.std())
        loudness = log_uniform(rng, 0.7, 1.4) if defects else log_uniform(rng, 0.5, 4)
        wave *= np.float32(max(levels) * loudness / (wave.std() + 1e-30))
    observer = Observer(first.bearing.bpfi)
    for window in np.split(wave, windows, axis=1):
        if observer.add(window, rate_hz, shaft_hz, first.stopped_below * pure):
            return None
    return Mixture(
        EVIDENCE_AND_SHAPE.vector(observer.observe(first.bearing)), defects, tuple(parts), pure
    )


def mixtures(examples: Sequence[Example], seed: int, numbers: Sequence[int]) -> list[Mixture]:
    return [made for number in numbers if (made := mixture(examples, seed, number))]
