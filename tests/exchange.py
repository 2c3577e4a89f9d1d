"""`write FOLDER` saves a model of every kind with its answers. `check FOLDER`, on another system,
loads them and compares.
"""

import sys
from pathlib import Path

import numpy as np

import elmcore
from models import NAMES, assert_close, fitted
from support import output

action, folder = sys.argv[1], Path(sys.argv[2])
folder.mkdir(exist_ok=True)
for number, name in enumerate(NAMES):
    path, dtype = folder / f"modèle {number}.elm", "f4" if number % 2 else "f8"
    if action == "write":
        model, X = fitted(name, dtype)
        elmcore.save(model, path)
        np.savez(path.with_suffix(".npz"), X=X, answers=output(model, X))
        continue
    with np.load(path.with_suffix(".npz")) as kept:
        model = elmcore.load(path)
        for found in output(model, kept["X"]), elmcore.Predictor.load(path).scores(kept["X"]):
            assert_close(found, kept["answers"], dtype, model=model)
print(f"{action}: {len(NAMES)} files")
