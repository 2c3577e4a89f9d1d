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
        """Fit the scaling and the weights of the layer.

        If this raises or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training data: numbers of any scale, or a table with text, dates and missing values.
        y : None
            Ignored. It is there for scikit-learn's pipelines.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. A weight of 2 counts a row twice, and 0 leaves it out.

        Returns
        -------
        self : object
            The fitted estimator.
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
    """The random hidden layer of an ELM, as a transformer.

    It scales the input, and computes ``activation(x·w + b)`` with random ``w`` and ``b``.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        The number of output features. ``"auto"`` takes 1000.
    activation : str, default="sine"
        The activation function: ``"sine"``, ``"tanh"``, ``"sigmoid"``, ``"relu"``, ``"gaussian"``,
        ``"hardlim"`` or ``"identity"``.
    gain : float, default=1.0
        The scale of the random weights, given as the standard deviation of ``x·w``. Sine nodes
        approximate an RBF kernel, and a gain of 1.41 matches scikit-learn's ``gamma="scale"``.
    scaling : {"range", "standard", "sample", "common"}, default="range"
        How the input is scaled. ``"range"`` divides each column by its range, and ``"standard"`` by
        its standard deviation. ``"sample"`` scales by range and then standardises each row.
        ``"common"`` uses one factor for all columns, which suits pixels.
    missing : {"auto", "fill", "error"}, default="auto"
        Whether missing values in ``X`` are imputed or raise an error, both in ``fit`` and
        afterwards. ``"auto"`` imputes them if the training data was a DataFrame, held text or had a
        missing value. Infinity is always an error.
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
        The number of output features.
    components_ : ndarray of shape (n_hidden_, n_inputs)
        The weights, with a row for each node. They act on the scaled input, after any text and
        dates have been encoded.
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
    >>> from elmcore import RandomFeatures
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
    """The sparse autoencoder of H-ELM, as a transformer.

    It maps ``X`` to random features ``A``, and finds the weights ``β`` that minimise
    ``½‖Aβ − X‖² + λ‖β‖₁`` by FISTA. The output is ``output_activation(X βᵀ)``, where ``β`` is
    rescaled so that the columns of ``X βᵀ`` have a mean variance of 1.

    Parameters
    ----------
    n_hidden : int or "auto", default="auto"
        The number of output features. ``"auto"`` takes as many as there are inputs, up to 700.
    l1 : float, default=0.01
        The penalty ``λ``, as a fraction of the smallest penalty that would make all weights zero.
        It is therefore below 1, and means the same on any data. At 0.1, most weights are exactly
        zero.
    max_iter : int, default=50
        The most FISTA iterations. Stopping early acts as regularisation, so reaching this limit
        gives no warning.
    tol : float, default=1e-4
        The tolerance at which FISTA stops before ``max_iter``, as in :func:`elmcore.solvers.fista`.
    activation : str, default="identity"
        The activation function of the random features: ``"sine"``, ``"tanh"``, ``"sigmoid"``,
        ``"relu"``, ``"gaussian"``, ``"hardlim"`` or ``"identity"``.
    output_activation : str, default="identity"
        The activation function of the output, from the same list.
    scaling : {"range", "standard", "sample", "common"}, default="range"
        How the input is scaled. ``"range"`` divides each column by its range, and ``"standard"`` by
        its standard deviation. ``"sample"`` scales by range and then standardises each row.
        ``"common"`` uses one factor for all columns, which suits pixels.
    missing : {"auto", "fill", "error"}, default="auto"
        Whether missing values in ``X`` are imputed or raise an error, both in ``fit`` and
        afterwards. ``"auto"`` imputes them if the training data was a DataFrame, held text or had a
        missing value. Infinity is always an error.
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
        The number of output features.
    components_ : ndarray of shape (n_hidden_, n_inputs)
        The weights, with a row for each node. They act on the scaled input, after any text and
        dates have been encoded.
    n_iter_ : int
        The number of FISTA iterations that ran.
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
    >>> from sklearn.datasets import load_digits
    >>> from elmcore import ELMAutoencoder
    >>> encoder = ELMAutoencoder(32, l1=0.1, random_state=0).fit(load_digits().data)
    >>> bool((encoder.components_ == 0).mean() > 0.5)  # most weights are zero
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
