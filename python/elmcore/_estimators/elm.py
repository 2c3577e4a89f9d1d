"""The extreme learning machine."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _elmcore as core
from .._backends import uses_torch
from .._data import checks
from .._data.blocks import Matrix
from .._data.class_weights import ClassWeight
from .network import Job, Network, NetworkClassifier, NetworkRegressor

_RADIAL = "exp"  # the core's name for an RBF node
_SOLVERS = ("auto", "exact", "rounded", "iterative")


class RandomNetwork(Network):
    """A network whose hidden layer is random, with or without encoders before it."""

    _FITTED = frozenset(
        {"n_hidden_", "activation_", "alpha_", "gain_", "scaling_", "solver_", "growth_curve_"}
    )
    n_hidden: int | str
    activation: str | Sequence[str]
    alpha: float | str
    gain: float | str
    scaling: str
    # An OS-ELM lacks these.
    max_hidden: int | str = "auto"
    prune: int | str | None = None
    solver: str = "auto"
    _takes_dask = True
    _scalings: tuple[str, ...] = core.SCALINGS

    def _precision(self, x: Matrix, dtype: Any) -> np.dtype[Any]:
        if checks.choice("solver", self.solver, _SOLVERS) != "iterative":
            return super()._precision(x, dtype)
        precision = checks.precision(np.float32 if dtype is None else dtype)
        if uses_torch(self.device):
            raise ValueError(
                "solver='iterative' runs only with device='cpu'; use 'auto' or 'exact'"
            )
        if precision != np.float32 or self.prune is not None or not self._kind_of_targets():
            raise ValueError(
                "solver='iterative' keeps two digits, so it is for classifiers in float32, without "
                "prune; use 'auto' or 'exact'"
            )
        return precision

    def _network_options(self) -> dict[str, Any]:
        pruned = None
        if self.prune is not None:
            pruned = checks.auto_or(checks.count, "prune", self.prune) or 0
        encoders = self._encoder_options()
        return {
            **encoders,
            "linear": self._is_free() and not encoders["encoder_widths"],
            **self._node_options(),
            "nodes": checks.auto_or(checks.count, "n_hidden", self.n_hidden),
            "most_nodes": checks.auto_or(checks.count, "max_hidden", self.max_hidden),
            "pruned_nodes": pruned,
            "scaling": checks.auto_or_choice("scaling", self.scaling, self._scalings),
            "gain": checks.auto_or(checks.gain, "gain", self.gain),
            "alpha": checks.auto_or(checks.number, "alpha", self.alpha),
            "solver": self.solver,
            "seed": self._seed(),
        }

    def _is_free(self) -> bool:
        """Whether the fit may add nodes of other kinds, since no plain layer was asked for."""
        return checks.is_auto(self.n_hidden)

    def _node_options(self) -> dict[str, Any]:
        return {
            "activation": checks.auto_or_choice("activation", self.activation, core.ACTIVATIONS)
        }

    def _train(self, job: Job) -> None:
        self._train_with(job, self._network_options())

    def _train_with(self, job: Job, options: dict[str, Any]) -> None:
        network = trained_network(job, options)
        if self.solver == "iterative" != network["solver"]:
            warnings.warn(
                "solver='iterative' gave way to the normal equations: alpha is too small for a "
                "hidden layer of bytes, or there are too few rows",
                stacklevel=4,
            )
        self._keep(network)

    def _keep(self, network: core.Network) -> None:
        self._keep_trained(network)
        self.n_hidden_ = network["nodes"]
        self.activation_: str | tuple[str, ...] = network["activation"]
        self.alpha_ = network["alpha"]
        self.gain_ = network["gain"]
        self.scaling_ = network["scaling"]
        self.solver_ = network["solver"]
        self.loss_ = "hinge" if network["hinge"] else "squared"
        self.growth_curve_ = dict(network["growth"])

    def _encoder_options(self) -> dict[str, Any]:
        raise NotImplementedError


def trained_network(job: Job, options: dict[str, Any]) -> core.Network:
    return core.train_network(
        job.x,
        job.y,
        job.classes,
        job.weights,
        job.groups,
        core.NetworkOptions(**options),
        job.dtype,
        job.progress,
    )


class _ELM(RandomNetwork):
    _FITTED = frozenset({"n_rules_"})
    node: str
    _scalings = (*core.SCALINGS, "relevance")

    def _encoder_options(self) -> dict[str, Any]:
        return {"encoder_widths": []}

    def _mixture(self) -> tuple[str, ...]:
        """The activations, if there is a sequence of them."""
        if not isinstance(self.activation, list | tuple | np.ndarray) or len(self.activation) == 0:
            return ()
        return tuple(
            str(checks.choice("each activation", name, core.ACTIVATIONS))
            for name in self.activation
        )

    def _node_options(self) -> dict[str, Any]:
        node = checks.choice("node", self.node, ("auto", "additive", "rbf", "mixed"))
        if node == "rbf":
            checks.choice("with node='rbf', activation", self.activation, ("auto", "gaussian"))
            return {"activation": "gaussian", "kinds": [_RADIAL]}
        mixture = self._mixture()
        options = {"activation": mixture[0]} if mixture else super()._node_options()
        kinds: list[str | None] = [*mixture] or [None]
        if node == "mixed":
            kinds = [each for kind in kinds for each in (kind, _RADIAL)]
        return {**options, "kinds": kinds, "rules": self._is_free()}

    def _is_free(self) -> bool:
        return checks.is_auto(self.node) and super()._is_free()

    def _keep(self, network: core.Network) -> None:
        super()._keep(network)
        self.activation_ = self._mixture() or self.activation_
        self.n_rules_ = network["rules"]


class ELMClassifier(_ELM, NetworkClassifier):
    """A hidden layer with a solved readout, for classification.

    Whatever is left at ``"auto"`` is chosen from the training data. Beside its random nodes, the
    model grows rules, which can draw a threshold, and takes a linear path where that helps. Giving
    ``n_hidden`` or ``node`` asks for a plain layer, which has neither.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        Hidden nodes. ``"auto"`` doubles them until the leave-one-out error stops falling.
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
        solver: str = "auto",
        class_weight: ClassWeight = None,
        missing: str = "auto",
        device: Any = "cpu",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())


class ELMRegressor(_ELM, NetworkRegressor):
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
        if checks.choice("loss", self.loss, ("squared", "huber")) == "squared":
            return super()._train(job)
        self._train_with(job, {**self._network_options(), "huber": True})
        self.loss_ = "huber"
