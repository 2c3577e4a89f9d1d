"""The columns of a table, whoever holds it: pandas, polars, Arrow, NumPy, or lists and dicts."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import checks


class Column(NamedTuple):
    name: Any
    values: NDArray[Any]  # of a date in a zone, the clock as written
    categorical: bool = False  # by its dtype
    absent: bool = False  # whether some dicts lack it
    in_utc: NDArray[Any] | None = None  # for models from before format 7

    def items(self) -> list[Any]:
        values: list[Any] = (
            self.values.tolist() if self.values.dtype.kind not in "Mm" else [*self.values]
        )
        return values


def _narwhals() -> Any:
    """Imports narwhals on first use, since only DataFrames need it."""
    import narwhals.stable.v2

    return narwhals.stable.v2


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns") and len(getattr(X, "shape", ())) == 2


def is_record(X: Any) -> bool:
    """Whether this is one row as a dict. SciPy's DOK matrix is a dict too, but has a shape."""
    return isinstance(X, Mapping) and not hasattr(X, "shape")


def is_sparse(X: Any) -> bool:
    """Whether this is a pandas frame whose columns are all sparse, with a fill value of 0."""
    return is_frame(X) and hasattr(X, "sparse") and all(each.fill_value == 0 for each in X.dtypes)


def _holds_only_numbers(frame: Any) -> bool:
    dtypes = set(getattr(frame, "dtypes", [None]))
    if all(isinstance(each, np.dtype) for each in dtypes):  # which is ten times as quick to ask
        return all(each.kind in "biuf" for each in dtypes)
    nw = _narwhals()
    return is_sparse(frame) or all(
        each.is_integer() or each.is_float() or each == nw.Boolean
        for each in nw.from_native(frame).collect_schema().values()
    )


def is_raw(X: Any) -> bool:
    """Whether this is a table that may hold something other than numbers."""
    if isinstance(X, np.ndarray):
        return X.dtype.kind in "OUSTMm"
    if isinstance(X, list | tuple):
        return any(map(_is_raw_row, X))
    if is_frame(X):
        return not _holds_only_numbers(X)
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
    """The names of a frame's columns, or all keys that occur in a list of dicts."""
    if isinstance(X, list | tuple) and len(X) > 0 and is_record(X[0]):
        return [*{key: None for row in X if is_record(row) for key in row}]
    return list(X if is_record(X) else checks.columns_of(X))


def numbered_labels(X: Any) -> tuple[int, ...] | None:
    """A frame's column labels, if all are integers. scikit-learn does not record those."""
    labels = [*checks.columns_of(X)] if is_frame(X) else []
    numbered = labels and all(isinstance(each, int | np.integer) for each in labels)
    return tuple(map(int, labels)) if numbered else None


def check_labels(name: str, X: Any, fitted: Sequence[int] | None) -> None:
    given = None if fitted is None else numbered_labels(X)
    if fitted and given and len(given) == len(fitted) and given != tuple(fitted):
        found, wanted = next(pair for pair in zip(given, fitted, strict=True) if pair[0] != pair[1])
        raise ValueError(
            f"{name} has the column {found} in place of {wanted}; its columns must have the labels "
            "and the order that they had in the fit"
        )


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
        return dict(zip(self._names, X.to_numpy(object)[0].tolist(), strict=True))


def split(
    X: Any, name: str, names: Sequence[Any] = (), optional: Collection[Any] | None = ()
) -> list[Column]:
    """Splits a table into its columns.

    A dict is one row. Its keys may come in any order, and those not in ``names`` are ignored. It
    may lack the keys in ``optional``, or any key if that is None.
    """
    if is_frame(X):
        checks.column_names(name, checks.columns_of(X), names)
        return [*map(_column, _narwhals().from_native(X, eager_only=True).iter_columns())]
    rows = [X] if isinstance(X, Mapping) else X
    if isinstance(rows, list | tuple) and rows and all(isinstance(row, Mapping) for row in rows):
        return [
            _column_of_dicts(key, rows, name, optional is None or key in optional)
            for key in names or names_of(rows)
        ]
    checks.refuse_masked(name, X)
    table = X if isinstance(X, np.ndarray) else np.array(X, object)
    if table.ndim != 2:
        raise ValueError(
            f"{name} must be a table of rows of equal length; got shape {table.shape}. "
            "Reshape your data if it is one row or one column"
        )
    keys = names if len(names) == table.shape[1] else range(table.shape[1])
    return [Column(key, np.asarray(values)) for key, values in zip(keys, table.T, strict=True)]


def _column(series: Any) -> Column:
    nw, dtype, in_utc = _narwhals(), series.dtype, None
    categorical = dtype in (nw.Categorical, nw.Enum)
    if categorical or (dtype.is_integer() and series.null_count()):
        items = series.to_list()  # NumPy would round large whole numbers beside a gap
        return Column(series.name, np.fromiter(items, object, len(items)), categorical)
    if dtype == nw.Datetime and dtype.time_zone:
        in_utc, series = series.to_numpy(), series.dt.replace_time_zone(None)
    values = series.to_numpy()
    values = values if values.ndim == 1 else np.fromiter(values, object, len(values))
    return Column(series.name, values, in_utc=in_utc)


def _column_of_dicts(key: Any, rows: Sequence[Any], name: str, optional: bool) -> Column:
    absent = not all(key in row for row in rows)
    if absent and not optional:
        raise ValueError(f"{name} lacks the column {key!r}; give None for a gap")
    values = np.fromiter((row.get(key) for row in rows), object, len(rows))
    return Column(key, values, absent=absent)
