"""The default classifier on sentence embeddings, beside logistic regression and the SVM."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import datasets
import elmcore
import races

PENALTIES = (10, 30, 100, 300)
DRAWS = 5  # of the few rows of each class
Rows = tuple[NDArray[np.float32], NDArray[Any]]


def training_sets(data: Any, shots: int | None) -> list[Rows]:
    x, y = data["x_train"].astype("f4"), data["y_train"]
    if shots is None:
        return [(x, y)]
    orders = (np.random.default_rng(seed).permutation(len(y)) for seed in range(DRAWS))
    picks = (np.concatenate([o[y[o] == k][:shots] for k in np.unique(y)]) for o in orders)
    return [(x[rows], y[rows]) for rows in picks]


def figures(make: Callable[[], Any], sets: list[Rows], data: Any) -> NDArray[np.float64]:
    """Accuracy, log loss, AUC for rows of no class, and seconds on one thread and on two."""
    new, truth = data["x_test"].astype("f4"), data["y_test"]
    found = np.full((len(sets), 5), np.nan)
    for row, (x, y) in zip(found, sets, strict=True):
        for threads in (1,) if isinstance(make(), SVC) else (1, 2):
            with threadpool_limits(threads):
                start = time.perf_counter()
                model = make().fit(x, y)
                row[2 + threads] = time.perf_counter() - start
        row[0] = 100 * model.score(new, truth)
        if hasattr(model, "predict_proba"):
            row[1] = log_loss(truth, inside := model.predict_proba(new))
            if "x_outside" in data:
                tops = np.r_[inside, model.predict_proba(data["x_outside"].astype("f4"))].max(1)
                row[2] = 100 * roc_auc_score(np.arange(len(tops)) < len(new), tops)
    means: NDArray[np.float64] = found.mean(axis=0)
    return means


def race() -> None:
    elmcore.show_config()
    models = {
        "ELMClassifier()": partial(elmcore.ELMClassifier, random_state=0),
        **{f"C={C}": partial(LogisticRegression, C=C, max_iter=1000) for C in PENALTIES},
        "SVC(C=10)": partial(SVC, C=10),
    }
    print("\n| Set | Model | Accuracy | Log loss | AUC outside | One thread, s | Two, s |")
    print("|---" * 7 + "|")
    for name in ("banking77", "clinc150"):
        data = dict(np.load(datasets.path(f"embeddings/{name}.npz")))
        for shots in (None, 10):
            sets = training_sets(data, shots)
            for label, make in models.items():
                cells = "{:.2f} | {:.3f} | {:.1f} | {:.3f} | {:.3f}".format(
                    *figures(make, sets, data)
                )
                print(f"| {name}, {shots or 'all'} a class | {label} | {cells} |")
    races.finish()


if __name__ == "__main__":
    if sys.argv[1:]:
        race()
    else:  # in a process whose BLAS has its best kernel
        races.start(sys.executable, "embeddings.py", "race")
