"""Signals for the papers' protocols: from the simulated rigs, or from real recordings."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from ballpass.datasets.examples import Excerpt, load_examples
from ballpass.datasets.manifest import read_manifest
from ballpass_models.defects import parse_state
from ballpass_models.examples import Example
from ballpass_models.features.sets import feature_set
from ballpass_models.simulator.rigs import Rig, record
from ballpass_models.training.lessons import GAIN_DB, Lessons, observe_vector, summed

SHAFT_HZ = 30.0  # of real recordings, those near the fault simulator's speed are used


def quiet(stage: str, done: int, total: int) -> None:
    pass


def simulated(rig: Rig, state: str, seconds: float, size: str, seed: int, housing: int) -> Example:
    defects = parse_state(state)
    samples = record(rig, defects, seconds=seconds, size=size, seed=seed, housing=housing)
    return Example(state, samples, rig.rate_hz, rig.shaft_hz, rig.bearing, defects)


def lessons_of(examples: Sequence[Example], features: str) -> Lessons:
    """One for each signal, through the daemon's own path."""
    vectors = [observe_vector(feature_set(features), example) for example in examples]
    assert all(vector is not None for vector in vectors), "a signal failed the quality gate"
    return Lessons(np.array(vectors), [e.defects for e in examples], np.arange(len(examples)))


class RealRig:
    """A manifest whose `split` column parts its recordings into train and test."""

    def __init__(self, manifest: Path) -> None:
        lines = manifest.read_text().splitlines()
        splits = {n: row.get("split") for n, row in enumerate(csv.DictReader(lines), 2)}
        rows = [r for r in read_manifest(manifest).rows if abs(r.shaft_hz / SHAFT_HZ - 1) < 0.05]
        self.sides: dict[str, list[Example]] = {}
        for side in ("train", "test"):
            chosen = [Excerpt(row) for row in rows if splits[row.line] == side]
            self.sides[side] = load_examples(chosen, quiet).examples if chosen else []

    @property
    def complete(self) -> bool:
        """Normal and the three single defects are on both sides."""
        return all(len({e.defects for e in side}) >= 4 for side in self.sides.values())

    def draw(self, side: str, state: str, seconds: float, rng: Generator) -> Example:
        """A random excerpt. A compound is the sum of its defects' excerpts at one speed."""
        parts: list[Example] = []
        for name in state.split("+"):
            pool = [e for e in self.sides[side] if e.defects == parse_state(name)]
            if parts:
                gaps = [abs(e.shaft_hz / parts[0].shaft_hz - 1) for e in pool]
                pool = [e for e, gap in zip(pool, gaps, strict=True) if gap < min(gaps) + 0.005]
            whole = pool[rng.integers(len(pool))]
            frames = round(seconds * whole.rate_hz)
            start = rng.integers(whole.samples.shape[1] - frames + 1)
            parts.append(replace(whole, samples=whole.samples[:, start : start + frames]))
        if len(parts) == 1:
            return parts[0]
        gains = 10 ** (rng.uniform(-GAIN_DB, GAIN_DB, len(parts)) / 20)
        total = summed([part.samples for part in parts], gains.tolist())
        return replace(parts[0], samples=total, defects=parse_state(state))


def markdown(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])
