"""Dask arrays and DataFrames: the core's sums are taken on each partition, and added by a tree.

Every task is a pure function of its partition, so Dask can run it again if a worker dies.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, TypeAlias

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core
from . import checks
from .blocks import Blocks, Convert, is_dask

_Weights: TypeAlias = NDArray[np.float64] | None
_Pair: TypeAlias = tuple[NDArray[Any], NDArray[Any]]


def empty_like(collection: Any) -> Any:
    """A NumPy or pandas object of the same columns and types, and no rows."""
    if not isinstance(collection, da.Array):
        return collection._meta
    if math.isnan(math.prod(collection.shape[1:])):
        collection = collection.copy().compute_chunk_sizes()
    return np.empty((0, *collection.shape[1:]), collection.dtype)


def _split(collection: Any) -> tuple[list[Any], list[float]]:
    """Delayed blocks of whole rows, and their lengths, which are NaN where they are unknown."""
    if not isinstance(collection, da.Array):
        parts = collection.to_delayed()
        return parts, [math.nan] * len(parts)
    if collection.ndim > 1:
        collection = collection.rechunk({1: -1})
    return list(collection.to_delayed().ravel()), list(collection.chunks[0])


def _tree(parts: Sequence[Any], combine: Callable[[Any, Any], Any]) -> Any:
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=False)
        parts = [*(dask.delayed(combine)(*pair) for pair in pairs), *parts[len(parts) // 2 * 2 :]]
    return parts[0].compute()


def _whole(value: Any) -> Any:
    """One task that all partitions share, in place of a copy in each."""
    return dask.delayed(value, traverse=False)


class Partitions(Blocks):
    """Blocks whose pages are computed by Dask."""

    targets: Partitions | None = None  # with the same partitions
    owner: Any = None  # a cluster drops what was persisted once its collection is gone

    def __init__(self, name: str, parts: Sequence[Any], lengths: Sequence[int], empty: Any) -> None:
        self.name = name
        self.parts = [part for part, length in zip(parts, lengths, strict=True) if length]
        self.starts = np.cumsum([0, *filter(None, lengths)])
        self.source = SimpleNamespace(shape=(sum(lengths), *empty.shape[1:]), dtype=empty.dtype)
        self.convert = np.asarray

    @classmethod
    def of(cls, name: str, collection: Any, empty: NDArray[Any]) -> Partitions:
        parts, lengths = _split(collection)
        if math.isnan(sum(lengths)):
            lengths = dask.compute(*map(dask.delayed(len), parts))
        partitions = cls(name, parts, [int(length) for length in lengths], empty)
        partitions.owner = collection
        return partitions

    def alongside(self, y: Any) -> Partitions:
        """``y``, a Dask collection or an array, cut where these partitions are."""
        given = Partitions.of("y", y, np.asarray(empty_like(y))) if is_dask(y) else y
        checks.same_rows(len(self), len(given))
        spans = pairwise(self.starts.tolist())
        if isinstance(given, Partitions):
            parts, empty = [given._span(*span) for span in spans], given.source
        else:
            parts, empty = [_whole(given[start:stop]) for start, stop in spans], given
        self.targets = Partitions("y", parts, np.diff(self.starts).tolist(), empty)
        self.targets.owner = y
        return self.targets

    def _span(self, start: int, stop: int) -> Any:
        first, last = np.searchsorted(self.starts, [start, stop - 1], "right") - 1
        cut = slice(start - self.starts[first], stop - self.starts[first])
        return dask.delayed(_joined)(self.parts[first : last + 1], cut)

    def _converted(self, index: int) -> Any:
        shape = int(self.starts[index + 1] - self.starts[index]), self.shape[1]
        return dask.delayed(_convert)(self.convert, self.parts[index], self.name, shape)

    def _read(self, start: int, stop: int) -> NDArray[Any]:
        page: NDArray[Any] = self._converted(int(np.searchsorted(self.starts, start))).compute()
        return page

    def take(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        pieces = [
            dask.delayed(np.take)(self._converted(index), some - self.starts[index], 0)
            for index, some in self._by_page(rows)
        ]
        return np.concatenate(dask.compute(*pieces))

    def fold(self, summarise: Callable[..., Any], combine: Callable[[Any, Any], Any]) -> Any:
        return _tree([dask.delayed(summarise)(part) for part in self.parts], combine)

    def mapped(self, change: Convert, width: int) -> Partitions:
        shared, lengths = _whole([change]), np.diff(self.starts).tolist()
        parts = [dask.delayed(_changed)(shared, self._converted(i)) for i in range(len(lengths))]
        empty = change(np.empty((0, self.shape[1]), self.dtype))
        changed = Partitions(self.name, parts, lengths, empty)
        changed.targets, changed.owner = self.targets, self.owner
        return changed

    def read_by(self, read: Convert) -> None:
        """For partitions that become matrices of float64 only through ``read``."""
        shared = _whole([read])
        self.parts = [dask.delayed(_changed)(shared, part) for part in self.parts]

    def _shares(
        self, task: Callable[..., Any], weights: _Weights, given: Callable[[int], tuple[Any, ...]]
    ) -> list[Any]:
        """``task(rows, their weights, *given(index))`` for each partition."""
        return [
            dask.delayed(task)(
                self._converted(index),
                None if weights is None else weights[start:stop],
                *given(index),
            )
            for index, (start, stop) in enumerate(pairwise(self.starts))
        ]

    # The core calls the next three; see its header engine/host.hpp.

    def extent(self, weights: _Weights) -> Any:
        shares = self._shares(_extent, weights, lambda index: (self.name, self.starts[index]))
        return _tree(shares, _widest)

    def moments(self, native: core.Chain, weights: _Weights) -> Any:
        chain = _whole((native.steps(), native.dtype))
        return _tree(self._shares(_moments, weights, lambda _: (chain,)), _pooled)[1:]

    def equations(self, native: core.Chain, request: dict[str, Any], weights: _Weights) -> Any:
        shared = _whole((native.steps(), native.dtype)), _whole(request)
        y = self.targets if request["targets"] else None
        shares = self._shares(
            _equations, weights, lambda index: (y._converted(index) if y else None, *shared)
        )
        return _tree(shares, _added)


def _changed(shared: list[Convert], part: Any) -> NDArray[Any]:
    return shared[0](part)


def _joined(parts: Sequence[Any], cut: slice) -> NDArray[Any]:
    for part in parts:
        checks.refuse_masked("y", part)
    return np.concatenate([np.asarray(part) for part in parts])[cut]


def _convert(convert: Convert, part: Any, name: str, shape: tuple[int, int]) -> NDArray[Any]:
    rows = convert(part)
    if len(rows) != shape[0] or rows.size != math.prod(shape):
        raise ValueError(f"a partition of {name} has shape {rows.shape}, but {shape} was declared")
    return rows.reshape(shape)


def _extent(x: NDArray[Any], weights: _Weights, name: str, start: int) -> _Pair:
    try:
        return core.column_extent(x, weights, name)
    except ValueError as error:
        raise ValueError(f"{error}, in the partition that starts at row {start}") from None


def _widest(a: _Pair, b: _Pair) -> _Pair:
    return np.minimum(a[0], b[0]), np.maximum(a[1], b[1])


def _moments(x: NDArray[Any], weights: _Weights, chain: Any) -> tuple[Any, ...]:
    total = len(x) if weights is None else weights.sum()
    return (total, *core.output_moments(core.Chain(*chain), x, weights))


def _pooled(a: tuple[Any, ...], b: tuple[Any, ...]) -> tuple[Any, ...]:
    """The weight, mean and variance of two groups together."""
    if a[0] == 0 or b[0] == 0:
        return a if b[0] == 0 else b
    share, gap = b[0] / (a[0] + b[0]), b[1] - a[1]
    return a[0] + b[0], a[1] + share * gap, (1 - share) * (a[2] + share * gap**2) + share * b[2]


def _equations(
    x: NDArray[Any], weights: _Weights, y: NDArray[Any] | None, chain: Any, request: Any
) -> _Pair:
    return core.centred_equations(core.Chain(*chain), request, x, y, weights)


def _added(a: _Pair, b: _Pair) -> _Pair:
    return a[0] + b[0], a[1] + b[1]


def lazily(predict: Convert, X: Any, example: NDArray[Any]) -> Any:
    """A Dask array of ``predict`` on each partition. ``example`` is its answer for no rows."""
    shared = _whole([predict])
    blocks = [
        da.from_delayed(
            dask.delayed(_predict)(shared, part, example), (rows, *example.shape[1:]), meta=example
        )
        for part, rows in zip(*_split(X), strict=True)
    ]
    return da.concatenate(blocks)


def _predict(shared: list[Convert], part: Any, example: NDArray[Any]) -> NDArray[Any]:
    return _changed(shared, part) if len(part) else example
