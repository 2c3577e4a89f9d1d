"""The mirrored and shifted copies that an ImageClassifier learns beside each image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from .._data.blocks import Matrix
from .._data.derived import Move
from .._estimators.chunks import Chunk
from .._estimators.network import Job
from ._shifts import moves_of
from ._stacks import Shape

_Rows = TypeVar("_Rows", Chunk, Job)


def all_moves(shifts: Sequence[int], mirror: bool, shape: Shape) -> list[Move]:
    moves = moves_of(shifts, shape)
    return moves + [move._replace(mirrored=True) for move in moves if mirror]


def with_copies(rows: _Rows, x: Matrix, copies: int) -> _Rows:
    """``x`` has so many rows for each of the given ones. Those are judged together."""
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
