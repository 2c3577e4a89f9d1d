"""Train an H-ELM, and print its test accuracy and the time it took."""

import argparse
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from elmcore import HELMClassifier

SPLIT = ("x_train", "x_test", "y_train", "y_test")


def read_npz(path: Path) -> dict[str, NDArray[Any]]:
    with path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise ValueError("it is not an .npz file, as numpy.savez writes them")
    with np.load(path) as archive:
        return {name.lower(): archive[name] for name in archive}


def split(arrays: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
    if set(SPLIT) <= arrays.keys():
        return [arrays[name] for name in SPLIT]
    if {"x", "y"} <= arrays.keys():
        return list(train_test_split(arrays["x"], arrays["y"], random_state=0))
    raise ValueError(f"it holds {', '.join(arrays)}, but needs x and y, or {', '.join(SPLIT)}")


def train(arrays: dict[str, NDArray[Any]], n_hidden: int | str) -> None:
    x_train, x_test, y_train, y_test = split(arrays)
    x_train, x_test = (x.reshape(len(x), -1) for x in (x_train, x_test))  # images become rows
    model = HELMClassifier(n_hidden=n_hidden, random_state=0, verbose=True)
    start = time.perf_counter()
    model.fit(x_train, y_train.squeeze())
    seconds = time.perf_counter() - start
    sizes = "-".join(map(str, (model.n_features_in_, *model.layers_, model.n_hidden_)))
    print(f"H-ELM {sizes}, trained on {len(x_train)} rows in {seconds:.2f} s")
    print(f"test accuracy: {model.score(x_test, y_test.squeeze()):.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "npz",
        nargs="?",
        type=Path,
        help=f"holds x and y, or {', '.join(SPLIT)} (default: scikit-learn's digits)",
    )
    parser.add_argument("--n-hidden", type=int, help="hidden nodes (default: by the data's size)")
    arguments = parser.parse_args()
    try:
        if arguments.npz:
            arrays = read_npz(arguments.npz)
        else:
            arrays = dict(zip("xy", load_digits(return_X_y=True), strict=True))
        train(arrays, "auto" if arguments.n_hidden is None else arguments.n_hidden)
    except (OSError, ValueError, MemoryError, zipfile.BadZipFile) as error:
        parser.exit(1, f"cannot train on {arguments.npz or 'the digits'}: {error}\n")


if __name__ == "__main__":
    main()
