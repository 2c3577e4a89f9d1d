"""Plots in the style of scikit-learn's Display classes. They need the ``[plot]`` extra.

Call a class method such as ``from_estimator`` to compute and draw a plot. It returns a Display,
which keeps the numbers and the matplotlib objects. Its ``plot`` method draws them again.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from . import solvers
from ._data import checks as _checks
from ._estimators.base import ChainEstimator
from ._estimators.inputs import names_of
from ._estimators.network import Network

try:
    from matplotlib import pyplot as _pyplot
except ModuleNotFoundError as error:
    error.add_note("elmcore.plots needs matplotlib, which elmcore's extra [plot] installs")
    raise

__all__ = [
    "AccuracySurfaceDisplay",
    "FeatureImportanceDisplay",
    "FilterDisplay",
    "LossCurveDisplay",
    "RidgePathDisplay",
]


class _Display:
    def _axes(self, ax: Any, **kinds: Any) -> Any:
        self.ax_ = _pyplot.figure(layout="constrained").add_subplot(**kinds) if ax is None else ax
        self.figure_ = self.ax_.figure
        return self.ax_


def _fitted(estimator: object) -> Any:
    if not isinstance(estimator, ChainEstimator):
        raise TypeError(
            f"estimator must be one of elmcore's own; got {type(estimator).__name__}. "
            "Of a Pipeline, pass one step"
        )
    return estimator._snapshot()


class AccuracySurfaceDisplay(_Display):
    """A plot of the cross-validated score against ``C = 1 / alpha`` and the number of nodes.

    Parameters
    ----------
    C : array-like of shape (n_C,)
        The inverse penalties.
    n_hidden : array-like of shape (n_sizes,)
        The numbers of hidden nodes.
    scores : array-like of shape (n_C, n_sizes)
        The score of each pair.
    score_name : str, default="Accuracy"
        The label of the scores.

    Attributes
    ----------
    surface_ : matplotlib artist
        The surface, or the heat map on 2D axes.
    ax_ : matplotlib Axes
        The axes of the plot.
    figure_ : matplotlib Figure
        The figure that holds the axes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from elmcore import ELMClassifier
    >>> from elmcore.plots import AccuracySurfaceDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> model = ELMClassifier(random_state=0)
    >>> display = AccuracySurfaceDisplay.from_estimator(model, X, y, C=[1, 100], n_hidden=[5, 20])
    >>> display.scores.shape
    (2, 2)
    """

    def __init__(
        self, *, C: ArrayLike, n_hidden: ArrayLike, scores: ArrayLike, score_name: str = "Accuracy"
    ) -> None:
        self.C, self.n_hidden, self.scores = np.asarray(C), np.asarray(n_hidden), np.asarray(scores)
        self.score_name = score_name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        y: ArrayLike,
        *,
        C: Sequence[float] = (1e-4, 1e-3, 1e-2, 1e-1, 1, 1e1, 1e2, 1e3, 1e4),
        n_hidden: Sequence[int] = (25, 50, 100, 200, 400, 800),
        cv: Any = 3,
        scoring: Any = None,
        n_jobs: int | None = None,
        ax: Any = None,
        **style: Any,
    ) -> AccuracySurfaceDisplay:
        """Cross-validate a network on each pair of ``C`` and ``n_hidden``, and plot the scores.

        The network's other ``"auto"`` settings are fixed by one fit on all rows, so that only these
        two vary.

        Parameters
        ----------
        estimator : estimator or Pipeline
            One of elmcore's networks with ``alpha`` and ``n_hidden``, or a pipeline that ends in
            one. It need not be fitted.
        X : array-like of shape (n_samples, n_features)
            The data to cross-validate on.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The labels or targets.
        C : sequence of float, default=(1e-4, 1e-3, ..., 1e4)
            The inverse penalties to try, at least two.
        n_hidden : sequence of int, default=(25, 50, 100, 200, 400, 800)
            The numbers of hidden nodes to try, at least two.
        cv : int, splitter or iterable of (train, test), default=3
            The cross-validation folds, as in ``GridSearchCV``.
        scoring : str, callable or None, default=None
            The score, as in ``GridSearchCV``. None means accuracy or R².
        n_jobs : int or None, default=None
            The number of fits to run in parallel, as in ``GridSearchCV``.
        ax : matplotlib Axes, default=None
            The axes to draw on. None makes a new figure.
        **style : dict
            Passed on to matplotlib's ``plot_surface`` or, on 2D axes, ``pcolormesh``.

        Returns
        -------
        display : AccuracySurfaceDisplay
            The object that holds the numbers and the plot.
        """
        network, prefix = estimator, ""
        while isinstance(network, Pipeline):
            name, network = network.steps[-1]
            prefix += f"{name}__"
        if not (isinstance(network, Network) and hasattr(network, "n_hidden")):
            raise TypeError(f"estimator needs alpha and n_hidden; got {type(network).__name__}")
        grid: dict[str, Any] = {
            f"{prefix}alpha": [1 / _checks.positive("each of C", value) for value in C],
            f"{prefix}n_hidden": [_checks.count("each of n_hidden", nodes) for nodes in n_hidden],
        }
        if min(len(C), len(n_hidden)) < 2:
            raise ValueError("a surface needs at least 2 values each of C and n_hidden")
        tuned = clone(estimator).set_params(**{f"{prefix}n_hidden": max(n_hidden)}).fit(X, y)
        while isinstance(tuned, Pipeline):
            tuned = tuned[-1]
        for name, value in network.get_params().items():
            if _checks.is_auto(value) and hasattr(tuned, f"{name}_"):
                grid.setdefault(prefix + name, [getattr(tuned, f"{name}_")])
        search = GridSearchCV(
            estimator, grid, cv=cv, scoring=scoring, n_jobs=n_jobs, refit=False, error_score="raise"
        )
        scores = search.fit(X, y).cv_results_["mean_test_score"].reshape(len(C), len(n_hidden))
        name = "Accuracy" if is_classifier(estimator) else "R²"
        if scoring is not None:
            name = scoring if isinstance(scoring, str) else "Score"
        return cls(C=C, n_hidden=n_hidden, scores=scores, score_name=name).plot(ax, **style)

    def plot(self, ax: Any = None, **style: Any) -> AccuracySurfaceDisplay:
        """Draw a 3D surface or, if ``ax`` is 2D, a heat map.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            The axes to draw on. None makes a new figure.
        **style : dict
            Passed on to matplotlib's ``plot_surface`` or, on 2D axes, ``pcolormesh``.

        Returns
        -------
        display : AccuracySurfaceDisplay
            The object that holds the numbers and the plot.
        """
        ax = self._axes(ax, projection="3d")
        down, across = np.argsort(self.C), np.argsort(self.n_hidden)
        grid = np.meshgrid(np.log10(self.C[down]), self.n_hidden[across], indexing="ij")
        scores, style = self.scores[np.ix_(down, across)], {"cmap": "viridis", **style}
        ax.set(xlabel="log₁₀ C", ylabel="Hidden nodes L")
        if ax.name == "3d":
            self.surface_ = ax.plot_surface(*grid, scores, **style)
            ax.set_zlabel(self.score_name)
            ax.set_box_aspect(None, zoom=0.88)  # or the last label is cut off
        else:
            self.surface_ = ax.pcolormesh(*grid, scores, **style)
            self.figure_.colorbar(self.surface_, ax=ax, label=self.score_name)
        return self


class RidgePathDisplay(_Display):
    """A plot of the leave-one-out error against the ridge penalty ``alpha``.

    Parameters
    ----------
    alphas : array-like of shape (n_alphas,)
        The penalties.
    loo_mse : array-like of shape (n_alphas,)
        The leave-one-out mean squared error of each.
    chosen : float or None, default=None
        A penalty to mark with a vertical line.

    Attributes
    ----------
    line_ : matplotlib Line2D
        The curve.
    ax_ : matplotlib Axes
        The axes of the plot.
    figure_ : matplotlib Figure
        The figure that holds the axes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from elmcore import ELMClassifier
    >>> from elmcore.plots import RidgePathDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> model = ELMClassifier(20, random_state=0).fit(X, y)
    >>> display = RidgePathDisplay.from_estimator(model, X, y)
    >>> display.chosen == model.alpha_
    True
    """

    def __init__(
        self, *, alphas: ArrayLike, loo_mse: ArrayLike, chosen: float | None = None
    ) -> None:
        self.alphas, self.loo_mse, self.chosen = np.asarray(alphas), np.asarray(loo_mse), chosen

    @classmethod
    def from_path(
        cls, path: solvers.RidgePath, *, ax: Any = None, **style: Any
    ) -> RidgePathDisplay:
        """Plot a ridge path, and mark the penalty with the lowest error.

        Parameters
        ----------
        path : RidgePath
            The result of :func:`elmcore.solvers.ridge_path`.
        ax : matplotlib Axes, default=None
            The axes to draw on. None makes a new figure.
        **style : dict
            Passed on to matplotlib's ``plot``.

        Returns
        -------
        display : RidgePathDisplay
            The object that holds the numbers and the plot.
        """
        best = float(path.alphas[path.best])
        return cls(alphas=path.alphas, loo_mse=path.loo_mse, chosen=best).plot(ax, **style)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        y: ArrayLike,
        *,
        alphas: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        ax: Any = None,
        **style: Any,
    ) -> RidgePathDisplay:
        """Plot the ridge path of a fitted network's output layer, and mark its ``alpha_``.

        This holds the hidden layer's output for all rows in memory.

        Parameters
        ----------
        estimator : estimator
            One of elmcore's fitted networks that has the parameter ``n_hidden``.
        X : array-like of shape (n_samples, n_features)
            The input, with the same columns as in ``fit``.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The labels or targets. Labels are coded as ±1.
        alphas : array-like of shape (n_alphas,), default=None
            The penalties to try. None means 25 values from ``alpha_ / 1000`` to ``alpha_ * 1000``.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. A weight of 2 counts a row twice, and 0 leaves it out.
        ax : matplotlib Axes, default=None
            The axes to draw on. None makes a new figure.
        **style : dict
            Passed on to matplotlib's ``plot``.

        Returns
        -------
        display : RidgePathDisplay
            The object that holds the numbers and the plot.
        """
        model = _fitted(estimator)
        if not (isinstance(model, Network) and hasattr(model, "n_hidden")):
            raise TypeError(f"estimator needs a ridge readout; got {type(model).__name__}")
        x = model._features(X, fitting=False)
        known, targets = model._targets.more(y)
        if known.kind > 0:
            targets = np.where(np.asarray(targets) == np.arange(known.kind), 1.0, -1.0)
        _checks.same_rows(len(x), len(targets))
        chosen = model.alpha_
        path = solvers.ridge_path(
            model._chain.without_readout().forward(x),
            targets,
            (chosen or 1) * np.logspace(-3, 3, 25) if alphas is None else alphas,
            sample_weight=sample_weight,
            fit_intercept=True,
        )
        return cls(alphas=path.alphas, loo_mse=path.loo_mse, chosen=chosen).plot(ax, **style)

    def plot(self, ax: Any = None, **style: Any) -> RidgePathDisplay:
        """Draw the curve. A penalty of 0 is left out, as the axis is logarithmic.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            The axes to draw on. None makes a new figure.
        **style : dict
            Passed on to matplotlib's ``plot``.

        Returns
        -------
        display : RidgePathDisplay
            The object that holds the numbers and the plot.
        """
        ax = self._axes(ax)
        order = np.argsort(self.alphas)[np.count_nonzero(self.alphas == 0) :]
        (self.line_,) = ax.plot(self.alphas[order], self.loo_mse[order], **{"marker": ".", **style})
        if self.chosen:
            ax.axvline(self.chosen, color=self.line_.get_color(), linestyle=":")
        ax.set(xscale="log", xlabel="alpha", ylabel="Leave-one-out mean squared error")
        return self


class FeatureImportanceDisplay(_Display):
    """A bar chart of the most important columns.

    Parameters
    ----------
    importances : array-like of shape (n_features,)
        The importance of each column.
    names : array-like of shape (n_features,)
        The name of each column.

    Attributes
    ----------
    bars_ : matplotlib BarContainer
        The bars.
    ax_ : matplotlib Axes
        The axes of the plot.
    figure_ : matplotlib Figure
        The figure that holds the axes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from elmcore import ELMClassifier
    >>> from elmcore.plots import FeatureImportanceDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> model = ELMClassifier(20, random_state=0).fit(X, y)
    >>> display = FeatureImportanceDisplay.from_estimator(model, max_features=3)
    >>> len(display.bars_)
    3
    """

    def __init__(self, *, importances: ArrayLike, names: ArrayLike) -> None:
        self.importances, self.names = np.asarray(importances), np.asarray(names)

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, max_features: int = 20, ax: Any = None, **style: Any
    ) -> FeatureImportanceDisplay:
        """Plot the ``feature_importances_`` of a fitted model.

        Parameters
        ----------
        estimator : estimator
            One of elmcore's fitted classifiers or regressors that has ``feature_importances_``.
        max_features : int, default=20
            The most columns to show.
        ax : matplotlib Axes, default=None
            The axes to draw on. None makes a new figure.
        **style : dict
            Passed on to matplotlib's ``barh``.

        Returns
        -------
        display : FeatureImportanceDisplay
            The object that holds the numbers and the plot.
        """
        model = _fitted(estimator)
        if not isinstance(model, Network):
            raise TypeError(
                f"estimator must be a network that predicts; got {type(model).__name__}"
            )
        names = names_of(model) or [f"x{j}" for j in range(model.n_features_in_)]
        display = cls(importances=model.feature_importances_, names=names)
        return display.plot(ax, max_features=max_features, **style)

    def plot(
        self, ax: Any = None, *, max_features: int = 20, **style: Any
    ) -> FeatureImportanceDisplay:
        """Draw the bars, with the most important column on top.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            The axes to draw on. None makes a new figure.
        max_features : int, default=20
            The most columns to show.
        **style : dict
            Passed on to matplotlib's ``barh``.

        Returns
        -------
        display : FeatureImportanceDisplay
            The object that holds the numbers and the plot.
        """
        shown = np.argsort(-self.importances, kind="stable")[
            : _checks.count("max_features", max_features)
        ]
        ax, places = self._axes(ax), -np.arange(len(shown))
        self.bars_ = ax.barh(places, self.importances[shown], **style)
        ax.set_yticks(places, self.names[shown].tolist(), parse_math=False)
        ax.set(xlabel="Share of the variation in the scores")
        return self


class FilterDisplay(_Display):
    """A grid of images that shows the weights of a layer's nodes.

    Each image is scaled by its own largest absolute weight.

    Parameters
    ----------
    filters : array-like of shape (n_filters, height, width) or (n_filters, height, width, 3)
        The weights of each node, shaped as an image.

    Attributes
    ----------
    image_ : matplotlib AxesImage
        The grid.
    ax_ : matplotlib Axes
        The axes of the plot.
    figure_ : matplotlib Figure
        The figure that holds the axes.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from elmcore import ELMAutoencoder
    >>> from elmcore.plots import FilterDisplay
    >>> encoder = ELMAutoencoder(16, random_state=0).fit(load_digits().data)
    >>> FilterDisplay.from_estimator(encoder).filters.shape
    (16, 8, 8)
    """

    def __init__(self, filters: ArrayLike) -> None:
        self.filters = np.asarray(filters)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        image_shape: Sequence[int] | None = None,
        n_filters: int = 64,
        ax: Any = None,
        **style: Any,
    ) -> FilterDisplay:
        """Plot the weights of a fitted model's first autoencoder or, if it has none, first layer.

        Parameters
        ----------
        estimator : estimator
            One of elmcore's fitted networks or transformers, whose rows are flattened images.
        image_shape : (height, width), (height, width, 3) or None, default=None
            The shape of those images. None means square and grey.
        n_filters : int, default=64
            The most nodes to show.
        ax : matplotlib Axes, default=None
            The axes to draw on. None makes a new figure.
        **style : dict
            Passed on to matplotlib's ``imshow``.

        Returns
        -------
        display : FilterDisplay
            The object that holds the numbers and the plot.
        """
        model = _fitted(estimator)
        if hasattr(model, "encoder_components_"):
            weights = model.encoder_components_[0]
        else:
            weights = model._chain.weights()[0].T
        inputs = weights.shape[1]
        sides = (math.isqrt(inputs),) * 2 if image_shape is None else image_shape
        shape = tuple(_checks.count("each of image_shape", side) for side in sides)
        if math.prod(shape) != inputs or len(shape) < 2 or shape[2:] not in ((), (3,)):
            raise ValueError(
                f"image_shape must be (height, width) or (height, width, 3), of {inputs} numbers "
                f"in all; got {image_shape!r}"
            )
        shown = weights[: _checks.count("n_filters", n_filters)]
        return cls(shown.reshape(-1, *shape)).plot(ax, **style)

    def plot(self, ax: Any = None, **style: Any) -> FilterDisplay:
        """Draw the grid, with a weight of zero as mid grey.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            The axes to draw on. None makes a new figure.
        **style : dict
            Passed on to matplotlib's ``imshow``.

        Returns
        -------
        display : FilterDisplay
            The object that holds the numbers and the plot.
        """
        count, height, width, *colours = self.filters.shape
        across = math.ceil(math.sqrt(count))
        down = math.ceil(count / across)
        sheet = np.ones((down, height + 1, across, width + 1, *colours))
        for number, weights in enumerate(self.filters):
            shades = 0.5 + weights / (2 * np.abs(weights).max() or 1)
            sheet[number // across, :-1, number % across, :-1] = shades
        image = sheet.reshape(down * (height + 1), -1, *colours)[:-1, :-1]
        ax = self._axes(ax)
        self.image_ = ax.imshow(image, **{"cmap": "gray", "vmin": 0, "vmax": 1, **style})
        ax.set_axis_off()
        return self


class LossCurveDisplay(_Display):
    """A plot of an SDAE's loss by epoch, or of a network's error by number of hidden nodes.

    Parameters
    ----------
    curves : dict
        Maps the name of each curve to a dict from epochs, or numbers of nodes, to losses.
    xlabel : str, default="Epoch"
        The label of the horizontal axis.
    ylabel : str, default="Loss"
        The label of the vertical axis.

    Attributes
    ----------
    lines_ : list of matplotlib Line2D
        The curves.
    ax_ : matplotlib Axes
        The axes of the plot.
    figure_ : matplotlib Figure
        The figure that holds the axes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from elmcore import SDAE
    >>> from elmcore.plots import LossCurveDisplay
    >>> sdae = SDAE(layers=(8,), max_iter=10, random_state=0).fit(load_iris().data)
    >>> list(LossCurveDisplay.from_estimator(sdae).curves)
    ['Layer 1']
    """

    def __init__(
        self,
        curves: Mapping[str, Mapping[int, float]],
        *,
        xlabel: str = "Epoch",
        ylabel: str = "Loss",
    ) -> None:
        self.curves, self.xlabel, self.ylabel = curves, xlabel, ylabel

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None, **style: Any) -> LossCurveDisplay:
        """Plot the curves that a model recorded during its fit.

        Parameters
        ----------
        estimator : estimator
            A fitted SDAE or SDAE-DPELM, or a network with a ``growth_curve_``, as
            ``n_hidden="auto"`` gives.
        ax : matplotlib Axes, default=None
            The axes to draw on. None makes a new figure.
        **style : dict
            Passed on to matplotlib's ``plot``.

        Returns
        -------
        display : LossCurveDisplay
            The object that holds the numbers and the plot.
        """
        model = _fitted(estimator)
        if getattr(model, "growth_curve_", None):
            curve = {type(model).__name__: model.growth_curve_}
            error = "Leave-one-out mean squared error"
            return cls(curve, xlabel="Hidden nodes", ylabel=error).plot(ax, **style)
        sdae = getattr(model, "sdae_", model)
        if not hasattr(sdae, "loss_curves_"):
            raise ValueError(
                "estimator has no loss curve: it has no SDAE, and its layer did not grow"
            )
        curves = {
            f"Layer {number}{kind}": dict(enumerate(losses, 1))
            for kind, layers in (("", sdae.loss_curves_), (", held out", sdae.validation_curves_))
            for number, losses in enumerate(layers, 1)
            if losses
        }
        return cls(curves).plot(ax, **style)

    def plot(self, ax: Any = None, **style: Any) -> LossCurveDisplay:
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            The axes to draw on. None makes a new figure.
        **style : dict
            Passed on to matplotlib's ``plot``.

        Returns
        -------
        display : LossCurveDisplay
            The object that holds the numbers and the plot.
        """
        ax = self._axes(ax)
        self.lines_ = [
            ax.plot(list(curve), list(curve.values()), **{"label": name, "marker": ".", **style})[0]
            for name, curve in self.curves.items()
        ]
        ax.set(xlabel=self.xlabel, ylabel=self.ylabel)
        ax.legend()
        return self
