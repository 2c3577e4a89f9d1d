"""``partial_fit`` for networks: fixed features, and a readout that goes on learning."""

from __future__ import annotations

import copy
import os
from dataclasses import dataclass, replace
from threading import RLock
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _elmcore as core
from .._data import checks, frames
from .._data.blocks import Matrix, in_one_order
from .._data.class_weights import weigh_rows
from .._data.labels import (
    encode_label_columns,
    encode_more_labels,
    has_label_columns,
    places_of_few,
)
from .._model.chain import Chain
from .._model.deferred import DeferredSeed
from .._model.learner import Learner
from .._model.plan import Step
from .base import is_plain
from .network import Network, NetworkClassifier, NetworkRegressor
from .progress import progress_bars

_Self = TypeVar("_Self", bound="OnlineNetwork")

_PLAIN = frozenset({bool, int, float, str, np.int64, np.float64, np.str_})
# Outside the estimators, whose state must pickle and is replaced whole.
_LOCKS: WeakKeyDictionary[OnlineNetwork, RLock] = WeakKeyDictionary()
if hasattr(os, "register_at_fork"):  # the threads that held them are not in the child
    os.register_at_fork(after_in_child=_LOCKS.clear)


@dataclass(slots=True)
class Chunk:
    """The checked arguments of a partial fit."""

    x: Matrix
    y: Matrix
    classes: NDArray[Any] | None  # all so far, which y numbers; None if y holds values or signs
    weights: NDArray[np.float64] | None
    groups: NDArray[np.int64] | None = None


def _one_target(y: Any) -> NDArray[Any] | None:
    """A list or a Series of one plain value."""
    values = y if type(y) is list else y.tolist() if _is_short_series(y) else []
    return np.array(values) if len(values) == 1 and type(values[0]) in _PLAIN else None


def _is_short_series(y: Any) -> bool:
    return type(y).__name__ == "Series" and hasattr(y, "tolist") and len(y) == 1


class OnlineNetwork(Network):
    _FITTED = frozenset({"_readout", "_fixed", "_watch"})
    alpha: float | str
    n_hidden: Any
    resumable: bool | str  # unless it is a stream from the start
    # After a fit, the core's seed of a Learner, if the model can go on.
    _readout: Learner | DeferredSeed | dict[str, Any] | None = None
    _fixed: tuple[Any, ...]
    _watch: dict[str, Any] | None = None  # if the features may be chosen anew; see review.py

    _learns_in_c = True  # as its lowered steps end with the readout
    _FIXED_NAMES: tuple[str, ...] = ("n_hidden", "alpha")

    def _fixed_values(self) -> tuple[Any, ...]:
        """The parameters that a caller may expect to act on the next chunk, but that cannot."""
        return self.n_hidden, self.alpha

    def _keep_readout(self, readout: Learner | dict[str, Any] | None) -> None:
        self._readout, self._fixed = readout, self._fixed_values()
        if isinstance(readout, dict) and "codes" in readout:
            self._readout = DeferredSeed(self._chain, readout)

    def _take_over(self, steps: list[Step], dtype: Any, sharpness: float, noise: Any) -> None:
        """What the C library has learned, beside the Learner."""
        self._chain = Chain(core.Chain(steps, dtype))
        self._sharpness = sharpness or 1.0
        self._noise = noise if noise.size else self._noise

    def _twin(self: _Self) -> _Self:
        """It shares the Learner."""
        return self._with_state(self.__dict__.copy())

    def __copy__(self: _Self) -> _Self:
        """The Learner changes in place, so a copy needs its own."""
        with _LOCKS.setdefault(self, RLock()):
            twin = self._twin()
            if isinstance(twin._readout, Learner):
                twin._readout = copy.copy(twin._readout)
        return twin

    def __deepcopy__(self: _Self, memo: dict[int, Any]) -> _Self:
        """Unlike a pickle, it is exact."""
        memo[id(self)] = twin = self._with_state({})
        with _LOCKS.setdefault(self, RLock()):
            twin.__dict__ = copy.deepcopy(vars(self).copy(), memo)
        return twin

    def _stored(self, keep_rows: bool | None) -> dict[str, Any]:
        state = super()._stored(keep_rows)
        seed = state.get("_readout")
        if seed is None or isinstance(seed, Learner):
            return state
        if not keep_rows and (checks.is_auto(self.resumable) or not self.resumable):
            seed = None
        elif isinstance(seed, DeferredSeed):
            seed = seed.completed()
        if seed is not None and "x" in seed and not keep_rows:
            seed = core.Online.summed_seed(state["_chain"].native, seed)
        return state | {"_readout": seed}

    def _keeps_seed(self) -> bool:
        return checks.auto_or(checks.flag, "resumable", self.resumable) is not False

    def _partial_fit(self: _Self, X: Any, y: Any, classes: Any, sample_weight: Any) -> _Self:
        with _LOCKS.get(self) or _LOCKS.setdefault(self, RLock()):
            if type(X) is dict and np.isscalar(y):
                y = [y]
            if classes is None and sample_weight is None and self._learn_plain_rows(X, y):
                return self
            if isinstance(self.class_weight, str):
                raise ValueError(
                    f"partial_fit cannot know the shares of classes to come, so class_weight must "
                    f"be a dict; got {self.class_weight!r}"
                )
            X, y, sample_weight = in_one_order(X, y, sample_weight)
            model = self._twin()
            if "_chain" in model.__dict__:
                model._refuse_to_go_on()
                model._notice(X)
                model._learn(model._chunk(X, y, classes, sample_weight))
            else:
                model._start(X, y, classes, sample_weight)
            self.__dict__ = model.__dict__
        return self

    def _learn_plain_rows(self, X: Any, y: Any) -> bool:
        """Learns plain arrays or one raw row, if they bring nothing new, or else returns False.

        For one row, the general way takes longer than the learning does.
        """
        state = self.__dict__
        learner = state.get("_readout")
        if (
            type(learner) is not Learner
            or state.get("_warm_up")
            or state["verbose"]
            or self.class_weight is not None
            or self._flags is not None
            or state["_fixed"] != self._fixed_values()
        ):
            return False
        if not is_plain(X, state) and (X := self._one_row(X, learner)) is None:
            return False
        if type(y) is not np.ndarray:
            y = _one_target(y)
        if y is None or y.shape[:1] != X.shape[:1]:
            return False
        classes = state.get("classes_", ())
        if len(classes):
            targets = places_of_few(y, classes)
        elif y.dtype in checks.READ_IN_PLACE and y.shape[1:] == state["_target_shape"]:
            targets = y if y.ndim == 2 else y[:, None]
        else:
            targets = None
        if targets is None or len(X) >= learner.native.room():
            return False
        lesson = learner.native.learn(
            state["_chain"].native, X, targets, len(classes), None, None, 0, False
        )
        state["_chain"] = Chain(lesson[0])
        return True

    def _one_row(self, X: Any, learner: Learner) -> NDArray[np.float64] | None:
        """A dict or a frame of one row, encoded, if its values are of the usual types."""
        columns = self._columns
        if learner.reading is None or learner.reading[0] is not columns:
            steps = [("columns", columns.step)] if columns else []
            names = self._names()
            learner.reading = (
                columns,
                frames.OnlyRow(names),
                self._schema().row_reader(names, steps),
            )
        _, only_row, reader = learner.reading
        if type(X) is list and len(X) == 1:
            X = X[0]
        elif type(X) is not dict:
            X = only_row(X)
        if type(X) is not dict or "feature_names_in_" not in self.__dict__:
            return None
        return reader.encode(X, columns is not None and columns.schema.has_vacancy)

    def _start(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> None:
        self.fit(X, y, sample_weight)
        if not self._chain.native.scaling()[1].any():
            raise ValueError(
                f"the first chunk fits the features of {type(self).__name__}, but no column of X "
                "varies in it; start with more rows, or use an OS-ELM"
            )
        self._refuse_to_go_on()
        self._readout = self._learner()  # so that its files go on learning, as a stream's do
        if classes is not None and self._flags is None:
            self._declare(classes)

    def _notice(self, X: Any) -> None:
        """A model may take note of new categories in a chunk that it is to learn."""

    def _declare(self, classes: Any) -> None:
        """Adds classes that have no row yet, through a row of no weight."""
        known = self._classes()
        assert known is not None
        classes, y = encode_more_labels(known[:1], known, classes)
        if classes is not known:
            self._advance(Chunk(np.asarray(self._typical_row()), y, classes, np.zeros(1)))

    def _refuse_to_go_on(self) -> None:
        if isinstance(self._readout, DeferredSeed):
            self._readout = self._readout.completed()
        if self._readout is None:
            raise ValueError(
                "partial_fit needs the state that fit keeps, and this model has none: it was saved "
                "or pickled without resumable=True, or was fitted with resumable=False, with alpha "
                "at or near 0, or by an early release"
            )
        for name, value in zip(self._FIXED_NAMES, self._fixed, strict=True):
            if getattr(self, name) != value:
                raise ValueError(f"{name} was {value!r} so far; call fit to start anew")

    def _chunk(self, X: Any, y: Any, declared: Any, sample_weight: Any) -> Chunk:
        x, y = self._cells_and_raw_targets(X, y, fitting=False)
        classes, targets = self._more_targets(y, declared)
        checks.same_rows(len(x), len(targets))
        weights = checks.row_weights(sample_weight, len(x), idle=True)
        if self.class_weight is not None:
            weights = weigh_rows(self.class_weight, classes, targets, weights, complete=False)
        return Chunk(x, targets, classes, weights)

    def _leverages(self, x: Matrix) -> NDArray[np.float64]:
        if isinstance(self._readout, Learner):
            return self._readout.native.leverages(self._chain.native, x)
        return super()._leverages(x)

    def _present_intervals(self) -> dict[str, NDArray[Any]] | None:
        return (
            self._readout.native.intervals()
            if isinstance(self._readout, Learner)
            else self._intervals
        )

    def _new_learner(self, native: core.Online) -> Learner:
        """It takes over the intervals of the fit."""
        if self._intervals is not None:
            native.adopt(self._intervals)
        self._intervals, self.loss_ = None, "squared"
        return Learner(native)

    def _learner(self) -> Learner:
        if isinstance(self._readout, dict):
            return self._new_learner(core.Online.resume(self._chain.native, self._readout))
        assert isinstance(self._readout, Learner)
        return self._readout

    def _more_targets(self, y: Any, declared: Any) -> tuple[NDArray[Any] | None, Matrix]:
        raise NotImplementedError

    def _learn(self, chunk: Chunk) -> None:
        """This chunk holds cells, and that of ``_advance`` encoded rows."""
        self._advance(replace(chunk, x=self._encoded(chunk.x)))

    def _review(self, chunk: Chunk) -> None:
        raise NotImplementedError

    def _advance(self, chunk: Chunk, unwatched: int = 0) -> None:
        """The core changes the Learner in place, so nothing that can fail may follow this.

        A model with a watch is reviewed at each milestone beyond the first ``unwatched`` rows.
        """
        learner, known = self._learner(), self._classes()
        if chunk.classes is not None and chunk.classes is not known:
            assert known is not None
            places = np.searchsorted(chunk.classes, known).tolist()
            learner = Learner(learner.native.with_classes(places, len(chunk.classes)))
            self.classes_ = chunk.classes
        pause = self._watch is not None and len(chunk.x) >= learner.native.room()
        self._readout = Learner(learner.native.copy()) if pause else learner
        done = 0
        with progress_bars(self.verbose) as progress:
            while done < len(chunk.x):
                native, done, at_milestone, calibration = self._readout.native.learn(
                    self._chain.native,
                    chunk.x,
                    chunk.y,
                    self._kind_of_targets(),
                    chunk.weights,
                    None if pause else progress,
                    done,
                    pause,
                )
                self._chain = Chain(native)
                if calibration:
                    self._sharpness, self._noise = calibration
                if at_milestone and done > unwatched:
                    self._review(chunk)
                if pause and progress:
                    progress("learning", done / len(chunk.x))


_Classifier = TypeVar("_Classifier", bound="OnlineClassifier")
_Regressor = TypeVar("_Regressor", bound="OnlineRegressor")


class OnlineClassifier(NetworkClassifier, OnlineNetwork):
    def partial_fit(
        self: _Classifier,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> _Classifier:
        """Learn more rows. If this fails or is interrupted, the model stays as it was.

        The readout becomes the one that all rows so far would give at once. An H-ELM or SDAE-DPELM
        keeps the features of its ``fit``, or fits them on the first chunk.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Labels. New ones may come at any time. Or the same columns of 0 and 1 as before.
        classes : array-like, optional
            Labels to list in ``classes_`` before any row has them.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 counts a row twice.

        Returns
        -------
        self
        """
        return self._partial_fit(X, y, classes, sample_weight)

    def _more_targets(self, y: Any, declared: Any) -> tuple[NDArray[Any] | None, Matrix]:
        if self._flags is None:
            return encode_more_labels(y, self.classes_, declared)
        signs = encode_label_columns(y)[1] if has_label_columns(y) else None
        if signs is None or signs.shape[1] != len(self.classes_):
            raise ValueError(f"y must have a column for each of the {len(self.classes_)} labels")
        return None, signs


class OnlineRegressor(NetworkRegressor, OnlineNetwork):
    def partial_fit(
        self: _Regressor, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> _Regressor:
        """Learn more rows. If this fails or is interrupted, the model stays as it was.

        The readout becomes the one that all rows so far would give at once. An H-ELM or SDAE-DPELM
        keeps the features of its ``fit``, or fits them on the first chunk.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 counts a row twice.

        Returns
        -------
        self
        """
        return self._partial_fit(X, y, None, sample_weight)

    def _more_targets(self, y: Any, declared: Any) -> tuple[None, Matrix]:
        targets = self._values(y)[0]
        expected = self._target_shape[0] if self._target_shape else 1
        if targets.shape[1] != expected:
            raise ValueError(f"y has {targets.shape[1]} targets, but the model has {expected}")
        return None, targets
