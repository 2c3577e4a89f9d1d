"""Least squares, with and without penalties. Needs neither SciPy nor scikit-learn.

float32 input, and integers of up to 16 bits, give float32; anything else float64.
The ``dtype`` argument overrides that. Input is never written to.

If ``A`` or ``B`` is a PyTorch tensor, :func:`ridge` and :func:`fista` work in float64 on its
device, and give a tensor there.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _elmcore as _core
from ._data import checks as _checks
from ._data import systems as _systems
from ._data.systems import ConvergenceWarning
from ._solvers.lasso import FistaPath, FistaResult, fista, fista_path
from ._solvers.online_ridge import OnlineRidge

__all__ = [
    "ConvergenceWarning",
    "FistaPath",
    "FistaResult",
    "OnlineRidge",
    "RidgePath",
    "fista",
    "fista_path",
    "pinv",
    "ridge",
    "ridge_path",
]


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
    A : array-like, sparse matrix or LinearOperator of shape (m, n)
        It is never made dense.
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

    Warns
    -----
    ConvergenceWarning
        If an operator or a large sparse matrix is too ill-conditioned for conjugate gradients.

    Examples
    --------
    >>> ridge([[1, 0], [0, 1], [1, 1]], [1, 2, 3], alpha=0).round(6)
    array([1., 2.])
    """
    a = _systems.matrix(A, _checks.numeric_or_tensor, implicit=True)
    implicit = type(a) is _systems.Implicit
    b = _systems.right_side(B, a, _checks.numeric if implicit else _checks.numeric_or_tensor)
    problem = (
        _systems.columns(b),
        _checks.number("alpha", alpha),
        _checks.row_weights(sample_weight, len(b)),
    )
    if implicit:
        x, converged = _core.sparse_ridge(a.parts, *problem)
        if not converged:
            _systems.warn("ridge has not converged, as A is ill-conditioned; raise alpha")
        x = _systems.narrowed(x, _checks.precision(dtype, a, b))
    elif isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        x = _core.ridge(a, *problem, _checks.precision(dtype, a, b))
    else:
        from ._backends import solvers

        x = solvers.ridge(a, *problem, _systems.precision(dtype, a, b))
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
    a = _systems.matrix(A)
    b = _systems.right_side(B, a)
    penalties = np.array(_checks.numeric("alphas", alphas), np.float64)
    if penalties.ndim != 1 or len(penalties) == 0:
        raise ValueError(f"alphas must be a vector that is not empty; got shape {penalties.shape}")
    precision = _checks.precision(dtype, a, b)
    x, intercept, errors = _core.ridge_path(
        a,
        _systems.columns(b),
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
    a = _systems.matrix(A)
    return _core.pinv(a, _checks.number("alpha", alpha), _checks.precision(dtype, a))
