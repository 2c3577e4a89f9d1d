"""Removes extreme values from signals and images, which are not scaled column by column."""

import numpy as np
from numpy.typing import NDArray

_SPIKE_RANGES = 30  # as in the core
_NUMBERS_FOR_EACH_SPIKE, _LEAST_NUMBERS = 1000, 20


def without_spikes(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Replaces the few values that lie far outside the range of all others by the median."""
    if values.size < _LEAST_NUMBERS:
        return values
    tail = values.size // _NUMBERS_FOR_EACH_SPIKE + 1
    ranks = [tail, values.size // 2, values.size - 1 - tail]
    low, middle, high = np.partition(values, ranks, axis=None)[ranks] / (4 * _SPIKE_RANGES)
    beyond = np.abs(values / (4 * _SPIKE_RANGES) - middle) > _SPIKE_RANGES * (high - low)
    return np.where(beyond & (low < high), middle * (4 * _SPIKE_RANGES), values)
