"""Probabilities of rare classes, against the true ones."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, roc_auc_score

import elmcore
from elmcore import ELMClassifier, HELMClassifier
from support import CLASSIFIERS, SDAE_DPELMS, seeded


def risks(rows, seed=0, offset=5):
    """Under 3% are positive."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 5))
    truth = expit(1.5 * X[:, 0] + X[:, 1] - offset)
    return X, rng.random(rows) < truth, truth


def assert_near_the_truth(found, y, truth):
    riskiest = truth > np.quantile(truth, 0.95)
    assert found[riskiest].mean() == pytest.approx(truth[riskiest].mean(), rel=0.3)
    assert found.mean() == pytest.approx(truth.mean(), rel=0.3)
    assert log_loss(y, found) < 1.1 * log_loss(y, truth)
    assert roc_auc_score(y, found) > roc_auc_score(y, truth) - 0.03


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("rare_first", [False, True])
def test_one_rare_class_of_two(kind, rare_first):
    X, y, _ = risks(3000)
    params = {"max_iter": 20} if kind in SDAE_DPELMS else {}
    model = seeded(kind, n_hidden=100, **params).fit(X, y ^ rare_first)
    X, y, truth = risks(10_000, 1)
    odds = model.predict_proba(X)
    assert_near_the_truth(odds[:, 1 - rare_first], y, truth)
    assert_array_equal(model.predict(X), odds.argmax(axis=1))
    assert_allclose(elmcore.freeze(model).predict_proba(X), odds, atol=1e-8)


def test_one_in_a_thousand_among_more_rows_than_the_sample_holds():
    model = seeded(ELMClassifier, n_hidden=100).fit(*risks(150_000, offset=8.5)[:2])
    X, y, truth = risks(100_000, 1, offset=8.5)
    assert_near_the_truth(model.predict_proba(X)[:, 1], y, truth)


def test_a_rare_class_among_common_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(16_000, 5))
    truth = softmax(np.c_[X[:, 2], -X[:, 2], 1.5 * X[:, 0] + X[:, 1] - 4], axis=1)
    y = (truth.cumsum(axis=1) < rng.random((len(X), 1))).sum(axis=1)
    odds = seeded(ELMClassifier, n_hidden=100).fit(X[:6000], y[:6000]).predict_proba(X[6000:])
    assert_near_the_truth(odds[:, 2], y[6000:] == 2, truth[6000:, 2])


def test_rare_labels():
    X, y, _ = risks(6000)
    model = seeded(ELMClassifier, n_hidden=100).fit(X, np.c_[risks(6000, offset=4)[1], y])
    X, y, truth = risks(10_000, 1)
    assert_near_the_truth(model.predict_proba(X)[:, 1], y, truth)


def test_a_fit_goes_on_with_its_rare_class():
    X, y, _ = risks(4000)
    model = seeded(HELMClassifier, n_hidden=60, resumable=True).fit(X[:3000], y[:3000])
    before = model.predict_proba(X)
    model = pickle.loads(pickle.dumps(model)).partial_fit(X[:1], y[:1], sample_weight=[0])
    assert_allclose(model.predict_proba(X), before, atol=1e-8)
    model.partial_fit(X[3000:], y[3000:])
    X, y, truth = risks(10_000, 1)
    assert_near_the_truth(model.predict_proba(X)[:, 1], y, truth)
