"""The types of a table's columns and their categories, which turn it into a matrix of cells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core
from . import cells, frames
from .cells import Survey

TYPES = ("number", "date", "category", "unused")  # the last held only gaps in the fit
MOST_CATEGORIES = 4096  # in a column


def survey(X: Any, names: Sequence[Any] = ()) -> list[Survey]:
    return [Survey.of(column) for column in frames.split(X, "X", names)]


def add_surveys(a: list[Survey], b: list[Survey]) -> list[Survey]:
    return [first + second for first, second in zip(a, b, strict=True)]


def _recurring(column: Survey) -> tuple[str, ...]:
    """A text that occurs once teaches nothing, and may name a person."""
    ranked = sorted((-count, text) for text, count in column.texts.items() if count > 1)
    return tuple(text for _, text in ranked[:MOST_CATEGORIES])


@dataclass(frozen=True)
class Schema:
    """A cell is a number, a date in days since 1970, the code of a category, or NaN for a gap.

    A category's code is its place, or −1 if it is unknown. A stream has "" in the place of
    a text that has not recurred.
    """

    types: tuple[str, ...]
    categories: tuple[tuple[str, ...], ...]

    def __post_init__(self) -> None:
        if len(self.types) != len(self.categories) or not set(self.types) <= set(TYPES):
            raise ValueError("the types of its columns are not valid")
        if not all(type(text) is str for texts in self.categories for text in texts):
            raise ValueError("its categories are not text")

    @staticmethod
    @lru_cache(8)
    def of_numbers(width: int) -> Schema:
        return Schema(("number",) * width, ((),) * width)

    @staticmethod
    def of(columns: list[Survey]) -> Schema:
        types = [column.type() for column in columns]
        pairs = zip(columns, types, strict=True)
        return Schema(
            tuple(types),
            tuple(_recurring(each) if kind == "category" else () for each, kind in pairs),
        )

    @staticmethod
    def open(columns: list[Survey]) -> Schema:
        """For a stream, whose categories come row by row."""
        return Schema(tuple(column.type() for column in columns), ((),) * len(columns))

    def typed(self, columns: list[frames.Column]) -> Schema:
        """With a type for each unused column that has values here."""
        if len(columns) != len(self.types):
            return self  # which `read` refuses
        pairs = zip(self.types, columns, strict=True)
        types = (Survey.of(column).type() if kind == "unused" else kind for kind, column in pairs)
        return Schema(tuple(types), self.categories)

    def state(self) -> dict[str, Any]:
        return {"types": self.types, "categories": self.categories}

    def __getstate__(self) -> dict[str, Any]:
        return self.state()

    @cached_property
    def numeric(self) -> bool:
        """Whether a matrix of numbers is its own cells."""
        return not {"date", "category"} & set(self.types)

    @cached_property
    def codes(self) -> list[dict[str, float]]:
        return [
            {text: float(code) for code, text in enumerate(texts) if text}
            for texts in self.categories
        ]

    def row_reader(
        self, names: Sequence[str], steps: Sequence[Any] = (), is_open: Any = ()
    ) -> core.RowReader:
        """A quick way for one row of the usual types. ``steps`` may hold one of ``columns``.

        It declines a row with a new category, or a first value, in a column that ``is_open``.
        """
        keys = [*names] or [*range(len(self.types))]
        return core.RowReader(keys, [*self.types], self.codes, steps, [*map(bool, is_open)])

    def read(self, X: Any, names: Sequence[str] = (), name: str = "X") -> NDArray[np.float64]:
        columns = frames.split(X, name, names)
        if len(columns) != len(self.types):
            raise ValueError(
                f"{name} has {len(columns)} features, but the model is expecting {len(self.types)}"
            )
        table = np.full((len(columns), len(columns[0].values)), math.nan)
        for line, column, kind, codes in zip(table, columns, self.types, self.codes, strict=True):
            if kind == "category":
                texts, places = cells.distinct(column, name)
                found = [math.nan if text is None else codes.get(text, -1) for text in texts]
                line[:] = np.array(found)[places]
            elif kind != "unused":
                line[:] = cells.parsed(column, kind, name)
        refuse_cells(np.isinf(table.T), "infinity", name, [column.name for column in columns])
        return table.T


def refuse_cells(bad: NDArray[np.bool_], what: str, name: str, names: Sequence[Any] = ()) -> None:
    if bad.any():
        row, column = np.argwhere(bad)[0].tolist()
        raise ValueError(
            f"{name} contains {what} at row {row}, column {names[column] if names else column!r}"
        )
