"""A tracker's online readout, which scores every window of a grid of cells."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..solvers import OnlineRidge
from ._appearance import NODES, Floats, Pair

GRID = 8  # cells along each side of a window
REACH = 12  # cells that the target may move in a frame
STEPS = np.arange(-REACH, REACH + 1)

_ALPHA = 3.0
_NEAR = 2.0  # cells; positives lie within this, and negatives in the ring beyond
_SPREAD = 0.8  # of the positives' labels, in cells
_HARDEST, _DRAWN = 8, 32  # negatives of an update
_LESSON_ROWS = 52  # about
_FIRST_WEIGHT = 5.0  # only the first box is known to be right
_TAPER = 2.5  # cells

# Outer cells show more background, so they count for less, and the corners not at all.
_OFFSETS = np.arange(GRID) - (GRID - 1) / 2
_RADII = np.hypot(_OFFSETS, _OFFSETS[:, None]).repeat(NODES)
_USED = np.flatnonzero(_RADII < GRID / 2)
_SHARES = np.exp(-0.5 * (_RADII[_USED] / _TAPER) ** 2).astype(np.float32)


class Template:
    def __init__(self, memory: float, rng: np.random.Generator) -> None:
        forgetting = 1 - 1 / (memory * _LESSON_ROWS)
        self._readout, self._rng = OnlineRidge(len(_USED) + 1, 1, _ALPHA, forgetting), rng
        self._weights, self._bias = np.zeros((GRID, GRID * NODES), np.float32), 0.0

    def scores(self, cells: Floats) -> Floats:
        """Of each window. Its cells' nodes serve all the windows that hold them."""
        lines = sliding_window_view(cells.reshape(len(cells), -1), self._weights.shape)[:, ::NODES]
        return np.asarray(np.einsum("ijkl,kl->ij", lines, self._weights) + self._bias)

    def learn(
        self, cells: Floats, place: Pair, scores: Floats | None, more: Floats, label: float
    ) -> None:
        """The target is ``place`` cells off the middle; the windows of ``more`` all get ``label``.

        The first update has no ``scores``, and takes every window.
        """
        distances = np.hypot(STEPS - place[0], STEPS[:, None] - place[1]).ravel()
        near, ring = np.flatnonzero(distances <= _NEAR), np.flatnonzero(distances > _NEAR)
        if scores is not None:
            odds = 1 / distances[ring]
            drawn = self._rng.choice(ring, _DRAWN, False, odds / odds.sum())
            ring = np.concatenate([ring[np.argsort(-scores.ravel()[ring])[:_HARDEST]], drawn])
        picked = np.concatenate([near, ring])
        windows = sliding_window_view(cells, (GRID, GRID, NODES))[:, :, 0]
        rows = np.concatenate([windows[np.divmod(picked, len(STEPS))], more])
        inputs = np.ones((len(rows), len(_USED) + 1), np.float32)
        inputs[:, :-1] = rows.reshape(len(rows), -1)[:, _USED] * _SHARES
        labels = np.append(np.exp(-0.5 * (distances[picked] / _SPREAD) ** 2), [label] * len(more))
        self._readout.update(inputs, labels, _FIRST_WEIGHT if scores is None else None)
        solution = self._readout.x[:, 0]
        self._weights.flat[_USED], self._bias = solution[:-1] * _SHARES, float(solution[-1])


def peak(three: NDArray[Any]) -> float:
    """Where a parabola through scores at -1, 0 and 1 is highest, within that range."""
    before, middle, after = three.tolist()
    bend = 2 * middle - before - after
    return float(
        min(max((after - before) / (2 * bend), -1), 1) if bend > 0 else np.sign(after - before)
    )
