"""Checks the arguments of ``fit`` and ``partial_fit``."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data import checks
from .._data.blocks import PAGE_ROWS, Blocks, Matrix, computed, is_dask, is_stored
from .._data.class_weights import weigh_rows
from .._data.labels import encode_groups
from .._data.targets import Targets
from .inputs import Reader


@dataclass(frozen=True, slots=True)
class Chunk:
    """The checked arguments of one call, with the reader and the targets that encode them."""

    source: Any  # X, as it was given
    reader: Reader
    x: Matrix  # cells
    weights: NDArray[np.float64] | None
    targets: Targets | None = None
    y: Matrix | None = None
    groups: NDArray[np.int64] | None = None


def is_lazy(model: Any, X: Any) -> bool:
    return type(X) is not np.ndarray and model._takes_dask and is_dask(X)


def _paged(y: Any, x: Any, lazy: bool) -> Any:
    """``y`` as it was given, or as Blocks that have yet to be converted."""
    if type(y) is np.ndarray and y.size <= PAGE_ROWS and not lazy:
        return y
    y = y if lazy else computed(y)
    checks.refuse_masked("y", y)
    if lazy:
        return x.alongside(y if is_dask(y) else np.atleast_1d(y))
    # Sorting labels all at once would take memory in proportion to the rows.
    long = isinstance(y, np.ndarray) and y.shape[:1] > (PAGE_ROWS,)
    return Blocks(y) if long or (is_stored(y) and len(y.shape) > 0) else y


def read_chunk(
    model: Any, X: Any, y: Any, sample_weight: Any, groups: Any = None, declared: Any = None
) -> Chunk:
    """Checks and parses the arguments. An unfitted model records the columns' number and names."""
    first, lazy, streaming = not model._is_fitted(), is_lazy(model, X), model._opens_stream
    if model._task is not None:
        checks.require_y(model, y)
    if first:
        reader, x = Reader.of(model, X, lazy=lazy, streaming=streaming)
    else:
        reader = model._reader.with_types(model, X) if streaming else model._reader
        x = reader.cells(model, X, lazy)
    if model._task is None:
        return Chunk(X, reader, x, checks.row_weights(sample_weight, len(x), idle=not first))

    y = _paged(y, x, lazy)
    if not first:
        targets, numbers = model._targets.more(y, declared)
    # A model from empty_copy replaces its classes by those of its first chunk.
    if first or (targets.exclusive is not None and model._stream.native.is_empty()):
        targets, numbers = Targets.of(y, model._task == "classify")
        if declared is not None and targets.exclusive is not None:
            targets, numbers = targets.more(y, declared)
        if targets.kind == 1 and first and not streaming:
            raise ValueError("y has only 1 class, but at least 2 are needed")
    checks.same_rows(len(x), len(numbers))
    weights = checks.row_weights(sample_weight, len(x), idle=not first)
    if (given := model.class_weight) is not None:
        complete = first and not streaming
        weights = weigh_rows(given, targets.exclusive, numbers, weights, complete=complete)
        if first and not weights.any():
            raise ValueError("class_weight leaves no row with a positive weight")
    return Chunk(X, reader, x, weights, targets, numbers, encode_groups(groups, len(x)))
