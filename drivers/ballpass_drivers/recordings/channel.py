"""What each format's reader gives, and how it refuses a file.

A reader is a module with `read(file, stack) -> list[Channel]`. It leaves on `stack` whatever must
stay open, and reports only what the file says: choosing and scaling are the same for all formats.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Read = Callable[[int, int], NDArray[Any]]
"""Gives the samples from a start up to a stop, both within the channel."""

MAX_CHANNELS = 1024
# Sensor noise does not compress: real recordings shrink to a tenth at best.
MAX_EXPANSION = 100
ALWAYS_UNPACKED_BYTES = 64 * 2**20


class Unreadable(Exception):
    """Why a file cannot be used. The caller adds the file's name."""


@dataclass(frozen=True)
class Rate:
    hz: float | None = None
    assumed: bool = False
    """It rests on a convention, such as a variable's name, so a stated rate replaces it."""
    doubt: str = "the file does not state its sample rate"
    """Why `hz` is None."""


@dataclass(frozen=True)
class Channel:
    name: str
    frames: int
    read: Read
    rate: Rate
    unit: str = ""
    """As the file spells it, or empty."""
    default_unit: str = ""
    """What the format is taken to hold when neither file nor user says."""
    counts: bool = False
    """The samples are a converter's integers, or fractions of its full scale: not volts."""
    group: str = ""
    """Channels of different groups are read together only if the user chooses them."""
    unit_doubt: str = ""
    """Why the user must state the unit, if the file does not."""
    refusal: str = ""
    """Why it cannot be read, though the file's other channels may be."""
    notes: tuple[str, ...] = ()
    """What the reader left out or made good, for the user to see."""


def check_channel_count(count: int) -> None:
    if count > MAX_CHANNELS:
        raise Unreadable(f"it has {count:,} channels, and the limit is {MAX_CHANNELS:,}")


def check_expansion(unpacked_bytes: int, packed_bytes: int) -> None:
    if unpacked_bytes > max(ALWAYS_UNPACKED_BYTES, MAX_EXPANSION * packed_bytes):
        raise Unreadable(
            f"it claims to unpack to {unpacked_bytes:,} bytes, "
            f"over the limit of {MAX_EXPANSION} times its size"
        )


def option(key: str) -> str:
    """Name a setting as both the command line and the files spell it."""
    flag = "rate" if key == "rate_hz" else key.replace("_", "-")
    return f"--{flag} ({key} in a configuration or manifest)"
