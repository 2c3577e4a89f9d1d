"""An outlier detector: a hidden layer, and how little the rows so far tell of a new one."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from scipy.linalg import solve_triangular
from sklearn.base import OutlierMixin
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.metaestimators import available_if

from .. import _elmcore as core
from .._data import checks
from .._data.blocks import Matrix
from .._model.plan import Lowered
from .online import Chunk
from .oselm import MOST_FIRST_ROWS, Stream

# The threshold is set anew after this share of the rows that the model remembers.
_STALE_SHARE = 1 / 16
_ROWS_TO_FILL = 500
_TRACKING_STEP = 0.02  # in the logarithm of the threshold, for each row


def _quantile(values: NDArray[Any], shares: NDArray[Any], level: float) -> float:
    order = np.argsort(values)
    return float(values[order[np.searchsorted(shares[order].cumsum()[:-1], level - 1e-9)]])


def _judges_its_own_rows(model: OneClassELM) -> bool:
    if model.novelty:
        raise AttributeError("fit_predict needs novelty=False: this threshold is for new rows")
    return True


class OneClassELM(OutlierMixin, Stream):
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
        The scaling comes from this many first rows, or from up to 10,000 of the first chunk.
    missing, dtype, random_state, verbose
        These and ``scaling`` are explained under :class:`ELMClassifier`.

    Attributes
    ----------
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
    _FITTED = frozenset({"offset_", "_fresh_for", "_unsampled_for"})
    contamination: float
    novelty: bool
    activation = "sine"
    _fresh_for = 0.0  # rows, until the threshold is set anew
    _unsampled_for = 0.0  # rows, until the sample has filled again after a file that had none
    _takes_dask = _learns_in_c = False
    __metadata_request__fit: ClassVar = {"groups": UNUSED}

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
        missing: str = "auto",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:  # type: ignore[override]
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
        return super().fit(X, (), sample_weight)

    @available_if(_judges_its_own_rows)  # type: ignore[untyped-decorator]
    def fit_predict(self, X: ArrayLike, y: object = None, **arguments: Any) -> NDArray[np.int64]:
        """:meth:`fit`, and then :meth:`predict` of the same rows. It needs ``novelty=False``."""
        labels: NDArray[np.int64] = super().fit_predict(X, y, **arguments)
        return labels

    def partial_fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn more rows as normal. It has the parameters of :meth:`fit`."""
        return self._partial_fit(X, None, None, sample_weight)

    def score_samples(self, X: ArrayLike) -> NDArray[np.float64]:
        """A negative number for each row. The lower it is, the less usual the row."""
        model = self._snapshot()
        x = model._features(X, fitting=False)
        core.check_finite(x, "X")
        scores = -model._leverages(x)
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

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """An outlier detector has none."""
        raise AttributeError("OneClassELM has no feature_importances_")

    def _cells_and_raw_targets(self, X: Any, y: Any, *, fitting: bool) -> tuple[Matrix, Any]:
        """The leverages do not depend on the targets."""
        x = self._cells(X, fitting=fitting)
        return x, np.broadcast_to(0.0, (len(x), 1))

    def _targets(self, y: Any) -> Any:
        return y

    def _more_targets(self, y: Any, declared: Any) -> tuple[None, Matrix]:
        return None, y

    def _warm_up_length(self, rows: int) -> int:
        return max(super()._warm_up_length(rows), min(rows, MOST_FIRST_ROWS))

    def _network_options(self) -> dict[str, Any]:
        """Without targets, nothing can be tuned."""
        checks.gain("gain", self.gain)
        checks.positive("alpha", self.alpha)
        checks.choice("scaling", self.scaling, self._scalings)
        return super()._network_options() | {"linear": False, "sentinels": True}

    def _stored(self, keep_rows: bool | None) -> dict[str, Any]:
        state = super()._stored(keep_rows)
        if keep_rows is not False or "_chain" not in state:
            return state
        return state | {"_watch": None, "_unsampled_for": float(_ROWS_TO_FILL)}

    def _learn(self, chunk: Chunk) -> None:
        share = checks.positive("contamination", self.contamination)
        if share > 0.5:
            raise ValueError(f"contamination must be at most 0.5; got {self.contamination!r}")
        checks.flag("novelty", self.novelty)
        earlier = self._readout
        if 0 < len(chunk.x) < self._unsampled_for:
            self._track_threshold(chunk, share)
        super()._learn(chunk)
        self._watch = None  # sine nodes serve as well wherever the stream moves
        self._fresh_for -= len(chunk.x)
        if self._unsampled_for > 0:
            rows = len(chunk.x) if chunk.weights is None else np.count_nonzero(chunk.weights)
            self._unsampled_for, self._fresh_for = self._unsampled_for - int(rows), 0.0
        if self._unsampled_for <= 0 and (self._fresh_for <= 0 or self._readout is not earlier):
            self._set_threshold(share)

    def _track_threshold(self, chunk: Chunk, share: float) -> None:
        """Each row that it flags moves it outwards, and each other one inwards."""
        x = self._encoded(self._recoded(chunk.x))
        core.check_finite(x, "X")
        excess = (self._leverages(x) > -self.offset_) - share
        total = excess.sum() if chunk.weights is None else excess[chunk.weights > 0].sum()
        self.offset_ *= float(np.exp(np.clip(_TRACKING_STEP * total, -0.2, 0.2)))

    def _unit_of(self, weights: NDArray[np.float64]) -> float:
        return 1.0  # a score depends on it

    def _set_threshold(self, share: float) -> None:
        _, weights, left_out = self._learner().native.left_out(self._chain.native, 1, 0)
        rows, first, copies = np.unique(
            self._learner().native.recall(1)[0], axis=0, return_index=True, return_inverse=True
        )
        shares = np.bincount(copies.ravel(), weights / weights.sum())
        if self.novelty:  # a new row counts as one more, which may lie above all of these
            threshold = _quantile(left_out[first], shares, (1 - share) * float(1 + shares @ shares))
        else:
            threshold = _quantile(self._leverages(rows), shares, 1 - share)
        self.offset_ = -1.00001 * threshold  # a tie, but for rounding, is normal
        self._fresh_for = _STALE_SHARE * weights.sum() ** 2 / (weights @ weights)

    def _lowered(self) -> Lowered:
        """With UᵀDU for the equations, the leverage of h is ‖[1 h] U⁻¹ / √D‖²."""
        state, (steps, dtype, _) = self._learner().state(), super()._lowered()
        size = len(state["pivots"])
        upper = np.eye(size, size + 1)
        upper[np.triu_indices(size, 1, size + 1)] = state["upper"]
        inverse = solve_triangular(upper[:, :size], np.diag(state["pivots"] ** -0.5))
        readout = max(place for place, (_, arrays) in enumerate(steps) if "weights" in arrays)
        squares = {"weights": inverse[1:].astype(dtype), "bias": inverse[:1].astype(dtype)}
        total = {
            "weights": np.full((size, 1), -1, dtype),
            "bias": np.array([[-self.offset_]], dtype),
        }
        return Lowered(
            [*steps[:readout], ("dense square", squares), ("dense identity", total)], dtype, 1
        )
