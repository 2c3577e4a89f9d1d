"""Filters with pooling, as a step that the core runs."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core
from .._model.program import Lowered, affine_step


def tents(places: int, pool: int) -> NDArray[np.float64]:
    """Overlapping triangular pools, ``pool`` apart and centred on a line of responses."""
    count = math.ceil(places / pool)
    centres = (np.arange(count) - (count - 1) / 2) * pool + (places - 1) / 2
    weights = np.maximum(1 - np.abs(np.arange(places) - centres[:, None]) / pool, 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


class FilterBank:
    """Its attributes are part of the model format. Images are scaled by two numbers first."""

    def __init__(
        self,
        filters: NDArray[Any],  # (count, height, width, channels), in the precision to run in
        bias: NDArray[Any],
        activation: str,
        offset: float,
        scale: float,
        image_size: tuple[int, int],
        pool: int,
    ) -> None:
        self.filters, self.bias, self.activation = filters, bias, activation
        self.offset, self.scale, self.image_size, self.pool = offset, scale, image_size, pool

    @property
    def output_shape(self) -> tuple[int, int, int]:
        count, height, width, _ = self.filters.shape
        lines, places = self.image_size[0] - height + 1, self.image_size[1] - width + 1
        return math.ceil(lines / self.pool), math.ceil(places / self.pool), count

    def lowered(self) -> Lowered:
        count, height, width, channels = self.filters.shape
        arrays = {
            "field": np.array([height, width, channels], np.float64),
            "weights": self.filters.reshape(count, -1).T,
            "bias": self.bias,
            "down": tents(self.image_size[0] - height + 1, self.pool),
            "across": tents(self.image_size[1] - width + 1, self.pool),
        }
        inputs = math.prod(self.image_size) * channels
        steps = [
            affine_step(inputs, self.offset, self.scale),
            (f"filters {self.activation}", arrays),
        ]
        return Lowered(steps, self.filters.dtype, math.prod(self.output_shape))

    @cached_property
    def model(self) -> core.FrozenModel:
        return core.FrozenModel(self.lowered().steps, self.filters.dtype)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        FilterBank.__init__(self, **state)
