import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from elmcore.solvers import fista, pinv, ridge

A = np.random.default_rng(0).normal(size=(6, 3))
B = np.arange(6.0)

SOLVERS = {
    "ridge": lambda a, b=B: ridge(a, b, 1.0),
    "pinv": lambda a, b=B: pinv(a),
    "fista": lambda a, b=B: fista(a, b, 0.1).x,
}


def spoilt(array, value):
    copy = array.copy()
    copy.flat[4] = value
    return copy


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("holder", [np.ndarray.tolist, pd.DataFrame, pl.DataFrame])
def test_other_holders(solver, holder):
    assert_allclose(SOLVERS[solver](holder(A)), SOLVERS[solver](A))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("a", "error", "message"),
    [
        (spoilt(A, np.nan), ValueError, "A contains NaN at row 1, column 1"),
        (spoilt(A, -np.inf), ValueError, "A contains infinity at row 1, column 1"),
        (np.ma.masked_less(A, 0), ValueError, "A has masked entries"),
        (A[:0], ValueError, "A must be a matrix"),
        (A[:, 0], ValueError, "A must be a matrix"),
        (A.astype(str), ValueError, "A must hold real numbers"),
        ([[1, 2], [3]], ValueError, "A must be a rectangular array"),
    ],
)
def test_bad_matrix(solver, a, error, message):
    with pytest.raises(error, match=message):
        SOLVERS[solver](a)


def test_pinv_takes_no_sparse_matrix():
    with pytest.raises(TypeError, match="A is sparse"):
        pinv(scipy.sparse.csr_array(A))


@pytest.mark.parametrize("solver", ["ridge", "fista"])
@pytest.mark.parametrize(
    ("b", "message"),
    [
        (spoilt(B, np.nan), "B contains NaN at row 4"),
        (B[:5], "A has 6 rows, but B has 5"),
        (np.ones((6, 0)), "B must be"),
        (np.ones((6, 1, 1)), "B must be"),
    ],
)
def test_bad_right_side(solver, b, message):
    with pytest.raises(ValueError, match=message):
        SOLVERS[solver](A, b)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: ridge(A, B, -1), "alpha"),
        (lambda: ridge(A, B, np.nan), "alpha"),
        (lambda: ridge(A, B, "auto"), "alpha"),
        (lambda: ridge(A, B, 1, dtype=int), "dtype"),
        (lambda: ridge(A, B, 1, sample_weight=-B), "sample_weight"),
        (lambda: pinv(A, np.inf), "alpha"),
        (lambda: fista(A, B, -1), "l1"),
        (lambda: fista(A, B, 1, l2=-1), "l2"),
        (lambda: fista(A, B, 1, max_iter=0), "max_iter"),
        (lambda: fista(A, B, 1, max_iter=2.5), "max_iter"),
        (lambda: fista(A, B, 1, tol=np.nan), "tol"),
        (lambda: fista(A, B, 1, x0=np.zeros(4)), "x0"),
        (lambda: fista(A, B, 1, x0=[0, np.nan, 0]), "x0"),
        (lambda: fista(A, B, 1, x0=[0, 1e300, 0]), "x0"),
    ],
)
def test_bad_argument_is_named(call, name):
    with pytest.raises((TypeError, ValueError), match=name):
        call()


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_job_beyond_memory_is_refused_at_once(solver):
    a = np.broadcast_to(np.uint8(1), (2_000_000, 2_000_000))
    with pytest.raises(MemoryError, match=r"needs [\d.]+ TiB"):
        SOLVERS[solver](a, a[:, 0])
