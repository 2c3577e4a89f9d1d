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
    """Only a fit shows what a file holds beside nodes and rules, so it may be repeated."""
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
        # Weights that would drown in float32 are frozen in float64, at twice the size.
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
    """A hidden layer with a solved readout, for classification.

    Whatever is left at ``"auto"`` is chosen from the training data. Beside its random nodes, the
    model grows rules, which can draw a threshold, and takes a linear path where that helps. Giving
    ``n_hidden`` or ``node`` asks for a plain layer, which has neither.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        Hidden nodes. ``"auto"`` doubles them until the leave-one-out error stops falling, and
        keeps the fewest whose error cannot be told from the least.
    activation : str or sequence of str, default="auto"
        ``"sine"``, ``"tanh"``, ``"sigmoid"``, ``"relu"``, ``"gaussian"``, ``"hardlim"`` or
        ``"identity"``. ``"auto"`` picks one of the first two. The additive nodes take those of a
        sequence in turn.
    node : {"auto", "additive", "rbf", "mixed"}, default="auto"
        An additive node computes ``activation(x·w + b)``. An RBF node is a Gaussian around a
        training row, which ``gain`` makes narrower. ``"mixed"`` has half of each. ``"auto"``
        takes additive nodes and, as said above, perhaps rules and linear ones.
    alpha : float or "auto", default="auto"
        The penalty on the squared readout weights; ``1/C`` in the ELM literature.
    gain : float or "auto", default="auto"
        The standard deviation of ``x·w``. A small gain gives a smooth model.
    scaling : str, default="auto"
        How the input is scaled: each column by its deviation (``"standard"``) or its range
        (``"range"``); by range and then each row to mean 0 and variance 1 (``"sample"``); or
        all columns by one number (``"common"``). ``"auto"`` picks among the first three or, with
        rules, ``"relevance"``: each column by its deviation, and by how much rules gain from it.
    max_hidden : int or "auto", default="auto"
        Where ``n_hidden="auto"`` stops at the latest. ``"auto"`` allows 1000 to 4000, which keeps a
        fit to seconds.
    prune : int, "auto" or None, default=None
        Keep only this many of the random nodes and rules, the most useful ones. ``"auto"`` keeps at
        most half: the fewest whose error on held-out rows is within 2% of the best.
    max_bytes : int, optional
        A bound on the file of the frozen model, which is spent on the nodes and rules that help
        most for their size. Unless ``dtype`` is given, the model is then in float32.
    solver : {"auto", "exact", "rounded", "iterative"}, default="auto"
        How the readout is solved. ``"exact"`` takes the normal equations, with no shortcut that
        costs digits. ``"rounded"`` lets a large float32 fit round their terms to 16 or 8 bits.
        ``"iterative"`` is for classifiers in float32: it is much faster for thousands of nodes,
        moves scores by a few percent, and takes ``max_hidden`` nodes without growing. ``"auto"``
        picks by the size of the problem. Where it iterates and ``alpha`` is ``"auto"`` too, it
        minimises a squared hinge loss, whose penalty is larger than ``alpha_``.
    class_weight : dict, "balanced" or None, default=None
        A factor on the weight of each label's rows. ``"balanced"`` gives all classes the same
        total. With several labels a row, a list has a dict for each.
    missing : {"auto", "fill", "error"}, default="auto"
        Whether a gap in ``X`` is filled in or refused, in ``fit`` and afterwards. ``"auto"`` fills
        if ``fit`` was given a DataFrame or text, or saw a gap. Infinity is always an error.
    device : str or torch.device, default="cpu"
        Where ``fit`` works: ``"cuda"`` or ``"cuda:1"`` for a GPU, which needs the extra ``[gpu]``.
        The model predicts, and goes on learning, on the CPU.
    dtype : {float32, float64}, optional
        The precision. By default float32 for float32 input, integers of up to 16 bits and tables
        with text or dates, and float64 for the rest.
    random_state : int, RandomState or Generator, optional
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_hidden_, activation_, alpha_, gain_, scaling_, solver_
        The values that were used for the random nodes.
    loss_ : {"squared", "hinge", "huber"}
        What their readout minimised. Rules for classes have a logistic loss, unless pruned.
    n_rules_, n_linear_ : int
        The hidden nodes that are rules, and those of the linear path, beside the random ones.
    column_kinds_ : list of str
        How each column was read, or that it was not used and why.
    feature_importances_ : ndarray of shape (n_features_in_,)
    growth_curve_ : dict
        For ``n_hidden="auto"``, each size that was tried, and its leave-one-out mean squared error
        on targets of ±1 or of unit variance, less any trend. Each of ``groups`` is left out whole.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if ``X`` had column names.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> ELMClassifier(random_state=0).fit(X, y).predict(X[[0, 60, 120]])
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
    """A hidden layer with a solved readout, for one or several targets of any scale.

    It has the parameters and attributes of :class:`ELMClassifier`, but for those of classes.

    Parameters
    ----------
    loss : {"squared", "huber"}, default="squared"
        Huber's loss is for targets of which some are wild. It counts a residual beyond twice their
        median size only linearly. The model is fitted several times over.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(-3, 3, 200)[:, None]
    >>> ELMRegressor(random_state=0).fit(X, X[:, 0] ** 2).predict([[2.0]]).round(2)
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
