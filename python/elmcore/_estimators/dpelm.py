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
    """Double pseudo-inverse extreme learning machine (DPELM) for classification.

    It draws random output weights, solves for the input weights that suit them, and then solves for
    the output weights. In effect, its hidden layer sees only the outputs of a linear model. That
    makes it small, fast and nearly independent of the seed, but an ordinary ELM is usually more
    accurate.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        The number of hidden nodes. ``"auto"`` takes 400, and adds a linear path (a ridge regression
        on the input itself) where that lowers the validation error.
    activation : {"tanh", "sigmoid", "identity"}, default="tanh"
        The activation function of the hidden nodes. The method needs its inverse.
    alpha : float or "auto", default="auto"
        The ridge penalty on the output weights. ``"auto"`` tunes it on the training data, and 0
        gives the paper's pseudo-inverse.
    input_alpha : float or "auto", default="auto"
        The ridge penalty on the input weights of the hidden nodes. ``"auto"`` tunes it on the
        training data, and 0 gives the paper's pseudo-inverse.
    scaling : {"auto", "standard", "range", "sample", "common"}, default="auto"
        How the input is scaled. ``"standard"`` divides each column by its standard deviation, and
        ``"range"`` by its range. ``"sample"`` scales by range and then standardises each row.
        ``"common"`` uses one factor for all columns, which suits pixels. ``"auto"`` chooses between
        the first two.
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
    random_state : int, RandomState, Generator or None, default=None
        Seeds the random numbers. Pass an int to get the same model from every fit.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted. For multilabel data, the indices of the label columns.
    n_hidden_ : int
        The number of hidden nodes.
    n_linear_ : int
        The number of extra nodes that carry the linear path, or 0 if the model has none.
    alpha_ : float
        The penalty that was used for the output weights.
    input_alpha_ : float
        The penalty that was used for the input weights.
    scaling_ : str
        The scaling that was used.
    loss_ : str
        The loss that the output weights minimise, which is always ``"squared"``.
    random_output_weights_ : ndarray of shape (n_hidden_, n_classes)
        The random output weights from which the input weights were solved. Multilabel data adds a
        column for a constant.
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
    L. Luo, B. Liao, C. Hua and R. Lu, "A double-weighted deterministic extreme learning machine
    based on sparse denoising autoencoder and its applications", 2022.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from elmcore import DPELMClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = DPELMClassifier(random_state=0).fit(X, y)
    >>> model.predict(X[[0, 60, 120]])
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
    """Double pseudo-inverse extreme learning machine (DPELM) for regression.

    It draws random output weights, solves for the input weights that suit them, and then solves for
    the output weights. In effect, its hidden layer sees only the outputs of a linear model. That
    makes it small, fast and nearly independent of the seed, but an ordinary ELM is usually more
    accurate.

    ``y`` may have one target or several, of any scale. The model suits a target that is a curved
    function of one linear combination of the columns.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        The number of hidden nodes. ``"auto"`` takes 400, and adds a linear path (a ridge regression
        on the input itself) where that lowers the validation error.
    activation : {"tanh", "sigmoid", "identity"}, default="tanh"
        The activation function of the hidden nodes. The method needs its inverse.
    alpha : float or "auto", default="auto"
        The ridge penalty on the output weights. ``"auto"`` tunes it on the training data, and 0
        gives the paper's pseudo-inverse.
    input_alpha : float or "auto", default="auto"
        The ridge penalty on the input weights of the hidden nodes. ``"auto"`` tunes it on the
        training data, and 0 gives the paper's pseudo-inverse.
    scaling : {"auto", "standard", "range", "sample", "common"}, default="auto"
        How the input is scaled. ``"standard"`` divides each column by its standard deviation, and
        ``"range"`` by its range. ``"sample"`` scales by range and then standardises each row.
        ``"common"`` uses one factor for all columns, which suits pixels. ``"auto"`` chooses between
        the first two.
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
    random_state : int, RandomState, Generator or None, default=None
        Seeds the random numbers. Pass an int to get the same model from every fit.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    n_hidden_ : int
        The number of hidden nodes.
    n_linear_ : int
        The number of extra nodes that carry the linear path, or 0 if the model has none.
    alpha_ : float
        The penalty that was used for the output weights.
    input_alpha_ : float
        The penalty that was used for the input weights.
    scaling_ : str
        The scaling that was used.
    loss_ : str
        The loss that the output weights minimise, which is always ``"squared"``.
    random_output_weights_ : ndarray of shape (n_hidden_, n_targets + 1)
        The random output weights from which the input weights were solved. The extra column is for
        a constant.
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
    L. Luo, B. Liao, C. Hua and R. Lu, "A double-weighted deterministic extreme learning machine
    based on sparse denoising autoencoder and its applications", 2022.

    Examples
    --------
    >>> import numpy as np
    >>> from elmcore import DPELMRegressor
    >>> X = np.linspace(-3, 3, 100).reshape(-1, 1)
    >>> model = DPELMRegressor(random_state=0).fit(X, np.tanh(X[:, 0]))
    >>> model.predict([[0.55]]).round(1)
    array([0.5])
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
