"""ImageClassifier, and the stacked filters that it is made of."""

import copy
import pickle

import h5py
import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import signal
from sklearn.datasets import load_digits
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from threadpoolctl import threadpool_limits

import elmcore
from c_library import OK, Library, matrix
from elmcore import _elmcore as core
from elmcore.vision import ImageClassifier, LocalReceptiveFields, _front
from elmcore.vision._filter_bank import tents
from models import assert_close, entries_of, file_of, numbers
from support import LAYOUTS, ROOT, in_child, linux_only, process_bytes, small

DIGITS = load_digits()
IMAGES, LABELS = DIGITS.images[:300], DIGITS.target[:300]
NEW, TRUTH = DIGITS.images[1000:], DIGITS.target[1000:]


def classifier(**params):
    return ImageClassifier(**{"layers": (4, 8), "n_hidden": 100, "random_state": 0, **params})


def layer(count, **params):
    usual = {"filters": "kmeans", "activation": "crelu", "field": 3, "pool": 2, "random_state": 0}
    return LocalReceptiveFields(count, **usual | params)


def squares_by_scipy(model, image):
    bank, stride = model._bank, model.stride
    image, margins = (image.astype(float) - bank.offset) * bank.scale, []
    for side, field in zip(image.shape[:2], model.filters_.shape[1:3], strict=True):
        beyond = max((side - 1) // stride * stride + field - side, 0) * model.padding
        margins.append((beyond // 2, beyond - beyond // 2))
    image = np.pad(image, [*margins, (0, 0)], "edge")
    maps = [signal.correlate(image, each, "valid") for each in model.filters_.astype(float)]
    maps = np.dstack(maps)[::stride, ::stride] + bank.bias
    down, across = (tents(side, model.pool) for side in maps.shape[:2])
    return np.einsum(
        "py,qx,yxf->pqf", down, across, (np.dstack([maps, -maps]) - model.threshold).clip(0)
    )


@pytest.mark.each_isa
@settings(max_examples=60)
@given(
    st.tuples(st.integers(1, 21), st.integers(1, 21), st.sampled_from([1, 3, 6])),
    st.sampled_from([1, 4, 8, 16, 17, 64]),
    st.fixed_dictionaries(
        {
            "field": st.integers(1, 6),
            "pool": st.integers(1, 5),
            "stride": st.integers(1, 4),
            "padding": st.booleans(),
            "threshold": st.sampled_from([0, 0.3]),
        }
    ),
    st.sampled_from(["u1", "f4", "f8"]),
    st.sampled_from(list(LAYOUTS)),
)
def test_a_layer_against_scipy(shape, count, params, dtype, layout):
    images = LAYOUTS[layout](np.random.default_rng(0).integers(0, 256, (3, *shape)).astype(dtype))
    model = layer(count, flatten=False, **params).fit(images)
    expected = squares_by_scipy(model, images[2])
    assert_allclose(model.transform(images)[2] ** 2, expected, atol=1e-9 if dtype == "f8" else 2e-4)


@pytest.mark.each_isa
def test_kmeans_finds_planted_patterns():
    rng = np.random.default_rng(0)
    patterns = np.linalg.qr(rng.normal(size=(12, 3)))[0].T
    patches = patterns[np.arange(900) % 3] * rng.choice([-1, 1], (900, 1))
    weights, _ = core.patch_filters(patches + rng.normal(0, 0.02, (900, 12)), 12, 1, True, False, 0)
    likeness = np.abs(patterns @ weights) / np.linalg.norm(weights, axis=0)
    assert likeness.max(axis=0).min() > 0.98
    assert likeness.max(axis=1).min() > 0.99


@pytest.mark.each_isa
def test_the_projection_against_eigenvectors():
    rng = np.random.default_rng(0)
    spread = np.r_[np.geomspace(9, 3, 6), np.full(34, 0.1)]
    rows = rng.normal(size=(500, 40)) * spread @ np.linalg.qr(rng.normal(size=(40, 40)))[0] + 2
    weights, bias = core.principal_layer(rows, 6, 0)
    leading = np.linalg.eigvalsh(np.cov(rows.T, bias=True))[-6:]
    codes = rows @ weights + bias
    assert_allclose(codes.mean(axis=0), 0, atol=1e-5)
    found = np.linalg.eigvalsh(np.cov(codes.T, bias=True))
    assert_allclose(found, leading, rtol=1e-3)


def hidden_layer(model, images):
    """From the public layers and weights."""
    values = make_pipeline(*model.layers_).transform(images).reshape(len(images), -1)
    (_, projection), (_, scaling), (_, nodes), _ = model.weights_[-4:]
    offset, scale, _ = scaling["affine"]
    codes = (values @ projection["weights"] + projection["bias"] - offset) * scale
    return np.sin(codes @ nodes["weights"] + nodes["bias"])


@pytest.mark.parametrize("first", [60, 200])  # fewer rows than nodes, and more
def test_the_readout_is_ridge_regression_on_all_copies(first, path):
    weights = np.random.default_rng(0).uniform(0.5, 2, 300)
    model = classifier(n_hidden=150, mirror=True, shifts=(), alpha=3, dtype="f8", resumable=True)
    model.fit(IMAGES[:first], LABELS[:first], weights[:first])

    def assert_ridge_on(count):
        both = np.r_[IMAGES[:count], IMAGES[:count, :, ::-1]]
        signs = 2.0 * np.eye(10)[np.tile(LABELS[:count], 2)] - 1
        ridge = Ridge(3).fit(hidden_layer(model, both), signs, np.tile(weights[:count], 2))
        expected = ridge.predict(hidden_layer(model, NEW[:50]))
        assert_allclose(model.decision_function(NEW[:50]), expected, atol=1e-5)

    assert_ridge_on(first)
    model.partial_fit(IMAGES[first:250], LABELS[first:250], sample_weight=weights[first:250])
    elmcore.save(model, path)
    model = elmcore.load(path).partial_fit(IMAGES[250:], LABELS[250:], None, weights[250:])
    assert_ridge_on(300)


def test_the_defaults_beat_a_network_on_pixels():
    model = ImageClassifier(random_state=0).fit(IMAGES, LABELS)
    plain = elmcore.ELMClassifier(1000, random_state=0).fit(IMAGES.reshape(300, -1), LABELS)
    assert model.score(NEW, TRUTH) > plain.score(NEW.reshape(-1, 64), TRUTH)
    assert not model.mirror_
    assert_array_equal(model.predict_proba(NEW).argmax(axis=1), model.predict(NEW))


def test_many_images_get_the_hinge_loss_at_any_gain():
    model = classifier(n_hidden=3000, gain=0.1, shifts=1).fit(DIGITS.images, DIGITS.target)
    assert model.loss_ == "hinge"


def test_mirror_images_are_learned_where_they_keep_their_class():
    turned = np.random.default_rng(0).random((797, 1, 1)) < 0.5
    model = classifier().fit(np.where(turned, NEW[:, :, ::-1], NEW), TRUTH)
    assert model.mirror_


def test_lighting_is_ignored_unless_the_classes_lie_in_it():
    model = classifier().fit(IMAGES, LABELS)
    assert_allclose(model.decision_function(NEW + 20), model.decision_function(NEW), atol=0.02)
    dark = np.arange(300) % 2
    assert model.fit(IMAGES - 9 * dark[:, None, None], dark).score(NEW - 9, np.ones(797)) > 0.95


@pytest.mark.parametrize("shape", [(1, 1), (2, 90), (17, 23, 2), (150, 200, 3), (9, 9, 12)])
def test_images_of_any_size(shape):
    rng, y = np.random.default_rng(0), np.arange(24) % 2
    images = rng.integers(0, 60, (24, *shape), np.uint8)
    images[y == 1, :, ::4] += 150
    model = ImageClassifier("small", n_hidden=50, shifts=(), random_state=0)
    assert model.fit(images[:16], y[:16]).score(images[16:], y[16:]) == 1
    assert np.prod(model.layers_[-1].output_shape_[:2]) <= 25


def test_a_stream_takes_new_classes():
    model, early = classifier(n_hidden=300), LABELS < 7
    model.partial_fit(IMAGES[early], LABELS[early], classes=[11])
    model.partial_fit(IMAGES[~early], LABELS[~early])
    assert model.classes_.tolist() == [*range(10), 11]
    assert model.score(NEW[TRUTH >= 7], TRUTH[TRUTH >= 7]) > 0.7
    with pytest.raises(ValueError, match="mirror was 'auto'"):
        model.set_params(mirror=True).partial_fit(IMAGES, LABELS)


def test_images_of_no_weight_do_not_count():
    spoilt, weights = np.r_[IMAGES, 50 * NEW[:99]], np.r_[np.ones(300), np.zeros(99)]
    found = classifier(dtype="f8").fit(spoilt, np.r_[LABELS, LABELS[:99]], weights)
    expected = classifier(dtype="f8").fit(IMAGES, LABELS)
    assert_close(found.decision_function(NEW), expected.decision_function(NEW), "f4")


def test_a_spike_spoils_no_other_image():
    spoilt = IMAGES.copy()
    spoilt[7, 3, 3] = 1e30
    clean, found = (
        classifier().fit(X[:99], LABELS[:99]).score(NEW, TRUTH) for X in (IMAGES, spoilt)
    )
    assert found > clean - 0.03


@pytest.mark.parametrize("noise", [0, 0.02])
def test_rare_objects_before_a_still_background_are_learned(noise):
    rng = np.random.default_rng(0)
    background = rng.integers(0, 4, (8, 8))
    frames, new = (
        objects + background + noise * rng.normal(size=objects.shape)
        for objects in (np.r_[IMAGES, np.zeros((12_000, 8, 8))], NEW)
    )
    model = classifier(n_hidden=300, shifts=()).fit(frames, np.r_[LABELS, np.full(12_000, 10)])
    assert model.score(new, TRUTH) > 0.8


@pytest.mark.parametrize("count", [1, 7, 49, 50, 2000])
def test_the_sample_has_each_image_once_and_follows_the_weights(count):
    weights = np.r_[1e9, 1e4, np.full(24, 5.0), np.ones(24), np.zeros(9)]
    drawn, distinct = core.draw_rows(np.arange(59.0)[:, None], weights, count)
    assert len(drawn) == len(set(drawn)) == min(count, distinct)
    assert max(drawn) < distinct == 50
    assert 0 in drawn
    if count == 7:
        assert np.histogram(drawn, [0, 2, 26, 50])[0].tolist() in ([2, 4, 1], [2, 5, 0])


def test_forms_of_the_same_images(tmp_path, monkeypatch):
    images = IMAGES[:150].astype("u1")

    def scores(X):
        return classifier(shifts=1).fit(X, LABELS[:150]).decision_function(X)

    expected, boxed = scores(images), np.empty(150, object)
    boxed[:] = list(images)
    with h5py.File(tmp_path / "images.h5", "w") as file:
        stored = file.create_dataset("x", data=images, chunks=(7, 8, 8))
        for X in (boxed, [*map(Image.fromarray, images)], images.reshape(150, 64), stored):
            assert_array_equal(scores(X), expected)
    with threadpool_limits(1):
        assert_array_equal(scores(images), expected)
    monkeypatch.setattr(_front, "_MOST_HELD", 0)
    assert_allclose(scores(images), expected, atol=0.01)


def test_several_labels_and_progress(capsys):
    flags = np.c_[LABELS % 2, LABELS > 4]
    model = classifier(verbose=True).fit(IMAGES, flags)
    assert model.score(IMAGES, flags) > 0.85
    printed = capsys.readouterr().err
    assert all(stage in printed for stage in ("filters", "images", "tuning"))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_saving_freezing_and_onnx(dtype, path):
    images = np.random.default_rng(0).integers(0, 9, (80, 13, 10, 3)).astype(dtype)
    layers = [layer(5, field=4, stride=2, pool=1, padding=True, threshold=0.3), layer(3, stride=2)]
    model, rows = classifier(layers=layers, alpha=1, dtype=dtype), images.reshape(80, -1)
    expected = model.fit(images, LABELS[:80] % 3).decision_function(images)
    elmcore.save(model, path)
    for twin in (elmcore.load(path), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_array_equal(twin.decision_function(images), expected)
    predictor = elmcore.Predictor.load(path)
    assert_close(predictor.scores(rows), expected, dtype)
    assert_array_equal(predictor.scores(rows[3]), predictor.scores(rows)[3])
    session = onnxruntime.InferenceSession(elmcore.to_onnx(model, dtype=dtype).SerializeToString())
    assert_close(session.run(["scores"], {"X": rows})[0], expected, dtype)


@linux_only
def test_the_c_library_goes_on_learning(path):
    model = classifier(shifts=(), resumable=True).fit(IMAGES[:200], LABELS[:200])
    elmcore.save(model.partial_fit(IMAGES[200:250], LABELS[200:250]), path)
    library, scores = Library(), np.empty((50, 10))
    learner = library.new("learner_load", bytes(path))
    assert library.learner_update(learner, matrix(IMAGES[250:]), matrix(LABELS[250:]), None) == OK
    assert library.learner_scores(learner, matrix(NEW[:50]), scores) == OK
    expected = model.partial_fit(IMAGES[250:], LABELS[250:]).decision_function(NEW[:50])
    assert_allclose(scores, expected, atol=2e-3)


def test_a_file_holds_no_image(path):
    images = np.random.default_rng(0).normal(size=(30, 8, 8)).astype("f4")
    model = classifier(resumable=True).fit(images, LABELS[:30])
    for _ in range(2):
        elmcore.save(model, path)
        file = path.read_bytes()
        assert not any(
            line.astype(kind).tobytes() in file for line in images[:, 3] for kind in "fd"
        )
        model.partial_fit(images, LABELS[:30])


def growth_of_the_peak():
    images = np.random.default_rng(0).integers(0, 256, (12_000, 16, 16), np.uint8)
    model = classifier(layers=(32, 2), n_hidden=20, mirror=False, shifts=(), gain=1, alpha=1)
    model.fit(images[:2000], np.arange(2000) % 2)
    before = process_bytes("VmHWM")
    model.fit(images, np.arange(12_000) % 2).predict(images)
    return process_bytes("VmHWM") - before


@linux_only
def test_the_feature_maps_are_never_held():
    """Those of the first layer would take 200 MB, even after pooling."""
    assert in_child(growth_of_the_peak) < 80e6


@pytest.mark.each_isa
def test_the_saved_file():
    path = ROOT / "tests" / "saved" / "images-v7" / "ImageClassifier.elm"
    with np.load(path.with_name("answers.npz")) as answers:
        X, y, before, after = (answers[name] for name in ("X", "y", "before", "after"))
    model = elmcore.load(path)
    assert_allclose(elmcore.Predictor.load(path).scores(X.reshape(len(X), -1)), before, atol=2e-3)
    assert_allclose(model.decision_function(X), before, atol=2e-3)
    assert_allclose(model.partial_fit(X, y).decision_function(X), after, atol=2e-3)


@pytest.mark.parametrize(
    ("entry", "value", "message"),
    [
        ("1.frame", numbers(8, 8, 1, 1, 0), "no valid frame"),
        ("1.frame", numbers(8, 8, -1, 1, 1), "no valid frame"),
        ("1.frame", numbers(8, 9, 1, 1, 1), "wrong shape"),
        ("1.frame", numbers(8, 8, 1, 1, 2**21), "too large"),
        ("1.threshold", numbers(1, 1), "wrong shape"),
    ],
)
def test_damaged_filters(entry, value, message, path):
    elmcore.save(layer(2, padding=True).fit(IMAGES[:9]), path)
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
        ({}, [*IMAGES[:299], IMAGES[0, :5]], r"mixed sizes: X\[299\] has shape \(5, 8\)"),
        ({}, with_nan(IMAGES), "NaN.*250|250.*NaN"),
        ({}, np.stack([IMAGES] * 3, axis=1), "channels seem to come first"),
        ({}, ["cat.png"] * 300, "real numbers"),
        ({"size": "huge"}, IMAGES, "size must be one of"),
        ({"layers": (4, 0)}, IMAGES, "each of layers"),
        ({"layers": (4, layer(3))}, IMAGES, "all numbers or all"),
        ({"layers": [layer(3, threshold=1, activation="relu")]}, IMAGES, "threshold needs"),
        ({"layers": [layer(3, stride=0)]}, IMAGES, "stride"),
        ({"n_components": 0}, IMAGES, "n_components"),
        ({"mirror": 1}, IMAGES, "mirror"),
        ({"shifts": 8}, IMAGES, "leaves nothing"),
    ],
)
def test_a_bad_fit_keeps_the_model(params, X, message):
    model = classifier().fit(IMAGES[:50], LABELS[:50])
    before = model.decision_function(NEW[:5])
    with pytest.raises((TypeError, ValueError), match=message):
        model.set_params(**params).fit(X, LABELS)
    assert_array_equal(model.decision_function(NEW[:5]), before)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (IMAGES.reshape(-1, 4, 16), "those of the fit"),
        (with_nan(IMAGES), "NaN"),
        (IMAGES[0], "one image"),
    ],
)
def test_bad_images_after_a_fit(X, message):
    model = classifier().fit(IMAGES[:50], LABELS[:50])
    before = pickle.dumps(model)
    for call in (model.predict, lambda X: model.partial_fit(X, LABELS)):
        with pytest.raises(ValueError, match=message):
            call(X)
    assert pickle.dumps(model) == before


@estimator_checks.parametrize_with_checks([small(ImageClassifier)])
def test_estimator_checks(estimator, check):
    check(estimator)
