import pickle

import numpy as np
import pytest
import threadpoolctl
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.datasets import load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import minmax_scale

from elmcore import SDAE, ELMClassifier
from support import relative_error

pytestmark = pytest.mark.each_isa

DIGITS, LABELS = load_digits(return_X_y=True)
WINE = load_wine().data
NO_NOISE = {"masking": 0, "salt_and_pepper": 0, "gaussian": 0}


def parameters(model, layer=0):
    """The encoder's and the decoder's weights, each with its bias as the last row."""
    return [model._state["layers"][layer][part]["values"].copy() for part in ("encoder", "decoder")]


def dense(x, weights):
    return expit(x @ weights[:-1] + weights[-1])


def loss(x, encoder, decoder, model):
    hidden = dense(x, encoder)
    rho, mean = model.sparsity, hidden.mean(axis=0)
    divergence = rho * np.log(rho / mean) + (1 - rho) * np.log((1 - rho) / (1 - mean))
    error = ((dense(hidden, decoder) - x) ** 2).sum(axis=1).mean() / 2
    return error + model.sparsity_weight * divergence.sum()


def gradient(x, encoder, decoder, model):
    hidden = dense(x, encoder)
    y, rho, mean = dense(hidden, decoder), model.sparsity, hidden.mean(axis=0)
    out = (y - x) * y * (1 - y) / len(x)
    push = model.sparsity_weight * ((1 - rho) / (1 - mean) - rho / mean) / len(x)
    back = (out @ decoder[:-1].T + push) * hidden * (1 - hidden)
    return [np.c_[a, np.ones(len(x))].T @ b for a, b in ((x, back), (hidden, out))]


def unit_rows(rows, cols, density):
    """Distinct rows whose every column spans [0, 1]."""
    rng = np.random.default_rng(0)
    x = rng.random((rows, cols)) * (rng.random((rows, cols)) < density)
    x[:, 0] = np.linspace(0, 1, rows)
    x[0], x[-1] = 0, 1
    return x


def restored(model, X):
    return model.inverse_transform(model.transform(X))


@pytest.mark.parametrize("density", [0.1, 1], ids=["sparse", "dense"])
@pytest.mark.parametrize("sparsity_weight", [0, 0.7])
def test_gradient_against_finite_differences(density, sparsity_weight):
    x = unit_rows(40, 19, density)
    model = SDAE((7,), solver="sgd", learning_rate=0.5, max_iter=20, random_state=0, **NO_NOISE)
    before = parameters(model.set_params(sparsity_weight=sparsity_weight).fit(x))
    after = parameters(model.partial_fit(x))
    assert model.loss_curve_[-1] == pytest.approx(loss(x, *before, model), rel=1e-12)
    for old, new in zip(before, after, strict=True):
        found = (old - new) / 0.5
        for place in np.ndindex(old.shape):
            value, sides = old[place], []
            for old[place] in (value + 1e-5, value - 1e-5):
                sides.append(loss(x, *before, model))
            old[place] = value
            assert found[place] == pytest.approx((sides[0] - sides[1]) / 2e-5, abs=2e-9)


@example(rows=201, cols=790, nodes=400, density=1, dtype="f4")
@given(
    rows=st.integers(2, 450),
    cols=st.sampled_from([1, 5, 16, 300, 790]),
    nodes=st.sampled_from([1, 3, 48, 131, 400]),
    density=st.sampled_from([0.1, 1]),
    dtype=st.sampled_from(["f4", "f8"]),
)
def test_a_step_of_any_shape(rows, cols, nodes, density, dtype):
    x = unit_rows(rows, cols, density)
    model = SDAE((nodes,), batch_size=None, max_iter=1, dtype=dtype, random_state=0, **NO_NOISE)
    before = parameters(model.fit(x))
    after = parameters(model.set_params(solver="sgd", learning_rate=0.05).partial_fit(x))
    for old, new, slope in zip(before, after, gradient(x, *before, model), strict=True):
        bound = 1e-13 if dtype == "f8" else 2e-6
        if dtype == "f4" and rows * cols * nodes >= 2**24:  # may run in fixed point
            bound += 2e-3 * 0.05 * np.abs(slope).max()
        assert_allclose(new, old - 0.05 * slope, atol=bound)


@pytest.mark.parametrize("density", [0.02, 1], ids=["sparse", "dense"])
def test_large_float32_steps_learn_as_float64_does_on_any_number_of_threads(density):
    x = unit_rows(600, 301, density)
    model = SDAE((303,), max_iter=10, dtype="f4", random_state=0)
    narrow = model.fit(x).loss_curve_
    with threadpoolctl.threadpool_limits(1):
        assert model.fit(x).loss_curve_ == narrow
    assert_allclose(narrow, model.set_params(dtype="f8").fit(x).loss_curve_, rtol=1e-3)
    for rate in (30, 1e30):
        with pytest.raises(ValueError, match="diverged"):
            model.set_params(dtype="f4", learning_rate=rate).fit(x)


def test_adam_against_its_definition():
    x = unit_rows(50, 21, 1)
    model = SDAE((18,), learning_rate=1e-300, max_iter=1, random_state=0, **NO_NOISE)
    values = parameters(model.fit(x))  # the start, since that rate moves nothing
    means, squares = [0, 0], [0, 0]
    for step in range(1, 31):
        for i, slope in enumerate(gradient(x, *values, model)):
            means[i] = 0.9 * means[i] + 0.1 * slope
            squares[i] = 0.999 * squares[i] + 0.001 * slope**2
            size = np.sqrt(squares[i] / (1 - 0.999**step)) + 1e-8
            values[i] -= 0.01 * means[i] / (1 - 0.9**step) / size
    model.set_params(learning_rate=0.01, max_iter=30).fit(x)
    for found, expected in zip(parameters(model), values, strict=True):
        assert_allclose(found, expected, atol=1e-9)


def test_each_layer_learns_from_the_clean_output_of_those_before():
    settings = {"max_iter": 20, "random_state": 0}
    one, two = (SDAE(layers, **settings).fit(WINE) for layers in ((30,), (30, 9)))
    assert_array_equal(parameters(one)[0], parameters(two)[0])
    assert two.loss_curves_[0] == one.loss_curve_
    assert (two.layers_, two.n_iter_, len(two.loss_curve_)) == ((30, 9), 40, 40)

    encoder, decoder = parameters(two, 1)
    codes = dense(dense(minmax_scale(WINE), parameters(two)[0]), encoder)
    decoded = dense(dense(codes, decoder), parameters(two)[1])
    assert_allclose(two.transform(WINE), codes, atol=1e-12)
    assert_allclose(two.inverse_transform(codes), decoded * np.ptp(WINE, 0) + WINE.min(0))

    two.set_params(**NO_NOISE).partial_fit(WINE)
    below = dense(minmax_scale(WINE), parameters(two)[0])
    assert two.loss_curves_[1][-1] == pytest.approx(loss(below, encoder, decoder, two))


NOISES = {
    "masking": lambda X, rng: X * (rng.random(X.shape) > 0.3),
    "gaussian": lambda X, rng: X + rng.normal(0, 0.3 * 16, X.shape),
    "salt_and_pepper": lambda X, rng: np.where(
        rng.random(X.shape) < 0.3, 16 * rng.integers(0, 2, X.shape), X
    ),
}


@pytest.mark.parametrize("noise", NOISES)
def test_it_removes_the_noise_that_it_was_trained_on(noise):
    train, clean = DIGITS[::2], DIGITS[1::2]
    noisy = NOISES[noise](clean, np.random.default_rng(0))
    plain = SDAE((150,), scaling="common", random_state=0, **NO_NOISE)
    without = relative_error(restored(plain.fit(train), noisy), clean)
    found = relative_error(restored(plain.set_params(**{noise: 0.3}).fit(train), noisy), clean)
    assert found < 0.85 * without
    assert found < 0.6 * relative_error(noisy, clean)


@pytest.mark.parametrize("sparsity", [0.03, 0.2])
def test_nodes_are_as_active_as_asked(sparsity):
    model = SDAE((60,), sparsity=sparsity, sparsity_weight=1, random_state=0, **NO_NOISE)
    assert_allclose(model.fit_transform(DIGITS).mean(axis=0), sparsity, rtol=0.25)


@pytest.mark.parametrize("batch_size", [None, 200, 1])
@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_the_default_rates_lower_the_loss(solver, batch_size):
    model = SDAE((50,), solver=solver, batch_size=batch_size, random_state=0)
    curve = model.set_params(max_iter=5 if batch_size == 1 else 200).fit(DIGITS[:600]).loss_curve_
    assert curve[-1] < 0.95 * curve[0]


@pytest.mark.parametrize(("solver", "share"), [("adam", 0.2), ("sgd", 0.7)])
def test_the_default_rates_suit_wide_bright_input(solver, share):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(60, 5)) @ rng.normal(size=(5, 6000))).astype("f4")
    curve = SDAE((200,), solver=solver, max_iter=100, random_state=0).fit(X).loss_curve_
    assert curve[-1] < share * curve[0]


def test_loss_threshold():
    model = SDAE((50,), max_iter=60, random_state=0)
    curve = model.fit(DIGITS).loss_curve_
    stopped = model.set_params(loss_threshold=curve[20]).fit(DIGITS).loss_curve_
    assert stopped == curve[: len(stopped)]
    assert stopped[-1] < curve[20] <= min(stopped[:-1])
    with pytest.warns(ConvergenceWarning, match="raise max_iter or loss_threshold"):
        model.set_params(loss_threshold=1e-9).fit(DIGITS)


def test_early_stopping_keeps_the_best_epoch():
    model = SDAE((300,), early_stopping=True, tol=0, max_iter=5000, random_state=0)
    codes = model.fit_transform(DIGITS[:100])
    (held_out,) = model.validation_curves_
    best = int(np.argmin(held_out)) + 1
    assert model.n_iter_ == len(held_out) == best + 5 < 5000
    assert_array_equal(model.set_params(max_iter=best).fit_transform(DIGITS[:100]), codes)
    with pytest.raises(ValueError, match="early_stopping needs at least 2 distinct rows"):
        model.fit(np.ones((9, 3)))


@pytest.mark.parametrize(
    ("solver", "rate"), [("adam", 3), ("adam", 1e30), ("adam", 1e300), ("sgd", 300), ("sgd", 1e300)]
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_divergence_is_an_error_that_leaves_the_model(solver, rate, dtype, method):
    model = SDAE((100,), max_iter=2, dtype=dtype, random_state=0).fit(DIGITS)
    model.set_params(solver=solver, learning_rate=rate, max_iter=10**6)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"diverged.*Lower learning_rate"):
        getattr(model, method)(DIGITS)
    assert pickle.dumps(model) == before


@given(
    rows=st.sampled_from([1, 2, 3, 10, 50]),
    cols=st.sampled_from([1, 2, 10, 40]),
    layers=st.sampled_from(["auto", (1,), (2000,), (30, 30)]),
    density=st.sampled_from([0, 0.05, 1]),
    solver=st.sampled_from(["adam", "sgd"]),
)
def test_tiny_tables_do_not_count_as_divergence(rows, cols, layers, density, solver):
    rng = np.random.default_rng(0)
    X = rng.random((rows, cols)) * (rng.random((rows, cols)) < density)
    model = SDAE(layers, solver=solver, random_state=0).fit(X)
    assert np.isfinite(restored(model.partial_fit(X), X)).all()


def test_partial_fit_goes_on_where_fit_or_a_pickle_stopped():
    whole = SDAE((40,), max_iter=4, random_state=0).fit(DIGITS)
    parts = SDAE((40,), random_state=0).partial_fit(DIGITS).partial_fit(DIGITS)
    parts = pickle.loads(pickle.dumps(parts)).partial_fit(DIGITS).partial_fit(DIGITS)
    assert parts.loss_curve_ == whole.loss_curve_
    assert_array_equal(parts.transform(DIGITS), whole.transform(DIGITS))
    assert parts.set_params(max_iter=4).fit(DIGITS).loss_curve_ == whole.loss_curve_


def test_a_stream_may_start_with_one_row():
    X = DIGITS * 1e6 - 3e9
    model = SDAE((100,), random_state=0).partial_fit(X[:1]).partial_fit(X[1:3])
    for chunk in np.array_split(X, 18) * 25:
        model.partial_fit(chunk)
    assert ((restored(model, X) - X) ** 2).mean() < 0.3 * X.var(axis=0).mean()


def test_a_bad_chunk_leaves_the_model():
    model = SDAE((10,), random_state=0).partial_fit(WINE)
    for change, chunk, message in [
        ({}, WINE * np.nan, "NaN"),
        ({}, WINE[:, :4], "4 features"),
        ({"dtype": "f4"}, WINE, "dtype was float64"),
        ({"layers": (11,)}, WINE, r"layers was \(10,\)"),
    ]:
        before = pickle.dumps(model.set_params(**change))
        with pytest.raises(ValueError, match=message):
            model.partial_fit(chunk)
        assert pickle.dumps(model) == before


def test_bad_codes():
    with pytest.raises(NotFittedError):
        SDAE().inverse_transform([[0.5]])
    model = SDAE((3,), max_iter=1).fit(WINE)
    for codes, message in [
        ([0.1, 0.2, 0.3], r"shape \(n_samples, 3\)"),
        (WINE, "13 features, but the model expects 3"),
        ([[0, np.nan, 0]], "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.inverse_transform(codes)


def test_pixels_share_a_range_and_the_columns_of_a_table_do_not():
    pixels = np.random.default_rng(0).integers(0, 256, (200, 40))
    pixels[:, 0] //= 100
    pixels[:, 1] = 7
    model = SDAE((5,), max_iter=1).fit(pixels)
    assert model.scaling_ == "common"
    assert_allclose(model._chain.native.scaling()[1], [1 / 255, 0] + [1 / 255] * 38)
    assert_array_equal(restored(model, pixels + 1)[:, 1], 7)
    assert model.fit(pixels * np.arange(1, 41)).scaling_ == "range"


def test_the_order_of_the_rows_does_not_matter():
    model = SDAE((20,), max_iter=3, random_state=0)
    assert model.fit(DIGITS).loss_curve_ == model.fit(DIGITS[::-1]).loss_curve_


def test_sdae_elm_is_a_pipeline():
    model = make_pipeline(SDAE((200,), random_state=0), ELMClassifier(500, random_state=0))
    assert model.fit(DIGITS[::2], LABELS[::2]).score(DIGITS[1::2], LABELS[1::2]) > 0.96
