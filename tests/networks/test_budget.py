"""Small by default, and to a budget."""

import io
import re

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_wine
from sklearn.metrics import log_loss, roc_auc_score

import elmcore
from elmcore import ELMClassifier, ELMRegressor, OneClassELM
from support import relative_error, seeded

KINDS = [ELMClassifier, ELMRegressor, OneClassELM]


def frozen_bytes(model):
    elmcore.save(elmcore.freeze(model), file := io.BytesIO())
    return file.tell()


def steps(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 6))
    return X, 2.0 * (X[:, 0] > 0.3) * (X[:, 1] > -0.5) + (X[:, 2] > 1) + 0.05 * rng.normal(
        size=rows
    )


def test_an_easy_table_gets_few_nodes():
    model = seeded(ELMClassifier).fit(*load_wine(return_X_y=True))
    assert model.n_hidden_ <= 500
    assert model.growth_curve_[model.n_hidden_] < 1.15 * min(model.growth_curve_.values())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [None, "f8"])
def test_a_raw_table_with_weights_keeps_to_the_budget(kind, dtype):
    X, y = steps(400)
    table = pd.DataFrame(X).add_prefix("x").assign(kind=np.resize(list("abcde"), 400))
    table.loc[::7, "x3"] = np.nan
    model = seeded(kind, max_bytes=9000, dtype=dtype)
    model.fit(table, y > 1 if kind is ELMClassifier else y, 1 + np.arange(400) % 3)
    assert frozen_bytes(model) <= 9000
    assert len(model.predict(table)) == 400


@pytest.mark.parametrize("kind", KINDS)
def test_too_small_a_budget_is_told_the_least(kind):
    X, y = steps(100)
    model, y = seeded(kind, max_bytes=100), (y > 1).astype(int)
    with pytest.raises(ValueError, match="max_bytes is 100, but the least") as caught:
        model.fit(X, y)
    assert not hasattr(model, "n_features_in_")
    least = int(re.search(r"(\d+) bytes", str(caught.value))[1])
    assert frozen_bytes(model.set_params(max_bytes=least).fit(X, y)) <= least


def test_a_budget_is_spent_on_rules_where_they_help():
    model = seeded(ELMRegressor, max_bytes=4000).fit(*steps(1500))
    assert model.n_rules_ > model.n_hidden_
    assert model.score(*steps(1000, seed=1)) > 0.95


def test_a_detector_uses_its_budget():
    X = steps(1500)[0]
    model = seeded(OneClassELM, max_bytes=16_000).fit(X[:1000])
    assert 14_500 < frozen_bytes(model) <= 16_000
    scores = model.score_samples(np.r_[X[1000:], X[1000:] + 3])
    assert roc_auc_score(np.arange(1000) < 500, scores) > 0.99


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_rules_give_a_row_the_same_bits_in_any_batch(dtype):
    X, y = steps(600)
    model = seeded(ELMRegressor, dtype=dtype).fit(X, y)
    assert model.n_rules_ > 64
    predictor = elmcore.freeze(model)
    alone = np.array([predictor.predict(row[None])[0] for row in X[:70]])
    for rows in (2, 3, 8, 15, 17, 33, 70):
        assert_array_equal(predictor.predict(X[:rows]), alone[:rows])


def test_a_budget_comes_close_to_the_whole_model_on_noisy_labels():
    def table(rows, seed):
        X, y = steps(rows, seed)
        odds = 2 * (y - 1) + np.sin(3 * X[:, 3]) + np.abs(X[:, 4]) * (X[:, 5] > 0)
        return X, odds > np.random.default_rng(seed + 9).logistic(size=rows)

    new, truth = table(8000, seed=1)
    whole, small = (
        log_loss(
            truth, seeded(ELMClassifier, max_bytes=most).fit(*table(1500, 0)).predict_proba(new)
        )
        for most in (None, 4000)
    )
    assert small < 1.02 * whole


@pytest.mark.parametrize("place", ["dask", "torch"])
def test_rules_are_pruned_on_partitions_and_on_a_device(place):
    X, y = steps(300)
    model = seeded(ELMRegressor, prune=20, max_hidden=100)
    expected = model.fit(X, y).predict(X)
    if place == "dask":
        model.fit(da.from_array(X, chunks=(170, -1)), y)
    else:
        model.set_params(device=pytest.importorskip("torch").device("cpu")).fit(X, y)
    assert model.n_rules_ > 10
    assert relative_error(model.predict(X), expected) < 1e-3


def test_a_pruned_models_intervals_cover_and_stay_narrow():
    X, y = steps(4000, seed=1)
    (low, high), (lower, upper) = (
        seeded(ELMRegressor, max_bytes=most).fit(*steps(800)).predict_interval(X, 0.9)
        for most in (None, 3000)
    )
    assert np.mean((lower <= y) & (y <= upper)) > 0.89
    assert np.mean(upper - lower) < 1.25 * np.mean(high - low)
