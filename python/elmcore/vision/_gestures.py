"""Gestures, from the motion images of the H-ELM paper."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data import checks
from ._classifier import ImageClassifier
from ._images import Grey, each_of, grey, resized, size_of
from ._prepared import PreparingClassifier
from ._shifts import ShiftAugmented
from ._wrapping import seeded

_FAINT = 0.05  # of the strongest motion; cropping takes less for noise


def motion_image(
    clip: Any, size: tuple[int, int] = (60, 80), n_frames: int = 10, *, crop: bool = False
) -> Grey:
    """Summarise the movement in a video clip as one grey image.

    It adds up the absolute differences between the first frame and later ones. Later frames weigh
    more, so the image shows the direction of a movement.

    Parameters
    ----------
    clip : sequence of images, or array of shape (n, height, width) or (n, height, width, channels)
        The frames of the clip, at least two.
    size : (height, width), default=(60, 80)
        The size of the motion image.
    n_frames : int, default=10
        The number of evenly spaced frames that are taken from a clip.
    crop : bool, default=False
        Whether to keep only the rectangle in which something moved, so that the position of the
        movement does not matter.

    Returns
    -------
    image : ndarray of shape (height, width)
        From 0 where nothing moved to 1 where the most did.

    Examples
    --------
    >>> import numpy as np
    >>> from elmcore.vision import motion_image
    >>> dot = np.eye(4).reshape(4, 1, 4)  # four frames of a dot that moves to the right
    >>> motion_image(dot, size=(1, 4), n_frames=4).astype(float).round(2)
    array([[1.  , 0.17, 0.33, 0.5 ]])
    """
    return _motion_image("clip", clip, **_preparation(size, n_frames, crop))


def _preparation(size: Any, n_frames: Any, crop: Any) -> dict[str, Any]:
    if not 2 <= checks.count("n_frames", n_frames) <= 10_000:
        raise ValueError(f"n_frames must be from 2 to 10000; got {n_frames}")
    return {
        "size": size_of("size", size),
        "n_frames": int(n_frames),
        "crop": checks.flag("crop", crop),
    }


def _motion_image(name: str, clip: Any, size: tuple[int, int], n_frames: int, crop: bool) -> Grey:
    frames = list(each_of(name, clip, "frames"))
    if len(frames) < 2:
        raise ValueError(f"{name} has 1 frame, but motion needs at least 2")
    first = grey(*frames[0])
    fused = np.zeros_like(first)
    for order, number in enumerate(np.linspace(0, len(frames) - 1, n_frames).round().astype(int)):
        frame = grey(*frames[number])
        if frame.shape != first.shape:
            raise ValueError(
                f"{frames[number][0]} has {frame.shape} pixels, but the first has {first.shape}"
            )
        fused += order * np.abs(frame - first)
    if crop and fused.any():
        rows, columns = np.nonzero(fused > _FAINT * fused.max())
        fused = fused[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    fused = resized(fused, size)
    return np.asarray(fused / (fused.max() or 1), np.float32)


class GestureClassifier(PreparingClassifier):
    """A classifier of gestures in video clips.

    ``X`` is a sequence of clips from a fixed camera, of any lengths and sizes. Each clip is
    summarised by its :func:`motion_image`, and ``estimator`` is trained on those images and on
    shifted copies of them.

    Parameters
    ----------
    estimator : estimator, Pipeline or None, default=None
        The classifier of the motion images, of any kind that :class:`ShiftAugmented` takes. None
        means an :class:`ImageClassifier`.
    size : (height, width), default=(60, 80)
        The size of the motion image.
    n_frames : int, default=10
        The number of evenly spaced frames that are taken from a clip.
    crop : bool, default=False
        Whether to keep only the rectangle in which something moved, so that the position of the
        movement does not matter.
    shifts : int or sequence of int, default=(3, 5)
        Distances in pixels by which to shift the motion images for training. Each adds four copies:
        up, down, left and right.
    random_state : int, RandomState, Generator or None, default=None
        Seeds those parts of ``estimator`` that have no seed of their own.

    Attributes
    ----------
    estimator_ : ShiftAugmented
        The fitted model of the motion images.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.

    Examples
    --------
    >>> import numpy as np
    >>> from elmcore.vision import GestureClassifier
    >>> right = [np.eye(n)[:, None].repeat(n, axis=1) for n in range(8, 14)]  # a moving bar
    >>> left = [clip[::-1] for clip in right]
    >>> model = GestureClassifier(size=(8, 8), shifts=1, random_state=0)
    >>> model = model.fit(right[1:] + left[1:], ["right"] * 5 + ["left"] * 5)
    >>> model.predict([right[0], left[0]]).tolist()
    ['right', 'left']
    """

    __module__ = "elmcore.vision"
    estimator: Any
    size: tuple[int, int]
    n_frames: int
    crop: bool
    shifts: int | Sequence[int]
    _samples = "clips"

    def __init__(
        self,
        estimator: Any = None,
        *,
        size: tuple[int, int] = (60, 80),
        n_frames: int = 10,
        crop: bool = False,
        shifts: int | Sequence[int] = (3, 5),
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    def _checked_preparation(self) -> dict[str, Any]:
        return _preparation(self.size, self.n_frames, self.crop)

    def _prepare(self, name: str, sample: Any) -> Grey:
        return _motion_image(name, sample, **self._preparation)

    def _new_estimator(self) -> Any:
        default = ImageClassifier(mirror=False, shifts=(), resumable=False)
        inner = seeded(default if self.estimator is None else self.estimator, self)
        return ShiftAugmented(inner, self.shifts, image_shape=self._preparation["size"])
