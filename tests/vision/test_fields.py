"""Local receptive fields and shifted copies."""

import pickle

import h5py
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, signal, sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from threadpoolctl import threadpool_limits

import elmcore
from elmcore import ELMClassifier, ELMRegressor
from elmcore.vision import LocalReceptiveFields, ShiftAugmented
from models import assert_close, entries_of, file_of, numbers
from support import LAYOUTS, NETWORKS, output, posix_only, run_python, small

DIGITS = load_digits()
IMAGES, LABELS = DIGITS.images[:300], DIGITS.target[:300]


def fields(**params):
    return LocalReceptiveFields(
        **{"n_filters": 6, "field": 3, "pool": 2, "random_state": 0, **params}
    )


def by_scipy(model, image):
    bank, functions = model._bank, {"relu": lambda v: np.maximum(v, 0), "tanh": np.tanh}
    image = (image.astype(float) - bank.offset) * bank.scale

    def pooled(lines):
        count = -(-len(lines) // model.pool)
        first = (len(lines) - 1 - (count - 1) * model.pool) / 2
        tent = [
            np.interp(range(len(lines)), first + model.pool * (k + np.array([-1, 0, 1])), [0, 1, 0])
            for k in range(count)
        ]
        return np.array([np.average(lines, 0, weights) for weights in tent]).T

    maps = [
        pooled(
            pooled(
                functions[model.activation](signal.correlate(image, kernel, "valid")[..., 0] + bias)
            )
        )
        for kernel, bias in zip(model.filters_.astype(float), bank.bias, strict=True)
    ]
    return np.abs(np.dstack(maps)).ravel()


@given(
    st.tuples(st.integers(1, 17), st.integers(1, 17), st.integers(1, 3)),
    st.fixed_dictionaries(
        {
            "n_filters": st.sampled_from([1, 7, 33]),
            "field": st.integers(1, 6),
            "pool": st.integers(1, 5),
            "filters": st.sampled_from(["random", "autoencoder"]),
            "activation": st.sampled_from(["relu", "tanh"]),
        }
    ),
    st.sampled_from(["u1", "f4", "f8"]),
    st.sampled_from(list(LAYOUTS)),
)
@pytest.mark.each_isa
def test_features_are_roots_of_pooled_correlations(shape, params, dtype, layout):
    images = LAYOUTS[layout](np.random.default_rng(0).integers(0, 256, (3, *shape)).astype(dtype))
    model = fields(**params).fit(images)
    found = model.transform(images)
    assert found.dtype == ("f8" if dtype == "f8" else "f4")
    assert found.shape == (3, np.prod(model.output_shape_))
    assert_allclose(found[2] ** 2, by_scipy(model, images[2]), atol=1e-9 if dtype == "f8" else 1e-4)


def test_forms_of_the_same_images(tmp_path):
    expected, rows = fields().fit_transform(IMAGES), IMAGES.reshape(300, -1)
    with h5py.File(tmp_path / "images.h5", "w") as file:
        stored = file.create_dataset("x", data=IMAGES, chunks=(7, 8, 8))
        for X in (
            IMAGES.tolist(),
            list(IMAGES),
            IMAGES[..., None],
            rows,
            pd.DataFrame(rows),
            sparse.csr_array(rows),
            stored,
        ):
            assert_array_equal(fields().fit_transform(X), expected)
    for X in (IMAGES / 255, IMAGES * 1e200, IMAGES + 1e6):
        assert_allclose(fields().fit_transform(X) ** 2, expected**2, atol=1e-6)
    with threadpool_limits(1):
        assert_allclose(fields().fit_transform(IMAGES) ** 2, expected**2, atol=1e-9)
    assert np.isfinite(fields().fit(IMAGES * 0).transform(IMAGES)).all()


def test_learned_filters_follow_the_images():
    """Stripes that run down are the same in every line, and so are the filters."""
    stripes = np.random.default_rng(0).normal(size=(50, 1, 12)).repeat(12, axis=1)
    learned, random = (
        fields(filters=kind).fit(stripes).filters_ for kind in ("autoencoder", "random")
    )
    assert np.median(learned.std(axis=1)) < 0.05 * learned.std()
    assert np.median(random.std(axis=1)) > 0.3 * random.std()


@pytest.mark.each_isa
def test_streamed_rows_act_as_the_array():
    expected, rows = fields().fit_transform(IMAGES), fields(stream=True).fit_transform(IMAGES)
    assert not isinstance(rows, np.ndarray)
    assert (rows.shape, rows.dtype) == (expected.shape, expected.dtype)
    for index in (7, -1, slice(None, None, -7), [5, 5, 2], LABELS == 3, np.s_[2:9, 4], slice(0)):
        assert_array_equal(rows[index], expected[index])
    assert_array_equal(pickle.loads(pickle.dumps(rows)), expected)
    assert_array_equal(Ridge().fit(rows, LABELS).coef_, Ridge().fit(expected, LABELS).coef_)


def copies(images, distances):
    moves = [(0, 0)] + [move for d in distances for move in ((d, 0), (-d, 0), (0, d), (0, -d))]
    return np.array(
        [
            ndimage.shift(image, (*move, 0), order=0, mode="nearest")
            for image in images
            for move in moves
        ]
    )


@pytest.mark.parametrize("kind", NETWORKS)
def test_shifts_train_as_held_copies_do(kind):
    images, y = IMAGES[:60, :, 1:7, None], LABELS[:60] % 3
    model = ShiftAugmented(small(kind), 2).fit(images, y)
    held = small(kind).fit(
        copies(images, [2]).reshape(300, -1), y.repeat(5), groups=np.arange(300) // 5
    )
    assert_close(output(model, images), output(held, images.reshape(60, -1)), "f4")


def test_shifts_of_colour_images_through_fields():
    images = np.random.default_rng(0).normal(size=(40, 7, 9, 3))
    y, front = images[:, 2, :2, 0], fields().fit(images)
    model = ShiftAugmented(make_pipeline(fields(), small(ELMRegressor)), (1, 3)).fit(images, y)
    held = small(ELMRegressor).fit(
        front.transform(copies(images, [1, 3])), y.repeat(9, axis=0), groups=np.arange(360) // 9
    )
    assert_close(model.predict(images), held.predict(front.transform(images)), "f8")
    assert_array_equal(model.estimator_.predict(images), model.predict(images))


def test_the_default_withstands_shifts():
    moved, truth = np.roll(DIGITS.images[1000:], 1, axis=1), DIGITS.target[1000:].astype(str)
    shifted, plain = (
        ShiftAugmented(shifts=shifts, random_state=0).fit(IMAGES, LABELS.astype(str))
        for shifts in (1, ())
    )
    # Without shifts it scores 0.71 to 0.80 by seed, so the gain varies from 0.07 to 0.15.
    assert shifted.score(moved, truth) > max(0.75, plain.score(moved, truth) + 0.05)


@posix_only
def test_neither_copies_nor_features_are_held():
    """They would take 440 MB."""
    grown = run_python("""
        import resource, sys
        import numpy as np
        from sklearn.pipeline import make_pipeline
        from elmcore import ELMClassifier, vision
        images = np.random.default_rng(0).integers(0, 256, (12_000, 10, 10), np.uint8)
        head = ELMClassifier(20, activation="tanh", alpha=1, gain=1, scaling="common")
        pipeline = make_pipeline(vision.LocalReceptiveFields(16, 3, 1), head)
        model = vision.ShiftAugmented(pipeline, (1, 2))
        peaks = []
        for count in (2000, 12_000):
            model.fit(images[:count], np.arange(count) % 2)
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        print((peaks[1] - peaks[0]) / (2**20 if sys.platform == "darwin" else 2**10))
    """)
    assert float(grown) < 100


SHIPPED = {
    "fields": fields(activation="tanh"),
    "pipeline": make_pipeline(fields(stream=True), small(ELMClassifier)),
    "two layers": make_pipeline(fields(pool=1), fields(image_shape=(6, 3, 6)), StandardScaler()),
    "shifts": ShiftAugmented(small(elmcore.OSELMRegressor)),
    "both": ShiftAugmented(make_pipeline(fields(), small(elmcore.HELMClassifier))),
}


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", SHIPPED)
def test_saving_freezing_and_export(name, dtype, path):
    images = np.random.default_rng(0).integers(0, 9, (80, 8, 5, 2)).astype(dtype)
    model, rows = clone(SHIPPED[name]).fit(images, LABELS[:80] % 3), images.reshape(80, -1)
    expected = output(model, images)
    elmcore.save(model, path)
    for twin in (elmcore.load(path), pickle.loads(pickle.dumps(model))):
        assert_array_equal(output(twin, images), expected)
    for predictor in (
        elmcore.freeze(model),
        pickle.loads(pickle.dumps(elmcore.Predictor.load(path))),
    ):
        assert_close(predictor.scores(rows), expected, dtype)
        assert_array_equal(predictor.scores(rows[3]), predictor.scores(rows)[3])
    session = onnxruntime.InferenceSession(elmcore.to_onnx(model, dtype=dtype).SerializeToString())
    assert_close(session.run(["scores"], {"X": rows})[0].reshape(expected.shape), expected, dtype)


@pytest.mark.parametrize(
    ("entry", "value", "message"),
    [
        ("1.field", numbers(3, 3, 2), "do not fit their field"),
        ("1.field", numbers(1.5, 6, 1), "do not fit their field"),
        ("1.field", numbers(-3, -3, 1), "do not fit their field"),
        ("1.down", numbers(1, 1), "wrong shape"),
        ("1.across", numbers(*[1] * 200_000), "too large"),
    ],
)
def test_damaged_filters(entry, value, message, path):
    elmcore.save(fields().fit(IMAGES), path)
    path.write_bytes(file_of(entries_of(path.read_bytes()) | {entry: value}))
    with pytest.raises(ValueError, match=message):
        elmcore.Predictor.load(path)


def with_nan(images):
    spoiled = images.copy()
    spoiled[250, 1, 1] = np.nan
    return spoiled


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({}, IMAGES[:, :7].reshape(300, -1), "no square"),
        ({}, IMAGES[..., None, None], "must have shape"),
        ({}, IMAGES[:0], "0 sample"),
        ({}, [IMAGES[0], IMAGES[1, :5]], "rectangular"),
        ({}, with_nan(IMAGES), "NaN.*250|250.*NaN"),
        ({"image_shape": (4, 16)}, IMAGES, "image_shape is"),
        ({"image_shape": 8}, IMAGES, "image_shape must"),
        ({"n_filters": 0}, IMAGES, "n_filters"),
        ({"n_filters": 10**9}, IMAGES, "too many features"),
        ({"field": 60}, np.zeros((2, 60, 60)), "field covers"),
        ({}, np.zeros((1, 2, 5000)), "shrink them"),
        ({"filters": "gabor"}, IMAGES, "filters must be one of"),
    ],
)
def test_a_bad_fit_keeps_the_fields(params, X, message):
    model = fields().fit(IMAGES)
    before = model.transform(IMAGES)
    with pytest.raises(ValueError, match=message):
        model.set_params(**params).fit(X)
    assert_array_equal(model.transform(IMAGES), before)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (IMAGES.reshape(-1, 4, 16), "those of the fit"),
        (with_nan(IMAGES), "NaN"),
        (IMAGES * 1e300, "row 0"),
    ],
)
def test_bad_images_to_transform(X, message):
    with pytest.raises(ValueError, match=message):
        fields(dtype="f4").fit(IMAGES).transform(X)


@pytest.mark.parametrize(
    ("params", "y", "message"),
    [
        ({"shifts": 8}, LABELS, "leaves nothing"),
        ({"shifts": (1, -1)}, LABELS, "each of shifts"),
        ({"estimator": Ridge()}, LABELS, "one of elmcore's classifiers"),
        ({"estimator": "helm"}, LABELS, "must be an estimator"),
        ({"estimator": make_pipeline(StandardScaler(), ELMClassifier())}, LABELS, "scales its own"),
        ({}, LABELS[:9], "300 and 9"),
        ({}, ["a", "b", None] * 100, "missing labels"),
    ],
)
def test_a_bad_fit_keeps_the_shifted_model(params, y, message):
    model = ShiftAugmented(small(ELMClassifier)).fit(IMAGES, LABELS)
    before = model.predict(IMAGES)
    with pytest.raises((TypeError, ValueError), match=message):
        model.set_params(**params).fit(IMAGES, y)
    assert_array_equal(model.predict(IMAGES), before)


@estimator_checks.parametrize_with_checks(
    [
        fields(image_shape=(1, -1)),
        *(
            ShiftAugmented(small(kind), (), image_shape=(1, -1))
            for kind in (ELMClassifier, ELMRegressor)
        ),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)
