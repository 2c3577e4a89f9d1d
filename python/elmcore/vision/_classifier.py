"""A deep network for images that learns without back-propagation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _elmcore as core
from .._backends import on_device
from .._data import checks
from .._data.blocks import Matrix
from .._data.class_weights import ClassWeight
from .._data.derived import DerivedRows, Move
from .._estimators import merging, online, random_layer
from .._estimators.chunks import Chunk
from .._estimators.network import Classifier, Job
from .._model.chain import Chain
from .._model.warm_start import WarmStart
from ._copies import all_moves, moves_of, with_copies
from ._design import Size, are_layers, layers_for, nodes_for, size_for
from ._fields import LocalReceptiveFields
from ._front import Front, in_pieces
from ._stacks import Shape, as_rows, shape_of
from ._trials import LEAST_IMAGES, Trials

_SAMPLE_IMAGES, _IMAGES_FOR_EACH_COMPONENT = 2000, 6
_STREAM_IMAGES = 8000  # a first chunk is sized as if at least so many were to come
# The variance of rounding a sine to a byte. A smaller penalty for each row would rule out the
# iterative solver, and with it the hinge loss.
_BYTE_NOISE = 6e-6


class _HeadStart(WarmStart):
    """Hands on only the normal equations, since the rows that it may hold are not images."""

    def arrays(self, with_rows: bool = True) -> dict[str, Any] | None:
        return super().arrays(with_rows=False)


class ImageClassifier(Classifier):
    """A convolutional image classifier that is trained without back-propagation.

    Each convolutional layer learns its filters by k-means on patches of its input, without the
    labels. The leading principal components of the last layer feed an extreme learning machine: a
    layer of random hidden nodes, whose output weights are solved for.

    ``X`` has the shape (n_samples, height, width) or (n_samples, height, width, channels), or one
    flat row for each image. The pixels may be of any numeric type and range.

    Parameters
    ----------
    size : {"small", "medium", "large"}, default="medium"
        Sets the scale of the parameters that are left at ``"auto"``. A small model is the fastest
        to fit and to predict, and a large one is the most accurate.
    layers : sequence of int, sequence of LocalReceptiveFields or "auto", default="auto"
        The number of filters in each convolutional layer, or the layers themselves, whose own
        ``random_state`` and ``dtype`` are ignored. ``"auto"`` takes two layers.
    n_components : int or "auto", default="auto"
        The number of principal components that feed the hidden layer.
    n_hidden : int or "auto", default="auto"
        The number of hidden nodes. ``"auto"`` takes more nodes for more images.
    mirror : bool or "auto", default="auto"
        Whether to also train on each image flipped left to right. ``"auto"`` does so if a quick
        trial classifies flipped images as well as the originals. That is usually true of
        photographs, and not of text.
    shifts : int, sequence of int or "auto", default="auto"
        Distances in pixels by which to shift the training images. Each distance adds four copies of
        an image: up, down, left and right. ``"auto"`` takes one distance if there are few images,
        and ``()`` takes none.
    alpha : float or "auto", default="auto"
        The ridge penalty on the output weights, as in scikit-learn's ``Ridge``. Larger values
        regularise more. The ELM literature calls it ``1/C``. ``"auto"`` chooses it by the
        leave-one-out error.
    gain : float or "auto", default="auto"
        The scale of the random weights, given as the standard deviation of a node's input ``x·w``.
        A small gain gives a smooth model, and a large one can fit finer detail. ``"auto"`` chooses
        it by the leave-one-out error.
    image_shape : tuple or None, default=None
        The (height, width) or (height, width, channels) of images that are passed as flat rows. One
        entry may be -1, to be inferred. With None, a flat row is taken for a square grey image.
    resumable : bool or "auto", default="auto"
        Whether ``partial_fit`` can continue from ``fit``. With ``"auto"`` it can, unless the model
        has been saved or pickled in between. With True it can even then, and the file grows by
        ``n_hidden² / 2`` numbers. With False it cannot, which saves that memory.
    class_weight : dict, list of dict, "balanced" or None, default=None
        Weights of the classes, as ``{label: weight}``, which multiply ``sample_weight``.
        ``"balanced"`` gives every class the same total weight. For multilabel data, pass a list
        with a dict for each label.
    device : str or torch.device, default="cpu"
        Where ``fit`` does its heavy work. ``"cuda"`` or ``"cuda:1"`` names a GPU, and needs the
        ``[gpu]`` extra. The fitted model always runs on the CPU.
    dtype : {"float32", "float64"}, default="float32"
        The precision of the model, whatever the type of the images. Large fits are several times
        slower in float64. The filters and components are learned in float32 either way.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the random numbers. Pass an int to get the same model from every fit.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted. For multilabel data, the indices of the label columns.
    layers_ : list of LocalReceptiveFields
        The fitted convolutional layers. Each transforms the output of the one before.
    n_components_ : int
        The number of principal components.
    n_hidden_ : int
        The number of random hidden nodes.
    mirror_ : bool
        Whether flipped images were learned too.
    shifts_ : tuple of int
        The distances by which training images were shifted.
    alpha_ : float
        The ridge penalty that was used.
    gain_ : float
        The gain that was used.
    loss_ : {"squared", "hinge"}
        The loss that the output weights minimise.
    image_shape_ : tuple of int
        The height, width and channels of the input images.
    n_linear_ : int
        Always 0, as this model has no linear path.
    column_kinds_ : list of str
        ``"number"`` for each value of an image.
    weights_ : list of (str, dict)
        A copy of the whole model as a list of steps, each with its kind and its arrays.
    n_features_in_ : int
        The number of values in an image.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names. It exists only if the images came as rows of a table with such names.

    References
    ----------
    A. Coates and A. Ng, "Learning feature representations with k-means", 2012.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from elmcore.vision import ImageClassifier
    >>> digits = load_digits()
    >>> model = ImageClassifier("small", random_state=0)
    >>> model.fit(digits.images[10:210], digits.target[10:210]).predict(digits.images[:2])
    array([0, 1])
    """

    __module__ = "elmcore.vision"
    _FITTED = frozenset(
        {"image_shape_", "layers_", "n_components_", "mirror_", "shifts_"}
        | {"n_hidden_", "alpha_", "gain_"}
    )
    missing = "error"
    size: str
    layers: Sequence[int] | Sequence[LocalReceptiveFields] | str
    n_components: int | str
    n_hidden: int | str
    mirror: bool | str
    shifts: int | Sequence[int] | str
    alpha: float | str
    gain: float | str
    image_shape: tuple[int, ...] | None
    image_shape_: Shape

    def __init__(
        self,
        size: str = "medium",
        *,
        layers: Sequence[int] | Sequence[LocalReceptiveFields] | str = "auto",
        n_components: int | str = "auto",
        n_hidden: int | str = "auto",
        mirror: bool | str = "auto",
        shifts: int | Sequence[int] | str = "auto",
        alpha: float | str = "auto",
        gain: float | str = "auto",
        image_shape: tuple[int, ...] | None = None,
        resumable: bool | str = "auto",
        class_weight: ClassWeight = None,
        device: Any = "cpu",
        dtype: DTypeLike | None = "float32",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, least_images: int = 0) -> None:
        rows, own = as_rows(X, None)
        if len(own) == 3 and own[0] <= 4 < 8 <= min(own[1:]) and self.image_shape is None:
            raise ValueError(
                f"X has images of shape {own}, whose channels seem to come first; pass "
                "numpy.moveaxis(X, 1, -1), or confirm the shape with image_shape"
            )
        with self._fitting(rows, y, sample_weight, groups) as (model, job):
            if model._reader.columns is not None:
                raise ValueError("X holds text or dates, but ImageClassifier takes only numbers")
            model.image_shape_ = shape_of(own or job.x.shape[1:], self.image_shape)
            model._train(job, least_images)

    def _train(self, job: Job, least_images: int = 0) -> None:
        options = self._head_options()
        core.check_readout(len(job.x), options["nodes"] or 1, job.dtype)
        size = size_for(self.size, self.image_shape_)
        self.layers_ = layers_for(self.layers, self.image_shape_, size)
        components = checks.auto_or(checks.count, "n_components", self.n_components)
        mirror = checks.auto_or(checks.flag, "mirror", self.mirror)
        if not checks.is_auto(self.shifts):
            moves_of(self.shifts, self.image_shape_)

        front = Front(
            self.image_shape_, job.dtype, np.random.default_rng(options["seed"]), self.device
        )
        images = max(
            self._learn_front(front, job, components or size.components, mirror), least_images
        )
        self.shifts_ = self._shifts_for(images * (1 + self.mirror_), size)
        moves = self._moves()
        options["nodes"] = options["nodes"] or nodes_for(images * len(moves), size)
        codes = on_device(front.table(job.x, moves, job.progress), self.device)
        job = with_copies(job, codes, len(moves))
        weight = len(job.x) if job.weights is None else float(job.weights.sum())
        options["least_alpha"] = _BYTE_NOISE * weight
        head = random_layer.trained_network(job, options, job.dtype)

        self._keep_trained(head)
        alone, kept = self._chain, head["warm_start"]
        self._chain = Chain(core.Chain(front.steps + alone.native.steps(), alone.native.dtype))
        self._warm_start, self._profile = kept and _HeadStart(alone, kept), None
        online.fix(self, "mirror", "shifts")
        self.n_hidden_, self.alpha_, self.gain_ = head["nodes"], head["alpha"], head["gain"]
        self.loss_ = "hinge" if head["hinge"] else "squared"

    def _head_options(self) -> dict[str, Any]:
        return {
            "encoder_widths": [],
            "nodes": checks.auto_or(checks.count, "n_hidden", self.n_hidden),
            "activation": "sine",
            "scaling": "common",
            "gain": checks.auto_or(checks.gain, "gain", self.gain),
            "alpha": checks.auto_or(checks.number, "alpha", self.alpha),
            "resumable": online.keeps_warm_start(self),
            "seed": self._seed(),
        }

    def _learn_front(self, front: Front, job: Job, components: int, mirror: bool | None) -> int:
        """Returns the number of distinct images."""
        report = job.progress or (lambda stage, fraction: None)
        report("filters", 0)
        most = max(_SAMPLE_IMAGES, _IMAGES_FOR_EACH_COMPONENT * components)
        drawn, images = core.draw_rows(job.x, job.weights, most)
        drawn = front.rng.permutation(drawn).tolist()
        trials = None
        if len(drawn) >= LEAST_IMAGES:
            trials = Trials(core.pick_rows(job.y, drawn, np.dtype(np.float64)), job.classes)
        # A grey patch's mean is mostly lighting, which may well differ in the images to come.
        blind = trials is not None and self.image_shape_[2] < 3 and not are_layers(self.layers)
        if blind:
            self.layers_[0].set_params(brightness=False)
        components = min(components, len(drawn))
        codes = front.learn(self.layers_, components, job.x, drawn)
        pieces = (each.reshape(-1, *front.shape) for each in in_pieces(job.x, drawn))
        if blind and trials and trials.needs_brightness(codes, pieces):
            self.layers_[0].set_params(brightness=True)
            codes = front.learn(self.layers_, components, job.x, drawn)
        if trials and mirror is None:
            mirrored = front.codes_of(job.x, drawn[: trials.judges], mirrored=True)
            mirror = trials.is_symmetric(codes, mirrored)
        self.n_components_ = codes.shape[1]
        self.mirror_ = bool(mirror) and self.image_shape_[1] > 1
        report("filters", 1)
        return images

    def _shifts_for(self, rows: int, size: Size) -> tuple[int, ...]:
        if not checks.is_auto(self.shifts):
            return tuple(sorted(set(np.ravel(self.shifts).tolist())))
        side = min(self.image_shape_[:2])
        return (max(round(side / 32), 1),) if 5 * rows <= size.rows and side >= 8 else ()

    def _moves(self) -> list[Move]:
        return all_moves(self.shifts_, self.mirror_, self.image_shape_)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn more images.

        Only the output weights are updated. The filters and the hidden layer stay as ``fit`` made
        them. Without an earlier ``fit`` they come from the first chunk, which should then have at
        least a thousand images.

        If this raises or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width) or (n_samples, height, width, channels)
            The images. They may also be flattened to one row each.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            The labels. New classes may appear at any time. Multilabel data must keep its columns.
        classes : array-like, default=None
            Labels to list in ``classes_`` even though no image has them yet.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. A weight of 2 counts a row twice, and 0 leaves it out.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        online.refuse_balancing(self)
        with online.lock_of(self), self._replacement(fitted=self._is_fitted()) as model:
            if not model._is_fitted():
                model._fit(X, y, sample_weight, None, _STREAM_IMAGES)
                online.go_on_from_first_chunk(model, classes)
                return self
            online.resume(model)
            online.learn(model, model._later_chunk(X, y, sample_weight, classes))
        return self

    empty_copy, merge, remove = merging.empty_copy, merging.merge, merging.remove

    def _later_chunk(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Chunk:
        rows, moves = as_rows(X, self.image_shape_)[0], self._moves()
        chunk = super()._later_chunk(rows, y, sample_weight, classes)
        x = DerivedRows(chunk.x, self.image_shape_, moves, None)
        return replace(with_copies(chunk, x, len(moves)), groups=None)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        raise AttributeError("ImageClassifier has no feature_importances_")

    def _features(self, X: Any, *, fitting: bool) -> Matrix:
        return super()._features(as_rows(X, self.image_shape_)[0], fitting=fitting)

    def _try_out(self, room: int) -> None:
        super()._try_out(room)
        if math.prod(self.image_shape_) != self.n_features_in_ or not self._moves():
            raise ValueError("the images do not fit the model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
