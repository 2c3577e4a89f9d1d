"""Least squares, with and without penalties. Needs neither SciPy nor scikit-learn.

float32 input, and integers of up to 16 bits, compute in float32; anything else in float64.
The ``dtype`` argument overrides that. Input is never written to.

If ``A`` or ``B`` is a PyTorch tensor, :func:`ridge` and :func:`fista` work in float64 on its
device, and give a tensor there.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _elmcore as _core
from ._data import checks as _checks
from ._online_ridge import OnlineRidge

__all__ = [
    "ConvergenceWarning",
    "FistaResult",
    "OnlineRidge",
    "RidgePath",
    "fista",
    "pinv",
    "ridge",
    "ridge_path",
]


_Reader: TypeAlias = Callable[[str, Any], Any]


class ConvergenceWarning(UserWarning):
    """A solver stopped before it could show that it had reached the answer."""


@dataclass(frozen=True, eq=False, kw_only=True)
class FistaResult:
    """What :func:`fista` found.

    Attributes
    ----------
    x : ndarray of shape (n,) or (n, k)
        The solution.
    n_iter : int
        Iterations taken by the slowest column.
    converged : bool
        Whether every column met the tolerance.
    objective : float
        The objective at ``x``, summed over its columns.
    """

    x: NDArray[Any]
    n_iter: int
    converged: bool
    objective: float


@dataclass(frozen=True, eq=False, kw_only=True)
class RidgePath:
    """What :func:`ridge_path` found. The first axis of each array is that of ``alphas``.

    Attributes
    ----------
    alphas : ndarray of shape (n_alphas,)
    x : ndarray of shape (n_alphas, n) or (n_alphas, n, k)
        The solutions.
    intercept : ndarray of shape (n_alphas,) or (n_alphas, k)
        Zero without ``fit_intercept``.
    loo_mse : ndarray of shape (n_alphas,)
        The squared error on each row of a fit on all others, as a weighted mean over the rows and
        the columns of ``B``.
    """

    alphas: NDArray[np.float64]
    x: NDArray[Any]
    intercept: NDArray[Any]
    loo_mse: NDArray[np.float64]

    @property
    def best(self) -> int:
        """The place of the least ``loo_mse``."""
        return int(self.loo_mse.argmin())


def _matrix(A: ArrayLike, read: _Reader = _checks.numeric) -> Any:
    a = read("A", A)
    if a.ndim != 2 or 0 in a.shape:
        raise ValueError(f"A must be a matrix of at least one row and column; got shape {a.shape}")
    return a


def _right_side(B: ArrayLike, a: NDArray[Any], read: _Reader = _checks.numeric) -> Any:
    b = read("B", B)
    if b.ndim not in (1, 2) or 0 in b.shape:
        raise ValueError(f"B must be a vector or matrix that is not empty; got shape {b.shape}")
    if len(b) != len(a):
        raise ValueError(f"A has {len(a)} rows, but B has {len(b)}")
    return b


def _columns(values: NDArray[Any]) -> NDArray[Any]:
    return values[:, None] if values.ndim == 1 else values


def _engine(a: Any, b: Any, dtype: DTypeLike | None) -> tuple[Any, np.dtype[Any]]:
    """What solves for these, and the precision of its result."""
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return _core, _checks.precision(dtype, a, b)
    from ._backends import solvers

    return solvers, _checks.precision(
        dtype, _checks.numeric("A", a[:0]), _checks.numeric("B", b[:0])
    )


def ridge(
    A: ArrayLike,
    B: ArrayLike,
    alpha: float,
    *,
    sample_weight: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
) -> NDArray[Any]:
    """Minimise ``‖AX − B‖² + alpha·‖X‖²``, at any shape, rank and condition number.

    Parameters
    ----------
    A : array-like of shape (m, n)
    B : array-like of shape (m,) or (m, k)
    alpha : float
        The penalty, used exactly as given. 0 gives the least-squares solution of least norm.
    sample_weight : array-like of shape (m,), optional
        A factor on each row's squared error.
    dtype : {float32, float64}, optional
        The precision of the result.

    Returns
    -------
    X : ndarray of shape (n,) or (n, k)

    Examples
    --------
    >>> ridge([[1, 0], [0, 1], [1, 1]], [1, 2, 3], alpha=0).round(6)
    array([1., 2.])
    """
    a = _matrix(A, _checks.numeric_or_tensor)
    b = _right_side(B, a, _checks.numeric_or_tensor)
    weights = _checks.row_weights(sample_weight, len(a))
    engine, precision = _engine(a, b, dtype)
    x: NDArray[Any] = engine.ridge(
        a, _columns(b), _checks.number("alpha", alpha), weights, precision
    )
    return x.reshape(a.shape[1:] + b.shape[1:])


def ridge_path(
    A: ArrayLike,
    B: ArrayLike,
    alphas: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    fit_intercept: bool = False,
    dtype: DTypeLike | None = None,
) -> RidgePath:
    """Solve :func:`ridge` for many penalties at once, each with its exact leave-one-out error.

    Parameters
    ----------
    A : array-like of shape (m, n)
    B : array-like of shape (m,) or (m, k)
    alphas : array-like of shape (n_alphas,)
        In any order. 0 gives the least-squares solution of least norm.
    sample_weight : array-like of shape (m,), optional
        A factor on each row's squared error. A row is left out with all its weight.
    fit_intercept : bool, default=False
        Also fit a constant, free of penalty.
    dtype : {float32, float64}, optional
        The precision of the solutions. The work is always in float64.

    Returns
    -------
    RidgePath

    Examples
    --------
    >>> path = ridge_path([[1], [2], [3]], [1, 3, 2], [0, 1, 100])
    >>> path.loo_mse.round(2), path.x[path.best].round(2)
    (array([2.47, 1.75, 4.1 ]), array([0.87]))
    """
    a = _matrix(A)
    b = _right_side(B, a)
    penalties = np.array(_checks.numeric("alphas", alphas), np.float64)
    if penalties.ndim != 1 or len(penalties) == 0:
        raise ValueError(f"alphas must be a vector that is not empty; got shape {penalties.shape}")
    precision = _checks.precision(dtype, a, b)
    x, intercept, errors = _core.ridge_path(
        a,
        _columns(b),
        [_checks.number("each of alphas", alpha) for alpha in penalties.tolist()],
        _checks.row_weights(sample_weight, len(a)),
        _checks.flag("fit_intercept", fit_intercept),
        precision,
    )
    return RidgePath(
        alphas=penalties,
        x=x.astype(precision, copy=False).reshape(penalties.shape + a.shape[1:] + b.shape[1:]),
        intercept=intercept.astype(precision).reshape(penalties.shape + b.shape[1:]),
        loo_mse=errors,
    )


def pinv(A: ArrayLike, alpha: float = 0.0, *, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """The pseudo-inverse, or with a penalty ``(AᵀA + alpha·I)⁻¹Aᵀ``.

    Directions of ``A`` that are as small as the rounding errors of its columns, each in its own
    units, count as absent.

    Parameters
    ----------
    A : array-like of shape (m, n)
    alpha : float, default=0
    dtype : {float32, float64}, optional
        The precision of the result.

    Returns
    -------
    ndarray of shape (n, m)

    Examples
    --------
    >>> pinv([[1, 1], [1, 1]]).round(6)
    array([[0.25, 0.25],
           [0.25, 0.25]])
    """
    a = _matrix(A)
    return _core.pinv(a, _checks.number("alpha", alpha), _checks.precision(dtype, a))


def fista(
    A: ArrayLike,
    B: ArrayLike,
    l1: float,
    *,
    l2: float = 0.0,
    max_iter: int = 50_000,
    tol: float | None = None,
    x0: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
) -> FistaResult:
    """Minimise ``½‖AX − B‖² + l1·‖X‖₁ + ½·l2·‖X‖²`` by FISTA with adaptive restart.

    Parameters
    ----------
    A : array-like of shape (m, n)
    B : array-like of shape (m,) or (m, k)
        Each column is a problem of its own.
    l1 : float
        scikit-learn's ``Lasso(alpha)`` is ``l1 = alpha * m``.
    l2 : float, default=0
    max_iter : int, default=50000
    tol : float, optional
        A column is done when no optimality condition is violated by more than ``tol`` times
        the largest gradient at zero, with the columns of ``A`` taken at unit length.
        The default is 1e-8 in float64 and 1e-5 in float32. It is tightened to a small share of
        ``l1`` where that is less; the default, with ``l1=0``, to the level of rounding.
    x0 : array-like of shape (n,) or (n, k), optional
        Where to start.
    dtype : {float32, float64}, optional
        The precision of the result and of the iteration. That runs in float64 in any case, and
        with its default ``tol``, if columns of ``A`` lie far from zero beside their spread,
        or if ``l1`` is too faint for float32.

    Returns
    -------
    FistaResult

    Warns
    -----
    ConvergenceWarning
        If ``max_iter`` iterations do not meet ``tol``, or rounding hides the optimum.

    Examples
    --------
    >>> fista([[1, 0], [0, 1]], [3, 0.5], l1=1).x.round(6)
    array([2., 0.])
    """
    a = _matrix(A, _checks.numeric_or_tensor)
    b = _right_side(B, a, _checks.numeric_or_tensor)
    shape = (*a.shape[1:], *b.shape[1:])
    engine, precision = _engine(a, b, dtype)
    start = None if x0 is None else _checks.numeric("x0", x0)
    if start is not None and start.shape != shape:
        raise ValueError(f"x0 must have the solution's shape, {shape}; got {start.shape}")
    x, n_iter, converged, objective, residual, tol = engine.fista(
        a,
        _columns(b),
        _checks.number("l1", l1),
        _checks.number("l2", l2),
        _checks.count("max_iter", max_iter),
        None if tol is None else _checks.number("tol", tol),
        None if start is None else _columns(start),
        precision,
    )
    if not converged:
        cause = (
            f"at an optimality residual of {residual:.2g}, above tol={tol:.2g}; "
            "raise max_iter or tol"
            if residual > tol
            else "where rounding hides the optimum; raise l1, or centre the columns of A"
        )
        message = f"fista stopped after {n_iter} iterations {cause}"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return FistaResult(x=x.reshape(shape), n_iter=n_iter, converged=converged, objective=objective)
