"""Fit and predict each set of series, in a process of its own, after a run that is not timed."""

import sys
import time
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import datasets
import races


def model_of(who: str, seed: int, threads: int) -> Any:
    if who != "elmcore":
        peers = import_module("aeon.classification.convolution_based")
        return getattr(peers, f"{who}Classifier")(n_jobs=threads, random_state=seed)
    import elmcore

    readout = elmcore.KernelELMClassifier("linear", scaling="standard")
    return make_pipeline(elmcore.RandomConvolutions(random_state=seed), readout)


def measure(who: str, seeds: int, threads: int, name: str) -> tuple[float, float]:
    data, runs = datasets.load(f"series/{name}"), []
    model_of(who, 0, threads).fit(data["x_train"][::3], data["y_train"][::3]).predict(
        data["x_test"][:2]
    )
    for seed in range(seeds):
        model, start = model_of(who, seed, threads), time.perf_counter()
        found = model.fit(data["x_train"], data["y_train"]).predict(data["x_test"])
        runs.append((100 * np.mean(found == data["y_test"]), time.perf_counter() - start))
    scores, seconds = np.transpose(runs)
    return float(scores.mean()), float(np.median(seconds))


def main(who: str, seeds: int, threads: int, names: list[str]) -> None:
    model_of(who, 0, threads)  # loads the libraries whose threads are to be limited
    with threadpool_limits(threads):
        races.finish(sets=[measure(who, seeds, threads, name) for name in names])


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
