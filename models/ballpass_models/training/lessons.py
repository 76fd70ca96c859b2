"""Cuts labelled recordings into windows, sums some if asked, and extracts their features."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator

from ballpass_models.arrays import Floats, Indices, Samples
from ballpass_models.batches import in_batches
from ballpass_models.defects import STATES
from ballpass_models.examples import Example, Progress, can_sum
from ballpass_models.features.sets import FeatureSet, feature_set
from ballpass_models.observer import MEMORY_WINDOWS, RECORDING_TURNS, Observer

SEED = 1
MAX_WINDOWS = 2000  # an SVM's time grows with the square of this
POOLED_WINDOWS = 600
SUMS = 600
GAIN_DB = 4.0
POOLED_SPREAD = 0.15
WORKERS_PAY_ABOVE = 4e7  # samples


@dataclass(frozen=True)
class Lessons:
    vectors: Samples
    states: list[frozenset[str]]
    recordings: Indices
    """The one that each was cut from, or its first part was."""
    least_spread: float = 0.0
    """A feature that varies less than this in training is not to be magnified."""

    def spread(self, rows: Indices | slice = slice(None)) -> Floats:
        """Each feature's standard deviation among those rows, never zero."""
        values = self.vectors.astype(float)
        overall = values.std(axis=0)
        floor = np.where(overall > 0, 1e-3 * overall, 1.0)
        spread: Floats = np.maximum(values[rows].std(axis=0), np.maximum(floor, self.least_spread))
        return spread


@dataclass(frozen=True)
class _Cut:
    """A stretch of one recording, or the sum of stretches of several."""

    parts: tuple[int, ...]
    starts: tuple[int, ...]
    frames: int
    windows: int = 1
    gains: tuple[float, ...] = ()


def _window_frames(features: FeatureSet, example: Example) -> int:
    frames = round(features.window_s(example.shaft_hz) * example.rate_hz)
    return min(frames, int(example.samples.shape[1]))


def _tiles(features: FeatureSet, example: Example, index: int, most: int) -> list[_Cut]:
    frames = _window_frames(features, example)
    count = example.samples.shape[1] // frames
    chosen = np.linspace(0, count - 1, min(count, most)).round().astype(int)
    return [_Cut((index,), (frames * number,), frames) for number in chosen.tolist()]


def _random_cut(
    features: FeatureSet, examples: Sequence[Example], parts: Sequence[int], rng: Generator
) -> _Cut:
    first, lengths = examples[parts[0]], [examples[i].samples.shape[1] for i in parts]
    frames, windows = _window_frames(features, first), 1
    if features.pooled:
        # As the daemon averages its windows, and as a diagnosis cuts longer ones.
        if rng.random() < 0.5:
            frames = max(frames, round(RECORDING_TURNS / first.shaft_hz * first.rate_hz))
        windows = int(rng.choice([1, 1, 2, MEMORY_WINDOWS]))
    frames = min(frames, *lengths)
    windows = min(windows, min(lengths) // frames)
    starts = [int(rng.integers(length - frames * windows + 1)) for length in lengths]
    gains = 10 ** (rng.uniform(-GAIN_DB, GAIN_DB, len(parts)) / 20)
    return _Cut(tuple(parts), tuple(starts), frames, windows, tuple(gains.tolist()))


def _sum_parts(examples: Sequence[Example], states: Indices, rng: Generator) -> list[int]:
    """Two or three recordings at one speed. Any state may meet any, itself and normal too."""

    def pick(among: Indices) -> int:
        return int(rng.choice(among[states[among] == rng.choice(np.unique(states[among]))]))

    first = pick(np.arange(len(examples)))
    alike = np.flatnonzero([can_sum(examples[first], other) for other in examples])
    parts = [first]
    for _ in range(rng.choice([1, 1, 2])):
        have = frozenset().union(*(examples[i].defects for i in parts))
        fresh = alike[[bool(examples[i].defects - have) for i in alike.tolist()]]
        parts.append(pick(fresh if have and fresh.size and rng.random() < 0.6 else alike))
    return parts


def summed(waves: Sequence[Samples], gains: Sequence[float]) -> Samples:
    """Each part at its gain, whatever its own level, and the total as loud as the loudest."""
    levels = [float(wave.std(axis=1).mean()) + 1e-30 for wave in waves]
    total = np.zeros_like(waves[0])
    for at, (wave, gain, level) in enumerate(zip(waves, gains, levels, strict=True)):
        # Shifted, so that a short recording summed with itself is not merely louder.
        shifted = np.roll(wave, at * wave.shape[1] // 3, axis=1)
        total += (shifted - wave.mean(axis=1, keepdims=True)) * np.float32(gain / level)
    total *= np.float32(max(levels) / (total.std(axis=1).mean() + 1e-30))
    return total


def observe_vector(features: FeatureSet, example: Example, windows: int = 1) -> Samples | None:
    """Of an example cut into so many windows, as the daemon would see it; None if one is unfit."""
    observer = Observer(example.bearing.bpfi)
    for window in np.split(example.samples, windows, axis=1):
        if observer.add(window, example.rate_hz, example.shaft_hz, example.stopped_below):
            return None
    return features.vector(observer.observe(example.bearing))


def _vectors(name: str, examples: Sequence[Example], cuts: Sequence[_Cut]) -> list[Samples | None]:
    features, vectors = feature_set(name), []
    for cut in cuts:
        waves = [
            np.asarray(examples[part].samples[:, start : start + cut.frames * cut.windows])
            for part, start in zip(cut.parts, cut.starts, strict=True)
        ]
        wave = waves[0] if len(waves) == 1 else summed(waves, cut.gains)
        example = replace(examples[cut.parts[0]], samples=wave)
        vectors.append(observe_vector(features, example, cut.windows))
    return vectors


def make_lessons(examples: Sequence[Example], name: str, sums: bool, progress: Progress) -> Lessons:
    """`name` is a feature set's. With `sums`, made-up compounds join the recordings' windows."""
    features, rng = feature_set(name), np.random.default_rng(SEED)
    recordings = Counter(example.defects for example in examples)
    cuts = []
    for index, example in enumerate(examples):
        share = 1 / (len(recordings) * recordings[example.defects])
        if features.pooled:
            count = math.ceil(POOLED_WINDOWS * share)
            cuts += [_random_cut(features, examples, [index], rng) for _ in range(count)]
        else:
            cuts += _tiles(features, example, index, math.ceil(MAX_WINDOWS * share))
    states = np.array([STATES.index(example.defects) for example in examples])
    for _ in range(SUMS * sums):
        cuts.append(_random_cut(features, examples, _sum_parts(examples, states, rng), rng))
    samples = sum(cut.frames * cut.windows for cut in cuts) * len(examples[0].samples)
    work = partial(_vectors, name, examples)
    workers = samples > WORKERS_PAY_ABOVE
    vectors = in_batches(work, cuts, progress, "Extracting features", workers=workers)
    kept = [cut for cut, vector in zip(cuts, vectors, strict=True) if vector is not None]
    return Lessons(
        np.array([vector for vector in vectors if vector is not None], np.float32),
        [frozenset().union(*(examples[i].defects for i in cut.parts)) for cut in kept],
        np.array([cut.parts[0] for cut in kept], np.intp),
        POOLED_SPREAD * features.pooled,
    )
