"""How each column of a table is read, which turns the table into a matrix of cells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core
from . import cells, formats, frames, letters
from .cells import MOST_CATEGORIES, Survey

TYPES = ("number", "date", "category", "unused")  # the last held only gaps in the fit


def survey(X: Any, names: Sequence[Any] = ()) -> list[Survey]:
    return [Survey.of(column) for column in frames.split(X, "X", names, optional=None)]


def add_surveys(a: list[Survey], b: list[Survey]) -> list[Survey]:
    return [first + second for first, second in zip(a, b, strict=True)]


def refuse_too_many(name: Any, categories: int) -> None:
    if categories > MOST_CATEGORIES:
        raise ValueError(
            f"column {name!r} of X has more than {MOST_CATEGORIES:,} categories, which is the "
            "most; group them, or drop the column"
        )


def _recurring(column: Survey) -> tuple[str, ...]:
    """A text that occurs once teaches nothing, and may name a person."""
    texts = [text for text, count in column.texts.items() if count > 1]
    refuse_too_many(column.name, len(texts))
    return tuple(sorted(sorted(texts), key=column.texts.__getitem__, reverse=True))


@dataclass(frozen=True)
class Schema:
    """The type, categories and format of each column.

    A cell is a number, a date in days since 1970, the code of a category, or NaN if missing. A
    category's code is its index, or −1 if it is unknown. A stream stores "" for a text that has
    occurred only once. docs/format.md lists the words of the formats.
    """

    types: tuple[str, ...]
    categories: tuple[tuple[str, ...], ...]
    formats: tuple[tuple[str, ...], ...] = ()

    def __post_init__(self) -> None:
        vars(self)["formats"] = self.formats or ((),) * len(self.types)
        widths = {len(self.types), len(self.categories), len(self.formats)}
        if len(widths) > 1 or not set(self.types) <= set(TYPES):
            raise ValueError("the types of its columns are not valid")
        if not set(map(type, chain(*self.categories, *self.formats))) <= {str}:
            raise ValueError("its categories are not text")

    @staticmethod
    @lru_cache(8)
    def of_numbers(width: int) -> Schema:
        return Schema(("number",) * width, ((),) * width)

    @staticmethod
    def open(columns: list[Survey]) -> Schema:
        """A schema without categories, for a stream that adds them as they arrive."""
        readings = formats.readings_of(columns)
        types, words = (tuple(reading[k] for reading in readings) for k in (0, 1))
        return Schema(types, ((),) * len(columns), words)  # type: ignore[arg-type]

    @staticmethod
    def of(columns: list[Survey]) -> Schema:
        schema = Schema.open(columns)
        pairs = zip(columns, schema.types, strict=True)
        categories = (_recurring(each) if kind == "category" else () for each, kind in pairs)
        return replace(schema, categories=tuple(categories))

    def typed(self, X: Any, names: Sequence[str]) -> Schema:
        """Gives a type and a format to each column that was empty so far, if ``X`` has values."""
        columns = self.split(X, names, "X")
        unused = [j for j, kind in enumerate(self.types) if kind == "unused"]
        found = formats.readings_of([Survey.of(columns[j]) for j in unused])
        types, words = [*self.types], [*self.formats]
        for j, (kind, more) in zip(unused, found, strict=True):
            types[j], words[j] = kind, tuple(dict.fromkeys(words[j] + more))
        return Schema(tuple(types), self.categories, tuple(words))

    def state(self) -> dict[str, Any]:
        return {"types": self.types, "categories": self.categories, "formats": self.formats}

    def __getstate__(self) -> dict[str, Any]:
        return self.state()

    @cached_property
    def numeric(self) -> bool:
        """Whether no column holds dates or categories, so that numbers need no parsing."""
        return not {"date", "category"} & set(self.types)

    @cached_property
    def plain(self) -> bool:
        """Whether every column holds numbers with no special format."""
        return set(self.types) == {"number"} and not any(self.formats)

    @cached_property
    def folds(self) -> dict[str, str]:
        return letters.folds_for(chain(*self.categories))

    @cached_property
    def native(self) -> core.CellReader:
        return core.CellReader(self.types, self.formats, self.categories, self.folds, cells.text_of)

    def described(self) -> list[str]:
        return [*map(formats.described, self.types, self.formats)]

    def as_inputs(self) -> list[str]:
        """What a graph or a header takes for each column. Neither can parse numbers or dates."""
        fixed = {
            "date": "number: days since 1970, by the clock as written",
            "unused": "number, which is not used",
        }
        found = []
        for kind, words in zip(self.types, self.formats, strict=True):
            units = tuple(word for word in words if word == "clock" or word.endswith("=1"))
            text = fixed.get(kind) or formats.described(kind, units)
            text = (
                text if "as written" in words else text.replace("by the clock as written", "in UTC")
            )
            found.append(f"number: {text}" if "clock" in words else text)
        return found

    def row_reader(
        self, names: Sequence[str], steps: Sequence[Any] = (), openness: Any = ()
    ) -> core.RowReader:
        """A fast parser of single rows. If ``steps`` has a ``columns`` step, it encodes too."""
        keys: list[Any] = [*names] or [*range(len(self.types))]
        return self.native.row_reader(keys, steps, [*map(int, openness)])

    def split(self, X: Any, names: Sequence[str], name: str) -> list[frames.Column]:
        optional = [
            key for key, words in zip(names, self.formats, strict=False) if "optional" in words
        ]
        columns = frames.split(X, name, names, optional)
        if len(columns) != len(self.types):
            raise ValueError(
                f"{name} has {len(columns)} features, but the model is expecting {len(self.types)}"
            )
        return columns

    def read(self, X: Any, names: Sequence[str] = (), name: str = "X") -> NDArray[np.float64]:
        columns = self.split(X, names, name)
        table = np.full((len(columns), len(columns[0].values)), math.nan)
        for j, column in enumerate(columns):
            if self.types[j] != "unused":
                table[j] = self._cells(j, column, name)
        refuse_cells(np.isinf(table.T), "infinity", name, [column.name for column in columns])
        return table.T

    def _cells(self, j: int, column: frames.Column, name: str) -> NDArray[Any]:
        if cells.native_type(column) == self.types[j]:
            in_utc = column.in_utc is not None and "as written" not in self.formats[j]
            return cells.native_cells(column.in_utc if in_utc else column.values)  # type: ignore[arg-type]
        items, places = column.items(), slice(None)
        if column.values.dtype.kind in "fMm":  # whose texts take long
            values, places = np.unique(column.values, return_inverse=True)  # type: ignore[assignment]
            items = column._replace(values=values).items()
        found, bad = cells.with_name(column, name, self.native.read_column, j, items)
        if bad >= 0:
            kind, words = formats.widened(
                formats.Reading(self.types[j], self.formats[j]), Survey.of(column)
            )
            found, bad = Schema((kind,), ((),), (words,)).native.read_column(0, items)
        if bad >= 0:
            raise ValueError(
                f"column {column.name!r} of {name} must hold {self.types[j]}s that are written as "
                f"in the fit ({self.described()[j]}); got {cells.text_of(items[bad])!r}"
            )
        read: NDArray[Any] = found[places]
        return read


def refuse_cells(bad: NDArray[np.bool_], what: str, name: str, names: Sequence[Any] = ()) -> None:
    if bad.any():
        row, column = np.argwhere(bad)[0].tolist()
        raise ValueError(
            f"{name} contains {what} at row {row}, column {names[column] if names else column!r}"
        )
