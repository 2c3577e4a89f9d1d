"""LGS codes of handwritten Chinese numerals: 80 writers train, and 20 others test."""

import argparse
import time

from sklearn.pipeline import make_pipeline

import datasets
import elmcore
from elmcore.vision import CharacterClassifier, LocalReceptiveFields


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    elmcore.show_config()
    data = datasets.load("vision/chinese_mnist")
    x, y, test = data["x"], data["y"], data["writer"] >= 80
    rows, fields = (
        x.reshape(len(x), -1),
        make_pipeline(LocalReceptiveFields(pool=6), elmcore.HELMClassifier()),
    )
    models = {
        "LGS, ImageClassifier (the default)": (CharacterClassifier(), x),
        "LGS, SDAE-DPELM 800-400": (CharacterClassifier(elmcore.SDAEDPELMClassifier((800,))), x),
        "LGS, ELM 1000": (CharacterClassifier(elmcore.ELMClassifier(1000)), x),
        "LGS, local receptive fields, H-ELM": (CharacterClassifier(fields), x),
        "Raw pixels, ELM 1000": (elmcore.ELMClassifier(1000), rows),
    }
    print("\n| Model | Test accuracy, % | Fit, s |\n|---|---|---|")
    for name, (model, images) in models.items():
        start = time.perf_counter()
        model.set_params(random_state=seed).fit(images[~test], y[~test])
        seconds = time.perf_counter() - start
        print(
            f"| {name} | {100 * model.score(images[test], y[test]):.1f} | {seconds:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
