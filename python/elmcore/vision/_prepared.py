"""Classifiers that make one small image of each sample, and hand that to an estimator."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin

from .._estimators.base import Wrapper
from ._images import Grey, each_of
from ._wrapping import if_inner_has


class PreparingClassifier(ClassifierMixin, Wrapper):
    _FITTED = frozenset({"_preparation"})
    _prepares_input = True
    _samples: str  # what they are called in messages
    _preparation: dict[str, Any]  # the parameters that _prepare uses, as they were in the fit

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Preprocess the samples, and train a clone of ``estimator`` on them.

        If this raises or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : sequence of length n_samples
            Images for :class:`CharacterClassifier`, or clips for :class:`GestureClassifier`.
        y : array-like of shape (n_samples,)
            The true labels.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with self._replacement() as model:
            model._preparation = self._checked_preparation()
            model.estimator_ = model._new_estimator().fit(model._rows(X), y)
            model.classes_ = model.estimator_.classes_
        return self

    def prepare(self, X: Any) -> NDArray[np.float32]:
        """Preprocess samples into the input that ``estimator_`` takes.

        Parameters
        ----------
        X : sequence of length n_samples
            Images for :class:`CharacterClassifier`, or clips for :class:`GestureClassifier`.

        Returns
        -------
        rows : ndarray of shape (n_samples, height * width)
            One flattened image for each sample.
        """
        return self._snapshot()._rows(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class of each sample.

        Parameters
        ----------
        X : sequence of length n_samples
            Images for :class:`CharacterClassifier`, or clips for :class:`GestureClassifier`.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            The predicted labels.
        """
        return self._answer("predict", X)

    @if_inner_has
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : sequence of length n_samples
            Images for :class:`CharacterClassifier`, or clips for :class:`GestureClassifier`.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The columns are in the order of ``classes_``.
        """
        return self._answer("predict_proba", X)

    @if_inner_has
    def decision_function(self, X: Any) -> NDArray[Any]:
        """Compute a score for each class.

        Parameters
        ----------
        X : sequence of length n_samples
            Images for :class:`CharacterClassifier`, or clips for :class:`GestureClassifier`.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes) or (n_samples,)
            The scores that ``estimator_`` gives.
        """
        return self._answer("decision_function", X)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the accuracy on the given samples.

        Parameters
        ----------
        X : sequence of length n_samples
            Images for :class:`CharacterClassifier`, or clips for :class:`GestureClassifier`.
        y : array-like of shape (n_samples,)
            The true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each sample.

        Returns
        -------
        score : float
            The fraction of samples that are classified correctly.
        """
        return float(super().score(X, y, sample_weight))

    def _answer(self, method: str, X: Any) -> NDArray[Any]:
        model = self._snapshot()
        return np.asarray(getattr(model.estimator_, method)(model._rows(X)))

    def _rows(self, X: Any) -> NDArray[np.float32]:
        samples = each_of("X", X, self._samples)
        return np.array([self._prepare(*named).ravel() for named in samples])

    def _try_out(self, room: int) -> None:
        """Without preparing an image, since loading must not need OpenCV."""
        kept = self._preparation
        if self._with_state({**vars(self), **kept})._checked_preparation() != kept:
            raise ValueError("the preparation is not valid")
        self.estimator_.predict(np.zeros((1, math.prod(kept["size"])), np.float32))

    def _prepare(self, name: str, sample: Any) -> Grey:
        raise NotImplementedError

    def _checked_preparation(self) -> dict[str, Any]:
        raise NotImplementedError

    def _new_estimator(self) -> Any:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.input_tags.sparse = False
        return tags
