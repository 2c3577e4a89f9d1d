"""The layers and sizes of an ImageClassifier, from the shape and number of its images."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone

from .._data import checks
from ._fields import LocalReceptiveFields
from ._stacks import Shape


@dataclass(frozen=True)
class Size:
    filters: tuple[int, int]  # of the first and the last layer
    components: int
    nodes: int  # at most
    rows: int  # shifted copies are added while they stay within this many


# For grey images and for colour ones.
SIZES = {
    "small": (Size((8, 32), 96, 2000, 0), Size((16, 64), 192, 2000, 0)),
    "medium": (Size((16, 64), 192, 6000, 10_000), Size((16, 256), 512, 8000, 10_000)),
    "large": (Size((16, 128), 256, 19_000, 300_000), Size((16, 512), 768, 16_000, 300_000)),
}

# Along the mean side of an image: the most fields, and the pools of the first and the last layer.
_MOST_FIELDS, _FIRST_GRID, _LAST_GRID = 64, 16, 3
_FIRST_THRESHOLD, _LATER_THRESHOLD = 0.1, 0.5


def size_for(name: Any, shape: Shape) -> Size:
    return SIZES[checks.choice("size", name, [*SIZES])][shape[2] >= 3]


def are_layers(layers: Any) -> bool:
    return isinstance(layers, list | tuple) and any(hasattr(each, "fit") for each in layers)


def layers_for(layers: Any, shape: Shape, size: Size) -> list[LocalReceptiveFields]:
    """Unfitted ones, which have been checked."""
    if are_layers(layers):
        if not all(type(each) is LocalReceptiveFields for each in layers):
            raise TypeError(f"layers must be all numbers or all LocalReceptiveFields; got {layers}")
        stack = [clone(each) for each in layers]
    else:
        stack = _usual_layers(checks.widths("layers", layers) or size.filters, shape)
    for layer in stack:
        layer.set_params(flatten=False, stream=False, image_shape=None)
        shape = layer._check(shape)
    return stack


def _usual_layers(counts: Sequence[int], shape: Shape) -> list[LocalReceptiveFields]:
    height, width, channels = shape
    side = max(math.sqrt(height * width), max(height, width) / 4)
    stride = math.ceil(side / _MOST_FIELDS)
    field = 3 if side < 16 else 5 if side < 48 else max(7, 3 + 2 * stride)
    field = min(field, max(math.isqrt(1024 // channels), 1))  # so that it can be whitened
    stack: list[LocalReceptiveFields] = []
    for count in counts:
        is_last = len(stack) == len(counts) - 1
        padding = not (is_last and stack and side >= 8)
        side = side / stride - (0 if padding else field - 1)
        pool = (
            math.ceil(side / _LAST_GRID)
            if is_last
            else max(round(side / _FIRST_GRID), 1 + (side >= 12))
        )
        layer = LocalReceptiveFields(count, field, pool, filters="kmeans", activation="crelu")
        threshold = _LATER_THRESHOLD if stack else _FIRST_THRESHOLD
        stack.append(layer.set_params(stride=stride, padding=padding, threshold=threshold))
        field, stride, side = 2 if channels >= 3 else 3, 1, side / pool
    return stack


def nodes_for(rows: int, size: Size) -> int:
    """Clearly fewer than half the rows, which the iterative solver needs."""
    return min(size.nodes, max(rows // 220 * 100, 1000))
