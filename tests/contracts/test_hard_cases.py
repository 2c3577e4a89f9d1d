"""What goes wrong for users of such libraries, held against every public estimator and solver."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.model_selection import KFold, cross_val_predict

import elmcore
from elmcore import linear_model, solvers, vision
from subjects import (
    AS_SOLVERS,
    SOLVERS,
    SUBJECTS,
    Linear,
    for_each,
    is_estimator,
    new,
    streams_its_rows,
    takes_rows,
)
from support import LAYOUTS, OSELMS, posix_only

NARROW, WIDE = ["?", "u1", "i1", "i2", "u2", "f2", "f4"], ["i4", "u4", "i8", "u8", "f8"]


def classifies(subject):
    return is_estimator(subject) and is_classifier(subject.model)


def assert_alike(found, expected, bound):
    assert np.isfinite(found).all()
    assert_allclose(found, expected, rtol=0, atol=bound * max(np.abs(expected).max(), 1e-300))


def test_every_public_estimator_and_solver_is_a_subject():
    public = [getattr(home, name) for home in (elmcore, solvers, vision) for name in home.__all__]
    learners = {each for each in public if hasattr(each, "fit") or hasattr(each, "update")}
    functions = set(filter(inspect.isfunction, map(vars(solvers).get, solvers.__all__)))
    assert learners | functions | {*AS_SOLVERS} == {subject.kind for subject in SUBJECTS.values()}


@pytest.mark.each_isa
@for_each()
@settings(max_examples=8)
@given(
    rows=st.integers(12, 70),
    cols=st.integers(2, 70),
    dtype=st.sampled_from(NARROW + WIDE),
    layout=st.sampled_from([*LAYOUTS, "list"]),
)
def test_any_shape_dtype_and_layout(name, rows, cols, dtype, layout):
    subject = new(name).settle()
    X, y = subject.problem(rows, sample=(cols,) if subject.takes_rows else None)
    X, y = (X > 50 if dtype == "?" else X).astype(dtype), (np.arange(rows) % 3).astype("u1")
    narrow = ["f2", "f4"] if isinstance(subject, Linear) else NARROW  # as in scikit-learn
    clean = X.astype("f4" if dtype in narrow and layout != "list" else "f8")
    if layout == "list":
        X = X.astype("f8" if X.dtype.kind == "f" else "i8")
    held, targets = (LAYOUTS.get(layout, np.ndarray.tolist)(each.copy()) for each in (X, y))
    found = subject.fit(held, targets).answer(held)
    expected = subject.fit(clean, y).answer(clean)
    assert found.dtype == expected.dtype
    # The solvers read contiguous arrays in place, which changes the order of their sums.
    assert_alike(found, expected, 0 if subject.kind not in AS_SOLVERS else 1e-3)
    assert_array_equal(held, X)
    assert_array_equal(targets, y)


@pytest.mark.each_isa
@for_each(lambda subject: subject.kind not in AS_SOLVERS)
@settings(max_examples=6)
@given(exponents=st.lists(st.integers(-500, 500), min_size=5, max_size=5), dtype=st.booleans())
def test_units_do_not_matter(name, exponents, dtype):
    subject = new(name).settle().set(dtype="f4" if dtype else None)
    X, y = subject.problem(40)
    factors = 2.0 ** np.array(exponents)
    if subject.kind.__module__.startswith("elmcore.vision"):  # pixels share one unit
        factors = 2.0 ** (exponents[0] if subject.takes_rows else exponents[0] // 25)
    if name == "RandomConvolutions":  # as does a channel
        factors = factors[0]
    assert_alike(subject.fit(X * factors, y).answer(X * factors), subject.fit(X, y).answer(X), 1e-6)


@pytest.mark.each_isa
@pytest.mark.parametrize("solver", [solvers.ridge, solvers.ridge_path, solvers.fista])
@settings(max_examples=15)
@given(of_a=st.integers(-200, 200), of_b=st.integers(-200, 200), cols=st.integers(1, 40))
def test_solutions_follow_the_units(solver, of_a, of_b, cols):
    A, B = new("ridge").problem(25, sample=(cols,))

    def solution(a, b):
        if solver is solvers.fista:
            return solver(A * a, B * b, a * b, l2=900 * a * a).x
        if solver is solvers.ridge_path:
            return solver(A * a, B * b, [a * a]).x
        return solver(A * a, B * b, a * a)

    assert_alike(solution(2.0**of_a, 2.0**of_b) * 2.0 ** (of_a - of_b), solution(1, 1), 1e-6)


@for_each()
def test_a_memory_map(name, tmp_path):
    subject = new(name).settle()
    X, y = subject.problem(30)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_array_equal(subject.fit(mapped, y).answer(mapped), subject.fit(X, y).answer(X))


@for_each(lambda subject: not classifies(subject) or subject.kind in OSELMS)
def test_one_sample_is_enough_to_learn_from(name):
    subject = new(name)
    X, y = subject.problem(3)
    if name == "ElasticNetCV":  # whose folds need more
        subject.model.set_params(cv=[([0], [0])])
    assert np.isfinite(subject.fit(X[:1], y[:1]).answer(X)).all()


@posix_only
@for_each()
def test_samples_that_lie_more_than_2_to_the_32_elements_apart(name):
    subject = new(name).settle()
    X, y = subject.problem(20)
    room = np.zeros((20, 2**28), "u1")  # untouched pages cost nothing
    spread = room[:, : X[0].size].reshape(X.shape)
    spread[...] = X
    assert np.may_share_memory(spread, room)
    X = X.astype("u1")
    assert_array_equal(subject.fit(spread, y).answer(spread), subject.fit(X, y).answer(X))


@for_each()
def test_bad_numbers_and_lengths_change_nothing(name):
    subject = new(name).settle().set(missing="error")
    X, y = subject.problem(30)
    before = pickle.dumps(subject.fit(X, y))
    cases = [(X[:0], y[:0], "0 sample|empty|at least one row|m > 0")]
    for bad in (np.nan, np.inf, -np.inf):
        spoilt = X.copy()
        spoilt.flat[1] = bad
        cases.append((spoilt, y, "NaN|infinity"))
        if subject.takes_targets:
            cases.append((X, np.where(np.arange(30) == 29, bad, y), "NaN|infinity"))
        if subject.kind not in SOLVERS:
            with pytest.raises(ValueError, match=r"NaN|infinity"):
                subject.answer(spoilt)
    if subject.takes_targets:
        cases.append((X, y[1:], "30.*29"))
    for rows, targets, message in cases:
        with pytest.raises(ValueError, match=message):
            subject.fit(rows, targets)
        assert pickle.dumps(subject) == before


AWKWARD = {
    "constant columns": lambda X: np.where(np.arange(X.shape[-1]) < 2, X, 0.1),
    "copied columns": lambda X: X[..., np.arange(X.shape[-1]) % 2],
    "copied rows": lambda X: X[np.arange(len(X)) % 7],
    "a row of zeros": lambda X: np.concatenate([X[:-1], 0 * X[-1:]]),
    "far scales": lambda X: X * np.geomspace(1e-9, 1e9, X.shape[-1]),
}


@pytest.mark.each_isa
@for_each()
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_awkward_samples_give_finite_answers_that_differ(name, dtype):
    subject = new(name)
    X, y = subject.problem(24)  # fewer than the nodes
    for change, spoil in AWKWARD.items():
        rows = spoil(X).astype(dtype)
        found = subject.fit(rows, y).answer(rows)
        assert np.isfinite(found).all(), change
        assert np.ptp(found) > 0, change


@pytest.mark.each_isa
@for_each(takes_rows)
def test_float32_near_a_million(name):
    subject = new(name).settle()
    X, y = subject.problem()
    X, y = (1e6 + (X - 50) / 50).astype("f4"), y.astype("f4")
    wide = X.astype("f8")
    found, expected = subject.fit(X, y).answer(X), subject.fit(wide, y.astype("f8")).answer(wide)
    # fista works on AᵀA, whose rounding moves the answer for float64 by 2e-3 too.
    assert_alike(found, expected, 1e-2 if name.startswith("fista") else 1e-3)


@for_each(classifies)
def test_two_classes(name):
    subject = new(name)
    X, y = subject.problem(40)
    model = subject.fit(X, np.where(y > 0, "yes", "no")).model
    odds = model.predict_proba(X)
    assert_allclose(odds.sum(axis=1), 1)
    assert_array_equal(model.predict(X) == "yes", model.decision_function(X) > 0)
    assert_array_equal(model.predict(X) == "yes", odds[:, 1] > odds[:, 0])


@for_each()
def test_nothing_is_left_of_an_earlier_fit(name):
    subject, fresh = new(name), new(name)
    X, y = subject.problem(40)
    other, targets = subject.problem(30, 1, (7,) if subject.takes_rows else None)
    if subject.takes_rows:
        other = pd.DataFrame(other, columns=list("abcdefg"))
    subject.fit(other, targets + 10).fit(X, y)
    assert_array_equal(subject.answer(X), fresh.fit(X, y).answer(X))
    if is_estimator(subject):
        assert vars(subject.model).keys() == vars(fresh.model).keys()


@for_each(classifies)
def test_folds_with_other_classes(name):
    subject = new(name).settle()
    X, y = subject.problem(36)[0], np.repeat([-3, 0, 7, 90], 9)
    found = cross_val_predict(subject.fit(X, y).model, X, y, cv=KFold(4))
    for left_out in np.unique(y):
        fresh = new(name).settle().fit(X[y != left_out], y[y != left_out]).model
        assert_array_equal(found[y == left_out], fresh.predict(X[y == left_out]))


@for_each(is_estimator)
def test_a_file_that_is_cut_altered_or_newer(name, path):
    subject = new(name).settle()
    X, y = subject.problem(30)
    expected = subject.fit(X, y).answer(X)
    elmcore.save(subject.model, path)
    good, subject.model = path.read_bytes(), elmcore.load(path)
    assert_array_equal(subject.answer(X), expected)
    altered = good[:-9] + bytes([good[-9] ^ 4]) + good[-8:]
    newer = good[:8] + b"\x63" + good[9:]
    for file, message in (good[:-1], "cut short"), (altered, "checksum"), (newer, "newer"):
        path.write_bytes(file)
        for opener in elmcore.load, elmcore.Predictor.load:
            with pytest.raises(ValueError, match=message):
                opener(path)


def thin(name):
    """As little work for each row as can be, and an alpha that counts beside many rows."""
    return new(name).settle().set(n_hidden=6, layers=(2,), max_iter=1, alpha=1e3, input_alpha=1e3)


@pytest.mark.huge
@for_each(streams_its_rows)
def test_float32_with_ten_million_sorted_rows(name):
    subject = thin(name)
    X, y = subject.problem(100, sample=(2,))
    X, y = (each[X[:, 0].argsort()].astype("f4").repeat(100_000, axis=0) for each in (X, y))
    few = X[::99_999].astype("f8")
    found = subject.fit(X, y).answer(few)
    assert_alike(found, subject.fit(X.astype("f8"), y.astype("f8")).answer(few), 1e-4)


@pytest.mark.huge
@posix_only
@for_each(lambda subject: streams_its_rows(subject) and subject.kind is not solvers.pinv)
def test_the_last_of_more_than_2_to_the_31_elements_count(name):
    """Only the last rows differ from zero, so an index that wraps around would miss them."""
    subject = thin(name).set(n_filters=1, pool=64, n_features=6)
    rows = 640  # with as few as there are columns, ridge_path would need factors of 80 GiB
    last = subject.problem(rows, sample=(64,))[0]
    X, y = np.zeros((2**25 + rows, 64), "u1"), np.zeros(2**25 + rows, "u1")
    X[-rows:], y[-rows:] = last, 1 + np.arange(rows) % 2
    if subject.kind is linear_model.ElasticNetCV:
        subject.model.set_params(alphas=[1e-5])  # its loss is a mean, which the zeros dilute
    found = subject.fit(X, y).answer(X[-rows - 1 :])
    if isinstance(subject, Linear):  # the zeros count towards its intercept, as one heavy row
        subject.model.fit(X[-rows - 1 :], y[-rows - 1 :], sample_weight=[2**25] + [1] * rows)
        assert found.max() > 1
        assert_alike(found, subject.answer(X[-rows - 1 :]), 1e-2)
    elif subject.kind in AS_SOLVERS:
        assert_alike(found, subject.fit(X[-rows:], y[-rows:]).answer(None), 1e-2)
    elif subject.kind is vision.LocalReceptiveFields:  # it learns from a sample
        assert_array_equal(subject.answer(X)[-rows - 1 :], found)
    elif name == "RandomConvolutions":  # as does this, to which zeros are a constant channel
        expected = subject.fit(X[-rows:], None).answer(X[-rows:])
        assert expected.any()
        assert_array_equal(subject.answer(X)[-rows:], expected)
    else:
        assert np.isfinite(found).all()
        assert (found[1:] != found[0]).any()
