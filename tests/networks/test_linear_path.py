"""No default model is clearly worse than ridge regression on its own input."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV, RidgeCV

import elmcore
from elmcore import DPELMRegressor, ELMClassifier, ELMRegressor, HELMRegressor, OSELMRegressor
from support import CLASSIFIERS, REGRESSORS, brief, feed, seeded

DAYS = np.arange(790)


def quotes(rows=700, seed=0):
    """Ten of one price, and the difference of two."""
    rng = np.random.default_rng(seed)
    X = 100 + 30 * rng.normal(size=(rows, 1)) + 0.3 * rng.normal(size=(rows, 10))
    return X, X[:, 0] - X[:, 1] + rng.normal(0, 0.05, rows)


def sales(slope, season=10):
    noise = np.random.default_rng(0).normal(0, 2, len(DAYS))
    return 100 + slope * DAYS + season * np.sin(2 * np.pi * DAYS / 7) + noise


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("kind", REGRESSORS)
def test_the_difference_of_correlated_columns(kind, path):
    (X, y), fresh = quotes(), quotes(seed=1)
    model = brief(kind).fit(X, y)
    assert error(model, *fresh) < 1.1 * error(RidgeCV().fit(X, y), *fresh)
    low, high = model.predict_interval(fresh[0])
    assert 0.86 < np.mean((low < fresh[1]) & (fresh[1] < high)) < 0.95
    assert_allclose(np.median(model.predict(fresh[0], return_std=True)[1]), 0.05, rtol=0.2)
    elmcore.save(model, path)
    for twin in (elmcore.load(path), elmcore.Predictor.load(path)):
        assert_allclose(twin.predict_interval(fresh[0]), (low, high), atol=1e-7)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_classes_that_differ_in_weak_directions(kind):
    rng = np.random.default_rng(0)
    y, mix = rng.integers(8, size=2000), rng.normal(size=(40, 40)) / np.arange(1, 41)[:, None] ** 2
    X = ((rng.normal(size=(8, 40))[y] * 0.5 + rng.normal(size=(2000, 40))) @ mix).astype("f4")
    ridge = RidgeClassifierCV(np.logspace(-8, 2, 11)).fit(X[:600].astype(float), y[:600])
    model = brief(kind).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > ridge.score(X[600:], y[600:]) - 0.02
    odds = model.predict_proba(X[600:])
    assert abs(odds.max(axis=1).mean() - model.score(X[600:], y[600:])) < 0.05


@pytest.mark.parametrize("groups", [None, "time"])
@pytest.mark.parametrize("kind", REGRESSORS)
def test_a_trend_is_forecast_from_lags(kind, groups):
    X, y = sliding_window_view(sales(0.2)[:-1], 14), sales(0.2)[14:]
    model, ridge = brief(kind).fit(X[:400], y[:400], groups=groups), RidgeCV().fit(X[:400], y[:400])
    assert error(model, X[400:], y[400:]) < 1.2 * error(ridge, X[400:], y[400:])


@pytest.mark.parametrize("slope", [0.2, 0.03], ids=["strong", "hidden by the season"])
@pytest.mark.parametrize("kind", [kind for kind in REGRESSORS if kind is not DPELMRegressor])
def test_a_trend_is_forecast_from_its_dates(kind, slope):
    X, y = pd.DataFrame({"day": pd.date_range("2022-01-01", periods=len(DAYS))}), sales(slope)
    model = seeded(kind).fit(X[:730], y[:730])
    last_week = np.sqrt(np.mean((np.resize(y[723:730], 60) - y[730:]) ** 2))
    assert error(model, X[730:], y[730:]) < last_week


def test_a_target_that_levels_off_gets_no_trend():
    x = np.linspace(-3, 3, 500)[:, None]
    y = np.tanh(x[:, 0]) + np.random.default_rng(0).normal(0, 0.05, 500)
    assert abs(seeded(ELMRegressor).fit(x, y).predict([[5]])[0] - 1) < 0.3


def test_a_far_row_of_a_heavy_tail_gets_no_trend():
    rng = np.random.default_rng(0)
    size = rng.lognormal(0, 0.4, (1000, 1))
    price = size[:, 0] + rng.normal(0, 0.17, 1000)
    assert seeded(ELMRegressor).fit(size, price).predict([[20]])[0] < 1.3 * price.max()


def test_each_target_has_its_own_trend_and_a_spike_spoils_neither():
    X = np.c_[DAYS, np.random.default_rng(0).normal(size=len(DAYS))]
    y, weights = np.c_[sales(-0.5, 0), np.sin(2 * X[:, 1])], 1.0 + DAYS[:500] % 3
    X[7, 0] = 1e9
    found = seeded(ELMRegressor).fit(X[:500], y[:500], weights).predict(X[500:])
    assert (np.median(abs(found - y[500:]), axis=0) < [2.5, 0.1]).all()


def test_wide_sparse_words():
    rng = np.random.default_rng(0)
    y, odds = (
        rng.integers(3, size=2100),
        np.exp(0.6 * rng.normal(size=(3, 6000))) / np.arange(1, 6001),
    )
    words = [rng.choice(6000, 30, p=odds[k] / odds[k].sum()) for k in y]
    X = sp.csr_array((np.ones(63_000), (np.arange(2100).repeat(30), np.ravel(words))), (2100, 6000))
    best = max(
        RidgeClassifier(alpha).fit(X[:1400].toarray(), y[:1400]).score(X[1400:], y[1400:])
        for alpha in (30, 300)
    )
    model = seeded(ELMClassifier, max_hidden=100, dtype="f4").fit(X[:1400], y[:1400])
    assert model.n_linear_ == 3
    assert model.score(X[1400:], y[1400:]) > best - 0.02


def test_a_given_size_stays_the_papers():
    X, y = quotes()
    for given in ({"layers": (10, 10)}, {"n_hidden": 100}):
        model = seeded(HELMRegressor, **given).fit(X, y)
        assert model.n_linear_ == 0
        assert all("mixed" not in kind for kind, _ in model.weights_)


def test_the_path_goes_on_learning():
    (X, y), (more, later), fresh = quotes(300), quotes(600, 1), quotes(seed=2)
    model = brief(HELMRegressor).fit(X, y)
    before = model.predict(X)
    assert_allclose(model.partial_fit(X[:1], y[:1], [0]).predict(X), before, atol=1e-6)
    assert model.partial_fit(more, later).score(*fresh) > 0.97
    # A stream learns each column's weight, so it can follow one that did not count at first.
    stream = seeded(OSELMRegressor, n_warmup=300, forgetting=0.99).fit(X, y)
    feed(stream, more, more[:, 4] - more[:, 5], 100)
    assert stream.n_linear_ == 10
    assert stream.score(fresh[0], fresh[0][:, 4] - fresh[0][:, 5]) > 0.95


def test_storage_does_not_change_it():
    X, y = quotes(300)
    models = [brief(HELMRegressor, resumable=each).fit(X, y) for each in ("auto", True, False)]
    for model in models[1:]:
        assert_array_equal(model.predict(X), models[0].predict(X))
