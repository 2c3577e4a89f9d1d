"""Filters with pooling, as a step that the core runs."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core
from .._model.program import Lowered, Step, affine_step


def tents(places: int, pool: int) -> NDArray[np.float64]:
    """Overlapping triangular pools, ``pool`` apart and centred on a line of responses."""
    count = math.ceil(places / pool)
    centres = (np.arange(count) - (count - 1) / 2) * pool + (places - 1) / 2
    weights = np.maximum(1 - np.abs(np.arange(places) - centres[:, None]) / pool, 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def places_along(side: int, field: int, stride: int, padding: bool) -> int:
    """How many fields lie along a side of an image."""
    return (side - (1 if padding else field)) // stride + 1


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
        stride: int = 1,
        padding: bool = False,
        threshold: float = 0.0,
    ) -> None:
        self.filters, self.bias, self.activation = filters, bias, activation
        self.offset, self.scale, self.image_size, self.pool = offset, scale, image_size, pool
        self.stride, self.padding, self.threshold = stride, padding, threshold

    @property
    def _places(self) -> list[int]:
        sides = zip(self.image_size, self.filters.shape[1:3], strict=True)
        return [places_along(side, field, self.stride, self.padding) for side, field in sides]

    @property
    def output_shape(self) -> tuple[int, int, int]:
        lines, places = (math.ceil(each / self.pool) for each in self._places)
        return lines, places, len(self.filters) * (2 if self.activation == "crelu" else 1)

    def step(self) -> Step:
        """Without the scaling."""
        count, *field, channels = self.filters.shape
        down, across = (tents(each, self.pool) for each in self._places)
        arrays = {
            "field": np.array([*field, channels], np.float64),
            "weights": self.filters.reshape(count, -1).T,
            "bias": self.bias,
            "down": down,
            "across": across,
        }
        if self.padding or self.stride > 1:
            seen = (np.array(self._places) - 1) * self.stride + field
            margins = np.maximum(seen - self.image_size, 0) // 2
            arrays["frame"] = np.array([*self.image_size, *margins, self.stride], np.float64)
        if self.activation == "crelu":
            arrays["threshold"] = np.array([self.threshold])
        return f"filters {self.activation}", arrays

    def lowered(self) -> Lowered:
        inputs = math.prod(self.image_size) * self.filters.shape[3]
        steps = [affine_step(inputs, self.offset, self.scale), self.step()]
        return Lowered(steps, self.filters.dtype, math.prod(self.output_shape))

    @cached_property
    def model(self) -> core.FrozenModel:
        return core.FrozenModel(self.lowered().steps, self.filters.dtype)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        FilterBank.__init__(self, **state)
