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
    """Refuses a Gram matrix that is not that of X. It is never used, so it must not matter."""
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
    """The solver's ``tol`` bounds a gradient, and scikit-learn's bounds the duality gap.

    With a hundredth of ``tol``, the objective is no worse than where scikit-learn would stop.
    """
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
    """Warns by scikit-learn's test: the duality gap relative to the sum of squares of ``y``."""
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
    """Solves along a path. Returns the alphas in descending order, and their solutions."""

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
    """Compute the elastic net's coefficients along a path of penalties, without an intercept.

    With several targets, all use the same features, as in :class:`MultiTaskLasso`.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The training data, without missing values.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        The targets.
    l1_ratio : float, default=0.5
        The mix of the two penalties, from 0 for ridge regression to 1 for the lasso.
    eps : float, default=1e-3
        The ratio of the smallest alpha to the largest in the automatic grid.
    alphas : int or array-like, default=100
        The alphas to try, or their number. For a number, they fall on a logarithmic grid from the
        smallest alpha that makes all coefficients zero.
    coef_init : array-like of shape (n_features,) or (n_targets, n_features), default=None
        The coefficients to start from.
    return_n_iter : bool, default=False
        Whether to also return the numbers of iterations.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row. Only the ratios of the weights matter.
    **params : dict
        Further parameters of :class:`ElasticNet`, such as ``tol`` or ``positive``.

    Returns
    -------
    alphas : ndarray of shape (n_alphas,)
        The penalties, from the largest down.
    coefs : ndarray of shape (n_features, n_alphas) or (n_targets, n_features, n_alphas)
        The coefficients for each penalty.
    dual_gaps : ndarray of shape (n_alphas,)
        The duality gap for each penalty.
    n_iters : list of int
        The iterations for each penalty, only if ``return_n_iter`` is True.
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
    """Compute the lasso's coefficients along a path of penalties, without an intercept.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The training data, without missing values.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        The targets.
    **params : dict
        Any keyword argument of :meth:`ElasticNet.path` except ``l1_ratio``.

    Returns
    -------
    alphas : ndarray of shape (n_alphas,)
        The penalties, from the largest down.
    coefs : ndarray of shape (n_features, n_alphas) or (n_targets, n_features, n_alphas)
        The coefficients for each penalty.
    dual_gaps : ndarray of shape (n_alphas,)
        The duality gap for each penalty.
    n_iters : list of int
        The iterations for each penalty, only if ``return_n_iter`` is True.
    """
    return _path(X, y, l1_ratio=1.0, **params)


class ElasticNet(LinearModel):
    """Linear regression with both an L1 and an L2 penalty.

    It minimises ``‖y − Xw − intercept‖² / (2·n_samples)`` plus the penalty
    ``alpha·(l1_ratio·‖w‖₁ + (1 − l1_ratio)·‖w‖² / 2)``.

    It is a drop-in replacement for scikit-learn's class of this name. :doc:`/docs/linear_model`
    lists the differences.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty. Larger values regularise more.
    l1_ratio : float, default=0.5
        The mix of the two penalties, from 0 for ridge regression to 1 for the lasso.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    precompute : bool, "auto" or array-like of shape (n_features, n_features), default=False
        Has no effect, as the solver decides for itself whether to form the Gram matrix. An array is
        refused unless it is the Gram matrix of ``X``.
    max_iter : int, default=1000
        The most iterations. One iteration is a pass over the working set of features, or a round of
        the exact solver.
    copy_X : bool, default=True
        Has no effect, as ``X`` is never modified. It is accepted for compatibility with
        scikit-learn.
    tol : float, default=1e-4
        The fit stops when no optimality condition is violated by more than ``tol / 100`` times the
        largest gradient at zero.
    warm_start : bool, default=False
        Whether to start from the ``coef_`` of the previous fit.
    positive : bool, default=False
        Whether to constrain the coefficients to be non-negative.
    random_state : int, RandomState or None, default=None
        Has no effect, as the solver is deterministic. It is accepted for compatibility with
        scikit-learn.
    selection : {"cyclic", "random"}, default="cyclic"
        Has no effect, as the order of the updates does not change the optimum. It is accepted for
        compatibility with scikit-learn.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients.
    sparse_coef_ : sparse matrix of shape (n_targets, n_features)
        The coefficients as a sparse matrix.
    intercept_ : float or ndarray of shape (n_targets,)
        The intercept, or 0 without ``fit_intercept``.
    dual_gap_ : float or ndarray of shape (n_targets,)
        The duality gap. The objective is at most this far above its minimum.
    n_iter_ : int or list of int
        The number of iterations that ran for each target.
    weights_ : list of (str, dict)
        A copy of the whole model as a list of steps, each with its kind and its arrays.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if ``X`` had column names.

    Examples
    --------
    >>> from elmcore.linear_model import ElasticNet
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
        """Fit the model.

        If this raises or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training data, without missing values.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. Only the ratios of the weights matter.
        check_input : bool, default=True
            Has no effect, as the input is always checked.

        Returns
        -------
        self : object
            The fitted estimator.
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
    """Linear regression with an L1 penalty, which sets some coefficients to zero.

    It minimises ``‖y − Xw − intercept‖² / (2·n_samples) + alpha·‖w‖₁``.

    It is a drop-in replacement for scikit-learn's class of this name. :doc:`/docs/linear_model`
    lists the differences.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty. Larger values regularise more.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    precompute : bool, "auto" or array-like of shape (n_features, n_features), default=False
        Has no effect, as the solver decides for itself whether to form the Gram matrix. An array is
        refused unless it is the Gram matrix of ``X``.
    copy_X : bool, default=True
        Has no effect, as ``X`` is never modified. It is accepted for compatibility with
        scikit-learn.
    max_iter : int, default=1000
        The most iterations. One iteration is a pass over the working set of features, or a round of
        the exact solver.
    tol : float, default=1e-4
        The fit stops when no optimality condition is violated by more than ``tol / 100`` times the
        largest gradient at zero.
    warm_start : bool, default=False
        Whether to start from the ``coef_`` of the previous fit.
    positive : bool, default=False
        Whether to constrain the coefficients to be non-negative.
    random_state : int, RandomState or None, default=None
        Has no effect, as the solver is deterministic. It is accepted for compatibility with
        scikit-learn.
    selection : {"cyclic", "random"}, default="cyclic"
        Has no effect, as the order of the updates does not change the optimum. It is accepted for
        compatibility with scikit-learn.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients.
    sparse_coef_ : sparse matrix of shape (n_targets, n_features)
        The coefficients as a sparse matrix.
    intercept_ : float or ndarray of shape (n_targets,)
        The intercept, or 0 without ``fit_intercept``.
    dual_gap_ : float or ndarray of shape (n_targets,)
        The duality gap. The objective is at most this far above its minimum.
    n_iter_ : int or list of int
        The number of iterations that ran for each target.
    weights_ : list of (str, dict)
        A copy of the whole model as a list of steps, each with its kind and its arrays.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if ``X`` had column names.

    Examples
    --------
    >>> from elmcore.linear_model import Lasso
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
    """The lasso for several targets, which selects the same features for all of them.

    The penalty is ``alpha`` times the sum, over the features, of the Euclidean norm of each
    feature's coefficients. ``y`` must have a column for each target.

    It is a drop-in replacement for scikit-learn's class of this name. :doc:`/docs/linear_model`
    lists the differences.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty. Larger values regularise more.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    copy_X : bool, default=True
        Has no effect, as ``X`` is never modified. It is accepted for compatibility with
        scikit-learn.
    max_iter : int, default=1000
        The most iterations. One iteration is a pass over the working set of features, or a round of
        the exact solver.
    tol : float, default=1e-4
        The fit stops when no optimality condition is violated by more than ``tol / 100`` times the
        largest gradient at zero.
    warm_start : bool, default=False
        Whether to start from the ``coef_`` of the previous fit.
    random_state : int, RandomState or None, default=None
        Has no effect, as the solver is deterministic. It is accepted for compatibility with
        scikit-learn.
    selection : {"cyclic", "random"}, default="cyclic"
        Has no effect, as the order of the updates does not change the optimum. It is accepted for
        compatibility with scikit-learn.

    Attributes
    ----------
    coef_ : ndarray of shape (n_targets, n_features)
        The coefficients.
    sparse_coef_ : sparse matrix of shape (n_targets, n_features)
        The coefficients as a sparse matrix.
    intercept_ : float or ndarray of shape (n_targets,)
        The intercept, or 0 without ``fit_intercept``.
    dual_gap_ : float
        The duality gap. The objective is at most this far above its minimum.
    n_iter_ : int
        The number of iterations that ran.
    weights_ : list of (str, dict)
        A copy of the whole model as a list of steps, each with its kind and its arrays.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if ``X`` had column names.

    Examples
    --------
    >>> from elmcore.linear_model import MultiTaskLasso
    >>> model = MultiTaskLasso(0.5).fit([[0, 1], [1, 0], [2, 1]], [[1, 0], [3, 1], [5, 2]])
    >>> model.coef_.any(axis=0)  # which features are used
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
        """Choose the penalty, and fit the model with it.

        If this raises or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training data, without missing values.
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. Only the ratios of the weights matter.
        **params : dict
            Metadata for the splitter, such as ``groups``. It needs scikit-learn's metadata routing
            to be enabled.

        Returns
        -------
        self : object
            The fitted estimator.
        """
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
        """Describe how metadata is routed to ``fit`` and the splitter."""
        mapping = routing.MethodMapping().add(caller="fit", callee="split")
        router = routing.MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(splitter=check_cv(self.cv), method_mapping=mapping)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


class ElasticNetCV(_CrossValidated):
    """The elastic net, with its penalty chosen by cross-validation.

    It takes the penalty with the lowest mean squared error on the validation folds.

    It is a drop-in replacement for scikit-learn's class of this name. :doc:`/docs/linear_model`
    lists the differences.

    Parameters
    ----------
    l1_ratio : float or list of float, default=0.5
        The mix of the two penalties, from 0 for ridge regression to 1 for the lasso. With a list,
        cross-validation chooses among its values.
    eps : float, default=1e-3
        The ratio of the smallest alpha to the largest in the automatic grid.
    alphas : int or array-like, default=100
        The alphas to try, or their number. For a number, they fall on a logarithmic grid from the
        smallest alpha that makes all coefficients zero.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    precompute : bool, "auto" or array-like of shape (n_features, n_features), default="auto"
        Has no effect, as the solver decides for itself whether to form the Gram matrix. An array is
        refused unless it is the Gram matrix of ``X``.
    max_iter : int, default=1000
        The most iterations. One iteration is a pass over the working set of features, or a round of
        the exact solver.
    tol : float, default=1e-4
        The fit stops when no optimality condition is violated by more than ``tol / 100`` times the
        largest gradient at zero.
    cv : int, splitter, iterable of (train, test) or None, default=None
        The cross-validation folds. A number splits the rows into that many consecutive blocks, and
        None means 5.
    copy_X : bool, default=True
        Has no effect, as ``X`` is never modified. It is accepted for compatibility with
        scikit-learn.
    verbose : bool or int, default=0
        Has no effect, as nothing is printed. It is accepted for compatibility with scikit-learn.
    n_jobs : int or None, default=None
        Has no effect, as the folds run on elmcore's own threads. It is accepted for compatibility
        with scikit-learn.
    positive : bool, default=False
        Whether to constrain the coefficients to be non-negative.
    random_state : int, RandomState or None, default=None
        Has no effect, as the solver is deterministic. It is accepted for compatibility with
        scikit-learn.
    selection : {"cyclic", "random"}, default="cyclic"
        Has no effect, as the order of the updates does not change the optimum. It is accepted for
        compatibility with scikit-learn.

    Attributes
    ----------
    alpha_ : float
        The penalty that was chosen.
    l1_ratio_ : float
        The mix of penalties that was chosen.
    alphas_ : ndarray of shape (n_alphas,) or (n_l1_ratios, n_alphas)
        The penalties that were tried, from the largest down.
    mse_path_ : ndarray of shape (n_l1_ratios, n_alphas, n_folds)
        The mean squared error on each validation fold. Axes of length 1 are dropped.
    coef_ : ndarray of shape (n_features,)
        The coefficients of the fit on all rows.
    intercept_ : float
        The intercept, or 0 without ``fit_intercept``.
    dual_gap_ : float
        The duality gap. The objective is at most this far above its minimum.
    n_iter_ : int
        The number of iterations that ran.
    weights_ : list of (str, dict)
        A copy of the whole model as a list of steps, each with its kind and its arrays.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if ``X`` had column names.

    Examples
    --------
    >>> import numpy as np
    >>> from elmcore.linear_model import ElasticNetCV
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> ElasticNetCV().fit(X, 3 * X[:, 1]).coef_[1].round(1).item()
    3.0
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
    """The lasso, with its penalty chosen by cross-validation.

    It takes the penalty with the lowest mean squared error on the validation folds.

    It is a drop-in replacement for scikit-learn's class of this name. :doc:`/docs/linear_model`
    lists the differences.

    Parameters
    ----------
    eps : float, default=1e-3
        The ratio of the smallest alpha to the largest in the automatic grid.
    alphas : int or array-like, default=100
        The alphas to try, or their number. For a number, they fall on a logarithmic grid from the
        smallest alpha that makes all coefficients zero.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    precompute : bool, "auto" or array-like of shape (n_features, n_features), default="auto"
        Has no effect, as the solver decides for itself whether to form the Gram matrix. An array is
        refused unless it is the Gram matrix of ``X``.
    max_iter : int, default=1000
        The most iterations. One iteration is a pass over the working set of features, or a round of
        the exact solver.
    tol : float, default=1e-4
        The fit stops when no optimality condition is violated by more than ``tol / 100`` times the
        largest gradient at zero.
    copy_X : bool, default=True
        Has no effect, as ``X`` is never modified. It is accepted for compatibility with
        scikit-learn.
    cv : int, splitter, iterable of (train, test) or None, default=None
        The cross-validation folds. A number splits the rows into that many consecutive blocks, and
        None means 5.
    verbose : bool or int, default=False
        Has no effect, as nothing is printed. It is accepted for compatibility with scikit-learn.
    n_jobs : int or None, default=None
        Has no effect, as the folds run on elmcore's own threads. It is accepted for compatibility
        with scikit-learn.
    positive : bool, default=False
        Whether to constrain the coefficients to be non-negative.
    random_state : int, RandomState or None, default=None
        Has no effect, as the solver is deterministic. It is accepted for compatibility with
        scikit-learn.
    selection : {"cyclic", "random"}, default="cyclic"
        Has no effect, as the order of the updates does not change the optimum. It is accepted for
        compatibility with scikit-learn.

    Attributes
    ----------
    alpha_ : float
        The penalty that was chosen.
    alphas_ : ndarray of shape (n_alphas,)
        The penalties that were tried, from the largest down.
    mse_path_ : ndarray of shape (n_alphas, n_folds)
        The mean squared error on each validation fold.
    coef_ : ndarray of shape (n_features,)
        The coefficients of the fit on all rows.
    intercept_ : float
        The intercept, or 0 without ``fit_intercept``.
    dual_gap_ : float
        The duality gap. The objective is at most this far above its minimum.
    n_iter_ : int
        The number of iterations that ran.
    weights_ : list of (str, dict)
        A copy of the whole model as a list of steps, each with its kind and its arrays.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if ``X`` had column names.

    Examples
    --------
    >>> import numpy as np
    >>> from elmcore.linear_model import LassoCV
    >>> X = np.random.default_rng(0).normal(size=(50, 4))
    >>> LassoCV().fit(X, 3 * X[:, 1]).coef_[1].round(1).item()
    3.0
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
