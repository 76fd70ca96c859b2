"""Where a spectrum is cut into bands for demodulation, and how far its spectra reach."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy import fft

from ballpass_models.arrays import Indices, Samples

# The spectra reach so many harmonics of the fault frequency, and a margin for slip and sidebands.
ENVELOPE_HARMONICS, RAW_HARMONICS, HARMONIC_MARGIN = 5, 8, 0.4
MIN_RAW_HZ = 1010  # derived: just past 1,000 Hz, where the band of overall velocity ends
ENVELOPE_PADDING = 2  # points to a bin of an envelope spectrum, so that close lines peak apart
USABLE_BAND = 0.47  # of the rate; the anti-alias filter takes the rest
# The local level is taken over cells: wide enough that one tone does not set it, and narrow
# enough to follow a resonance.
CELL_HZ, MIN_CELL_BINS = 128.0, 16
# Demodulation starts above the rotor's tones: at this multiple of the fault frequency, but within
# the lowest share of the usable band.
LOWEST_HARMONIC, LOWEST_SHARE = 1.5, 1 / 8
# A tile must span several harmonics of the impacts, or its envelope cannot show them.
TILE_HARMONICS, MIN_TILE_HZ = 12, 1500
WIDEST_TILE = 0.62  # of the usable band, so that a low rate still has tiles that differ
TILE_COVER, MIN_TILES = 1.25, 3  # tiles overlap, so that a resonance on a border is not lost
MAX_BANDS = 5  # each further band gives noise another chance to make a peak
# Two lines beat only if one tile holds both, so an envelope spectrum fades towards the tile's
# width. The highest fault frequency is this share of that width.
FAULT_REACH = 0.7
OVERSAMPLING = 1.4  # of a tile, as the square of its envelope is wider than the tile itself
POINTS_PER_IMPACT = 16  # the envelope is decimated no further, as 5 harmonics need over 10
TAPER_POWER = 1.4  # of a sine window; 2 would be Hann's, with lower sidelobes but wider lines
FADE_SHARE = 1 / 128  # of the window, at each end


@dataclass(frozen=True, slots=True, eq=False)
class Layout:
    """How a window of one length, rate and fault frequency is cut up.

    The spectrum is cut into overlapping tiles of one width, so that one batch of short inverse
    FFTs gives all their envelopes. Bands are sums of tiles: single ones low down, where
    resonances are narrow, wider ones further up, and last the sum of all.
    """

    length: int
    rate_hz: float
    cell_bins: int
    raw_bins: int
    tile_starts: Indices
    tile_bins: int
    decimation: int
    bands: Samples
    """(bands, tiles): 1 where the band holds the tile."""
    bands_hz: tuple[tuple[float, float], ...]
    band_cells: Samples
    """(cells, bands but the last): each cell's share in each band; overlapping bands split it."""
    taper: Samples
    """The window on a decimated envelope, scaled so that a line's height is its amplitude."""
    fade_in: Samples
    envelope_points: int

    @property
    def bin_hz(self) -> float:
        return self.rate_hz / self.length

    @property
    def cell_hz(self) -> float:
        return self.cell_bins * self.bin_hz


def max_fault_frequency_hz(rate_hz: float) -> float:
    """The fastest train of impacts whose envelope a tile can hold."""
    return FAULT_REACH * WIDEST_TILE * USABLE_BAND * rate_hz


def tiles(top: int, fault_bins: float, bin_hz: float) -> tuple[Indices, int]:
    """The first bin of each tile, and their width in bins. The last ends at the bin `top`."""
    bottom = min(round(LOWEST_HARMONIC * fault_bins), int(LOWEST_SHARE * top))
    width = round(min(max(TILE_HARMONICS * fault_bins, MIN_TILE_HZ / bin_hz), WIDEST_TILE * top))
    count = max(MIN_TILES, math.ceil(TILE_COVER * (top - bottom) / width))
    return np.linspace(bottom, top - width, count).astype(np.intp), width


def band_ranges(tile_count: int) -> list[tuple[int, int]]:
    """Each band's first tile and the one past its last. Their widths grow geometrically."""
    count = min(tile_count, MAX_BANDS)
    edges = np.rint(np.geomspace(2, tile_count + 2, count + 1) - 2)
    return [*pairwise(np.maximum(np.arange(count + 1), edges).astype(int)), (0, tile_count)]


def _cell_shares(spans: Indices, cells: int, cell_bins: int) -> Samples:
    middles = (np.arange(cells)[:, None] + 0.5) * cell_bins
    inside = (middles >= spans[:, 0]) & (middles < spans[:, 1])
    return np.asarray(inside / np.maximum(inside.sum(axis=1, keepdims=True), 1), np.float32)


@lru_cache(maxsize=512)
def plan_layout(frames: int, rate_hz: float, fault_frequency_hz: float) -> Layout:
    length = fft.prev_fast_len(frames, real=True)
    bin_hz = rate_hz / length
    fault_bins = fault_frequency_hz / bin_hz
    cell_bins = max(MIN_CELL_BINS, round(CELL_HZ / bin_hz))
    top = min(int(USABLE_BAND * length), length // 2 // cell_bins * cell_bins)
    starts, tile_bins = tiles(top, fault_bins, bin_hz)
    ranges = band_ranges(starts.size)
    bands = [[first <= tile < stop for tile in range(starts.size)] for first, stop in ranges]
    spans = np.array([(starts[first], starts[stop - 1] + tile_bins) for first, stop in ranges])

    # A slow shaft's impacts are short beside their spacing, and the logarithm would flatten them.
    # Summing the envelope's power over `decimation` points first keeps their energy.
    surplus = OVERSAMPLING * tile_bins / (POINTS_PER_IMPACT * fault_bins)
    decimation = fft.prev_fast_len(max(1, int(surplus)), real=True)
    points = fft.next_fast_len(math.ceil(OVERSAMPLING * tile_bins / decimation), real=True)
    taper = np.sin(np.pi * (np.arange(points) + 0.5) / points) ** TAPER_POWER
    fade_in = np.sin(np.linspace(0, np.pi / 2, max(2, int(FADE_SHARE * length)))) ** 2

    raw_bins = max((RAW_HARMONICS + HARMONIC_MARGIN) * fault_bins, MIN_RAW_HZ / bin_hz)
    envelope_bins = min((ENVELOPE_HARMONICS + HARMONIC_MARGIN) * fault_bins, points / 2)
    return Layout(
        length=length,
        rate_hz=float(rate_hz),  # the cache gives one layout to 4000 and to 4000.0
        cell_bins=cell_bins,
        raw_bins=min(top, round(raw_bins)),
        tile_starts=starts,
        tile_bins=tile_bins,
        decimation=decimation,
        bands=np.array(bands, np.float32),
        bands_hz=tuple((low, high) for low, high in (spans * bin_hz).tolist()),
        band_cells=_cell_shares(spans[:-1], (length // 2 + 1) // cell_bins, cell_bins),
        taper=(2 * taper / taper.sum()).astype(np.float32),
        fade_in=fade_in.astype(np.float32),
        envelope_points=int(envelope_bins * ENVELOPE_PADDING),
    )
