"""Online learning: drift from the batch solution, and speed and accuracy beside pyoselm."""

import argparse
import json
import sys
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

import datasets
import elmcore
import races

NODES, ALPHA = 100, 1e-3
FIRST_ROWS = 1000  # pyoselm needs a batch to start from
VALIDATION_ROWS = 20_000
SEEDS = 3


def hidden_blocks() -> Iterator[tuple[NDArray[np.float64], NDArray[np.float64]]]:
    """A million rows of a tanh layer on 8 inputs, with a noisy target."""
    rng = np.random.default_rng(0)
    weights, bias = rng.normal(size=(8, NODES)) / 8, rng.uniform(-1, 1, NODES)
    for _ in range(100):
        x = rng.normal(size=(10_000, 8))
        yield np.tanh(x @ weights + bias), np.sin(x[:, :1]) + 0.1 * rng.normal(size=(len(x), 1))


def drift() -> None:
    solutions = {}
    for dtype in ("float64", "float32"):
        solver = elmcore.solvers.OnlineRidge(NODES, 1, ALPHA)
        r = np.sqrt(ALPHA) * np.eye(NODES, NODES + 1)
        for a, b in hidden_blocks():
            rows = np.hstack([a, b]).astype(dtype)
            for row in rows:
                solver.update(row[:NODES], row[NODES:])
            r = np.linalg.qr(np.vstack([r, rows]), mode="r")
        solutions[dtype] = solver.x, np.linalg.solve(r[:NODES, :NODES], r[:NODES, NODES:])
    print(f"\nA million one-row updates, condition number {np.linalg.cond(r[:NODES, :NODES]):.0f}")
    for given, reference in [("float64",) * 2, ("float32",) * 2, ("float32", "float64")]:
        online, batch = solutions[given][0], solutions[reference][1]
        error = np.linalg.norm(online - batch) / np.linalg.norm(batch)
        print(f"{given} rows, against QR on the {reference} rows: {error:.1e}")
        if given == "float64":
            print(f"  (target: at most 1e-8; {'met' if error <= 1e-8 else 'MISSED'})")


def run(python: str, params: dict[str, Any], **job: Any) -> races.Run:
    library = "elmcore" if python == sys.executable else "pyoselm"
    job = {"library": library, "params": {"random_state": 0, **params}, "kind": "Classifier", **job}
    return races.start(python, "stream_contestant.py", json.dumps(job))


def speed(peer: str) -> None:
    print("\n| Nodes | Chunk | Model | Threads | elmcore, ms | pyoselm, ms | Ratio |")
    print("|---" * 7 + "|")
    least = {1: np.inf, 100: np.inf}
    for nodes, step, kind, threads in product(
        (100, 1000), least, ("Classifier", "Regressor"), (1, 2)
    ):
        chunks = 2000 // step if nodes == 100 else 20
        job = {"kind": kind, "first": 2000, "step": step, "threads": threads}
        ours, theirs = [], []
        for _ in range(3):
            ours.append(
                run(sys.executable, {"n_hidden": nodes}, last=2000 + 20 * chunks * step, **job)
            )
            both = [
                run(
                    peer,
                    {"n_hidden": nodes, "use_woodbury": woodbury},
                    last=2000 + chunks * step,
                    **job,
                )
                for woodbury in ((True, False) if step > 1 else (True,))
            ]
            theirs.append(min(both, key=lambda each: each["seconds"]))
        ratio = races.speedup(ours, theirs)
        least[step] = min(least[step], ratio)
        times = " | ".join(f"{1000 * races.seconds(runs):.3g}" for runs in (ours, theirs))
        print(f"| {nodes} | {step} | {kind} | {threads} | {times} | {ratio:.0f} |", flush=True)
    races.report("One row at a time, the least ratio", least[1], "at least", 50)
    races.report("Chunks of 100, the least ratio", least[100], "at least", 3)

    for nodes, forgetting in product((100, 1000), (0.999, 0.99)):
        params = {"n_hidden": nodes, "forgetting": forgetting}
        found = run(sys.executable, params, first=2000, last=4000, step=1)
        print(f"{nodes} nodes, forgetting={forgetting}: {1000 * found['seconds']:.3g} ms a row")


def electricity(peer: str) -> None:
    labels = datasets.load("electricity")["y"]
    nodes = [{"n_hidden": count} for count in (25, 100)]
    entries: dict[str, tuple[str, list[dict[str, Any]]]] = {
        "OSELMClassifier()": (sys.executable, [{}]),
        "elmcore, no forgetting": (sys.executable, nodes),
        "elmcore, forgetting": (
            sys.executable,
            [{**each, "forgetting": f} for each in nodes for f in (0.9, 0.95, 0.98, 0.99, 0.999)],
        ),
        "pyoselm": (
            peer,
            [
                {**each, "activation_func": name, "use_woodbury": True}
                for each in nodes
                for name in ("sigmoid", "tanh", "sine")
            ],
        ),
    }
    print(f"\n| Model | Setting | After row {VALIDATION_ROWS}, % | After row {FIRST_ROWS}, % |")
    print("|---" * 4 + "|")
    job = {"first": FIRST_ROWS, "step": 1, "threads": 1}
    for name, (python, settings) in entries.items():
        scores = [run(python, each, last=VALIDATION_ROWS, **job)["accuracy"] for each in settings]
        best = settings[int(np.argmax(scores))]
        runs = [
            run(
                python,
                {**best, "random_state": seed},
                last=len(labels),
                scored_from=VALIDATION_ROWS,
                **job,
            )
            for seed in range(SEEDS)
        ]
        overall = 100 * np.mean([each["overall"] for each in runs])
        print(f"| {name} | {best} | {races.accuracy(runs):.1f} | {overall:.1f} |", flush=True)
    same = labels[1:] == labels[:-1]
    shares = (f"{100 * same[start - 1 :].mean():.1f}" for start in (VALIDATION_ROWS, FIRST_ROWS))
    print(f"| Repeat the last label | | {' | '.join(shares)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True, help="an interpreter that has pyoselm")
    parser.add_argument("--only", choices=["drift", "speed", "electricity"])
    arguments = parser.parse_args()
    elmcore.show_config()
    if arguments.only in (None, "drift"):
        drift()
    if arguments.only in (None, "speed"):
        speed(arguments.peer_python)
    if arguments.only in (None, "electricity"):
        electricity(arguments.peer_python)


if __name__ == "__main__":
    main()
