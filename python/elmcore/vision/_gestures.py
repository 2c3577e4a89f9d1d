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
    """One grey image of a clip, from 0 where nothing moved to 1 where most did.

    It fuses the absolute differences of evenly spaced frames from the first. Later frames count
    for more, so the direction of a movement leaves a trace.

    Parameters
    ----------
    clip : array of shape (frames, height, width[, channels]), or a sequence of images
    size : (height, width), default=(60, 80)
    n_frames : int, default=10
    crop : bool, default=False
        Keep only the rectangle in which something moved, so that its place does not matter.

    Examples
    --------
    >>> dot = np.eye(4).reshape(4, 1, 4)  # moves to the right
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
    """A classifier of the :func:`motion_image` of each clip, and on shifted copies of that.

    ``X`` is a sequence of clips from a fixed camera, of any lengths and sizes.

    Parameters
    ----------
    estimator : estimator or Pipeline, optional
        What :class:`ShiftAugmented` takes. By default an :class:`ImageClassifier`.
    size, n_frames, crop
        Those of :func:`motion_image`.
    shifts : int or sequence of int, default=(3, 5)
        That of :class:`ShiftAugmented`.
    random_state : int, RandomState or Generator, optional

    Attributes
    ----------
    estimator_ : ShiftAugmented
    classes_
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
