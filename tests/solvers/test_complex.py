"""Complex problems, against NumPy's own complex arithmetic."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from elmcore.solvers import OnlineRidge, fista, fista_path, pinv, ridge, ridge_path
from support import LAYOUTS

FORMS = [*LAYOUTS.values(), np.ndarray.tolist, sparse.csr_array, aslinearoperator]


def draw(*shape, real=False, seed=0):
    first, second = np.random.default_rng(seed).normal(size=(2, *shape))
    return first if real else first + 1j * second + 0.5j


def problem(shape, real, weighted):
    a, b = draw(*shape, real=real == "A"), draw(shape[0], 2, real=real == "B", seed=1)
    a[::3, ::2] = 0
    return a, b, 1.0 + weighted * (np.arange(len(a)) % 3)


def exact(a, b, alpha, weights):
    weighted = a.conj().T * weights
    return np.linalg.solve(weighted @ a + alpha * np.eye(a.shape[1]), weighted @ b)


any_problem = given(
    shape=st.tuples(st.integers(3, 25), st.integers(1, 25)),
    form=st.sampled_from(FORMS),
    real=st.sampled_from(["", "", "A", "B"]),
    weighted=st.booleans(),
    intercept=st.booleans(),
)


@any_problem
def test_ridge(shape, form, real, weighted, intercept):
    a, b, weights = problem(shape, real, weighted)
    found = ridge(form(a), b, 0.5, intercept, weights if weighted else None)
    of_a, of_b = (np.average(each, 0, weights) * intercept for each in (a, b))
    x = exact(a - of_a, b - of_b, 0.5, weights)
    assert_allclose(found.x if intercept else found, x, atol=1e-9)
    if intercept:
        assert_allclose(found.intercept, of_b - of_a @ x, atol=1e-9)


@any_problem
def test_the_lasso_penalises_each_modulus(shape, form, real, weighted, intercept):
    a, b, weights = problem(shape, real, weighted)
    l1 = np.linspace(2, 3, shape[1])
    found = fista(form(a), b, l1, fit_intercept=intercept, sample_weight=weights)
    residual = b - a @ found.x - found.intercept
    pull, used = (a.conj().T * weights) @ residual / l1[:, None], found.x != 0
    assert_allclose(pull[used], found.x[used] / abs(found.x[used]), atol=1e-5)
    assert (abs(pull) <= 1 + 1e-5).all()
    assert_allclose(intercept * weights @ residual, 0, atol=1e-9)
    objective = (weights @ abs(residual) ** 2 / 2 + l1 @ abs(found.x)).sum()
    assert found.objective == pytest.approx(objective)


def test_a_few_fourier_coefficients_come_back_from_few_samples():
    rng = np.random.default_rng(0)
    seen, truth = rng.permutation(256)[:80], np.zeros(256, complex)
    truth[rng.permutation(256)[:6]] = draw(6)

    def adjoint(y):
        spread = np.zeros(256, complex)
        spread[seen] = y.ravel()
        return np.fft.fft(spread, norm="ortho")

    a = LinearOperator((80, 256), lambda x: np.fft.ifft(x.ravel(), norm="ortho")[seen], adjoint)
    found = fista(a, a @ truth, 1e-4, x0=np.zeros(256))
    assert_array_equal(found.x != 0, truth != 0)
    assert_allclose(found.x, truth, atol=1e-3)


@pytest.mark.parametrize("real", ["", "A"])
def test_a_path_with_folds_and_groups(real):
    a, b, _ = problem((30, 8), real, False)
    path = fista_path(a, b, [9.0, 2.0], cv=2, groups="rows")
    halves = slice(15), slice(15, None)
    errors = [
        abs(a[test] @ fista(a[train], b[train], 1.0, groups="rows").x - b[test]) ** 2
        for train, test in (halves, halves[::-1])
    ]
    assert path.cv_mse[1] == pytest.approx(np.mean(errors))
    assert_array_equal(*(path.x[0] == 0).T)


@settings(max_examples=20)
@given(shape=st.tuples(st.integers(2, 20), st.integers(2, 20)), single=st.booleans())
def test_pinv_of_a_singular_matrix(shape, single):
    a = draw(*shape).astype("c8" if single else "c16")
    a[:, -1] = 1j * a[:, 0]
    for found in pinv(a), pinv(a, rtol=1e-6):
        assert found.dtype == a.dtype
        assert_allclose(
            found, np.linalg.pinv(a.astype(complex), 1e-6), atol=1e-4 if single else 1e-10
        )


def test_precision():
    a, b = draw(9, 3).astype("c8"), draw(9, real=True).astype("f4")
    assert ridge(a, b, 1).dtype == fista(a, b, 1).x.dtype == ridge(a, b, 1, True)[1].dtype == "c8"
    assert ridge(a, b, 1, dtype=complex).dtype == fista(a, b, 1, dtype="f8").x.dtype == "c16"


@pytest.mark.parametrize("forgetting", [1, 0.9])
def test_an_online_solver_turns_complex_and_takes_real_rows_still(forgetting):
    a, b, weights = draw(70, 5), draw(70, 2, seed=1), np.linspace(1, 2, 70)
    for rows in slice(20), slice(45, 50), slice(60, 70):
        a[rows], b[rows] = a[rows].real, b[rows].real

    def fed(solver, *edges):
        for rows in map(slice, edges, edges[1:]):
            solver.update(np.real_if_close(a[rows]), np.real_if_close(b[rows]), weights[rows])
        return solver

    solver = fed(OnlineRidge(5, 2, 0.3, forgetting), 0, 20)
    with pytest.raises(ValueError, match="A contains NaN at row 1, column 0"):
        solver.update(a[:2] * [[1j], [np.nan]], b[:2])
    assert solver.x.dtype == float
    later = fed(OnlineRidge(5, 2, 0.3, forgetting), 20, 21, 45, 50, 60)
    merged = solver.merge(pickle.loads(pickle.dumps(later)))
    merged.merge(fed(OnlineRidge(5, 2, 0.3, forgetting), 60, 70))
    expected = exact(a, b, 0.3, weights * forgetting ** np.arange(70)[::-1])
    assert_allclose(merged.x, expected, atol=1e-10)
    assert_allclose(fed(OnlineRidge(5, 2, 0.3, forgetting), 0, 20, 70).x, expected, atol=1e-10)
    if forgetting == 1:
        merged.remove(a[:30], b[:30], weights[:30])
        assert_allclose(merged.x, exact(a[30:], b[30:], 0.3, weights[30:]), atol=1e-10)


A, B = draw(6, 3), draw(6)
SPOILT = np.where(A[4, 1] == A, complex(0, np.inf), A)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ridge(SPOILT, B, 1), "A contains infinity at row 4, column 1"),
        (lambda: fista(sparse.csr_array(SPOILT), B, 1), "A contains infinity at row 4, column 1"),
        (lambda: pinv(SPOILT), "A contains infinity at row 4, column 1"),
        (lambda: ridge(A.real, SPOILT, 1), "B contains infinity at row 4, column 1"),
        (lambda: fista(A, B, 1, positive=True), "positive=True needs real"),
        (lambda: fista(A.real, B.real, 1, x0=B[:3]), "x0 must hold real"),
        (lambda: ridge(A, B, 1, sample_weight=B), "sample_weight must hold real"),
        (lambda: ridge_path(A, B, [1]), "real numbers for ridge_path"),
        (lambda: fista_path(A, B, cv=2, fit_intercept=True), "needs a real A"),
        (lambda: ridge(LinearOperator((6, 3), A.dot, A.T.dot), B, 1), "does not agree"),
        (lambda: ridge(LinearOperator((6, 3), A.dot, A.T.dot, dtype=float), B, 1), "its dtype"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
