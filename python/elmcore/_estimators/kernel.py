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
    """The core's activation for the kernel, its gamma or 0 for ``"auto"``, and its constant."""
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
        # If alpha or gamma is given, the user gets exactly that kernel ridge regression.
        "linear": checks.is_auto(model.alpha) and not gamma,
    }
    network = trained_network(job, options, job.dtype)
    model._keep_trained(network)
    model.n_hidden_, model.scaling_ = network["nodes"], network["scaling"]
    model.gamma_, model.alpha_ = network["gamma"], network["alpha"]
    unit_alpha = min(model.alpha_ / network["weight_divisor"], 1e35)
    model._process = (shape, model.gamma_, constant), network["row_weights"], unit_alpha


class KernelELMClassifier(Classifier):
    """Kernel extreme learning machine for classification.

    This is kernel ridge regression with an intercept, so it has one hidden node for each training
    row and nothing random. It suits up to a few thousand rows: a fit needs memory in proportion to
    the square of their number, and time in proportion to the cube. The model holds all training
    rows as a dense array.

    Unless ``gamma`` or ``alpha`` is given, the model also adds a *linear path*, a ridge regression
    on the input itself, where that lowers the validation error.

    Parameters
    ----------
    kernel : {"rbf", "matern", "poly", "linear"}, default="rbf"
        The kernel. With ``r² = gamma ‖x − z‖²``, these are ``exp(−r²)``, ``(1 + r) exp(−r)``,
        ``(gamma x·z + coef0) ** degree`` and ``x·z``.
    gamma : float or "auto", default="auto"
        The kernel's coefficient, which acts on the scaled input. ``"auto"`` chooses it by the
        leave-one-out error. If it is given, ``scaling="auto"`` means ``"standard"``.
    alpha : float or "auto", default="auto"
        The ridge penalty, which is added to the diagonal of the kernel matrix. The ELM literature
        calls it ``1/C``. ``"auto"`` chooses it by the leave-one-out error.
    degree : int, default=3
        The degree of the polynomial kernel, from 1 to 5.
    coef0 : float, default=1.0
        The constant term of the polynomial kernel.
    scaling : {"auto", "standard", "range", "sample", "common"}, default="auto"
        How the input is scaled. ``"standard"`` divides each column by its standard deviation, and
        ``"range"`` by its range. ``"sample"`` scales by range and then standardises each row.
        ``"common"`` uses one factor for all columns, which suits pixels. ``"auto"`` chooses among
        the first three.
    class_weight : dict, list of dict, "balanced" or None, default=None
        Weights of the classes, as ``{label: weight}``, which multiply ``sample_weight``.
        ``"balanced"`` gives every class the same total weight. For multilabel data, pass a list
        with a dict for each label.
    missing : {"auto", "fill", "error"}, default="auto"
        Whether missing values in ``X`` are imputed or raise an error, both in ``fit`` and
        afterwards. ``"auto"`` imputes them if the training data was a DataFrame, held text or had a
        missing value. Infinity is always an error.
    device : str or torch.device, default="cpu"
        Where ``fit`` does its heavy work. ``"cuda"`` or ``"cuda:1"`` names a GPU, and needs the
        ``[gpu]`` extra. The fitted model always runs on the CPU.
    dtype : {"float32", "float64"} or None, default=None
        The precision of the model. None means float32 for float32 input, integers of up to 16 bits
        and tables with text or dates, and float64 for anything else.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted. For multilabel data, the indices of the label columns.
    n_hidden_ : int
        The number of training rows that the model holds, which are those of positive weight.
    n_linear_ : int
        The number of extra nodes that carry the linear path, or 0 if the model has none.
    gamma_ : float
        The kernel coefficient that was used.
    alpha_ : float
        The ridge penalty that was used.
    scaling_ : str
        The scaling that was used.
    loss_ : str
        The loss that the output weights minimise, which is always ``"squared"``.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share in the variation of the model's output. It is computed on first use.
    column_kinds_ : list of str
        How each column of ``X`` was read, or why it was not used.
    weights_ : list of (str, dict)
        A copy of the whole model as a list of steps, each with its kind and its arrays.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if ``X`` had column names.

    References
    ----------
    G.-B. Huang, H. Zhou, X. Ding and R. Zhang, "Extreme learning machine for regression and
    multiclass classification", 2012.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from elmcore import KernelELMClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = KernelELMClassifier().fit(X, y)
    >>> model.predict(X[[0, 60, 120]])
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
    """Kernel extreme learning machine for regression.

    This is kernel ridge regression with an intercept, so it has one hidden node for each training
    row and nothing random. It suits up to a few thousand rows: a fit needs memory in proportion to
    the square of their number, and time in proportion to the cube. The model holds all training
    rows as a dense array.

    Unless ``gamma`` or ``alpha`` is given, the model also adds a *linear path*, a ridge regression
    on the input itself, where that lowers the validation error.

    ``y`` may have one target or several, of any scale. The first call of ``predict`` with
    ``return_std=True`` factorises the kernel matrix again, and keeps the factor for later calls.

    Parameters
    ----------
    kernel : {"rbf", "matern", "poly", "linear"}, default="rbf"
        The kernel. With ``r² = gamma ‖x − z‖²``, these are ``exp(−r²)``, ``(1 + r) exp(−r)``,
        ``(gamma x·z + coef0) ** degree`` and ``x·z``.
    gamma : float or "auto", default="auto"
        The kernel's coefficient, which acts on the scaled input. ``"auto"`` chooses it by the
        leave-one-out error. If it is given, ``scaling="auto"`` means ``"standard"``.
    alpha : float or "auto", default="auto"
        The ridge penalty, which is added to the diagonal of the kernel matrix. The ELM literature
        calls it ``1/C``. ``"auto"`` chooses it by the leave-one-out error.
    degree : int, default=3
        The degree of the polynomial kernel, from 1 to 5.
    coef0 : float, default=1.0
        The constant term of the polynomial kernel.
    scaling : {"auto", "standard", "range", "sample", "common"}, default="auto"
        How the input is scaled. ``"standard"`` divides each column by its standard deviation, and
        ``"range"`` by its range. ``"sample"`` scales by range and then standardises each row.
        ``"common"`` uses one factor for all columns, which suits pixels. ``"auto"`` chooses among
        the first three.
    missing : {"auto", "fill", "error"}, default="auto"
        Whether missing values in ``X`` are imputed or raise an error, both in ``fit`` and
        afterwards. ``"auto"`` imputes them if the training data was a DataFrame, held text or had a
        missing value. Infinity is always an error.
    device : str or torch.device, default="cpu"
        Where ``fit`` does its heavy work. ``"cuda"`` or ``"cuda:1"`` names a GPU, and needs the
        ``[gpu]`` extra. The fitted model always runs on the CPU.
    dtype : {"float32", "float64"} or None, default=None
        The precision of the model. None means float32 for float32 input, integers of up to 16 bits
        and tables with text or dates, and float64 for anything else.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    n_hidden_ : int
        The number of training rows that the model holds, which are those of positive weight.
    n_linear_ : int
        The number of extra nodes that carry the linear path, or 0 if the model has none.
    gamma_ : float
        The kernel coefficient that was used.
    alpha_ : float
        The ridge penalty that was used.
    scaling_ : str
        The scaling that was used.
    loss_ : str
        The loss that the output weights minimise, which is always ``"squared"``.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share in the variation of the model's output. It is computed on first use.
    column_kinds_ : list of str
        How each column of ``X`` was read, or why it was not used.
    weights_ : list of (str, dict)
        A copy of the whole model as a list of steps, each with its kind and its arrays.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if ``X`` had column names.

    References
    ----------
    G.-B. Huang, H. Zhou, X. Ding and R. Zhang, "Extreme learning machine for regression and
    multiclass classification", 2012.

    Examples
    --------
    >>> import numpy as np
    >>> from elmcore import KernelELMRegressor
    >>> X = np.linspace(-3, 3, 100).reshape(-1, 1)
    >>> model = KernelELMRegressor().fit(X, X[:, 0] ** 2)
    >>> model.predict([[2.0]]).round(1)
    array([4.])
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
        """Checks the state behind ``return_std``. Computing one would take as long as the fit."""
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
