"""What the lines say for each speed: the shaft's harmonics, and any bearing's comb.

Speeds are multiples of the one for which the peaks' orders were given. A vote is the root of a
peak's weight, so that many lines outvote one tall one.
"""

import math
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ballpass_models.arrays import Floats, Indices, median
from ballpass_models.machine.bearing import Bearing
from ballpass_models.machine.machinery import Machinery
from ballpass_models.signal.combs import Lines
from ballpass_models.signal.peaks import Peaks
from ballpass_models.speed.shaft import ENVELOPE_VOTE, HARMONICS, REACH

STEP = 0.001  # between the speeds tried, as a logarithm
MAINS_VOTE = 0.3  # a shaft may turn in step with the mains, but more often such a line is hum
# Harmonics that are all multiples of one, from the third on, may be those of a defect or of vanes
# at another speed. The strongest such set keeps only this share of its votes.
SUBSET_VOTE = 0.2
# Lines at halves, thirds or quarters of a speed make it a harmonic of something slower, such as the
# cage. They vote against it, but take only so much: a loose shaft has them too.
FRACTION_VOTE, MAX_FRACTION_LOSS = 0.7, 0.6
# A comb's harmonics. In the raw spectrum only the third to fifth speak for a defect.
_COMB = np.arange(1, 6)
_ENVELOPE_COMB_VOTES, RAW_COMB_VOTE = np.power(_COMB, -0.25, dtype=np.float32), 0.4
COMB_CHANCE = 0.5  # the votes that noise gives the best of many combs
USUAL_FAULT_ORDERS = (2.3, 15.0)  # where a comb is sought if no bearing is known
SIDEBAND_VOTE = 0.4  # for each line one shaft speed beside the comb's first three
MAX_SLIP, SLIP_PENALTY = 0.02, 0.5  # at that slip a comb loses this share of its votes
# Any comb fits some defect at some speed. So the strongest, however strong, is worth no more than
# a clear 1x and 2x.
COMB_WORTH = 3.0
# An inner race and a ball move through the load, and so show sidebands or cage lines. Their bare
# comb loses this share, if its top line has the weight to have shown them.
BARE_PENALTY, SHOWS_SIDEBANDS = 0.55, 2.0
BY_SIDEBANDS, BY_CAGE = 0.5, 0.17  # the share that each vote of those lines gives back

_HARMONICS = np.arange(1, HARMONICS + 1)
_HARMONIC_VOTES = 1 / np.sqrt(_HARMONICS, dtype=np.float32)  # chance hits high ones more
_SUBSETS = (_HARMONICS % _HARMONICS[2:, None] == 0) * _HARMONIC_VOTES
_FRACTIONS = np.array([[1 / 2, 3 / 2, 5 / 2], [1 / 3, 2 / 3, 4 / 3], [1 / 4, 3 / 4, 5 / 4]])
# The share of a vote that is kept at each step of slip.
_COMB_SLIPS = 1 - SLIP_PENALTY * np.linspace(-1, 1, 2 * round(MAX_SLIP / STEP) + 1, dtype="f") ** 2
_BELT_SLIPS = np.ones(2 * round(REACH / STEP) + 1, np.float32)
# A search asks for some 100,000 votes, so they are looked up on this grid. No line lies beyond it.
_ORDERS = np.exp(np.arange(math.log(1e-3), math.log(1e4), STEP))


def _vote_table(lines: Lines) -> Floats:
    """For each order of the grid, the vote of the nearest line as far as it fits."""
    table = np.zeros(_ORDERS.size, np.float32)
    if lines.order.size:
        ends = lines.order[[0, -1]] * (1 - STEP, 1 + STEP) + lines.tolerance[[0, -1]] * (-1, 1)
        span = slice(*_ORDERS.searchsorted(ends))
        at, fit = lines.nearest(_ORDERS[span], STEP / 2 * _ORDERS[span])
        table[span] = lines.value[at] * fit
    return table


def _places(orders: Floats) -> Indices:
    """The nearest on the grid."""
    steps = np.log(np.maximum(orders / _ORDERS[0], 1)) / STEP
    return np.asarray(steps + 0.5, np.intp)


def _votes_at(table: Floats, orders: Floats) -> Floats:
    return table.take(_places(orders), mode="clip")


def _votes_along(table: Floats, multiples: Floats | Indices, speeds: Floats) -> Floats:
    """With a last axis of speeds that rise by `STEP`: the votes at those multiples of each."""
    places = np.add.outer(_places(multiples * speeds[0]), np.arange(speeds.size))
    return table.take(places, mode="clip")


def shaft_votes(table: Floats, speeds: Floats) -> Floats:
    """For each speed, the votes of its harmonics."""
    harmonics = _votes_along(table, _HARMONICS, speeds)
    votes: Floats = _HARMONIC_VOTES @ harmonics
    votes -= (1 - SUBSET_VOTE) * (_SUBSETS @ harmonics).max(axis=0)
    fractions = _votes_along(table, _FRACTIONS, speeds).sum(axis=1).max(axis=0)
    votes -= np.minimum(FRACTION_VOTE * fractions, MAX_FRACTION_LOSS * votes)
    return votes


def comb_votes(envelope: Floats, raw: Floats, fundamentals: Floats) -> Floats:
    votes = _ENVELOPE_COMB_VOTES @ _votes_along(envelope, _COMB, fundamentals)
    votes += RAW_COMB_VOTE * _votes_along(raw, _COMB[2:], fundamentals).sum(axis=0)
    above_chance: Floats = np.maximum(votes - COMB_CHANCE, 0)
    return above_chance


def sideband_votes(envelope: Floats, fundamental: float, speeds: Floats) -> Floats:
    """For each speed, the votes of the lines that lie so far either side of a comb's."""
    orders = np.add.outer(fundamental * _COMB[:3], [-speeds, speeds], dtype=np.float32)
    votes: Floats = SIDEBAND_VOTE * _votes_at(envelope, orders).sum(axis=(0, 1))
    return votes


def _best_around(votes: Floats, weights: Floats) -> Floats:
    """For each vote, the highest of those around it, each times its weight."""
    around = sliding_window_view(np.pad(votes, weights.size // 2), votes.size)
    best: Floats = (weights[:, None] * around).max(axis=0)
    return best


def train_votes(table: Floats, speeds: Floats, machinery: Machinery) -> Floats:
    """For each speed of the sensor's shaft, the votes of all the shafts' harmonics."""
    votes = np.zeros(speeds.size)
    for order, locked_to in {(rotor.order, rotor.locked_to) for rotor in machinery.near}:
        own = shaft_votes(table, order * speeds)
        # A belt slips, so that shaft votes with the best of the speeds around.
        votes += own if locked_to == machinery.own.locked_to else _best_around(own, _BELT_SLIPS)
    return votes


class SpeedVotes:
    """For speeds that rise by `STEP`."""

    def __init__(self, peaks: Peaks, speeds: Floats, machinery: Machinery) -> None:
        self._speeds, self._machinery = speeds, machinery
        votes = np.sqrt(peaks.weight)
        votes[peaks.envelope_count :][peaks.mains] *= MAINS_VOTE
        self._envelope = envelope = _vote_table(Lines.envelope(peaks, votes))
        raw = _vote_table(Lines.raw(peaks, votes))
        stated = [rotor.order * order for rotor in machinery.near for order in rotor.fault_orders]
        low = speeds[0] * min(stated or USUAL_FAULT_ORDERS) * (1 - MAX_SLIP)
        high = speeds[-1] * max(stated or USUAL_FAULT_ORDERS) * (1 + MAX_SLIP)
        self._fundamentals = np.exp(np.arange(math.log(low), math.log(high) + STEP, STEP))
        self._combs = comb_votes(envelope, raw, self._fundamentals)
        self._strongest = self._fundamentals.item(self._combs.argmax())
        shaft = train_votes(raw + ENVELOPE_VOTE * envelope, speeds, machinery)
        if self._combs.max():
            # The comb's sidebands are spaced by the speed of whichever shaft it comes from.
            shaft += np.max([self._sidebands(r.order * speeds) for r in machinery.near], axis=0)
        # In a crowded spectrum every speed finds some votes.
        self.shaft: Floats = shaft - median(shaft)
        """Those that need no geometry."""

    @cached_property
    def comb(self) -> Floats:
        """Those of the defect whose fault frequency meets the best comb at that speed."""
        worth = COMB_WORTH * self._combs / max(self._combs.max(), COMB_WORTH)
        worth = _best_around(worth, _COMB_SLIPS)
        by_bearing = [
            self._of_bearing(worth, rotor.order * self._speeds, rotor.as_it_turns(one))
            for rotor, _, one in self._machinery.bearings
        ]
        votes: Floats = np.max([np.zeros(self._speeds.size), *by_bearing], axis=0)
        return votes

    def _sidebands(self, spacings: Floats) -> Floats:
        return sideband_votes(self._envelope, self._strongest, spacings)

    def _of_bearing(self, worth: Floats, speeds: Floats, bearing: Bearing) -> Floats:
        """`worth` is that of each fundamental, and `speeds` are of the bearing's own shaft."""
        inner, outer, ball = (
            np.interp(speeds * order, self._fundamentals, worth)
            for order in bearing.fault_orders.values()
        )
        top = _votes_at(self._envelope, self._strongest * _COMB).max() ** 2
        bare = 1 - BARE_PENALTY * min(1.0, top / SHOWS_SIDEBANDS)
        inner_share = np.minimum(1, bare + BY_SIDEBANDS * self._sidebands(speeds))
        cage = _votes_along(self._envelope, bearing.ftf * _COMB[:2], speeds).sum(axis=0)
        cage += sum(self._sidebands(k * bearing.ftf * speeds) for k in (1, 2))
        votes: Floats = np.max([inner_share * inner, outer, (bare + BY_CAGE * cage) * ball], axis=0)
        return votes
