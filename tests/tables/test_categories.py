"""Finding a category again, and learning many of them."""

import ctypes as c
import pickle
import subprocess
import sys
import unicodedata

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import elmcore
from c_library import OK, Library, matrix
from elmcore import ELMClassifier, ELMRegressor, OSELMClassifier, OSELMRegressor
from elmcore._data.column_plan import fit_columns
from elmcore._data.letters import key_of
from elmcore._data.schema import Schema
from support import feed, output, seeded, small

KNOWN = [
    "São Paulo",
    "Bad Tölz",
    "Straße",
    "Αθήνα",
    "서울",
    "7",
    "08",
    "2.5",
    "us",
    "US",
    "a b",
    "ab",
]
KNOWN += ["none", '*/ "??/\\']
FORMS = [
    str,
    lambda text: f"   {text}      ",
    lambda text: f"{text}\r",
    lambda text: unicodedata.normalize("NFD", text),
]
PLACES = {form(text): k for k, text in enumerate(KNOWN) for form in FORMS}
PLACES |= {text.upper(): k for k, text in enumerate(KNOWN[:5])}
PLACES |= {"são\xa0paulo": 0, "Bad  Tölz": 1, "7.0": 5, "007": 5, "8": 6, "8.0": 6, "NONE": 12}
PLACES |= dict.fromkeys(["", "NA", " None ", "NAN"], len(KNOWN))
PLACES |= dict.fromkeys(["Sao", "70", "São Paulo Sul x"], -1)


@pytest.fixture(scope="module")
def towns():
    texts = np.array([*KNOWN, None], object).repeat(20)
    model = small(ELMRegressor, n_hidden=100, dtype="f8")
    model.fit(pd.DataFrame({"town": texts}), np.arange(len(texts)) // 20)
    canonical = [[*KNOWN, None, "nowhere"][k] for k in PLACES.values()]
    expected = model.predict(pd.DataFrame({"town": canonical}))
    assert len(np.unique(expected)) == len(KNOWN) + 2
    return model, expected


def test_python_finds_every_spelling(towns):
    model, expected = towns
    predictor = elmcore.freeze(model)
    assert_array_equal(model.predict(pd.DataFrame({"town": [*PLACES]})), expected)
    assert_allclose([predictor.predict({"town": text}) for text in PLACES], expected)
    for numbers in [7, 8], [7.0, 8.0]:
        assert_allclose(
            model.predict(pd.DataFrame({"town": numbers})), predictor.predict([["7"], ["08"]])
        )


def test_onnx_finds_every_spelling(towns):
    model, expected = towns
    session = onnxruntime.InferenceSession(elmcore.to_onnx(model).SerializeToString())
    for rows in slice(None), slice(-7, -6):
        (found,) = session.run(None, {"town": np.array([*PLACES], object)[rows, None]})
        assert_allclose(found[:, 0], expected[rows], atol=1e-4)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_the_library_and_the_header_find_every_spelling(towns, path, tmp_path):
    (model, expected), lib = towns, Library()
    elmcore.save(model, path)
    predictor = lib.new("predictor_load", bytes(path))
    assert lib.predictor_save(predictor, bytes(path)) == OK
    predictor, rows = lib.new("predictor_load", bytes(path)), np.empty((len(PLACES), 1))
    for text, row in zip(PLACES, rows, strict=True):
        assert lib.read_row(predictor, (c.c_char_p * 1)(text.encode()), 1, row, None) == OK
    found = np.empty(len(rows))
    assert lib.scores(predictor, matrix(rows), found) == OK
    assert_allclose(found, expected)
    source = elmcore.to_c(model) + "double code(const char *t) { return model_category(0, t); }"
    flags = "-std=c99", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-xc", "-"
    subprocess.run(["cc", *flags, "-o", tmp_path / "m.so"], input=source.encode(), check=True)
    code = c.CDLL(str(tmp_path / "m.so")).code
    code.restype = c.c_double
    assert_array_equal([code(text.encode()) for text in PLACES], rows[:, 0])


WORDS = st.text(st.sampled_from("aAßsS éÉe\u0301\xa0İ\u0131i\u03c3ςΣ07.-"), min_size=1, max_size=4)


@given(WORDS, WORDS)
def test_the_core_folds_as_unicode_does(known, other):
    if key_of(known) and key_of(other) and known == known.strip() and other == other.strip():
        schema = Schema(("category",), ((known,),))
        same, found = schema.native.read_each(0, [known.upper(), other])
        assert same == 0
        assert (found == 0) == (key_of(known) == key_of(other))


def shops(count, rows, seed=0):
    rng = np.random.default_rng(seed)
    shop = rng.integers(count, size=rows)
    X = pd.DataFrame({"shop": np.char.add("s", shop.astype(str)), "u": rng.normal(size=rows)})
    return X, np.random.default_rng(99).normal(size=count)[shop] + 0.3 * X["u"], shop


def test_thousands_of_categories():
    (X, y, _), (new, later, _) = shops(6000, 50_000), shops(6000, 2000, 1)
    assert small(ELMRegressor).fit(X, y).score(new, later) > 0.97


def test_too_many_categories_are_refused(monkeypatch):
    monkeypatch.setattr("elmcore._data.schema.MOST_CATEGORIES", 50)
    for kind in ELMRegressor, OSELMRegressor:
        with pytest.raises(ValueError, match="'shop' of X has more than 50 categories"):
            small(kind).fit(*shops(60, 900)[:2])


@pytest.mark.parametrize(
    ("kind", "classes"), [(ELMClassifier, 40), (ELMClassifier, 100), (OSELMClassifier, 40)]
)
def test_categories_tell_any_number_of_classes(kind, classes):
    (X, _, shop), (new, _, later) = shops(300, 4000), shops(300, 500, 1)
    assert small(kind, n_hidden=300).fit(X, shop % classes).score(new, later % classes) > 0.95


def test_a_transformer_tells_rare_categories_apart():
    X = shops(200, 2000)[0][["shop"]]
    features = small(elmcore.RandomFeatures).fit(X).transform(X.drop_duplicates())
    assert len(np.unique(features, axis=0)) == 200


@pytest.mark.parametrize("copies", ["none", "exact", "rounded"])
def test_a_mean_does_not_reveal_a_rows_own_target(copies):
    """Within a category, the target could otherwise be read from how far the mean lies off."""
    X, effect, shop = shops(60, 6000)
    noise = np.random.default_rng(1).normal(size=len(X))
    y, cells = effect - 0.3 * X["u"] + noise, np.c_[shop, X["u"]]
    if copies != "none":
        cells = np.r_[cells, cells.round(4) if copies == "rounded" else cells]
        y, shop, noise = (np.tile(each, 2) for each in (y, shop, noise))
    schema = Schema(("category", "number"), (tuple(map(str, range(60))), ()))
    means = fit_columns(schema, cells, (), True, None, np.asarray(y)[:, None])[1][:, -1]
    assert np.corrcoef(means, y)[0, 1] > 0.5
    within = [each - pd.Series(each).groupby(shop).transform("mean") for each in (means, noise)]
    assert abs(np.corrcoef(*within)[0, 1]) < 0.08


def test_categories_of_noise_leave_the_base_rate():
    X = pd.DataFrame({seed: shops(20, 3000, seed)[0]["shop"] for seed in range(3)})
    y = np.random.default_rng(5).random(1000) < 0.3
    odds = seeded(ELMClassifier).fit(X[:1000], y).predict_proba(X[1000:])[:, 1]
    assert odds.std() < 0.04


@pytest.mark.parametrize("count", [30, 800])
@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_a_stream_learns_many_categories(order, count):
    (X, y, shop), (new, later, _) = shops(count, 20_000), shops(count, 1000, 1)
    rows = np.argsort(shop, kind="stable") if order == "sorted" else slice(None)
    model = small(OSELMRegressor, n_hidden=100).fit(X.iloc[rows], y.iloc[rows])
    assert model.score(new, later) > 0.95


@pytest.mark.parametrize("kind", [OSELMRegressor, OSELMClassifier])
def test_running_means_go_everywhere_that_a_stream_does(kind, path):
    X, y, _ = shops(60, 900)
    y = y.to_numpy() if kind is OSELMRegressor else np.digitize(y, [-0.5, 0.5])
    X.loc[700::2, "shop"] = X["shop"].str.upper()
    new = X[:40].assign(shop=["nowhere", None, *X["shop"][:38]])
    params = {"n_warmup": 400, "dtype": "f8"}
    expected = output(small(kind, **params).fit(X, y), new)
    model = feed(small(kind, **params), X[:600], y[:600], 170)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="overflows"):
        model.partial_fit(X[600:605], y[600:605], sample_weight=[1, 1, 1, 1, 1e300])
    assert pickle.dumps(model) == before
    elmcore.save(model, path, keep_rows=True)
    model = pickle.loads(before)
    for row, target in zip(X[600:].to_dict("records"), y[600:], strict=True):
        model.partial_fit(row, target)
    assert_allclose(output(model, new), expected, atol=1e-7)
    assert_allclose(elmcore.freeze(model).scores(new), expected, atol=1e-7)
    session = onnxruntime.InferenceSession(elmcore.to_onnx(model, dtype="f8").SerializeToString())
    feeds = {"shop": new[["shop"]].fillna("").to_numpy(object), "u": new[["u"]].to_numpy()}
    assert_allclose(session.run(["scores"], feeds)[0].squeeze(), expected, atol=1e-7)
    assert model.feature_importances_[0] > 0.7
    if sys.platform == "linux":
        lib, read = Library(), model._reader.columns.schema.read
        learner, found = lib.new("learner_load", bytes(path)), np.empty(expected.shape)
        for row, target in zip(read(X[600:])[:, None], y[600:, None], strict=True):
            assert lib.learner_update(learner, matrix(row), matrix(target), None) == OK
            assert lib.learner_work(learner) == OK
        assert lib.learner_scores(learner, matrix(read(new)), found) == OK
        assert_allclose(found, expected, atol=1e-7)
