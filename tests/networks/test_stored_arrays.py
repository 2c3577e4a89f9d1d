"""Arrays on disk are read block by block, and give the model that memory gives."""

import pickle
import sys

import h5py
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal

from elmcore import ELMClassifier, ELMRegressor, HELMClassifier, HELMRegressor
from elmcore._data import blocks
from elmcore._estimators import chunks
from support import ESTIMATORS, OSELMS, output, problem, run_python, small, strict


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(blocks, "PAGE_ROWS", 200)
    monkeypatch.setattr(chunks, "PAGE_ROWS", 1000)


@pytest.fixture(params=["memmap", "hdf5", "hdf5-gzip", "zarr"])
def store(request, tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file:

        def stored(name, array):
            chunks = (37, *(2,) * (array.ndim - 1))
            if request.param == "memmap":
                np.save(tmp_path / name, array)
                return np.load(tmp_path / f"{name}.npy", mmap_mode="r")
            if request.param == "zarr":
                return zarr.create_array(
                    tmp_path / name, data=array, chunks=(150, *array.shape[1:])
                )
            packing = {"chunks": chunks, "compression": "gzip"} if "gzip" in request.param else {}
            return file.create_dataset(name, data=array, **packing)

        yield stored


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_estimator(kind, store):
    X, y = problem(kind(), rows=500)
    weights = np.arange(500) % 3
    stored = store("X", X)
    model = small(kind).fit(stored, store("y", y), store("weights", weights))
    assert_array_equal(output(model, stored), output(small(kind).fit(X, y, weights), X))


@pytest.mark.parametrize("dtype", ["?", "u1", "f2", ">f4", "u4"])
def test_dtypes_and_receptive_fields(store, dtype):
    X, y = problem(HELMClassifier(), rows=500)
    X = (X > 50 if dtype == "?" else X).astype(dtype)
    model = small(HELMClassifier, receptive_field=2)
    expected = model.fit(X, y).decision_function(X)
    assert_array_equal(model.fit(store("X", X), y).decision_function(X), expected)


def test_more_nodes_than_rows_and_several_targets(store):
    X, y = problem(HELMRegressor(), rows=450)
    y = np.c_[y, -y, X[:, 0]]
    model = small(HELMRegressor, n_hidden=500)
    expected = model.fit(X, y).predict(X)
    assert_array_equal(model.fit(store("X", X), store("y", y)).predict(X), expected)


@pytest.mark.parametrize("dtype", ["U3", "S3", object])
def test_long_columns_of_sorted_labels(dtype):
    X, y = problem(ELMClassifier(), rows=1500)
    X, y = X[np.argsort(-y)], y[np.argsort(-y)]
    names = np.array(["ant", "bee", "cat"], dtype)
    found = small(ELMClassifier).fit(X, names[y]).predict(X)
    assert_array_equal(found, names[small(ELMClassifier).fit(X, y.tolist()).predict(X)])


@pytest.mark.parametrize("kind", OSELMS)
def test_stored_chunks(kind, store):
    X, y = problem(kind(), rows=1500)
    model = small(kind).partial_fit(X[:3], y[:3]).partial_fit(store("X", X[3:]), store("y", y[3:]))
    assert_allclose(output(model, X), output(small(kind).fit(X, y), X), atol=1e-8)


@pytest.mark.parametrize("kind", [ELMClassifier, ELMRegressor])
def test_bad_stored_input(kind, store):
    X, y = problem(kind(), rows=500)
    model = strict(kind).fit(X, y)
    before = pickle.dumps(model)
    hole = np.arange(500) == 444
    for number, (features, targets, message) in enumerate(
        [
            (np.where(hole[:, None], np.nan, X), y, "X contains NaN at row 444, column 0"),
            (X, np.where(hole, np.nan, y), "y contains NaN"),
            (X, y[:-1], "inconsistent numbers of samples: 500 and 499"),
            (X[:, 0], y, "2D array"),
            (X.astype(complex), y, "Complex"),
        ]
    ):
        with pytest.raises(ValueError, match=message):
            model.fit(store(f"X{number}", features), store(f"y{number}", targets))
        assert pickle.dumps(model) == before


class Failing:
    """A stored array whose reads go wrong after a while."""

    chunks = None

    def __init__(self, array, reads, fault):
        self.array, self.reads, self.fault = array, reads, fault
        self.shape, self.dtype = array.shape, array.dtype

    def __getitem__(self, rows):
        self.reads -= 1
        return self.array[rows] if self.reads >= 0 else self.fault(self.array[rows])


def lost_disk(rows):
    raise OSError("the disk is gone")


@pytest.mark.parametrize("reads", [1, 150, 420, 650])
@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (lost_disk, OSError, "disk is gone"),
        (lambda rows: rows[:0], ValueError, "changed its shape"),
    ],
)
def test_a_file_that_fails_midway(reads, fault, error, message):
    X, y = problem(ELMRegressor(), rows=20_000)
    with pytest.raises(error, match=message):
        small(ELMRegressor).fit(Failing(X, reads, fault), y)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.parametrize("kind", ["ELMClassifier(40)", "HELMClassifier((8, 8), 40)"])
@pytest.mark.slow
def test_no_whole_copy_is_made(kind, tmp_path):
    rows, block = 3_000_000, np.random.default_rng(0).integers(0, 256, (100_000, 64), "u1")
    with h5py.File(tmp_path / "data.h5", "w") as file:
        X, y = file.create_dataset("X", (rows, 64), "f2"), file.create_dataset("y", (rows,), "i8")
        for start in range(0, rows, len(block)):
            X[start : start + len(block)] = block.astype("f2")
            y[start : start + len(block)] = block[:, 0] > 99
    code = f"""
        import re, h5py, elmcore
        def peak():
            return int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
        model, file = elmcore.{kind}, h5py.File({str(tmp_path / "data.h5")!r})
        before = peak()
        model.fit(file["X"], file["y"])
        print((peak() - before) / file["X"].nbytes)
    """
    assert float(run_python(code)) < 0.2
    (tmp_path / "data.h5").unlink()
