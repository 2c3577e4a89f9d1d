"""Sites that share features add up, and rows can be unlearned."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import elmcore
from elmcore import (
    HELMClassifier,
    HELMRegressor,
    OneClassELM,
    OSELMClassifier,
    OSELMRegressor,
    SDAEDPELMClassifier,
)
from elmcore.vision import ImageClassifier
from support import last_hidden_layer, output, seeded, small

rng = np.random.default_rng(0)
LABELS = np.arange(1500) % 6
X = rng.normal(size=(1500, 5)) + 1.5 * rng.normal(size=(6, 5))[LABELS]
WEIGHTS = 1.0 + np.arange(1500) % 7
KINDS = [OSELMClassifier, OSELMRegressor, OneClassELM, HELMClassifier, HELMRegressor]


def targets_of(kind):
    return np.sin(X[:, :2]) + X[:, 2:4] if "Regressor" in kind.__name__ else LABELS


def answers(model):
    return model.score_samples(X) if isinstance(model, OneClassELM) else output(model, X)


def learn(model, rows):
    return model.partial_fit(X[rows], targets_of(type(model))[rows], sample_weight=WEIGHTS[rows])


def first(kind):
    return learn(small(kind, n_hidden=40), FIRST)


FIRST, SECOND, THIRD = LABELS < 2, (LABELS == 2) | (LABELS == 5), (LABELS == 3) | (LABELS == 4)


@pytest.mark.parametrize("kind", [*KINDS, SDAEDPELMClassifier])
def test_sites_merge_into_the_model_of_all_rows(kind, path):
    base = first(kind)
    at_once = learn(base.empty_copy(), slice(None))
    elmcore.save(base.empty_copy(), path)
    elmcore.save(learn(elmcore.load(path), THIRD), path)
    hub = base.empty_copy().merge(elmcore.load(path)).merge(learn(base.empty_copy(), SECOND))
    hub = pickle.loads(pickle.dumps(hub)).merge(base)
    assert_allclose(answers(hub), answers(at_once), atol=1e-6)
    by_task = learn(learn(learn(base.empty_copy(), THIRD), FIRST), SECOND)
    assert_allclose(answers(by_task), answers(at_once), atol=1e-6)


def test_a_merged_readout_is_the_ridge_solution():
    model = first(OSELMClassifier)
    site = learn(model.empty_copy(), ~FIRST)
    assert_array_equal(site.classes_, [2, 3, 4, 5])
    nodes = last_hidden_layer(model.merge(site), X)
    exact = Ridge(model.alpha_).fit(nodes, 2 * np.eye(6)[LABELS] - 1, WEIGHTS)
    assert_allclose(model.decision_function(X), exact.predict(nodes), atol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_removing_gives_the_model_that_never_saw_the_rows(kind, path):
    base, y = first(kind), targets_of(kind)
    gone = THIRD | (np.arange(1500) % 11 == 0)
    model, never = learn(base.empty_copy(), slice(None)), learn(base.empty_copy(), ~gone)
    model.remove(X[gone], y[gone], WEIGHTS[gone])
    if "Regressor" in kind.__name__:  # whose bounds have seen them
        assert_allclose(answers(model)[~gone], answers(never)[~gone], atol=1e-6)
    else:
        assert_allclose(answers(model), answers(never), atol=1e-6)
    elmcore.save(model, path, keep_rows=True)
    stored = path.read_bytes()
    assert not any(row.tobytes() in stored for row in X[gone])
    assert any(row.tobytes() in stored for row in X[~gone])


def test_classes_go_down_to_one_and_come_back():
    names = np.array(["a", "b", "c"])[LABELS % 3]
    model = seeded(OSELMClassifier, n_hidden=30).fit(X[:300], names[:300]).empty_copy()
    before = model.partial_fit(X, names).decision_function(X)
    for name, left in ("a", ["b", "c"]), ("c", ["b"]):
        assert_array_equal(model.remove(X[names == name], names[names == name]).classes_, left)
    assert set(model.predict(X)) == {"b"}
    model.partial_fit(X[names != "b"], names[names != "b"])
    assert_allclose(model.decision_function(X), before, atol=1e-6)


def test_a_fit_in_float64_can_lose_rows():
    model = small(HELMClassifier, n_hidden=40).fit(X, LABELS)
    never = model.empty_copy().partial_fit(X[100:], LABELS[100:])
    assert_allclose(answers(model.remove(X[:100], LABELS[:100])), answers(never), atol=1e-6)


@pytest.mark.parametrize("through_file", [False, True])
def test_probabilities_stay_calibrated(through_file, path):
    x, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    (test, x), (truth, y) = np.split(x[order], [600]), np.split(y[order], [600])
    model = seeded(OSELMClassifier, n_hidden=100).fit(x[y < 5], y[y < 5])
    site = model.empty_copy().partial_fit(x[y >= 5], y[y >= 5])
    elmcore.save(site, path)
    odds = model.merge(elmcore.load(path) if through_file else site).predict_proba(test)
    assert odds.max(axis=1).mean() == pytest.approx(np.mean(odds.argmax(axis=1) == truth), abs=0.03)


def test_a_table_with_categories_merges_and_unlearns(path):
    table = pd.DataFrame(X).add_prefix("x")
    table["few"], table["many"] = np.resize(list("abcd"), 1500), [f"c{i % 97}" for i in range(1500)]
    table.loc[::9, "x1"] = np.nan
    table.loc[SECOND, "few"] = "new"
    base = seeded(OSELMClassifier, n_hidden=40).fit(table[FIRST], LABELS[FIRST])
    with pytest.raises(ValueError, match="cannot be removed exactly"):
        base.remove(table[FIRST][:5], LABELS[FIRST][:5])
    elmcore.save(base.empty_copy(), path)
    site = elmcore.load(path).partial_fit(table[SECOND], LABELS[SECOND])
    rest = base.empty_copy().partial_fit(table[THIRD], LABELS[THIRD])
    at_once = base.empty_copy().partial_fit(table[~FIRST], LABELS[~FIRST])
    expected = rest.decision_function(table)
    assert_allclose(output(rest.merge(site), table), output(at_once, table), atol=1e-4)
    rest.remove(table[SECOND], LABELS[SECOND])
    assert_allclose(rest.decision_function(table), expected, atol=1e-4)
    assert base.merge(at_once).score(table[FIRST], LABELS[FIRST]) > 0.6
    assert_array_equal(elmcore.freeze(base).predict(table), base.predict(table))


def test_images_merge_and_unlearn():
    x, y = load_digits(return_X_y=True)
    x, y = x[:300].reshape(-1, 8, 8), y[:300]
    base = small(ImageClassifier, image_shape=(8, 8), n_hidden=60, mirror=True).fit(
        x[y < 5], y[y < 5]
    )
    low, high = (base.empty_copy().partial_fit(x[rows], y[rows]) for rows in (y < 5, y >= 5))
    before = low.decision_function(x)
    at_once = base.empty_copy().partial_fit(x, y)
    assert_array_equal(low.merge(high).predict(x), at_once.predict(x))
    assert_allclose(low.remove(x[y >= 5], y[y >= 5]).decision_function(x), before, atol=1e-3)


def test_what_cannot_be_exact_is_refused_and_changes_nothing():
    model, fading = first(OSELMClassifier), small(OSELMClassifier, forgetting=0.99).fit(X, LABELS)
    before = answers(model)
    apart = learn(small(OSELMClassifier, n_hidden=40), SECOND)
    for error, words, act in [
        (ValueError, "different features", lambda: model.merge(apart)),
        (TypeError, "other must be", lambda: model.merge(first(OSELMRegressor))),
        (NotFittedError, "not fitted", lambda: model.merge(OSELMClassifier())),
        (NotFittedError, "not fitted", OSELMClassifier().empty_copy),
        (ValueError, "has not learned", lambda: model.remove(X[:1] + 1, LABELS[:1])),
        (ValueError, "at this weight", lambda: model.remove(X[:1], LABELS[:1], [9])),
        (ValueError, "a class that", lambda: model.remove(X[5:6], LABELS[5:6])),
        (ValueError, "NaN", lambda: model.remove(X[:1] * np.nan, LABELS[:1])),
        (ValueError, "forgetting=1", lambda: fading.remove(X[:1], LABELS[:1])),
    ]:
        with pytest.raises(error, match=words):
            act()
    assert_array_equal(answers(model), before)
    assert_array_equal(apart.classes_, [2, 5])


def test_rows_behind_new_features_are_refused_even_after_a_file(path):
    x = np.random.default_rng(0).normal(size=(9000, 4))
    x[:5000] *= 0.01
    y = np.sin(2 * x[:, 0]) + x[:, 1]
    elmcore.save(seeded(OSELMRegressor, n_hidden=40).fit(x, y), path)
    with pytest.raises(ValueError, match="cannot be removed exactly"):
        elmcore.load(path).remove(x[:9], y[:9])
