"""Each route of ridge for sparse matrices and operators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, spsolve

from elmcore.linear_model import Ridge
from elmcore.solvers import fista, ridge
from support import relative_error


def smoother(size, stiffness):
    bends = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(size - 2, size))
    return sparse.vstack([sparse.eye_array(size), stiffness * bends]).tocsc()


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("wide", [False, True])
def test_a_band_gets_a_factor_in_any_order(shuffled, wide):
    rng = np.random.default_rng(0)
    a = smoother(5000, 1e3)[:, rng.permutation(5000) if shuffled else slice(None)]
    a = a.T if wide else a
    b = rng.normal(size=a.shape[0])
    model = Ridge(0, fit_intercept=False).fit(a, b)
    x = a.T @ spsolve((a @ a.T).tocsc(), b) if wide else spsolve((a.T @ a).tocsc(), a.T @ b)
    assert model.solver_ == "direct"
    assert relative_error(model.coef_, x) < 1e-8
    assert relative_error(ridge(a, b, 0), x) < 1e-8


MATRICES = {
    "band": lambda: smoother(150, 30),
    "scattered": lambda: sparse.random_array((330, 120), density=0.05, rng=0, format="csc"),
    "one-hot": lambda: sparse.hstack(
        [sparse.eye_array(size, format="csr")[np.arange(400) % size] for size in (60, 47)]
    ),
}


@pytest.mark.parametrize("kind", MATRICES)
@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("alpha", [0, 1e-3, 20])
@pytest.mark.parametrize("intercept", [False, True])
def test_weights_and_an_intercept_give_the_solution_of_least_norm(kind, wide, alpha, intercept):
    a, rng = MATRICES[kind]().T if wide else MATRICES[kind](), np.random.default_rng(0)
    b, weights = rng.normal(5, size=(a.shape[0], 2)), rng.uniform(0.5, 3, a.shape[0])
    of_a, of_b = (np.average(each, 0, weights) * intercept for each in (a.toarray(), b))
    roots = np.sqrt(weights)[:, None]
    left, values, right = np.linalg.svd(roots * (a.toarray() - of_a), full_matrices=False)
    factors = np.divide(values, values**2 + alpha, out=0 * values, where=values > 1e-10)
    x = right.T * factors @ left.T @ (roots * (b - of_b))
    found = ridge(a, b, alpha, intercept, weights)
    assert relative_error(found.x if intercept else found, x) < 1e-9
    if intercept:
        assert_allclose(found.intercept, of_b - of_a @ x, rtol=1e-8)


def test_an_easy_large_matrix_takes_a_few_gradients():
    a = sparse.random_array((6000, 2000), density=0.002, rng=0)
    model = Ridge().fit(a, a @ np.ones(2000))
    assert model.solver_ == "sparse_cg"
    assert model.n_iter_[0] < 60


@pytest.mark.parametrize("shape", [(400, 60), (90, 300)])
def test_a_date_and_a_constant_among_sparse_columns(shape):
    rng = np.random.default_rng(0)
    near, weights = sparse.random_array(shape, density=0.05, rng=0).toarray(), rng.random(shape[0])
    near[:, :2] = np.c_[rng.integers(0, 9, len(near)), np.zeros(len(near))]
    far, b = sparse.csr_array(near + np.r_[2e9, 0.1, np.zeros(shape[1] - 2)]), near[:, :9].sum(1)
    for solver in ridge, fista:
        found, expected = (
            solver(a, b, 0.01, fit_intercept=True, sample_weight=weights) for a in (far, near)
        )
        assert relative_error(found.x, expected.x) < 1e-6


def blur(dtype, declared):
    t = np.arange(-20, 21) * 0.08 * np.pi
    wavelet = ((1 - 2 * t**2) * np.exp(-(t**2))).astype(dtype)

    def product(v):
        return np.convolve(v.ravel().astype(dtype), wavelet, "same").astype(declared)

    return LinearOperator((600, 600), product, product, dtype=declared)


@pytest.mark.parametrize("declared", ["f4", "f8"])
def test_an_operator_that_computes_in_float32_stops_as_soon(declared):
    rng = np.random.default_rng(0)
    fine, coarse = blur("f8", "f8"), blur("f4", declared)
    b = fine @ (rng.normal(size=600) * (rng.random(600) < 0.03)) + rng.normal(0, 0.01, 600)
    for options in {}, {"fit_intercept": True}, {"tol": 1e-12}:
        expected, found = (fista(a, b, 0.05, **options) for a in (fine, coarse))
        assert found.n_iter <= 1.5 * expected.n_iter
        assert found.objective == pytest.approx(expected.objective, rel=1e-6)
        assert relative_error(found.x, expected.x) < 1e-3
    assert relative_error(ridge(coarse, b, 0.1), ridge(fine, b, 0.1)) < 1e-4
