import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.utils import estimator_checks

import elmcore
from elmcore import OneClassELM
from support import last_hidden_layer, raw_table


def ring(rows, seed=0):
    """Its centre, and so its mean, is an outlier."""
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, 2 * np.pi, rows)
    return (np.c_[np.sin(angles), np.cos(angles)] + rng.normal(0, 0.05, (rows, 2))) * [1, 1e4]


def detector(**params):
    return OneClassELM(100, random_state=0, **params)


@estimator_checks.parametrize_with_checks(
    [detector(), detector(novelty=False), elmcore.RandomConvolutions(30)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.each_isa
def test_a_score_is_minus_the_leverage():
    X, new = np.repeat(ring(150), 2, axis=0), 1.5 * ring(20, 1)
    weights = np.random.default_rng(0).uniform(0, 3, len(X))
    model = detector(alpha=0.3).fit(X, sample_weight=weights)
    old, fresh = (np.c_[np.ones(len(rows)), last_hidden_layer(model, rows)] for rows in (X, new))
    inverse = np.linalg.inv(old.T * weights @ old + np.diag([0] + [0.3] * 100))
    assert_allclose(model.score_samples(new), -np.einsum("ij,jk,ik->i", fresh, inverse, fresh))
    assert_allclose(elmcore.freeze(model).scores(new), model.decision_function(new), atol=1e-9)


@pytest.mark.parametrize("share", [0.01, 0.2])
def test_the_threshold_holds_on_new_rows(share):
    alarms = [
        detector(contamination=share).fit(ring(800, seed)).predict(ring(2000, 9)) < 0
        for seed in range(4)
    ]
    assert np.mean(alarms) == pytest.approx(share, abs=0.004 + share / 10)


def test_it_finds_holes_and_far_rows_in_a_size_that_does_not_grow():
    few, many = detector().fit(ring(4100)), detector().fit(ring(30_000))
    for model in (few, many):
        assert_array_equal(model.predict([[0, 0], [2, 0], [1e6, 1e9], [0, 1e4]]), [-1, -1, -1, 1])
    assert len(pickle.dumps(many)) < 1.01 * len(pickle.dumps(few))


def test_a_stream_forgets_what_was_normal():
    model, moved = detector(forgetting=0.99, n_warmup=200), ring(900, 1) / 2
    for row in ring(300):
        model.partial_fit(row[None])
    assert np.mean(model.predict(moved) < 0) > 0.95
    for row in moved[:700]:
        model.partial_fit(row[None])
    assert np.mean(model.predict(moved[700:]) < 0) < 0.12
    assert np.mean(model.predict(ring(200, 2)) < 0) > 0.95


def test_a_raw_table_and_its_file(path):
    X, new = raw_table()[0].drop(columns="id"), raw_table(100, 1)[0].drop(columns="id")
    new.loc[:9, "count"] = 40
    model = OneClassELM(random_state=0).fit(X)
    assert roc_auc_score(new.index < 10, -model.score_samples(new)) > 0.99
    elmcore.save(model, path, keep_rows=True)
    assert_array_equal(elmcore.Predictor.load(path).predict(new), model.predict(new))
    later = elmcore.load(path).partial_fit(new).decision_function(X)
    assert_allclose(later, model.partial_fit(new).decision_function(X))


@pytest.mark.parametrize(
    "bad", [{"contamination": 0.7}, {"contamination": "auto"}, {"alpha": 0}, {"gain": "auto"}]
)
def test_bad_settings(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        detector(**bad).fit(ring(50))
