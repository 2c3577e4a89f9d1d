"""The online sequential extreme learning machine."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _elmcore as core
from .._data import checks, frames
from .._data.blocks import Matrix, head, is_dask
from .._data.cells import Survey
from .._data.class_weights import ClassWeight
from .._data.column_plan import stream_columns
from .._data.labels import encode_more_labels
from .._data.schema import Schema, survey
from .._data.sightings import Sightings
from .._model.plan import Step
from . import review
from .elm import RandomNetwork
from .network import Job
from .online import Chunk, OnlineClassifier, OnlineNetwork, OnlineRegressor

_NODES = 500
# Up to here, the features are chosen anew with every row. After that, when the rows have doubled.
_EAGER_ROWS = 64
# From here on, a readout remembers as much as its sample does, so a fit on that is a fair rival.
_SLOW_FORGETTING = 0.998
_LEAST_REVIEWED = 100
# Of the first chunk, if it is to choose the features whatever ``n_warmup`` says.
MOST_FIRST_ROWS = 10_000

# x, the labels or target values, and the weights
_Rows = tuple[NDArray[Any], NDArray[Any], NDArray[np.float64]]


@dataclass(frozen=True)
class WarmUp:
    """The start of a stream, kept so that it can be learned again behind better features."""

    __module__, __qualname__ = "elmcore", "_WarmUp"

    options: dict[str, Any]  # of core.NetworkOptions
    dtype: np.dtype[Any]
    length: int
    chunks: tuple[_Rows, ...] = ()
    seen: int = 0  # rows of positive weight

    def basis(self, seen: int) -> int:
        """How many rows the features rest on, once this many have come."""
        if seen >= self.length:
            return self.length
        return seen if seen <= _EAGER_ROWS else 1 << (seen.bit_length() - 1)

    def joined(self, *more: _Rows) -> _Rows:
        x, y, weights = (np.concatenate(parts) for parts in zip(*self.chunks, *more, strict=True))
        return x, y, weights


def _copy_of(chunk: Chunk, rows: int) -> _Rows:
    y = head(chunk.y, rows)
    return (
        head(chunk.x, rows).astype(np.float64),
        y.astype(np.float64) if chunk.classes is None else chunk.classes[y],
        np.ones(rows) if chunk.weights is None else chunk.weights[:rows].copy(),
    )


class Stream(RandomNetwork, OnlineNetwork):
    """A random layer that is chosen on the first rows, and a readout that learns them all."""

    _FITTED = frozenset({"_warm_up", "_sightings"})
    forgetting: float
    n_warmup: int
    _warm_up: WarmUp | None
    _sightings: Sightings | None = None  # of a table
    _takes_new_classes = True
    _FIXED_NAMES = ("n_hidden", "alpha", "forgetting")

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        alpha: float | str = "auto",
        forgetting: float = 1.0,
        activation: str = "auto",
        gain: float | str = "auto",
        scaling: str = "auto",
        n_warmup: int = 1000,
        missing: str = "auto",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _fixed_values(self) -> tuple[Any, ...]:
        return self.n_hidden, self.alpha, self.forgetting

    def _take_over(self, steps: list[Step], dtype: Any, sharpness: float, noise: Any) -> None:
        super()._take_over(steps, dtype, sharpness, noise)
        self._warm_up = None

    def _stored(self, keep_rows: bool | None) -> dict[str, Any]:
        state = super()._stored(keep_rows)
        if keep_rows is not False or "_chain" not in state:
            return state
        if warm_up := self._warm_up:
            # Without those rows, a review must find better features.
            x, y, weights = warm_up.joined()
            x = np.asarray(self._encoded(self._recoded(x)))
            profile = review.profile_of(x, y, weights, self._classes() is not None)
            state["_watch"] = review.new_watch(warm_up.options, warm_up.dtype, profile, 0.0)
        return state | {"_warm_up": None, "_sightings": None}

    def _encoder_options(self) -> dict[str, Any]:
        return {"encoder_widths": [], "opens_stream": True}

    def _first_schema(self, columns: list[Survey]) -> Schema:
        blank = Schema(("unused",) * len(columns), ((),) * len(columns))
        return blank.extended(columns, [True] * len(columns))

    def _expect(self, schema: Schema | None, cells: Matrix, is_frame: bool) -> None:
        if schema is None and is_frame and isinstance(cells, np.ndarray):
            # A column that is empty so far may turn out to hold text.
            types = np.where(np.isnan(cells).all(axis=0), "unused", "number").tolist()
            schema = Schema(tuple(types), ((),) * len(types))
        super()._expect(schema, cells, is_frame)

    def _fit_columns(self, cells: Matrix, weights: NDArray[np.float64] | None, *_: Any) -> Matrix:
        return cells  # the warm-up chooses the encoding, along with the features

    def _notice(self, X: Any) -> None:
        if self._columns is None or is_dask(X) or not (frames.is_frame(X) or frames.is_raw(X)):
            return
        schema, warming = self._columns.schema, self._warm_up is not None
        if not (schema.has_vacancy or (warming and set(schema.types) != {"number"})):
            return
        if len(columns := survey(X, self._names())) == len(schema.types):
            sightings = self._sightings or Sightings.of(schema)
            self._sightings = sightings.extended(columns, None if warming else schema)

    def _chunk(self, X: Any, y: Any, declared: Any, sample_weight: Any) -> Chunk:
        reader = self
        if self._columns is not None and self._sightings is not None:
            reader = self._twin()
            reader._columns = replace(self._columns, schema=self._sightings.schema)
        return super(Stream, reader)._chunk(X, y, declared, sample_weight)

    def _recoded(self, cells: Matrix) -> Matrix:
        return self._sightings.recoded(cells, self._schema()) if self._sightings else cells

    def _admitted(self, cells: Matrix, first: int) -> Matrix:
        """Recodes them, and gives vacant places to the texts that recur from row ``first`` on."""
        if self._warm_up or self._columns is None or self._sightings is None:
            return self._recoded(cells)
        self._sightings, schema, cells = self._sightings.admitted(cells, self._schema(), first)
        if schema is not self._columns.schema:
            self._columns = replace(self._columns, schema=schema)
        if not schema.has_vacancy:
            self._sightings = None
        return cells

    def _start(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> None:
        with self._fitting(X, y, sample_weight) as (model, job):
            if classes is not None and model._flags is None:
                model.classes_, targets = encode_more_labels(y, model.classes_, classes)
                job = replace(job, y=targets)
            model._train(job)

    def _train(self, job: Job) -> None:
        nodes = checks.auto_or(checks.count, "n_hidden", self.n_hidden) or _NODES
        checks.auto_or(checks.positive, "alpha", self.alpha)
        checks.forgetting(self.forgetting)
        core.check_readout(nodes, nodes, np.dtype(np.float64))
        length = self._warm_up_length(len(job.x))
        if job.groups is not None:  # the first rows may hold few of them, and later ones have none
            rows = len(job.x) if job.weights is None else int(np.count_nonzero(job.weights))
            length = min(rows, max(length, MOST_FIRST_ROWS))
        self._watch = None
        self._warm_up = WarmUp(self._network_options() | {"nodes": nodes}, job.dtype, length)
        self._learn(Chunk(job.x, job.y, self._classes(), job.weights, job.groups))

    def _warm_up_length(self, rows: int) -> int:
        return checks.count("n_warmup", self.n_warmup)

    def _learn(self, chunk: Chunk) -> None:
        warm_up = self._warm_up
        if warm_up is None:
            return super()._learn(replace(chunk, x=self._admitted(chunk.x, 0)))
        counted = None if chunk.weights is None else np.flatnonzero(chunk.weights)
        seen = warm_up.seen + len(chunk.x if counted is None else counted)
        if seen >= warm_up.length:
            self._warm_up = None
        else:
            chunks = (*warm_up.chunks, _copy_of(chunk, len(chunk.x)))
            self._warm_up = replace(warm_up, chunks=chunks, seen=seen)
        if (fresh := warm_up.basis(seen) - warm_up.seen) > 0:
            rows = _copy_of(chunk, fresh if counted is None else counted[fresh - 1] + 1)
            if self._columns is None:
                core.check_finite(rows[0], "X")
            if chunk.classes is None:
                core.check_finite(rows[1], "y")
            self._begin_again(warm_up, rows, chunk)
            encoded = replace(chunk, x=self._encoded(self._admitted(chunk.x, len(rows[0]))))
            by_groups = self._sharpness, self._noise, self._present_intervals()
            self._advance(encoded, unwatched=len(rows[0] if chunk.groups is None else chunk.x))
            if chunk.groups is not None:  # the stream's sample knows nothing of them
                self._calibrate_as(*by_groups)
            return None
        super()._learn(replace(chunk, x=self._recoded(chunk.x)))

    def _calibrate_as(self, sharpness: float, noise: Any, intervals: Any) -> None:
        self._sharpness, self._noise = sharpness, noise
        if intervals is not None:
            self._learner().native.adopt(intervals)

    def _begin_again(self, warm_up: WarmUp, rows: _Rows, chunk: Chunk) -> None:
        """Choose features on the kept rows and these, then learn the kept ones behind them."""
        x, y, weights = warm_up.joined(rows)
        present, classes = weights > 0, chunk.classes
        groups = None if chunk.groups is None else chunk.groups[: len(x)][present]
        if groups is not None and (groups == groups[0]).all():
            groups = None
        if self._columns is not None:
            sightings = self._sightings or Sightings.of(self._columns.schema)
            fills = bool(self._columns.step["gaps"].all())
            self._columns = stream_columns(sightings, x[present], fills)
            self._sightings = sightings.after(x, self._columns.schema)
            x = np.asarray(self._encoded(self._recoded(x)))
        first = Chunk(x[present], y[present], classes, weights[present], groups)
        watch = self._choose_features(warm_up.options, warm_up.dtype, first)
        if warm_up.chunks:
            x, y, weights = warm_up.joined()
            y = y if classes is None else np.searchsorted(classes, y)
            super()._learn(Chunk(self._recoded(x), y, classes, weights))
        self._watch = None if self._warm_up else watch

    def _choose_features(
        self, options: dict[str, Any], dtype: np.dtype[Any], rows: Chunk
    ) -> dict[str, Any]:
        """Leaves a readout that has learned nothing, and returns a watch for these features."""
        x, y, classes, weights = np.asarray(rows.x), np.asarray(rows.y), rows.classes, rows.weights
        assert weights is not None
        present = 0 if self._flags is None else core.SIGNS
        if classes is not None:  # those that are only declared must not sway the choice
            labels, numbers = np.unique(y, return_inverse=True)
            present, y = len(labels), numbers.reshape(-1, 1)
            self.classes_ = classes
        unit = self._unit_of(weights)
        least = core.least_fading_alpha(self.forgetting) * unit * np.mean(weights / unit)
        settings = core.NetworkOptions(**options, least_alpha=least)
        network = core.train_network(x, y, present, weights, rows.groups, settings, dtype, None)
        self._keep(network)
        targets = y.shape[1] if classes is None else 1 if len(classes) == 2 else len(classes)
        native = core.Online(
            self.n_hidden_ + self.n_linear_,
            targets,
            self.alpha_ / unit,
            float(self.forgetting),
            True,
            unit,
        )
        self._keep_readout(self._new_learner(native))
        self._watch = None
        profile = review.profile_of(x, y, weights, classes is not None)
        return review.new_watch(options, dtype, profile, network["explained"])

    def _unit_of(self, weights: NDArray[np.float64]) -> float:
        """What the readout divides all weights by."""
        return float(weights.max())

    def _review(self, chunk: Chunk) -> None:
        """If the stream has moved, start anew from its sample, should that be clearly better."""
        watch, learner, columns = self._watch, self._learner(), chunk.y.shape[1]
        assert watch is not None
        x, y, shares, replay = learner.native.recall(columns)
        if len(x) < _LEAST_REVIEWED:  # as after loading a file without rows
            return
        profile = review.profile_of(x, y, shares, chunk.classes is not None)
        due, self._watch = review.at_milestone(watch, profile, x)
        if not due:
            return
        rival, holder = self._twin(), self._errors(columns)
        rows = Chunk(x, y, chunk.classes, shares * (replay[-1] / shares[-1]))
        options, kind = watch["options"], self._kind_of_targets()
        if self.forgetting >= _SLOW_FORGETTING and watch["explained"] >= review.BLIND:
            # Most moves do no harm, which plain settings show in a tenth of the time of a search.
            plain = {"gain": 1, "activation": self.activation_, "scaling": "standard"}
            quick = options | {name: options[name] or value for name, value in plain.items()}
            explained = rival._choose_features(quick, watch["dtype"], rows)["explained"]
            if not review.is_promising(explained, holder, y, kind):
                return
        fresh = rival._choose_features(options, watch["dtype"], rows)
        rival.verbose = False
        rival._advance(Chunk(x, y, chunk.classes, replay))
        rival.verbose = self.verbose
        units = np.ones(1) if kind else profile[1, -columns:]
        if review.is_clearly_better(rival._errors(columns), holder, units):
            self.__dict__.update(
                rival.__dict__, _watch={**self._watch, "explained": fresh["explained"]}
            )

    def _errors(self, columns: int) -> tuple[NDArray[Any], NDArray[Any]]:
        return self._learner().native.left_out(
            self._chain.native, columns, self._kind_of_targets()
        )[:2]


class OSELMClassifier(Stream, OnlineClassifier):
    """An ELM that learns from a stream, in chunks of any size from one row on, for classification.

    The model depends on the rows and their order, not on how they were cut into chunks. ``fit``
    starts a new stream. Threads may predict while another one updates.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        Hidden nodes. A row takes time in proportion to their square. ``"auto"`` takes 500 and,
        where a linear path helps, a linear node for each input.
    alpha : float or "auto", default="auto"
        The penalty on the squared readout weights. It must be positive, and does not fade.
    forgetting : float, default=1.0
        Each new row multiplies the weight of all earlier ones by this. The model then remembers
        about ``1 / (1 - forgetting)`` rows.
    n_warmup : int, default=1000
        The scaling, and whatever is left at ``"auto"``, come from this many first rows. Until they
        have come, the model keeps its rows, and learns them again whenever it revises its choice.
        Later it keeps a sample of 1000 rows, and starts anew from that if the stream has outgrown
        its features.
    activation, gain, scaling, class_weight, missing, dtype, random_state, verbose
        Those of :class:`ELMClassifier`, but with one activation. ``partial_fit`` cannot take
        ``"balanced"``. The readout always learns in float64.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels seen or declared so far.
    n_hidden_, n_linear_, loss_, activation_, alpha_, gain_, scaling_
        The values in use.
    n_features_in_, feature_names_in_

    References
    ----------
    N.-Y. Liang, G.-B. Huang, P. Saratchandran and N. Sundararajan, "A fast and accurate online
    sequential learning algorithm for feedforward networks", 2006.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = OSELMClassifier(random_state=0)
    >>> for row in range(0, 150, 10):
    ...     model = model.partial_fit(X[row : row + 10], y[row : row + 10])
    >>> model.predict(X[[0, 60, 120]])
    array([0, 1, 2])
    """

    __module__ = "elmcore"

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        alpha: float | str = "auto",
        forgetting: float = 1.0,
        activation: str = "auto",
        gain: float | str = "auto",
        scaling: str = "auto",
        n_warmup: int = 1000,
        class_weight: ClassWeight = None,
        missing: str = "auto",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())


class OSELMRegressor(Stream, OnlineRegressor):
    """An ELM that learns from a stream, in chunks of any size from one row on, for regression.

    It has the parameters and attributes of :class:`OSELMClassifier`, but for those of classes.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-3, 3, (2000, 1))
    >>> model = OSELMRegressor(forgetting=0.99, random_state=0).fit(X, X[:, 0] ** 2)
    >>> model.partial_fit(X, -X[:, 0]).predict([[2.0]]).round(1)
    array([-2.])
    """

    __module__ = "elmcore"
