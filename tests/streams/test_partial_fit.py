"""OS-ELM, and the online readouts of H-ELM and SDAE-DPELM."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.linear_model import Ridge

from elmcore import HELMRegressor, OSELMClassifier, OSELMRegressor
from support import NETWORKS, OSELMS, cuts_of, feed, last_hidden_layer, output, problem, small

ONLINE = [kind for kind in NETWORKS if hasattr(kind, "partial_fit")]
ONLINE_CLASSIFIERS = [kind for kind in ONLINE if is_classifier(kind())]
RESUMABLE = [kind for kind in ONLINE if kind not in OSELMS]


def batch_output(model, X, y, weights=None):
    """What scikit-learn's ridge regression makes of the model's own features."""
    if is_classifier(model):
        y = np.where(y[:, None] == model.classes_, 1.0, -1.0)
        y = y[:, 1] if y.shape[1] == 2 else y
    hidden = last_hidden_layer(model, X)
    scores = Ridge(model.alpha_, solver="svd").fit(hidden, y, weights).predict(hidden)
    return scores if is_classifier(model) else scores.clip(*model._chain.native.limits())


@pytest.mark.parametrize("kind", OSELMS)
@given(
    chunks=st.integers(1, 400).flatmap(cuts_of),
    forgetting=st.sampled_from([1, 0.999, 0.9]),
    n_warmup=st.sampled_from([1, 150, 1000]),
    weighted=st.booleans(),
)
def test_any_chunks_give_the_batch_model(kind, chunks, forgetting, n_warmup, weighted):
    X, y = problem(kind(), rows=chunks[-1].stop)
    weights = np.arange(2, len(X) + 2) % 4 * 1.5 if weighted else np.ones(len(X))
    params = {"forgetting": forgetting, "n_warmup": n_warmup}
    model = small(kind, **params)
    for chunk in chunks:
        model.partial_fit(X[chunk], y[chunk], sample_weight=weights[chunk] if weighted else None)
    whole = small(kind, **params).fit(X, y, weights if weighted else None)
    assert_allclose(output(model, X), output(whole, X), atol=1e-7)
    faded = weights * forgetting ** np.arange(len(X))[::-1]
    assert_allclose(output(model, X), batch_output(model, X, y, faded), atol=1e-6)


@pytest.mark.parametrize("kind", RESUMABLE)
@pytest.mark.parametrize(("first", "nodes"), [(200, 40), (30, 40)], ids=["tall", "wide"])
@pytest.mark.parametrize(("dtype", "alpha", "bound"), [("f8", 1e-4, 1e-7), ("f4", 0.01, 1e-3)])
def test_a_fit_goes_on_behind_its_features(kind, first, nodes, dtype, alpha, bound):
    X, y = problem(kind(), rows=300)
    weights = np.arange(300) % 3 * 20.0
    model = small(kind, n_hidden=nodes, dtype=dtype, alpha=alpha, resumable=True)
    model.fit(X[:first], y[:first], weights[:first])
    features = last_hidden_layer(model, X)
    for chunk in (slice(first, first + 1), slice(first + 1, 250), slice(250, 300)):
        model = pickle.loads(pickle.dumps(model))
        model.partial_fit(X[chunk], y[chunk], sample_weight=weights[chunk])
    assert_array_equal(last_hidden_layer(model, X), features)
    assert_allclose(output(model, X), batch_output(model, X, y, weights), atol=bound)


def test_a_large_float32_fit_goes_on():
    X = np.random.default_rng(0).normal(size=(6000, 8)).astype("f4")
    y = np.sin(X[:, 0] * X[:, 1])
    model = small(HELMRegressor, n_hidden=1601, alpha=1, gain=1).fit(X[:4000], y[:4000])
    assert model._warm_start.arrays()["lower"].dtype == np.float32
    model.partial_fit(X[4000:], y[4000:])
    assert np.std(model.predict(X) - batch_output(model, X, y)) < 2e-3 * y.std()


@pytest.mark.parametrize("kind", RESUMABLE)
def test_the_first_chunk_fits_the_features(kind):
    X, y = problem(kind())
    model = small(kind)
    if not is_classifier(model):
        with pytest.raises(ValueError, match="no column of X varies"):
            model.partial_fit(X[:1], y[:1])
        assert not hasattr(model, "n_features_in_")
    assert_array_equal(output(model.partial_fit(X, y), X), output(small(kind).fit(X, y), X))


@pytest.mark.parametrize("kind", RESUMABLE)
@pytest.mark.parametrize("params", [{"resumable": False}, {"alpha": 0}])
def test_a_fit_that_kept_no_state_says_so(kind, params):
    X, y = problem(kind())
    model = small(kind, **params).fit(X, y)
    whole = small(kind, resumable=True).fit(X, y)
    assert len(pickle.dumps(model)) < len(pickle.dumps(whole)) - 4 * 40**2
    with pytest.raises(ValueError, match="resumable=False, with alpha at or near 0"):
        model.partial_fit(X, y)


@pytest.mark.parametrize("kind", ONLINE_CLASSIFIERS)
@pytest.mark.parametrize("names", [["dog", "cat", "elephant", "ant"], [5, -1, 9, 7]])
@pytest.mark.parametrize("n_warmup", [50, 1000])
def test_a_late_class_gives_the_same_model_as_a_declared_one(kind, names, n_warmup):
    X, _ = problem(kind(), rows=300)
    numbers = (X[:, 0] // 25).astype(int)
    order = np.argsort(np.maximum(numbers, 0 if kind in OSELMS else 1), kind="stable")
    X, y = X[order], [names[i] for i in numbers[order]]
    params = {"n_warmup": n_warmup, "forgetting": 0.999} if kind in OSELMS else {}
    late = feed(small(kind, **params), X, y, 30)
    declared = small(kind, **params).partial_fit(X[:30], y[:30], classes=names)
    assert declared.classes_.tolist() == sorted(names)
    assert declared.predict_proba(X).shape == (300, 4)
    feed(declared, X[30:], y[30:], 30)
    assert late.classes_.tolist() == sorted(names)
    assert_allclose(late.decision_function(X), declared.decision_function(X), atol=1e-6)
    assert_allclose(late.predict_proba(X), declared.predict_proba(X), atol=1e-5)
    faded = params.get("forgetting", 1) ** np.arange(300)[::-1]
    assert_allclose(late.decision_function(X), batch_output(late, X, np.array(y), faded), atol=1e-5)


@pytest.mark.parametrize("second", ["a", "c"])
def test_from_one_class_to_two(second):
    model = small(OSELMClassifier, n_warmup=1).partial_fit([[1.0, 2.0]], ["b"])
    assert model.predict([[5.0, 5.0]]).tolist() == ["b"]
    assert model.predict_proba([[5.0, 5.0]]).tolist() == [[1.0]]
    model.partial_fit([[2.0, 0.0]], [second])
    assert model.predict([[1.0, 2.0], [2.0, 0.0]]).tolist() == ["b", second]


@pytest.mark.parametrize("kind", OSELMS)
def test_a_stream_of_single_rows_in_awkward_units(kind):
    X, y = problem(kind(), rows=1500)
    y = y > 0 if is_classifier(kind()) else y
    X = X * [1e-6, 1e4, 1, 1, 1] + [0, 1e9, -40, 0, 0]
    model = feed(small(kind, n_hidden=100), X[:1100], y[:1100], 1)
    assert model.score(X[1100:], y[1100:]) > 0.9


def test_the_features_stand_while_they_serve_and_the_model_stops_growing():
    X, y = problem(OSELMRegressor(), rows=9000)
    model = small(OSELMRegressor, n_warmup=500).fit(X[:500], y[:500])
    features = last_hidden_layer(model, X)
    size = len(pickle.dumps(model.partial_fit(X[500:4100], y[500:4100])))  # a full sample
    model.partial_fit(X[4100:], y[4100:])
    assert_array_equal(last_hidden_layer(model, X), features)
    assert len(pickle.dumps(model)) < size + 100


def test_a_column_that_wakes_up_and_one_that_runs_away():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(6000, 2)), np.arange(6000.0) ** 4]
    X[:300, 1] = 0
    y = np.sin(X[:, 0]) + X[:, 1]
    model = OSELMRegressor(200, n_warmup=200, random_state=0).fit(X[:5500], y[:5500])
    assert model.score(X[5500:], y[5500:]) > 0.95


@pytest.mark.parametrize("level", [0.0, 1.0])
@pytest.mark.parametrize("idle_from_the_start", [False, True])
@pytest.mark.slow
def test_a_classifier_recovers_after_a_million_idle_rows(level, idle_from_the_start):
    X = np.random.default_rng(0).normal(size=(1400, 2))
    y = X[:, 0] > np.sin(X[:, 1])
    model = small(OSELMClassifier, n_hidden=20, forgetting=0.98)
    if not idle_from_the_start:
        model.fit(X[:1000], ~y[:1000])
    feed(model, np.full((10**6, 2), level), np.ones(10**6, bool), 5000)
    assert_allclose(model.decision_function([[level, level]]), 1, atol=1e-9)
    assert feed(model, X[1000:1100], y[1000:1100], 1).score(X[1100:], y[1100:]) > 0.9


@pytest.mark.parametrize("level", [0.0, 1.0])
@pytest.mark.parametrize("idle_from_the_start", [False, True])
def test_a_regressor_recovers_after_a_million_idle_rows(level, idle_from_the_start):
    X = np.random.default_rng(0).normal(size=(1400, 2))
    y = X[:, 0] - np.sin(X[:, 1])
    model = small(OSELMRegressor, forgetting=0.98)
    if not idle_from_the_start:
        model.fit(X[:1000], -y[:1000])
    feed(model, np.full((10**6, 2), level), np.full(10**6, level), 5000)
    assert_allclose(model.predict([[level, level]]), level, atol=1e-9)
    assert feed(model, X[1000:1100], y[1000:1100], 1).score(X[1100:], y[1100:]) > 0.9


@pytest.mark.parametrize("kind", ONLINE)
@pytest.mark.parametrize("seen", [60, 127, 1100], ids=["eager", "revising", "settled"])
@pytest.mark.parametrize("rows", [3, 600])
def test_a_bad_chunk_changes_nothing(kind, seen, rows):
    X, y = problem(kind(), rows=seen + rows)
    model = small(kind, activation="tanh" if "DPELM" in kind.__name__ else "relu")
    model.fit(X[: seen - 1], y[: seen - 1]).partial_fit(X[seen - 1 : seen], y[seen - 1 : seen])
    X, y = X[seen:], y[seen:]
    last = np.arange(rows) == rows - 1
    new = np.where(last, 7, y)
    cases = [
        (np.where(last[:, None], np.nan, X), new, None, f"X contains NaN at row {rows - 1}"),
        (X, np.where(last, np.nan, y), None, "y contains NaN"),
        (X, np.where(last, np.inf, y), None, "y contains infinity"),
        (X, new, np.where(last, -1, 1), "sample_weight"),
        (X[:, :4], new, None, "4 features"),
        (X[:0], y[:0], None, "0 sample"),
        (X, new[:-1], None, "inconsistent numbers"),
        (X, None, None, "requires y"),
        (X, np.c_[y, y], None, "y has 2 targets|1d array"),
        (X, np.full(rows, "a"), None, "mixed types|real numbers"),
    ]
    if is_classifier(model):
        cases += [(X, y + 0.5, None, "continuous"), (X, [None] * rows, None, "missing labels")]
    if seen > 1000:
        cases.append((X, new, np.where(last, 1e300, 1), "overflows"))
    before = pickle.dumps(model)
    for features, targets, weights, message in cases:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(features, targets, sample_weight=weights)
        assert pickle.dumps(model) == before


@pytest.mark.parametrize("kind", ONLINE)
def test_fit_resets_and_settings_cannot_change_midway(kind):
    X, y = problem(kind())
    model = small(kind).partial_fit(X[:60] * 2, y[:60] + 5).partial_fit(X, y)
    assert pickle.dumps(model.fit(X, y)._chain) == pickle.dumps(small(kind).fit(X, y)._chain)
    for name in {"n_hidden", "alpha", "forgetting"} & model.get_params().keys():
        with pytest.raises(ValueError, match=f"{name} was .* so far; call fit"):
            copy.deepcopy(model).set_params(**{name: 0.5}).partial_fit(X, y)


@pytest.mark.parametrize("kind", ONLINE)
@pytest.mark.parametrize("duplicate", [copy.copy, lambda m: pickle.loads(pickle.dumps(m))])
@pytest.mark.parametrize("seen", [100, 1100])
def test_a_copy_goes_on_alike_and_apart(kind, duplicate, seen):
    X, y = problem(kind(), rows=1200)
    model = feed(small(kind), X[:seen], y[:seen], seen // 2)
    twin = duplicate(model)
    for each in (model, twin):
        feed(each, X[seen:], y[seen:], 7)
    assert_array_equal(output(twin, X), output(model, X))


@pytest.mark.parametrize("kind", OSELMS)
def test_frames_and_lists(kind):
    X, y = problem(kind())
    frame = pd.DataFrame(X, columns=list("abcde"))
    expected = output(feed(small(kind, n_warmup=20), X, y, 7), X)
    assert_array_equal(output(feed(small(kind, n_warmup=20), X.tolist(), list(y), 7), X), expected)
    model = feed(small(kind, n_warmup=20), frame, pd.Series(y), 7)
    assert_array_equal(output(model, frame), expected)
    with pytest.raises(ValueError, match="'b' in place of 'a'"):
        model.partial_fit(frame[list("bacde")], y)


@pytest.mark.parametrize("kind", ONLINE)
def test_threads_that_predict_during_updates_see_whole_models(kind):
    X, y = problem(kind(), rows=1500)
    y = y - np.arange(1500) // 400  # new classes keep arriving, and sort first
    model, twin = (small(kind).fit(X[:100], y[:100]) for _ in range(2))
    chunks = [slice(i, i + 7) for i in range(100, 1500, 21)]

    def answers(each):
        return output(each, X[:20]).tobytes(), each.predict(X[:20]).tobytes()

    allowed = {*answers(twin)}.union(*(answers(twin.partial_fit(X[c], y[c])) for c in chunks))
    with ThreadPoolExecutor(3) as pool:
        updating = pool.submit(lambda: [model.partial_fit(X[c], y[c]) for c in chunks])

        def watch():
            while not updating.done():
                assert allowed.issuperset(answers(model))

        for job in [pool.submit(watch), pool.submit(watch), updating]:
            job.result()


def test_threads_that_update_at_once_lose_no_row():
    X, y = problem(OSELMClassifier(), rows=2000)
    model = small(OSELMClassifier)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: model.partial_fit(X[i::400], y[i::400]), range(400)))
    assert_allclose(model.decision_function(X), batch_output(model, X, y), atol=1e-7)
