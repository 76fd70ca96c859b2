"""Loads a manifest's recordings for training, in bounded memory."""

from collections.abc import Sequence
from dataclasses import dataclass

from ballpass.errors import InputError
from ballpass.manifest import Row
from ballpass.offline import stopped_below
from ballpass_models.examples import Example, Progress
from ballpass_models.inference import shipped_model
from ballpass_models.observer import shortest_window_s
from ballpass_models.quality import inspect

MOST_SAMPLES = 2**27  # half a gigabyte in all; longer recordings give their middle
MOST_SECONDS = 120.0


@dataclass(frozen=True)
class Loaded:
    examples: list[Example]
    skipped: list[str]
    """For each recording that is unfit, its name and why."""


def _example(row: Row, most_samples: int) -> Example:
    with row.open() as recording:
        frames = min(most_samples // len(recording.units), int(MOST_SECONDS * recording.rate_hz))
        start = max(0, (recording.frames - frames) // 2)
        return Example(
            name=f"{row.path.name} (line {row.line})",
            samples=recording.read(start, start + frames),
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
    if problem := shipped_model().misfit(None, example.rate_hz, example.shaft_hz, example.bearing):
        return problem
    window = inspect(example.samples, example.stopped_below)
    return window if isinstance(window, str) else None


def load_examples(rows: Sequence[Row], progress: Progress) -> Loaded:
    """`rows` is not empty."""
    examples, skipped = [], []
    for done, row in enumerate(rows, 1):
        example = _example(row, MOST_SAMPLES // len(rows))
        if problem := _unfit(example):
            skipped.append(f"{example.name}: {problem}")
        else:
            examples.append(example)
        progress("Reading recordings", done, len(rows))
    if not examples:
        raise InputError(f"{rows[0].manifest}: no recording is fit to use; {skipped[0]}")
    return Loaded(examples, skipped)
