"""Chooses the numbers that stand for each column of a table. docs/tables.md lists them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core
from .blocks import Blocks, Matrix
from .columns import EQUALS, LOOK_UP, Columns, encode_page, encoded, with_examples
from .schema import Schema

_Array = NDArray[np.float64]

_SAMPLED_CELLS, _SAMPLED_NUMBERS = 2**22, 2**18  # medians need fewer than means by category do
_FOLDS = 10
_SMOOTHING = 10  # a category's mean is drawn to the overall one, as by this many rows
_MOST_MEANS = 8  # for a column: of the commonest classes, or the first targets
_INDICATORS, _INDICATORS_BESIDE_MEANS = 64, 16


@dataclass
class _Plan:
    """Outputs are (column, kind, a, b, the value for a gap)."""

    outputs: list[tuple[float, ...]] = field(default_factory=list)
    values: list[float] = field(default_factory=list)

    def look_up(self, column: int, table: _Array) -> None:
        """The last entry is for a gap."""
        self.outputs.append((column, LOOK_UP, len(self.values), len(table) - 1, table[-1]))
        self.values += table[:-1].tolist()

    def step(self, width: int, fills: bool) -> dict[str, _Array]:
        arrays = {
            "plan": np.array(self.outputs, np.float64),
            "gaps": np.full((1, width), fills * 1.0),
        }
        return arrays | ({"values": np.array([self.values])} if self.values else {})


@dataclass(frozen=True)
class _Means:
    """The output that holds a target's mean for each category, and that mean without each fold."""

    output: int
    column: int
    without: _Array  # folds by codes; the last two are for a gap and for an unknown category


def _places(codes: _Array, count: int) -> NDArray[np.intp]:
    return np.where(np.isnan(codes), count, codes % (count + 2)).astype(np.intp)


def _row_hashes(cells: _Array) -> NDArray[np.uint64]:
    hashes = np.zeros(len(cells), np.uint64)
    for column in cells.T:
        hashes = (hashes ^ (np.nan_to_num(column, nan=-2) + 0.0).view(np.uint64)) * np.uint64(
            0x9E3779B97F4A7C15
        )
        hashes ^= hashes >> np.uint64(32)
    return hashes


def _repeats_are_copies(schema: Schema, sample: _Array, most: int) -> bool:
    """Copies must share a fold. Rows that are little more than a category repeat by chance."""
    distinct = len(np.unique(_row_hashes(sample)))
    numbers = (sample[:, j] for j, kind in enumerate(schema.types) if kind != "category")
    return distinct > 4 * most or any(2 * len(np.unique(each)) > distinct for each in numbers)


def _with_folds(by_content: bool, cells: _Array) -> _Array:
    keys = _row_hashes(cells if by_content else np.arange(len(cells), dtype=np.float64)[:, None])
    return np.column_stack([cells, keys % np.uint64(_FOLDS)])


def _encode_crossed(
    step: dict[str, _Array], names: Sequence[str], means: list[_Means], page: _Array
) -> _Array:
    """A training row must not see its own target in the mean of its category."""
    numbers, folds = encode_page(step, names, page[:, :-1]), page[:, -1].astype(np.intp)
    for each in means:
        places = _places(page[:, each.column], each.without.shape[1] - 2)
        numbers[:, each.output] = each.without[folds, places]
    return numbers


def _rows_of(matrix: Matrix, rows: NDArray[np.int64]) -> NDArray[Any]:
    return matrix.take(rows) if isinstance(matrix, Blocks) else matrix[rows]


def _aims(y: NDArray[Any], classes: int, weights: _Array) -> _Array:
    """What is averaged over the rows of a category. A wild target must not mark all its rows."""
    if classes > 0:
        commonest = np.argsort(-np.bincount(y[:, 0], weights, classes), kind="stable")
        aims = 1.0 * (y == commonest[: 1 if classes == 2 else _MOST_MEANS])
    else:
        aims = np.nan_to_num(y[:, :_MOST_MEANS].astype(np.float64))  # the core refuses those later
        low, high = np.quantile(aims, [0.02, 0.98], axis=0, method="nearest")
        aims = np.where(low < high, aims.clip(low, high), aims)
        aims /= np.abs(aims).max(axis=0).clip(1e-300)
    centred: _Array = aims - np.average(aims, axis=0, weights=weights)
    return centred


def _plan_indicators(
    plan: _Plan, column: int, counts: NDArray[Any], most: int, least: float
) -> None:
    commonest = np.argsort(-counts, kind="stable")[:most]
    codes = commonest[counts[commonest] >= least].tolist()
    plan.outputs += [(column, EQUALS, code, 0, 0) for code in codes]


def _plan_means(
    plan: _Plan, column: int, count: int, sample: _Array, aims: _Array, weights: _Array
) -> list[_Means]:
    places = sample[:, -1].astype(np.intp) * (count + 2) + _places(sample[:, column], count)

    def by_fold(values: _Array) -> NDArray[Any]:
        return np.bincount(places, values, _FOLDS * (count + 2)).reshape(_FOLDS, -1)

    means, totals = [], by_fold(weights)
    for aim in aims.T:
        sums = by_fold(weights * aim)
        without = (sums.sum(axis=0) - sums) / (totals.sum(axis=0) - totals + _SMOOTHING)
        without[:, -1] = 0
        means.append(_Means(len(plan.outputs), column, without))
        plan.look_up(column, (sums.sum(axis=0) / (totals.sum(axis=0) + _SMOOTHING))[:-1])
    return means


def fit_columns(
    schema: Schema,
    cells: Matrix,
    names: Sequence[str],
    fills: bool,
    weights: _Array | None,
    y: Matrix | None = None,
    classes: int = 0,
    groups: NDArray[np.int64] | None = None,
) -> tuple[Columns, Matrix]:
    """The encoding, and the training rows under it. ``y`` and ``classes`` are as in a Job."""
    width, most = len(schema.types), max(map(len, schema.categories))
    rows = np.arange(len(cells)) if weights is None else np.flatnonzero(weights)
    wanted = max((_SAMPLED_CELLS if most else _SAMPLED_NUMBERS) // width, 256)
    if len(rows) > wanted:
        rows = np.sort(np.random.default_rng(0).choice(rows, wanted, replace=False))
    sample, means = _rows_of(cells, rows), []
    plan = _Plan(core.plan_numbers([*schema.types], sample).tolist())
    shares = np.ones(len(rows)) if weights is None else weights[rows] / weights[rows].max()
    shares /= shares.mean()
    aims = None if y is None or not most else _aims(_rows_of(y, rows), classes, shares)
    # Few categories are told apart as well by their indicators.
    few = most if aims is None else 2 * aims.shape[1] + 1
    if most > few:
        fold = partial(_with_folds, _repeats_are_copies(schema, sample, most))
        if isinstance(cells, Blocks):
            folded: Matrix = cells.mapped(fold, width + 1)
        else:
            folded = fold(cells) if groups is None else np.column_stack([cells, groups % _FOLDS])
        sample = _rows_of(folded, rows)
    for j, texts in enumerate(schema.categories):
        if not texts:
            continue
        counts = np.bincount(_places(sample[:, j], len(texts)), minlength=len(texts))[: len(texts)]
        many = len(texts) > few
        room = _INDICATORS_BESIDE_MEANS if many else _INDICATORS
        binary = len(texts) == 2 and counts.sum() == len(sample)
        _plan_indicators(plan, j, counts, 1 if binary else room, 5 if many else 1)
        if many and aims is not None:
            means += _plan_means(plan, j, len(texts), sample, aims, shares)
    if not plan.outputs:
        raise ValueError(
            f"X has nothing to learn from: its columns, such as {names[0] if names else 0!r}, hold "
            "text that never recurs; was it read with the right separator?"
        )
    columns = with_examples(Columns(schema, plan.step(width, fills)), sample[:, :width])
    if not means:
        return columns, columns.encode(cells, names)
    encode = partial(_encode_crossed, columns.step, names, means)
    return columns, encoded(folded, encode, len(plan.outputs))
