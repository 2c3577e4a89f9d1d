"""The tracker beside OpenCV's MIL, KCF and CSRT, on three sequences of OTB."""

import argparse
import sys

import numpy as np

import elmcore
import races

SEQUENCES = ("David", "Crossing", "DragonBaby")
TRACKERS = ("elmcore", "MIL", "KCF", "KCF, no threshold", "CSRT")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer-python", default=sys.executable, help="has OpenCV's contrib modules"
    )
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    elmcore.show_config()
    runs = np.empty((arguments.seeds, len(SEQUENCES), len(TRACKERS), 4))
    for seed, sequence, tracker in np.ndindex(runs.shape[:3]):
        python = arguments.peer_python if tracker else sys.executable
        run = races.start(
            python, "tracking_contestant.py", TRACKERS[tracker], SEQUENCES[sequence], seed
        )
        runs[seed, sequence, tracker] = run["figures"]
    means = runs.mean(axis=(0, 1))
    print("\n| Sequence | Tracker | Centre error | Precision | Overlap | Frames a second |")
    print("|---" * 6 + "|")
    for name, table in zip((*SEQUENCES, "**mean**"), (*runs.mean(axis=0), means), strict=True):
        for title, (error, precision, overlap, rate) in zip(TRACKERS, table, strict=True):
            print(
                f"| {name} | {title} | {error:.1f} | {precision:.2f} | {overlap:.2f} | {rate:.0f} |"
            )
    print(f"\nelmcore's precision, a row for each seed:\n{runs[:, :, 0, 1].round(2)}")
    races.report("Precision on David", runs[:, 0, 0, 1].mean(), "at least", 0.9)
    races.report(
        "Precision over the best of MIL and KCF", means[0, 1] - means[1:4, 1].max(), "at least", 0
    )
    ratios = np.median(runs[:, :, 0, 3] / runs[:, :, -1, 3], axis=0)
    print(f"Speed over CSRT on each sequence: {ratios.round(1)}")
    races.report("Mean rate over CSRT's", means[0, 3] / means[-1, 3], "at least", 3)


if __name__ == "__main__":
    main()
