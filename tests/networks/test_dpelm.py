import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from sklearn.datasets import load_digits
from sklearn.linear_model import Ridge, RidgeClassifierCV
from sklearn.preprocessing import scale

from elmcore import DPELMClassifier, DPELMRegressor, SDAEDPELMClassifier, SDAEDPELMRegressor
from support import DPELMS, SDAE_DPELMS, output, problem, small, strict

pytestmark = pytest.mark.each_isa

DIGITS, LABELS = load_digits(return_X_y=True)

# Each activation, its inverse, and the map from (−1, 1) onto its range.
ACTIVATIONS = {
    "tanh": (np.tanh, np.arctanh, lambda u: u),
    "sigmoid": (expit, logit, lambda u: (1 + u) / 2),
    "identity": (lambda v: v, lambda v: v, lambda u: u),
}


def hidden_targets(drawn, Y, activation):
    """G⁻¹(Λ⁺Y), with samples as columns."""
    _, inverse, into_range = ACTIVATIONS[activation]
    wanted = np.linalg.pinv(drawn) @ Y
    return inverse(into_range(0.95 * wanted / np.abs(wanted).max()))


def table(rows, cols, classes):
    rng = np.random.default_rng(0)
    X = scale(rng.normal(size=(rows, cols)))
    scores = np.sin(X @ rng.normal(size=(cols, classes)) / np.sqrt(cols)) + X[:, :1] ** 2 / 5
    return X, rng.normal(size=(50, cols)), scores


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("classes", "nodes"), [(2, 3), (4, 9), (6, 4)])
def test_the_papers_equations(activation, classes, nodes):
    X, fresh, scores = table(300, 8, classes)
    labels = scores.argmax(axis=1)
    model = DPELMClassifier(nodes, activation=activation, alpha=0, input_alpha=0, random_state=0)
    model.set_params(scaling="standard").fit(X, labels)

    def with_ones(columns):
        return np.vstack([columns, np.ones(columns.shape[1])])

    G, Y = ACTIVATIONS[activation][0], np.eye(classes)[labels].T
    phi = np.random.default_rng(1).uniform(-1, 1, (nodes, 1))
    wanted = hidden_targets(model.random_output_weights_.T, Y, activation)
    Z = (wanted + phi) @ np.linalg.pinv(with_ones(X.T))
    output_weights = Y @ np.linalg.pinv(with_ones(G(Z @ with_ones(X.T) - phi)), rcond=1e-12)
    expected = 2 * (output_weights @ with_ones(G(Z @ with_ones(fresh.T) - phi))).T - 1
    assert_allclose(
        model.decision_function(fresh), expected[:, 1] if classes == 2 else expected, atol=1e-6
    )


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("rows", "cols", "nodes"), [(2500, 30, 400), (40, 90, 150), (600, 3, 20)])
@pytest.mark.parametrize("targets", ["labels", 1, 5])
@pytest.mark.parametrize(("dtype", "bound"), [("f8", 1e-8), ("f4", 1e-3)])
def test_both_solves_are_weighted_ridge(activation, rows, cols, nodes, targets, dtype, bound):
    X, fresh, scores = table(rows, cols, 3 if targets == "labels" else targets)
    weights = np.random.default_rng(1).integers(0, 4, rows) * 1.5
    mean = np.average(X, 0, weights)
    deviation = np.sqrt(np.average((X - mean) ** 2, 0, weights))
    if targets == "labels":
        kind, y = DPELMClassifier, scores.argmax(axis=1)
        Y = np.eye(3)[y]
        goal = 2 * Y - 1
    else:
        kind, y = DPELMRegressor, scores + 4
        centred = y - np.average(y, 0, weights)
        Y = np.c_[centred / np.sqrt(np.average(centred**2, 0, weights)), np.ones(rows)]
        goal = y
    model = kind(nodes, activation=activation, alpha=0.3, input_alpha=2, scaling="standard")
    model.set_params(dtype=dtype, random_state=0).fit(X, y, weights)

    kept = weights > 0
    x, G = (X[kept] - mean) / deviation, ACTIVATIONS[activation][0]
    wanted = hidden_targets(model.random_output_weights_.T, Y[kept].T, activation).T
    first = Ridge(2).fit(x, wanted, weights[kept])
    second = Ridge(0.3).fit(G(first.predict(x)), goal[kept], weights[kept])
    expected = second.predict(G(first.predict((fresh - mean) / deviation)))
    assert_allclose(output(model, fresh).ravel(), expected.ravel(), atol=bound)
    assert (model.input_alpha_, model.alpha_) == (2, 0.3)


def test_the_input_weights_are_kept_as_thin_factors():
    def shapes(model):
        return [weights.shape for weights in model._chain.weights()]

    assert shapes(DPELMClassifier(400).fit(DIGITS, LABELS)) == [(64, 10), (10, 400), (400, 10)]
    assert shapes(DPELMRegressor(400).fit(DIGITS, DIGITS.sum(axis=1)))[0][1] < 40
    assert shapes(DPELMClassifier(400).fit(DIGITS[:, 20:23], LABELS)) == [(3, 400), (400, 10)]


@pytest.mark.parametrize("kind", DPELMS + SDAE_DPELMS)
@pytest.mark.parametrize("activation", ["relu", "sine", "gaussian", "hardlim"])
def test_an_activation_without_an_inverse_is_refused_by_name(kind, activation):
    with pytest.raises(ValueError, match=f"activation '{activation}' is not invertible"):
        kind(activation=activation).fit(*problem(kind()))


def test_it_beats_a_linear_model_and_hardly_depends_on_the_seed():
    train, test = (DIGITS[::2], LABELS[::2]), (DIGITS[1::2], LABELS[1::2])
    scores = [DPELMClassifier(random_state=seed).fit(*train).score(*test) for seed in range(4)]
    assert min(scores) > RidgeClassifierCV(np.logspace(-2, 4)).fit(*train).score(*test) + 0.01
    assert np.ptp(scores) < 0.01


@pytest.mark.parametrize("kind", SDAE_DPELMS)
def test_sdae_dpelm_is_dpelm_on_its_autoencoders_output(kind):
    X, y = problem(kind())
    model = kind((30, 12), 25, alpha=0.1, input_alpha=1e-3, random_state=0).fit(X, y)
    codes = model.sdae_.transform(X)
    if kind is SDAEDPELMRegressor:
        Y, goal = np.c_[scale(y), np.ones(len(y))], y
    else:
        Y = np.eye(3)[y]
        goal = 2 * Y - 1
    wanted = hidden_targets(model.random_output_weights_.T, Y.T, "tanh").T
    hidden = np.tanh(Ridge(1e-3).fit(codes, wanted).predict(codes))
    assert_allclose(output(model, X), Ridge(0.1).fit(hidden, goal).predict(hidden), atol=1e-8)


def test_unlabelled_rows_train_the_autoencoder_and_help():
    X, y, more, test = DIGITS[:200:2], LABELS[:200:2], DIGITS[200::2], (DIGITS[1::2], LABELS[1::2])
    model = SDAEDPELMClassifier((200,), random_state=0)
    alone = model.fit(X, y).score(*test)
    assert model.fit(X, y, X_unlabeled=more).score(*test) > alone
    codes = model.sdae_.transform(X)
    assert_array_equal(model.sdae_.fit(DIGITS[::2]).transform(X), codes)


@pytest.mark.parametrize("kind", SDAE_DPELMS)
def test_forms_and_faults_of_unlabelled_rows(kind):
    X, y = problem(kind())
    frame, more = pd.DataFrame(X, columns=list("abcde")), problem(kind(), seed=1)[0]
    model = strict(kind)
    expected = output(model.fit(X, y, X_unlabeled=more), X)
    assert_array_equal(
        output(model.fit(X, y, np.ones(120), X_unlabeled=more.tolist()), X), expected
    )
    model.fit(frame, y, X_unlabeled=pd.DataFrame(more, columns=frame.columns))
    for bad, message in [
        (frame * np.nan, "X_unlabeled contains NaN at row 0"),
        (frame[list("bacde")], "(?s)X_unlabeled is not valid.*'b' in place of 'a'"),
        (frame[list("abc")], "(?s)X_unlabeled is not valid.*missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(frame, y, X_unlabeled=bad)
    assert_array_equal(output(model, frame), expected)
    assert model.sdae_.transform(frame).shape == (120, 40)
    assert_array_equal(
        output(model.fit(X, y, X_unlabeled=more[:0]), X), output(small(kind).fit(X, y), X)
    )


def test_rounding_does_not_choose_the_alpha_of_a_wide_table():
    X, y = problem(DPELMClassifier(), rows=200)
    X = np.tile(X, 45)  # more columns than rows, of rank 5
    narrow, wide = (small(DPELMClassifier).fit(X.astype(dtype), y) for dtype in ("f4", "f8"))
    assert narrow.input_alpha_ == pytest.approx(wide.input_alpha_, rel=1e-3)
