"""The feature sets that a model can name."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import numpy as np

from ballpass_models.arrays import Samples
from ballpass_models.bearing import Bearing
from ballpass_models.errors import ModelError
from ballpass_models.features.evidence import NAMES, Reading
from ballpass_models.features.levels import spectrum_shape

WINDOW_TURNS = 25.0
SHORTEST_SHARE = 0.8
SETTING_SIZE = 2  # the logarithms of rate and speed, which end a vector with the spectrum's shape


@dataclass(frozen=True, slots=True)
class Observation:
    """What a feature set may draw on."""

    samples: Samples
    """The latest window as it came, shaped (channels, n)."""
    rate_hz: float
    shaft_hz: float
    """Refined."""
    bearing: Bearing
    reading: Reading
    """The evidence of the latest windows together."""


def _default_window_s(shaft_hz: float) -> float:
    return max(1.0, WINDOW_TURNS / shaft_hz)


def _fits_all(channels: int | None, rate_hz: float | None) -> str | None:
    return None


@dataclass(frozen=True)
class FeatureSet:
    version: int
    """Rises with any change to the numbers; a model runs only on the version it learnt."""
    vector: Callable[[Observation], Samples]
    window_s: Callable[[float], float] = _default_window_s
    """The length of a window at a shaft speed."""
    incompatibility: Callable[[int | None, float | None], str | None] = _fits_all
    """Why it cannot work with that many channels at that rate, if so."""
    pooled: bool = False
    """It reads the averaged evidence, not the latest window, and takes windows of any length."""
    names: tuple[str, ...] = ()
    """Of each feature, where they have any."""
    sensors: int | None = None
    """It reads only the first so many channels."""

    def long_enough(self, seconds: float, shaft_hz: float) -> bool:
        """The numbers of a set that is not pooled hold only for windows of about its own length."""
        return self.pooled or seconds >= SHORTEST_SHARE * self.window_s(shaft_hz)


def _with_shape(seen: Observation) -> Samples:
    shape = spectrum_shape(seen.reading.spectra)
    setting = np.log([seen.rate_hz, seen.shaft_hz])
    return np.concatenate([seen.reading.vector, shape, setting], dtype=np.float32)


EVIDENCE = FeatureSet(version=1, vector=lambda seen: seen.reading.vector, pooled=True, names=NAMES)
EVIDENCE_AND_SHAPE = FeatureSet(version=1, vector=_with_shape, pooled=True)

# Module and name of each, imported on use.
FEATURE_SETS = {
    "evidence": ("features.sets", "EVIDENCE"),
    "evidence+shape": ("features.sets", "EVIDENCE_AND_SHAPE"),
    "stats18": ("papers.statistics", "STATS18"),
    "stats72": ("papers.statistics", "STATS72"),
    "hybrid24": ("papers.hybrid", "HYBRID24"),
}


def feature_set(name: str) -> FeatureSet:
    if name not in FEATURE_SETS:
        raise ModelError(f"no feature set is named {name!r}; choose from {', '.join(FEATURE_SETS)}")
    module, attribute = FEATURE_SETS[name]
    found: FeatureSet = getattr(import_module(f"ballpass_models.{module}"), attribute)
    return found
