"""Huber's loss, by his method of modified residuals.

Each round fits by least squares to the last prediction plus a residual that is cut off at the
threshold. Where that settles, the gradient of Huber's loss is zero. No round sees a wild target, so
the tuning is as robust as the readout.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[np.float64]

# Of the median absolute residual: 1.345 deviations, which keep 95% efficiency under normal noise.
THRESHOLD = 1.345 * 1.4826


def fit_by_huber(
    fit: Callable[[_Array], _Array],
    y: _Array,
    weights: _Array | None,
    rounds: int,
    tolerance: float,
) -> None:
    """``fit`` trains on targets, and returns its predictions for the same rows."""
    counted = slice(None) if weights is None else weights > 0
    low, high = np.quantile(y[counted], [0.1, 0.9], axis=0, method="nearest")
    targets = np.where(low < high, y.clip(2 * low - high, 2 * high - low), y)
    for _ in range(rounds):
        predicted = fit(targets)
        threshold = THRESHOLD * _median(np.abs(y - predicted), weights)
        before, targets = targets, predicted + (y - predicted).clip(-threshold, threshold)
        if (np.average(np.abs(targets - before), 0, weights) <= tolerance * threshold).all():
            return


def _median(values: _Array, weights: _Array | None) -> _Array:
    order = np.argsort(values, axis=0)
    totals = (np.ones(len(values)) if weights is None else weights)[order].cumsum(axis=0)
    columns = np.arange(values.shape[1])
    middle: _Array = values[order[(totals >= totals[-1] / 2).argmax(axis=0), columns], columns]
    return middle
