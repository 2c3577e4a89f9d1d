"""Whether a stream has outgrown the features that its first rows chose.

A watch is a dict of plain values, as it is saved with the model:

- ``options`` and ``dtype`` of the features;
- the ``profile`` of the rows that were last judged;
- the share of the variance that the features ``explained`` on their own rows;
- the ``retries`` that are still due, since the sample takes time to follow a change;
- the milestones to ``wait`` before the next review, and the length of the ``next_wait``.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[np.float64]

BLIND = 0.05  # of the targets' variance
# As a factor on a column's deviation, and in deviations of its mean. A leap ends any wait.
_MOVE, _LEAP = 2.0, 20.0
_FIRST_WAIT, _LONGEST_WAIT = 2, 64
_RETRIES = 3
_CLEAR_GAIN, _PROMISING_GAIN = 0.9, 0.95


def profile_of(x: _Array, y: NDArray[Any], weights: _Array, classify: bool) -> _Array:
    """The mean and deviation of each column of x and y. Classes count by their effective number."""
    shares = weights / weights.max()
    shares /= shares.sum()
    values = x if classify else np.hstack([x, y])
    unit = np.abs(values).max(axis=0).clip(1e-300)
    mean = shares @ (values / unit)
    deviation = np.sqrt(shares @ (values / unit - mean) ** 2)
    profile: _Array = np.array([mean, deviation.clip(1e-12)]) * unit
    if classify:
        of_classes = np.bincount(np.unique(y.ravel(), return_inverse=True)[1], shares)
        profile = np.column_stack([profile, [0, 1 / (of_classes @ of_classes)]])
    return profile


def new_watch(
    options: dict[str, Any], dtype: np.dtype[Any], profile: _Array, explained: float
) -> dict[str, Any]:
    timing = {"retries": 0, "wait": 0, "next_wait": _FIRST_WAIT}
    return {
        "options": options,
        "dtype": dtype,
        "profile": profile,
        "explained": explained,
        **timing,
    }


def _has_moved(before: _Array, now: _Array, x: _Array, limit: float) -> bool:
    """Columns of ``x`` that are mostly one value do not count: a sample cannot measure them."""
    low, high = np.minimum(before[1], now[1]), np.maximum(before[1], now[1])
    moved = (high / limit > low) | (np.abs(now[0] - before[0]) / limit > high)
    suspects = np.sort(x[:, moved[: x.shape[1]]], axis=0)
    varies = suspects[len(x) // 4] < suspects[-1 - len(x) // 4]
    return bool(varies.any() or moved[x.shape[1] :].any())


def at_milestone(watch: dict[str, Any], now: _Array, x: _Array) -> tuple[bool, dict[str, Any]]:
    """Whether a review is due, and the watch from here on.

    Each wait is twice the last, so that reviews never take much of a stream's time.
    """
    if _has_moved(watch["profile"], now, x, _LEAP):
        retries, wait = _RETRIES, _FIRST_WAIT
    elif watch["wait"] > 0:
        return False, {**watch, "wait": watch["wait"] - 1}
    elif _has_moved(watch["profile"], now, x, _MOVE):
        retries, wait = _RETRIES, watch["next_wait"]
    elif watch["retries"] > 0 or watch["explained"] < BLIND:
        retries, wait = max(watch["retries"] - 1, 0), watch["next_wait"]
    else:
        return False, {**watch, "next_wait": _FIRST_WAIT}
    timing = {"retries": retries, "wait": wait, "next_wait": min(2 * wait, _LONGEST_WAIT)}
    return True, {**watch, "profile": now, **timing}


def is_promising(explained: float, holder: tuple[_Array, _Array], y: _Array, kind: int) -> bool:
    """Whether a quick model that ``explained`` this much beats the holder's left-out errors."""
    errors, weights = holder
    shares = weights / weights.sum()
    if kind > 0:  # of ±1, in one column for two classes
        of_classes = np.bincount(y[:, 0].astype(int), shares)
        variance = (2 if kind == 2 else 4) * (1 - of_classes @ of_classes)
        return bool((1 - explained) * variance < _PROMISING_GAIN * (shares @ errors**2).sum())
    deviation = profile_of(y[:, :0], y, weights, classify=False)[1]
    with np.errstate(over="ignore"):
        return bool(1 - explained < _PROMISING_GAIN * np.mean(shares @ (errors / deviation) ** 2))


def is_clearly_better(
    rival: tuple[_Array, _Array], holder: tuple[_Array, _Array], units: _Array
) -> bool:
    """By a tenth, and by two standard errors. Each has left-out errors, and their rows' weights."""
    means, variance = [], 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        for errors, weights in (rival, holder):
            shares, squares = weights / weights.sum(), ((errors / units) ** 2).sum(axis=1)
            means.append(shares @ squares)
            # The holder's own wild errors are no reason to keep it.
            capped = squares if len(means) == 1 else squares.clip(max=10 * means[0])
            variance += shares**2 @ (capped - shares @ capped) ** 2
        return bool(means[0] < min(_CLEAR_GAIN * means[1], means[1] - 2 * np.sqrt(variance)))
