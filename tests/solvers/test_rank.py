"""ridge, pinv and ridge_path on exactly singular matrices, and on columns in any units."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from elmcore.solvers import pinv, ridge, ridge_path

pytestmark = pytest.mark.each_isa


def exact_ridge(a, b, alpha):
    """In rational numbers, where a tiny penalty stands for the limit at 0."""
    a, b = (np.frompyfunc(Fraction, 1, 1)(np.asarray(m, float)) for m in (a, b))
    size = a.shape[1]
    penalty = (Fraction(alpha) or Fraction(1, 2**400)) * np.eye(size, dtype=int).astype(object)
    system = np.column_stack([a.T @ a + penalty, a.T @ b])
    for k in range(size):
        system[k] /= system[k, k]
        others = np.arange(size) != k
        system[others] -= np.outer(system[others, k], system[k])
    return system[:, size:].astype(float).reshape(size, *b.shape[1:])


def singular(kind, rows, cols, rank, rng):
    if kind == "product":
        return rng.integers(0, 4, (rows, rank)) @ rng.integers(0, 4, (rank, cols))
    if kind == "one-hot":
        return np.eye(cols, dtype=int)[rng.integers(0, min(rank, cols), rows)]
    few = rng.integers(0, 256, (rank, rank + 1))
    return few[rng.integers(0, rank, rows)][:, rng.integers(0, rank + 1, cols)]


@settings(max_examples=400)
@given(
    kind=st.sampled_from(["product", "one-hot", "repeats"]),
    rows=st.integers(1, 40),
    cols=st.integers(1, 40),
    rank=st.integers(1, 4),
    dtype=st.sampled_from(["u1", "f4", "f8"]),
    alpha=st.sampled_from([0, 1e-9, 0.1]),
    seed=st.integers(0, 99),
)
def test_exactly_singular_matrices(kind, rows, cols, rank, dtype, alpha, seed):
    rng = np.random.default_rng(seed)
    a, b = singular(kind, rows, cols, rank, rng).astype(dtype), rng.normal(size=rows).astype("f4")
    u, s, vt = np.linalg.svd(a.astype(float), full_matrices=False)
    kept = s > 1e-10 * s[0]
    inverse = vt[kept].T * (s[kept] / (s[kept] ** 2 + alpha)) @ u[:, kept].T
    # With a penalty, one rounding of A moves the answer by up to ε·‖A‖² / alpha of its size.
    bound = (1e-9 if dtype == "f8" and alpha == 0 else 1e-5) * np.abs(inverse).max()
    assert_allclose(pinv(a, alpha), inverse, rtol=0, atol=bound)
    assert_allclose(ridge(a, b, alpha), inverse @ b, rtol=0, atol=bound * rows)
    path = ridge_path(a, b, [alpha])
    assert_allclose(path.x[0], inverse @ b, rtol=0, atol=100 * bound * rows)


def test_an_outer_product_in_float32():
    u, v = np.array([1, 1, -2, 2, -3, -2, 1]), np.array([-2, 2, 1, 3])
    assert_allclose(pinv(np.outer(u, v).astype("f4")), np.outer(v, u) / (u @ u) / (v @ v), 1e-6)


@settings(max_examples=60)
@given(
    rows=st.sampled_from([4, 6, 25]),
    repeat=st.sampled_from([None, 0, 5]),
    dtype=st.sampled_from(["f4", "f8"]),
    alpha=st.sampled_from([0, 1.0]),
    seed=st.integers(0, 99),
)
def test_columns_in_any_units(rows, repeat, dtype, alpha, seed):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=(rows, 6)) * [1e18, 1, 1, 1e9, 0.5, 1e-6]
    a[:, 2] = a[:, 1] + 1e-4 * a[:, 2]  # so that the normal equations will not do
    if repeat is not None:
        a = np.column_stack([a, a[:, repeat]])
    a, b = rng.permutation(a, axis=1).astype(dtype), rng.normal(size=rows).astype(dtype)
    lengths = np.linalg.norm(a.astype(float), axis=0)
    right = exact_ridge(a, b, alpha)
    bound = (1e-5 if dtype == "f4" else 1e-8) * np.abs(right * lengths).max()
    for x in (ridge(a, b, alpha), pinv(a, alpha, dtype="f8") @ b, ridge_path(a, b, [alpha]).x[0]):
        assert_allclose(x * lengths, right * lengths, rtol=0, atol=bound)


@pytest.mark.parametrize("shape", [(5, 5), (12, 5), (5, 12)])
@pytest.mark.parametrize("alpha", [0, 0.5])
def test_a_row_in_other_units(shape, alpha):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=shape), rng.normal(size=shape[0])
    a[2] *= 1e18
    b[2] *= 1e18
    assert_allclose(ridge(a, b, alpha), exact_ridge(a, b, alpha), rtol=1e-9)


@pytest.mark.parametrize("alpha", [0, 1.0])
def test_a_path_with_an_intercept_beside_a_timestamp(alpha):
    rng = np.random.default_rng(0)
    plain = np.column_stack([rng.normal(size=(60, 2)), np.arange(60.0)])
    b = plain @ [2, -1, 0.1] + 0.1 * rng.normal(size=60)
    a = np.column_stack([plain[:, :2], 1.7e18 + 8.64e13 * plain[:, 2], np.full(60, 0.1)])
    design = np.column_stack([plain, np.ones(60)])
    inverse = np.linalg.solve(design.T @ design + np.diag([alpha, alpha, 0, 0]), design.T)
    left_out = (b - design @ inverse @ b) / (1 - np.diag(design @ inverse))
    path = ridge_path(a, b, [alpha], fit_intercept=True)
    assert_allclose(a @ path.x[0] + path.intercept[0], design @ inverse @ b, atol=1e-8)
    assert path.loo_mse[0] == pytest.approx(np.mean(left_out**2), rel=1e-8)
    assert path.x[0, 3] == 0
