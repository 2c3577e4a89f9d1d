"""The columns of a table, whoever holds it: pandas, polars, Arrow, NumPy, or lists and dicts."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import checks

# The names of dtypes, in all three libraries.
_NUMERIC = re.compile(r"u?int\d|(half)?float|double|bool|sparse", re.IGNORECASE)
_CATEGORICAL = re.compile(r"categor|dictionary|enum", re.IGNORECASE)


class Column(NamedTuple):
    name: Any
    values: NDArray[Any]
    categorical: bool = False  # by its dtype


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns") and len(getattr(X, "shape", ())) == 2


def is_record(X: Any) -> bool:
    """One of SciPy's sparse formats is a dict too."""
    return isinstance(X, Mapping) and not hasattr(X, "shape")


def _dtypes(frame: Any) -> Any:
    return frame.schema.types if hasattr(type(frame), "column_names") else frame.dtypes


def is_raw(X: Any) -> bool:
    """Whether this is a table that may hold something other than numbers."""
    if isinstance(X, np.ndarray):
        return X.dtype.kind in "OUSTMm"
    if isinstance(X, list | tuple):
        return any(map(_is_raw_row, X))
    if is_frame(X):
        return not all(_NUMERIC.match(str(dtype)) for dtype in set(_dtypes(X)))
    return is_record(X)


def _is_raw_row(row: Any) -> bool:
    if isinstance(row, list | tuple):
        return not all(issubclass(kind, Number | list | tuple) for kind in set(map(type, row)))
    return is_raw(np.asarray(row) if is_row(row) else row)  # a Series is a row too


def is_row(x: Any) -> bool:
    if isinstance(x, list | tuple):
        return not any(isinstance(each, list | tuple | np.ndarray | Mapping) for each in x)
    return len(getattr(x, "shape", ())) == 1


def names_of(X: Any) -> list[Any]:
    """Those of a frame's columns, or of the first row's keys."""
    first = X[0] if isinstance(X, list | tuple) and len(X) > 0 else X
    return list(first if is_record(first) else checks.columns_of(X))


class OnlyRow:
    """Turns a pandas or polars frame of one row into a dict, if it has these columns."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._checked: Any = None  # pandas' columns, which are slow to list

    def __call__(self, X: Any) -> dict[str, Any] | None:
        if type(X).__name__ != "DataFrame" or not hasattr(type(X), "to_numpy") or len(X) != 1:
            return None
        if hasattr(type(X), "row"):
            return (
                dict(zip(self._names, X.row(0), strict=True)) if X.columns == self._names else None
            )
        if not X.columns.is_(self._checked):
            if X.columns.tolist() != self._names:
                return None
            self._checked = X.columns
        # Each public way to a row of mixed types takes five times as long as learning it.
        columns = getattr(X, "_iter_column_arrays", None)
        if columns is None:
            return None
        values = [each.item() if type(each) is np.ndarray else each[0] for each in columns()]
        return dict(zip(self._names, values, strict=True))


def split(X: Any, name: str, names: Sequence[Any] = ()) -> list[Column]:
    """A dict is one row. Its keys come in any order, and others than ``names`` are ignored."""
    if is_frame(X):
        given = list(checks.columns_of(X))
        checks.column_names(name, given, names)
        series = (
            [each for _, each in X.items()] if hasattr(X, "items") else map(X.__getitem__, given)
        )
        return [
            _column(key, each, str(dtype))
            for key, each, dtype in zip(given, series, _dtypes(X), strict=True)
        ]
    rows = [X] if isinstance(X, Mapping) else X
    if isinstance(rows, list | tuple) and rows and all(isinstance(row, Mapping) for row in rows):
        return [Column(key, _values_of(key, rows, name)) for key in names or rows[0]]
    checks.refuse_masked(name, X)
    table = X if isinstance(X, np.ndarray) else np.array(X, object)
    if table.ndim != 2:
        raise ValueError(
            f"{name} must be a table of rows of equal length; got shape {table.shape}. "
            "Reshape your data if it is one row or one column"
        )
    keys = names if len(names) == table.shape[1] else range(table.shape[1])
    return [Column(key, np.asarray(values)) for key, values in zip(keys, table.T, strict=True)]


def _column(name: Any, series: Any, dtype: str) -> Column:
    if _CATEGORICAL.match(dtype):  # NumPy would round large whole numbers beside a gap
        items = series.to_pylist() if hasattr(series, "to_pylist") else series.to_list()
        return Column(name, np.fromiter(items, object, len(items)), True)
    if getattr(series.dtype if hasattr(series, "dt") else None, "tz", None):
        series = series.dt.tz_convert(None)
    values = np.asarray(series)
    return Column(name, values if values.ndim == 1 else np.fromiter(values, object, len(values)))


def _values_of(key: Any, rows: Sequence[Mapping[Any, Any]], name: str) -> NDArray[Any]:
    if not all(key in row for row in rows):
        raise ValueError(f"{name} lacks the column {key!r}; give None for a gap")
    return np.fromiter((row[key] for row in rows), object, len(rows))
