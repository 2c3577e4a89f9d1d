"""Train an ImageClassifier, or on rows an H-ELM, and print its test accuracy and its time."""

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
from elmcore.vision import ImageClassifier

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
    kind: Any = ImageClassifier if x_train.ndim > 2 else HELMClassifier
    model = kind(n_hidden=n_hidden, random_state=0, verbose=True)
    start = time.perf_counter()
    model.fit(x_train, y_train.squeeze())
    seconds = time.perf_counter() - start
    widths = [getattr(layer, "n_filters", layer) for layer in model.layers_]
    sizes = "-".join(map(str, (*widths, model.n_hidden_)))
    print(f"{kind.__name__} {sizes}, trained on {x_train.shape} in {seconds:.2f} s")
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
            arrays = {"x": load_digits().images, "y": load_digits().target}
        train(arrays, "auto" if arguments.n_hidden is None else arguments.n_hidden)
    except (OSError, ValueError, MemoryError, zipfile.BadZipFile) as error:
        parser.exit(1, f"cannot train on {arguments.npz or 'the digits'}: {error}\n")


if __name__ == "__main__":
    main()
