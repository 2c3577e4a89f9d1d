"""Local receptive fields on MNIST, beside the authors' H-ELM recipe. Needs 10 GiB of memory."""

import argparse
import sys

import elmcore
from races import Run, accuracy, fit_on_mnist, memory, needs_turn, report, seconds, speedup


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    elmcore.show_config()
    ours: list[Run] = []
    recipe: list[Run] = []
    for seed in range(parser.parse_args().seeds):
        ours.append(fit_on_mnist(sys.executable, "fields", 20000, seed))
        if needs_turn(recipe):
            recipe.append(fit_on_mnist(sys.executable, "recipe", 12000, seed))
    print("\n| Model | Test accuracy, % | Fit, s | Peak memory, GiB |\n|---|---|---|---|")
    for name, runs in [("Fields", ours), ("authors' recipe", recipe)]:
        print(f"| {name} | {accuracy(runs):.2f} | {seconds(runs):.1f} | {memory(runs):.2f} |")
    print()
    report("Accuracy, %", accuracy(ours), "at least", 99.6)
    report("Speed over the recipe", speedup(ours, recipe), "at least", 1)


if __name__ == "__main__":
    main()
