import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.datasets import load_digits, load_wine
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import minmax_scale, scale

from elmcore import ELMAutoencoder, RandomFeatures

pytestmark = pytest.mark.each_isa

DIGITS = load_digits().data
WINE = load_wine().data

ACTIVATIONS = {
    "identity": lambda v: v,
    "sigmoid": expit,
    "tanh": np.tanh,
    "relu": lambda v: np.maximum(v, 0),
    "sine": np.sin,
    "gaussian": lambda v: np.exp(-(v**2)),
    "hardlim": lambda v: v >= 0,
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("dtype", "bound"), [("f8", 1e-13), ("f4", 2e-5)])
@pytest.mark.parametrize("gain", [0.3, 8])
def test_activations(activation, dtype, bound, gain):
    layer = RandomFeatures(
        37, activation=activation, gain=gain, scaling="standard", dtype=dtype, random_state=0
    )
    found = layer.fit_transform(WINE)
    inputs = scale(WINE) @ layer.components_.T + layer._chain.native.steps()[-1][1]["bias"]
    assert found.dtype == dtype
    assert_allclose(found, ACTIVATIONS[activation](inputs), atol=bound)


@pytest.mark.parametrize(
    ("scaling", "reference"),
    [
        ("standard", scale),
        ("range", minmax_scale),
        ("sample", lambda X: scale(minmax_scale(X), axis=1)),
        ("common", lambda X: X),
    ],
)
def test_sine_nodes_approximate_a_gaussian_kernel(scaling, reference):
    features = RandomFeatures(20000, gain=1.2, scaling=scaling, random_state=0).fit_transform(WINE)
    scaled = reference(WINE)
    kernel = rbf_kernel(scaled, gamma=1.2**2 / 2 / scaled.var(axis=0).sum())
    assert np.abs(2 * features @ features.T / 20000 - kernel).mean() < 0.02


def test_a_seed_gives_these_weights_on_every_platform():
    layer = RandomFeatures(3, scaling="standard", random_state=0).fit([[-1.0], [1.0]])
    assert layer.components_[:, 0].tolist() == [
        0.27879949903936896,
        0.1248241571677827,
        -0.12569631409908416,
    ]


@pytest.mark.parametrize("activation", ["identity", "sigmoid"])
@pytest.mark.parametrize("X", [DIGITS, WINE], ids=["digits", "wine"])
def test_autoencoder_weights_hold_more_zeros_as_l1_grows(X, activation):
    encoders = [
        ELMAutoencoder(l1=l1, activation=activation, random_state=0).fit(X)
        for l1 in (0.001, 0.01, 0.1, 0.99)
    ]
    zeros = [(encoder.components_ == 0).mean() for encoder in encoders]
    assert zeros == sorted(zeros)
    assert zeros[2] > 0.5
    assert 0.95 < zeros[3] < 1


@pytest.mark.parametrize("rows", [1797, 25])
def test_a_converged_autoencoder_of_full_width_loses_nothing(rows):
    X = DIGITS[:rows]
    encoder = ELMAutoencoder(l1=0, max_iter=5000, tol=1e-10, random_state=0)
    codes = encoder.fit_transform(X)
    assert codes.var(axis=0).mean() == pytest.approx(1)
    assert_allclose(codes.mean(axis=0), 0, atol=1e-10)
    assert_allclose(LinearRegression().fit(codes, X).predict(codes), X, atol=1e-6)


def test_the_converged_autoencoder_inverts_its_orthogonal_map():
    beta = ELMAutoencoder(l1=0, max_iter=5000, tol=1e-12, random_state=0).fit(WINE).components_
    overlaps = beta @ beta.T
    assert_allclose(overlaps / overlaps[0, 0], np.eye(13), atol=1e-8)


def test_stopping_early_keeps_the_leading_directions():
    def leading_share(iterations):
        encoder = ELMAutoencoder(l1=0, max_iter=iterations, random_state=0).fit(DIGITS)
        assert encoder.n_iter_ == iterations
        variances = np.linalg.eigvalsh(np.cov(encoder.transform(DIGITS).T))
        return variances[-12:].sum() / variances.sum()

    assert leading_share(3) > 0.95 > 0.85 > leading_share(50)


def test_output_activation():
    linear = ELMAutoencoder(random_state=0).fit_transform(WINE)
    squashed = ELMAutoencoder(output_activation="tanh", random_state=0).fit_transform(WINE)
    assert_allclose(squashed, np.tanh(linear), atol=1e-14)
