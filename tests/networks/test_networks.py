"""What the networks compute, and how well their defaults do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, make_moons
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from elmcore import ELMClassifier, ELMRegressor, HELMClassifier, RandomFeatures
from support import (
    CLASSIFIERS,
    NETWORKS,
    OSELMS,
    RANDOM_CLASSIFIERS,
    RANDOM_REGRESSORS,
    REGRESSORS,
    last_hidden_layer,
    output,
    problem,
    relative_error,
    seeded,
    small,
)


@pytest.mark.parametrize("kind", RANDOM_REGRESSORS)
@pytest.mark.parametrize(("rows", "nodes"), [(7000, 60), (50, 900), (60, 60)])
@pytest.mark.parametrize(
    ("dtype", "alpha", "bound"),
    [("f8", 1e-7, 1e-6), ("f8", 0.1, 1e-10), ("f4", 1e-4, 1e-3), ("f4", 1, 1e-4)],
)
@pytest.mark.each_isa
def test_readout_is_weighted_ridge_with_an_intercept(kind, rows, nodes, dtype, alpha, bound):
    rng = np.random.default_rng(0)
    X, fresh = rng.normal(size=(rows, 6)), rng.normal(size=(100, 6))
    Y = np.c_[np.sin(X[:, 0]), 50 + 9 * X[:, 1] * X[:, 2]]
    weights = rng.integers(0, 5, rows) * 1.5
    model = small(kind, n_hidden=nodes, activation="tanh", alpha=alpha, gain=1, dtype=dtype)
    model.fit(X, Y, weights)
    exact = Ridge(alpha, solver="svd").fit(last_hidden_layer(model, X), Y, weights)
    errors = model.predict(fresh) - exact.predict(last_hidden_layer(model, fresh))
    assert model.alpha_ == alpha
    assert (errors.std(axis=0) < bound * Y.std(axis=0)).all()
    assert (np.abs(errors.mean(axis=0)) < bound * Y.std(axis=0)).all()


@pytest.mark.each_isa
def test_a_wide_float32_layer_agrees_with_float64():
    """At this width, x86 processors sum the normal equations in fixed point."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4001, 8))
    y = np.sin(X[:, 0] * X[:, 1])
    weights = rng.lognormal(size=len(X))
    model = small(ELMRegressor, n_hidden=1601, activation="tanh", alpha=1, gain=1, dtype="f4")
    hidden = last_hidden_layer(model.fit(X, y, weights), X)
    assert relative_error(model.predict(X), Ridge(1).fit(hidden, y, weights).predict(hidden)) < 2e-3


@pytest.mark.parametrize("kind", RANDOM_REGRESSORS)
@pytest.mark.each_isa
def test_alpha_zero_interpolates(kind):
    X, y = problem(kind(), rows=30)
    model = small(kind, n_hidden=100, alpha=0, gain=2).fit(X, y)
    assert_allclose(model.predict(X), y, atol=1e-8)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("classes", [2, 3])
def test_labels_scores_and_probabilities_agree(kind, classes):
    X, y = problem(kind())
    model = small(kind).fit(X, np.minimum(y, classes - 1))
    scores, probabilities = model.decision_function(X), model.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.predict(X), probabilities.argmax(axis=1))
    assert_array_equal(model.predict(X), scores > 0 if classes == 2 else scores.argmax(axis=1))


@pytest.mark.parametrize("kind", RANDOM_CLASSIFIERS)
@pytest.mark.parametrize(("load", "accuracy"), [(load_digits, 0.975), (load_breast_cancer, 0.95)])
def test_default_classifiers(kind, load, accuracy):
    X, X_test, y, y_test = train_test_split(*load(return_X_y=True), random_state=0)
    model = kind(random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > accuracy
    assert log_loss(y_test, model.predict_proba(X_test)) < 0.15


@pytest.mark.parametrize("kind", RANDOM_REGRESSORS)
def test_default_regressors_follow_sharp_targets_and_ignore_noise(kind):
    x = np.random.default_rng(0).uniform(-5, 5, (1200, 1))
    sharp = np.sin(6 * x[:, 0])
    assert kind(random_state=0).fit(x[:900], sharp[:900]).score(x[900:], sharp[900:]) > 0.999
    X, y = load_diabetes(return_X_y=True)
    assert kind(random_state=0).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.45


@pytest.mark.parametrize("kind", RANDOM_REGRESSORS)
def test_a_target_in_a_direction_of_little_variance(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 1)) + 0.1 * rng.normal(size=(600, 6))
    y = X[:, 0] - X[:, 1]
    assert kind(random_state=0).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.95


def helm_in_both_precisions(rows, columns, **params):
    """The scores in float32 and in float64, on input with a long tail of faint directions."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 6)) @ rng.normal(size=(6, columns))
    X += rng.normal(size=X.shape)
    y = np.sin(X[:, 0] / 3) + X[:, 1] / 5 > 0
    params.update(scaling="sample", encoder_iter=8, receptive_field=None, random_state=0)
    return [
        HELMClassifier(dtype=dtype, **params).fit(X, y).decision_function(X)
        for dtype in ("f4", "f8")
    ]


def test_a_small_helm_keeps_faint_directions_in_float32():
    single, double = helm_in_both_precisions(1900, 130, n_hidden=150, gain=1 / 16, alpha=1e-3)
    assert relative_error(single, double) < 2e-4


def test_a_large_helm_loses_little_by_pruning():
    single, double = helm_in_both_precisions(7000, 600, n_hidden=1000, gain=1, alpha=1)
    assert relative_error(single, double) < 0.03
    assert np.mean((single > 0) == (double > 0)) > 0.99


@pytest.mark.parametrize("kind", REGRESSORS)
def test_copies_of_rows_and_the_scale_of_weights_do_not_fool_the_tuning(kind):
    X, y = load_diabetes(return_X_y=True)

    def predicted(rows, *rest):
        tuned_on_all = {"n_warmup": len(rows)} if kind in OSELMS else {}
        return seeded(kind, **tuned_on_all).fit(rows, *rest).predict(X)

    expected = predicted(X, y)
    assert_allclose(predicted(np.vstack([X] * 3), np.tile(y, 3)), expected, rtol=0.05)
    for weight in (1e-200, 1000):
        assert_allclose(predicted(X, y, np.full(len(y), weight)), expected)


@pytest.mark.parametrize("kind", RANDOM_REGRESSORS)
def test_discrete_inputs(kind):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (500, 2))
    y = X[:, 0] ^ X[:, 1]
    assert_allclose(kind(random_state=0).fit(X, y).predict(X), y, atol=0.01)


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu", "sine", "gaussian", "hardlim"])
@pytest.mark.parametrize("kind", RANDOM_CLASSIFIERS)
@pytest.mark.each_isa
def test_every_activation_learns(kind, activation):
    X, y = make_moons(600, noise=0.1, random_state=0)
    model = small(kind, n_hidden=200, activation=activation).fit(X[:400], y[:400])
    assert model.activation_ == activation
    assert model.score(X[400:], y[400:]) > 0.97


@pytest.mark.parametrize("kind", NETWORKS)
def test_the_chosen_settings_reproduce_the_model(kind):
    X, y = problem(kind(), rows=3000)
    tuned = small(kind, n_hidden=500).fit(X, y)
    chosen = {
        name: getattr(tuned, f"{name}_")
        for name in tuned.get_params()
        if hasattr(tuned, f"{name}_")
    }
    bound = 1e-4 if tuned.n_linear_ else 1e-9  # a kernel ELM's linear path goes with its tuning
    assert_allclose(output(small(kind, **chosen).fit(X, y), X), output(tuned, X), atol=bound)


@pytest.mark.parametrize("layers", [(20,), (30, 20, 10), (100, 80)])
def test_any_stack_of_encoders(layers):
    X, y = load_digits(return_X_y=True)
    model = HELMClassifier(layers, 400, random_state=0).fit(X[::2], y[::2])
    assert model.layers_ == layers
    assert [beta.shape[1] for beta in model.encoder_components_] == [64, *layers[:-1]]
    assert model.score(X[1::2], y[1::2]) > 0.93


def test_the_hidden_layer_sees_the_encoders_output_alone():
    X, y = load_digits(return_X_y=True)
    model = HELMClassifier((12, 6), 50, scaling="common", random_state=0).fit(X, y)
    first, second = model.encoder_components_
    unseen = np.linalg.svd(second @ first)[2][6:] * (X.std(axis=0) > 0)
    assert_allclose(
        model.decision_function(X[:58] + unseen), model.decision_function(X[:58]), atol=1e-8
    )


@pytest.mark.parametrize("kind", [ELMClassifier, RandomFeatures])
@pytest.mark.parametrize("source", [int, np.random.RandomState, np.random.default_rng])
def test_random_state(kind, source):
    X, y = problem(kind())
    first, same, other = (
        output(small(kind, random_state=source(seed)).fit(X, y), X) for seed in (1, 1, 2)
    )
    assert_array_equal(first, same)
    assert not np.allclose(first, other)
