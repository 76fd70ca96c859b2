"""The quality gate: whether a window is fit to judge a bearing by."""

import math
from dataclasses import dataclass

import numpy as np

from ballpass_models.arrays import Floats, Samples
from ballpass_models.diagnosis import Reason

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
_PIECES = 16  # a piece of the window that never changes is a dead sensor or a dropout
# Clipping is judged on every seventh sample if that leaves enough; a prime meets all phases.
_STRIDE, _ENOUGH_SAMPLES = 7, 2000


@dataclass(frozen=True, slots=True)
class GatedWindow:
    """Samples that passed the gate, and each channel's statistics."""

    centred: Samples
    rms: Floats
    peak: Floats
    kurtosis: Floats


def stop_level(stopped_below_g: float | None, shaft_hz: float) -> float:
    """The RMS under which a machine of that speed is at rest. None is for samples not in g."""
    return (stopped_below_g or 0.0) * min(1.0, shaft_hz / FULL_SPEED_HZ)


def _range_fault(channel: Samples, low: float, high: float) -> Reason | None:
    """Whether the channel is clipped, or spans only a few steps of the converter."""
    some = channel[::_STRIDE] if channel.size > _ENOUGH_SAMPLES * _STRIDE else channel
    distance = np.minimum(high - some, some - low)
    on_rail = np.count_nonzero(distance <= ON_RAIL * (high - low))
    near_rail = np.count_nonzero(distance <= NEAR_RAIL * (high - low)) - on_rail
    if not near_rail and on_rail < SQUARE_ABOVE * some.size and np.unique(some).size <= MIN_STEPS:
        return "stopped"
    piled = on_rail > CLIPPED_ABOVE * some.size and on_rail > PILED_ABOVE * near_rail
    return "clipped" if piled else None


def inspect(samples: Samples, stopped_below: float) -> GatedWindow | Reason:
    """Take a window shaped (channels, n). One whose RMS is under `stopped_below` passes too."""
    frames = samples.shape[1]
    starts = np.arange(_PIECES) * (frames // _PIECES)
    highs = np.maximum.reduceat(samples, starts, axis=1)
    lows = np.minimum.reduceat(samples, starts, axis=1)
    high, low = highs.max(axis=1), lows.min(axis=1)
    extremes = list(zip(low.tolist(), high.tolist(), strict=True))
    if not all(-MAX_VALUE < least < most < MAX_VALUE for least, most in extremes):
        return "sensor_fault"
    mean = samples.sum(axis=1) / frames
    centred = samples - mean[:, None]
    power = np.vecdot(centred, centred) / frames + 1e-36
    if (highs == lows).any():
        return "sensor_fault"
    quiet = math.sqrt(power.max()) < stopped_below
    if not quiet and math.sqrt(power.min()) < DEAD_SHARE * stopped_below:
        return "sensor_fault"
    for channel, (least, most) in zip(samples, extremes, strict=True):
        if reason := _range_fault(channel, least, most):
            return "stopped" if quiet else reason
    squares = centred * centred
    squares *= (1 / power)[:, None]
    kurtosis = np.vecdot(squares, squares) / frames
    return GatedWindow(centred, np.sqrt(power), np.maximum(high - mean, mean - low), kurtosis)
