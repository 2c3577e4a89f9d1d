"""Random dilated kernels on series."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _elmcore as core
from .._data import checks
from .._data.blocks import Blocks, Matrix, computed
from .._data.series import flattened
from .._data.spikes import without_spikes
from .._model.chain import Chain
from .._model.program import affine_step
from .base import Transformer

_Array = NDArray[Any]
_TAPS, _MOST_TERMS = 9, 9
_POOLS = 6  # for each kernel
_CHANGES = 0.3  # the share of kernels that read the differences of the series
_SAMPLED_NUMBERS = 2**20
# Added to each threshold, in standard deviations, so that rounding on a flat signal stays below it.
_CLEARANCE = 1e-4


def _draw_kernels(
    rng: np.random.Generator, features: int, channels: int, length: int
) -> tuple[_Array, _Array]:
    """The arrays ``kernels`` and ``terms`` of docs/format.md."""
    count = -(-features // _POOLS)
    widest = (length - 1) // (_TAPS - 1)
    dilations = ((widest + 1) ** ((np.arange(count) + 0.5) / count)).astype(int)
    padded = (np.arange(count) % 2 == 0) | (widest == 0)
    mixed = ((min(channels, _MOST_TERMS) + 1) ** rng.random(count)).astype(int)
    pools = np.diff(np.arange(count + 1) * features // count)
    lines = rng.integers(channels, size=mixed.sum()) + channels * (
        rng.random(count) < _CHANGES
    ).repeat(mixed)
    weights = rng.permuted(np.tile([2.0] * 3 + [-1.0] * 6, (count, 1)), axis=1).repeat(
        mixed, axis=0
    )
    return np.column_stack([dilations, padded, mixed, pools]), np.column_stack([lines, weights])


def _draw_responses(
    rng: np.random.Generator, cases: _Array, kernels: _Array, terms: _Array
) -> _Array:
    """Draws each feature's threshold: its kernel's response at a random place in the data."""
    length = cases.shape[2]
    lines = np.concatenate([cases, np.diff(cases, prepend=cases[..., :1])], axis=1)
    own = np.arange(len(kernels)).repeat(kernels[:, 3])
    dilation, padded, mixed = kernels[own, :3].T
    before = padded * dilation * (_TAPS // 2)
    case = rng.integers(len(cases), size=len(own))
    start = rng.integers(length - dilation * (_TAPS - 1) + 2 * before) - before
    pool = np.arange(len(own)).repeat(mixed)
    term = terms[np.arange(len(pool)) + (kernels[:, 2].cumsum()[own] - mixed.cumsum())[pool]]
    places = start[pool, None] + dilation[pool, None] * np.arange(_TAPS)
    inside = places.clip(0, length - 1)
    values = lines.take(
        ((case[pool] * lines.shape[1] + term[:, 0].astype(int)) * length)[:, None] + inside
    )
    return np.bincount(pool, np.einsum("ij,ij->i", values * (places == inside), term[:, 1:]))


class RandomConvolutions(Transformer):
    """Features of time series from random dilated convolutions, in the manner of MiniRocket.

    Each feature is the fraction of a series over which a random kernel responds above a threshold.
    Follow it with a linear model, such as ``KernelELMClassifier("linear")``.

    Parameters
    ----------
    n_features : int, default=10000
        The number of features to compute, up to a million.
    dtype : {"float32", "float64"} or None, default=None
        The precision of the model and its output. None means float32 for float32 input and integers
        of up to 16 bits, and float64 for anything else.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the random numbers. Pass an int to get the same model from every fit.

    Attributes
    ----------
    series_shape_ : tuple of int
        The number of channels and the length of a series.
    components_ : ndarray of shape (n_terms, 9)
        The nine weights of each kernel, repeated for each channel that the kernel reads.
    weights_ : list of (str, dict)
        A copy of the whole model as a list of steps, each with its kind and its arrays.
    n_features_in_ : int
        The number of channels times the length.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if ``X`` had column names.

    References
    ----------
    A. Dempster, D. F. Schmidt and G. I. Webb, "MiniRocket: a very fast (almost) deterministic
    transform for time series classification", 2021.

    Examples
    --------
    >>> import numpy as np
    >>> from elmcore import RandomConvolutions
    >>> X = np.random.default_rng(0).normal(size=(5, 3, 40))  # 5 series of 3 channels
    >>> RandomConvolutions(100, random_state=0).fit_transform(X).shape
    (5, 100)
    """

    __module__ = "elmcore"
    _FITTED = frozenset({"series_shape_"})
    n_features: int
    series_shape_: tuple[int, int]

    def __init__(
        self, n_features: int = 10_000, *, dtype: DTypeLike | None = None, random_state: Any = None
    ) -> None:
        self._store(locals())

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Draw the kernels, and set their thresholds from their responses to these series.

        Parameters
        ----------
        X : array-like of shape (n_series, n_channels, length) or (n_series, length)
            The training series, all of one length. Each channel may have its own units.
        y : None
            Ignored. It is there for scikit-learn's pipelines.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with self._replacement() as model:
            features = checks.count("n_features", self.n_features)
            if features > 10**6:
                raise ValueError(f"n_features must be at most 1000000; got {features}")
            x = model._features(X, fitting=True)
            if x.shape[1] > core.MOST_IMAGE_NUMBERS:
                raise ValueError(
                    f"a case of X has {x.shape[1]} numbers; the most is {core.MOST_IMAGE_NUMBERS}"
                )
            core.check_finite(x, "X")
            rng, (channels, length) = np.random.default_rng(self._seed()), model.series_shape_
            rows = np.sort(rng.permutation(len(x))[: math.ceil(_SAMPLED_NUMBERS / x.shape[1])])
            cases = (
                (x.take(rows) if isinstance(x, Blocks) else x[rows])
                .astype(np.float64)
                .reshape(-1, channels, length)
            )
            cases = np.stack([*map(without_spikes, cases.swapaxes(0, 1))], axis=1)
            unit = np.abs(cases).max(axis=(0, 2)).clip(1e-290)[:, None]
            cases /= unit  # so that no square overflows
            mean, deviation = cases.mean(axis=(0, 2))[:, None], cases.std(axis=(0, 2))[:, None]
            scale = np.divide(1, deviation, out=np.zeros_like(mean), where=deviation > 1e-14)
            kernels, terms = _draw_kernels(rng, features, channels, length)
            thresholds = _draw_responses(rng, (cases - mean) * scale, kernels, terms) + _CLEARANCE
            arrays = {
                "series": np.array([[channels, length]]),
                "kernels": kernels,
                "terms": terms,
                "thresholds": thresholds[None],
            }
            scaling = affine_step(
                x.shape[1], (mean * unit).repeat(length), (scale / unit).repeat(length)
            )
            model._chain = Chain(
                core.Chain([scaling, ("convolutions", arrays)], checks.precision(self.dtype, x))
            )
        return self

    def _features(self, X: Any, *, fitting: bool) -> Matrix:
        rows, shape = flattened("X", computed(X), None if fitting else self.series_shape_)
        x = super()._features(rows, fitting=fitting)
        if fitting:
            self.series_shape_ = shape or (1, x.shape[1])
        return x

    @property
    def components_(self) -> NDArray[Any]:
        """The nine weights of each kernel, repeated for each channel that the kernel reads."""
        weights: NDArray[Any] = self._snapshot()._chain.native.steps()[1][1]["terms"][:, 1:]
        return weights

    @property
    def _n_features_out(self) -> int:
        return self._chain.native.outputs
