"""Reads an estimator's ``X``: as numbers, or as a table with text, dates and gaps.

Each function takes the estimator, on which scikit-learn keeps the number and names of the columns.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._backends import uses_torch
from .._data import checks, frames
from .._data.blocks import Blocks, Matrix, TensorRows, computed, is_dask, is_stored, is_torch
from .._data.cells import Survey
from .._data.column_plan import fit_columns
from .._data.columns import Columns, has_gaps
from .._data.formats import reading_of
from .._data.schema import Schema, add_surveys, survey
from .._data.sightings import Singletons, admit
from .._data.sparse import SparseRows


class Encoded(np.ndarray[Any, Any]):
    """Marks rows that are encoded already, so that the reader passes them through."""


def names_of(model: Any) -> list[str]:
    return list(vars(model).get("feature_names_in_", ()))


def is_plain(X: object, state: dict[str, Any]) -> TypeGuard[NDArray[Any]]:
    """Whether a model in this state needs no check of ``X``.

    scikit-learn's checks take several times as long as predicting a row does.
    """
    return (
        type(X) is np.ndarray
        and X.dtype in checks.READ_IN_PLACE
        and X.shape[1:] == (state["n_features_in_"],)
        and len(X) > 0
        and "feature_names_in_" not in state
    )


def numbers(model: Any, X: Any, *, fitting: bool) -> Matrix:
    state = vars(model)
    if fitting and type(X) is np.ndarray and X.ndim == 2 and X.size > 0:
        state["n_features_in_"] = X.shape[1]
        state.pop("feature_names_in_", None)
    if "n_features_in_" in state and is_plain(X, state) and X.size > 0:
        return X
    _check_labels(model, X, fitting)
    if isinstance(X, Blocks):
        _validated(model, np.zeros((min(len(X), 1), X.shape[1])), fitting)
        return X
    is_matrix = is_torch(X) and checks.numeric_or_tensor("X", X).ndim == 2 and X.numel() > 0
    if is_matrix and (X.device.type != "cpu" or uses_torch(model.device)):
        return numbers(model, TensorRows(X, partial(checks.numeric, "X")), fitting=fitting)
    X = computed(X)
    checks.refuse_masked("X", X)
    if issparse(X) or frames.is_sparse(X):
        return SparseRows(
            validate_data(model, X, reset=fitting, accept_sparse=True, ensure_all_finite=False)
        )
    if is_stored(X) or (isinstance(X, np.memmap) and X.dtype not in checks.READ_IN_PLACE):
        _validated(model, X[:1] if X.shape else X[()], fitting)
        return Blocks(X, partial(checks.numeric, "X"))
    return _validated(model, X, fitting)


def _validated(model: Any, X: Any, fitting: bool, least_rows: int = 1) -> NDArray[Any]:
    if not fitting:
        checks.column_names("X", checks.columns_of(X), getattr(model, "feature_names_in_", ()))
    if frames.is_frame(X) and frames.is_raw(X):
        for column in survey(X):
            if not column.categorical and reading_of(column) not in (
                ("number", ()),
                ("unused", ()),
            ):
                raise ValueError(
                    f"column {column.name!r} of X holds text or dates, but "
                    f"{type(model).__name__} takes only numbers"
                )
    checked = validate_data(
        model, X, reset=fitting, ensure_all_finite=False, ensure_min_samples=least_rows
    )
    return checks.numeric("X", checked)


def _check_labels(model: Any, X: Any, fitting: bool) -> None:
    if not fitting:
        frames.check_labels("X", X, model._labels)
    elif (labels := frames.numbered_labels(X)) is not None:
        model._labels = labels


def _check_names(model: Any, X: Any, fitting: bool) -> None:
    _check_labels(model, X, fitting)
    names = frames.names_of(X if fitting or not isinstance(X, list | tuple) else X[:1])
    if frames.is_frame(X) or not names:
        if not fitting:
            checks.column_names("X", names, names_of(model))
        if frames.is_frame(X) or isinstance(X, np.ndarray):
            validate_data(model, X, reset=fitting, skip_check_array=True)
    elif fitting and all(isinstance(name, str) for name in names):
        model.feature_names_in_ = np.array(names, object)
    elif not names_of(model):
        raise ValueError("X is made of dicts, which need a model whose columns have names")


def _partition_as_matrix(part: Any) -> NDArray[Any]:
    checks.refuse_masked("X", part)
    return checks.numeric("X", check_array(part, ensure_all_finite=False, ensure_min_samples=0))


def _read_partitions(
    model: Any, X: Any, known: Schema | None, fitting: bool
) -> tuple[Schema | None, Matrix]:
    """Reads a Dask collection lazily, so that its partitions stay on their workers."""
    from .._data.dask import Partitions, empty_like

    empty = empty_like(X)
    if raw := frames.is_raw(empty) or not (known is None or known.numeric):
        _check_names(model, empty, fitting)
    x = Partitions.of(
        "X", X, np.empty(empty.shape) if raw else _validated(model, empty, fitting, 0)
    )
    if len(x) == 0:
        raise ValueError("X has 0 samples, but at least 1 is needed")
    if not raw:
        x.convert = _partition_as_matrix
        return None, x
    schema = known or Schema.of(x.fold(survey, add_surveys))
    x.read_by(partial(schema.read, names=names_of(model)))
    return schema, x


def _read_cells(
    model: Any,
    X: Any,
    known: Schema | None,
    lazy: bool,
    schema_of: Callable[[list[Survey]], Schema] = Schema.of,
) -> tuple[Schema | None, Matrix]:
    """Parses ``X``. Without a ``known`` schema it infers one, which is None for plain numbers."""
    fitting = known is None
    if lazy:
        return _read_partitions(model, X, known, fitting)
    X = computed(X) if is_dask(X) else X
    if frames.is_frame(X) and X.shape[1] == 0:
        raise ValueError("X has no columns; was it read with the right separator?")
    if not frames.is_raw(X) and (known is None or known.numeric):
        return None, numbers(model, X, fitting=fitting)
    _check_names(model, X, fitting)
    schema = known or schema_of(survey(X, names_of(model)))
    if not schema.types or len(cells := schema.read(X, names_of(model))) == 0:
        raise ValueError("X has 0 samples or 0 features, but at least 1 of each is needed")
    return schema, cells


def _column_kinds(model: Any) -> list[str]:
    """How each input column was read, or that it was not used and why."""
    model = model._snapshot()
    columns, profile = model._reader.columns, getattr(model, "_profile", None)
    kinds = columns.kinds() if columns else ["number"] * model.n_features_in_
    if profile is not None and model._stream is None:
        sources = columns.step["plan"][:, 0].astype(int) if columns else np.arange(len(kinds))
        for j in set(sources.tolist()) - set(sources[profile[1] > 0].tolist()):
            kinds[j] = kinds[j] if kinds[j].startswith("not used") else "not used: it had one value"
    return kinds


column_kinds = property(_column_kinds)


@dataclass(frozen=True)
class Reader:
    """Parses a table into cells, and encodes those. For plain numbers, ``columns`` is None."""

    columns: Columns | None = None
    singletons: tuple[Singletons, ...] | None = None  # of a stream, for each column

    @staticmethod
    def of(
        model: Any, X: Any, *, lazy: bool = False, streaming: bool = False
    ) -> tuple[Reader, Matrix]:
        """A reader for the first rows, and their cells. ``planned`` chooses its encoding later."""
        schema, cells = _read_cells(model, X, None, lazy, Schema.open if streaming else Schema.of)
        model.n_features_in_ = width = cells.shape[1]
        missing = checks.choice("missing", model.missing, ("auto", "fill", "error"))
        is_frame = frames.is_frame(X._meta if is_dask(X) else X)
        if schema is not None and not schema.numeric:
            fills = missing != "error"
        elif missing == "fill" or (missing == "auto" and (is_frame or has_gaps(cells))):
            fills = True
        elif schema is not None and not schema.plain and "unused" not in schema.types:
            fills = False
        else:
            return Reader(), cells
        if schema is None and streaming and is_frame and isinstance(cells, np.ndarray):
            # A column that is empty so far may turn out to hold text.
            types = np.where(np.isnan(cells).all(axis=0), "unused", "number").tolist()
            schema = Schema(tuple(types), ((),) * width)
        step = {"gaps": np.full((1, width), fills * 1.0)}
        return Reader(Columns(schema or Schema.of_numbers(width), step)), cells

    def planned(
        self, model: Any, cells: Matrix, weights: NDArray[np.float64] | None, *targets: Any
    ) -> tuple[Reader, Matrix]:
        """Chooses the encoding for these rows. Returns the new reader and the encoded rows."""
        if (given := self.columns) is None:
            return self, cells
        columns, x = fit_columns(
            given.schema, cells, names_of(model), given.takes_gaps, weights, *targets
        )
        return Reader(columns), x

    def schema(self, model: Any) -> Schema:
        return self.columns.schema if self.columns else Schema.of_numbers(model.n_features_in_)

    def cells(self, model: Any, X: Any, lazy: bool = False) -> Matrix:
        return _read_cells(model, X, self.schema(model), lazy)[1]

    def encoded(self, model: Any, X: Any) -> Matrix:
        if self.columns is None and type(X) is np.ndarray and X.dtype in checks.READ_IN_PLACE:
            return numbers(model, X, fitting=False)
        if type(X) is Encoded:
            return np.asarray(X)
        cells = self.cells(model, X)
        if self.columns is None:
            return cells
        stream = model._stream if self.columns.has_running_means else None
        return self.columns.encode(cells, names_of(model), stream and stream.native)

    def present_columns(self, model: Any) -> Columns | None:
        """The encoding, with the current values of a stream's running means."""
        if self.columns is None or model._stream is None or not self.columns.has_running_means:
            return self.columns
        return replace(self.columns, step=model._stream.native.columns())

    def check_partitions(self, model: Any, X: Any) -> None:
        """Raises unless a Dask collection has the right columns, and computes none of it."""
        from .._data.dask import empty_like

        if frames.is_raw(empty := empty_like(X)) or not self.schema(model).numeric:
            _check_names(model, empty, fitting=False)
        else:
            _validated(model, empty, False, least_rows=0)

    def precision(self, x: Matrix, dtype: Any) -> np.dtype[Any]:
        """The model's dtype. A table with text or dates has none of its own, and gets float32."""
        mixed = dtype is None and self.columns is not None and not self.columns.schema.numeric
        return checks.precision(np.float32 if mixed else dtype, x)

    def with_types(self, model: Any, X: Any) -> Reader:
        """In a stream, a column that has been empty gets its type from its first values."""
        if self.columns is None or "unused" not in self.columns.schema.types or is_dask(X):
            return self
        if not (frames.is_frame(X) or frames.is_raw(X) or type(X) is np.ndarray):
            return self
        schema = self.columns.schema.typed(X, names_of(model))
        return self._with_schema(schema)

    def with_categories(self, model: Any, X: Any, cells: Matrix, first_rows: int) -> Reader:
        """In a stream, texts get codes as they come. This writes them into ``cells``."""
        if self.columns is None or self.columns.schema.numeric or type(cells) is not np.ndarray:
            return self
        schema = self.columns.schema
        news = self.columns.open_to_categories & (cells < 0).any(axis=0)
        news |= (np.array(schema.types) == "category") & (first_rows > 0)
        if not news.any():
            return self
        given = schema.split(computed(X), names_of(model), "X")
        categories, once = [*schema.categories], [*(self.singletons or [{}] * len(given))]
        for j in np.flatnonzero(news).tolist():
            categories[j], once[j] = admit(
                given[j], cells[:, j], categories[j], once[j], first_rows
            )
        reader = self._with_schema(replace(schema, categories=tuple(categories)))
        return Reader(reader.columns, tuple(once))

    def _with_schema(self, schema: Schema) -> Reader:
        assert self.columns is not None
        if schema == self.columns.schema:
            return self
        return replace(self, columns=replace(self.columns, schema=schema))

    @cached_property
    def quick(self) -> list[Any]:
        """A cache for the parsers of single rows, which are made on first use."""
        return []

    def __getstate__(self) -> dict[str, Any]:
        return {"columns": self.columns, "singletons": self.singletons}
