"""fista and fista_path on a grid of problems, beside the fastest of their peers in each cell.

Each contestant gets the loosest power of ten as its tolerance that brings every objective within
1e-6 of the optimum, and its best time of up to seven runs counts. adelie needs NumPy 1.
"""

import argparse
import multiprocessing
import signal
import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import islice, product
from typing import Any

import adelie
import celer
import glum
import numpy as np
import skglm
import sklearn
from scipy import optimize, sparse
from sklearn import linear_model
from threadpoolctl import threadpool_limits

import elmcore
from elmcore import solvers
from lasso_problems import Array, Cell, cells, synthetic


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


def with_adelie(cell: Cell, tol: float) -> Array:
    """Its tolerance is on squared changes, so it gets the square. Below the largest penalty, it
    makes its own way down to those that are asked for."""
    threads = elmcore._elmcore.thread_count()
    wrap = adelie.matrix.sparse if sparse.issparse(cell.a) else adelie.matrix.dense
    matrix = wrap(cell.a, method="naive", n_threads=threads)
    shared: dict[str, Any] = {
        "tol": tol**2,
        "intercept": False,
        "early_exit": False,
        "progress_bar": False,
    }
    shared |= {"lmda_path": cell.l1s / len(cell.b), "n_threads": threads, "max_iters": 10**7}
    paths = [adelie.grpnet(matrix, adelie.glm.gaussian(b), **shared).betas for b in cell.b.T]
    if any(each.shape[0] < len(cell.l1s) for each in paths):  # it gave up
        return np.zeros((len(cell.l1s), cell.a.shape[1], len(paths)))
    return np.stack([each[-len(cell.l1s) :].toarray() for each in paths], axis=2)


def with_glum(cell: Cell, tol: float) -> Array:
    model = glum.GeneralizedLinearRegressor(
        alpha=cell.l1s[0] / len(cell.b), l1_ratio=1, fit_intercept=False, gradient_tol=tol
    )
    return np.transpose([model.fit(cell.a, b).coef_ for b in cell.b.T])[None]


def with_scipy(cell: Cell, tol: float) -> Array:
    return np.transpose([optimize.nnls(cell.a, b)[0] for b in cell.b.T])[None]


def peers_of(cell: Cell) -> dict[str, Callable[[Cell, float], Array]]:
    peers: dict[str, Callable[[Cell, float], Array]] = {}
    if not sparse.issparse(cell.a) and cell.a.shape[1] <= len(cell.b):
        peers["scikit-learn, Gram"] = partial(scikit_learn, gram=True)
    if cell.positive:
        return peers | {"SciPy": with_scipy, "scikit-learn": scikit_learn, "skglm": with_skglm}
    peers |= {"adelie": with_adelie, "scikit-learn": scikit_learn}
    peers |= {"celer": with_celer, "skglm": with_skglm}
    if len(cell.l1s) == cell.b.shape[1] == 1 and len(cell.b) >= 20 * cell.a.shape[1]:
        peers["glum"] = with_glum
    return peers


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


def compile_skglm() -> None:
    for density, l1s, positive in product((1, 0.5), ([1.0], [2.0, 1.0]), (False, True)):
        with_skglm(Cell("", *synthetic(40, 30, density, 0, 1), np.array(l1s), positive), 1e-6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of the cells' names")
    parser.add_argument("--every", type=int, default=1, help="take one cell in so many")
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
        for cell in islice(
            (each for each in cells() if arguments.only in each.name), 0, None, arguments.every
        ):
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
