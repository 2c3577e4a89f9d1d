"""Filters from patches of images."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .._estimators.transformers import ELMAutoencoder

KINDS = ("autoencoder", "random")
SAMPLE_NUMBERS = 2**22
# Whitening adds this many mean variances to each, so it tames only the strongest directions.
_WHITENING_FLOOR = 10.0


def sample_patches(
    images: NDArray[Any], field: tuple[int, int], rng: np.random.Generator, most: int = 10_000
) -> NDArray[np.float64]:
    """From (n, height, width, channels) to a row for each patch."""
    views = sliding_window_view(images, (*field, images.shape[3]), (1, 2, 3))
    count = min(most, SAMPLE_NUMBERS // views[0, 0, 0].size)
    picked = views[tuple(rng.integers(size, size=count) for size in views.shape[:3])]
    return np.asarray(picked.reshape(count, -1), np.float64)


def learn_filters(
    patches: NDArray[np.float64], count: int, kind: str, rng: np.random.Generator
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A row of weights and a bias for each filter, whose responses have mean 0 and variance 1.

    The patches' pixels should have a variance of about 1.
    """
    mean = patches.mean(axis=0)
    centred = patches - mean
    variances, directions = np.linalg.eigh(centred.T @ centred / len(patches))
    floor = _WHITENING_FLOOR * variances.mean() + 1e-9
    whitening = directions / np.sqrt(variances + floor) @ directions.T
    weights = rng.normal(size=(count, len(mean)))
    if kind == "autoencoder":
        encoder = ELMAutoencoder(count, scaling="common", random_state=rng)
        learned = encoder.fit(centred @ whitening).components_
        weights = np.where(learned.any(axis=1, keepdims=True), learned, weights)
    weights = weights @ whitening
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    deviations = np.sqrt(np.maximum((weights @ directions) ** 2 @ variances, 1e-4))
    weights /= deviations[:, None]
    return weights, -weights @ mean
