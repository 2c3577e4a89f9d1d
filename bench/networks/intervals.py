"""How often 90% intervals hold the truth: on tables, and on series that drift."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import datasets
import elmcore
import table_sets

LAGS, FIRST_ROWS = 48, 4000


def hits(model: Any, x: NDArray[Any], y: NDArray[Any]) -> Any:
    lower, upper = model.predict_interval(x, 0.9)
    return (lower <= y) & (y <= upper)


def streamed(model: Any, x: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
    found = []
    for row, target in zip(x[:, None], y[:, None], strict=True):
        found.append(hits(model, row, target))
        model.partial_fit(row, target)
    return np.concatenate(found)


def show(title: str, found: NDArray[Any]) -> None:
    quarters = [100 * part.mean() for part in np.array_split(found, 4)]
    print(f"| {title} | {100 * found.mean():.1f} | {min(quarters):.1f} to {max(quarters):.1f} |")


def main() -> None:
    print("| Data and model | Covered, % | In its quarters |\n|---|---|---|")
    for name in ("abalone", "california_housing", "concrete"):
        split = table_sets.splits(name, 1)[0]
        model = elmcore.ELMRegressor(random_state=0).fit(split.x_train, split.y_train)
        show(f"{name}, `ELMRegressor`", hits(model, split.x_test, split.y_test))
    for name, column in (("price", 3), ("demand", 4)):
        series = datasets.load("electricity")["x"][:, column].astype(float)
        windows = sliding_window_view(series, LAGS + 1)
        (x, later), (y, truth) = (
            np.split(part, [FIRST_ROWS]) for part in (windows[:, :-1], windows[:, -1])
        )
        for groups in (None, "time"):
            model = elmcore.ELMRegressor(random_state=0).fit(x, y, groups=groups)
            show(f"{name}, `ELMRegressor`, `groups={groups!r}`", hits(model, later, truth))
        for forgetting in (1, 0.999):
            stream = elmcore.OSELMRegressor(100, forgetting=forgetting, random_state=0).fit(x, y)
            show(f"{name}, `OSELMRegressor`, `{forgetting=}`", streamed(stream, later, truth))


if __name__ == "__main__":
    main()
