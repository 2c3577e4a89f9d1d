"""The lasso and the elastic net, alone and cross-validated."""

from __future__ import annotations

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_matrix
from sklearn.model_selection import check_cv
from sklearn.utils import metadata_routing as routing
from sklearn.utils.validation import column_or_1d

from .._data import checks, systems
from .._solvers.lasso_problem import Fold, LassoProblem, Points, Solutions, folds_of
from .linear import LinearModel, Rows, routes, warn

_LEAST_ALPHA = float(np.finfo(np.float64).resolution)  # a grid's value where nothing correlates


def _ratio(value: Any) -> float:
    if (ratio := checks.number("l1_ratio", value)) > 1:
        raise ValueError(f"l1_ratio must be from 0 to 1; got {value!r}")
    return ratio


def _check_gram(gram: Any, rows: Rows) -> None:
    """It is formed anew in any case. One of other rows would have changed the answer."""
    gram, width = checks.numeric("precompute", gram), rows.a.shape[1]
    if gram.shape != (width, width):
        raise ValueError(f"precompute must have shape {width, width}; got {gram.shape}")
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    probe = np.cos(np.arange(width))
    image = rows.x @ probe
    for own in (image, image - np.average(image, weights=weights))[: 1 + rows.intercept]:
        expected = rows.x.T @ (weights * own) * (len(rows.y) / rows.total)
        if not np.linalg.norm(gram @ probe - expected) > 1e-4 * np.linalg.norm(expected):
            return
    raise ValueError("the Gram matrix in precompute did not pass validation: it is not that of X")


def _problem(model: Any, rows: Rows, **options: Any) -> LassoProblem:
    """The solver's ``tol`` bounds a gradient. At this share, the objective is no worse than where
    scikit-learn's bound on the gap stops it."""
    checks.flag("copy_X", model.copy_X)
    checks.choice("selection", model.selection, ("cyclic", "random"))
    if isinstance(precompute := getattr(model, "precompute", False), str):
        checks.choice("precompute", precompute, ("auto",))
    elif not isinstance(precompute, bool | np.bool_):
        _check_gram(precompute, rows)
    return LassoProblem(
        rows.a,
        rows.b,
        positive=getattr(model, "positive", False),
        fit_intercept=rows.intercept,
        sample_weight=rows.weights,
        max_iter=50_000 if model.max_iter is None else model.max_iter,
        tol=max(checks.number("tol", model.tol) / 100, 1e-15),
        **options,
    )


def _warn_unless_close(model: Any, rows: Rows, *paths: Points) -> None:
    """By scikit-learn's measure, which is the gap beside the squares of ``y``."""
    gaps = np.concatenate([points.gap[points.converged == 0] for points in paths])
    if len(gaps) == 0:
        return
    centre = np.average(rows.b, 0, rows.weights) if rows.intercept else 0.0
    bound = model.tol * rows.total * np.average(np.square(rows.b - centre), 0, rows.weights).sum()
    if gaps.max() > bound:
        warn(
            f"Objective did not converge: the duality gap is {gaps.max():.3g}, and the tolerance "
            f"{bound:.3g}. Raise max_iter, tol or alpha."
        )


def _follow(
    problem: LassoProblem, rows: Rows, alphas: Any, eps: Any, ratio: float, folds: list[Fold]
) -> tuple[NDArray[np.float64], Solutions]:
    """The alphas, which descend, and their solutions."""

    def solve(strengths: Any, relative: bool) -> Solutions:
        l1s, l2s = (ratio * strengths).tolist(), ((1 - ratio) * strengths).tolist()
        return problem.solve(l1s, relative=relative, l2s=l2s, folds=folds, quickest=True)

    eps = checks.positive("eps", eps)
    if isinstance(alphas, Integral):
        if ratio == 0:
            raise ValueError("l1_ratio=0 has no automatic grid; pass the values as alphas")
        shares = np.sort(np.geomspace(1, eps, checks.count("alphas", alphas)))[::-1]
        found = solve(shares / ratio, relative=True)
        grid = found.points.l1s / (ratio * rows.total)
        return grid if grid[0] > 0 else np.full(len(grid), _LEAST_ALPHA), found
    grid = np.sort(systems.penalties("alphas", alphas))[::-1]
    return grid, solve(grid * rows.total, relative=False)


def _path(
    X: ArrayLike,
    y: ArrayLike,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    alphas: int | ArrayLike = 100,
    coef_init: ArrayLike | None = None,
    return_n_iter: bool = False,
    sample_weight: ArrayLike | None = None,
    **params: Any,
) -> tuple[Any, ...]:
    """The alphas, coefficients and gaps along a path, without an intercept.

    The axis of the alphas comes last. Several targets share their features, as in
    :class:`MultiTaskLasso`. ``params`` are those of :class:`ElasticNet`.
    """
    model = ElasticNet(fit_intercept=False, **params)
    with model._fitting(X, y, sample_weight) as (_, rows):
        start = None if coef_init is None else systems.columns(np.transpose(coef_init))
        problem = _problem(model, rows, groups="rows" if rows.y.ndim == 2 else None, x0=start)
        grid, found = _follow(problem, rows, alphas, eps, _ratio(l1_ratio), [])
    _warn_unless_close(model, rows, found.points)
    coefs = systems.narrowed(found.x, rows.dtype).T.reshape(*rows.y.shape[1:], -1, len(grid))
    n_iter = found.points.n_iter.astype(int).tolist()
    return (grid, coefs, found.points.gap / rows.total, n_iter)[: 3 + return_n_iter]


def _lasso_path(X: ArrayLike, y: ArrayLike, **params: Any) -> tuple[Any, ...]:
    """:meth:`ElasticNet.path` with ``l1_ratio=1``."""
    return _path(X, y, l1_ratio=1.0, **params)


class ElasticNet(LinearModel):
    """Minimises ``‖y − Xw − intercept‖² / (2·n_samples)`` plus the penalty
    ``alpha·(l1_ratio·‖w‖₁ + (1 − l1_ratio)·‖w‖² / 2)``.

    Parameters
    ----------
    alpha : float, default=1.0
    l1_ratio : float, default=0.5
    fit_intercept : bool, default=True
    precompute : bool or array-like of shape (n_features, n_features), default=False
        The solver decides for itself whether to form the Gram matrix. An array must be that of
        ``X``.
    max_iter : int, default=1000
        Passes over the columns in use, or rounds of the exact method.
    copy_X : bool, default=True
        ``X`` is never written to, with either value.
    tol : float, default=1e-4
        The fit stops when no optimality condition is violated by more than ``tol / 100`` of the
        largest gradient at zero.
    warm_start : bool, default=False
        Start from the present ``coef_``.
    positive : bool, default=False
        Allow no negative coefficient.
    random_state : int, optional
    selection : {"cyclic", "random"}, default="cyclic"
        The optimum does not depend on these two, and the solver has its own order.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    dual_gap_ : float or ndarray of shape (n_targets,)
        The objective is at most this far above the least.
    n_iter_ : int or list of int

    Examples
    --------
    >>> ElasticNet(alpha=0.5).fit([[0, 1], [1, 0], [2, 1]], [1, 3, 5]).coef_.round(2)
    array([1.18, 0.  ])
    """

    _FITTED = frozenset({"dual_gap_"})
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"check_input": routing.UNUSED}
    _groups: ClassVar[str | None] = None
    alpha: float
    l1_ratio: float
    warm_start: bool
    dual_gap_: Any
    path = staticmethod(_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: bool | ArrayLike = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self._store(locals())

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
    ) -> Self:
        """Fit on a dense or sparse ``X``. If this fails, the model stays as it was.

        Only the ratios of the weights count. The input is checked whatever ``check_input`` is.
        """
        start = vars(self).get("coef_") if checks.flag("warm_start", self.warm_start) else None
        with self._fitting(X, y, sample_weight) as (model, rows):
            model._train(rows, None if start is None else np.atleast_2d(start).T)
        return self

    def _train(self, rows: Rows, start: NDArray[Any] | None) -> None:
        strength, ratio = checks.number("alpha", self.alpha) * rows.total, _ratio(self.l1_ratio)
        tied, shape = self._groups is not None, (rows.a.shape[1], rows.b.shape[1])
        if tied and rows.y.ndim == 1:
            raise ValueError("y has one dimension. For mono-task outputs, use Lasso")
        if start is not None and start.shape != shape:
            raise ValueError(f"warm_start needs coef_ of shape {shape[::-1]}; got {start.T.shape}")
        problem = _problem(self, rows, l2=(1 - ratio) * strength, groups=self._groups, x0=start)
        found = problem.solve([ratio * strength], quickest=True)
        _warn_unless_close(self, rows, found.points)
        self._keep(rows, found.x[0], found.intercepts[0], flat=not tied)
        gaps, steps = (
            (found.gaps[0] / rows.total).astype(rows.dtype),
            found.iterations[0].astype(int),
        )
        alone = tied or len(gaps) == 1
        self.dual_gap_, self.n_iter_ = (gaps[0], int(steps[0])) if alone else (gaps, steps.tolist())

    @property
    def sparse_coef_(self) -> Any:
        """``coef_`` as a sparse matrix with a row for each target."""
        return csr_matrix(np.atleast_2d(self.coef_))


class Lasso(ElasticNet):
    """Minimises ``‖y − Xw − intercept‖² / (2·n_samples) + alpha·‖w‖₁``.

    The parameters and attributes are those of :class:`ElasticNet`, with ``l1_ratio=1``.

    Examples
    --------
    >>> Lasso(alpha=0.5).fit([[0, 1], [1, 0], [2, 1]], [1, 3, 5]).coef_.round(2)
    array([1.25, 0.  ])
    """

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: bool | ArrayLike = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self._store(locals())


class MultiTaskLasso(ElasticNet):
    """The lasso for several targets that use the same features.

    The penalty is ``alpha`` times the sum, over the features, of the Euclidean length of their
    coefficients. ``y`` is a matrix. The parameters and attributes are those of :class:`ElasticNet`,
    with one ``dual_gap_`` and ``n_iter_`` for all targets.

    Examples
    --------
    >>> model = MultiTaskLasso(0.5).fit([[0, 1], [1, 0], [2, 1]], [[1, 0], [3, 1], [5, 2]])
    >>> model.coef_.any(axis=0)
    array([ True, False])
    """

    l1_ratio = 1.0
    _groups = "rows"

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.single_output = False
        return tags


class _CrossValidated(LinearModel):
    _FITTED = frozenset({"alpha_", "alphas_", "mse_path_", "dual_gap_", "l1_ratio_"})
    eps: float
    alphas: Any
    cv: Any

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Choose the penalty and fit. With metadata routing, ``params`` go to the splitter."""
        if routes(self, params):
            routed = routing.process_routing(self, "fit", sample_weight=sample_weight, **params)
            params = routed.splitter.split
        if y is not None and np.ndim(y := systems.numeric("y", y)) == 2:
            if np.shape(y)[1] != 1:
                raise ValueError(
                    "y has several targets. For multi-task outputs, use MultiTaskLasso"
                )
            y = column_or_1d(y, warn=True)
        with self._fitting(X, y, sample_weight) as (model, rows):
            model._train(rows, folds_of(check_cv(self.cv).split(rows.x, rows.y, **params), rows.y))
        return self

    def _train(self, rows: Rows, folds: list[Fold]) -> None:
        ratios = [*map(_ratio, np.atleast_1d(getattr(self, "l1_ratio", 1.0)).tolist())]
        if not ratios:
            raise ValueError("l1_ratio must not be empty")
        problem, least = _problem(self, rows), None
        grids, errors, paths = [], [], []
        for ratio in ratios:
            grid, found = _follow(problem, rows, self.alphas, self.eps, ratio, folds)
            if not all(fold.weight for fold in found.folds):
                raise ValueError("cv has a fold that holds out no row of any weight")
            grids.append(grid)
            errors.append(np.transpose([fold.errors / fold.weight for fold in found.folds]))
            paths += [fold.points for fold in found.folds]
            best = int((means := errors[-1].mean(axis=1)).argmin())
            if least is None or means[best] < least:
                least, self.alpha_, chosen = means[best], grid[best], ratio
                self._keep(rows, found.x[best], found.intercepts[best], flat=True)
                last = Points(*(each[best : best + 1] for each in found.points))
        _warn_unless_close(self, rows, last, *paths)
        self.dual_gap_, self.n_iter_ = last.gap[0] / rows.total, max(int(last.n_iter[0]), 1)
        self.mse_path_ = np.squeeze(errors)
        several = isinstance(self.alphas, Integral) and len(grids) > 1
        self.alphas_ = np.array(grids if several else grids[0])
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = chosen

    def get_metadata_routing(self) -> Any:
        """Where metadata goes: to ``fit`` itself and to the splitter."""
        mapping = routing.MethodMapping().add(caller="fit", callee="split")
        router = routing.MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(splitter=check_cv(self.cv), method_mapping=mapping)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


class ElasticNetCV(_CrossValidated):
    """:class:`ElasticNet` with the penalty that has the least squared error on held-out rows.

    Parameters
    ----------
    l1_ratio : float or list of float, default=0.5
        Each one gets a path.
    eps : float, default=1e-3
        The last alpha of an automatic grid over its first.
    alphas : int or array-like, default=100
        The length of a grid that starts where all coefficients are zero, or the values.
    cv : int, splitter or iterable of (train, test), optional
        A number cuts the rows into that many blocks, in order. The default is 5.
    verbose : bool or int
    n_jobs : int, optional
        Nothing is printed, and the folds share elmcore's threads, whatever these two are.
    fit_intercept, precompute, max_iter, tol, copy_X, positive, random_state, selection
        Those of :class:`ElasticNet`.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
    alphas_ : ndarray of shape (n_alphas,) or (n_l1_ratios, n_alphas)
    mse_path_ : ndarray of shape (n_l1_ratios, n_alphas, n_folds), less the axes of length 1
    coef_, intercept_, dual_gap_, n_iter_
        Of the fit on all rows.
    """

    path = staticmethod(_path)

    def __init__(
        self,
        *,
        l1_ratio: float | ArrayLike = 0.5,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: bool | str | ArrayLike = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: bool | int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self._store(locals())


class LassoCV(_CrossValidated):
    """:class:`Lasso` with the alpha that has the least squared error on held-out rows.

    The parameters and attributes are those of :class:`ElasticNetCV`, with ``l1_ratio=1``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> LassoCV().fit(X, 3 * X[:, 1]).coef_.round(1)
    array([0., 3., 0., 0.])
    """

    path = staticmethod(_lasso_path)

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: bool | str | ArrayLike = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self._store(locals())
