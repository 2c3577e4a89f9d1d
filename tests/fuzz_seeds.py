"""Write tiny model files into a folder, for the fuzzer to start from."""

import shutil
import sys
from pathlib import Path

from sklearn.base import clone

import elmcore
from models import UNFITTED, entries_of, file_of
from support import problem

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
for number, unfitted in enumerate(UNFITTED.values()):
    model, path = clone(unfitted), folder / f"{number}.elm"
    for name in model.get_params():
        if name.endswith(("n_hidden", "layers")):
            model.set_params(**{name: 3 if name.endswith("n_hidden") else (2,)})
    X, y = problem(model, rows=12 if "Kernel" in repr(model) else 120)
    elmcore.save(model.fit(X.astype("f4" if number % 2 else "f8"), y), path)
    entries = entries_of(path.read_bytes()).items()
    read_by_cpp = {
        name: entry for name, entry in entries if not name.startswith(("state", "inter"))
    }
    path.write_bytes(file_of(read_by_cpp))
for kept in (Path(__file__).parent / "saved").rglob("*.elm"):  # of every format version
    shutil.copy(kept, folder / f"{kept.parent.name}-{kept.name}")
