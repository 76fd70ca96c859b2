"""The keys of an audio source, and the scale that follows from them."""

from typing import Annotated

import msgspec
from msgspec import Meta

from ballpass_drivers.audio.digiducer import parse_name
from ballpass_drivers.errors import SetupError
from ballpass_drivers.live import IEPE_SETTLE_S, RateHz, Sensitivity, SettleSeconds, check_distinct
from ballpass_drivers.source import SourceSettings, Unit

DEFAULT_RATE_HZ = 48_000.0


class AudioChannel(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    input: Annotated[int, Meta(ge=0, lt=64)]
    sensitivity_mv_per_g: Sensitivity | None = None
    full_scale_v: Annotated[float, Meta(ge=0.001, le=1000)] | None = None

    def scale(self, device_name: str) -> tuple[Unit, float]:
        """The unit, and what a sample of 1.0 is in it."""
        volts, sensitivity = self.full_scale_v, self.sensitivity_mv_per_g
        if calibration := parse_name(device_name):
            if self.input >= len(calibration.full_scale):
                raise SetupError(f"{device_name} has inputs 0 and 1, not {self.input}")
            if volts or (sensitivity and calibration.unit == "g"):
                key = "full_scale_v" if volts else "sensitivity_mv_per_g"
                raise SetupError(f"{device_name} carries its own calibration: remove {key}")
            if calibration.unit == "g":
                return "g", calibration.full_scale[self.input]
            volts = calibration.full_scale[self.input]
        if volts:
            return ("g", 1000 * volts / sensitivity) if sensitivity else ("V", volts)
        if sensitivity:
            raise SetupError(
                f"{device_name} does not tell its input range: "
                "sensitivity_mv_per_g needs full_scale_v beside it"
            )
        return "unscaled", 1.0


class AudioSettings(SourceSettings, frozen=True, kw_only=True):
    device: Annotated[str, Meta(min_length=1, max_length=200, pattern="^[^\\x00]*$")]
    channels: Annotated[tuple[AudioChannel, ...], Meta(min_length=1)] = (AudioChannel(input=0),)
    rate_hz: RateHz = DEFAULT_RATE_HZ
    settle_s: SettleSeconds = IEPE_SETTLE_S

    def __post_init__(self) -> None:
        check_distinct([f"input {channel.input}" for channel in self.channels])
