"""The peaks that stand above the noise in a window's spectra."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ballpass_models.arrays import Floats, Indices, Samples
from ballpass_models.features.spectra import ENVELOPE_PADDING, Spectra

MAX_PEAKS = 120  # of each kind
MAINS_HZ = np.array([50.0, 60.0])
QUIETEST = 0.15  # Gaussian noise gives about 2, over the bins in a band
_AROUND = np.array([[-1], [0], [1]])
MAINS_DRIFT = 0.0008
LOWEST_BIN = 2.5  # below it lies the window's own leakage


@dataclass(frozen=True, slots=True)
class Peaks:
    """Envelope peaks first, then those of the plain spectrum; one entry of each array a peak."""

    order: Floats
    """Frequency in multiples of the stated shaft speed."""
    spread: Floats
    """How far the true line may lie from it, in orders."""
    height: Floats
    """Natural logarithm of power over the local floor."""
    weight: Floats
    """The part of the height that noise does not reach."""
    amplitude: Floats
    """Depth of modulation for an envelope peak, RMS for a plain one."""
    row: Indices
    """The channel, or for an envelope peak the channel and band, that shows it best."""
    mains: Floats
    """For each plain peak, 1 if it is a harmonic of 50 or 60 Hz, and else 0."""
    envelope_count: int
    envelope_logs: Floats
    """(rows, points): the logarithm of the envelope spectra, for what is broader than a peak."""
    envelope_floor: Floats
    """(rows, cells): the logarithm of their noise floor, in cells of `floor_cell` points."""
    floor_cell: int
    averaged: float


@lru_cache(maxsize=16)
def _smoother(cells: int) -> Samples:
    """Averages each cell with its neighbours."""
    distance = np.abs(np.arange(cells)[:, None] - np.arange(cells))
    weights = np.maximum(0, 2.5 - distance)
    smoother: Samples = (weights / weights.sum(axis=0)).astype(np.float32)
    return smoother


def _pick(
    logs: Floats, cell: int, averaged: float, padding: int
) -> tuple[list[NDArray[Any]], Floats, int]:
    """Position in bins, height, weight, log power and row of each peak of the rows' maximum;
    then the logarithm of each row's floor, in cells, and the points in a cell.
    """
    rows, size = logs.shape
    cell = max(cell, size // 256)
    cells = size // cell
    celled = logs[:, : cells * cell].reshape(rows, cells, cell)
    # The mean of logarithms is a floor that lines barely lift. Noise averages above it.
    floor = celled @ np.full(cell, 1 / cell, np.float32) @ _smoother(cells)
    floor += 0.5 / averaged + 0.077 / averaged**2
    heights = (celled - floor[:, :, None]).reshape(rows, -1)
    best = heights.max(axis=0) if rows > 1 else heights[0]
    # About what noise passes at one bin in a hundred, in the highest of the rows.
    rarity = 3.6 + 0.6 * math.log(rows)
    noise = math.log(1 + math.sqrt(2 * rarity / averaged) * 0.8 + 0.45 * rarity / averaged)
    first = math.ceil(LOWEST_BIN * padding)
    inner = best[first:-1]
    at = (
        (inner > np.maximum(best[first - 1 : -2], noise)) & (inner >= best[first + 1 :])
    ).nonzero()[0]
    if at.size > MAX_PEAKS:
        at = np.sort(at[np.argpartition(inner[at], -MAX_PEAKS)[-MAX_PEAKS:]])
    at += first
    row = heights[:, at].argmax(axis=0)
    before, level, after = logs.ravel()[(row * size + at) + _AROUND]
    shift = (after - before) / np.maximum(4 * level - 2 * (before + after), 1e-3)
    shift = np.minimum(np.maximum(shift, -0.6), 0.6)
    gain = 0.25 * (after - before) * shift
    position, height, level = (at + shift) / padding, best[at] + gain, level + gain
    # A strong line's sidelobes are peaks too, and must not count as lines of their own.
    weight = height - noise
    if at.size > 1:
        margin = 2.2 + 0.9 * (position[1:] - position[:-1])
        step = level[1:] - level[:-1]
        weight[1:] *= step > -margin
        weight[:-1] *= step < margin
    return [position, height, weight, level, row], floor, cell


def _averaged(logs: Floats, nominal: float) -> float:
    """How many windows the noise shows were averaged: repeated or overlapping ones count once."""
    if nominal == 1:
        return 1.0
    steps = np.abs(np.diff(logs[:, :: 2 * ENVELOPE_PADDING])).ravel()
    variance = (float(np.partition(steps, steps.size // 2)[steps.size // 2]) / 0.954) ** 2
    # The logarithm of a mean of k exponentials has a variance near 1 / (k - 0.3).
    return max(1.0, min(nominal, 1.15 * (0.3 + 1 / max(variance, 1e-3))))


def find_peaks(spectra: Spectra) -> Peaks:
    # A signal with no noise, such as a test tone, would otherwise show its rounding errors.
    quietest = QUIETEST / (
        spectra.layout.tile_bins * spectra.layout.bands.sum(axis=1, keepdims=True)
    )
    envelope = np.log(spectra.envelope + quietest).reshape(-1, spectra.envelope.shape[-1])
    plain = np.log(spectra.plain + (1e-12 * spectra.plain.max() + 1e-36))
    cell = max(8, round(0.6 * spectra.turns))
    averaged = _averaged(envelope, spectra.averaged)
    modulated, floor, floor_cell = _pick(
        envelope, cell * ENVELOPE_PADDING, averaged, ENVELOPE_PADDING
    )
    kinds = modulated, _pick(plain, cell, averaged, 1)[0]
    position, height, weight, level, row = map(np.concatenate, zip(*kinds, strict=True))
    # Noise moves a low peak by a good part of a bin, and a wandering speed moves a high order.
    spread = 0.22 + 1.3 * np.exp(-0.5 * height) / averaged**0.25 + 5e-4 * position
    bin_hz = spectra.layout.bin_hz
    plain_hz = kinds[1][0][:, None] * bin_hz
    off_hz = np.abs(plain_hz - np.rint(plain_hz / MAINS_HZ) * MAINS_HZ)
    return Peaks(
        mains=(off_hz < 0.2 * bin_hz + MAINS_DRIFT * plain_hz).any(axis=1) * 1.0,
        order=position / spectra.turns,
        spread=spread / spectra.turns,
        height=height,
        weight=weight,
        amplitude=np.exp(0.5 * level),
        row=row,
        envelope_count=kinds[0][0].size,
        envelope_logs=envelope,
        envelope_floor=floor,
        floor_cell=floor_cell,
        averaged=averaged,
    )
