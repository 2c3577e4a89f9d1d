"""Classification and regression with a hidden layer and a readout: what all networks share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from .. import _elmcore as core
from .._backends import on_device
from .._data import checks
from .._data.blocks import Matrix, computed, in_one_order
from .._data.class_weights import ClassWeight
from .._data.labels import encode_more_labels
from .._data.targets import Targets
from .._model.chain import Chain
from .._model.program import Lowered
from .base import ChainEstimator, FromStream
from .chunks import is_lazy, read_chunk
from .importance import importances
from .inputs import Reader, column_kinds
from .progress import Progress, progress_bars


@dataclass(frozen=True)
class Job:
    """The checked arguments of a fit."""

    x: Matrix
    y: Matrix  # target values, or a column of class numbers
    classes: int  # 0 for regression, and core.SIGNS for several labels a row
    weights: NDArray[np.float64] | None
    dtype: np.dtype[Any]
    progress: Progress
    groups: NDArray[np.int64] | None


class Network(ChainEstimator):
    """The base of classifiers and regressors. It holds a Reader, Targets, and a chain or stream."""

    _FITTED = frozenset(
        {"_targets", "_warm_start", "_sharpness", "_noise", "_spread", "_intervals", "_profile"}
        | {"n_linear_", "loss_"}
    )
    dtype: DTypeLike | None
    verbose: bool
    class_weight: ClassWeight = None
    _task: ClassVar[str]
    _reader: Reader = Reader()
    column_kinds_ = column_kinds
    _targets: Targets
    _sharpness = FromStream[float]()
    # Not every model has these.
    _noise = FromStream[NDArray[np.float64] | None]()
    _intervals = FromStream[dict[str, NDArray[Any]] | None]()
    _spread: dict[str, Any] | None = None
    _profile: NDArray[np.float64] | None = None  # of the chain's input; see importance.py
    _takes_dask = False  # otherwise a Dask collection is computed whole
    _opens_stream = False  # if so, classes and categories may appear after the first rows
    # With metadata routing, groups reach fit only after set_fit_request(groups=True).
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": False}

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | str | None = None,
    ) -> Self:
        """Train the model.

        If this raises or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training data. It may be a dense or sparse matrix of any scale, or a pandas, polars
            or Arrow table with text, dates and missing values. HDF5, Zarr and memory-mapped arrays
            are read block by block. ELM and H-ELM fit a Dask collection on its workers. A tensor on
            the model's ``device`` stays there. ``ImageClassifier`` takes an array of images
            instead.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The class labels or the targets. For multilabel classification, pass a column of 0 and 1
            for each label.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. A weight of 2 counts a row twice, and 0 leaves it out.
        groups : array-like of shape (n_samples,) or "time", default=None
            The subject, session or site that each row comes from, if the model is to predict for
            new ones. Tuning and calibration then hold out whole groups. ``"time"`` says that the
            rows are in time order, so that the last 30% serve for validation.

            ``cross_val_score`` and ``GridSearchCV`` give their own ``groups`` only to the splitter.
            To reach this argument, pass ``params={"groups": groups}`` to ``cross_val_score`` too,
            or use metadata routing with ``set_fit_request(groups=True)``.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._fit(X, y, sample_weight, groups)
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        with self._fitting(X, y, sample_weight, groups) as (model, job):
            model._train(job)

    def _train(self, job: Job) -> None:
        raise NotImplementedError

    @contextmanager
    def _fitting(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> Iterator[tuple[Self, Job]]:
        with self._replacement() as model, progress_bars(self.verbose) as progress:
            chunk = read_chunk(model, *in_one_order(X, y, sample_weight, groups))
            assert chunk.targets is not None
            assert chunk.y is not None
            model._targets, kind = chunk.targets, chunk.targets.kind
            model._reader, x = chunk.reader.planned(
                model, chunk.x, chunk.weights, chunk.y, kind, chunk.groups
            )
            dtype, x = model._reader.precision(x, self.dtype), on_device(x, self.device)
            yield model, Job(x, chunk.y, kind, chunk.weights, dtype, progress, chunk.groups)

    def _lazily(self, method: str, X: Any) -> NDArray[Any]:
        """A Dask array that applies this method of the present model to each partition."""
        from .._data.dask import lazily

        unneeded = "_stream", "_warm_start", "_spread", "_intervals", "encoder_components_"
        state = {name: value for name, value in vars(self).items() if name not in unneeded}
        state.update(
            _chain=self._chain,
            _sharpness=self._sharpness,
            _reader=Reader(self._reader.present_columns(self)),
        )
        self._reader.check_partitions(self, X)
        example = getattr(self, method)(self._typical_row())
        answer: NDArray[Any] = lazily(getattr(self._with_state(state), method), X, example[:0])
        return answer

    def _answers(self, X: Any, y: Any, sample_weight: Any) -> list[Any]:
        """The truth, the predictions and the weights, in memory."""
        X, y, sample_weight = in_one_order(X, y, sample_weight)
        y = computed(y)
        checks.refuse_masked("y", y)
        return [y, computed(self.predict(X)), computed(sample_weight)]

    def _keep_trained(self, trained: core.Trained) -> None:
        self._chain = Chain(trained["chain"])
        self._sharpness = trained["sharpness"]
        self._noise, self._spread = trained["noise"], trained["spread"]
        self._profile, self._intervals = trained["profile"], trained["intervals"]
        self.n_linear_, self.loss_ = trained["linear_nodes"], "squared"

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share in the variation of the model's output, computed on first use."""
        model = self._snapshot()
        if model._profile is None:
            raise AttributeError(
                "feature_importances_ needs a new fit: this model is from an early release"
            )
        chain = model._chain
        if chain.importances is None:
            chain.importances = importances(
                chain, model._profile, model._reader.present_columns(model)
            )
        return chain.importances.copy()

    def _leverages(self, x: Matrix) -> NDArray[np.float64]:
        """The variance of each row's prediction, in units of the targets' noise."""
        if self._stream is not None:
            return self._stream.native.leverages(x)
        assert self._spread is not None
        return self._chain.native.leverages(self._spread, x)


class Classifier(ClassifierMixin, Network):
    _task = "classify"

    @property
    def classes_(self) -> NDArray[Any]:
        """The class labels, sorted. For multilabel data, the indices of the label columns."""
        if "_targets" not in vars(self) or self._targets.classes is None:
            raise AttributeError(f"{type(self).__name__} has no classes_ before it is fitted")
        return self._targets.classes

    def decision_function(self, X: ArrayLike) -> NDArray[Any]:
        """Compute a score for each class.

        Scores are trained towards 1 for a row's own class and -1 for the others. Those of a rare
        class are then rescaled and shifted, so that its probability is calibrated.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input, with the same columns as in ``fit``.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes) or (n_samples,)
            With two classes there is one score for each row, and a positive one means
            ``classes_[1]``. For multilabel data, a positive score means that the row has that
            label.
        """
        model = self._snapshot()
        if is_lazy(model, X):
            return model._lazily("decision_function", X)
        scores = model._forward(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict the class of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input, with the same columns as in ``fit``.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_labels)
            The label with the highest score. For multilabel data, 0 or 1 for each label.
        """
        model = self._snapshot()
        if is_lazy(model, X):
            return model._lazily("predict", X)
        if model._targets.flags is not None:
            return np.take(model._targets.flags, model._forward(X) > 0)
        x = model._features(X, fitting=False)
        return model.classes_[model._chain.native.best_classes(x, len(model.classes_))]

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Estimate the probability of each class.

        The probabilities are a softmax of the scores, with a temperature that was calibrated on
        leave-one-out scores.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input, with the same columns as in ``fit``.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The columns are in the order of ``classes_``. For multilabel data, each label has its
            own probability, so a row need not sum to 1.
        """
        model = self._snapshot()
        if is_lazy(model, X):
            return model._lazily("predict_proba", X)
        x = model._features(X, fitting=False)
        classes = len(model.classes_) if model._targets.flags is None else 0
        return model._chain.native.probabilities(x, classes, model._sharpness)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the accuracy on the given data.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input, with the same columns as in ``fit``.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            The true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. A weight of 2 counts a row twice, and 0 leaves it out.

        Returns
        -------
        score : float
            The fraction of rows that are classified correctly. For multilabel data, a row counts
            only if all its labels are right.
        """
        model = self._snapshot()
        y, predicted, weights = model._answers(X, y, sample_weight)
        if model._targets.flags is None:
            known = model.classes_
            classes, y = encode_more_labels(y, known)
            predicted = np.searchsorted(classes, known)[np.searchsorted(known, predicted)]
        return float(accuracy_score(y, predicted, sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class Regressor(RegressorMixin, Network):
    _task = "regress"

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[False] = False) -> NDArray[np.float64]: ...
    @overload
    def predict(
        self, X: ArrayLike, return_std: Literal[True]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Predict the targets of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input, with the same columns as in ``fit``.
        return_std : bool, default=False
            Whether to also return the standard deviation of each prediction's error, noise
            included. It is estimated from the leave-one-out errors of the fit, and grows with the
            distance from the training rows.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predictions, in float64.
        std : ndarray of the same shape
            The standard deviations, only if ``return_std`` is True.
        """
        model = self._snapshot()
        if return_std is False or not checks.flag("return_std", return_std):
            if is_lazy(model, X):
                return model._lazily("predict", X)
            return model._forward(X).reshape(-1, *model._targets.shape)
        if model._noise is None:
            raise ValueError("return_std needs a new fit: this model is from an early release")
        x = model._features(X, fitting=False)
        predicted = model._chain.forward(x).reshape(-1, *model._targets.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            deviations = np.sqrt(1 + model._leverages(x))[:, None] * model._noise
        if not np.isfinite(deviations).all():
            raise ValueError("X lies so far from the training data that the deviation overflows")
        return predicted, deviations.reshape(predicted.shape)

    def predict_interval(
        self, X: ArrayLike, coverage: float = 0.9
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Compute a conformal prediction interval for each row.

        The width comes from the model's leave-one-out errors, and is larger in regions where those
        are larger. ``partial_fit`` adapts the widths, so that they keep their coverage on a stream.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input, with the same columns as in ``fit``.
        coverage : float, default=0.9
            The fraction of new rows whose target should fall inside its interval, strictly between
            0 and 1.

        Returns
        -------
        lower : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The lower end of each interval.
        upper : ndarray of the same shape
            The upper end of each interval.
        """
        model, coverage = self._snapshot(), checks.positive("coverage", coverage, below=1)
        if (intervals := model._intervals) is None:
            raise ValueError(
                "predict_interval needs a new fit: this model is from an early release"
            )
        x, shape = model._features(X, fitting=False), (-1, *model._targets.shape)
        middle, half = (
            model._chain.forward(x),
            model._chain.native.half_widths(intervals, x, coverage),
        )
        with np.errstate(over="ignore"):
            lower, upper = middle - half, middle + half
        if not (np.isfinite(lower) & np.isfinite(upper)).all():
            raise ValueError("the targets are so large that the interval overflows")
        least, most = model._chain.native.limits()
        return lower.clip(min=least).reshape(shape), upper.clip(max=most).reshape(shape)

    def _lowered(self) -> Lowered:
        lowered, intervals = super()._lowered(), self._intervals
        last = [("intervals", intervals)] if intervals else []
        return lowered._replace(steps=[*lowered.steps, *last])

    def _try_out(self, room: int) -> None:
        super()._try_out(room)
        if intervals := self._intervals:
            self._chain.native.half_widths(intervals, np.asarray(self._typical_row()), 0.5)
        if self._noise is not None:
            self._try_deviation()

    def _try_deviation(self) -> None:
        self.predict(self._typical_row(), return_std=True)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the coefficient of determination, R², on the given data.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The input, with the same columns as in ``fit``.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The true targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. A weight of 2 counts a row twice, and 0 leaves it out.

        Returns
        -------
        score : float
            R², which is 1 for perfect predictions.
        """
        y, predicted, weights = self._answers(X, y, sample_weight)
        return float(r2_score(y, predicted, sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
