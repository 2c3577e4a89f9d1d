"""The online sequential extreme learning machine."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._data import checks
from .._data.blocks import in_one_order
from .._data.class_weights import ClassWeight
from . import merging, online, random_layer
from .chunks import read_chunk
from .network import Classifier, Regressor

_NODES = 500
# Of the first chunk, if it is to choose the features whatever ``n_warmup`` says.
MOST_FIRST_ROWS = 10_000


def _start(
    model: Any, X: Any, y: Any, sample_weight: Any, groups: Any = None, classes: Any = None
) -> None:
    chunk = read_chunk(model, X, y, sample_weight, groups, classes)
    checks.auto_or(checks.positive, "alpha", model.alpha)
    options = random_layer.layer_options(model) | {"activation": random_layer.activation_of(model)}
    warm_up = checks.count("n_warmup", model.n_warmup)
    if chunk.groups is not None:  # the first rows may hold few of them, and later ones have none
        rows = len(chunk.x) if chunk.weights is None else int(np.count_nonzero(chunk.weights))
        warm_up = min(rows, max(warm_up, MOST_FIRST_ROWS))
    online.open_stream(
        model, chunk, options | {"nodes": options["nodes"] or _NODES}, warm_up, model.dtype
    )
    online.learn(model, chunk)


def _fit(self: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
    with self._replacement() as model:
        _start(model, *in_one_order(X, y, sample_weight, groups))


class OSELMClassifier(Classifier):
    """An ELM that learns from a stream, in chunks of any size from one row on, for classification.

    The model depends on the rows and their order, not on how they were cut into chunks. ``fit``
    starts a new stream. Threads may predict while another one updates.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        The number of hidden nodes. The time to learn a row grows with its square. ``"auto"`` takes
        500 random nodes and, where a linear path helps, a linear node for each input.
    alpha : float or "auto", default="auto"
        The positive penalty on the squared weights of the readout. It does not fade with the rows.
        ``"auto"`` tunes it during the warm-up. After that it follows the rows by generalised
        cross-validation, unless ``forgetting`` is below 1 or ``fit`` was given ``groups``.
    forgetting : float, default=1.0
        Each new row multiplies the weight of all earlier ones by this. The model then remembers
        about ``1 / (1 - forgetting)`` rows.
    activation : str, default="auto"
        The function of the random nodes: ``"sine"``, ``"tanh"``, ``"sigmoid"``, ``"relu"``,
        ``"gaussian"``, ``"hardlim"`` or ``"identity"``. ``"auto"`` picks one of the first two.
    gain : float or "auto", default="auto"
        The standard deviation of a random node's input. A small gain gives a smooth model.
    scaling : str, default="auto"
        How the input is scaled: each column by its deviation (``"standard"``) or its range
        (``"range"``); by range and then each row to mean 0 and variance 1 (``"sample"``); or
        all columns by one number (``"common"``). ``"auto"`` picks among the first three.
    n_warmup : int, default=1000
        The scaling, and whatever is left at ``"auto"``, come from this many first rows. Until they
        have come, the model keeps its rows, and learns them again whenever it revises its choice.
        Later it keeps a sample of up to 4000 rows, and starts anew from that if the stream has
        outgrown its features.
    class_weight : dict, "balanced" or None, default=None
        A factor on the weight of each label's rows. ``"balanced"`` gives all classes the same
        total, and only ``fit`` can take it. With several labels a row, a list has a dict for each.
    missing : {"auto", "fill", "error"}, default="auto"
        Whether a missing value in ``X`` is filled in or refused. ``"auto"`` fills if the first
        chunk was a DataFrame, or held text or a missing value. Infinity is always an error.
    dtype : {float32, float64}, optional
        The precision of the hidden layer. By default it is float32 for float32 input, integers of
        up to 16 bits and tables with text or dates, and float64 for the rest. The readout's sums
        are always kept in float64.
    random_state : int, RandomState or Generator, optional
        The seed of the random nodes, and of the choices that the tuning makes at random.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels that were seen or declared so far, and not removed.
    n_hidden_ : int
        The number of random nodes.
    n_linear_ : int
        The number of linear nodes beside them.
    activation_ : str
        The activation in use.
    alpha_ : float
        The penalty in use.
    gain_ : float
        The gain in use.
    scaling_ : str
        The scaling in use.
    loss_ : str
        What the readout minimises, which is always ``"squared"``.
    column_kinds_ : list of str
        How each column is read, or that it is not used and why.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share in the variation of the scores.
    weights_ : list of tuple
        Copies of all that the model computes with, as a list of steps.
    n_features_in_ : int
        The number of columns of ``X``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if ``X`` had names that are all strings.

    References
    ----------
    N.-Y. Liang, G.-B. Huang, P. Saratchandran and N. Sundararajan, "A fast and accurate online
    sequential learning algorithm for feedforward networks", 2006.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from elmcore import OSELMClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = OSELMClassifier(random_state=0)
    >>> for row in range(0, 150, 10):
    ...     model = model.partial_fit(X[row : row + 10], y[row : row + 10])
    >>> model.predict(X[[0, 60, 120]])
    array([0, 1, 2])
    """

    __module__ = "elmcore"
    _FITTED = online.CHOSEN
    _takes_dask = _opens_stream = True
    _fit, _start = _fit, _start
    partial_fit = online.partial_fit_classes
    empty_copy, merge, remove = merging.empty_copy, merging.merge, merging.remove

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        alpha: float | str = "auto",
        forgetting: float = 1.0,
        activation: str = "auto",
        gain: float | str = "auto",
        scaling: str = "auto",
        n_warmup: int = 1000,
        class_weight: ClassWeight = None,
        missing: str = "auto",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())


class OSELMRegressor(Regressor):
    """An ELM that learns from a stream, in chunks of any size from one row on, for regression.

    The model depends on the rows and their order, not on how they were cut into chunks. ``fit``
    starts a new stream. Threads may predict while another one updates.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        The number of hidden nodes. The time to learn a row grows with its square. ``"auto"`` takes
        500 random nodes and, where a linear path helps, a linear node for each input.
    alpha : float or "auto", default="auto"
        The positive penalty on the squared weights of the readout. It does not fade with the rows.
        ``"auto"`` tunes it during the warm-up. After that it follows the rows by generalised
        cross-validation, unless ``forgetting`` is below 1 or ``fit`` was given ``groups``.
    forgetting : float, default=1.0
        Each new row multiplies the weight of all earlier ones by this. The model then remembers
        about ``1 / (1 - forgetting)`` rows.
    activation : str, default="auto"
        The function of the random nodes: ``"sine"``, ``"tanh"``, ``"sigmoid"``, ``"relu"``,
        ``"gaussian"``, ``"hardlim"`` or ``"identity"``. ``"auto"`` picks one of the first two.
    gain : float or "auto", default="auto"
        The standard deviation of a random node's input. A small gain gives a smooth model.
    scaling : str, default="auto"
        How the input is scaled: each column by its deviation (``"standard"``) or its range
        (``"range"``); by range and then each row to mean 0 and variance 1 (``"sample"``); or
        all columns by one number (``"common"``). ``"auto"`` picks among the first three.
    n_warmup : int, default=1000
        The scaling, and whatever is left at ``"auto"``, come from this many first rows. Until they
        have come, the model keeps its rows, and learns them again whenever it revises its choice.
        Later it keeps a sample of up to 4000 rows, and starts anew from that if the stream has
        outgrown its features.
    missing : {"auto", "fill", "error"}, default="auto"
        Whether a missing value in ``X`` is filled in or refused. ``"auto"`` fills if the first
        chunk was a DataFrame, or held text or a missing value. Infinity is always an error.
    dtype : {float32, float64}, optional
        The precision of the hidden layer. By default it is float32 for float32 input, integers of
        up to 16 bits and tables with text or dates, and float64 for the rest. The readout's sums
        are always kept in float64.
    random_state : int, RandomState or Generator, optional
        The seed of the random nodes, and of the choices that the tuning makes at random.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    n_hidden_ : int
        The number of random nodes.
    n_linear_ : int
        The number of linear nodes beside them.
    activation_ : str
        The activation in use.
    alpha_ : float
        The penalty in use.
    gain_ : float
        The gain in use.
    scaling_ : str
        The scaling in use.
    loss_ : str
        What the readout minimises, which is always ``"squared"``.
    column_kinds_ : list of str
        How each column is read, or that it is not used and why.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share in the variation of the scores.
    weights_ : list of tuple
        Copies of all that the model computes with, as a list of steps.
    n_features_in_ : int
        The number of columns of ``X``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if ``X`` had names that are all strings.

    Examples
    --------
    >>> import numpy as np
    >>> from elmcore import OSELMRegressor
    >>> X = np.random.default_rng(0).uniform(-3, 3, (2000, 1))
    >>> model = OSELMRegressor(forgetting=0.99, random_state=0).fit(X, X[:, 0] ** 2)
    >>> model.partial_fit(X, -X[:, 0]).predict([[2.0]]).round(1)
    array([-2.])
    """

    __module__ = "elmcore"
    _FITTED = online.CHOSEN
    _takes_dask = _opens_stream = True
    _fit, _start = _fit, _start
    partial_fit = online.partial_fit_values
    empty_copy, merge, remove = merging.empty_copy, merging.merge, merging.remove

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        alpha: float | str = "auto",
        forgetting: float = 1.0,
        activation: str = "auto",
        gain: float | str = "auto",
        scaling: str = "auto",
        n_warmup: int = 1000,
        missing: str = "auto",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())
