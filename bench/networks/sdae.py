"""SDAE-DPELM's accuracy and memory on MNIST."""

import argparse
import sys

import elmcore
from races import accuracy, fit_on_mnist, memory, report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    elmcore.show_config()
    fits = [fit_on_mnist(sys.executable, "SDAEDPELMClassifier", 400, seed) for seed in seeds]
    report("SDAE-DPELM accuracy, %", accuracy(fits), "at least", 96.5)
    report("SDAE-DPELM peak memory, GiB", memory(fits), "at most", 1.0)


if __name__ == "__main__":
    main()
