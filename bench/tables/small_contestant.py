"""Compiles a LightGBM model with lleaves, and prints its µs a row: in a batch, and alone."""

import sys
import timeit

import lleaves
import numpy as np

model, rows = lleaves.Model(sys.argv[1]), np.load(sys.argv[2])
model.compile()
alone = rows[:200, None]
batch = min(timeit.repeat(lambda: model.predict(rows, n_jobs=1), number=1, repeat=7))
single = min(timeit.repeat(lambda: [model.predict(x, n_jobs=1) for x in alone], number=1, repeat=7))
print(1e6 * batch / len(rows), 1e6 * single / len(alone))
