"""What chose a model must not judge it: on pure noise, no model may claim to know anything."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.base import is_classifier
from sklearn.metrics import average_precision_score, log_loss

from elmcore import ELMClassifier, ELMRegressor, KernelELMRegressor
from elmcore.vision import ShiftAugmented
from support import NETWORKS, brief, seeded

FRESH = 1500


def noise(rows, columns, kin, seed):
    """Training rows come in runs of exact copies, or of groups that share their noise."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(rows + FRESH, columns)), rng.normal(size=rows + FRESH)
    own = np.arange(rows).repeat(1 if kin is None else 3)
    x = X[own] + 0.1 * rng.normal(size=(len(own), columns)) * (kin == "groups")
    return x, y[own], own if kin == "groups" else None, X[rows:], y[rows:]


def coverage(model, X, y, level=0.9):
    low, high = model.predict_interval(X, level)
    return np.mean((low <= y) & (y <= high))


@pytest.mark.parametrize("kind", NETWORKS)
@settings(max_examples=3)
@example(rows=200, columns=300, kin=None, seed=0)
@example(rows=160, columns=10, kin="groups", seed=0)
@given(
    rows=st.integers(150, 220),
    columns=st.sampled_from([2, 20, 120]),
    kin=st.sampled_from([None, "copies", "groups"]),
    seed=st.integers(0, 100),
)
def test_no_model_is_sure_of_noise(kind, rows, columns, kin, seed):
    X, y, groups, fresh, truth = noise(rows, columns, kin, seed)
    model = brief(kind)
    if is_classifier(model):
        odds = model.fit(X, y > 0, groups=groups).predict_proba(fresh)
        assert log_loss(truth > 0, odds) < np.log(2) + 0.07  # what the rarest chance gives
    else:
        assert model.fit(X, y, groups=groups).score(fresh, truth) > -0.12
        assert 0.83 < coverage(model, fresh, truth) < 0.97  # three deviations of its draw


@pytest.mark.parametrize(("rows", "level"), [(8, 0.9), (15, 0.95), (30, 0.9)])
@pytest.mark.parametrize("kind", [ELMRegressor, KernelELMRegressor])
def test_intervals_from_few_rows_cover(kind, rows, level):
    shares = []
    for seed in range(60):
        X, y, _, fresh, truth = noise(rows, 3, None, seed)
        slopes = np.array([1, -1, 0.5]) * (seed % 2)
        model = brief(kind).fit(X, y + X @ slopes)
        shares.append(coverage(model, fresh[:200], (truth + fresh @ slopes)[:200], level))
    assert level - 2 * np.std(shares) / np.sqrt(60) < np.mean(shares) < level + 0.05


def test_intervals_from_few_groups_cover_new_ones():
    shares = []
    for seed in range(12):
        X, y, _, fresh, truth = noise(15, 5, None, seed)
        groups, rng = np.arange(300) % 15, np.random.default_rng(seed)
        rows = X[groups] + 0.2 * rng.normal(size=(300, 5))
        model = brief(ELMRegressor, node="additive").fit(rows, y[groups], groups=groups)
        shares.append(coverage(model, fresh, truth))
    assert np.mean(shares) > 0.86


def test_hubers_intervals_cover_the_targets_as_they_are():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    y = X[:, 0] + 0.5 * rng.standard_t(3, len(X))
    model = brief(ELMRegressor, node="additive", loss="huber").fit(X[:1000], y[:1000])
    assert model.loss_ == "huber"
    for level in (0.9, 0.99):
        assert abs(coverage(model, X[1000:], y[1000:], level) - level) < 3e-2 * np.sqrt(
            10 - 10 * level
        )


@pytest.mark.parametrize("prune", [None, "auto"])
def test_growth_and_pruning_leave_groups_out(prune):
    X, y, _, fresh, truth = noise(100, 8, None, 0)
    groups = np.arange(1000) % 100
    rows = X[groups] + 0.05 * np.random.default_rng(1).normal(size=(1000, 8))
    fixed = {"node": "additive", "activation": "tanh", "gain": 2, "alpha": 1, "prune": prune}
    model = seeded(ELMRegressor, max_hidden=800, **fixed).fit(rows, y[groups], groups=groups)
    assert min(model.growth_curve_.values()) > 1
    assert prune is None or model.n_hidden_ < 10
    assert coverage(model, fresh, truth) > 0.8


def test_shifted_copies_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    images = rng.normal(size=(1150, 8, 8)).cumsum(axis=1).cumsum(axis=2)
    y = rng.integers(2, size=1150)
    model = ShiftAugmented(ELMClassifier(600), random_state=0).fit(images[:150], y[:150])
    assert log_loss(y[150:], model.predict_proba(images[150:])) < np.log(2) + 0.03


def test_a_wide_classifier_keeps_rows_of_a_rare_class_to_learn_from():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(13_000, 20)).astype("f4")
    y = X[:, 0] + X[:, 1] * X[:, 2] + 0.5 * rng.normal(size=len(X)) > 4
    model = seeded(ELMClassifier, n_hidden=3000).fit(X[:7000], y[:7000])
    odds = model.predict_proba(X[7000:])[:, 1]
    assert model.solver_ == "iterative"
    assert odds.max() > 0.9
    assert average_precision_score(y[7000:], odds) > 0.55
    assert log_loss(y[7000:], odds) < 0.02
