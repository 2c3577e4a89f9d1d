"""Probabilities and standard deviations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.datasets import make_classification, make_friedman1
from sklearn.linear_model import Ridge

from elmcore import ELMClassifier, ELMRegressor, HELMRegressor, OSELMRegressor
from support import CLASSIFIERS, REGRESSORS, last_hidden_layer, problem, seeded, small

FIXED = {"activation": "tanh", "gain": 2, "scaling": "standard", "alpha": 0.5}


def left_out(nodes, targets, groups):
    """Each row's scores from a fit without its group."""
    scores = np.empty_like(targets)
    for group in set(groups):
        rest = groups != group
        scores[~rest] = Ridge(0.5).fit(nodes[rest], targets[rest]).predict(nodes[~rest])
    return scores


@pytest.mark.parametrize("nodes", [30, 400], ids=["tall", "wide"])
def test_the_temperature_is_the_most_likely_for_left_out_rows_and_their_copies(nodes):
    X, y = problem(ELMClassifier(), rows=90)
    groups = np.r_[0:90, 0:30]
    X, y = X[groups], y[groups]
    model = small(ELMClassifier, n_hidden=nodes, **FIXED).fit(X, y)
    scores = left_out(last_hidden_layer(model, X), 2 * np.eye(3)[y] - 1, groups)
    truth = np.eye(3)[y] * (1 - 1 / 91) + 1 / 91 / 3
    best = minimize_scalar(lambda sharpness: -(truth * log_softmax(sharpness * scores, 1)).sum()).x
    expected = np.exp(log_softmax(best * model.decision_function(X), 1))
    assert_allclose(model.predict_proba(X), expected, atol=1e-4)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("classes", [2, 4])
def test_confidence_matches_accuracy_on_new_rows(kind, classes):
    X, y = make_classification(
        6000, 12, n_informative=6, n_classes=classes, flip_y=0.1, random_state=0
    )
    odds = small(kind, n_hidden=500).fit(X[:1000], y[:1000]).predict_proba(X[1000:])
    sure, right = odds.max(axis=1), odds.argmax(axis=1) == y[1000:]
    gaps = [sure[part].mean() - right[part].mean() for part in np.array_split(sure.argsort(), 5)]
    assert np.abs(gaps).mean() < 0.05


def exact_leverages(model, X, fresh):
    nodes = np.c_[np.ones(len(X)), last_hidden_layer(model, X)]
    rows = np.c_[np.ones(len(fresh)), last_hidden_layer(model, fresh)]
    system = nodes.T @ nodes + np.diag(np.r_[0, np.full(model.n_hidden_, model.alpha_)])
    return np.einsum("ij,ji->i", rows, np.linalg.solve(system, rows.T))


def test_the_deviation_is_that_of_bayesian_ridge_with_left_out_errors_as_noise():
    X, y = make_friedman1(150, noise=1, random_state=0)
    model = small(ELMRegressor, **FIXED).fit(X, y)
    errors = y - left_out(last_hidden_layer(model, X), y, np.arange(150))
    noise = np.mean(errors**2 * (1 - exact_leverages(model, X, X)))
    expected = np.sqrt(noise * (1 + exact_leverages(model, X, 2 * X)))
    assert_allclose(model.predict(2 * X, return_std=True)[1], expected)


@pytest.mark.parametrize("rows", [100, 900], ids=["wide", "tall"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_wide_layers_sketch_is_close(rows, dtype):
    X, y = make_friedman1(rows, noise=1, random_state=0)
    model = small(ELMRegressor, n_hidden=500, dtype=dtype, **FIXED).fit(X, y)
    fresh = np.vstack([X, np.random.default_rng(0).normal(size=(900, 10))])
    exact = model._noise * np.sqrt(1 + exact_leverages(model, X, fresh))
    ratios = model.predict(fresh, return_std=True)[1] / exact
    assert abs(ratios.mean() - 1) < 0.03
    assert ratios.std() < 0.1


@pytest.mark.parametrize("kind", [HELMRegressor, OSELMRegressor])
def test_the_deviation_follows_partial_fit(kind):
    X, y = make_friedman1(400, noise=1, random_state=0)
    warm = {"n_warmup": 100} if kind is OSELMRegressor else {}
    model = (
        small(kind, n_hidden=90, **FIXED, **warm)
        .fit(X[:100], y[:100])
        .partial_fit(X[100:], y[100:])
    )
    expected = model._noise * np.sqrt(1 + exact_leverages(model, X, 2 * X))
    assert_allclose(model.predict(2 * X, return_std=True)[1], expected, rtol=1e-6)


@pytest.mark.parametrize("kind", REGRESSORS)
def test_intervals_cover_new_rows_for_each_target(kind):
    X, y = make_friedman1(4600, noise=1, random_state=0)
    Y = np.c_[y, 1e6 + 100 * X[:, 0] + np.random.default_rng(0).normal(0, 30, len(X))]
    model = small(kind, n_hidden=300).fit(X[:600], Y[:600])
    predicted, deviations = model.predict(X[600:], return_std=True)
    assert_array_equal(predicted, model.predict(X[600:]))
    assert_allclose(
        np.mean(np.abs(Y[600:] - predicted) < 1.645 * deviations, axis=0), 0.9, atol=0.04
    )
    assert model.predict(X[:99] + 2, return_std=True)[1].mean() > deviations.mean()


@pytest.mark.parametrize("kind", REGRESSORS)
def test_shapes_and_bad_input(kind):
    X, y = problem(kind())
    model = seeded(kind, n_hidden=20).fit(X, y)
    assert model.predict(X[:3].tolist(), return_std=True)[1].shape == (3,)
    with pytest.raises(TypeError, match="return_std"):
        model.predict(X, return_std="yes")
    with pytest.raises(ValueError, match="X contains NaN"):
        model.predict(X * np.nan, return_std=True)
