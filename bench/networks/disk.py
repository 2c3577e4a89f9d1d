"""How the time and private memory of a fit grow with the rows of a file. Needs Linux."""

import re
import sys
import tempfile
import threading
import time
from itertools import product
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import zarr

import elmcore
import races

ROWS, COLUMNS, NODES = 400_000, 64, 500
BLOCK = 20_000
MIB = 2**20


def array_in(folder: Path, store: str, name: str, **new: Any) -> Any:
    """Opens an array, or makes one of this shape and dtype."""
    path = folder / f"{name}.{store}"
    if store == "npy":
        return np.lib.format.open_memmap(path, "w+" if new else "r", **new)
    if store == "zarr":
        chunks = {"chunks": (BLOCK, *new["shape"][1:])} if new else {}
        return zarr.open_array(path, mode="w" if new else "r", **new, **chunks)
    return h5py.File(path, "w").create_dataset(name, **new) if new else h5py.File(path)[name]


def write(folder: Path, store: str, rows: int) -> None:
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(8, COLUMNS))
    x = array_in(folder, store, "x", shape=(rows, COLUMNS), dtype="f4")
    y = array_in(folder, store, "y", shape=(rows,), dtype="i8")
    for start in range(0, rows, BLOCK):
        causes = rng.normal(size=(BLOCK, 8))
        x[start : start + BLOCK] = causes @ mixing + rng.normal(size=(BLOCK, COLUMNS))
        y[start : start + BLOCK] = abs(causes[:, :4]).argmax(axis=1)


def private_bytes() -> int:
    """What the process holds, without the pages of files, which the system takes back at will."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"RssAnon:\s+(\d+)", status)[0]) * 1024


def fit(folder: Path, store: str, kind: str) -> None:
    model = getattr(elmcore, kind)(n_hidden=NODES, random_state=0)
    x, y = array_in(folder, store, "x"), array_in(folder, store, "y")
    samples, done = [private_bytes()], threading.Event()

    def watch() -> None:
        while not done.wait(0.005):
            samples.append(private_bytes())

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    model.fit(x, y)
    seconds = time.perf_counter() - start
    done.set()
    races.finish(seconds=seconds, private=max(samples), before=samples[0])


def main() -> None:
    elmcore.show_config()
    print("\n| File | Model | Fit, s | Ratio | Private memory, MiB | Ratio | Before the fit, MiB |")
    print("|---" * 7 + "|")
    slowest = largest = 0.0
    for store in ("npy", "h5", "zarr"):
        with tempfile.TemporaryDirectory() as few, tempfile.TemporaryDirectory() as many:
            write(Path(few), store, ROWS)
            write(Path(many), store, 10 * ROWS)
            for kind in ("ELMClassifier", "HELMClassifier"):
                runs = [
                    races.start(sys.executable, "disk.py", folder, store, kind)
                    for _, folder in product(range(3), (few, many))
                ]
                small, large = runs[::2], runs[1::2]
                ratio = races.speedup(small, large)
                low, high = (max(run["private"] for run in each) / MIB for each in (small, large))
                slowest, largest = max(slowest, ratio), max(largest, high / low)
                print(
                    f"| {store} | {kind} | {races.seconds(small):.1f}, {races.seconds(large):.1f} "
                    f"| {ratio:.1f} | {low:.0f}, {high:.0f} | {high / low:.2f} "
                    f"| {runs[0]['before'] / MIB:.0f} |",
                    flush=True,
                )
    races.report("Time at ten times the rows, the largest ratio", slowest, "at most", 11)
    races.report("Private memory, the largest ratio", largest, "at most", 1.1)


if __name__ == "__main__":
    if sys.argv[1:]:
        fit(Path(sys.argv[1]), *sys.argv[2:])
    else:
        main()
