"""Time one job of the speed benchmark for one contestant, in a process of its own.

A job takes the contestant's name, a seed and its sizes. It returns the work to time, and a
function that gives the quality of that work's result.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import contestant
import datasets
import lasso_contestants
import races
import table_sets

Array: TypeAlias = NDArray[Any]
Task: TypeAlias = tuple[Callable[[], Any], Callable[[Any], float]]

ALPHA = 1.0


def images(who: str, seed: int, nodes: int, rows: int) -> Task:
    """Beyond MNIST's 60,000, the rows are copies that are moved by a pixel or two."""
    data = datasets.load("mnist")
    x, y = data["x_train"][:rows], np.resize(data["y_train"], rows)
    if rows > len(x):
        moves = [0, 1, -1, 28, -28, 29, -29, 27, -27, 2][: rows // len(x)]
        x = np.concatenate([np.roll(x, move, axis=1) for move in moves])
    fit = contestant.CONTESTANTS[who](nodes, seed)
    return lambda: fit(x, y), lambda f: 100 * np.mean(f(data["x_test"]) == data["y_test"])


def table(who: str, seed: int, name: str, nodes: int) -> Task:
    """Standardised columns, a given alpha and float32. The peers' scaling is in plain NumPy."""
    split = table_sets.splits(name, seed + 1)[seed]
    x, x_test, y = split.x_train.astype("f4"), split.x_test.astype("f4"), split.y_train

    def ours() -> Callable[[Array], Array]:
        model = ELMClassifier(
            nodes, activation="tanh", gain=1, scaling="standard", alpha=ALPHA, random_state=seed
        )
        return model.fit(x, y).predict

    def peer() -> Callable[[Array], Array]:
        mean, deviation = x.mean(axis=0), x.std(axis=0) + 1e-9
        rows, targets = (x - mean) / deviation, np.eye(y.max() + 1, dtype="f4")[y]
        if who == "hpelm":
            model = ELM(x.shape[1], targets.shape[1], precision=np.float32, batch=5000, norm=ALPHA)
            model.add_neurons(nodes, "tanh")
            model.train(rows / 3, targets, "c")  # its weights have a gain of 3
            return lambda new: model.predict((new - mean) / deviation / 3).argmax(axis=1)
        sampler = RBFSampler(gamma=0.5 / x.shape[1], n_components=nodes, random_state=seed)
        readout = Ridge(2 * ALPHA / nodes, copy_X=False).fit(sampler.fit_transform(rows), targets)
        return lambda new: readout.predict(sampler.transform((new - mean) / deviation)).argmax(1)

    if who == "elmcore":
        from elmcore import ELMClassifier
    elif who == "hpelm":
        from hpelm import ELM

        np.random.seed(seed)  # noqa: NPY002 (hpelm draws from the global generator)
    else:
        from sklearn import set_config
        from sklearn.kernel_approximation import RBFSampler
        from sklearn.linear_model import Ridge

        set_config(assume_finite=True, skip_parameter_validation=True)
    work = ours if who == "elmcore" else peer
    return work, lambda predict: table_sets.score(name, split.y_test, predict(x_test))


def regression(seed: int, rows: int, cols: int, dtype: str = "f8") -> tuple[Array, Array]:
    rng = np.random.default_rng(seed)
    a = rng.standard_normal((rows, cols), np.dtype(dtype))
    return a, a @ rng.standard_normal(cols, a.dtype) + rng.standard_normal(rows, a.dtype)


def ridge(who: str, seed: int, rows: int, cols: int) -> Task:
    """The quality is the length of the gradient, over that at zero."""
    a, b = regression(seed, rows, cols)

    def peer() -> Array:
        gram = blas.dsyrk(1.0, a.T, trans=rows < cols)  # a.T is in Fortran order: no copy
        gram.flat[:: len(gram) + 1] += ALPHA
        factor = cho_factor(gram, overwrite_a=True, check_finite=False)
        if rows < cols:
            return np.asarray(blas.dgemv(1.0, a.T, cho_solve(factor, b, check_finite=False)))
        return np.asarray(cho_solve(factor, blas.dgemv(1.0, a.T, b), check_finite=False))

    def gradient(x: Array) -> float:
        return float(np.linalg.norm(a.T @ (a @ x - b) + ALPHA * x) / np.linalg.norm(a.T @ b))

    if who == "elmcore":
        from elmcore import solvers

        return lambda: solvers.ridge(a, b, ALPHA), gradient
    from scipy.linalg import blas, cho_factor, cho_solve

    return peer, gradient


def ridge_path(who: str, seed: int, rows: int, cols: int) -> Task:
    """The quality is the least leave-one-out error."""
    (a, b), alphas = regression(seed, rows, cols), np.logspace(-2, 4, 30)
    if who == "elmcore":
        from elmcore import solvers

        return lambda: solvers.ridge_path(a, b, alphas), lambda path: path.loo_mse.min()
    from sklearn.linear_model import RidgeCV

    model = RidgeCV(alphas, fit_intercept=False, gcv_mode=who.partition(", ")[2])
    return lambda: model.fit(a, b), lambda fitted: -fitted.best_score_


def product(who: str, seed: int, size: int, dtype: str) -> Task:
    a = regression(seed, size, size, dtype)[0]
    b, out = a.copy(), a.copy()
    return lambda: np.matmul(a, b, out=out), lambda _: 0


JOBS: dict[str, Callable[..., Task]] = {
    "images": images,
    "table": table,
    "ridge": ridge,
    "ridge_path": ridge_path,
    "product": product,
    "autoencoder": lasso_contestants.autoencoder,
    "wide lasso": lasso_contestants.wide,
}


def main(job: str, who: str, seed: int, sizes: list[Any]) -> None:
    """Short work is repeated for a second. That also outlasts the spinning of OpenBLAS's threads
    after the problem was made."""
    work, quality = JOBS[job](who, seed, *sizes)
    times: list[float] = []
    while sum(times) <= float(os.environ.get("SPEED_SECONDS", 1)):
        result, start = None, time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    peak = races.peak_bytes()
    races.finish(seconds=median(times), least=min(times), quality=quality(result), bytes=peak)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), json.loads(sys.argv[4]))
