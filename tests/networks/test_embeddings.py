"""Tables in which no column stands out, where a logistic regression takes the place of rules."""

import io

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.metrics import log_loss, roc_auc_score
from threadpoolctl import threadpool_limits

import elmcore
from elmcore import ELMClassifier
from support import relative_error, seeded

WIDTH = 96


def embeddings(each, classes=30, seed=0, width=WIDTH):
    """Rows of length 1 around class means, which come in families of three."""
    fixed, rng = np.random.default_rng(7), np.random.default_rng(seed)
    means = fixed.normal(size=(classes, width))
    means = 0.5 * means[np.arange(classes) // 3] + 0.3 * fixed.normal(size=means.shape)
    y = rng.permutation(np.arange(each * classes) % classes)
    X = means[y] + rng.normal(size=(len(y), width))
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype("f4"), y


X, Y = embeddings(20)
NEW, NEW_Y = embeddings(100, seed=1)


def is_logistic(model):
    return model.n_rules_ == 0 < model.n_linear_ and (model.activation_, model.gain_) == ("sine", 1)


def best_logistic(x, y, new, new_y):
    """By its log loss on the new rows."""
    peers = [LogisticRegression(C=C).fit(x, y) for C in (1, 10, 100, 1000)]
    return min(peers, key=lambda peer: log_loss(new_y, peer.predict_proba(new)))


@pytest.mark.each_isa
@pytest.mark.parametrize(("each", "classes", "width"), [(8, 30, 96), (50, 30, 96), (500, 2, 400)])
def test_the_default_is_level_with_the_best_logistic_regression(each, classes, width):
    x, y = embeddings(each, classes, width=width)
    new, new_y = embeddings(3000 // classes, classes, seed=1, width=width)
    model = seeded(ELMClassifier).fit(x, y)
    assert is_logistic(model)
    peer = best_logistic(x, y, new, new_y)
    assert model.score(new, new_y) > peer.score(new, new_y) - 0.01
    own, least = (log_loss(new_y, each.predict_proba(new)) for each in (model, peer))
    assert own < 1.05 * least + 0.01
    assert model.n_hidden_ in model.growth_curve_


def test_rows_of_no_known_class_get_a_low_top_probability():
    known, new_known = Y < 24, NEW_Y < 24
    model = seeded(ELMClassifier).fit(X[known], Y[known])
    peer = best_logistic(X[known], Y[known], NEW[new_known], NEW_Y[new_known])
    own, other = (roc_auc_score(new_known, m.predict_proba(NEW).max(1)) for m in (model, peer))
    assert own > other - 0.02


def test_one_column_that_stands_out_still_gets_rules():
    band = np.random.default_rng(0).normal(size=len(X))
    model = seeded(ELMClassifier).fit(np.c_[X, band], (Y % 2 == 0) | (abs(band) < 0.6))
    assert model.n_rules_ > 0


@pytest.mark.parametrize("directions", [2, 20])
def test_classes_that_no_line_parts_get_tuned_nodes(directions):
    """A chequerboard with a linear part, or a shell. Every column tells something of each."""
    rng = np.random.default_rng(0)
    h = rng.normal(size=(3000, directions))
    x = (h @ rng.normal(size=(directions, WIDTH)) + 0.1 * rng.normal(size=(3000, WIDTH))).astype(
        "f4"
    )
    bent = np.sin(3 * h).prod(1) > 0 if directions == 2 else (h**2).mean(1) > 1
    y = 2 * (h.sum(1) > 0) + bent
    model = seeded(ELMClassifier, max_hidden=1000).fit(x[:1200], y[:1200])
    assert model.score(x[1200:], y[1200:]) > 0.8


def test_mixed_units_a_spike_and_a_constant_column_change_little():
    units = np.logspace(-8, 8, WIDTH)
    x, new = (np.c_[rows * units + units, np.ones(len(rows))] for rows in (X, NEW))
    x[3, 5] = 1e12
    model = seeded(ELMClassifier).fit(x, Y)
    assert is_logistic(model)
    assert model.score(new, NEW_Y) > seeded(ELMClassifier).fit(X, Y).score(NEW, NEW_Y) - 0.02


def test_weights_count_and_their_unit_does_not():
    weights = 1.0 * (np.arange(len(Y)) % 4 > 0)
    spoilt = np.where(weights > 0, Y, 0)
    model = seeded(ELMClassifier).fit(X, spoilt, weights)
    assert is_logistic(model)
    clean = seeded(ELMClassifier).fit(X, Y, 1e6 * weights)
    assert_allclose(model.predict_proba(NEW), clean.predict_proba(NEW), atol=1e-3)
    favoured = seeded(ELMClassifier, class_weight={0: 10}).fit(X, Y, weights)
    assert favoured.predict_proba(NEW)[:, 0].mean() > 1.1 * clean.predict_proba(NEW)[:, 0].mean()


def test_groups_keep_paraphrases_from_making_it_too_sure():
    near = np.repeat(X[:300], 4, axis=0) + 0.03 * np.random.default_rng(0).normal(
        size=(1200, WIDTH)
    )
    model = seeded(ELMClassifier).fit(near, np.repeat(Y[:300], 4), groups=np.arange(1200) // 4)
    assert is_logistic(model)
    assert abs(model.predict_proba(NEW).max(1).mean() - model.score(NEW, NEW_Y)) < 0.1


def test_threads_and_freezing_change_nothing_and_a_budget_keeps_the_line():
    model = seeded(ELMClassifier).fit(X, Y)
    with threadpool_limits(1):
        alone = seeded(ELMClassifier).fit(X, Y)
    assert_array_equal(alone.predict_proba(NEW), model.predict_proba(NEW))
    assert_allclose(elmcore.freeze(model).predict_proba(NEW), model.predict_proba(NEW), atol=1e-4)
    small = seeded(ELMClassifier, max_bytes=24_000).fit(X, Y)
    elmcore.save(elmcore.freeze(small), file := io.BytesIO())
    assert file.tell() <= 24_000
    assert small.score(NEW, NEW_Y) > model.score(NEW, NEW_Y) - 0.01


@pytest.mark.parametrize("place", ["dask", "torch"])
def test_partitions_and_a_device_give_the_same_model(place):
    model = seeded(ELMClassifier, max_hidden=200, dtype="f8")
    expected = model.fit(X, Y).decision_function(NEW)
    if place == "dask":
        model.fit(da.from_array(X, chunks=(170, -1)), Y)
    else:
        model.set_params(device=pytest.importorskip("torch").device("cpu")).fit(X, Y)
    assert is_logistic(model)
    assert relative_error(model.decision_function(NEW), expected) < 1e-2


@pytest.mark.parametrize("each", [7, 12, 60])
def test_classes_that_differ_in_directions_of_little_variance(each):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(WIDTH, WIDTH)))[0]
    mix = np.logspace(0, -2, WIDTH)[:, None] * turn
    x, y = embeddings(each)
    model = seeded(ELMClassifier).fit(x @ mix, y)
    assert is_logistic(model) == (each > 8)
    peer = RidgeClassifierCV(np.logspace(-7, 1, 9)).fit(x @ mix, y)
    assert model.score(NEW @ mix, NEW_Y) > peer.score(NEW @ mix, NEW_Y) - 0.01
