"""Single layers, as scikit-learn transformers."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _elmcore as core
from .._data import checks
from .._data.blocks import Matrix
from .._model.chain import Chain
from .base import Transformer, components
from .inputs import Reader, column_kinds
from .progress import progress_bars

_Self = TypeVar("_Self", bound="_Layer")


class _Layer(Transformer):
    _FITTED = frozenset({"n_hidden_", "n_iter_"})
    n_hidden: int | str
    activation: str
    scaling: str
    verbose: bool
    n_hidden_: int
    components_ = components
    _reader: Reader = Reader()
    column_kinds_ = column_kinds

    def fit(
        self: _Self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> _Self:
        """Train the layer. If this fails or is interrupted, it stays as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            A table, or numbers of any scale.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 counts a row twice.

        Returns
        -------
        self
        """
        with self._replacement() as model, progress_bars(self.verbose) as progress:
            reader, x = Reader.of(model, X)
            weights = checks.row_weights(sample_weight, len(x))
            model._reader, x = reader.planned(model, x, weights)
            if checks.is_auto(self.n_hidden):
                model.n_hidden_ = self._default_width(x.shape[1])
            else:
                model.n_hidden_ = checks.count("n_hidden", self.n_hidden)
            native = model._train(
                x,
                weights,
                nodes=model.n_hidden_,
                activation=checks.choice("activation", self.activation, core.ACTIVATIONS),
                scaling=checks.choice("scaling", self.scaling, core.SCALINGS),
                seed=self._seed(),
                dtype=model._reader.precision(x, self.dtype),
                progress=progress,
            )
            model._chain = Chain(native)
        return self

    def _default_width(self, inputs: int) -> int:
        raise NotImplementedError

    def _train(self, x: Matrix, weights: NDArray[np.float64] | None, **shared: Any) -> core.Chain:
        raise NotImplementedError

    @property
    def _n_features_out(self) -> int:
        return self.n_hidden_


class RandomFeatures(_Layer):
    """The hidden layer of an ELM: ``activation(x·w + b)`` with random ``w`` and ``b``.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        Outputs. ``"auto"`` takes 1000.
    activation : str, default="sine"
    gain : float, default=1
        The standard deviation of ``x·w``. Sine nodes approximate a Gaussian kernel, and a gain
        of 1.41 is the width that scikit-learn calls ``gamma="scale"``.
    scaling : {"range", "standard", "sample", "common"}, default="range"
    missing, dtype, random_state, verbose
        These, ``scaling`` and ``activation`` are explained under :class:`ELMClassifier`.

    Attributes
    ----------
    components_ : ndarray of shape (n_hidden_, n_features_in_)
    n_hidden_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> RandomFeatures(5, random_state=0).fit_transform([[0, 1], [2, 3], [4, 4]]).shape
    (3, 5)
    """

    __module__ = "elmcore"

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        activation: str = "sine",
        gain: float = 1.0,
        scaling: str = "range",
        missing: str = "auto",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_hidden = n_hidden
        self.activation = activation
        self.gain = gain
        self.scaling = scaling
        self.missing = missing
        self.dtype = dtype
        self.random_state = random_state
        self.verbose = verbose

    def _default_width(self, inputs: int) -> int:
        return 1000

    def _train(self, x: Matrix, weights: NDArray[np.float64] | None, **shared: Any) -> core.Chain:
        gain = checks.gain("gain", self.gain)
        return core.train_random_features(x, weights, gain=gain, **shared)


class ELMAutoencoder(_Layer):
    """The sparse autoencoder of H-ELM.

    With ``A`` a random map of ``X``, FISTA minimises ``½‖Aβ − X‖² + λ‖β‖₁``. The output is
    ``output_activation(X βᵀ)``, with ``β`` scaled to give ``X βᵀ`` a mean variance of 1.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        Outputs. ``"auto"`` takes as many as there are inputs, up to 700.
    l1 : float, default=0.01
        ``λ`` as a share of the least ``λ`` that makes all of ``β`` zero, so it is below 1 and
        means the same on any data. At 0.1 most weights are exactly zero.
    max_iter : int, default=50
        FISTA iterations. Stopping early is a regulariser, so reaching this limit is no fault and
        gives no warning.
    tol : float, default=1e-4
        Stop before ``max_iter`` at this residual; see :func:`elmcore.solvers.fista`.
    activation : str, default="identity"
        The activation of the random map.
    output_activation : str, default="identity"
    scaling : {"range", "standard", "sample", "common"}, default="range"
    missing, dtype, random_state, verbose
        These, ``scaling`` and the activations are explained under :class:`ELMClassifier`.

    Attributes
    ----------
    components_ : ndarray of shape (n_hidden_, n_features_in_)
        The scaled ``β``.
    n_iter_ : int
    n_hidden_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> encoder = ELMAutoencoder(32, l1=0.1, random_state=0).fit(load_digits().data)
    >>> bool((encoder.components_ == 0).mean() > 0.5)
    True
    """

    __module__ = "elmcore"

    def __init__(
        self,
        n_hidden: int | str = "auto",
        *,
        l1: float = 0.01,
        max_iter: int = 50,
        tol: float = 1e-4,
        activation: str = "identity",
        output_activation: str = "identity",
        scaling: str = "range",
        missing: str = "auto",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_hidden = n_hidden
        self.l1 = l1
        self.max_iter = max_iter
        self.tol = tol
        self.activation = activation
        self.output_activation = output_activation
        self.scaling = scaling
        self.missing = missing
        self.dtype = dtype
        self.random_state = random_state
        self.verbose = verbose

    def _default_width(self, inputs: int) -> int:
        return min(inputs, 700)

    def _train(self, x: Matrix, weights: NDArray[np.float64] | None, **shared: Any) -> core.Chain:
        native, self.n_iter_ = core.train_autoencoder(
            x,
            weights,
            l1=checks.number("l1", self.l1, below=1),
            max_iter=checks.count("max_iter", self.max_iter),
            tol=checks.number("tol", self.tol, below=1),
            output_activation=checks.choice(
                "output_activation", self.output_activation, core.ACTIVATIONS
            ),
            **shared,
        )
        return native
