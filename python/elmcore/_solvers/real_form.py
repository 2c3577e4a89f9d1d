"""Complex problems as real ones, which take twice the arithmetic of a complex solver.

A complex number becomes its two parts, side by side as NumPy holds them. With a real ``A`` that
doubles the targets. With a complex one, it doubles the rows and the columns.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data import systems
from .._data.systems import Implicit

_Product = Callable[[NDArray[Any]], NDArray[Any]]


def _pairs(values: NDArray[Any]) -> NDArray[Any]:
    """Doubles the last axis."""
    whole = np.ascontiguousarray(values, np.result_type(values, np.complex64))
    return whole.view(whole.real.dtype)


def _joined(values: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(values).view(np.result_type(values, np.complex64))


def doubled_rows(values: NDArray[Any]) -> NDArray[Any]:
    return _pairs(values.T).T


def joined_rows(values: NDArray[Any]) -> NDArray[Any]:
    """Joins pairs of real rows, along the last axis but one, into complex rows."""
    return np.ascontiguousarray(_joined(values.swapaxes(-1, -2)).swapaxes(-1, -2))


def doubled_matrix(a: NDArray[Any]) -> NDArray[Any]:
    """Each number x + iy becomes the block [[x, −y], [y, x]]."""
    blocks = np.empty((len(a), 2, a.shape[1]), np.result_type(a, np.complex64))
    np.conjugate(a, out=blocks[:, 0])
    np.multiply(blocks[:, 0], 1j, out=blocks[:, 1])
    return _pairs(blocks).reshape(2 * len(a), -1)


def _doubled_columns(rows: int, starts: Any, indices: Any, values: Any) -> tuple[Any, ...]:
    counts = np.diff(starts)
    if rows >= 2**30:
        raise ValueError(f"a complex sparse A must have fewer than 2**30 rows; got {rows}")
    if counts.min() < 0 or not 0 <= indices.min(initial=0) <= indices.max(initial=0) < rows:
        raise ValueError("A is not a valid sparse matrix: its indices are out of range")
    indices, values = indices[: starts[-1]], values[: starts[-1]]
    if not (finite := np.isfinite(values)).all():
        at = int(finite.argmin())
        systems.refuse("A", values[at], indices[at], np.searchsorted(starts, at, "right") - 1)
    first = np.arange(len(values)) + np.repeat(starts[:-1], counts)
    second = first + np.repeat(counts, counts)
    numbers, places = np.empty(2 * len(values), complex), np.empty((2 * len(values), 2), np.int32)
    numbers[first], numbers[second] = values, 1j * values
    places[first] = places[second] = 2 * indices[:, None] + np.arange(2, dtype=np.int32)
    return 2 * rows, np.r_[0, np.cumsum(np.repeat(2 * counts, 2))], places.ravel(), _pairs(numbers)


def _products(a: Implicit) -> tuple[_Product, _Product]:
    if callable(a.parts[3]):
        return a.parts[2], a.parts[3]
    from scipy.sparse import csc_array

    columns = csc_array(a.parts[:0:-1], a.shape)
    adjoint = columns.conj().T
    return lambda x: (columns @ x.T).T, lambda y: (adjoint @ y.T).T


class RealForm:
    """``a``, ``b``, ``weights`` and ``intercept`` are those of the real problem.

    One real constant cannot stand for a complex one, so a complex ``A`` is centred here.
    """

    def __init__(self, a: Any, b: NDArray[Any], weights: Any, intercept: bool) -> None:
        self.doubles = a.dtype.kind == "c"
        self._means: tuple[Any, Any] | None = None
        systems.require_finite("B", b)
        if not self.doubles:
            self.a, self.b, self.weights, self.intercept = a, _pairs(b), weights, intercept
            return
        shares = np.ones(len(b)) if weights is None else weights / weights.max()
        shares /= shares.sum()
        shape = 2 * a.shape[0], 2 * a.shape[1]
        if isinstance(a, np.ndarray):
            systems.require_finite("A", a)
            row = a[shares.argmax()].astype(complex)  # so that a constant column becomes zero
            means = row + shares @ (a - row) if intercept else None
            self.a = doubled_matrix(a if means is None else a - means)
        else:
            parts = None if callable(a.parts[3]) else _doubled_columns(*a.parts)
            if parts is None or intercept:
                times, adjoint = _products(a)
                means = adjoint(shares[None].astype(complex))[0].conj() if intercept else None
                parts = (*shape, *self._centred(times, adjoint, means))
            self.a = Implicit(shape, np.dtype(np.float64), parts)
        if intercept:
            self._means = means, shares @ b
            b = b - self._means[1]
        self.b, self.intercept = doubled_rows(b), False
        self.weights = None if weights is None else weights.repeat(2)

    @staticmethod
    def _centred(times: _Product, adjoint: _Product, means: Any) -> tuple[_Product, _Product]:
        def forward(rows: NDArray[Any]) -> NDArray[Any]:
            x = _joined(rows)
            return _pairs(times(x) if means is None else times(x) - (x @ means)[:, None])

        def back(rows: NDArray[Any]) -> NDArray[Any]:
            y = _joined(rows)
            x = adjoint(y)
            return _pairs(x if means is None else x - y.sum(axis=1)[:, None] * means.conj())

        return forward, back

    def real_x(self, x: NDArray[Any]) -> NDArray[Any]:
        return doubled_rows(x) if self.doubles else _pairs(x)

    def answer(self, x: NDArray[Any], intercept: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Converts the real problem's solution back. The targets are along the last axis."""
        if not self.doubles:
            return _joined(x), _joined(intercept)
        x = joined_rows(x)
        return x, intercept + 0j if self._means is None else self._means[1] - self._means[0] @ x
