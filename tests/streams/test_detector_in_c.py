"""A OneClassELM learns in the C library."""

import ctypes as c
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import elmcore
from c_library import BAD_ARGUMENT, OK, Library, matrix, options
from elmcore import OneClassELM

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

X = np.random.default_rng(0).normal(size=(6000, 4)) * [1, 10, 100, 1] + 5


def scores(lib, learner, rows):
    live, frozen = np.empty((2, len(rows)))
    assert lib.scores(lib.new("learner_freeze", learner), matrix(rows), frozen) == OK
    assert lib.learner_scores(learner, matrix(rows), live) == OK
    assert_allclose(live, frozen, atol=1e-9)
    return live


def test_a_new_detector_is_the_one_that_python_has(path):
    lib, model = Library(), OneClassELM(60, contamination=0.2, random_state=3)
    learner = lib.new("detector_new", 4, 0.2, options(hidden=60, seed=3))
    for rows in np.split(X[:1500], 15):
        model.partial_fit(rows)
        assert lib.learner_update(learner, matrix(rows), None, None) == OK
    assert_allclose(scores(lib, learner, X), model.decision_function(X), atol=1e-9)
    assert [lib.learner_label(learner, i) for i in range(3)] == [b"-1", b"1", None]
    assert lib.learner_probabilities(learner, matrix(X), np.empty((len(X), 2))) == BAD_ARGUMENT
    assert lib.learner_update(learner, matrix(X), matrix(X[:, 0]), None) == BAD_ARGUMENT
    assert lib.learner_save_with_rows(learner, bytes(path)) == OK
    assert_array_equal(elmcore.Predictor.load(path).predict(X), model.predict(X))
    loaded = elmcore.load(path).partial_fit(X[1500:2000])
    assert loaded.contamination == 0.2
    model.partial_fit(X[1500:2000])
    assert_allclose(loaded.decision_function(X), model.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("forgetting", [1, 0.999])
@pytest.mark.parametrize("keep_rows", [False, True])
def test_a_saved_detector_goes_on_row_by_row_and_keeps_its_share(keep_rows, forgetting, path):
    lib, head = Library(), OneClassELM(60, contamination=0.1, forgetting=forgetting, random_state=0)
    model = make_pipeline(StandardScaler(), head).fit(X[:1000])
    elmcore.save(model, path, keep_rows)
    learner = lib.new("learner_load", bytes(path))
    assert_allclose(scores(lib, learner, X), model.decision_function(X), atol=1e-9)
    normal = np.empty((len(X), 1), np.int64)
    for row, verdict in zip(X[1000:, None], normal[1000:], strict=True):
        assert lib.learner_classify(learner, matrix(row), verdict) == OK
        assert lib.learner_update(learner, matrix(row), None, None) == OK
    assert normal[1000:].mean() == pytest.approx(0.9, abs=0.02)
    assert lib.learner_save(learner, bytes(path)) == OK
    loaded = elmcore.load(path)
    assert loaded[-1].offset_ > 0.9 * head.offset_ or forgetting < 1
    assert_allclose(loaded.decision_function(X), elmcore.Predictor.load(path).scores(X), atol=1e-9)
    assert np.mean(loaded.predict(X) < 0) == pytest.approx(0.1, abs=0.04)
    assert_array_equal(loaded.predict(X[:9] + np.array([8, 0, 0, 0])), -1)


def test_a_threshold_that_was_moved_survives_a_file(path):
    model = OneClassELM(30, random_state=0).fit(X[:200])
    model.offset_ *= 2
    elmcore.save(model, path)
    assert elmcore.load(path).offset_ == model.offset_


@pytest.mark.parametrize("share", [-0.1, 0.6, np.nan])
def test_a_share_out_of_range_is_refused(share):
    lib = Library()
    assert lib.detector_new(4, share, None, c.byref(c.c_void_p())) == BAD_ARGUMENT
    assert b"contamination" in lib.last_error()
