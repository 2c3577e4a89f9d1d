import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import elmcore
from elmcore import KernelELMClassifier, RandomConvolutions
from support import LAYOUTS, load_data

pytestmark = pytest.mark.each_isa


def walks(cases, channels, length, seed=0):
    return np.random.default_rng(seed).standard_t(3, (cases, channels, length)).cumsum(axis=2)


def classifier(features=10_000):
    readout = KernelELMClassifier("linear", scaling="standard")
    return make_pipeline(RandomConvolutions(features, random_state=0), readout)


def by_numpy(model, case):
    (_, scaling), (_, arrays) = model.weights_
    offset, scale, _ = scaling["affine"]
    case = ((case.ravel() - offset) * scale).reshape(case.shape)
    lines, found = np.r_[case, np.diff(case, prepend=case[:, :1])], []
    terms, thresholds = iter(arrays["terms"]), iter(arrays["thresholds"][0])
    for dilation, padded, count, pools in arrays["kernels"].astype(int):
        response, taps = 0, np.zeros(8 * dilation + 1)
        for _ in range(count):
            line, *taps[::dilation] = next(terms)
            response += np.correlate(np.pad(lines[int(line)], 4 * dilation * padded), taps)
        found += [np.mean(response > next(thresholds)) for _ in range(pools)]
    return found


@given(st.integers(1, 11), st.integers(1, 90), st.integers(1, 70), st.sampled_from(list(LAYOUTS)))
def test_against_numpy(channels, length, features, layout):
    X = walks(4, channels, length)
    model = RandomConvolutions(features, random_state=0).fit(X)
    found = model.transform(LAYOUTS[layout](X))
    assert_allclose(found, [by_numpy(model, case) for case in X], atol=1e-12)
    assert_array_equal(elmcore.freeze(model).scores(X), found)


def test_forms_and_units_make_no_difference():
    X = walks(9, 2, 40)
    model = RandomConvolutions(90, random_state=0)
    expected = model.fit_transform(X)
    for same in (X.tolist(), list(X), X * [[1e200], [1e-6]] + [[0], [1e-3]]):
        assert_allclose(model.fit_transform(same), expected)
    assert_array_equal(model.fit_transform(X[:, 0]), model.fit_transform(X[:, :1]))
    assert np.isfinite(model.fit_transform(np.ones((3, 2, 20)))).all()


def test_bad_input_leaves_the_model():
    X = walks(9, 2, 40)
    model = RandomConvolutions(30).fit(X)
    before = model.transform(X)
    for call, bad, message in [
        (model.fit, [X[0], X[1, :, :-1]], "one shape"),
        (model.fit, X * np.nan, "NaN"),
        (model.transform, X + np.inf, "infinity"),
        (model.transform, X.reshape(9, 4, 20), "4 channels of length 20"),
        (elmcore.freeze(model).scores, X.transpose(0, 2, 1), "40 channels"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(bad)
    assert_array_equal(model.transform(X), before)


def test_a_pattern_is_found_anywhere_and_the_model_ships(path):
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    X = rng.normal(size=(120, 2, 100))
    for case, label, start in zip(X, y, rng.integers(70, size=120), strict=True):
        case[1, start : start + 30] += 2 * np.sin(np.arange(30) * (0.5 + 0.7 * label))
    model = classifier(1000).fit(X[:60], y[:60])
    assert model.score(X[60:], y[60:]) > 0.95
    elmcore.save(model, path)
    assert_array_equal(elmcore.load(path).predict_proba(X), model.predict_proba(X))
    predictor = elmcore.Predictor.load(path)
    assert_allclose(predictor.predict_proba(X[0]), model.predict_proba(X[:1])[0], atol=1e-9)
    session = onnxruntime.InferenceSession(elmcore.to_onnx(model, dtype="f8").SerializeToString())
    assert_array_equal(session.run(["label"], {"X": X.reshape(120, -1)})[0], model.predict(X))


def test_leaves():
    data = load_data("series/OSULeaf")
    model = classifier().fit(data["x_train"], data["y_train"])
    assert model.score(data["x_test"], data["y_test"]) > 0.94
