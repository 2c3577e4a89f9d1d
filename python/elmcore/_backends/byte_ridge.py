"""The steps of an iterated readout, as in cpp/src/solvers/iterated_ridge.cpp.

Vectors are rows. A stacked one has a number for each row of A, and then one for each column.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.linalg import cholesky_ex, solve_triangular

from .byte_matrix import ByteMatrix
from .rows import DeviceRows
from .steps import Side
from .worker import Worker


def _orthonormal(rows: Tensor, least: float) -> Tensor:
    """In place. Rows of which less than this share is new become zero."""
    floors = (least * rows.norm(dim=1)).clamp_(min=1e-30)
    for i, row in enumerate(rows):
        length = row.norm()
        row.mul_(length.reciprocal().where(length > floors[i], 0))
        rows[i + 1 :].addr_(rows[i + 1 :] @ row, row, alpha=-1)
    return rows


class ByteRidge(Worker):
    _last: Tensor  # the directions of the last move

    def __init__(self, rows: DeviceRows, side: Side, weights: Tensor | None, run: int) -> None:
        super().__init__(rows.device)
        roots = rows.roots(weights)
        self._a, self._roots = ByteMatrix(rows, side, roots, run), roots[:, 0].float()
        self._rows, self._cols = len(rows), side.width

    def noise(self) -> Tensor:
        return self._a.noise

    def precondition(
        self, places: Tensor, scales: Tensor, rank: int, alpha: float
    ) -> Tensor | None:
        """Builds the core's LowRankInverse from its plan, and returns the remainder."""
        constant = self._roots / self._roots.norm()
        along = self._a.transposed_times(constant[None])[0]
        u = self.zeros(self._cols, rank, torch.float32)
        rest = torch.zeros_like(along)
        for own, block in self._a.pick(places[0]):
            block.addr_(constant[places[0, own]], along, alpha=-1).mul_(scales.T[own])
            u.addmm_(block.T, block[:, -rank:])
            rest += block.square_().sum(0)
        unit = torch.eye(rank, dtype=torch.float32, device=self.device)
        lower, fault = cholesky_ex(u[-rank:] + alpha * unit)
        if fault:
            return None
        u = solve_triangular(lower.T, u, upper=True, left=False)
        rest = (rest - u.square().sum(1)).clamp_(min=0) + alpha
        others = max(self._cols - rank, 1)
        rest[-rank:] = remainder = rest[:others].sort().values[others // 2]
        self._scales = rest.rsqrt()
        u = (u * self._scales[:, None]).double()
        lower, fault = cholesky_ex(u.T @ u + unit)
        self._u = solve_triangular(lower.T, u, upper=True, left=False).float()
        return None if fault else remainder

    def start(
        self, b: Tensor, held: Tensor | None, alpha: float, leak: float, passes: int
    ) -> Tensor:
        """A ``leak`` of 1 is least squares. Returns the squared residual."""
        self._b, self._held, self._leak, self._passes = b, held, leak, passes
        self._root_alpha = math.sqrt(alpha)
        self._residual = b.new_zeros(len(b), self._rows + self._cols)
        self._present = torch.ones_like(self._roots)
        if held is not None:
            self._present[held[0]] = 0
        return self._restart(torch.zeros_like(b))

    def step(self) -> Tensor:
        pull, last = self._pull, self._last
        direction = self._a.transposed_times(pull[:, : self._rows])
        direction = (direction + self._root_alpha * pull[:, self._rows :]) * self._scales
        direction = ((1 + 1e-6) * direction - direction @ self._u @ self._u.T) * self._scales
        image = self._centred(self._a.times(_orthonormal(direction, 1e-3)))
        new = torch.cat([image, self._root_alpha * direction], 1)
        basis = torch.cat([_orthonormal(new - new @ last.T @ last, 0.03), last])
        move = basis.new_zeros(len(new), len(basis))
        for _ in range(self._passes):
            lengths = self._pull @ basis.T
            self._residual -= lengths @ basis
            self._update_pull()
            move += lengths
        gain = move.square().sum()
        self._last = _orthonormal(move, 1e-3) @ basis
        return gain

    def set_alpha(self, alpha: float) -> None:
        factor, self._root_alpha = math.sqrt(alpha) / self._root_alpha, math.sqrt(alpha)
        self._residual[:, self._rows :] *= factor
        self._last[:, self._rows :] *= factor
        _orthonormal(self._last, 1e-3)
        self._update_pull()

    def admit_held_rows(self) -> None:
        self._present.fill_(1)
        self._restart(self._a.times(self._x()))

    def held_scores(self) -> Tensor | None:
        if self._held is None:
            return None
        fitted, held = self._a.times(self._x()), self._held[0]
        return (fitted[:, held] / self._roots[held]).T + self._intercept(fitted).float()

    def solution(self) -> tuple[Tensor, Tensor]:
        return self._x().T, self._intercept(self._a.times(self._x()))

    def _x(self) -> Tensor:
        return self._residual[:, self._rows :] / -self._root_alpha

    def _intercept(self, fitted: Tensor) -> Tensor:
        missed, constant = self._b - fitted - self._residual[:, : self._rows], self._constant
        return missed.double() @ constant.double() / constant.double().dot(self._roots.double())

    def _restart(self, fitted: Tensor) -> Tensor:
        roots = self._roots * self._present
        self._constant = roots / roots.norm()
        self._residual[:, : self._rows] = self._centred(self._b - fitted)
        squares = self._residual.double().square().sum()
        for _ in range(2 * self._passes):
            self._update_pull()
        self._last = self._residual.new_zeros(0, self._rows + self._cols)
        return squares

    def _centred(self, vectors: Tensor) -> Tensor:
        vectors = vectors * self._present
        return vectors.addr_(vectors @ self._constant, self._constant, alpha=-1)

    def _update_pull(self) -> None:
        """The pull is the residual as the loss weighs it. The intercept takes up its mean."""
        self._pull = self._residual.clone()
        pull = self._pull[:, : self._rows]
        pull.copy_(torch.where(pull * self._b < 0, self._leak * pull, pull))
        along = pull @ self._constant
        for each in (pull, self._residual[:, : self._rows]):
            each.addr_(along, self._constant, alpha=-1)
