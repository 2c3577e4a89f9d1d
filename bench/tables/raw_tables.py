"""The defaults on tables with text, gaps and dates, beside LightGBM and CatBoost with theirs."""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import datasets
import elmcore

MOST_TRAINING_ROWS = 8000
DATES = ("date", "dteday")
Figures = dict[str, NDArray[np.float64]]  # for each contestant: error, log loss, seconds, µs a row


class Split(NamedTuple):
    x: Any
    x_test: Any
    y: NDArray[Any]
    y_test: NDArray[Any]


def splits(name: str, count: int) -> Iterator[Split]:
    x = pd.read_csv(datasets.path(f"{name}.csv.gz"))
    y = x.pop(x.columns[-1]).to_numpy()
    classes = None if "/reg_" in name else np.unique(y, return_inverse=True)[1]
    for seed in range(count):
        sizes = {"train_size": min(MOST_TRAINING_ROWS, 3 * len(y) // 4), "test_size": len(y) // 4}
        targets = y.astype(float) if classes is None else classes
        yield Split(*train_test_split(x, targets, **sizes, stratify=classes, random_state=seed))


def for_boosters(split: Split, gap: str | None) -> Split:
    """Text as categories, and dates as numbers. This is not timed, though elmcore's reading is."""
    both = pd.concat([split.x, split.x_test])
    for name in both.select_dtypes(exclude=["number", "bool"]):
        if name in DATES and both[name].str.match(r"\d{4}-").all():
            both[name] = (pd.to_datetime(both[name]) - pd.Timestamp(0)).dt.days
        else:
            both[name] = (both[name].fillna(gap) if gap else both[name]).astype("category")
    return split._replace(x=both[: len(split.x)], x_test=both[len(split.x) :])


def as_codes(x: Any) -> NDArray[np.float64]:
    codes = x.apply(lambda each: each.cat.codes if each.dtype == "category" else each)
    return np.ascontiguousarray(codes.to_numpy(float))


def microseconds(call: Callable[[Any], Any], rows: Any) -> float:
    times = []
    for row in [*rows] * 3:
        start = time.perf_counter()
        call(row)
        times.append(time.perf_counter() - start)
    return 1e6 * float(np.median(times))


def one_row(model: Any, x: Any) -> float:
    """elmcore gets a raw dict. LightGBM's booster gets its quickest input, an array of codes."""
    if isinstance(model, lightgbm.LGBMModel):
        rows = as_codes(x)[:, None]
        return microseconds(partial(model.booster_.predict, num_threads=1), rows)
    if type(model).__name__.startswith("CatBoost"):
        return np.nan
    predictor = elmcore.freeze(model)
    call = predictor.predict if predictor.classes is None else predictor.predict_proba
    return microseconds(call, x.to_dict("records"))


def figures_of(model: Any, split: Split, classify: bool, timed: bool = True) -> list[float]:
    start = time.perf_counter()
    model.fit(split.x, split.y)
    seconds = time.perf_counter() - start
    if classify:
        odds = model.predict_proba(split.x_test)
        areas = [roc_auc_score(split.y_test == k, column) for k, column in enumerate(odds.T)]
        errors = [1 - np.mean(areas), log_loss(split.y_test, odds)]
    else:
        errors = [np.sqrt(np.mean((model.predict(split.x_test) - split.y_test) ** 2)), np.nan]
    return [*errors, seconds, one_row(model, split.x_test[:200]) if timed else np.nan]


def measure(name: str, count: int, threads: int, with_catboost: bool) -> Figures:
    classify = "/reg_" not in name
    task = "Classifier" if classify else "Regressor"
    runs: dict[str, list[list[float]]] = {}
    for seed, split in enumerate(splits(name, count)):
        light = getattr(lightgbm, f"LGBM{task}")(n_jobs=threads, verbose=-1)
        entries = {
            "elmcore": (getattr(elmcore, f"ELM{task}")(random_state=seed), split),
            "LightGBM": (light, for_boosters(split, None)),
        }
        if with_catboost:
            import catboost

            filled = for_boosters(split, "gap")
            quiet = {"verbose": False, "allow_writing_files": False}
            texts = list(filled.x.select_dtypes("category"))
            cat = getattr(catboost, f"CatBoost{task}")(
                thread_count=threads, cat_features=texts, **quiet
            )
            entries["CatBoost"] = cat, filled
        for title, (model, given) in entries.items():
            runs.setdefault(title, []).append(figures_of(model, given, classify))
    return {title: np.mean(figures, axis=0) for title, figures in runs.items()}


def geometric_mean(ratios: NDArray[np.float64]) -> float:
    return float(np.exp(np.nanmean(np.log(ratios))))


def summarise(part: str, tables: list[Figures]) -> None:
    for title in tables[0]:
        own = np.array([each[title] for each in tables])
        errors, losses, _, rows = (own / [each["LightGBM"] for each in tables]).T
        # Otherwise one table that is learned without error would decide the mean.
        errors, losses = errors.clip(0.5), losses.clip(0.5)
        cells = [geometric_mean(errors), np.median(errors), errors.max(), geometric_mean(losses)]
        speed = "" if title == "CatBoost" else f"{1 / geometric_mean(rows):.1f}"
        shown = " | ".join(f"{cell:.2f}" for cell in cells)
        print(f"| {part} | {title} | {shown} | {own[:, 2].sum():.1f} | {speed} |")


def tables_in(folder: str) -> list[str]:
    paths = datasets.path(folder).glob("*.csv.gz")
    return sorted(f"{folder}/{path.name.split('.')[0]}" for path in paths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--no-catboost", action="store_true", help="it takes most of the time")
    parser.add_argument("--design-only", action="store_true", help="skip the tables kept aside")
    arguments = parser.parse_args()
    names, further = tables_in("tables"), tables_in("more/tables")
    aside = names[2::3]  # the defaults were not designed on these
    elmcore.show_config()
    print(
        "\n| Table | LightGBM's error | Over that | Fit, s | One row, µs |\n|---|---|---|---|---|"
    )
    found = {}
    with threadpool_limits(arguments.threads):
        for name in names + further:
            if name in aside + further and arguments.design_only:
                continue
            found[name] = each = measure(
                name, arguments.splits, arguments.threads, not arguments.no_catboost
            )
            light = each["LightGBM"][0]
            cells = [
                " / ".join(
                    f"{own[0] / light:.2f}" for title, own in each.items() if title != "LightGBM"
                ),
                " / ".join(f"{own[2]:.2f}" for own in each.values()),
                f"{each['elmcore'][3]:.1f} / {each['LightGBM'][3]:.0f}",
            ]
            print(
                f"| {name}{'*' * (name in aside + further)} | {light:.3g} | {' | '.join(cells)} |",
                flush=True,
            )
    print("\n| Tables | Model | Geometric mean | Median | Worst | Log loss | Fit, s | Row speed |")
    print("|---" * 8 + "|")
    summarise("Designed on", [found[name] for name in names if name not in aside])
    if not arguments.design_only:
        summarise("Kept aside", [found[name] for name in aside])
        summarise("Both", [found[name] for name in names])
        summarise("Further", [found[name] for name in further])
        summarise("All", list(found.values()))


if __name__ == "__main__":
    main()
