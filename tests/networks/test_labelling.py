"""Class weights, several labels a row, and scikit-learn's ensembles."""

import pickle

import dask.array as da
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.utils.class_weight import compute_sample_weight

import elmcore
from elmcore import ELMClassifier, OSELMClassifier
from support import CLASSIFIERS, NETWORKS, last_hidden_layer, problem, small

ONLINE = [kind for kind in CLASSIFIERS if hasattr(kind, "partial_fit")]
NAMES = np.array(["ant", "bee", "cat"])


def labelled(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    noisy = X + rng.normal(0, 0.5, X.shape)
    return X, np.c_[noisy[:, 0] > 0, noisy[:, 1] + X[:, 0] > 1, noisy[:, 2] < -0.5].astype(int)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("given", ["balanced", {"ant": 5, "cat": 0.5}], ids=str)
def test_class_weights_are_weights_of_rows(kind, given):
    X, y = problem(kind())
    expected = small(kind).fit(X, NAMES[y], compute_sample_weight(given, NAMES[y])).predict_proba(X)
    assert_allclose(
        small(kind, class_weight=given).fit(X, NAMES[y]).predict_proba(X), expected, atol=1e-6
    )


def test_balancing_counts_the_weights_of_rows():
    X, y = problem(ELMClassifier())
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    model = small(ELMClassifier, class_weight="balanced")
    expected = model.fit(X.repeat(counts, 0), y.repeat(counts)).decision_function(X)
    assert_allclose(model.fit(X, y, counts).decision_function(X), expected, atol=1e-7)


def test_a_weight_for_an_absent_class():
    X, y = problem(ELMClassifier())
    assert small(ELMClassifier, class_weight={0: 1, 1: 2, 2: 1, 3: 9}).fit(X, y).score(X, y) > 0.8
    with pytest.raises(ValueError, match=r"class_weight has \['bea'\], but the classes are"):
        small(ELMClassifier, class_weight={"bea": 2}).fit(X, NAMES[y])


@pytest.mark.parametrize("kind", ONLINE)
def test_class_weights_in_a_stream(kind, path):
    X, y = problem(kind())
    given = {np.int64(0): 3.0, 2: 0.5}
    weighted, plain = small(kind, class_weight=given), small(kind)
    for part in (slice(0, 70), slice(70, 71), slice(71, None)):
        elmcore.save(weighted.partial_fit(X[part], y[part]), path, keep_rows=True)
        weighted = elmcore.load(path)
        plain.partial_fit(X[part], y[part], sample_weight=np.array([3, 1, 0.5])[y[part]])
    assert weighted.class_weight == given
    assert_allclose(weighted.decision_function(X), plain.decision_function(X), atol=1e-9)
    with pytest.raises(ValueError, match="class_weight must be a dict"):
        small(kind, class_weight="balanced").partial_fit(X, y)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_several_labels_a_row(kind, path):
    (X, Y), (fresh, truth) = labelled(600), labelled(3000, seed=1)
    model = small(kind, n_hidden=100).fit(X, Y)
    predicted, odds = model.predict(fresh), model.predict_proba(fresh)
    assert (predicted == truth).mean() > 0.85
    assert_array_equal(predicted, odds > 0.5)
    assert_array_equal(predicted, model.decision_function(fresh) > 0)
    assert abs(np.maximum(odds, 1 - odds).mean() - (predicted == truth).mean()) < 0.02

    elmcore.save(model, path)
    for twin in (elmcore.load(path), pickle.loads(pickle.dumps(elmcore.Predictor.load(path)))):
        assert_array_equal(twin.predict(fresh), predicted, strict=True)
        assert_allclose(twin.predict_proba(fresh), odds, atol=1e-7)
    assert_array_equal(twin.predict(fresh[0]), predicted[0], strict=True)
    exported = elmcore.to_onnx(model, dtype="float64").SerializeToString()
    label, probabilities, _ = onnxruntime.InferenceSession(exported).run(None, {"X": fresh})
    assert_array_equal(label, predicted)
    assert_allclose(probabilities, odds, atol=1e-6)

    assert model.fit(X, Y[:, 0]).predict(fresh).shape == (3000,)


@pytest.mark.parametrize(
    "holder",
    [
        np.ndarray.tolist,
        pd.DataFrame,
        pl.DataFrame,
        scipy.sparse.csr_matrix,
        zarr.array,
        lambda Y: Y.astype(bool),
        lambda Y: pd.DataFrame(Y).astype("boolean"),
    ],
)
def test_label_columns_as_people_hold_them(holder):
    X, Y = labelled()
    assert_array_equal(
        small(ELMClassifier).fit(X, holder(Y)).predict(X), small(ELMClassifier).fit(X, Y).predict(X)
    )


def test_label_columns_on_dask():
    X, Y = labelled()
    rows = da.from_array(X, (70, 4))
    model = small(ELMClassifier).fit(rows, da.from_array(Y, (50, 3)))
    assert_allclose(
        model.predict_proba(rows).compute(), small(ELMClassifier).fit(X, Y).predict_proba(X)
    )


def test_labels_that_never_vary_and_weights_for_each_label():
    X, Y = labelled()
    Y = np.c_[Y, np.zeros(len(X), int), np.ones(len(X), int)]
    assert_array_equal(small(ELMClassifier).fit(X, Y).predict(X)[:, 3:], Y[:, 3:])
    for given in ("balanced", [{0: 1, 1: 4}] * 3):
        expected = small(ELMClassifier).fit(X, Y[:, :3], compute_sample_weight(given, Y[:, :3]))
        found = small(ELMClassifier, class_weight=given).fit(X, Y[:, :3])
        assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("bad", [2, np.nan, pd.NA, "yes"])
def test_bad_label_columns(bad):
    X, Y = labelled()
    Y = Y.astype(object)
    Y[5, 1] = bad
    with pytest.raises(ValueError, match="must hold 0 or 1 for each label"):
        small(ELMClassifier).fit(X, Y)


@pytest.mark.parametrize("kind", ONLINE)
def test_label_columns_in_a_stream(kind):
    X, Y = labelled()
    model = small(kind, alpha=1, scaling="range").partial_fit(X[:100], Y[:100], classes=[0, 1, 2])
    model.partial_fit(X[100:101], Y[100:101]).partial_fit(X[101:], Y[101:])
    nodes = last_hidden_layer(model, X)
    nodes -= nodes.mean(axis=0)
    hat = nodes @ np.linalg.solve(nodes.T @ nodes + np.eye(40), nodes.T)
    assert_allclose(
        model.decision_function(X), hat @ (2 * Y - 1) + (2 * Y - 1).mean(axis=0), atol=1e-7
    )
    for wrong in (Y[:, 0], Y[:, :2]):
        with pytest.raises(ValueError, match="a column for each of the 3 labels"):
            model.partial_fit(X, wrong)


def test_a_stream_of_labels_may_start_with_one_row():
    X, Y = labelled()
    model = small(OSELMClassifier).partial_fit(X[:1], Y[:1])
    assert_array_equal(model.predict(X[5:6]), Y[:1])
    assert (model.partial_fit(X[1:], Y[1:]).predict(X) == Y).mean() > 0.85


@pytest.mark.parametrize("kind", NETWORKS)
def test_bagging_and_voting(kind):
    X, y = problem(kind(), rows=500)
    members = [("first", small(kind)), ("second", small(kind, alpha=0.1))]
    if is_classifier(kind()):
        y = NAMES[y]
        committees = (
            ensemble.BaggingClassifier,
            lambda: ensemble.VotingClassifier(members, voting="soft"),
        )
    else:
        committees = ensemble.BaggingRegressor, lambda: ensemble.VotingRegressor(members)
    alone = small(kind).fit(X[:200], y[:200]).score(X[200:], y[200:])
    for committee in (committees[0](small(kind), 5, random_state=0), committees[1]()):
        assert committee.fit(X[:200], y[:200]).score(X[200:], y[200:]) > alone - 0.1
