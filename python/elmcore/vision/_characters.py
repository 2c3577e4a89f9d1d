"""Handwritten characters, in the codes of the SDAE-DPELM paper."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data import checks
from ._classifier import ImageClassifier
from ._images import Grey, grey, opencv, resized, size_of
from ._prepared import PreparingClassifier
from ._wrapping import seeded, with_shape

# Steps down and right from the pixel: around the left triangle, across, around the right, back.
_PATH = ((0, 0), (-1, -1), (1, -1), (0, 0), (0, 1), (-1, 2), (1, 2), (0, 1), (0, 0))
_FAINT = 0.2  # of the strongest ink; less is taken for the paper's grain
_MARGIN = 0.1
_BLUR = 0.03  # of the side
_LEVELS = 64


def local_graph_structure(image: Any) -> NDArray[np.uint8]:
    """The LGS code of each pixel of an image.

    A path of eight edges leads from the pixel through five neighbours and back. Each edge gives a
    bit, the first the highest, which is 1 unless the edge leads to a darker pixel. The border is
    repeated.

    References
    ----------
    E. Abusham and H. Bashir, "Face recognition using local graph structure (LGS)", 2011.

    Examples
    --------
    >>> codes = local_graph_structure([[9, 0, 0, 7], [0, 5, 6, 0], [1, 0, 0, 8]])
    >>> f"{codes[1, 1]:08b}"
    '10111100'
    """
    pixels = grey("image", image)
    height, width = pixels.shape
    padded = np.pad(pixels, ((1, 1), (1, 2)), "edge")
    stops = [padded[1 + down :, 1 + right :][:height, :width] for down, right in _PATH]
    codes = np.zeros(pixels.shape, np.uint8)
    for here, there in pairwise(stops):
        codes <<= 1
        codes |= there >= here
    return codes


def _ink(pixels: Grey) -> Grey:
    """From 0 on the paper, whose shade is that of the border, to 1."""
    paper = np.median(np.concatenate([*pixels[[0, -1]], *pixels[:, [0, -1]].T]))
    ink = np.abs(pixels - paper)
    return np.asarray(np.maximum(ink / (ink.max() or 1) - _FAINT, 0) / (1 - _FAINT), np.float32)


def _centred(ink: Grey) -> Grey:
    """A square around the strokes, with a margin."""
    if not ink.any():
        return ink
    rows, columns = np.nonzero(ink)
    ink = ink[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    side = round(max(ink.shape) * (1 + 2 * _MARGIN))
    return np.pad(ink, [((side - size) // 2, (side - size + 1) // 2) for size in ink.shape])


class CharacterClassifier(PreparingClassifier):
    """A classifier of the :func:`local_graph_structure` of each image.

    ``X`` is a sequence of images of any sizes, each of one character, dark on light or the reverse.
    The strokes are smoothed first, so that the codes follow their shape and not the paper's grain.

    Parameters
    ----------
    estimator : classifier or Pipeline, optional
        By default an :class:`ImageClassifier`. The paper has ``SDAEDPELMClassifier((800,))``.
    size : (height, width), default=(32, 32)
        The images are scaled to this. The paper has (52, 52), which suits denser characters.
    crop : bool, default=True
        Cut each image to a square around its strokes first.
    random_state : int, RandomState or Generator, optional

    Attributes
    ----------
    estimator_, classes_
    """

    __module__ = "elmcore.vision"
    estimator: Any
    size: tuple[int, int]
    crop: bool
    _samples = "images"

    def __init__(
        self,
        estimator: Any = None,
        *,
        size: tuple[int, int] = (32, 32),
        crop: bool = True,
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    def _checked_preparation(self) -> dict[str, Any]:
        return {"size": size_of("size", self.size), "crop": checks.flag("crop", self.crop)}

    def _prepare(self, name: str, sample: Any) -> Grey:
        ink, size = _ink(grey(name, sample)), self._preparation["size"]
        ink = resized(_centred(ink) if self._preparation["crop"] else ink, size)
        ink = opencv().GaussianBlur(ink, (0, 0), _BLUR * max(size))
        codes = local_graph_structure(np.round(ink / (ink.max() or 1) * _LEVELS))
        return np.asarray((255 - codes) / 255, np.float32)  # blank paper is 0

    def _new_estimator(self) -> Any:
        default = ImageClassifier(mirror=False, resumable=False)
        inner = seeded(default if self.estimator is None else self.estimator, self)
        return with_shape(inner, self._preparation["size"])
