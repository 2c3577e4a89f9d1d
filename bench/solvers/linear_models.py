"""elmcore.linear_model beside scikit-learn's classes, and ridge and threads beside their peers.

Both sides have their defaults and one thread, and the best time of up to five runs counts. A lasso
also runs at a hundredth of the largest useful alpha, since the default of 1 leaves few columns.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import spsolve
from sklearn import linear_model as peers
from threadpoolctl import threadpool_limits

import elmcore
from elmcore import linear_model, solvers
from lasso_problems import Array, synthetic

SHAPES = [(442, 10, 1), (20_000, 100, 1), (3000, 500, 1), (200, 3000, 1), (10_000, 500, 0.02)]


def best_time(work: Callable[[], Any]) -> float:
    times: list[float] = []
    while len(times) < 5 and sum(times) < 0.5:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def objective(name: str, model: Any, alpha: float, X: Any, y: Array) -> float:
    w = model.coef_
    squares = float(np.square(X @ w.T + model.intercept_ - y).sum())
    if name.startswith("Ridge"):
        return squares + alpha * float(np.square(w).sum())
    ratio = 0.5 if name.startswith("Elastic") else 1
    lengths = np.linalg.norm(np.atleast_2d(w), axis=0)
    penalty = ratio * lengths.sum() + (1 - ratio) / 2 * np.square(w).sum()
    return squares / (2 * len(y)) + alpha * float(penalty)


def jobs() -> Iterator[tuple[str, str, dict[str, float], Any, Array]]:
    """In the layouts that users have: rows, dense or compressed."""
    for rows, cols, density in SHAPES:
        a, b = synthetic(rows, cols, density, 0.6, 5)
        X = np.ascontiguousarray(a) if density == 1 else a.tocsr()
        table = f"{'dense' if density == 1 else 'sparse'} {rows} × {cols}"
        for name in linear_model.__all__:
            y = np.ascontiguousarray(b + 1 if name == "MultiTaskLasso" else b[:, 0] + 1)
            yield table, name, {}, X, y
            if name in ("Lasso", "ElasticNet", "MultiTaskLasso"):
                largest = np.abs(X.T @ (y - y.mean(axis=0))).max() / rows
                yield table, name, {"alpha": float(f"{largest / 100:.2g}")}, X, y


def estimators(only: str) -> None:
    print(
        "\n| Table | Model | ms | scikit-learn's | Ratio | Objective above its |\n"
        + "|---" * 6
        + "|"
    )
    ratios, excesses = [], []
    for table, name, params, X, y in (job for job in jobs() if only in f"{job[0]} {job[1]}"):
        ours, theirs = (getattr(home, name)(**params) for home in (linear_model, peers))
        own, other = (best_time(partial(model.fit, X, y)) for model in (ours, theirs))
        alpha = ours.alpha_ if name.endswith("CV") else ours.alpha
        same = not name.endswith("CV") or np.isclose(alpha, theirs.alpha_)
        excess = objective(name, ours, alpha, X, y) / objective(name, theirs, alpha, X, y) - 1
        ratios.append(other / own)
        excesses.append(excess)
        figures = f"{own * 1e3:.2f} | {other * 1e3:.2f} | {other / own:.2f} | {excess:.1e}"
        print(f"| {table} | {ours} | {figures}{'' if same else ', other alpha'} |", flush=True)
    print(
        f"\nGeometric mean {np.exp(np.log(ratios).mean()):.2f} over {len(ratios)} fits; worst "
        f"{min(ratios):.2f}; the objective is at most {max(excesses):.1e} above scikit-learn's."
    )


def direct_solvers() -> None:
    print("\n| ridge on | ms | Peer | Its ms | Ratio |\n" + "|---" * 5 + "|")

    def row(name: str, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any]) -> None:
        own, other = best_time(ours), best_time(theirs)
        print(f"| {name} | {own * 1e3:.2f} | {peer} | {other * 1e3:.2f} | {other / own:.2f} |")

    rng = np.random.default_rng(0)
    (left, right), b = np.linalg.qr(rng.normal(size=(2, 600, 600)))[0], rng.normal(size=600)
    for digits in (8, 12, 20):
        a = left * np.logspace(0, -digits, 600) @ right
        gelsy = partial(linalg.lstsq, a, b, lapack_driver="gelsy", check_finite=False)
        row(f"600 × 600, κ 1e{digits}", partial(solvers.ridge, a, b, 0), "gelsy", gelsy)
    bends = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(4998, 5000))
    band, noise = (
        sparse.vstack([sparse.eye_array(5000), 1e3 * bends]).tocsc(),
        rng.normal(size=9998),
    )
    row(
        "a band of 5000 columns",
        partial(solvers.ridge, band, noise, 0),
        "spsolve",
        lambda: spsolve((band.T @ band).tocsc(), band.T @ noise),
    )


def two_threads() -> None:
    print("\n| Job | ms on one thread | On two | Ratio |\n" + "|---" * 4 + "|")
    for rows, cols, density in (5000, 1000, 1), (300, 5000, 1), (3000, 3000, 0.01):
        a, b = synthetic(rows, cols, density, 0.6, 20)
        work: dict[str, Callable[[], Any]] = {
            "20 targets": partial(solvers.fista, a, b, 0.01 * np.abs(a.T @ b).max()),
            "5 folds": partial(solvers.fista_path, a, b[:, 0], least_share=0.01, cv=5),
        }
        for name, job in work.items():
            times = []
            for threads in (1, 2):
                with threadpool_limits(threads):
                    times.append(best_time(job))
            figures = f"{times[0] * 1e3:.0f} | {times[1] * 1e3:.0f} | {times[0] / times[1]:.2f}"
            print(f"| {rows} × {cols}, {name} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["estimators", "ridge", "threads"])
    parser.add_argument("--only", default="", help="a part of a table's and a model's name")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    elmcore.show_config()
    parts: dict[str, Callable[[], None]] = {
        "estimators": partial(estimators, arguments.only),
        "ridge": direct_solvers,
        "threads": two_threads,
    }
    with threadpool_limits(1):
        for name in arguments.parts:
            parts[name]()


if __name__ == "__main__":
    main()
