"""The C library drives the stream that Python does, and may have its slow work wait."""

import ctypes as c
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import elmcore
from c_library import BAD_ARGUMENT, OK, Library, matrix, options
from elmcore import OSELMClassifier, OSELMRegressor
from support import last_hidden_layer, output

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


class Learner:
    def __init__(self, path=None, **given):
        self.lib, self.outputs = Library(), given.get("classes") or 1
        source = ("learner_load", bytes(path)) if path else ("learner_new", 4, 1, options(**given))
        self.handle = self.lib.new(*source)

    def __getattr__(self, name):
        return lambda *arguments: getattr(self.lib, f"learner_{name}")(self.handle, *arguments)

    def feed(self, X, y, step, weights=None):
        for rows in np.split(np.arange(len(X)), range(step, len(X), step)):
            own = None if weights is None else weights[rows]
            assert self.update(matrix(X[rows]), matrix(y[rows]), own) == OK, self.lib.last_error()
        return self

    def answers(self, X, frozen=True):
        found = np.empty((len(X), self.outputs))
        if frozen:
            predictor = self.lib.new("learner_freeze", self.handle)
            assert self.lib.scores(predictor, matrix(X), found) == OK
        else:
            assert self.scores(matrix(X), found) == OK
        return found.squeeze()

    def coverage(self, X, y):
        ends = np.empty((len(X), 2))
        assert self.intervals(matrix(X), 0.9, ends) == OK
        return np.mean((ends[:, 0] <= y) & (y <= ends[:, 1]))


def waking(rows, rest=0.01, asleep=600):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 4))
    X[:asleep] *= rest
    return X, np.sin(X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=rows) * X.any(axis=1)


def error(found, y):
    return np.sqrt(np.mean((found - y) ** 2))


@pytest.mark.parametrize("forgetting", [1, 0.995])
@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("way", ["long updates", "work", "jobs"])
def test_the_same_rows_give_the_model_that_python_has(way, classes, forgetting, path):
    X, y = waking(1700)
    y = np.digitize(y, [-0.1, 0.1]) if classes else y
    weights = np.arange(len(X)) % 3 + 1.0
    kind = OSELMClassifier if classes else OSELMRegressor
    model = kind(40, forgetting=forgetting, n_warmup=300, random_state=7).fit(X, y, weights)
    learner = Learner(classes=classes, hidden=40, forgetting=forgetting, warm_up=300, seed=7)
    assert learner.defer(int(way != "long updates")) == OK
    if way == "long updates":
        learner.feed(X, y, 100, weights)
    done = len(X) * (way == "long updates")
    while done < len(X):
        rows = slice(done, done + min(learner.rows_until_due(), 16))
        learner.feed(X[rows], y[rows], 16, weights[rows])
        done = rows.stop
        if way == "work":
            assert learner.work() == OK
        elif learner.rows_until_due() == 0:
            job = learner.lib.new("job_new", learner.handle)
            assert (learner.lib.job_run(job), learner.finish(job)) == (OK, OK)
            learner.lib.job_free(job)
    assert_allclose(learner.answers(X), output(model, X), atol=1e-6)
    assert learner.save(bytes(path)) == OK
    loaded = elmcore.load(path)
    assert (loaded.alpha_, loaded.gain_) == pytest.approx((model.alpha_, model.gain_))
    if classes:
        assert_allclose(loaded.predict_proba(X), model.predict_proba(X), atol=1e-6)
    else:
        assert_allclose(loaded.predict(X, True), model.predict(X, True), atol=1e-6)


def test_bytes_and_floats_give_features_in_float(path):
    X, y = waking(300)
    learner = Learner(hidden=30).feed(X.astype("f4"), y, 300)
    assert learner.save(bytes(path)) == OK
    model = OSELMRegressor(30, random_state=0).fit(X.astype("f4"), y)
    assert_allclose(elmcore.load(path).predict(X), model.predict(X), atol=1e-9)


@pytest.mark.parametrize("forgetting", [1, 0.999])
def test_rows_that_come_during_a_job_are_not_lost(forgetting, path):
    X, y = waking(900, rest=1)
    learner = Learner(hidden=40, forgetting=forgetting, warm_up=500)
    assert learner.defer(1) == OK
    learner.feed(X[:500], y[:500], 1)
    assert learner.scores(matrix(X), np.empty(len(X))) == BAD_ARGUMENT
    job = learner.lib.new("job_new", learner.handle)
    assert learner.finish(job) == BAD_ARGUMENT
    learner.feed(X[500:700], y[500:700], 1)
    assert learner.lib.job_run(job) == OK
    assert Learner().finish(job) == BAD_ARGUMENT
    assert learner.finish(job) == OK
    assert learner.rows_until_due() == 50
    assert learner.feed(X[700:], y[700:], 1).save(bytes(path)) == OK
    model = elmcore.load(path)
    hidden, faded = np.c_[np.ones(900), last_hidden_layer(model, X)], forgetting ** np.r_[899:-1:-1]
    gram = hidden.T * faded @ hidden + np.diag([0] + [model.alpha_] * 40)
    assert_allclose(
        model.predict(X), hidden @ np.linalg.solve(gram, hidden.T * faded @ y), atol=1e-6
    )


def test_a_job_that_the_learner_has_overtaken_changes_nothing():
    X, y = waking(400, rest=1)
    learner = Learner(hidden=30)
    assert learner.defer(1) == OK
    job = learner.feed(X[:3], y[:3], 1).lib.new("job_new", learner.handle)
    expected = learner.feed(X[3:], y[3:], 1).answers(X)
    assert (learner.lib.job_run(job), learner.finish(job)) == (OK, OK)
    assert_allclose(learner.answers(X, frozen=False), expected, atol=1e-9)


@pytest.mark.parametrize("deferred", [0, 1])
def test_a_program_that_never_asks_gets_a_right_model_by_freezing(deferred):
    X, y = waking(6000, asleep=1500)
    learner = Learner(hidden=60)
    assert learner.defer(deferred) == OK
    assert error(learner.feed(X[:5000], y[:5000], 1).answers(X[5000:]), y[5000:]) < 0.13
    assert learner.coverage(X[5000:], y[5000:]) > 0.8


@pytest.mark.parametrize(("early", "late"), [(1, 0.2), (0.2, 1)])
def test_freezing_keeps_the_coverage(early, late):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 4))
    y = X[:, 0] + rng.normal(size=len(X)) * np.where(np.arange(len(X)) < 1500, early, late)
    learner = Learner(hidden=60, forgetting=0.999).feed(X[:7000], y[:7000], 1)
    assert learner.freeze(c.byref(c.c_void_p())) == OK
    assert learner.coverage(X[7000:], y[7000:]) > 0.85
    assert learner.coverage(X[7000:], y[7000:] + 2.5 * late) < 0.5  # so they are not much too wide


def test_intervals_recover_from_an_idle_start_without_slow_work():
    X, y = waking(7000, rest=0, asleep=1000)
    learner = Learner(hidden=60, forgetting=0.999).feed(X[:5000], y[:5000], 10)
    assert learner.coverage(X[5000:], y[5000:]) > 0.8


def test_a_pipeline_with_gaps_takes_new_features_in_c(path):
    X, y = waking(2500)
    X[::7, 2] = np.nan
    head = OSELMRegressor(40, n_warmup=300, random_state=0)
    model = make_pipeline(StandardScaler(), head).fit(X[:400], y[:400])
    elmcore.save(model, path, keep_rows=True)
    learner = Learner(path).feed(X[400:410], y[400:410], 1).feed(X[410:], y[410:], 50)
    head.partial_fit(model[0].transform(X[400:]), y[400:])
    assert learner.save(bytes(path)) == OK
    loaded = elmcore.load(path)
    for found in (learner.answers(X, frozen=False), loaded.predict(X)):
        assert_allclose(found, model.predict(X), atol=1e-6)
    assert_allclose(loaded[1].feature_importances_, head.feature_importances_, atol=0.1)
