import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import elmcore
from elmcore import ELMClassifier, ELMRegressor
from elmcore.plots import (
    AccuracySurfaceDisplay,
    FeatureImportanceDisplay,
    FilterDisplay,
    LossCurveDisplay,
    RidgePathDisplay,
)
from support import ESTIMATORS, last_hidden_layer, problem, run_python, small

pyplot.switch_backend("agg")


@pytest.fixture(autouse=True)
def drawn_and_closed():
    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    pyplot.close("all")


def test_the_surface_holds_cross_validated_scores():
    X, y = problem(ELMClassifier())
    fixed = {"activation": "tanh", "gain": 1, "scaling": "range"}
    pipeline = make_pipeline(StandardScaler(), small(ELMClassifier, **fixed))
    display = AccuracySurfaceDisplay.from_estimator(
        pipeline, X, y, C=[100, 0.001, 1], n_hidden=[30, 2]
    )
    expected = cross_val_score(small(ELMClassifier, n_hidden=2, alpha=0.01, **fixed), X, y, cv=3)
    assert display.scores.shape == (3, 2)
    assert display.scores[0, 1] == pytest.approx(expected.mean())
    assert display.ax_.get_zlabel() == "Accuracy"
    flat = display.plot(pyplot.subplots()[1], cmap="gray")
    assert_array_equal(flat.surface_.get_array(), display.scores[[1, 2, 0], ::-1])


@pytest.mark.parametrize(
    "kind", [elmcore.HELMRegressor, elmcore.MLELMRegressor, elmcore.DPELMRegressor]
)
def test_a_surface_of_a_model_that_tunes_itself(kind):
    display = AccuracySurfaceDisplay.from_estimator(
        small(kind), *problem(kind()), C=[1e-9, 100], n_hidden=[20, 40]
    )
    assert display.score_name == "R²"
    assert (display.scores[1] > display.scores[0] + 0.1).all()


@pytest.mark.parametrize("kind", [ELMClassifier, ELMRegressor])
def test_the_path_of_a_readout(kind):
    X, y = problem(kind())
    model = small(kind).fit(X, y)
    display = RidgePathDisplay.from_estimator(model, X, y, alphas=[10, 0, 0.1])
    targets = y if kind is ELMRegressor else 2 * np.eye(3)[y] - 1
    errors = [
        -RidgeCV([alpha]).fit(last_hidden_layer(model, X), targets).best_score_
        for alpha in (0.1, 10)
    ]
    assert_allclose(display.line_.get_xydata(), np.c_[[0.1, 10], errors])
    assert RidgePathDisplay.from_estimator(model, X, y).chosen == model.alpha_


def test_the_path_of_the_solver():
    path = elmcore.solvers.ridge_path(*problem(ELMRegressor()), [1, 1e3, 1e6])
    ax = pyplot.subplots()[1]
    assert RidgePathDisplay.from_path(path, ax=ax, color="red").ax_ is ax
    assert_array_equal(ax.lines[0].get_ydata(), path.loo_mse)
    assert ax.lines[1].get_xdata()[0] == path.alphas[path.best]


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_filters_of_every_model(kind):
    X, y = load_digits(return_X_y=True)
    display = FilterDisplay.from_estimator(small(kind).fit(X[:99], y[:99]), n_filters=5)
    first = display.filters[0]
    assert first.shape == (8, 8)
    assert_allclose(display.image_.get_array()[:8, :8], 0.5 + first / np.abs(first).max() / 2)


def test_filters_in_colour():
    model = small(elmcore.ELMAutoencoder, n_hidden=3).fit(np.random.default_rng(0).random((50, 24)))
    display = FilterDisplay.from_estimator(model, image_shape=(2, 4, 3))
    assert_array_equal(display.filters.reshape(3, 24), model.components_)
    assert display.image_.get_array().shape == (5, 9, 3)
    with pytest.raises(ValueError, match="image_shape must be"):
        FilterDisplay.from_estimator(model)


def test_loss_curves():
    X, y = problem(ELMRegressor())
    model = small(elmcore.SDAEDPELMRegressor, layers=(8, 4), early_stopping=True).fit(X, y)
    lines = {
        line.get_label(): list(line.get_ydata())
        for line in LossCurveDisplay.from_estimator(model).lines_
    }
    assert len(lines) == 4
    assert lines["Layer 2"] == model.sdae_.loss_curves_[1]
    assert lines["Layer 1, held out"] == model.sdae_.validation_curves_[0]
    grown = ELMRegressor(max_hidden=400).fit(X, y)
    assert (
        dict(LossCurveDisplay.from_estimator(grown).lines_[0].get_xydata()) == grown.growth_curve_
    )


def test_models_that_have_nothing_to_show():
    X, y = problem(ELMRegressor())
    with pytest.raises(NotFittedError):
        FilterDisplay.from_estimator(ELMRegressor())
    with pytest.raises(TypeError, match="one of elmcore's own"):
        LossCurveDisplay.from_estimator(RidgeCV())
    with pytest.raises(ValueError, match="no loss curve"):
        LossCurveDisplay.from_estimator(small(ELMRegressor).fit(X, y))
    with pytest.raises(TypeError, match="needs alpha and n_hidden"):
        AccuracySurfaceDisplay.from_estimator(elmcore.KernelELMRegressor(), X, y)
    with pytest.raises(TypeError, match="needs a ridge readout"):
        RidgePathDisplay.from_estimator(elmcore.KernelELMRegressor().fit(X, y), X, y)


def test_without_the_extra():
    with pytest.raises(AssertionError, match=r"extra \[plot\]"):
        run_python("import sys; sys.modules['matplotlib'] = None; import elmcore.plots")


def test_feature_importances():
    X = problem(elmcore.ELMRegressor())[0]
    model = small(elmcore.ELMRegressor).fit(
        pd.DataFrame(X, columns=["a", "$b_$", "c", "d", "e"]), 3 * X[:, 1] + X[:, 0]
    )
    display = FeatureImportanceDisplay.from_estimator(model, max_features=2)
    display.figure_.canvas.draw()
    assert [label.get_text() for label in display.ax_.get_yticklabels()] == ["$b_$", "a"]
    assert [bar.get_width() for bar in display.bars_] == model.feature_importances_[[1, 0]].tolist()
