"""Arrays that the core reads a page at a time, such as HDF5 and Zarr ones."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from operator import or_
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Convert: TypeAlias = Callable[[Any], NDArray[Any]]

PAGE_ROWS = 2**16
_PAGE_NUMBERS = 2**20
# A page spans whole chunks of the file up to this size. Taller chunks are decoded more than once.
_MOST_PAGE_NUMBERS = 2**23


def is_dask(value: object) -> bool:
    return type(value).__module__.startswith("dask")


def is_torch(value: object, kind: str = "Tensor") -> bool:
    """Whether this is a PyTorch object of that kind. It does not import PyTorch."""
    return isinstance(value, getattr(sys.modules.get("torch"), kind, ()))


def computed(value: Any) -> Any:
    """Brings a Dask collection or a tensor into this process's memory. Leaves anything else."""
    if is_torch(value):
        narrow = value.is_floating_point() and value.itemsize < 4  # NumPy has no bfloat16
        return (value.float() if narrow else value).numpy(force=True)
    return value.compute() if is_dask(value) else value


def in_one_order(*values: Any) -> tuple[Any, ...]:
    """Pins the row order of Dask arguments, so that X and y match in every pass."""
    if not (lazy := [*filter(is_dask, values)]):
        return values
    from .dask_order import pinned

    return pinned(values, lazy)


def is_stored(value: object) -> bool:
    """Whether this is an array that reads only the slice that is asked for."""
    has_dtype = isinstance(getattr(value, "dtype", None), np.dtype)
    return has_dtype and hasattr(value, "chunks") and not is_dask(value)


class Blocks:
    """A matrix in pages of whole rows, each of which ``convert`` makes readable for the core."""

    def __init__(self, source: Any, convert: Convert = np.asarray) -> None:
        self.source, self.convert = source, convert
        self.starts = self._cut()

    def _cut(self) -> NDArray[np.int64]:
        """The first row of each page, and the end."""
        rows, width = len(self), max(self.shape[1], 1)
        height = min(max(_PAGE_NUMBERS // width, 1), PAGE_ROWS)
        chunk = (getattr(self.source, "chunks", None) or (1,))[0]
        if isinstance(chunk, int):
            height = min(math.ceil(height / chunk) * chunk, max(_MOST_PAGE_NUMBERS // width, 1))
        return np.append(np.arange(0, rows, height), rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), math.prod(self.source.shape[1:])

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.convert(np.empty((0, *self.source.shape[1:]), self.source.dtype)).dtype

    def __len__(self) -> int:
        return int(self.source.shape[0])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.take(np.arange(len(self))), dtype)

    def _read(self, start: int, stop: int) -> NDArray[Any]:
        rows = self.convert(self.source[int(start) : int(stop)])
        if len(rows) != stop - start:
            raise ValueError("X or y changed its shape while it was being read")
        return rows.reshape(len(rows), -1)

    def page(self, row: int) -> tuple[int, NDArray[Any]]:
        """The index of the first row of the page that holds this row, and that page."""
        index = int(np.searchsorted(self.starts, row, "right")) - 1
        return int(self.starts[index]), self._read(self.starts[index], self.starts[index + 1])

    def take(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        """Reads these rows, whose indices must be in ascending order."""
        return np.concatenate(
            [self._read(some[0], some[-1] + 1)[some - some[0]] for _, some in self._by_page(rows)]
        )

    def _by_page(self, rows: NDArray[np.int64]) -> Iterator[tuple[int, NDArray[np.int64]]]:
        groups = np.split(rows, np.searchsorted(rows, self.starts[1:-1]))
        return ((index, some) for index, some in enumerate(groups) if len(some))

    def has_gaps(self) -> bool:
        return bool(self.fold(_has_nan, or_))

    def mapped(self, change: Convert, width: int) -> Blocks:
        """A lazy view that applies ``change`` to each page, giving ``width`` columns."""
        return _MappedRows(self, change, width)

    def fold(self, summarise: Convert, combine: Callable[[Any, Any], Any]) -> Any:
        """Summarises each page, before any conversion, and combines the summaries."""
        total = None
        for start, stop in zip(self.starts.tolist(), self.starts[1:].tolist(), strict=False):
            summary = summarise(self.source[start:stop])
            total = summary if total is None else combine(total, summary)
        return total


def _has_nan(page: Any) -> Any:
    page = page if is_torch(page) else np.asarray(page)
    return (page != page).any()


class _MappedRows(Blocks):
    def __init__(self, rows: Blocks, change: Convert, width: int) -> None:
        self._rows, self._change = rows, change
        dtype = change(np.empty((0, rows.shape[1]), rows.dtype)).dtype
        super().__init__(SimpleNamespace(shape=(len(rows), width), dtype=dtype))

    def _read(self, start: int, stop: int) -> NDArray[Any]:
        try:
            return self._change(self._rows.take(np.arange(start, stop)))
        except ValueError as error:
            raise ValueError(f"{error}, in the page that starts at row {start}") from None


class TensorRows(Blocks):
    """A PyTorch matrix, of which only the rows that are asked for leave its device."""

    def __init__(self, source: Any, convert: Convert = computed) -> None:
        super().__init__(source.detach(), convert)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.convert(self.source[:0]).dtype

    def take(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        return self.convert(self.source[rows.tolist()])


Matrix: TypeAlias = NDArray[Any] | Blocks


def head(matrix: Matrix, rows: int) -> NDArray[Any]:
    return matrix.take(np.arange(rows)) if isinstance(matrix, Blocks) else matrix[:rows]
