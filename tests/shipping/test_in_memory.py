"""Model files that never touch a disk, and what a learner tells of its table."""

import ctypes as c
import gzip
import io
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import elmcore
from c_library import BAD_ARGUMENT, BAD_FILE, OK, Library, matrix

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

rng = np.random.default_rng(0)
X = pd.DataFrame({"size": rng.normal(size=200), "kind": rng.choice(["a", "b", "c"], 200)})
y = np.where(X["size"] + (X["kind"] == "b") > 0, "yes", "no")


@pytest.fixture(scope="module")
def model():
    return elmcore.OSELMClassifier(20, n_warmup=50, random_state=0).fit(X, y)


def bytes_of(model):
    elmcore.save(model, file := io.BytesIO())
    return file.getvalue()


def test_a_file_object_gets_and_gives_what_a_path_does(model, path):
    elmcore.save(model, path)
    assert bytes_of(model) == path.read_bytes()
    for saved in model, elmcore.freeze(model):
        with gzip.open(path, "wb") as file:
            elmcore.save(saved, file)
        for load in elmcore.load, elmcore.Predictor.load:
            with gzip.open(path) as file:
                assert_array_equal(load(file).predict(X), model.predict(X))


def test_a_file_that_takes_little_at_a_time_gets_all(model):
    class Sipping(io.BytesIO):
        def write(self, data):
            return super().write(data[:1000])

    elmcore.save(model, file := Sipping())
    assert file.getvalue() == bytes_of(model)


def test_text_files_and_damaged_ones_are_refused(model):
    with pytest.raises(TypeError, match="binary mode"):
        elmcore.save(model, io.StringIO())
    with pytest.raises(TypeError, match="binary mode"):
        elmcore.load(io.StringIO())
    with pytest.raises(ValueError, match="model file"):
        elmcore.load(io.BytesIO(bytes_of(model)[:-5]))


@linux
def test_a_learner_reads_raw_rows_and_lives_in_memory(model):
    lib, stored = Library(), bytes_of(model)
    assert lib.learner_from_memory(stored, 99, c.byref(c.c_void_p())) == BAD_FILE
    learner = lib.new("learner_from_memory", stored, len(stored))
    assert (lib.learner_label(learner, 1), lib.learner_feature_name(learner, 1)) == (
        b"yes",
        b"kind",
    )
    row, bad, cells = np.empty((1, 2)), c.c_int64(), c.c_char_p * 2
    assert lib.learner_read_row(learner, cells(b"big", b"b"), 2, row, c.byref(bad)) == BAD_ARGUMENT
    assert bad.value == 0
    assert lib.learner_read_row(learner, cells(b"-0.5", b"b"), 2, row, None) == OK
    assert lib.learner_update(learner, matrix(row), matrix(np.zeros(1)), None) == OK
    expected = elmcore.load(io.BytesIO(stored))
    expected.partial_fit(pd.DataFrame({"size": [-0.5], "kind": ["b"]}), ["no"])

    predictor = lib.new("learner_freeze", learner)
    for write, given in (
        (lib.learner_to_memory, (learner, 0)),
        (lib.predictor_to_memory, [predictor]),
    ):
        size = c.c_size_t()
        assert write(*given, None, c.byref(size)) == OK
        file, short = np.zeros(size.value, np.uint8), c.c_size_t(size.value - 1)
        assert write(*given, file, c.byref(short)) == BAD_ARGUMENT
        assert (short.value, file.any()) == (size.value, False)
        assert write(*given, file, c.byref(size)) == OK
        found = elmcore.load(io.BytesIO(file.tobytes())).predict_proba(X)
        assert_allclose(found, expected.predict_proba(X), atol=1e-4)


@linux
def test_several_labels_a_row_have_probabilities_in_c():
    lib, rows = Library(), rng.normal(size=(200, 3))
    model = elmcore.OSELMClassifier(20, random_state=0).fit(rows, rows > 0)
    stored, found = bytes_of(model), np.empty((2, 200, 3))
    predictor = lib.new("predictor_from_memory", stored, len(stored))
    learner = lib.new("learner_from_memory", stored, len(stored))
    assert lib.probabilities(predictor, matrix(rows), found[0]) == OK
    assert lib.learner_probabilities(learner, matrix(rows), found[1]) == OK
    assert_allclose(found, [model.predict_proba(rows)] * 2, atol=1e-7)
    stored = bytes_of(elmcore.OSELMRegressor(20).fit(rows, rows))
    regressor = lib.new("predictor_from_memory", stored, len(stored))
    assert lib.probabilities(regressor, matrix(rows), found[0]) == BAD_ARGUMENT
