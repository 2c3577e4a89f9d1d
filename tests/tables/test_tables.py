"""Tables as people have them: text, dates, gaps, and the many ways to hold or spell them."""

import io
import pickle
from functools import cache

import dask.dataframe as dd
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import elmcore
from elmcore import ELMClassifier, ELMRegressor, OSELMRegressor
from elmcore._estimators import online
from models import entries_of, file_of, numbers, text
from support import NETWORKS, feed, output, problem, raw_table, small

X, Y = raw_table()
NEW, NEW_Y = raw_table(200, seed=1)
CSV = X.to_csv(index=False)
TAKERS = [*NETWORKS, elmcore.RandomFeatures, elmcore.ELMAutoencoder]


def quick(**params):
    return small(ELMRegressor, alpha=0.1, gain=0.5, activation="tanh", scaling="range", **params)


@cache
def default(kind):
    return kind(random_state=0).fit(X, Y > 2 if kind is ELMClassifier else Y)


def test_the_default_learns_from_every_kind_of_column():
    model = default(ELMRegressor)
    assert model.score(NEW, NEW_Y) > 0.9
    assert list(model.feature_names_in_) == list(X)
    assert model.feature_importances_[:5].min() > 0.05 > 10 * model.feature_importances_[5:].max()


@pytest.mark.parametrize("kind", TAKERS)
def test_every_model_takes_a_table_and_ships_it(kind, path):
    y = Y > 2 if is_classifier(kind()) else Y
    model = small(kind, dtype="f8").fit(X, y)
    expected = output(model, NEW)
    if kind in NETWORKS:
        assert model.score(X, y) > (0.7 if is_classifier(model) else 0.3)
        assert model.feature_importances_.shape == (7,)
    elmcore.save(model, path)
    assert_array_equal(output(elmcore.load(path), NEW), expected)
    assert_array_equal(output(pickle.loads(pickle.dumps(model)), NEW), expected)
    assert_allclose(elmcore.Predictor.load(path).scores(NEW), expected, atol=1e-7)
    if hasattr(model, "partial_fit"):
        later = model.partial_fit(NEW, NEW_Y > 2 if is_classifier(model) else NEW_Y)
        assert not np.allclose(output(later, NEW), expected)


HOLDERS = {
    "nullable": lambda x: x.convert_dtypes(),
    "pandas on Arrow": lambda x: x.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda x: x.astype({"colour": "category", "town": "category"}),
    "objects": lambda x: x.astype(object),
    "time zone": lambda x: x.assign(day=x.day.dt.tz_localize("Asia/Tokyo")),
    "dates": lambda x: x.assign(day=x.day.dt.date),
    "polars": pl.from_pandas,
    "polars categorical": lambda x: pl.from_pandas(x).cast(
        {"colour": pl.Categorical, "day": pl.Date}
    ),
    "Arrow": pa.Table.from_pandas,
    "Arrow dictionary": lambda x: pa.Table.from_pandas(x.astype({"colour": "category"})),
    "array": lambda x: x.to_numpy(),
    "lists": lambda x: x.to_numpy().tolist(),
    "dicts": lambda x: x.to_dict("records"),
    "CSV by pandas": lambda x: pd.read_csv(io.StringIO(x.to_csv(index=False))),
    "CSV as text": lambda x: pd.read_csv(io.StringIO(x.to_csv(index=False)), dtype=str),
    "CSV with blanks": lambda x: pd.read_csv(
        io.StringIO(x.to_csv(index=False).replace(",", ", ")), names=list(x), header=0
    ),
    "CSV by polars": lambda x: pl.read_csv(x.to_csv(index=False, na_rep="NA").encode()),
    "CSV by Arrow": lambda x: pyarrow.csv.read_csv(io.BytesIO(x.to_csv(index=False).encode())),
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("holder", HOLDERS)
def test_every_holder_and_spelling_gives_one_model(holder):
    hold, model = HOLDERS[holder], quick().fit(X, Y)
    expected = model.predict(NEW)
    assert_array_equal(model.predict(hold(NEW)), expected)
    assert_array_equal(quick().fit(hold(X), Y).predict(hold(NEW)), expected)
    assert_allclose(elmcore.freeze(model).predict(hold(NEW)), expected, atol=1e-4)


def test_other_faults_are_named():
    model = quick().fit(X, Y)
    for bad, error, message in [
        (
            X.assign(size=X["size"].replace(X["size"][3], np.inf)),
            ValueError,
            "infinity at row 3, column 'size'",
        ),
        (X.assign(colour=[[1]] * len(X)), TypeError, "column 'colour' of X holds a collection"),
        (X[:0], ValueError, "0 samples"),
    ]:
        for attempt in (lambda x: model.fit(x, Y[: len(x)]), model.predict):
            with pytest.raises(error, match=message):
                attempt(bad)
    with pytest.raises(ValueError, match=r"'size' in place of 'id'|'id' in place of 'size'"):
        model.predict(X[X.columns[::-1]])
    with pytest.raises(ValueError, match="lacks the column 'colour'"):
        elmcore.freeze(model).predict({"size": 1})
    with pytest.raises(ValueError, match="right separator"):
        quick().fit(pd.read_csv(io.StringIO(CSV), sep=";"), Y)
    with pytest.raises(ValueError, match=r"column 'colour' .* SDAE takes only numbers"):
        elmcore.SDAE().fit(X)


def test_numbered_categories():
    codes = np.random.default_rng(0).integers(0, 12, 300)
    y = np.isin(codes, [1, 4, 9]) * 1.0
    for column in pd.Categorical(1000 * codes), np.where(codes == 11, "11+", codes.astype(str)):
        x = pd.DataFrame({"code": column})
        model = quick(n_hidden=100).set_params(alpha=1e-3).fit(x, y)
        assert_allclose(model.predict(x), y, atol=0.1)
        assert_allclose(elmcore.freeze(model).predict(x.to_numpy()), model.predict(x), atol=1e-3)


def test_unknown_categories_are_alike_and_ordinary():
    model = default(ELMRegressor)
    found = model.predict(NEW.assign(town="nowhere", colour="pink"))
    assert_array_equal(found, model.predict(NEW.assign(town=17, colour="mauve")))
    assert abs(found.mean() - Y.mean()) < 1


@pytest.mark.parametrize("rows_for_each", [1, 2, 5])
@pytest.mark.parametrize("copies", [1, 3])
def test_identifiers_are_not_learned_by_heart(rows_for_each, copies):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"id": [f"n{i // rows_for_each}" for i in range(600)], "x": rng.random(600)})
    y = x["x"] + rng.normal(size=600)
    model = small(ELMRegressor).fit(pd.concat([x] * copies), np.tile(y, copies))
    assert model.score(x, y) < 0.2
    assert len(model._reader.columns.step["plan"]) < 20


@pytest.mark.parametrize("hold", [np.asarray, np.float32, scipy.sparse.csr_array])
def test_gaps_in_arrays(hold):
    x, y = problem(ELMRegressor())
    gapped = np.where(np.arange(x.size).reshape(x.shape) % 15 == 0, np.nan, x)
    median = np.nanquantile(gapped[:, 0], 0.5, method="lower")
    by_hand = np.column_stack([np.nan_to_num(gapped, nan=median), np.isnan(gapped[:, 0])])
    expected = quick().fit(by_hand, y).predict(by_hand)
    model = quick().fit(hold(gapped), y)
    assert_allclose(model.predict(hold(gapped)), expected, atol=1e-4)
    assert_allclose(elmcore.freeze(model).predict(gapped), expected, atol=1e-4)
    with pytest.raises(ValueError, match="infinity at row 0, column 0"):
        model.fit(hold(np.nan_to_num(gapped, nan=np.inf)), y)
    with pytest.raises(ValueError, match="infinity at row 0"):
        elmcore.freeze(model).predict(np.nan_to_num(gapped, nan=np.inf))


@pytest.mark.parametrize(
    ("missing", "hold", "fills"),
    [
        ("auto", np.asarray, False),
        ("auto", pd.DataFrame, True),
        ("fill", np.asarray, True),
        ("error", pd.DataFrame, False),
    ],
)
def test_when_gaps_are_filled_after_a_fit_without_any(missing, hold, fills):
    x, y = problem(ELMRegressor())
    model = quick(missing=missing).fit(hold(x), y)
    assert_array_equal(model.predict(x), quick().fit(x, y).predict(x))
    for predict in model.predict, elmcore.freeze(model).predict:
        if fills:
            assert_allclose(
                predict(np.nan * x[:1]), predict(np.quantile(x, [0.5], 0, method="lower"))
            )
        else:
            with pytest.raises(ValueError, match="NaN"):
                predict(np.nan * x[:1])


def test_gaps_can_be_forbidden_beside_text():
    with pytest.raises(ValueError, match="missing='error' forbids, at row 2, column 'colour'"):
        quick(missing="error").fit(pd.DataFrame({"colour": ["a", "b", None]}), [1, 2, 3])
    model = quick(missing="error").fit(X[["town"]], Y)
    with pytest.raises(ValueError, match="NaN"):
        elmcore.freeze(model).predict({"town": None})


def test_gaps_pass_through_a_scaler():
    x = X[["size", "count"]]
    model = make_pipeline(StandardScaler(), quick()).fit(x, Y)
    assert_allclose(elmcore.freeze(model).predict(x), model.predict(x), atol=1e-9)


@pytest.mark.parametrize("kind", [ELMClassifier, ELMRegressor])
def test_one_raw_row(kind):
    predictor, expected = elmcore.freeze(default(kind)), output(default(kind), NEW)
    spelled = pd.read_csv(io.StringIO(NEW.to_csv(index=False)), dtype=str, keep_default_na=False)
    for i, row in enumerate(NEW[:30].to_dict("records")):
        shuffled = {"other": 1} | dict(reversed(spelled.iloc[i].to_dict().items()))
        assert predictor._read_row(shuffled) is not None
        for form in row, shuffled, [*row.values()], tuple(spelled.iloc[i]), NEW.iloc[i]:
            assert_allclose(predictor.scores(form), expected[i], atol=1e-4)
        assert_allclose(output(default(kind), row), expected[i : i + 1], atol=1e-4)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("names", [list(X), ["size", "colour", "town"], ["size", "count"]])
def test_onnx_takes_raw_columns(names, dtype):
    model = default(ELMRegressor) if len(names) == 7 else quick().fit(X[names], Y)
    session = onnxruntime.InferenceSession(elmcore.to_onnx(model, dtype=dtype).SerializeToString())
    new = NEW.assign(town=NEW["town"].replace("town 3", "nowhere"))[names]
    columns = {
        "X": NEW[["size", "count"]].to_numpy(dtype),
        **{name: NEW[[name]].to_numpy(dtype) for name in ("size", "member", "count")},
        **{
            name: new[[name]].fillna("").to_numpy(object)
            for name in new.select_dtypes(exclude=["number", "bool", "datetime"])
        },
        "day": ((NEW[["day"]] - pd.Timestamp(0)) / pd.Timedelta(1, "D")).to_numpy(),
    }
    (found,) = session.run(None, {each.name: columns[each.name] for each in session.get_inputs()})
    assert_allclose(found[:, 0], model.predict(new), atol=1e-3)


@pytest.mark.parametrize("partitions", [1, 3])
def test_dask(partitions):
    lazy = dd.from_pandas(X.assign(y=Y), npartitions=partitions)
    model = quick().fit(lazy[list(X)], lazy["y"])
    expected = quick().fit(X, Y).predict(NEW)
    assert_allclose(model.predict(NEW), expected, atol=1e-3)
    assert_allclose(
        model.predict(dd.from_pandas(NEW, npartitions=2)).compute(), expected, atol=1e-3
    )
    stream = small(OSELMRegressor, n_warmup=100).partial_fit(lazy[list(X)], lazy["y"])
    assert stream.partial_fit(lazy[list(X)], lazy["y"]).score(NEW, NEW_Y) > 0.3


def test_a_table_too_large_to_hold_encoded(monkeypatch):
    expected = quick().fit(X, Y).predict(NEW)
    monkeypatch.setattr("elmcore._data.columns._MOST_HELD_NUMBERS", 100)
    assert_allclose(quick().fit(X, Y).predict(NEW), expected, atol=1e-4)


@pytest.mark.parametrize("step", [1, 70])
def test_a_stream_does_not_depend_on_its_chunks(step):
    x = X[:150].assign(colour=X["colour"][:150].mask(X.index[:150] < 5))
    params = {"n_warmup": 100, "dtype": "f8", "activation": "tanh", "gain": 0.5, "scaling": "range"}
    expected = small(OSELMRegressor, **params).fit(x, Y[:150]).predict(NEW)
    assert_allclose(
        feed(small(OSELMRegressor, **params), x, Y[:150], step).predict(NEW), expected, atol=1e-6
    )


def test_a_stream_learns_a_category_that_comes_late():
    shop = np.repeat(["a", "b", "late", "later"], 100)
    x, y = pd.DataFrame({"shop": shop}), np.repeat([1, 2, 5, 9], 100)
    model = feed(small(OSELMRegressor, n_warmup=200, alpha=1e-3), x, y, 50)
    assert_allclose(model.predict(x), y, atol=0.1)
    # The first row of each was of an unknown shop.
    assert_allclose(model.predict({"shop": "never"}), 7, atol=0.1)


@pytest.mark.parametrize(
    ("entry", "value", "message"),
    [
        ("0.plan", (8, 1, 5, numbers(7, 0, 0, 0, 0)[3]), "plan of columns"),
        ("0.plan", (8, 1, 5, numbers(0, 2, 1, 1e6, 0)[3]), "plan of columns"),
        ("0.plan", (8, 1, 5, numbers(0, 3, 0, 0, 0)[3]), "plan of columns"),
        ("2.rules", (8, 1, 4, numbers(1e6, 0, 0, 1)[3]), "no column or gate"),
        ("2.rules", (8, 1, 4, numbers(0, 1, 0, 1)[3]), "no column or gate"),
        ("steps", text(b"columns\0affine\0rules and tea\0"), "unknown kind"),
    ],
)
def test_damaged_steps(entry, value, message, path):
    elmcore.save(default(ELMRegressor), path)
    path.write_bytes(file_of(entries_of(path.read_bytes()) | {entry: value}))
    with pytest.raises(ValueError, match=message):
        elmcore.Predictor.load(path)


@pytest.mark.parametrize("form", ["dict", "pandas", "polars"])
@pytest.mark.parametrize("kind", [elmcore.OSELMClassifier, elmcore.OSELMRegressor])
def test_single_raw_rows_take_the_quick_way_to_the_same_model(kind, form, monkeypatch):
    X, y = raw_table(400)
    X["id"], y = (
        X.index % 3,
        np.where(y > 2, "high", "low") if kind is elmcore.OSELMClassifier else y,
    )
    X["id"], X.loc[350:, "town"] = X["id"].astype("category"), "a new town"
    model, twin = (small(kind, n_warmup=300, dtype="f8").fit(X[:300], y[:300]) for _ in range(2))
    twin.partial_fit(X[300:], y[300:])
    slow, general = [], online.learn
    monkeypatch.setattr(online, "learn", lambda *given: slow.append(1) or general(*given))
    for i, record in enumerate(X[300:].to_dict("records"), 300):
        row = {"dict": record, "pandas": X[i : i + 1], "polars": pl.DataFrame([record])}[form]
        model.partial_fit(row, y[i] if form == "dict" else pd.Series(y[i : i + 1]))
    assert len(slow) == 2  # for the new town, until it has recurred
    with pytest.raises(ValueError, match="infinity"):
        model.partial_fit(record | {"size": np.inf}, y[:1])
    assert_allclose(output(model, X), output(twin, X), atol=1e-7)
