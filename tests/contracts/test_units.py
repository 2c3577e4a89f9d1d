"""Units, limits and precision under default settings."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.sparse.linalg import aslinearoperator

import elmcore
from elmcore import ELMRegressor, OneClassELM, OSELMRegressor, RandomConvolutions, solvers
from elmcore.vision import LocalReceptiveFields
from support import REGRESSORS, TRANSFORMERS, brief, seeded, small


@pytest.mark.parametrize("kind", REGRESSORS)
def test_counts_are_never_negative_and_shares_never_above_one(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1600, 3))
    y = np.c_[rng.poisson(np.exp(X[:, 0] - 2)), (X[:, 1] + rng.normal(size=1600)).clip(0, 1)]
    model = brief(kind).fit(X[:600], y[:600])
    for each in (model, elmcore.freeze(model)):
        low, high = each.predict_interval(X[600:])
        assert (low <= each.predict(X[600:])).all()
        assert low.min() == 0
        assert high[:, 1].max() == 1 < high[:, 0].max()
        assert (((low <= y[600:]) & (y[600:] <= high)).mean(axis=0) > 0.86).all()


def test_a_stream_that_passes_a_limit_loses_it():
    X = np.random.default_rng(0).normal(size=(2500, 2))
    model = small(OSELMRegressor, forgetting=0.99).fit(X[:1500], X[:1500, 0].clip(0))
    assert model.predict_interval(X)[0].min() == 0
    assert model.partial_fit(X[1500:], X[1500:, 0]).score(X, X[:, 0]) > 0.95
    assert elmcore.freeze(model).predict_interval(X)[0].min() < -2


@pytest.mark.parametrize("others", [1e-6, 1, 1e6])
@pytest.mark.parametrize(("usual", "odd"), [(0, 5), (0, 1e-3), (230, 231)])
def test_a_detector_notices_any_change_of_a_constant_column(usual, odd, others):
    X = np.c_[np.random.default_rng(0).normal(3, 0.2, (900, 2)) * others, np.full(900, usual)]
    model, new = OneClassELM(100, random_state=0).fit(X[:500]), X[500:].copy()
    assert np.mean(model.predict(new) < 0) < 0.1
    new[:, 2] = odd
    assert (model.predict(new) < 0).all()
    assert (elmcore.freeze(model).predict(new) < 0).all()
    # Once it has learned such rows, they are normal.
    assert np.mean(model.partial_fit(new[:300]).predict(new[300:]) < 0) < 0.15


def test_a_detector_expects_new_columns_where_rows_often_bring_one():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(600, 2)), np.eye(1000)[rng.integers(1000, size=600)]]
    assert np.mean(OneClassELM(100, random_state=0).fit(X[:300]).predict(X[300:]) < 0) < 0.15


@pytest.mark.parametrize("kind", [*TRANSFORMERS, RandomConvolutions, LocalReceptiveFields])
def test_a_lone_spike_does_not_set_a_transformers_scale(kind):
    X = np.random.default_rng(0).normal(size=(300, 12))
    spiked = X.copy()
    spiked[17, 0] = 1e9
    moved = X + np.eye(12)[0]
    clean, found = (
        np.std(model.transform(moved) - model.transform(X))
        for model in (small(kind).fit(X), small(kind).fit(spiked))
    )
    assert_allclose(found, clean, rtol=0.3)


@pytest.mark.parametrize("form", [sp.csc_array, aslinearoperator])
@pytest.mark.parametrize("twice", [False, True], ids=["full rank", "the column twice"])
@pytest.mark.parametrize("unit", [1.7e9, 1e-9])
def test_a_large_sparse_system_beside_a_column_in_other_units(unit, twice, form):
    rng, rows, cols = np.random.default_rng(0), 8000, 1700
    odd = unit * (1 + 3.5e-8 * np.arange(rows))[:, None] * [1, 2 * twice]
    A = sp.hstack([sp.csc_array(odd), sp.random(rows, cols, 0.004, random_state=0)]).tocsc()
    # Of least norm, since the first two are in proportion to their columns.
    truth = np.r_[np.array([1, 2 * twice]) / unit, rng.normal(size=cols)]
    x = solvers.ridge(form(A), A @ truth, 0)
    assert_allclose(x, truth, rtol=1e-4, atol=1e-6)
    assert_allclose(A @ x, A @ truth, atol=1e-7)


def test_the_solver_and_the_loss_are_those_that_ran():
    X = np.random.default_rng(0).normal(size=(5000, 4)).astype("f4")
    fixed = {"n_hidden": 1000, "activation": "tanh", "gain": 1, "alpha": 1, "scaling": "range"}
    auto, rounded, exact = (
        seeded(ELMRegressor, solver=solver, **fixed).fit(X, X[:, 0] ** 2)
        for solver in ("auto", "rounded", "exact")
    )
    assert (auto.solver_, rounded.solver_, exact.solver_) == ("rounded", "rounded", "exact")
    assert (auto.predict(X) == rounded.predict(X)).all()
    assert auto.loss_ == "squared"
    assert auto.fit(X[:500], X[:500, 0]).solver_ == "exact"
