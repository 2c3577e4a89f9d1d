"""DPELM on the features of a sparse denoising autoencoder."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _elmcore as core
from .._backends import uses_torch
from .._data import checks
from .._data.blocks import Matrix
from .._data.class_weights import ClassWeight
from .._data.sparse import SparseRows, in_memory
from . import dpelm, merging, online
from .inputs import names_of
from .network import Classifier, Job, Network, Regressor
from .sdae import SDAE

_Self = TypeVar("_Self", bound=Network)
_FITTED = dpelm.FITTED | {"sdae_", "layers_", "loss_curve_", "n_iter_"}


def fit(
    self: _Self,
    X: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    X_unlabeled: ArrayLike | None = None,
) -> _Self:
    """Train the autoencoder, and then the DPELM on its features.

    If this raises or is interrupted, the model stays as it was.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The training data: numbers of any scale, or a table with text, dates and missing values.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The class labels or the targets. For multilabel classification, pass a column of 0 and 1 for
        each label.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row. A weight of 2 counts a row twice, and 0 leaves it out.
    groups : array-like of shape (n_samples,) or "time", default=None
        The subject, session or site that each row comes from, if the model is to predict for new
        ones. Tuning and calibration then hold out whole groups. ``"time"`` says that the rows are
        in time order, so that the last 30% serve for validation.

        ``cross_val_score`` and ``GridSearchCV`` give their own ``groups`` only to the splitter. To
        reach this argument, pass ``params={"groups": groups}`` to ``cross_val_score`` too, or use
        metadata routing with ``set_fit_request(groups=True)``.
    X_unlabeled : array-like of shape (n_unlabeled, n_features), default=None
        More rows, without labels, on which only the autoencoder trains. Each has a weight of 1.
        They are appended to a copy of ``X``.

    Returns
    -------
    self : object
        The fitted estimator.
    """
    model: Any
    with self._fitting(X, y, sample_weight, groups) as (model, job):
        head = dpelm.head_options(model)
        head["linear"] &= checks.is_auto(model.layers)
        head["resumable"] = online.keeps_warm_start(model)
        core.check_readout(len(job.x), head["nodes"], job.dtype)  # before the slow part
        seed = model._seed()
        shared = {name: getattr(self, name) for name in SDAE().get_params()}
        sdae = SDAE(**{**shared, "dtype": job.dtype, "random_state": seed % 2**32})
        rows, weights = _pretraining_rows(model, job, X_unlabeled)
        model.sdae_ = sdae.fit(
            rows.source if isinstance(rows, SparseRows) else rows, sample_weight=weights
        )
        columns = model._reader.columns
        if names_of(model) and (columns is None or columns.only_fills):
            sdae.feature_names_in_ = model.feature_names_in_
        solved = dpelm.solve(
            model, job, **head, encoder=sdae._chain.native, scaling=None, seed=seed
        )
        online.keep_warm_start(model, solved["warm_start"], job)
        model.layers_, model.scaling_ = sdae.layers_, sdae.scaling_
        model.loss_curve_, model.n_iter_ = sdae.loss_curve_, sdae.n_iter_
    return self


def _pretraining_rows(
    model: Any, job: Job, unlabeled: ArrayLike | None
) -> tuple[Matrix, NDArray[np.float64] | None]:
    x = job.x.source if uses_torch(model.device) else job.x  # type: ignore[union-attr]
    if unlabeled is None or np.shape(unlabeled)[:1] == (0,):
        return in_memory(x), job.weights
    try:
        more = in_memory(model._features(unlabeled, fitting=False))
    except (TypeError, ValueError) as error:
        raise type(error)(f"X_unlabeled is not valid: {error}") from error
    core.check_finite(more, "X_unlabeled")
    weights = None if job.weights is None else np.append(job.weights, np.ones(len(more)))
    return in_memory(x, more), weights


class SDAEDPELMClassifier(Classifier):
    """A sparse denoising autoencoder followed by a DPELM, for classification.

    An :class:`SDAE` learns features by gradient descent, without the labels. A double
    pseudo-inverse ELM (DPELM) is then solved on those features. Use it for images that may be
    noisier than the training set, or when most rows have no label: ``fit`` takes those as
    ``X_unlabeled``.

    Parameters
    ----------
    layers : sequence of int or "auto", default="auto"
        The width of each autoencoder. ``"auto"`` takes one, with 50 nodes for each input column and
        at most 800. Giving the widths also turns off the linear path.
    n_hidden : int or "auto", default="auto"
        The number of hidden nodes. ``"auto"`` takes 400, and adds a linear path (a ridge regression
        on the input itself) where that lowers the validation error.
    activation : {"tanh", "sigmoid", "identity"}, default="tanh"
        The activation function of the hidden nodes. The method needs its inverse.
    alpha : float or "auto", default="auto"
        The ridge penalty on the output weights. ``"auto"`` tunes it on the training data, and 0
        gives the paper's pseudo-inverse.
    input_alpha : float or "auto", default="auto"
        The ridge penalty on the input weights of the hidden nodes. ``"auto"`` tunes it on the
        training data, and 0 gives the paper's pseudo-inverse.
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
    resumable : bool or "auto", default="auto"
        Whether ``partial_fit`` can continue from ``fit``. With ``"auto"`` it can, unless the model
        has been saved or pickled in between. With True it can even then, and the file grows by
        ``n_hidden² / 2`` numbers. With False it cannot, which saves that memory.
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
    sdae_ : SDAE
        The trained autoencoder. Training it further does not change this model.
    layers_ : tuple of int
        The widths of the autoencoders.
    loss_curve_ : list of float
        The mean training loss of each epoch, for one autoencoder after another.
    n_iter_ : int
        The number of epochs, summed over the autoencoders.
    n_hidden_ : int
        The number of hidden nodes.
    n_linear_ : int
        The number of extra nodes that carry the linear path, or 0 if the model has none.
    alpha_ : float
        The penalty that was used for the output weights.
    input_alpha_ : float
        The penalty that was used for the input weights.
    scaling_ : str
        The scaling that was used.
    loss_ : str
        The loss that the output weights minimise, which is always ``"squared"``.
    random_output_weights_ : ndarray of shape (n_hidden_, n_classes)
        The random output weights from which the input weights were solved. Multilabel data adds a
        column for a constant.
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
    L. Luo, B. Liao, C. Hua and R. Lu, "A double-weighted deterministic extreme learning machine
    based on sparse denoising autoencoder and its applications", 2022.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from elmcore import SDAEDPELMClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SDAEDPELMClassifier(layers=(20,), random_state=0).fit(X, y)
    >>> model.predict(X[[0, 60, 120]])
    array([0, 1, 2])
    """

    __module__ = "elmcore"
    _FITTED = _FITTED
    _start = online.start_by_fit
    fit = fit
    partial_fit = online.partial_fit_classes
    empty_copy, merge, remove = merging.empty_copy, merging.merge, merging.remove

    def __init__(
        self,
        layers: Sequence[int] | str = "auto",
        n_hidden: int | str = "auto",
        *,
        activation: str = "tanh",
        alpha: float | str = "auto",
        input_alpha: float | str = "auto",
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
        resumable: bool | str = "auto",
        class_weight: ClassWeight = None,
        missing: str = "auto",
        device: Any = "cpu",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())


class SDAEDPELMRegressor(Regressor):
    """A sparse denoising autoencoder followed by a DPELM, for regression.

    An :class:`SDAE` learns features by gradient descent, without the labels. A double
    pseudo-inverse ELM (DPELM) is then solved on those features. Use it for images that may be
    noisier than the training set, or when most rows have no label: ``fit`` takes those as
    ``X_unlabeled``.

    ``y`` may have one target or several, of any scale.

    Parameters
    ----------
    layers : sequence of int or "auto", default="auto"
        The width of each autoencoder. ``"auto"`` takes one, with 50 nodes for each input column and
        at most 800. Giving the widths also turns off the linear path.
    n_hidden : int or "auto", default="auto"
        The number of hidden nodes. ``"auto"`` takes 400, and adds a linear path (a ridge regression
        on the input itself) where that lowers the validation error.
    activation : {"tanh", "sigmoid", "identity"}, default="tanh"
        The activation function of the hidden nodes. The method needs its inverse.
    alpha : float or "auto", default="auto"
        The ridge penalty on the output weights. ``"auto"`` tunes it on the training data, and 0
        gives the paper's pseudo-inverse.
    input_alpha : float or "auto", default="auto"
        The ridge penalty on the input weights of the hidden nodes. ``"auto"`` tunes it on the
        training data, and 0 gives the paper's pseudo-inverse.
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
    resumable : bool or "auto", default="auto"
        Whether ``partial_fit`` can continue from ``fit``. With ``"auto"`` it can, unless the model
        has been saved or pickled in between. With True it can even then, and the file grows by
        ``n_hidden² / 2`` numbers. With False it cannot, which saves that memory.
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
    sdae_ : SDAE
        The trained autoencoder. Training it further does not change this model.
    layers_ : tuple of int
        The widths of the autoencoders.
    loss_curve_ : list of float
        The mean training loss of each epoch, for one autoencoder after another.
    n_iter_ : int
        The number of epochs, summed over the autoencoders.
    n_hidden_ : int
        The number of hidden nodes.
    n_linear_ : int
        The number of extra nodes that carry the linear path, or 0 if the model has none.
    alpha_ : float
        The penalty that was used for the output weights.
    input_alpha_ : float
        The penalty that was used for the input weights.
    scaling_ : str
        The scaling that was used.
    loss_ : str
        The loss that the output weights minimise, which is always ``"squared"``.
    random_output_weights_ : ndarray of shape (n_hidden_, n_targets + 1)
        The random output weights from which the input weights were solved. The extra column is for
        a constant.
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
    L. Luo, B. Liao, C. Hua and R. Lu, "A double-weighted deterministic extreme learning machine
    based on sparse denoising autoencoder and its applications", 2022.

    Examples
    --------
    >>> import numpy as np
    >>> from elmcore import SDAEDPELMRegressor
    >>> X = np.linspace(-3, 3, 100).reshape(-1, 1)
    >>> model = SDAEDPELMRegressor(layers=(20,), random_state=0).fit(X, X[:, 0] ** 2)
    >>> model.predict([[2.0]]).round(1)
    array([4.])
    """

    __module__ = "elmcore"
    _FITTED = _FITTED
    _start = online.start_by_fit
    fit = fit
    partial_fit = online.partial_fit_values
    empty_copy, merge, remove = merging.empty_copy, merging.merge, merging.remove

    def __init__(
        self,
        layers: Sequence[int] | str = "auto",
        n_hidden: int | str = "auto",
        *,
        activation: str = "tanh",
        alpha: float | str = "auto",
        input_alpha: float | str = "auto",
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
        resumable: bool | str = "auto",
        missing: str = "auto",
        device: Any = "cpu",
        dtype: DTypeLike | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())
