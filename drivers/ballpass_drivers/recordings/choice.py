"""Which of a file's channels to read, and at what rate."""

import math
import re
from collections.abc import Sequence

import numpy as np

from ballpass_drivers.recordings.channel import Channel, Unreadable, option
from ballpass_drivers.recordings.units import parse_unit, spaced

MAX_LISTED = 24
# A stated rate may correct a rounded or nominal one, as 20,480 Hz does "20 kHz".
RATE_CORRECTION = 0.03
MAX_RATE_HZ = 1e12
# Matched only as the last word of a name: "shaft speed" is a speed, but "high-speed shaft"
# is where a sensor sits.
_NOT_VIBRATION = re.compile(
    r"(?<![a-z])(rpm|speed|tacho?|tachometer|keyphasor|encoder|temp|temperature|current|torque"
    r"|force|load|pressure|rate|fs|label|class|fault|status|roll|pitch|yaw|angle)([\W_\d]+[a-z])?[\W_\d]*$"
)
_ACCELERATION = re.compile(r"(?<![a-z])(acc(?!u)|vib)")
_NO_UNIT = re.compile(r"|-|raw|counts?|lsb|adc|eu|a\.?u\.?", re.IGNORECASE)
# Left out even in g, which is also how gauss is written.
_NEVER = re.compile(r"absolute|magnitude|resultant|gyr|magnetometer|magnetic field|\bmag[ _]?[xyz]")
_ACCELERATION_AXIS = re.compile(r"(?<![a-z])(ac?|acc(?!u)[a-z]*|vib[a-z]*)[ _.-]?[xyz](?![a-z])")
_MOTION_AXIS = re.compile(r"[gmw][ _.-]?[xyz]")
_SHAPE_FRAMES = 2**16


def choose(
    channels: list[Channel], wanted: Sequence[int | str] | None, vibration_only: bool
) -> list[Channel]:
    if wanted:
        chosen = [channel for key in wanted for channel in _find(channels, key)]
    else:
        chosen = channels
        if vibration_only and len(channels) > 1:
            chosen = vibration_channels(channels)
        if not chosen:
            _check_readable(channels)
            raise _choice_error("none of its channels is marked as acceleration", channels)
        if len({channel.group for channel in chosen}) > 1:
            raise _choice_error("it holds several signals", channels)
    _check_readable(chosen)
    if vibration_only and not wanted and all(map(_is_one_sided, chosen)):
        cause = "its values rise from a floor near zero, as a spectrum's do; if it is a waveform"
        raise _choice_error(cause, channels)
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
        unit, name = parse_unit(channel.unit or channel.default_unit), spaced(channel.name)
        if _NEVER.search(name):
            continue
        if unit and unit[0] == "g":
            accelerations.append(channel)
        elif _ACCELERATION.search(name) or (
            (unit or _NO_UNIT.fullmatch(channel.unit)) and not _NOT_VIBRATION.search(name)
        ):
            possible.append(channel)
    if not accelerations and any(_ACCELERATION_AXIS.search(spaced(c.name)) for c in possible):
        # A logger that names its accelerometer's axes has named its other sensors otherwise.
        named = (_ACCELERATION, _ACCELERATION_AXIS)
        possible = [c for c in possible if any(each.search(spaced(c.name)) for each in named)]
    found = accelerations or possible
    # Beside other channels, gx is a gyroscope's axis. Alone, it is acceleration in g.
    return [each for each in found if not _MOTION_AXIS.fullmatch(each.name.lower())] or found


def _check_readable(channels: list[Channel]) -> None:
    for channel in channels:
        if channel.refusal:
            raise Unreadable(f"{channel.name!r} {channel.refusal}")


def _is_one_sided(channel: Channel) -> bool:
    """Whether a column with no sure time base is shaped like magnitudes and not like vibration.

    Vibration swings about as far below its median as above, whatever its offset.
    """
    if channel.rate.hz and not channel.rate.assumed:
        return False
    values = channel.read(0, min(channel.frames, _SHAPE_FRAMES))
    low, median, high = np.percentile(values, [1, 50, 99])
    return bool(values.min() >= 0 and 2 * low < median and 3 * (median - low) < high - median)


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
