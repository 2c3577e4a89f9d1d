"""Run contestants in processes of their own, and report on targets."""

import json
import os
import resource
import subprocess
import sys
from itertools import cycle
from pathlib import Path
from statistics import mean, median
from typing import Any, TypeAlias

Run: TypeAlias = dict[str, Any]

GIB = 2**30
BENCH = Path(__file__).resolve().parent


def peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def finish(**figures: Any) -> None:
    """Called by a contestant: hands its figures and its peak memory to `start`."""
    print(json.dumps({"bytes": peak_bytes(), **figures}))


def start(python: str, script: str, *arguments: object, **settings: str) -> Run:
    """Run the script of this name, in whichever folder it is."""
    (path,) = BENCH.rglob(script)
    settings["PYTHONPATH"] = os.pathsep.join(filter(None, [str(BENCH), os.getenv("PYTHONPATH")]))
    # Where these two are set, they hold OpenBLAS to a slower kernel.
    handicaps = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    done = subprocess.run(
        [python, path, *map(str, arguments)],
        env={key: value for key, value in os.environ.items() if key not in handicaps} | settings,
        capture_output=True,
        text=True,
    )
    if done.returncode != 0:
        sys.exit(f"{script} {arguments} failed with status {done.returncode}:\n{done.stderr}")
    *remarks, last = done.stdout.splitlines()
    sys.stdout.writelines(f"{remark}\n" for remark in remarks)
    run: Run = json.loads(last)
    return run


def fit_on_mnist(python: str, name: str, nodes: int, seed: int) -> Run:
    run = start(python, "contestant.py", name, nodes, seed)
    print(
        f"{name} {nodes}, seed {seed}: {run['accuracy']:.2%} in {run['seconds']:.1f} s, "
        f"{run['bytes'] / GIB:.2f} GiB; threads: {', '.join(run['pools'])}",
        flush=True,
    )
    return run


def accuracy(runs: list[Run]) -> float:
    return round(mean(float(run["accuracy"]) for run in runs) * 100, 6)


def memory(runs: list[Run]) -> float:
    return max(float(run["bytes"]) for run in runs) / GIB


def seconds(runs: list[Run]) -> float:
    return median(float(run["seconds"]) for run in runs)


def speedup(ours: list[Run], peer: list[Run]) -> float:
    return median(float(b["seconds"] / a["seconds"]) for a, b in zip(ours, cycle(peer)))


def needs_turn(peer: list[Run]) -> bool:
    """A run of minutes averages out the machine's stalls by itself, so one is enough."""
    return not peer or seconds(peer) < 180


def report(name: str, value: float, side: str, bound: float) -> None:
    met = value >= bound if side == "at least" else value <= bound
    print(f"{name}: {value:.2f} (target: {side} {bound:g}; {'met' if met else 'MISSED'})")
