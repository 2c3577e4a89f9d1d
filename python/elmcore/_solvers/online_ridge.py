"""Ridge regression on a stream. Needs NumPy alone."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _compat
from .. import _elmcore as core
from .._data import checks, systems
from . import real_form


class OnlineRidge:
    """Ridge regression on rows that arrive in chunks of any size.

    After ``t`` rows, the attribute ``x`` minimises
    ``Σ forgetting^(t−i)·weight_i·‖a_i X − b_i‖² + alpha·‖X‖²``, however the rows were split into
    chunks. It computes in float64 for any input, and ``x`` becomes complex with the first complex
    row.

    A call that raises or is interrupted changes nothing. Threads may share one solver.

    Parameters
    ----------
    n_features : int
        The number of columns of ``A``.
    n_targets : int
        The number of columns of ``B``.
    alpha : float
        The ridge penalty, which must be positive. ``forgetting`` does not weaken it.
    forgetting : float, default=1.0
        Each new row multiplies the weight of all earlier rows by this factor. 1 forgets nothing.

    Examples
    --------
    >>> from elmcore.solvers import OnlineRidge
    >>> solver = OnlineRidge(n_features=2, n_targets=1, alpha=1e-9)
    >>> solver.update([[1, 0], [0, 1]], [1, 2]).update([1, 1], 3).x.round(6)
    array([[1.],
           [2.]])
    """

    __module__ = "elmcore.solvers"

    def __init__(
        self, n_features: int, n_targets: int, alpha: float, forgetting: float = 1.0
    ) -> None:
        self._shape = checks.count("n_features", n_features), checks.count("n_targets", n_targets)
        self._alpha = checks.positive("alpha", alpha)
        self._forgetting = checks.forgetting(forgetting)
        self._native = core.OnlineRidge(*self._shape, self._alpha, self._forgetting)

    @property
    def n_features(self) -> int:
        """The number of columns of ``A``."""
        return self._shape[0]

    @property
    def n_targets(self) -> int:
        """The number of columns of ``B``."""
        return self._shape[1]

    @property
    def alpha(self) -> float:
        """The penalty, as it was given."""
        return self._alpha

    @property
    def forgetting(self) -> float:
        """The forgetting factor, as it was given."""
        return self._forgetting

    @property
    def x(self) -> NDArray[Any]:
        """The current solution, of shape (n_features, n_targets). Each access solves for it."""
        x = self._native.solution()
        return x if len(x) == self.n_features else real_form.joined_rows(x)

    def update(
        self, A: ArrayLike, B: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> OnlineRidge:
        """Add rows.

        Parameters
        ----------
        A : array-like of shape (m, n_features) or (n_features,)
            The rows, or one row.
        B : array-like of shape (m, n_targets)
            Their targets. An axis of length 1 may be left out.
        sample_weight : array-like of shape (m,), default=None
            The weight of each row's squared error.

        Returns
        -------
        self : OnlineRidge
            This solver.
        """
        self._change(self._native.update, *self._rows(A, B, sample_weight))
        return self

    def remove(
        self, A: ArrayLike, B: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> OnlineRidge:
        """Remove rows that were added earlier. This needs ``forgetting=1``.

        The solver does not store its rows, so it cannot always tell that a row was never added. It
        raises ``ValueError`` if no set of rows could give the state that would remain.

        Parameters
        ----------
        A : array-like of shape (m, n_features) or (n_features,)
            The rows, or one row.
        B : array-like of shape (m, n_targets)
            Their targets. An axis of length 1 may be left out.
        sample_weight : array-like of shape (m,), default=None
            The weights with which the rows were added.

        Returns
        -------
        self : OnlineRidge
            This solver.
        """
        self._change(self._native.remove, *self._rows(A, B, sample_weight))
        return self

    def merge(self, other: OnlineRidge) -> OnlineRidge:
        """Add the rows of another solver, as if they arrived now.

        The penalty counts only once.

        Parameters
        ----------
        other : OnlineRidge
            A solver with the same parameters. It is not changed.

        Returns
        -------
        self : OnlineRidge
            This solver.
        """
        if not isinstance(other, OnlineRidge):
            raise TypeError(f"other must be an OnlineRidge; got {type(other).__name__}")
        for name in ("n_features", "n_targets", "alpha", "forgetting"):
            ours, theirs = getattr(self, name), getattr(other, name)
            if ours != theirs:
                raise ValueError(f"other has {name}={theirs}, but this solver has {ours}")
        self._native.merge(other._native)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_native": self._native.state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _compat.online_ridge_state(state)
        vars(self).update(state, _native=core.OnlineRidge.of_state(state["_native"]))

    def __copy__(self) -> OnlineRidge:
        return copy.deepcopy(self)

    def __repr__(self) -> str:
        return f"OnlineRidge({self.n_features}, {self.n_targets}, {self.alpha}, {self.forgetting})"

    def _change(
        self, change: Callable[..., bool], a: NDArray[Any], b: NDArray[Any], weights: Any
    ) -> None:
        """The core refuses real rows once it has had complex ones."""
        if a.dtype.kind != "c" and b.dtype.kind != "c" and change(a, b, weights):
            return
        systems.require_finite("A", a)
        systems.require_finite("B", b)
        # The first of a row's two halves must not fade beside the second.
        halves = np.outer(
            np.ones(len(a)) if weights is None else weights, [self._forgetting**-0.5, 1]
        )
        change(real_form.doubled_matrix(a), real_form.doubled_rows(b), halves.ravel())

    def _rows(
        self, A: ArrayLike, B: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.float64] | None]:
        a, b = systems.numeric("A", A), systems.numeric("B", B)
        features, targets = self._shape
        if a.shape == (features,):
            a = a[None]
        if a.shape[1:] != (features,) or len(a) == 0:
            raise ValueError(f"A must have shape (m, {features}) with m > 0; got {a.shape}")
        shape = len(a), targets
        if b.ndim < 2 and 1 in shape and b.size == len(a) * targets:
            b = b.reshape(shape)
        if b.shape != shape:
            raise ValueError(f"B must have shape {shape}, as A has {len(a)} rows; got {b.shape}")
        return a, b, checks.row_weights(sample_weight, len(a), idle=True)
