"""The mirrored and shifted copies that a model learns beside each image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from .._data import checks
from .._data.blocks import Matrix
from .._data.derived import Move
from .._estimators.chunks import Chunk
from .._estimators.network import Job
from ._stacks import Shape

_Rows = TypeVar("_Rows", Chunk, Job)


def moves_of(shifts: Any, shape: Shape) -> list[Move]:
    """The unshifted image, and then each distance in each direction in which it fits."""
    distances = shifts if isinstance(shifts, list | tuple | range | np.ndarray) else [shifts]
    moves = [Move()]
    for distance in sorted({checks.count("each of shifts", each) for each in distances}):
        if distance >= max(*shape[:2], 2):
            raise ValueError(f"shifts has {distance}, which leaves nothing of {shape[:2]} pixels")
        moves += [Move(distance, 0), Move(-distance, 0)] * (distance < shape[0])
        moves += [Move(0, distance), Move(0, -distance)] * (distance < shape[1])
    return moves


def all_moves(shifts: Sequence[int], mirror: bool, shape: Shape) -> list[Move]:
    moves = moves_of(shifts, shape)
    return moves + [move._replace(mirrored=True) for move in moves if mirror]


def with_copies(rows: _Rows, x: Matrix, copies: int) -> _Rows:
    """Repeats the targets and weights for the ``copies`` of each row, which form one group."""
    if copies == 1:
        return replace(rows, x=x)
    y, weights, groups = np.asarray(rows.y), rows.weights, rows.groups
    return replace(
        rows,
        x=x,
        y=y.repeat(copies, axis=0),
        weights=None if weights is None else weights.repeat(copies),
        groups=(np.arange(len(y)) if groups is None else groups).repeat(copies),
    )
