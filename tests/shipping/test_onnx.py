import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer

import elmcore
from elmcore import ELMClassifier, ELMRegressor, to_onnx
from models import NAMES, assert_close, fitted
from subjects import new
from support import CLASSIFIERS, KERNELS, OSELMS, load_data, output, problem, run_python, small


def run(exported, X):
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(None, {"X": X}), strict=True))


@pytest.mark.parametrize(
    ("trained", "fed"), [("f4", "f4"), ("f8", "f8"), ("f8", "f4"), ("f4", "f8")]
)
@pytest.mark.parametrize("name", NAMES)
def test_it_answers_as_the_model_does(name, trained, fed):
    model, X = fitted(name, trained)
    found, least = run(to_onnx(model, dtype=fed), X.astype(fed)), min(trained, fed)
    assert found["scores"].dtype == fed
    assert_close(found["scores"], output(model, X).reshape(len(X), -1), least, model=model)
    if hasattr(model, "predict_proba"):
        assert_array_equal(found["label"], model.predict(X))
        # The softmax multiplies the scores, and so their rounding, by its sharpness.
        assert_close(
            found["probabilities"], model.predict_proba(X), least, magnified=3, model=model
        )


@pytest.mark.parametrize(
    "labels",
    [["b", "é"], np.array([-5, 7, 9], "i1"), [True, False], [2.0, 4.0], np.array([3, 4], "O")],
)
def test_labels_and_feature_names(labels):
    X, y = problem(ELMClassifier())
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = small(ELMClassifier).fit(frame, np.asarray(labels)[y % len(labels)])
    exported = to_onnx(model)
    found = run(exported, X.astype("f4"))
    assert found["label"].tolist() == model.predict(frame).tolist()
    assert_allclose(found["probabilities"], model.predict_proba(frame), atol=1e-6)
    assert json.loads(exported.metadata_props[0].value) == list("abcde")


def test_a_float32_model_needs_no_float64():
    exported = to_onnx(fitted("linear chain", "f4")[0])
    assert {tensor.data_type for tensor in exported.graph.initializer} == {onnx.TensorProto.FLOAT}


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_large_output_weights_that_cancel(kind, dtype):
    X, y = problem(kind(), 1000)
    subject = new(kind.__name__).settle().set(n_hidden=200, gain=0.02, gamma=1e-3, dtype=dtype)
    least = 1e-5 if kind in KERNELS else 1e-14 if kind in OSELMS else 0  # these need an alpha
    model = subject.set(alpha=least, input_alpha=0).fit(X, y).model
    assert np.abs(model._chain.weights()[-1]).max() > 1e4
    assert_array_equal(run(to_onnx(model), X.astype("f4"))["label"], model.predict(X))
    assert_array_equal(elmcore.freeze(model).predict(X), model.predict(X))


def test_a_float32_stream_whose_weights_come_to_cancel():
    X, y = problem(ELMClassifier(), 1000)
    subject = new("OSELMClassifier").settle().set(n_hidden=200, gain=0.02, alpha=1e-14, n_warmup=3)
    model = subject.fit(X[:3].astype("f4"), y[:3]).model
    assert model.decision_function(X).dtype == np.float32
    model.partial_fit(X[:500], y[:500]).partial_fit(X[500:], y[500:])
    assert_array_equal(run(to_onnx(model), X.astype("f4"))["label"], model.predict(X))
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("scaler", ["passthrough", MinMaxScaler()])
def test_large_offsets_in_float32(scaler):
    X, y = problem(ELMRegressor())
    X = 1e6 + X / 16
    model = make_pipeline(scaler, small(ELMRegressor, dtype="f4", scaling="standard")).fit(X, y)
    assert_allclose(
        run(to_onnx(model), X.astype("f4"))["scores"][:, 0], model.predict(X), atol=1e-4
    )


def test_numbers_beyond_float32_and_a_bad_dtype():
    X, y = problem(ELMRegressor())
    model = small(ELMRegressor, dtype="f4").fit(X, y * 1e100)
    with pytest.raises(ValueError, match="beyond float32; pass dtype='float64'"):
        to_onnx(model)
    assert_close(run(to_onnx(model, dtype="float64"), X)["scores"][:, 0], model.predict(X), "f4")
    with pytest.raises(ValueError, match="dtype must be"):
        to_onnx(model, dtype=int)


def test_without_the_extra():
    code = "import sys; sys.modules['onnx'] = None; from elmcore import *; to_onnx(None)"
    with pytest.raises(AssertionError, match=r"extra \[onnx\]"):
        run_python(code)


@pytest.mark.parametrize(
    "model",
    [
        ELMClassifier(1000, random_state=0),
        elmcore.HELMClassifier((700, 700), 2000, random_state=0),
        elmcore.SDAEDPELMClassifier((200,), max_iter=3, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.slow
def test_the_same_labels_on_all_of_mnist(model):
    data = load_data("mnist")
    X = data["x_test"]
    expected = model.fit(data["x_train"][:10000], data["y_train"][:10000]).predict(X)
    assert len(expected) == 10000
    assert_array_equal(run(to_onnx(model), X.astype("f4"))["label"], expected)
    assert_array_equal(elmcore.freeze(model).predict(X), expected)


def test_the_tuning_keeps_float32_weights_from_cancelling():
    X, y = problem(ELMClassifier(), 2000)
    X = X.astype("f4")
    model = ELMClassifier(200, activation="tanh", gain=0.02, random_state=0).fit(X, y)
    for scores in run(to_onnx(model), X)["scores"], elmcore.freeze(model).scores(X):
        assert np.abs(scores - model.decision_function(X)).max() < 5e-3
    assert model.decision_function(X).dtype == np.float32


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_normalizer_leaves_tiny_rows_as_scikit_learn_does(dtype):
    X, y = problem(ELMRegressor())
    model = make_pipeline(Normalizer(), small(ELMRegressor, alpha=0.1)).fit(X.astype(dtype), y)
    rows = (X[:4] * [[1], [1e-7], [1e-10], [1e-20]]).astype(dtype)
    assert_close(elmcore.freeze(model).predict(rows), model.predict(rows), dtype)
    assert_close(run(to_onnx(model, dtype=dtype), rows)["scores"][:, 0], model.predict(rows), dtype)


def test_the_default_input_can_hold_a_timestamp():
    X = 1.7e9 + np.random.default_rng(0).uniform(0, 3600, (200, 1))
    model = small(elmcore.ELMRegressor).fit(X, np.sin(X[:, 0] / 300))
    assert abs(run(elmcore.to_onnx(model), X)["scores"][:, 0] - model.predict(X)).max() < 1e-6
