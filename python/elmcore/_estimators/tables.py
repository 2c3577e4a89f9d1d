"""Estimators that take a table as it is: with text, dates and gaps."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._data import checks, frames
from .._data.blocks import Matrix, computed, is_dask
from .._data.cells import Survey
from .._data.column_plan import fit_columns
from .._data.columns import Columns, has_gaps
from .._data.schema import Schema, add_surveys, survey
from .._model.plan import Lowered
from .base import ChainEstimator

if TYPE_CHECKING:
    from .._data.dask import Partitions


class _Encoded(np.ndarray[Any, Any]):
    """Rows that are past the encoding."""


class TableEstimator(ChainEstimator):
    """``_cells`` reads the input, and ``_columns``, if there are any, encode that for the chain."""

    _FITTED = frozenset({"_columns"})
    missing: str
    _columns: Columns | None = None

    def _features(self, X: Any, *, fitting: bool) -> Matrix:
        if self._columns is None and type(X) is np.ndarray and X.dtype in checks.READ_IN_PLACE:
            return super()._features(X, fitting=fitting)
        if type(X) is _Encoded:
            return np.asarray(X)
        return self._encoded(self._cells(X, fitting=False))

    def _encoded(self, cells: Matrix) -> Matrix:
        return cells if self._columns is None else self._columns.encode(cells, self._names())

    def _names(self) -> list[str]:
        return list(self.__dict__.get("feature_names_in_", ()))

    def _schema(self) -> Schema:
        return self._columns.schema if self._columns else Schema.of_numbers(self.n_features_in_)

    def _cells(self, X: Any, *, fitting: bool) -> Matrix:
        """When fitting, this leaves ``_columns`` with a schema and no step, if it needs any."""
        X = computed(X) if is_dask(X) else X
        if frames.is_frame(X) and X.shape[1] == 0:
            raise ValueError("X has no columns; was it read with the right separator?")
        if not self._is_raw(X, fitting):
            cells = super()._features(X, fitting=fitting)
            if fitting:
                self._expect(None, cells, frames.is_frame(X))
            return cells
        self._check_names(X, fitting)
        if fitting:
            columns = survey(X, self._names())
            schema = self._first_schema(columns)
            self.n_features_in_ = len(columns)
        else:
            schema = self._schema()
        if not schema.types or len(cells := schema.read(X, self._names())) == 0:
            raise ValueError("X has 0 samples or 0 features, but at least 1 of each is needed")
        if fitting:
            self._expect(schema, cells, frames.is_frame(X))
        return cells

    def _partitions(self, X: Any, *, fitting: bool) -> Partitions:
        """The same for a Dask collection, whose cells stay where they lie."""
        from .._data.dask import Partitions, empty_like

        empty, schema = empty_like(X), None
        raw = self._is_raw(empty, fitting)
        if raw:
            self._check_names(empty, fitting)
        x = Partitions.of(
            "X", X, np.empty(empty.shape) if raw else self._validated(empty, fitting, 0)
        )
        if len(x) == 0:
            raise ValueError("X has 0 samples, but at least 1 is needed")
        if raw:
            schema = self._first_schema(x.fold(survey, add_surveys)) if fitting else self._schema()
            x.read_by(partial(schema.read, names=self._names()))
            self.n_features_in_ = len(schema.types)
        else:
            x.convert = _partition_as_matrix
        if fitting:
            self._expect(schema, x, frames.is_frame(empty))
        return x

    def _is_raw(self, X: Any, fitting: bool) -> bool:
        return frames.is_raw(X) or not (
            fitting or self._columns is None or self._columns.schema.numeric
        )

    def _check_names(self, X: Any, fitting: bool) -> None:
        names = frames.names_of(X)
        if frames.is_frame(X) or not names:
            if not fitting:
                checks.column_names("X", names, self._names())
            if frames.is_frame(X) or isinstance(X, np.ndarray):
                validate_data(self, X, reset=fitting, skip_check_array=True)
        elif fitting and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)
        elif not self._names():
            raise ValueError("X is made of dicts, which need a model whose columns have names")

    def _first_schema(self, columns: list[Survey]) -> Schema:
        return Schema.of(columns)

    def _expect(self, schema: Schema | None, cells: Matrix, is_frame: bool) -> None:
        missing = checks.choice("missing", self.missing, ("auto", "fill", "error"))
        fills = missing == "fill" or (missing == "auto" and (is_frame or has_gaps(cells)))
        if schema is not None and not schema.numeric:
            fills = missing != "error"
        elif not fills:
            return
        schema = schema or Schema.of_numbers(cells.shape[1])
        self._columns = Columns(schema, {"gaps": np.full((1, len(schema.types)), fills * 1.0)})

    def _fit_columns(
        self, cells: Matrix, weights: NDArray[np.float64] | None, *targets: Any
    ) -> Matrix:
        """The training rows, encoded."""
        if self._columns is None:
            return cells
        schema, fills = self._columns.schema, bool(self._columns.step["gaps"].all())
        self._columns, x = fit_columns(schema, cells, self._names(), fills, weights, *targets)
        return x

    def _precision(self, x: Matrix, dtype: Any) -> np.dtype[Any]:
        """A table with text or dates has no precision of its own."""
        mixed = dtype is None and self._columns is not None and not self._columns.schema.numeric
        return checks.precision(np.float32 if mixed else dtype, x)

    def _lowered(self) -> Lowered:
        steps, dtype, outputs = super()._lowered()
        first = [] if self._columns is None else [("columns", self._columns.step)]
        return Lowered([*first, *steps], dtype, outputs)

    def _typical_row(self) -> NDArray[np.float64]:
        return super()._typical_row().view(_Encoded)

    def _try_out(self, room: int) -> None:
        super()._try_out(room)
        schema = self._schema()
        if self._columns is not None:
            self._chain.forward(self._columns.encode(np.zeros((1, len(schema.types)))))
        width = self.n_features_in_ if self._columns is None else len(self._columns.step["plan"])
        if len(schema.types) != self.n_features_in_ or self._typical_row().shape != (1, width):
            raise ValueError("its columns do not fit its steps")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing != "error"
        return tags


def _partition_as_matrix(part: Any) -> NDArray[Any]:
    checks.refuse_masked("X", part)
    return checks.numeric("X", check_array(part, ensure_all_finite=False, ensure_min_samples=0))
