"""Fit hpelm on one table in a process of its own."""

import contextlib
import io
import sys
import time
from collections.abc import Callable
from itertools import product
from typing import Any, TypeAlias

import hpelm
import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

import races
import table_sets

Array: TypeAlias = NDArray[Any]
Predict: TypeAlias = Callable[[Array], Array]


def fit(
    name: str, x: Array, y: Array, nodes: int, spread: float, norm: float, *how: str
) -> Predict:
    """Sigmoid nodes on standardised input times `spread`."""
    scaler = StandardScaler().fit(x)
    classes = np.unique(y) if name in table_sets.CLASSIFICATION else None
    targets = (y[:, None] - y.mean()) / y.std() if classes is None else y[:, None] == classes
    model = hpelm.ELM(x.shape[1], targets.shape[1], precision=np.float32, batch=5000, norm=norm)
    model.add_neurons(nodes, "sigm")
    with contextlib.redirect_stdout(io.StringIO()):
        task = "r" if classes is None else "c"
        model.train(spread * scaler.transform(x), targets.astype(np.float32), task, *how)

    def predict(rows: Array) -> Array:
        scores = model.predict(spread * scaler.transform(rows))
        found: Array = (
            scores[:, 0] * y.std() + y.mean() if classes is None else classes[scores.argmax(axis=1)]
        )
        return found

    return predict


def sized_by_itself(name: str, x: Array, y: Array) -> Predict:
    """Its own choice of up to 1000 nodes, with a norm at which Cholesky holds in float32."""
    return fit(name, x, y, min(1000, len(x) // 2), 1, 1e-5 * len(x), "LOO")


def searched(name: str, x: Array, y: Array) -> Predict:
    """The spread and norm come from five folds, or from one of them beyond 2000 rows."""
    nodes = int(np.clip(2 * len(x), 1000, 4000))
    folds = list(KFold(5, shuffle=True, random_state=0).split(x))[: 1 if len(x) > 2000 else 5]

    def merit(settings: tuple[float, float]) -> float:
        return sum(
            table_sets.score(name, y[out], fit(name, x[kept], y[kept], nodes, *settings)(x[out]))
            for kept, out in folds
        )

    return fit(name, x, y, nodes, *max(product((0.3, 1.0), (100, 10, 1, 0.1)), key=merit))


def main(way: str, name: str, runs: int) -> None:
    figures = []
    for run, split in enumerate(table_sets.splits(name, runs)):
        np.random.seed(run)  # noqa: NPY002 (hpelm draws from the global generator)
        start = time.perf_counter()
        predict = (searched if way == "searched" else sized_by_itself)(
            name, split.x_train, split.y_train
        )
        seconds = time.perf_counter() - start
        figures.append([table_sets.score(name, split.y_test, predict(split.x_test)), seconds])
    races.finish(figures=figures)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
