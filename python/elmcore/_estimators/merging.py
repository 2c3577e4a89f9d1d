"""``empty_copy``, ``merge`` and ``remove``, for the models that have a stream."""

from __future__ import annotations

import copy
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .. import _elmcore as core
from .._data.blocks import in_one_order
from .._data.targets import Targets
from .._model.stream import Stream
from . import online
from .base import ChainEstimator
from .inputs import names_of

_Model = TypeVar("_Model", bound=ChainEstimator)


def _resumed(model: Any) -> Any:
    """A twin with a stream, which it may share with the model."""
    with online.lock_of(model):
        twin = model._with_state(vars(model._snapshot()).copy())
        online.resume(twin)
        return twin


def _take(model: Any, native: core.Stream) -> None:
    model._stream = Stream(native)
    online.keep_chosen(model)
    if model._task is None:
        model.offset_ = -native.threshold()


def empty_copy(self: _Model) -> _Model:
    """A model with the same features and settings, which has learned no row.

    It keeps these features whatever it learns, so its rows can always be merged or removed. A
    classifier's classes give way to those of its first chunk.

    Returns
    -------
    estimator
    """
    twin = _resumed(self)
    _take(twin, twin._stream.native.empty_copy())
    empty: _Model = copy.deepcopy(twin)
    return empty


def merge(self: _Model, other: _Model) -> _Model:
    """Add what another model has learned. If this fails, both stay as they were.

    The result is the model that learned this one's rows and then the other's, with the classes of
    both. It keeps its features from then on.

    Parameters
    ----------
    other : estimator
        It has the same features, as an :meth:`empty_copy` of this model has.

    Returns
    -------
    self
    """
    if type(other) is not type(self):
        raise TypeError(f"other must be a {type(self).__name__}; got {type(other).__name__}")
    later = _resumed(other)
    self._snapshot()  # which raises unless it is fitted
    with online.lock_of(self), self._replacement(fitted=True) as model:
        online.resume(model)
        _merge(model, later)
    return self


def _merge(model: Any, later: Any) -> None:
    if list(names_of(model)) != list(names_of(later)):
        raise ValueError("other has different features: its columns have other names")
    sides = model, later
    if model._task == "classify" and all(each._targets.exclusive is not None for each in sides):
        # The classes of a model without rows are only left over.
        learned = [each for each in sides if not each._stream.native.is_empty()] or [model]
        both = learned[0]._targets.more(learned[-1].classes_)[0]
        for each in sides:
            online.take_targets(each, both)
    _take(model, model._stream.native.merged(later._stream.native))


def remove(
    self: _Model, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
) -> _Model:
    """Unlearn rows. If this fails, the model stays as it was.

    The readout becomes the one that never saw them, and a class with no rows left is gone. The
    features and settings stay, though these rows may have helped to choose them.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The rows to unlearn.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        A detector ignores it.
    sample_weight : array-like of shape (n_samples,), optional
        All three are as the model learned them.

    Returns
    -------
    self
    """
    self._snapshot()  # which raises unless it is fitted
    model: Any
    with online.lock_of(self), self._replacement(fitted=True) as model:
        online.resume(model)
        chunk = model._later_chunk(*in_one_order(X, y, sample_weight))
        if chunk.targets is not vars(model).get("_targets"):
            raise ValueError("y has a class that the model has not learned")
        native = model._stream.native
        rest = native.without(
            online.stream_rows(model, chunk.reader.columns, chunk.x), chunk.y, chunk.weights
        )
        _take(model, rest)
        if model._task == "classify" and (known := model._targets.exclusive) is not None:
            gone = (np.array(rest.class_shares()) == 0) & (np.array(native.class_shares()) > 0)
            if gone.any():
                online.take_targets(model, Targets(known[~gone]))
    return self
