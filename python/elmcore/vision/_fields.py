"""Local receptive fields, as a scikit-learn transformer."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _elmcore as core
from .._data import checks
from .._data.derived import DerivedRows, Move
from .._estimators.base import Transformer
from .._model.program import Lowered
from ._filter_bank import FilterBank, places_along
from ._filter_learning import (
    KINDS,
    SAMPLE_NUMBERS,
    kmeans_filters,
    learn_filters,
    sample_patches,
    standardised,
)
from ._stacks import Shape, StackEstimator

_MOST_FIELD_NUMBERS = 2048  # whitening takes time in proportion to their cube
_MOST_SIDE = 4096  # the pools are matrices as wide as a side


class LocalReceptiveFields(Transformer, StackEstimator):
    """One convolutional layer with pooling, as a transformer.

    It slides small filters over each image, applies the activation, averages the responses over
    small regions, and takes the square root. The filters are learned without labels.

    ``X`` has the shape (n_samples, height, width) or (n_samples, height, width, channels), or one
    flat row for each image. To stack layers in a pipeline, give all but the last ``flatten=False``.

    Parameters
    ----------
    n_filters : int, default=32
        The number of filters.
    field : int, default=5
        The side of a filter, in pixels. It is reduced to fit a smaller image.
    pool : int, default=4
        The distance between the centres of pooling regions, counted in filter positions. Each
        region is a weighted mean that reaches to the centres of its neighbours.
    filters : {"autoencoder", "random", "kmeans"}, default="autoencoder"
        Where the filters come from: the weights of an :class:`~elmcore.ELMAutoencoder` trained on
        patches, Gaussian random numbers, or the k-means centres of whitened patches.
    activation : str, default="relu"
        The function applied before pooling: ``"sine"``, ``"tanh"``, ``"sigmoid"``, ``"relu"``,
        ``"gaussian"``, ``"hardlim"`` or ``"identity"``. ``"crelu"`` is allowed too. It keeps the
        positive and the negative part of each response, and so gives two channels for each filter.
    stride : int, default=1
        The distance between filter positions, in pixels.
    padding : bool, default=False
        Whether to pad the image by repeating its border, so that filters can reach beyond it.
    threshold : float, default=0.0
        Only for ``activation="crelu"``: the amount subtracted from both parts before they are
        clipped at zero. A typical response has a size of 1.
    brightness : bool, default=True
        False makes the filters ignore the mean of a patch, and so the lighting. It needs
        ``filters="kmeans"``.
    flatten : bool, default=True
        Whether ``transform`` returns a flat row for each image. With False it returns images, which
        another layer can take.
    image_shape : tuple or None, default=None
        The (height, width) or (height, width, channels) of images that are passed as flat rows. One
        entry may be -1, to be inferred. With None, a flat row is taken for a square grey image.
    stream : bool, default=False
        Whether ``transform`` returns a lazy array, whose rows are computed from ``X`` whenever they
        are read. elmcore's estimators read it block by block, so a pipeline never holds all
        features in memory. ``numpy.asarray`` turns it into an ordinary array.
    dtype : {"float32", "float64"} or None, default=None
        The precision of the model and its output. None means float32 for float32 input and integers
        of up to 16 bits, and float64 for anything else.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the random numbers. Pass an int to get the same model from every fit.

    Attributes
    ----------
    filters_ : ndarray of shape (n_filters, height, width, channels)
        The filters.
    image_shape_ : tuple of int
        The height, width and channels of the input images.
    output_shape_ : tuple of int
        The height, width and channels of the output for one image.
    weights_ : list of (str, dict)
        A copy of the whole model as a list of steps, each with its kind and its arrays.
    n_features_in_ : int
        The number of values in an image.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names. It exists only if the images came as rows of a table with such names.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from elmcore.vision import LocalReceptiveFields
    >>> layer = LocalReceptiveFields(8, field=3, pool=2, random_state=0)
    >>> layer.fit_transform(load_digits().images[:100]).shape, layer.output_shape_
    ((100, 72), (3, 3, 8))
    """

    __module__ = "elmcore.vision"
    _FITTED = frozenset({"_bank", "output_shape_"})
    n_filters: int
    field: int
    pool: int
    filters: str
    activation: str
    stride: int
    padding: bool
    threshold: float
    brightness: bool
    flatten: bool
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
        stride: int = 1,
        padding: bool = False,
        threshold: float = 0.0,
        brightness: bool = True,
        flatten: bool = True,
        image_shape: tuple[int, ...] | None = None,
        stream: bool = False,
        dtype: DTypeLike | None = None,
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: object = None) -> LocalReceptiveFields:
        """Learn the filters from a sample of patches.

        If this raises or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width) or (n_samples, height, width, channels)
            The images. They may also be flattened to one row each.
        y : None
            Ignored. It is there for scikit-learn's pipelines.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with self._replacement() as model:
            x = model._images(X, fitting=True)
            model._check(model.image_shape_)
            dtype = checks.precision(self.dtype, x)
            core.check_finite(x, "X")
            rng = np.random.default_rng(self._seed())
            count = min(len(x), 1000, SAMPLE_NUMBERS // x.shape[1])
            rows = sorted(rng.choice(len(x), count, replace=False).tolist())
            pixels, offset, scale = standardised(core.pick_rows(x, rows, np.dtype(np.float64)))
            model._learn(pixels.reshape(-1, *model.image_shape_), offset, scale, dtype, rng)
        return self

    def _learn(
        self,
        images: NDArray[Any],
        offset: float,
        scale: float,
        dtype: np.dtype[Any],
        rng: np.random.Generator,
    ) -> None:
        """From a sample that has been scaled by these two numbers. `_check` has passed."""
        _, height, width, channels = images.shape
        count, field = int(self.n_filters), self._field_for(height, width)
        if self.filters == "kmeans":
            signs, levels = self.activation == "crelu", not self.brightness
            weights, bias = kmeans_filters(
                images, field, count, rng, both_signs=signs, levels=levels
            )
        else:
            patches = sample_patches(images, field, rng)
            weights, bias = learn_filters(patches, count, self.filters, rng)
        self._bank = FilterBank(
            weights.reshape(count, *field, channels).astype(dtype),
            bias.astype(dtype),
            self.activation,
            offset,
            scale,
            (height, width),
            int(self.pool),
            int(self.stride),
            bool(self.padding),
            float(self.threshold),
        )
        self.image_shape_, self.output_shape_ = (height, width, channels), self._bank.output_shape
        self.n_features_in_ = height * width * channels

    def _field_for(self, height: int, width: int) -> tuple[int, int]:
        return min(int(self.field), height), min(int(self.field), width)

    def _check(self, shape: Shape) -> Shape:
        """Raises unless the parameters suit images of this shape. Returns that of the output."""
        count, pool = checks.count("n_filters", self.n_filters), checks.count("pool", self.pool)
        checks.count("field", self.field)
        checks.choice("filters", self.filters, KINDS)
        checks.choice("activation", self.activation, (*core.ACTIVATIONS, "crelu"))
        if (stride := checks.count("stride", self.stride)) > _MOST_SIDE:
            raise ValueError(f"stride must be at most {_MOST_SIDE}; got {stride}")
        padding = checks.flag("padding", self.padding)
        if checks.flag("stream", self.stream) > checks.flag("flatten", self.flatten):
            raise ValueError("stream=True gives rows, so it needs flatten=True")
        if checks.number("threshold", self.threshold, 1e6) and self.activation != "crelu":
            raise ValueError(f"threshold needs activation='crelu'; got {self.activation!r}")
        if not checks.flag("brightness", self.brightness) and self.filters != "kmeans":
            raise ValueError(f"brightness=False needs filters='kmeans'; got {self.filters!r}")
        (height, width, channels), most = shape, core.MOST_IMAGE_NUMBERS
        field = self._field_for(height, width)
        seen = (height + padding * (field[0] - 1)) * (width + padding * (field[1] - 1))
        if seen * channels > most or max(height, width) > _MOST_SIDE:
            raise ValueError(
                f"X has images of shape {shape}, but the most is {most} numbers, and "
                f"{_MOST_SIDE} pixels a side; shrink them"
            )
        if math.prod(field) * channels > _MOST_FIELD_NUMBERS:
            raise ValueError(
                f"field covers {field[0]} × {field[1]} pixels of {channels} channels, but the most "
                f"is {_MOST_FIELD_NUMBERS} numbers"
            )
        lines = places_along(height, field[0], stride, padding)
        places = places_along(width, field[1], stride, padding)
        rows, cols = math.ceil(lines / pool), math.ceil(places / pool)
        parts = 2 if self.activation == "crelu" else 1
        widest = max(rows * cols * parts, places) * math.ceil(count / 32) * 32
        if widest > most or count > _MOST_FIELD_NUMBERS:
            raise ValueError(
                f"n_filters={count} with {rows * cols} pools is too many features; lower "
                "n_filters, raise pool, or shrink the images"
            )
        return rows, cols, parts * count

    def transform(self, X: Any) -> Any:
        """Compute the features of each image.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width) or (n_samples, height, width, channels)
            The images. They may also be flattened to one row each.

        Returns
        -------
        features : array-like of shape (n_samples, n_features_out)
            With ``flatten=False``, each row is instead an image of shape ``output_shape_``.
        """
        model = self._snapshot()
        x = model._images(X, fitting=False)
        rows = DerivedRows(x, model.image_shape_, [Move()], model._bank.model)
        if not model.flatten:
            return np.asarray(rows).reshape(-1, *model.output_shape_)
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
            side**2 > 2 * room * bank.pool * bank.stride**2 for side in bank.image_size
        ):
            raise ValueError("the images do not fit the model")
        Transformer._try_out(self._with_state(vars(self) | {"flatten": True}), room)

    def _lowered(self) -> Lowered:
        return self._bank.lowered()
