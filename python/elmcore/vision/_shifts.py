"""Training on shifted copies of images, without holding them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import MetaEstimatorMixin
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import _safe_indexing, get_tags

from .._data import checks
from .._data.blocks import Matrix
from .._data.derived import DerivedRows
from .._estimators.base import ChainEstimator, Wrapper
from .._estimators.network import Network
from .._model.predictor import freeze
from ._copies import moves_of
from ._fields import LocalReceptiveFields
from ._stacks import StackEstimator
from ._wrapping import fields_and_helm, if_inner_has, seeded, with_shape


class ShiftAugmented(MetaEstimatorMixin, StackEstimator, Wrapper):
    """Train a classifier or regressor on images and on shifted copies of them.

    The copies are made on the fly, so memory does not grow with their number. The space that a
    shift opens is filled by repeating the border.

    ``X`` has the shape (n_samples, height, width) or (n_samples, height, width, channels), or one
    flat row for each image.

    Parameters
    ----------
    estimator : estimator, Pipeline or None, default=None
        One of elmcore's networks, alone or after elmcore's transformers. The transformers are
        fitted on the original images only. None means :class:`LocalReceptiveFields` followed by an
        H-ELM classifier.
    shifts : int or sequence of int, default=1
        Distances in pixels. Each adds four copies of an image: up, down, left and right.
    image_shape : tuple or None, default=None
        The (height, width) or (height, width, channels) of images that are passed as flat rows.
        With None, the ``image_shape`` of ``estimator`` is used if it has one, and otherwise a flat
        row is taken for a square grey image.
    random_state : int, RandomState, Generator or None, default=None
        Seeds those parts of ``estimator`` that have no seed of their own.

    Attributes
    ----------
    estimator_ : estimator or Pipeline
        The fitted clone of ``estimator``.
    classes_ : ndarray of shape (n_classes,)
        The class labels, if ``estimator`` is a classifier.
    image_shape_ : tuple of int
        The height, width and channels of the input images.
    n_features_in_ : int
        The number of values in an image.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names. It exists only if the images came as rows of a table with such names.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from elmcore import ELMClassifier
    >>> from elmcore.vision import ShiftAugmented
    >>> digits = load_digits()
    >>> model = ShiftAugmented(ELMClassifier(200), shifts=1, random_state=0)
    >>> model.fit(digits.images[10:210], digits.target[10:210]).predict(digits.images[:2])
    array([0, 1])
    """

    __module__ = "elmcore.vision"
    estimator: Any
    shifts: int | Sequence[int]

    def __init__(
        self,
        estimator: Any = None,
        shifts: int | Sequence[int] = 1,
        *,
        image_shape: tuple[int, ...] | None = None,
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    def _template(self) -> Any:
        return fields_and_helm("auto") if self.estimator is None else self.estimator

    def fit(self, X: Any, y: ArrayLike) -> ShiftAugmented:
        """Train a clone of ``estimator`` on the images and their shifted copies.

        If this raises or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width) or (n_samples, height, width, channels)
            The images. They may also be flattened to one row each.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The true labels or targets.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with self._replacement() as model:
            model.estimator_ = inner = seeded(self._template(), self)
            *front, last = _steps_of(inner)
            fields = front[0] if front and isinstance(front[0], LocalReceptiveFields) else None
            known = getattr(fields if front else last, "image_shape", None)
            x = model._images(X, fitting=True, known=known)
            if not front:
                with_shape(last, model.image_shape_)
            moves = moves_of(self.shifts, model.image_shape_)
            targets = _repeated(y, len(x), len(moves))
            if fields is not None:
                fields.set_params(image_shape=model.image_shape_, stream=len(front) == 1)
            frozen = freeze(make_pipeline(*front).fit(x))._model if front else None
            groups = np.arange(len(x)).repeat(len(moves)) if len(moves) > 1 else None
            last.fit(DerivedRows(x, model.image_shape_, moves, frozen), targets, groups=groups)
            if hasattr(last, "classes_"):
                model.classes_ = last.classes_
        return self

    def _answer(self, method: str, X: Any, *more: Any) -> Any:
        model = self._snapshot()
        x: Matrix = model._images(X, fitting=False)
        *front, last = _steps_of(model.estimator_)
        return getattr(last, method)(make_pipeline(*front).transform(x) if front else x, *more)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict for each image as it is, without shifting it.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width) or (n_samples, height, width, channels)
            The images. They may also be flattened to one row each.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predicted labels or targets.
        """
        return np.asarray(self._answer("predict", X))

    @if_inner_has
    def decision_function(self, X: Any) -> NDArray[Any]:
        """Compute a score for each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width) or (n_samples, height, width, channels)
            The images. They may also be flattened to one row each.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes) or (n_samples,)
            The scores that ``estimator_`` gives.
        """
        return np.asarray(self._answer("decision_function", X))

    @if_inner_has
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width) or (n_samples, height, width, channels)
            The images. They may also be flattened to one row each.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The columns are in the order of ``classes_``.
        """
        return np.asarray(self._answer("predict_proba", X))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Evaluate the model on the given images.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width) or (n_samples, height, width, channels)
            The images. They may also be flattened to one row each.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The true labels or targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. A weight of 2 counts a row twice, and 0 leaves it out.

        Returns
        -------
        score : float
            The accuracy of a classifier, or the R² of a regressor.
        """
        return float(self._answer("score", X, y, sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator_ if hasattr(self, "estimator_") else self._template())
        for name in ("estimator_type", "classifier_tags", "regressor_tags", "target_tags"):
            setattr(tags, name, getattr(inner, name))
        tags.target_tags.required = True
        return tags


def _steps_of(estimator: Any) -> list[Any]:
    steps = (
        [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else [estimator]
    )
    *front, last = [step for step in steps if step not in (None, "passthrough")] or [None]
    if not isinstance(last, Network):
        raise TypeError(
            "estimator must be, or end with, one of elmcore's classifiers or regressors; got "
            f"{type(last).__name__}"
        )
    if front and not any(isinstance(step, ChainEstimator | Pipeline) for step in front):
        raise TypeError(
            "estimator must have one of elmcore's transformers before its last step, or nothing; "
            "that step scales its own input"
        )
    return [*front, last]


def _repeated(y: Any, rows: int, copies: int) -> Any:
    if y is None:
        raise ValueError("ShiftAugmented requires y to be passed, but the target y is None")
    checks.refuse_masked("y", y)
    # NumPy would make text of a list's missing labels.
    listed = isinstance(y, list | tuple) or hasattr(y, "toarray")
    given = y if listed else np.atleast_1d(np.asarray(y))
    count = len(given) if isinstance(given, list | tuple) else given.shape[0]
    checks.same_rows(rows, count)
    return _safe_indexing(given, np.arange(rows).repeat(copies))
