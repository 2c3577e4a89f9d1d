"""RBF and mixed nodes, the kernel ELM and ML-ELM, against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_moons
from sklearn.linear_model import Ridge
from sklearn.metrics import pairwise_kernels
from sklearn.preprocessing import StandardScaler

from elmcore import (
    ELMClassifier,
    ELMRegressor,
    KernelELMClassifier,
    KernelELMRegressor,
    MLELMClassifier,
    MLELMRegressor,
)
from support import problem, relative_error, small

pytestmark = pytest.mark.each_isa


def hidden(model, X):
    return model._chain.without_readout().forward(X)


def test_rbf_nodes_are_gaussians_around_distinct_rows():
    X, y = problem(ELMRegressor())
    model = small(ELMRegressor, node="rbf", gain=2, alpha=0.1, scaling="standard").fit(X, y)
    nodes, scaled = hidden(model, X), StandardScaler().fit_transform(X)
    centres = nodes.argmax(axis=0)
    assert len(set(centres)) == 40
    assert_allclose(
        nodes, np.exp(-(2**2) / (2 * 5) * cdist(scaled, scaled[centres], "sqeuclidean"))
    )
    assert_allclose(model.predict(X), Ridge(0.1).fit(nodes, y).predict(nodes))
    assert model.activation_ == "gaussian"


def test_more_rbf_nodes_than_rows_are_all_different():
    X, y = problem(ELMRegressor(), rows=15)
    nodes = hidden(small(ELMRegressor, node="rbf").fit(X, y), X)
    assert np.unique(nodes.round(9), axis=1).shape == (15, 40)


@pytest.mark.parametrize("nodes", [4, 333])
def test_each_mixed_node_is_that_of_a_plain_layer(nodes):
    X, y = problem(ELMRegressor())
    fixed = {"n_hidden": nodes, "gain": 1, "alpha": 1, "scaling": "range"}
    model = small(ELMRegressor, node="mixed", activation=["relu", "sine"], **fixed).fit(X, y)
    shares = [
        np.isclose(hidden(model, X), hidden(small(ELMRegressor, **kind, **fixed).fit(X, y), X))
        .all(axis=0)
        .mean()
        for kind in ({"activation": "relu"}, {"activation": "sine"}, {"node": "rbf"})
    ]
    assert sum(shares) == pytest.approx(1)
    assert_allclose(shares, [0.25, 0.25, 0.5], atol=0.04)
    assert model.activation_ == ("relu", "sine")


@pytest.mark.parametrize(
    "model",
    [
        ELMClassifier(node="rbf", random_state=0),
        ELMClassifier(node="mixed", random_state=0),
        ELMClassifier(activation=("identity", "hardlim", "tanh"), random_state=0),
        *(KernelELMClassifier(kernel) for kernel in ("rbf", "matern", "poly")),
    ],
    ids=repr,
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_every_kind_of_node_learns(model, dtype):
    X, y = make_moons(600, noise=0.1, random_state=0)
    assert model.fit(X[:400].astype(dtype), y[:400]).score(X[400:], y[400:]) > 0.96


def test_rbf_nodes_refuse_another_activation():
    with pytest.raises(ValueError, match="with node='rbf', activation must be"):
        ELMClassifier(node="rbf", activation="tanh").fit(*problem(ELMClassifier()))


def kernel_of(name, a, b):
    if name == "matern":
        r = np.sqrt(0.2) * cdist(a, b)
        return (1 + r) * np.exp(-r)
    return pairwise_kernels(a, b, name, filter_params=True, gamma=0.2, degree=4, coef0=0.5)


@pytest.mark.parametrize("name", ["rbf", "matern", "poly", "linear"])
@pytest.mark.parametrize(("dtype", "bound"), [("f8", 1e-9), ("f4", 2e-3)])
def test_a_kernel_elm_is_a_gaussian_process_with_a_free_mean(name, dtype, bound):
    X, y = problem(ELMRegressor(), rows=300)
    fresh, weights = (
        problem(ELMRegressor(), seed=1)[0] * 1.5,
        np.random.default_rng(0).integers(1, 4, 300),
    )
    model = KernelELMRegressor(name, gamma=0.2, alpha=0.3, degree=4, coef0=0.5, dtype=dtype)
    predicted, deviations = model.fit(X, y, weights).predict(fresh, return_std=True)

    scaler = StandardScaler().fit(X, sample_weight=weights)
    a, b = scaler.transform(X), scaler.transform(fresh)
    system = np.ones((301, 301))
    system[0, 0], system[1:, 1:] = 0, kernel_of(name, a, a) + np.diag(0.3 / weights)
    rows = np.c_[np.ones(len(b)), kernel_of(name, b, a)]
    assert relative_error(predicted, rows @ np.linalg.solve(system, np.r_[0, y])) < bound
    explained = np.einsum("ij,ji->i", rows, np.linalg.solve(system, rows.T))
    variances = kernel_of(name, b, b).diagonal() - explained + 0.3 / weights.mean()
    ratios = deviations / np.sqrt(variances)
    assert ratios.std() < 10 * bound * ratios.mean()


def test_a_kernel_elm_has_no_node_for_a_row_without_weight():
    X, y = problem(ELMRegressor())
    assert KernelELMRegressor().fit(X, y, np.arange(120) % 3).n_hidden_ == 80


def test_an_alpha_lost_in_the_kernels_rounding_is_an_error():
    X, y = problem(ELMRegressor())
    with pytest.raises(ValueError, match="raise alpha"):
        KernelELMRegressor("linear", alpha=1e-30).fit(X, y)


def test_a_linear_ridge_encoder_filters_the_principal_directions():
    X, y = load_digits(return_X_y=True)
    X = X[:, X.std(axis=0) > 0]
    settings = {"encoder_activation": "identity", "encoder_alpha": 0.5, "scaling": "standard"}
    (beta,) = small(MLELMClassifier, layers=(80,), **settings).fit(X, y).encoder_components_
    variances, directions = np.linalg.eigh(np.corrcoef(X.T))
    mean = variances.sum() / 80  # so the map's outputs have unit variance
    gains = mean * (variances / (variances + 0.5 * mean)) ** 2
    assert_allclose(beta.T @ beta, directions * gains @ directions.T, atol=1e-10)


def test_equal_encoders_are_joined_by_the_procrustes_solution():
    X, y = problem(MLELMRegressor(), rows=400)
    settings = {"layers": (4, 4), "scaling": "standard", "encoder_alpha": 0.1}
    model = small(MLELMRegressor, **settings).fit(X, y)
    beta = model.encoder_components_[1]
    assert_allclose(beta @ beta.T, np.eye(4), atol=1e-12)
    kinds = [kind for kind, _ in model._chain.native.steps()]
    assert kinds[1:3] == ["dense sigmoid", "dense identity"]

    # Through a linear map, the best rotation undoes the map, whatever the rows.
    linear = small(MLELMRegressor, encoder_activation="identity", **settings)
    first, second = (
        linear.fit(rows, y).encoder_components_[1] for rows in (X, X @ np.triu(np.ones((5, 5))))
    )
    assert_allclose(first, second, atol=1e-6)
    assert 0 < np.abs(beta - first).max() < 0.3


@pytest.mark.parametrize("layers", [(30,), (40, 20, 20), (100, 100, 100)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_any_stack_of_ridge_encoders(layers, dtype):
    X, y = load_digits(return_X_y=True)
    model = MLELMClassifier(layers, 400, dtype=dtype, random_state=0).fit(X[::2], y[::2])
    assert model.layers_ == layers
    assert [beta.shape[1] for beta in model.encoder_components_] == [64, *layers[:-1]]
    assert model.score(X[1::2], y[1::2]) > 0.94
