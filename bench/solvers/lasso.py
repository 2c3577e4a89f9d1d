"""fista and fista_path on a grid of problems, beside the fastest of their peers in each cell.

Each contestant gets the loosest power of ten as its tolerance that brings every objective within
1e-6 of the optimum, and its best time of up to seven runs counts.
"""

import argparse
import multiprocessing
import signal
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import celer
import numpy as np
import skglm
import sklearn
from numpy.typing import NDArray
from scipy import optimize, sparse
from scipy.signal import lfilter
from sklearn import linear_model
from threadpoolctl import threadpool_limits

import datasets
import elmcore
import table_sets
from elmcore import solvers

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


def ours(cell: Cell, tol: float | None) -> Array:
    if len(cell.l1s) > 1:
        return solvers.fista_path(cell.a, cell.b, cell.l1s, tol=tol).x
    return solvers.fista(cell.a, cell.b, cell.l1s[0], positive=cell.positive, tol=tol).x[None]


def scikit_learn(cell: Cell, tol: float, gram: bool = False) -> Array:
    alphas, a = cell.l1s / len(cell.b), cell.a
    shared = {"tol": tol, "max_iter": 10**6, "copy_X": False, "positive": cell.positive}
    shared |= {"precompute": a.T @ a if gram else False, "check_input": False}
    paths = [
        linear_model.lasso_path(a, b, alphas=alphas, Xy=a.T @ b if gram else None, **shared)[1]
        for b in cell.b.T
    ]
    return np.transpose(paths)


def with_skglm(cell: Cell, tol: float) -> Array:
    alphas = cell.l1s / len(cell.b)
    model = skglm.Lasso(
        alphas[0], tol=tol, max_iter=500, fit_intercept=False, positive=cell.positive
    )
    if len(alphas) > 1:
        return np.transpose([model.path(cell.a, b, alphas)[1] for b in cell.b.T])
    return np.transpose([model.fit(cell.a, b).coef_ for b in cell.b.T])[None]


def with_celer(cell: Cell, tol: float) -> Array:
    shared = {"alphas": cell.l1s / len(cell.b), "tol": tol, "max_iter": 500, "prune": True}
    return np.transpose([celer.celer_path(cell.a, b, "lasso", **shared)[1] for b in cell.b.T])


def with_scipy(cell: Cell, tol: float) -> Array:
    return np.transpose([optimize.nnls(cell.a, b)[0] for b in cell.b.T])[None]


def peers_of(cell: Cell) -> dict[str, Callable[[Cell, float], Array]]:
    peers: dict[str, Callable[[Cell, float], Array]] = {}
    if not sparse.issparse(cell.a) and cell.a.shape[1] <= len(cell.b):
        peers["scikit-learn, Gram"] = partial(scikit_learn, gram=True)
    others = {"SciPy": with_scipy} if cell.positive else {"celer": with_celer}
    return peers | others | {"skglm": with_skglm, "scikit-learn": scikit_learn}


def timed(solve: Callable[[], Array]) -> tuple[float, Array]:
    start = time.perf_counter()
    found = solve()
    return time.perf_counter() - start, found


def best_time(solve: Callable[[], Array], first: float) -> float:
    return min([first, *(timed(solve)[0] for _ in range(min(6, int(0.3 / first))))])


def race(solve: Callable[[Cell, float], Array], cell: Cell, least: Array, limit: float) -> float:
    """Infinity if a run takes far longer than the limit. Only a process can be stopped in time."""

    def search() -> None:
        bound = least * (1 + 1e-6) + 1e-12 * np.square(cell.b).sum()
        for tol in 0.1 ** np.arange(1, 13):
            signal.setitimer(signal.ITIMER_REAL, 1.2 * limit + 0.05)
            seconds, found = timed(partial(solve, cell, tol))
            signal.setitimer(signal.ITIMER_REAL, 0)
            if (cell.objectives(found) <= bound).all():
                return sender.send(best_time(partial(solve, cell, tol), seconds))

    receiver, sender = multiprocessing.Pipe(False)
    child = multiprocessing.get_context("fork").Process(target=search)
    child.start()
    child.join()
    return float(receiver.recv()) if receiver.poll() else np.inf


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


def compile_skglm() -> None:
    for density, l1s, positive in product((1, 0.5), ([1.0], [2.0, 1.0]), (False, True)):
        with_skglm(Cell("", *synthetic(40, 30, density, 0, 1), np.array(l1s), positive), 1e-6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of the cells' names")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--limit", type=float, default=5, help="the most seconds that a peer gets")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    elmcore.show_config()
    compile_skglm()
    print(
        "\n| Cell | ms | At the default tol | Fastest peer | Its ms | Ratio |\n" + "|---" * 6 + "|"
    )
    ratios = {}
    with threadpool_limits(arguments.threads):
        for cell in (each for each in cells() if arguments.only in each.name):
            first, found = timed(partial(ours, cell, None))
            least, usual = cell.objectives(found), best_time(partial(ours, cell, None), first)
            own, fastest, theirs = race(ours, cell, least, 600), "none in time", arguments.limit
            for name, peer in peers_of(cell).items():
                if (seconds := race(peer, cell, least, theirs)) < theirs:
                    fastest, theirs = name, seconds
            ratios[cell.name] = theirs / own, theirs / usual
            times = f"{own * 1e3:.2f} | {usual * 1e3:.2f} | {fastest} | {theirs * 1e3:.2f}"
            print(f"| {cell.name} | {times} | {theirs / own:.2f} |", flush=True)
    for title, column in zip(
        ("Same objective", "Default tol"), np.transpose([*ratios.values()]), strict=True
    ):
        print(
            f"\n{title}: geometric mean {np.exp(np.log(column).mean()):.2f} over {len(column)} "
            f"cells, {(column < 1).sum()} slower; worst {column.min():.2f} in "
            f"{[*ratios][column.argmin()]}"
        )


if __name__ == "__main__":
    main()
