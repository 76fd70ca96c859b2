"""The report on a file: a recording, or one of the daemon's captures."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from ballpass.datasets.offline import Job, Outcome
from ballpass.errors import InputError
from ballpass.report.display import middle, picture
from ballpass.report.page import Subject, render
from ballpass.report.wording import remarks, sentences


def recording_subject(outcome: Outcome, job: Job, title: str, facts: Mapping[str, str]) -> Subject:
    condition = outcome.condition
    shaft_hz, rate_hz = condition.shaft_hz or job.shaft_hz, outcome.rate_hz
    with job.open(outcome.path) as recording:
        samples, seconds = middle(recording, shaft_hz), recording.frames / rate_hz
    unit = "g" if outcome.in_g else "unscaled"
    draw = partial(picture, samples, rate_hz, shaft_hz, job.bearing, unit=unit)
    defects: Sequence[str | None] = condition.raised
    drawn = (draw(evidence=condition.evidence, defect=defect) for defect in defects or [None])
    signal = f"{seconds:,.1f} s at {rate_hz:,g} Hz"
    if len(outcome.channels) > 1:
        signal += f"; channels {', '.join(outcome.channels)}"
    return Subject(
        title=title,
        facts={**facts, "Signal": signal, "Model": condition.model},
        condition=condition,
        bearing=job.bearing,
        pictures=list(filter(None, drawn)),
        remarks=remarks(condition)
        + ([f"Here, {outcome.incompatibility}."] if outcome.incompatibility else []),
        sentences=sentences(condition),
    )


def write_report(outcome: Outcome, job: Job, path: Path) -> None:
    # A forgotten value makes a recording the option's, which must not be written over.
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report {path}: the name must end in .html")
    page = render(recording_subject(outcome, job, outcome.path.name, {}))
    try:
        path.write_bytes(page)
    except OSError as error:
        raise InputError(f"--report {path}: {error.strerror}") from error
