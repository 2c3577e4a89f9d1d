"""The two sides of a least-squares problem, as the solvers take them."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import checks

_Reader: TypeAlias = Callable[[str, Any], Any]


class ConvergenceWarning(UserWarning):
    """A solver stopped before it could show that it had reached the answer."""

    __module__ = "elmcore.solvers"


def warn(message: str, depth: int = 1) -> None:
    """``depth`` counts the frames up to the public function."""
    warnings.warn(message, ConvergenceWarning, stacklevel=2 + depth)


class Implicit(NamedTuple):
    """A sparse matrix or an operator."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    parts: tuple[Any, ...]  # for the core


def _compressed_columns(matrix: Any) -> tuple[Any, ...]:
    if matrix.shape[0] >= 2**31:
        raise ValueError(f"a sparse A must have fewer than 2**31 rows; got {matrix.shape[0]}")
    if matrix.format in ("csr", "bsr"):  # SciPy converts these without looking at their indices
        try:
            matrix.copy().check_format()
        except ValueError as error:
            raise ValueError(f"A is not a valid sparse matrix: {error}") from error
    columns = matrix.tocsc()
    if not columns.has_canonical_format:
        columns = columns.copy()
        columns.sum_duplicates()
    indices = columns.indices
    return (
        matrix.shape[0],
        np.ascontiguousarray(columns.indptr, np.int64),
        np.ascontiguousarray(
            indices if indices.itemsize == 4 else indices.clip(-1, 2**31 - 1), np.int32
        ),
        np.ascontiguousarray(checks.numeric("A", columns.data), np.float64),
    )


def _on_rows(
    of_vector: Callable[[Any], Any], of_matrix: Callable[[Any], Any]
) -> Callable[[Any], Any]:
    def product(rows: NDArray[np.float64]) -> NDArray[np.float64]:
        try:
            found = of_vector(rows[0]) if len(rows) == 1 else np.transpose(of_matrix(rows.T))
        except NotImplementedError as error:
            raise TypeError("A must have its transpose too: give it an rmatvec") from error
        return np.ascontiguousarray(checks.numeric("A's product", found), np.float64).reshape(
            len(rows), -1
        )

    return product


def matrix(A: Any, read: _Reader = checks.numeric, *, implicit: bool = False) -> Any:
    """With ``implicit``, a sparse matrix or a ``LinearOperator`` comes back as an Implicit."""
    is_implicit = (
        implicit and type(A) is not np.ndarray and (hasattr(A, "tocsc") or hasattr(A, "rmatvec"))
    )
    a = A if is_implicit else read("A", A)
    if len(a.shape) != 2 or 0 in a.shape:
        raise ValueError(f"A must be a matrix of at least one row and column; got shape {a.shape}")
    if not is_implicit:
        return a
    dtype = checks.numeric("A", np.empty(0, a.dtype)).dtype
    if hasattr(a, "tocsc"):
        return Implicit(a.shape, dtype, _compressed_columns(a))
    return Implicit(
        a.shape, dtype, (*a.shape, _on_rows(a.matvec, a.matmat), _on_rows(a.rmatvec, a.rmatmat))
    )


def right_side(B: Any, a: Any, read: _Reader = checks.numeric) -> Any:
    b = read("B", B)
    if b.ndim not in (1, 2) or 0 in b.shape:
        raise ValueError(f"B must be a vector or matrix that is not empty; got shape {b.shape}")
    if len(b) != a.shape[0]:
        raise ValueError(f"A has {a.shape[0]} rows, but B has {len(b)}")
    return b


def columns(values: NDArray[Any]) -> NDArray[Any]:
    return values[:, None] if values.ndim == 1 else values


def on_host(*sides: Any) -> bool:
    return all(isinstance(side, np.ndarray | Implicit) for side in sides)


def precision(dtype: DTypeLike | None, *sides: Any) -> np.dtype[Any]:
    return checks.precision(
        dtype, *(side if on_host(side) else checks.numeric("A", side[:0]) for side in sides)
    )


def narrowed(x: NDArray[np.float64], dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype == np.float32 and np.abs(x).max() > np.finfo(np.float32).max:
        raise OverflowError("the solution is too large for float32")
    return x.astype(dtype, copy=False)
