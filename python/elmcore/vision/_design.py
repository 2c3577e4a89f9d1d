"""The layers and sizes of an ImageClassifier, from the shape and number of its images."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone

from .._data import checks
from ._fields import LocalReceptiveFields
from ._stacks import Shape


@dataclass(frozen=True)
class Size:
    grey: tuple[int, int]  # filters of the first and the last layer
    colour: tuple[int, int]
    components: int
    nodes: int  # at most
    rows: int  # shifted copies are added while they stay within this many


SIZES = {
    "small": Size((8, 32), (16, 64), 128, 3000, 0),
    "medium": Size((8, 64), (16, 128), 256, 6000, 10_000),
    "large": Size((16, 128), (32, 256), 512, 12_000, 300_000),
}

_FIRST_SIDE = 40  # at most so many fields lie along the mean side of an image
_GRID = 4  # pools along it, in the end


def layers_for(layers: Any, shape: Shape, size: Size) -> list[LocalReceptiveFields]:
    """Unfitted ones, which have been checked."""
    if isinstance(layers, list | tuple) and any(hasattr(each, "fit") for each in layers):
        if not all(type(each) is LocalReceptiveFields for each in layers):
            raise TypeError(f"layers must be all numbers or all LocalReceptiveFields; got {layers}")
        stack = [clone(each) for each in layers]
    else:
        stack = _usual_layers(checks.widths("layers", layers), shape, size)
    for layer in stack:
        layer.set_params(flatten=False, stream=False, image_shape=None)
        shape = layer._check(shape)
    return stack


def _usual_layers(counts: list[int] | None, shape: Shape, size: Size) -> list[LocalReceptiveFields]:
    height, width, channels = shape
    side = max(math.sqrt(height * width), max(height, width) / 4)
    stride = math.ceil(side / _FIRST_SIDE)
    counts = counts or [*(size.grey if channels < 3 else size.colour)]
    field, side, stack = 3 if side < 16 else 3 + 2 * stride, side / stride, []
    for place, count in enumerate(counts):
        pool = math.ceil(side / _GRID) if place == len(counts) - 1 else 2 if side >= 12 else 1
        stack.append(
            LocalReceptiveFields(
                count,
                field,
                pool,
                filters="kmeans",
                activation="crelu",
                stride=stride,
                padding=True,
            )
        )
        field, stride, side = 3, 1, side / pool
    return stack


def nodes_for(rows: int, size: Size) -> int:
    return min(size.nodes, max(rows // 200 * 100, 1000))
