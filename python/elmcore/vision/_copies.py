"""The mirrored and shifted copies that an ImageClassifier learns beside each image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core
from .._data.blocks import Matrix
from .._data.derived import Move
from .._estimators.chunks import Chunk
from .._estimators.network import Job
from ..solvers import ridge
from ._shifts import moves_of
from ._stacks import Shape

_Rows = TypeVar("_Rows", Chunk, Job)
LEAST_JUDGES = 30
_MOST_LOSS_OF_GAIN = 0.1


def is_symmetric(
    codes: NDArray[Any], mirrored: NDArray[Any], y: NDArray[Any], classes: int
) -> bool:
    """Whether a linear fit that has not seen the first images does as well on their mirror images.

    ``y`` is coded as for the core.
    """
    held = len(mirrored)
    targets = y if classes == core.SIGNS else y == np.unique(y)
    centre, targets = codes[held:].mean(axis=0), targets - targets[held:].mean(axis=0)
    known = (codes[held:] - centre).astype(np.float64)
    if not (size := float(np.square(known).mean())):
        return False
    weights = ridge(known, targets[held:], size * known.shape[1])
    plain, flipped = (
        np.square(np.einsum("ij,jk", each - centre, weights) - targets[:held]).sum()
        for each in (codes[:held], mirrored)
    )
    gain = np.square(targets[:held]).sum() - plain
    return bool(gain > 0 and flipped - plain < _MOST_LOSS_OF_GAIN * min(gain, plain))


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
