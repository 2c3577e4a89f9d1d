"""Whatever is done to a model, it is the one that its last fit and later chunks give."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import elmcore
from models import assert_close
from subjects import for_each, is_estimator, new

LESSONS = st.tuples(
    st.sampled_from(["fit", "partial_fit", "partial_fit"]),
    st.integers(1, 50),  # rows
    st.integers(0, 3),  # the seed, which also shifts the labels
    st.sampled_from(["u1", "f4", "f8"]),
)
OTHERS = st.sampled_from(["save", "pickle", "copy", "predict", "freeze", "bad fit", "bad chunk"])


def learn(subject, method, rows, seed, dtype):
    streams = method == "partial_fit" and subject.lessons
    X, y = subject.problem(rows if streams else rows + 20, seed)
    if method == "fit":
        subject.fit(X.astype(dtype), y + seed)
    else:
        subject.model.partial_fit(X.astype(dtype), y + seed)
    subject.lessons = [*subject.lessons * (method != "fit"), (method, rows, seed, dtype)]


def pupil(name):
    subject = new(name).settle().set(n_warmup=45, forgetting=0.99, max_iter=3, resumable=True)
    subject.lessons = []
    return subject


@for_each(is_estimator)
@settings(max_examples=12)
@given(first=LESSONS, steps=st.lists(LESSONS | OTHERS | OTHERS, min_size=3, max_size=9))
def test_any_sequence(name, tmp_path_factory, first, steps):
    subject, path = pupil(name), tmp_path_factory.getbasetemp() / "sequence.elm"
    online = hasattr(subject.model, "partial_fit")
    X, y = subject.problem(9, 7)
    left_behind = []
    for step in first, *steps:
        model = subject.model
        match step:
            case "save":
                elmcore.save(model, path, keep_rows=True)
                subject.model = elmcore.load(path)
            case "pickle":
                subject.model = pickle.loads(pickle.dumps(model))
            case "copy":
                left_behind.append((copy.copy(subject), subject.answer(X)))
                subject.model = copy.copy(model)
            case "predict":
                assert np.isfinite(subject.answer(X)).all()
            case "freeze" if subject.takes_rows:
                assert_close(elmcore.freeze(model).scores(X), subject.answer(X), "f4")
            case "bad fit" | "bad chunk":
                attempt = model.partial_fit if online and step == "bad chunk" else subject.fit
                with pytest.raises(ValueError, match="infinity"):
                    attempt(np.concatenate([X[1:], np.inf + X[:1]]), y + 9)
            case (method, *lesson):
                learn(subject, method if online else "fit", *lesson)
    twin = pupil(name)
    for lesson in subject.lessons:
        learn(twin, *lesson)
    assert_array_equal(subject.answer(X), twin.answer(X), strict=True)
    for original, answer in left_behind:
        assert_array_equal(original.answer(X), answer)
