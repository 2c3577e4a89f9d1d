"""What the linear models share: their input, their prediction and their steps."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn import exceptions, get_config
from sklearn.base import RegressorMixin
from sklearn.utils.validation import validate_data

from .. import _elmcore as core
from .._data import checks, systems
from .._data.blocks import computed
from .._data.targets import Targets
from .._model.program import Lowered, Step, affine_step
from .base import ChainEstimator
from .inputs import numbers

_FRAME_ROWS = 16


class ConvergenceWarning(systems.ConvergenceWarning, exceptions.ConvergenceWarning):
    """A filter on either scikit-learn's class or that of ``elmcore.solvers`` catches this."""


def warn(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=4)


def routes(model: Any, params: dict[str, Any]) -> bool:
    """Whether scikit-learn routes metadata. Otherwise a fit takes no further ``params``."""
    enabled: bool = get_config()["enable_metadata_routing"]
    if params and not enabled:
        raise ValueError(
            f"{type(model).__name__}.fit got {', '.join(params)}, which is only supported if "
            "enable_metadata_routing=True; see sklearn.set_config"
        )
    return enabled


@dataclass(frozen=True)
class Rows:
    """The checked arguments of a fit."""

    x: Any  # an array, or a sparse matrix as it was given
    a: Any  # the same for the solvers
    y: NDArray[Any]  # in the shape that it had
    weights: NDArray[np.float64] | None
    dtype: np.dtype[Any]
    intercept: bool

    @property
    def b(self) -> NDArray[Any]:
        return systems.columns(self.y)

    @property
    def total(self) -> float:
        return float(len(self.y) if self.weights is None else self.weights.sum())


def _rows_of(model: Any, X: Any, y: Any, sample_weight: Any) -> Rows:
    intercept = checks.flag("fit_intercept", model.fit_intercept)
    checks.require_y(model, y)
    if issparse(X):
        x = validate_data(model, X, skip_check_array=True) if X.ndim == 2 else X
        if systems.is_complex(x):
            raise ValueError("Complex data not supported in X; elmcore.solvers takes it")
    else:
        x = np.asarray(numbers(model, X, fitting=True))
    a, y = systems.matrix(x, implicit=True), systems.numeric("y", computed(y))
    if systems.is_complex(y):
        raise ValueError("Complex data not supported in y; elmcore.solvers takes it")
    if y.ndim not in (1, 2) or 0 in y.shape[1:]:
        raise ValueError(f"y must be a vector or matrix that is not empty; got shape {y.shape}")
    checks.same_rows(a.shape[0], len(y))
    whole = getattr(getattr(X, "dtype", None), "kind", "f") in "biu"  # which reading may convert
    dtype = np.dtype(np.float32 if x.dtype == np.float32 and not whole else np.float64)
    return Rows(x, a, y, checks.row_weights(sample_weight, len(y)), dtype, intercept)


class LinearModel(RegressorMixin, ChainEstimator):
    """Predicts from the current ``coef_`` and ``intercept_``, since users may edit those."""

    _FITTED = frozenset({"coef_", "intercept_", "n_iter_", "_frame", "_remainder"})
    fit_intercept: bool
    coef_: NDArray[Any]
    intercept_: Any
    n_iter_: Any
    # The rough centre and spread of each column. With them, an export in float32 keeps its digits.
    _frame: NDArray[np.float64] | None = None
    # What float32 cannot hold of the intercept. It counts where the columns lie far from zero.
    _remainder: Any = 0.0

    @contextmanager
    def _fitting(self, X: Any, y: Any, sample_weight: Any) -> Iterator[tuple[Self, Rows]]:
        with self._replacement() as model:
            try:
                yield model, _rows_of(model, X, y, sample_weight)
            except ValueError as error:  # the solvers have other names for the two sides
                message = re.sub(r"^B\b", "y", re.sub(r"^(a sparse )?A\b", r"\1X", str(error)))
                if message == str(error):
                    raise
                raise ValueError(message) from None

    def _keep(self, rows: Rows, x: NDArray[Any], intercept: Any, *, flat: bool) -> None:
        """``x`` has a column for each target. If ``flat``, a single target has no axis."""
        coef = systems.narrowed(x, rows.dtype).T
        self.coef_ = coef[0].copy() if flat and len(coef) == 1 else coef
        self._frame = None
        if isinstance(rows.x, np.ndarray):
            some = np.arange(len(rows.y)) if rows.weights is None else np.flatnonzero(rows.weights)
            some, used = some[:: max(1, len(some) // _FRAME_ROWS)], np.flatnonzero(x.any(axis=1))
            sample = rows.x[some] if len(used) == len(x) else rows.x[some[:, None], used]
            sample, shares = (
                sample.astype(np.float64, copy=False),
                np.full(len(some), 1 / len(some)),
            )
            self._frame = np.zeros((2, len(x)))
            self._frame[0, used] = centre = shares @ sample
            self._frame[1, used] = shares @ np.abs(sample - centre)
            if rows.dtype == np.float32:  # it makes up for the rounding of the coefficients
                intercept = intercept + centre @ (x - coef.T)[used]
        constant = systems.narrowed(intercept, rows.dtype)
        self.intercept_ = constant.reshape(rows.y.shape[1:])[()] if rows.intercept else 0.0
        self._remainder = intercept - constant if rows.intercept else 0.0

    def _is_fitted(self) -> bool:
        return "coef_" in self.__dict__

    def _layer(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        weights = np.atleast_2d(np.asarray(self.coef_, np.float64)).T
        bias = np.zeros(weights.shape[1]) + self.intercept_
        if np.shape(self._remainder) == bias.shape:  # unless the intercept has been replaced
            bias += self._remainder * (np.abs(self._remainder) <= 2.0**-23 * np.abs(bias))
        return weights, bias

    @property
    def _targets(self) -> Targets:
        return Targets(shape=np.shape(self.coef_)[:-1])

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict ``X @ coef_.T + intercept_``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input, with the same columns as in ``fit``.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions. They are in float32 if both ``X`` and ``coef_`` are.
        """
        model = self._snapshot()
        x, (weights, bias) = numbers(model, X, fitting=False), model._layer()
        if x.shape[1] != len(weights):
            raise ValueError(f"X has {x.shape[1]} features, but coef_ has {len(weights)}")
        layer: Step = "dense identity", {"weights": weights, "bias": bias}
        found = core.Chain([layer], weights.dtype).forward(x).reshape(-1, *model._targets.shape)
        single = x.dtype == np.asarray(model.coef_).dtype == np.float32
        return found.astype(np.float32) if single else found

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the coefficient of determination, R², on the given data.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input, with the same columns as in ``fit``.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The true targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. A weight of 2 counts a row twice, and 0 leaves it out.

        Returns
        -------
        score : float
            R², which is 1 for perfect predictions.
        """
        return float(super().score(X, y, sample_weight))

    def _lowered(self) -> Lowered:
        weights, bias = self._layer()
        centre, spread = np.zeros((2, len(weights))) if self._frame is None else self._frame
        varies = spread > 1e-13 * np.abs(centre) + 1e-300
        spread = np.where(varies, spread, np.maximum(np.abs(centre), 1))
        scaled = weights * spread[:, None]
        size = np.abs(scaled).max(axis=0)
        size[size == 0] = 1
        steps: list[Step] = [
            affine_step(len(weights), centre, 1 / spread),
            ("dense identity", {"weights": scaled / size, "bias": np.zeros_like(bias)}),
            affine_step(len(bias), 0, size, bias + centre @ weights),
        ]
        return Lowered(steps, checks.precision(None, np.asarray(self.coef_)), len(bias))

    def _typical_row(self) -> NDArray[np.float64]:
        return np.zeros((1, np.shape(self.coef_)[-1]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
