"""Pickles of earlier releases keep opening. Never regenerate a file in saved/; add one."""

import pickle

import pytest
from numpy.testing import assert_allclose

from elmcore._chain import Chain
from support import ESTIMATORS, ROOT, output, problem, small


def test_pickle_version_1():
    X, y_by_kind, models = pickle.loads((ROOT / "tests" / "saved" / "v1.pickle").read_bytes())
    assert len(models) == 6
    for model, answers in models:
        for method, expected in answers.items():
            assert_allclose(getattr(model, method)(X), expected, atol=1e-4)
        assert output(model.fit(X, y_by_kind[type(model).__name__]), X).shape[0] == len(X)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_pickle_does_not_name_the_instruction_set(kind):
    assert b"_core_" not in pickle.dumps(small(kind).fit(*problem(kind())))


def test_newer_and_damaged_state_is_refused():
    state = small(ESTIMATORS[0]).fit(*problem(ESTIMATORS[0]()))._chain.__getstate__()
    with pytest.raises(ValueError, match="newer elmcore"):
        Chain.__new__(Chain).__setstate__({**state, "version": 99})
    with pytest.raises(ValueError, match="do not fit each other"):
        Chain.__new__(Chain).__setstate__({**state, "layers": state["layers"][::-1]})
