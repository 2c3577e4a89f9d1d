"""Paths, sparse matrices, operators and the options of the penalty."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from sklearn import linear_model
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from elmcore.solvers import ConvergenceWarning, fista, fista_path, ridge
from support import in_child, linux_only, process_bytes

FORMS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "coo": sparse.coo_array,
    "operator": aslinearoperator,
}
SHAPES = [(90, 20), (400, 150), (60, 60), (30, 400)]
TIGHT = {"tol": 1e-13, "max_iter": 10**6}


def problem(rows, cols, targets=(), rho=0.5, density=0.4):
    rng = np.random.default_rng(0)
    a = rng.standard_t(4, (rows, cols)) + rho * rng.normal(size=(rows, 1))
    a *= rng.random(a.shape) < density
    x = rng.normal(size=(cols, *targets))
    x[8:] = 0
    return a, a @ x + 0.3 * rng.normal(size=(rows, *targets)) + 1


def assert_optimal(a, b, found, l1, l2=0, weights=None, groups=None, positive=False):
    x, b = found.x.reshape(a.shape[1], -1), b.reshape(len(a), -1)
    weights = np.ones(len(a)) if weights is None else weights
    l1, residual = np.broadcast_to(l1, len(x)), b - a @ x - found.intercept
    pull = a.T @ (weights[:, None] * residual) - l2 * x
    pull = np.where(x > 0, pull, np.maximum(pull, 0)) if positive else pull
    slack = 1e-6 * (np.abs(a.T @ (weights[:, None] * b)).max() + 1e-6)
    cells = np.arange(x.size).reshape(x.shape)
    labels = cells if groups is None else np.broadcast_to(np.c_[groups], x.shape)
    penalty = 0
    for own in (labels == label for label in np.unique(labels)):
        length, limit = np.linalg.norm(x[own]), l1[own.any(axis=1)][0]
        penalty += limit * length
        if length:
            assert_allclose(pull[own], limit * x[own] / length, atol=slack)
        else:
            assert np.linalg.norm(pull[own]) <= limit + slack
    smooth = (weights @ residual**2).sum() + l2 * (x**2).sum()
    assert found.objective == pytest.approx(smooth / 2 + penalty, rel=1e-9, abs=1e-18)
    assert found.converged
    assert not positive or x.min() >= 0
    if np.any(found.intercept):
        assert_allclose(weights @ residual, 0, atol=slack)


@pytest.mark.each_isa
@pytest.mark.parametrize("form", FORMS)
@given(
    shape=st.tuples(st.integers(2, 50), st.integers(1, 140)),
    targets=st.sampled_from([(), (3,)]),
    share=st.sampled_from([0.5, 0.02]),
    l2=st.sampled_from([0, 0.5]),
    on=st.sets(st.sampled_from(["positive", "intercept", "weights", "factors", "groups"])),
)
def test_any_options_meet_the_optimality_conditions(form, shape, targets, share, l2, on):
    a, b = problem(*shape, targets)
    a[:, -1] = a[:, 0]
    rng = np.random.default_rng(1)
    weights = np.r_[1, rng.integers(0, 4, len(a) - 1)] if "weights" in on else None
    groups = rng.integers(0, 1 + shape[1] // 3, shape[1]) if "groups" in on else None
    l1 = share * np.abs(a.T @ b).max()
    if "factors" in on:
        l1 = l1 * rng.uniform(0.5, 2, shape[1])[slice(None) if groups is None else groups]
    shared = {"l2": l2, "groups": groups, "positive": "positive" in on}
    found = fista(
        FORMS[form](a), b, l1, fit_intercept="intercept" in on, sample_weight=weights, **shared
    )
    assert_optimal(a, b, found, l1, weights=weights, **shared)
    assert 0 <= found.gap <= 1e-4 * found.objective + 1e-12


@pytest.mark.each_isa
@pytest.mark.parametrize("form", ["rows", "columns", "csc"])
@pytest.mark.parametrize("shape", [(1500, 400), (300, 300), (100, 3000)])
@pytest.mark.parametrize("rho", [0, 3])
def test_working_sets_through_every_method(form, shape, rho):
    a, b = problem(*shape, rho=rho, density=0.1 if rho == 0 else 0.9)
    a *= np.geomspace(0.1, 10, shape[1])
    for l1 in np.abs(a.T @ b).max() * np.array([0.1, 1e-3]):
        assert_optimal(a, b, fista(FORMS[form](a), b, l1, fit_intercept=True), l1)


@pytest.mark.each_isa
@pytest.mark.parametrize("form", ["rows", "columns"])
@pytest.mark.parametrize("cols", [100, 203])
@pytest.mark.parametrize("rho", [0, 1, 9])
def test_tall_problems_in_which_most_columns_want_in(form, cols, rho):
    a, b = problem(601, cols, rho=rho, density=1)
    l1, weights = 1e-3 * np.abs(a.T @ b).max(), np.arange(601) % 3
    for given_weights in None, weights:
        found = fista(FORMS[form](a + 3), b, l1, fit_intercept=True, sample_weight=given_weights)
        assert_optimal(a + 3, b, found, l1, weights=given_weights)


def test_many_columns_and_a_low_penalty_take_few_iterations():
    a, b = problem(100, 3000, density=1)
    assert fista(a, b, 1e-3 * np.abs(a.T @ b).max()).n_iter < 150


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_path_is_scikit_learns(form, shape):
    a, b = problem(*shape)
    path = fista_path(FORMS[form](a), b, n_l1s=25, least_share=0.01)
    alphas, coefs, _ = linear_model.lasso_path(a, b, alphas=25, eps=0.01, **TIGHT)
    assert_allclose(path.l1s, alphas * len(a))
    assert_allclose(path.x, coefs.T, atol=2e-5)
    assert path.converged.all()
    assert not path.x[0].any()
    assert path.x[1].any()


def test_a_path_keeps_the_order_and_the_shapes_that_it_is_given():
    a, b = problem(40, 200, (3,))
    l1s = [3.0, 30, 0.5, 3]
    path = fista_path(a, b, l1s, fit_intercept=True, dtype="f4")
    assert (path.x.shape, path.intercept.shape, path.x.dtype) == ((4, 200, 3), (4, 3), "f4")
    for k, l1 in enumerate(l1s):
        alone = fista(a, b, l1, fit_intercept=True)
        assert_allclose(path.x[k], alone.x, atol=1e-4)
        assert path.objective[k] == pytest.approx(alone.objective)


def test_a_default_grid_starts_where_the_free_columns_leave_off():
    a, b = problem(50, 10)
    path = fista_path(a, b, l1_factors=[0, 0] + [1] * 8, n_l1s=30)
    assert_allclose(path.x[0], [*np.linalg.lstsq(a[:, :2], b)[0], *[0] * 8], atol=1e-6)
    assert path.x[1, 2:].any()


@pytest.mark.parametrize("form", ["rows", "csr", "coo", "operator"])
def test_cross_validation_is_scikit_learns(form):
    a, b = problem(60, 40)
    path = fista_path(FORMS[form](a), b, n_l1s=20, cv=KFold(4), fit_intercept=True)
    peer = linear_model.LassoCV(alphas=path.l1s / len(a), cv=KFold(4), **TIGHT).fit(a, b)
    assert_allclose(path.cv_mse, peer.mse_path_.mean(axis=1), rtol=1e-4)
    assert_allclose(path.x[path.best], peer.coef_, atol=1e-5)
    assert path.intercept[path.best] == pytest.approx(peer.intercept_, abs=1e-5)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", SHAPES)
def test_non_negative_least_squares_is_scipys(form, shape):
    a, b = problem(*shape)
    found = fista(FORMS[form](a), b, 0, positive=True)
    assert found.x.min() >= 0
    assert np.linalg.norm(a @ found.x - b) == pytest.approx(optimize.nnls(a, b)[1], abs=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
def test_whole_rows_are_the_multi_task_lasso(shape):
    a, b = problem(*shape, (4,))
    peer = linear_model.MultiTaskLasso(0.3, **TIGHT).fit(a, b)
    found = fista(a, b, 0.3 * len(a), groups="rows", fit_intercept=True)
    assert_allclose(found.x, peer.coef_.T, atol=1e-5)
    assert_allclose(found.intercept, peer.intercept_, atol=1e-5)


def test_groups_take_any_labels():
    a, b = problem(50, 6)
    expected = fista(a, b, 9, groups=[0, 1, 0, 2, 2, 1]).x
    for labels in (list("xyxzzy"), pd.Series(list("xyxzzy"), dtype="category")):
        assert_array_equal(fista(a, b, 9, groups=labels).x, expected)


@pytest.mark.parametrize(
    "options", [{}, {"l2": 2}, {"positive": True}, {"groups": "rows"}, {"fit_intercept": True}]
)
@pytest.mark.parametrize("iterations", [1, 5, 20])
def test_the_gap_bounds_the_distance_to_the_optimum(options, iterations):
    a, b = problem(40, 70, (2,))
    with pytest.warns(ConvergenceWarning):
        early = fista(a, b, 5, max_iter=iterations, **options)
    assert 0 < early.objective - fista(a, b, 5, **options).objective <= early.gap <= early.objective


@pytest.mark.parametrize("form", ["csr", "operator"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("alpha", [0, 0.7])
def test_ridge_without_a_dense_matrix(form, shape, alpha):
    a, b = problem(*shape, (2,))
    a[:, -1] = a[:, 0]
    roots = np.linspace(0.5, 2, len(a))[:, None]
    stacked = np.vstack([roots * a, np.sqrt(alpha) * np.eye(shape[1])])
    expected = np.linalg.pinv(stacked, 1e-12)[:, : len(a)] @ (roots * b)
    found = ridge(FORMS[form](a), b, alpha, sample_weight=roots.ravel() ** 2)
    assert_allclose(found, expected, atol=1e-6)


def solve_a_vast_sparse_problem():
    a = sparse.random_array((100_000, 200_000), density=2e-5, format="csr", rng=0)
    b = a[:, :300].sum(axis=1)
    before = process_bytes("VmHWM")
    x = ridge(a, b, 1.0)
    assert_allclose(a.T @ (b - a @ x), x, atol=1e-9)
    x = fista_path(a, b, n_l1s=3, least_share=0.1, fit_intercept=True).x[-1]
    assert x[:300].any()
    return process_bytes("VmHWM") - before


@linux_only
def test_a_sparse_matrix_is_never_made_dense():
    assert in_child(solve_a_vast_sparse_problem) < 200e6


def test_repeated_entries_of_a_sparse_matrix_add_up_and_stay():
    a = sparse.csc_array(([1.0, 2, 3, 4], [1, 0, 1, 2], [0, 3, 4]), shape=(3, 2))
    assert_allclose(fista(a, [1, 2, 3], 0.1).x, fista(a.toarray(), [1, 2, 3], 0.1).x)
    assert a.indices.tolist() == [1, 0, 1, 2]


A, B = problem(6, 3, density=1)


def operator(matvec=A.dot, rmatvec=A.T.dot):
    return LinearOperator(A.shape, matvec, rmatvec, dtype=float)


@pytest.mark.parametrize("solver", [fista, ridge])
@pytest.mark.parametrize(
    ("a", "error", "message"),
    [
        (
            sparse.csr_array(np.where(A[4, 1] == A, np.nan, A)),
            ValueError,
            "A contains NaN at row 4, column 1",
        ),
        (
            sparse.csc_array(([1.0], [9], [0, 1, 1, 1]), shape=(6, 3)),
            ValueError,
            "not a valid sparse",
        ),
        (
            sparse.csr_array(([1.0], [9], [0] + [1] * 6), shape=(6, 3)),
            ValueError,
            "not a valid sparse",
        ),
        (operator(rmatvec=None), TypeError, "transpose"),
        (operator(rmatvec=lambda y: -A.T @ y), ValueError, "transpose of A does not agree"),
        (operator(lambda x: np.full(6, np.nan)), ValueError, "A gave NaN"),
        (operator(lambda x: 1 / 0), ZeroDivisionError, "division"),
    ],
)
def test_bad_sparse_matrices_and_operators(solver, a, error, message):
    with pytest.raises(error, match=message):
        solver(a, B, 0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1s": []}, "l1s must be a vector"),
        ({"l1s": [1, np.nan]}, "each of l1s"),
        ({"l1_factors": [1, 2]}, "l1_factors must be one for each of 3"),
        ({"l1_factors": [1, -2, 1]}, "each of l1_factors"),
        ({"l1_factors": [1, 2, 1], "groups": [0, 0, 1]}, "same for all columns of a group"),
        ({"groups": [0, 1]}, "groups must be"),
        ({"groups": [0, np.nan, 1]}, "groups must be"),
        ({"groups": [[0, 1], [2], [1]]}, "groups must be"),
        ({"groups": "columns"}, "groups must be"),
        ({"sample_weight": [0] * 6}, "sample_weight"),
        ({"positive": "yes"}, "positive must be"),
        ({"least_share": 2}, "least_share"),
        ({"cv": 7}, "cv must be from 2"),
        ({"cv": "five"}, "cv must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fista_path(A, B, **options)


@pytest.mark.parametrize("form", ["rows", "csc"])
@pytest.mark.parametrize("spike", [0, 1e9])
def test_a_number_of_folds_means_blocks_whatever_one_of_them_holds(form, spike):
    a, b = problem(103, 12, (2,))
    a[30:, 5] = 0  # so some folds train without this column
    a[7, 2] += spike
    weights, l1s = np.arange(103) % 4.0, np.array([30, 1.0])
    path = fista_path(FORMS[form](a), b, l1s, cv=4, fit_intercept=True, sample_weight=weights)
    errors = np.zeros(2)
    for train, test in KFold(4).split(a):
        own = {"fit_intercept": True, "sample_weight": weights[train]}
        part = fista_path(a[train], b[train], l1s * weights[train].sum() / weights.sum(), **own)
        misfit = a[test] @ part.x + part.intercept[:, None] - b[test]
        errors += np.square(misfit).mean(axis=2) @ weights[test]
    assert_allclose(path.cv_mse, errors / weights.sum(), rtol=1e-5)


def cross_validate_many_sparse_rows():
    a = sparse.random_array((300_000, 50), density=0.02, format="csc", rng=0)
    b = a @ np.arange(50.0) + np.sin(np.arange(300_000))
    before = process_bytes("VmHWM")
    with threadpool_limits(2):
        assert fista_path(a, b, cv=5).cv_mse.min() < 0.51
    return process_bytes("VmHWM") - before


@linux_only
def test_sparse_folds_hold_no_prediction_for_each_row_and_penalty():
    assert in_child(cross_validate_many_sparse_rows) < 300_000 * 100 * 8 / 3
