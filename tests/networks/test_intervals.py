import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import elmcore
from elmcore import ELMRegressor, OSELMRegressor
from support import REGRESSORS, ROOT, run_example, small


def funnel(rows, seed=0):
    """Noise with heavy tails, which is ten times as large at one end."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 1, (rows, 3))
    return X, 1e3 * (np.sin(3 * X[:, 1]) + (0.05 + 0.45 * X[:, 0]) * rng.standard_t(4, rows))


def hits(model, X, y, coverage=0.9):
    lower, upper = model.predict_interval(X, coverage)
    return (lower <= y) & (y <= upper)


@pytest.mark.parametrize("kind", REGRESSORS)
def test_coverage_and_width(kind, path):
    model, (X, y) = small(kind).fit(*funnel(1000)), funnel(4000, 1)
    for coverage in (0.5, 0.87, 0.98):
        error = 3.5 * np.sqrt(coverage * (1 - coverage) / 800)
        assert hits(model, X, y, coverage).mean() == pytest.approx(coverage, abs=error)
    widths = np.ptp(model.predict_interval(X), axis=0)
    least = 1.5 if kind is elmcore.SDAEDPELMRegressor else 2  # its nodes carry only half of X[:, 0]
    assert widths[X[:, 0] > 0.8].mean() > least * widths[X[:, 0] < 0.2].mean()
    elmcore.save(model, path)
    for twin in (elmcore.load(path), elmcore.Predictor.load(path)):
        assert_allclose(twin.predict_interval(X, 0.8), model.predict_interval(X, 0.8), atol=1e-3)


def test_the_default_model_with_several_targets():
    (X, y), (new, truth) = funnel(1000), funnel(3000, 1)
    model = ELMRegressor(random_state=0).fit(X, np.c_[y, y / 1e6 + (X[:, 2] > 0.5), 0 * y + 7])
    found = hits(model, new, np.c_[truth, truth / 1e6 + (new[:, 2] > 0.5), 0 * truth + 7])
    assert_allclose(found.mean(axis=0), [0.9, 0.9, 1], atol=0.035)
    assert np.shape(elmcore.freeze(model).predict_interval(new[0])) == (2, 3)


def test_few_rows_and_repeated_rows_do_not_flatter_it():
    new = funnel(500, 99)
    few = [hits(small(ELMRegressor).fit(*funnel(25, seed)), *new) for seed in range(30)]
    assert 0.87 < np.mean(few) < 0.96
    repeated = small(ELMRegressor, n_hidden=300).fit(
        *(np.repeat(a, 4, axis=0) for a in funnel(300))
    )
    assert 0.85 < hits(repeated, *new).mean() < 0.95


@pytest.mark.parametrize(("forgetting", "step"), [(1, 1), (0.995, 1), (1, 20)])
def test_a_drifting_stream(forgetting, step):
    X, y = funnel(4000)
    y = y * np.linspace(1, 4, 4000) + 3000 * (np.arange(4000) > 2500)
    model, found = small(OSELMRegressor, forgetting=forgetting).fit(X[:1000], y[:1000]), []
    assert hits(model, X[1000:], y[1000:]).mean() < 0.5
    for rows in np.arange(1000, 4000).reshape(-1, step):
        found.append(hits(model, X[rows], y[rows]))
        model.partial_fit(X[rows], y[rows])
    assert 0.88 < np.mean(found) < 0.92


def test_rows_in_time_order_are_judged_on_later_ones():
    by_rows, by_time = [], []
    for seed in range(3):
        slow = lfilter([1], [1, -0.97], np.random.default_rng(seed).normal(size=(2000, 5)), axis=0)
        X, y = slow[:, :4], slow[:, 0] + slow[:, 4]  # neighbours share the part that X lacks
        for groups, found in ((None, by_rows), ("time", by_time)):
            model = small(ELMRegressor, n_hidden=300).fit(X[:1000], y[:1000], groups=groups)
            found.append((hits(model, X[1000:], y[1000:]).mean(), model.score(X[1000:], y[1000:])))
    assert (np.mean(by_time, axis=0) > np.mean(by_rows, axis=0) + np.array([0.1, 0])).all()


def test_bad_arguments_and_old_models():
    X, y = funnel(50)
    model = small(ELMRegressor).fit(X, y)
    for each in (model, elmcore.freeze(model)):
        for coverage in (0, 1, 90, np.nan):
            with pytest.raises(ValueError, match="coverage"):
                each.predict_interval(X, coverage)
    with pytest.raises(ValueError, match="groups"):
        model.fit(X, y, groups="date")
    for opener in (elmcore.load, elmcore.Predictor.load):
        with pytest.raises(ValueError, match="early release"):
            opener(ROOT / "tests/saved/v4/ELMRegressor.elm").predict_interval(
                pd.DataFrame(X, columns=list("abc"))
            )


def test_the_forecast_example(capsys):
    run_example("forecast")
    ours, naive, _, covered = map(float, re.findall(r"[\d.]+", capsys.readouterr().out))
    assert ours < 0.8 * naive
    assert 88 < covered < 92
