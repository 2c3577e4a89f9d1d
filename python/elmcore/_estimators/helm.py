"""The hierarchical extreme learning machine."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from .._data import checks
from .._data.class_weights import ClassWeight
from . import merging, online, random_layer
from .network import Classifier, Job, Regressor

_FITTED = random_layer.FITTED | {
    "encoder_components_",
    "layers_",
    "encoder_iter_",
    "receptive_field_",
}


def _train(model: Any, job: Job) -> None:
    options: dict[str, Any] = {
        "encoder_widths": checks.widths("layers", model.layers),
        "l1": checks.number("l1", model.l1, below=1),
        "encoder_iterations": checks.auto_or(checks.count, "encoder_iter", model.encoder_iter),
        "resumable": online.keeps_warm_start(model),
        "activation": random_layer.activation_of(model),
    }
    if model.receptive_field is None:
        options["receptive_field"] = 0
    elif not checks.is_auto(model.receptive_field):
        options["receptive_field"] = checks.count("receptive_field", model.receptive_field)
    network = random_layer.train(model, job, random_layer.layer_options(model) | options)
    online.keep_warm_start(model, network["warm_start"], job)
    model.encoder_components_ = network["encoder_betas"]
    model.layers_ = tuple(len(beta) for beta in model.encoder_components_)
    model.encoder_iter_ = network["encoder_iterations"]
    model.receptive_field_ = network["receptive_field"] or None


class HELMClassifier(Classifier):
    """Hierarchical extreme learning machine (H-ELM) for classification.

    A stack of sparse linear autoencoders encodes the input. A layer of random hidden nodes follows,
    and its output weights are learned by ridge regression. Use it for data with many correlated
    columns. The model also adds a *linear path*, a ridge regression on the input itself, where that
    lowers the validation error.

    Hyperparameters that are left at ``"auto"``, such as ``gain`` and ``alpha``, are tuned on the
    training data. The chosen values are in attributes such as ``gain_`` and ``alpha_``.

    Parameters
    ----------
    layers : sequence of int or "auto", default="auto"
        The width of each autoencoder. ``"auto"`` takes two that are as wide as the input, usually
        up to 700. Giving the widths also turns off the linear path.
    n_hidden : int or "auto", default="auto"
        The number of hidden nodes. ``"auto"`` doubles it, up to ``max_hidden``, until the
        leave-one-out error stops falling. It then keeps the smallest layer that is not measurably
        worse than the best. Giving a number also turns off the linear path.
    activation : str, default="sine"
        The activation function of the hidden nodes: ``"sine"``, ``"tanh"``, ``"sigmoid"``,
        ``"relu"``, ``"gaussian"``, ``"hardlim"`` or ``"identity"``. Sine is best on images. On
        tables, try ``"auto"``, which chooses between sine and tanh.
    alpha : float or "auto", default="auto"
        The ridge penalty on the output weights, as in scikit-learn's ``Ridge``. Larger values
        regularise more. The ELM literature calls it ``1/C``. ``"auto"`` chooses it by the
        leave-one-out error.
    gain : float or "auto", default="auto"
        The scale of the random weights, given as the standard deviation of a node's input ``x·w``.
        A small gain gives a smooth model, and a large one can fit finer detail. ``"auto"`` chooses
        it by the leave-one-out error.
    scaling : {"auto", "standard", "range", "sample", "common"}, default="auto"
        How the input is scaled. ``"standard"`` divides each column by its standard deviation, and
        ``"range"`` by its range. ``"sample"`` scales by range and then standardises each row.
        ``"common"`` uses one factor for all columns, which suits pixels. ``"auto"`` chooses among
        the first three.
    l1 : float, default=1e-4
        The L1 penalty of the autoencoders, as a fraction of the smallest penalty that would make
        all their weights zero. Larger values give sparser weights.
    encoder_iter : int or "auto", default="auto"
        The number of FISTA iterations for the first autoencoder. With few, it keeps only the
        leading principal components of the input, and with many it keeps all. Later autoencoders
        get twice as many, and at least 50.
    receptive_field : int, "auto" or None, default="auto"
        The number of correlated columns that each hidden node sees. On images, these form a patch
        of nearby pixels. None gives dense random weights, as in the paper. ``"auto"`` chooses among
        all columns, half and a fifth of them.
    max_hidden : int or "auto", default="auto"
        The most nodes that ``n_hidden="auto"`` may take. ``"auto"`` allows 1000 to 4000, depending
        on the size of the data. On float32 data with at least 15,000 rows and over 700 columns, it
        allows up to 10,000.
    prune : int, "auto" or None, default=None
        Keep only this many hidden nodes, the most useful ones, so that the model is smaller and
        predicts faster. ``"auto"`` keeps the fewest whose validation error is within 2% of the
        best, and at most half. None keeps all.
    solver : {"auto", "exact", "rounded", "iterative"}, default="auto"
        How the output weights are solved for.

        - ``"exact"`` solves the normal equations without any shortcut that costs precision.
        - ``"rounded"`` lets a large float32 fit round the hidden layer to 16 or 8 bits while it
          forms those equations.
        - ``"iterative"`` uses conjugate gradients, in float32. It is much faster for thousands of
          nodes, but changes the scores by a few percent. With ``n_hidden="auto"`` it takes
          ``max_hidden`` nodes. It cannot be combined with ``prune``.
        - ``"auto"`` chooses by the size of the problem. If it iterates and ``alpha`` is ``"auto"``
          too, it minimises a squared hinge loss, with a penalty that is larger than ``alpha_``.
    resumable : bool or "auto", default="auto"
        Whether ``partial_fit`` can continue from ``fit``. With ``"auto"`` it can, unless the model
        has been saved or pickled in between. With True it can even then, and the file grows by
        ``n_hidden² / 2`` numbers. With False it cannot, which saves that memory.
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
    layers_ : tuple of int
        The widths of the autoencoders.
    encoder_components_ : list of ndarray
        The weights of each autoencoder, of shape (its width, the width of its input).
    encoder_iter_ : int
        The number of FISTA iterations that the first autoencoder was given.
    receptive_field_ : int or None
        The number of columns that each hidden node sees, or None if it sees all.
    n_hidden_ : int
        The number of random hidden nodes.
    n_linear_ : int
        The number of extra nodes that carry the linear path, or 0 if the model has none.
    activation_ : str
        The activation function that was used.
    alpha_ : float
        The ridge penalty that was used.
    gain_ : float
        The gain that was used.
    scaling_ : str
        The scaling that was used.
    solver_ : {"exact", "rounded", "iterative"}
        The solver that ran.
    loss_ : {"squared", "hinge"}
        The loss that the output weights minimise.
    growth_curve_ : dict
        For ``n_hidden="auto"``, maps each number of nodes that was tried to its leave-one-out mean
        squared error. The error is measured on labels coded as ±1, or on standardised targets
        without their linear trend. It is empty if the layer did not grow.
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
    J. Tang, C. Deng and G.-B. Huang, "Extreme learning machine for multilayer perceptron", 2016.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from elmcore import HELMClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = HELMClassifier(random_state=0).fit(X, y)
    >>> model.predict(X[[0, 60, 120]])
    array([0, 1, 2])
    """

    __module__ = "elmcore"
    _FITTED = _FITTED
    _takes_dask = True
    _train = _train
    _start = online.start_by_fit
    partial_fit = online.partial_fit_classes
    empty_copy, merge, remove = merging.empty_copy, merging.merge, merging.remove

    def __init__(
        self,
        layers: Sequence[int] | str = "auto",
        n_hidden: int | str = "auto",
        *,
        activation: str = "sine",
        alpha: float | str = "auto",
        gain: float | str = "auto",
        scaling: str = "auto",
        l1: float = 1e-4,
        encoder_iter: int | str = "auto",
        receptive_field: int | str | None = "auto",
        max_hidden: int | str = "auto",
        prune: int | str | None = None,
        solver: str = "auto",
        resumable: bool | str = "auto",
        class_weight: ClassWeight = None,
        missing: str = "auto",
        device: Any = "cpu",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())


class HELMRegressor(Regressor):
    """Hierarchical extreme learning machine (H-ELM) for regression.

    A stack of sparse linear autoencoders encodes the input. A layer of random hidden nodes follows,
    and its output weights are learned by ridge regression. Use it for data with many correlated
    columns. The model also adds a *linear path*, a ridge regression on the input itself, where that
    lowers the validation error.

    Hyperparameters that are left at ``"auto"``, such as ``gain`` and ``alpha``, are tuned on the
    training data. The chosen values are in attributes such as ``gain_`` and ``alpha_``.

    ``y`` may have one target or several, of any scale.

    Parameters
    ----------
    layers : sequence of int or "auto", default="auto"
        The width of each autoencoder. ``"auto"`` takes two that are as wide as the input, usually
        up to 700. Giving the widths also turns off the linear path.
    n_hidden : int or "auto", default="auto"
        The number of hidden nodes. ``"auto"`` doubles it, up to ``max_hidden``, until the
        leave-one-out error stops falling. It then keeps the smallest layer that is not measurably
        worse than the best. Giving a number also turns off the linear path.
    activation : str, default="sine"
        The activation function of the hidden nodes: ``"sine"``, ``"tanh"``, ``"sigmoid"``,
        ``"relu"``, ``"gaussian"``, ``"hardlim"`` or ``"identity"``. Sine is best on images. On
        tables, try ``"auto"``, which chooses between sine and tanh.
    alpha : float or "auto", default="auto"
        The ridge penalty on the output weights, as in scikit-learn's ``Ridge``. Larger values
        regularise more. The ELM literature calls it ``1/C``. ``"auto"`` chooses it by the
        leave-one-out error.
    gain : float or "auto", default="auto"
        The scale of the random weights, given as the standard deviation of a node's input ``x·w``.
        A small gain gives a smooth model, and a large one can fit finer detail. ``"auto"`` chooses
        it by the leave-one-out error.
    scaling : {"auto", "standard", "range", "sample", "common"}, default="auto"
        How the input is scaled. ``"standard"`` divides each column by its standard deviation, and
        ``"range"`` by its range. ``"sample"`` scales by range and then standardises each row.
        ``"common"`` uses one factor for all columns, which suits pixels. ``"auto"`` chooses among
        the first three.
    l1 : float, default=1e-4
        The L1 penalty of the autoencoders, as a fraction of the smallest penalty that would make
        all their weights zero. Larger values give sparser weights.
    encoder_iter : int or "auto", default="auto"
        The number of FISTA iterations for the first autoencoder. With few, it keeps only the
        leading principal components of the input, and with many it keeps all. Later autoencoders
        get twice as many, and at least 50.
    receptive_field : int, "auto" or None, default="auto"
        The number of correlated columns that each hidden node sees. On images, these form a patch
        of nearby pixels. None gives dense random weights, as in the paper. ``"auto"`` chooses among
        all columns, half and a fifth of them.
    max_hidden : int or "auto", default="auto"
        The most nodes that ``n_hidden="auto"`` may take. ``"auto"`` allows 1000 to 4000, depending
        on the size of the data.
    prune : int, "auto" or None, default=None
        Keep only this many hidden nodes, the most useful ones, so that the model is smaller and
        predicts faster. ``"auto"`` keeps the fewest whose validation error is within 2% of the
        best, and at most half. None keeps all.
    solver : {"auto", "exact", "rounded"}, default="auto"
        How the output weights are solved for. ``"exact"`` solves the normal equations without any
        shortcut that costs precision. ``"rounded"`` lets a large float32 fit round the hidden layer
        to 16 bits while it forms those equations. ``"auto"`` chooses by the size of the problem.
    resumable : bool or "auto", default="auto"
        Whether ``partial_fit`` can continue from ``fit``. With ``"auto"`` it can, unless the model
        has been saved or pickled in between. With True it can even then, and the file grows by
        ``n_hidden² / 2`` numbers. With False it cannot, which saves that memory.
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
    layers_ : tuple of int
        The widths of the autoencoders.
    encoder_components_ : list of ndarray
        The weights of each autoencoder, of shape (its width, the width of its input).
    encoder_iter_ : int
        The number of FISTA iterations that the first autoencoder was given.
    receptive_field_ : int or None
        The number of columns that each hidden node sees, or None if it sees all.
    n_hidden_ : int
        The number of random hidden nodes.
    n_linear_ : int
        The number of extra nodes that carry the linear path, or 0 if the model has none.
    activation_ : str
        The activation function that was used.
    alpha_ : float
        The ridge penalty that was used.
    gain_ : float
        The gain that was used.
    scaling_ : str
        The scaling that was used.
    solver_ : {"exact", "rounded"}
        The solver that ran.
    loss_ : str
        The loss that the output weights minimise, which is always ``"squared"``.
    growth_curve_ : dict
        For ``n_hidden="auto"``, maps each number of nodes that was tried to its leave-one-out mean
        squared error. The error is measured on labels coded as ±1, or on standardised targets
        without their linear trend. It is empty if the layer did not grow.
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
    J. Tang, C. Deng and G.-B. Huang, "Extreme learning machine for multilayer perceptron", 2016.

    Examples
    --------
    >>> import numpy as np
    >>> from elmcore import HELMRegressor
    >>> X = np.linspace(-3, 3, 100).reshape(-1, 1)
    >>> model = HELMRegressor(random_state=0).fit(X, X[:, 0] ** 2)
    >>> model.predict([[2.0]]).round(1)
    array([4.])
    """

    __module__ = "elmcore"
    _FITTED = _FITTED
    _takes_dask = True
    _train = _train
    _start = online.start_by_fit
    partial_fit = online.partial_fit_values
    empty_copy, merge, remove = merging.empty_copy, merging.merge, merging.remove

    def __init__(
        self,
        layers: Sequence[int] | str = "auto",
        n_hidden: int | str = "auto",
        *,
        activation: str = "sine",
        alpha: float | str = "auto",
        gain: float | str = "auto",
        scaling: str = "auto",
        l1: float = 1e-4,
        encoder_iter: int | str = "auto",
        receptive_field: int | str | None = "auto",
        max_hidden: int | str = "auto",
        prune: int | str | None = None,
        solver: str = "auto",
        resumable: bool | str = "auto",
        missing: str = "auto",
        device: Any = "cpu",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())
