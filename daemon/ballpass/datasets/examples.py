"""Loads a manifest's recordings for training, in bounded memory."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ballpass.datasets.manifest import Manifest, Row, read_manifest
from ballpass.datasets.offline import stopped_below
from ballpass.errors import InputError
from ballpass_drivers.recordings import Recording
from ballpass_models.examples import Example, Progress
from ballpass_models.inference import shipped_model
from ballpass_models.observer import shortest_window_s
from ballpass_models.quality import inspect

MAX_SAMPLES = 2**27  # half a gigabyte in all; longer recordings give their middle
MAX_SECONDS = 120.0
FINGERPRINT_FRAMES = 2048


@dataclass(frozen=True)
class Excerpt:
    """A manifest's recording, or one half of it."""

    row: Row
    half: int | None = None

    @property
    def name(self) -> str:
        part = "" if self.half is None else f", {('first', 'second')[self.half]} half"
        return f"{self.row.path.name} (line {self.row.line}{part})"

    def frames(self, recording: Recording) -> range:
        if self.half is None:
            return range(recording.frames)
        return range(self.half * recording.frames // 2, (self.half + 1) * recording.frames // 2)


@dataclass(frozen=True)
class Loaded:
    examples: list[Example]
    skipped: list[str]
    """For each recording that is unfit, its name and why."""
    fingerprints: list[str]
    """Of each example's recording."""


def read_labelled(path: Path) -> Manifest:
    manifest = read_manifest(path)
    if not manifest.rows:
        raise InputError(f"{path}: no row has a label in its defects column")
    return manifest


def fingerprint(recording: Recording) -> str:
    """Tells a recording again under another name, and gives nothing of it away."""
    middle = recording.frames // 2
    samples = recording.read(middle, middle + FINGERPRINT_FRAMES)[0]
    return hashlib.sha256(samples.tobytes()).hexdigest()[:12]


def _example(excerpt: Excerpt, recording: Recording, most_samples: int) -> Example:
    row, span = excerpt.row, excerpt.frames(recording)
    most = min(most_samples // len(recording.units), int(MAX_SECONDS * recording.rate_hz))
    span = span[max(0, (len(span) - most) // 2) :][:most]
    return Example(
        name=excerpt.name,
        samples=recording.read(span.start, span.stop),
        rate_hz=recording.rate_hz,
        shaft_hz=row.shaft_hz,
        bearing=row.bearing,
        defects=row.defects,
        group=row.group,
        stopped_below=stopped_below(recording),
    )


def _unfit(example: Example) -> str | None:
    if example.samples.shape[1] < shortest_window_s(example.shaft_hz) * example.rate_hz:
        return "too_short"
    if problem := shipped_model().incompatibility(
        None, example.rate_hz, example.shaft_hz, example.bearing
    ):
        return problem
    window = inspect(example.samples, example.stopped_below)
    return window if isinstance(window, str) else None


def load_examples(excerpts: Sequence[Excerpt], progress: Progress) -> Loaded:
    """`excerpts` is not empty."""
    loaded = Loaded([], [], [])
    for done, excerpt in enumerate(excerpts, 1):
        with excerpt.row.open() as recording:
            example = _example(excerpt, recording, MAX_SAMPLES // len(excerpts))
            if problem := _unfit(example):
                loaded.skipped.append(f"{example.name}: {problem}")
            else:
                loaded.examples.append(example)
                loaded.fingerprints.append(fingerprint(recording))
        progress("Reading recordings", done, len(excerpts))
    if not loaded.examples:
        manifest = excerpts[0].row.manifest
        raise InputError(f"{manifest}: no recording is fit to use; {loaded.skipped[0]}")
    return loaded
