"""An outlier detector that scores a row by its leverage in a ridge regression on random nodes."""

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
    """Novelty and outlier detection with an extreme learning machine.

    It learns what normal rows look like, from one batch or from a stream. A row's score is minus
    its leverage in a ridge regression on random sine features. That leverage is the predictive
    variance of a Gaussian process, so the score is low where few training rows lie. The size of the
    model does not grow with the number of rows.

    Parameters
    ----------
    n_hidden : int, default=500
        The number of random hidden nodes. The time to learn or score a row grows with its square.
    contamination : float, default=0.05
        The fraction of new normal rows that ``predict`` should flag as outliers, up to 0.5.
    novelty : bool, default=True
        True sets the threshold for new rows. False sets it for the training rows, and makes
        ``fit_predict`` available, as in scikit-learn's ``LocalOutlierFactor``. One threshold cannot
        serve both, because a row looks more normal once it has been learned.
    gain : float, default=1.4
        The scale of the random weights, given as the standard deviation of a node's input ``x·w``.
        A larger gain resolves finer detail, but needs more nodes.
    alpha : float, default=1.0
        The ridge penalty. The larger it is, the more rows a region needs before it counts as
        normal.
    scaling : {"range", "standard", "sample", "common"}, default="range"
        How the input is scaled. ``"range"`` divides each column by its range, and ``"standard"`` by
        its standard deviation. ``"sample"`` scales by range and then standardises each row.
        ``"common"`` uses one factor for all columns, which suits pixels.
    forgetting : float, default=1.0
        Each new row multiplies the weight of all earlier rows by this factor, so the model
        remembers about ``1 / (1 - forgetting)`` rows. 1 forgets nothing.
    n_warmup : int, default=1000
        The number of initial rows from which the scaling is estimated. If the first chunk is
        larger, up to 10,000 of its rows are used. The scaling is estimated again if the mean or the
        spread of the data changes later.
    max_bytes : int or None, default=None
        The largest size, in bytes, of the file that ``save(freeze(model), path)`` writes after
        ``fit`` or the first chunk. The number of nodes is lowered to fit. The model is then in
        float32, unless ``dtype`` is given.
    missing : {"auto", "fill", "error"}, default="auto"
        Whether missing values in ``X`` are imputed or raise an error, both in ``fit`` and
        afterwards. ``"auto"`` imputes them if the training data was a DataFrame, held text or had a
        missing value. Infinity is always an error.
    dtype : {"float32", "float64"} or None, default=None
        The precision of the model. None means float32 for float32 input, integers of up to 16 bits
        and tables with text or dates, and float64 for anything else.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the random numbers. Pass an int to get the same model from every fit.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    offset_ : float
        The threshold on ``score_samples`` below which a row is an outlier. It is estimated from up
        to 1000 training rows.
    n_hidden_ : int
        The number of random hidden nodes.
    n_linear_ : int
        The number of extra linear nodes. They watch the columns that have been constant, so that
        any change in one is an outlier.
    activation_ : str
        The activation function, which is always ``"sine"``.
    alpha_ : float
        The ridge penalty that was used.
    gain_ : float
        The gain that was used.
    scaling_ : str
        The scaling that was used.
    loss_ : str
        Always ``"squared"``.
    column_kinds_ : list of str
        How each column of ``X`` was read, or why it was not used.
    weights_ : list of (str, dict)
        A copy of the whole model as a list of steps, each with its kind and its arrays.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if ``X`` had column names.

    Examples
    --------
    >>> import numpy as np
    >>> from elmcore import OneClassELM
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
        """Learn these rows as normal, and forget any that were learned before.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training data: numbers of any scale, or a table with text, dates and missing values.
        y : None
            Ignored. It is there for scikit-learn's pipelines.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. A weight of 2 counts a row twice, and 0 leaves it out.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with self._replacement() as model:
            model._start(X, sample_weight)
        return self

    @available_if(_judges_its_own_rows)  # type: ignore[untyped-decorator]
    def fit_predict(self, X: ArrayLike, y: object = None, **arguments: Any) -> NDArray[np.int64]:
        """Fit the model, and find the outliers among the training rows.

        This method exists only with ``novelty=False``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training data: numbers of any scale, or a table with text, dates and missing values.
        y : None
            Ignored. It is there for scikit-learn's pipelines.
        **arguments : dict
            Passed on to :meth:`fit`.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            1 for a normal row, and -1 for an outlier.
        """
        labels: NDArray[np.int64] = super().fit_predict(X, y, **arguments)
        return labels

    def partial_fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn more rows as normal.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training data: numbers of any scale, or a table with text, dates and missing values.
        y : None
            Ignored. It is there for scikit-learn's pipelines.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. A weight of 2 counts a row twice, and 0 leaves it out.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with online.lock_of(self), self._replacement(fitted=self._is_fitted()) as model:
            if model._is_fitted():
                online.resume(model)
                model._learn(read_chunk(model, X, None, sample_weight))
            else:
                model._start(X, sample_weight)
        return self

    def score_samples(self, X: ArrayLike) -> NDArray[np.float64]:
        """Compute how normal each row is.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input, with the same columns as in ``fit``.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            Negative numbers. The lower the score, the more unusual the row.
        """
        model = self._snapshot()
        x = model._features(X, fitting=False)
        core.check_finite(x, "X")
        scores = -model._stream.native.leverages(x)
        if not np.isfinite(scores).all():
            raise ValueError("X lies so far from the training data that the model overflows")
        return scores

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """Compute ``score_samples(X) - offset_``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input, with the same columns as in ``fit``.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            Negative for an outlier.
        """
        model = self._snapshot()
        return model.score_samples(X) - model.offset_

    def predict(self, X: ArrayLike) -> NDArray[np.int64]:
        """Predict whether each row is normal or an outlier.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input, with the same columns as in ``fit``.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            1 for a normal row, and -1 for an outlier.
        """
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
