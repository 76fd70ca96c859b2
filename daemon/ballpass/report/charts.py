"""The report's charts: a signal's three views, and a point's trend."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from ballpass.display import WAVEFORM_TURNS, Picture, Series, extremes, peaks
from ballpass.report.svg import COLUMNS, Axis, Rule, chart, decades, linear
from ballpass.store import TrendRow
from ballpass_models.arrays import Floats
from ballpass_models.views import Curve

# Two to a column of the drawing, for a printer's finer dots.
POINTS = 2 * COLUMNS


def _places(series: Series) -> Floats:
    return series.start + series.step * np.arange(series.values.size)


def _across(curve: Curve) -> Axis:
    return linear(0, curve.step * curve.values.size, 12)


def signal_charts(picture: Picture, raised: Sequence[str]) -> str:
    return _envelope(picture, raised) + _spectrum(picture) + _waveform(picture)


def _envelope(picture: Picture, raised: Sequence[str]) -> str:
    curve, rules = picture.views.envelope, []
    for marker in picture.markers:
        name, harmonic = marker.defect, marker.harmonic
        if marker.sideband and name in raised:
            rules.append(Rule(marker.hz, f"{name} sideband"))
        elif name in raised:
            rules.append(Rule(marker.hz, name, name if harmonic == 1 else f"{harmonic}x"))
        elif (harmonic, marker.sideband) == (1, 0):
            rules.append(Rule(marker.hz, f"{name} absent", name))
    note = "of {:,.0f} to {:,.0f} Hz: depth of modulation over hertz.".format(
        *picture.views.band_hz
    )
    if rules:
        note += " Solid: a named defect's harmonics. Dotted: sidebands. Dashed: other defects."
    thin = peaks(curve, POINTS)
    y = linear(0, 1.05 * float(thin.values.max()), 5)
    xs, x = _places(thin), _across(curve)
    return chart("Envelope spectrum", note, xs, thin.values, x, y, height=140, rules=rules)


def _spectrum(picture: Picture) -> str:
    curve, band = picture.views.spectrum, picture.views.band_hz
    thin = peaks(curve, POINTS)
    levels = np.log10(thin.values + 1e-12)
    note = f"{picture.unit} RMS over hertz. Shaded: the envelope's band."
    x, y = _across(curve), decades(float(levels.max()), 4)
    return chart("Spectrum", note, _places(thin), levels, x, y, height=100, band=band)


def _waveform(picture: Picture) -> str:
    curve = picture.views.waveform
    if picture.shaft_hz:
        frames = max(2, int(WAVEFORM_TURNS / picture.shaft_hz / curve.step))
        # Around the highest peak, which a reader will look for.
        start = int(np.abs(curve.values).argmax()) - frames // 2
        start = max(0, min(start, curve.values.size - frames))
        curve = Curve(curve.step, curve.values[start : start + frames])
    thin = extremes(curve, POINTS)
    reach = 1.05 * float(np.abs(thin.values).max()) or 1.0
    note, y = f"{picture.unit} over seconds, around the highest peak.", linear(-reach, reach, 5)
    return chart("Waveform", note, _places(thin), thin.values, _across(curve), y, height=100)


def trend_chart(rows: Sequence[TrendRow]) -> str:
    """Of the RMS, or of the kurtosis where the samples are not in g."""
    in_g = any(row.figures["rms_g"] is not None for row in rows)
    times = np.array([row.time_s for row in rows])
    values = np.array([row.figures["rms_g" if in_g else "kurtosis"] for row in rows], float)
    if np.isfinite(values).sum() < 2 or times[0] == times[-1]:
        return ""
    span_s = times[-1] - times[0]
    form = "%d %b" if span_s > 6 * 86_400 else "%d %b %H:%M" if span_s > 600 else "%H:%M:%S"
    ticks = [
        (at, datetime.fromtimestamp(at, UTC).strftime(form))
        for at in np.linspace(times[0], times[-1], 7).tolist()
    ]
    covered = np.array([row.interval_s for row in rows[1:]])
    gaps = 1 + np.flatnonzero(np.diff(times) > 2 * np.maximum(covered, span_s / COLUMNS))
    return chart(
        "Trend",
        f"{'RMS in g' if in_g else 'Kurtosis'} over time (UTC).",
        np.insert(times, gaps, times[gaps]),
        np.insert(values, gaps, np.nan),
        Axis(times[0], times[-1], ticks),
        linear(0, 1.05 * float(np.nanmax(values)), 4),
        height=90,
    )
