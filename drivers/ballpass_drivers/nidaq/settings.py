"""The keys of an NI-DAQmx source."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from ballpass_drivers.live import (
    DEFAULT_RATE_HZ,
    IEPE_SETTLE_S,
    AnalogueChannel,
    RateHz,
    SettleSeconds,
    check_distinct,
)
from ballpass_drivers.source import SourceSettings

MAX_INPUTS = 256
_INPUT = re.compile(r"([\w-]{1,255})/ai(\d{1,3})(?::(\d{1,3}))?", re.ASCII | re.IGNORECASE)


class NidaqChannel(AnalogueChannel, frozen=True, kw_only=True):
    input: str
    range_v: Annotated[float, Meta(gt=0)] | None = None
    excitation_ma: Annotated[float, Meta(ge=0, le=20)] | None = None
    coupling: Literal["AC", "DC"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.names()

    @property
    def device(self) -> str:
        return self.input.partition("/")[0]

    def names(self) -> list[str]:
        """The physical channels, with a range such as `ai0:3` written out."""
        match = _INPUT.fullmatch(self.input)
        if not match or int(match[2]) > int(match[3] or match[2]):
            raise ValueError(
                f"input must look like cDAQ1Mod1/ai0 or Dev1/ai0:3, not {self.input[:100]!r}"
            )
        numbers = range(int(match[2]), int(match[3] or match[2]) + 1)
        return [f"{match[1]}/ai{number}" for number in numbers]


class NidaqSettings(SourceSettings, frozen=True, kw_only=True):
    channels: Annotated[tuple[NidaqChannel, ...], Meta(min_length=1, max_length=MAX_INPUTS)]
    rate_hz: RateHz = DEFAULT_RATE_HZ
    settle_s: SettleSeconds = IEPE_SETTLE_S

    def __post_init__(self) -> None:
        names = [name for name, _ in self.inputs()]
        if len(names) > MAX_INPUTS:
            raise ValueError(f"one source takes at most {MAX_INPUTS} inputs")
        check_distinct(names)

    def inputs(self) -> list[tuple[str, NidaqChannel]]:
        """In the order in which points number them."""
        return [(name, channel) for channel in self.channels for name in channel.names()]
