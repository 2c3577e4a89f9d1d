"""Tables II and III of the H-ELM paper: MNIST, and a subset of NORB. Needs 4 GiB of memory."""

import argparse
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import RidgeClassifierCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

import datasets
import elmcore

Images = tuple[NDArray[Any], NDArray[Any]]  # for training, and for the test


def models(
    layers: tuple[int, int], helm_nodes: int, epochs: int | str, seed: int
) -> dict[str, Any]:
    sizes = "-".join(map(str, layers))
    return {
        f"H-ELM {sizes}-{helm_nodes}": elmcore.HELMClassifier(
            layers, helm_nodes, random_state=seed
        ),
        f"ML-ELM {sizes}-15000": elmcore.MLELMClassifier(layers, 15000, random_state=seed),
        f"MLP {sizes}": MLPClassifier(layers, early_stopping=True, random_state=seed),
        f"SDAE {sizes}, linear readout": make_pipeline(
            elmcore.SDAE(layers, max_iter=epochs, random_state=seed),
            RidgeClassifierCV(np.logspace(-3, 3, 7)),
        ),
    }


def whitened(train: NDArray[Any], test: NDArray[Any]) -> Images:
    """The authors' contrast normalisation, and their ZCA, fitted on the training images."""

    def normalised(images: NDArray[Any]) -> NDArray[Any]:
        rows = images.reshape(len(images), -1).astype(np.float64)
        rows -= rows.mean(axis=1, keepdims=True)
        return np.asarray(rows / np.sqrt(rows.var(axis=1, keepdims=True) + 10))

    train, test = normalised(train), normalised(test)
    variances, directions = np.linalg.eigh(np.cov(train.T))
    zca, mean = directions / np.sqrt(variances + 100) @ directions.T, train.mean(axis=0)
    return ((train - mean) @ zca).astype(np.float32), ((test - mean) @ zca).astype(np.float32)


def race(title: str, images: Images, data: dict[str, Any], contestants: dict[str, Any]) -> None:
    print(f"\n| {title} | Test accuracy, % | Fit, s | Time over H-ELM's |\n|---|---|---|---|")
    times = []
    for name, model in contestants.items():
        start = time.perf_counter()
        model.fit(images[0], data["y_train"])
        times.append(time.perf_counter() - start)
        accuracy = 100 * model.score(images[1], data["y_test"])
        print(
            f"| {name} | {accuracy:.2f} | {times[-1]:.0f} | {times[-1] / times[0]:.1f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["mnist", "norb"])
    arguments = parser.parse_args()
    elmcore.show_config()
    if arguments.only != "norb":
        data = datasets.load("mnist")
        pixels = data["x_train"] / np.float32(255), data["x_test"] / np.float32(255)
        race("MNIST", pixels, data, models((700, 700), 12000, "auto", arguments.seed))
    if arguments.only != "mnist":
        data = datasets.load("vision/norb_subset")
        pixels = whitened(data["x_train"], data["x_test"])
        race("NORB subset", pixels, data, models((3000, 3000), 15000, 20, arguments.seed))


if __name__ == "__main__":
    main()
