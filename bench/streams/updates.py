"""The time that one row takes to learn: from C++, and from Python in each of its forms."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import elmcore
from native_programs import microseconds

ROWS, ROUNDS = 20_000, 3


def from_cpp(folder: Path) -> None:
    print(
        "\n| Nodes | Forgetting | Predict | Update | Over no forgetting | 99.9% over median |",
        "The same, without the machine's stalls |",
    )
    print("|---" * 7 + "|")
    factors = 1, 0.999, 0.99, 0.95
    for nodes in (100, 500, 1000):
        runs = [
            [microseconds(folder, "updates", nodes, each, ROWS).reshape(-1, 2) for each in factors]
            for _ in range(ROUNDS)
        ]
        middles, tails = np.percentile(runs, [50, 99.9], axis=2)
        ratios = middles[..., 1] / middles[:, :1, 1], tails[..., 1] / middles[..., 1]
        # Each round has the same rows, so a row's least time shows the stalls that are its own.
        own = np.percentile(np.min(runs, axis=0)[..., 1], [50, 99.9], axis=1)
        table = np.c_[np.median(np.dstack([middles, *ratios]), axis=0), own[1] / own[0]]
        for factor, row in zip(factors, table, strict=True):
            print(
                f"| {nodes} | {factor} |",
                " | ".join(f"{cell:.2f}" for cell in row),
                "|",
                flush=True,
            )


def median_update(x: Any, y: Any, rows: list[Any]) -> float:
    model, times = elmcore.OSELMRegressor(100, random_state=0).fit(x[:2000], y[:2000]), []
    for row, target in zip(rows, y[2000:, None], strict=True):
        start = time.perf_counter()
        model.partial_fit(row, target)
        times.append(time.perf_counter() - start)
    return 1e6 * float(np.median(times))


def from_python() -> None:
    x = np.random.default_rng(0).normal(size=(4000, 8))
    y, numbers = np.sin(x[:, 0]), pd.DataFrame(x).add_prefix("x")
    mixed = numbers.assign(x7=np.where(x[:, 7] > 0, "high", "low"))
    print(f"\nAn array's row: {median_update(x, y, list(x[2000:, None])):.1f} µs")
    for name, frame in (("numbers", numbers), ("numbers and text", mixed)):
        as_dict = median_update(frame, y, frame[2000:].to_dict("records"))
        as_frame = median_update(frame, y, [frame[i : i + 1] for i in range(2000, 4000)])
        print(f"Of {name}: {as_dict:.1f} µs as a dict, {as_frame:.1f} µs as a DataFrame")


def main() -> None:
    elmcore.show_config()
    from_python()
    with tempfile.TemporaryDirectory() as folder:
        from_cpp(Path(folder))


if __name__ == "__main__":
    main()
