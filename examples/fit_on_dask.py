"""Fit an H-ELM on a Dask cluster, and predict lazily. Needs the extra: pip install ".[dask]"

python examples/fit_on_dask.py                       on made-up rows, in local processes
python examples/fit_on_dask.py TABLE.parquet LABEL   on a file or folder, to predict column LABEL
"""

import argparse
import time
from typing import Any

import dask.array as da
import dask.dataframe as dd
from dask.distributed import Client

from elmcore import HELMClassifier


def made_up_table() -> Any:
    points = da.random.default_rng(0).normal(size=(200_000, 6), chunks=(25_000, 6))
    table = dd.from_dask_array(points, columns=list("abcdef"))
    return table.assign(inside=table.a**2 + table.b**2 < 1.4)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("table", nargs="?")
    parser.add_argument("label", nargs="?", default="inside")
    parser.add_argument("--scheduler", help="the address of a running cluster")
    arguments = parser.parse_args()

    with Client(arguments.scheduler):
        table = dd.read_parquet(arguments.table) if arguments.table else made_up_table()
        if arguments.label not in table.columns:
            parser.error(f"name the label's column, one of: {', '.join(table.columns)}")
        # A fit passes over the rows about ten times, so keep them on the workers if they fit.
        train, test = (part.persist() for part in table.random_split([0.8, 0.2], random_state=0))

        start = time.perf_counter()
        model = HELMClassifier(n_hidden=500, random_state=0)
        model.fit(train.drop(columns=arguments.label), train[arguments.label])
        print(f"fitted {train.npartitions} partitions in {time.perf_counter() - start:.1f} s")

        predicted: Any = model.predict(test.drop(columns=arguments.label))  # a Dask array
        right = predicted.compute() == test[arguments.label].compute()
        print(f"test accuracy: {right.mean():.2%}")


if __name__ == "__main__":
    main()
