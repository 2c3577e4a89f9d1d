"""H-ELM and ImageClassifier on a GPU, beside the CPU and H-ELM's recipe; then a million rows."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from statistics import mean, median
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

import elmcore
import races
import torch_recipe
from elmcore.vision import ImageClassifier

Data: TypeAlias = dict[str, NDArray[Any]]


def drawn_images(rows: int, tested: int) -> Data:
    """Bytes of 28 × 28 pixels in ten classes: a few smooth shapes each, bent, moved and noisy."""
    rng = np.random.default_rng(0)
    blur = np.exp(-0.5 * (np.subtract.outer(np.arange(28), np.linspace(3, 24, 8)) / 2) ** 2)
    smooth, shapes = np.kron(blur, blur).T.astype("f4"), rng.standard_normal((80, 64), "f4")
    kinds = rng.integers(len(shapes), size=rows + tested)
    images = np.empty((len(kinds), 784), np.uint8)
    for first in range(0, len(kinds), 100):
        own = shapes[kinds[first : first + 100]]
        fields = (own + 1.2 * rng.standard_normal(own.shape, "f4")) @ smooth
        moved = np.roll(fields.reshape(-1, 28, 28), rng.integers(-1, 2, 2), (1, 2))
        images[first : first + 100] = (100 * moved - 60).clip(0, 255).reshape(-1, 784)
    labels = kinds % 10
    return {
        "x_train": images[:rows],
        "y_train": labels[:rows],
        "x_test": images[rows:],
        "y_test": labels[rows:],
    }


def by_elmcore(data: Data, model: Any, seed: int) -> Callable[[], NDArray[Any]]:
    model.set_params(random_state=seed).fit(data["x_train"], data["y_train"])
    return lambda: model.predict(data["x_test"])


def by_recipe(
    data: Data, device: torch.device, sizes: tuple[Any, int], seed: int
) -> Callable[[], NDArray[Any]]:
    x, y = (torch.as_tensor(data[name], device=device) for name in ("x_train", "y_train"))
    predict = torch_recipe.fit(x, y.long(), *sizes, seed)
    return lambda: predict(torch.as_tensor(data["x_test"], device=device))


def race(
    title: str, fit: Callable[[int], Any], data: Data, seeds: int, warm: bool = True
) -> tuple[float, float]:
    """Seconds and accuracy. All start from arrays on the host, and wait for the device."""
    seconds, accuracies = [], []
    for seed in [0] * warm + [*range(seeds)]:
        start = time.perf_counter()
        predict = fit(seed)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
        accuracies.append(100 * np.mean(predict() == data["y_test"]))
    found = median(seconds[warm:]), mean(accuracies[warm:])
    print(f"| {title} | {found[0]:.2f} | {found[1]:.2f} |", flush=True)
    return found


def on_both(
    title: str, make: Callable[..., Any], data: Data, device: torch.device, seeds: int
) -> tuple[tuple[float, float], tuple[float, float], float]:
    """The races on the device and on the CPU, and by how many percent their last scores differ."""
    models = {where: make(device=where) for where in (device, "cpu")}
    ours, host = (
        race(
            f"{title}, device={where!r}",
            partial(by_elmcore, data, model),
            data,
            seeds,
            where is device,
        )
        for where, model in models.items()
    )
    found, expected = (model.decision_function(data["x_test"]) for model in models.values())
    return ours, host, float(100 * np.linalg.norm(found - expected) / np.linalg.norm(expected))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="an .npz of x_train, y_train, x_test and y_test; else drawn")
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="only check that it works")
    arguments = parser.parse_args()
    device, quick, seeds = arguments.device, arguments.quick, arguments.seeds
    elmcore.show_config()
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "the CPU"
    print(
        f"PyTorch {torch.__version__} on {name}\n\n| Fit | Seconds | Accuracy, % |\n|---|---|---|"
    )
    data = (
        dict(np.load(arguments.data))
        if arguments.data
        else drawn_images(*((600, 200) if quick else (60_000, 10_000)))
    )
    sizes = ((30, 30), 200) if quick else ((700, 700), 12_000)
    ours, host, apart = on_both(
        "H-ELM", partial(elmcore.HELMClassifier, *sizes), data, device, seeds
    )
    recipe = race("The recipe in PyTorch", partial(by_recipe, data, device, sizes), data, seeds)
    small: dict[str, Any] = (
        {"layers": (4,), "n_components": 20, "n_hidden": 100, "shifts": ()} if quick else {}
    )
    filters, host_filters, _ = on_both(
        "ImageClassifier", partial(ImageClassifier, **small), data, device, seeds
    )

    rows, nodes = (1000, 100) if quick else (1_000_000, 50_000)
    data, wide = drawn_images(rows, 2000), elmcore.ELMClassifier(nodes, device=device)
    large = race(
        f"ELM, {nodes} nodes, {rows} drawn rows", partial(by_elmcore, data, wide), data, 1, False
    )
    print()
    races.report("H-ELM's seconds", ours[0], "at most", 1.5)
    races.report("Its accuracy less the CPU's", ours[1] - host[1], "at least", -0.1)
    races.report("Its scores' distance from the CPU's, %", apart, "at most", 8)
    races.report("The recipe's time over its own", recipe[0] / ours[0], "at least", 3)
    races.report(
        "ImageClassifier's accuracy less the CPU's", filters[1] - host_filters[1], "at least", -0.1
    )
    races.report("The large fit's seconds", large[0], "at most", 60)


if __name__ == "__main__":
    main()
