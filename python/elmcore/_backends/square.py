"""The matrix of a readout's equations, and its Cholesky factor. Only lower triangles count.

All work goes by panels. That spares the upper triangle, needs no second matrix, and lets Ctrl-C in.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.linalg import solve_triangular

from .. import _elmcore as core
from .precision import float32_products
from .rows import DeviceRows
from .steps import Side
from .worker import Worker, spans

_PANEL = 2048
# Tensor cores round towards zero as they add, so the error of one product grows with its rows.
# The sum of several products is rounded to nearest.
_TENSOR_CORE_ROWS = 1024


def add_lower(sums: Tensor, a: Tensor, first: int = 0, sign: int = 1) -> None:
    """Adds that of AᵀA, from this row on."""
    for i, j in spans(first, a.shape[1], _PANEL):
        sums[i:j, :j].addmm_(a[:, i:j].T, a[:, :j], alpha=sign)


def factor_in_place(worker: Worker, a: Tensor) -> bool:
    """False if it is not positive definite to working precision."""
    failed = False

    def eliminate(i: int, j: int) -> None:
        nonlocal failed
        if failed:
            return
        corner, fault = torch.linalg.cholesky_ex(a[i:j, i:j])
        failed = bool(fault) or not corner.diagonal().isfinite().all()
        a[i:j, i:j] = corner
        if j < len(a) and not failed:
            a[j:, i:j] = solve_triangular(corner.T, a[j:, i:j], upper=True, left=False)
            add_lower(a[j:, j:], a[j:, i:j].T, sign=-1)

    worker.in_stage("solving", spans(0, len(a), _PANEL), eliminate)
    return not failed


def substitute(lower: Tensor, rows: Tensor, transposed: bool) -> Tensor:
    """Replaces each row x with L⁻¹x, or L⁻ᵀx."""
    for i, j in spans(0, len(lower), _PANEL)[:: -1 if transposed else 1]:
        corner = lower[i:j, i:j]
        if transposed:
            rest = rows[:, i:j] - rows[:, j:] @ lower[j:, i:j]
        else:
            rest, corner = rows[:, i:j] - rows[:, :i] @ lower[i:j, :i].T, corner.T
        rows[:, i:j] = solve_triangular(corner, rest, upper=not transposed, left=False)
    return rows


class Square(Worker):
    def __init__(self, rows: DeviceRows, dtype: torch.dtype) -> None:
        super().__init__(rows.device)
        self._rows, self._dtype = rows, dtype
        self._sums = self._lower = self.zeros(0, 0, dtype)

    def _grow(self, size: int) -> int:
        """Returns the size so far."""
        self._lower, known = self.zeros(0, 0), len(self._sums)
        if size > known:
            old, self._sums = self._sums, self.zeros(size, size, self._dtype)
            self._sums[:known, :known] = old
        return known

    def add_columns(
        self, left: dict[str, Any], right: dict[str, Any], weights: Tensor | None, rounds: bool
    ) -> Tensor:
        sides = [Side(self, left), Side(self, right)]
        known = self._grow(sides[0].width)
        cross = self.zeros(sides[0].width + 1, sides[1].width + 1)

        def add(roots: Tensor, a: Tensor, b: Tensor) -> None:
            self._rows.add_cross(cross, roots, a, b)
            with float32_products("tf32" if rounds else "ieee"):
                for run in a.split(_TENSOR_CORE_ROWS if rounds else len(a)):
                    add_lower(self._sums, run, known)

        self._rows.each_block("normal equations", sides, weights, self._dtype, add)
        return cross

    def add_rows(
        self, given: dict[str, Any], known: int, weights: Tensor | None, prior: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        side, count = Side(self, given), len(self._rows)
        self._grow(count)
        front, nodes = side.split()
        x, roots = self._rows.whole(front), self._rows.roots(weights)
        shares = roots[:, 0].square() / roots.square().sum()
        means = self.zeros(1, side.width - known)
        sketched = None if prior is None else self.zeros(count, prior.shape[1], self._dtype)

        def add(first: int, end: int) -> None:
            block = nodes(x, first, end).to(self._dtype).masked_fill_(roots == 0, 0)
            mean = (shares @ block.double()).to(self._dtype)
            means[:, first - known : end - known] = mean
            add_lower(self._sums, block.sub_(mean).mul_(roots.to(self._dtype)).T)
            if sketched is not None and prior is not None:
                sketched.addmm_(block, prior[first - known : end - known])

        self.in_stage(
            "normal equations", spans(known, side.width, max(self.block_size // count, 1)), add
        )
        return means, sketched

    def set_kernel(self, given: dict[str, Any], weights: Tensor | None) -> Tensor:
        side, roots = Side(self, given), self._rows.roots(weights)[:, 0]
        self._grow(side.width)
        shares, mean = roots.square() / roots.square().sum(), self.zeros(1, side.width)[0]

        def fill(first: int, end: int) -> None:
            self._sums[first:end] = block = side.of(self._rows.block(first, end))
            mean[first:end] = block.double() @ shares

        self.in_stage("kernel", self._rows.spans(side), fill)
        for first, end in self._rows.spans(side):
            block = self._sums[first:end] - mean + (mean @ shares - mean[first:end, None])
            self._sums[first:end] = block.mul_(roots).mul_(roots[first:end, None])
        return mean

    def trace(self) -> Tensor:
        return self._sums.diagonal().double().sum()

    def factor(self, u: Tensor, v: Tensor, alpha: float, consume: bool) -> float:
        if consume:
            self._lower, self._sums = self._sums, self.zeros(0, 0, self._dtype)
        else:
            self._lower = self.zeros(0, 0)
            self._lower = self.zeros(len(self._sums), len(self._sums), self._dtype).copy_(
                self._sums
            )
        self._lower.addr_(u[:, 0], v[:, 0]).diagonal().add_(alpha)
        return float(factor_in_place(self, self._lower))

    def solve(self, rows: Tensor, transposed: bool) -> Tensor:
        return substitute(self._lower[-rows.shape[1] :, -rows.shape[1] :], rows, transposed)

    def scores_and_squares(self, given: dict[str, Any], x: Tensor, weights: Tensor) -> Tensor:
        side, found = Side(self, given), []
        for first, end in spans(0, len(x), self._rows.height(side)):
            block = side.centred(x[first:end], first, self._dtype)
            scores = block @ weights
            squares = substitute(self._lower, block, False).square_().sum(1, keepdim=True)
            found.append(torch.cat([scores, squares], 1))
        return torch.cat(found)

    def packed(self) -> NDArray[Any]:
        size, itemsize = len(self._lower), self._dtype.itemsize
        core.require_memory(itemsize * size**2 / 2, "the state that resumable=True keeps")
        found = np.empty((size * (size + 1) // 2, 1), f"f{itemsize}")
        for i, j in spans(0, size, _PANEL):
            inside = torch.ones(j - i, j, dtype=torch.bool, device=self.device).tril_(i)
            lines = self._lower[i:j, :j].masked_select(inside)
            torch.from_numpy(found[i * (i + 1) // 2 : j * (j + 1) // 2, 0]).copy_(lines)
        return found
