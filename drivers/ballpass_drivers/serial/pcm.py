"""Signed integer samples, interleaved by channel."""

import numpy as np
from numpy.typing import NDArray

ALIGNMENT_SAMPLES = 64
"""How many samples of each channel are used to find where a sample begins."""
_SMOOTHER_BY_BITS = 2.0


def decode(data: bytes, channels: int, width: int, order: str = "<") -> NDArray[np.float32]:
    """Counts shaped (channels, n), from a whole number of samples of 2 or 3 bytes."""
    if width == 2:
        counts = np.frombuffer(data, f"{order}i2")
    else:
        # numpy has no 24-bit type. Read overlapping 32-bit words, and shift out the extra byte.
        padded = b"\0" + data if order == "<" else data + b"\0"
        counts = np.ndarray(len(data) // 3, f"{order}i4", padded, strides=3) >> 8
    return counts.reshape(-1, channels).T.astype(np.float32, order="C")


def misalignment(data: bytes, channels: int, width: int, order: str) -> int:
    """The byte offset at which samples begin, judged from the end of `data`; 0 if aligned.

    At a wrong offset the noisy low byte is read as the high one, so successive samples differ far
    more than at the right one.
    """
    row = channels * width
    start = (len(data) // row - ALIGNMENT_SAMPLES - 1) * row
    bits = []
    for offset in range(width):
        judged = data[start + offset :][: ALIGNMENT_SAMPLES * row]
        counts = decode(judged, channels, width, order)
        bits.append(float(np.log2(1 + np.abs(counts[:, 1:] - counts[:, :-1])).mean()))
    return bits.index(min(bits)) if min(bits) < bits[0] - _SMOOTHER_BY_BITS else 0
