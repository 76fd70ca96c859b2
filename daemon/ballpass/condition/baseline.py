"""How a point vibrates when it is sound, at each speed, and whether that has changed."""

import math

import msgspec

from ballpass.condition.debounce import Debounce
from ballpass.config.point_settings import PointSettings
from ballpass_models.diagnosis import Levels

BAND_RATIO = 1.1
MAX_BANDS = 128
USABLE_AFTER_S = 60.0
SPREADS = 4.0
# A machine under no load is quieter and no worse for it, so a fall must be larger than a rise.
FALL_FACTOR = 2.0
RETURN_BELOW = 0.7


class OverallLevel(msgspec.Struct, frozen=True):
    rms: float
    velocity: float

    def over(self, other: "OverallLevel") -> float:
        """The larger ratio. A defect raises the RMS; the velocity is mostly the shaft's."""
        return max(self.rms / (other.rms or 1e-12), self.velocity / (other.velocity or 1e-12))


class Band(msgspec.Struct):
    """Mean and variance, in decibels, of the figures that `_profile` lists."""

    means: list[float]
    variances: list[float]
    seconds: float = 0.0


class Learned(msgspec.Struct):
    """A baseline, as it is stored."""

    bands: dict[str, Band] = {}
    anomaly: bool = False


def band_name(shaft_hz: float, rate_hz: float, levels: Levels, in_g: bool) -> str:
    """Levels compare only at one speed, bandwidth and unit."""
    speed, rate = (round(math.log(hz, BAND_RATIO)) for hz in (shaft_hz, rate_hz))
    return f"{speed}/{rate}/{len(levels.octaves)}{'g' if in_g else ''}"


def _profile(levels: Levels) -> list[float]:
    # An octave with next to nothing in it must not count as changed.
    floor = 0.01 * levels.rms
    octaves = (max(floor, octave) for octave in levels.octaves)
    figures = (levels.rms, levels.velocity_mm_s, levels.kurtosis, *octaves)
    return [20 * math.log10(max(1e-12, figure)) for figure in figures]


class Baseline:
    def __init__(self, settings: PointSettings, learned: Learned) -> None:
        self._settings, self._learned = settings, learned
        self._turning = Debounce(settings.anomaly_after_s)

    def is_frozen(self, name: str) -> bool:
        band = self._learned.bands.get(name)
        return band is not None and band.seconds >= 3600 * self._settings.baseline_hours

    def loudness(self, name: str) -> OverallLevel | None:
        band = self._learned.bands.get(name)
        if band is None or not (band.seconds >= USABLE_AFTER_S or self.is_frozen(name)):
            return None
        return OverallLevel(10 ** (band.means[0] / 20), 10 ** (band.means[1] / 20))

    def learn(self, name: str, levels: Levels, seconds: float) -> None:
        """Call it for sound windows only."""
        bands = self._learned.bands
        if self.is_frozen(name) or (name not in bands and len(bands) >= MAX_BANDS):
            return
        profile = _profile(levels)
        band = bands.setdefault(name, Band(profile, [0.0] * len(profile)))
        band.seconds += seconds
        share = seconds / band.seconds
        for at, figure in enumerate(profile):
            step = figure - band.means[at]
            band.means[at] += share * step
            band.variances[at] = (1 - share) * (band.variances[at] + share * step * step)

    def compare(self, name: str, levels: Levels, seconds: float, *, explained: bool) -> None:
        """Set or clear the anomaly. `explained` says that a flag accounts for any change."""
        learned = self._learned
        if not self.is_frozen(name):
            return
        limit = RETURN_BELOW if learned.anomaly else 1.0
        changed = not explained and self._departure(learned.bands[name], levels) > limit
        if self._turning.add(changed != learned.anomaly, seconds):
            learned.anomaly = changed

    def _departure(self, band: Band, levels: Levels) -> float:
        """The largest change of any figure, as a multiple of what that figure is allowed."""
        worst, least_db = 0.0, self._settings.anomaly_db
        for figure, mean, variance in zip(
            _profile(levels), band.means, band.variances, strict=True
        ):
            allowed_db = least_db if figure > mean else FALL_FACTOR * least_db
            worst = max(worst, abs(figure - mean) / max(allowed_db, SPREADS * math.sqrt(variance)))
        return worst
