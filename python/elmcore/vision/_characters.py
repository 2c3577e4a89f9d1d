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
    """Compute the local graph structure (LGS) code of each pixel, a descriptor of texture.

    A path of eight edges leads from the pixel through five neighbours and back. Each edge gives one
    bit, starting with the most significant. The bit is 0 if the edge leads to a darker pixel, and 1
    otherwise. The border of the image is repeated.

    Parameters
    ----------
    image : array-like of shape (height, width) or (height, width, channels)
        The image. Colour is converted to grey.

    Returns
    -------
    codes : ndarray of shape (height, width)
        The 8-bit code of each pixel.

    References
    ----------
    E. Abusham and H. Bashir, "Face recognition using local graph structure (LGS)", 2011.

    Examples
    --------
    >>> from elmcore.vision import local_graph_structure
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
    """A classifier of handwritten characters.

    ``X`` is a sequence of images of any sizes. Each shows one character, dark on light or light on
    dark. The strokes are smoothed, so that the grain of the paper does not matter, and
    ``estimator`` is trained on their :func:`local_graph_structure` codes.

    Parameters
    ----------
    estimator : classifier, Pipeline or None, default=None
        The classifier of the codes. None means an :class:`ImageClassifier`. The SDAE-DPELM paper
        uses ``SDAEDPELMClassifier((800,))``.
    size : (height, width), default=(32, 32)
        The size to which images are scaled. The paper uses (52, 52), which suits characters with
        more strokes.
    crop : bool, default=True
        Whether to first crop each image to a square around its strokes.
    random_state : int, RandomState, Generator or None, default=None
        Seeds those parts of ``estimator`` that have no seed of their own.

    Attributes
    ----------
    estimator_ : classifier or Pipeline
        The fitted clone of ``estimator``.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.

    Examples
    --------
    >>> import numpy as np
    >>> from elmcore.vision import CharacterClassifier
    >>> slash = [np.eye(side)[::-1] for side in range(10, 16)]
    >>> backslash = [np.eye(side) for side in range(10, 16)]
    >>> model = CharacterClassifier(size=(12, 12), random_state=0)
    >>> model = model.fit(slash + backslash, ["slash"] * 6 + ["backslash"] * 6)
    >>> model.predict([np.eye(20)]).tolist()
    ['backslash']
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
