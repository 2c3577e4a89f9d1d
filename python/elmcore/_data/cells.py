"""Surveys the values of a column. The core parses their text, so that C can do it too."""

from __future__ import annotations

import datetime
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core
from .frames import Column

MOST_CATEGORIES = 2_000_000  # in a column
_GAPS = frozenset(core.GAPS)


def text_of(value: Any) -> str:
    """A value as a CSV file would have it."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    elif isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    elif isinstance(value, Collection) and not isinstance(value, str):
        raise TypeError(
            "holds a collection, but each argument must be a string, a date or a number, and not "
            f"{type(value).__name__!r}"
        )
    if isinstance(value, datetime.timedelta):
        value = value / datetime.timedelta(1)
    if isinstance(value, Real | Decimal) and not isinstance(value, int | np.integer):
        value = float(value)
        value = int(value) if value.is_integer() and abs(value) < 2**63 else value
    return str(value).replace("\0", "\ufffd").encode(errors="replace").decode()


def distinct(column: Column, name: str) -> tuple[list[str | None], NDArray[np.intp]]:
    """The column's distinct values as text (None if missing), and each row's index into them."""
    items = column.items()
    try:
        places = {value: place for place, value in enumerate(dict.fromkeys(items))}
        texts = [
            (each if type(each) is str and each.isprintable() else text_of(each)).strip(" \t\r\n")
            for each in places
        ]
    except TypeError:
        for each in items:
            with_name(column, name, text_of, each)
        raise
    found = [None if text in _GAPS else text for text in texts]
    return found, np.fromiter(map(places.__getitem__, items), np.intp, len(items))


def with_name(column: Column, name: str, read: Any, *arguments: Any) -> Any:
    try:
        return read(*arguments)
    except TypeError as error:
        raise TypeError(f"column {column.name!r} of {name} {error}") from None


def native_type(column: Column) -> str | None:
    """The column's type, if its dtype settles it. A duration counts as a number of days."""
    kind = column.values.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported, as in column {column.name!r}")
    return "number" if kind in "biufm" else "date" if kind == "M" else None


def native_cells(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind not in "Mm":
        return values
    spans = values - np.datetime64(0, "D") if values.dtype.kind == "M" else values
    days: NDArray[Any] = spans / np.timedelta64(1, "D")
    return days


@dataclass(frozen=True)
class Survey:
    """A summary of one column. Adding the surveys of partitions gives that of the whole table."""

    name: Any
    native: str | None  # the type of its values that are not text, if it has any
    categorical: bool
    texts: Counter[str]  # in the order of their first rows
    format: tuple[str, ...] = ()  # what is known without the texts

    @staticmethod
    def of(column: Column) -> Survey:
        texts: Counter[str] = Counter()
        known = ("optional",) * column.absent + ("clock",) * (column.values.dtype.kind == "m")
        if native := native_type(column):
            empty = np.isnan(native_cells(column.values)).all()
            return Survey(column.name, None if empty else native, False, texts, known)
        found, places = distinct(column, "X")
        for text, count in zip(found, np.bincount(places).tolist(), strict=True):
            if text is not None:
                texts[text] = texts.get(text, 0) + count
        return Survey(column.name, None, column.categorical, texts, known)

    def __add__(self, other: Survey) -> Survey:
        texts = self.texts + other.texts
        if len(texts) > 2 * MOST_CATEGORIES:  # identifiers must not fill the memory
            texts = Counter(dict(texts.most_common(2 * MOST_CATEGORIES)))
        return Survey(self.name, self.native or other.native, self.categorical, texts, self.format)
