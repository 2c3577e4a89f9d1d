"""Fit an ImageClassifier in a process of its own: images_contestant.py SET SIZE SEEDS [FILE]."""

import io
import sys
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import datasets
import elmcore
import races
from elmcore.vision import ImageClassifier

SETS = ("MNIST", "CIFAR", "NORB", "numerals")


def load(name: str) -> list[NDArray[Any]]:
    """Images and labels for training, and then for the test."""
    if name == "numerals":
        data = datasets.load("vision/chinese_mnist")
        test = data["writer"] >= 80
        return [data[key][rows] for rows in (~test, test) for key in "xy"]
    files = {"MNIST": "mnist", "CIFAR": "vision/cifar10_half", "NORB": "vision/norb_subset"}
    data, parts = datasets.load(files[name]), []
    for part in ("train", "test"):
        if name == "CIFAR":
            jpegs = np.split(data[f"jpeg_{part}"], data[f"ends_{part}"][:-1])
            x = np.stack(
                [
                    np.asarray(Image.open(io.BytesIO(each.tobytes())).convert("RGB"))
                    for each in jpegs
                ]
            )
        else:
            x = data[f"x_{part}"]
            x = x.reshape(-1, 28, 28) if name == "MNIST" else np.moveaxis(x, 1, -1).copy()
        parts += [x, data[f"y_{part}"]]
    return parts


def main(name: str, size: str, seeds: str, path: str = "") -> None:
    x, y, x_test, y_test = load(name)
    seconds, scores = [], []
    for seed in range(int(seeds)):
        model, start = ImageClassifier(size, random_state=seed), time.perf_counter()
        model.fit(x, y)
        seconds.append(time.perf_counter() - start)
        scores.append(model.score(x_test, y_test))
    if path:
        elmcore.save(elmcore.freeze(model), path)
    races.finish(seconds=np.median(seconds), accuracy=np.mean(scores), mirror=model.mirror_)


if __name__ == "__main__":
    main(*sys.argv[1:])
