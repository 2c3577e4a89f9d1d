"""Detection by sliding windows, as in the H-ELM paper."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._data import checks
from .._estimators.base import Wrapper
from . import _mining
from ._fields import LocalReceptiveFields
from ._images import Grey, grey, greys, resized, size_of
from ._windows import Boxes, Rows, equalised, slide, suppress
from ._wrapping import fields_and_helm, seeded, with_shape

_WINDOW_PIXELS = 1000
_SCALE_STEP = 1.2
_OVERHANG = 0.15  # of a window, past the image's border
_MOST_LEVEL_PIXELS = 2**27
_FIRST_NEGATIVES, _MINED_FROM, _MOST_MINED = 6000, 60_000, 4000
_HARD = -0.6  # negatives are trained towards -1


class Detections(NamedTuple):
    """The objects that :meth:`Detector.detect` found, from the highest score down.

    Attributes
    ----------
    boxes : ndarray of shape (n_objects, 4)
        The x, y, width and height of each object, in pixels. A box may reach past the border of the
        image.
    scores : ndarray of shape (n_objects,)
        The score of each object. A typical object scores about 1, and the background about -1.

    Examples
    --------
    >>> import numpy as np
    >>> from elmcore.vision import Detections
    >>> found = Detections(boxes=np.array([[20.0, 10.0, 12.0, 12.0]]), scores=np.array([0.9]))
    >>> found.boxes[found.scores > 0.5]
    array([[20., 10., 12., 12.]])
    """

    boxes: Boxes
    scores: NDArray[np.float64]


class Detector(Wrapper):
    """A sliding-window detector for objects of one kind and view, such as cars from the side.

    It converts an image to grey, and slides a window over it at several scales. Each window is
    normalised, histogram-equalised and scored by a classifier. Among overlapping windows, only the
    best is kept.

    Parameters
    ----------
    estimator : classifier, Pipeline or None, default=None
        The classifier of a window's flattened pixels, which must have ``decision_function``. None
        means :class:`LocalReceptiveFields` followed by an H-ELM.
    window : (height, width) or "auto", default="auto"
        The size to which windows are scaled. ``"auto"`` keeps the aspect ratio of the positives,
        with at most 1000 pixels.
    scales : sequence of float or "auto", default="auto"
        The object sizes to search for, relative to the size of the positives. ``"auto"`` goes from
        the size of ``window`` to that of the image, in steps of a factor of 1.2.
    stride : int, default=2
        The distance between windows, in the pixels of ``window``.
    threshold : float, default=0.0
        The lowest score that is reported.
    overlap : float, default=0.5
        A box is dropped if it overlaps a better one by more than this fraction of the smaller box.
    mining_rounds : int, default=2
        The rounds of hard negative mining. Each adds the background windows that score highest, and
        trains again.
    mirror : bool, default=True
        Whether to also train on the positives flipped left to right.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the random numbers. Pass an int to get the same model from every fit.

    Attributes
    ----------
    estimator_ : classifier or Pipeline
        The fitted clone of ``estimator``.
    window_ : (height, width)
        The size of the windows that ``estimator_`` sees.
    object_size_ : (height, width)
        The median size of the positives.
    n_negatives_ : list of int
        The number of background windows in each round of training.

    Examples
    --------
    >>> import numpy as np
    >>> from elmcore import ELMClassifier
    >>> from elmcore.vision import Detector
    >>> rng = np.random.default_rng(0)
    >>> square = np.pad(np.ones((6, 6)), 3)
    >>> positives, negatives = square + rng.random((50, 12, 12)), rng.random((5, 40, 40))
    >>> detector = Detector(ELMClassifier(100), scales=[1], mining_rounds=0, random_state=0)
    >>> scene = rng.random((40, 40))
    >>> scene[10:22, 20:32] += square
    >>> detector.fit(positives, negatives).detect(scene).boxes[0]
    array([20., 10., 12., 12.])
    """

    __module__ = "elmcore.vision"
    _FITTED = frozenset({"object_size_", "window_", "n_negatives_"})
    estimator: Any
    window: tuple[int, int] | str
    scales: Sequence[float] | str
    stride: int
    threshold: float
    overlap: float
    mining_rounds: int
    mirror: bool
    window_: tuple[int, int]
    object_size_: tuple[int, int]
    _prepares_input = True

    def __init__(
        self,
        estimator: Any = None,
        *,
        window: tuple[int, int] | str = "auto",
        scales: Sequence[float] | str = "auto",
        stride: int = 2,
        threshold: float = 0.0,
        overlap: float = 0.5,
        mining_rounds: int = 2,
        mirror: bool = True,
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    def fit(self, positives: Any, negatives: Any) -> Detector:
        """Train the detector.

        If this raises or is interrupted, the model stays as it was.

        Parameters
        ----------
        positives : sequence of images
            Crops that each show one object, all framed in the same way. Their sizes may differ.
        negatives : sequence of images
            Crops or whole scenes that do not show the object.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._search_options()
        none = self.mining_rounds == 0 and type(self.mining_rounds) is not bool
        rounds = 0 if none else checks.count("mining_rounds, unless 0,", self.mining_rounds)
        mirror = checks.flag("mirror", self.mirror)
        with self._replacement() as model:
            crops = model._choose_window(list(greys("positives", positives)))
            crops += [crop[:, ::-1] for crop in crops if mirror]
            backgrounds = [
                level
                for image in greys("negatives", negatives)
                for level in _mining.pyramid(model._level(image, 1), model.window_)
            ]
            model._train(crops, backgrounds, rounds)
        return self

    def _choose_window(self, crops: list[Grey]) -> list[Grey]:
        """Returns the crops at that size."""
        height, width = np.median([crop.shape for crop in crops], axis=0).round().astype(int)
        self.object_size_ = int(height), int(width)
        if checks.is_auto(self.window):
            zoom = min(math.sqrt(_WINDOW_PIXELS / (height * width)), 1)
            self.window_ = max(round(height * zoom), 1), max(round(width * zoom), 1)
        else:
            self.window_ = size_of("window", self.window)
        if min(self.window_) < 4:
            raise ValueError(
                f"positives of {self.object_size_} pixels give a window of {self.window_}, but it "
                "needs 4 each way; are they a sequence of images?"
            )
        return [resized(crop, self.window_) for crop in crops]

    def _train(self, crops: list[Grey], backgrounds: list[Grey], rounds: int) -> None:
        rng, template = np.random.default_rng(self._seed()), self._new_estimator()
        # A window lies up to half a stride off its object.
        padded = np.pad(crops, ((0, 0), (1, 1), (1, 1)), "edge")
        (height, width), places = self.window_, rng.integers(3, size=(len(crops), 2))
        jittered = [
            each[y : y + height, x : x + width] for each, (y, x) in zip(padded, places, strict=True)
        ]
        objects, varied = equalised(np.array(crops + jittered))
        if not varied.any():
            raise ValueError("positives are all blank")
        objects = objects[varied]
        if not any(equalised(image[None])[1][0] for image in backgrounds):
            raise ValueError("negatives are all blank")
        plain = [_mining.Scene(image, np.empty((0, 4))) for image in backgrounds]
        sources = plain, _mining.collages(crops, backgrounds, rng)

        def negatives(count: int, keep: Any = None) -> Rows:
            return np.concatenate(
                [_mining.sample(each, self.window_, count // 2, rng, keep) for each in sources]
            )

        rest, self.n_negatives_ = negatives(_FIRST_NEGATIVES), []
        for later_rounds in range(rounds, -1, -1):
            labels = np.repeat([1, 0], [len(objects), len(rest)])
            self.estimator_ = clone(template).fit(np.concatenate([objects, rest]), labels)
            self.n_negatives_.append(len(rest))
            if later_rounds == 0:
                break
            hard = negatives(_MINED_FROM, lambda rows: self._scores(rows) > _HARD)
            if len(hard) == 0:
                break
            rest = np.concatenate([rest, hard[np.argsort(-self._scores(hard))[:_MOST_MINED]]])

    def _new_estimator(self) -> Any:
        estimator = seeded(
            fields_and_helm(2000) if self.estimator is None else self.estimator, self
        )
        if not hasattr(estimator, "decision_function"):
            raise TypeError(f"estimator must have a decision_function; got {self.estimator!r}")
        if isinstance(estimator, Pipeline) and isinstance(estimator[0], LocalReceptiveFields):
            estimator[0].set_params(image_shape=self.window_)
        return with_shape(estimator, self.window_)

    def _scores(self, rows: Rows) -> NDArray[np.float64]:
        return np.asarray(self.estimator_.decision_function(rows), np.float64)

    def _try_out(self, room: int) -> None:
        """Checks the state without searching an image, since loading must not need OpenCV."""
        self._search_options()
        height, width = (checks.count("object_size_", side) for side in self.object_size_)
        if height * width > _MOST_LEVEL_PIXELS:
            raise ValueError("the objects are too large")
        self._scores(np.zeros((1, math.prod(size_of("window_", self.window_))), np.float32))

    def _search_options(self) -> tuple[list[float] | None, int, float, float]:
        scales = None
        if not checks.is_auto(self.scales):
            if np.ndim(np.asarray(self.scales, object)) != 1 or len(self.scales) == 0:
                raise ValueError(
                    f"scales must be 'auto' or a sequence such as [1]; got {self.scales!r}"
                )
            scales = [checks.positive("each of scales", each) for each in self.scales]
        if not isinstance(self.threshold, Real) or math.isnan(self.threshold):
            raise ValueError(f"threshold must be a number; got {self.threshold!r}")
        overlap = checks.number("overlap", self.overlap, below=1)
        return scales, checks.count("stride", self.stride), float(self.threshold), overlap

    def _level(self, image: Grey, scale: float) -> Grey:
        """The image at the size where an object of this scale fills the window."""
        sides = np.multiply(image.shape, self.window_) / self.object_size_ / max(scale, 1e-9)
        if sides.prod() > _MOST_LEVEL_PIXELS:
            raise ValueError(f"scales has {scale:g}, which enlarges the image past 2**27 pixels")
        height, width = np.maximum(sides.round(), 1).astype(int).tolist()
        return resized(image, (height, width))

    def _windows(self, image: Grey) -> Iterator[tuple[Boxes, Rows]]:
        scales, stride, *_ = self._search_options()
        if scales is None:
            least = min(np.divide(self.window_, self.object_size_).max(), 1)
            most = np.divide(image.shape, self.object_size_).min() / (1 - 2 * _OVERHANG)
            first, last = np.log([least, most]) / math.log(_SCALE_STEP)
            scales = [_SCALE_STEP**step for step in range(math.ceil(first), math.floor(last) + 1)]
        above, left = (round(_OVERHANG * side) for side in self.window_)
        for scale in scales:
            level = self._level(image, scale)
            zoom = np.tile(np.divide(image.shape, level.shape)[::-1], 2)
            padded = np.pad(level, ((above, above), (left, left)), "edge")
            for boxes, rows in slide(padded, self.window_, stride):
                yield (boxes - (left, above, 0, 0)) * zoom, rows

    def detect(self, image: Any) -> Detections:
        """Find the objects in an image.

        ``scales``, ``stride``, ``threshold`` and ``overlap`` may be changed between calls, without
        a new fit.

        Parameters
        ----------
        image : array-like of shape (height, width) or (height, width, channels)
            The image to search.

        Returns
        -------
        detections : Detections
            The pair of ``boxes`` and ``scores``.
        """
        model = self._snapshot()
        *_, threshold, overlap = model._search_options()
        found = [np.empty((0, 5))]
        for boxes, rows in model._windows(grey("image", image)):
            scores = model._scores(rows)
            found.append(np.column_stack([boxes, scores])[scores >= threshold])
        table = np.concatenate(found)
        table = table[suppress(table[:, :4], table[:, 4], overlap)]
        return Detections(table[:, :4].copy(), table[:, 4].copy())
