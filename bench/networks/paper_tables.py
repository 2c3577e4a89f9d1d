"""Table I of the H-ELM paper: its figures beside ours at its sizes."""

import argparse

import numpy as np

import elmcore
import table_sets

# The width of both encoders, the hidden nodes, and the paper's ELM and H-ELM in %.
PAPER = {
    "mushroom": (200, 500, 100, 100),
    "liver": (10, 200, 70.43, 72.17),
    "leu": (200, 5000, 82.35, 91.18),
    "diabetes": (10, 200, 76.95, 80.47),
    "colon_cancer": (100, 3000, 85.71, 85.71),
    "australian": (10, 50, 86.52, 86.96),
    "satimage": (50, 800, 89.7, 90.9),
    "dna": (200, 2000, 94.01, 94.94),
    "iris": (20, 200, 92, 100),
    "glass": (20, 200, 66.67, 76.39),
    "vowel": (10, 3000, 51.52, 64.94),
    "letter": (200, 2000, 95.84, 95.82),
    "wine": (20, 500, 95, 100),
    "usps": (200, 3000, 94.57, 96.76),
}


def accuracies(name: str, runs: int) -> list[list[float]]:
    """Of ELM and of H-ELM, in each run."""
    width, nodes, *_ = PAPER[name]
    found: list[list[float]] = [[], []]
    for seed, split in enumerate(table_sets.splits(name, runs)):
        elm = elmcore.ELMClassifier(nodes, random_state=seed)
        helm = elmcore.HELMClassifier((width, width), nodes, activation="auto", random_state=seed)
        for scores, model in zip(found, (elm, helm), strict=True):
            model.fit(split.x_train, split.y_train)
            scores.append(100 * model.score(split.x_test, split.y_test))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    runs = parser.parse_args().runs
    elmcore.show_config()
    print("\n| Set | Train, test | Sizes | Paper's ELM | Ours | Gap | Paper's H-ELM | Ours | Gap |")
    print("|---" * 9 + "|")
    totals = np.zeros((2, 2))
    for name, (width, nodes, *published) in PAPER.items():
        (split,) = table_sets.splits(name, 1)
        cells = [name, f"{len(split.y_train)}, {len(split.y_test)}", f"{width}-{width}-{nodes}"]
        for total, theirs, ours in zip(totals, published, accuracies(name, runs), strict=True):
            mean = float(np.mean(ours))
            cells += [f"{theirs:.2f}", f"{mean:.2f} ± {np.std(ours):.2f}", f"{mean - theirs:+.2f}"]
            total += theirs, mean
        print(f"| {' | '.join(cells)} |", flush=True)
    means = [f"{a:.2f} | {b:.2f} | {b - a:+.2f}" for a, b in totals / len(PAPER)]
    print(f"| **mean** | | | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
