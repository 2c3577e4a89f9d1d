"""Ridge regression at any rank, by orthogonal factors in float64."""

from __future__ import annotations

import torch
from torch import Tensor

from .. import _elmcore as core
from .worker import Worker


class LeastSquares:
    """Folds blocks of rows of [A B] into one triangle."""

    def __init__(self, worker: Worker, cols: int, targets: int) -> None:
        self._worker, self._cols, self._rows = worker, cols, 0
        self._triangle = worker.zeros(0, cols + targets)

    def add(self, a: Tensor, b: Tensor) -> None:
        self._rows += len(a)
        self._worker.require(
            8 * 8 * min(self._rows, self._cols) * self._triangle.shape[1],
            "the orthogonal factors of this ill-conditioned problem",
        )
        stacked = torch.cat([self._triangle, torch.cat([a, b], 1)])
        self._triangle = torch.linalg.qr(stacked, mode="r").R[: self._cols]

    def solution(self, alpha: float, came_as: torch.dtype, *, own_units: bool) -> Tensor:
        """That of least norm. With ``own_units``, a column's rounding errors go by its length."""
        r, b = self._triangle[:, : self._cols], self._triangle[:, self._cols :]
        lengths = r.norm(dim=0)
        units = lengths if own_units else lengths.max().expand(self._cols)
        units = units.where(units > 0, 1)
        # The default driver of a GPU leaves small singular values inaccurate.
        u, sizes, vt = torch.linalg.svd(r / units, False, driver="gesvd" if r.is_cuda else None)
        precision = torch.finfo(came_as).eps if alpha == 0 else 0
        cutoff = core.rank_cutoff(self._rows, self._cols, precision)
        rank = int((sizes > (4 * torch.finfo(r.dtype).eps * sizes[0]).clamp(min=cutoff)).sum())
        x = self._worker.zeros(self._cols, b.shape[1])
        if rank == 0:
            return x
        # A = U S Vᵀ D = U (S Tᵀ) Zᵀ. Reflections keep rows of any size apart if the largest lead.
        order = units.argsort(descending=True)
        z, t = torch.linalg.qr((vt[:rank] * units).T[order] * sizes[:rank])
        small, right = t.T, u[:, :rank].T @ b
        if alpha > 0:
            penalty = alpha**0.5 * torch.eye(rank, dtype=r.dtype, device=r.device)
            q, small = torch.linalg.qr(torch.cat([small, penalty]))
            right = q[:rank].T @ right
        x[order] = z @ torch.linalg.solve_triangular(small, right, upper=alpha > 0)
        return x
