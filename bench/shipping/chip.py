"""Headers on an emulated Cortex-M4: a detector that learns in 16 KB, and weights in fewer bits.

A detector learns the normal rows of one half of a set, and scores a quarter: the test rows, or with
--validation the other quarter. Python fits the first 100 rows, and the chip learns the rest.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

import cortex_m4
import datasets
import elmcore
from cortex_m4 import stated

SEEDS, INPUTS, NODES, FIRST_ROWS, MOST_ROWS = 3, 16, 80, 100, 1500
ANOMALIES = "arrhythmia", "ionosphere", "letter", "mnist", "optdigits", "satimage-2", "wbc"
TABLES = "dna", "letter", "satimage", "usps", "vowel"


def split(name: str, seed: int, validation: bool) -> tuple[NDArray[Any], ...]:
    """Sixteen of the columns that vary, drawn at random."""
    data, random = datasets.load(f"anomaly/{name}"), np.random.default_rng([seed, len(name)])
    order = random.permutation(len(data["y"]))
    first, rest = order[: len(order) // 2], order[len(order) // 2 :][int(not validation) :: 2]
    normal = data["x"][first[data["y"][first] == 0][:MOST_ROWS]]
    columns = random.choice(np.flatnonzero(normal.std(axis=0) > 0), INPUTS, replace=False)
    return normal[:, columns], data["x"][rest][:, columns], data["y"][rest]


def detect(folder: Path, name: str, seed: int, validation: bool) -> list[Any]:
    normal, x, y = split(name, seed, validation)
    default = elmcore.OneClassELM(random_state=seed).fit(normal)
    small = elmcore.OneClassELM(NODES, random_state=seed).fit(normal[:FIRST_ROWS])
    header, later = elmcore.to_c(small, learn=True), normal[FIRST_ROWS:]
    run = cortex_m4.run(folder, header, np.vstack([later, x]), np.zeros(len(later)))
    return [
        100 * roc_auc_score(y, -default.score_samples(x)),
        100 * roc_auc_score(y, -run.scores[:, 0]),
        100 * np.mean(run.scores[y == 0] < 0),
        stated(header, "RAM") + run.stack,
        run.flash,
        run.instructions[: len(later)].max(),
        run.instructions[len(later) :].max(),
    ]


def detectors(folder: Path, validation: bool) -> Iterator[str]:
    yield "| Set | Default's AUC | Chip's AUC | False alarms, % |\n|---|---|---|---|"
    found = np.array(
        [[detect(folder, name, seed, validation) for seed in range(SEEDS)] for name in ANOMALIES]
    )
    means = [*found.mean(axis=1), found.mean(axis=(0, 1))]
    for name, row in zip([*ANOMALIES, "**Mean**"], means, strict=True):
        yield f"| {name} | {row[0]:.1f} | {row[1]:.1f} | {row[2]:.1f} |"
    yield (
        "\nAt most: {:.0f} bytes of state and stack, {:.0f} of flash, {:.0f} instructions for an "
        "update and {:.0f} for a score.\n".format(*found.max(axis=(0, 1))[3:])
    )


def roundings(folder: Path) -> Iterator[str]:
    yield "| Set | float32 | 16 bits | 8 bits |\n|---|---|---|---|"
    for name in TABLES:
        data = datasets.load(f"tabular/{name}")
        x, new, truth = data["x_train"][:3000], data["x_test"][:500], data["y_test"][:500]
        model = elmcore.ELMClassifier(200, dtype="float64", random_state=0)
        model.fit(x, data["y_train"][:3000])
        cells = []
        for bits in (None, 16, 8):
            try:
                header = elmcore.to_c(model, dtype="float32", bits=bits, X=x)
            except ValueError:
                cells.append("refused")
                continue
            labels = model.classes_[cortex_m4.run(folder, header, new).results]
            cells.append(
                f"{np.mean(labels == truth):.1%} in {stated(header, 'FLASH') / 1e3:.0f} KB"
            )
        yield f"| {name} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validation", action="store_true")
    validation = parser.parse_args().validation
    if cortex_m4.MISSING:
        raise SystemExit(f"this needs {' and '.join(cortex_m4.MISSING)}")
    with tempfile.TemporaryDirectory() as folder:
        print(*detectors(Path(folder), validation), *roundings(Path(folder)), sep="\n")


if __name__ == "__main__":
    main()
