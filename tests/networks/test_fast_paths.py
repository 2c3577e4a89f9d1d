"""The shortcuts of float32 fits, against the exact float64 answer."""

import copy
import pickle
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_array_equal
from scipy.optimize import minimize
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


def clusters(rows, seed, count, noise=0.0):
    """Several to a class, and far enough apart that most rows are easy."""
    rng = np.random.default_rng(seed)
    home = rng.integers(0, 10 * count, rows)
    X = np.random.default_rng(9).normal(size=(10 * count, 40))[home] / 1.6
    y = np.where(rng.random(rows) < noise, rng.integers(0, count, rows), home % count)
    return (X + rng.normal(size=X.shape)).astype("f4"), y


def wide_elm(**params):
    return ELMClassifier(
        3000, activation="sine", gain=1, scaling="standard", random_state=0, **params
    )


@pytest.mark.each_isa
def test_a_wide_classifier_minimises_the_leaky_hinge():
    (X, y), weights = clusters(ROWS, 0, 2), np.random.default_rng(0).integers(0, 20, ROWS) / 10
    model = wide_elm().fit(X, y, weights)
    hidden, signs = last_hidden_layer(model, X).astype("f4"), 2.0 * y - 1
    found, solution = model.decision_function(X), model._chain.native.steps()[-1][1]["weights"]

    def pull(scores):
        return weights * (signs - scores) * np.where(signs * scores < 1, 1, 0.06)

    # The penalty is the one at which scaling the solution would gain nothing.
    alpha = pull(found) @ (found - found.mean()) / np.sum(solution**2)
    assert alpha > model.alpha_

    def loss(point):
        slopes, scores = point[1:] / 50, hidden @ (point[1:] / 50).astype("f4") + point[0] / 50
        error = pull(scores)
        gradient = np.r_[-error.sum(), alpha * slopes - error.astype("f4") @ hidden]
        return error @ (signs - scores) + alpha * slopes @ slopes, gradient / 25

    best = minimize(loss, np.zeros(3001), jac=True, method="L-BFGS-B", tol=1e-6).x / 50
    assert relative_error(found, hidden @ best[1:] + best[0]) < 0.04
    assert relative_error(found, exact_scores(model, X, signs, X, weights)) > 0.1


@pytest.mark.parametrize("noise", [0, 0.3])
def test_the_hinge_predicts_better_than_ridge_and_is_calibrated(noise):
    (X, y), (fresh, truth) = clusters(2 * ROWS, 0, 5, noise), clusters(10_000, 1, 5, noise)
    hinge, ridge = (wide_elm(solver=solver).fit(X, y) for solver in ("auto", "iterative"))
    assert hinge.solver_ == ridge.solver_ == "iterative"
    found, plain = hinge.predict_proba(fresh), ridge.predict_proba(fresh)
    assert log_loss(truth, found) < log_loss(truth, plain)
    gaps = [abs(np.mean(p.max(axis=1) - (p.argmax(axis=1) == truth))) for p in (found, plain)]
    assert gaps[0] < gaps[1] + 0.015
    given = wide_elm(alpha=hinge.alpha_).fit(X, y)
    assert_array_equal(given.decision_function(fresh), ridge.decision_function(fresh))
    assert (hinge.loss_, ridge.loss_, given.loss_) == ("hinge", "squared", "squared")


def test_the_hinge_is_the_same_on_any_threads_and_goes_on_learning():
    (X, y), (more, labels) = clusters(ROWS, 0, 5), clusters(1000, 2, 5)
    model = helm(alpha="auto", gain=1).set_params(layers=(40,))
    with threadpoolctl.threadpool_limits({"_elmcore": 3}):
        before = model.fit(X, y).decision_function(np.r_[X, more])
    assert_array_equal(model.fit(X, y).decision_function(np.r_[X, more]), before)
    assert model.solver_ == "iterative"
    # The first rows hold the scores where they are, and the new ones pull towards their labels.
    errors = np.r_[np.zeros((ROWS, 5)), 2 * np.eye(5)[labels] - 1 - before[ROWS:]]
    expected = exact_scores(model, np.r_[X, more], errors, more)
    moved = model.partial_fit(more, labels).decision_function(more) - before[ROWS:]
    assert relative_error(moved, expected) < 0.01


@pytest.mark.each_isa
@pytest.mark.parametrize("alpha", [0.03, 0.3, 3])
def test_float_sums_leave_a_classifier_four_digits(alpha):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(1500, 3)) @ rng.normal(size=(3, 30))).astype("f4")
    y = X[:, 0] * X[:, 1] + rng.normal(size=len(X)) > 0
    model = ELMClassifier(100, activation="tanh", alpha=alpha, gain=1, random_state=0).fit(X, y)
    assert relative_error(model.decision_function(X), exact_scores(model, X, 2.0 * y - 1, X)) < 2e-4


def test_an_iterated_fit_goes_on_learning_and_its_files_hold_no_rows(tmp_path):
    (X, y), (more, labels) = classes_of(ROWS, 0), classes_of(600, 2)
    labels = (labels + 1) % 5  # far from what it has learned
    kept = copy.copy(iterated()).set_params(resumable=True)
    elmcore.save(kept, tmp_path / "model.elm")
    loaded, unpickled = elmcore.load(tmp_path / "model.elm"), pickle.loads(pickle.dumps(kept))
    for model in (loaded, unpickled):
        assert model._warm_start.arrays().keys() == {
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
    assert model.solver_ in ("exact", "rounded")
    expected = exact_scores(model, X, 2 * np.eye(5)[y] - 1, X)
    assert relative_error(model.decision_function(X), expected) < 0.01


@pytest.mark.parametrize("wild", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_sums_of_many_rows_in_bytes_stay_close_to_the_exact_readout(wild):
    (X, y), (fresh, truth), weights = clusters(49_000, 0, 5), clusters(5000, 1, 5), None
    model = wide_elm(alpha=3)
    if wild:
        X[1000::5000] *= 300
        weights = np.random.default_rng(0).integers(0, 20, len(X)) / 10
        model.set_params(activation="relu", alpha=30)
    found, exact = (
        model.set_params(solver=solver).fit(X, y, weights).decision_function(fresh)
        for solver in ("auto", "exact")
    )
    assert relative_error(found, exact) < 0.01
    assert np.mean(found.argmax(axis=1) == truth) > np.mean(exact.argmax(axis=1) == truth) - 0.002
    if not wild and sys.platform == "linux":
        # Bytes move these scores by 3e-3, and 16 bits by 1e-4.
        assert (relative_error(found, exact) > 1e-3) == has_byte_sums()


@linux_only
@pytest.mark.each_isa
def test_the_sums_that_an_iterated_fit_put_off_take_bytes():
    kept = pickle.loads(pickle.dumps(copy.copy(iterated()).set_params(resumable=True)))
    lower = np.zeros((100, 100))
    lower[np.tril_indices(100)] = kept._warm_start.arrays()["lower"].ravel()[:5050]
    hidden = last_hidden_layer(kept, classes_of(ROWS, 0)[0])[:, :100]
    hidden = hidden - hidden.mean(axis=0)
    error = relative_error(np.tril(lower @ lower.T, -1), np.tril(hidden.T @ hidden, -1))
    assert error < 2e-3
    assert (error > 2e-4) == has_byte_sums()  # they leave 8e-4, and 16 bits 3e-5


def test_a_request_to_iterate_holds_at_any_size():
    X, y = classes_of(900, 0)
    exact, found = (
        ELMClassifier(
            node="additive", max_hidden=200, alpha=1, gain=1, solver=solver, random_state=0
        ).fit(X.astype(float), y)
        for solver in ("exact", "iterative")
    )
    assert (exact.solver_, found.solver_, found.n_hidden_) == ("exact", "iterative", 200)
    assert (
        relative_error(found.decision_function(X), exact_scores(found, X, 2 * np.eye(5)[y] - 1, X))
        < 0.05
    )
    with pytest.warns(UserWarning, match="gave way to the normal equations"):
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


def has_byte_sums():
    return INSTRUCTION_SET == "avx512" and has_fixed_point()


def test_plain_arrays_skip_checks_but_not_their_effects():
    pandas = pytest.importorskip("pandas")
    X, y = classes_of(60, 0)
    model = ELMClassifier(20, random_state=7).fit(pandas.DataFrame(X).add_prefix("x"), y)
    model.fit(X[:, :5], y)
    assert model.n_features_in_ == 5
    assert not hasattr(model, "feature_names_in_")
    twin = ELMClassifier(20, random_state=np.random.RandomState(7)).fit(X[:, :5], y.tolist())
    assert_array_equal(model.decision_function(X[:, :5]), twin.decision_function(X[:, :5]))
