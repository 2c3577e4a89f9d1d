"""MNIST's test accuracy under noise, after clean and after noisy training. Draws docs/figures."""

from pathlib import Path
from typing import Any, TypeAlias

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline

import datasets
import elmcore
from heads import MODELS, head, reads_codes
from races import report

Images: TypeAlias = NDArray[np.float32]
Curves: TypeAlias = dict[str, dict[str, list[float]]]  # by noise, then by model

FIGURES = Path(__file__).resolve().parents[2] / "docs" / "figures"
NODES = (10, 25, 50, 100, 200, 400, 800, 1500)
VARIANCES = (0.01, 0.02, 0.03, 0.04, 0.05)
# The Gaussian's variance, and the share of pixels that turn black or white.
NOISES = {
    "none": (0.0, 0.0),
    **{f"Gaussian {variance}": (variance, 0.0) for variance in VARIANCES},
    "salt and pepper 5%": (0.0, 0.05),
    "both": (0.05, 0.05),
}
PLOTTED = ("none", "Gaussian 0.05", "salt and pepper 5%", "both")


def corrupt(pixels: NDArray[np.uint8], noise: str, seed: int) -> Images:
    """Pixels in [0, 1], clipped to it as an image file would be."""
    variance, share = NOISES[noise]
    rng = np.random.default_rng(seed)
    images = pixels.astype(np.float32) / 255
    images += variance**0.5 * rng.standard_normal(pixels.shape, np.float32)
    draws = rng.random(pixels.shape, np.float32)
    noisy: Images = np.where(draws < share, draws < share / 2, images.clip(0, 1))
    return noisy


class Trial:
    """Trains on one set of images, and scores on the test images under several noises."""

    def __init__(self, data: dict[str, NDArray[Any]], training: str, tested: list[str]) -> None:
        self.train, self.labels = corrupt(data["x_train"], training, 0), data["y_train"]
        self.tests = {noise: corrupt(data["x_test"], noise, 1) for noise in tested}
        self.answers = data["y_test"]
        self.whole = elmcore.SDAEDPELMClassifier(layers=(800,), n_hidden=400, random_state=0)
        self.sdae = self.whole.fit(self.train, self.labels).sdae_
        self.codes = self.sdae.transform(self.train)

    def scores(self, model: Any) -> dict[str, float]:
        return {noise: 100 * model.score(x, self.answers) for noise, x in self.tests.items()}

    def fit_and_score(self, model: Any, on_codes: bool) -> dict[str, float]:
        model.fit(self.codes if on_codes else self.train, self.labels)
        return self.scores(make_pipeline(self.sdae, model) if on_codes else model)

    def curves(self) -> Curves:
        found: Curves = {noise: {model: [] for model in MODELS} for noise in self.tests}
        for model in MODELS:
            for nodes in NODES:
                scores = self.fit_and_score(head(model, nodes), reads_codes(model))
                for noise, score in scores.items():
                    found[noise][model].append(score)
        return found

    def table(self, curves: Curves) -> dict[str, dict[str, float]]:
        def at(model: str, nodes: int) -> dict[str, float]:
            return {noise: curves[noise][model][NODES.index(nodes)] for noise in self.tests}

        linear = RidgeClassifierCV(np.logspace(-2, 4, 7))
        helm = elmcore.HELMClassifier(n_hidden=4000, scaling="common", random_state=0)
        return {
            "Linear": self.fit_and_score(linear, False),
            "DPELM 400": at("DPELM", 400),
            "ELM 400": at("ELM", 400),
            "ELM 1500": at("ELM", 1500),
            "SDAE, linear": self.fit_and_score(linear, True),
            "SDAE-DPELM 400": self.scores(self.whole),
            "SDAE-ELM 400": at("SDAE-ELM", 400),
            "SDAE-ELM 1500": at("SDAE-ELM", 1500),
            "H-ELM 4000": self.fit_and_score(helm, False),
        }


def print_table(title: str, rows: dict[str, dict[str, float]]) -> None:
    noises = list(rows["Linear"])
    print(f"\n| {title} |", *(f"{noise} |" for noise in noises))
    print("|---" * (1 + len(noises)) + "|")
    for model, scores in rows.items():
        print(f"| {model} |", *(f"{scores[noise]:.2f} |" for noise in noises), flush=True)


def plot(by_training: dict[str, Curves]) -> None:
    figure, grid = plt.subplots(2, 4, figsize=(12, 6), sharex=True, sharey=True, layout="tight")
    for row, (training, curves) in zip(grid, by_training.items(), strict=True):
        for axes, noise in zip(row, PLOTTED, strict=True):
            for model, marker in zip(MODELS, "os^D", strict=True):
                axes.semilogx(NODES, curves[noise][model], marker=marker, ms=4, label=model)
            axes.set(title=f"Noise: {noise}", ylim=(60, 100))
            axes.set_xticks([10, 100, 400, 1500], ["10", "100", "400", "1500"])
            axes.grid(alpha=0.3)
        row[0].set_ylabel(f"{training}\nTest accuracy, %")
    figure.supxlabel("Hidden nodes of the head")
    grid[0, 0].legend(loc="lower right")
    FIGURES.mkdir(exist_ok=True)
    figure.savefig(FIGURES / "noise.png", dpi=90)


def main() -> None:
    elmcore.show_config()
    data = datasets.load("mnist")
    trial = Trial(data, "none", list(NOISES))
    clean_curves = trial.curves()
    clean = trial.table(clean_curves)
    print_table("Clean training", clean)

    noisy_curves = {"none": clean_curves["none"]}
    noisy: dict[str, dict[str, float]] = {model: {} for model in clean}
    for noise in PLOTTED[1:]:
        trial = Trial(data, noise, [noise])
        noisy_curves |= trial.curves()
        for model, scores in trial.table(noisy_curves).items():
            noisy[model] |= scores
    print_table("Noisy training", noisy)
    plot({"Clean training": clean_curves, "Noisy training": noisy_curves})

    print()
    ours = clean["SDAE-DPELM 400"]
    worst = min(ours[f"Gaussian {variance}"] for variance in VARIANCES)
    report("Points lost to Gaussian noise", ours["none"] - worst, "at most", 2)
    report("Points lost to salt and pepper", ours["none"] - ours[PLOTTED[2]], "at most", 3)


if __name__ == "__main__":
    main()
