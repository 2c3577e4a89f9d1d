"""The extreme learning machine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _elmcore as core
from .._data import checks
from .._data.class_weights import ClassWeight
from . import random_layer
from .budget import frozen_bytes, too_few_bytes
from .network import Classifier, Job, Regressor

_RADIAL = "exp"  # the core's name for an RBF node
_PADDING = 128  # bytes by which the alignment of a file's entries may change
_FITTED = random_layer.FITTED | {"n_rules_"}


def _mixture(model: Any) -> tuple[str, ...]:
    """The activations, if there is a sequence of them."""
    given = model.activation
    if not isinstance(given, list | tuple | np.ndarray):
        return ()
    return tuple(str(checks.choice("each activation", name, core.ACTIVATIONS)) for name in given)


def _node_options(model: Any) -> dict[str, Any]:
    node = checks.choice("node", model.node, ("auto", "additive", "rbf", "mixed"))
    if node == "rbf":
        checks.choice("with node='rbf', activation", model.activation, ("auto", "gaussian"))
        return {"activation": "gaussian", "kinds": [_RADIAL], "linear": False}
    mixture = _mixture(model)
    kinds: list[str | None] = [*mixture] or [None]
    if node == "mixed":
        kinds = [each for kind in kinds for each in (kind, _RADIAL)]
    activation = mixture[0] if mixture else random_layer.activation_of(model)
    # Unless a plain layer was asked for, the fit may add nodes of other kinds.
    free = node == "auto" and checks.is_auto(model.n_hidden)
    return {"activation": activation, "kinds": kinds, "rules": free, "linear": free}


def _train_within_budget(model: Any, job: Job, options: dict[str, Any]) -> core.Network:
    """Fits until the file is small enough. Only a fit shows the size of its other contents."""
    room = most = checks.count("max_bytes", model.max_bytes)
    if model.solver == "iterative":
        raise ValueError("solver='iterative' cannot keep to max_bytes; use 'auto' or 'exact'")
    if model.dtype is None:
        job = replace(job, dtype=np.dtype(np.float32))
    while True:
        network = random_layer.train(model, job, options | {"most_bytes": room})
        size, spent = frozen_bytes(model), network["node_bytes"]
        if size <= most:
            return network
        if room == 0:
            raise too_few_bytes(most, size)
        # Weights that float32 cannot hold well enough are frozen in float64, at twice the size.
        share = job.dtype.itemsize / model._lowered().dtype.itemsize
        room = max(min(room, spent) - ceil(share * (size - most)) - _PADDING, 0)


def _train(model: Any, job: Job, huber: bool = False) -> None:
    nodes = _node_options(model)
    options = random_layer.layer_options(model, (*core.SCALINGS, "relevance")) | nodes
    options["huber"] = huber
    if model.max_bytes is None:
        network = random_layer.train(model, job, options)
    else:
        network = _train_within_budget(model, job, options)
    model.n_rules_ = network["rules"]
    model.activation_ = _mixture(model) or model.activation_


class ELMClassifier(Classifier):
    """Extreme learning machine (ELM) for classification.

    An ELM is a neural network with one hidden layer, whose weights are drawn at random and never
    trained. Only the output weights are learned, by ridge regression.

    By default, the model adds two things to the random nodes where they lower the validation error.
    *Rules* are hidden nodes that test thresholds on a few columns, like the branches of a decision
    tree. The *linear path* is a ridge regression on the input itself. Where no column stands out,
    as in embeddings, it is a logistic regression instead, beside untuned nodes and no rules.

    Hyperparameters that are left at ``"auto"``, such as ``gain`` and ``alpha``, are tuned on the
    training data. The chosen values are in attributes such as ``gain_`` and ``alpha_``.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        The number of random hidden nodes. ``"auto"`` doubles it, up to ``max_hidden``, until the
        leave-one-out error stops falling. It then keeps the smallest layer that is not measurably
        worse than the best. Giving a number also turns off the rules and the linear path.
    activation : str or sequence of str, default="auto"
        The activation function of the hidden nodes: ``"sine"``, ``"tanh"``, ``"sigmoid"``,
        ``"relu"``, ``"gaussian"``, ``"hardlim"`` (a step) or ``"identity"``. ``"auto"`` chooses
        between the first two. With a sequence, the nodes take its functions in turn.
    node : {"auto", "additive", "rbf", "mixed"}, default="auto"
        The kind of hidden node. An additive node computes ``activation(x·w + b)``. An RBF node is a
        Gaussian centred on a training row, and a larger ``gain`` makes it narrower. ``"mixed"``
        takes half of each. ``"auto"`` takes additive nodes, and is the only value that allows rules
        and a linear path.
    alpha : float or "auto", default="auto"
        The ridge penalty on the output weights, as in scikit-learn's ``Ridge``. Larger values
        regularise more. The ELM literature calls it ``1/C``. ``"auto"`` chooses it by the
        leave-one-out error.
    gain : float or "auto", default="auto"
        The scale of the random weights, given as the standard deviation of a node's input ``x·w``.
        A small gain gives a smooth model, and a large one can fit finer detail. ``"auto"`` chooses
        it by the leave-one-out error.
    scaling : {"auto", "standard", "range", "sample", "common", "relevance"}, default="auto"
        How the input is scaled. ``"standard"`` divides each column by its standard deviation, and
        ``"range"`` by its range. ``"sample"`` scales by range and then standardises each row.
        ``"common"`` uses one factor for all columns, which suits pixels. ``"relevance"``
        standardises each column and weights it by how useful the rules found it. ``"auto"`` chooses
        among the first three and, if there are rules, ``"relevance"``.
    max_hidden : int or "auto", default="auto"
        The most nodes that ``n_hidden="auto"`` may take. ``"auto"`` allows 1000 to 4000, depending
        on the size of the data.
    prune : int, "auto" or None, default=None
        Keep only this many random nodes and rules in all, the most useful ones, so that the model
        is smaller and predicts faster. ``"auto"`` keeps the fewest whose validation error is within
        2% of the best, and at most half. None keeps all.
    max_bytes : int or None, default=None
        The largest size, in bytes, of the file that ``save(freeze(model), path)`` writes. The fit
        keeps the nodes and rules that help most for their size. The model is then in float32,
        unless ``dtype`` is given.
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
    n_hidden_ : int
        The number of random hidden nodes.
    n_rules_ : int
        The number of rules.
    n_linear_ : int
        The number of extra nodes that carry the linear path, or 0 if the model has none.
    activation_ : str or tuple of str
        The activation function, or functions, that the random nodes use.
    alpha_ : float
        The ridge penalty that was used.
    gain_ : float
        The gain that was used.
    scaling_ : str
        The scaling that was used.
    solver_ : {"exact", "rounded", "iterative"}
        The solver that ran.
    loss_ : {"squared", "hinge"}
        The loss that the output weights of the random nodes minimise. Those of the rules minimise
        the logistic loss, unless the model is pruned.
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

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from elmcore import ELMClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = ELMClassifier(random_state=0).fit(X, y)
    >>> model.predict(X[[0, 60, 120]])
    array([0, 1, 2])
    """

    __module__ = "elmcore"
    _FITTED = _FITTED
    _takes_dask = True
    _train = _train

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        activation: str | Sequence[str] = "auto",
        node: str = "auto",
        alpha: float | str = "auto",
        gain: float | str = "auto",
        scaling: str = "auto",
        max_hidden: int | str = "auto",
        prune: int | str | None = None,
        max_bytes: int | None = None,
        solver: str = "auto",
        class_weight: ClassWeight = None,
        missing: str = "auto",
        device: Any = "cpu",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())


class ELMRegressor(Regressor):
    """Extreme learning machine (ELM) for regression.

    An ELM is a neural network with one hidden layer, whose weights are drawn at random and never
    trained. Only the output weights are learned, by ridge regression.

    By default, the model adds two things to the random nodes where they lower the validation error.
    *Rules* are hidden nodes that test thresholds on a few columns, like the branches of a decision
    tree. The *linear path* is a ridge regression on the input itself.

    Hyperparameters that are left at ``"auto"``, such as ``gain`` and ``alpha``, are tuned on the
    training data. The chosen values are in attributes such as ``gain_`` and ``alpha_``.

    ``y`` may have one target or several, of any scale.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        The number of random hidden nodes. ``"auto"`` doubles it, up to ``max_hidden``, until the
        leave-one-out error stops falling. It then keeps the smallest layer that is not measurably
        worse than the best. Giving a number also turns off the rules and the linear path.
    activation : str or sequence of str, default="auto"
        The activation function of the hidden nodes: ``"sine"``, ``"tanh"``, ``"sigmoid"``,
        ``"relu"``, ``"gaussian"``, ``"hardlim"`` (a step) or ``"identity"``. ``"auto"`` chooses
        between the first two. With a sequence, the nodes take its functions in turn.
    node : {"auto", "additive", "rbf", "mixed"}, default="auto"
        The kind of hidden node. An additive node computes ``activation(x·w + b)``. An RBF node is a
        Gaussian centred on a training row, and a larger ``gain`` makes it narrower. ``"mixed"``
        takes half of each. ``"auto"`` takes additive nodes, and is the only value that allows rules
        and a linear path.
    alpha : float or "auto", default="auto"
        The ridge penalty on the output weights, as in scikit-learn's ``Ridge``. Larger values
        regularise more. The ELM literature calls it ``1/C``. ``"auto"`` chooses it by the
        leave-one-out error.
    gain : float or "auto", default="auto"
        The scale of the random weights, given as the standard deviation of a node's input ``x·w``.
        A small gain gives a smooth model, and a large one can fit finer detail. ``"auto"`` chooses
        it by the leave-one-out error.
    scaling : {"auto", "standard", "range", "sample", "common", "relevance"}, default="auto"
        How the input is scaled. ``"standard"`` divides each column by its standard deviation, and
        ``"range"`` by its range. ``"sample"`` scales by range and then standardises each row.
        ``"common"`` uses one factor for all columns, which suits pixels. ``"relevance"``
        standardises each column and weights it by how useful the rules found it. ``"auto"`` chooses
        among the first three and, if there are rules, ``"relevance"``.
    max_hidden : int or "auto", default="auto"
        The most nodes that ``n_hidden="auto"`` may take. ``"auto"`` allows 1000 to 4000, depending
        on the size of the data.
    prune : int, "auto" or None, default=None
        Keep only this many random nodes and rules in all, the most useful ones, so that the model
        is smaller and predicts faster. ``"auto"`` keeps the fewest whose validation error is within
        2% of the best, and at most half. None keeps all.
    max_bytes : int or None, default=None
        The largest size, in bytes, of the file that ``save(freeze(model), path)`` writes. The fit
        keeps the nodes and rules that help most for their size. The model is then in float32,
        unless ``dtype`` is given.
    solver : {"auto", "exact", "rounded"}, default="auto"
        How the output weights are solved for. ``"exact"`` solves the normal equations without any
        shortcut that costs precision. ``"rounded"`` lets a large float32 fit round the hidden layer
        to 16 bits while it forms those equations. ``"auto"`` chooses by the size of the problem.
    loss : {"squared", "huber"}, default="squared"
        The loss to minimise. Use ``"huber"`` if some targets are gross outliers. It is linear for
        residuals beyond twice the median absolute residual, and costs several fits.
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
        The number of random hidden nodes.
    n_rules_ : int
        The number of rules.
    n_linear_ : int
        The number of extra nodes that carry the linear path, or 0 if the model has none.
    activation_ : str or tuple of str
        The activation function, or functions, that the random nodes use.
    alpha_ : float
        The ridge penalty that was used.
    gain_ : float
        The gain that was used.
    scaling_ : str
        The scaling that was used.
    solver_ : {"exact", "rounded"}
        The solver that ran.
    loss_ : {"squared", "huber"}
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

    Examples
    --------
    >>> import numpy as np
    >>> from elmcore import ELMRegressor
    >>> X = np.linspace(-3, 3, 100).reshape(-1, 1)
    >>> model = ELMRegressor(random_state=0).fit(X, X[:, 0] ** 2)
    >>> model.predict([[2.0]]).round(1)
    array([4.])
    """

    __module__ = "elmcore"
    _FITTED = _FITTED
    _takes_dask = True
    loss: str

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        activation: str | Sequence[str] = "auto",
        node: str = "auto",
        alpha: float | str = "auto",
        gain: float | str = "auto",
        scaling: str = "auto",
        max_hidden: int | str = "auto",
        prune: int | str | None = None,
        max_bytes: int | None = None,
        solver: str = "auto",
        loss: str = "squared",
        missing: str = "auto",
        device: Any = "cpu",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _train(self, job: Job) -> None:
        loss = checks.choice("loss", self.loss, ("squared", "huber"))
        _train(self, job, huber=loss == "huber")
        self.loss_ = loss
