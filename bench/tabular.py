"""The defaults on ordinary tables, beside scikit-learn's default SVC or SVR on scaled data."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import datasets
import elmcore

CLASSIFICATION = """australian colon_cancer diabetes dna glass iris letter leu liver mushroom
    satimage usps vowel wine"""
REGRESSION = "abalone california_housing concrete"
SEEDS = 5


def split(data: dict[str, NDArray[Any]], seed: int) -> list[NDArray[Any]]:
    if "x" in data:
        return list(train_test_split(data["x"], data["y"], test_size=0.3, random_state=seed))
    return [data[name] for name in ("x_train", "x_test", "y_train", "y_test")]


def models(classify: bool, seed: int) -> list[Any]:
    if classify:
        ours = [elmcore.ELMClassifier, elmcore.HELMClassifier]
        return [*(kind(random_state=seed) for kind in ours), make_pipeline(StandardScaler(), SVC())]
    return [
        elmcore.ELMRegressor(random_state=seed),
        elmcore.HELMRegressor(random_state=seed),
        make_pipeline(
            StandardScaler(), TransformedTargetRegressor(SVR(), transformer=StandardScaler())
        ),
    ]


def measure(name: str, classify: bool) -> NDArray[np.float64]:
    """The mean score and seconds of each model."""
    data = datasets.load(f"tabular/{name}")
    figures = np.zeros((3, 2))
    for seed in range(SEEDS):
        x_train, x_test, y_train, y_test = split(data, seed)
        for row, model in zip(figures, models(classify, seed), strict=True):
            start = time.perf_counter()
            model.fit(x_train, y_train)
            seconds = time.perf_counter() - start
            row += [100 * model.score(x_test, y_test), seconds]
    return figures / SEEDS


def print_row(name: str, figures: NDArray[np.float64]) -> None:
    cells = " | ".join(f"{score:.1f} ({seconds:.2f} s)" for score, seconds in figures)
    print(f"| {name} | {cells} |", flush=True)


def main() -> None:
    elmcore.show_config()
    for classify, names in ((True, CLASSIFICATION), (False, REGRESSION)):
        score, peer = ("Accuracy, %", "SVC") if classify else ("R², %", "SVR")
        print(f"\n| {score} | ELM | H-ELM | {peer} |\n|---|---|---|---|")
        rows = []
        for name in names.split():
            rows.append(measure(name, classify))
            print_row(name, rows[-1])
        print_row("**mean**", np.mean(rows, axis=0))


if __name__ == "__main__":
    main()
