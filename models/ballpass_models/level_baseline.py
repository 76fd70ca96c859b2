"""The usual levels of a sound machine at one speed."""

import math

import msgspec

from ballpass_models.diagnosis import Levels

# An octave counts as at least this share of the RMS, so that an empty one cannot seem to change.
OCTAVE_FLOOR = 0.01
RMS, VELOCITY, KURTOSIS, FIRST_OCTAVE = range(4)


def level_profile_db(levels: Levels) -> list[float]:
    """RMS, velocity, kurtosis and then each octave, in decibels. Stored baselines rely on it."""
    octaves = (max(OCTAVE_FLOOR * levels.rms, octave) for octave in levels.octaves)
    figures = (levels.rms, levels.velocity_mm_s, levels.kurtosis, *octaves)
    return [20 * math.log10(max(1e-12, figure)) for figure in figures]


def figure_name(figure: int) -> str:
    if figure < FIRST_OCTAVE:
        return ("RMS", "velocity", "kurtosis")[figure]
    low_hz = 10 * 2 ** (figure - FIRST_OCTAVE)
    return f"level from {low_hz:,} to {2 * low_hz:,} Hz"


class LevelBaseline(msgspec.Struct):
    """The mean and variance of each figure of `level_profile_db`, over `seconds` of signal."""

    means: list[float] = []
    variances: list[float] = []
    seconds: float = 0.0

    def learn(self, levels: Levels, seconds: float) -> None:
        profile = level_profile_db(levels)
        if not self.seconds:
            self.means, self.variances = list(profile), [0.0] * len(profile)
        self.seconds += seconds
        share = seconds / self.seconds
        for at, level_db in enumerate(profile):
            step = level_db - self.means[at]
            self.means[at] += share * step
            self.variances[at] = (1 - share) * (self.variances[at] + share * step * step)
