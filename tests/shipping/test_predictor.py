import copy
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import threadpoolctl
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import elmcore
from elmcore import ELMClassifier, ELMRegressor, Predictor, freeze
from elmcore import _elmcore as core
from elmcore._model.program import Interface, Program
from elmcore._saving.lowering import program_of
from models import NAMES, assert_close, fitted
from support import LAYOUTS, output, problem, run_python, small

pytestmark = pytest.mark.each_isa


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", NAMES)
def test_it_answers_as_the_model_does(name, dtype):
    model, X = fitted(name, dtype)
    predictor, expected = freeze(model), output(model, X)
    scores = predictor.scores(X)
    assert (scores.shape, scores.dtype) == (expected.shape, expected.dtype)
    assert_close(scores, expected, dtype, model=model)
    assert_array_equal([predictor.scores(row) for row in X], scores)
    assert predictor.scores(X[:0]).shape == (0, *scores.shape[1:])
    if hasattr(model, "predict_proba"):
        assert_array_equal(predictor.predict(X), model.predict(X))
        assert [predictor.predict(row) for row in X] == list(model.predict(X))
        assert_close(
            predictor.predict_proba(X), model.predict_proba(X), dtype, magnified=3, model=model
        )
    for twin in (pickle.loads(pickle.dumps(predictor)), copy.deepcopy(predictor)):
        assert_close(twin.scores(X), scores, dtype, model=model)


def predictor_of(program):
    predictor = Predictor.__new__(Predictor)
    predictor.__setstate__(program.writer().as_bytes())
    return predictor


def network(layers, dtype):
    steps = [("dense tanh", {"weights": weights, "bias": bias}) for weights, bias in layers]
    return predictor_of(
        Program(steps, np.dtype(dtype), 0, Interface("transform", False, None, None))
    )


@given(
    st.lists(st.integers(1, 70) | st.integers(1, 1100), min_size=2, max_size=4),
    st.integers(1, 30) | st.integers(1, 420),
    st.sampled_from(["f4", "f8"]),
)
def test_kernels_of_any_shape(widths, rows, dtype):
    rng = np.random.default_rng(0)
    layers = [(rng.normal(size=(a, b)) / a**0.5, rng.normal(size=b)) for a, b in pairwise(widths)]
    X = expected = rng.normal(size=(rows, widths[0]))
    for weights, bias in layers:
        expected = np.tanh(expected @ weights + bias)
    predictor = network(layers, dtype)
    scores = predictor.scores(X)
    assert_allclose(scores, expected, rtol=0, atol=1e-5 if dtype == "f4" else 1e-13)
    assert_array_equal([predictor.scores(row) for row in X[:13]], scores[:13])
    with threadpoolctl.threadpool_limits(1):
        assert_array_equal(predictor.scores(X), scores)


def kinds(model):
    return [kind.split()[0] for kind, _ in freeze(model)._program().steps]


def test_what_is_folded():
    assert kinds(fitted("StandardScaler()")[0]) == ["affine", "dense", "dense"]
    assert kinds(fitted("linear chain")[0]) == [
        "affine",
        "dense",
        "dense",
        "affine",
        "clip",
        "intervals",
    ]
    assert kinds(fitted("two layers")[0]) == ["affine", "dense", "dense", "dense"]
    X, y = problem(ELMClassifier())
    narrow = make_pipeline(small(elmcore.ELMAutoencoder, n_hidden=2), small(ELMClassifier))
    assert kinds(narrow.set_params(elmclassifier__scaling="range").fit(X, y)).count("dense") == 3


@pytest.mark.parametrize("scaler", ["passthrough", StandardScaler(), MinMaxScaler()])
def test_large_offsets_cost_a_float32_model_nothing(scaler):
    X, y = problem(ELMRegressor())
    X, y = 1e6 + X / 100, 1e9 + y
    model = make_pipeline(scaler, small(ELMRegressor, alpha=0.01, dtype="f4")).fit(X, y)
    assert_allclose(freeze(model).predict(X), model.predict(X), rtol=0, atol=1e-4)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "f2", "f4", "f8", "O"])
def test_any_layout_and_dtype(layout, dtype):
    predictor, X = freeze(fitted("ELMClassifier")[0]), problem(ELMClassifier())[0]
    simple = dtype == "O" and layout in ("unaligned", "uneven", "big-endian")
    held = LAYOUTS["c" if simple else layout](X.astype(dtype))
    assert_array_equal(predictor.scores(held), predictor.scores(X))
    assert_array_equal(predictor.scores(held[3]), predictor.scores(X[3]))


def assert_same_form(found, expected, atol=0):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert_allclose(found, expected, atol=atol)


@pytest.mark.parametrize(
    "labels",
    [["b", "a"], [-5, 7, 100], [True, False], [2.0, 4.0], np.array(["né", "e", "ő"], object)],
)
def test_labels_come_back_as_they_went_in(labels):
    X, y = problem(ELMClassifier())
    model = small(ELMClassifier).fit(X, np.asarray(labels)[y % len(labels)])
    predictor = freeze(model)
    assert_array_equal(predictor.predict(X.tolist()), model.predict(X), strict=True)
    assert_array_equal(predictor.classes, model.classes_, strict=True)
    assert type(predictor.predict(tuple(X[0]))) is type(model.predict(X)[0])
    assert_same_form(predictor.scores(X), model.decision_function(X), atol=1e-9)
    assert_same_form(predictor.predict_proba(X[0]), model.predict_proba(X)[0])


def test_a_stream_of_one_class():
    predictor = freeze(small(elmcore.OSELMClassifier).fit([[1.0, 2.0]], ["only"]))
    assert predictor.predict([5, 5]) == "only"
    assert predictor.predict_proba([[5, 5]]).tolist() == [[1]]


@pytest.mark.parametrize("shape", [(), (1,), (3,)])
def test_targets_keep_their_shape(shape):
    X, y = problem(ELMRegressor())
    model = small(ELMRegressor).fit(X, np.multiply.outer(y, np.ones(shape)))
    assert_same_form(freeze(model).predict(X), model.predict(X))
    assert np.shape(freeze(model).predict(X[0])) == shape


def test_columns_are_checked_by_name():
    X, y = problem(ELMClassifier())
    frame = pd.DataFrame(X, columns=list("abcde"))
    predictor = freeze(make_pipeline(StandardScaler(), small(ELMClassifier)).fit(frame, y))
    assert predictor.feature_names == tuple("abcde")
    for rows in (frame, pl.DataFrame(X, schema=list("abcde")), pd.DataFrame(X)):
        assert_array_equal(predictor.scores(rows), predictor.scores(X))
    assert_array_equal(predictor.scores(frame.iloc[4]), predictor.scores(X[4]))
    for wrong, message in [
        (frame[list("bacde")], "x has 'b' in place of 'a'\n- x has 'a' in place of 'b'\n$"),
        (frame.iloc[0][::-1], "'e' in place of 'a'"),
        (frame.rename(columns={"c": "z"}), "unseen at fit time:\n- z\n.*missing:\n- c\n"),
    ]:
        with pytest.raises(ValueError, match=message):
            predictor.predict(wrong)


@pytest.mark.parametrize("method", ["scores", "predict", "predict_proba"])
@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([1, 2, np.nan, 4, 5], "x contains NaN at row 0, column 2"),
        (np.r_[np.ones((70000, 5)), [[1, -np.inf, 1, 1, 1]]], "infinity at row 70000, column 1"),
        ([1, 2, None, 4, 5], "x contains NaN"),
        (np.ones(4), r"shape \(4,\), but the model expects 5"),
        (np.ones((5, 1)), "expects 5 features"),
        (np.ones((1, 1, 5)), "expects 5 features"),
        (3.0, "expects 5 features"),
        (list("abcde"), "column 0 of x must hold numbers"),
        (np.ma.masked_equal([1, 2, 3, 4, 5], 3), "masked"),
        (np.full(5, 1e300), "row 0 of x lies so far"),
    ],
)
def test_bad_rows(method, x, message):
    predictor = freeze(fitted("HELMClassifier", "f4")[0])
    good = predictor.scores(np.ones(5))
    with pytest.raises(ValueError, match=message):
        getattr(predictor, method)(x)
    assert_array_equal(predictor.scores(np.ones(5)), good)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", ["ELMClassifier", "ELMRegressor"])
def test_out_is_filled_without_allocating(name, dtype):
    model, X = fitted(name)
    predictor = freeze(model)
    for x in (X, X[0]):
        expected = np.asarray(predictor.scores(x), dtype)
        for shape in (expected.shape, (*x.shape[:-1], predictor.n_outputs)):
            out = np.empty(shape, dtype)
            tracemalloc.start()
            returned = predictor.scores(x, out)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert returned is out
            assert peak == 0
            assert_array_equal(out.ravel(), expected.ravel())


def test_bad_out():
    model, X = fitted("ELMClassifier")
    predictor, X = freeze(model), X[:4].copy()
    for out, error, message in [
        ([[0] * 3] * 4, TypeError, "out must be a NumPy array"),
        (np.empty((4, 3), int), TypeError, "float32 or float64; got int"),
        (np.empty((4, 3), ">f8"), TypeError, "float32 or float64"),
        (np.empty((3, 4)), ValueError, r"shape \(4, 3\); got \(3, 4\)"),
        (np.empty(12), ValueError, "out must have shape"),
        (np.empty((4, 3), order="F"), ValueError, "C-contiguous"),
        (LAYOUTS["read-only"](np.zeros((4, 3))), ValueError, "writeable"),
        (X.ravel()[8:].reshape(4, 3), ValueError, "overlap"),
    ]:
        with pytest.raises(error, match=message):
            predictor.scores(X, out=out)


@pytest.mark.parametrize("classes", [1, 2, 3])
@pytest.mark.parametrize("sharpness", [0, 1.5])
def test_probabilities_are_the_softmax_of_any_finite_scores(classes, sharpness):
    width = 1 if classes == 2 else classes
    steps = [("dense identity", {"weights": np.eye(width), "bias": np.zeros(width)})]
    interface = Interface("classify", width == 1, np.arange(classes), None)
    predictor = predictor_of(Program(steps, np.dtype("f8"), sharpness, interface))
    scores = np.array([[0.3, -2, 1], [1e308, -1e308, 0], [-800, -801, -802]])[:, :width]
    tame = np.c_[-scores, scores].clip(-1e9, 1e9) if classes == 2 else scores.clip(-1e9, 1e9)
    assert_allclose(predictor.predict_proba(scores), softmax(sharpness * tame, 1), atol=1e-15)


def test_threads_share_it():
    X, y = problem(ELMRegressor(), 3000)
    predictor = freeze(small(ELMRegressor, n_hidden=300).fit(X, y))
    expected = predictor.scores(X)

    def agrees(start):
        rows = slice(start, start + 1 + start * 37 % 2500)
        return np.array_equal(predictor.scores(X[rows]), expected[rows])

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(agrees, range(200)))


def test_later_training_does_not_change_it():
    X, y = problem(ELMRegressor())
    model = small(elmcore.OSELMRegressor).fit(X, y)
    predictor, expected = freeze(model), model.predict(X)
    model.partial_fit(X, -y)
    assert_allclose(predictor.predict(X), expected)


def test_it_imports_numpy_alone(tmp_path):
    model, X = fitted("nested")
    elmcore.save(model, tmp_path / "model.elm")
    code = f"""
        import sys, numpy
        before = set(sys.modules)
        import elmcore
        print(elmcore.Predictor.load({str(tmp_path / "model.elm")!r}).predict({X[0].tolist()}))
        packages = {{name.split(".")[0] for name in set(sys.modules) - before}}
        print(packages - sys.stdlib_module_names - {{"numpy"}})
    """
    assert run_python(code) == f"{model.predict(X)[0]}\n{{'elmcore'}}"


@pytest.mark.parametrize("ship", [freeze, elmcore.to_onnx, lambda model: elmcore.save(model, "")])
def test_models_that_cannot_be_shipped(ship):
    X, y = problem(ELMClassifier())
    blank = StandardScaler().fit(X)
    blank.mean_[0] = np.nan
    head = small(ELMClassifier).fit(X, y)
    for model, error, message in [
        (ELMClassifier(), NotFittedError, "not fitted"),
        (make_pipeline(StandardScaler(), head), NotFittedError, "not fitted"),
        (make_pipeline(PCA().fit(X), head), TypeError, "got PCA"),
        (GridSearchCV(head, {"gain": [1]}, cv=2).fit(X, y), TypeError, "pass its best_estimator_"),
        (StandardScaler().fit(X), TypeError, "at least one of elmcore's"),
        (
            type("Mine", (ELMClassifier,), {"__module__": "mine"})(9).fit(X, y),
            TypeError,
            "got Mine",
        ),
        (
            make_pipeline(StandardScaler().fit(X[:, :2]), head),
            ValueError,
            "after a step that gives 2",
        ),
        (make_pipeline(blank, head), ValueError, "StandardScaler that holds NaN"),
        ("model.elm", TypeError, "got str"),
    ]:
        with pytest.raises(error, match=message):
            ship(model)


def test_methods_that_the_model_lacks():
    with pytest.raises(TypeError, match="transformer; call scores"):
        freeze(fitted("SDAE")[0]).predict(np.ones(5))
    with pytest.raises(TypeError, match="not a classifier"):
        freeze(fitted("ELMRegressor")[0]).predict_proba(np.ones(5))
    with pytest.raises(TypeError, match=r"from elmcore\.freeze"):
        Predictor()


def test_the_columns_of_an_arrow_table_are_checked():
    X, y = problem(ELMClassifier())
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = small(ELMClassifier).fit(frame, y)
    assert_array_equal(freeze(model).predict(pa.table(frame)), model.predict(frame))
    for each in (model, freeze(model)):
        with pytest.raises(ValueError, match="'b' in place of 'a'"):
            each.predict(pa.table(frame[list("bacde")]))


@pytest.mark.parametrize("name", [name for name in NAMES if "fill" not in name])
def test_the_same_steps_give_the_same_scores_in_large_blocks(name):
    model, X = fitted(name)
    program = program_of(model)
    steps = [step for step in program.steps if step[0] != "intervals"]
    found = core.Chain(steps, program.dtype).forward(X)
    assert_close(found, output(model, X).reshape(found.shape), "f8")
