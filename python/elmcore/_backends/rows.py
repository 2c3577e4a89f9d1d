"""Rows that stream through a device in blocks, and the sums over them."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import starmap
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._data.blocks import Blocks, Matrix, TensorRows
from .least_squares import LeastSquares
from .steps import Side
from .worker import (
    Worker,
    checked_device,
    float_type,
    free_bytes,
    refuse_non_finite,
    spans,
    working_on,
)

_MOST_BLOCK_ROWS = 16384  # float32 sums of more lose digits


def weighted(block: Tensor, roots: Tensor) -> Tensor:
    """A row of no weight is absent, even if it overflowed."""
    return block.mul_(roots.to(block.dtype)).masked_fill_(roots == 0, 0)


class DeviceRows(Worker, Blocks):
    """As Blocks, it gives the trainers the samples that they tune on."""

    def __init__(self, x: Matrix, device: Any) -> None:
        Worker.__init__(self, checked_device(device))
        self.source, self.convert = x, np.asarray
        self.starts = self._cut()
        self._held: Tensor | None = x.source if isinstance(x, TensorRows) else None
        # Rows that take little room there are sent once, and not for each pass.
        size = math.prod(self.shape) * self.dtype.itemsize
        if self.device.type == "cuda" and size < free_bytes(self.device) / 8:
            with working_on(self.device):
                if self._held is not None:
                    self._held = self._held.to(self.device)
                else:
                    self._held = self.joined(starmap(self._read, self.spans()), len(self))

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self.source.dtype
        return dtype

    def take(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        found: NDArray[Any] = (
            self.source.take(rows) if isinstance(self.source, Blocks) else self.source[rows]
        )
        return found

    def _read(self, start: int, stop: int) -> NDArray[Any]:
        if isinstance(self.source, Blocks):
            return self.take(np.arange(start, stop))
        found: NDArray[Any] = self.source[start:stop]
        return found

    def subset(self, rows: NDArray[np.int64]) -> Self:
        if isinstance(self.source, TensorRows):
            return type(self)(
                TensorRows(self.source.source[rows.tolist()], self.source.convert), self.device
            )
        order = rows.argsort()
        return type(self)(self.take(rows[order])[order.argsort()], self.device)

    def block(self, first: int, end: int) -> Tensor:
        if self._held is not None:
            return self._held[first:end].to(self.device)
        return self.upload(self._read(first, end))

    def batch(self, places: Tensor) -> Tensor:
        if self._held is not None:
            return self._held[places.to(self._held.device)].to(self.device)
        return self.upload(self.take(places.cpu().numpy()))

    def height(self, *sides: Side) -> int:
        """Of a block."""
        widest = max([self.shape[1], *(side.widest for side in sides)])
        return min(max(self.block_size // widest, 1), _MOST_BLOCK_ROWS)

    def spans(self, *sides: Side) -> list[tuple[int, int]]:
        return spans(0, len(self), self.height(*sides))

    def roots(self, weights: Tensor | None) -> Tensor:
        """Of the weights, as a column."""
        return self.zeros(len(self), 1).add_(1) if weights is None else weights.sqrt()

    def each_block(
        self,
        stage: str,
        sides: list[Side],
        weights: Tensor | None,
        dtype: torch.dtype,
        visit: Callable[..., None],
    ) -> None:
        """Calls ``visit`` with the roots of a block's weights, and each side times those."""
        roots = self.roots(weights)

        def work(first: int, end: int) -> None:
            x, own = self.block(first, end), roots[first:end]
            blocks = [side.centred(x, first, dtype) for side in sides]
            visit(
                own.to(dtype),
                *(blocks if weights is None else [weighted(each, own) for each in blocks]),
            )

        self.in_stage(stage, self.spans(*sides), work)

    def extent(self, weights: Tensor | None) -> Tensor:
        both = self.zeros(2, self.shape[1]).sub_(math.inf)  # the negated least, and the greatest
        for first, end in self.spans():
            x = self.block(first, end).double()
            refuse_non_finite("X", x, first)
            if x.abs().max() > torch.finfo(x.dtype).max / 4:
                raise ValueError("X holds numbers too large to subtract in float64")
            if len(x := x if weights is None else x[weights[first:end, 0] > 0]):
                both = both.maximum(torch.stack([-x.amin(0), x.amax(0)]))
        return torch.stack([-both[0], both[1]])

    def moments(self, given: dict[str, Any], weights: Tensor | None) -> Tensor:
        """Each block is summed about its own mean, and merged by the rule of Chan and others."""
        a = Side(self, given)
        both, seen = self.zeros(2, a.width), self.zeros(1, 1)[0]

        def add(roots: Tensor, block: Tensor) -> None:
            added = roots.square().sum()
            mean = roots[:, 0] @ block / added.clamp(min=1e-300)
            shift, share = mean - both[0], added / (seen + added).clamp(min=1e-300)
            both[1] += block.addr_(roots[:, 0], -mean).square_().sum(0) + seen * share * shift**2
            both[0] += share * shift
            seen.add_(added)

        self.each_block("statistics", [a], weights, torch.float64, add)
        both[1] /= seen
        return both

    def values(self, given: dict[str, Any]) -> Tensor:
        return self.whole(Side(self, given))

    def whole(self, side: Side) -> Tensor:
        return torch.cat([side.of(self.block(*span)) for span in self.spans(side)])

    def products(
        self,
        left: dict[str, Any],
        other: dict[str, Any] | None,
        right: Tensor | None,
        weights: Tensor | None,
        single: bool,
    ) -> Tensor:
        """[A 1]ᵀW[B 1], where B is the other side, else A times ``right``, else A."""
        sides = [Side(self, each) for each in (left, other) if each]
        width = sides[-1].width if right is None else right.shape[1]
        sums = self.zeros(sides[0].width + 1, width + 1)

        def add(roots: Tensor, *blocks: Tensor) -> None:
            b = blocks[-1] if right is None else blocks[0] @ right
            self.add_cross(sums, roots, blocks[0], b)

        self.each_block("normal equations", sides, weights, float_type(single), add)
        return sums

    @staticmethod
    def add_cross(sums: Tensor, roots: Tensor, a: Tensor, b: Tensor) -> None:
        b = torch.cat([b, roots], 1)
        sums[:-1] += a.T @ b
        sums[-1:] += roots.T @ b

    def ridge(
        self, left: dict[str, Any], right: dict[str, Any], weights: Tensor | None, alpha: float
    ) -> Tensor:
        a, b = Side(self, left), Side(self, right)
        problem = LeastSquares(self, a.width, b.width)
        self.each_block(
            "orthogonal factors",
            [a, b],
            weights,
            torch.float64,
            lambda _, *pair: problem.add(*pair),
        )
        return problem.solution(alpha, a.dtype, own_units=False)
