"""Run one tracker through one sequence in a process of its own."""

import sys
import time
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

import datasets
import races


def ours(seed: int) -> tuple[Any, Callable[[Any], Any]]:
    from elmcore.vision import Tracker

    tracker = Tracker(random_state=seed)
    return tracker, tracker.update


def opencv(name: str, seed: int) -> tuple[Any, Callable[[Any], Any]]:
    """Its update gives None where it has lost the target."""
    cv2.setRNGSeed(seed)
    kind, _, variant = name.partition(",")
    params = getattr(cv2, f"Tracker{kind}_Params")()
    if variant:
        params.detect_thresh = 0
    tracker = getattr(cv2, f"Tracker{kind}_create")(params)

    def update(frame: Any) -> Any:
        found, box = tracker.update(frame)
        return box if found else None

    return tracker, update


def main(name: str, sequence: str, seed: int) -> None:
    folder = datasets.path(f"vision/otb/{sequence}")
    first, *frames = (cv2.imread(str(file)) for file in sorted(folder.glob("img/*.jpg")))
    truth = np.loadtxt(folder / "groundtruth_rect.txt", int, delimiter=",") - (1, 1, 0, 0)
    tracker, update = ours(seed) if name == "elmcore" else opencv(name, seed)
    found, start = [truth[0].tolist()], time.perf_counter()
    tracker.init(first, found[0])
    for frame in frames:
        found.append(update(frame) or found[-1])
    seconds, boxes = time.perf_counter() - start, np.array(found, float)

    errors = np.hypot(*(boxes[:, :2] + boxes[:, 2:] / 2 - truth[:, :2] - truth[:, 2:] / 2).T)
    far = np.minimum(boxes[:, :2] + boxes[:, 2:], truth[:, :2] + truth[:, 2:])
    shared = np.maximum(far - np.maximum(boxes[:, :2], truth[:, :2]), 0).prod(axis=1)
    overlaps = shared / (boxes[:, 2:].prod(axis=1) + truth[:, 2:].prod(axis=1) - shared)
    races.finish(
        figures=[errors.mean(), np.mean(errors <= 20), overlaps.mean(), len(boxes) / seconds]
    )


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
