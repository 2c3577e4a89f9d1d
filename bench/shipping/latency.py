"""Prediction on one thread, beside ONNX Runtime and scikit-learn, and the start of a process."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from sklearn import config_context
from sklearn.datasets import make_classification
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import datasets
import elmcore
from native_programs import microseconds
from onnx_peer import Array, Call, bound_call, folded_layers, plain_call, session, trained_layers
from races import report

ROUNDS = 20
OURS, PEER = "Predictor.scores", "ONNX Runtime"


def race(calls: dict[str, Call], X: Array, rows: int, count: int) -> dict[str, Array]:
    """The microseconds of each call. Contestants take turns, and warm their caches in each."""
    batches = list(X[: len(X) // rows * rows].reshape(-1, rows, X.shape[1]))
    times: dict[str, list[int]] = {name: [] for name in calls}
    clock = time.perf_counter_ns
    for _ in range(ROUNDS):
        for name, call in calls.items():
            for x in islice(cycle(batches), 1 + count // ROUNDS // 10):
                call(x)
            for x in islice(cycle(batches), count // ROUNDS):
                start = clock()
                call(x)
                times[name].append(clock() - start)
    return {name: np.array(each) / 1000 for name, each in times.items()}


def race_runtime(
    ours: dict[str, Call], peers: dict[str, Any], X: Array, rows: int, count: int
) -> dict[str, Array]:
    """Each of ONNX Runtime's sessions counts with the faster of its two ways."""
    plain = {name: plain_call(peer) for name, peer in peers.items()}
    bound = {f"{name} bound": bound_call(peer, X[:rows]) for name, peer in peers.items()}
    times = race(ours | plain | bound, X, rows, count)
    for name in peers:
        times[name] = min(
            times[name], times.pop(f"{name} bound"), key=lambda t: float(np.median(t))
        )
    return times


def from_cpp(model: Any, X: Array, count: int, folder: Path) -> Array:
    elmcore.save(elmcore.freeze(model), folder / "native.elm")
    X.tofile(folder / "rows")
    return microseconds(folder, "latency", "native.elm", "rows", count)


def show(title: str, times: dict[str, Array]) -> None:
    print(f"\n| {title} | Median, µs | 99th percentile, µs |\n|---|---|---|")
    for name, each in times.items():
        median, tail = np.percentile(each, [50, 99])
        digits = 2 if median < 100 else 0
        print(f"| {name} | {median:,.{digits}f} | {tail:,.{digits}f} |", flush=True)


def compare(times: dict[str, Array], top: str, bottom: str, side: str, bound: float) -> None:
    for name, share in (("median", 50), ("99th percentile", 99)):
        ratio = np.percentile(times[top], share) / np.percentile(times[bottom], share)
        report(f"{top} over {bottom}, {name}", float(ratio), side, bound)


def small_model(folder: Path) -> None:
    X, y = make_classification(2000, 16, n_informative=8, n_classes=3, random_state=0)
    wide = elmcore.ELMClassifier(200, activation="tanh", scaling="standard", random_state=0).fit(
        X, y
    )
    X = X.astype(np.float32)
    model = elmcore.ELMClassifier(**wide.get_params()).fit(X, y)
    with warnings.catch_warnings(action="ignore"):  # convergence does not matter to its speed
        mlp = MLPClassifier((200,), activation="tanh", max_iter=20, random_state=0).fit(X, y)
    predictor, peer = elmcore.freeze(model), session(*folded_layers(model))
    np.testing.assert_allclose(plain_call(peer)(X), predictor.scores(X), atol=1e-3)
    scores, out = predictor.scores, np.empty((1, 3), np.float32)
    calls: dict[str, Call] = {
        OURS: scores,
        f"{OURS}, with out": lambda x: scores(x, out),
        f"{OURS}, a float64 model": elmcore.freeze(wide).scores,
        "Predictor.predict": predictor.predict,
        "ELMClassifier.predict": model.predict,
        "MLPClassifier.predict": mlp.predict,
    }
    with threadpool_limits(1), config_context(assume_finite=True, skip_parameter_validation=True):
        times = race_runtime(calls, {PEER: peer}, X, 1, 40_000)
        show("16-200-3, one row", {"C++": from_cpp(model, X, 40_000, folder), **times})
        compare(times, PEER, OURS, "at least", 4)
        compare(times, "MLPClassifier.predict", "Predictor.predict", "at least", 30)
        times = race_runtime({OURS: scores}, {PEER: peer}, X, 1000, 2000)
        show("16-200-3, 1000 rows", times)
        compare(times, PEER, OURS, "at least", 2)
    elmcore.save(model, folder / "small.elm")
    new_processes(folder)


def new_processes(folder: Path) -> None:
    def starter(code: str) -> Call:
        one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
        return lambda _: subprocess.check_call(
            [sys.executable, "-c", code], cwd=folder, env=one_thread
        )

    ours = "import elmcore; elmcore.Predictor.load('small.elm').predict([0.5] * 16)"
    calls = {"import, load, predict": starter(ours), "import numpy": starter("import numpy")}
    times = race(calls, np.zeros((1, 1)), 1, 200)
    show("A new process", times)
    compare(times, "import, load, predict", "import numpy", "at most", 1.3)


def mnist_helm(folder: Path) -> None:
    data = datasets.load("mnist")
    model = elmcore.HELMClassifier((700, 700), 12000, resumable=False, random_state=0)
    model.fit(data["x_train"], data["y_train"])
    X, trained, folded = data["x_test"].astype(np.float32), f"{PEER}, as trained", f"{PEER}, folded"
    predictor = elmcore.freeze(model)
    peers = {trained: session(*trained_layers(model)), folded: session(*folded_layers(model))}
    print("\nFolded widths:", [len(bias) for _, bias, _ in folded_layers(model)[0]])

    exported = onnxruntime.InferenceSession(elmcore.to_onnx(model).SerializeToString())
    labels = {
        "HELMClassifier": model.predict(X),
        "Predictor": predictor.predict(X),
        "to_onnx": exported.run(["label"], {"X": X})[0],
        trained: plain_call(peers[trained])(X).argmax(axis=1),
    }
    accuracy = {name: 100 * np.mean(found == data["y_test"]) for name, found in labels.items()}
    for name, found in labels.items():
        others = np.count_nonzero(found != labels["HELMClassifier"])
        print(f"{name}: {accuracy[name]:.2f}%; {others} labels differ from the estimator's")
    gap = round(abs(accuracy["Predictor"] - accuracy[trained]), 6)
    report("Accuracy gap, points", gap, "at most", 0.02)

    with threadpool_limits(1):
        for rows, count in ((1, 4000), (32, 400), (1000, 100)):
            times = race_runtime({OURS: predictor.scores}, peers, X, rows, count)
            if rows == 1:
                times = {"C++": from_cpp(model, X, count, folder), **times}
            show(f"MNIST H-ELM, {rows} row{'s' * (rows > 1)}", times)
            compare(times, trained, OURS, "at least", 3 if rows == 1 else 1)


def main() -> None:
    elmcore.show_config()
    print("ONNX Runtime:   ", onnxruntime.__version__)
    with tempfile.TemporaryDirectory() as folder:
        for part in (small_model, mnist_helm):
            part(Path(folder))


if __name__ == "__main__":
    main()
