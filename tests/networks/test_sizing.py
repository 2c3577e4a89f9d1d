"""Layers that grow, and layers that are pruned."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, make_friedman1
from sklearn.linear_model import Ridge, RidgeCV

from elmcore import ELMClassifier, ELMRegressor, HELMClassifier, HELMRegressor, freeze
from support import RANDOM_REGRESSORS, last_hidden_layer, relative_error, seeded

FIXED = {"activation": "tanh", "gain": 1, "scaling": "standard"}


@pytest.mark.parametrize("rows", [90, 300, 1000], ids=["wide", "both", "tall"])
def test_the_growth_curve_is_the_leave_one_out_error_of_each_size(rows):
    X, y = make_friedman1(rows, random_state=0)
    model = seeded(ELMRegressor, node="additive", alpha=2, max_hidden=800, **FIXED).fit(X, y)
    nodes = last_hidden_layer(seeded(ELMRegressor, n_hidden=800, alpha=2, **FIXED).fit(X, y), X)
    assert list(model.growth_curve_) == [100, 200, 400, 800]
    for size, error in model.growth_curve_.items():
        assert_allclose(error, -RidgeCV([2]).fit(nodes[:, :size], y / y.std()).best_score_)


@pytest.mark.parametrize("kind", RANDOM_REGRESSORS)
@pytest.mark.parametrize("rows", [150, 900])
def test_a_grown_model_is_the_one_of_that_size(kind, rows):
    X, y = make_friedman1(rows, noise=0.3, random_state=0)
    plain = {"node": "additive"} if kind is ELMRegressor else {"layers": (10, 10)}
    grown = seeded(kind, max_hidden=800, **plain).fit(X, y)
    chosen = {
        name: getattr(grown, f"{name}_")
        for name in grown.get_params()
        if hasattr(grown, f"{name}_")
    }
    direct = seeded(kind, **chosen).fit(X, y)
    assert direct.growth_curve_ == {}
    (mean, deviation), expected = (each.predict(X + 0.1, True) for each in (grown, direct))
    assert_allclose(mean, expected[0], rtol=1e-5)
    # Only a tuned model has an optimism to make up for.
    assert_allclose(deviation / expected[1], deviation[0] / expected[1][0], rtol=1e-5)
    assert 1 < deviation[0] / expected[1][0] < 1.15


def test_growth_in_fixed_point_agrees_with_float64():
    X, y = make_friedman1(3000, random_state=0)
    model = seeded(
        ELMRegressor, node="additive", alpha=1, max_hidden=1700, dtype="f4", **FIXED
    ).fit(X, y)
    nodes = last_hidden_layer(model, X)
    assert model.n_hidden_ == 1700
    assert relative_error(model.predict(X), Ridge(1).fit(nodes, y).predict(nodes)) < 1e-3


def test_an_easy_target_stops_early_and_a_hard_one_goes_on():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 6))
    assert seeded(ELMRegressor).fit(X, X[:, 0] + rng.normal(size=2000)).n_hidden_ <= 500
    hard = seeded(ELMRegressor, node="additive", max_hidden=1600).fit(
        X, np.sin(2 * X[:, 0] * X[:, 1]) + X[:, 2] * X[:, 3]
    )
    assert hard.n_hidden_ == 1600


def test_it_goes_back_if_more_nodes_do_harm():
    X, y = make_friedman1(850, noise=3, random_state=0)
    model = seeded(ELMRegressor, node="additive", alpha=0, max_hidden=800, **FIXED).fit(X, y)
    assert model.n_hidden_ == min(model.growth_curve_, key=model.growth_curve_.get) < 800
    nodes = last_hidden_layer(model, X)
    assert_allclose(model.predict(X), Ridge(0, solver="svd").fit(nodes, y).predict(nodes))


def test_pruning_keeps_some_of_the_nodes_and_refits_the_readout():
    X, y = make_friedman1(700, random_state=0)
    full, pruned = (
        seeded(ELMRegressor, n_hidden=300, alpha=0.1, prune=prune, **FIXED).fit(X, y)
        for prune in (None, 90)
    )
    nodes, kept = last_hidden_layer(full, X), last_hidden_layer(pruned, X)
    assert (
        pruned.n_hidden_
        == np.isclose(nodes[0], kept[0][:, None], rtol=1e-12).any(axis=0).sum()
        == 90
    )
    assert_allclose(pruned.predict(X), Ridge(0.1).fit(kept, y).predict(kept))


def test_pruning_finds_the_nodes_that_made_the_target():
    X, y = make_friedman1(1500, 40, random_state=0)
    settings = {**FIXED, "n_hidden": 200, "alpha": 1e-6, "gain": 3}
    made = last_hidden_layer(seeded(ELMRegressor, **settings).fit(X, y), X)[:, [7, 60, 61, 150]]
    y = made @ [1, -2, 3, 1] + np.random.default_rng(0).normal(0, 0.1, len(X))
    assert_allclose(
        last_hidden_layer(seeded(ELMRegressor, prune="auto", **settings).fit(X, y), X), made
    )


def test_a_pruned_layer_beats_a_random_one_of_its_size():
    X, y = load_digits(return_X_y=True)
    pruned, plain, auto = (
        seeded(ELMClassifier, **size).fit(X[::2], y[::2])
        for size in (
            {"n_hidden": 1000, "prune": 40},
            {"n_hidden": 40},
            {"n_hidden": 1000, "prune": "auto"},
        )
    )
    # Random nodes already score 0.91, so the gain is small: 0.02 here, 0.006 to 0.04 by seed.
    assert pruned.score(X[1::2], y[1::2]) > plain.score(X[1::2], y[1::2]) + 0.01
    assert auto.n_hidden_ <= 500
    assert auto.score(X[1::2], y[1::2]) > 0.97
    assert freeze(pruned)._program().steps[-1][1]["weights"].shape == (40, 10)


@pytest.mark.parametrize("rows", [1, 2, 5])
@pytest.mark.parametrize("prune", ["auto", 7, 10**6])
def test_pruning_with_hardly_any_rows(rows, prune):
    X, y = make_friedman1(rows, random_state=0)
    model = seeded(ELMRegressor, n_hidden=20, prune=prune, alpha=0).fit(X, y)
    assert np.isfinite(model.predict(X + 1, return_std=True)).all()
    assert model.n_hidden_ <= 10 if prune == "auto" else model.n_hidden_ == min(prune, 20)


def test_a_pruned_model_goes_on_learning():
    X, y = make_friedman1(900, random_state=0)
    model = (
        seeded(HELMRegressor, layers=(10, 10), max_hidden=400, prune=50)
        .fit(X[:500], y[:500])
        .partial_fit(X[500:], y[500:])
    )
    nodes = last_hidden_layer(model, X)
    assert_allclose(model.predict(X), Ridge(model.alpha_).fit(nodes, y).predict(nodes), rtol=1e-6)


def test_an_helm_of_many_wide_rows_leaps_to_many_nodes_unless_few_are_enough():
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(17_000, 12)).astype("f4")
    X, y = causes @ rng.normal(size=(12, 710)).astype("f4"), (causes[:, :3] ** 2).sum(axis=1) > 2.25
    given = {"scaling": "common", "gain": 1, "encoder_iter": 50, "receptive_field": None}
    model = HELMClassifier(random_state=0, **given).fit(X[:16_000], y[:16_000])
    assert (model.n_hidden_, model.loss_) == (4000, "hinge")
    assert model.score(X[16_000:], y[16_000:]) > 0.92
    assert model.fit(X, rng.random(len(X)) < 0.5).n_hidden_ < 1000
