"""The mean of the targets in each category.

The training rows get a random order, and each sees the mean of only those before it (Prokhorenkova
and others, 2018). A mean of all other rows, or of the other folds, would fall as the row's own
target rises, and a model that can tell the category would read that target from it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .blocks import Blocks, Matrix
from .schema import Schema

_Array = NDArray[np.float64]

INDICATORS_BESIDE_MEANS = 16
_LEAST_SETTLED = 30  # distinct rows
_MOST_MEANS = 64  # for a column; more classes or targets share them
_MARGIN = 0.005  # rows whose positions are this close may be duplicates up to rounding
_LEAST_SMOOTHING, _MOST_SMOOTHING = 0.5, 200  # rows
_LEAST_EVIDENCE = 1.0  # standard errors by which categories must differ


def patterns(count: int, width: int) -> _Array:
    """A random code of ±1 for each of ``count`` things, which tells them apart in few columns."""
    signs: _Array = np.random.default_rng(0).choice([-1.0, 1.0], (count, width))
    return signs


def aims_of(y: NDArray[Any], classes: int, weights: _Array) -> _Array:
    """The centred targets to average by category, clipped so that no outlier dominates."""
    if classes > _MOST_MEANS:
        aims = patterns(classes, _MOST_MEANS)[y[:, 0]]
    elif classes > 0:
        aims = 1.0 * (y == np.arange(classes == 2, classes))
    else:
        aims = np.nan_to_num(y.astype(np.float64))  # the core refuses NaN later
        low, high = np.quantile(aims, [0.02, 0.98], axis=0, method="nearest")
        aims = np.where(low < high, aims.clip(low, high), aims)
        aims /= np.abs(aims).max(axis=0).clip(1e-300)
        if aims.shape[1] > _MOST_MEANS:
            aims = (aims / aims.std(axis=0).clip(1e-12)) @ patterns(aims.shape[1], _MOST_MEANS)
    centred: _Array = aims - np.average(aims, axis=0, weights=weights)
    return centred


def _hashes(cells: _Array) -> NDArray[np.uint64]:
    hashes = np.ones(len(cells), np.uint64)
    for column in cells.T:
        bits = (np.nan_to_num(column, nan=-2) + 0.0).view(np.uint64)
        hashes = (hashes ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        hashes = (hashes ^ (hashes >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    return hashes


class RowOrder:
    """Gives each row a position from 0 to 1. Duplicates, even rounded ones, land close together."""

    def __init__(self, schema: Schema, sample: _Array, most_categories: int) -> None:
        self._is_text = np.isin(schema.types, ("category", "unused"))
        numbers, distinct = (
            np.nan_to_num(sample[:, ~self._is_text]),
            len(np.unique(_hashes(sample))),
        )
        # If a row is little more than a category, equal rows are chance and not duplicates.
        self._by_content = distinct > 4 * most_categories or any(
            2 * len(np.unique(each)) > distinct for each in numbers.T
        )
        self.margin = _MARGIN * self._by_content
        self._centres = np.median(numbers, axis=0)
        self._spreads = np.abs(numbers / 2 - self._centres / 2).mean(axis=0).clip(1e-300)
        self._slopes = np.random.default_rng(0).uniform(1, 2, len(self._centres))
        self._slopes /= np.sqrt(max(len(self._slopes), 1))

    def _with_places(self, cells: _Array) -> _Array:
        if not self._by_content:
            places = _hashes(np.arange(len(cells), dtype=np.float64)[:, None]) / 2.0**64
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                steps = np.arcsinh((cells[:, ~self._is_text] - self._centres) / self._spreads)
            steps = np.nan_to_num(steps, posinf=0, neginf=0)
            places = _hashes(cells[:, self._is_text]) / 2.0**64 + (steps * self._slopes).sum(axis=1)
        return np.column_stack([cells, places % 1])

    def appended_to(self, cells: Matrix, groups: NDArray[np.int64] | None) -> Matrix:
        """Appends the positions as a column. A group shares one; time groups keep their order."""
        if isinstance(cells, Blocks):
            return cells.mapped(self._with_places, cells.shape[1] + 1)
        if groups is None:
            return self._with_places(cells)
        self.margin, ranks = 0.0, groups - groups.min()
        return np.column_stack([cells, ranks / (ranks.max() + 1)])


class CategoryMeans:
    """The target encoding of one column, shrunk to the overall mean as far as categories agree."""

    def __init__(
        self,
        column: int,
        count: int,
        codes: _Array,
        places: _Array,
        margin: float,
        aims: _Array,
        weights: _Array,
    ) -> None:
        self.column, self._count, self._margin = column, count, margin
        known = ~(codes < 0)
        keys = self._keys(codes[known], places[known])
        order = np.argsort(keys, kind="stable")
        self._sorted = keys[order]
        aims, weights = aims[known][order], weights[known][order]
        # Cumulative sums: entry i is the total of the sorted rows before row i.
        self._sums = np.vstack([np.zeros(aims.shape[1]), (weights[:, None] * aims).cumsum(axis=0)])
        self._weights = np.append(0, weights.cumsum())
        self._starts = np.searchsorted(self._sorted, 2 * np.arange(count + 2))
        sums, totals = (
            np.diff(self._sums[self._starts], axis=0),
            np.diff(self._weights[self._starts]),
        )
        self._smoothing = self._smoothing_of(aims, weights, sums, totals)
        useful = np.isfinite(self._smoothing)
        self._sums, self._smoothing = self._sums[:, useful], self._smoothing[useful]
        # A row for each category and one for missing values; a column for each useful target.
        self.tables: _Array = sums[:, useful] / (totals[:, None] + self._smoothing)
        # The commonest categories have one-hot columns, so a single mean for each leaks nothing.
        spots = np.unique(self._sorted // _MARGIN)  # which copies and groups share
        apart = np.bincount(((spots + 0.5) * _MARGIN // 2).astype(np.intp), minlength=count + 1)
        self._settled = np.zeros(count + 1, bool)
        self._settled[np.argsort(-totals, kind="stable")[:INDICATORS_BESIDE_MEANS]] = True
        self._settled &= apart >= _LEAST_SETTLED

    def _keys(self, codes: _Array, places: _Array) -> _Array:
        keys: _Array = 2 * np.nan_to_num(codes, nan=self._count) + places
        return keys

    def _smoothing_of(self, aims: _Array, weights: _Array, sums: _Array, totals: _Array) -> _Array:
        """The variance within categories divided by that between them, ignoring duplicate rows."""
        ends = np.searchsorted(self._sorted, self._sorted - self._margin)
        starts = self._starts[(self._sorted // 2).astype(np.intp)]
        earlier = self._weights[ends] - self._weights[starts]
        # Weighted so that a few large categories do not dominate the estimate.
        shares = weights / (totals[(self._sorted // 2).astype(np.intp)] + 10)
        terms = shares[:, None] * aims * (self._sums[ends] - self._sums[starts])
        between = terms.sum(axis=0) / max(shares @ earlier, 1e-300)
        within = weights @ aims**2 / max(weights.sum(), 1e-300) - between
        evident = terms.sum(axis=0) > _LEAST_EVIDENCE * np.sqrt((terms**2).sum(axis=0))
        ratios = (within / between.clip(1e-300)).clip(_LEAST_SMOOTHING, _MOST_SMOOTHING)
        return np.where(evident, ratios, np.inf)

    def before(self, codes: _Array, places: _Array) -> _Array:
        """Encodes training rows, each by the mean of the rows before its position."""
        keys = self._keys(codes.clip(0), places)
        own = (keys // 2).astype(np.intp)
        starts, earlier = self._starts[own], np.searchsorted(self._sorted, keys - self._margin)
        ends = np.select([codes < 0, self._settled[own]], [starts, self._starts[own + 1]], earlier)
        totals = (self._weights[ends] - self._weights[starts])[:, None]
        means: _Array = (self._sums[ends] - self._sums[starts]) / (totals + self._smoothing)
        return means
