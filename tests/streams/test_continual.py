"""Classes that come task by task, and an alpha that follows the rows."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge, RidgeClassifierCV

import elmcore
from elmcore import HELMClassifier, HELMRegressor, OSELMClassifier, OSELMRegressor
from support import feed, last_hidden_layer, load_data, run_example, seeded, small


def embeddings(rows, classes=12, columns=48, spread=0.5, rare=0):
    """A linear model is the best for them. The last 2000 rows are for testing."""
    rng = np.random.default_rng(0)
    mix = rng.normal(size=(columns, columns)) / np.sqrt(np.arange(1, columns + 1))[:, None]
    shares = np.where(np.arange(classes) < rare, 0.15, 1)
    y = rng.choice(classes, rows + 2000, p=shares / shares.sum())
    X = (spread * rng.normal(size=(classes, columns))[y] + rng.normal(size=(len(y), columns))) @ mix
    X = (X / np.linalg.norm(X, axis=1, keepdims=True)).astype("f4")
    return X[:rows], y[:rows], X[rows:], y[rows:]


def by_task(model, X, y, tasks):
    for classes in tasks:
        model.partial_fit(X[np.isin(y, classes)], y[np.isin(y, classes)])
    return model


def reloaded(model, path):
    elmcore.save(model, path)
    return elmcore.load(path)


def assert_same_model(model, other, X):
    assert model.alpha_ == other.alpha_
    assert_array_equal(model.classes_, other.classes_)
    assert_allclose(model.decision_function(X), other.decision_function(X), atol=1e-4)  # float32
    assert_allclose(model.predict_proba(X), other.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("kind", [OSELMClassifier, HELMClassifier])
def test_tasks_in_any_order_give_the_model_of_all_rows(kind):
    X, y, fresh, _ = embeddings(5000, rare=3)
    y[:5], X[100:110], y[100:110] = 12, X[110:120], y[110:120]  # a tiny class, and copies
    start = small(kind, n_hidden=100).fit(X[:300], y[:300])
    at_once = start.empty_copy().partial_fit(X, y)
    assert "tilt" in at_once._stream.native.state(False)["arrays"]  # which comes of the sample
    tasks = [[12], [0, 5, 7], [1], [2, 3, 4, 6], [8, 9, 10, 11]]
    for order in tasks, tasks[::-1]:
        assert_same_model(by_task(start.empty_copy(), X, y, order), at_once, fresh)
    merged = start.empty_copy()
    for task in tasks:
        merged.merge(by_task(start.empty_copy(), X, y, [task]))
    assert_same_model(merged, at_once, fresh)
    gone = np.isin(y, [5, 8])
    never = start.empty_copy().partial_fit(X[~gone], y[~gone])
    assert_same_model(at_once.remove(X[gone], y[gone]), never, fresh)


@pytest.mark.slow
def test_real_intents_in_any_order_with_the_defaults():
    data = load_data("embeddings/banking77")
    X, y, fresh = data["x_train"].astype("f4"), data["y_train"], data["x_test"].astype("f4")
    start = OSELMClassifier(random_state=0).fit(X[:1000], y[:1000])
    tasks = np.array_split(np.random.default_rng(0).permutation(77), 4)
    model = by_task(start.empty_copy(), X, y, tasks)
    assert_same_model(model, start.empty_copy().partial_fit(X, y), fresh)
    assert model.score(fresh, data["y_test"]) > 0.91


def cross_validated_errors(hidden, y, alphas):
    """Generalised cross-validation, by the singular values."""
    left, values, _ = np.linalg.svd(hidden - hidden.mean(axis=0), full_matrices=False)
    shares, y = values**2 / (values**2 + alphas[:, None]), y - y.mean()
    squares = (y - shares * (y @ left) @ left.T) ** 2
    return squares.mean(axis=1) / (1 - (1 + shares.sum(axis=1)) / len(y)) ** 2


@pytest.mark.parametrize("kind", [OSELMRegressor, HELMRegressor])
@pytest.mark.parametrize("way", ["chunks", "file", "merge"])
@pytest.mark.parametrize(("first_noise", "noise"), [(0, 1), (1, 0.02)])
def test_alpha_follows_the_rows(kind, way, first_noise, noise, path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 4))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
    y += rng.normal(size=1000) * np.where(np.arange(1000) < 40, first_noise, noise)
    params = {"n_warmup": 40} if kind is OSELMRegressor else {}
    model = small(kind, n_hidden=200, gain=0.7, **params).partial_fit(X[:40], y[:40])
    tuned = model.alpha_
    if kind is OSELMRegressor and way == "file" and first_noise:
        model.merge(model.empty_copy())  # or a review would take new features, and drop the noise
    if way == "merge":
        site = model.empty_copy().partial_fit(X[40:], y[40:])
        model = reloaded(model, path).merge(reloaded(site, path))
    else:
        model = feed(reloaded(model, path) if way == "file" else model, X[40:], y[40:], 480)
    hidden = last_hidden_layer(model, X)
    alphas = np.r_[model.alpha_, tuned, tuned * 4.0 ** np.arange(-10, 16)]
    chosen, at_first, *others = cross_validated_errors(hidden, y, alphas)
    assert chosen < 1.01 * min(others) < at_first
    exact = Ridge(model.alpha_).fit(hidden, y).predict(hidden)
    assert_allclose(model.predict(X), exact.clip(*model._chain.native.limits()), atol=1e-6)


@pytest.mark.parametrize("kind", [OSELMClassifier, HELMClassifier])
def test_alpha_stays_where_the_sums_would_mislead(kind):
    X, y, *_ = embeddings(3000)
    first = X[:150], y[:150]
    params = {"n_hidden": 200, **({"n_warmup": 150} if kind is OSELMClassifier else {})}
    for model in (
        small(kind, alpha=500, **params).fit(*first),
        small(kind, **params).fit(*first, groups=np.arange(150) // 10),
    ):
        assert model.alpha_ == pytest.approx(model.partial_fit(X[150:], y[150:]).alpha_)
    model = small(kind, **params).fit(*first)
    tuned = model.alpha_
    for _ in range(10):  # epochs
        model.partial_fit(*first)
    assert model.alpha_ >= 0.99 * tuned


def test_the_default_is_as_good_as_ridge_where_that_is_the_best():
    X, y, *fresh = embeddings(10_000, classes=40, columns=384, spread=0.2)
    ridge = RidgeClassifierCV(np.logspace(-4, 1, 6)).fit(X.astype("f8"), y)
    assert OSELMClassifier(random_state=0).fit(X, y).score(*fresh) > ridge.score(*fresh) - 0.005


def test_confidence_holds_where_there_are_only_sums(path):
    X, y, fresh, truth = embeddings(4000, classes=24, spread=0.6)
    start = small(OSELMClassifier, n_hidden=100).fit(X[y < 3], y[y < 3])

    def assert_calibrated(model):
        known = np.isin(truth, model.classes_)
        sure = model.predict_proba(fresh[known]).max(axis=1).mean()
        assert sure == pytest.approx(model.score(fresh[known], truth[known]), abs=0.05)

    merged, grown = start.empty_copy(), start.empty_copy()
    for task in np.split(np.arange(24), 8):
        merged.merge(reloaded(by_task(start.empty_copy(), X, y, [task]), path))
        grown = reloaded(by_task(grown, X, y, [task]), path)
    assert_calibrated(merged)
    assert_calibrated(grown)
    whole = reloaded(start.empty_copy().partial_fit(X, y), path)
    assert_calibrated(whole.remove(X[y >= 4], y[y >= 4]))


def test_a_large_layer_in_float32_is_the_ridge_solution_and_unlearns():
    X, y, fresh, _ = embeddings(700)
    params = {"n_hidden": 2100, "alpha": 10, "gain": 1, "activation": "sine", "scaling": "standard"}
    start = seeded(OSELMClassifier, **params).fit(X[:30], y[:30])
    model = by_task(start.empty_copy(), X, y, np.split(np.arange(12), 2))

    def error(rows):
        signs = np.where(y[rows, None] == model.classes_, 1, -1)
        ridge = Ridge(10).fit(last_hidden_layer(model, X[rows]), signs)
        exact = ridge.predict(last_hidden_layer(model, fresh[:200]))
        return np.abs(model.decision_function(fresh[:200]) - exact).max()

    assert error(y >= 0) < 1e-4
    assert_array_equal(model.remove(X[y > 8], y[y > 8]).classes_, np.arange(9))
    assert error(y <= 8) < 1e-3


def test_a_default_fit_on_embeddings_can_lose_a_class():
    X, y, fresh, _ = embeddings(1500)
    model = OSELMClassifier(random_state=0).fit(X, y)
    never = model.empty_copy().partial_fit(X[y > 0], y[y > 0])
    model.remove(X[y == 0], y[y == 0])
    assert_allclose(model.decision_function(fresh), never.decision_function(fresh), atol=1e-4)


@pytest.mark.slow
def test_the_example_routes_intents(capsys):
    for client in "onnxruntime", "tokenizers", "huggingface_hub":
        pytest.importorskip(client, minversion="1" if client == "tokenizers" else None)
    from huggingface_hub import errors, hf_hub_download

    try:
        hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError) as error:
        pytest.skip(f"the encoder Xenova/all-MiniLM-L6-v2 cannot be downloaded: {error}")
    run_example("route_intents", "Can I pay less with a coupon?", "What is the capital of Peru?")
    printed = capsys.readouterr().out
    before, after = map(int, re.findall(r"(\d+) of 16", printed))
    assert min(before, after) >= 13
    assert printed.endswith("-> discount\nWhat is the capital of Peru? -> (out of scope)\n")
