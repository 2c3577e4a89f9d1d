"""Images that pass through layers of filters on a device."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .. import _elmcore as core
from .._data.blocks import Blocks, Matrix
from .._data.derived import DerivedRows, Move
from .._model.program import Step
from .rows import DeviceRows
from .steps import Side
from .worker import spans, working_on


class ImageCodes(Blocks):
    """What ``steps`` make of each image under each move in turn. Reading computes them."""

    def __init__(
        self,
        images: Matrix,
        image_shape: tuple[int, int, int],
        moves: Sequence[Move],
        steps: list[Step],
        dtype: np.dtype[Any],
        device: Any,
    ) -> None:
        self._images = images if isinstance(images, DeviceRows) else DeviceRows(images, device)
        self._dtype = dtype
        # A move only picks pixels, so moving their numbers tells which.
        numbers = np.arange(images.shape[1], dtype=np.float64)[None]
        pixels = np.asarray(DerivedRows(numbers, image_shape, moves, None), np.int64)
        given = {"steps": core.Chain(steps, dtype).steps(), "single": dtype.itemsize == 4}
        with working_on(self._images.device):
            self._pixels = self._images.upload(pixels)
            self._side = Side(self._images, {**given, "centre": None, "values": None})
        super().__init__(None)

    def __len__(self) -> int:
        return len(self._images) * len(self._pixels)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self._side.width

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    def whole(self, progress: Callable[[str, float], object] | None) -> NDArray[Any]:
        core.require_memory(math.prod(self.shape) * self._dtype.itemsize, "the images' features")
        codes = np.empty(self.shape, self._dtype)
        for first, end in spans(0, len(self), self._images.height(self._side)):
            codes[first:end] = self._read(first, end)
            if progress:
                progress("images", end / len(self))
        return codes

    def _read(self, start: int, stop: int) -> NDArray[Any]:
        return self.take(np.arange(start, stop))

    def take(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        images, codes = self._images, np.empty((len(rows), self.shape[1]), self._dtype)
        for first, end in spans(0, len(rows), images.height(self._side)):
            originals, moves = np.divmod(rows[first:end], len(self._pixels))
            distinct, places = np.unique(originals, return_inverse=True)
            with working_on(images.device):
                x = images.batch(images.upload(distinct)).double()[images.upload(places)]
                block = self._side.of(x.gather(1, self._pixels[images.upload(moves)]))
                torch.from_numpy(codes[first:end]).copy_(block)
            if not (finite := np.isfinite(codes[first:end]).all(axis=1)).all():
                raise ValueError(
                    f"row {originals[finite.argmin()]} of X lies so far from the training data "
                    "that the model overflows"
                )
        return codes
