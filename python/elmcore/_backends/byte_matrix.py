"""A hidden layer in one byte a number, rounded as in cpp/src/linalg/byte_matrix.hpp."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from .rows import DeviceRows, weighted
from .steps import Side
from .worker import free_bytes, spans


class _Block(NamedTuple):
    """Its numbers are middles + steps × levels. The axes are the run, its row, and the column."""

    levels: Tensor
    middles: Tensor
    steps: Tensor


class ByteMatrix:
    def __init__(self, rows: DeviceRows, side: Side, roots: Tensor, run: int) -> None:
        """In each ``run`` of rows, a column has 255 levels between its extremes."""
        self._rows, self._side, self._roots, self._run = rows, side, roots, run
        self._spans = spans(0, len(rows), max(rows.height(side) // run, 1) * run)
        self._held: dict[int, _Block] = {}
        self.noise = rows.zeros(1, 1)
        if rows.device.type == "cpu":
            rows.require(len(rows) * side.width, "the hidden layer in bytes")

        def add(first: int, end: int) -> None:
            block = self._rounded(first, end)
            variances = block.steps.square().mean(2).double() / 12
            self.noise += variances.sum() * run - variances[-1] * (-(end - first) % run)
            if self._has_room():
                self._held[first] = block

        rows.in_stage("hidden layer", self._spans, add)

    def _has_room(self) -> bool:
        """A block that is not held is made again for each product, with the same result."""
        device, working_bytes = self._rows.device, 24 * self._rows.block_size
        return device.type == "cpu" or free_bytes(device) > working_bytes

    def _rounded(self, first: int, end: int) -> _Block:
        block = self._side.centred(self._rows.block(first, end), first, torch.float32)
        block = weighted(block, self._roots[first:end])
        if lacking := -len(block) % self._run:
            block = torch.cat([block, block[-1:].expand(lacking, -1)])
        runs = block.view(-1, self._run, block.shape[1])
        low, high = runs.aminmax(dim=1, keepdim=True)
        middles, steps = (high + low) / 2, ((high - low) / 254).clamp_(min=1e-18)
        levels = runs.sub_(middles).div_(steps).clamp_(-127, 127).round_()
        return _Block(levels.to(torch.int8), middles, steps)

    def _blocks(self) -> Iterator[tuple[int, int, _Block]]:
        for first, end in self._spans:
            yield first, end, self._held.get(first) or self._rounded(first, end)

    def pick(self, places: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Those rows, some at a time. Each lot comes after its positions in ``places``."""
        for first, end, (levels, middles, steps) in self._blocks():
            own = ((places >= first) & (places < end)).nonzero()[:, 0]
            run, row = (places[own] - first) // self._run, (places[own] - first) % self._run
            yield own, middles[run, 0] + steps[run, 0] * levels[run, row]

    def times(self, vectors: Tensor) -> Tensor:
        """With A this matrix: vectors Aᵀ."""
        parts = []
        for first, end, (levels, middles, steps) in self._blocks():
            part = (steps * vectors) @ levels.float().mT + vectors @ middles.mT
            parts.append(part.transpose(0, 1).flatten(1)[:, : end - first])
        return torch.cat(parts, 1)

    def transposed_times(self, vectors: Tensor) -> Tensor:
        """vectors A."""
        total = vectors.new_zeros(len(vectors), self._side.width)
        for first, end, (levels, middles, steps) in self._blocks():
            own = torch.nn.functional.pad(vectors[:, first:end], (0, -(end - first) % self._run))
            own = own.unflatten(1, (-1, self._run)).transpose(0, 1)
            total += (own @ levels.float() * steps + own.sum(2, keepdim=True) * middles).sum(0)
        return total
