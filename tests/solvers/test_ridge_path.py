import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import Ridge, RidgeCV

from elmcore import linear_model
from elmcore.solvers import ridge, ridge_path
from support import LAYOUTS, in_child, linux_only, process_bytes, relative_error

pytestmark = pytest.mark.each_isa


def by_svd(a, b, alpha, weights, intercept):
    a_mean, b_mean = (np.average(m, 0, weights) * intercept for m in (a, b))
    roots = np.sqrt(weights)[:, None]
    u, s, vt = np.linalg.svd((a - a_mean) * roots, full_matrices=False)
    gains = np.divide(s, s**2 + alpha, out=np.zeros_like(s), where=s > 1e-12 * max(s[0], 1))
    x = vt.T @ (gains[:, None] * (u.T @ ((b - b_mean) * roots)))
    return x, b_mean - a_mean @ x


def by_refitting(a, b, alpha, weights, intercept):
    errors = []
    for i in range(len(a)):
        rest = np.arange(len(a)) != i
        x, constant = by_svd(a[rest], b[rest], alpha, weights[rest], intercept)
        errors.append(np.mean((a[i] @ x + constant - b[i]) ** 2))
    return np.average(errors, weights=weights)


def assert_exact(a, b, alphas, weights, intercept, bound=1e-6):
    path = ridge_path(a, b, alphas, sample_weight=weights, fit_intercept=intercept)
    for k, alpha in enumerate(alphas):
        x, constant = by_svd(a, b, alpha, weights, intercept)
        assert_allclose(path.x[k], x, atol=bound * np.abs(x).max() + 1e-14)
        assert_allclose(path.intercept[k], constant, atol=bound * (1 + np.abs(x).max()))
        assert_allclose(path.loo_mse[k], by_refitting(a, b, alpha, weights, intercept), rtol=bound)


@given(st.integers(3, 24), st.integers(1, 24), st.integers(1, 3), st.booleans(), st.booleans())
def test_it_equals_refitting_without_each_row(rows, cols, targets, weighted, intercept):
    rng = np.random.default_rng(0)
    a, b = rng.normal(1, size=(rows, cols)), rng.normal(5, size=(rows, targets))
    weights = rng.lognormal(size=rows) if weighted else np.ones(rows)
    assert_exact(a, b, [3, 0, 1e-9, 1e-3, 1e6], weights, intercept)


@pytest.mark.parametrize("shape", [(40, 12), (12, 40)])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    "fault", ["rank", "condition", "lonely row", "copied rows", "no weight", "zero"]
)
def test_hard_matrices(shape, intercept, fault):
    rng = np.random.default_rng(1)
    a, b, weights = rng.normal(size=shape), rng.normal(size=(shape[0], 2)), np.ones(shape[0])
    if fault == "rank":
        a = a[:, :5] @ rng.normal(size=(5, shape[1]))
    elif fault == "condition":
        u, s, vt = np.linalg.svd(a, full_matrices=False)
        a = u * np.geomspace(1, 1e-7, len(s)) @ vt
    elif fault == "lonely row":
        a[1:, 0] = 0
    elif fault == "copied rows":
        a[1] = a[0]
    elif fault == "no weight":
        weights[[2, 7]] = 0
    else:
        a[:] = 0
    assert_exact(a, b, [0, 1e-13, 1e-7, 1], weights, intercept, bound=1e-5)


@pytest.mark.parametrize("shape", [(7000, 250), (250, 7000)])
def test_it_equals_scikit_learn_at_size(shape):
    rng = np.random.default_rng(0)
    a = rng.normal(size=shape)
    b, alphas = a[:, :3].sum(axis=1) + rng.normal(size=len(a)), np.logspace(-1, 5, 7)
    peer = RidgeCV(alphas, store_cv_results=True).fit(a, b)
    path = ridge_path(a, b, alphas, fit_intercept=True)
    assert_allclose(path.loo_mse, peer.cv_results_.mean(axis=0), rtol=1e-7)
    assert path.alphas[path.best] == peer.alpha_
    assert_allclose(path.x[2], Ridge(alphas[2]).fit(a, b).coef_, atol=1e-10)
    assert path.intercept.shape == (7,)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["u1", "f4", "i8"])
def test_any_layout_and_dtype(layout, dtype):
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 99, (30, 6)).astype(dtype), rng.integers(0, 99, (30, 2)).astype(dtype)
    path = ridge_path(LAYOUTS[layout](a), LAYOUTS[layout](b), (0.5, 20))
    assert path.x.dtype == ridge(a, b, 20).dtype
    assert relative_error(path.x[1], ridge(a, b, 20)) < 1e-6
    assert_array_equal(path.loo_mse, ridge_path(a.tolist(), b.tolist(), [0.5, 20]).loo_mse)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_any_magnitude(scale):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(30, 6)), rng.normal(size=30)
    plain, scaled = ridge_path(a, b, [0, 2]), ridge_path(a * scale, b, [0, 2 * scale**2])
    assert_allclose(scaled.x * scale, plain.x)
    assert_allclose(scaled.loo_mse, plain.loo_mse)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"alphas": []}, ValueError, "alphas must be a vector"),
        ({"alphas": 1.0}, ValueError, "alphas must be a vector"),
        ({"alphas": [1, -1]}, ValueError, "each of alphas"),
        ({"alphas": [np.nan]}, ValueError, "each of alphas"),
        ({"A": np.full((3, 3), np.nan)}, ValueError, "A contains NaN"),
        ({"B": [1, 2]}, ValueError, "A has 3 rows"),
        ({"B": [1e300, 0, 0]}, OverflowError, "squared error"),
        ({"A": np.eye(3) * 1e-60, "alphas": [0], "dtype": "f4"}, OverflowError, "float32"),
        ({"fit_intercept": "yes"}, TypeError, "fit_intercept"),
        ({"fit_intercept": True, "sample_weight": [0, 1, 0]}, ValueError, "at least 2 rows"),
        ({"A": np.broadcast_to(1.0, (10**6, 10**6)), "B": np.ones(10**6)}, MemoryError, "TiB"),
    ],
)
def test_bad_input(change, error, message):
    with pytest.raises(error, match=message):
        ridge_path(**{"A": np.eye(3), "B": [1, 2, 3], "alphas": [1], **change})


@pytest.mark.parametrize("shape", [(200, 30), (30, 200), (31, 30)])
@pytest.mark.parametrize("density", [0.04, 0.6])
@pytest.mark.parametrize("intercept", [False, True])
def test_a_sparse_matrix_gives_what_a_dense_one_does(shape, density, intercept):
    rng = np.random.default_rng(0)
    a, b = sparse.random_array(shape, density=density, rng=rng), rng.normal(5, size=(shape[0], 2))
    options = {"fit_intercept": intercept, "sample_weight": np.arange(len(b)) % 4}
    found, expected = (ridge_path(each, b, [1e-9, 0.1, 9], **options) for each in (a, a.toarray()))
    for name in "x", "intercept", "loo_mse":
        truth = getattr(expected, name)
        assert_allclose(getattr(found, name), truth, rtol=0, atol=1e-6 * np.abs(truth).max())


@pytest.mark.parametrize("shape", [(600, 8), (40, 50)])
def test_an_alpha_for_each_of_more_targets_than_a_batch_holds(shape):
    rng, alphas, count = (
        np.random.default_rng(0),
        np.logspace(-1, 3, 9),
        3_000_000 // (shape[0] + 400),
    )
    a = rng.normal(size=shape)
    b = a @ rng.normal(size=(shape[1], count)) * rng.random(count) + rng.normal(
        3, 9, (len(a), count)
    )
    path = ridge_path(a, b, alphas, fit_intercept=True, alpha_per_target=True)
    peer = RidgeCV(alphas, alpha_per_target=True).fit(a, b)
    assert_array_equal(path.alphas[path.best], peer.alpha_)
    assert_allclose(path.loo_mse.min(axis=0), -peer.best_score_, rtol=1e-7)
    assert (
        relative_error(path.x.T, peer.coef_) + relative_error(path.intercept, peer.intercept_)
        < 1e-9
    )
    common = linear_model.RidgeCV(alphas).fit(a, b)
    assert common.alpha_ == alphas[path.loo_mse.mean(axis=1).argmin()]
    assert relative_error(common.coef_, Ridge(common.alpha_).fit(a, b).coef_) < 1e-9


def choose_for_many_targets():
    b = np.random.default_rng(0).random((60, 100_000), "f4")
    before = process_bytes("VmHWM")
    path = ridge_path(b[:, :20], b, np.logspace(-1, 3, 20), alpha_per_target=True)
    return (process_bytes("VmHWM") - before) / (8 * path.x.size * 20)


@linux_only
def test_the_solutions_of_all_alphas_and_targets_are_never_held():
    assert in_child(choose_for_many_targets) < 0.3
