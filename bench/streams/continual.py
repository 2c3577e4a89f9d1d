"""Ten tasks of new classes on sentence embeddings, beside the same solve written in PyTorch.

After each task, both solve for the readout of all rows so far and classify the test rows of the
classes so far. They have the same hidden layer and the same alpha, so they are the same model.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

import datasets
import elmcore
from races import report

TASKS = 10
BAND = 1024  # of the Gram matrix, so that PyTorch sums only the triangle that it factors


class Task(NamedTuple):
    x: NDArray[np.float32]
    y: NDArray[np.int64]
    x_test: NDArray[np.float32]
    y_test: NDArray[np.int64]


def tasks_of(name: str) -> list[Task]:
    data = datasets.load(f"embeddings/{name}")
    x, x_test = (data[key].astype(np.float32) for key in ("x_train", "x_test"))
    y, y_test = (data[key].astype(np.int64) for key in ("y_train", "y_test"))
    return [
        Task(x[new], y[new], x_test[known], y_test[known])
        for classes in np.array_split(np.unique(y), TASKS)
        for new, known in [(np.isin(y, classes), y_test <= classes[-1])]
    ]


def by_elmcore(start: Any, tasks: list[Task]) -> Iterator[NDArray[Any]]:
    model = start.empty_copy()
    for task in tasks:
        yield model.partial_fit(task.x, task.y).predict(task.x_test)


def by_pytorch(start: Any, tasks: list[Task]) -> Iterator[NDArray[Any]]:
    """In float32, as RanPAC does, but by Cholesky's method and with a free intercept."""
    (_, scaling), (_, layer), _ = start.weights_
    offset, scale, shift = torch.tensor(scaling["affine"], dtype=torch.float32)
    weights, bias = (torch.tensor(layer[key], dtype=torch.float32) for key in ("weights", "bias"))

    def hidden(x: NDArray[np.float32]) -> torch.Tensor:
        return torch.addmm(bias, (torch.from_numpy(x) - offset) * scale + shift, weights).sin_()

    nodes, classes, rows = weights.shape[1], int(tasks[-1].y.max()) + 1, 0
    gram, cross = torch.eye(nodes).mul_(start.alpha_), torch.zeros(nodes, classes)
    mean, target_mean = torch.zeros(nodes), torch.zeros(classes)
    factor = torch.empty(nodes, nodes).T  # in LAPACK's order
    for task in tasks:
        h = hidden(task.x)
        t = 2.0 * torch.nn.functional.one_hot(torch.from_numpy(task.y), classes) - 1
        # Rows less this centre add to the centred sums just what the task does.
        share = len(h) / (rows + len(h))
        pull = (1 - share) ** 0.5
        for values, running in (h, mean), (t, target_mean):
            own = values.mean(0)
            values -= own + pull * (running - own)
            running += share * (own - running)
        rows += len(h)
        for top in range(0, nodes, BAND):
            gram[top : top + BAND, top:].addmm_(h[:, top : top + BAND].T, h[:, top:])
        cross.addmm_(h.T, t)
        known = int(task.y.max()) + 1
        torch.linalg.cholesky(gram.T, out=factor)
        half = torch.linalg.solve_triangular(factor, cross[:, :known], upper=False)
        readout = torch.linalg.solve_triangular(factor.T, half, upper=True)
        intercept = target_mean[:known] - mean @ readout
        yield torch.addmm(intercept, hidden(task.x_test), readout).argmax(1).numpy()


def race(name: str, learner: Callable[..., Any], start: Any, tasks: list[Task]) -> float:
    wall, cpu = time.perf_counter(), time.process_time()
    answers = zip(learner(start, tasks), tasks, strict=True)
    accuracies = [100 * np.mean(found == task.y_test) for found, task in answers]
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(
        f"| {name} | {wall:.1f} | {cpu:.1f} | {np.mean(accuracies):.2f} | {accuracies[-1]:.2f} |",
        flush=True,
    )
    return wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=10_000)
    parser.add_argument("--data", choices=["banking77", "clinc150"], default="banking77")
    parser.add_argument("--auto", action="store_true", help="also let alpha follow the rows")
    arguments = parser.parse_args()
    elmcore.show_config()
    tasks = tasks_of(arguments.data)
    # Neither is timed for this: the features and alpha, which are tuned on the first task.
    options: dict[str, Any] = {"activation": "sine", "scaling": "standard", "random_state": 0}
    first = tasks[0].x, tasks[0].y
    tuned = elmcore.OSELMClassifier(arguments.nodes, **options).fit(*first)
    start = elmcore.OSELMClassifier(
        arguments.nodes, alpha=tuned.alpha_, gain=tuned.gain_, **options
    ).fit(*first)

    print("\n| Learner | Seconds | CPU seconds | Mean accuracy, % | Last accuracy, % |")
    print("|---" * 5 + "|")
    ours = race("elmcore", by_elmcore, start, tasks)
    peer = race("PyTorch", by_pytorch, start, tasks)
    if arguments.auto:
        race('elmcore, whose `alpha="auto"` follows the rows', by_elmcore, tuned, tasks)
    print()
    report("Speed-up at the same alpha", peer / ours, "at least", 3)


if __name__ == "__main__":
    main()
