"""Chooses the numbers that stand for each column of a table. docs/tables.md lists them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core
from .blocks import Blocks, Matrix
from .category_means import INDICATORS_BESIDE_MEANS, CategoryMeans, RowOrder, aims_of, patterns
from .columns import EQUALS, LOOK_UP, Columns, encode_page, encoded, with_examples
from .schema import Schema

_Array = NDArray[np.float64]

_SAMPLED_NUMBERS, _SAMPLED_CELLS, _ROWS_FOR_A_CATEGORY = 2**18, 2**22, 32  # medians need the fewest
_INDICATORS, _PATTERN_WIDTH = 64, 16


class _Plan:
    """Builds the arrays of a ``columns`` step. An output is (column, kind, a, b, fill value)."""

    def __init__(self, outputs: list[tuple[float, ...]]) -> None:
        self.outputs, self._tables = outputs, list[_Array]()

    def indicators(self, column: int, counts: NDArray[Any], most: int, least: float) -> None:
        commonest = np.argsort(-counts, kind="stable")[:most]
        self.outputs += [
            (column, EQUALS, code, 0, 0) for code in commonest if counts[code] >= least
        ]

    def look_up(self, column: int, tables: _Array) -> None:
        """Adds an output for each column of ``tables``, whose last row is for missing values."""
        for table in tables.T:
            start = sum(map(len, self._tables))
            self.outputs.append((column, LOOK_UP, start, len(table) - 1, table[-1]))
            self._tables.append(table[:-1])

    def step(self, width: int, fills: bool) -> dict[str, _Array]:
        arrays = {
            "plan": np.array(self.outputs, np.float64),
            "gaps": np.full((1, width), fills * 1.0),
        }
        return arrays | ({"values": np.concatenate(self._tables)[None]} if self._tables else {})


def _rows_of(matrix: Matrix, rows: NDArray[np.int64]) -> NDArray[Any]:
    return matrix.take(rows) if isinstance(matrix, Blocks) else matrix[rows]


def _encode_in_order(
    step: dict[str, _Array], names: Sequence[str], means: dict[int, CategoryMeans], page: _Array
) -> _Array:
    """Encodes training rows, whose last column is their position in the random order."""
    numbers = encode_page(step, names, page[:, :-1])
    for first, each in means.items():
        earlier = each.before(page[:, each.column], page[:, -1])
        numbers[:, first : first + earlier.shape[1]] = earlier
    return numbers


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
    """Chooses the encoding, and returns it with the encoded training rows.

    ``y`` and ``classes`` are as in a Job.
    """
    width, most = len(schema.types), max(map(len, schema.categories))
    rows = np.arange(len(cells)) if weights is None else np.flatnonzero(weights)
    budget = _SAMPLED_CELLS if most else _SAMPLED_NUMBERS
    if len(rows) > (wanted := max(budget // width, _ROWS_FOR_A_CATEGORY * most, 256)):
        rows = np.sort(np.random.default_rng(0).choice(rows, wanted, replace=False))
    sample, means = _rows_of(cells, rows), dict[int, CategoryMeans]()
    plan = _Plan(core.plan_numbers([*schema.types], sample).tolist())
    shares = np.ones(len(rows)) if weights is None else weights[rows] / weights[rows].max()
    shares /= shares.mean()
    aims = None if y is None or not most else aims_of(_rows_of(y, rows), classes, shares)
    # With this few categories, one-hot columns are enough.
    few = _INDICATORS if aims is None else 2 * aims.shape[1] + 1
    if most > few and aims is not None:
        order = RowOrder(schema, sample, most)
        ordered = order.appended_to(cells, groups)
        places = _rows_of(ordered, rows)[:, -1]
    for j, texts in enumerate(schema.categories):
        if not texts:
            continue
        counts = np.bincount(sample[sample[:, j] >= 0, j].astype(np.intp), minlength=len(texts))
        if len(texts) <= few:
            is_binary = len(texts) == 2 and counts.sum() == len(sample)
            plan.indicators(j, counts, 1 if is_binary else few, 1)
        elif aims is None:  # a pattern of signs tells the rarer ones apart
            plan.indicators(j, counts, _INDICATORS, 1)
            signs = patterns(len(texts) + 1, _PATTERN_WIDTH)
            signs[[*np.argsort(-counts, kind="stable")[:_INDICATORS], -1]] = 0
            plan.look_up(j, signs)
        else:
            plan.indicators(j, counts, INDICATORS_BESIDE_MEANS, 5)
            own = CategoryMeans(j, len(texts), sample[:, j], places, order.margin, aims, shares)
            if own.tables.size:
                means[len(plan.outputs)] = own
                plan.look_up(j, own.tables)
    if not plan.outputs and not most:
        raise ValueError(
            f"X has nothing to learn from: its columns, such as {names[0] if names else 0!r}, hold "
            "text that never recurs; was it read with the right separator?"
        )
    plan.outputs = plan.outputs or [(0, LOOK_UP, 0, 0, 0)]
    columns = with_examples(
        Columns(schema, plan.step(width, fills)), sample[:: -(-len(sample) * width // budget)]
    )
    if not means:
        return columns, columns.encode(cells, names)
    encode = partial(_encode_in_order, columns.step, names, means)
    return columns, encoded(ordered, encode, len(plan.outputs))
