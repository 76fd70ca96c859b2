"""The quality gate: whether a window is fit to judge a bearing by."""

import math
from dataclasses import dataclass

import numpy as np

from ballpass_models.arrays import Floats, Samples
from ballpass_models.diagnosis import Reason

STOPPED_BELOW_G = 0.005
DEAD_SHARE = 0.2  # of that, on one channel of a running machine: an open cable's converter noise
CLIPPED_ABOVE = 0.02  # the share of samples on a rail
MAX_VALUE = 1e12  # its square still sums in float32
MIN_STEPS = 8  # a signal within so few steps of the converter is only the converter's noise
_PIECES = 16  # a piece of the window that never changes is a dead sensor or a dropout
_GLANCE = 7  # every so many samples are enough to judge clipping by; prime, to meet all phases


@dataclass(frozen=True, slots=True)
class GatedWindow:
    """Samples that passed the gate, and each channel's statistics."""

    centred: Samples
    rms: Floats
    peak: Floats
    kurtosis: Floats


def _railed(channel: Samples, low: float, high: float) -> Reason | None:
    glance = channel[::_GLANCE] if channel.size > 2000 * _GLANCE else channel
    depth = np.minimum(high - glance, glance - low)
    on_rail = np.count_nonzero(depth <= 0.002 * (high - low))
    inside = np.count_nonzero(depth <= 0.08 * (high - low)) - on_rail
    if not inside and on_rail < 0.3 * glance.size and np.unique(glance).size <= MIN_STEPS:
        return "stopped"
    # A sine lingers near its crests too, but does not pile up on them.
    piled = on_rail > CLIPPED_ABOVE * glance.size and on_rail > 0.6 * inside
    return "clipped" if piled else None


def inspect(samples: Samples, stopped_below: float) -> GatedWindow | Reason:
    """Take a window shaped (channels, n); `stopped_below` is an RMS in the samples' unit."""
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
    if math.sqrt(power.max()) < stopped_below:
        return "stopped"
    if math.sqrt(power.min()) < DEAD_SHARE * stopped_below:
        return "sensor_fault"
    for channel, (least, most) in zip(samples, extremes, strict=True):
        if reason := _railed(channel, least, most):
            return reason
    squares = centred * centred
    squares *= (1 / power)[:, None]
    kurtosis = np.vecdot(squares, squares) / frames
    return GatedWindow(centred, np.sqrt(power), np.maximum(high - mean, mean - low), kurtosis)
