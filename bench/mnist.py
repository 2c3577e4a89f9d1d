"""H-ELM beside the authors' recipe, and ELM beside hpelm, on MNIST. Needs 10 GiB of memory."""

import argparse
import sys

import elmcore
from races import Run, accuracy, fit_on_mnist, memory, report, seconds, speedup


def race(ours: str, peer: str, python: str, nodes: int, seeds: int) -> tuple[list[Run], list[Run]]:
    """In turn, so that a drift in the machine's speed touches both."""
    pairs = [
        (fit_on_mnist(sys.executable, ours, nodes, seed), fit_on_mnist(python, peer, nodes, seed))
        for seed in range(seeds)
    ]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has hpelm")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    elmcore.show_config()
    helm, recipe = race("HELMClassifier", "recipe", arguments.peer_python, 12000, arguments.seeds)
    elm, hpelm = race("ELMClassifier", "hpelm", arguments.peer_python, 4000, arguments.seeds)

    print("\n| Model | Test accuracy, % | Fit, s | Peak memory, GiB |\n|---|---|---|---|")
    for name, runs in [
        ("HELMClassifier", helm),
        ("authors' recipe", recipe),
        ("ELMClassifier", elm),
        ("hpelm", hpelm),
    ]:
        print(f"| {name} | {accuracy(runs):.2f} | {seconds(runs):.1f} | {memory(runs):.2f} |")

    print()
    report("H-ELM accuracy, %", accuracy(helm), "at least", 99.0)
    report("H-ELM speed over the recipe", speedup(helm, recipe), "at least", 2.5)
    report("H-ELM peak memory, GiB", memory(helm), "at most", 2.0)
    report("ELM speed over hpelm", speedup(elm, hpelm), "at least", 1.0)
    report("ELM accuracy over hpelm, points", accuracy(elm) - accuracy(hpelm), "at least", 0.0)


if __name__ == "__main__":
    main()
