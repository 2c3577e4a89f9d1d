"""elmcore.linear_model, against scikit-learn's classes of the same names."""

import inspect
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model as peers
from sklearn import model_selection
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import elmcore
from elmcore import linear_model
from elmcore._saving.splitters import SPLITTERS
from elmcore.linear_model import ElasticNet, ElasticNetCV, Lasso, LassoCV, Ridge, RidgeCV
from support import ROOT

NAMES = linear_model.__all__
FORMS = [np.ascontiguousarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix]
TIGHT = {"tol": 1e-12, "max_iter": 10**6}
each_model = pytest.mark.parametrize("name", NAMES)


def problem(rows=40, cols=6, targets=(), offset=0.0):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(rows, cols)) + 0.5) * (rng.random((rows, cols)) < 0.7)
    y = X[:, :3] @ rng.normal(3, size=(min(cols, 3), *targets)) + rng.normal(
        7, size=(rows, *targets)
    )
    return X + offset, y


def suited(name, **options):
    return problem(targets=(2,) * (name == "MultiTaskLasso"), **options)


def fitted_attributes(model):
    return {key: value for key, value in vars(model).items() if key[-1] == "_"}


def assert_same_fit(name, params, X, y, weights, form=np.asarray):
    ours = getattr(linear_model, name)(**params).fit(form(X), y, weights)
    theirs = getattr(peers, name)(**params).fit(X, y, weights)
    for key, expected in fitted_attributes(theirs).items():
        if key not in ("solver_", "eps_", "n_iter_"):
            assert np.shape(getattr(ours, key)) == np.shape(expected), key
            assert_allclose(getattr(ours, key), expected, rtol=1e-5, atol=1e-5, err_msg=key)
    assert_allclose(ours.predict(form(X)), theirs.predict(X), atol=1e-4, strict=True)


@each_model
def test_scikit_learns_checks(name):
    model = getattr(linear_model, name)(**{"alphas": 5} if name.endswith(("oCV", "tCV")) else {})
    results = estimator_checks.check_estimator(model, on_skip=None)
    assert len(results) > 40
    estimator_checks.check_dataframe_column_names_consistency(name, model)
    assert sum(each.__module__.startswith("elmcore") for each in type(model).__mro__[1:]) <= 3


@each_model
def test_the_parameters_are_scikit_learns(name):
    def parameters(home):
        every = inspect.signature(getattr(home, name)).parameters.values()
        return [(each.name, each.kind, each.default) for each in every]

    assert parameters(linear_model) == parameters(peers)


@each_model
@settings(max_examples=14)
@given(
    shape=st.sampled_from([(30, 1), (60, 9), (24, 60), (200, 40)]),
    form=st.sampled_from(FORMS),
    offset=st.sampled_from([0, 0, 100]),
    on=st.sets(st.sampled_from(["intercept", "weights", "positive", "targets"]), min_size=1),
)
def test_the_answer_is_scikit_learns(name, shape, form, offset, on):
    several = name == "MultiTaskLasso" or ("targets" in on and name[-3:] not in ("oCV", "tCV"))
    X, y = problem(*shape, (3,) * several, offset * ("intercept" in on))
    wanted = {"alpha": 0.2, "fit_intercept": "intercept" in on, **TIGHT}
    wanted["positive"] = "positive" in on and name != "Ridge"
    if name != "RidgeCV":
        wanted |= {"alphas": 6, "eps": 0.02, "cv": 3}
    if name == "ElasticNetCV":
        wanted["l1_ratio"] = [0.3, 0.9]
    params = {key: wanted[key] for key in wanted.keys() & getattr(peers, name)().get_params()}
    weights = 0.5 + np.arange(len(y)) % 4 if "weights" in on else None
    assert_same_fit(name, params, X, y, weights, form)


@pytest.mark.parametrize(
    ("name", "params", "targets"),
    [
        ("Ridge", {"alpha": np.array([0.1, 30, 0.1])}, (3,)),
        ("Ridge", {"positive": True, "tol": 1e-12}, ()),
        ("Ridge", {}, (1,)),
        ("Lasso", TIGHT, (1,)),
        ("RidgeCV", {"store_cv_results": True, "alpha_per_target": True}, (3,)),
        ("RidgeCV", {"store_cv_results": True, "scoring": "neg_mean_absolute_error"}, ()),
        ("RidgeCV", {"scoring": "r2", "alpha_per_target": True}, (3,)),
        ("RidgeCV", {"cv": 3}, (2,)),
        ("ElasticNetCV", {"l1_ratio": [0, 1], "alphas": [0.1, 3, 0.01], **TIGHT}, ()),
        ("LassoCV", {"cv": model_selection.TimeSeriesSplit(3), "alphas": 9, **TIGHT}, ()),
        ("LassoCV", {"cv": [([0, 0, *range(25)], [30, 31, 31])] * 2, "alphas": 4, **TIGHT}, ()),
    ],
)
def test_further_options(name, params, targets):
    X, y = problem(targets=targets)
    assert_same_fit(name, params, X, y, np.linspace(1, 3, len(y)))


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet", "MultiTaskLasso"])
@pytest.mark.parametrize("shape", [(300, 150), (40, 300)])
def test_the_default_tolerance_is_no_looser(name, shape):
    X, y = problem(*shape, (2,) * (name == "MultiTaskLasso"))
    ours, theirs = (getattr(home, name)(0.05).fit(X, y) for home in (linear_model, peers))
    best = getattr(peers, name)(0.05, **TIGHT).fit(X, y).coef_
    assert abs(ours.coef_ - best).max() <= abs(theirs.coef_ - best).max()
    assert ours.dual_gap_ <= 1e-4 * y.var(axis=0).sum()


def test_path():
    X, y = problem()
    for ours, theirs in zip(
        ElasticNet.path(X, y, alphas=7, **TIGHT),
        peers.enet_path(X, y, alphas=7, **TIGHT),
        strict=True,
    ):
        assert_allclose(ours, theirs, atol=1e-7)


def test_a_warm_start_and_too_few_iterations():
    X, y = problem(30, 80)
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        model = Lasso(0.01, max_iter=1, warm_start=True).fit(X, y)
    cold = model.set_params(max_iter=1000).fit(X, y).n_iter_
    assert model.fit(X, y).n_iter_ <= 1 < cold


def test_groups_are_routed_to_the_splitter():
    (X, y), groups = problem(), np.arange(40) % 4
    folds = [*model_selection.GroupKFold(2).split(X, y, groups)]
    for kind in LassoCV, RidgeCV:
        model = kind(cv=model_selection.GroupKFold(2))
        with pytest.raises(ValueError, match="enable_metadata_routing"):
            model.fit(X, y, groups=groups)
        with sklearn.config_context(enable_metadata_routing=True):
            model.fit(X, y, groups=groups)
        assert_array_equal(model.coef_, kind(cv=folds).fit(X, y).coef_)


@each_model
def test_it_saves_freezes_and_exports_far_from_zero(name, path):
    X, y = suited(name, offset=1e3)
    X, frame = X.astype("f4").astype("f8"), lambda rows: pd.DataFrame(rows, columns=[*"abcdef"])
    alone = getattr(linear_model, name)().fit(frame(X), y)
    for model in alone, make_pipeline(StandardScaler(), sklearn.clone(alone)).fit(frame(X), y):
        expected = model.predict(frame(X))
        elmcore.save(model, path)
        for twin in elmcore.load(path), pickle.loads(pickle.dumps(model)):
            assert_array_equal(twin.predict(frame(X)), expected)
        assert_allclose(elmcore.Predictor.load(path).predict(X), expected, atol=1e-9, strict=True)
        graph = elmcore.to_onnx(model, dtype="f4").SerializeToString()
        found = onnxruntime.InferenceSession(graph).run(None, {"X": X.astype("f4")})[0]
        assert_allclose(found.reshape(y.shape), expected, atol=5e-4)


@pytest.mark.parametrize("name", SPLITTERS)
def test_a_splitter_is_saved(name, path):
    given = {"PredefinedSplit": [[0, 1, 1]], "LeaveOneOut": [], "LeaveOneGroupOut": []}
    kind = SPLITTERS[name]
    splitter = kind(n_splits=3) if name == "RepeatedKFold" else kind(*given.get(name, [3]))
    elmcore.save(RidgeCV().fit(*problem()).set_params(cv=splitter), path)
    assert repr(elmcore.load(path).cv) == repr(splitter)


@each_model
def test_files_of_format_7(name):
    model = elmcore.load(ROOT / "tests" / "saved" / "linear-v7" / f"{name}.elm")
    with np.load(ROOT / "tests" / "saved" / "linear-v7" / "answers.npz") as answers:
        for twin in model, elmcore.freeze(model):
            assert_allclose(twin.predict(answers["X"]), answers[name], atol=1e-9)
    assert type(model) is getattr(linear_model, name)
    assert not model.__getstate__()["others"]


def test_edited_coefficients_count():
    X, y = problem()
    model = Lasso(0.1).fit(X, y)
    model.coef_[:] = np.arange(6)
    model.intercept_ = 2
    for twin in model, elmcore.freeze(model):
        assert_allclose(twin.predict(X), X @ np.arange(6) + 2)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Ridge(-1), "alpha"),
        (Ridge([1, 2]), "2 penalties, but y has 1"),
        (Ridge(solver="qr"), "solver"),
        (RidgeCV([]), "alphas"),
        (RidgeCV(cv=3, alpha_per_target=True), "incompatible"),
        (ElasticNet(l1_ratio=2), "l1_ratio"),
        (Lasso(selection="best"), "selection"),
        (Lasso(precompute=np.eye(6)), "not that of X"),
        (Lasso(fit_intercept="yes"), "fit_intercept"),
        (LassoCV(alphas=[1, -1]), "alphas"),
        (LassoCV(cv=[([0, 1], [99])]), "cv must give row numbers"),
        (ElasticNetCV(l1_ratio=0), "no automatic grid"),
        (linear_model.MultiTaskLasso(), "mono-task"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(*problem())
    assert not fitted_attributes(model)


@each_model
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_bad_numbers_are_named_and_change_nothing(name, form):
    X, y = suited(name)
    model = getattr(linear_model, name)().fit(form(X), y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="X contains NaN at row 3, column 1"):
        model.fit(form(np.where(np.arange(240).reshape(40, 6) == 19, np.nan, X)), y)
    with pytest.raises(ValueError, match="y contains infinity at row 0"):
        model.fit(form(X), y + np.inf)
    assert pickle.dumps(model) == before
