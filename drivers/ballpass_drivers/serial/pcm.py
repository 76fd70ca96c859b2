"""Signed integer samples, interleaved by channel."""

import numpy as np
from numpy.typing import NDArray

JUDGED_SAMPLES = 64
"""Of each channel, to tell where samples begin."""
_SMOOTHER_BY_BITS = 2.0


def decode(data: bytes, channels: int, width: int, order: str = "<") -> NDArray[np.float32]:
    """Counts shaped (channels, n), from a whole number of samples of 2 or 3 bytes."""
    if width == 2:
        counts = np.frombuffer(data, f"{order}i2")
    else:
        # Four bytes are read at every third, and the shift drops the one that does not belong.
        padded = b"\0" + data if order == "<" else data + b"\0"
        counts = np.ndarray(len(data) // 3, f"{order}i4", padded, strides=3) >> 8
    return counts.reshape(-1, channels).T.astype(np.float32, order="C")


def slip(data: bytes, channels: int, width: int, order: str) -> int:
    """How many bytes into `data` its last samples show a sample to begin.

    Read from the wrong byte, the noisy low bits land on top, and neighbours differ far more.
    """
    row = channels * width
    start = (len(data) // row - JUDGED_SAMPLES - 1) * row
    bits = []
    for offset in range(width):
        judged = data[start + offset :][: JUDGED_SAMPLES * row]
        counts = decode(judged, channels, width, order)
        bits.append(float(np.log2(1 + np.abs(counts[:, 1:] - counts[:, :-1])).mean()))
    return bits.index(min(bits)) if min(bits) < bits[0] - _SMOOTHER_BY_BITS else 0
