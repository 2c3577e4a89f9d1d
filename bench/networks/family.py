"""What tuning, growth and pruning cost and gain, and how honest the uncertainties are."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import log_loss

import elmcore
import table_sets

LARGE = ("satimage", "letter", "usps", "abalone", "california_housing")


def least_seconds(*jobs: Callable[[], object]) -> list[float]:
    """Of three rounds of turns."""
    times = np.empty((3, len(jobs)))
    for index in np.ndindex(times.shape):
        start = time.perf_counter()
        jobs[index[1]]()
        times[index] = time.perf_counter() - start
    return list(times.min(axis=0))


def default(name: str, **params: Any) -> Any:
    kind = elmcore.ELMClassifier if name in table_sets.CLASSIFICATION else elmcore.ELMRegressor
    return kind(random_state=0, **params)


def heading(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def tuning() -> None:
    heading("Set", "Nodes", "All given, s", "`alpha` auto", "`n_hidden` auto", "All auto")
    for name in LARGE:
        x, _, y, _ = table_sets.splits(name, 1)[0]
        auto = default(name).fit(x, y)
        chosen = ("n_hidden", "activation", "alpha", "gain", "scaling")
        given = default(name, **{key: getattr(auto, f"{key}_") for key in chosen})
        models = (
            given,
            clone(given).set_params(alpha="auto"),
            clone(given).set_params(n_hidden="auto", node="additive", max_hidden=auto.n_hidden_),
            auto,
        )
        base, *rest = least_seconds(*(partial(model.fit, x, y) for model in models))
        row(name, auto.n_hidden_, f"{base:.2f}", *(f"{seconds / base:.2f}" for seconds in rest))


def pruning() -> None:
    heading("Set", "Default", '`prune="auto"`', "Speed", "`prune=200`", "`n_hidden=200`")
    for name in LARGE:
        x, x_test, y, y_test = table_sets.splits(name, 1)[0]
        settings: list[dict[str, Any]] = [{}, {"prune": "auto"}, {"prune": 200}, {"n_hidden": 200}]
        models = [default(name, **each).fit(x, y) for each in settings]
        cells = [
            f"{100 * each.score(x_test, y_test):.1f} ({each.n_hidden_ + each.n_rules_})"
            for each in models
        ]
        full, pruned = least_seconds(
            *(partial(elmcore.freeze(each).predict, x_test) for each in models[:2])
        )
        row(name, *cells[:2], f"{full / pruned:.1f}", *cells[2:])


def uncertainty() -> None:
    heading("Set", "Accuracy, %", "Mean confidence, %", "Calibration error, points", "Log loss")
    for name in ("diabetes", "australian", "satimage", "dna", "letter", "usps", "vowel"):
        found = []
        for x, x_test, y, y_test in table_sets.splits(
            name, 5 if name in ("diabetes", "australian") else 1
        ):
            found.append((default(name).fit(x, y).predict_proba(x_test), y_test))
        odds, truth = (np.concatenate(parts) for parts in zip(*found, strict=True))
        sure, right = 100 * odds.max(axis=1), 100 * (odds.argmax(axis=1) == truth)
        gap = np.mean(
            [abs(np.mean((sure - right)[part])) for part in np.array_split(sure.argsort(), 10)]
        )
        row(
            name,
            f"{right.mean():.1f}",
            f"{sure.mean():.1f}",
            f"{gap:.1f}",
            f"{log_loss(truth, odds):.3f}",
        )
    heading("Set", "Within 1 deviation, % (68.3)", "Within 2, % (95.4)")
    for name in table_sets.REGRESSION:
        x, x_test, y, y_test = table_sets.splits(name, 1)[0]
        predicted, deviations = default(name).fit(x, y).predict(x_test, return_std=True)
        misses = np.abs(predicted - y_test) / deviations
        row(name, *(f"{100 * np.mean(misses < bound):.1f}" for bound in (1, 2)))


if __name__ == "__main__":
    elmcore.show_config()
    for part in (tuning, pruning, uncertainty):
        part()
