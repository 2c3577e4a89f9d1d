"""Fit one model on MNIST in a process of its own."""

import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import threadpoolctl
from numpy.typing import NDArray

import datasets
import races
import recipe

Predict: TypeAlias = Callable[[NDArray[Any]], NDArray[Any]]
Fit: TypeAlias = Callable[[NDArray[Any], NDArray[Any]], Predict]

LAYERS = (700, 700)
GIVEN = {"activation": "sine", "gain": 1, "scaling": "sample", "alpha": 3}


def ours(kind: str, **params: Any) -> Fit:
    import elmcore

    model = getattr(elmcore, kind)(**params)
    return lambda x, y: model.fit(x, y).predict


def saved_helm(nodes: int, seed: int) -> Fit:
    import elmcore

    def fit(x: NDArray[Any], y: NDArray[Any]) -> Predict:
        model = elmcore.HELMClassifier(LAYERS, nodes, random_state=seed).fit(x, y)
        with tempfile.TemporaryDirectory() as folder:
            elmcore.save(model, f"{folder}/model.elm")
        return model.predict

    return fit


def fields(nodes: int, seed: int) -> Fit:
    """The settings were chosen on the last 10,000 and 20,000 training images."""
    from sklearn.pipeline import make_pipeline

    from elmcore import HELMClassifier
    from elmcore.vision import LocalReceptiveFields, ShiftAugmented

    head = HELMClassifier((500,), nodes, gain=0.5, scaling="common", encoder_iter=1000)
    head.set_params(receptive_field=None, resumable=False)
    pipeline = make_pipeline(LocalReceptiveFields(128, pool=6, filters="random"), head)
    model = ShiftAugmented(pipeline, shifts=1, random_state=seed)
    return lambda x, y: model.fit(x, y).predict


def authors(nodes: int, seed: int) -> Fit:
    return lambda x, y: recipe.fit(x, y, LAYERS, nodes, seed)


def hpelm_fit(
    nodes: int, seed: int, activation: str = "sigm", spread: float = 0.6, norm: float = 1.0
) -> Fit:
    """Of twelve settings, the defaults here did best on the last 10,000 training images."""
    import hpelm

    np.random.seed(seed)  # noqa: NPY002 (hpelm draws from the global generator)

    def scaled(x: NDArray[Any]) -> NDArray[Any]:
        rows = x.astype(np.float32)
        rows -= rows.mean(axis=1, keepdims=True)
        rows *= spread / np.sqrt(np.einsum("ij,ij->i", rows, rows) / x.shape[1])[:, None]
        return rows

    def fit(x: NDArray[Any], y: NDArray[Any]) -> Predict:
        model = hpelm.ELM(x.shape[1], 10, precision=np.float32, batch=5000, norm=norm)
        model.add_neurons(nodes, activation)
        model.train(scaled(x), np.eye(10, dtype=np.float32)[y], "c")
        return lambda x: model.predict(scaled(x)).argmax(axis=1)

    return fit


CONTESTANTS: dict[str, Callable[[int, int], Fit]] = {
    "HELMClassifier": lambda nodes, seed: ours(
        "HELMClassifier", layers=LAYERS, n_hidden=nodes, random_state=seed
    ),
    "H-ELM and `save`": saved_helm,
    "ELMClassifier": lambda nodes, seed: ours("ELMClassifier", n_hidden=nodes, random_state=seed),
    # Chosen by a fit of 1000 nodes on the first 50,000 training images.
    "ELM, settings given": lambda nodes, seed: ours(
        "ELMClassifier", n_hidden=nodes, random_state=seed, **GIVEN
    ),
    "SDAEDPELMClassifier": lambda nodes, seed: ours(
        "SDAEDPELMClassifier", layers=(800,), n_hidden=nodes, random_state=seed
    ),
    "fields": fields,
    "recipe": authors,
    "hpelm": hpelm_fit,
}


def main(name: str, nodes: int, seed: int) -> None:
    data = datasets.load("mnist")
    fit = CONTESTANTS[name](nodes, seed)  # imports are not timed
    start = time.perf_counter()
    predict = fit(data["x_train"], data["y_train"])
    seconds = time.perf_counter() - start
    accuracy = float(np.mean(predict(data["x_test"]) == data["y_test"]))
    pools = {
        f"{pool['internal_api']} {pool.get('architecture', '')}".strip()
        + f" on {pool['num_threads']}"
        for pool in threadpoolctl.threadpool_info()
        if pool["user_api"] == "blas"
    }
    races.finish(seconds=seconds, accuracy=accuracy, pools=sorted(pools))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
