"""Whole estimators and pipelines in model files."""

import copy
import os
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

import elmcore

from . import _checks, vision
from ._base import Wrapper
from ._chain import Chain
from ._container import Container
from ._deferred import DeferredSeed
from ._learner import Learner
from ._lowering import SCALERS, parts_of, plan_of
from ._oselm import WarmUp
from ._predictor import Predictor, open_file
from ._trial import try_out
from ._values import Decoder, Encoder, blaming_the_file
from .vision._filter_bank import FilterBank

# The only classes that a file can name. Their names and attributes are part of the format.
_ESTIMATORS: dict[str, type] = {
    **{kind.__name__: kind for kind in (Pipeline, *SCALERS, *vision._ESTIMATORS)},
    **{name: getattr(elmcore, name) for name in elmcore._ESTIMATORS},
}
_PARTS: dict[str, type] = {kind.__name__: kind for kind in (Chain, FilterBank, Learner, WarmUp)}

_ROUTED_METHODS = ("fit", "partial_fit", "predict", "score", "transform", "inverse_transform")


class _ModelEncoder(Encoder):
    def __init__(self, container: Container, last: Any, steps: int) -> None:
        """The ``last`` part ends the plan's ``steps``. The C library gets its Learner's state."""
        super().__init__(container, "state")
        self._last, self._steps = last, steps

    def other(self, value: Any, name: str) -> Any:
        kind = type(value)
        if kind is DeferredSeed:
            return self.encode(value.completed(), name)
        if kind in _PARTS.values():
            state = value.__getstate__()
            if kind is Learner and value is getattr(self._last, "_readout", None):
                _add_online_state(self._container, state, self._last._chain, self._steps)
            return {kind.__name__: self.encode(state, name)}
        if kind not in _ESTIMATORS.values():
            return super().other(value, name)
        state = dict(vars(value))
        if kind is Pipeline:
            state["memory"] = None  # a cache holds pickles, so a file must not point to one
        if (routing := state.pop("_metadata_request", None)) is not None:
            state["_requests"] = {name: getattr(routing, name).requests for name in _ROUTED_METHODS}
        return {kind.__name__: self.encode(state, kind.__name__)}


class _ModelDecoder(Decoder):
    def other(self, tag: str, body: Any) -> Any:
        if tag not in _ESTIMATORS and tag not in _PARTS:
            return super().other(tag, body)
        state = self.decode(body)
        if tag == "WarmUp":
            return WarmUp(**state)
        if tag in _PARTS:
            part: Any = object.__new__(_PARTS[tag])
            part.__setstate__(state)
            return part
        # A parameter that is newer than the file gets its default.
        requests = state.pop("_requests", {})
        if tag == "Pipeline":
            model = Pipeline([])
            state["memory"] = None
        else:
            model = _ESTIMATORS[tag]()
        with config_context(enable_metadata_routing=True):
            for method in filter(requests.get, _ROUTED_METHODS):
                getattr(model, f"set_{method}_request")(**requests[method])
        vars(model).update(state)
        return model


def _still(model: Any) -> Any:
    """A copy that another thread's training does not change."""
    twin = copy.copy(model)
    if type(twin) is Pipeline:
        twin.steps = [(name, _still(step)) for name, step in twin.steps]
    return twin


def _planned(model: Any) -> Any:
    """What the file's steps compute."""
    prepares = (
        type(model) in _ESTIMATORS.values() and isinstance(model, Wrapper) and model._prepares_input
    )
    return model._snapshot().estimator_ if prepares else model


def _add_online_state(
    container: Container, state: dict[str, Any], chain: Chain, steps: int
) -> None:
    names = ("alpha", "forgetting", "held_penalty", "rows", "weight_divisor")
    container.add_numbers("online.settings", np.array([state[name] for name in names]))
    container.add_numbers("online.pivots", state["pivots"])
    container.add_numbers("online.upper", state["upper"])
    first_step = steps - len(chain.lowered().steps)
    container.add_numbers("online.stream", np.array([state["count"], first_step], np.float64))
    envelope = np.array(chain.stages()["envelope"])
    for name, values in (
        ("sample", state["sample"]),
        ("tilt", state["tilt"]),
        ("envelope", envelope),
    ):
        if values.size:
            container.add_numbers(f"online.{name}", values)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file, with all that it needs to go on training.

    If this fails, a file that was there is kept. :func:`load`, :meth:`Predictor.load` and the C and
    C++ library open the result, in this release and in every later one.

    Parameters
    ----------
    model : estimator, Pipeline or Predictor
        One of elmcore's estimators, or a pipeline of them and of scikit-learn's ``StandardScaler``,
        ``MinMaxScaler``, ``MaxAbsScaler``, ``RobustScaler`` and ``Normalizer``. A Predictor gives a
        smaller file, with no training state.
    path : str or path-like

    Examples
    --------
    >>> import tempfile
    >>> model = elmcore.OSELMRegressor(20, random_state=0).fit([[0], [1], [2]], [0, 1, 2])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/line.elm")
    ...     load(f"{folder}/line.elm").partial_fit([[3]], [3])
    OSELMRegressor(n_hidden=20, random_state=0)
    """
    _checks.path(path)
    if isinstance(model, Predictor):
        return model._plan().container().write(path)
    list(parts_of(_planned(model)))  # refuses a stranger before it is copied
    model = _still(model)
    plan = plan_of(_planned(model))
    container = plan.container()
    *_, last = parts_of(_planned(model))
    _ModelEncoder(container, last, len(plan.steps)).write(model, "model")
    container.write(path)


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator, pipeline or Predictor that :func:`save` wrote. It runs no code from the file.

    Raises
    ------
    ValueError
        If the file is damaged, is of a newer version, or is no model file.
    """
    file = open_file(path)
    if not file.has("state"):
        return Predictor.__new__(Predictor)._open(file)
    steps = file.count_steps()
    model = _ModelDecoder(file).read("state")
    if not isinstance(model, BaseEstimator):
        raise ValueError("the model file is damaged: its state is not a model")
    with blaming_the_file():
        try_out(model, _planned(model), file, os.path.getsize(path), steps)
    return model
