"""The quality gate: whether a window is fit to judge a bearing by."""

import numpy as np
from msgspec import Struct

from ballpass_models.arrays import Samples, median
from ballpass_models.diagnosis import Reason

MIN_TURNS = 9.5  # the shipped model learnt from windows of 10 turns and more
MIN_FRAMES = 512  # fewer leave too few bins for bands and noise floors
MIN_SECONDS = 0.002  # a shorter window has no bin in the band of velocity, which ends at 1 kHz
MIN_RATE_HZ = 500.0  # under it, not even the overall levels mean much
STOPPED_BELOW_G = 0.005  # RMS; the default, which a point's settings can change
# A sound machine's acceleration falls at least in proportion to its speed. Below this speed, so
# does the level under which it counts as stopped.
FULL_SPEED_HZ = 25.0
DEAD_SHARE = 0.2  # of that RMS: a channel so quiet, on a running machine, has an open cable
MAX_VALUE = 1e12  # its square still sums in float32
# Shares of the signal's range from either extreme: on the rail, and near it.
ON_RAIL, NEAR_RAIL = 0.002, 0.08
CLIPPED_ABOVE = 0.02  # the share of samples on the rails
# A sine lingers near its crests too. Derived: it has 0.18 times as many samples on the rails as
# near them, so this leaves a wide margin.
PILED_ABOVE = 0.6
# A signal with so few distinct values is only the converter's noise, unless this share of it is on
# the rails, as in a square wave.
MIN_STEPS, SQUARE_ABOVE = 8, 0.3
STUCK_PIECES = 16  # such a piece of the window that never changes is a dead sensor or a dropout
# Shorter gaps pass for a ball's bursts once there are several. The usual one of these pieces spans
# so many times as much as one in a gap, and so many steps of the converter.
GAP_PIECES, MIN_GAPS, GAP_CONTRAST = 128, 2, 20
GAP_SPAN = 3  # times the stop level, at most; a lull between violent impacts spans more
TURN_PIECES = 8  # of a window, so that each holds more than a turn
MIN_PIECE_FRAMES = 16  # fewer may lie close together by chance
# Clipping is judged on every seventh sample if that leaves enough; a prime meets all phases.
_STRIDE, _ENOUGH_SAMPLES = 7, 2000
_RAILS = np.array([0.5 - ON_RAIL, 0.5 - NEAR_RAIL], np.float32)[:, None, None]


class ChannelStatistics(Struct, frozen=True):
    """Of one channel in one window."""

    low: float
    high: float
    mean: float
    rms: float
    kurtosis: float
    quietest: float
    """The least RMS among its `TURN_PIECES`."""
    narrowest: float
    """The least range among its pieces."""
    on_rail: float
    """The share of its samples at either extreme."""
    near_rail: float
    """The share near them, but not on them."""

    @property
    def peak(self) -> float:
        return max(self.high - self.mean, self.mean - self.low)


def shortest_window_s(shaft_hz: float) -> float:
    return MIN_TURNS / shaft_hz


def is_too_short(frames: int, rate_hz: float, shaft_hz: float) -> bool:
    return frames < max(MIN_FRAMES, shortest_window_s(shaft_hz) * rate_hz - 1)


def stop_level(stopped_below_g: float | None, shaft_hz: float) -> float:
    """The RMS under which a machine of that speed is at rest. None is for samples not in g."""
    return (stopped_below_g or 0.0) * min(1.0, shaft_hz / FULL_SPEED_HZ)


def _some(samples: Samples) -> Samples:
    return samples[..., ::_STRIDE] if samples.shape[-1] > _ENOUGH_SAMPLES * _STRIDE else samples


def _extremes(samples: Samples, most: int) -> tuple[Samples, Samples]:
    """The highest and the lowest sample in each of up to so many pieces."""
    pieces = max(1, min(most, samples.shape[-1] // MIN_PIECE_FRAMES))
    starts = np.arange(pieces) * (samples.shape[-1] // pieces)
    return np.maximum.reduceat(samples, starts, -1), np.minimum.reduceat(samples, starts, -1)


@np.errstate(all="ignore")  # the gate refuses what is no number, or too large to square
def measure_channels(samples: Samples) -> tuple[Samples, list[ChannelStatistics]]:
    """Samples shaped (channels, n) less their means, and the statistics of each channel."""
    frames = samples.shape[1]
    highs, lows = _extremes(samples, GAP_PIECES)
    high, low, mean = highs.max(axis=1), lows.min(axis=1), samples.sum(axis=1) / frames
    centred = samples - mean[:, None]
    power = np.vecdot(centred, centred) / frames + 1e-36
    pieces = centred[:, frames % TURN_PIECES :].reshape(len(samples), TURN_PIECES, -1)
    quietest = np.sqrt(np.vecdot(pieces, pieces).min(axis=1) / pieces.shape[2])
    squares = centred * centred
    squares *= (1 / power)[:, None]
    kurtosis = np.vecdot(squares, squares) / frames
    # From 0 in the middle of the range to a half at either end.
    reach = np.abs(_some(samples) - ((high + low) / 2)[:, None]) / (high - low)[:, None]
    on_rail, outer = (reach >= _RAILS).sum(axis=2, dtype=np.int32) / reach.shape[1]
    narrowest = (highs - lows).min(axis=1)
    rms = np.sqrt(power)
    columns = low, high, mean, rms, kurtosis, quietest, narrowest, on_rail, outer - on_rail
    return centred, [
        ChannelStatistics(*row) for row in zip(*(c.tolist() for c in columns), strict=True)
    ]


def _range_fault(samples: Samples, channel: ChannelStatistics) -> Reason | None:
    """Whether the channel is clipped, or spans only a few steps of the converter."""
    on_rail, near_rail = channel.on_rail, channel.near_rail
    if not near_rail and on_rail < SQUARE_ABOVE and np.unique(_some(samples)).size <= MIN_STEPS:
        return "stopped"
    return "clipped" if on_rail > max(CLIPPED_ABOVE, PILED_ABOVE * near_rail) else None


def _is_stuck(samples: Samples) -> bool:
    return bool(np.equal(*_extremes(samples, STUCK_PIECES)).any())


def _has_gaps(samples: Samples, dead_span: float) -> bool:
    """Whether a channel goes dead and comes back, as through a loose contact."""
    spans = np.subtract(*_extremes(samples, GAP_PIECES))
    least = float(median(spans)) / GAP_CONTRAST
    gaps = np.count_nonzero(np.diff((spans > min(least, dead_span)).nonzero()[0]) > 1)
    return bool(gaps >= MIN_GAPS and least > np.diff(np.unique(samples)).min())


def why_unfit(
    samples: Samples, channels: list[ChannelStatistics], stopped_below: float
) -> Reason | None:
    """None if the window passes. One whose RMS is under `stopped_below` passes too."""
    if not all(-MAX_VALUE < one.low < one.high < MAX_VALUE for one in channels):
        # Some recorders write infinity for a sample beyond their range.
        return (
            "clipped"
            if CLIPPED_ABOVE < np.isinf(samples).mean(axis=1).max() < 1
            else "sensor_fault"
        )
    dead_span = GAP_SPAN * stopped_below
    with_lulls = [samples[at] for at, one in enumerate(channels) if one.narrowest <= dead_span]
    if any(map(_is_stuck, with_lulls)):
        return "sensor_fault"
    levels = [channel.rms for channel in channels]
    quiet = max(levels) < stopped_below
    if not quiet and min(levels) < DEAD_SHARE * stopped_below:
        return "sensor_fault"
    for row, channel in enumerate(channels):
        if reason := _range_fault(samples[row], channel):
            return "stopped" if quiet else reason
    return "sensor_fault" if any(_has_gaps(row, dead_span) for row in with_lulls) else None
