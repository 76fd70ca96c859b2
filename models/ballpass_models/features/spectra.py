"""Plain and envelope spectra of one window, all from one forward FFT."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ballpass_models.arrays import Floats, Indices, Samples
from ballpass_models.bearing import Bearing

ENVELOPE_HARMONICS = 5
PLAIN_HARMONICS = 8
# Envelope spectra are padded to two points a bin, so that close lines make separate peaks.
ENVELOPE_PADDING = 2
USABLE_BAND = 0.47  # of the rate; the anti-alias filter takes the rest
WIDEST_TILE = 0.62  # of the usable band
WHITENING_HZ = 128.0
TONE_LIMIT = 4.0  # times the local mean magnitude
COMPRESSION_KNEE = 0.5  # of the envelope's mean power
MAX_BANDS = 5


@dataclass(frozen=True, slots=True)
class Spectra:
    """The spectra of one window, or the weighted mean of those of several."""

    plain: Floats
    """(channels, bins): the mean square of a tone that peaks in the bin, through a Hann window."""
    envelope: Floats
    """(channels, bands, points): the squared depth of modulation of the whitened signal."""
    coarse: Floats
    """(channels, cells): the mean square in equal cells from zero to half the rate."""
    layout: "Layout"
    turns: float
    """Turns of the shaft in a window at the stated speed, and so the bins in one order."""
    averaged: float = 1.0
    """How many independent windows the mean is worth."""

    def resembles(self, newer: Self) -> bool:
        """Whether the two are alike enough, in bands and in resolution, to be averaged."""
        return (
            self.envelope.shape[:2] == newer.envelope.shape[:2]
            and self.layout.rate_hz == newer.layout.rate_hz
            and 0.8 < self.turns / newer.turns < 1.25
        )

    def blend(self, newer: Self, share: float) -> Self:
        """The mean in which `newer` has that share, on the axes of `newer`."""
        stretch = self.turns / newer.turns

        def mix(old: Floats, new: Floats, stretch: float) -> Floats:
            if stretch != 1 or old.shape != new.shape:
                nearest = np.rint(np.arange(new.shape[-1]) * stretch).astype(np.intp)
                old = old.take(nearest, axis=-1, mode="clip")
            return old + np.float32(share) * (new - old)

        return replace(
            newer,
            plain=mix(self.plain, newer.plain, stretch),
            envelope=mix(self.envelope, newer.envelope, stretch),
            coarse=mix(self.coarse, newer.coarse, newer.layout.cell_hz / self.layout.cell_hz),
            averaged=1 / ((1 - share) ** 2 / self.averaged + share**2 / newer.averaged),
        )


@dataclass(frozen=True, slots=True, eq=False)
class Layout:
    """How a window of one length, rate and defect frequency is cut up.

    The spectrum is cut into overlapping tiles of one width, so that one batch of short inverse
    FFTs gives all their envelopes. Bands are sums of tiles: single ones low down, where
    resonances are narrow, wider ones further up, and last the sum of all.
    """

    length: int
    rate_hz: float
    cell_bins: int
    plain_bins: int
    tile_starts: Indices
    tile_bins: int
    tile_length: int
    decimation: int
    bands: Samples
    """(bands, tiles): the weight of each tile in each band."""
    bands_hz: tuple[tuple[float, float], ...]
    band_cells: Samples
    """(cells, bands but the last): which cells each band holds, those of two being shared."""
    taper: Samples
    edge: Samples
    envelope_points: int

    @property
    def bin_hz(self) -> float:
        return self.rate_hz / self.length

    @property
    def cell_hz(self) -> float:
        return self.cell_bins * self.bin_hz


def max_fault_frequency_hz(rate_hz: float) -> float:
    """The fastest train of impacts whose envelope a tile can hold."""
    return 0.7 * WIDEST_TILE * USABLE_BAND * rate_hz


@lru_cache(maxsize=64)
def _layout(frames: int, rate_hz: float, fault_frequency_hz: float) -> Layout:
    length = fft.prev_fast_len(frames, real=True)
    bin_hz = rate_hz / length
    fault_bins = fault_frequency_hz / bin_hz
    cell_bins = max(16, round(WHITENING_HZ / bin_hz))
    top = min(int(USABLE_BAND * length), length // 2 // cell_bins * cell_bins)
    bottom = min(round(1.5 * fault_bins), top // 8)
    tile_bins = round(min(max(12 * fault_bins, 1500 / bin_hz), WIDEST_TILE * top))
    tiles = max(3, math.ceil(1.25 * (top - bottom) / tile_bins))
    starts = np.linspace(bottom, top - tile_bins, tiles).astype(np.intp)
    # A slow shaft's impacts are short beside their spacing. Summing the envelope's power down to
    # the rate that the lines need, before it is compressed, keeps their weight.
    decimation = fft.prev_fast_len(max(1, int(1.4 * tile_bins / (16 * fault_bins))), real=True)
    points = fft.next_fast_len(math.ceil(1.4 * tile_bins / decimation), real=True)

    count = min(tiles, MAX_BANDS)
    edges = np.maximum(np.arange(count + 1), np.rint(np.geomspace(2, tiles + 2, count + 1) - 2))
    groups = [*pairwise(edges.astype(int)), (0, tiles)]
    bands = np.zeros((len(groups), tiles), np.float32)
    for band, (first, last) in zip(bands, groups, strict=True):
        band[first:last] = 1
    spans = np.array([(starts[first], starts[last - 1] + tile_bins) for first, last in groups])
    middles = (np.arange((length // 2 + 1) // cell_bins)[:, None] + 0.5) * cell_bins
    inside = (middles >= spans[:-1, 0]) & (middles < spans[:-1, 1])
    taper = np.sin(np.pi * (np.arange(points) + 0.5) / points) ** 1.4
    edge = np.sin(np.linspace(0, np.pi / 2, max(2, length // 128))) ** 2
    reach = min((ENVELOPE_HARMONICS + 0.4) * fault_bins, 0.85 * tile_bins, points / 2)
    return Layout(
        length=length,
        rate_hz=rate_hz,
        cell_bins=cell_bins,
        plain_bins=min(top, round(max((PLAIN_HARMONICS + 0.4) * fault_bins, 1010 / bin_hz))),
        tile_starts=starts,
        tile_bins=tile_bins,
        tile_length=points * decimation,
        decimation=decimation,
        bands=bands,
        bands_hz=tuple((low, high) for low, high in (spans * bin_hz).tolist()),
        band_cells=(inside / np.maximum(inside.sum(axis=1, keepdims=True), 1)).astype(np.float32),
        taper=(2 * taper / taper.sum()).astype(np.float32),
        edge=edge.astype(np.float32),
        envelope_points=int(reach * ENVELOPE_PADDING),
    )


def measure(centred: Samples, rate_hz: float, shaft_hz: float, bearing: Bearing) -> Spectra:
    """Transform a window, shaped (channels, n) with its mean removed. It is overwritten."""
    # In steps of 9 %, so that a speed input does not need a new layout for each window.
    fault_frequency_hz = 2 ** (math.ceil(8 * math.log2(shaft_hz * bearing.bpfi)) / 8)
    layout = _layout(centred.shape[1], rate_hz, fault_frequency_hz)
    signal = centred[:, -layout.length :]
    # Without this the step between the two ends would be the window's sharpest impact.
    signal[:, : layout.edge.size] *= layout.edge
    signal[:, -layout.edge.size :] *= layout.edge[::-1]
    spectrum = fft.rfft(signal, norm="forward")

    # A Hann window, applied as three taps to the few bins that need it.
    low = spectrum[:, : layout.plain_bins + 1]
    plain = np.zeros((len(low), layout.plain_bins), np.float32)
    plain[:, 1:] = np.abs(low[:, 1:-1] - np.float32(0.5) * (low[:, :-2] + low[:, 2:]))
    plain *= 2 * plain

    cells = spectrum.shape[1] // layout.cell_bins
    celled = spectrum[:, : cells * layout.cell_bins].reshape(len(signal), cells, -1)
    magnitude = np.abs(celled)
    coarse = 2 * np.einsum("ijk,ijk->ij", magnitude, magnitude)
    # Whitening gives each frequency the same say, and the limit keeps two strong tones from
    # beating like a defect. Cells far below the strongest hold only rounding noise.
    floor = magnitude @ np.full(layout.cell_bins, TONE_LIMIT / layout.cell_bins, np.float32)
    floor += 1e-4 * floor.max(axis=1, keepdims=True) + 1e-30
    celled *= 1 / np.maximum(magnitude, floor[:, :, None], out=magnitude)
    envelope = _envelope_spectra(celled.reshape(len(signal), -1), layout)
    return Spectra(plain, envelope, coarse, layout, shaft_hz / layout.bin_hz)


def _envelope_spectra(whitened: NDArray[np.complex64], layout: Layout) -> Floats:
    channels = len(whitened)
    tiles = np.zeros((channels, layout.tile_starts.size, layout.tile_length), np.complex64)
    for tile, start in enumerate(layout.tile_starts.tolist()):
        tiles[:, tile, : layout.tile_bins] = whitened[:, start : start + layout.tile_bins]
    power = np.abs(fft.ifft(tiles, norm="forward", overwrite_x=True))
    power *= power
    power = layout.bands @ power
    if layout.decimation > 1:
        power = power.reshape(channels, len(layout.bands), -1, layout.decimation)
        power = power @ np.ones(layout.decimation, np.float32)
    # The logarithm keeps one knock, or the stronger of two defects, from drowning the rest.
    average = np.full((layout.taper.size, 1), 1 / layout.taper.size, np.float32)
    power += COMPRESSION_KNEE * (power @ average) + 1e-20
    level = np.log(power, out=power)
    level -= level @ average
    level *= (1 + COMPRESSION_KNEE) * layout.taper
    lines = fft.rfft(level, ENVELOPE_PADDING * layout.taper.size)
    depth: Floats = np.abs(lines[..., : layout.envelope_points])
    depth *= depth
    return depth
