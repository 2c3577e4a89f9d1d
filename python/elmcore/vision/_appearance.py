"""What a tracker sees: H-ELM features of the cells of a grid around the target."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._data.derived import DerivedRows, Move
from ._filter_bank import FilterBank
from ._filter_learning import learn_filters, sample_patches
from ._images import Image, opencv

Pair: TypeAlias = NDArray[np.float64]  # x, then y
Floats: TypeAlias = NDArray[np.float32]

NODES = 8  # for each cell
_CELL = 3  # pixels, after scaling
_FIELD = 5
_FILTERS = 16
_PATCHES = 2000
_COLOUR = 0.3  # its weight beside texture
_FAINT = 0.2  # texture with a smaller mean square is not brought to full contrast


def _pixels_of(cells: int) -> int:
    return cells * _CELL + _FIELD - 1


class Surroundings:
    """The part of a frame that one step looks at, standardised, and shrunk so as not to alias."""

    def __init__(self, frame: Image, centre: Pair, cell: Pair, cells: int) -> None:
        """``cell`` is the size of one in the frame."""
        reach, end = cell / _CELL * (_pixels_of(cells) / 2 + 2), np.array(frame.shape[1::-1])
        self._origin = left, top = np.clip(np.floor(centre - reach), 0, end - 1).astype(int)
        far = right, bottom = np.clip(np.ceil(centre + reach), self._origin + 1, end).astype(int)
        size = far - self._origin
        small = np.ceil(size / np.maximum(cell / _CELL, 1)).astype(int)
        cv2, part = opencv(), frame[top:bottom, left:right].astype(np.float32, order="C")
        part = cv2.resize(part, small.tolist(), interpolation=cv2.INTER_AREA)
        part -= part.mean()
        self._pixels, self._zoom = part / (part.std() or 1), small / size

    def view(self, centre: Pair, cell: Pair, cells: int) -> Floats:
        """A square image of so many cells each way. Past the frame, its border is repeated."""
        cv2, side = opencv(), _pixels_of(cells)
        step = cell / _CELL * self._zoom
        first = (centre - self._origin) * self._zoom - 0.5 - step * (side - 1) / 2
        mapping = np.array([[step[0], 0, first[0]], [0, step[1], first[1]]])
        how = {"flags": cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, "borderMode": cv2.BORDER_REPLICATE}
        return np.reshape(
            cv2.warpAffine(self._pixels, mapping, (side, side), **how), (side, side, -1)
        )


class Encoder:
    """An autoencoder's filters, learned from the first view, and random nodes on each cell."""

    def __init__(self, view: Floats, rng: np.random.Generator) -> None:
        channels = view.shape[2]
        patches = sample_patches(view[None], (_FIELD, _FIELD), rng, _PATCHES)
        patches = patches.reshape(len(patches), -1, channels).astype(np.float64)
        patches -= patches.mean(axis=1, keepdims=True)
        weights = learn_filters(patches.reshape(len(patches), -1), _FILTERS, "autoencoder", rng)[0]
        filters = weights.reshape(_FILTERS, _FIELD, _FIELD, channels)
        # They answer to texture alone. A cell's colour is a feature of its own.
        self._filters = (filters - filters.mean(axis=(1, 2), keepdims=True)).astype(np.float32)
        self._banks: dict[int, FilterBank] = {}  # by the side of a view
        self._weights = rng.normal(size=(_FILTERS + channels, NODES)).astype(np.float32)
        self._weights[_FILTERS:] *= _COLOUR
        self._weights[:_FILTERS] -= self._weights[:_FILTERS].mean(axis=0)
        self._bias = rng.uniform(-0.5, 0.5, NODES).astype(np.float32)

    def __call__(self, views: list[Floats]) -> Floats:
        """Of shape (views, cells, cells, nodes)."""
        cv2, side = opencv(), len(views[0])
        if side not in self._banks:
            bias = np.zeros(_FILTERS, np.float32)
            self._banks[side] = FilterBank(self._filters, bias, "relu", 0, 1, (side, side), _CELL)
        bank, rows = self._banks[side], np.reshape(views, (len(views), -1))
        texture = np.asarray(DerivedRows(rows, views[0].shape, [Move()], bank.model))
        texture = texture.reshape(-1, _FILTERS)
        texture /= np.sqrt(np.einsum("ij,ij->i", texture, texture) + _FAINT * _FILTERS)[:, None]
        cells, inner = bank.output_shape[:2], slice(_FIELD // 2, -(_FIELD // 2))
        colours = [
            cv2.resize(view[inner, inner], cells, interpolation=cv2.INTER_AREA) for view in views
        ]
        inputs = np.hstack([texture, np.reshape(colours, (len(texture), -1))])
        return np.reshape(np.tanh(inputs @ self._weights + self._bias), (len(views), *cells, NODES))
