"""No file, graph or header holds a training row, a column's values, or a text seen once."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import elmcore
from elmcore import ELMRegressor, HELMClassifier, HELMRegressor, OneClassELM, OSELMRegressor
from support import ESTIMATORS, KERNELS, OSELMS, ROOT, brief, feed, output, raw_table, small

PRIVATE = [*(kind for kind in ESTIMATORS if kind not in KERNELS), OneClassELM]
STREAMS = [*OSELMS, OneClassELM]
ALLOWED = 3  # the least, the greatest and the median


def people(rows, kind=ELMRegressor):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "salary": rng.normal(5e4, 2e4, rows),
            "age": rng.uniform(20, 60, rows),
            "email": [f"person{i}@example.org" for i in range(rows)],
            "town": ["hamlet@once", *rng.choice(["Lyon", "Metz"], rows - 1)],
        }
    )
    y = np.sin(X["salary"] / 9000) + (X["town"] == "Lyon")
    return X, (y > 0.5 if is_classifier(kind()) else y).to_numpy()


def found_in(blob, values):
    """As float64 or float32, byte for byte."""
    return sum(each.tobytes() in blob or each.astype("f4").tobytes() in blob for each in values)


def saved(model, path, **options):
    elmcore.save(model, path, **options)
    return path.read_bytes()


@pytest.mark.parametrize("rows", [30, 1200], ids=["fewer than nodes", "more"])
@pytest.mark.parametrize("kind", PRIVATE)
def test_nothing_that_ships_holds_rows(kind, rows, path):
    X, y = people(rows, kind)
    values = X["salary"].to_numpy()
    model = small(kind).fit(X[["salary", "age"]] if kind is elmcore.SDAE else X, y)
    blobs = [
        saved(model, path),
        saved(elmcore.freeze(model), path),
        elmcore.to_onnx(model).SerializeToString(),
        elmcore.to_c(model).encode().replace(rb"\100", b"@"),
    ]
    if kind not in STREAMS:
        blobs.append(pickle.dumps(model))
    if "resumable" in model.get_params():
        blobs += [saved(model.set_params(resumable=True), path), pickle.dumps(model)]
    if hasattr(model, "partial_fit") and kind is not elmcore.SDAE:
        blobs.append(saved(model.partial_fit(X[1:], y[1:]) if kind not in STREAMS else model, path))
    for blob in blobs:
        assert found_in(blob, values) <= ALLOWED
        assert b"@example" not in blob
        assert b"@once" not in blob


def test_rules_do_not_end_at_the_values_of_rows():
    X = np.random.default_rng(0).normal(size=(200, 2))
    steps = brief(ELMRegressor).fit(X, np.floor(3 * X[:, 0]) % 2).weights_
    (offset, scale, _), rules = steps[0][1]["affine"], steps[1][1]["rules"]
    _, _, start, slope = rules[rules[:, 0] == 0].T
    ends = np.unique(np.r_[start, start + 1 / slope]) / scale[0] + offset[0]
    assert len(ends) > 50
    assert (abs(ends - X[:, :1]).min(axis=1) < 1e-6).sum() <= ALLOWED


@pytest.mark.parametrize("step", [1, 7, 600])
def test_a_stream_names_a_text_from_its_second_row_on(step, path):
    X, y = people(600)
    X.loc[[250, 400, 401], "town"], X.loc[500, "town"] = "Nice", "late@once"
    model = feed(small(OSELMRegressor, n_warmup=200, dtype="f8"), X, y, step)
    blob = saved(model, path)
    assert b"Nice" in blob
    assert b"@" + b"once" not in blob
    whole = small(OSELMRegressor, n_warmup=200, dtype="f8").fit(X, y)
    assert_allclose(elmcore.Predictor.load(path).predict(X), whole.predict(X), atol=1e-6)
    assert b"late@once" in saved(model, path, keep_rows=True)
    assert b"late@once" in saved(elmcore.load(path).partial_fit(X[500:501], y[500:501]), path)


@pytest.mark.parametrize("kind", [*STREAMS, HELMRegressor])
def test_a_saved_stream_goes_on_from_its_sums(kind, path):
    X, y = people(1700, kind)
    X = X[["salary", "age"]].to_numpy()
    model = make_pipeline(StandardScaler(), small(kind)).fit(X[:1100], y[:1100])
    model[1].partial_fit(model[0].transform(X[1100:1200]), y[1100:1200])
    scaled = model[0].transform(X)
    assert found_in(saved(model, path, keep_rows=True), scaled[:, 0]) > 90
    assert found_in(saved(model, path), scaled[:, 0]) <= ALLOWED
    loaded, exact = (
        feed(each[1], scaled[1200:], y[1200:], 20) for each in (elmcore.load(path), model)
    )
    if kind is OneClassELM:
        assert_allclose(loaded.score_samples(scaled), exact.score_samples(scaled))
        assert_allclose(loaded.offset_, exact.offset_, rtol=0.25)
    else:
        assert_allclose(output(loaded, scaled), output(exact, scaled), atol=1e-6)


def test_a_stream_that_was_saved_in_its_warm_up_finds_better_features(path):
    X = np.random.default_rng(0).normal(size=(2500, 2))
    y = np.sin(3 * X[:, 0]) * X[:, 1]
    elmcore.save(OSELMRegressor(200, random_state=0).fit(X[:4], y[:4]), path)
    assert feed(elmcore.load(path), X[4:2000], y[4:2000], 50).score(X[2000:], y[2000:]) > 0.9


def test_a_detector_that_is_saved_after_every_chunk_keeps_its_share(path):
    X = np.random.default_rng(0).normal(size=(5000, 3))
    elmcore.save(OneClassELM(60, contamination=0.1, random_state=0).fit(X[:300]), path)
    for first in range(300, 3000, 60):
        elmcore.save(elmcore.load(path).partial_fit(X[first : first + 60]), path)
    assert 0.06 < np.mean(elmcore.load(path).predict(X[3000:]) < 0) < 0.14


@pytest.mark.parametrize("rows", [30, 200], ids=["fewer than nodes", "more"])
def test_what_lets_a_fit_go_on(rows, path):
    X, y = people(rows + 50, HELMClassifier)
    model, more = small(HELMClassifier, dtype="f8").fit(X[:rows], y[:rows]), (X[rows:], y[rows:])
    elmcore.save(model, path)
    for bare in (elmcore.load(path), pickle.loads(pickle.dumps(model))):
        assert_array_equal(output(bare, X), output(model, X))
        with pytest.raises(ValueError, match="without resumable=True"):
            bare.partial_fit(*more)
    expected = output(copy.deepcopy(model).partial_fit(*more), X)
    elmcore.save(model, path, keep_rows=True)
    assert_array_equal(output(elmcore.load(path).partial_fit(*more), X), expected)
    elmcore.save(model.set_params(resumable=True), path)
    assert_allclose(output(elmcore.load(path).partial_fit(*more), X), expected, atol=1e-7)
    assert_array_equal(output(model.partial_fit(*more), X), expected)


def test_saving_an_old_file_again_drops_its_rows(path):
    old = ROOT / "tests" / "saved" / "tables-v5" / "OSELMRegressor.elm"
    model = elmcore.load(old)
    values = model._stream.native.state(True)["arrays"]["rows"][:, 3]  # the targets
    assert found_in(old.read_bytes(), values) == len(values) > 10
    assert found_in(saved(model, path), values) <= ALLOWED


def test_bad_arguments(path):
    X, y = raw_table(50)
    with pytest.raises(TypeError, match="keep_rows"):
        elmcore.save(small(ELMRegressor).fit(X, y), path, keep_rows="no")
    with pytest.raises(TypeError, match="resumable"):
        small(HELMRegressor, resumable="yes").fit(X, y)
