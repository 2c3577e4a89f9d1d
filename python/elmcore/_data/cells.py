"""What the values in a column mean. The core knows the spellings, as the C library needs them."""

from __future__ import annotations

import datetime
import math
import re
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core
from .frames import Column

_EPOCH, _DAY = datetime.datetime(1970, 1, 1), datetime.timedelta(1)
_MOST_COUNTED = 50_000  # distinct texts, of the many partitions of a table

# Numbers and dates whose value cannot be told without knowing who wrote them.
_LOCAL_NUMBER = re.compile(
    r"[(+\-−]?[$€£¥]?\s?-?(\d{1,3}([.,'\u2019\s]\d{2,3})*[.,'\u2019\s]\d{3}|\d+)([.,]\d+)?"
    r"([eE][+-]?\d+)?\s?[%$€£]?[)-]?"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_LOCAL_DATE = re.compile(
    r"(\d{1,4}[./-]\d\d?[./-]\d{2,4}|\d{4}[./-]\d\d?[./-]\d"
    rf"|\d\d?[ .-]+{_MONTH}[ ,-]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([ T,].*)?",
    re.IGNORECASE,
)
# A few words among many numbers are marks for gaps or faults. Among few, as in "1", "2", "3+",
# they are categories.
_MOST_STRAY_WORDS, _MOST_NUMBERED_CATEGORIES = 3, 12


def text_of(value: Any) -> str | None:
    """A value as a CSV file would have it, or None for a gap."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    elif isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, datetime.timedelta):
        value = value / _DAY
    elif isinstance(value, datetime.datetime) and value.tzinfo and value == value:
        value = value.astimezone(datetime.UTC)
    if isinstance(value, Real | Decimal) and not isinstance(value, int | np.integer):
        value = float(value)
        value = int(value) if value.is_integer() and abs(value) < 2**63 else value
    text = str(value).strip(" \t\r\n").replace("\0", "\ufffd").encode(errors="replace").decode()
    return None if core.is_gap(text) else text


def distinct(column: Column, name: str) -> tuple[list[str | None], NDArray[np.intp]]:
    """The texts of a column's distinct values, and the place of each row's among them."""
    items = column.values.tolist() if column.values.dtype.kind not in "Mm" else [*column.values]
    try:
        places = {value: place for place, value in enumerate(dict.fromkeys(items))}
    except TypeError as error:
        raise TypeError(
            f"column {column.name!r} of {name} holds a collection, but each argument must be a "
            f"string, a date or a number: {error}"
        ) from None
    return [*map(text_of, places)], np.fromiter(map(places.__getitem__, items), np.intp, len(items))


def native_type(column: Column) -> str | None:
    """That of a column whose dtype tells it. A duration is a number of days."""
    kind = column.values.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported, as in column {column.name!r}")
    return "number" if kind in "biufm" else "date" if kind == "M" else None


def native_cells(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind not in "Mm":
        return values
    spans = values - np.datetime64(_EPOCH, "D") if values.dtype.kind == "M" else values
    days: NDArray[Any] = spans / np.timedelta64(1, "D")
    return days


@dataclass(frozen=True)
class Survey:
    """What one column holds. Those of the parts of a table add up."""

    name: Any
    native: str | None  # the type of its values that are not text, if it has any
    categorical: bool
    texts: Counter[str]  # in the order of their first rows

    @staticmethod
    def of(column: Column) -> Survey:
        texts: Counter[str] = Counter()
        if native := native_type(column):
            empty = np.isnan(native_cells(column.values)).all()
            return Survey(column.name, None if empty else native, False, texts)
        found, places = distinct(column, "X")
        for text, count in zip(found, np.bincount(places).tolist(), strict=True):
            if text is not None:
                texts[text] += count
        return Survey(column.name, None, column.categorical, texts)

    def __add__(self, other: Survey) -> Survey:
        texts = Counter(dict((self.texts + other.texts).most_common(_MOST_COUNTED)))
        return Survey(self.name, self.native or other.native, self.categorical, texts)

    def type(self) -> str:
        """Raises where text looks like numbers or dates, but cannot be read as such."""
        if self.categorical or not self.texts:
            return "category" if self.categorical else self.native or "unused"
        kinds = (
            (
                "number",
                core.number_in,
                _LOCAL_NUMBER,
                "give read_csv its decimal, thousands and na_values",
            ),
            ("date", core.date_in, _LOCAL_DATE, "parse it first, as with pandas.to_datetime"),
        )
        for kind, read, local, remedy in kinds:
            unread = [text for text in self.texts if read(text) is None]
            if not unread:
                return kind
            words = [text for text in unread if not local.fullmatch(text)]
            alike = len(self.texts) - len(words)
            if not words or (len(words) <= _MOST_STRAY_WORDS and alike > _MOST_NUMBERED_CATEGORIES):
                example = next((text for text in unread if text not in words), unread[0])
                raise ValueError(
                    f"column {self.name!r} of X seems to hold {kind}s, but has the text "
                    f"{example!r}; {remedy}, or make its dtype categorical if these are categories"
                )
        return "category"


def parsed(column: Column, kind: str, name: str) -> NDArray[Any]:
    """A column of numbers, or of dates as days."""
    native = native_type(column)
    if native == kind:
        return native_cells(column.values)
    texts, places = distinct(column, name)
    read = core.date_in if kind == "date" else core.number_in
    values = [math.nan if text is None else read(text) for text in texts]
    if None in values:
        raise ValueError(
            f"column {column.name!r} of {name} must hold {kind}s, as it did in the fit; "
            f"got {texts[values.index(None)]!r}"
        )
    return np.array(values, np.float64)[places]
