"""The grid of lasso problems."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.signal import lfilter

import datasets
import table_sets

Array: TypeAlias = NDArray[np.float64]
SHARES = 0.1, 0.01, 0.001
PATH = tuple(np.geomspace(1, 0.001, 100))
# Rows, columns, and the share of entries that are stored.
SHAPES = [
    (2000, 100, 1),
    (5000, 1000, 1),
    (1000, 1000, 1),
    (300, 5000, 1),
    (200, 100_000, 1),
    (20_000, 1000, 0.01),
    (3000, 3000, 0.01),
    (1000, 100_000, 0.005),
]


class Cell(NamedTuple):
    name: str
    a: Any  # by columns, which the peers need
    b: Array  # a column for each target
    l1s: Array
    positive: bool = False

    def objectives(self, xs: Array) -> Array:
        squares = [np.square(self.a @ x - self.b).sum() / 2 for x in xs]
        return np.asarray(squares + self.l1s * np.abs(xs).sum(axis=(1, 2)))


def synthetic(rows: int, cols: int, density: float, rho: float, targets: int) -> tuple[Any, Array]:
    """Columns i and j correlate by ρ to the power |i − j|, or nearly so if they are sparse."""
    rng = np.random.default_rng(0)
    a: Any = np.empty((rows, cols), order="F")
    if density == 1:
        a[:] = lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=(rows, cols)))
    else:  # each entry of a column stays for the next with probability ρ
        shape = cols, int(rows * density)
        fresh = np.where(rng.random(shape) < rho, 0, np.arange(cols)[:, None])
        born = np.maximum.accumulate(fresh), np.arange(shape[1])
        places = rng.integers(rows, size=shape)[born].ravel(), np.repeat(range(cols), shape[1])
        a = sparse.csc_matrix((rng.normal(size=shape)[born].ravel(), places), (rows, cols))
    used = rng.choice(cols, min(rows, cols) // 10, replace=False)
    clean = a[:, used] @ rng.normal(size=(len(used), targets))
    return a, np.asfortranarray(clean + clean.std() / 3 * rng.normal(size=clean.shape))


def real() -> Iterator[tuple[str, Any, Array]]:
    for name in ("colon_cancer", "leu"):
        table = table_sets.splits(name, 1)[0]
        a, b = table.x_train.astype(float), table.y_train.astype(float)[:, None]
        yield name, np.asfortranarray((a - a.mean(axis=0)) / a.std(axis=0)), b - b.mean()
    mnist = datasets.load("mnist")
    pixels, digits = mnist["x_train"][:20_000].reshape(20_000, -1) / 255, mnist["y_train"][:20_000]
    yield "MNIST pixels", np.asfortranarray(pixels), np.where(digits == 0, 1.0, -1)[:, None]
    yield "MNIST images", np.asfortranarray(pixels[1:].T), pixels[:1].T


def cells_of(name: str, a: Any, b: Array, shares: tuple[float, ...], path: bool) -> Iterator[Cell]:
    largest = np.abs(a.T @ b).max()
    for share in shares:
        yield Cell(f"{name}, l1 {share}", a, b, largest * np.array([share]), positive=share == 0)
    if path:
        yield Cell(f"{name}, path", a, b, largest * np.array(PATH))


def cells() -> Iterator[Cell]:
    for (rows, cols, density), rho in product(SHAPES, (0, 0.6, 0.95)):
        name = f"{'dense' if density == 1 else 'sparse'} {rows} × {cols}, ρ {rho}"
        shares = SHARES + (0,) * (density == 1 and rows >= cols)
        yield from cells_of(name, *synthetic(rows, cols, density, rho, 1), shares, True)
        if rho == 0.6 and cols < 100_000:
            many = synthetic(rows, cols, density, rho, 20)
            yield from cells_of(f"{name}, 20 targets", *many, SHARES, False)
    for name, a, b in real():
        yield from cells_of(name, a, b, SHARES, True)
