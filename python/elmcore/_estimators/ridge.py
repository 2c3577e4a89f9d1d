"""``Ridge`` and ``RidgeCV``."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring, get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from .._data import checks, systems
from .._solvers import ridge
from .._solvers.lasso_problem import LassoProblem
from .linear import LinearModel, Rows, routes, warn

_SOLVERS = "auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"


class Ridge(LinearModel):
    """Linear least squares with an L2 penalty.

    It minimises ``‖y − Xw − intercept‖² + alpha·‖w‖²``. It is a drop-in replacement for
    scikit-learn's class of this name. :doc:`/docs/linear_model` lists the differences.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The strength of the penalty, as one number or one for each target. 0 gives the least-squares
        solution of minimum norm.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    copy_X : bool, default=True
        Has no effect, as ``X`` is never modified. It is accepted for compatibility with
        scikit-learn.
    max_iter : int or None, default=None
        The most iterations. It applies only to a large sparse ``X`` and to ``positive=True``. None
        lets the solver choose.
    tol : float, default=1e-4
        On a large sparse ``X``, conjugate gradients stop when the gradient has fallen to
        ``tol / 100`` of its first value. Other fits ignore it.
    solver : str, default="auto"
        Any of scikit-learn's solver names. It has no effect: all have the same optimum, so the
        method is chosen from the data.
    positive : bool, default=False
        Whether to constrain the coefficients to be non-negative.
    random_state : int, RandomState or None, default=None
        Has no effect, as the solver is deterministic. It is accepted for compatibility with
        scikit-learn.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients.
    intercept_ : float or ndarray of shape (n_targets,)
        The intercept, or 0 without ``fit_intercept``.
    solver_ : {"direct", "sparse_cg", "active_set"}
        The method that ran.
    n_iter_ : ndarray of shape (n_targets,)
        The number of iterations for each target, which is 1 after a direct solve.
    weights_ : list of (str, dict)
        A copy of the whole model as a list of steps, each with its kind and its arrays.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if ``X`` had column names.

    Examples
    --------
    >>> from elmcore.linear_model import Ridge
    >>> Ridge(alpha=2).fit([[0], [1], [2]], [1, 3, 5]).coef_.round(6)
    array([1.])
    """

    _FITTED = frozenset({"solver_"})
    alpha: Any
    copy_X: bool
    max_iter: int | None
    tol: float
    solver: str
    positive: bool

    def __init__(
        self,
        alpha: float | ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        If this raises or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training data, without missing values.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. A weight of 2 counts a row twice, and 0 leaves it out.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        checks.choice("solver", self.solver, _SOLVERS)
        checks.flag("copy_X", self.copy_X)
        with self._fitting(X, y, sample_weight) as (model, rows):
            model._train(rows)
        return self

    def _train(self, rows: Rows) -> None:
        targets = rows.b.shape[1]
        if np.ndim(self.alpha) == 0:
            parts = {checks.number("alpha", np.asarray(self.alpha).item()): slice(None)}
        elif len(alphas := systems.penalties("alpha", self.alpha)) in (1, targets):
            alphas = np.broadcast_to(alphas, targets)
            parts = {alpha: alphas == alpha for alpha in alphas.tolist()}
        else:
            raise ValueError(f"alpha has {len(alphas)} penalties, but y has {targets} targets")
        x, intercept = np.empty((rows.a.shape[1], targets)), np.empty(targets)
        steps, converged = np.empty(targets, np.int32), True
        for alpha, own in parts.items():
            x[:, own], intercept[own], done, steps[own] = self._solve(rows, rows.b[:, own], alpha)
            converged &= done
        if not converged:
            warn("Ridge has not converged; raise max_iter, tol or alpha")
        self._keep(rows, x, intercept, flat=True)
        self.solver_ = "active_set" if self.positive else "sparse_cg" if steps.any() else "direct"
        self.n_iter_ = np.maximum(steps, 1)

    def _solve(self, rows: Rows, b: NDArray[Any], alpha: float) -> ridge.Solution:
        tol = checks.number("tol", self.tol)
        most = 0 if self.max_iter is None else checks.count("max_iter", self.max_iter)
        if not checks.flag("positive", self.positive):
            problem = rows.a, b, alpha, rows.weights, rows.intercept, rows.dtype
            return ridge.solve(*problem, max(tol / 100, 1e-14), most)
        x, intercepts, points, *_ = LassoProblem(
            rows.a,
            b,
            l2=alpha,
            positive=True,
            fit_intercept=rows.intercept,
            sample_weight=rows.weights,
            max_iter=most or 50_000,
            tol=None,
        ).solve([0.0], quickest=True)
        return ridge.Solution(x[0], intercepts[0], bool(points.converged[0]), int(points.n_iter[0]))


class _Echo(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that have been made already."""

    def predict(self, X: Any) -> Any:
        return X


class RidgeCV(LinearModel):
    """Ridge regression that chooses its penalty by cross-validation.

    It is a drop-in replacement for scikit-learn's class of this name. :doc:`/docs/linear_model`
    lists the differences.

    Parameters
    ----------
    alphas : array-like of shape (n_alphas,), default=(0.1, 1.0, 10.0)
        The penalties to try.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    scoring : str, callable or None, default=None
        The score to maximise. None means the negative mean squared error without ``cv``, and R²
        with it.
    cv : int, splitter, iterable of (train, test) or None, default=None
        The cross-validation folds. None means exact leave-one-out, which costs about as much as a
        few fits.
    gcv_mode : {"auto", "svd", "eigen"} or None, default=None
        Has no effect: all modes give the same errors, so the method is chosen from the data.
    store_cv_results : bool, default=False
        Whether to keep each row's leave-one-out result in ``cv_results_``. It needs ``cv=None``.
    alpha_per_target : bool, default=False
        Whether to choose a penalty for each column of ``y``. It needs ``cv=None``.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients.
    intercept_ : float or ndarray of shape (n_targets,)
        The intercept, or 0 without ``fit_intercept``.
    alpha_ : float or ndarray of shape (n_targets,)
        The penalty that was chosen.
    best_score_ : float or ndarray of shape (n_targets,)
        The cross-validated score of that penalty.
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        Each row's weighted squared leave-one-out error or, if ``scoring`` is given, its
        leave-one-out prediction. It exists only with ``store_cv_results=True``.
    weights_ : list of (str, dict)
        A copy of the whole model as a list of steps, each with its kind and its arrays.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if ``X`` had column names.

    Examples
    --------
    >>> from elmcore.linear_model import RidgeCV
    >>> RidgeCV([0.1, 10]).fit([[0], [1], [2], [3]], [1, 3, 5, 8]).alpha_
    0.1
    """

    _FITTED = frozenset({"alpha_", "best_score_", "cv_results_"})
    alphas: Any
    scoring: Any
    cv: Any
    gcv_mode: str | None
    store_cv_results: bool
    alpha_per_target: bool
    alpha_: Any
    best_score_: Any

    def __init__(
        self,
        alphas: ArrayLike = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self._store(locals())

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Choose the penalty, and fit the model with it.

        If this raises or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training data, without missing values.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. A weight of 2 counts a row twice, and 0 leaves it out.
        **params : dict
            Metadata for the splitter and the scorer, such as ``groups``. It needs scikit-learn's
            metadata routing to be enabled.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        routed = routes(self, params)
        alphas = systems.penalties("alphas", np.atleast_1d(self.alphas))
        if self.gcv_mode is not None:
            checks.choice("gcv_mode", self.gcv_mode, ("auto", "svd", "eigen"))
        for name in ("store_cv_results", "alpha_per_target"):
            if checks.flag(name, getattr(self, name)) and self.cv is not None:
                raise ValueError(f"cv!=None and {name}=True are incompatible")
        with self._fitting(X, y, sample_weight) as (model, rows):
            if rows.weights is not None:
                params["sample_weight"] = rows.weights
            if self.cv is not None:
                model._search(rows, alphas, params, routed)
            else:
                own = process_routing(self, "fit", **params).scorer.score if routed else params
                model._leave_one_out(rows, alphas, own)
        return self

    def _search(self, rows: Rows, alphas: Any, params: dict[str, Any], routed: bool) -> None:
        one = Ridge(fit_intercept=rows.intercept)
        if routed:
            one.set_fit_request(sample_weight=True)
        systems.require_finite("y", rows.b)
        search = GridSearchCV(
            one, {"alpha": alphas}, scoring=self._scorer(), cv=self.cv, error_score="raise"
        )
        best = search.fit(rows.x, rows.y, **params).best_estimator_
        for name in "coef_", "intercept_", "_frame", "_remainder":
            setattr(self, name, getattr(best, name))
        self.alpha_, self.best_score_ = float(best.alpha), search.best_score_

    def _leave_one_out(self, rows: Rows, alphas: Any, of_scorer: dict[str, Any]) -> None:
        if len(rows.y) == 1 and rows.intercept:
            raise ValueError("X has 1 sample, but leaving one out with an intercept needs 2")
        each, scored = self.alpha_per_target and rows.b.shape[1] > 1, self.scoring is not None
        x, intercepts, errors, residuals = ridge.solve_path(
            rows.a,
            rows.b,
            alphas,
            rows.weights,
            rows.intercept,
            rows.dtype,
            "all" if scored else "each" if each else "best",
            scored or self.store_cv_results,
        )
        if scored:
            results = rows.b - residuals
            if rows.weights is not None and len(idle := np.flatnonzero(rows.weights == 0)):
                some = rows.x[idle] if isinstance(rows.x, np.ndarray) else rows.x.tocsr()[idle]
                results[:, idle] = np.array([some @ own for own in x]) + intercepts[:, None]
            scores = self._scores(results, rows, each, of_scorer)
        else:
            scores = -(errors if each else errors.mean(axis=1)) * (rows.total / len(rows.y))
            results = np.square(residuals, out=residuals)
            if self.store_cv_results and rows.weights is not None:
                results *= rows.weights[:, None]
        best = np.nan_to_num(scores, nan=-np.inf).argmax(axis=0)
        kept, targets = best if scored else 0, np.arange(rows.b.shape[1])
        self._keep(
            rows, x[kept, :, targets].T if scored else x[0], intercepts[kept, targets], flat=True
        )
        self.alpha_ = alphas[best] if each else float(alphas[best])
        self.best_score_ = scores[best, targets] if each else float(scores[best])
        if self.store_cv_results:
            shaped = np.moveaxis(results.reshape(len(alphas), *rows.y.shape), 0, -1)
            self.cv_results_ = shaped.astype(rows.dtype, copy=False)

    def _scores(self, predictions: Any, rows: Rows, each: bool, params: Any) -> NDArray[Any]:
        scorer = self._scorer()

        def score(predicted: Any, truth: Any) -> Any:
            return scorer(_Echo(), predicted.reshape(truth.shape), truth, **params)

        if each:
            return np.array([[*map(score, own.T, rows.b.T)] for own in predictions])
        return np.array([score(own, rows.y) for own in predictions])

    def _scorer(self) -> Any:
        if self.scoring is None and get_config()["enable_metadata_routing"]:
            return get_scorer("r2").set_score_request(sample_weight=True)
        return check_scoring(self, self.scoring, allow_none=True)

    def get_metadata_routing(self) -> Any:
        """Describe how metadata is routed to ``fit``, the scorer and the splitter."""
        return (
            MetadataRouter(owner=type(self).__name__)
            .add_self_request(self)
            .add(
                scorer=self._scorer(),
                method_mapping=MethodMapping().add(caller="fit", callee="score"),
            )
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
        )
