"""One trial of the tuning, as in cpp/src/solvers/leave_one_out.cpp."""

from __future__ import annotations

import torch
from torch import Tensor

from .rows import DeviceRows
from .steps import Side
from .worker import Worker


class LeaveOneOut(Worker):
    def __init__(self, rows: DeviceRows, side: Side, targets: Tensor, weights: Tensor) -> None:
        super().__init__(rows.device)
        self._targets, self._roots, self._shares = targets, weights.sqrt(), weights / weights.sum()
        self._a, self._b = (
            (each - (self._shares.T @ each.double()).to(side.dtype)) * self._roots.to(side.dtype)
            for each in (rows.whole(side), targets)
        )
        self._gram, self._cross = self._a.T @ self._a, self._a.T @ self._b

    def trace(self) -> Tensor:
        return self._gram.diagonal().double().sum()

    def predictions(self, alpha: float) -> Tensor | None:
        """None if alpha is lost in rounding."""
        gram = self._gram.clone()
        gram.diagonal().add_(alpha)
        lower, fault = torch.linalg.cholesky_ex(gram)
        if (fault != 0) | ~lower.diagonal().isfinite().all():
            return None
        residuals = self._b - self._a @ torch.cholesky_solve(self._cross, lower)
        whitened = torch.linalg.solve_triangular(lower.T, self._a, upper=True, left=False)
        slack = 1 - self._shares - whitened.square_().sum(1, keepdim=True)
        predictions: Tensor = self._targets - residuals / (
            slack.clamp_(min=torch.finfo(gram.dtype).eps) * self._roots
        )
        return predictions
