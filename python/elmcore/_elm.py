"""The extreme learning machine."""

from __future__ import annotations

from typing import Any

from numpy.typing import DTypeLike

from . import _checks
from ._chain import Chain
from ._native import core
from ._network import Job, Network, NetworkClassifier, NetworkRegressor


class RandomNetwork(Network):
    """A network whose hidden layer is random, with or without encoders before it."""

    n_hidden: int | str
    activation: str
    alpha: float | str
    gain: float | str
    scaling: str
    _takes_dask = True

    def _network_options(self) -> dict[str, Any]:
        return {
            **self._encoder_options(),
            "nodes": _checks.auto_or(_checks.count, "n_hidden", self.n_hidden),
            "activation": _checks.auto_or_choice("activation", self.activation, core.ACTIVATIONS),
            "scaling": _checks.auto_or_choice("scaling", self.scaling, core.SCALINGS),
            "gain": _checks.auto_or(_checks.gain, "gain", self.gain),
            "alpha": _checks.auto_or(_checks.number, "alpha", self.alpha),
            "seed": self._seed(),
        }

    def _train(self, job: Job) -> None:
        options = core.NetworkOptions(**self._network_options())
        self._keep(
            core.train_network(
                job.x, job.y, job.classes, job.weights, options, job.dtype, job.progress
            )
        )

    def _keep(self, network: core.Network) -> None:
        self._chain = Chain(network["chain"])
        self._sharpness = network["sharpness"]
        self.n_hidden_ = network["nodes"]
        self.activation_ = network["activation"]
        self.alpha_ = network["alpha"]
        self.gain_ = network["gain"]
        self.scaling_ = network["scaling"]

    def _encoder_options(self) -> dict[str, Any]:
        raise NotImplementedError


class _ELM(RandomNetwork):
    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        activation: str = "auto",
        node: str = "additive",
        alpha: float | str = "auto",
        gain: float | str = "auto",
        scaling: str = "auto",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_hidden = n_hidden
        self.activation = activation
        self.node = node
        self.alpha = alpha
        self.gain = gain
        self.scaling = scaling
        self.dtype = dtype
        self.random_state = random_state
        self.verbose = verbose

    def _encoder_options(self) -> dict[str, Any]:
        _checks.choice("node", self.node, ("additive",))
        return {"encoder_widths": []}


class ELMClassifier(_ELM, NetworkClassifier):
    """A random hidden layer with a ridge readout, for classification.

    Whatever is left at ``"auto"`` is chosen from the training data.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        Hidden nodes. ``"auto"`` takes 1000 to 4000, by the number of rows.
    activation : str, default="auto"
        ``"sine"``, ``"tanh"``, ``"sigmoid"``, ``"relu"``, ``"gaussian"``, ``"hardlim"`` or
        ``"identity"``. ``"auto"`` picks one of the first two.
    node : {"additive"}, default="additive"
        An additive node computes ``activation(x·w + b)``.
    alpha : float or "auto", default="auto"
        The penalty on the squared readout weights; ``1/C`` in the ELM literature.
    gain : float or "auto", default="auto"
        The standard deviation of ``x·w``. A small gain gives a smooth model.
    scaling : str, default="auto"
        How the input is scaled: each column by its deviation (``"standard"``) or its range
        (``"range"``); by range and then each row to mean 0 and variance 1 (``"sample"``); or
        all columns by one number (``"common"``). ``"auto"`` picks among the first three.
    dtype : {float32, float64}, optional
        The precision. By default float32 for float32 input and integers of up to 16 bits, and
        float64 for the rest.
    random_state : int, RandomState or Generator, optional
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_hidden_, activation_, alpha_, gain_, scaling_
        The values that were used.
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


class ELMRegressor(_ELM, NetworkRegressor):
    """A random hidden layer with a ridge readout, for one or several targets of any scale.

    It has the parameters and attributes of :class:`ELMClassifier`, but for ``classes_``.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(-3, 3, 200)[:, None]
    >>> ELMRegressor(random_state=0).fit(X, X[:, 0] ** 2).predict([[2.0]]).round(2)
    array([4.])
    """
