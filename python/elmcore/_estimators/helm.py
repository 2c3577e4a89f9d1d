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
    """Sparse linear autoencoders, a random hidden layer and a ridge readout, for classification.

    Whatever is left at ``"auto"`` is chosen from the training data. The parameters and
    attributes that are not listed here are those of :class:`ELMClassifier`, but for ``node``.

    Parameters
    ----------
    layers : sequence of int or "auto", default="auto"
        The autoencoders' widths. ``"auto"`` takes two as wide as the input, up to 700. If this or
        ``n_hidden`` is given, the model is the paper's, with no linear path.
    activation : str, default="sine"
        The hidden layer's one activation. Sine is best on images; try ``"auto"`` on tables.
    l1 : float, default=1e-4
        The autoencoders' sparsity penalty; see :class:`ELMAutoencoder`.
    encoder_iter : int or "auto", default="auto"
        FISTA iterations of the first autoencoder. A few keep only the leading principal
        directions of the input; many keep all. Later autoencoders get twice as many, and at
        least 50.
    receptive_field : int, None or "auto", default="auto"
        With a number, each hidden node's weights are the encoding of a difference of two rows,
        over that many correlated inputs. With None they are dense and random, as in the paper.
    resumable : bool or "auto", default="auto"
        Whether ``partial_fit`` can follow ``fit``. With ``"auto"`` it can in memory. With True it
        also can after a save or pickling, which then stores ``n_hidden² / 2`` more numbers. False
        frees that memory.

    Attributes
    ----------
    layers_, encoder_iter_, receptive_field_
        The values that were used.
    encoder_components_ : list of ndarray
        Each autoencoder's weights, of shape (its width, the width before it).

    References
    ----------
    J. Tang, C. Deng and G.-B. Huang, "Extreme learning machine for multilayer perceptron", 2016.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = HELMClassifier(random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.98
    True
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
    """Sparse linear autoencoders, a random hidden layer and a ridge readout, for regression.

    It has the parameters and attributes of :class:`HELMClassifier`, but for those of classes.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, random_state=0)
    >>> HELMRegressor(random_state=0).fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.9
    True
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
