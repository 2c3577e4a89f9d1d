"""New features take over when a stream has outgrown the old ones, and keep what it had learned."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import elmcore
from elmcore import OneClassELM, OSELMClassifier, OSELMRegressor
from support import feed, last_hidden_layer, output, seeded, small


def regime(rows, centre, spread, rng):
    X = centre + spread * rng.normal(size=(rows, 3))
    z = (X - centre) / max(spread, 1)
    return X, np.sin(z[:, 0]) + z[:, 1] + 0.1 * rng.normal(size=rows)


REGIMES = {
    "louder": [(0, 0.01), (0, 1)],
    "moved": [(0, 1), (12, 1)],
    "moved twice": [(0, 1), (8, 1), (-20, 1)],
}


def errors(model, tests):
    return np.array([np.sqrt(np.mean((model.predict(X) - y) ** 2)) for X, y in tests])


@pytest.mark.parametrize("rows", [2000, 20_000])
@pytest.mark.parametrize("name", REGIMES)
def test_without_forgetting_each_regime_is_known_as_by_a_batch_fit(name, rows):
    rng = np.random.default_rng(0)
    parts, tests = ([regime(n, *each, rng) for each in REGIMES[name]] for n in (rows, 2000))
    X, y = (np.concatenate(each) for each in zip(*parts, strict=True))
    model = seeded(OSELMRegressor, n_hidden=150).fit(X[:1000], y[:1000])
    first = model.weights_[0][1]["affine"]
    feed(model, X[1000:], y[1000:], 500)
    assert not np.array_equal(model.weights_[0][1]["affine"], first)
    batch = seeded(elmcore.ELMRegressor, n_hidden=150).fit(X, y)
    *earlier, latest = errors(model, tests) / errors(batch, tests)
    assert max(earlier) < 1.25
    assert latest < 2  # a move that costs less may not be worth a takeover


def test_a_regime_from_before_a_save_is_not_forgotten(path):
    rng = np.random.default_rng(0)
    old, new, *tests = (regime(3000, *each, rng) for each in 2 * REGIMES["moved"])
    elmcore.save(seeded(OSELMRegressor, n_hidden=150).fit(*old), path)
    model = feed(elmcore.load(path), *new, 500)
    assert (errors(model, tests) < 0.25).all()  # the targets' deviation is 1.2, and the noise 0.1


def late_table(kind, rows=5000):
    rng = np.random.default_rng(0)
    flow, level = rng.normal(size=rows), rng.integers(3, size=rows)
    probe = {
        "number": pd.Series(level + 0.0),
        "text": pd.Series(np.array(["low", "mid", "high"], object)[level]),
        "date": pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(level, "D")),
    }[kind]
    late = np.arange(rows) >= 1500
    y = flow + 3 * np.where(late, level, 1) + rng.normal(0, 0.3, rows)
    return pd.DataFrame({"flow": flow, "probe": probe.where(late)}), y


@pytest.mark.parametrize("forgetting", [1, 0.999])
@pytest.mark.parametrize("kind", ["number", "text", "date"])
def test_a_column_that_fills_late(kind, forgetting, path):
    X, y = late_table(kind)
    params = {"forgetting": forgetting, "dtype": "f8"}
    whole = small(OSELMRegressor, **params).fit(X[:4000], y[:4000])
    assert errors(whole, [(X[4000:], y[4000:])]) < 0.36
    model = feed(small(OSELMRegressor, **params), X[:1490], y[:1490], 745)
    for row, target in zip(X[1490:1800].to_dict("records"), y[1490:], strict=False):
        model.partial_fit(row, target)
    model = feed(pickle.loads(pickle.dumps(model)), X[1800:4000], y[1800:4000], 1100)
    elmcore.save(model, path)
    for each in (model.predict, elmcore.Predictor.load(path).predict):
        assert_allclose(each(X[4000:]), whole.predict(X[4000:]), atol=1e-6)
    assert model.feature_importances_[1] > 0.4


def test_a_classifier_learns_a_late_column_of_an_array():
    X, y = late_table("number")
    model = feed(small(OSELMClassifier), X[:4000].to_numpy(), y[:4000] > 3, 100)
    assert model.score(X[4000:].to_numpy(), y[4000:] > 3) > 0.93


def test_more_late_categories_than_there_are_vacancies():
    rng = np.random.default_rng(0)
    shops = np.r_[rng.integers(3, size=1200), rng.integers(30, size=3000)]
    X, y = pd.DataFrame({"shop": [f"shop {each}" for each in shops]}), np.sin(shops)
    assert feed(small(OSELMRegressor, n_hidden=100), X, y, 300).score(X[1200:], y[1200:]) > 0.99


@pytest.mark.parametrize("forgetting", [1, 0.999, 0.99])
@pytest.mark.parametrize("rest", [0, 1e-3, 1e3])
def test_a_detector_recovers_from_its_start(rest, forgetting):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(13_000, 3)), rng.normal(size=(2000, 3))
    X[:1000] *= rest
    model = feed(seeded(OneClassELM, n_hidden=100, forgetting=forgetting), X, X, 500)
    assert np.mean(model.predict(new) < 0) < 0.1
    if forgetting < 1 or rest < 1:  # otherwise such rows are among those that it has learned
        assert np.mean(model.predict(new + 20) < 0) > 0.95


def test_a_detector_keeps_its_features_through_outliers():
    X = np.random.default_rng(0).normal(size=(5000, 3))
    X[1100::100] *= 1e6
    model = seeded(OneClassELM, n_hidden=50, forgetting=0.999).fit(X[:1000])
    before = last_hidden_layer(model, X[:9])
    assert_allclose(last_hidden_layer(feed(model, X[1000:], X, 500), X[:9]), before)


def test_a_detector_watches_a_column_that_fills_late():
    X = late_table("number")[0]
    model = feed(seeded(OneClassELM, n_hidden=100, forgetting=0.999), X, X, 500)
    assert np.mean(model.predict(X[-500:].assign(probe=30.0)) < 0) > 0.95


@pytest.mark.parametrize("kind", [OSELMRegressor, OSELMClassifier])
def test_a_takeover_counts_weights_as_repeats_would(kind):
    rng = np.random.default_rng(0)
    X, y = (
        np.concatenate(each)
        for each in zip(regime(1000, 0, 1e-3, rng), regime(900, 0, 1, rng), strict=True)
    )
    y, weights = y > 0 if kind is OSELMClassifier else y, rng.choice([0, 1, 3], len(X))
    one, scaled = (small(kind, n_warmup=500).fit(X, y, factor * weights) for factor in (1, 1e30))
    assert one.score(X[1000:], y[1000:]) > 0.9
    assert_allclose(output(scaled, X), output(one, X), atol=1e-5)
