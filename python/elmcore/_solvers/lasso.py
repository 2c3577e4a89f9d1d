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
    """The result of :func:`fista`.

    Attributes
    ----------
    x : ndarray of shape (n,) or (n, k)
        The solution.
    n_iter : int
        The number of iterations that the slowest target took.
    converged : bool
        Whether every target met the tolerance.
    objective : float
        The objective at ``x``, summed over the targets.
    gap : float
        The duality gap. ``objective`` is at most this far above its minimum.
    intercept : float or ndarray of shape (k,)
        The intercept, or 0 without ``fit_intercept``.

    Examples
    --------
    >>> from elmcore.solvers import fista
    >>> result = fista([[1, 0], [0, 1]], [3, 0.5], l1=1)
    >>> result.x.round(6), result.converged
    (array([2., 0.]), True)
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
    """The result of :func:`fista_path`.

    Attributes
    ----------
    l1s : ndarray of shape (n_l1s,)
        The L1 penalties.
    x : ndarray of shape (n_l1s, n) or (n_l1s, n, k)
        The solution for each penalty.
    n_iter : ndarray of shape (n_l1s,)
        The number of iterations for each penalty.
    converged : ndarray of shape (n_l1s,)
        Whether each solution met the tolerance.
    objective : ndarray of shape (n_l1s,)
        The objective of each solution, summed over the targets.
    gap : ndarray of shape (n_l1s,)
        The duality gaps. Each objective is at most this far above its minimum.
    intercept : ndarray of shape (n_l1s,) or (n_l1s, k)
        The intercepts, which are 0 without ``fit_intercept``.
    cv_mse : ndarray of shape (n_l1s,) or None
        The cross-validated mean squared error, weighted by row and averaged over the targets. It is
        None without ``cv``.

    Examples
    --------
    >>> from elmcore.solvers import fista_path
    >>> path = fista_path([[1], [2], [3], [4]], [2, 4, 6, 8], l1s=[10, 0.001], cv=2)
    >>> path.best, path.x[path.best].round(2)
    (1, array([2.]))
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
        """The index of the penalty with the lowest ``cv_mse``."""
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
    """Solve the lasso, the elastic net or the group lasso.

    This finds the ``X`` that minimises ``½‖AX − B‖² + l1·‖X‖₁ + ½·l2·‖X‖²``.

    Parameters
    ----------
    A : array-like, sparse matrix or LinearOperator of shape (m, n)
        The design matrix, real or complex. It is never converted to a dense one. An operator must
        also provide ``rmatvec``.
    B : array-like of shape (m,) or (m, k)
        The right-hand side, real or complex, with a column for each target.
    l1 : float or array-like of shape (n,)
        The L1 penalty, as one number or one for each column of ``A``. For complex data it acts on
        the modulus. scikit-learn's ``Lasso(alpha)`` corresponds to ``l1 = alpha * m``.
    l2 : float, default=0.0
        The L2 penalty. A positive value gives the elastic net.
    positive : bool, default=False
        Whether to constrain ``X`` to be non-negative. With ``l1=0``, this is non-negative least
        squares.
    fit_intercept : bool, default=False
        Whether to also fit an intercept, which is not penalised.
    sample_weight : array-like of shape (m,), default=None
        The weight of each row's squared error.
    groups : array-like of shape (n,) or "rows", default=None
        A group label for each column of ``A``, which gives the group lasso. The penalty is then
        ``l1`` times the sum of the Euclidean norms of the groups' coefficients, taken across all
        targets, so a group becomes zero as a whole. ``"rows"`` makes each row of ``X`` a group,
        which is the multi-task lasso. Without groups, each column of ``B`` is a separate problem.
    max_iter : int, default=50000
        The most iterations. Below 1000, the method is plain FISTA with adaptive restart, so that
        stopping early can serve as regularisation. From 1000 on, the solver uses whichever method
        reaches the optimum fastest.
    tol : float or None, default=None
        The solver stops when no optimality condition is violated by more than ``tol`` times the
        largest gradient at zero, with the columns of ``A`` scaled to unit norm. None means 1e-8, or
        the level of rounding error if ``l1=0``. For a very small ``l1``, the tolerance is tightened
        to a small fraction of ``l1``.
    x0 : array-like of shape (n,) or (n, k), default=None
        The solution to start from.
    dtype : {"float32", "float64"} or None, default=None
        The precision of the result. None follows the input. The computation is always in float64.

    Returns
    -------
    result : FistaResult
        The solution ``x``, and how well it converged.

    Warns
    -----
    ConvergenceWarning
        If ``tol`` is not met within ``max_iter`` iterations, or if rounding error prevents the
        solver from confirming the optimum.

    Examples
    --------
    >>> from elmcore.solvers import fista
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
    """Solve the problem of :func:`fista` for many values of ``l1``.

    Each solution starts from the one before, so the whole path takes little longer than its
    smallest penalty alone.

    Parameters
    ----------
    A : array-like, sparse matrix or LinearOperator of shape (m, n)
        The design matrix, real or complex. It is never converted to a dense one. An operator must
        also provide ``rmatvec``.
    B : array-like of shape (m,) or (m, k)
        The right-hand side, real or complex, with a column for each target.
    l1s : array-like of shape (n_l1s,), default=None
        The L1 penalties, in any order, which the result keeps. None means a logarithmic grid that
        falls from the smallest penalty at which all penalised coefficients are zero.
    n_l1s : int, default=100
        The number of penalties in the automatic grid.
    least_share : float, default=1e-3
        The ratio of the smallest penalty to the largest in the automatic grid.
    l1_factors : array-like of shape (n,), default=None
        A factor on the L1 penalty of each column of ``A``. 0 leaves a column without that penalty.
    cv : int, splitter, iterable of (train, test) or None, default=None
        If given, also cross-validate, so that ``path.x[path.best]`` is the best solution. A number
        splits the rows into that many consecutive blocks. On each fold, the penalties are scaled
        down in proportion to its training rows.
    l2 : float, default=0.0
        The L2 penalty. A positive value gives the elastic net.
    positive : bool, default=False
        Whether to constrain ``X`` to be non-negative. With ``l1=0``, this is non-negative least
        squares.
    fit_intercept : bool, default=False
        Whether to also fit an intercept, which is not penalised.
    sample_weight : array-like of shape (m,), default=None
        The weight of each row's squared error.
    groups : array-like of shape (n,) or "rows", default=None
        A group label for each column of ``A``, which gives the group lasso. The penalty is then
        ``l1`` times the sum of the Euclidean norms of the groups' coefficients, taken across all
        targets, so a group becomes zero as a whole. ``"rows"`` makes each row of ``X`` a group,
        which is the multi-task lasso. Without groups, each column of ``B`` is a separate problem.
    max_iter : int, default=50000
        The most iterations for each penalty. Below 1000, the method is plain FISTA with adaptive
        restart, so that stopping early can serve as regularisation. From 1000 on, the solver uses
        whichever method reaches the optimum fastest.
    tol : float or None, default=None
        The solver stops when no optimality condition is violated by more than ``tol`` times the
        largest gradient at zero, with the columns of ``A`` scaled to unit norm. None means 1e-8, or
        the level of rounding error if ``l1=0``. For a very small ``l1``, the tolerance is tightened
        to a small fraction of ``l1``.
    x0 : array-like of shape (n,) or (n, k), default=None
        The solution to start from, at the largest penalty.
    dtype : {"float32", "float64"} or None, default=None
        The precision of the result. None follows the input. The computation is always in float64.

    Returns
    -------
    path : FistaPath
        The solution for each penalty.

    Examples
    --------
    >>> from elmcore.solvers import fista_path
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
