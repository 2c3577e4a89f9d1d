"""The detector on the UIUC cars, by that set's own criterion."""

import argparse
import re
import time
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import datasets
import elmcore
import races
from elmcore.vision import Detections, Detector, read_image

Array = NDArray[Any]


def true_centres() -> list[Array]:
    """The x and y of each scene's cars."""
    lines = (datasets.path("vision/uiuc_cars/trueLocations.txt")).read_text().split("\n")
    corners = [re.findall(r"\((-?\d+),\s*(-?\d+)\)", line) for line in lines if ":" in line]
    return [np.array(each, float)[:, ::-1] + (50, 20) for each in corners]


def curve(found: list[Detections], truth: list[Array]) -> tuple[Array, Array, Array]:
    """Recall, precision and the threshold, as that falls."""
    judged = []
    for (boxes, scores), cars in zip(found, truth, strict=True):
        free = np.ones(len(cars), bool)
        for box, score in zip(boxes, scores, strict=True):
            near = (((box[:2] + box[2:] / 2 - cars) / (25, 10)) ** 2).sum(axis=1) <= 1
            claimed = np.flatnonzero(near & free)[:1]
            free[claimed] = False
            judged.append((score, len(claimed)))
    scores, hits = np.transpose(sorted(judged, key=lambda pair: -pair[0]))
    correct = hits.cumsum()
    return correct / sum(map(len, truth)), correct / np.arange(1, len(hits) + 1), scores


def at_equal_error(recall: Array, truth: list[Array]) -> float:
    """Recall equals precision where there are as many detections as cars."""
    return 100 * float(recall[: sum(map(len, truth))][-1])


def count_windows(detector: Detector, scenes: list[Array]) -> int:
    return sum(len(rows) for scene in scenes for _, rows in detector._windows(scene.astype("f4")))


def judge(name: str, fitted: list[Detector], scenes: list[Array], axes: Any) -> float:
    """Prints a row, draws the first detector's curve, and returns the recall at equal error."""
    truth, start = true_centres(), time.perf_counter()
    found = [[detector.detect(scene) for scene in scenes] for detector in fitted]
    seconds = (time.perf_counter() - start) / len(fitted)
    curves = [curve(each, truth) for each in found]
    recalls = [at_equal_error(recall, truth) for recall, *_ in curves]
    at_zero = 100 * np.mean([(r[s >= 0][-1], p[s >= 0][-1]) for r, p, s in curves], axis=0)
    cells = (
        f"{np.mean(recalls):.1f} ({', '.join(f'{recall:.1f}' for recall in recalls)})",
        "{:.1f}, {:.1f}".format(*at_zero),
        f"{count_windows(fitted[0], scenes) / seconds:,.0f}",
    )
    print(f"| {name} | {' | '.join(cells)} |", flush=True)
    axes.plot(100 * curves[0][0], 100 * curves[0][1], label=name)
    return float(np.mean(recalls))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--plot", type=Path, default="cars.png")
    arguments = parser.parse_args()
    elmcore.show_config()
    data = datasets.load("vision/uiuc_cars/train")
    crops = data["x"][data["y"] == 1], data["x"][data["y"] == 0]
    scenes = [read_image(datasets.path(f"vision/uiuc_cars/test/test-{n}.png")) for n in range(170)]

    def trained(**params: Any) -> list[Detector]:
        return [
            Detector(scales=[1], threshold=-0.8, random_state=seed, **params).fit(*crops)
            for seed in range(arguments.seeds)
        ]

    start, default = time.perf_counter(), trained()
    print(f"\nThe default's fit: {(time.perf_counter() - start) / len(default):.0f} s\n")
    print("| Detector | Recall at equal error, % | Recall, precision at 0 | Windows a second |")
    print("|---" * 4 + "|")
    figure = Figure((5, 3.6), layout="constrained")
    axes = figure.subplots()
    recall = judge("Default", default, scenes, axes)
    judge("All scales", [each.set_params(scales="auto") for each in default], scenes, axes)
    judge("No mining", trained(mining_rounds=0), scenes, axes)
    pixels = elmcore.HELMClassifier((300, 300), 2000)
    judge("H-ELM on the pixels", trained(estimator=pixels), scenes, axes)
    axes.plot(95.5, 95.5, "k*", label="The paper")
    axes.set(xlim=(80, 100.5), ylim=(80, 100.5), xlabel="Recall, %", ylabel="Precision, %")
    axes.legend(loc="lower left")
    figure.savefig(arguments.plot, dpi=100)
    races.report("Recall at equal error, %", recall, "at least", 95.5)


if __name__ == "__main__":
    main()
