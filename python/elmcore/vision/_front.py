"""What an ImageClassifier has before its hidden layer: filters, and then a projection."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core
from .._data.blocks import Matrix
from .._data.derived import DerivedRows, Move
from .._estimators.progress import Progress
from .._model.program import Step, affine_step
from ._fields import LocalReceptiveFields
from ._filter_learning import standardised
from ._stacks import Shape

_FILTER_IMAGES, _FILTER_NUMBERS = 500, 2**20  # to take patches from
_MOST_HELD = 2**28  # numbers; more are computed whenever they are read


class Front:
    """Steps that grow as they are learned, each from the outputs of those before."""

    def __init__(self, shape: Shape, dtype: np.dtype[Any], rng: np.random.Generator) -> None:
        self.shape, self.dtype, self.rng = shape, dtype, rng
        self.steps: list[Step] = []

    def learn(
        self, layers: Sequence[LocalReceptiveFields], components: int, sample: NDArray[Any]
    ) -> NDArray[Any]:
        """Fits the layers too. Returns the sample's codes."""
        self.steps = []
        self._add_filters(layers, sample)
        return self._add_projection(sample, components)

    def _add_filters(self, layers: Sequence[LocalReceptiveFields], sample: NDArray[Any]) -> None:
        count = min(_FILTER_IMAGES, max(_FILTER_NUMBERS // sample.shape[1], 16))
        pixels, offset, scale = standardised(sample[:count].astype(np.float64))
        self.steps.append(affine_step(pixels.shape[1], offset, scale))
        images = pixels.astype(np.float32).reshape(-1, *self.shape)
        for layer in layers:
            layer._learn(images, offset, scale, self.dtype, self.rng)
            self.steps.append(layer._bank.step())
            if layer is not layers[-1]:
                chain = core.Chain(self.steps[-1:], images.dtype)
                rows = core.image_codes(chain, images.reshape(len(images), -1), 1, None)
                images, offset, scale = rows.reshape(-1, *layer.output_shape_), 0.0, 1.0

    def _add_projection(self, sample: NDArray[Any], count: int) -> NDArray[Any]:
        features = self.codes(sample)
        seed = int(self.rng.integers(2**63))
        weights, bias = core.principal_layer(features, count, seed)
        self.steps.append(("dense identity", {"weights": weights, "bias": bias}))
        return core.image_codes(core.Chain(self.steps[-1:], self.dtype), features, 1, None)

    def codes(
        self, x: Matrix, moves: Sequence[Move] = (Move(),), progress: Progress = None
    ) -> NDArray[Any]:
        """The outputs for each image under each move."""
        rows = x if [*moves] == [Move()] else DerivedRows(x, self.shape, moves, None)
        return core.image_codes(core.Chain(self.steps, self.dtype), rows, len(moves), progress)

    def table(self, x: Matrix, moves: Sequence[Move], progress: Progress) -> Matrix:
        """The same, which is held only up to a size."""
        if len(x) * len(moves) * self.steps[-1][1]["bias"].size <= _MOST_HELD:
            return self.codes(x, moves, progress)
        return DerivedRows(x, self.shape, moves, core.FrozenModel(self.steps, self.dtype))
