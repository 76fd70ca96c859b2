"""How a point vibrates when it is sound, learnt separately for each band of speeds."""

import math

import msgspec

from ballpass_models.diagnosis import Levels
from ballpass_models.level_baseline import LevelBaseline

BAND_RATIO = 1.1
MAX_BANDS = 128
USABLE_AFTER_S = 60.0


class OverallLevel(msgspec.Struct, frozen=True):
    rms: float
    velocity: float

    def over(self, other: "OverallLevel") -> float:
        """The larger ratio. A defect raises the RMS; the velocity is mostly the shaft's."""
        return max(self.rms / (other.rms or 1e-12), self.velocity / (other.velocity or 1e-12))


def band_name(shaft_hz: float, rate_hz: float, levels: Levels, in_g: bool) -> str:
    """Levels compare only at one speed, bandwidth and unit. Stored baselines rely on this name."""
    speed, rate = (round(math.log(hz, BAND_RATIO)) for hz in (shaft_hz, rate_hz))
    return f"{speed}/{rate}/{len(levels.octaves)}{'g' if in_g else ''}"


class Baseline(msgspec.Struct):
    """A band is complete, and learns no more, once it has seen `complete_s` of signal."""

    bands: dict[str, LevelBaseline] = {}
    anomaly: bool = False

    def complete(self, name: str, complete_s: float) -> LevelBaseline | None:
        band = self.bands.get(name)
        return band if band and band.seconds >= complete_s else None

    def usual_level(self, name: str, complete_s: float) -> OverallLevel | None:
        band = self.complete(name, min(complete_s, USABLE_AFTER_S))
        return OverallLevel(*(10 ** (mean_db / 20) for mean_db in band.means[:2])) if band else None

    def learn(self, name: str, levels: Levels, seconds: float, complete_s: float) -> None:
        """Call it for sound windows only."""
        has_room = name in self.bands or len(self.bands) < MAX_BANDS
        if has_room and not self.complete(name, complete_s):
            self.bands.setdefault(name, LevelBaseline()).learn(levels, seconds)
