"""Classification and regression with a hidden layer and a readout: what all networks share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from . import _checks
from ._base import ChainEstimator
from ._labels import encode_labels
from ._progress import Progress, progress_bars

_Self = TypeVar("_Self", bound="Network")


@dataclass(frozen=True)
class Job:
    """The checked arguments of a fit."""

    x: NDArray[Any]
    y: NDArray[Any]
    classes: int  # 0 for regression
    weights: NDArray[np.float64] | None
    dtype: np.dtype[Any]
    progress: Progress


class Network(ChainEstimator):
    dtype: DTypeLike | None
    verbose: bool
    _sharpness: float

    def fit(
        self: _Self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> _Self:
        """Train the model. If this fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers of any scale.
        y : array-like of shape (n_samples,)
            Labels, or targets. A regressor also takes (n_samples, n_targets).
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 counts a row twice.

        Returns
        -------
        self
        """
        with self._fitting(X, y, sample_weight) as (model, job):
            model._train(job)
        return self

    @contextmanager
    def _fitting(
        self: _Self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> Iterator[tuple[_Self, Job]]:
        with self._replacement() as model, progress_bars(self.verbose) as progress:
            if y is None:
                raise ValueError(
                    f"{type(self).__name__} requires y to be passed, but the target y is None"
                )
            _checks.refuse_masked("y", y)
            x = model._features(X, fitting=True)
            targets = model._targets(y)
            if len(targets) != len(x):
                raise ValueError(
                    f"X and y have inconsistent numbers of samples: {len(x)} and {len(targets)}"
                )
            weights = _checks.row_weights(sample_weight, len(x))
            dtype = _checks.precision(self.dtype, x)
            classes = len(getattr(model, "classes_", ()))
            yield model, Job(x, targets, classes, weights, dtype, progress)

    def _targets(self, y: ArrayLike) -> NDArray[Any]:
        raise NotImplementedError

    def _train(self, job: Job) -> None:
        raise NotImplementedError


class NetworkClassifier(ClassifierMixin, Network):
    def _targets(self, y: ArrayLike) -> NDArray[Any]:
        self.classes_, numbers = encode_labels(y)
        return numbers

    def decision_function(self, X: ArrayLike) -> NDArray[Any]:
        """Scores, trained towards 1 for a row's own class and -1 for the others.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            With two classes the shape is (n_samples,), and positive means ``classes_[1]``.
        """
        scores = self._snapshot()._forward(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _class_scores(self, X: ArrayLike) -> NDArray[Any]:
        scores = self._forward(X)
        return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The label with the highest score, for each row."""
        model = self._snapshot()
        best = model._class_scores(X).argmax(axis=1)
        labels: NDArray[Any] = model.classes_[best]
        return labels

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """A softmax of the scores, whose temperature was fitted on held-out scores in tuning.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        model = self._snapshot()
        scores = model._class_scores(X).astype(np.float64)
        odds: NDArray[np.float64] = np.exp(
            model._sharpness * (scores - scores.max(axis=1, keepdims=True))
        )
        odds /= odds.sum(axis=1, keepdims=True)
        return odds


class NetworkRegressor(RegressorMixin, Network):
    def _targets(self, y: ArrayLike) -> NDArray[Any]:
        targets = _checks.numeric("y", y)
        if targets.ndim not in (1, 2) or targets.size == 0:
            raise ValueError(
                f"y must be a vector or matrix that is not empty; got shape {targets.shape}"
            )
        self._target_shape = targets.shape[1:]
        return targets.reshape(len(targets), -1)

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """The predicted targets, in float64 and shaped as ``y`` was."""
        model = self._snapshot()
        return model._forward(X).reshape(-1, *model._target_shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
