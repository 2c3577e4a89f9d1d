"""The sparse denoising autoencoder."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from sklearn.exceptions import ConvergenceWarning

from .. import _elmcore as core
from .._backends import on_device
from .._data import checks
from .._data.sparse import in_memory
from .._model.chain import Chain
from .base import Transformer, components
from .progress import progress_bars


class SDAE(Transformer):
    """Stacked sparse denoising autoencoders (SDAE), as a transformer.

    Each autoencoder corrupts its input ``x`` with noise, encodes it as ``h`` and decodes that as
    ``y``, both with sigmoids. Gradient descent minimises the mean of ``½‖x − y‖²`` plus the penalty
    ``sparsity_weight · Σⱼ KL(sparsity ‖ mean hⱼ)``. The autoencoders are trained one after another.

    ``transform`` encodes without noise, so ``inverse_transform(transform(X))`` denoises ``X``.

    Parameters
    ----------
    layers : sequence of int or "auto", default="auto"
        The width of each autoencoder. ``"auto"`` takes one, with 50 nodes for each input column and
        at most 800.
    masking : float, default=0.1
        The fraction of input values that training sets to the low end of their range.
    salt_and_pepper : float, default=0.1
        The mean fraction of input values that training sets to either end of their range. Each
        row's own fraction is drawn from 0 to twice this, so that the layer learns to ignore changes
        of brightness.
    gaussian : float, default=0.0
        The standard deviation of the Gaussian noise that training adds before the other two kinds,
        as a fraction of the range.
    sparsity : float, default=0.03
        The mean activation that the sparsity penalty pulls each autoencoder node towards.
    sparsity_weight : float, default=0.1
        The weight of the sparsity penalty in the loss.
    solver : {"adam", "sgd"}, default="adam"
        The optimiser of the autoencoders. ``"sgd"`` is plain gradient descent, without momentum.
    learning_rate : float or "auto", default="auto"
        The step size. ``"auto"`` is 0.007 for Adam and 1 for SGD. It is lower if the input is so
        wide or so bright that these rates would saturate the nodes.
    batch_size : int or None, default=200
        The most rows in a minibatch. None uses all rows in every step, and holds them in memory.
    max_iter : int or "auto", default="auto"
        The most epochs for each autoencoder. ``"auto"`` takes enough epochs for 9000 steps, but at
        most 200.
    loss_threshold : float or None, default=None
        Stop training an autoencoder once the loss of an epoch is below this. If ``max_iter`` is
        reached first, there is a ``ConvergenceWarning``.
    early_stopping : bool, default=False
        Whether to hold out validation rows, stop when their loss no longer falls, and keep the
        weights of the best epoch.
    validation_fraction : float, default=0.1
        The fraction of rows that early stopping holds out.
    n_iter_no_change : int, default=5
        Early stopping ends training after this many epochs without improvement.
    tol : float, default=1e-3
        The relative fall in the validation loss that counts as an improvement.
    scaling : {"auto", "range", "common"}, default="auto"
        How the input is brought to [0, 1]: each column by its own range, or all by one common
        range. ``"auto"`` takes the common range if the data looks like pixels, which means that at
        least 32 columns vary and three quarters of them span that range.
    device : str or torch.device, default="cpu"
        Where ``fit`` does its heavy work. ``"cuda"`` or ``"cuda:1"`` names a GPU, and needs the
        ``[gpu]`` extra. The fitted model always runs on the CPU.
    dtype : {"float32", "float64"} or None, default=None
        The precision of the model and its output. None means float32 for float32 input and integers
        of up to 16 bits, and float64 for anything else.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the random numbers. Pass an int to get the same model from every fit.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    layers_ : tuple of int
        The widths of the autoencoders.
    scaling_ : str
        The scaling that was used.
    components_ : ndarray of shape (layers_[0], n_features_in_)
        The weights of the first autoencoder, with a row for each node.
    loss_curves_ : list of list of float
        The mean training loss of each epoch, with a list for each autoencoder.
    loss_curve_ : list of float
        The mean training loss of each epoch, for one autoencoder after another.
    validation_curves_ : list of list of float
        The validation loss of each epoch, with a list for each autoencoder. The lists are empty
        without early stopping.
    n_iter_ : int
        The number of epochs, summed over the autoencoders.
    weights_ : list of (str, dict)
        A copy of the whole model as a list of steps, each with its kind and its arrays.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if ``X`` had column names.

    References
    ----------
    L. Luo, B. Liao, C. Hua and R. Lu, "A double-weighted deterministic extreme learning machine
    based on sparse denoising autoencoder and its applications", 2022.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from elmcore import SDAE
    >>> X = load_digits().data[:200]
    >>> sdae = SDAE(layers=(30,), max_iter=20, random_state=0).fit(X)
    >>> codes = sdae.transform(X)
    >>> codes.shape, sdae.inverse_transform(codes).shape
    ((200, 30), (200, 64))
    """

    __module__ = "elmcore"
    components_ = components
    _FITTED = frozenset(
        {
            "_run_seed",
            "_state",
            "_decoder",
            "scaling_",
            "layers_",
            "loss_curves_",
            "validation_curves_",
        }
    )

    def __init__(
        self,
        layers: Sequence[int] | str = "auto",
        *,
        masking: float = 0.1,
        salt_and_pepper: float = 0.1,
        gaussian: float = 0.0,
        sparsity: float = 0.03,
        sparsity_weight: float = 0.1,
        solver: str = "adam",
        learning_rate: float | str = "auto",
        batch_size: int | None = 200,
        max_iter: int | str = "auto",
        loss_threshold: float | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        tol: float = 1e-3,
        scaling: str = "auto",
        device: Any = "cpu",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.layers = layers
        self.masking = masking
        self.salt_and_pepper = salt_and_pepper
        self.gaussian = gaussian
        self.sparsity = sparsity
        self.sparsity_weight = sparsity_weight
        self.solver = solver
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.loss_threshold = loss_threshold
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.scaling = scaling
        self.device = device
        self.dtype = dtype
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> SDAE:
        """Train the autoencoders from scratch.

        If this raises or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training data: numbers of any scale.
        y : None
            Ignored. It is there for scikit-learn's pipelines.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. Minibatches draw rows in proportion to it.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        ValueError
            If training diverges. The message says what to change.
        """
        with self._replacement() as model:
            model._learn(X, sample_weight, resuming=False, one_epoch=False)
            threshold = self.loss_threshold
            reached = max(curve[-1] for curve in model.loss_curves_)
            if threshold is not None and reached >= threshold and not self.early_stopping:
                warnings.warn(
                    f"the loss is still {reached:.4g}, not below loss_threshold={threshold:g}; "
                    "raise max_iter or loss_threshold",
                    ConvergenceWarning,
                    stacklevel=2,
                )
        return self

    def partial_fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> SDAE:
        """Train each autoencoder for one more epoch, on these rows.

        The scaling widens to cover every row seen so far, so a chunk may be of any size.
        ``max_iter``, ``loss_threshold`` and early stopping do not apply.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training data: numbers of any scale.
        y : None
            Ignored. It is there for scikit-learn's pipelines.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. Minibatches draw rows in proportion to it.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        resuming = hasattr(self, "layers_")
        with self._replacement(fitted=resuming) as model:
            if resuming:
                model._refuse_other_shape()
            model._learn(X, sample_weight, resuming=resuming, one_epoch=True)
        return self

    def inverse_transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """Decode the output of ``transform``.

        Parameters
        ----------
        X : array-like of shape (n_samples, layers_[-1])
            The encoded rows.

        Returns
        -------
        X_original : ndarray of shape (n_samples, n_features)
            The reconstructed rows, in float64 and within the range of the training data.
        """
        model = self._snapshot()
        codes = checks.numeric("X", X)
        if codes.ndim != 2 or codes.size == 0:
            raise ValueError(
                f"X must have shape (n_samples, {model.layers_[-1]}); got {codes.shape}"
            )
        return model._decoder.forward(codes)

    def _try_out(self, room: int) -> None:
        super()._try_out(room)
        self.inverse_transform(self.transform(self._typical_row()))

    @property
    def loss_curve_(self) -> list[float]:
        return [loss for curve in self._snapshot().loss_curves_ for loss in curve]

    @property
    def n_iter_(self) -> int:
        return len(self.loss_curve_)

    @property
    def _n_features_out(self) -> int:
        return self.layers_[-1]

    def _refuse_other_shape(self) -> None:
        widths = checks.widths("layers", self.layers)
        if widths is not None and tuple(widths) != self.layers_:
            raise ValueError(f"layers was {self.layers_} so far; call fit to start anew")
        if self.dtype is not None and checks.precision(self.dtype) != self._state["dtype"]:
            raise ValueError(f"dtype was {self._state['dtype']} so far; call fit to start anew")

    def _learn(
        self, X: ArrayLike, sample_weight: ArrayLike | None, *, resuming: bool, one_epoch: bool
    ) -> None:
        x = in_memory(self._features(X, fitting=not resuming))  # batches are drawn from all over
        weights = checks.row_weights(sample_weight, len(x))
        state = self._state if resuming else None
        dtype = state["dtype"] if state else checks.precision(self.dtype, x)
        if not resuming:
            self._run_seed = self._seed()
        with progress_bars(self.verbose) as progress:
            trained = core.train_sdae(
                on_device(x, self.device), weights, self._options(one_epoch), state, dtype, progress
            )

        self._state: dict[str, Any] = trained["state"]
        self._chain, self._decoder = Chain(trained["encoder"]), Chain(trained["decoder"])
        self.scaling_ = "common" if trained["common_range"] else "range"
        self.layers_: tuple[int, ...] = tuple(
            layer["encoder"]["values"].shape[1] for layer in self._state["layers"]
        )
        if resuming:
            pairs = zip(self.loss_curves_, trained["training"], strict=True)
            self.loss_curves_: list[list[float]] = [old + new for old, new in pairs]
        else:
            self.loss_curves_ = trained["training"]
            self.validation_curves_ = trained["held_out"]

    def _options(self, one_epoch: bool) -> core.SdaeOptions:
        solver = checks.choice("solver", self.solver, ("adam", "sgd"))
        scaling = checks.auto_or_choice("scaling", self.scaling, ("range", "common"))
        rate = checks.auto_or(checks.positive, "learning_rate", self.learning_rate)
        epochs = checks.auto_or(checks.count, "max_iter", self.max_iter)
        batch, threshold = self.batch_size, self.loss_threshold
        stopping = (
            checks.positive("validation_fraction", self.validation_fraction, below=1),
            checks.count("n_iter_no_change", self.n_iter_no_change),
            checks.number("tol", self.tol, below=1),
        )
        stops_early = checks.flag("early_stopping", self.early_stopping) and not one_epoch
        return core.SdaeOptions(
            widths=checks.widths("layers", self.layers),
            common_range=None if scaling is None else scaling == "common",
            gaussian=checks.number("gaussian", self.gaussian, below=10),
            masking=checks.number("masking", self.masking, below=1),
            salt_and_pepper=checks.number("salt_and_pepper", self.salt_and_pepper, below=1),
            sparsity=checks.positive("sparsity", self.sparsity, below=1),
            sparsity_weight=checks.number("sparsity_weight", self.sparsity_weight, below=1e6),
            adam=solver == "adam",
            learning_rate=rate,
            batch_size=checks.MOST_COUNT if batch is None else checks.count("batch_size", batch),
            epochs=1 if one_epoch else epochs,
            loss_threshold=0 if threshold is None else checks.number("loss_threshold", threshold),
            stopping=stopping if stops_early else None,
            seed=self._run_seed,
        )
