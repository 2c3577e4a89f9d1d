"""An outlier detector: a hidden layer, and how little the rows so far tell of a new one."""

from __future__ import annotations

from math import ceil, isqrt
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if

from .. import _elmcore as core
from .._data import checks
from .._model.program import Lowered
from .._model.stream import Stream
from . import merging, online
from .base import ChainEstimator
from .budget import frozen_bytes, too_few_bytes
from .chunks import Chunk, read_chunk
from .inputs import Reader, column_kinds
from .oselm import MOST_FIRST_ROWS


def _judges_its_own_rows(model: OneClassELM) -> bool:
    if model.novelty:
        raise AttributeError("fit_predict needs novelty=False: this threshold is for new rows")
    return True


class OneClassELM(OutlierMixin, ChainEstimator):
    """Learns what normal rows are like, at once or row by row, and tells outliers.

    A row's score is minus its leverage in a ridge regression on random sine nodes, which is the
    variance of a Gaussian process there. It is low where few rows have been. The model's size does
    not grow with the rows.

    Parameters
    ----------
    n_hidden : int, default=500
        Hidden nodes. A row takes time in proportion to their square.
    contamination : float, default=0.05
        The share of new rows like those learned that ``predict`` is to call outliers, up to 0.5.
    novelty : bool, default=True
        A row looks more usual once it is learned, so one threshold cannot suit both kinds. With
        False, that share is of the learned rows instead, and there is ``fit_predict``, as in
        scikit-learn's ``LocalOutlierFactor``.
    gain : float, default=1.4
        The standard deviation of ``x·w``. A larger one sees finer detail, but needs more nodes.
    alpha : float, default=1.0
        The penalty. With a larger one, it takes more rows to make a place normal.
    scaling : {"standard", "range", "sample", "common"}, default="range"
    forgetting : float, default=1.0
        Each new row multiplies the weight of all earlier ones by this.
    n_warmup : int, default=1000
        The scaling comes from this many first rows, or from up to 10,000 of the first chunk. It
        is chosen anew if the rows that the model remembers have since spread, shrunk or moved.
    max_bytes : int, optional
        A bound on the file of the frozen model, after ``fit`` or a first chunk. It lowers the
        nodes as far as it must. Unless ``dtype`` is given, the model is then in float32.
    missing, dtype, random_state, verbose
        These and ``scaling`` are explained under :class:`ELMClassifier`.

    Attributes
    ----------
    n_hidden_ : int
    offset_ : float
        The threshold on ``score_samples``. It comes from the scores of up to 1000 learned rows.
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> OneClassELM(random_state=0).fit(X).predict([[0, 0], [5, 5]])
    array([ 1, -1])
    """

    __module__ = "elmcore"
    _FITTED = online.CHOSEN | {"offset_"}
    _reader: Reader = Reader()
    column_kinds_ = column_kinds
    _stream: Stream
    _task, _takes_dask, _opens_stream = None, False, True
    empty_copy, merge, remove = merging.empty_copy, merging.merge, merging.remove

    def __init__(
        self,
        n_hidden: int = 500,
        *,
        contamination: float = 0.05,
        novelty: bool = True,
        gain: float = 1.4,
        alpha: float = 1.0,
        scaling: str = "range",
        forgetting: float = 1.0,
        n_warmup: int = 1000,
        max_bytes: int | None = None,
        missing: str = "auto",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn these rows as normal, and forget all earlier ones.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            A table, or numbers of any scale.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        with self._replacement() as model:
            model._start(X, sample_weight)
        return self

    @available_if(_judges_its_own_rows)  # type: ignore[untyped-decorator]
    def fit_predict(self, X: ArrayLike, y: object = None, **arguments: Any) -> NDArray[np.int64]:
        """:meth:`fit`, and then :meth:`predict` of the same rows. It needs ``novelty=False``."""
        labels: NDArray[np.int64] = super().fit_predict(X, y, **arguments)
        return labels

    def partial_fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn more rows as normal. It has the parameters of :meth:`fit`."""
        with online.lock_of(self), self._replacement(fitted=self._is_fitted()) as model:
            if model._is_fitted():
                online.resume(model)
                model._learn(read_chunk(model, X, None, sample_weight))
            else:
                model._start(X, sample_weight)
        return self

    def score_samples(self, X: ArrayLike) -> NDArray[np.float64]:
        """A negative number for each row. The lower it is, the less usual the row."""
        model = self._snapshot()
        x = model._features(X, fitting=False)
        core.check_finite(x, "X")
        scores = -model._stream.native.leverages(x)
        if not np.isfinite(scores).all():
            raise ValueError("X lies so far from the training data that the model overflows")
        return scores

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """``score_samples`` less ``offset_``, which is negative for an outlier."""
        model = self._snapshot()
        return model.score_samples(X) - model.offset_

    def predict(self, X: ArrayLike) -> NDArray[np.int64]:
        """1 for a normal row, and -1 for an outlier."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _start(self, X: Any, sample_weight: Any) -> None:
        chunk = read_chunk(self, X, None, sample_weight)
        nodes = checks.auto_or(checks.count, "n_hidden", self.n_hidden) or 500
        if self.max_bytes is None:
            return self._open(chunk, nodes, self.dtype)
        most = checks.count("max_bytes", self.max_bytes)
        dtype = np.float32 if self.dtype is None else self.dtype
        nodes = min(nodes, max(isqrt(most // 4), 1))
        while True:
            self.__dict__.pop("n_hidden_", None)
            self._open(chunk, nodes, dtype)
            if (size := frozen_bytes(self)) <= most:
                return None
            if nodes == 1:
                raise too_few_bytes(most, size)
            # Each node has a weight for each other one, and for each input.
            hidden, *_ = (own["weights"] for _, own in self._lowered().steps if "weights" in own)
            slope = hidden.itemsize * (2 * hidden.shape[1] + hidden.shape[0] + 6)
            nodes = max(nodes - ceil((size - most) / slope), 1)

    def _open(self, chunk: Chunk, nodes: int, dtype: DTypeLike | None) -> None:
        options = {  # without targets, nothing can be tuned
            "encoder_widths": [],
            "nodes": nodes,
            "activation": "sine",
            "scaling": checks.choice("scaling", self.scaling, core.SCALINGS),
            "gain": checks.gain("gain", self.gain),
            "alpha": checks.positive("alpha", self.alpha),
            "seed": self._seed(),
            "sentinels": True,
        }
        warm_up = max(checks.count("n_warmup", self.n_warmup), min(len(chunk.x), MOST_FIRST_ROWS))
        online.open_stream(self, chunk, options, warm_up, dtype)
        self._learn(chunk)

    def _learn(self, chunk: Chunk) -> None:
        share = checks.positive("contamination", self.contamination)
        if share > 0.5:
            raise ValueError(f"contamination must be at most 0.5; got {self.contamination!r}")
        self._stream.native.set_contamination(share, checks.flag("novelty", self.novelty))
        online.learn(self, chunk)
        self.offset_ = -self._stream.native.threshold()

    def _lowered(self) -> Lowered:
        steps, dtype, _ = super()._lowered()
        readout = max(place for place, (_, own) in enumerate(steps) if "weights" in own)
        scoring = self._stream.native.answering_steps()[-2:]
        scoring[-1][1]["bias"] = np.array([[-self.offset_]])
        for _, arrays in scoring:
            arrays.update({name: values.astype(dtype) for name, values in arrays.items()})
        return Lowered([*steps[:readout], *scoring], dtype, 1)
