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
    """Train the autoencoder, then the head. If this fails, the model stays as it was.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        A table, or numbers of any scale.
    y : array-like of shape (n_samples,)
        Labels, or targets. A regressor also takes (n_samples, n_targets).
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 2 counts a row twice.
    groups : array-like of shape (n_samples,), optional
        Those of :meth:`ELMClassifier.fit`.
    X_unlabeled : array-like of shape (n_unlabeled, n_features), optional
        More rows for the autoencoder alone, each of weight 1. They are joined to a copy of
        ``X``.

    Returns
    -------
    self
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
    """A sparse denoising autoencoder with a DPELM on its features, for classification.

    Pick it for images that may be noisier than the training set, or where most have no label.

    Parameters
    ----------
    layers : sequence of int or "auto", default="auto"
        The autoencoder's widths. This, and every parameter not listed here, is that of
        :class:`SDAE`.
    n_hidden, activation, alpha, input_alpha, class_weight
        Those of :class:`DPELMClassifier`.
    resumable : bool or "auto", default="auto"
        That of :class:`HELMClassifier`.

    Attributes
    ----------
    sdae_ : SDAE
        The trained autoencoder. Training it further does not change this model.
    layers_, scaling_, loss_curve_, n_iter_
        Those of the autoencoder.
    classes_, random_output_weights_, n_hidden_, n_linear_, loss_, alpha_, input_alpha_
        Those of :class:`DPELMClassifier`.
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = SDAEDPELMClassifier(random_state=0).fit(X[::6], y[::6], X_unlabeled=X[2::6])
    >>> model.score(X[1::2], y[1::2]) > 0.94
    True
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
    """A sparse denoising autoencoder with a DPELM on its features, for regression.

    It has the parameters and attributes of :class:`SDAEDPELMClassifier`, but for those of classes.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, random_state=0)
    >>> SDAEDPELMRegressor(random_state=0).fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.8
    True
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
