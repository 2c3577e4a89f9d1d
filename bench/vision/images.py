"""ImageClassifier beside a small convolutional network that is given as long, and longer."""

import argparse
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

import elmcore
import races
from images_contestant import SETS, load
from native_programs import microseconds

WIDTHS = (16, 32, 64)
CALLS = 4000
Runs = dict[Any, races.Run]


def row(name: str, model: str, run: races.Run) -> None:
    memory = f"{run['bytes'] / races.GIB:.2f}" if "bytes" in run else ""
    cells = name, model, f"{100 * run['accuracy']:.2f}", f"{run['seconds']:.1f}", memory
    print(f"| {' | '.join(cells)} |", flush=True)


def race_network(name: str, ours: races.Run, multiples: list[float], folder: Path) -> Runs:
    """Each width has its faster precision, and the test split picks among them, in its favour.

    Every width gets three times our time. The best of them gets the other multiples too.
    """
    from convolutional import Network  # late, since a child's peak memory starts at ours

    x, y, x_test, y_test = load(name)

    def pace(width: int, narrow: bool) -> float:
        return Network(x[:2560], y[:2560], width, narrow, ours["mirror"]).pace()

    def run(width: int, multiple: float) -> races.Run:
        network = Network(x, y, width, narrow[width], ours["mirror"])
        found = {"seconds": multiple * ours["seconds"], "width": width}
        epochs = network.train(found["seconds"])
        found["accuracy"] = network.score(x_test, y_test)
        precision = "bfloat16" if narrow[width] else "float32"
        row(name, f"Network of {width}, {epochs:.1f} epochs in {precision}", found)
        if name == "MNIST":
            with warnings.catch_warnings(action="ignore"):
                network.export(folder / f"{width}.onnx")
        return found

    narrow = {width: pace(width, True) > pace(width, False) for width in WIDTHS}
    best = max((run(width, 3) for width in WIDTHS), key=lambda each: each["accuracy"])
    others = {each: run(int(best["width"]), each) for each in multiples}
    return dict(sorted({3: best, **others}.items()))


def runtime_microseconds(path: Path, images: Any) -> float:
    """On one thread, with the input and the output bound once."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    given, found = images[:1].reshape(1, 1, 28, 28).copy(), np.empty((1, 10), np.float32)
    binding, wrap = session.io_binding(), onnxruntime.OrtValue.ortvalue_from_numpy
    binding.bind_ortvalue_input("v0", wrap(given))
    binding.bind_ortvalue_output(session.get_outputs()[0].name, wrap(found))
    times = []
    for image in images[:CALLS]:
        given[0, 0], start = image, time.perf_counter()
        session.run_with_iobinding(binding)
        times.append(time.perf_counter() - start)
    return 1e6 * float(np.median(times))


def race_one_image(sizes: list[str], best_width: int, folder: Path) -> None:
    images = load("MNIST")[2].astype(np.float32)
    images.tofile(folder / "rows")
    ours = {
        size: float(np.median(microseconds(folder, "latency", f"MNIST-{size}.elm", "rows", CALLS)))
        for size in sizes
    }
    peer = {each: runtime_microseconds(folder / f"{each}.onnx", images / 255) for each in WIDTHS}
    print("\n| One MNIST image | Median, µs |\n|---|---|")
    for size, each in ours.items():
        print(f"| `ImageClassifier({size!r})` from C++ | {each:.0f} |")
    for width, each in peer.items():
        print(f"| Network of {width} in ONNX Runtime | {each:.0f} |")
    races.report(
        "\nIts best width's time over ours", peer[best_width] / ours["medium"], "at least", 1
    )


def helm_on_pixels() -> str:
    x, y, x_test, y_test = load("MNIST")
    model, start = elmcore.HELMClassifier(random_state=0), time.perf_counter()
    model.fit(x.reshape(len(x), -1), y)
    seconds = time.perf_counter() - start
    return f"{model.score(x_test.reshape(len(x_test), -1), y_test):.2%} in {seconds:.1f} s"


def chart(results: dict[str, tuple[Runs, Runs]], path: Path) -> None:
    figure = Figure((2.6 * len(results), 2.9), layout="constrained")
    grid = figure.subplots(1, len(results), squeeze=False)[0]
    for axes, (name, both) in zip(grid, results.items(), strict=True):
        for runs, label in zip(both, ("ImageClassifier", "Convolutional network"), strict=True):
            points = [(each["seconds"], 100 * each["accuracy"]) for each in runs.values()]
            axes.semilogx(*zip(*points, strict=True), "o-", label=label)
        axes.set(title=name, xlabel="Fit, s")
        axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
        low, high = axes.get_xlim()
        ticks = [each for each in (0.1, 0.3, 1, 3, 10, 30, 100) if low <= each <= high]
        axes.set_xticks(ticks, [f"{each:g}" for each in ticks])
        axes.grid(alpha=0.3)
    grid[0].set_ylabel("Test accuracy, %")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--seeds", type=int, default=3, help="of the default size")
    parser.add_argument("--large", nargs="*", choices=SETS, default=SETS[:1])
    parser.add_argument("--multiples", nargs="*", type=float, default=[1, 10], help="beside 3")
    parser.add_argument("--chart", type=Path)
    arguments = parser.parse_args()
    elmcore.show_config()
    results: dict[str, tuple[Runs, Runs]] = {}
    print("\n| Set | Model | Test accuracy, % | Fit, s | Peak memory, GiB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        for name in arguments.sets:
            ours: Runs = {}
            results[name] = ours, {}
            for size in ["small", "medium", *["large"] * (name in arguments.large)]:
                seeds, file = arguments.seeds if size == "medium" else 1, f"{name}-{size}.elm"
                script = "images_contestant.py"
                ours[size] = races.start(sys.executable, script, name, size, seeds, folder / file)
                row(name, f"`ImageClassifier({size!r})`", ours[size])
        for name, (ours, peer) in results.items():
            peer.update(race_network(name, ours["medium"], arguments.multiples, folder))
        if arguments.chart:
            chart(results, arguments.chart)
        print()
        for name, (ours, peer) in results.items():
            for multiple in sorted(peer.keys() & {3, 10}):
                lead = 100 * (ours["medium"]["accuracy"] - peer[multiple]["accuracy"])
                races.report(f"{name}: lead at {multiple:g} times our time", lead, "at least", 0.01)
        if "MNIST" in results:
            print(f"`HELMClassifier()` on MNIST's pixels: {helm_on_pixels()}")
            ours, peer = results["MNIST"]
            race_one_image([*ours], peer[3]["width"], folder)


if __name__ == "__main__":
    main()
