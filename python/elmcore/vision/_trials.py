"""Quick linear fits on a sample of images, which decide on mirroring and on brightness."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core
from ..solvers import ridge
from ._filter_bank import tents
from ._filter_learning import standardised

LEAST_IMAGES = 120
_MARGIN = 0.1  # of the loss; a smaller difference is taken for none
_CELLS = 4  # of brightness, along each side


def _regions(images: NDArray[Any]) -> NDArray[np.float64]:
    down, across = (tents(side, -(-side // _CELLS)) for side in images.shape[1:3])
    lines = np.einsum("py,nyxc->npxc", down, images)
    return np.reshape(np.einsum("qx,npxc->npqc", across, lines), (len(images), -1))


class Trials:
    """Trains on the last three quarters of the sample, and validates on the first."""

    def __init__(self, y: NDArray[Any], classes: int) -> None:
        """``y`` is coded as for the core."""
        targets, self.judges = y if classes == core.SIGNS else y == np.unique(y), len(y) // 4
        self._targets = targets - targets[self.judges :].mean(axis=0)

    def _losses(self, codes: NDArray[Any], *others: NDArray[Any]) -> list[float]:
        """The validation loss of ``codes``, and of other features of the same images."""
        held, centre = self.judges, codes[self.judges :].mean(axis=0)
        known = codes[held:] - centre
        alpha = float(np.square(known).mean()) * known.shape[1] + 1e-12
        weights = ridge(known, self._targets[held:].astype(known.dtype), alpha)
        # Not by BLAS, whose threads would go on spinning beside ours.
        scores = (np.einsum("ij,jk", each - centre, weights) for each in (codes[:held], *others))
        return [float(np.square(each - self._targets[:held]).sum()) for each in scores]

    def is_symmetric(self, codes: NDArray[Any], mirrored: NDArray[Any]) -> bool:
        """Whether mirrored validation images are classified about as well as the originals."""
        plain, flipped = self._losses(codes, mirrored)
        gain = float(np.square(self._targets[: self.judges]).sum()) - plain
        return gain > 0 and flipped - plain < _MARGIN * min(gain, plain)

    def needs_brightness(self, codes: NDArray[Any], images: Iterable[NDArray[Any]]) -> bool:
        """Whether the brightness of a few regions tells much that the codes do not.

        The images come in pieces.
        """
        cells = standardised(np.concatenate([*map(_regions, images)]))[0]
        cells *= np.sqrt(codes.var(axis=0).sum() / cells.shape[1]) or 1
        both = np.hstack([codes, cells.astype(codes.dtype)])
        return self._losses(both)[0] < (1 - _MARGIN) * self._losses(codes)[0]
