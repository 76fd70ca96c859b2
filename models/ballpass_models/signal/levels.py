"""Overall levels of a window, and the shape of its spectrum."""

import math
from functools import lru_cache

import numpy as np

from ballpass_models.arrays import Floats, median
from ballpass_models.diagnosis import Levels
from ballpass_models.signal.layout import Layout
from ballpass_models.signal.quality import ChannelStatistics
from ballpass_models.signal.transform import Spectra

MM_S2_PER_G = 9806.65
VELOCITY_BAND_HZ = (10.0, 1000.0)
# Near and under 600 rpm that band would miss the shaft's own line, and so any unbalance. It then
# starts at 2 Hz, or at this share of the shaft's speed if that is lower.
SLOW_SHAFT_HZ, SLOW_BAND_HZ, SLOW_BAND_SHARE = 11.0, 2.0, 0.6
# Drift is a fault once it alone would put most machines in zone C, and is this share of the
# velocity. A sound MEMS sensor has up to half as much.
DRIFT_MM_S, DRIFT_SHARE = 4.5, 0.5
DRIFT_OVER_FLOOR = 16.0  # times the power three octaves up, where drift has a 64th as much
DRIFT_BINS = 5  # it is measured below this bin at least, and as far again above
HANN_BINS = 1.5  # derived: a Hann window's noise bandwidth
FINE_CELLS = 8  # up to about 1 kHz bands are too narrow for cells, and are summed bin by bin
_OCTAVE_EDGES_HZ = tuple(10.0 * 2**octave for octave in range(16))
# The shape's bands end below the anti-alias filter, at this share of the rate. Their edges are
# equal steps from SHAPE_START to 1 raised to a power, so that low bands are narrower.
SHAPE_BANDS, SHAPE_TOP, SHAPE_START, SHAPE_POWER = 96, 0.45, 0.06, 1.5
SHAPE_NAMES = (*(f"shape.band{band}" for band in range(1, SHAPE_BANDS + 1)), "shape.level")


@lru_cache(maxsize=512)
def _edges(layout: Layout, edges_hz: tuple[float, ...]) -> tuple[int, Floats]:
    """How many cells are summed bin by bin, and where the edges lie among bins and cells."""
    cells = min(layout.raw_bins // layout.cell_bins, FINE_CELLS)
    bins, fine = np.divide(edges_hz, layout.bin_hz) + 0.5, cells * layout.cell_bins
    return cells, np.minimum(bins, fine + (bins - fine) / layout.cell_bins)


def _band_powers(spectra: Spectra, edges_hz: tuple[float, ...]) -> Floats:
    """The mean square between each two edges, averaged over the channels."""
    cells, places = _edges(spectra.layout, edges_hz)
    fine = spectra.wide_spectrum[:, : cells * spectra.layout.cell_bins] / HANN_BINS
    powers = np.concatenate([fine, spectra.coarse[:, cells:]], axis=1, dtype=float).sum(axis=0)
    below = np.interp(places, np.arange(1.0, powers.size + 1), powers.cumsum())
    return np.asarray((below[1:] - below[:-1]) / len(fine))


def lowest_velocity_hz(shaft_hz: float) -> float:
    if shaft_hz >= SLOW_SHAFT_HZ:
        return VELOCITY_BAND_HZ[0]
    return min(SLOW_BAND_HZ, SLOW_BAND_SHARE * shaft_hz)


def _first_velocity_bin(spectra: Spectra) -> int:
    bin_hz = spectra.layout.bin_hz
    # A tone on the band's edge spreads a bin either way.
    return max(2, math.ceil(lowest_velocity_hz(spectra.shaft_hz) / bin_hz - 1))


def has_ski_slope(measured: Levels, spectra: Spectra) -> bool:
    """Whether a sensor's drift makes much of the velocity. Samples must be in g.

    Derived: a bias that wanders or jumps has the power c / k² in bin k, so it goes on rising below
    the band. A knock's is level there, and a machine's is in lines.
    """
    if measured.velocity_mm_s < DRIFT_MM_S:
        return False
    first = _first_velocity_bin(spectra)
    edge = max(first, DRIFT_BINS)
    raw = spectra.raw_spectrum[:, : 8 * edge]
    steep = median(raw[:, 2:edge]) > DRIFT_OVER_FLOOR * median(raw[:, -4 * edge :])
    if not steep.any():
        return False
    scaled = raw[steep] * np.arange(raw.shape[1]) ** 2
    c = np.minimum(scaled[:, 2:edge].mean(axis=1), median(scaled[:, edge : 2 * edge])).max()
    radians_per_s = 2 * math.pi * spectra.layout.bin_hz
    drift = math.sqrt(c / (3 * (first - 0.5) ** 3) / HANN_BINS) / radians_per_s
    return drift * MM_S2_PER_G > max(DRIFT_MM_S, DRIFT_SHARE * measured.velocity_mm_s)


def levels(channels: list[ChannelStatistics], spectra: Spectra) -> Levels:
    bin_hz, first = spectra.layout.bin_hz, _first_velocity_bin(spectra)
    band = spectra.raw_spectrum[:, first : int(VELOCITY_BAND_HZ[1] / bin_hz) + 2]
    bins = np.arange(first, first + band.shape[1], dtype=np.float32)
    integrated = band / (bins * bins)
    totals = integrated.sum(axis=1).tolist()
    velocity = math.sqrt(max(totals) / HANN_BINS) / (2 * math.pi * bin_hz)
    edges = _OCTAVE_EDGES_HZ[: int(math.log2(spectra.layout.rate_hz / 20)) + 1]
    rms = max(channel.rms for channel in channels)
    return Levels(
        rms=rms,
        sustained=max(channel.quietest for channel in channels) / rms,
        peak=max(channel.peak for channel in channels),
        crest_factor=max(channel.peak / channel.rms for channel in channels),
        kurtosis=max(channel.kurtosis for channel in channels),
        velocity_mm_s=velocity * MM_S2_PER_G,
        octaves=tuple(np.sqrt(_band_powers(spectra, edges)).tolist()),
        dominant_hz=bin_hz * (first + int(integrated[totals.index(max(totals))].argmax())),
    )


def spectrum_shape(spectra: Spectra) -> Floats:
    """The logarithm of the power in narrow bands less their mean, and last that mean.

    The bands depend on the rate, so this is a fingerprint of one machine as one sensor hears it.
    """
    edges = np.linspace(SHAPE_START, 1, SHAPE_BANDS + 1) ** SHAPE_POWER
    edges_hz = SHAPE_TOP * spectra.layout.rate_hz * edges
    powers = _band_powers(spectra, tuple(edges_hz.tolist()))
    logs = np.log(powers + 1e-9 * powers.max() + 1e-36)
    return np.append(logs - logs.mean(), logs.mean())


def pool_levels(parts: list[Levels]) -> Levels:
    """The levels of a recording from those of its equal windows."""
    rms = np.array([part.rms for part in parts])
    power = np.mean(rms**2)
    peak = max(part.peak for part in parts)
    return Levels(
        rms=math.sqrt(power),
        sustained=float(
            np.median([part.sustained * part.rms for part in parts]) / math.sqrt(power)
        ),
        peak=peak,
        crest_factor=peak / math.sqrt(power),
        kurtosis=float(np.mean([part.kurtosis for part in parts] * (rms**2 / power) ** 2)),
        velocity_mm_s=math.sqrt(np.mean([part.velocity_mm_s**2 for part in parts])),
        octaves=tuple(np.sqrt(np.mean(np.square([p.octaves for p in parts]), axis=0)).tolist()),
        dominant_hz=max(parts, key=lambda part: part.velocity_mm_s).dominant_hz,
    )
