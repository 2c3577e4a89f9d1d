"""``fista`` and ``fista_path``."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .._data import checks, systems
from .lasso_problem import LassoProblem, Points, folds_of

_Array = NDArray[np.float64]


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
    gap : float
        The duality gap: ``objective`` is at most this far above the least.
    intercept : float or ndarray of shape (k,)
        Zero without ``fit_intercept``.
    """

    __module__ = "elmcore.solvers"

    x: NDArray[Any]
    n_iter: int
    converged: bool
    objective: float
    gap: float = np.inf
    intercept: Any = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class FistaPath:
    """What :func:`fista_path` found. The first axis of each array is that of ``l1s``.

    Attributes
    ----------
    l1s : ndarray of shape (n_l1s,)
    x, n_iter, converged, objective, gap, intercept : ndarray
        Those of :class:`FistaResult`.
    cv_mse : ndarray of shape (n_l1s,) or None
        With ``cv``, the squared error on held-out rows, as a weighted mean over those and the
        columns of ``B``.
    """

    __module__ = "elmcore.solvers"

    l1s: _Array
    x: NDArray[Any]
    n_iter: NDArray[np.int64]
    converged: NDArray[np.bool_]
    objective: _Array
    gap: _Array
    intercept: NDArray[Any]
    cv_mse: _Array | None

    @property
    def best(self) -> int:
        """The place of the least ``cv_mse``."""
        if self.cv_mse is None:
            raise ValueError("best needs cross-validation: pass cv to fista_path")
        return int(self.cv_mse.argmin())


_SHARED = "l2", "positive", "fit_intercept", "sample_weight", "groups", "max_iter", "tol", "x0"


def _warn(n_iter: float, residual: float, tol: float, where: str = "", depth: int = 2) -> None:
    cause = (
        f"at an optimality residual of {residual:.2g}, above tol={tol:.2g}; raise max_iter or tol"
        if residual > tol
        else "where rounding hides the optimum; raise l1, or centre the columns of A"
    )
    systems.warn(f"fista stopped{where} after {int(n_iter)} iterations {cause}", depth)


def _warn_of_path(points: Points, where: str = "", depth: int = 3) -> None:
    if not points.converged.all():
        k = int(points.converged.argmin())
        _warn(
            points.n_iter[k],
            points.residual[k],
            points.tolerance[k],
            f" at l1={points.l1s[k]:.3g}{where}",
            depth,
        )


def fista(
    A: ArrayLike,
    B: ArrayLike,
    l1: float | ArrayLike,
    *,
    l2: float = 0.0,
    positive: bool = False,
    fit_intercept: bool = False,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | str | None = None,
    max_iter: int = 50_000,
    tol: float | None = None,
    x0: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
) -> FistaResult:
    """Minimise ``½‖AX − B‖² + l1·‖X‖₁ + ½·l2·‖X‖²``: the lasso, and its relatives.

    Parameters
    ----------
    A : array-like, sparse matrix or LinearOperator of shape (m, n)
        It is never made dense. An operator needs its transpose too. If ``A`` or ``B`` is complex,
        so is ``X``, and the penalty is on the modulus of each number.
    B : array-like of shape (m,) or (m, k)
        Without ``groups``, each column is a problem of its own.
    l1 : float or array-like of shape (n,)
        One penalty, or one for each column of ``A``. scikit-learn's ``Lasso(alpha)`` is
        ``l1 = alpha * m``.
    l2 : float, default=0
    positive : bool, default=False
        Allow no negative number in ``X``. With ``l1=0`` that is non-negative least squares.
    fit_intercept : bool, default=False
        Also fit a constant, free of penalty.
    sample_weight : array-like of shape (m,), optional
        A factor on each row's squared error.
    groups : array-like of shape (n,) or "rows", optional
        A label for each column of ``A``. The penalty is then ``l1`` times the sum over the groups
        of the Euclidean length of their rows of ``X``, across all targets, so those are zero
        together. ``"rows"`` makes each row a group, which is the multi-task lasso.
    max_iter : int, default=50000
        Below 1000 the method is plain FISTA with adaptive restart, so that stopping early can serve
        as a regulariser. Otherwise it takes the quickest way to the optimum.
    tol : float, optional
        A column is done when no optimality condition is violated by more than ``tol`` times
        the largest gradient at zero, with the columns of ``A`` taken at unit length.
        The default is 1e-8. It is tightened to a small share of ``l1`` where that is less; the
        default, with ``l1=0``, to the level of rounding.
    x0 : array-like of shape (n,) or (n, k), optional
        Where to start.
    dtype : {float32, float64}, optional
        The precision of the result. The work is always in float64.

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
    given = locals()
    a = systems.matrix(A, systems.numeric_or_tensor, implicit=True)
    b = systems.right_side(B, a, systems.numeric_or_tensor)
    single = type(l1) is float or isinstance(l1, Real) or np.ndim(l1) == 0
    strength = checks.number("l1", l1) if single else 1.0
    factors = None if single else systems.penalties("l1", l1, a.shape[1])
    lasso = LassoProblem(a, b, factors=factors, **{name: given[name] for name in _SHARED})
    precision = systems.precision(dtype, a, b)
    on_host = systems.on_host(a, b)
    if not on_host:
        from .._backends import solvers as backend
    if on_host or not lasso.is_basic() or isinstance(a, systems.Implicit):
        found = lasso.solve([strength])
        x, intercept = (systems.narrowed(each, precision) for each in (found.x, found.intercepts))
        _, objective, gap, residual, tol, _, n_iter, converged = (
            each.item() for each in found.points
        )
        if not on_host:
            x, intercept = backend.beside(a, b, x), backend.beside(a, b, intercept)
    else:
        x, n_iter, converged, objective, gap, residual, tol = backend.fista(
            a, lasso.b, strength, lasso.l2, lasso.max_iter, lasso.tol, lasso.start, precision
        )
        intercept = x[:1] * 0
    if not converged:
        _warn(n_iter, residual, tol)
    return FistaResult(
        x=x.reshape(lasso.shape),
        n_iter=int(n_iter),
        converged=bool(converged),
        objective=objective,
        gap=gap,
        intercept=intercept.reshape(lasso.shape[1:])[()],
    )


def fista_path(
    A: ArrayLike,
    B: ArrayLike,
    l1s: ArrayLike | None = None,
    *,
    n_l1s: int = 100,
    least_share: float = 1e-3,
    l1_factors: ArrayLike | None = None,
    cv: Any = None,
    l2: float = 0.0,
    positive: bool = False,
    fit_intercept: bool = False,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | str | None = None,
    max_iter: int = 50_000,
    tol: float | None = None,
    x0: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
) -> FistaPath:
    """Solve :func:`fista` for many values of ``l1``, in little more time than the least one takes.

    Parameters
    ----------
    A, B
        Those of :func:`fista`.
    l1s : array-like of shape (n_l1s,), optional
        In any order, which the result keeps. By default they fall evenly in their logarithm, from
        the least that makes the penalised part of ``X`` zero.
    n_l1s : int, default=100
    least_share : float, default=1e-3
        The length of the default grid, and its last value over its first.
    l1_factors : array-like of shape (n,), optional
        A factor on each column's penalty.
    cv : int, splitter or iterable of (train, test), optional
        Also cross-validate, so that ``path.x[path.best]`` is the solution to take. A number cuts
        the rows into that many blocks, in order. On a fold, the penalties shrink with its rows.
    l2, positive, fit_intercept, sample_weight, groups, max_iter, tol, x0, dtype
        Those of :func:`fista`. ``max_iter`` is for each ``l1``, and ``x0`` for the largest.

    Returns
    -------
    FistaPath

    Examples
    --------
    >>> fista_path([[1, 0], [0, 1]], [3, 0.5], n_l1s=3, least_share=0.01).x.round(6)
    array([[0.  , 0.  ],
           [2.7 , 0.2 ],
           [2.97, 0.47]])
    """
    given = locals()
    a = systems.matrix(A, implicit=True)
    factors = (
        None if l1_factors is None else systems.penalties("l1_factors", l1_factors, a.shape[1])
    )
    b = systems.right_side(B, a)
    lasso = LassoProblem(a, b, factors=factors, **{name: given[name] for name in _SHARED})
    precision, folds = systems.precision(dtype, a, b), () if cv is None else folds_of(cv, lasso.b)
    relative = l1s is None
    if l1s is not None:
        grid = systems.penalties("l1s", l1s)
    else:
        least = checks.positive("least_share", least_share, below=1)
        grid = least ** np.linspace(0, 1, checks.count("n_l1s", n_l1s))
        if factors is not None and not factors.all():  # the free columns take their part first
            grid, relative = grid * lasso.solve([np.finfo(float).max]).points.strongest, False
    order = np.argsort(-grid, kind="stable")
    x, intercepts, points, *_, held_out = lasso.solve(
        grid[order].tolist(), relative=relative, folds=folds
    )
    _warn_of_path(points)
    for fold in held_out:
        _warn_of_path(fold.points, " on a fold")
    if (total := sum(fold.weight for fold in held_out)) == 0 and folds:
        raise ValueError("cv holds out no row of any weight")
    back = slice(None) if (np.diff(order) == 1).all() else np.argsort(order)
    return FistaPath(
        l1s=points.l1s[back],
        x=systems.narrowed(x[back], precision).reshape(-1, *lasso.shape),
        n_iter=points.n_iter[back].astype(np.int64),
        converged=points.converged[back].astype(bool),
        objective=points.objective[back],
        gap=points.gap[back],
        intercept=systems.narrowed(intercepts[back], precision).reshape(-1, *lasso.shape[1:]),
        cv_mse=np.sum([fold.errors for fold in held_out], axis=0)[back] / total if folds else None,
    )
