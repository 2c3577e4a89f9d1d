"""Streams that do not stay as they began."""

import pickle
import time
from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import is_classifier
from sklearn.datasets import make_blobs
from sklearn.linear_model import Ridge

import elmcore
from elmcore import HELMRegressor, OSELMClassifier, OSELMRegressor
from support import OSELMS, feed, last_hidden_layer, output, small


def stream(kind, start, rows=5000):
    """Its first 1000 rows are spoilt. A score of 0.9 is possible."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows + 1000, 4))
    first = slice(1000)
    X[first, 1] *= 1e-4 if start == "one quiet column" else 1
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.1 * rng.normal(size=len(X))
    if start in ("quiet", "idle", "loud"):
        factor = {"quiet": 1e-3, "idle": 0, "loud": 1e3}[start]
        X[first], y[first] = factor * X[first], factor * rng.normal(size=1000)
    elif start == "offset":
        X[first] += 500
    elif start == "unrelated":
        y[first] = rng.permutation(y[first])
    elif start == "spike in X":
        X[100, 0] = 1e7
    elif start == "spike in y":
        y[100] = 1e4
    y = y > 0 if is_classifier(kind()) else y
    return X[:rows], y[:rows], X[rows:], y[rows:]


STARTS = [
    "quiet",
    "idle",
    "loud",
    "offset",
    "one quiet column",
    "unrelated",
    "spike in X",
    "spike in y",
]


@pytest.mark.parametrize("kind", OSELMS)
@pytest.mark.parametrize("start", STARTS)
def test_a_stream_that_forgets_recovers_from_its_start(kind, start):
    X, y, *fresh = stream(kind, start, 9000)
    assert feed(small(kind, n_hidden=100, forgetting=0.998), X, y, 500).score(*fresh) > 0.9


@pytest.mark.parametrize("kind", OSELMS)
@pytest.mark.parametrize("start", ["quiet", "idle", "one quiet column", "spike in X"])
def test_a_stream_that_forgets_nothing_recovers_too(kind, start):
    X, y, *fresh = stream(kind, start)
    assert small(kind, n_hidden=100).fit(X, y).score(*fresh) > 0.85


@pytest.mark.parametrize("kind", OSELMS)
def test_recovery_depends_neither_on_the_chunks_nor_on_saving(kind, path):
    X, y, fresh, _ = stream(kind, "quiet", 3000)
    whole = small(kind, forgetting=0.999).fit(X, y)
    pieces = feed(small(kind, forgetting=0.999), X[:1100], y[:1100], 37)
    elmcore.save(pieces, path, keep_rows=True)
    pieces = feed(elmcore.load(path), X[1100:1600], y[1100:1600], 1)
    pieces = feed(pickle.loads(pickle.dumps(pieces)), X[1600:], y[1600:], 900)
    assert_allclose(output(pieces, fresh), output(whole, fresh), atol=1e-7)
    if is_classifier(whole):
        assert_allclose(pieces.predict_proba(fresh), whole.predict_proba(fresh), atol=1e-6)
    else:
        assert_allclose(pieces.predict(fresh, True), whole.predict(fresh, True), atol=1e-6)


@pytest.mark.parametrize("reports", [1, 2, 4])
def test_an_interrupted_review_changes_nothing(reports, monkeypatch):
    X, y, *_ = stream(OSELMRegressor, "quiet", 2000)
    model = small(OSELMRegressor).fit(X[:1000], y[:1000])
    before, fractions = pickle.dumps(model), []

    def interrupt(_, fraction):
        fractions.append(fraction)
        time.sleep(0.06)  # so that the next chance to report is taken
        if len(fractions) == reports or fraction == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(
        "elmcore._estimators.online.progress_bars", lambda _: nullcontext(interrupt)
    )
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X[1000:], y[1000:])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("forgetting", [0.99999, 0.9999])
def test_slight_forgetting_changes_little(forgetting):
    X = np.random.default_rng(0).normal(size=(4000, 16))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
    plain, fading = (
        1
        - OSELMRegressor(forgetting=factor, random_state=0)
        .fit(X[:3000], y[:3000])
        .score(X[3000:], y[3000:])
        for factor in (1, forgetting)
    )
    assert fading < 2 * plain


@pytest.mark.parametrize(
    "model", [small(OSELMRegressor, forgetting=0.998), small(HELMRegressor)], ids=repr
)
def test_intervals_follow_the_noise(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 3))
    y = X[:, 0] + rng.normal(size=9000) * np.where(np.arange(9000) < 1200, 0.1, 0.5)
    feed(model.fit(X[:1200], y[:1200]), X[1200:6000], y[1200:6000], 100)
    predicted, deviation = model.predict(X[6000:], return_std=True)
    assert np.mean(abs(y[6000:] - predicted) < 1.96 * deviation) == pytest.approx(0.95, abs=0.025)


def test_the_noise_is_that_of_rows_left_out_with_their_copies():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(125, 3)).repeat(2, 0), rng.normal(size=125).repeat(2)
    model = small(OSELMRegressor, n_warmup=50, alpha=0.5, gain=2).fit(X, y)
    hidden, squares = np.c_[np.ones(250), last_hidden_layer(model, X)], []
    for out in np.arange(250) // 2 == np.arange(125)[:, None]:
        error = y[out] - Ridge(0.5).fit(hidden[~out, 1:], y[~out]).predict(hidden[out, 1:])
        system = hidden[~out].T @ hidden[~out] + np.diag(np.r_[0, np.full(40, 0.5)])
        squares.append(
            error[0] ** 2 / (1 + hidden[out][0] @ np.linalg.solve(system, hidden[out][0]))
        )
    assert_allclose(model._noise, np.sqrt(np.mean(squares)))


def test_confidence_follows_classes_that_come_one_after_another():
    X, y = make_blobs(8000, 10, centers=8, cluster_std=5, random_state=0)
    order = y[:6000].argsort(kind="stable")
    model = feed(small(OSELMClassifier, n_hidden=100), X[order], y[order], 400)
    sure = model.predict_proba(X[6000:]).max(axis=1).mean()
    assert sure == pytest.approx(model.score(X[6000:], y[6000:]), abs=0.04)


def test_predictions_follow_targets_far_beyond_the_first():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    y = X[:, 0] + rng.normal(size=3000) + np.where(np.arange(3000) < 1000, 0, 100)
    model = small(OSELMRegressor, forgetting=0.99).fit(X, y)
    assert model.predict([[0, 0]]) == pytest.approx(100, abs=0.5)


@pytest.mark.parametrize("factor", [0.3, 0.1, 0.03])
def test_a_start_that_is_only_somewhat_calmer(factor):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 4)) * np.where(np.arange(9000) < 1000, factor, 1)[:, None]
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.1 * rng.normal(size=9000)
    model = small(OSELMRegressor, n_hidden=100, forgetting=0.999).fit(X[:8000], y[:8000])
    assert model.score(X[8000:], y[8000:]) > 0.9
