"""How a fitted model turns the cells of a table into numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _compat
from .. import _elmcore as core
from .blocks import Blocks, Matrix
from .schema import Schema, refuse_cells

COPY, EQUALS, LOOK_UP, PHASE, MEAN = range(5)  # the kinds of output, as in docs/format.md
_EXAMPLES, _MOST_RUNS, _LEAST_RUN = 128, 32, 8
_MOST_HELD_NUMBERS = 2**24  # a larger table is encoded whenever it is read


def has_gaps(x: Matrix) -> bool:
    if x.dtype.kind != "f":
        return False
    if isinstance(x, Blocks):
        return x.has_gaps()
    try:
        core.check_finite(x, "X")  # which needs no memory, and heeds Ctrl-C
    except ValueError:
        return True  # or infinity, which the encoding refuses
    return False


def examples_of(schema: Schema, cells: NDArray[Any]) -> NDArray[np.float64]:
    """Synthetic rows that follow each column's distribution, for the feature importances.

    Each number is the mean of a run of sorted values, so that no training value is stored.
    """
    ranks = ((np.arange(_EXAMPLES) + 0.5) * len(cells) / _EXAMPLES).astype(np.intp)
    ordered = np.sort(cells, axis=0).astype(np.float64)
    for kind, column in zip(schema.types, ordered.T, strict=True):
        values = column[~np.isnan(column)]
        if kind == "category" or len(values) == 0:
            continue
        runs = np.array_split(values, np.clip(len(values) // _LEAST_RUN, 1, _MOST_RUNS))
        means = [(run / len(run)).sum() for run in runs]
        column[: len(values)] = np.repeat(means, [*map(len, runs)])
    return ordered[ranks]


@dataclass(frozen=True)
class Columns:
    __module__, __qualname__ = "elmcore", "_Columns"

    schema: Schema
    step: dict[str, NDArray[np.float64]]  # the arrays of a `columns` step
    examples: NDArray[np.float64] | None = None  # for the importances

    @cached_property
    def only_fills(self) -> bool:
        plan = self.step["plan"]
        return np.array_equal(plan[:, :2], [(j, COPY) for j in range(len(self.schema.types))])

    @cached_property
    def takes_gaps(self) -> bool:
        return bool(self.step["gaps"].all())

    @cached_property
    def open_to_categories(self) -> NDArray[np.bool_]:
        """Which columns of a stream may gain categories. Columns of identifiers may not."""
        column, kind, _, _, of_gap = self.step.get("plan", np.empty((0, 5))).T
        planned = column[(kind == EQUALS) | ((kind == LOOK_UP) & (of_gap == 0))]
        is_text = np.array(self.schema.types) == "category"
        found: NDArray[np.bool_] = np.isin(range(len(is_text)), planned) & is_text
        return found

    @cached_property
    def has_running_means(self) -> bool:
        """Whether the plan has running means, whose values are in the stream, not this step."""
        return bool((self.step["plan"][:, 1] == MEAN).any())

    def kinds(self) -> list[str]:
        """How each column was read."""
        column, kind, _, length, _ = self.step["plan"].T
        used = set(column[(kind != LOOK_UP) | (length > 0)].tolist())
        found = self.schema.described()
        for j, (own, texts) in enumerate(
            zip(self.schema.types, self.schema.categories, strict=True)
        ):
            count = len(texts) - texts.count("")
            if own == "category" and j in used:
                found[j] = f"category, {count} known"
            elif own == "category":
                why = "its categories tell nothing of the target" if count else "no text recurs"
                found[j] = f"not used: {why}"
            elif j not in used:
                found[j] = "not used: it was empty"
        return found

    def refuse_faults(self, cells: NDArray[Any], names: Sequence[str]) -> None:
        _refuse_faults(self.step, names, cells)

    def encode(
        self, cells: Matrix, names: Sequence[str] = (), stream: core.Stream | None = None
    ) -> Matrix:
        if self.only_fills and not isinstance(cells, Blocks) and not has_gaps(cells):
            return cells
        return encoded(
            cells, partial(encode_page, self.step, names, stream=stream), len(self.step["plan"])
        )

    def __getstate__(self) -> dict[str, Any]:
        parts = {"step": self.step, "examples": self.examples, **self.schema.state()}
        return {"version": _compat.COLUMNS_VERSION, **parts}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _compat.refuse_newer(state["version"], _compat.COLUMNS_VERSION)
        schema = Schema(state["types"], state["categories"], state.get("formats", ()))
        examples = state["examples"]
        if state["version"] < 2 and examples is not None:
            examples = examples_of(schema, examples)
        vars(self).update(schema=schema, step=state["step"], examples=examples)


def with_examples(columns: Columns, cells: NDArray[Any]) -> Columns:
    """Adds example rows, unless the statistics of the chain's input describe every column."""
    if columns.schema.numeric and (columns.only_fills or len(cells) == 0):
        return replace(columns, examples=None)
    return replace(columns, examples=examples_of(columns.schema, cells)) if len(cells) else columns


def _refuse_faults(step: dict[str, Any], names: Sequence[str], cells: NDArray[Any]) -> None:
    refuse_cells(np.isinf(cells), "infinity", "X", names)
    if not step["gaps"].all():
        refuse_cells(np.isnan(cells), "NaN or a gap, which missing='error' forbids,", "X", names)


def encode_page(
    step: dict[str, Any],
    names: Sequence[str],
    cells: NDArray[Any],
    stream: core.Stream | None = None,
) -> NDArray[Any]:
    _refuse_faults(step, names, cells)
    encode = stream.encode if stream else partial(core.encode_columns, ("columns", step))
    numbers = encode(cells) if len(cells) else np.empty((0, len(step["plan"])))
    return numbers.astype(np.float32) if cells.dtype == np.float32 else numbers


def encoded(cells: Matrix, encode: Any, width: int) -> Matrix:
    if isinstance(cells, Blocks):
        return cells.mapped(encode, width)
    if len(cells) * width > _MOST_HELD_NUMBERS:
        return Blocks(cells).mapped(encode, width)
    page: NDArray[Any] = encode(cells)
    return page
