"""Files of earlier releases keep opening. Never regenerate a file in saved/; add one."""

import copy
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import elmcore
from elmcore import vision
from elmcore._model.chain import Chain
from support import ESTIMATORS, ROOT, output, problem, small

pytestmark = pytest.mark.each_isa


def load(name):
    return pickle.loads((ROOT / "tests" / "saved" / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize(
    "path",
    sorted(ROOT.glob("tests/saved/v[0-9]*/*.elm")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_model_files(path):
    with np.load(path.with_name("answers.npz")) as arrays:
        answers = dict(arrays)
    X, expected = pd.DataFrame(answers["X"], columns=list("abc")), answers[path.stem]
    predictor, model = elmcore.Predictor.load(path), elmcore.load(path)
    assert type(model).__name__ == path.stem
    assert predictor.feature_names == tuple(X)
    assert_allclose(predictor.scores(X), expected, atol=1e-4)
    if isinstance(model, elmcore.Predictor):
        return
    assert_allclose(output(model, X), expected, atol=1e-4)
    if f"{path.stem} std" in answers:
        assert_allclose(
            model.predict(X, return_std=True)[1], answers[f"{path.stem} std"], rtol=1e-4
        )
    if f"{path.stem} odds" in answers:
        for twin in (model, predictor):
            assert_allclose(twin.predict_proba(X), answers[f"{path.stem} odds"], atol=1e-4)
    y = answers.get(f"{path.stem} y", answers["values" if predictor.classes is None else "labels"])
    if predictor.classes is not None:
        assert list(predictor.predict(X)) == list(model.predict(X))
        assert set(model.classes_) == set(y)
    if hasattr(model, "partial_fit"):
        later = output(model.partial_fit(X[:9], y[:9]), X)
        assert_allclose(later, answers[f"{path.stem} after"], atol=1e-3)
    assert output(model.fit(X, y), X).shape == expected.shape


# The pickle holds a Pipeline, and scikit-learn warns of its own objects from another release.
@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator Pipeline")
@pytest.mark.parametrize(
    "kind",
    [kind for kind in vision._ESTIMATORS if kind is not vision.ImageClassifier],  # see images-v7
    ids=lambda kind: kind.__name__,
)
def test_vision_models(kind):
    folder = ROOT / "tests" / "saved" / "vision-v3"
    with np.load(folder / "answers.npz") as answers:
        X, expected = answers[f"{kind.__name__} X"], answers[kind.__name__]
    for model in (elmcore.load(folder / f"{kind.__name__}.elm"), load("v3-vision")[kind.__name__]):
        assert type(model) is kind
        assert not model.__getstate__()["others"]
        found = model.detect(X).scores[:1] if kind is vision.Detector else output(model, X)
        assert_allclose(found, expected, atol=1e-3)


def test_a_save_waits_for_a_reader_of_the_old_file(path):
    """Only Windows makes it wait."""
    path.write_bytes(b"old")
    with path.open("rb") as reader:
        threading.Timer(0.1, reader.close).start()
        elmcore.save(load("v1-predictor"), path)
    assert elmcore.Predictor.load(path).n_features == 3


def test_a_pickled_predictor():
    with np.load(ROOT / "tests/saved/v1/answers.npz") as answers:
        assert_allclose(load("v1-predictor").scores(answers["X"]), answers["Predictor"], atol=1e-9)


def test_every_estimator_has_a_saved_file():
    kept = {path.stem for path in ROOT.glob("tests/saved/v*/*.elm")}
    assert kept >= {kind.__name__ for kind in ESTIMATORS}


@pytest.mark.parametrize(
    ("name", "count"), [("v1", 6), ("v1-sdae-dpelm", 5), ("v2", 4), ("v3", 6), ("v4", 6)]
)
def test_pickles(name, count):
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


def test_an_early_regressor_says_that_it_has_no_deviation():
    model = elmcore.load(ROOT / "tests/saved/v1/ELMRegressor.elm")
    with pytest.raises(ValueError, match="from an early release"):
        model.predict(pd.DataFrame(np.eye(3), columns=list("abc")), return_std=True)


def test_saved_online_state_goes_on():
    X, y, solver, solution, models = load("v1-online")
    assert_allclose(solver.update(X, y).x, solution, atol=1e-9)
    assert len(models) == 6
    for model, expected in models:
        assert_allclose(output(model.partial_fit(X, y), X), expected, atol=1e-4)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_the_state_is_declared_and_names_no_private_module(kind):
    X, y = problem(kind())
    model = small(kind).fit(X, y)
    for each in (
        model,
        copy.copy(model).partial_fit(X, y) if hasattr(model, "partial_fit") else model,
    ):
        assert not each.__getstate__()["others"]
        assert b"elmcore." not in pickle.dumps(each)
    model.note = "the user's own"
    assert pickle.loads(pickle.dumps(model)).note == model.note
    with pytest.raises(ValueError, match="newer elmcore"):
        kind().__setstate__({**model.__getstate__(), "state_version": 99})


def test_an_old_pickle_gets_the_defaults_of_newer_parameters():
    model = next(model for model, _ in load("v1")[2] if type(model) is elmcore.HELMClassifier)
    assert vars(model).keys() >= elmcore.HELMClassifier().get_params().keys()


def test_newer_and_damaged_state_is_refused():
    state = small(ESTIMATORS[0]).fit(*problem(ESTIMATORS[0]()))._chain.__getstate__()
    with pytest.raises(ValueError, match="newer elmcore"):
        Chain.__new__(Chain).__setstate__({**state, "version": 99})
    with pytest.raises(ValueError, match="wrong shape"):
        Chain.__new__(Chain).__setstate__({**state, "steps": state["steps"][::-1]})


@pytest.mark.parametrize("name", ["ELMClassifier", "ELMRegressor", "OSELMRegressor"])
def test_models_of_raw_tables(name):
    folder = ROOT / "tests" / "saved" / "tables-v5"
    X = pd.read_csv(folder / "rows.csv")
    answers = {key: X.pop(key) for key in [*X.filter(like="ELM"), "y"]}
    assert_allclose(
        elmcore.Predictor.load(folder / f"{name}.elm").scores(X), answers[name], atol=1e-3
    )
    for model in elmcore.load(folder / f"{name}.elm"), load("v5-tables")[name]:
        assert_allclose(output(model, X), answers[name], atol=1e-3)
        assert model.feature_importances_.sum() == pytest.approx(1)
        if hasattr(model, "partial_fit"):
            # That release gave a text a place at its first row, and not its second.
            twice = X.loc[X.index.repeat(2)]
            model.partial_fit(twice, np.zeros(len(twice)), sample_weight=np.zeros(len(twice)))
            later = model.partial_fit(X, answers["y"]).predict(X)
            assert_allclose(later, answers[f"{name} after"], atol=1e-3)


@pytest.mark.parametrize("name", ["series", "outliers", "intervals", "stream", "learned in C"])
def test_models_of_sensors(name):
    folder = ROOT / "tests" / "saved" / "sensors-v5"
    with np.load(folder / "answers.npz") as arrays:
        X, y, answers = arrays["X"], arrays["y"], dict(arrays)
    predictor = elmcore.Predictor.load(folder / f"{name}.elm")
    assert_allclose(predictor.scores(X), answers[name], atol=1e-6)
    for model in elmcore.load(folder / f"{name}.elm"), load("v5-sensors")[name]:
        assert_allclose(output(model, X), answers[name], atol=1e-6)
        for each in (model, predictor) if f"{name} ends" in answers else ():
            assert_allclose(each.predict_interval(X), answers[f"{name} ends"], atol=1e-6)
        if hasattr(model, "partial_fit"):
            assert_allclose(output(model.partial_fit(X, y), X), answers[f"{name} after"], atol=1e-6)


@pytest.mark.parametrize("name", ["trend", "resumable", "stream", "stream with rows", "outliers"])
def test_models_with_linear_nodes_and_without_rows(name):
    folder = ROOT / "tests" / "saved" / "tables-v6"
    X = pd.read_csv(folder / "rows.csv")
    y = X.pop("y")
    with np.load(folder / "answers.npz") as arrays:
        answers = dict(arrays)
    predictor = elmcore.Predictor.load(folder / f"{name}.elm")
    assert_allclose(predictor.scores(X), answers[name], atol=1e-6)
    for model in elmcore.load(folder / f"{name}.elm"), load("v6")[name]:
        assert_allclose(output(model, X), answers[name], atol=1e-6)
        for each in (model, predictor) if f"{name} ends" in answers else ():
            assert_allclose(each.predict_interval(X), answers[f"{name} ends"], atol=1e-6)
        if f"{name} after" in answers:
            assert_allclose(output(model.partial_fit(X, y), X), answers[f"{name} after"], atol=1e-5)


@pytest.mark.parametrize("name", ["spelled", "stream", "warm-up", "outliers"])
def test_models_with_formats_and_running_means(name):
    folder = ROOT / "tests" / "saved" / "tables-v7"
    X = pd.read_csv(folder / "rows.csv")
    y, new = X.pop("y"), X.assign(shop=X["shop"].str.upper())
    with np.load(folder / "answers.npz") as arrays:
        answers = dict(arrays)
    predictor = elmcore.Predictor.load(folder / f"{name}.elm")
    assert_allclose(predictor.scores(new), answers[name], atol=1e-4)
    for model in elmcore.load(folder / f"{name}.elm"), load("v7")[name]:
        assert_allclose(output(model, new), answers[name], atol=1e-4)
        if f"{name} after" in answers:
            model.partial_fit(X[:30], y[:30] if name == "stream" else y[:30] > 0.5)
            assert_allclose(output(model, new), answers[f"{name} after"], atol=1e-3)
