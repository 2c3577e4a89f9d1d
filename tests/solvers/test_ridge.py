"""ridge and pinv, against the singular value decomposition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from elmcore.solvers import pinv, ridge
from support import LAYOUTS, relative_error

pytestmark = pytest.mark.each_isa

EPS = np.finfo(float).eps
SHAPES = [(300, 70), (70, 300), (110, 110), (7000, 30)]


def with_spectrum(shape, singular_values, seed=0):
    rng = np.random.default_rng(seed)
    u, v = (np.linalg.qr(rng.normal(size=(n, len(singular_values))))[0] for n in shape)
    return u * singular_values @ v.T


def svd_inverse(a, alpha, rank=None):
    u, s, vt = np.linalg.svd(a.astype(float), full_matrices=False)
    return vt[:rank].T * (s[:rank] / (s[:rank] ** 2 + alpha)) @ u[:, :rank].T


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("condition", [1, 1e2, 1e4, 1e5, 1e6, 1e8, 1e10])
@pytest.mark.parametrize("alpha", [0, 1e-22, 1e-12, 1e-3])
def test_agrees_with_svd(shape, condition, alpha):
    a = with_spectrum(shape, np.geomspace(1, 1 / condition, min(shape)))
    rng = np.random.default_rng(1)
    inverse = svd_inverse(a, alpha)
    # Two backward-stable methods can agree no better than this.
    bound = 100 * EPS * condition
    assert relative_error(pinv(a, alpha), inverse) < bound
    for b in (rng.normal(size=(shape[0], 3)), a @ rng.normal(size=(shape[1], 3))):
        assert relative_error(ridge(a, b, alpha), inverse @ b) < bound


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("condition", [1, 1e2, 1e3, 1e4, 1e5])
def test_float32_gives_the_float64_answer(shape, condition):
    a = with_spectrum(shape, np.geomspace(1, 1 / condition, min(shape))).astype("f4")
    b = np.random.default_rng(1).normal(size=shape[0]).astype("f4")
    x = ridge(a, b, 0)
    assert x.dtype == np.float32
    assert relative_error(x, svd_inverse(a, 0) @ b) < 5e-6


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("dtype", "bound"), [("f8", 1e-11), ("f4", 1e-4)])
def test_rank_deficient_gives_least_norm(shape, dtype, bound):
    a = with_spectrum(shape, np.geomspace(1, 0.01, 12)).astype(dtype)
    b = np.random.default_rng(1).normal(size=shape[0]).astype(dtype)
    inverse = svd_inverse(a, 0, rank=12)
    assert relative_error(pinv(a), inverse) < bound
    assert relative_error(ridge(a, b, 0), inverse @ b) < bound


@given(
    rows=st.integers(1, 130),
    cols=st.integers(1, 130),
    targets=st.sampled_from([(), (1,), (5,), (50,)]),
    dtype=st.sampled_from(["?", "u1", "i1", "i2", "u2", "f2", "f4", "i4", "u4", "i8", "f8"]),
    layout=st.sampled_from(list(LAYOUTS)),
    alpha=st.sampled_from([0.01, 1.0, 1e4]),
)
def test_any_shape_dtype_and_layout(rows, cols, targets, dtype, layout, alpha):
    rng = np.random.default_rng(rows * cols)
    a = rng.integers(0, 4, (rows, cols)).astype(dtype)
    b = rng.integers(0, 4, (rows, *targets)).astype(dtype)
    x = ridge(LAYOUTS[layout](a), LAYOUTS[layout](b), alpha)
    narrow = dtype == "f4" or np.dtype(dtype).itemsize <= 2
    assert x.dtype == ("f4" if narrow else "f8")
    assert_allclose(x, svd_inverse(a, alpha) @ b, atol=2e-5 if narrow else 1e-10)


@pytest.mark.parametrize("shape", [(80, 10), (10, 80)])
def test_weights_agree_with_scikit_learn(shape):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=shape), rng.normal(size=shape[0])
    weights = rng.integers(0, 4, shape[0]) / 3
    expected = Ridge(0.5, fit_intercept=False).fit(a, b, weights).coef_
    assert_allclose(ridge(a, b, 0.5, sample_weight=weights), expected, atol=1e-12)
    huge = ridge(a, b, 0.5e200, sample_weight=weights * 1e200)
    assert_allclose(huge, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("dtype", "scale"), [("f8", 1e200), ("f8", 1e-200), ("f4", 1e25), ("f4", 1e-25)]
)
def test_numbers_whose_squares_are_out_of_range(dtype, scale):
    rng = np.random.default_rng(0)
    a, x = rng.normal(size=(40, 6)), rng.normal(size=6)
    found = ridge((a * scale).astype(dtype), (a @ x).astype(dtype), 0)
    assert_allclose(found.astype(float) * scale, x, rtol=1e-4)


@pytest.mark.parametrize("shape", [(30000, 37), (150, 4000), (900, 330)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("dtype", "bound"), [("f8", 1e-13), ("f4", 1e-6)])
def test_matrices_that_are_read_in_place(shape, order, dtype, bound):
    rng = np.random.default_rng(0)
    a = np.asarray(rng.normal(size=shape), dtype, order)[1:, 1:]
    b = rng.normal(size=(len(a), 3)).astype(dtype)
    assert relative_error(ridge(a, b, 0.5), svd_inverse(a, 0.5) @ b) < bound
    a[-1, -1] = np.nan
    with pytest.raises(ValueError, match=f"A contains NaN at row {len(a) - 1}"):
        ridge(a, b, 0.5)


def test_columns_of_very_different_scale():
    rng = np.random.default_rng(0)
    a, b, scales = rng.normal(size=(60, 5)), rng.normal(size=60), np.geomspace(1e-12, 1e12, 5)
    assert_allclose(ridge(a * scales, b, 0) * scales, svd_inverse(a, 0) @ b, rtol=1e-10)


def test_zeros():
    assert_array_equal(pinv(np.zeros((3, 5))), np.zeros((5, 3)))
    assert_array_equal(ridge(np.zeros((5, 3)), np.ones(5), 0), np.zeros(3))
    assert_array_equal(ridge(np.eye(3), np.zeros(3), 1), np.zeros(3))


def test_float32_near_a_million():
    rng = np.random.default_rng(0)
    a = (1e6 + rng.normal(size=(2000, 4))).astype("f4")
    b = rng.normal(size=2000).astype("f4")
    assert relative_error(ridge(a, b, 1.0), svd_inverse(a, 1.0) @ b) < 1e-6


def test_float32_with_ten_million_rows():
    rng = np.random.default_rng(0)
    a = rng.random((10_000_000, 3), dtype="f4") + 3
    b = a @ np.float32([1, -2, 3]) + rng.random(len(a), dtype="f4")
    wide = a.astype(float)
    assert relative_error(ridge(a, b, 0), np.linalg.solve(wide.T @ wide, wide.T @ b)) < 1e-6


def test_more_than_2_to_the_31_elements():
    rows, cols = 2**25 + 1000, 64
    a, b = np.zeros((rows, cols), "u1"), np.zeros(rows, "u1")  # untouched pages cost nothing
    a[-cols:], b[-cols:] = np.eye(cols), np.arange(cols)
    assert_allclose(ridge(a, b, 1.0), np.arange(cols) / 2, atol=1e-4)


def test_a_solution_beyond_the_dtype_is_an_error():
    with pytest.raises(OverflowError, match="too large for float32"):
        ridge(np.float32([[1e-30]]), np.float32([1e30]), 0)


@given(
    shape=st.tuples(st.integers(1, 40), st.integers(2, 40)),
    alpha=st.sampled_from([0, 0.5]),
    offset=st.sampled_from([0, 1e5]),
    dtype=st.sampled_from(["f4", "f8"]),
    layout=st.sampled_from([*LAYOUTS]),
)
def test_an_intercept_beside_offsets_and_a_constant_column(shape, alpha, offset, dtype, layout):
    rng = np.random.default_rng(0)
    spread, b = rng.integers(-99, 99, shape), rng.normal(9, size=(shape[0], 2)).astype(dtype)
    a, weights = (spread + offset).astype(dtype), np.r_[3, rng.integers(0, 4, len(b) - 1)]
    a[:, 0], spread[:, 0] = 0.1, 0
    roots, of_b = np.sqrt(weights)[:, None], np.average(b, 0, weights)
    left, values, right = np.linalg.svd(roots * (spread - np.average(spread, 0, weights)), False)
    factors = np.divide(values, values**2 + alpha, out=0 * values, where=values > 1e-9)
    x, intercept = ridge(LAYOUTS[layout](a), b, alpha, True, weights)
    assert x.dtype == intercept.dtype == dtype
    assert_allclose(x, right.T * factors @ left.T @ (roots * (b - of_b)), atol=1e-7, rtol=1e-5)
    assert_allclose(intercept, of_b - np.average(a, 0, weights) @ x, rtol=1e-6)


@pytest.mark.parametrize("alpha", [0, 2])
def test_rtol_drops_a_column_of_rounding_noise(alpha):
    t = np.arange(300)
    a = np.column_stack([f(np.pi * t * k / 4) for k in range(1, 5) for f in (np.cos, np.sin)])
    assert_allclose(pinv(a, alpha, rtol=1e-10), np.r_[pinv(a[:, :7], alpha), [0 * t]], atol=1e-14)
    with pytest.raises(ValueError, match="rtol must be at least 0"):
        pinv(a, rtol=-1)
