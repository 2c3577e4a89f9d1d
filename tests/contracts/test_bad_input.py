"""Bad input gets an error that names it, and leaves the model as it was."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError

from elmcore import ELMRegressor
from support import (
    CLASSIFIERS,
    ESTIMATORS,
    KERNELS,
    NETWORKS,
    OSELMS,
    ROW_MODELS,
    output,
    problem,
    small,
    strict,
)


def with_value(array, value):
    copy = np.array(array, dtype=float)
    copy.flat[7] = value
    return copy


def assert_refused(model, error, message, *arguments, **keywords):
    before = pickle.dumps(model)
    with pytest.raises(error, match=message):
        model.fit(*arguments, **keywords)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X: with_value(X, np.nan), "X contains NaN at row 1, column 2"),
        (
            lambda X: np.asfortranarray(with_value(X, np.inf)),
            "X contains infinity at row 1, column 2",
        ),
        (lambda X: pd.DataFrame(with_value(X, np.nan)).convert_dtypes(), "X contains NaN at row 1"),
        (lambda X: np.ma.masked_less(X, 5), "X has masked entries"),
        (lambda X: X[:0], "0 sample"),
        (lambda X: X[:, 0], "2D array"),
        (lambda X: X[:, :, None], "dim 3"),
        (lambda X: X * 1j, "Complex data"),
        (lambda X: pd.DataFrame(X).astype({2: str}).replace("4.0", "four"), "column 2"),
    ],
)
def test_bad_features(kind, spoil, message):
    X, y = problem(kind())
    model = strict(kind).fit(X, y)
    assert_refused(model, ValueError, message, spoil(X), y)
    with pytest.raises(ValueError, match=message):
        output(model, spoil(X))


@pytest.mark.parametrize("kind", NETWORKS)
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda y: with_value(y, np.nan), "y contains NaN"),
        (lambda y: with_value(y, np.inf), "y contains infinity"),
        (lambda y: np.ma.masked_less(y, 1), "y has masked entries"),
        (lambda y: y[:-1], "X and y have inconsistent numbers of samples: 120 and 119"),
        (lambda y: None, "requires y"),
    ],
)
def test_bad_targets(kind, spoil, message):
    X, y = problem(kind())
    assert_refused(small(kind).fit(X, y), ValueError, message, X[:, :3], spoil(y))


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", None, "b"], "y has missing labels"),
        (["a", float("nan"), "b"], "y has missing labels"),
        (pd.Series(["a", None, "b"], dtype="string"), "y has missing labels"),
        (pd.Series([1, None, 2], dtype="Int64"), "missing labels"),
        (["a", 1, "b"], "mixed types"),
        ([0.5, 1.5, 2.25], "continuous"),
    ],
)
def test_bad_labels(kind, labels, message):
    assert_refused(small(kind).fit(*problem(kind())), ValueError, message, np.eye(3), labels)


@pytest.mark.parametrize("kind", [kind for kind in CLASSIFIERS if kind not in OSELMS])
def test_one_class(kind):
    model = small(kind).fit(*problem(kind()))
    assert_refused(model, ValueError, "only 1 class", np.eye(3), ["a", "a", "a"])


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize(
    "weights",
    [with_value(np.ones(120), bad) for bad in (np.nan, np.inf, -1)] + [np.zeros(120), np.ones(3)],
)
def test_bad_weights(kind, weights):
    X, y = problem(kind())
    assert_refused(small(kind).fit(X, y), ValueError, "sample_weight", X, y, sample_weight=weights)


BAD_PARAMETERS = {
    "n_hidden": [0, -5, 2.5, "many", True, None, 10**30],
    "max_hidden": [0, None],
    "max_bytes": [0, 0.5, True, "auto", 10],
    "prune": [0, 0.5, True],
    "activation": ["swish", np.tanh, (), ["tanh", "auto"], "exp"],
    "encoder_activation": ["auto"],
    "encoder_alpha": [-1, (1, 2, 3), None],
    "kernel": ["precomputed", None],
    "gamma": [0, np.inf, "scale"],
    "degree": [0, 6, 2.5],
    "coef0": [-1],
    "class_weight": ["even", {0: -1}, {0: np.nan}, {"zero": 2}, [1, 2, 3], {0: 0, 1: 0, 2: 0}],
    "output_activation": ["auto"],
    "node": ["cubic"],
    "missing": ["drop", None],
    "loss": ["absolute", None],
    "alpha": [-1, np.nan, np.inf, "best", [1, 2]],
    "forgetting": [0, 1.5, "slow"],
    "n_warmup": [0],
    "resumable": ["yes"],
    "gain": [0, 1e300],
    "scaling": ["robust", None],
    "device": ["gpu", 0, None],
    "dtype": ["f2", "nonsense"],
    "random_state": ["seed", -1],
    "layers": [(), 700, (10, 0), (2.5,), "deep", None],
    "l1": [-0.1, 1],
    "encoder_iter": [0],
    "receptive_field": [0, 0.5],
    "max_iter": [0],
    "tol": [-1],
    "input_alpha": [-1, np.nan, None],
    "masking": [-0.1, 1, "high"],
    "salt_and_pepper": [1.5],
    "gaussian": [-1, np.inf],
    "sparsity": [0, 1],
    "sparsity_weight": [-1, 1e300],
    "solver": ["lbfgs"],
    "learning_rate": [0, np.nan, None],
    "batch_size": [0, 2.5],
    "loss_threshold": [-1, "auto"],
    "early_stopping": ["no"],
    "validation_fraction": [0, 1],
    "n_iter_no_change": [0],
}


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_bad_parameters(kind):
    X, y = problem(kind())
    for name in kind().get_params().keys() - {"verbose"}:
        for value in BAD_PARAMETERS[name]:
            model = small(kind).fit(X, y).set_params(**{name: value})
            assert_refused(model, (TypeError, ValueError), name, X, y)


@pytest.mark.parametrize("kind", ROW_MODELS)
def test_a_failed_first_fit_leaves_it_unfitted(kind):
    X, y = problem(kind())
    model = strict(kind)
    assert_refused(model, ValueError, "NaN", with_value(X, np.nan), y)
    with pytest.raises(NotFittedError):
        output(model, X)


@pytest.mark.parametrize("kind", ROW_MODELS)
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_wrong_columns_are_named(kind, frame):
    X, y = problem(kind())
    table = frame(dict(zip(["age", "mass", "c", "d", "e"], X.T, strict=True)))
    model = small(kind).fit(table, y)
    with pytest.raises(ValueError, match="'mass' in place of 'age'"):
        output(model, table[["mass", "age", "c", "d", "e"]])
    with pytest.raises(ValueError, match=r"(?s)missing.*mass"):
        output(model, table[["age", "c", "d", "e"]])


@pytest.mark.parametrize("kind", [kind for kind in NETWORKS if kind not in KERNELS])
def test_ten_million_nodes_are_refused(kind):
    assert_refused(
        kind(n_hidden=10**7), MemoryError, r"n_hidden=10000000 needs [\d.]+ TiB", *problem(kind())
    )


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_layer_beyond_memory_is_refused(kind):
    X, y = problem(kind(), rows=900_000)
    model = small(kind, n_hidden=900_000 if kind in NETWORKS else 10**12)
    assert_refused(model, MemoryError, r"needs [\d.]+ [TP]iB of memory", X, y)


def test_overflow_in_prediction_is_an_error():
    X, y = problem(ELMRegressor())
    model = small(ELMRegressor, activation="relu", dtype="f4").fit(X, y)
    X[5] = 1e300
    with pytest.raises(ValueError, match="row 5 of X lies so far from the training data"):
        model.predict(X)
