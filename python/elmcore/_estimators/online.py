"""``partial_fit``: it checks and encodes a chunk, and the core's stream learns it."""

from __future__ import annotations

import copy
import os
from dataclasses import replace
from threading import RLock
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _elmcore as core
from .._data import checks, frames
from .._data.blocks import Blocks, Matrix, in_one_order
from .._data.columns import Columns, with_examples
from .._data.targets import Targets
from .._model.stream import Stream
from .._model.warm_start import WarmStart
from .base import ChainEstimator
from .chunks import Chunk
from .inputs import is_plain, names_of
from .network import Job
from .progress import progress_bars

_Model = TypeVar("_Model", bound=ChainEstimator)

# What a stream's choice of features adds to an estimator.
CHOSEN = frozenset(
    {"n_hidden_", "n_linear_", "loss_", "activation_", "alpha_", "gain_", "scaling_", "_profile"}
)
_PLAIN = frozenset({bool, int, float, str, np.int64, np.float64, np.str_})
# Outside the estimators, whose state must pickle and is replaced whole.
_LOCKS: WeakKeyDictionary[ChainEstimator, RLock] = WeakKeyDictionary()
if hasattr(os, "register_at_fork"):  # the threads that held them are not in the child
    os.register_at_fork(after_in_child=_LOCKS.clear)


def partial_fit_classes(
    self: _Model,
    X: ArrayLike,
    y: ArrayLike,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> _Model:
    """Learn more rows. If this fails or is interrupted, the model stays as it was.

    The readout becomes the one that all rows so far would give at once. An H-ELM or SDAE-DPELM
    keeps the features of its ``fit``, or fits them on the first chunk.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The new rows, with the same columns as before.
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
    return partial_fit(self, X, y, classes, sample_weight)


def partial_fit_values(
    self: _Model, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> _Model:
    """Learn more rows. If this fails or is interrupted, the model stays as it was.

    The readout becomes the one that all rows so far would give at once. An H-ELM or SDAE-DPELM
    keeps the features of its ``fit``, or fits them on the first chunk.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The new rows, with the same columns as before.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        Their targets.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 2 counts a row twice.

    Returns
    -------
    self
    """
    return partial_fit(self, X, y, None, sample_weight)


def lock_of(model: ChainEstimator) -> RLock:
    return _LOCKS.get(model) or _LOCKS.setdefault(model, RLock())


def partial_fit(model: _Model, X: Any, y: Any, classes: Any, sample_weight: Any) -> _Model:
    with lock_of(model):
        if type(X) is dict and np.isscalar(y):
            y = [y]
        if classes is None and sample_weight is None and _learn_plain_rows(model, X, y):
            return model
        refuse_balancing(model)
        X, y, sample_weight = in_one_order(X, y, sample_weight)
        twin: Any
        with model._replacement(fitted=model._is_fitted()) as twin:
            if twin._is_fitted():
                resume(twin)
                learn(twin, twin._later_chunk(X, y, sample_weight, classes))
            else:
                twin._start(X, y, sample_weight, classes=classes)
    return model


def refuse_balancing(model: Any) -> None:
    if isinstance(given := getattr(model, "class_weight", None), str):
        raise ValueError(
            f"partial_fit cannot know the shares of classes to come, so class_weight must "
            f"be a dict; got {given!r}"
        )


def _learn_plain_rows(model: Any, X: Any, y: Any) -> bool:
    """Learns plain arrays or one raw row, if they bring nothing new, or else returns False.

    For one row, the general way takes longer than the learning does.
    """
    state = model.__dict__
    stream = state.get("_stream")
    if (
        stream is None
        or state["verbose"]
        or state.get("class_weight") is not None
        or not state["_fixed"].items() <= state.items()
    ):
        return False
    is_ready = model._reader.columns is None and is_plain(X, state)
    if not is_ready and (X := _one_row(model, X)) is None:
        return False
    if type(y) is not np.ndarray:
        y = _one_target(y)
    if y is None or y.shape[:1] != X.shape[:1] or (y := state["_targets"].plain(y)) is None:
        return False
    learned: bool = stream.native.learn_in_place(X, y)
    return learned


def _one_target(y: Any) -> NDArray[Any] | None:
    """A list or a Series of one plain value."""
    is_short = type(y).__name__ == "Series" and hasattr(y, "tolist") and len(y) == 1
    values = y if type(y) is list else y.tolist() if is_short else []
    return np.array(values) if len(values) == 1 and type(values[0]) in _PLAIN else None


def _one_row(model: Any, X: Any) -> NDArray[np.float64] | None:
    """A dict or a frame of one row, as the stream takes it, if its values are usual ones."""
    reader, native = model._reader, model._stream.native
    if not reader.quick:
        columns, names, schema = reader.columns, names_of(model), reader.schema(model)
        steps = [("columns", columns.step)] if columns and not native.reads_cells() else []
        openness = []
        if columns and model._opens_stream:
            fresh = ("unused", "category") if native.warm_up_left() else ("unused",)
            openness = np.where(
                np.isin(schema.types, fresh), 2, columns.open_to_categories
            ).tolist()
        takes_gaps = columns is not None and columns.takes_gaps
        reader.quick[:] = (
            frames.OnlyRow(names),
            schema.row_reader(names, steps, openness),
            takes_gaps,
        )
    only_row, row_reader, takes_gaps = reader.quick
    if type(X) is list and len(X) == 1:
        X = X[0]
    elif type(X) is not dict:
        X = only_row(X)
    if type(X) is not dict or "feature_names_in_" not in model.__dict__:
        return None
    row: NDArray[np.float64] | None = row_reader.encode(X, takes_gaps)
    return row


def fix(model: Any, *names: str) -> None:
    """Notes the parameters that a caller may expect to act on the next chunk, but that cannot."""
    model._fixed = {name: getattr(model, name) for name in ("n_hidden", "alpha", *names)}


def keeps_warm_start(model: Any) -> bool:
    return checks.auto_or(checks.flag, "resumable", model.resumable) is not False


def keep_warm_start(model: Any, kept: dict[str, Any] | None, job: Job) -> None:
    # With this sum a tuned alpha follows the rows. The sums of a hinge loss or a linear path lack
    # the true targets, so their rows count as none, and only an empty copy's alpha follows.
    if kept and job.groups is None and checks.is_auto(model.alpha):
        weights = None if job.weights is None else job.weights / kept["weight_divisor"]
        squares = float(len(job.x) if weights is None else weights @ weights)
        is_ridge = (model.loss_, model.n_linear_) == ("squared", 0)
        kept["weight_squares"] = squares if is_ridge else 1e200
    model._warm_start = None if kept is None else WarmStart(model._chain, kept)
    fix(model)


def start_by_fit(model: Any, X: Any, y: Any, sample_weight: Any, classes: Any) -> None:
    """For a network whose features are those of its first chunk."""
    model.fit(X, y, sample_weight)
    if not model._chain.native.scaling()[1].any():
        raise ValueError(
            f"the first chunk fits the features of {type(model).__name__}, but no column of X "
            "varies in it; start with more rows, or use an OS-ELM"
        )
    go_on_from_first_chunk(model, classes)


def go_on_from_first_chunk(model: Any, classes: Any) -> None:
    resume(model)  # so that its files go on learning, as a stream's do
    if classes is not None and (known := model._targets.exclusive) is not None:
        take_targets(model, model._targets.more(known[:1], classes)[0])


def resume(model: Any) -> None:
    """Raises unless the model can go on. One that was only fitted gets a stream."""
    state = vars(model)
    start = state.pop("_warm_start", None)
    kept = None if start is None else start.arrays()
    if model._stream is None and kept is None:
        raise ValueError(
            "partial_fit needs the state that fit keeps, and this model has none: it was saved "
            "or pickled without resumable=True, or was fitted with resumable=False, with alpha "
            "at or near 0, or by an early release"
        )
    for name, value in model._fixed.items():
        if getattr(model, name) != value:
            raise ValueError(f"{name} was {value!r} so far; call fit to start anew")
    if kept is not None:
        chain, targets = state.pop("_chain").native, model._targets
        sharpness, noise, intervals = (
            state.pop(name, None) for name in ("_sharpness", "_noise", "_intervals")
        )
        # Otherwise the readout is not the ridge solution of its rows.
        exact = (state.get("loss_"), state.get("n_linear_")) == ("squared", 0) and (
            state.get("solver_", "exact" if chain.dtype == np.float64 else None) == "exact"
        )
        native = core.Stream.after_fit(
            chain, kept, targets.columns, targets.kind, sharpness, noise, intervals, exact
        )
        state.update(_stream=Stream(native), _spread=None, loss_="squared")


def open_stream(
    model: Any, chunk: Chunk, options: dict[str, Any], warm_up: int, dtype: DTypeLike | None
) -> None:
    """For a model that chooses its own features, on the first rows and whenever it must."""
    columns, targets = chunk.reader.columns, chunk.targets or Targets()
    native = core.Stream(
        chunk.x.shape[1],
        targets.columns,
        targets.kind,
        checks.forgetting(model.forgetting),
        core.NetworkOptions(**options),
        chunk.reader.precision(chunk.x, dtype),
        [*columns.schema.types] if columns else [],
        columns is not None and columns.takes_gaps,
        warm_up,
    )
    model._stream, model._reader = Stream(native), chunk.reader
    if chunk.targets is not None:
        model._targets = targets
    fix(model, "forgetting")


def take_targets(model: Any, targets: Targets | None) -> None:
    if targets is not None and targets is not model._targets:
        assert targets.classes is not None
        old = model._targets.classes
        places = np.searchsorted(targets.classes, old).clip(max=len(targets.classes) - 1)
        places = np.where(targets.classes[places] == old, places, -1).tolist()
        model._stream, model._targets = copy.copy(model._stream), targets
        model._stream.native.renumber_classes(places, len(targets.classes))


def stream_rows(model: Any, columns: Columns | None, cells: Matrix) -> Matrix:
    """As the model's stream takes them."""
    if columns is not None and not model._stream.native.reads_cells():
        return columns.encode(cells, names_of(model))
    if columns is not None and not isinstance(cells, Blocks):
        columns.refuse_faults(cells, names_of(model))
    return cells


def learn(model: Any, chunk: Chunk) -> None:
    """The stream may change in place, so nothing that can fail may follow this."""
    x, reader, is_new = chunk.x, chunk.reader, "n_hidden_" not in vars(model)
    shared = model._stream
    take_targets(model, chunk.targets)
    is_copy, native = model._stream is not shared, model._stream.native
    # A stream with a fixed plan, as an empty copy has, keeps its categories too.
    if model._opens_stream and (native.chooses_features() or not native.reads_cells()):
        first_rows = native.warm_up_left()
        if first_rows and chunk.weights is not None:
            first_rows = int(np.searchsorted(np.cumsum(chunk.weights > 0), first_rows)) + 1
        reader = reader.with_categories(model, chunk.source, x, first_rows)
    if (columns := reader.columns) is not None:
        if columns.schema.types != model._reader.columns.schema.types:
            model._stream = copy.copy(model._stream)
            model._stream.native.set_types([*columns.schema.types])
        x = stream_rows(model, columns, x)
    model._reader = reader
    native = model._stream.native
    with progress_bars(model.verbose) as progress:
        if is_copy:  # for new classes, and a large one is not made twice
            native.learn_on_copy(x, chunk.y, chunk.weights, progress)
            return keep_chosen(model)
        if not is_new:
            model._stream.solved()  # so that a thread that predicts need not wait for this chunk
        successor = native.learn(x, chunk.y, chunk.weights, chunk.groups, progress)
    if successor is not None:
        model._stream = Stream(successor)
        keep_chosen(model)


def keep_chosen(model: Any) -> None:
    """Takes note of the stream's alpha, and of its features if they are new."""
    native = model._stream.native
    if model._opens_stream or checks.is_auto(model.alpha):
        model.alpha_ = native.alpha()
    if (chosen := native.chosen()) is None:
        return
    model.n_hidden_, model.n_linear_, model.loss_ = (
        chosen["nodes"],
        chosen["linear_nodes"],
        "squared",
    )
    for name in ("activation", "gain", "scaling"):
        setattr(model, f"{name}_", chosen[name])
    profile = chosen["profile"] if chosen["profile"].size else None
    step, columns = chosen["columns"], model._reader.columns
    if step is not None and not (
        np.array_equal(chosen["profile"], vars(model).get("_profile", ()))
        and np.array_equal(step["plan"], columns.step.get("plan", ()))
    ):
        columns = with_examples(replace(columns, step=step), native.sampled_cells())
        model._reader = replace(model._reader, columns=columns)
    model._profile = profile
