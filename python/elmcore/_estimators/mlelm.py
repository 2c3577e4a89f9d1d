"""The multilayer extreme learning machine."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _elmcore as core
from .._data import checks
from .._data.class_weights import ClassWeight
from . import random_layer
from .network import Classifier, Job, Regressor

_FITTED = random_layer.FITTED | {"encoder_components_", "layers_", "encoder_alpha_"}


def _encoder_alphas(model: Any, layers: int) -> list[float] | None:
    given: Any = model.encoder_alpha
    if checks.is_auto(given):
        return None
    each = given if isinstance(given, list | tuple | np.ndarray) else [given] * layers
    if len(each) != layers:
        raise ValueError(f"encoder_alpha has {len(each)} numbers, but there are {layers} layers")
    return [checks.number("encoder_alpha", alpha, below=1e12) for alpha in each]


def _train(model: Any, job: Job) -> None:
    widths = checks.widths("layers", model.layers)
    options = {
        "encoder_widths": widths,
        "ridge_encoders": checks.choice(
            "encoder_activation", model.encoder_activation, core.ACTIVATIONS
        ),
        "encoder_alphas": _encoder_alphas(model, 2 if widths is None else len(widths)),
        "activation": random_layer.activation_of(model),
    }
    network = random_layer.train(model, job, random_layer.layer_options(model) | options)
    model.encoder_components_ = network["encoder_betas"]
    model.layers_ = tuple(len(beta) for beta in model.encoder_components_)
    model.encoder_alpha_ = tuple(network["encoder_alphas"])


class MLELMClassifier(Classifier):
    """Ridge autoencoders, a random hidden layer and a ridge readout, for classification.

    Each autoencoder reconstructs its input from a random layer with orthonormal weights, and
    encodes by the transpose of what it learned. One that is as wide as the autoencoder before it
    learns an orthogonal matrix instead, and has no activation.

    Whatever is left at ``"auto"`` is chosen from the training data. The parameters and attributes
    that are not listed here are those of :class:`ELMClassifier`, with additive nodes of one kind.

    Parameters
    ----------
    layers : sequence of int or "auto", default="auto"
        The autoencoders' widths. ``"auto"`` takes two as wide as the input, up to 700. If this or
        ``n_hidden`` is given, the model is the paper's, with no linear path.
    encoder_activation : str, default="sigmoid"
        Of their random layers, and of their output.
    encoder_alpha : float, sequence of float or "auto", default="auto"
        Their penalties, as shares of the mean diagonal of their normal equations. A large one keeps
        only the leading principal directions. ``"auto"`` tunes the first, and gives the rest 0.01.

    Attributes
    ----------
    layers_, encoder_alpha_
        The values that were used.
    encoder_components_ : list of ndarray
        Each autoencoder's weights, of shape (its width, the width before it).

    References
    ----------
    L. L. C. Kasun, H. Zhou, G.-B. Huang and C. M. Vong, "Representational learning with extreme
    learning machine for big data", 2013.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = MLELMClassifier(random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.97
    True
    """

    __module__ = "elmcore"
    _FITTED = _FITTED
    _takes_dask = True
    _train = _train

    def __init__(
        self,
        layers: Sequence[int] | str = "auto",
        n_hidden: int | str = "auto",
        *,
        activation: str = "auto",
        alpha: float | str = "auto",
        gain: float | str = "auto",
        scaling: str = "auto",
        encoder_activation: str = "sigmoid",
        encoder_alpha: float | Sequence[float] | str = "auto",
        max_hidden: int | str = "auto",
        prune: int | str | None = None,
        solver: str = "auto",
        class_weight: ClassWeight = None,
        missing: str = "auto",
        device: Any = "cpu",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())


class MLELMRegressor(Regressor):
    """Ridge autoencoders, a random hidden layer and a ridge readout, for regression.

    It has the parameters and attributes of :class:`MLELMClassifier`, but for those of classes.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, random_state=0)
    >>> MLELMRegressor(random_state=0).fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.85
    True
    """

    __module__ = "elmcore"
    _FITTED = _FITTED
    _takes_dask = True
    _train = _train

    def __init__(
        self,
        layers: Sequence[int] | str = "auto",
        n_hidden: int | str = "auto",
        *,
        activation: str = "auto",
        alpha: float | str = "auto",
        gain: float | str = "auto",
        scaling: str = "auto",
        encoder_activation: str = "sigmoid",
        encoder_alpha: float | Sequence[float] | str = "auto",
        max_hidden: int | str = "auto",
        prune: int | str | None = None,
        solver: str = "auto",
        missing: str = "auto",
        device: Any = "cpu",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())
