"""Reads a source for a moment and says what is likely wrong with its wiring."""

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ballpass_drivers.errors import DeviceError
from ballpass_drivers.source import Block, Hints, Source, Unit

FIRST_BLOCK_S = 20.0
SILENCE_S = 3.0
QUIET_G = 0.001
DRIFT_BELOW_HZ = 2.0
RATE_TOLERANCE = 0.05
GENERAL_HINTS: Hints = {
    "dead": "check the cable and the sensor's power",
    "overloaded": "use a wider range or a less sensitive sensor",
    "faulty": "check the cable and its connectors",
    "hum": "ground the shield at one end only, and isolate the sensor from the machine",
    "drift": "the sensor is still settling, or a connector is loose",
    "lost": "the host or the link is too slow for this rate",
    "rate": "the stated rate is wrong, and so would every bearing frequency be",
    "unscaled": "defects can be named, but no amplitude is published until it is scaled to g",
}


@dataclass(frozen=True)
class ChannelInspection:
    channel: int
    unit: Unit
    rms: float
    """In `unit`. It and the peak are measured after removing the mean."""
    peak: float
    mean: float
    faults: tuple[str, ...]
    """What keeps the channel from being diagnosed, each with what to look at."""
    doubts: tuple[str, ...]
    """What is worth a look but may be harmless."""


@dataclass(frozen=True)
class SourceCheck:
    requested_rate_hz: float | None
    rate_hz: float
    seconds: float
    lost: int
    faults: tuple[str, ...]
    """Of the source as a whole."""
    channels: tuple[ChannelInspection, ...]
    samples: NDArray[np.float32] = field(compare=False, repr=False)
    """All that was read, shaped (channels, n)."""


def inspect_source(
    source: Source, seconds: float = 2.0, pulses: Collection[int] = ()
) -> SourceCheck:
    """Open, read and close a source. Raises `SetupError` or `DeviceError`.

    `pulses` are tachometer channels, which may rest and may reach full scale.
    """
    blocks: list[Block] = []
    arrivals_s: list[float] = []
    with source:
        for block in read_blocks(source):
            if blocks and (block.rate_hz, block.units) != (blocks[0].rate_hz, blocks[0].units):
                break
            blocks.append(block)
            arrivals_s.append(time.monotonic())
            if _end(block) - blocks[0].index >= seconds * block.rate_hz:
                break
    if not blocks:
        raise DeviceError("it ended without giving any samples")
    timed_hz = None if source.replayed else timed_rate_hz([*map(_end, blocks)], arrivals_s)
    return assess(blocks, source, timed_hz, pulses)


def read_blocks(source: Source) -> Iterator[Block]:
    """The blocks of an open source, until a replay ends. Silence is a `DeviceError`."""
    heard_at, allowed_s = time.monotonic(), FIRST_BLOCK_S
    while True:
        try:
            block = source.read(0.25)
        except EOFError:
            return
        if block and block.samples.size:
            yield block
            heard_at, allowed_s = time.monotonic(), SILENCE_S
        elif time.monotonic() - heard_at > allowed_s:
            raise DeviceError(f"no samples came for {allowed_s:g} s")


def timed_rate_hz(counts: Sequence[int], arrivals_s: Sequence[float]) -> float | None:
    """The rate by the host's clock, or None if the blocks came too unevenly to tell."""
    if len(counts) < 10 or (span_s := arrivals_s[-1] - arrivals_s[0]) < 0.5:
        return None
    period_s, start_s = np.polyfit(counts, np.subtract(arrivals_s, arrivals_s[0]), 1)
    scatter_s = np.ptp(arrivals_s - (start_s + period_s * np.asarray(counts)))
    return float(1 / period_s) if scatter_s < span_s * RATE_TOLERANCE / 2 else None


def assess(
    blocks: Sequence[Block], source: Source, timed_hz: float | None, pulses: Collection[int] = ()
) -> SourceCheck:
    hints = {**GENERAL_HINTS, **source.hints}
    rate_hz, lost = blocks[0].rate_hz, sum(block.lost for block in blocks)
    faults = [f"{lost} samples were lost: {hints['lost']}"] if lost else []
    if timed_hz and abs(timed_hz / rate_hz - 1) > RATE_TOLERANCE:
        faults.append(f"samples come at about {timed_hz:.0f} Hz, not {rate_hz:g}: {hints['rate']}")
    channels = tuple(
        _assess_channel(blocks, channel, hints, pulses=channel in pulses)
        for channel in range(len(blocks[0].units))
    )
    samples = np.concatenate([block.samples for block in blocks], axis=1)
    seconds = samples.shape[1] / rate_hz
    return SourceCheck(
        source.requested_rate_hz, rate_hz, seconds, lost, tuple(faults), channels, samples
    )


def _assess_channel(
    blocks: Sequence[Block], channel: int, hints: Hints, *, pulses: bool
) -> ChannelInspection:
    unit, faults, doubts = blocks[0].units[channel], [], []
    samples = np.concatenate([block.samples[channel] for block in blocks], dtype=np.float64)
    if not np.isfinite(samples).all():
        faults.append("some samples are not numbers")
        samples = np.nan_to_num(samples, posinf=0, neginf=0)
    mean = float(samples.mean())
    samples -= mean
    rms, flat = float(samples.std()), np.ptp(samples) == 0
    if any(channel in block.faulty for block in blocks):
        faults.append(f"the device reports an open or shorted sensor: {hints['faulty']}")
    elif pulses:
        doubts += ["no pulses: is the shaft turning?"] if flat else []
    elif any(channel in block.overloaded for block in blocks):
        faults.append(f"the input is overloaded: {hints['overloaded']}")
    elif flat:
        faults.append(f"every sample is the same: {hints['dead']}")
    elif unit == "g" and rms < QUIET_G:
        doubts.append(f"almost no signal: if the machine runs, {hints['dead']}")
    else:
        doubts += _spectral_doubts(samples, blocks[0].rate_hz, hints)
    if unit != "g" and not pulses:
        doubts.append(f"it is not in g: {hints['unscaled']}")
    peak = float(np.abs(samples).max())
    return ChannelInspection(channel, unit, rms, peak, mean, tuple(faults), tuple(doubts))


def _spectral_doubts(samples: NDArray[np.float64], rate_hz: float, hints: Hints) -> Iterator[str]:
    if len(samples) < rate_hz / 2:
        return
    power = np.abs(np.fft.rfft(samples * np.hanning(len(samples)))) ** 2
    hz = np.fft.rfftfreq(len(samples), 1 / rate_hz)
    if power[hz <= DRIFT_BELOW_HZ].sum() > power.sum() / 2:
        yield f"the level wanders: {hints['drift']}"
    for mains_hz in (50, 60):
        if power[np.abs(hz - mains_hz) <= 1.5 * hz[1]].sum() > power.sum() / 2:
            yield f"most of it is at {mains_hz} Hz: unless that is the shaft, {hints['hum']}"


def _end(block: Block) -> int:
    return block.index + int(block.samples.shape[1])
