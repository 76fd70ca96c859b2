"""The overall levels of a point. Messages, trends, outputs and reports all follow this list."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, get_type_hints

import msgspec


@dataclass(frozen=True)
class Level:
    label: str
    unit: str
    meaning: str
    measured_as: str | None
    """The field of a diagnosis's `levels` that holds it. The speed has none."""
    pooled_by: Literal["mean", "rms", "max"] = "mean"
    """How a trend sums up its windows."""
    decimals: int | None = None
    """For display. None is three significant figures."""
    optional: bool = False
    """Not every machine has it, so pages leave it out while it is null."""

    @property
    def needs_g(self) -> bool:
        return self.unit in ("g", "mm/s")


class LevelFields(msgspec.Struct, frozen=True, kw_only=True):
    """Null where nothing was measured. Amplitudes are null unless the samples are in g."""

    rpm: Annotated[float | None, Level("Speed", "rpm", "Shaft speed", None, decimals=0)] = None
    rms_g: Annotated[float | None, Level("RMS", "g", "RMS acceleration", "rms", "rms")] = None
    peak_g: Annotated[float | None, Level("Peak", "g", "Peak acceleration", "peak", "max")] = None
    crest_factor: Annotated[
        float | None, Level("Crest factor", "", "Peak over RMS", "crest_factor", decimals=1)
    ] = None
    kurtosis: Annotated[
        float | None, Level("Kurtosis", "", "3 for Gaussian noise", "kurtosis", decimals=1)
    ] = None
    velocity_mm_s: Annotated[
        float | None, Level("Velocity", "mm/s", "RMS velocity", "velocity_mm_s", "rms", decimals=2)
    ] = None
    shaft_1x_mm_s: Annotated[
        float | None, Level("1x", "mm/s", "RMS velocity at shaft speed", "shaft_1x_mm_s", "rms")
    ] = None
    shaft_2x_mm_s: Annotated[
        float | None,
        Level("2x", "mm/s", "RMS velocity at twice shaft speed", "shaft_2x_mm_s", "rms"),
    ] = None
    vane_pass_mm_s: Annotated[
        float | None,
        Level(
            "Vane pass", "mm/s", "RMS velocity at vane pass", "vane_pass_mm_s", "rms", optional=True
        ),
    ] = None
    gear_mesh_mm_s: Annotated[
        float | None,
        Level(
            "Gear mesh", "mm/s", "RMS velocity at gear mesh", "gear_mesh_mm_s", "rms", optional=True
        ),
    ] = None
    high_frequency_g: Annotated[
        float | None,
        Level(
            "High frequency", "g", "RMS of the high-frequency floor", "high_frequency_rms", "rms"
        ),
    ] = None


LEVELS: dict[str, Level] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(LevelFields, include_extras=True).items()
    if name in LevelFields.__struct_fields__
}


def rounded(value: float | None) -> float | None:
    """To five figures, which is more than any sensor gives."""
    return float(f"{value:.5g}") if value is not None and math.isfinite(value) else None
