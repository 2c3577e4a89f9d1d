"""The defaults on ordinary tables, beside what a user would pick instead."""

import argparse
import sys
import time
import warnings
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble, linear_model, neural_network, svm
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import RBFSampler
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import elmcore
import races
import table_sets

# For each contestant, its mean score and seconds.
Figures: TypeAlias = dict[str, NDArray[np.float64]]

OURS = {"ELM": "ELM", "Kernel ELM": "KernelELM", "H-ELM": "HELM", "ML-ELM": "MLELM"}
MANY_ROWS = 2000


def ours(classify: bool) -> dict[str, Any]:
    task = "Classifier" if classify else "Regressor"
    models = {title: getattr(elmcore, f"{name}{task}")() for title, name in OURS.items()}
    return {**models, "ELM, RBF": clone(models["ELM"]).set_params(node="rbf")}


def peers(classify: bool, columns: int) -> dict[str, Any]:
    """On standardised input, and with standardised targets."""
    if not classify:
        plain = {
            "SVM": svm.SVR(),
            "MLP": neural_network.MLPRegressor(),
            "Boosting": ensemble.HistGradientBoostingRegressor(),
            "RBFSampler": make_pipeline(RBFSampler(), linear_model.Ridge()),
        }
        return {
            title: make_pipeline(
                StandardScaler(), TransformedTargetRegressor(model, transformer=StandardScaler())
            )
            for title, model in plain.items()
        }
    grid = {"C": [0.1, 1, 10, 100], "gamma": np.array([0.01, 0.1, 0.3, 1, 3]) / columns}
    plain = {
        "SVM": svm.SVC(),
        "SVM, searched": GridSearchCV(svm.SVC(), grid, n_jobs=-1),
        "MLP": neural_network.MLPClassifier(),
        "Boosting": ensemble.HistGradientBoostingClassifier(),
        "RBFSampler": make_pipeline(RBFSampler(), linear_model.RidgeClassifier()),
        "RBFSampler, scaled": make_pipeline(
            RBFSampler(gamma="scale", n_components=1000), linear_model.RidgeClassifierCV()
        ),
    }
    return {title: make_pipeline(StandardScaler(), model) for title, model in plain.items()}


def fit_and_score(name: str, model: Any, split: table_sets.Split, seed: int) -> tuple[float, float]:
    seeds = {key: seed for key in model.get_params() if key.endswith("random_state")}
    model = clone(model).set_params(**seeds)
    start = time.perf_counter()
    model.fit(split.x_train, split.y_train)
    seconds = time.perf_counter() - start
    return table_sets.score(name, split.y_test, model.predict(split.x_test)), seconds


def measure(name: str, peer_python: str) -> Figures:
    """Small sets get more runs. On large ones, the two searches run once."""
    classify = name in table_sets.CLASSIFICATION
    rows, columns = table_sets.splits(name, 1)[0].x_train.shape
    splits = table_sets.splits(name, 3 if rows >= MANY_ROWS else 10)
    searches = 1 if rows >= MANY_ROWS else len(splits)
    runs: dict[str, list[tuple[float, float]]] = {}
    for seed, split in enumerate(splits):
        for title, model in (ours(classify) | peers(classify, columns)).items():
            if seed < searches or not title.endswith("searched"):
                runs.setdefault(title, []).append(fit_and_score(name, model, split, seed))
    for title, way, count in [
        ("hpelm", "sized", len(splits)),
        ("hpelm, searched", "searched", searches),
    ]:
        runs[title] = races.start(peer_python, "hpelm_tables.py", way, name, count)["figures"]
    return {title: np.mean(figures, axis=0) for title, figures in runs.items()}


def print_tables(score: str, found: dict[str, Figures]) -> Figures:
    """Returns the means over the sets."""
    titles = list(next(iter(found.values())))
    means = {title: np.mean([each[title] for each in found.values()], axis=0) for title in titles}
    for heading, column, digits in ((score, 0, 1), ("Fit, s", 1, 2)):
        print(f"\n| {heading} | {' | '.join(titles)} |\n|{'---|' * (len(titles) + 1)}")
        for name, figures in {**found, "**mean**": means}.items():
            cells = " | ".join(f"{figures[title][column]:.{digits}f}" for title in titles)
            print(f"| {name} | {cells} |")
    return means


def report_targets(found: dict[str, Figures], means: Figures) -> None:
    print()
    for peer in ("hpelm", "hpelm, searched", "RBFSampler", "RBFSampler, scaled"):
        wins = sum(each["ELM"][0] >= each[peer][0] - 1e-9 for each in found.values())
        races.report(f"Sets where ELM matches or beats {peer}", wins, "at least", 12)
    elm, plain, searched = means["ELM"], means["SVM"], means["SVM, searched"]
    races.report("ELM over SVC, points", elm[0] - plain[0], "at least", 2)
    races.report("ELM over the searched SVC, points", elm[0] - searched[0], "at least", -0.5)
    races.report("The search's time over ELM's", searched[1] / elm[1], "at least", 10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has hpelm")
    parser.add_argument("--only", choices=["classification", "regression"])
    arguments = parser.parse_args()
    peer_python = arguments.peer_python
    warnings.simplefilter("ignore", ConvergenceWarning)  # of the MLP's default 200 epochs
    warnings.filterwarnings("ignore", "The least populated class")
    elmcore.show_config()
    if arguments.only != "regression":
        found = {name: measure(name, peer_python) for name in table_sets.CLASSIFICATION}
        report_targets(found, print_tables("Accuracy, %", found))
    if arguments.only != "classification":
        print_tables("R², %", {name: measure(name, peer_python) for name in table_sets.REGRESSION})


if __name__ == "__main__":
    main()
