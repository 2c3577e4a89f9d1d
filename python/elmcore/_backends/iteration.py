"""FISTA, step for step as in cpp/src/solvers/fista_iteration.cpp: an encoder stops it early."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

_MARGIN = 1.05  # power iteration approaches the largest eigenvalue from below
_STEPS_UNWATCHED = 8  # asking whether all are done makes the host wait for the device


def iterate(
    times_hessian: Callable[[Tensor], Tensor],
    linear: Tensor,
    thresholds: Tensor,
    z: Tensor,
    probe: Tensor,
    most: int,
    tolerance: float,
) -> tuple[Tensor, list[float]]:
    """A problem is a row. Returns them, the most iterations of any, and the worst residual."""
    for _ in range(20):
        probe = times_hessian(probe / probe.norm().clamp(min=1e-30))
    scale = linear.abs().amax(1, keepdim=True).double()
    z, scale = z.where(scale > 0, 0), scale.clamp(min=1e-300)
    curvature = (_MARGIN * probe.norm().double().clamp(min=1)).expand_as(scale)
    t, momentum, counts = torch.ones_like(scale), torch.zeros_like(scale), torch.zeros_like(scale)
    active, epsilon = scale > 0, torch.finfo(z.dtype).eps
    old_z, residual = z, torch.zeros_like(scale)
    image = old_image = times_hessian(z)

    def dots(a: Tensor, b: Tensor) -> Tensor:
        return (a * b).sum(1, keepdim=True).double()

    for iteration in range(most + 1):
        pull, square = linear - image, dots(z, z)
        excess = torch.where(z == 0, pull.abs() - thresholds, (pull - thresholds * z.sign()).abs())
        violation = excess.amax(1, keepdim=True).double().clamp(min=0)
        found = violation / scale
        if z.dtype == torch.float64:  # less what rounding leaves in any case
            rounding = epsilon * (8 * square.sqrt() + 2 * curvature * z.abs().amax(1, keepdim=True))
            found = ((violation - rounding) / scale).clamp(min=1e-300).where(violation > 0, found)
        residual = found.where(active, residual)
        active = residual > tolerance
        if iteration == most or (iteration % _STEPS_UNWATCHED == 0 and not active.any()):
            break
        counts += active

        move = z - old_z
        length = dots(move, move)
        met = dots(move, image - old_image) / length
        steeper = (length > epsilon * square) & (met > curvature)
        curvature = (_MARGIN * met).where(steeper, curvature)
        t, momentum = t.masked_fill(steeper, 1), momentum.masked_fill(steeper, 0)

        carried, rate = momentum.to(z.dtype), curvature.reciprocal().to(z.dtype)
        ahead = z + carried * move
        new = ahead + rate * (pull - carried * (image - old_image))
        new -= new.clamp(-rate * thresholds, rate * thresholds)
        t = t.masked_fill(dots(ahead - new, new - z) > 0, 1)
        next_t = (1 + (1 + 4 * t * t).sqrt()) / 2
        t, momentum = next_t, (t - 1) / next_t
        old_z, old_image, z = z, image, new.where(active, z)
        image = times_hessian(z)
    return z, [float(counts.max()), float(residual.max())]
