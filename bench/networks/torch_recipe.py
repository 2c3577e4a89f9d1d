"""The H-ELM authors' recipe of recipe.py, in PyTorch. It needs float64, as its alpha is 2⁻³⁰."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def prepared(images: Tensor) -> Tensor:
    x = images.double()
    deviation, mean = torch.std_mean(x, 1, correction=0, keepdim=True)
    return with_constant((x - mean) / deviation)


def with_constant(x: Tensor) -> Tensor:
    return torch.nn.functional.pad(x, (0, 1), value=0.1)


def sparse_weights(a: Tensor, x: Tensor) -> Tensor:
    gram = a.T @ a
    step = 1 / float(torch.linalg.eigvalsh(gram)[-1])
    gram, cross = 2 * step * gram, 2 * step * (a.T @ x)
    beta = ahead = torch.zeros_like(cross)
    t = 1.0
    for _ in range(50):
        new = torch.nn.functional.softshrink(ahead - gram @ ahead + cross, 1e-3 * step)
        next_t = (1 + (1 + 4 * t * t) ** 0.5) / 2
        ahead = new + (t - 1) / next_t * (beta - new)
        beta, t = new, next_t
    return beta


def fit(
    images: Tensor, labels: Tensor, layers: tuple[int, ...], nodes: int, seed: int
) -> Callable[[Tensor], Any]:
    """Train where the images lie, and return the function that predicts."""
    torch.manual_seed(seed)

    def uniform(*shape: int) -> Tensor:
        return x.new_empty(shape).uniform_(-1, 1)

    x, encoders = prepared(images), []
    for width in layers:
        a = x @ uniform(x.shape[1], width)
        a -= a.amin(1, keepdim=True)
        beta = sparse_weights(a.mul_(2 / a.amax(1, keepdim=True)).sub_(1), x)
        x = x @ beta.T
        low, high = x.aminmax(dim=0)
        x = with_constant((x - low) / (high - low))
        encoders.append((beta, low, high - low))

    weights = torch.linalg.qr(uniform(nodes, x.shape[1])).Q.T
    hidden = x @ weights
    scale = 0.8 / hidden.max()
    gram = hidden.mul_(scale).tanh_().T @ hidden
    gram.diagonal().add_(2.0**-30)
    targets = 2 * torch.nn.functional.one_hot(labels).double() - 1
    readout = torch.linalg.solve(gram, hidden.T @ targets)

    def predict(images: Tensor) -> Any:
        x = prepared(images)
        for beta, low, span in encoders:
            x = with_constant((x @ beta.T - low) / span)
        return ((scale * (x @ weights)).tanh_() @ readout).argmax(1).cpu().numpy()

    return predict
