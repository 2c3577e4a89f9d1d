"""The time and the bytes of a model of each raw table, beside LightGBM compiled by lleaves."""

import argparse
import subprocess
import tempfile
import timeit
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import elmcore
from raw_tables import Split, as_codes, figures_of, for_boosters, geometric_mean, splits, tables_in

BUDGET, NODE_BYTES = 16_000, 12
LEAST_BATCH = 2000


def as_batch(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.resize(rows, (max(len(rows), LEAST_BATCH), rows.shape[1]))


def own_times(model: Any, x: Any) -> list[float]:
    """A batch has its text turned into numbers, as the peer's has. A row alone is raw."""
    predictor = elmcore.freeze(model)
    rows = as_batch(np.ascontiguousarray(predictor._schema.read(x), float))
    labels = predictor.classes is not None
    of_cells = predictor._weigh if labels else predictor._score
    call = predictor.predict_proba if labels else predictor.predict
    alone = rows[:200] if predictor._numeric else x[:200].to_dict("records")
    batch = min(timeit.repeat(lambda: of_cells(rows, None), number=1, repeat=7))
    single = min(timeit.repeat(lambda: [call(row) for row in alone], number=1, repeat=7))
    return [1e6 * batch / len(rows), 1e6 * single / len(alone)]


def peer_times(model: Any, x: Any, python: str) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        model.booster_.save_model(trees := f"{folder}/model.txt")
        np.save(rows := f"{folder}/rows.npy", as_batch(as_codes(x)))
        script = Path(__file__).with_name("small_contestant.py")
        return [*map(float, subprocess.check_output([python, script, trees, rows]).split())]


def small_booster(kind: Any, split: Split, classify: bool) -> Any:
    """The best on validation rows of those that fit the budget."""
    classes = len(np.unique(split.y)) if classify else 1
    trees_a_round = classes if classes > 2 else 1
    strata = split.y if classify else None
    inner = Split(*train_test_split(split.x, split.y, stratify=strata, random_state=0))
    candidates = [
        kind(num_leaves=leaves, n_estimators=rounds, learning_rate=rate, n_jobs=1, verbose=-1)
        for leaves in (4, 8, 16, 31)
        for rate in (0.1, 0.3)
        if (rounds := BUDGET // NODE_BYTES // (2 * leaves - 1) // trees_a_round)
    ]
    return min(candidates, key=lambda each: figures_of(each, inner, classify, timed=False)[0])


def measure(name: str, python: str | None) -> list[float]:
    classify = "/reg_" not in name
    task = "Classifier" if classify else "Regressor"
    own, light = getattr(elmcore, f"ELM{task}"), getattr(lightgbm, f"LGBM{task}")
    raw = next(splits(name, 1))
    coded = for_boosters(raw, None)
    peer_error = figures_of(small_booster(light, coded, classify), coded, classify, False)[0]
    try:
        error = figures_of(own(max_bytes=BUDGET, random_state=0), raw, classify, False)[0]
    except ValueError:  # its categories alone take more
        error = np.nan
    speeds = [np.nan, np.nan]
    if python:
        ours = own_times(own(random_state=0).fit(raw.x, raw.y), raw.x_test)
        booster = light(n_jobs=1, verbose=-1).fit(coded.x, coded.y)
        speeds = np.divide(peer_times(booster, coded.x_test, python), ours).tolist()
    return [*speeds, max(error / peer_error, 0.5)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", help="with lleaves; without it, nothing is timed")
    parser.add_argument("--tables", nargs="*", default=None)
    arguments = parser.parse_args()
    elmcore.show_config()
    print(f"\n| Table | Speed in a batch | Speed alone | Error in {BUDGET} bytes |")
    print("|---" * 4 + "|")
    found = []
    with threadpool_limits(1):
        for name in arguments.tables or tables_in("tables"):
            found.append(measure(name, arguments.peer_python))
            print(f"| {name} | {' | '.join(f'{cell:.2f}' for cell in found[-1])} |", flush=True)
    means = (f"{geometric_mean(column):.2f}" for column in np.transpose(found))
    print(f"| Geometric mean | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
