"""Run one stream learner in a process of its own, predicting each chunk before it learns it."""

import json
import sys
import time
from typing import Any

import numpy as np
import sklearn
import threadpoolctl

import datasets
import races


def main(
    library: str,
    kind: str,
    params: dict[str, Any],
    first: int,
    last: int,
    step: int,
    threads: int | None = None,
    scored_from: int = 0,
) -> None:
    data = datasets.load("electricity")
    x = data["x"].astype(np.float64)[:last]
    y = data["y"][:last] if kind == "Classifier" else data["y"][:last].astype(np.float64)
    model = getattr(__import__(library), f"OSELM{kind}")(**params)
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)  # for the peer's sake
    with threadpoolctl.threadpool_limits(threads):
        model.fit(x[:first], y[:first])
        predictions = []
        start = time.perf_counter()
        for row in range(first, len(x), step):
            predictions.append(model.predict(x[row : row + step]))
            model.partial_fit(x[row : row + step], y[row : row + step])
        seconds = time.perf_counter() - start
    right = np.concatenate(predictions).ravel() == y[first:]
    accuracy = float(right[max(scored_from - first, 0) :].mean())
    races.finish(seconds=seconds / len(predictions), accuracy=accuracy, overall=right.mean())


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
