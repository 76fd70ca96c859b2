"""What the drivers of live devices share: their common keys, and the loop that polls them."""

import time
from abc import abstractmethod
from contextlib import ExitStack
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from ballpass_drivers.errors import DeviceError
from ballpass_drivers.source import Block, Source, Unit
from ballpass_drivers.stream import Stream

DEFAULT_RATE_HZ = 25_600.0
IEPE_SETTLE_S = 5.0
BUFFER_S = 5.0
"""How long a DAQ may go unread before it overruns."""
SENSITIVITY_ADVICE = "Replace each sensitivity with the figure on that sensor's calibration sheet."

RateHz = Annotated[float, Meta(ge=200, le=2_000_000)]
SettleSeconds = Annotated[float, Meta(ge=0, le=15)]
Sensitivity = Annotated[float, Meta(ge=0.001, le=100_000)]


class AnalogueChannel(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One entry of a DAQ's `channels`."""

    kind: Literal["acceleration", "voltage"] = "acceleration"
    sensitivity_mv_per_g: Sensitivity | None = None

    def __post_init__(self) -> None:
        if self.kind == "acceleration" and self.sensitivity_mv_per_g is None:
            raise ValueError(
                "sensitivity_mv_per_g is missing: take it from the sensor's calibration sheet, "
                'or set kind = "voltage"'
            )
        if self.kind == "voltage" and self.sensitivity_mv_per_g is not None:
            raise ValueError("a voltage channel takes no sensitivity_mv_per_g")

    @property
    def unit(self) -> Unit:
        return "g" if self.sensitivity_mv_per_g else "V"

    @property
    def units_per_volt(self) -> float:
        return 1000 / (self.sensitivity_mv_per_g or 1000)


def check_distinct(inputs: list[str]) -> None:
    seen = set()
    for name in inputs:
        if name.lower() in seen:
            raise ValueError(f"channels names {name} twice")
        seen.add(name.lower())


class LiveSource(Source):
    """A device that buffers its samples, and gives up what it has whenever it is asked."""

    poll_s = 0.015
    """A sample waits no longer than this. Polling faster costs processor time."""

    def __init__(self) -> None:
        self.stream: Stream | None = None
        """Set by `start`, or by `fetch` once the device has told its rate."""
        self._cleanup: ExitStack | None = None
        self._poll_at = 0.0

    @abstractmethod
    def start(self, cleanup: ExitStack) -> None:
        """Start sampling. What is put on `cleanup` runs at closing, and must not raise."""

    @abstractmethod
    def fetch(self) -> bool:
        """Push what has arrived to `stream`, without waiting. Returns whether more is there."""

    def open(self) -> None:
        self.close()
        self._cleanup = ExitStack()
        self.start(self._cleanup)

    def read(self, timeout_s: float) -> Block | None:
        if self._cleanup is None:
            raise DeviceError("the device is not open")
        deadline = time.monotonic() + timeout_s
        while not (self.stream and self.stream.blocks):
            time.sleep(max(0.0, min(self._poll_at, deadline) - time.monotonic()))
            now = time.monotonic()
            self._poll_at = now if self.fetch() else now + self.poll_s
            if now >= deadline:
                break
        return self.stream.blocks.popleft() if self.stream and self.stream.blocks else None

    def close(self) -> None:
        cleanup, self._cleanup, self.stream = self._cleanup, None, None
        if cleanup:
            cleanup.close()
