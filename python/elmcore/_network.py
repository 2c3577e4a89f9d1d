"""Classification and regression with a random hidden layer: what ELM and H-ELM share."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from . import _checks
from ._base import ChainEstimator
from ._chain import Chain
from ._labels import encode_labels
from ._native import core
from ._progress import Progress, progress_bars

_Self = TypeVar("_Self", bound="Network")

# Sine nodes lose their phase in float32 well before this.
MOST_GAIN = 1e6


class Network(ChainEstimator):
    n_hidden: int | str
    activation: str
    alpha: float | str
    gain: float | str
    scaling: str
    dtype: DTypeLike | None
    verbose: bool

    def fit(
        self: _Self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> _Self:
        """Train the model. If this fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers of any scale.
        y : array-like of shape (n_samples,)
            Labels, or targets. A regressor also takes (n_samples, n_targets).
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 counts a row twice.

        Returns
        -------
        self
        """
        with self._replacement() as model, progress_bars(self.verbose) as progress:
            if y is None:
                raise ValueError(
                    f"{type(self).__name__} requires y to be passed, but the target y is None"
                )
            _checks.refuse_masked("y", y)
            x = model._features(X, fitting=True)
            targets = model._targets(y)
            if len(targets) != len(x):
                raise ValueError(
                    f"X and y have inconsistent numbers of samples: {len(x)} and {len(targets)}"
                )
            weights = _checks.row_weights(sample_weight, len(x))
            dtype = _checks.precision(self.dtype, x)
            model._keep(model._train(x, targets, weights, model._options(), dtype, progress))
        return self

    def _options(self) -> core.NetworkOptions:
        alpha, gain, nodes = self.alpha, self.gain, self.n_hidden
        scaling = _checks.choice("scaling", self.scaling, ("auto", *core.SCALINGS))
        activation = _checks.choice("activation", self.activation, ("auto", *core.ACTIVATIONS))
        return core.NetworkOptions(
            **self._encoder_options(),
            nodes=None if _checks.is_auto(nodes) else _checks.count("n_hidden", nodes),
            activation=None if activation == "auto" else activation,
            scaling=None if scaling == "auto" else scaling,
            gain=None
            if _checks.is_auto(gain)
            else _checks.number("gain", gain, positive=True, below=MOST_GAIN),
            alpha=None if _checks.is_auto(alpha) else _checks.number("alpha", alpha),
            seed=self._seed(),
        )

    def _keep(self, network: core.Network) -> None:
        self._chain = Chain(network["chain"])
        self.n_hidden_ = network["nodes"]
        self.activation_ = network["activation"]
        self.alpha_ = network["alpha"]
        self.gain_ = network["gain"]
        self.scaling_ = network["scaling"]

    def _encoder_options(self) -> dict[str, Any]:
        raise NotImplementedError

    def _targets(self, y: ArrayLike) -> NDArray[Any]:
        raise NotImplementedError

    def _train(
        self,
        x: NDArray[Any],
        targets: NDArray[Any],
        weights: NDArray[np.float64] | None,
        options: core.NetworkOptions,
        dtype: np.dtype[Any],
        progress: Progress,
    ) -> core.Network:
        raise NotImplementedError


class NetworkClassifier(ClassifierMixin, Network):
    def _targets(self, y: ArrayLike) -> NDArray[Any]:
        self.classes_, numbers = encode_labels(y)
        return numbers

    def _train(
        self,
        x: NDArray[Any],
        targets: NDArray[Any],
        weights: NDArray[np.float64] | None,
        options: core.NetworkOptions,
        dtype: np.dtype[Any],
        progress: Progress,
    ) -> core.Network:
        network = core.train_classifier(
            x, targets, len(self.classes_), weights, options, dtype, progress
        )
        self._sharpness = network["sharpness"]
        return network

    def decision_function(self, X: ArrayLike) -> NDArray[Any]:
        """Scores, trained towards 1 for a row's own class and -1 for the others.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            With two classes the shape is (n_samples,), and positive means ``classes_[1]``.
        """
        scores = self._snapshot()._forward(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _class_scores(self, X: ArrayLike) -> NDArray[Any]:
        scores = self._forward(X)
        return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The label with the highest score, for each row."""
        model = self._snapshot()
        best = model._class_scores(X).argmax(axis=1)
        labels: NDArray[Any] = model.classes_[best]
        return labels

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """A softmax of the scores, whose temperature was fitted on held-out scores in tuning.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        model = self._snapshot()
        scores = model._class_scores(X).astype(np.float64)
        odds: NDArray[np.float64] = np.exp(
            model._sharpness * (scores - scores.max(axis=1, keepdims=True))
        )
        odds /= odds.sum(axis=1, keepdims=True)
        return odds


class NetworkRegressor(RegressorMixin, Network):
    def _targets(self, y: ArrayLike) -> NDArray[Any]:
        targets = _checks.numeric("y", y)
        if targets.ndim not in (1, 2) or targets.size == 0:
            raise ValueError(
                f"y must be a vector or matrix that is not empty; got shape {targets.shape}"
            )
        self._target_shape = targets.shape[1:]
        return targets.reshape(len(targets), -1)

    def _train(
        self,
        x: NDArray[Any],
        targets: NDArray[Any],
        weights: NDArray[np.float64] | None,
        options: core.NetworkOptions,
        dtype: np.dtype[Any],
        progress: Progress,
    ) -> core.Network:
        return core.train_regressor(x, targets, weights, options, dtype, progress)

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """The predicted targets, in float64 and shaped as ``y`` was."""
        model = self._snapshot()
        return model._forward(X).reshape(-1, *model._target_shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
