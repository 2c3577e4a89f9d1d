"""Fits on Dask collections give the model that memory gives."""

import os
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import elmcore
from elmcore import (
    DPELMClassifier,
    ELMClassifier,
    ELMRegressor,
    HELMClassifier,
    HELMRegressor,
)
from elmcore._data import dask as _dask
from support import (
    OSELMS,
    RANDOM_CLASSIFIERS,
    RANDOM_REGRESSORS,
    cuts_of,
    output,
    problem,
    small,
    strict,
)

KINDS = RANDOM_CLASSIFIERS + RANDOM_REGRESSORS


def cut(array, chunks):
    sizes = tuple(chunk.stop - chunk.start for chunk in chunks)
    return da.from_array(array, chunks=(sizes, *(2,) * (array.ndim - 1)))


def frame_of(X, y):
    frame = pd.DataFrame(X, columns=list("abcde")).astype({"a": "Int64", "b": "u1"})
    return frame.assign(label=np.array(["ant", "bee", "cat"])[y])


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=8)
@given(cuts_of(300), cuts_of(300), st.booleans(), st.sampled_from([40, 400]))
def test_any_partitions_give_the_batch_model(kind, x_chunks, y_chunks, weighted, nodes):
    X, y = problem(kind(), rows=300)
    weights = np.maximum(np.arange(300) % 5 - 2, 0) if weighted else None
    model = small(kind, n_hidden=nodes)
    expected = output(model.fit(X, y, weights), X)
    with dask.config.set(scheduler="synchronous"):
        model.fit(cut(X, x_chunks), cut(y, y_chunks), weights)
    assert_allclose(output(model, X), expected, atol=1e-7)


def test_each_of_hubers_rounds_sends_its_targets_to_the_partitions():
    X, y = problem(ELMRegressor(), rows=300)
    y = np.where(np.arange(300) % 20 == 0, 1000, y)
    model = small(ELMRegressor, loss="huber")
    expected = model.fit(X, y).predict(X)
    with dask.config.set(scheduler="synchronous"):
        model.fit(da.from_array(X, chunks=(110, -1)), da.from_array(y, chunks=70))
    assert_allclose(model.predict(X), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("params", "bound"),
    [
        ({"dtype": "f4"}, 1e-3),
        ({"dtype": "f4", "alpha": 1e4}, 1e-5),
        ({"alpha": 0, "gain": 2}, 1e-7),
        ({"receptive_field": 2, "scaling": "sample"}, 1e-7),
    ],
)
def test_other_ways_to_solve(params, bound):
    X, y = problem(HELMRegressor(), rows=900)
    y = np.c_[y + 1e6, X[:, 0]]
    model = small(HELMRegressor, **params)
    expected = model.fit(X, y).predict(X)
    found = model.fit(da.from_array(X, chunks=(250, 5)), y).predict(X)
    assert (abs(found - expected).max(axis=0) < bound * y.std(axis=0)).all()


@pytest.mark.parametrize("groups", [None, "time"])
def test_workers_take_a_trend_out(groups, monkeypatch):
    monkeypatch.delattr(_dask.Partitions, "_read")
    X = np.c_[np.arange(900), np.random.default_rng(0).normal(size=900)]
    y, model = X[:, 0] / 100 + np.sin(2 * X[:, 1]), HELMRegressor(max_hidden=100, random_state=0)
    expected = model.fit(X, y, groups=groups).predict(X + np.array([900, 0]))
    model.fit(da.from_array(X, chunks=(200, 2)), da.from_array(y, chunks=200), groups=groups)
    assert_allclose(model.predict(X + np.array([900, 0])), expected, atol=1e-5)
    assert np.median(abs(expected - y - 9)) < 0.1


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "MLELM" not in kind.__name__])
def test_no_partition_comes_to_the_client(kind, monkeypatch):
    monkeypatch.delattr(_dask.Partitions, "_read")
    X, y = problem(kind(), rows=900)
    model = small(kind).fit(da.from_array(X, chunks=(200, 5)), da.from_array(y, chunks=200))
    assert_allclose(output(model, X), output(small(kind).fit(X, y), X), atol=1e-7)


@pytest.mark.parametrize("kind", [*OSELMS, HELMClassifier])
def test_partial_fit(kind):
    X, y = problem(kind(), rows=1500)
    chunks = [(X[:300], y[:300]), (X[300:], y[300:])]
    here, there = small(kind), small(kind)
    for x, targets in chunks:
        here.partial_fit(x, targets)
        there.partial_fit(da.from_array(x, chunks=(250, 5)), da.from_array(targets, chunks=400))
    assert_allclose(output(there, X), output(here, X), atol=1e-7)


def test_prediction_is_lazy_and_keeps_the_model_as_it_was():
    X, y = problem(ELMClassifier())
    model = small(ELMClassifier).fit(X, y)
    calls = []
    rows = da.from_array(X, chunks=(50, 2)).map_blocks(lambda b: calls.append(1) or b, meta=X[:0])
    methods = ("predict", "predict_proba", "decision_function")
    pairs = [(getattr(model, name)(rows), getattr(model, name)(X)) for name in methods]
    assert not calls
    model.fit(X, -y)
    for lazy, expected in pairs:
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert_allclose(lazy.compute(), expected, atol=1e-12)
    with pytest.raises(ValueError, match="3 features"):
        model.predict(rows[:, :3])


def test_unknown_and_empty_partitions():
    X, y = problem(ELMRegressor(), rows=400)
    kept = (np.arange(400) // 100 != 1) & (X[:, 0] > 9)
    mask = da.from_array(kept, chunks=100)
    rows, targets = da.from_array(X, chunks=(100, 5))[mask], da.from_array(y, chunks=100)[mask]
    expected = small(ELMRegressor).fit(X[kept], y[kept])
    model = small(ELMRegressor).fit(rows, targets)
    assert_allclose(model.predict(rows).compute(), expected.predict(X[kept]), atol=1e-7)
    assert model.score(rows, targets) == pytest.approx(expected.score(X[kept], y[kept]))


@pytest.mark.parametrize("kind", [ELMClassifier, ELMRegressor])
def test_bad_collections(kind):
    X, y = problem(kind())
    model = strict(kind).fit(X, y)
    before = pickle.dumps(model)
    hole = np.arange(120) == 77
    for features, targets, message in [
        (np.where(hole[:, None], np.nan, X), y, "X contains NaN at row 27, .* starts at row 50"),
        (X, np.where(hole, np.nan, y), "y contains NaN"),
        (X, y[:-1], "inconsistent numbers of samples: 120 and 119"),
        (X[:, 0], y, "2D array"),
        (X[:0], y[:0], "0 sample"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(da.from_array(features, chunks=50), da.from_array(targets, chunks=50))
        assert pickle.dumps(model) == before


def test_other_models_compute_a_collection_whole():
    X, y = problem(DPELMClassifier())
    rows = da.from_array(X, chunks=50)
    found = small(DPELMClassifier).fit(rows, da.from_array(y, chunks=50)).predict(rows)
    assert_array_equal(found, small(DPELMClassifier).fit(X, y).predict(X), strict=True)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as local:
        yield local


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=60)
        yield connected


@pytest.mark.parametrize("kind", RANDOM_CLASSIFIERS)
def test_frames_on_a_cluster(kind, client):
    local = frame_of(*problem(kind(), rows=2000))
    frame = dd.from_pandas(local, npartitions=5)
    X, columns = frame.drop(columns="label"), list("abcde")
    expected = small(kind).fit(local[columns], local["label"], local["c"])
    model = small(kind).fit(X, frame["label"], frame["c"])
    assert model.feature_names_in_.tolist() == columns
    assert_allclose(
        model.predict_proba(X).compute(), expected.predict_proba(local[columns]), atol=1e-7
    )
    assert_array_equal(model.predict(X).compute(), expected.predict(local[columns]))
    assert model.score(X, frame["label"]) == expected.score(local[columns], local["label"])
    with pytest.raises(ValueError, match="'b' in place of 'a'"):
        model.predict(X[list("bacde")])


@pytest.mark.parametrize("kind", [ELMRegressor, HELMClassifier])
def test_a_worker_that_dies_midway(kind, client, tmp_path, monkeypatch):
    """It dies while adding up normal equations, with those of earlier partitions in its memory."""
    mark, add = tmp_path / "died", _dask._added

    def add_or_die(a, b):
        try:
            mark.mkdir()
        except FileExistsError:
            return add(a, b)
        os._exit(1)

    monkeypatch.setattr(_dask, "_added", add_or_die)
    X, y = problem(kind(), rows=4000)
    before = set(client.run(os.getpid).values())
    model = small(kind).fit(da.from_array(X, chunks=(400, 5)), da.from_array(y, chunks=400))
    client.wait_for_workers(2, timeout=60)
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert_allclose(output(model, X), output(small(kind).fit(X, y), X), atol=1e-7)


def merged_frame():
    rng = np.random.default_rng(0)
    left, right = (
        pd.DataFrame({"key": rng.permutation(600), name: rng.normal(size=600)}) for name in "ab"
    )
    left["y"] = 2 * left["a"]
    return dd.from_pandas(left, 5).merge(dd.from_pandas(right, 5), on="key")


@pytest.mark.parametrize("kind", [ELMRegressor, elmcore.DPELMRegressor, elmcore.OSELMRegressor])
def test_columns_of_a_merged_frame_stay_together(kind):
    frame = merged_frame()
    X, y = frame[["a", "b"]], frame["y"]
    model = small(kind).fit(X, y, sample_weight=frame["y"] ** 2)
    if hasattr(model, "partial_fit"):
        model.partial_fit(X, y)
    assert model.score(X, y) > 0.99
    rows = frame[["a", "b", "y"]].to_dask_array()
    assert small(kind).fit(rows[:, :2], rows[:, 2]).score(rows[:, :2], rows[:, 2]) > 0.99


def test_a_merged_frame_on_a_cluster(client):
    frame = merged_frame()
    X, y = frame[["a", "b"]], frame["y"]
    assert small(ELMRegressor).fit(X, y).score(X, y) > 0.99


def test_rows_of_separate_shuffles_are_refused_unless_they_are_sorted():
    frame = merged_frame()
    for y in (frame["y"].compute(), frame["y"].to_dask_array()):
        with pytest.raises(ValueError, match="persist"):
            small(ELMRegressor).fit(frame[["a", "b"]].to_dask_array(), y)
    for frame in (merged_frame().persist(), merged_frame().set_index("key")):
        X, y = frame[["a", "b"]], frame["y"].compute()
        assert small(ELMRegressor).fit(X, y).score(X, y) > 0.99


@pytest.mark.parametrize("kind", [ELMRegressor, HELMClassifier, DPELMClassifier])
def test_masked_partitions_are_refused(kind):
    X, y = problem(kind())
    model = small(kind).fit(X, y)
    masked_x, masked_y = (da.from_array(np.ma.masked_equal(a, a.flat[70]), 50) for a in (X, y))
    for name, call in [
        ("X", lambda: model.fit(masked_x, y)),
        ("y", lambda: model.fit(da.from_array(X, 50), masked_y)),
        ("y", lambda: model.fit(X, masked_y)),
        ("y", lambda: model.score(X, masked_y)),
        ("X", lambda: np.asarray(model.predict(masked_x))),
        ("X", lambda: model.predict(list(masked_x.compute()))),
    ]:
        with pytest.raises(ValueError, match=f"{name} has masked"):
            call()
