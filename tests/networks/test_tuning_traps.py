"""Data that would fool a plain leave-one-out search: copies, groups, weights, spikes, far rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, cross_val_score

import elmcore
from elmcore import ELMClassifier, ELMRegressor, HELMRegressor, KernelELMRegressor
from support import REGRESSORS, last_hidden_layer, load_data, seeded, small

TUNED = [ELMRegressor, HELMRegressor, elmcore.MLELMRegressor, KernelELMRegressor]
FIXED = {"activation": "tanh", "gain": 2, "scaling": "standard", "alpha": 0.5}


def noisy_line(rows, seed=0):
    """R² is at most 0.5."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 6))
    return X, X[:, 0] + rng.normal(size=rows)


FRESH = noisy_line(2000, 1)


@pytest.mark.parametrize("kind", TUNED)
@pytest.mark.parametrize("copies", ["five", "rounded", "float32"])
def test_copies_of_rows(kind, copies):
    X, y = noisy_line(150)
    more = {"five": [X] * 4, "rounded": [X.round(4), X.round(3)], "float32": [X.astype("f4")]}[
        copies
    ]
    model = seeded(kind).fit(np.vstack([X, *more]), np.tile(y, 1 + len(more)))
    assert model.score(*FRESH) > seeded(kind).fit(X, y).score(*FRESH) - 0.03


def test_copies_in_a_table_that_is_larger_than_the_sample():
    X, y = noisy_line(5000)
    model = small(ELMRegressor, n_hidden=1500, **FIXED)
    predicted, deviation = model.fit(np.tile(X, (8, 1)), np.tile(y, 8)).predict(FRESH[0], True)
    assert np.std((predicted - FRESH[1]) / deviation) == pytest.approx(1, abs=0.07)


def test_a_full_table_of_few_values_is_learned_by_heart():
    X = np.indices([2] * 6).reshape(6, -1).T
    y = X.sum(axis=1) % 2
    assert seeded(ELMClassifier).fit(X.repeat(6, 0), y.repeat(6)).score(X, y) == 1


def test_rows_that_lie_close_along_a_curve_are_no_copies():
    t = np.linspace(0, 1, 3000)[:, None]
    assert seeded(ELMRegressor).fit(t, np.sin(9 * t[:, 0])).score(t, np.sin(9 * t[:, 0])) > 1 - 1e-6


@pytest.mark.parametrize("kind", REGRESSORS)
def test_many_rows_of_each_subject(kind):
    X, y = noisy_line(125)
    groups = np.arange(125).repeat(8)
    rows = X[groups] + 0.1 * np.random.default_rng(2).normal(size=(1000, 6))
    model = small(kind, n_hidden=200).fit(rows, y[groups], groups=groups)
    assert model.score(*FRESH) > small(kind, n_hidden=200).fit(X, y).score(*FRESH) - 0.1
    predicted, deviation = model.predict(FRESH[0], return_std=True)
    assert np.mean(abs(predicted - FRESH[1]) < 1.96 * deviation) > 0.88


@pytest.mark.parametrize(
    ("rows", "nodes"), [(90, 20), (90, 150), (900, 20)], ids=["tall", "wide", "large groups"]
)
def test_a_group_is_left_out_exactly(rows, nodes):
    X, y = noisy_line(rows)
    count = 7 if rows < 100 else 3
    groups, weights = np.arange(rows) % count, 1.0 + np.arange(rows) % 4
    model = seeded(ELMRegressor, node="additive", max_hidden=nodes, **FIXED)
    hidden, errors = last_hidden_layer(model.fit(X, y, weights, groups=groups), X), np.empty(rows)
    for out in groups == np.arange(count)[:, None]:
        errors[out] = y[out] - Ridge(0.5).fit(hidden[~out], y[~out], weights[~out]).predict(
            hidden[out]
        )
    variance = np.cov(y, aweights=weights, bias=True)
    assert_allclose(model.growth_curve_[nodes] * variance, np.average(errors**2, weights=weights))


def test_groups_as_users_hold_them():
    X, y = noisy_line(60)
    numbers = np.arange(60) % 6
    names = np.array(list("fbdaec"))[numbers]
    expected = small(ELMRegressor).fit(X, y, groups=numbers).predict(X, return_std=True)
    for held in (names, names.tolist(), pd.Categorical(names), pd.DataFrame(numbers / 2)):
        assert_array_equal(small(ELMRegressor).fit(X, y, groups=held).predict(X, True), expected)
    for bad, message in [
        (numbers[1:], "shape"),
        (np.zeros(60), "at least 2"),
        (np.where(numbers, numbers, np.nan), "missing"),
        ([None, *names[1:]], "missing"),
    ]:
        with pytest.raises(ValueError, match=f"groups .*{message}"):
            small(ELMRegressor).fit(X, y, groups=bad)


def test_routed_groups_reach_the_model_only_if_it_asks():
    X, y = noisy_line(60)
    options = {"cv": GroupKFold(2), "params": {"groups": np.arange(60) % 2}, "error_score": "raise"}
    with config_context(enable_metadata_routing=True):
        assert len(cross_val_score(small(ELMRegressor), X, y, **options)) == 2
        with pytest.raises(ValueError, match="at least 2 groups"):
            cross_val_score(small(ELMRegressor).set_fit_request(groups=True), X, y, **options)


@pytest.mark.parametrize("kind", TUNED)
@pytest.mark.parametrize("weight", [1e4, 1e7])
def test_one_heavy_weight(kind, weight):
    X, y = noisy_line(300)
    y[0] = X[0, 0] + 0.3
    assert seeded(kind).fit(X, y, np.r_[weight, np.ones(299)]).score(*FRESH) > 0.4


@pytest.mark.parametrize("kind", REGRESSORS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_spike_does_not_hide_its_column(kind, dtype):
    X, y = noisy_line(300)
    X[7, 0] = 1e6
    least = 0.35 if kind is elmcore.OSELMRegressor else 0.4  # it scores 0.38 to 0.51 by seed
    assert seeded(kind, dtype=dtype).fit(X, y).score(*FRESH) > least


@pytest.mark.parametrize("kind", [HELMRegressor, elmcore.OSELMRegressor, elmcore.HELMClassifier])
@pytest.mark.parametrize("spike", [0, 1e9])
def test_the_rare_work_of_an_idle_machine_is_no_spike(kind, spike):
    rng = np.random.default_rng(0)
    working = rng.random(3000) < 0.05
    X, new = rng.normal(size=(3000, 3)) * np.where(working, 1, 1e-3)[:, None], FRESH[0][:, :3]
    y, truth = (rows[:, 0] * rows[:, 1] for rows in (X, new))
    if kind is elmcore.HELMClassifier:
        y, truth = np.where(working, np.sign(y), 0), np.sign(truth)
    X[np.flatnonzero(~working)[7], 0] += spike
    assert seeded(kind).fit(X, y).score(new, truth) > 0.7


@pytest.mark.parametrize("fault", ["glitches", "a code for no reading"])
def test_many_spikes_are_no_events(fault):
    X, y = noisy_line(600)
    if fault == "glitches":
        X[:12, 0] = np.linspace(1e6, 2e6, 12)
    else:
        X[:12, 0], y[:12] = -9999, 6
    assert seeded(HELMRegressor).fit(X, y).score(*FRESH) > 0.35


def test_growth_goes_on_with_many_classes():
    rng = np.random.default_rng(1)
    y = np.arange(2400) % 400
    X = rng.normal(size=(400, 12))[y] + 0.5 * rng.normal(size=(2400, 12))
    assert seeded(ELMClassifier, max_hidden=800, dtype="f4").fit(X, y).n_hidden_ == 800


def test_growth_stops_when_the_error_keeps_rising():
    model = seeded(ELMRegressor, node="additive", **{**FIXED, "alpha": 1e-3}).fit(*noisy_line(2500))
    assert list(model.growth_curve_) == [125, 250, 500]
    assert model.n_hidden_ == 125


def test_default_encoders_keep_all_of_many_independent_columns():
    X = np.random.default_rng(0).standard_normal((2300, 2100), "f4")
    settings = {**FIXED, "encoder_iter": 4, "receptive_field": None}
    assert small(HELMRegressor, **settings).fit(X[:, :800], X[:, 0]).layers_ == (800, 800)
    assert small(HELMRegressor, **settings).fit(X[:, :80].repeat(10, 1), X[:, 0]).layers_ == (
        700,
        700,
    )
    # Beyond the widest of them, the linear path keeps what they lose.
    model = seeded(HELMRegressor, max_hidden=100, **settings).fit(X[:2200], X[:2200, 0])
    assert model.layers_ == (700, 700)
    assert model.score(X[2200:], X[2200:, 0]) > 0.99


@pytest.mark.parametrize("kind", REGRESSORS)
def test_a_far_row_gets_an_answer_near_the_targets(kind):
    X, y = noisy_line(300)
    model = small(kind).fit(X, y)
    far = np.vstack([scale * np.eye(6) for scale in (-100, -30, 30, 100)])
    for predicted in (model.predict(far), elmcore.freeze(model).predict(far)):
        assert y.min() - 0.2 * np.ptp(y) < predicted.min()
        assert predicted.max() < y.max() + 0.2 * np.ptp(y)


@pytest.mark.parametrize(
    "kind", [elmcore.SDAEDPELMRegressor, elmcore.MLELMRegressor, KernelELMRegressor]
)
def test_the_tallest_abalone(kind):
    data = load_data("tabular/abalone")
    X, y = data["x"], data["y"]
    far = (abs(X - X.mean(axis=0)) / X.std(axis=0)).max(axis=1).argmax()
    rest = np.delete(np.arange(0, len(X)), far)[::4]
    assert -5 < seeded(kind).fit(X[rest], y[rest]).predict(X[[far]])[0] < 35


@pytest.mark.parametrize("params", [{}, {"activation": "relu"}])
def test_a_clean_trend_is_still_extrapolated(params):
    x = np.linspace(0, 1, 200)[:, None]
    y = 3 * x[:, 0] + 0.01 * np.random.default_rng(0).normal(size=200)
    assert seeded(ELMRegressor, **params).fit(x, y).predict([[1.4]]) == pytest.approx(4.2, abs=0.25)


@pytest.mark.parametrize("kind", REGRESSORS)
@pytest.mark.parametrize("held_as", ["f4", "f8"])
def test_rounding_noise_in_a_constant_float32_column(kind, held_as):
    X, y = noisy_line(200)
    factors = np.random.default_rng(0).uniform(1, 9, 200).astype("f4")
    noisy = np.float32(7.31) * factors / factors
    assert np.ptp(noisy) > 0
    model = small(kind).fit(np.c_[X, noisy].astype(held_as), y)
    before, after = (model.predict(np.c_[X, np.full(200, value)]) for value in (7.31, 7.3101))
    assert_allclose(after, before, atol=1e-2)


def test_whole_numbers_far_from_zero_are_no_rounding_noise():
    y = np.arange(40) % 2
    X = (1e7 + y[:, None]).astype("f4")
    assert small(ELMClassifier).fit(X, y).score(X, y) == 1
