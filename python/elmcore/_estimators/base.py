"""The part of the scikit-learn protocol that every estimator shares."""

from __future__ import annotations

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from inspect import signature
from operator import index
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .. import _compat
from .. import _elmcore as core
from .._data.blocks import Matrix, is_torch
from .._data.targets import Targets
from .._model.chain import Chain
from .._model.program import Lowered, Step
from .._model.stream import Stream
from .._model.warm_start import WarmStart
from .chunks import Chunk, read_chunk
from .inputs import Encoded, Reader, numbers

_Value = TypeVar("_Value")
_Self = TypeVar("_Self", bound="ChainEstimator")


class _Sources(threading.local):
    """One RandomState for each thread. Reseeding one takes a tenth as long as making one."""

    def __init__(self) -> None:
        self.source = np.random.RandomState(0)


_SOURCES = _Sources()


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    try:
        if type(random_state) is int:
            source = _SOURCES.source
            source.seed(random_state)
        else:
            source = check_random_state(random_state)
    except ValueError as error:
        raise ValueError(f"random_state is not valid: {error}") from error
    return int(source.randint(2**63, dtype=np.int64))


class FromStream(Generic[_Value]):
    """An attribute that ``fit`` sets directly, but that is read from the stream if there is one."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name.lstrip("_")

    def __get__(self, model: Any, owner: type | None = None) -> _Value:
        stream = None if model is None else model._stream
        value: _Value = stream and getattr(stream, self._name)  # type: ignore[assignment]
        return value


class ChainEstimator(BaseEstimator):
    """An estimator whose fitted state is a chain of steps.

    That state is only ever replaced whole. So a fit that fails leaves the old model, and a
    thread that predicts during a fit sees the old model or the new one.
    """

    random_state: Any
    device: Any = "cpu"  # for models without that parameter
    _chain = FromStream[Chain]()
    _reader: Reader | None = None  # None for a model that takes only numbers
    _stream: Stream | None = None
    _labels: tuple[int, ...] | None = None  # of columns that are labelled by numbers
    # The attributes that a fit adds, besides those of base classes. Model files store these names.
    _FITTED = frozenset(
        {"n_features_in_", "feature_names_in_", "_chain", "_labels", "_reader", "_stream", "_fixed"}
    )
    _defaults: ClassVar[dict[str, Any]]  # of the constructor
    _fitted_names: ClassVar[frozenset[str]]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        parameters = signature(cls.__init__).parameters.values()
        cls._defaults = {
            each.name: each.default for each in parameters if each.default is not each.empty
        }
        cls._fitted_names = frozenset().union(
            *(vars(base).get("_FITTED", ()) for base in cls.__mro__)
        )

    def __getstate__(self) -> dict[str, Any]:
        return self._grouped(self._stored(keep_rows=None))

    def _stored(self, keep_rows: bool | None) -> dict[str, Any]:
        """The attributes to store, as plain values. ``keep_rows`` is None for a pickle."""
        state = vars(self).copy()
        if (reader := state.get("_reader")) is not None:
            private = replace(reader, singletons=None) if keep_rows is False else reader
            state["_reader"] = private.__getstate__()
        if "_targets" in state:
            state["_targets"] = vars(state["_targets"]).copy()
        if (start := state.get("_warm_start")) is not None:
            wanted = keep_rows or (state["resumable"] != "auto" and state["resumable"])
            state["_warm_start"] = start.arrays(bool(keep_rows)) if wanted else None
        return state

    def _grouped(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """Sorts the attributes into parameters, fitted ones, and others that were attached."""
        parameters, fitted = self._defaults, self._fitted_names
        state: dict[str, Any] = {"parameters": {}, "fitted": {}, "others": {}}
        for name, value in attributes.items():
            group = "parameters" if name in parameters else "fitted" if name in fitted else "others"
            state[group][name] = value
        if self._is_fitted() and is_torch(state["parameters"].get("device"), "device"):
            state["parameters"]["device"] = str(self.device)  # so that it opens without PyTorch
        return {"state_version": _compat.ESTIMATOR_VERSION, **state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that is newer than the state gets its default."""
        state = self._defaults | _compat.estimator_state(state, "_targets" in self._fitted_names)
        for name, part in (("_reader", Reader), ("_targets", Targets)):
            if name in state:
                state[name] = part(**state[name])
        if state.get("_warm_start") is not None:
            state["_warm_start"] = WarmStart(state["_chain"], state["_warm_start"])
        if isinstance(stream := state.get("_stream"), dict):  # which _compat has put together
            state["_stream"] = Stream(core.Stream.restored(**stream))
        self.__dict__.update(state)

    def __copy__(self) -> Self:
        """A stream changes in place, so a copy needs its own."""
        twin = self._with_state(vars(self).copy())
        if twin._stream is not None:
            twin._stream = copy.copy(twin._stream)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copies everything, including the training rows that a pickle may leave out."""
        memo[id(self)] = twin = self._with_state({})
        twin.__dict__ = copy.deepcopy(vars(self).copy(), memo)
        return twin

    def _store(self, arguments: dict[str, Any]) -> None:
        """Sets the parameters from a constructor's ``locals()``."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _with_state(self: _Self, state: dict[str, Any]) -> _Self:
        twin = object.__new__(type(self))
        twin.__dict__ = state
        return twin

    @contextmanager
    def _replacement(self: _Self, *, fitted: bool = False) -> Iterator[_Self]:
        """Yields a copy, unfitted by default. If the block succeeds, self takes its state."""
        state, learned = vars(self).copy(), self._fitted_names
        if not fitted:
            state = {
                name: state[name]
                for name in state
                if name not in learned and not name.endswith("_")
            }
        twin = self._with_state(state)
        yield twin
        self.__dict__ = twin.__dict__

    def _is_fitted(self) -> bool:
        return "_chain" in self.__dict__ or "_stream" in self.__dict__

    def _snapshot(self: _Self) -> _Self:
        """A view of the fitted model that another thread's later fit does not change."""
        twin = self._with_state(self.__dict__)
        if not twin._is_fitted():
            check_is_fitted(twin)
        return twin

    def _features(self, X: Any, *, fitting: bool) -> Matrix:
        """The chain's input. An estimator with a reader has made that before it fits."""
        if self._reader is None:
            return numbers(self, X, fitting=fitting)
        return self._reader.encoded(self, X)

    def _forward(self, X: ArrayLike) -> NDArray[Any]:
        return self._chain.forward(self._features(X, fitting=False))

    def _later_chunk(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Chunk:
        """Checks the rows that an already fitted model is to learn or unlearn."""
        return read_chunk(self, X, y, sample_weight, declared=classes)

    def _lowered(self) -> Lowered:
        lowered, columns = (
            self._chain.lowered(),
            self._reader and self._reader.present_columns(self),
        )
        first = [("columns", columns.step)] if columns else []
        return lowered._replace(steps=[*first, *lowered.steps])

    @property
    def weights_(self) -> list[Step]:
        """A copy of the whole model, as a list of steps.

        Each step is a pair of its kind and a dict of arrays. :doc:`/docs/format` says what each
        kind computes.
        """
        return copy.deepcopy(self._snapshot()._lowered().steps)

    def _typical_row(self) -> NDArray[np.float64]:
        row: NDArray[np.float64] = self._chain.native.scaling()[0][None]
        return row if self._reader is None else row.view(Encoded)

    def _try_out(self, room: int) -> None:
        """Raises if a loaded state is damaged. No valid array has over ``room`` numbers."""
        for method in ("predict", "predict_proba", "decision_function"):
            if hasattr(self, method) and len(getattr(self, method)(self._typical_row())) != 1:
                raise ValueError(f"{method} gives the wrong shape")
        if self._reader is not None:
            width, columns = len(self._reader.schema(self).types), self._reader.columns
            row = np.zeros((1, width)) if columns is None else columns.encode(np.zeros((1, width)))
            if width != self.n_features_in_ or self._typical_row().shape != row.shape:
                raise ValueError("its columns do not fit its steps")

    def _seed(self) -> int:
        return seed_of(self.random_state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._reader is not None and self.missing != "error"
        return tags


class Wrapper(ChainEstimator):
    """Trains an estimator or a pipeline in a way of its own, and predicts with it."""

    estimator_: Any
    _FITTED = frozenset({"estimator_", "classes_"})
    _prepares_input = False  # by code that no step can hold


class Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ChainEstimator):
    dtype: DTypeLike | None

    def transform(self, X: ArrayLike) -> NDArray[Any]:
        """Compute the features of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input, with the same columns as in ``fit``.

        Returns
        -------
        features : ndarray of shape (n_samples, n_features_out)
            The output of the layer.
        """
        return self._snapshot()._forward(X)

    def _try_out(self, room: int) -> None:
        super()._try_out(room)
        if self.transform(self._typical_row()).shape != (1, index(self._n_features_out)):
            raise ValueError("transform gives the wrong shape")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"] if self.dtype is None else []
        return tags


def _first_weights(model: ChainEstimator) -> NDArray[Any]:
    """A copy of the first layer's weights on the scaled input, a row for each node."""
    return model._snapshot()._chain.weights()[0].T


components = property(_first_weights)
