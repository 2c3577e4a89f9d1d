"""Filters from patches of images."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .. import _elmcore as core
from .._data.spikes import without_spikes
from .._estimators.transformers import ELMAutoencoder

KINDS = ("autoencoder", "random", "kmeans")
SAMPLE_NUMBERS = 2**22
# Whitening adds this many mean variances to each variance, so only the strongest directions shrink.
_WHITENING_FLOOR = 10.0
# For k-means. Without the patches' means, the mean variance is far smaller.
_KMEANS_FLOOR, _KMEANS_FLOOR_OF_LEVELLED, _KMEANS_PATCHES = 0.1, 1.0, 16_000


def standardised(pixels: NDArray[np.float64]) -> tuple[NDArray[np.float64], float, float]:
    """The standardised pixels, with their offset and scale. It avoids overflow in the squares."""
    pixels = without_spikes(pixels)
    size = float(np.abs(pixels).max())
    if size < 1e-290:
        return pixels, 0.0, 1.0
    unit = pixels / size
    deviation = float(unit.std())
    offset, scale = float(unit.mean()) * size, 1 / size / (deviation if deviation > 1e-14 else 1)
    return (pixels - offset) * scale, offset, scale


def sample_patches(
    images: NDArray[Any], field: tuple[int, int], rng: np.random.Generator, most: int = 10_000
) -> NDArray[Any]:
    """From (n, height, width, channels) to a row for each patch."""
    views = sliding_window_view(images, (*field, images.shape[3]), (1, 2, 3))
    count = min(most, SAMPLE_NUMBERS // views[0, 0, 0].size)
    picked = views[tuple(rng.integers(size, size=count) for size in views.shape[:3])]
    return np.asarray(picked.reshape(count, -1))


def kmeans_filters(
    images: NDArray[Any],
    field: tuple[int, int],
    count: int,
    rng: np.random.Generator,
    *,
    both_signs: bool,
    levels: bool,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A row of weights and a bias for each. With ``levels``, they ignore a patch's mean."""
    patches = sample_patches(images, field, rng, min(_KMEANS_PATCHES, 4 * images[..., 0].size))
    floor, seed = _KMEANS_FLOOR_OF_LEVELLED if levels else _KMEANS_FLOOR, int(rng.integers(2**63))
    weights, bias = core.patch_filters(patches, count, floor, both_signs, levels, seed)
    return weights.T, bias


def learn_filters(
    patches: NDArray[np.float64], count: int, kind: str, rng: np.random.Generator
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A row of weights and a bias for each filter, whose responses have mean 0 and variance 1.

    The patches' pixels should have a variance of about 1.
    """
    patches = np.asarray(patches, np.float64)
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
