"""The kernel extreme learning machine."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _elmcore as core
from .._data import checks
from .._data.blocks import Matrix
from .._data.class_weights import ClassWeight
from .network import Classifier, Job, Regressor
from .random_layer import trained_network

# The core's activations that make these kernels.
_SHAPES = {"rbf": "exp", "matern": "matern", "linear": "identity"}
_FITTED = frozenset({"n_hidden_", "scaling_", "gamma_", "alpha_", "_process"})
_POWERS = ("identity", "square", "cube", "quartic", "quintic")


def _checked_kernel(model: Any) -> tuple[str, float, float]:
    """Its shape, its gamma or 0 for ``"auto"``, and its constant."""
    name = checks.choice("kernel", model.kernel, (*_SHAPES, "poly"))
    gamma = 0 if checks.is_auto(model.gamma) else checks.number("gamma", model.gamma, below=1e12)
    if gamma < 1e-12 and not checks.is_auto(model.gamma):
        raise ValueError(f"gamma must be at least 1e-12; got {model.gamma!r}")
    degree, constant = checks.count("degree", model.degree), checks.number("coef0", model.coef0)
    if degree > len(_POWERS):
        raise ValueError(f"degree must be at most {len(_POWERS)}; got {degree}")
    if name == "poly":
        return _POWERS[degree - 1], gamma, constant
    return _SHAPES[name], 1 if name == "linear" else gamma, 0


def _train(model: Any, job: Job) -> None:
    shape, gamma, constant = _checked_kernel(model)
    scaling = checks.auto_or_choice("scaling", model.scaling, core.SCALINGS)
    options: dict[str, Any] = {
        "encoder_widths": [],
        "nodes": None,
        "kernel": (shape, gamma, constant),
        "activation": shape,
        "gain": 1 if gamma else None,
        # A given gamma means nothing unless the scaling is known.
        "scaling": scaling or (None if checks.is_auto(model.gamma) else "standard"),
        "alpha": checks.auto_or(checks.positive, "alpha", model.alpha),
        "seed": 0,
        # With either given, it is that kernel ridge regression.
        "linear": checks.is_auto(model.alpha) and not gamma,
    }
    network = trained_network(job, options, job.dtype)
    model._keep_trained(network)
    model.n_hidden_, model.scaling_ = network["nodes"], network["scaling"]
    model.gamma_, model.alpha_ = network["gamma"], network["alpha"]
    unit_alpha = min(model.alpha_ / network["weight_divisor"], 1e35)
    model._process = (shape, model.gamma_, constant), network["row_weights"], unit_alpha


class KernelELMClassifier(Classifier):
    """An ELM with a node for each training row, and nothing random, for classification.

    It is kernel ridge regression with an intercept. A fit takes memory in proportion to the square
    of the rows and time to their cube, and the model holds all of them, dense. Unless ``gamma`` or
    ``alpha`` is given, it adds a linear path where that helps.

    Parameters
    ----------
    kernel : {"rbf", "matern", "poly", "linear"}, default="rbf"
        With ``r² = gamma ‖x − z‖²`` these are ``exp(−r²)``, ``(1 + r) exp(−r)``,
        ``(gamma x·z + coef0) ** degree`` and ``x·z``.
    gamma : float or "auto", default="auto"
        It acts on the scaled input. If it is given, ``scaling="auto"`` means ``"standard"``.
    alpha : float or "auto", default="auto"
        What is added to the diagonal of the kernel matrix; ``1/C`` in the ELM literature.
    degree : int, default=3
        From 1 to 5.
    coef0 : float, default=1.0
    scaling, class_weight, device, dtype, verbose
        Those of :class:`ELMClassifier`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    gamma_, alpha_, scaling_
        The values that were used.
    n_hidden_ : int
        The rows of positive weight.
    n_linear_, loss_
        Those of :class:`ELMClassifier`.
    n_features_in_, feature_names_in_

    References
    ----------
    G.-B. Huang, H. Zhou, X. Ding and R. Zhang, "Extreme learning machine for regression and
    multiclass classification", 2012.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> KernelELMClassifier().fit(X, y).predict(X[[0, 60, 120]])
    array([0, 1, 2])
    """

    __module__ = "elmcore"
    _FITTED = _FITTED
    _train = _train

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        gamma: float | str = "auto",
        alpha: float | str = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        scaling: str = "auto",
        class_weight: ClassWeight = None,
        missing: str = "auto",
        device: Any = "cpu",
        dtype: DTypeLike | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())


class KernelELMRegressor(Regressor):
    """An ELM with a node for each training row, and nothing random, for regression.

    It has the parameters and attributes of :class:`KernelELMClassifier`, but for those of classes.
    The first ``predict`` with ``return_std`` factors the kernel matrix again, and keeps the factor.

    Examples
    --------
    >>> X = np.linspace(-3, 3, 50)[:, None]
    >>> KernelELMRegressor().fit(X, np.sin(X[:, 0])).predict([[np.pi / 2]]).round(2)
    array([1.])
    """

    __module__ = "elmcore"
    _FITTED = _FITTED
    _train = _train
    _process: tuple[tuple[str, float, float], NDArray[np.float64], float]

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        gamma: float | str = "auto",
        alpha: float | str = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        scaling: str = "auto",
        missing: str = "auto",
        device: Any = "cpu",
        dtype: DTypeLike | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _try_deviation(self) -> None:
        """Without computing one, which takes as long as the fit."""
        (shape, gamma, constant), weights, alpha = self._process
        checks.choice("kernel", shape, (*_SHAPES.values(), *_POWERS))
        checks.positive("gamma", gamma)
        checks.positive("alpha", alpha)
        checks.number("coef0", constant)
        readout = self._chain.weights()[-1][getattr(self, "n_linear_", 0) :]
        if weights.shape + np.asarray(self._noise).shape != readout.shape or not weights.min() > 0:
            raise ValueError("the rows' weights do not fit the model")

    def _leverages(self, x: Matrix) -> NDArray[np.float64]:
        chain = self._chain
        chain.posterior = chain.posterior or core.KernelPosterior(chain.native, *self._process)
        return chain.posterior.leverages(x)
