"""Peaks at given orders, with no signal behind them."""

import numpy as np

from ballpass_models.signal.peaks import Peaks


def peaks_at(envelope=(), raw=(), depth=0.3, weight=4.0, mains=False):
    """Sharp peaks at those orders. `depth` and `weight` are one for all, or one for each."""
    order = np.array([*envelope, *raw], float)
    ones, nothing = np.ones(order.size), np.zeros((1, 1))
    return Peaks(
        order=order,
        tolerance=0.01 * ones,
        height=ones * weight + 2,
        weight=ones * weight,
        amplitude=ones * depth,
        row=np.zeros(order.size, int),
        mains=np.full(len(raw), mains),
        envelope_count=len(envelope),
        envelope_logs=nothing,
        envelope_floor=nothing,
        floor_cell=1,
        averaged=1,
    )


def comb(order, count=3):
    return [order * harmonic for harmonic in range(1, count + 1)]
