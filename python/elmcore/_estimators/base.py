"""The part of the scikit-learn protocol that every estimator shares."""

from __future__ import annotations

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from inspect import signature
from operator import index
from typing import Any, ClassVar, TypeGuard, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import _compat
from .._backends import uses_torch
from .._data import checks, frames
from .._data.blocks import Blocks, Matrix, TensorRows, computed, is_stored, is_torch
from .._data.schema import survey
from .._data.sparse import SparseRows
from .._model.chain import Chain
from .._model.plan import Lowered, Step

_Self = TypeVar("_Self", bound="ChainEstimator")


class _Sources(threading.local):
    """Seeding a RandomState again takes a tenth as long as making one."""

    def __init__(self) -> None:
        self.source = np.random.RandomState(0)


_SOURCES = _Sources()


def is_plain(X: object, state: dict[str, Any]) -> TypeGuard[NDArray[Any]]:
    """Whether a model in this state can take ``X`` as it is.

    scikit-learn's checks take several times as long as predicting a row does.
    """
    return (
        type(X) is np.ndarray
        and X.dtype in checks.READ_IN_PLACE
        and X.shape[1:] == (state["n_features_in_"],)
        and len(X) > 0
        and "feature_names_in_" not in state
        and "_columns" not in state
    )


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


class ChainEstimator(BaseEstimator):
    """An estimator whose fitted state is a chain of steps.

    That state is only ever replaced whole. So a fit that fails leaves the old model, and a
    thread that predicts during a fit sees the old model or the new one.
    """

    random_state: Any
    device: Any = "cpu"  # for models without that parameter
    _chain: Chain
    # What a fit adds, beside what the base classes name. These names are part of the model format.
    _FITTED = frozenset({"n_features_in_", "feature_names_in_", "_chain"})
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
        """The attributes that go into a file or, for None, a pickle."""
        return vars(self).copy()

    def _grouped(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """The others are what a user or scikit-learn has attached."""
        parameters, fitted = self._defaults, self._fitted_names
        state: dict[str, Any] = {"parameters": {}, "fitted": {}, "others": {}}
        for name, value in attributes.items():
            group = "parameters" if name in parameters else "fitted" if name in fitted else "others"
            state[group][name] = value
        if "_chain" in state["fitted"] and is_torch(state["parameters"].get("device"), "device"):
            state["parameters"]["device"] = str(self.device)  # so that it opens without PyTorch
        return {"state_version": _compat.ESTIMATOR_VERSION, **state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that is newer than the state gets its default."""
        state = _compat.estimator_state(state)
        for group in (
            self._defaults,
            state["parameters"],
            state["fitted"],
            state["others"],
        ):
            self.__dict__.update(group)

    def _store(self, arguments: dict[str, Any]) -> None:
        """For a constructor's ``locals()``."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _with_state(self: _Self, state: dict[str, Any]) -> _Self:
        twin = object.__new__(type(self))
        twin.__dict__ = state
        return twin

    @contextmanager
    def _replacement(self: _Self, *, fitted: bool = False) -> Iterator[_Self]:
        """A twin, unfitted by default, whose state this estimator takes if the block succeeds."""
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

    def _snapshot(self: _Self) -> _Self:
        """The fitted model as it is now, whatever another thread fits next."""
        twin = self._with_state(self.__dict__)
        if "_chain" not in twin.__dict__:
            check_is_fitted(twin)
        return twin

    def _features(self, X: Any, *, fitting: bool) -> Matrix:
        if fitting and type(X) is np.ndarray and X.ndim == 2 and X.size > 0:
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        if "n_features_in_" in self.__dict__ and is_plain(X, self.__dict__) and X.size > 0:
            return X
        if isinstance(X, Blocks):
            self._validated(np.zeros((min(len(X), 1), X.shape[1])), fitting)
            return X
        is_matrix = is_torch(X) and checks.numeric_or_tensor("X", X).ndim == 2 and X.numel() > 0
        if is_matrix and (X.device.type != "cpu" or uses_torch(self.device)):
            rows = TensorRows(X, partial(checks.numeric, "X"))
            return ChainEstimator._features(self, rows, fitting=fitting)
        X = computed(X)
        checks.refuse_masked("X", X)
        if issparse(X):
            return SparseRows(
                validate_data(self, X, reset=fitting, accept_sparse=True, ensure_all_finite=False)
            )
        unreadable = isinstance(X, np.memmap) and X.dtype not in checks.READ_IN_PLACE
        if is_stored(X) or unreadable:
            self._validated(X[:1] if X.shape else X[()], fitting)
            return Blocks(X, partial(checks.numeric, "X"))
        return self._validated(X, fitting)

    def _validated(self, X: Any, fitting: bool, least_rows: int = 1) -> NDArray[Any]:
        if not fitting:
            fitted = getattr(self, "feature_names_in_", ())
            checks.column_names("X", checks.columns_of(X), fitted)
        if frames.is_frame(X) and frames.is_raw(X):
            for column in survey(X):
                if not column.categorical and column.type() in ("category", "date"):
                    raise ValueError(
                        f"column {column.name!r} of X holds text or dates, but "
                        f"{type(self).__name__} takes only numbers"
                    )
        checked = validate_data(
            self, X, reset=fitting, ensure_all_finite=False, ensure_min_samples=least_rows
        )
        return checks.numeric("X", checked)

    def _forward(self, X: ArrayLike) -> NDArray[Any]:
        return self._chain.forward(self._features(X, fitting=False))

    def _lowered(self) -> Lowered:
        return self._chain.lowered()

    @property
    def weights_(self) -> list[Step]:
        """Copies of all that the model computes with, as a list of steps.

        Each is a kind and a dict of arrays. :doc:`/docs/format` says what each kind does.
        """
        return copy.deepcopy(self._snapshot()._lowered().steps)

    def _typical_row(self) -> NDArray[np.float64]:
        row: NDArray[np.float64] = self._chain.native.scaling()[0][None]
        return row

    def _try_out(self, room: int) -> None:
        """Raises if the state is damaged. No sound one has an array of over ``room`` numbers."""
        for method in ("predict", "predict_proba", "decision_function"):
            if hasattr(self, method) and len(getattr(self, method)(self._typical_row())) != 1:
                raise ValueError(f"{method} gives the wrong shape")

    def _seed(self) -> int:
        return seed_of(self.random_state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Wrapper(ChainEstimator):
    """Trains an estimator or a pipeline in a way of its own, and predicts with it."""

    estimator_: Any
    _FITTED = frozenset({"estimator_", "classes_"})
    _prepares_input = False  # by code that no plan can hold


class Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ChainEstimator):
    dtype: DTypeLike | None

    def _try_out(self, room: int) -> None:
        if self.transform(self._typical_row()).shape != (1, index(self._n_features_out)):
            raise ValueError("transform gives the wrong shape")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"] if self.dtype is None else []
        return tags


class ChainTransformer(Transformer):
    def transform(self, X: ArrayLike) -> NDArray[Any]:
        """The features of each row."""
        return self._snapshot()._forward(X)

    @property
    def components_(self) -> NDArray[Any]:
        """A copy of the first layer's weights on the scaled input, a row for each node."""
        return self._snapshot()._chain.weights()[0].T
