"""H-ELM beside the authors' recipe, and ELM beside hpelm, on MNIST. Needs 10 GiB of memory."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import mean, median
from typing import Any, TypeAlias

import elmcore

Runs: TypeAlias = list[dict[str, Any]]

GIB = 2**30


def measure(python: str, name: str, nodes: int, seed: int) -> dict[str, Any]:
    # Where these two are set, they hold OpenBLAS to a slower kernel.
    handicaps = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    done = subprocess.run(
        [python, Path(__file__).with_name("contestant.py"), name, str(nodes), str(seed)],
        env={key: value for key, value in os.environ.items() if key not in handicaps},
        capture_output=True,
        text=True,
    )
    if done.returncode != 0:
        sys.exit(f"{name} failed with status {done.returncode}:\n{done.stderr}")
    *remarks, last = done.stdout.splitlines()
    run: dict[str, Any] = json.loads(last)
    print(
        f"{name} {nodes}, seed {seed}: {run['accuracy']:.2%} in {run['seconds']:.1f} s, "
        f"{run['bytes'] / GIB:.2f} GiB; threads: {', '.join(run['pools'])}",
        *remarks,
        flush=True,
    )
    return run


def race(ours: str, peer: str, peer_python: str, nodes: int, seeds: int) -> tuple[Runs, Runs]:
    """In turn, so that a drift in the machine's speed touches both."""
    pairs = [
        (measure(sys.executable, ours, nodes, seed), measure(peer_python, peer, nodes, seed))
        for seed in range(seeds)
    ]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def accuracy(runs: Runs) -> float:
    return round(mean(float(run["accuracy"]) for run in runs) * 100, 6)


def memory(runs: Runs) -> float:
    return max(float(run["bytes"]) for run in runs) / GIB


def speedup(ours: Runs, peer: Runs) -> float:
    return median(float(b["seconds"] / a["seconds"]) for a, b in zip(ours, peer, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has hpelm")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    elmcore.show_config()
    helm, recipe = race("HELMClassifier", "recipe", arguments.peer_python, 12000, arguments.seeds)
    elm, hpelm = race("ELMClassifier", "hpelm", arguments.peer_python, 4000, arguments.seeds)

    print("\n| Model | Test accuracy, % | Fit, s | Peak memory, GiB |\n|---|---|---|---|")
    for name, runs in [
        ("HELMClassifier", helm),
        ("authors' recipe", recipe),
        ("ELMClassifier", elm),
        ("hpelm", hpelm),
    ]:
        seconds = median(run["seconds"] for run in runs)
        print(f"| {name} | {accuracy(runs):.2f} | {seconds:.1f} | {memory(runs):.2f} |")

    print()
    targets = [
        ("H-ELM accuracy, %", accuracy(helm), "at least", 99.0),
        ("H-ELM speed over the recipe", speedup(helm, recipe), "at least", 2.5),
        ("H-ELM peak memory, GiB", memory(helm), "at most", 2.0),
        ("ELM speed over hpelm", speedup(elm, hpelm), "at least", 1.0),
        ("ELM accuracy over hpelm, points", accuracy(elm) - accuracy(hpelm), "at least", 0.0),
    ]
    for name, value, side, bound in targets:
        met = value >= bound if side == "at least" else value <= bound
        print(f"{name}: {value:.2f} (target: {side} {bound:g}; {'met' if met else 'MISSED'})")


if __name__ == "__main__":
    main()
