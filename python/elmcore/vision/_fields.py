"""Local receptive fields, as a scikit-learn transformer."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _elmcore as core
from .._data import checks
from .._data.blocks import Matrix
from .._data.derived import DerivedRows
from .._data.spikes import without_spikes
from .._estimators.base import Transformer
from .._model.program import Lowered
from ._filter_bank import FilterBank
from ._filter_learning import KINDS, SAMPLE_NUMBERS, learn_filters, sample_patches
from ._stacks import StackEstimator

_MOST_FIELD_NUMBERS = 2048  # whitening takes time in proportion to their cube
_MOST_SIDE = 4096  # the pools are matrices as wide as a side


class LocalReceptiveFields(Transformer, StackEstimator):
    """Small filters that slide over an image, and the roots of their pooled responses.

    ``X`` has the shape (n, height, width), (n, height, width, channels), or a row for each image.

    Parameters
    ----------
    n_filters : int, default=32
    field : int, default=5
        The side of a filter, in pixels. It is cut to fit a smaller image.
    pool : int, default=4
        The distance between pools. Each is a weighted mean that reaches to its neighbours' centres.
    filters : {"autoencoder", "random"}, default="autoencoder"
        The weights of an :class:`~elmcore.ELMAutoencoder` of patches, or Gaussian ones.
    activation : str, default="relu"
        Of the responses, before pooling.
    image_shape : tuple, optional
        (height, width) or (height, width, channels), for images that come as rows; one may be -1.
        By default a row is a square grey image.
    stream : bool, default=False
        Let ``transform`` return rows that are computed whenever they are read. elmcore's
        estimators read them block by block, so a pipeline never holds the features. They refer
        to ``X``, and ``numpy.asarray`` makes an array of them.
    dtype, random_state
        Those of :class:`~elmcore.ELMClassifier`.

    Attributes
    ----------
    filters_ : ndarray of shape (n_filters, height, width, channels)
    image_shape_, output_shape_ : tuple
        Height, width and channels. A row of the output is an image with a channel for each filter.
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> fields = LocalReceptiveFields(8, field=3, pool=2, random_state=0)
    >>> fields.fit_transform(load_digits().images).shape, fields.output_shape_
    ((1797, 72), (3, 3, 8))
    """

    __module__ = "elmcore.vision"
    _FITTED = frozenset({"_bank", "output_shape_"})
    n_filters: int
    field: int
    pool: int
    filters: str
    activation: str
    stream: bool
    output_shape_: tuple[int, int, int]
    _bank: FilterBank

    def __init__(
        self,
        n_filters: int = 32,
        field: int = 5,
        pool: int = 4,
        *,
        filters: str = "autoencoder",
        activation: str = "relu",
        image_shape: tuple[int, ...] | None = None,
        stream: bool = False,
        dtype: DTypeLike | None = None,
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: object = None) -> LocalReceptiveFields:
        """Learn the filters from a sample of patches. If this fails, the model stays as it was."""
        with self._replacement() as model:
            model._bank = model._learn(model._images(X, fitting=True))
            model.output_shape_ = model._bank.output_shape
        return self

    def _learn(self, x: Matrix) -> FilterBank:
        count, pool = checks.count("n_filters", self.n_filters), checks.count("pool", self.pool)
        side, kind = (
            checks.count("field", self.field),
            checks.choice("filters", self.filters, KINDS),
        )
        activation = checks.choice("activation", self.activation, core.ACTIVATIONS)
        dtype = checks.precision(self.dtype, x)
        checks.flag("stream", self.stream)
        height, width, channels = self.image_shape_
        field = min(side, height), min(side, width)
        self._check_sizes(count, field, pool)
        core.check_finite(x, "X")

        rng = np.random.default_rng(self._seed())
        rows = rng.choice(len(x), min(len(x), 1000, SAMPLE_NUMBERS // x.shape[1]), replace=False)
        images = without_spikes(core.pick_rows(x, sorted(rows.tolist()), np.dtype(np.float64)))
        offset, scale = _offset_and_scale(images)
        images = ((images - offset) * scale).reshape(-1, *self.image_shape_)
        weights, bias = learn_filters(sample_patches(images, field, rng), count, kind, rng)
        filters = weights.reshape(count, *field, channels).astype(dtype)
        return FilterBank(
            filters, bias.astype(dtype), activation, offset, scale, (height, width), pool
        )

    def _check_sizes(self, count: int, field: tuple[int, int], pool: int) -> None:
        height, width, channels = self.image_shape_
        most = core.MOST_IMAGE_NUMBERS
        if height * width * channels > most or max(height, width) > _MOST_SIDE:
            raise ValueError(
                f"X has images of shape {self.image_shape_}, but the most is {most} numbers, and "
                f"{_MOST_SIDE} pixels a side; shrink them"
            )
        if math.prod(field) * channels > _MOST_FIELD_NUMBERS:
            raise ValueError(
                f"field covers {field[0]} × {field[1]} pixels of {channels} channels, but the most "
                f"is {_MOST_FIELD_NUMBERS} numbers"
            )
        lines, places = height - field[0] + 1, width - field[1] + 1
        pools = math.ceil(lines / pool) * math.ceil(places / pool)
        if max(pools, places) * math.ceil(count / 32) * 32 > most or count > _MOST_FIELD_NUMBERS:
            raise ValueError(
                f"n_filters={count} with {pools} pools is too many features; lower n_filters, "
                "raise pool, or shrink the images"
            )

    def transform(self, X: Any) -> Any:
        """The features of each image, as a row."""
        model = self._snapshot()
        x = model._images(X, fitting=False)
        rows = DerivedRows(x, model.image_shape_, [(0, 0)], model._bank.model)
        return rows if model.stream else np.asarray(rows)

    @property
    def filters_(self) -> NDArray[Any]:
        return self._snapshot()._bank.filters.copy()

    @property
    def _n_features_out(self) -> int:
        return math.prod(self.output_shape_)

    def _try_out(self, room: int) -> None:
        bank = self._bank
        if math.prod(bank.image_size) > room or any(
            side**2 > 2 * room * bank.pool for side in bank.image_size
        ):
            raise ValueError("the images do not fit the model")
        super()._try_out(room)

    def _lowered(self) -> Lowered:
        return self._bank.lowered()


def _offset_and_scale(pixels: NDArray[np.float64]) -> tuple[float, float]:
    """Those that standardise them, with no square that could overflow."""
    size = float(np.abs(pixels).max())
    if size < 1e-290:
        return 0.0, 1.0
    unit = pixels / size
    deviation = float(unit.std())
    return float(unit.mean()) * size, 1 / size / (deviation if deviation > 1e-14 else 1)
