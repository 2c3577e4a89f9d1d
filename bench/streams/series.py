"""RandomConvolutions with a readout, beside aeon's MiniRocket and MultiRocket with theirs."""

import argparse
import sys

import numpy as np

import datasets
import elmcore
import races


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True, help="an interpreter that has aeon")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    elmcore.show_config()
    names = sorted(path.stem for path in datasets.path("series").glob("*.npz"))
    found = {}
    for who in ("elmcore", "MiniRocket", "MultiRocket"):
        python = sys.executable if who == "elmcore" else arguments.peer_python
        job = who, arguments.seeds, arguments.threads, *names
        found[who] = np.array(races.start(python, "series_contestant.py", *job)["sets"])
    print(f"\n| Set | {' | '.join(found)} |\n" + "|---" * 4 + "|")
    for place, name in enumerate([*names, "**Mean**"]):
        rows = [np.vstack([each, each.mean(axis=0)])[place] for each in found.values()]
        print(f"| {name} |", " | ".join(f"{score:.1f}%, {time:.3f} s" for score, time in rows), "|")
    ratios = found["MiniRocket"][:, 1] / found["elmcore"][:, 1]
    print(
        f"\nMiniRocket's time over ours: {np.exp(np.log(ratios).mean()):.2f} in the geometric "
        f"mean, from {ratios.min():.2f} to {ratios.max():.2f}"
    )


if __name__ == "__main__":
    main()
