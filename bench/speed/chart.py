"""Draws the README's chart from what the benchmarks printed.

Save the output of `raw_tables`, `small`, `lasso` and `embeddings` in one folder, under those names.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

FOUR_PENALTIES = slice(1, 5)


def rows_of(path: Path, title: str) -> list[list[str]]:
    """The cells of the first table that has this among its titles."""
    tables = path.read_text("utf-8").split("\n\n")
    lines = next(each for each in tables if title in each.partition("\n")[0]).splitlines()
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines[2:]]


def embedding_ratios(path: Path) -> list[float]:
    """The logistic regression has its most accurate penalty, and both have their faster threads."""
    rows = [[*map(float, row[2:])] for row in rows_of(path, "AUC") if len(row) > 2]
    return [
        min(max(each[FOUR_PENALTIES], key=lambda row: row[0])[-2:]) / min(each[0][-2:])
        for each in np.reshape(rows, (4, -1, 5)).tolist()
    ]


def ratios_in(folder: Path) -> dict[str, list[float]]:
    fits = [row[3].split("/") for row in rows_of(folder / "raw_tables", "Over that")]
    small = rows_of(folder / "small", "Speed alone")[:-1]
    lasso = rows_of(folder / "lasso", "Ratio")
    return {
        "Fit a table: LightGBM": [float(peer) / float(own) for own, peer in fits],
        "Predict a batch: lleaves": [float(row[1]) for row in small],
        "Predict one row: lleaves": [float(row[2]) for row in small],
        "Fit embeddings: logistic regression": embedding_ratios(folder / "embeddings"),
        "Lasso: best of adelie, skglm,\nceler and scikit-learn": [float(row[-1]) for row in lasso],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--chart", type=Path, default=Path("docs/figures/speed.png"))
    arguments = parser.parse_args()
    jobs = ratios_in(arguments.folder)
    figure = Figure((8, 3.2), layout="constrained")
    axes = figure.subplots()
    for place, (job, ratios) in enumerate(jobs.items()):
        heights = place + np.linspace(-0.2, 0.2, len(ratios))
        axes.scatter(ratios, heights, 14, ["C0" if each >= 1 else "C1" for each in ratios])
        mean = np.exp(np.log(ratios).mean())
        axes.vlines(mean, place - 0.35, place + 0.35, "black")
        print(f"{job}: {mean:.2f}")
    axes.axvline(1, color="grey", linewidth=0.7)
    axes.set(xscale="log", xlabel="The peer's time over elmcore's; a bar marks the geometric mean")
    ticks = 0.03, 0.1, 0.3, 1, 3, 10, 30, 100
    axes.set_xticks(ticks, [f"{each:g}" for each in ticks])
    axes.set_yticks(range(len(jobs)), [*jobs])
    axes.invert_yaxis()
    figure.savefig(arguments.chart, dpi=100)


if __name__ == "__main__":
    main()
