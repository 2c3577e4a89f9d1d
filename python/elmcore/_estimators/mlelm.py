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
    """Multilayer extreme learning machine (ML-ELM) for classification.

    A stack of autoencoders encodes the input. A layer of random hidden nodes follows, and its
    output weights are learned by ridge regression. The model also adds a *linear path*, a ridge
    regression on the input itself, where that lowers the validation error.

    Each autoencoder learns, by ridge regression, to reconstruct its input from a random layer with
    orthonormal weights. It then encodes with the transpose of the weights that it learned. An
    autoencoder that is as wide as the one before it learns an orthogonal matrix instead, and has no
    activation.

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
    activation : str, default="auto"
        The activation function of the hidden nodes: ``"sine"``, ``"tanh"``, ``"sigmoid"``,
        ``"relu"``, ``"gaussian"``, ``"hardlim"`` (a step) or ``"identity"``. ``"auto"`` chooses
        between the first two.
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
    encoder_activation : str, default="sigmoid"
        The activation function of the autoencoders' random layers and of their output. It is any of
        the functions that ``activation`` lists.
    encoder_alpha : float, sequence of float or "auto", default="auto"
        The ridge penalty of the autoencoders, as one number or one for each. It is relative to the
        mean diagonal of their normal equations. A large penalty keeps only the leading principal
        components. ``"auto"`` tunes the first, and gives the others 0.01.
    max_hidden : int or "auto", default="auto"
        The most nodes that ``n_hidden="auto"`` may take. ``"auto"`` allows 1000 to 4000, depending
        on the size of the data.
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
    encoder_alpha_ : tuple of float
        The ridge penalty of each autoencoder.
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
    L. L. C. Kasun, H. Zhou, G.-B. Huang and C. M. Vong, "Representational learning with extreme
    learning machine for big data", 2013.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from elmcore import MLELMClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = MLELMClassifier(random_state=0).fit(X, y)
    >>> model.predict(X[[0, 60, 120]])
    array([0, 1, 2])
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
    """Multilayer extreme learning machine (ML-ELM) for regression.

    A stack of autoencoders encodes the input. A layer of random hidden nodes follows, and its
    output weights are learned by ridge regression. The model also adds a *linear path*, a ridge
    regression on the input itself, where that lowers the validation error.

    Each autoencoder learns, by ridge regression, to reconstruct its input from a random layer with
    orthonormal weights. It then encodes with the transpose of the weights that it learned. An
    autoencoder that is as wide as the one before it learns an orthogonal matrix instead, and has no
    activation.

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
    activation : str, default="auto"
        The activation function of the hidden nodes: ``"sine"``, ``"tanh"``, ``"sigmoid"``,
        ``"relu"``, ``"gaussian"``, ``"hardlim"`` (a step) or ``"identity"``. ``"auto"`` chooses
        between the first two.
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
    encoder_activation : str, default="sigmoid"
        The activation function of the autoencoders' random layers and of their output. It is any of
        the functions that ``activation`` lists.
    encoder_alpha : float, sequence of float or "auto", default="auto"
        The ridge penalty of the autoencoders, as one number or one for each. It is relative to the
        mean diagonal of their normal equations. A large penalty keeps only the leading principal
        components. ``"auto"`` tunes the first, and gives the others 0.01.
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
    encoder_alpha_ : tuple of float
        The ridge penalty of each autoencoder.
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
    L. L. C. Kasun, H. Zhou, G.-B. Huang and C. M. Vong, "Representational learning with extreme
    learning machine for big data", 2013.

    Examples
    --------
    >>> import numpy as np
    >>> from elmcore import MLELMRegressor
    >>> X = np.linspace(-3, 3, 100).reshape(-1, 1)
    >>> model = MLELMRegressor(random_state=0).fit(X, X[:, 0] ** 2)
    >>> model.predict([[2.0]]).round(1)
    array([4.])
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
