"""The double pseudo-inverse extreme learning machine."""

from __future__ import annotations

from typing import Any

from numpy.typing import DTypeLike

from .. import _elmcore as core
from .._data import checks
from .._data.class_weights import ClassWeight
from .network import Classifier, Job, Regressor

FITTED = frozenset({"random_output_weights_", "n_hidden_", "input_alpha_", "alpha_", "scaling_"})
_NODES = 400


def head_options(model: Any) -> dict[str, Any]:
    activation, usable = model.activation, core.INVERTIBLE_ACTIVATIONS
    if isinstance(activation, str) and activation in set(core.ACTIVATIONS) - set(usable):
        raise ValueError(
            f"activation {activation!r} is not invertible, and DPELM needs its inverse; "
            f"use one of {', '.join(map(repr, usable))}"
        )
    return {
        "nodes": checks.auto_or(checks.count, "n_hidden", model.n_hidden) or _NODES,
        "linear": checks.is_auto(model.n_hidden),
        "activation": checks.choice("activation", activation, usable),
        "input_alpha": checks.auto_or(checks.number, "input_alpha", model.input_alpha),
        "alpha": checks.auto_or(checks.number, "alpha", model.alpha),
    }


def solve(model: Any, job: Job, **options: Any) -> core.Dpelm:
    solved = core.train_dpelm(
        job.x,
        job.y,
        job.classes,
        job.weights,
        job.groups,
        dtype=job.dtype,
        progress=job.progress,
        **options,
    )
    model._keep_trained(solved)
    model.random_output_weights_ = solved["drawn"]
    model.n_hidden_ = options["nodes"]
    model.input_alpha_ = solved["input_alpha"]
    model.alpha_ = solved["alpha"]
    return solved


def _train(model: Any, job: Job) -> None:
    scaling = checks.auto_or_choice("scaling", model.scaling, core.SCALINGS)
    model.scaling_ = solve(
        model,
        job,
        **head_options(model),
        encoder=None,
        scaling=scaling,
        resumable=False,
        seed=model._seed(),
    )["scaling"]


class DPELMClassifier(Classifier):
    """An ELM whose input weights are solved for as well as its output weights, for classification.

    Its hidden layer sees only the class scores of a linear model. That makes it small, quick and
    nearly independent of the seed, but :class:`ELMClassifier` is usually more accurate.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        ``"auto"`` takes 400, and a linear path where that helps.
    activation : {"tanh", "sigmoid", "identity"}, default="tanh"
        It must have an inverse.
    alpha : float or "auto", default="auto"
        The penalty on the squared output weights. 0 gives the paper's pseudo-inverse.
    input_alpha : float or "auto", default="auto"
        The same for the input weights.
    scaling : str, default="auto"
        ``"auto"`` picks ``"standard"`` or ``"range"``.
    class_weight, device, dtype, random_state, verbose
        These and ``scaling`` are explained under :class:`ELMClassifier`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    random_output_weights_ : ndarray of shape (n_hidden, n_classes)
        The draw from which the input weights were solved. A regressor's has a column for each
        target, and one for a constant.
    n_hidden_, n_linear_, loss_, alpha_, input_alpha_, scaling_
        The values that were used.
    n_features_in_, feature_names_in_

    References
    ----------
    L. Luo, B. Liao, C. Hua and R. Lu, "A double-weighted deterministic extreme learning machine
    based on sparse denoising autoencoder and its applications", 2022.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> DPELMClassifier(random_state=0).fit(X, y).predict(X[[0, 60, 120]])
    array([0, 1, 2])
    """

    __module__ = "elmcore"
    _FITTED = FITTED
    _train = _train

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        activation: str = "tanh",
        alpha: float | str = "auto",
        input_alpha: float | str = "auto",
        scaling: str = "auto",
        class_weight: ClassWeight = None,
        missing: str = "auto",
        device: Any = "cpu",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())


class DPELMRegressor(Regressor):
    """An ELM whose input weights are solved for as well as its output weights, for regression.

    It suits targets that are a curved function of a linear score. It has the parameters and
    attributes of :class:`DPELMClassifier`, but for those of classes.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-1, 1, (500, 3))
    >>> y = np.exp(X @ [1, -1, 0.5])
    >>> DPELMRegressor(random_state=0).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.99
    True
    """

    __module__ = "elmcore"
    _FITTED = FITTED
    _train = _train

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        activation: str = "tanh",
        alpha: float | str = "auto",
        input_alpha: float | str = "auto",
        scaling: str = "auto",
        missing: str = "auto",
        device: Any = "cpu",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())
