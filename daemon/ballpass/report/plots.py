"""Draws a recording with its defect markers."""

from pathlib import Path

from ballpass.datasets.offline import Job, Outcome
from ballpass.errors import InputError, needs_extra
from ballpass.report.display import WAVEFORM_TURNS, middle
from ballpass_models.observer import MIN_FRAMES
from ballpass_models.views import Views, markers, views

with needs_extra("plot", "--plot"):
    from matplotlib.figure import Figure

COLOURS = {"BPFI": "#d55e00", "BPFO": "#009e73", "BSF": "#8e44ad"}
INK = "#1f3a5f"


def recording_views(outcome: Outcome, job: Job) -> Views:
    """Of the recording's middle, in the band that shows its likeliest defect."""
    condition, rate_hz = outcome.condition, outcome.rate_hz
    with job.open(outcome.path) as recording:
        if (
            outcome.incompatibility
            or recording.frames < MIN_FRAMES
            or condition.reason == "too_short"
        ):
            raise InputError(
                f"{outcome.path}: cannot be drawn: {outcome.incompatibility or 'too short'}"
            )
        samples = middle(recording, job.shaft_hz)
    likeliest = max(condition.evidence, key=lambda d: condition.probabilities[d] or 0, default=None)
    return views(
        samples, rate_hz, job.shaft_hz, job.bearing, condition.evidence.get(likeliest or "")
    )


def plot_recording(outcome: Outcome, job: Job, path: Path) -> None:
    seen, condition = recording_views(outcome, job), outcome.condition
    shaft_hz, unit = condition.shaft_hz or job.shaft_hz, "g" if outcome.in_g else "unscaled"
    figure = Figure(figsize=(11, 9), layout="constrained")
    title = f"{outcome.path.name}, channel {outcome.channels[seen.channel]}: {condition.diagnosis}"
    figure.suptitle(f"{title} at {60 * shaft_hz:.0f} rpm", parse_math=False)
    waveform, spectrum, envelope = figure.subplots(3)
    shown = slice(int(WAVEFORM_TURNS / shaft_hz * outcome.rate_hz))
    waveform.plot(seen.waveform.axis[shown], seen.waveform.values[shown], INK, linewidth=0.5)
    waveform.set(title="Waveform", xlabel="s", ylabel=unit)
    spectrum.semilogy(seen.spectrum.axis, seen.spectrum.values + 1e-12, INK, linewidth=0.4)
    spectrum.axvspan(*seen.band_hz, color=INK, alpha=0.08, linewidth=0)
    spectrum.set(title="Spectrum", xlabel="Hz", ylabel=f"{unit} RMS")
    spectrum.set_ylim(bottom=1e-5 * seen.spectrum.values.max() + 1e-13)
    envelope.plot(seen.envelope.axis, seen.envelope.values, INK, linewidth=0.7, zorder=3)
    band = "Envelope spectrum of {:,.0f} to {:,.0f} Hz".format(*seen.band_hz)
    envelope.set(title=band, xlabel="Hz", ylabel="depth of modulation", ylim=(0, None))
    for marker in markers(job.bearing, shaft_hz):
        named = marker.defect in condition.raised
        if marker.hz < seen.envelope.axis[-1] and (named or not marker.sideband):
            first = (marker.harmonic, marker.sideband) == (1, 0)
            envelope.axvline(
                marker.hz,
                color=COLOURS[marker.defect],
                linestyle=":" if marker.sideband else "-" if named else "--",
                linewidth=1.6 if named and not marker.sideband else 0.9,
                alpha=0.6,
                label=f"{marker.defect} {marker.hz:.1f} Hz" if first else None,
            )
    envelope.legend(loc="upper right")
    for axes in (waveform, spectrum, envelope):
        axes.margins(x=0)
    try:
        figure.savefig(path, dpi=120)
    except (OSError, ValueError) as error:
        raise InputError(f"--plot {path}: {error}") from error
