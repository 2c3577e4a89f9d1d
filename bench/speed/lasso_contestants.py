"""Two lasso problems, and each contestant's way to solve them.

The quality of a solution is its objective. The peers' tolerances are the loosest powers of ten
that bring it within 1e-6 of the best.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import datasets
import recipe

Array: TypeAlias = NDArray[Any]
Task: TypeAlias = tuple[Callable[[], Any], Callable[[Any], float]]


def numpy_fista(a: Array, b: Array, l1: float, tol: float) -> Array:
    """With adaptive restart, on the Gram matrix of columns of unit length."""
    gram, cross = a.T @ a, a.T @ b
    scale = gram.diagonal()[:, None] ** -0.5
    gram *= scale * scale.T
    rate = 1 / np.linalg.eigvalsh(gram)[-1]
    keep, pull, cut = np.eye(len(gram)) - rate * gram, rate * scale * cross, rate * l1 * scale
    x, ahead, t = np.zeros_like(pull), np.zeros_like(pull), np.ones(b.shape[1])
    bound = tol * np.abs(pull).max()
    while True:
        new = keep @ ahead
        new += pull
        new -= new.clip(-cut, cut)
        ahead -= new
        if max(ahead.max(), -ahead.min()) < bound:
            return np.asarray(scale * new)
        x -= new
        t[np.einsum("ij,ij->j", ahead, x) < 0] = 1
        next_t = (1 + np.sqrt(1 + 4 * t * t)) / 2
        x *= (1 - t) / next_t
        x, ahead, t = new, np.add(x, new, out=x), next_t


def contest(who: str, a: Array, b: Array, share: float, tol: float) -> Task:
    l1 = share * np.abs(a.T @ b).max()

    def objective(x: Array) -> float:
        return float(np.square(a @ x - b).sum() / 2 + l1 * np.abs(x).sum())

    if who == "elmcore":
        from elmcore import solvers

        return lambda: solvers.fista(a, b, l1).x, objective
    if who == "FISTA in NumPy":
        return lambda: numpy_fista(a, b, l1, tol), objective
    if who == "skglm":
        from skglm import Lasso

        model = Lasso(l1 / len(a), fit_intercept=False, tol=tol)
        model.fit(np.asfortranarray(a[:50, :50]), b[:50])  # compiles
    else:
        from sklearn import set_config
        from sklearn.linear_model import Lasso

        set_config(assume_finite=True)
        model = Lasso(l1 / len(a), fit_intercept=False, tol=tol, max_iter=10**6, copy_X=False)
    return lambda: model.fit(a, b).coef_.T, objective


def autoencoder(who: str, seed: int, rows: int, nodes: int, tol: float | None = None) -> Task:
    """The first layer of the H-ELM authors' recipe, with a penalty that makes it sparse."""
    x = recipe.standardise_rows(datasets.load("mnist")["x_train"][:rows].astype(np.float64))
    a = x @ np.random.default_rng(seed).uniform(-1, 1, (x.shape[1], nodes))
    a -= a.min(axis=1, keepdims=True)
    a *= 2 / a.max(axis=1, keepdims=True)
    a -= 1
    return contest(who, a, x, 1e-3, tol or 1e-5)


def wide(who: str, seed: int, rows: int, cols: int, tol: float | None = None) -> Task:
    """Neighbouring columns correlate by a half, and a tenth as many as there are rows matter. All
    get the Fortran order that the peers need."""
    rng = np.random.default_rng(seed)
    a = rng.standard_normal((cols + 1, rows))
    a = (a[1:] + a[:-1]).T
    b = a[:, rng.choice(cols, rows // 10, replace=False)] @ rng.standard_normal(rows // 10)
    return contest(
        who, a, b + rng.standard_normal(rows), 0.03, tol or (1e-3 if who == "skglm" else 1e-4)
    )
