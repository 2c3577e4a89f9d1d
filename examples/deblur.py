"""Deblur an image with fista: a LinearOperator, and a sparse prior on its Haar wavelets."""

import argparse
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from scipy.sparse.linalg import LinearOperator

from elmcore import solvers

Image: TypeAlias = NDArray[Any]
SIDE, BLUR, NOISE = 64, 1.5, 0.005


def haar(size: int) -> Image:
    """An orthogonal matrix with a wavelet in each row."""
    if size == 1:
        return np.ones((1, 1))
    return (
        np.vstack([np.kron(haar(size // 2), [1, 1]), np.kron(np.eye(size // 2), [1, -1])]) / 2**0.5
    )


def blurred(image: Image) -> Image:
    """With wrapped edges, this is its own transpose."""
    return np.asarray(gaussian_filter(image, BLUR, mode="wrap"))


def scene() -> Image:
    image = np.full((SIDE, SIDE), 0.1)
    image[9:30, 7:27], image[37:56, 12:50], image[14:45, 40:44] = 0.9, 0.5, 1.0
    image[10:30:4, 50:60] = 0.8
    return image


def deblurred(seen: Image) -> Image:
    wavelets = haar(SIDE)

    def image_of(x: Image) -> Image:
        return np.asarray(wavelets.T @ x.reshape(SIDE, SIDE) @ wavelets)

    camera = LinearOperator(
        (SIDE**2, SIDE**2),
        matvec=lambda x: blurred(image_of(x)).ravel(),
        rmatvec=lambda y: (wavelets @ blurred(y.reshape(SIDE, SIDE)) @ wavelets.T).ravel(),
    )
    result = solvers.fista(camera, seen.ravel(), l1=NOISE / 10, tol=1e-4)
    print(f"{result.n_iter} iterations; within {result.gap / result.objective:.1%} of the optimum")
    return image_of(result.x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", help="a file for the three images; needs matplotlib")
    picture = parser.parse_args().picture
    truth = scene()
    seen = blurred(truth) + np.random.default_rng(0).normal(0, NOISE, truth.shape)
    sharp = deblurred(seen)
    for name, image in ("blurred", seen), ("deblurred", sharp):
        print(f"{name}: {-10 * np.log10(np.mean((image - truth) ** 2)):.1f} dB")
    if picture:
        from matplotlib.pyplot import imsave

        imsave(picture, np.hstack([truth, seen, sharp]), cmap="gray", vmin=0, vmax=1)


if __name__ == "__main__":
    main()
