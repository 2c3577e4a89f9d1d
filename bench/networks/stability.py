"""How much MNIST's test accuracy depends on the head's seed, with one SDAE for all runs."""

import numpy as np

import datasets
import elmcore
from heads import MODELS, head, reads_codes

NODES = (100, 400)
RUNS = (10, 20, 50)


def main() -> None:
    elmcore.show_config()
    data = datasets.load("mnist")
    pixels = data["x_train"], data["x_test"]
    sdae = elmcore.SDAE((800,), random_state=0).fit(pixels[0])
    codes = sdae.transform(pixels[0]), sdae.transform(pixels[1])

    print("\nEach cell: the mean accuracy in %, its variance in points², its range in points.\n")
    print("| Model | Nodes |", *(f"{runs} runs |" for runs in RUNS))
    print("|---" * (2 + len(RUNS)) + "|")
    for nodes in NODES:
        for model in MODELS:
            train, test = codes if reads_codes(model) else pixels
            scores = 100 * np.array(
                [
                    head(model, nodes, seed).fit(train, data["y_train"]).score(test, data["y_test"])
                    for seed in range(max(RUNS))
                ]
            )
            cells = [
                f"{some.mean():.2f}, {some.var(ddof=1):.4f}, {np.ptp(some):.2f} |"
                for some in (scores[:runs] for runs in RUNS)
            ]
            print(f"| {model} | {nodes} |", *cells, flush=True)


if __name__ == "__main__":
    main()
