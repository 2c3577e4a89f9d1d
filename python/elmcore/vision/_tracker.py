"""Tracking one target, as in the H-ELM paper."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from .._data import checks
from .._estimators.base import seed_of
from ._appearance import Encoder, Floats, Pair, Surroundings
from ._images import Image, checked
from ._template import GRID, REACH, STEPS, Template, peak

Box: TypeAlias = tuple[float, float, float, float]

_CONTEXT = 1.25  # the window's side over the target's
_SEARCHED = GRID + 2 * REACH
_PRIOR = 1 - 0.4 * np.hypot(STEPS, STEPS[:, None]) / REACH  # a short move is more likely
_LOST, _SURE = 0.15, 0.5  # confidences
_SURE_FRAMES = 2  # between lessons, which take most of the time
_SCALE_STEP, _SCALE_RATE, _NOTABLE_ZOOM = 1.12, 0.6, 0.01
_WRONG_SCALE, _WRONG_SCALE_LABEL = 1.185, 0.53
_LEAST_SIDE, _MOST_FRAMES = 4, 4  # a side shrinks to so many pixels, and grows to so many frames


class Tracker:
    """Follow one object through the frames of a video, and learn its appearance on the way.

    An autoencoder trained on the first frame gives the features. An online ELM scores the windows
    around the last position. It then learns the windows near the best one as positives, and those
    in a ring around it as negatives.

    Parameters
    ----------
    memory : float, default=50
        The number of updates after which an old update's weight has fallen to 1/e. The tracker
        updates on every second frame, and on every frame while its confidence is low.
    track_scale : bool, default=True
        Whether the box may grow and shrink. It always keeps its aspect ratio.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the random numbers. Pass an int to get the same model from every fit.

    Attributes
    ----------
    confidence : float
        The confidence in the last frame, from 0 to 1. It is not a probability. Below 0.15 the
        object counts as lost: the box stays where it was, and nothing is learned until the object
        reappears nearby.

    Examples
    --------
    >>> import numpy as np
    >>> from elmcore.vision import Tracker
    >>> frame = np.zeros((80, 80))
    >>> frame[30:50, 30:50] = np.random.default_rng(0).random((5, 5)).repeat(4, 0).repeat(4, 1)
    >>> tracker = Tracker(random_state=0)
    >>> tracker.init(frame, (30, 30, 20, 20))
    >>> x, y, width, height = tracker.update(np.roll(frame, 6, axis=1))  # 6 pixels to the right
    >>> round(x), round(y)
    (36, 30)
    """

    def __init__(
        self, *, memory: float = 50, track_scale: bool = True, random_state: Any = None
    ) -> None:
        self.memory, self.track_scale, self.random_state = memory, track_scale, random_state
        self._target: _Target | None = None

    @property
    def confidence(self) -> float:
        return 0.0 if self._target is None else self._target.confidence

    def init(self, frame: Any, box: Any) -> None:
        """Start to track an object, and forget any earlier one.

        Parameters
        ----------
        frame : array-like of shape (height, width) or (height, width, channels)
            The first frame.
        box : (x, y, width, height)
            A tight box around the object, in pixels. The top left corner of the frame is (0, 0).
        """
        if checks.positive("memory", self.memory) < 1:
            raise ValueError(f"memory must be at least 1; got {self.memory!r}")
        scales, image = checks.flag("track_scale", self.track_scale), checked("frame", frame)
        corner, size = _corner_and_size(box, np.array(image.shape[1::-1]))
        rng = np.random.default_rng(seed_of(self.random_state))
        self._target = _Target(
            image, corner + size / 2, size, Template(self.memory, rng), scales, rng
        )

    def update(self, frame: Any) -> Box:
        """Find the object in the next frame.

        Parameters
        ----------
        frame : array-like of shape (height, width) or (height, width, channels)
            The next frame, which must have the shape of the first.

        Returns
        -------
        box : (x, y, width, height)
            The object's box. It may reach past the border of the frame.
        """
        target = self._target
        if target is None:
            raise ValueError("the tracker has no target; call init(frame, box) first")
        image = checked("frame", frame)
        if image.shape != target.frame_shape:
            raise ValueError(
                f"frame has shape {image.shape}, but the first frame had {target.frame_shape}"
            )
        target.follow(image)
        (x, y), (width, height) = (target.centre - target.size / 2).tolist(), target.size.tolist()
        return x, y, width, height


def _corner_and_size(box: Any, frame_size: Pair) -> tuple[Pair, Pair]:
    numbers = checks.numeric("box", box).astype(np.float64)
    if numbers.shape != (4,) or not np.isfinite(numbers).all():
        raise ValueError(f"box must be four finite numbers: x, y, width and height; got {box!r}")
    corner, size = numbers[:2], numbers[2:]
    if size.min() < 1:
        raise ValueError(f"box must have a width and a height of at least 1 pixel; got {box!r}")
    frame = "the frame of {} × {} pixels".format(*frame_size)
    if (corner >= frame_size).any() or (corner + size <= 0).any():
        raise ValueError(f"box {box!r} lies outside {frame}")
    if (size > _MOST_FRAMES * frame_size).any():
        raise ValueError(f"box {box!r} is over {_MOST_FRAMES} times as long as {frame}")
    return corner, size


class _Target:
    def __init__(
        self,
        image: Image,
        centre: Pair,
        size: Pair,
        template: Template,
        scales: bool,
        rng: np.random.Generator,
    ) -> None:
        self.frame_shape, self.centre, self.size, self.confidence = image.shape, centre, size, 1.0
        self._template, self._scales, self._idle_frames = template, scales, 0
        around, view = self._look(image)
        self._encoder = Encoder(view, rng)
        self._learn(around, self._encoder([view])[0], np.zeros(2), None)

    def follow(self, image: Image) -> None:
        around, view = self._look(image)
        cells = self._encoder([view])[0]
        scores = self._template.scores(cells)
        row, column = np.unravel_index((scores * _PRIOR).argmax(), scores.shape)
        self.confidence = float(np.clip(scores[row, column], 0, 1))
        if self.confidence < _LOST:
            return
        near = np.pad(scores, 1, "reflect")[row : row + 3, column : column + 3]
        place = np.array([column + peak(near[1]), row + peak(near[:, 1])]) - REACH
        self.centre = np.clip(self.centre + place * self._cell(), 0, image.shape[1::-1])
        self._idle_frames += 1
        if self._idle_frames >= _SURE_FRAMES or self.confidence < _SURE:
            if self._scales and abs(self._rescale(around) - 1) > _NOTABLE_ZOOM:
                # An update from the old view would teach that the old size was right.
                view = around.view(self.centre, self._cell(), _SEARCHED)
                cells, place = self._encoder([view])[0], np.zeros(2)
                scores = self._template.scores(cells)
            self._learn(around, cells, place, scores)

    def _cell(self) -> Pair:
        return self.size * _CONTEXT / GRID

    def _look(self, image: Image) -> tuple[Surroundings, Floats]:
        around = Surroundings(image, self.centre, self._cell(), _SEARCHED)
        return around, around.view(self.centre, self._cell(), _SEARCHED)

    def _windows(self, around: Surroundings, *zooms: float) -> Floats:
        return self._encoder(
            [around.view(self.centre, self._cell() * each, GRID) for each in zooms]
        )

    def _rescale(self, around: Surroundings) -> float:
        windows = self._windows(around, 1 / _SCALE_STEP, 1, _SCALE_STEP)
        best = peak(np.ravel([self._template.scores(window) for window in windows]))
        least = min(_LEAST_SIDE / self.size.min(), 1)
        most = _MOST_FRAMES * np.min(self.frame_shape[1::-1] / self.size)
        zoom = float(np.clip(_SCALE_STEP ** (_SCALE_RATE * best), least, most))
        self.size = self.size * zoom
        return zoom

    def _learn(
        self, around: Surroundings, cells: Floats, place: Pair, scores: Floats | None
    ) -> None:
        wrong = self._windows(around, 1 / _WRONG_SCALE, _WRONG_SCALE)
        self._template.learn(cells, place, scores, wrong, _WRONG_SCALE_LABEL)
        self._idle_frames = 0
