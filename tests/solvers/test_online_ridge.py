"""OnlineRidge gives the batch solution, however its rows arrive."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from elmcore.solvers import OnlineRidge
from support import LAYOUTS, cuts_of, relative_error

pytestmark = pytest.mark.each_isa


def batch(A, B, alpha, weights=1.0, forgetting=1.0):
    roots = np.sqrt(weights * forgetting ** np.arange(len(A))[::-1])[:, None]
    n = A.shape[1]
    left = np.vstack([roots * A, np.sqrt(alpha) * np.eye(n)])
    return np.linalg.lstsq(left, np.vstack([roots * B, np.zeros((n, B.shape[1]))]), rcond=0)[0]


def rows(m, n, k=2, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(m, n)), rng.normal(size=(m, k))


@st.composite
def streams(draw):
    m = draw(st.integers(1, 40) | st.integers(1, 700))
    A, B = rows(m, draw(st.integers(1, 75)), draw(st.integers(1, 10)), draw(st.integers(0, 99)))
    weights = np.random.default_rng(m).integers(0, 4, m) * 0.7
    weights[-1] = 1
    alpha = draw(st.sampled_from([1e-4, 1, 300]))
    forgetting = draw(st.sampled_from([1, 1, 0.9999, 0.99, 0.7, 1e-30]))
    return A, B, weights, alpha, forgetting, draw(cuts_of(m))


@given(streams())
def test_any_chunks_give_the_batch_solution_at_every_step(stream):
    A, B, weights, alpha, forgetting, chunks = stream
    solver = OnlineRidge(A.shape[1], B.shape[1], alpha, forgetting)
    for chunk in chunks:
        solver.update(A[chunk], B[chunk], weights[chunk])
        done = slice(chunk.stop)
        expected = batch(A[done], B[done], alpha, weights[done], forgetting)
        assert_allclose(solver.x, expected, rtol=0, atol=1e-10 * (1 + abs(expected).max()))


@given(streams(), st.randoms())
def test_any_order_of_merging_gives_the_batch_solution(stream, random):
    A, B, weights, alpha, forgetting, chunks = stream
    parts = [
        OnlineRidge(A.shape[1], B.shape[1], alpha, forgetting).update(A[c], B[c], weights[c])
        for c in chunks
    ]
    while len(parts) > 1:
        if forgetting == 1:  # otherwise the order of the rows matters, but not that of the merges
            random.shuffle(parts)
        i = random.randrange(len(parts) - 1)
        before = parts[i + 1].x
        parts[i].merge(parts[i + 1])
        assert_array_equal(parts.pop(i + 1).x, before)
    assert relative_error(parts[0].x, batch(A, B, alpha, weights, forgetting)) < 1e-9


@given(streams(), st.randoms())
def test_removed_rows_leave_no_trace(stream, random):
    A, B, weights, alpha, _, chunks = stream
    solver = OnlineRidge(A.shape[1], B.shape[1], alpha).update(A, B, weights)
    for chunk in random.sample(chunks, random.randint(1, len(chunks))):
        solver.remove(A[chunk], B[chunk], weights[chunk])
        weights[chunk] = 0
    assert_allclose(solver.x, batch(A, B, alpha, weights), atol=1e-10 / min(alpha, 1) * 10)


def test_a_sliding_window_does_not_drift():
    A, B = rows(20_000, 12)
    solver = OnlineRidge(12, 2, 1e-3).update(A[:30], B[:30])
    for i in range(30, len(A)):
        solver.update(A[i], B[i]).remove(A[i - 30], B[i - 30])
    assert relative_error(solver.x, batch(A[-30:], B[-30:], 1e-3)) < 1e-11


def test_merging_with_itself_or_an_empty_solver():
    A, B = rows(50, 9)
    solver = OnlineRidge(9, 2, 0.5).merge(OnlineRidge(9, 2, 0.5))
    assert_array_equal(solver.x, np.zeros((9, 2)))
    assert_allclose(solver.update(A, B).merge(solver).x, batch(A, B, 0.5, 2.0))


@pytest.mark.parametrize("step", [1, 100])
def test_the_condition_number_is_not_squared(step):
    rng = np.random.default_rng(0)
    A = rng.normal(size=(500, 40)) * np.logspace(0, -9, 40) @ np.linalg.qr(rows(40, 40)[0])[0]
    truth = rng.normal(size=(40, 1))
    solver = OnlineRidge(40, 1, 1e-30)
    for i in range(0, len(A), step):
        solver.update(A[i : i + step], A[i : i + step] @ truth)
    assert relative_error(solver.x, truth) < 1e-6


@pytest.mark.parametrize("level", [0.0, 3.0])
@pytest.mark.parametrize("step", [5, 10**6])
def test_a_million_idle_rows_do_not_wind_it_up(level, step):
    A, B = rows(300, 6)
    solver = OnlineRidge(6, 2, 0.01, forgetting=0.98).update(A, -B)
    idle = np.full((step, 6), level), np.full((step, 2), level)
    for _ in range(10**6 // step):
        solver.update(*idle)
    history = np.full((3000, 6), level), np.full((3000, 2), level)
    assert_allclose(solver.x, batch(*history, 0.01, forgetting=0.98), atol=1e-9)
    for a, b in zip(A[:20], B[:20], strict=True):
        solver.update(a, b)
    both = np.vstack([history[0], A[:20]]), np.vstack([history[1], B[:20]])
    assert relative_error(solver.x, batch(*both, 0.01, forgetting=0.98)) < 1e-9


def test_float32_near_a_million_gives_the_float64_answer():
    A, B = rows(50_000, 4)
    A, B = (A + 1e6).astype("f4"), B.astype("f4")
    expected = batch(A.astype(float), B.astype(float), 1)
    assert relative_error(OnlineRidge(4, 2, 1).update(A, B).x, expected) < 1e-6


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_magnitudes(scale):
    A, B = rows(40, 5)
    solver = OnlineRidge(5, 2, scale**2).update(A[:3] * scale, B[:3]).update(A[3:] * scale, B[3:])
    assert_allclose(solver.x * scale, batch(A, B, 1))


@pytest.mark.parametrize("holder", [*LAYOUTS.values(), np.ndarray.tolist, pd.DataFrame])
@pytest.mark.parametrize("dtype", ["f8", "f2", "u1", "i8"])
def test_input_forms(holder, dtype):
    A, B = (abs(9 * each).astype(dtype) for each in rows(30, 5))
    expected = OnlineRidge(5, 2, 1).update(A.astype(float), B.astype(float)).x
    assert_array_equal(OnlineRidge(5, 2, 1).update(holder(A), holder(B)).x, expected)


def test_axes_of_length_one_may_be_left_out():
    A, B = rows(6, 3, 1)
    solver = OnlineRidge(3, 1, 1).update(A[:4], B[:4, 0]).update(A[4], B[4]).update(A[5], B[5, 0])
    assert_allclose(solver.x, batch(A, B, 1))


def spoilt(array, value):
    array = array.copy()
    array[-1, 1] = value
    return array


@pytest.mark.parametrize("method", ["update", "remove"])
@pytest.mark.parametrize("m", [2, 600])
def test_a_bad_chunk_changes_nothing(method, m):
    A, B = rows(m, 5)
    solver = OnlineRidge(5, 2, 1).update(A, B)
    before = pickle.dumps(solver)
    for arguments, error, message in [
        ((spoilt(A, np.nan), B), ValueError, f"A contains NaN at row {m - 1}, column 1"),
        ((A, spoilt(B, np.inf)), ValueError, "B contains infinity"),
        ((spoilt(A, 1e200), B), OverflowError, f"row {m - 1} is too large"),
        ((A, B, np.full(m, 1e300)), OverflowError, "too large"),
        ((A, B, -np.ones(m)), ValueError, "sample_weight"),
        ((A[:, :4], B), ValueError, r"A must have shape \(m, 5\)"),
        ((A[:0], B[:0]), ValueError, "m > 0"),
        ((A, B[:-1]), ValueError, "B must have shape"),
        ((A, B.ravel()), ValueError, "B must have shape"),
        ((A.astype(str), B), ValueError, "A must hold real numbers"),
    ]:
        with pytest.raises(error, match=message):
            getattr(solver, method)(*arguments)
        assert pickle.dumps(solver) == before


def test_impossible_removals_and_merges():
    A, B = rows(20, 5)
    solver = OnlineRidge(5, 2, 1).update(A, B)
    before = pickle.dumps(solver)
    with pytest.raises(ValueError, match="were not added"):
        solver.remove(2 * A, B)
    with pytest.raises(ValueError, match="only with forgetting=1"):
        OnlineRidge(5, 2, 1, 0.9).update(A, B).remove(A, B)
    with pytest.raises(ValueError, match=r"other has alpha=2\.0"):
        solver.merge(OnlineRidge(5, 2, 2))
    with pytest.raises(TypeError, match="other must be an OnlineRidge"):
        solver.merge(A)
    assert pickle.dumps(solver) == before


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n_features", [0, 2.5]),
        ("n_targets", [-1, None]),
        ("alpha", [0, -1, np.nan, 1e-300, 1e300, "auto"]),
        ("forgetting", [0, 1.01, np.nan]),
    ],
)
def test_bad_parameters(name, values):
    for value in values:
        with pytest.raises((TypeError, ValueError), match=name):
            OnlineRidge(**{"n_features": 3, "n_targets": 1, "alpha": 1, name: value})


def test_a_state_beyond_memory_is_refused():
    with pytest.raises(MemoryError, match=r"10000000 features needs [\d.]+ TiB"):
        OnlineRidge(10**7, 1, 1)


@pytest.mark.parametrize("duplicate", [copy.copy, lambda s: pickle.loads(pickle.dumps(s))])
def test_a_copy_goes_on_alike_and_apart(duplicate):
    A, B = rows(60, 37)
    solver = OnlineRidge(37, 2, 1, 0.999).update(A[:50], B[:50])
    twin = duplicate(solver)
    assert_array_equal(twin.update(A[50:], B[50:]).x, solver.update(A[50:], B[50:]).x)


def test_threads_share_a_solver():
    A, B = rows(3000, 20)
    solver = OnlineRidge(20, 2, 1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: solver.update(A[i::200], B[i::200]).x, range(200)))
    assert relative_error(solver.x, batch(A, B, 1)) < 1e-12


@pytest.mark.parametrize("spike", [1e3, 1e5, 1e7, 1e9, 1e15, 1e30])
@pytest.mark.parametrize("column", [0, 3], ids=["A", "B"])
def test_a_window_is_right_after_a_spike_or_refuses(spike, column):
    rows = np.random.default_rng(0).normal(size=(120, 4))
    rows[30, column] = spike
    a, b = rows[:, :3], rows[:, 3]
    solver, refused = OnlineRidge(3, 1, 1e-3).update(a[:20], b[:20]), False
    for i in range(20, 120):
        solver = pickle.loads(pickle.dumps(solver.update(a[i], b[i])))
        try:
            solver.remove(a[i - 20], b[i - 20])
        except ValueError as error:
            refused = "rounding errors" in str(error)
            break
    else:
        assert_allclose(solver.x[:, 0], np.linalg.lstsq(a[-20:], b[-20:])[0], atol=1e-4)
    assert refused == (spike > (1e6 if column == 0 else 1e12))


def test_a_window_may_be_left_with_targets_of_zero():
    a = np.random.default_rng(0).normal(size=(20, 3))
    b = np.r_[np.ones(5), np.zeros(15)]
    assert_allclose(OnlineRidge(3, 1, 1e-3).update(a, b).remove(a[:5], b[:5]).x, 0, atol=1e-12)
