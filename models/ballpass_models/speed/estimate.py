"""One estimate of the shaft's speed, with its doubt.

Each speed gets a score. The guide, which is what was stated or measured, gives the prior; the lines
give the votes; and other peaks of the score are rivals. Speeds are logarithms of their ratio to
the speed that the spectra are in.
"""

import math
from typing import Literal

import numpy as np
from msgspec import Struct

from ballpass_models.arrays import Floats
from ballpass_models.machine.machinery import Machinery
from ballpass_models.machine.speed_range import ShaftHz, is_range, limits_hz
from ballpass_models.signal.peaks import Peaks
from ballpass_models.speed.shaft import REACH, SURE_SUPPORT
from ballpass_models.speed.votes import STEP, SpeedVotes

STILL_BELOW = 0.002  # a speed that has moved by less is steady: that is under any line's tolerance
EDGE_PENALTY = 2.0  # the votes lost at the edge of what the guide allows
# A speed with so few votes less than the best may be the true one.
RIVAL_WITHIN, MAX_RIVALS = 1.0, 3
CLEAR_COMB = 0.8  # the votes of a comb with one clear line, above those of chance
# A stated speed may be wrong by this factor: it was of the wrong shaft, or of the wrong motor.
WRONG_BY = 3.2
# A machine runs up to its stated speed, not far past it. A comb up there is a defect's.
OVERSPEED = 1.3


class Course(Struct):
    """How the speed has lately moved against its guide, as logarithms."""

    lead: float = 0.0
    """The present speed over its recent mean."""
    variance: float = 0.0
    traced: bool = False
    """It has been followed without a break since it was steady at its guide."""
    calm_turns: float = 0.0
    """Since it last changed."""

    def add(self, change: float, variance: float, share: float) -> None:
        """For a window's change of speed and its variance within, at that share of the memory."""
        step = self.lead + change
        self.lead = (1 - share) * step
        self.variance = (1 - share) * (self.variance + share * step**2) + share * variance

    @property
    def swing(self) -> float:
        """About the furthest that it has been from its mean."""
        return 2 * math.sqrt(self.variance)

    @property
    def moves(self) -> bool:
        return self.swing > STILL_BELOW


class SpeedEstimate(Struct, frozen=True):
    basis: Literal["guide", "shaft", "range", "guess"] = "guide"
    """What the speed rests on. In a range, only a defect's lines can confirm it. A guess is of a
    speed that has lately left its one stated value, as in a run-up."""
    rivals: tuple[float, ...] = ()
    """Speeds that the lines hardly tell from this one, as multiples of it."""


def _steps(low: float, high: float) -> Floats:
    return np.arange(low, high + STEP, STEP)


def estimate_speed(
    peaks: Peaks, shaft_hz: float, guide: ShaftHz, course: Course, machinery: Machinery
) -> tuple[float, SpeedEstimate]:
    """The likeliest speed as a multiple of `shaft_hz`, which the peaks' orders are of."""
    low, high = (math.log(hz / shaft_hz) for hz in limits_hz(guide))
    swing, other, stated = 0.0, 0.0, low
    traced = course.traced and abs(stated) > REACH and not is_range(guide)
    if traced:
        low, high, other = 0.0, 0.0, stated
    elif not is_range(guide):
        # A stated speed is that of the machine lately, or else the one that it has just reached.
        low, high, swing = low + min(course.lead, 0), high + max(course.lead, 0), course.swing
    reach = swing + REACH
    speeds = _steps(min(low - reach, other - REACH), max(high + reach, other + REACH))
    votes = SpeedVotes(peaks, np.exp(speeds), machinery)
    shaft, comb = votes.shaft, votes.comb
    beyond = np.maximum(np.maximum(low - speeds, speeds - high), 0) / reach
    # The followed speed and the stated one are both tried, the less trusted only if the shaft shows
    # there. That may be a neighbour's, so it cannot beat a shaft that shows at the other.
    tried = (np.abs(speeds - other) < REACH) & (shaft > SURE_SUPPORT) & (not is_range(guide))
    outside = np.where(tried, np.minimum(shaft - SURE_SUPPORT, SURE_SUPPORT), -np.inf)
    scores = comb + np.where(beyond > 1, outside, shaft - EDGE_PENALTY * beyond**2)
    if traced and tried.any():
        scores[~tried] = -np.inf  # a shaft shows at the stated speed, so a neighbour's was followed
    if not (traced or is_range(guide)):
        scores[speeds > stated + math.log(OVERSPEED)] = -np.inf

    found: list[int] = []
    least = scores.max() - RIVAL_WITHIN
    while len(found) <= MAX_RIVALS and scores.max() >= least:
        found.append(int(scores.argmax()))
        scores[np.abs(speeds - speeds[found[-1]]) < REACH] = -np.inf  # the evidence reaches so far
    best, seen = speeds.item(found[0]), shaft[found[0]] > SURE_SUPPORT
    # A faint shaft may be chance. It must not hide a comb that would be a defect's elsewhere.
    by_comb = int((comb * (beyond <= 1)).argmax())
    if not seen and comb[by_comb] > CLEAR_COMB and scores[by_comb] > -np.inf:
        found.append(by_comb)
    if beyond[found[0]] <= 1:
        # The evidence refines the rest. A comb alone would draw the speed to a fault frequency.
        best = min(max(best, low - swing), high + swing)
    rivals = tuple(math.exp(speeds[at] - best) for at in found[1:])
    if is_range(guide):
        return math.exp(best), SpeedEstimate("shaft" if seen else "range", rivals)
    adrift = not traced and max(abs(course.lead), abs(best - stated)) > REACH
    return math.exp(best), SpeedEstimate(
        "shaft" if seen else "guess" if adrift else "guide", rivals
    )


def better_speed(peaks: Peaks, machinery: Machinery) -> float | None:
    """A speed, whatever the guide, that the shaft's lines fit clearly better than the present."""
    speeds = _steps(-math.log(WRONG_BY), math.log(WRONG_BY))
    votes = SpeedVotes(peaks, np.exp(speeds), machinery)
    present = votes.shaft[np.abs(speeds) < REACH].max()
    clearly = votes.shaft > max(present + RIVAL_WITHIN, SURE_SUPPORT)
    if clearly.any() and clearly[best := (votes.shaft + votes.comb).argmax()]:
        return math.exp(speeds[best])
    return None
