"""The keys of a serial source."""

import math
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from ballpass_drivers.live import RateHz, SettleSeconds
from ballpass_drivers.serial.frames import MAX_CHANNELS
from ballpass_drivers.source import SourceSettings

DEFAULT_BAUD = 921_600
BITS_PER_BYTE = 10  # With a start and a stop bit.
Command = Annotated[str, Meta(max_length=1000)]


class SerialSettings(SourceSettings, frozen=True, kw_only=True):
    port: Path
    baud: Annotated[int, Meta(ge=1200, le=480_000_000)] = DEFAULT_BAUD
    format: Literal["frames", "s16le", "s16be", "s24le", "s24be"] = "frames"
    rate_hz: RateHz | None = None
    channels: Annotated[int, Meta(ge=1, le=MAX_CHANNELS)] | None = None
    counts_per_g: Annotated[float, Meta(ge=0.001, le=1e9)] | None = None
    settle_s: SettleSeconds = 0.0
    start_command: Command = ""
    stop_command: Command = ""
    any_channel_order: bool = False

    def __post_init__(self) -> None:
        if self.format != "frames" and not (self.rate_hz and self.channels):
            raise ValueError("raw PCM does not describe itself: give rate_hz and channels")
        if self.rate_hz:
            self.check_baud(self.rate_hz * (self.channels or 1) * self.sample_bytes)

    @property
    def sample_bytes(self) -> int:
        """Exact for raw PCM. For frames, which state their own width, it is the minimum."""
        return 3 if "24" in self.format else 2

    def check_baud(self, bytes_per_s: float) -> None:
        needed = math.ceil(BITS_PER_BYTE * bytes_per_s)
        if needed > self.baud:
            raise ValueError(
                f"baud {self.baud} is too low for this stream, which needs at least {needed}: "
                "raise it at both ends, or send fewer samples"
            )
