"""The contract between a driver and the daemon."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

Unit = Literal["g", "V", "unscaled"]
Symptom = Literal["dead", "overloaded", "faulty", "hum", "drift", "lost", "rate", "unscaled"]
Hints = Mapping[Symptom, str]


@dataclass(frozen=True, slots=True)
class Block:
    """Consecutive samples of every channel of one source."""

    samples: NDArray[np.float32]
    """Shaped (channels, n). The receiver may keep it."""
    units: tuple[Unit, ...]
    rate_hz: float
    """The rate that the device really gives."""
    index: int
    """Of the first sample, counted from the opening of the source, lost samples included."""
    time: float
    """Of the first sample, in seconds since the Unix epoch."""
    gap: bool = False
    """The block does not continue the one before: samples were lost, or a new file begins."""
    lost: int = 0
    """Samples of each channel lost just before this block; an estimate if the device cannot say."""
    overloaded: frozenset[int] = frozenset()
    """Channels whose input the device reports as out of range."""
    faulty: frozenset[int] = frozenset()
    """Channels whose sensor the device reports as open or shorted."""


class SourceSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys of a `[sources.NAME]` table, `driver` apart.

    A field of type `Path` arrives resolved against the configuration's folder. A `ValueError`
    from `__post_init__` is reported as a fault of the table.
    """


class Source(ABC):
    """A device or a replay, built from its `SourceSettings` without touching the hardware.

    One thread opens, reads and closes it. After a `DeviceError` it is closed and opened again.
    """

    replayed: bool = False
    """The samples are recorded ones, not those of a machine as it is now."""
    waits: bool = False
    """It loses nothing when read late, so the reader should wait while the ring buffer is full."""
    hints: ClassVar[Hints] = {}
    """What to look at on this kind of device when an inspection finds a symptom."""
    channel_count: int | None = None
    """How many channels each block has, if the settings tell."""
    requested_rate_hz: float | None = None
    """The rate that was asked for, which the device may not give."""

    @abstractmethod
    def open(self) -> None:
        """Start sampling. Raises `SetupError` or `DeviceError`."""

    @abstractmethod
    def read(self, timeout_s: float) -> Block | None:
        """Return the next block, or None if it does not come in time.

        Raises `DeviceError` when the device fails and `EOFError` when a replay is over.
        """

    @abstractmethod
    def close(self) -> None:
        """Release the device. Safe to call twice, and after a failed `open`."""

    def __enter__(self) -> Self:
        try:
            self.open()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
