"""A layer of sparse autoencoders, as in cpp/src/training/features/autoencoder.cpp."""

from __future__ import annotations

import torch
from torch import Tensor

from .iteration import iterate
from .rows import DeviceRows
from .steps import Side


def fit_encoder(
    rows: DeviceRows,
    side: Side,
    weights: Tensor | None,
    covariance: Tensor | None,
    folded: Tensor | None,
    random_map: Tensor,
    probe: Tensor,
    l1: float,
    most: int,
    tolerance: float,
) -> tuple[Tensor, Tensor]:
    """Returns beta, and the covariance of the layer's output."""

    def times_covariance(right: Tensor) -> Tensor:
        if covariance is not None:
            return covariance @ right
        sums = rows.zeros(side.width, right.shape[1])
        rows.each_block(
            "statistics", [side], weights, side.dtype, lambda _, a: sums.add_(a.T @ (a @ right))
        )
        return (sums / (len(rows) if weights is None else weights.sum())).to(side.dtype)

    from_input = random_map if folded is None else folded @ random_map
    with_input = times_covariance(from_input)
    gram, cross = from_input.T @ with_input, with_input if folded is None else folded.T @ with_input
    squares = gram.diagonal()
    scales = squares.rsqrt().where(squares >= torch.finfo(side.dtype).tiny, 0)[None]
    hessian, thresholds = scales.T * gram * scales, scales * (l1 * cross.abs().max())
    start = torch.zeros_like(cross)
    z, _ = iterate(lambda z: z @ hessian, cross * scales, thresholds, start, probe, most, tolerance)
    encoder = z * scales
    folded = encoder if folded is None else folded @ encoder
    return encoder.T.contiguous(), folded.T @ times_covariance(folded)
