"""SDAE-DPELM's accuracy and memory on MNIST, and an SDAE epoch beside PyTorch's."""

import argparse
import sys
from statistics import mean

import elmcore
from races import Run, accuracy, fit_on_mnist, memory, report, seconds, speedup, start

FLOAT32_MODES = ("eager", "compiled")
MODES = (*FLOAT32_MODES, "compiled, bfloat16")


def loss(runs: list[Run]) -> float:
    return mean(float(run["loss"]) for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has PyTorch")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    elmcore.show_config()
    seeds = range(arguments.seeds)
    fits = [fit_on_mnist(sys.executable, "SDAEDPELMClassifier", 400, seed) for seed in seeds]

    ours: list[Run] = []
    peers: dict[str, list[Run]] = {mode: [] for mode in MODES}
    for seed in seeds:  # in turn, so that a drift in the machine's speed touches all
        ours.append(start(sys.executable, "sdae_contestant.py", "elmcore", seed))
        for mode, runs in peers.items():
            runs.append(start(arguments.peer_python, "sdae_contestant.py", mode, seed))

    print(f"\nPyTorch ran on {peers['eager'][0]['threads']} threads.")
    print("\n| SDAE 784-800 | Epoch, s | Last epoch's loss | Time over ours |\n|---|---|---|---|")
    for name, runs in {"elmcore": ours, **{f"PyTorch, {m}": peers[m] for m in MODES}}.items():
        print(f"| {name} | {seconds(runs):.2f} | {loss(runs):.3f} | {speedup(ours, runs):.2f} |")

    print()
    best = min((peers[mode] for mode in FLOAT32_MODES), key=seconds)
    report("SDAE-DPELM accuracy, %", accuracy(fits), "at least", 96.5)
    report("SDAE-DPELM peak memory, GiB", memory(fits), "at most", 1.0)
    report("Epoch speed over PyTorch in float32", speedup(ours, best), "at least", 1.5)
    report("Epoch speed over PyTorch in bfloat16", speedup(ours, peers[MODES[-1]]), "at least", 1.5)
    report("Loss over PyTorch's", loss(ours) / loss(best), "at most", 1.01)


if __name__ == "__main__":
    main()
