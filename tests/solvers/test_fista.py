from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import ElasticNet, Lasso

from elmcore.solvers import ConvergenceWarning, fista, ridge
from support import LAYOUTS

pytestmark = pytest.mark.each_isa


def sparse_problem(rows, cols, targets=4, correlation=0.0):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(rows, cols)) + correlation * rng.normal(size=(rows, 1))
    x = rng.normal(size=(cols, targets)) * (rng.random((cols, targets)) < 0.1)
    return a, a @ x + 0.1 * rng.normal(size=(rows, targets))


def objective(a, b, x, l1, l2=0.0):
    return ((a @ x - b) ** 2).sum() / 2 + l1 * np.abs(x).sum() + l2 * (x**2).sum() / 2


@pytest.mark.parametrize("shape", [(200, 50), (80, 100), (40, 300)])
@pytest.mark.parametrize("share", [0.3, 0.03, 0.003])
@pytest.mark.parametrize("correlation", [0, 1])
def test_reaches_the_lasso_objective(shape, share, correlation):
    a, b = sparse_problem(*shape, correlation=correlation)
    l1 = share * np.abs(a.T @ b).max()
    lasso = Lasso(l1 / len(a), fit_intercept=False, tol=1e-12, max_iter=10**6).fit(a, b)
    result = fista(a, b, l1)
    assert result.converged
    assert result.objective == pytest.approx(objective(a, b, result.x, l1), rel=1e-12)
    assert result.objective == pytest.approx(objective(a, b, lasso.coef_.T, l1), rel=1e-6)
    assert_array_equal(result.x == 0, lasso.coef_.T == 0)


@pytest.mark.parametrize("shape", [(200, 50), (40, 300)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_reaches_the_elastic_net_objective(shape, dtype):
    a, b = sparse_problem(*shape)
    l1, l2 = 6.0, 2.0
    net = ElasticNet((l1 + l2) / len(a), l1_ratio=l1 / (l1 + l2), fit_intercept=False, tol=1e-12)
    best = objective(a, b, net.set_params(max_iter=10**5).fit(a, b).coef_.T, l1, l2)
    result = fista(a, b, l1, l2=l2, dtype=dtype)
    assert result.x.dtype == dtype
    assert objective(a, b, result.x.astype(float), l1, l2) == pytest.approx(best, rel=1e-6)
    assert result.objective == pytest.approx(best, rel=1e-5)


@given(
    rows=st.integers(1, 60),
    cols=st.integers(1, 60),
    targets=st.sampled_from([1, 3, 400]),
    layout=st.sampled_from(list(LAYOUTS)),
)
def test_meets_the_optimality_conditions(rows, cols, targets, layout):
    a, b = sparse_problem(rows, cols, targets)
    l1, l2 = 0.1 * np.abs(a.T @ b).max(), 0.1
    x = fista(LAYOUTS[layout](a), LAYOUTS[layout](b), l1, l2=l2).x
    pull = a.T @ (b - a @ x) - l2 * x
    assert_allclose(pull[x != 0], l1 * np.sign(x[x != 0]), rtol=1e-5)
    assert (np.abs(pull[x == 0]) <= l1 * (1 + 1e-5)).all()


def test_without_l1_it_is_ridge_at_any_column_scale():
    a, b = sparse_problem(100, 20)
    a *= np.geomspace(1e-5, 1e5, 20)
    assert_allclose(fista(a, b, 0, tol=1e-12).x, ridge(a, b, 0), rtol=1e-6)


def test_restart_makes_convergence_linear():
    a, b = sparse_problem(200, 50, correlation=2)
    assert fista(a, b, 0, tol=1e-10, max_iter=999).converged  # too few for an exact finish


@pytest.mark.parametrize("shape", [(300, 120), (60, 900)])
@pytest.mark.parametrize("targets", [1, 40])
@pytest.mark.parametrize(("l2", "order"), [(0, "C"), (0.5, "F")])
def test_slow_problems_take_few_iterations(shape, targets, l2, order):
    a, b = sparse_problem(*shape, targets, correlation=5)
    a[:, 1] = a[:, 0]
    l1 = 1e-3 * np.abs(a.T @ b).max()
    result = fista(np.asarray(a, order=order), b, l1, l2=l2)
    x, pull = result.x, a.T @ (b - a @ result.x) - l2 * result.x
    assert_allclose(pull[x != 0], l1 * np.sign(x[x != 0]), rtol=1e-4)
    assert (np.abs(pull[x == 0]) <= l1 * (1 + 1e-4)).all()
    assert result.objective == pytest.approx(objective(a, b, x, l1, l2), rel=1e-11)
    if shape[0] > shape[1] or targets == 1:
        assert result.n_iter < 500
        with pytest.warns(ConvergenceWarning):
            fista(a, b, l1, l2=l2, max_iter=500)  # the plain iteration


@pytest.mark.parametrize("noise", [0, 1])
def test_the_objective_of_many_targets_does_not_cancel(noise):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(200, 10))
    b = a @ rng.normal(size=(10, 50)) + noise * rng.normal(size=(200, 50))
    result = fista(a, b, 1e-6)
    assert result.objective == pytest.approx(objective(a, b, result.x, 1e-6), rel=1e-11)


@pytest.mark.parametrize("shape", [(300, 20), (50, 300)])
@pytest.mark.parametrize("offset", [1e2, 1e4])
def test_float32_columns_with_large_offsets(shape, offset):
    a, b = sparse_problem(*shape, targets=1)
    a, b = (a + offset).astype("f4"), b.astype("f4")
    result, wide = fista(a, b, 1.0), a.astype(float)
    assert result.x.dtype == np.float32
    assert_allclose(result.x, fista(wide, b, 1.0).x, atol=1e-6)
    pull = (wide - offset).T @ (b - wide @ fista(wide, b, 1.0).x)
    assert np.ptp(pull) < 2.001  # each lies within l1 of one common number


def test_a_wide_problem_starts_warm():
    a, b = sparse_problem(50, 2000, 1)
    l1 = 0.2 * np.abs(a.T @ b).max()
    cold = fista(a, b, l1)
    assert fista(a, b, l1, x0=cold.x, tol=2e-8).n_iter == 0
    for start in (np.ones_like(cold.x), fista(a, b, 2 * l1).x):
        assert_allclose(fista(a, b, l1, x0=start).x, cold.x, atol=1e-5)


def test_warm_start():
    a, b = sparse_problem(100, 60)
    cold = fista(a, b, 2.0)
    start = cold.x.copy()
    assert fista(a, b, 2.0, x0=start, tol=2e-8).n_iter == 0
    warm, nearby = fista(a, b, 1.999, x0=start), fista(a, b, 1.999)
    assert warm.n_iter < nearby.n_iter
    assert_allclose(warm.x, nearby.x, atol=1e-6)
    assert_array_equal(start, cold.x)


def test_warns_when_it_stops_short():
    a, b = sparse_problem(100, 60)
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        result = fista(a, b, 0.1, max_iter=3)
    assert (result.n_iter, result.converged) == (3, False)


def test_zeros():
    a, b = sparse_problem(30, 5, targets=2)
    assert not fista(a, b, np.abs(a.T @ b).max() * 1.001).x.any()
    assert not fista(a, b, 1e300, dtype="f4").x.any()
    a[:, 2] = b[:, 1] = 0
    x = fista(a, b, 0.01, x0=np.ones((5, 2))).x
    assert_array_equal(x != 0, [[1, 0], [1, 0], [0, 0], [1, 0], [1, 0]])


@pytest.mark.parametrize(("dtype", "scale"), [("f8", 1e180), ("f8", 1e-180), ("f4", 1e25)])
def test_numbers_whose_squares_are_out_of_range(dtype, scale):
    a, b = sparse_problem(50, 10)
    expected, found = fista(a, b, 1.0), fista(a * scale, b, scale, dtype=dtype)
    assert_allclose(found.x.astype(float) * scale, expected.x, atol=1e-4)
    assert found.objective == pytest.approx(expected.objective, rel=1e-5)


@pytest.mark.parametrize("shape", [(60, 100), (60, 300), (100, 60)])
@pytest.mark.parametrize(
    ("l1", "dtype"), [*product([1e-2, 1e-4, 1e-7, 1e-10], ["f4", "f8"]), (1e-30, "f8")]
)
def test_a_faint_penalty_recovers_a_sparse_signal(shape, l1, dtype):
    rng = np.random.default_rng(0)
    a, truth = rng.normal(size=shape).astype(dtype), np.zeros(shape[1])
    truth[:6] = [3, -2, 1, 1, -0.5, 0.3]
    result = fista(a, (a @ truth).astype(dtype), l1)
    assert result.converged
    assert_allclose(result.x, truth, atol=1e-3)


@pytest.mark.parametrize("l1", [0, 1e-7])
@pytest.mark.parametrize(("offset", "spread"), [(0, 1e5), (1e4, 1e3), (1e5, 10)])
def test_a_constant_beside_large_float32_columns(l1, offset, spread):
    rng = np.random.default_rng(0)
    a = np.column_stack([offset + spread * rng.normal(size=(300, 3)), np.ones(300)]).astype("f4")
    b = (a @ [1, -2, 0.5, 3] + 0.1 * rng.normal(size=300)).astype("f4")
    q, r = np.linalg.qr(a.astype(float))
    free = np.linalg.solve(r, q.T @ b)
    right = free - l1 * np.linalg.solve(r, np.linalg.solve(r.T, np.sign(free)))
    assert_allclose(fista(a, b, l1).x, right, rtol=1e-4)


def test_says_so_where_rounding_hides_the_optimum():
    a, b = sparse_problem(30, 100, 1)
    with pytest.warns(ConvergenceWarning, match="rounding hides"):
        assert not fista(a, b, 1e-30, x0=np.ones((100, 1))).converged
    a, b = sparse_problem(100, 10, 1)
    with pytest.warns(ConvergenceWarning):
        assert not fista(a + 1e9, (a + 1e9).sum(axis=1), 1e-3).converged
