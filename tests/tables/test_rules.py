"""What the default ELM adds to random nodes: rules, relevance, importances and Huber's loss."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from elmcore import ELMClassifier, ELMRegressor, freeze
from support import NETWORKS, last_hidden_layer, problem, seeded, small


def thresholds(rows, seed=0):
    """Two of 12 columns count, which are in mixed units and have heavy tails."""
    X = np.random.default_rng(seed).standard_t(2, (rows, 12))
    return X * np.logspace(-6, 6, 12), 1.0 * ((X[:, 3] > 0.5) & (X[:, 8] < 1))


X, Y = thresholds(600)
NEW, NEW_Y = thresholds(2000, seed=1)


def test_the_default_draws_thresholds_on_the_columns_that_count():
    model = seeded(ELMRegressor).fit(X, Y)
    assert (
        model.score(NEW, NEW_Y)
        > 0.95
        > 0.7
        > seeded(ELMRegressor, node="additive").fit(X, Y).score(NEW, NEW_Y)
    )
    assert model.feature_importances_[[3, 8]].sum() > 0.95
    assert model.n_hidden_ in model.growth_curve_
    assert model.predict(NEW, return_std=True)[1].mean() < 0.2


def test_rules_compute_what_the_format_says():
    model = seeded(ELMRegressor).fit(X, Y)
    (_, scaling), (kind, layer) = model._chain.without_readout().native.steps()
    x, gates = (NEW - scaling["affine"][0]) * scaling["affine"][1], [np.ones(len(NEW))]
    for column, gate, start, slope in layer["rules"]:
        rule = gates[int(gate)] * np.clip((x[:, int(column)] - start) * slope, 0, 1)
        gates += [rule, gates[int(gate)] - rule]
    assert kind.startswith("rules and dense")
    hidden = model._chain.without_readout().forward(NEW)
    assert_allclose(hidden[:, model.n_hidden_ :], np.transpose(gates[1::2]), atol=1e-12)
    assert len(layer["rules"]) == len(np.unique(layer["rules"], axis=0)) == model.n_rules_


@pytest.mark.parametrize("classes", [2, 3, 6])
def test_probabilities_come_close_to_the_truth(classes):
    rng = np.random.default_rng(0)
    x = rng.random((3000, 8))
    truth = np.where((x[:, :1] * classes).astype(int) == np.arange(classes), 10.0, 1)
    truth /= truth.sum(axis=1, keepdims=True)
    y = (rng.random((3000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    model = seeded(ELMClassifier).fit(x[:1200], y[:1200])
    assert model.n_rules_ > 0
    assert log_loss(y[1200:], model.predict_proba(x[1200:])) < 1.15 * log_loss(
        y[1200:], truth[1200:]
    )


def test_several_targets_and_several_labels():
    both, new = (np.column_stack([y, x[:, 0] > 0]) for x, y in ((X, Y), (NEW, NEW_Y)))
    assert seeded(ELMRegressor).fit(X, both * [1, 1e6]).score(NEW, new * [1, 1e6]) > 0.95
    assert seeded(ELMClassifier).fit(X, both).score(NEW, new) > 0.98


@pytest.mark.parametrize(
    "setting",
    [
        {"activation": "tanh"},
        {"alpha": 1},
        {"gain": 1},
        {"scaling": "range"},
        {"max_hidden": 100},
        {"solver": "exact"},
        {"scaling": "relevance"},
    ],
)
def test_a_setting_changes_what_it_names_and_leaves_the_rules(setting):
    model = seeded(ELMRegressor, **setting).fit(X[:400], Y[:400])
    plain = seeded(ELMRegressor, node="additive", **setting).fit(X[:400], Y[:400])
    assert model.n_rules_ > 0 == plain.n_rules_ == plain.n_linear_
    assert 1 - model.score(NEW, NEW_Y) < (1 - plain.score(NEW, NEW_Y)) / 2
    for name, value in setting.items():
        assert getattr(model, f"{name}_", value) == value


def test_a_given_size_asks_for_a_plain_layer():
    models = [seeded(ELMRegressor, n_hidden=50, node=node) for node in ("auto", "additive")]
    assert_array_equal(*(model.fit(X[:200], Y[:200]).predict(NEW) for model in models))


def test_rules_draw_thresholds_on_rows_that_were_standardised():
    x = np.random.default_rng(0).uniform(size=(1500, 16))
    y = (x[:, 0] - x.mean(axis=1)) / x.std(axis=1) > 0.5
    model = seeded(ELMClassifier, scaling="sample").fit(x[:1000], y[:1000])
    assert model.n_rules_ > 0
    assert model.score(x[1000:], y[1000:]) > 0.985


@pytest.mark.parametrize("prune", [30, "auto"])
def test_pruning_chooses_among_rules_and_nodes(prune):
    model = seeded(ELMRegressor, prune=prune).fit(X, Y)
    plain = seeded(ELMRegressor, node="additive", prune=prune).fit(X, Y)
    assert model.n_rules_ > 0
    assert prune == "auto" or model.n_hidden_ + model.n_rules_ == prune
    assert 1 - model.score(NEW, NEW_Y) < (1 - plain.score(NEW, NEW_Y)) / 2
    predicted, deviation = model.predict(NEW, return_std=True)
    assert np.mean(abs(predicted - NEW_Y) < 2 * deviation) > 0.9
    assert_allclose(freeze(model).predict(NEW), predicted, atol=1e-9)


def test_a_smooth_target_gets_no_rules_but_its_columns_are_found():
    x = np.random.default_rng(0).uniform(-1, 1, (900, 15))
    y = np.sin(3 * x[:, 0]) + x[:, 1] * (2 + x[:, 0])
    model = seeded(ELMRegressor).fit(x[:400], y[:400])
    assert (model.n_rules_, model.scaling_) == (0, "relevance")
    errors = [
        1 - each.fit(x[:400], y[:400]).score(x[400:], y[400:])
        for each in (
            model,
            seeded(ELMRegressor, scaling="relevance"),
            seeded(ELMRegressor, node="additive"),
        )
    ]
    assert errors[0] == pytest.approx(errors[1])
    assert errors[0] < errors[2] / 5


def test_threads_row_order_and_rows_of_no_weight_change_nothing():
    expected = seeded(ELMRegressor).fit(X, Y).predict(NEW)
    with threadpool_limits(1):
        assert_array_equal(seeded(ELMRegressor).fit(X, Y).predict(NEW), expected)
    weights = np.append(np.ones(600), np.zeros(100))
    other = seeded(ELMRegressor).fit(
        np.vstack([X[::-1], X[:100]]), np.append(Y[::-1], 9 + Y[:100]), weights
    )
    assert_allclose(other.predict(NEW), expected, atol=0.02)


def test_groups_keep_rules_from_learning_subjects_by_heart():
    rng = np.random.default_rng(1)
    subjects = np.arange(800) // 20
    x = rng.normal(size=(40, 4))[subjects] + rng.normal(0, 0.01, (800, 4))
    y = rng.integers(0, 2, 40)[subjects]
    new = rng.normal(size=(500, 4))

    def confidence(groups, **params):
        model = seeded(ELMClassifier, **params).fit(x, y, groups=groups)
        return model.predict_proba(new).max(axis=1).mean()

    assert (
        confidence(subjects) < confidence(subjects, node="additive") + 0.03 < 0.7 < confidence(None)
    )


@pytest.mark.parametrize("kind", NETWORKS)
def test_importances_of_every_network(kind):
    x, y = problem(kind(), 300)
    model = small(kind)
    assert not hasattr(model, "feature_importances_")
    shares = model.fit(x, y).feature_importances_
    assert shares.sum() == pytest.approx(1)
    assert shares[:2].min() > shares[2:].max() >= 0


def test_importances_are_shares_of_the_variance():
    x = np.random.default_rng(0).random((500, 4)) * [1, 100, 0.01, 0]
    model = small(ELMRegressor, activation="identity").fit(x, x @ [1, 0.02, 0, 5])
    assert_allclose(model.feature_importances_, [0.2, 0.8, 0, 0], atol=0.03)


@pytest.mark.parametrize("share", [0.01, 0.1])
def test_huber_withstands_wild_targets(share):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1400, 4))
    y = 5 + np.sin(x[:, 0]) + (x[:, 1] > 0) + rng.normal(0, 0.1, 1400)
    wild = np.where(rng.random(400) < share, 100, 1) * y[:400]
    assert seeded(ELMRegressor).fit(x[:400], wild).score(x[400:], y[400:]) < 0
    assert seeded(ELMRegressor, loss="huber").fit(x[:400], wild).score(x[400:], y[400:]) > 0.9


def test_huber_reaches_its_optimum():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(301, 3)), rng.integers(0, 3, 301)
    y = x[:, :2] ** 2 + rng.standard_cauchy((301, 2)) * [0.1, 10]
    settings = {"alpha": 0.5, "gain": 1, "activation": "tanh", "scaling": "standard"}
    model = small(ELMRegressor, loss="huber", **settings).fit(x, y, weights)
    residuals, hidden = y - model.predict(x), last_hidden_layer(model, x)
    median = np.quantile(abs(residuals).repeat(weights, 0), 0.5, 0, method="lower")
    threshold = 1.345 * 1.4826 * median
    pulls = weights[:, None] * residuals.clip(-threshold, threshold)
    readout = np.linalg.lstsq(np.column_stack([hidden, np.ones(301)]), model.predict(x))[0][:-1]
    assert_allclose(hidden.T @ pulls / threshold, 0.5 * readout / threshold, atol=0.02)
    assert_allclose(pulls.sum(axis=0) / threshold, 0, atol=0.02)


@pytest.mark.parametrize("options", [{}, {"scaling": "sample"}, {"node": "mixed", "n_hidden": 40}])
def test_column_effects_are_those_of_whole_predictions(options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 6))
    model = seeded(ELMRegressor, **options).fit(x, np.c_[x[:, 0] > x[:, 1:].mean(1), x[:, 2] > 1])
    assert (model.n_rules_ > 0) == ("node" not in options)
    base, other, groups = x[:50], x[50:100], np.array([0, 1, 2, 2, 0, 4])
    moves = [
        model.predict(np.where(groups == k, other, base)) - model.predict(base) for k in range(5)
    ]
    effects = model._chain.native.column_effects(base, other, groups.tolist(), 5)
    assert_allclose(effects, np.linalg.norm(moves, axis=(1, 2)), rtol=1e-6)


def test_rules_find_two_columns_among_thousands():
    x = np.random.default_rng(0).normal(size=(800, 2000)).astype("f4")
    y = 1.0 * (x[:, 1500] > 0.3) * (x[:, 7] > -0.5)
    model = seeded(ELMRegressor, max_hidden=100).fit(x[:300], y[:300])
    assert model.score(x[300:], y[300:]) > 0.9
    assert model.feature_importances_[[7, 1500]].sum() > 0.95
