"""Write what each fuzzer starts from: tiny model files, and cells in every kind of spelling."""

import shutil
import sys
from pathlib import Path

from sklearn.base import clone

import elmcore
from models import UNFITTED, entries_of, file_of
from support import problem

CELLS = {
    (): [
        "-1,200.50",
        "1e-7",
        "(12)",
        "1 234\u2019567",
        "\uff11\uff12",
        "−.5",
        "3-",
        "inf",
        "yes",
        "#DIV/0!",
    ],
    ("decimal comma", "€#=1", "#kg=1e3", "optional"): ["-€1.200,50", "12,34,567 KG"],
    ("clock", "strays"): ["9:30:15.25 p.m.", "-3 days, +10:00:00"],
    ("day first", "as written"): ["31.12.99 at 24:00", "Mon, 3rd March 2021 09:30 GMT+0130"],
    ("month first",): ["Feb 29, 2020 12 am", "02/2021"],
    ("year first",): ["2021-03-04T05:06:07.5-01:00"],
    ("é", "SS", "7"): ["É\xa0ß", "-007.50"],
}

folder = Path(sys.argv[1]) / "cells"
folder.mkdir(parents=True, exist_ok=True)
cells = ["\0".join([text, *words]) for words, texts in CELLS.items() for text in texts]
for number, cell in enumerate(cells):
    (folder / str(number)).write_text(cell, "utf-8")

folder = folder.with_name("model_file")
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
