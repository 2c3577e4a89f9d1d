"""Rows that the core makes from other rows whenever it reads them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core
from .blocks import Blocks, Matrix


class Move(NamedTuple):
    """A shift in pixels, and then perhaps a swap of left and right."""

    down: int = 0
    right: int = 0
    mirrored: bool = False


class DerivedRows(Blocks):
    """A lazy matrix with a row for each image and each move, passed through ``model`` if given.

    elmcore's estimators read it block by block, without storing it. To other code it acts as an
    array.
    """

    ndim = 2

    def __init__(
        self,
        source: Matrix,
        image_shape: tuple[int, int, int],
        moves: Sequence[Move],
        model: core.FrozenModel | None,
    ) -> None:
        core.check_finite(source, "X")  # here, the message can name the user's own row
        self.source, self.image_shape, self.moves, self.model = source, image_shape, moves, model

    def __len__(self) -> int:
        return len(self.source) * len(self.moves)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.source.shape[1] if self.model is None else self.model.outputs

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self.source.dtype if self.model is None else self.model.dtype
        return np.promote_types(dtype, np.float32)

    def has_gaps(self) -> bool:
        return False

    def take(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        return core.pick_rows(self, rows.tolist(), self.dtype)

    def __getitem__(self, index: Any) -> NDArray[Any]:
        first, *rest = index if isinstance(index, tuple) else (index,)
        rows = np.arange(len(self))[first]
        found: NDArray[Any] = self.take(np.ravel(rows)).reshape(*rows.shape, self.shape[1])
        return found[(slice(None),) * rows.ndim + tuple(rest)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(core.pick_rows(self, None, self.dtype), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (np.asarray(self),)
