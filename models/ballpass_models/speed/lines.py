"""Compares a window's lines with those of the windows before it."""

import math

import numpy as np

from ballpass_models.arrays import Floats
from ballpass_models.signal.layout import ENVELOPE_PADDING
from ballpass_models.signal.peaks import Peaks
from ballpass_models.signal.transform import Spectra

# A line's centre and its shoulders, in bins. A steady line has fallen by 25 dB at its shoulders.
_OFFSETS = np.array([[0], [-3], [-2], [2], [3]])
_SHOULDERS = np.array([0, 1, 1, 1, 1], np.float32) / 4
SHOULDER_SHARE = 0.02  # of the centre's power: the line is smeared if its shoulders have more
SHARP_SHARE, SHARP_WEIGHT = 0.05, 3.0  # lines with lower shoulders, noise included, are sharp
NOISE_MARGIN = 2.5  # noise floors, which the mean of four bins of noise seldom passes
FADED_SHARE = 0.2  # of its power in the earlier windows: a line with less has moved away
TELLING_BIN = 100  # derived: a change of 1 % moves this bin by one. A lower line tells less
SLIPPING_BIN = 250  # above it the cage's slip broadens a line, and the shoulders move out in step
FEW_LINES, SUSPECT_HUMP = 15.0, 0.2  # with no more weight in peaks, such a hump is a smeared line
NOISE_WEIGHT = 1.0  # of peaks that chance makes look smeared or moved
# A hump's width and the distance to its flanks, in cells of the noise floor: about two orders.
HUMP_CELLS = 3
FLANK_MARGIN = 1.5  # times the higher flank, which the floor's own scatter reaches

MAX_CHANGE = 0.7  # of the speed from one window to the next, as a logarithm: 2 to 1
MIN_WEIGHT = 0.5  # a lower peak is as often noise
TRIED_PAIRS = 160  # the strongest pairs of an earlier and a later peak each propose a change
SMALL_CHANGE = 0.01  # so do those within this, which a dense comb's chance pairs would crowd out
# Lines are not the same ones unless they match by this share of their votes above those of chance.
MIN_MATCHED, CHANCE_VOTES = 0.25, 2.0
LEAST_MATCH = 1.5  # in votes; some pair of noise peaks matches with fewer at any change


class LineWatch:
    """Tells whether windows have some peaks where they were. It serves while a mean is held."""

    def __init__(self, peaks: Peaks, like: Spectra) -> None:
        """For windows with the layout and the speed of those spectra."""
        self._peaks, self._layout, self._turns = peaks, like.layout, like.turns
        centres, count = peaks.order * like.turns, peaks.envelope_count
        bins = centres + _OFFSETS * np.maximum(centres / SLIPPING_BIN, 1)
        bins[:, :count] *= ENVELOPE_PADDING
        at = (bins + 0.5).astype(np.intp)
        self._in_envelope = at[:, :count] + peaks.row[:count] * like.envelope.shape[-1]
        self._in_raw = at[:, count:] + peaks.row[count:] * like.raw_spectrum.shape[-1]
        power = peaks.amplitude**2
        self._noise = NOISE_MARGIN * power * np.exp(-peaks.height)
        self._faded = FADED_SHARE * power - self._noise
        self._votes = peaks.weight * np.minimum(centres / TELLING_BIN, 1)
        self._telling_votes = (self._votes * (centres > TELLING_BIN))[:count]
        self._total = float(self._votes.sum())
        self._only_a_hump = self._total < FEW_LINES and hump_depth(peaks) > SUSPECT_HUMP

    def serves(self, peaks: Peaks, spectra: Spectra) -> bool:
        same_axes = spectra.layout is self._layout and spectra.turns == self._turns
        return peaks is self._peaks and same_axes

    def unsteady_share(self, spectra: Spectra) -> float:
        """The share of the peaks that a window has smeared or moved. It is 0 at a steady speed."""
        if self._only_a_hump:
            return 1.0
        modulation = spectra.envelope.take(self._in_envelope, mode="clip")
        tones = spectra.raw_spectrum.take(self._in_raw, mode="clip")
        around, count = np.concatenate([modulation, tones], axis=1), self._peaks.envelope_count
        centre, shoulders = around[0], _SHOULDERS @ around
        moved = centre < self._faded
        unsteady = moved | (shoulders > SHOULDER_SHARE * centre + self._noise)
        share = max(0.0, float(self._votes @ unsteady) - NOISE_WEIGHT) / (self._total + 1e-6)
        if not share:
            return 0.0
        # Raw tones may be a neighbour's. The envelope's lines are this machine's, so if most of
        # those are sharp, the others are only crowded, as an inner race's are.
        sharp = self._telling_votes @ ((shoulders < SHARP_SHARE * centre) & ~moved)[:count]
        return 0.0 if sharp > max(SHARP_WEIGHT, self._votes[:count] @ unsteady[:count]) else share


def hump_depth(peaks: Peaks) -> float:
    """The depth of modulation in the envelope's largest hump: a line too smeared to make a peak."""
    floor = np.exp(peaks.envelope_floor)
    flanks = np.maximum(floor[:, : -2 * HUMP_CELLS], floor[:, 2 * HUMP_CELLS :])
    # Smeared harmonics may run together. Impacts at random never lift the floor with frequency.
    flanks = np.minimum(flanks, floor[:, :HUMP_CELLS].mean(axis=1, keepdims=True))
    excess = (floor[:, HUMP_CELLS:-HUMP_CELLS] - FLANK_MARGIN * flanks).max(initial=0)
    return math.sqrt(excess * HUMP_CELLS * peaks.floor_cell / ENVELOPE_PADDING)


def _votes(peaks: Peaks) -> Floats:
    """The root lets many lines outvote one tall one. Mains hum says nothing of the shaft."""
    votes: Floats = np.sqrt(peaks.weight) * (peaks.weight > MIN_WEIGHT)
    votes[peaks.envelope_count :][peaks.mains] = 0
    return votes


def _pairs(earlier: Peaks, later: Peaks, before: Floats, after: Floats) -> tuple[Floats, ...]:
    """For each two peaks that could be one line: their votes, the change, and its tolerance."""
    old, new = before.nonzero()[0], after.nonzero()[0]
    changes = np.log(later.order[new]) - np.log(earlier.order[old])[:, None]
    same_kind = np.equal.outer(old < earlier.envelope_count, new < later.envelope_count)
    possible = same_kind & (np.abs(changes) < MAX_CHANGE)
    old, new = (peak[at] for peak, at in zip((old, new), possible.nonzero(), strict=True))
    tolerance = np.sqrt(earlier.tolerance[old] ** 2 + later.tolerance[new] ** 2) / later.order[new]
    return np.minimum(before[old], after[new]), changes[possible], tolerance


def _proposed(changes: Floats, strength: Floats) -> Floats:
    """The changes of the strongest pairs."""
    weaker = changes.size - TRIED_PAIRS
    return changes[strength.argpartition(weaker)[weaker:]] if weaker > 0 else changes


def speed_change(earlier: Peaks, later: Peaks, advantage: float) -> float | None:
    """The factor by which the later lines lie above the earlier ones.

    It is 1 unless another has `advantage` more votes, and None if no factor makes the two match.
    """
    before, after = _votes(earlier), _votes(later)
    votes, changes, tolerance = _pairs(earlier, later, before, after)
    strength, small = votes / tolerance, np.abs(changes) < SMALL_CHANGE
    proposed = _proposed(changes, strength), _proposed(changes[small], strength[small])
    tried = np.unique(np.concatenate([[0.0], *proposed]))
    # Each pair supports the few changes within its tolerance, which are neighbours in `tried`.
    first = tried.searchsorted(changes - tolerance)
    counts = tried.searchsorted(changes + tolerance) - first
    pair = np.repeat(np.arange(changes.size), counts)
    trial = np.arange(pair.size) + (first + counts - counts.cumsum())[pair]
    changes, tolerance = changes[pair], tolerance[pair]
    support = votes[pair] * (1 - ((tried[trial] - changes) / tolerance) ** 2)
    scores = np.bincount(trial, support, tried.size)
    best = scores.argmax()
    if scores[best] < MIN_MATCHED * (min(before.sum(), after.sum()) - CHANCE_VOTES):
        return None
    if scores[best] < max(scores[tried.searchsorted(0)] + advantage, LEAST_MATCH):
        return 1.0
    precision = support * (trial == best) / tolerance**2
    return math.exp(precision @ changes / precision.sum())
