"""Pickles of earlier releases keep opening. Never regenerate a file in saved/; add one."""

import pickle

import pytest
from numpy.testing import assert_allclose

from elmcore._chain import Chain
from support import ESTIMATORS, ROOT, output, problem, small


def load(name):
    return pickle.loads((ROOT / "tests" / "saved" / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize(("name", "count"), [("v1", 6), ("v1-sdae-dpelm", 5)])
def test_pickle_version_1(name, count):
    X, y_by_kind, models = load(name)
    assert len(models) == count
    for model, answers in models:
        for method, expected in answers.items():
            assert_allclose(getattr(model, method)(X), expected, atol=1e-4)
        assert output(model.fit(X, y_by_kind[type(model).__name__]), X).shape[0] == len(X)


def test_a_saved_sdae_decodes_and_trains_on():
    X, _, (*_, (sdae, answers)) = load("v1-sdae-dpelm")
    assert sdae.inverse_transform(answers["transform"]).shape == X.shape
    curves = sdae.loss_curves_
    assert [curve[:-1] for curve in sdae.partial_fit(X).loss_curves_] == curves
    assert 0 < abs(sdae.transform(X) - answers["transform"]).max() < 0.02


def test_an_early_helm_says_that_it_cannot_go_on():
    X, y_by_kind, models = load("v1")
    model = next(model for model, _ in models if type(model).__name__ == "HELMClassifier")
    with pytest.raises(ValueError, match="by an early release"):
        model.partial_fit(X, y_by_kind["HELMClassifier"])


def test_saved_online_state_goes_on():
    X, y, solver, solution, models = load("v1-online")
    assert_allclose(solver.update(X, y).x, solution, atol=1e-9)
    assert len(models) == 6
    for model, expected in models:
        assert_allclose(output(model.partial_fit(X, y), X), expected, atol=1e-4)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_pickle_does_not_name_the_instruction_set(kind):
    assert b"_core_" not in pickle.dumps(small(kind).fit(*problem(kind())))


def test_newer_and_damaged_state_is_refused():
    state = small(ESTIMATORS[0]).fit(*problem(ESTIMATORS[0]()))._chain.__getstate__()
    with pytest.raises(ValueError, match="newer elmcore"):
        Chain.__new__(Chain).__setstate__({**state, "version": 99})
    with pytest.raises(ValueError, match="do not fit each other"):
        Chain.__new__(Chain).__setstate__({**state, "layers": state["layers"][::-1]})
