"""``ridge``, ``ridge_path`` and ``pinv``."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _elmcore as core
from .._data import checks, systems
from . import real_form


class RidgeFit(NamedTuple):
    """The pair that :func:`ridge` returns with ``fit_intercept=True``.

    Attributes
    ----------
    x : ndarray of shape (n,) or (n, k)
        The solution.
    intercept : scalar or ndarray of shape (k,)
        The intercept.

    Examples
    --------
    >>> from elmcore.solvers import ridge
    >>> x, intercept = ridge([[0], [1], [2]], [5, 7, 9], alpha=0, fit_intercept=True)
    >>> x.round(6), float(intercept.round(6))
    (array([2.]), 5.0)
    """

    x: NDArray[Any]
    intercept: Any


RidgeFit.__module__ = "elmcore.solvers"


@dataclass(frozen=True, eq=False, kw_only=True)
class RidgePath:
    """The result of :func:`ridge_path`.

    With ``alpha_per_target=True``, ``x`` and ``intercept`` hold only each target's best solution,
    and so have no axis of alphas. ``loo_mse`` then has a column for each target.

    Attributes
    ----------
    alphas : ndarray of shape (n_alphas,)
        The penalties.
    x : ndarray of shape (n_alphas, n) or (n_alphas, n, k)
        The solution for each penalty.
    intercept : ndarray of shape (n_alphas,) or (n_alphas, k)
        The intercepts, which are 0 without ``fit_intercept``.
    loo_mse : ndarray of shape (n_alphas,)
        The leave-one-out mean squared error, weighted by row and averaged over the targets.

    Examples
    --------
    >>> from elmcore.solvers import ridge_path
    >>> path = ridge_path([[1], [2], [3]], [1, 3, 2], alphas=[0, 1, 100])
    >>> path.best, path.x[path.best].round(2)
    (1, array([0.87]))
    """

    __module__ = "elmcore.solvers"

    alphas: NDArray[np.float64]
    x: NDArray[Any]
    intercept: NDArray[Any]
    loo_mse: NDArray[np.float64]

    @property
    def best(self) -> Any:
        """The index of the lowest ``loo_mse``, or one for each target with ``alpha_per_target``."""
        return int(self.loo_mse.argmin()) if self.loo_mse.ndim == 1 else self.loo_mse.argmin(axis=0)


class Solution(NamedTuple):
    """Either array may be wider than the precision that was asked for."""

    x: NDArray[Any]
    intercept: NDArray[Any]
    converged: bool = True
    steps: int = 0  # of conjugate gradients, if those ran


def solve(
    a: Any,
    b: NDArray[Any],
    alpha: float,
    weights: NDArray[np.float64] | None,
    intercept: bool,
    precision: np.dtype[Any],
    tol: float = 1e-12,
    max_iter: int = 0,
) -> Solution:
    """For checked arguments on the host, and a matrix ``b``. The last two are for iterations."""
    if systems.is_complex(a, b):
        form = real_form.RealForm(a, b, weights, intercept)
        found = solve(form.a, form.b, alpha, form.weights, form.intercept, precision, tol, max_iter)
        x, constant = form.answer(found.x, found.intercept)
        return found._replace(x=x, intercept=constant)
    if isinstance(a, np.ndarray):
        x, constant = core.ridge(a, b, alpha, weights, intercept, precision)
        return Solution(x, constant[0])
    x, constant, converged, steps = core.sparse_ridge(
        a.parts, b, alpha, weights, intercept, tol, max_iter
    )
    return Solution(x, constant[0], converged, steps)


@overload
def ridge(
    A: ArrayLike,
    B: ArrayLike,
    alpha: float,
    fit_intercept: Literal[False] = False,
    sample_weight: ArrayLike | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> NDArray[Any]: ...
@overload
def ridge(
    A: ArrayLike,
    B: ArrayLike,
    alpha: float,
    fit_intercept: Literal[True],
    sample_weight: ArrayLike | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> RidgeFit: ...
def ridge(
    A: ArrayLike,
    B: ArrayLike,
    alpha: float,
    fit_intercept: bool = False,
    sample_weight: ArrayLike | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Any:
    """Solve ridge regression or ordinary least squares.

    This finds the ``X`` that minimises ``‖AX − B‖² + alpha·‖X‖²``. ``A`` may have any shape, rank
    and condition number.

    Parameters
    ----------
    A : array-like, sparse matrix or LinearOperator of shape (m, n)
        The design matrix, real or complex. It is never converted to a dense one. An operator must
        also provide ``rmatvec``.
    B : array-like of shape (m,) or (m, k)
        The right-hand side, real or complex, with a column for each target.
    alpha : float
        The penalty, which is used exactly as given. 0 gives the least-squares solution of minimum
        norm.
    fit_intercept : bool, default=False
        Whether to also fit an intercept, which is not penalised.
    sample_weight : array-like of shape (m,), default=None
        The weight of each row's squared error.
    dtype : {"float32", "float64"} or None, default=None
        The precision of the result. None follows the input.

    Returns
    -------
    X : ndarray of shape (n,) or (n, k)
        The solution. With ``fit_intercept=True``, the result is instead a :class:`RidgeFit`, which
        is the pair of the solution and the intercept.

    Warns
    -----
    ConvergenceWarning
        If an operator or a large sparse matrix is too ill-conditioned for conjugate gradients.

    Examples
    --------
    >>> from elmcore.solvers import ridge
    >>> ridge([[1, 0], [0, 1], [1, 1]], [1, 2, 3], alpha=0).round(6)
    array([1., 2.])
    """
    a = systems.matrix(A, systems.numeric_or_tensor, implicit=True)
    implicit = type(a) is systems.Implicit
    b = systems.right_side(B, a, systems.numeric if implicit else systems.numeric_or_tensor)
    alpha, weights = checks.number("alpha", alpha), checks.row_weights(sample_weight, len(b))
    centres, precision = checks.flag("fit_intercept", fit_intercept), systems.precision(dtype, a, b)
    if systems.on_host(a, b):
        found = solve(a, systems.columns(b), alpha, weights, centres, precision)
        x, intercept = (systems.narrowed(each, precision) for each in found[:2])
        if not found.converged:
            systems.warn("ridge has not converged, as A is ill-conditioned; raise alpha")
    else:
        from .._backends import solvers as backend

        if centres:  # which only the host has
            sides = checks.numeric("A", a), systems.columns(checks.numeric("B", b))
            found = solve(*sides, alpha, weights, True, precision)
            x, intercept = (
                backend.beside(a, b, systems.narrowed(each, precision)) for each in found[:2]
            )
        else:
            x = backend.ridge(a, systems.columns(b), alpha, weights, precision)
    x = x.reshape(a.shape[1:] + b.shape[1:])
    return RidgeFit(x, intercept.reshape(b.shape[1:])[()]) if centres else x


def solve_path(
    a: Any,
    b: NDArray[Any],
    alphas: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    intercept: bool,
    precision: np.dtype[Any],
    keep: Literal["all", "best", "each"],
    residuals: bool = False,
) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.float64], NDArray[np.float64]]:
    """Solutions, intercepts, errors and residuals, as in ``ridge_path.hpp``, with targets last."""
    x, intercepts, errors, left = core.ridge_path(
        systems.for_the_core(a), b, alphas.tolist(), weights, intercept, precision, keep, residuals
    )
    return (
        x.reshape(-1, a.shape[1], b.shape[1]),
        intercepts,
        errors,
        left.reshape(len(alphas), -1, b.shape[1]),
    )


def ridge_path(
    A: ArrayLike,
    B: ArrayLike,
    alphas: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    fit_intercept: bool = False,
    alpha_per_target: bool = False,
    dtype: DTypeLike | None = None,
) -> RidgePath:
    """Solve ridge regression for many penalties, each with its exact leave-one-out error.

    Parameters
    ----------
    A : array-like or sparse matrix of shape (m, n)
        The design matrix, which must be real.
    B : array-like of shape (m,) or (m, k)
        The right-hand side, which must be real, with a column for each target.
    alphas : array-like of shape (n_alphas,)
        The penalties, in any order. 0 gives the least-squares solution of minimum norm.
    sample_weight : array-like of shape (m,), default=None
        The weight of each row's squared error. Leaving a row out removes all of its weight.
    fit_intercept : bool, default=False
        Whether to also fit an intercept, which is not penalised.
    alpha_per_target : bool, default=False
        Whether to keep only the best solution for each column of ``B``. The chosen penalties are
        ``path.alphas[path.best]``. Apart from the result, memory then does not grow with the number
        of targets.
    dtype : {"float32", "float64"} or None, default=None
        The precision of the result. None follows the input. The computation is always in float64.

    Returns
    -------
    path : RidgePath
        The solutions and their errors.

    Examples
    --------
    >>> from elmcore.solvers import ridge_path
    >>> path = ridge_path([[1], [2], [3]], [1, 3, 2], alphas=[0, 1, 100])
    >>> path.loo_mse.round(2)
    array([2.47, 1.75, 4.1 ])
    """
    a = systems.matrix(A, implicit=True)
    if isinstance(a, systems.Implicit) and callable(a.parts[3]):
        raise TypeError(
            "A must be a dense or sparse matrix: an operator has no leave-one-out error"
        )
    b = systems.right_side(B, a)
    if systems.is_complex(a, b):
        raise ValueError("A and B must hold real numbers for ridge_path; ridge takes complex ones")
    grid, each = (
        systems.penalties("alphas", alphas),
        checks.flag("alpha_per_target", alpha_per_target),
    )
    precision = systems.precision(dtype, a, b)
    x, intercept, errors, _ = solve_path(
        a,
        systems.columns(b),
        grid,
        checks.row_weights(sample_weight, len(b)),
        checks.flag("fit_intercept", fit_intercept),
        precision,
        "each" if each else "all",
    )
    first = () if each else grid.shape
    return RidgePath(
        alphas=grid,
        x=x.astype(precision, copy=False).reshape(first + a.shape[1:] + b.shape[1:]),
        intercept=intercept.astype(precision).reshape(first + b.shape[1:]),
        loo_mse=errors.reshape(grid.shape + b.shape[1:]) if each else errors.mean(axis=1),
    )


def _truncated_inverse(a: NDArray[Any], alpha: float, rtol: float) -> NDArray[Any]:
    left, values, right = np.linalg.svd(a.astype(np.result_type(a, np.float64)), False)
    kept = values > rtol * values[0]
    with np.errstate(over="ignore"):
        factors = 1 / (values[kept] + alpha / values[kept])
    if not np.isfinite(factors).all():
        raise OverflowError("the solution is too large for float64")
    inverse: NDArray[Any] = (right[kept].conj().T * factors) @ left[:, kept].conj().T
    return inverse


def pinv(
    A: ArrayLike, alpha: float = 0.0, rtol: float | None = None, *, dtype: DTypeLike | None = None
) -> NDArray[Any]:
    """Compute the pseudo-inverse or, with a penalty, ``(AᴴA + alpha·I)⁻¹Aᴴ``.

    By default, the rank does not depend on the units of the columns. A direction is dropped only if
    it is as small as the rounding error of the columns that make it up.

    Parameters
    ----------
    A : array-like of shape (m, n)
        The matrix to invert, real or complex.
    alpha : float, default=0.0
        The ridge penalty.
    rtol : float or None, default=None
        If given, drop the singular values up to this fraction of the largest instead. Use it when
        all columns share a unit and some may be only noise. It needs a singular value
        decomposition, which is slower.
    dtype : {"float32", "float64"} or None, default=None
        The precision of the result. None follows the input.

    Returns
    -------
    inverse : ndarray of shape (n, m)
        The pseudo-inverse.

    Examples
    --------
    >>> from elmcore.solvers import pinv
    >>> pinv([[1, 1], [1, 1]]).round(6)
    array([[0.25, 0.25],
           [0.25, 0.25]])
    """
    a = systems.matrix(A)
    alpha, precision = checks.number("alpha", alpha), systems.precision(dtype, a)
    if rtol is None and not systems.is_complex(a):
        return core.pinv(a, alpha, precision)
    systems.require_finite("A", a)
    if rtol is not None:
        return systems.narrowed(
            _truncated_inverse(a, alpha, checks.number("rtol", rtol)), precision
        )
    return real_form.joined_rows(core.pinv(real_form.doubled_matrix(a), alpha, precision)[:, ::2])
