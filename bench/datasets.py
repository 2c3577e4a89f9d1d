"""Where the benchmarks find their data. docs/benchmarks.md describes the files."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

DATA = Path(os.environ.get("ELMCORE_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


def load(name: str) -> dict[str, NDArray[Any]]:
    path = DATA / f"{name}.npz"
    if not path.exists():
        raise SystemExit(f"{path} is missing; set ELMCORE_DATA to the folder of the data sets")
    with np.load(path) as arrays:
        return dict(arrays)
