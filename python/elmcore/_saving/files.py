"""Whole estimators and pipelines in model files."""

import copy
import re
from importlib import import_module
from typing import Any

from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from .. import _catalogue, _compat, linear_model, vision
from .. import _elmcore as core
from .._data import checks
from .._data.columns import Columns
from .._estimators.base import ChainEstimator, Wrapper
from .._estimators.one_class import OneClassELM
from .._estimators.online import keep_chosen
from .._model.chain import Chain
from .._model.predictor import Location, Predictor, open_file, write_file
from .._model.stream import Stream
from .._model.values import Decoder, Encoder, blaming_the_file
from ..vision._filter_bank import FilterBank
from .learned import estimator_of
from .lowering import SCALERS, parts_of, program_of
from .splitters import SPLITTERS, arguments_of
from .trial import try_out

# The only classes that a file can name. Their names and attributes are part of the format.
_ESTIMATORS: dict[str, type] = {
    **{kind.__name__: kind for kind in (Pipeline, *SCALERS, *vision._ESTIMATORS)},
    **{name: getattr(linear_model, name) for name in linear_model.__all__},
    **{
        name: getattr(import_module(home, "elmcore"), name)
        for name, home in _catalogue.ESTIMATORS.items()
    },
}
_PARTS: dict[str, type] = {
    kind.__name__: kind for kind in (Chain, Columns, FilterBank, Stream, *_compat.OLD_PARTS)
}

_ROUTED_METHODS = ("fit", "partial_fit", "predict", "score", "transform", "inverse_transform")


class _ModelEncoder(Encoder):
    def __init__(self, file: core.ModelWriter, last: Any, steps: int, keep_rows: bool) -> None:
        """``last`` is the final estimator. Its stream is written in the form that C can train."""
        super().__init__(file, "state")
        self._last, self._steps, self._keep_rows = last, steps, keep_rows

    def other(self, value: Any, name: str) -> Any:
        kind = type(value)
        if kind is Stream:
            if value is vars(self._last).get("_stream"):
                if type(self._last) is OneClassELM:
                    value.native.set_threshold(-self._last.offset_)  # which a user may have moved
                value.native.write(self._file, self._steps, self._keep_rows)
                return {"Stream": None}
            return {"Stream": self.encode(value.__getstate__(self._keep_rows), name)}
        if kind in _PARTS.values():
            return {kind.__name__: self.encode(value.__getstate__(), name)}
        if kind in SPLITTERS.values():
            return {kind.__name__: self.encode(arguments_of(value), name)}
        if kind not in _ESTIMATORS.values():
            return super().other(value, re.sub(r"\.(parameters|fitted|others)\b", "", name))
        if isinstance(value, ChainEstimator):
            state = value._grouped(value._stored(self._keep_rows))
        else:
            state = dict(vars(value))
        if kind is Pipeline:
            state["memory"] = None  # a cache holds pickles, so a file must not point to one
        if (routing := state.get("others", state).pop("_metadata_request", None)) is not None:
            state["_requests"] = {name: getattr(routing, name).requests for name in _ROUTED_METHODS}
        return {kind.__name__: self.encode(state, kind.__name__)}


class _ModelDecoder(Decoder):
    def other(self, tag: str, body: Any) -> Any:
        if tag == "Stream" and body is None:
            return Stream(core.Stream.restored(**core.Stream.state_in(self._file)))
        if _compat.is_outdated(tag, body, self._file):
            return _compat.in_place_of(tag, self._file)
        if tag in SPLITTERS:
            return SPLITTERS[tag](**self.decode(body))
        if tag not in _ESTIMATORS and tag not in _PARTS:
            return super().other(tag, body)
        state = self.decode(body)
        if tag in _PARTS:
            part: Any = object.__new__(_PARTS[tag])
            part.__setstate__(state)
            return part
        requests = state.pop("_requests", {})
        if tag == "Pipeline":
            model = Pipeline([])
            state["memory"] = None
        else:
            model = _ESTIMATORS[tag]()
        with config_context(enable_metadata_routing=True):
            for method in filter(requests.get, _ROUTED_METHODS):
                getattr(model, f"set_{method}_request")(**requests[method])
        if isinstance(model, ChainEstimator):
            model.__setstate__(state)
            if model._stream is not None:
                keep_chosen(model)  # the C library may have chosen anew
            if type(model) is OneClassELM and self._file.has("online.threshold"):
                model.offset_ = -model._stream.native.threshold()
        else:
            vars(model).update(state)
        return model


def _still(model: Any) -> Any:
    """A copy that training on another thread does not change."""
    twin = copy.copy(model)
    if type(twin) is Pipeline:
        twin.steps = [(name, _still(step)) for name, step in twin.steps]
    return twin


def _lowered_part(model: Any) -> Any:
    """The part of the model that the file's steps compute, without any Python preprocessing."""
    prepares = (
        type(model) in _ESTIMATORS.values() and isinstance(model, Wrapper) and model._prepares_input
    )
    return model._snapshot().estimator_ if prepares else model


def save(model: Any, path: Location, keep_rows: bool = False) -> None:
    """Write a fitted model to a file.

    :func:`load`, :meth:`Predictor.load` and the C and C++ library can open the file, in this
    release and in every later one. If writing fails, an existing file at ``path`` is kept.

    By default the file holds no training rows. The exceptions are the centres of a kernel ELM and
    of RBF nodes, which are training rows and are always written.

    A loaded model can continue with ``partial_fit`` if it is an OS-ELM or a :class:`OneClassELM`,
    has had a ``partial_fit`` before, or was fitted with ``resumable=True``.

    Parameters
    ----------
    model : estimator, Pipeline or Predictor
        One of elmcore's estimators, or a pipeline of them and of scikit-learn's ``StandardScaler``,
        ``MinMaxScaler``, ``MaxAbsScaler``, ``RobustScaler`` and ``Normalizer``. A Predictor gives a
        smaller file, which can only predict.
    path : str, path-like or file object
        Where to write. A file object must be in binary mode, and is left open.
    keep_rows : bool, default=False
        Whether to also write the training rows that the model holds in memory, such as the sample
        that an online model keeps. The loaded model then learns exactly as if it had never been
        saved.

    Examples
    --------
    >>> import io
    >>> import elmcore
    >>> model = elmcore.OSELMRegressor(20, random_state=0).fit([[0], [1], [2]], [0, 1, 2])
    >>> file = io.BytesIO()  # or a path, such as "line.elm"
    >>> elmcore.save(model, file)
    >>> elmcore.load(io.BytesIO(file.getvalue())).partial_fit([[3]], [3])
    OSELMRegressor(n_hidden=20, random_state=0)
    """
    keep_rows = checks.flag("keep_rows", keep_rows)
    if isinstance(model, Predictor):
        return write_file(model._program().writer(), path)
    list(parts_of(_lowered_part(model)))  # refuses an unsupported class before copying it
    model = _still(model)
    program = program_of(_lowered_part(model))
    file = program.writer()
    *_, last = parts_of(_lowered_part(model))
    steps = sum(kind != "intervals" for kind, _ in program.steps)
    _ModelEncoder(file, last, steps, keep_rows).write(model, "model")
    return write_file(file, path)


def load(path: Location) -> Any:
    """Read a model that :func:`save` wrote.

    Unlike unpickling, this runs no code from the file.

    Parameters
    ----------
    path : str, path-like or file object
        The file to read. A file object must be in binary mode. It is read to its end and left open.

    Returns
    -------
    model : estimator, Pipeline or Predictor
        What was saved. A learner that the C library saved comes back as an estimator that can
        continue to learn.

    Raises
    ------
    ValueError
        If the file is damaged, comes from a newer release, or is not a model file.
    """
    file, size = open_file(path)
    if not any(map(file.has, ("state", "online.chosen", "design"))):
        return Predictor.__new__(Predictor)._open(file)
    steps = file.count_steps()
    model = _ModelDecoder(file).read("state") if file.has("state") else estimator_of(file)
    if not isinstance(model, BaseEstimator):
        raise ValueError("the model file is damaged: its state is not a model")
    with blaming_the_file():
        try_out(model, _lowered_part(model), file, size, steps)
    return model
