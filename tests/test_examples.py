"""The pages of the manual, and the programs in examples/."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor
from sklearn.datasets import load_digits

from support import ROOT, code_of, in_child, run_example

DIGITS = load_digits()


def run_page(page, folder):
    os.chdir(folder)
    os.environ["MPLBACKEND"] = "agg"
    printed = []
    exec(code_of(page, "python"), {"print": lambda *values: printed.append(values)})
    get_reusable_executor().shutdown()  # or this process waits for idle workers to time out
    return len(printed)


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
        if code_of(page, "python")
    ],
    ids=lambda page: page.stem,
)
def test_pages(page, tmp_path):
    assert in_child(run_page, page, tmp_path) > 0


@pytest.mark.parametrize(
    "arrays",
    [
        None,
        {"X": DIGITS.data, "y": DIGITS.target.astype(str)},
        {
            "x_train": DIGITS.images[::2],
            "y_train": DIGITS.target[::2, None],
            "x_test": DIGITS.images[1::2],
            "y_test": DIGITS.target[1::2, None],
        },
    ],
    ids=["digits", "unsplit", "images"],
)
def test_train(arrays, tmp_path, capsys):
    if arrays:
        np.savez(tmp_path / "data.npz", **arrays)
    run_example("train", *[tmp_path / "data.npz"] * bool(arrays))
    assert float(re.search(r"accuracy: ([\d.]+)%", capsys.readouterr().out)[1]) > 97


@pytest.mark.slow
def test_fit_on_dask(tmp_path):
    frame = load_digits(as_frame=True).frame
    frame.assign(target=frame.target.astype(str)).to_parquet(tmp_path / "digits.parquet")
    command = [sys.executable, ROOT / "examples" / "fit_on_dask.py", tmp_path / "digits.parquet"]
    done = subprocess.run([*command, "target"], capture_output=True, text=True, timeout=120)
    assert float(re.search(r"accuracy: ([\d.]+)%", done.stdout)[1]) > 95


def test_committees(capsys):
    run_example("committees")
    alone, bagged, voted = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out))
    assert min(bagged, voted) > alone > 93


def test_train_explains_a_bad_file(tmp_path, capsys):
    np.savez(tmp_path / "other.npz", pictures=DIGITS.data)
    np.save(tmp_path / "single.npy", DIGITS.data)
    (tmp_path / "text.npz").write_text("1,2,3")
    for name, message in [
        ("other.npz", "holds pictures"),
        ("single.npy", "not an .npz"),
        ("text.npz", "not an .npz"),
        ("absent.npz", "No such file"),
    ]:
        with pytest.raises(SystemExit):
            run_example("train", tmp_path / name)
        assert message in capsys.readouterr().err


def test_deblur(capsys):
    run_example("deblur")
    before, after = map(float, re.findall(r"([\d.]+) dB", capsys.readouterr().out))
    assert after > before + 3
