"""Data as people hold it gives the same result as clean data."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from elmcore import ELMClassifier, MLELMClassifier
from elmcore.vision import ShiftAugmented
from support import (
    CLASSIFIERS,
    DPELMS,
    ESTIMATORS,
    LAYOUTS,
    REGRESSORS,
    ROW_MODELS,
    SDAE_DPELMS,
    output,
    problem,
    seeded,
    small,
)

NAMES = list("abcde")
HOLDERS = {
    **LAYOUTS,
    "list": np.ndarray.tolist,
    "object": lambda X: X.astype(object),
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES),
    "pandas-mixed": lambda X: pd.DataFrame(X, columns=NAMES).astype({"a": "Int64", "b": "u1"}),
    "polars": lambda X: pl.DataFrame(X, schema=NAMES),
}


@pytest.mark.parametrize("kind", ROW_MODELS)
@pytest.mark.parametrize("holder", HOLDERS)
def test_holders(kind, holder):
    X, y = problem(kind())
    held = HOLDERS[holder](X)
    assert_array_equal(output(small(kind).fit(held, y), held), output(small(kind).fit(X, y), X))
    assert_array_equal(np.asarray(held, float), problem(kind())[0])


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i2", "u2", "f2", "f4", "i4", "u4", "i8", "u8"])
def test_dtypes(kind, dtype):
    X, y = problem(kind())
    X = (X > 50 if dtype == "?" else X).astype(dtype)
    precision = "f4" if dtype == "f4" or X.itemsize <= 2 else "f8"
    clean = small(kind, dtype=precision).fit(X.astype(float), y)
    assert_array_equal(output(small(kind).fit(X, y), X), output(clean, X.astype(float)))


@pytest.mark.parametrize("kind", ROW_MODELS)
def test_one_row_at_a_time(kind):
    X, y = problem(kind())
    model = small(kind).fit(X, y)
    assert_allclose(output(model, X[7:8]), output(model, X)[7:8], atol=1e-9)


@pytest.mark.parametrize("kind", [*CLASSIFIERS, ShiftAugmented])
@pytest.mark.parametrize(
    "names",
    [
        ["ant", "bee", "cat"],
        [-7, 3, 1000],
        [1.0, 2.0, 5.0],
        [2**60, 2**60 + 1, 2**60 + 2],
        [False, True, True],
    ],
)
@pytest.mark.parametrize(
    "holder",
    [
        np.array,
        list,
        pd.Series,
        pl.Series,
        pd.Categorical,
        lambda y: np.array(y, object),
        lambda y: pd.Series(y).convert_dtypes(),
    ],
    ids=["array", "list", "pandas", "polars", "categorical", "object", "nullable"],
)
def test_labels_come_back_as_they_went_in(kind, names, holder):
    X, y = problem(kind())
    classes, numbers = np.unique(np.array(names)[y], return_inverse=True)
    found = small(kind).fit(X, holder([names[i] for i in y])).predict(X).tolist()
    assert found == classes[small(kind).fit(X, numbers).predict(X)].tolist()
    if not isinstance(names[0], float):  # pandas makes nullable integers of whole floats
        assert type(found[0]) is type(names[0])


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_units_of_the_columns_do_not_matter(kind, dtype):
    X, y = problem(kind())
    moved = X * [1e-200, 1e-6, 1, 1e9, 1e200] + [0, 0, 1e9, -1e12, 0]
    expected = output(small(kind, dtype=dtype).fit(X, y), X)
    bound = 1e-4 if dtype == "f8" else 5e-3  # rounding may tip alpha to its neighbour
    assert_allclose(output(small(kind, dtype=dtype).fit(moved, y), moved), expected, atol=bound)


@pytest.mark.parametrize("kind", REGRESSORS)
def test_units_and_shape_of_the_targets(kind):
    X, y = problem(kind())
    X, y = X.astype("u1"), (1024 * y).round()
    y[0] -= y.sum() % len(y)
    y /= 1024  # now the offset rounds neither a target nor their mean, which could tip alpha
    expected = small(kind).fit(X, y).predict(X)
    assert_allclose(small(kind).fit(X, y + 1e9).predict(X) - 1e9, expected, atol=1e-3)
    assert_allclose(small(kind).fit(X, y * 1e200).predict(X) / 1e200, expected, atol=1e-3)
    assert_array_equal(small(kind).fit(X, pd.DataFrame({"y": y})).predict(X), expected[:, None])
    assert_array_equal(small(kind).fit(X, np.full(len(X), 3.5)).predict(X), 3.5)


def test_float32_with_ten_million_sorted_rows():
    X = np.linspace(0, 1, 10_000_000, dtype="f4")[:, None]
    y = np.sin(5 * X[:, 0])
    model = small(REGRESSORS[0], n_hidden=8, alpha=1000, gain=1, activation="tanh", scaling="range")
    narrow = model.fit(X, y).predict(X[::9999])
    assert_allclose(narrow, model.set_params(dtype="f8").fit(X, y).predict(X[::9999]), atol=1e-4)


AWKWARD = {
    "constant column": lambda X: np.c_[X, np.full(len(X), 0.1)],
    "duplicate columns": lambda X: np.tile(X, 4),
    "zero row": lambda X: np.tile(X, 4) * (np.arange(len(X)) > 0)[:, None],
    "outlier": lambda X: np.c_[X, 1e12 * (np.arange(len(X)) == 3)],
    "more columns than rows": lambda X: np.tile(X, 45),
}


@cache
def score_on(kind, change=None, dtype="f8"):
    X, y = problem(kind(), rows=1200)
    table = (AWKWARD[change](X) if change else X).astype(dtype)
    return seeded(kind, n_hidden=300).fit(table[:200], y[:200]).score(table[200:], y[200:])


@pytest.mark.parametrize("kind", CLASSIFIERS + REGRESSORS)
@pytest.mark.parametrize("change", AWKWARD)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_awkward_tables_give_sensible_models(kind, change, dtype):
    clean, awkward = score_on(kind), score_on(kind, change, dtype)
    # DPELM sees only a linear model's scores. ML-ELM's classifier scores 0.68 to 0.75 by seed.
    assert clean > (0.3 if kind in DPELMS else 0.65 if kind is MLELMClassifier else 0.7)
    assert awkward > clean - 0.06


@pytest.mark.parametrize(
    ("kind", "scaling"),
    [(kind, scaling) for kind in REGRESSORS for scaling in ("auto", "common")]
    + [(kind, "sample") for kind in REGRESSORS if kind not in SDAE_DPELMS],
)
@pytest.mark.parametrize("rows", [1, 3, 100])
def test_input_that_never_varies_predicts_the_mean(kind, scaling, rows):
    y = np.arange(rows) + 1.0
    model = small(kind, scaling=scaling).fit(np.ones((rows, 20)), y)
    assert_allclose(model.predict(np.zeros((2, 20))), y.mean())


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_rows_of_weight_zero_are_absent(kind):
    X, y = problem(kind())
    expected = output(small(kind).fit(X[20:], y[20:]), X)
    spoilt = np.vstack([X[:20] * 1e300, X[20:]])
    model = small(kind).fit(spoilt, y, sample_weight=np.arange(len(X)) >= 20)
    assert_allclose(output(model, X), expected, atol=1e-6)


@pytest.mark.parametrize("dtype", ["S1", "U1", "T", object, float])
def test_score_takes_the_labels_that_fit_does(dtype):
    X, y = problem(ELMClassifier())
    labels = y.astype(str).astype(dtype) if dtype is not object else y.astype(object)
    model = small(ELMClassifier).fit(X[y > 0], labels[y > 0])
    assert model.score(X, labels) == np.mean(model.predict(X) == labels)
