"""The two sides of a least-squares problem, as the solvers take them."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import checks
from .blocks import computed, is_torch

_Reader: TypeAlias = Callable[[str, Any], Any]


class ConvergenceWarning(UserWarning):
    """A solver stopped before it could confirm that it had reached the optimum.

    Examples
    --------
    >>> import warnings
    >>> from elmcore.solvers import ConvergenceWarning, fista
    >>> with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
    ...     fista([[1, 0.9], [0.9, 1]], [1, 2], l1=0.01, max_iter=2).converged
    False
    """

    __module__ = "elmcore.solvers"


def warn(message: str, depth: int = 1) -> None:
    """``depth`` counts the frames up to the public function."""
    warnings.warn(message, ConvergenceWarning, stacklevel=2 + depth)


class Implicit(NamedTuple):
    """A sparse matrix or an operator."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    parts: tuple[Any, ...]  # for the core


def numeric(name: str, value: Any) -> NDArray[Any]:
    """As ``checks.numeric``, but complex numbers pass too."""
    if type(value) is np.ndarray and value.dtype in checks.READ_IN_PLACE:
        return value
    try:
        return checks.numeric(name, value)
    except ValueError as error:
        checks.refuse_masked(name, value)
        try:
            array = np.asarray(computed(value))
        except (TypeError, ValueError):
            raise error from None
        if array.dtype.kind != "c":
            raise
    return array.astype(np.complex64 if array.itemsize == 8 else np.complex128, copy=False)


def numeric_or_tensor(name: str, value: Any) -> Any:
    if type(value) is np.ndarray or not is_torch(value):
        return numeric(name, value)
    return checks.numeric_or_tensor(name, value)


def refuse(name: str, value: Any, row: Any, column: Any) -> NoReturn:
    """Raises the error for a number that is not finite, worded as the core words it."""
    kind = "NaN" if np.isnan(value) else "infinity"
    raise ValueError(f"{name} contains {kind} at row {row}, column {column}")


def require_finite(name: str, values: NDArray[Any]) -> None:
    """Checks for NaN and infinity, in a matrix that the core will not see in this form."""
    if not (finite := np.isfinite(values)).all():
        place = np.unravel_index(finite.argmin(), values.shape)
        refuse(name, values[place], *place)


def _wide(dtype: np.dtype[Any]) -> type:
    return np.complex128 if dtype.kind == "c" else np.float64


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
        np.ascontiguousarray(numeric("A", columns.data), _wide(columns.dtype)),
    )


def _on_rows(
    of_vector: Callable[[Any], Any], of_matrix: Callable[[Any], Any], dtype: np.dtype[Any]
) -> Callable[[Any], Any]:
    def product(rows: NDArray[Any]) -> NDArray[Any]:
        try:
            found = of_vector(rows[0]) if len(rows) == 1 else np.transpose(of_matrix(rows.T))
        except NotImplementedError as error:
            raise TypeError("A must have its transpose too: give it an rmatvec") from error
        if (found := numeric("A's product", found)).dtype.kind == "c" != dtype.kind:
            raise ValueError(f"A gave complex numbers, but its dtype is {dtype}")
        return np.ascontiguousarray(found, _wide(dtype)).reshape(len(rows), -1)

    return product


def matrix(A: Any, read: _Reader = numeric, *, implicit: bool = False) -> Any:
    """With ``implicit``, a sparse matrix or a ``LinearOperator`` comes back as an Implicit."""
    is_implicit = (
        implicit and type(A) is not np.ndarray and (hasattr(A, "tocsc") or hasattr(A, "rmatvec"))
    )
    a = A if is_implicit else read("A", A)
    if len(a.shape) != 2 or 0 in a.shape:
        raise ValueError(f"A must be a matrix of at least one row and column; got shape {a.shape}")
    if not is_implicit:
        return a
    dtype = numeric("A", np.empty(0, a.dtype)).dtype
    if hasattr(a, "tocsc"):
        return Implicit(a.shape, dtype, _compressed_columns(a))
    products = _on_rows(a.matvec, a.matmat, dtype), _on_rows(a.rmatvec, a.rmatmat, dtype)
    return Implicit(a.shape, dtype, (*a.shape, *products))


def for_the_core(a: Any) -> Any:
    return a.parts if isinstance(a, Implicit) else a


def right_side(B: Any, a: Any, read: _Reader = numeric) -> Any:
    b = read("B", B)
    if b.ndim not in (1, 2) or 0 in b.shape:
        raise ValueError(f"B must be a vector or matrix that is not empty; got shape {b.shape}")
    if len(b) != a.shape[0]:
        raise ValueError(f"A has {a.shape[0]} rows, but B has {len(b)}")
    return b


def penalties(name: str, values: Any, count: int | None = None) -> NDArray[np.float64]:
    found = np.array(checks.numeric(name, values), np.float64)
    if found.ndim != 1 or len(found) == 0 or count not in (None, len(found)):
        wanted = (
            "a vector that is not empty" if count is None else f"one for each of {count} columns"
        )
        raise ValueError(f"{name} must be {wanted}; got shape {found.shape}")
    checks.number(f"each of {name}", float(found.min()))
    checks.number(f"each of {name}", float(found.max()))
    return found


def columns(values: NDArray[Any]) -> NDArray[Any]:
    return values[:, None] if values.ndim == 1 else values


def on_host(*sides: Any) -> bool:
    return all(isinstance(side, np.ndarray | Implicit) for side in sides)


def is_complex(*sides: Any) -> bool:
    return any(getattr(side.dtype, "kind", "") == "c" for side in sides)


def precision(dtype: DTypeLike | None, *sides: Any) -> np.dtype[Any]:
    """A real dtype, for complex sides too. Only those may ask for a complex one."""
    if is_complex(*sides):
        if not on_host(*sides):
            raise TypeError("A and B must both be real if one is a tensor")
        sides = tuple(np.empty(0, side.dtype).real for side in sides)
        with suppress(TypeError):
            dtype = None if dtype is None else np.empty(0, dtype).real.dtype
    return checks.precision(
        dtype, *(side if on_host(side) else checks.numeric("A", side[:0]) for side in sides)
    )


def narrowed(x: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """``x`` in that precision, and complex if it was."""
    if x.dtype == dtype:
        return x
    if dtype == np.float32 and np.abs(x).max() > np.finfo(np.float32).max:
        raise OverflowError("the solution is too large for float32")
    return x.astype(np.result_type(dtype, np.complex64) if is_complex(x) else dtype, copy=False)
