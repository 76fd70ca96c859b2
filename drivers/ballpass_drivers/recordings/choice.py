"""Which of a file's channels to read, and at what rate."""

import math
import re
from collections.abc import Sequence

from ballpass_drivers.recordings.channel import Channel, Unreadable, option
from ballpass_drivers.recordings.units import parse_unit

MAX_LISTED = 24
# A stated rate may correct a rounded or nominal one, as 20,480 Hz does "20 kHz".
RATE_CORRECTION = 0.03
MAX_RATE_HZ = 1e12
# Matched only as the last word of a name: "shaft speed" is a speed, but "high-speed shaft"
# is where a sensor sits.
_NOT_VIBRATION = re.compile(
    r"(?<![a-z])(rpm|speed|tacho?|tachometer|keyphasor|encoder|temp|temperature|current|torque"
    r"|force|load|pressure|rate|fs|label|class|fault|status|gyro|gyroscope)([\W_\d]+[a-z])?[\W_\d]*$"
)
_ACCELERATION = re.compile(r"(?<![a-z])(acc|vib)")
_NO_UNIT = re.compile(r"|-|raw|counts?|lsb|adc|eu|a\.?u\.?", re.IGNORECASE)
_DERIVED = re.compile(r"absolute|magnitude|resultant")


def choose(
    channels: list[Channel], wanted: Sequence[int | str] | None, vibration_only: bool
) -> list[Channel]:
    if wanted:
        chosen = [channel for key in wanted for channel in _find(channels, key)]
    else:
        chosen = vibration_channels(channels) if vibration_only and len(channels) > 1 else channels
        if not chosen:
            raise _choice_error("none of its channels is marked as acceleration", channels)
        if len({channel.group for channel in chosen}) > 1:
            raise _choice_error("it holds several signals", channels)
    if len({(channel.frames, channel.rate.hz) for channel in chosen}) > 1:
        raise _choice_error(
            "channels that differ in rate or length cannot be read together", channels
        )
    return chosen


def resolve_rate(channel: Channel, stated_hz: float | None) -> float:
    own = channel.rate
    if own.hz is not None and not 0 < own.hz <= MAX_RATE_HZ:
        raise Unreadable(f"it is damaged: its sample rate reads {own.hz:g} Hz")
    if stated_hz is None:
        if own.hz is None:
            raise Unreadable(f"{own.doubt}: give {option('rate_hz')}")
        return own.hz
    if own.hz and not own.assumed and not math.isclose(own.hz, stated_hz, rel_tol=RATE_CORRECTION):
        raise Unreadable(
            f"it was sampled at {own.hz:g} Hz, not {stated_hz:g}: leave out {option('rate_hz')}"
        )
    return float(stated_hz)


def vibration_channels(channels: list[Channel]) -> list[Channel]:
    """Channels in a unit of acceleration; failing that, those that might be acceleration."""
    accelerations, possible = [], []
    for channel in channels:
        unit, name = parse_unit(channel.unit), channel.name.lower()
        if _DERIVED.search(name):
            continue
        if unit and unit[0] == "g":
            accelerations.append(channel)
        elif _ACCELERATION.search(name) or (
            (unit or _NO_UNIT.fullmatch(channel.unit)) and not _NOT_VIBRATION.search(name)
        ):
            possible.append(channel)
    return accelerations or possible


def _find(channels: list[Channel], key: int | str) -> list[Channel]:
    """Find a channel by number, name or part of a name. Failing that, take `key` as a list."""
    text = str(key).strip()
    if re.fullmatch(r"-?[0-9]{1,9}", text):
        if not 0 <= int(text) < len(channels):
            raise _choice_error(f"it has no channel {text}", channels)
        return [channels[int(text)]]
    part = re.compile(rf"(?<![^\W_]){re.escape(text)}(?![^\W_])", re.IGNORECASE)
    found = (
        [channel for channel in channels if text in (channel.name, _label(channel))]
        or [channel for channel in channels if channel.name.lower() == text.lower()]
        or [channel for channel in channels if part.search(_label(channel))]
    )
    if len(found) > 1:
        raise _choice_error(f"several channels match {text!r}", channels)
    words = re.split(r"[,;]" if re.search("[,;]", text) else r"\s+", text)
    if not found and len(words) == 1:
        raise _choice_error(f"it has no channel {text!r}", channels)
    return found or [channel for word in words if word for channel in _find(channels, word)]


def _label(channel: Channel) -> str:
    shown = not channel.unit or f"({channel.unit})" in channel.name
    return channel.name if shown else f"{channel.name} ({channel.unit})"


def _choice_error(cause: str, channels: list[Channel]) -> Unreadable:
    differ = len({(channel.frames, channel.rate.hz) for channel in channels}) > 1
    choices = []
    for index, channel in enumerate(channels[:MAX_LISTED]):
        rate = f" at {channel.rate.hz:g} Hz" if channel.rate.hz else ""
        size = f" [{channel.frames:,} samples{rate}]" if differ else ""
        choices.append(f"{index} = {_label(channel)[:120]!r}{size}")
    if len(channels) > MAX_LISTED:
        choices.append(f"and {len(channels) - MAX_LISTED} more")
    return Unreadable(f"{cause}: choose with {option('channels')} from {', '.join(choices)}")
