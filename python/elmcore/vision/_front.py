"""What an ImageClassifier has before its hidden layer: filters, and then a projection."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core
from .._backends import uses_torch
from .._data.blocks import Matrix
from .._data.derived import DerivedRows, Move
from .._estimators.progress import Progress
from .._model.program import Step, affine_step
from ._fields import LocalReceptiveFields
from ._filter_learning import standardised
from ._stacks import Shape

if TYPE_CHECKING:
    from .._backends.images import ImageCodes

# Filters are learned from up to 500 images, and from fewer if the images are large.
_MOST_FILTER_IMAGES, _FILTER_NUMBERS, _LEAST_FILTER_IMAGES = 500, 2**20, 64
_PIECE_NUMBERS = 2**23
# The pixels are standardised, so features have a size of about 1. An image whose features are so
# many times larger has a broken value. How alike the other images are says nothing: a rare object
# before a still background differs from them by any factor.
_WILD = 30
_MOST_HELD = 2**28  # numbers; more are computed whenever they are read


def in_pieces(x: Matrix, rows: list[int]) -> Iterator[NDArray[Any]]:
    """Yields these rows a few at a time, since large images may not fit into memory at once."""
    step = max(_PIECE_NUMBERS // x.shape[1], 1)
    for first in range(0, len(rows), step):
        some = rows[first : first + step]
        yield x[some] if isinstance(x, np.ndarray) else core.pick_rows(x, some, np.dtype("f8"))


def _tamed(rows: NDArray[Any], terms: int = 1) -> NDArray[Any]:
    """Replaces rows with an extreme value by the mean row, in place, so they set no scale.

    Each column is a feature, or a principal component of `terms` features.
    """
    sizes = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    usual = max(float(np.quantile(sizes, 0.9)), terms**0.5)
    if (wild := sizes / _WILD > usual).any():
        rows[wild] = rows[~wild].mean(axis=0)
    return rows


class Front:
    """The steps before the hidden layer. Each is learned from the output of those before it."""

    def __init__(
        self, shape: Shape, dtype: np.dtype[Any], rng: np.random.Generator, device: Any
    ) -> None:
        self.shape, self.dtype, self.rng, self.device = shape, dtype, rng, device
        self.steps: list[Step] = []

    def learn(
        self, layers: Sequence[LocalReceptiveFields], components: int, x: Matrix, rows: list[int]
    ) -> NDArray[Any]:
        """Fits the layers and the projection on these rows, and returns the rows' features."""
        self.steps = []
        count = min(max(_FILTER_NUMBERS // x.shape[1], _LEAST_FILTER_IMAGES), _MOST_FILTER_IMAGES)
        self._add_filters(layers, next(in_pieces(x, rows[:count])))
        return self._add_projection(self.codes_of(x, rows), components)

    def _add_filters(self, layers: Sequence[LocalReceptiveFields], sample: NDArray[Any]) -> None:
        pixels, offset, scale = standardised(sample.astype(np.float64))
        self.steps.append(affine_step(pixels.shape[1], offset, scale))
        images = pixels.astype(np.float32).reshape(-1, *self.shape)
        for layer in layers:
            layer._learn(images, offset, scale, self.dtype, self.rng)
            self.steps.append(layer._bank.step())
            if layer is not layers[-1]:
                chain = core.Chain(self.steps[-1:], images.dtype)
                rows = core.image_codes(chain, images.reshape(len(images), -1), 1, None)
                images, offset, scale = rows.reshape(-1, *layer.output_shape_), 0.0, 1.0

    def _add_projection(self, features: NDArray[Any], count: int) -> NDArray[Any]:
        features = _tamed(features)
        seed = int(self.rng.integers(2**63))
        weights, bias = core.principal_layer(features, count, seed)
        self.steps.append(("dense identity", {"weights": weights, "bias": bias}))
        return core.image_codes(core.Chain(self.steps[-1:], self.dtype), features, 1, None)

    def codes_of(self, x: Matrix, rows: list[int], mirrored: bool = False) -> NDArray[Any]:
        moves = [Move(mirrored=mirrored)]
        return np.concatenate([self._codes(piece, moves, None) for piece in in_pieces(x, rows)])

    def _codes(self, x: Matrix, moves: Sequence[Move], progress: Progress) -> NDArray[Any]:
        if uses_torch(self.device):
            return self._on_device(x, moves).whole(progress)
        rows = x if [*moves] == [Move()] else DerivedRows(x, self.shape, moves, None)
        return core.image_codes(core.Chain(self.steps, self.dtype), rows, len(moves), progress)

    def table(self, x: Matrix, moves: Sequence[Move], progress: Progress) -> Matrix:
        """The features of each image under each move. A large table is computed lazily."""
        if len(x) * len(moves) * self.steps[-1][1]["bias"].size <= _MOST_HELD:
            return _tamed(self._codes(x, moves, progress), len(self.steps[-1][1]["weights"]))
        if uses_torch(self.device):
            return self._on_device(x, moves)
        return DerivedRows(x, self.shape, moves, core.FrozenModel(self.steps, self.dtype))

    def _on_device(self, x: Matrix, moves: Sequence[Move]) -> ImageCodes:
        from .._backends.images import ImageCodes

        return ImageCodes(x, self.shape, moves, self.steps, self.dtype, self.device)
