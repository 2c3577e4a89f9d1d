"""Estimators whose rows are images of one size."""

from __future__ import annotations

import math
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data import checks
from .._data.blocks import Blocks, Matrix, computed, is_stored
from .._estimators.base import ChainEstimator

Shape = tuple[int, int, int]  # height, width, channels


class StackEstimator(ChainEstimator):
    _FITTED = frozenset({"image_shape_"})
    image_shape: tuple[int, ...] | None
    image_shape_: Shape

    def _images(self, X: Any, *, fitting: bool, known: Any = None) -> Matrix:
        """A row for each image. ``known`` stands in for an ``image_shape`` of None."""
        rows, own = as_rows(X, None if fitting else self.image_shape_)
        x = self._features(rows, fitting=fitting)
        if fitting:
            given = known if self.image_shape is None else self.image_shape
            self.image_shape_ = shape_of(own or x.shape[1:], given)
        return x

    def _typical_row(self) -> NDArray[Any]:
        return np.zeros(self.n_features_in_).reshape(1, *self.image_shape_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def as_rows(X: Any, fitted: Shape | None) -> tuple[Any, tuple[int, ...]]:
    """``X`` with a row for each image, and the images' shape unless they came as rows."""
    if isinstance(X, list | tuple) or (getattr(X, "dtype", None) == "O" and np.ndim(X) == 1):
        X = _stacked(list(X))
    own = tuple(getattr(X, "shape", ()))[1:]
    if len(own) > 3:
        raise ValueError(f"X must have shape (n, height, width[, channels]); got {X.shape}")
    if own and fitted == (*X.shape, 1)[:3] and math.prod(own) != math.prod(fitted):
        raise ValueError(f"X has the shape of one image, {tuple(X.shape)}; pass X[None]")
    if len(own) < 2:
        return X, ()
    if fitted is not None and (*own, 1)[:3] != fitted:
        raise ValueError(f"X has images of shape {own}, but those of the fit had {fitted}")
    if is_stored(X):
        return Blocks(X, partial(checks.numeric, "X")), own
    return np.asanyarray(computed(X)).reshape(X.shape[0], math.prod(own)), own


def _stacked(images: list[Any]) -> NDArray[Any]:
    try:
        return checks.numeric("X", images)
    except ValueError:
        shapes = [np.shape(np.asarray(each, object)) for each in images]
        for place, shape in enumerate(shapes):
            if shape != shapes[0]:
                raise ValueError(
                    f"X has images of mixed sizes: X[{place}] has shape {shape}, but X[0] has "
                    f"{shapes[0]}; resize them, so that they make a rectangular array"
                ) from None
        raise


def shape_of(own: tuple[int, ...], given: Any) -> Shape:
    size = math.prod(own)
    if given is None and len(own) == 1:
        if math.isqrt(size) ** 2 != size:
            raise ValueError(
                f"X has {size} columns, which is no square grey image; set image_shape, or pass "
                "an array of shape (n, height, width[, channels])"
            )
        own = (math.isqrt(size),) * 2
    elif given is not None:
        sizes = given if isinstance(given, list | tuple | np.ndarray) else ()
        if len(sizes) not in (2, 3) or not all(isinstance(each, Integral) for each in sizes):
            raise ValueError(f"image_shape must be (height, width[, channels]); got {given!r}")
        rest = size // max(math.prod(int(each) for each in sizes if each != -1), 1)
        wanted = tuple(rest if each == -1 else int(each) for each in sizes)
        fits = min(wanted) > 0 and math.prod(wanted) == size
        if not fits or (len(own) > 1 and (*own, 1)[:3] != (*wanted, 1)[:3]):
            raise ValueError(f"image_shape is {given!r}, but each row of X has shape {own}")
        own = wanted
    height, width, channels = (*own, 1)[:3]
    return height, width, channels
