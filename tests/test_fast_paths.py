"""The shortcuts of large float32 fits, against the exact float64 answer."""

import copy
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss

import elmcore
from elmcore import ELMClassifier, ELMRegressor, HELMClassifier
from elmcore._elmcore import INSTRUCTION_SET
from support import last_hidden_layer, linux_only, relative_error

ROWS = 6500


def classes_of(rows, seed, count=5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 12)).astype("f4")
    scores = np.sin(X @ np.random.default_rng(9).normal(size=(12, count)) / 3)
    return X, (scores + 0.1 * rng.normal(size=scores.shape)).argmax(axis=1)


def helm(**params):
    given = {"alpha": 3, "gain": 1.5, "scaling": "standard", "encoder_iter": 50}
    return HELMClassifier((12,), 3000, receptive_field=None, random_state=0, **given | params)


def exact_scores(model, X, targets, fresh, weights=None):
    ridge = Ridge(model.alpha_).fit(last_hidden_layer(model, X), targets, weights)
    return ridge.predict(last_hidden_layer(model, fresh))


@cache
def iterated():
    return helm().fit(*classes_of(ROWS, 0))


@pytest.mark.parametrize("labels", ["two classes", "weights", "several labels"])
def test_iteration_is_close_to_the_exact_readout(labels):
    (X, y), fresh = classes_of(ROWS, 0, 2 if labels == "two classes" else 5), classes_of(500, 1)[0]
    targets, weights = 2 * np.eye(y.max() + 1)[y] - 1, None
    if labels == "two classes":
        targets = targets[:, 1]
    elif labels == "weights":
        weights = np.random.default_rng(0).integers(0, 20, ROWS) / 10
    else:
        y = X[:, :3] * X[:, 3:6] > 0
        targets = 2.0 * y - 1
    model = helm().fit(X, y, weights)
    assert model.solver_ == "iterative"
    expected = exact_scores(model, X, targets, fresh, weights)
    assert relative_error(model.decision_function(fresh), expected) < 0.05
    assert np.mean((model.decision_function(fresh) > 0) == (expected > 0)) > 0.98


@pytest.mark.each_isa
def test_iteration_calibrates_as_float64_does():
    exact, (fresh, truth) = helm(dtype="f8").fit(*classes_of(ROWS, 0)), classes_of(3000, 1)
    assert exact.solver_ == "exact"
    found, expected = (log_loss(truth, model.predict_proba(fresh)) for model in (iterated(), exact))
    assert found < 1.03 * expected


@pytest.mark.each_isa
def test_iteration_does_not_depend_on_the_threads():
    X, y = classes_of(ROWS, 0)
    with threadpoolctl.threadpool_limits({"_elmcore": 3}):
        model = helm(resumable=False).fit(X, y)
        again = helm().fit(X, y)
    assert_array_equal(again.predict_proba(X[:50]), iterated().predict_proba(X[:50]))
    assert relative_error(model.decision_function(X), again.decision_function(X)) < 0.01


def test_an_iterated_fit_goes_on_learning_and_its_files_hold_no_rows(tmp_path):
    (X, y), (more, labels) = classes_of(ROWS, 0), classes_of(600, 2)
    labels = (labels + 1) % 5  # far from what it has learned
    elmcore.save(iterated(), tmp_path / "model.elm")
    loaded, unpickled = elmcore.load(tmp_path / "model.elm"), pickle.loads(pickle.dumps(iterated()))
    for model in (loaded, unpickled):
        assert model._readout.keys() == {
            "alpha",
            "weight_divisor",
            "tilt",
            "lower",
            "mean",
            "total_weight",
        }
    expected = exact_scores(iterated(), np.r_[X, more], 2 * np.eye(5)[np.r_[y, labels]] - 1, more)
    assert relative_error(iterated().decision_function(more), expected) > 0.2
    for model in (copy.deepcopy(iterated()), loaded):
        assert (
            relative_error(model.partial_fit(more, labels).decision_function(more), expected) < 0.03
        )


@pytest.mark.parametrize(
    ("alpha", "gain"), [(0.01, 1.5), (0.1, 0.7)], ids=["below the noise", "fits the noise"]
)
def test_an_alpha_too_small_for_bytes_gets_the_normal_equations(alpha, gain):
    X, y = classes_of(ROWS, 0)
    model = helm(alpha=alpha, gain=gain).fit(X, y)
    assert model.solver_ == "exact"
    expected = exact_scores(model, X, 2 * np.eye(5)[y] - 1, X)
    assert relative_error(model.decision_function(X), expected) < 0.01


def test_a_request_to_iterate_holds_at_any_size():
    X, y = classes_of(900, 0)
    exact, found = (
        ELMClassifier(max_hidden=200, alpha=1, gain=1, solver=solver, random_state=0).fit(
            X.astype(float), y
        )
        for solver in ("exact", "iterative")
    )
    assert (exact.solver_, found.solver_, found.n_hidden_) == ("exact", "iterative", 200)
    assert (
        relative_error(found.decision_function(X), exact_scores(found, X, 2 * np.eye(5)[y] - 1, X))
        < 0.05
    )
    with pytest.warns(UserWarning, match="gave way to 'exact'"):
        assert found.set_params(alpha=1e-5).fit(X, y).solver_ == "exact"
    for model in (
        ELMRegressor(solver="iterative"),
        ELMClassifier(solver="iterative", dtype="f8"),
        ELMClassifier(solver="iterative", prune=5),
        ELMClassifier(solver="fast"),
    ):
        with pytest.raises(ValueError, match="solver"):
            model.fit(X, y)


@pytest.mark.each_isa
def test_the_exact_solver_takes_no_shortcut():
    X, y = classes_of(ROWS, 0)
    model = helm(solver="exact").fit(X, y)
    assert model.solver_ == "exact"
    assert (
        relative_error(model.decision_function(X), exact_scores(model, X, 2 * np.eye(5)[y] - 1, X))
        < 1e-4
    )


@linux_only
@pytest.mark.each_isa
def test_fixed_point_sums_are_taken_and_agree_with_float64():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(6000, 5)) @ rng.normal(size=(5, 80))).astype("f4")
    X += 0.1 * rng.normal(size=X.shape)
    y = np.sin(X[:, 0]) + X[:, 1] / 3
    model = ELMRegressor(900, activation="tanh", alpha=1, gain=1, scaling="range", random_state=0)
    expected = exact_scores(model.fit(X, y), X, y, X)
    assert relative_error(model.predict(X), expected) < 2e-3
    # At this alpha both sum in float32, so they differ only if one has rounded.
    rounded, plain = (
        model.set_params(alpha=100, solver=solver).fit(X, y).predict(X)
        for solver in ("auto", "exact")
    )
    assert (rounded != plain).any() == has_fixed_point()


def has_fixed_point():
    if INSTRUCTION_SET == "avx512":
        return "avx512_vnni" in Path("/proc/cpuinfo").read_text()
    return INSTRUCTION_SET == "avx2"


def test_plain_arrays_skip_checks_but_not_their_effects():
    pandas = pytest.importorskip("pandas")
    X, y = classes_of(60, 0)
    model = ELMClassifier(20, random_state=7).fit(pandas.DataFrame(X).add_prefix("x"), y)
    model.fit(X[:, :5], y)
    assert model.n_features_in_ == 5
    assert not hasattr(model, "feature_names_in_")
    twin = ELMClassifier(20, random_state=np.random.RandomState(7)).fit(X[:, :5], y.tolist())
    assert_array_equal(model.decision_function(X[:, :5]), twin.decision_function(X[:, :5]))
