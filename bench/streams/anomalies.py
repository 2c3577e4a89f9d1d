"""OneClassELM beside scikit-learn's detectors.

Each learns half of the normal rows, and scores the rest with the anomalies.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import OneClassSVM

import datasets
import elmcore

SEEDS = 5
PEERS: dict[str, Callable[[int], Any]] = {
    "1-NN": lambda _: NearestNeighbors(n_neighbors=1),
    "5-NN": lambda _: NearestNeighbors(n_neighbors=5),
    "LocalOutlierFactor": lambda _: LocalOutlierFactor(novelty=True),
    "IsolationForest": lambda seed: IsolationForest(random_state=seed),
    "OneClassSVM": lambda _: OneClassSVM(),
}


def oddness(model: Any, x: NDArray[Any]) -> Any:
    near = isinstance(model, NearestNeighbors)
    return model.kneighbors(x)[0][:, -1] if near else -model.score_samples(x)


def measure(name: str, seed: int) -> list[Any]:
    """The share of false alarms and our AUC, and each peer's AUC under both scalings."""
    data = datasets.load(f"anomaly/{name}")
    normal = np.random.default_rng(seed).permutation(np.flatnonzero(data["y"] == 0))
    learned = normal[: len(normal) // 2]
    x, new, truth = data["x"][learned], *(np.delete(data[key], learned, axis=0) for key in "xy")
    ours = elmcore.OneClassELM(random_state=seed).fit(x)
    found = [np.mean(ours.predict(new[truth == 0]) < 0), roc_auc_score(truth, oddness(ours, new))]
    for make in PEERS.values():
        for scaler in (StandardScaler(), MinMaxScaler()):
            peer = make(seed).fit(scaler.fit_transform(x))
            found.append(roc_auc_score(truth, oddness(peer, scaler.transform(new))))
    return found


def main() -> None:
    names = sorted(path.stem for path in datasets.path("anomaly").glob("*.npz"))
    table = 100 * np.mean(
        [[measure(name, seed) for name in names] for seed in range(SEEDS)], axis=0
    )
    table = np.vstack([table, table.mean(axis=0)])
    better = table[-1, 2:].reshape(-1, 2).argmax(axis=1)  # each peer's scaling, by these figures
    columns = [0, 1, *(2 + 2 * np.arange(len(PEERS)) + better)]
    print(f"| Set | False alarms | OneClassELM | {' | '.join(PEERS)} |\n" + "|---" * 8 + "|")
    for name, row in zip([*names, "**Mean**"], table[:, columns], strict=True):
        print(f"| {name} |", " | ".join(f"{value:.2f}" for value in row), "|")


if __name__ == "__main__":
    main()
