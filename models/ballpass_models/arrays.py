"""Names for the array types that the package passes around, and their median."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def median(values: Floats) -> Floats:
    """Along the last axis. At a window's sizes, `np.median` takes several times as long."""
    ranked, count = np.sort(values), values.shape[-1]
    middle: Floats = (ranked[..., (count - 1) // 2] + ranked[..., count // 2]) / 2
    return middle
