"""Numbers, dates and times as people write them."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import elmcore
from elmcore import ELMRegressor, OSELMRegressor
from elmcore._data.schema import Schema, survey
from support import ROOT, feed, raw_table, small

RANDOM = np.random.default_rng(0)
AMOUNTS = (RANDOM.lognormal(6, 3, 200) * RANDOM.choice([1, 1, 1, -1], 200)).round(2)
WHOLES = RANDOM.integers(1, 90_000, 200) // RANDOM.choice([1, 100], 200)
MOMENTS = pd.Timestamp("2019-01-01") + pd.to_timedelta(RANDOM.integers(2e6, size=200), "min")
EPOCH, DAY = pd.Timestamp(0), pd.Timedelta(1, "D")
SWAP = str.maketrans(",.", ".,")


def cells(texts, later=None):
    fitted = pd.DataFrame({"c": texts})
    schema = Schema.of(survey(fitted))
    return schema.read(fitted if later is None else pd.DataFrame({"c": later}))[:, 0]


def kind_of(texts):
    return Schema.of(survey(pd.DataFrame({"c": texts}))).described()[0]


NUMBERS = {
    "unit": lambda v: f"{v} kg",
    "unit with a digit": lambda v: f"{v} m2",
    "code": lambda v: f"{v:.2f} EUR",
    "code first": lambda v: f"USD {v:,.2f}",
    "sign of a currency": lambda v: f"₹{v:.2f}",
    "minus first": lambda v: f"{'-' * (v < 0)}R$ {abs(v):,.2f}",
    "accounting": lambda v: f"(${-v:,.2f})" if v < 0 else f"${v:,.2f}",
    "minus last": lambda v: f"{abs(v):.2f}{'-' * (v < 0)}",
    "true minus": lambda v: f"{v}".replace("-", "−"),
    "fullwidth": lambda v: "".join(chr(ord(letter) + 0xFEE0) for letter in f"{v:,}"),
    "percent": lambda v: f"{v}%",
    "thousands": lambda v: f"{v:,}",
    "decimal comma": lambda v: f"{v}".translate(SWAP),
    "German": lambda v: f"{v:,.2f} €".translate(SWAP),
    "French": lambda v: f"{v:,.2f}\xa0€".replace(",", "\u202f").replace(".", ","),
    "Swiss": lambda v: f"CHF {v:,.2f}".replace(",", "'"),
    "exponent": lambda v: f"{v:.12E}".translate(SWAP),
}


@pytest.mark.parametrize("values", [AMOUNTS, WHOLES], ids=["decimals", "whole"])
@pytest.mark.parametrize("spelling", NUMBERS)
def test_numbers(spelling, values):
    texts = [*map(NUMBERS[spelling], values.tolist())]
    assert_array_equal(cells(texts), values)
    assert_array_equal(cells(texts, [f" {text.upper()} " for text in texts]), values)
    assert_array_equal(cells(texts, values), values)


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["19M", "404k", "8.7M", "12"], [19e6, 404e3, 8.7e6, 12]),
        (["1.5 kg", "2 kg", "300 g"], [1.5, 2, 0.3]),
        (["10,000+", "1,000,000+", "5+", "0"], [1e4, 1e6, 5, 0]),
        (["0", "$4.99", "$0.99"], [0, 4.99, 0.99]),
        (["12,34,567", "1,000", "5"], [1234567, 1000, 5]),
        (["1.200 €", "950 €", "3.450 €"], [1200, 950, 3450]),
        (["1.234", "987", "2.500"], [1.234, 987, 2.5]),
        (["TRUE", "false", None], [1, 0, np.nan]),
        (["1,5", "2", "3.25", ",5"], [1.5, 2, 3.25, 0.5]),
        (["1", "2", "3", "4", "5", "ask"], [1, 2, 3, 4, 5, np.nan]),
    ],
)
def test_small_columns(texts, values):
    assert_allclose(cells(texts), values)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_no_digit_is_lost(value):
    assert cells(["1.5"], [repr(value)]) == cells(["1,5"], [repr(value).translate(SWAP)]) == value


def test_stray_words_are_gaps_and_other_faults_are_named():
    texts = [f"{v} km" for v in WHOLES]
    found = cells([*texts, "ask", "12 miles", "1.2.3"], ["5 km", "new word", "7 miles"])
    assert_array_equal(found, [5, np.nan, np.nan])
    assert_array_equal(cells(texts, ["Unknown", "-", "NULL", "1,5 km"]), [np.nan] * 3 + [1.5])
    for text in "twelve", "7 miles", "1,234 km", "0x10", "1_000":
        with pytest.raises(ValueError, match=rf"'c' .* \(number in km\); got '{text}'"):
            cells(texts, [text])


@pytest.mark.parametrize(
    "texts",
    [
        [f"shop {k}" for k in range(40)],
        [f"m{k}" for k in range(40)],
        ["1st", "2nd", "3rd", "4th"],
        ["1", "2", "3+"],
        ["0-10", "11-20", "21-30"],
        [f"{k:02}" for k in range(1, 90)] + ["2A", "2B"],
        [f"{k}{seat}" for k in range(30) for seat in "ACDEF"],
        [f"1.{k % 9}.{k}" for k in range(10, 40)],
        [f"{k} High Street {k % 7}" for k in range(40)],
        [f"10.0.{k}.1" for k in range(40)],
        [f"{1990 + k}-{91 + k}" for k in range(8)],
    ],
    ids=lambda texts: texts[0],
)
def test_names_with_digits_stay_categories(texts):
    assert kind_of(texts * 5) == "category"


@pytest.mark.parametrize(
    "spelling",
    [
        "%d/%m/%Y",
        "%m/%d/%Y %I:%M %p",
        "%m-%d-%y",
        "%d.%m.%y %H:%M",
        "%Y/%m/%d",
        "%y-%m-%d",
        "%d-%b-%y",
        "%b %d, %Y",
        "%A, %d %B %Y at %H:%M",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%Y-%m-%dT%H:%M:%S.000+0200",
        "%Y-%m",
        "%B %Y",
    ],
)
def test_dates(spelling):
    texts = MOMENTS.strftime(spelling)
    clock = pd.to_datetime(texts, format=spelling)
    assert_allclose(cells(texts), (clock - EPOCH) / DAY, rtol=0, atol=1e-9)
    assert_array_equal(cells(texts, texts.str.upper()), cells(texts))
    assert_allclose(cells(texts, clock), cells(texts), rtol=0, atol=1e-9)


@given(st.datetimes(), st.integers(-900, 900), st.sampled_from("T "))
def test_the_clock_is_as_written(moment, minutes, separator):
    zoned = moment.replace(tzinfo=datetime.timezone(datetime.timedelta(minutes=minutes)))
    days = (moment - datetime.datetime(1970, 1, 1)) / datetime.timedelta(1)
    found = cells(["2024-01-01"], np.array([zoned.isoformat(separator), zoned], object))
    assert_allclose(found, days, rtol=0, atol=1e-8)


def test_zones_of_frames_and_of_older_models():
    zoned = pd.DataFrame({"c": MOMENTS.tz_localize("UTC").tz_convert("Europe/Paris")})
    local, older = (zoned["c"].dt.tz_localize(None) - EPOCH) / DAY, Schema(("date",), ((),))
    for x in zoned, pl.from_pandas(zoned), pl.from_pandas(zoned).to_arrow(), zoned.astype(str):
        assert_allclose(Schema.of(survey(x)).read(x)[:, 0], local, rtol=0, atol=1e-9)
        assert_allclose(older.read(x)[:, 0], (MOMENTS - EPOCH) / DAY, rtol=0, atol=1e-9)


def test_times_and_durations():
    spans = MOMENTS - MOMENTS.normalize()
    spelled = [MOMENTS.strftime(each) for each in ("%H:%M", "%H:%M:%S", "%I:%M %p")]
    for column in *spelled, MOMENTS.time, spans, spans.astype(str):
        assert_allclose(cells(column), spans / DAY, atol=1e-12)
    assert_allclose(cells(spans, ["-1 days +23:00:00", "36:00"]), [-1 / 24, 1.5])


def test_a_later_table_may_show_what_the_fit_left_open():
    for spelling in "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y":
        days = MOMENTS.normalize()
        assert_array_equal(cells(days, days.strftime(spelling)), (days - EPOCH) / DAY)
    for spell in NUMBERS["thousands"], lambda v: f"{v:,.1f}".translate(SWAP):
        found = cells(WHOLES, [*map(spell, WHOLES.tolist()), "pending"])
        assert_array_equal(found, [*WHOLES, np.nan])
    with pytest.raises(ValueError, match="must hold numbers"):
        cells(WHOLES, [f"{v} lb" for v in WHOLES])


def test_what_is_no_date():
    for text in "2023-02-29", "2024-00-01", "2024-01-01T25:00", "03/04/2021", "2024-01-01 x":
        with pytest.raises(ValueError, match="must hold dates"):
            cells(["2024-01-01"], [text])
    with pytest.raises(ValueError, match=r"\(date, day first\); got '03/25/2021'"):
        cells(["25/03/2021"], ["03/25/2021"])


def test_all_that_is_ambiguous_is_named_at_once():
    rows = range(40)
    X = pd.DataFrame(
        {
            "fine": [f"{k} kg" for k in rows],
            "hired": [f"{k % 12 + 1:02}/{k % 11 + 1:02}/2021" for k in rows],
            "merged": [("25/03/20%d", "03/25/20%d")[k % 2] % (10 + k) for k in rows],
            "count": [f"{k % 5 + 1},234" if k % 2 else "7" for k in rows],
            "price": [f"{k}.5 {'EUR' if k % 2 else 'USD'}" for k in rows],
        }
    )
    model = small(ELMRegressor).fit(X[["fine"]], [*rows])
    before = pickle.dumps(model)
    with pytest.raises(
        ValueError, match=r"(?s)'hired'.*dayfirst.*'merged'.*'count'.*'price'"
    ) as found:
        model.fit(X, [*rows])
    assert "'fine'" not in str(found.value)
    assert pickle.dumps(model) == before
    assert model.fit(X.astype("category"), [*rows]).n_features_in_ == 5


def spelled(X):
    size = X["size"].map(lambda v: "unknown" if v != v else f"{v!r} kg".translate(SWAP))
    return X.assign(size=size, day=X["day"].dt.strftime("%d/%m/%Y"))


@pytest.mark.parametrize("missing", ["auto", "error"])
def test_units_alone_are_kept_whatever_becomes_of_gaps(missing):
    texts = [[f"{v} kg"] for v in WHOLES]
    model = small(ELMRegressor, missing=missing).fit(texts, WHOLES)
    assert model.column_kinds_ == ["number in kg"]
    for each in model, elmcore.freeze(model):
        assert_allclose(each.predict([["500 kg"], [500]]), model.predict([[500]])[0])


@pytest.mark.parametrize("kind", [ELMRegressor, OSELMRegressor])
def test_a_spelled_table_gives_the_model_of_the_clean_one(kind, path):
    (X, y), (new, _) = raw_table(), raw_table(50, seed=1)
    expected, model = small(kind, dtype="f8").fit(X, y).predict(new), small(kind, dtype="f8")
    model.fit(spelled(X), y) if kind is ELMRegressor else feed(model, spelled(X), y, 100)
    elmcore.save(model, path)
    for each in model, elmcore.load(path), elmcore.Predictor.load(path):
        for rows in new, spelled(new), spelled(new).to_dict("records"):
            assert_allclose(each.predict(rows), expected, atol=1e-7)
    kinds = dict(zip(X, model.column_kinds_, strict=True))
    assert kinds["size"] == "number in kg, decimal comma, other text is a gap"
    assert (kinds["day"], kinds["id"]) == ("date, day first", "not used: no text recurs")
    inputs = {each.name: each.doc_string for each in elmcore.to_onnx(model).graph.input}
    assert inputs["size"] == "number in kg"
    assert "days since 1970" in inputs["day"]


def test_why_a_column_is_not_used():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"x": rng.normal(size=400), "same": 1, "empty": None, "flag": ["a", "b"] * 200}
    )
    assert small(ELMRegressor).fit(X, X["x"]).column_kinds_ == [
        "number",
        "not used: it had one value",
        "not used: it was empty",
        "category, 2 known",
    ]
    assert small(elmcore.RandomFeatures).fit(np.eye(2)).column_kinds_ == ["number"] * 2
    assert (
        elmcore.load(ROOT / "tests/saved/tables-v5/ELMRegressor.elm").column_kinds_[0] == "number"
    )


def test_keys_that_some_dicts_lack_are_gaps():
    X, y = raw_table()
    rows = [{k: v for k, v in row.items() if pd.notna(v)} for row in X.to_dict("records")]
    order = np.argsort(X["size"].notna(), kind="stable")
    model = small(ELMRegressor).fit([rows[i] for i in order], y[order])
    assert set(model.feature_names_in_) == set(X)
    expected = model.predict(X[model.feature_names_in_])
    assert_array_equal(model.predict(rows), expected)
    assert elmcore.freeze(model).predict(rows[order[0]]) == pytest.approx(
        expected[order[0]], abs=1e-3
    )
    with pytest.raises(ValueError, match="lacks the column 'day'"):
        model.predict({key: value for key, value in rows[0].items() if key != "day"})


@pytest.mark.parametrize("kind", [ELMRegressor, OSELMRegressor, elmcore.SDAE])
def test_columns_labelled_by_numbers_are_checked(kind, path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=[3, 0, 2])
    elmcore.save(small(kind).fit(X, X[3]), path)
    model = elmcore.load(path)
    for answer in (
        getattr(model, "predict", None) or model.transform,
        elmcore.Predictor.load(path).scores,
    ):
        assert_array_equal(answer(X), answer(X.to_numpy()))
        with pytest.raises(ValueError, match="the column 0 in place of 3"):
            answer(X[[0, 2, 3]])


def test_nullable_and_sparse_frames():
    X = pd.DataFrame({"a": [1, 2, None, 4] * 10, "b": np.linspace(0, 1, 40)})
    model = small(ELMRegressor).fit(X.convert_dtypes(), np.arange(40.0))
    assert_allclose(elmcore.freeze(model).predict(X.convert_dtypes()), model.predict(X))
    for frame in (
        X.fillna(0).astype(pd.SparseDtype(float, 0)),
        X.astype(pd.SparseDtype(float)),
        X.astype({"b": pd.SparseDtype(float, 0)}),
    ):
        dense = pd.DataFrame(np.asarray(frame, float), columns=X.columns)
        expected = small(ELMRegressor).fit(dense, np.arange(40.0)).predict(dense)
        model = small(ELMRegressor).fit(frame, np.arange(40.0))
        for each in model, elmcore.freeze(model):
            assert_allclose(each.predict(frame), expected, atol=1e-5)
