"""The H-ELM authors' recipe for MNIST, written anew in float64 NumPy from its description."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]


def standardise_rows(x: Array) -> Array:
    rows: Array = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
    return rows


def with_constant(x: Array) -> Array:
    return np.hstack([x, np.full((len(x), 1), 0.1)])


def sparse_weights(a: Array, x: Array) -> Array:
    """Their iteration: FISTA with twice the step, and momentum of the opposite sign."""
    gram = a.T @ a
    step = 1 / np.linalg.eigvalsh(gram)[-1]
    gram *= 2 * step
    cross = 2 * step * (a.T @ x)
    beta: Array = np.zeros_like(cross)
    ahead = beta
    t = 1.0
    for _ in range(50):
        moved = ahead - gram @ ahead + cross
        new = moved - moved.clip(-1e-3 * step, 1e-3 * step)
        next_t = (1 + np.sqrt(1 + 4 * t * t)) / 2
        ahead = new + (t - 1) / next_t * (beta - new)
        beta, t = new, next_t
    return beta


def fit(
    images: NDArray[np.uint8],
    labels: NDArray[np.int64],
    layers: tuple[int, ...],
    nodes: int,
    seed: int,
) -> Callable[[NDArray[np.uint8]], NDArray[np.intp]]:
    """Train, and return the function that predicts."""
    rng = np.random.default_rng(seed)
    x = with_constant(standardise_rows(images.astype(np.float64)))
    encoders = []
    for width in layers:
        a = x @ rng.uniform(-1, 1, (x.shape[1], width))
        a -= a.min(axis=1, keepdims=True)
        a *= 2 / a.max(axis=1, keepdims=True)
        a -= 1
        beta = sparse_weights(a, x)
        x = x @ beta.T
        low, span = x.min(axis=0), np.ptp(x, axis=0)
        x = with_constant((x - low) / span)
        encoders.append((beta, low, span))

    weights = np.linalg.qr(rng.uniform(-1, 1, (nodes, x.shape[1])))[0].T
    hidden = x @ weights
    scale = 0.8 / hidden.max()
    hidden *= scale
    np.tanh(hidden, out=hidden)
    gram = hidden.T @ hidden  # NumPy uses syrk for this
    gram[np.diag_indices(nodes)] += 2.0**-30
    targets = 2 * np.eye(labels.max() + 1)[labels] - 1
    # LU, because the system is singular to working precision.
    readout = np.linalg.solve(gram, hidden.T @ targets)

    def predict(images: NDArray[np.uint8]) -> NDArray[np.intp]:
        x = with_constant(standardise_rows(images.astype(np.float64)))
        for beta, low, span in encoders:
            x = with_constant((x @ beta.T - low) / span)
        best: NDArray[np.intp] = (np.tanh(scale * (x @ weights)) @ readout).argmax(axis=1)
        return best

    return predict
