"""Gestures and characters."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score

import elmcore
import make_samples as drawn
from elmcore import ELMClassifier, HELMClassifier, SDAEDPELMClassifier
from elmcore.vision import (
    CharacterClassifier,
    GestureClassifier,
    local_graph_structure,
    motion_image,
)


def samples(draw, names, count, seed):
    rng, y = np.random.default_rng(seed), list(names) * count
    return [draw(rng, name) for name in y], y


CLIPS, LETTERS = samples(drawn.gesture, drawn.GESTURES, 10, 0), samples(drawn.letter, "AKS", 15, 0)


@pytest.fixture(scope="module")
def gestures():
    head = HELMClassifier((40,), 200)
    return GestureClassifier(head, size=(15, 20), shifts=1, random_state=0).fit(*CLIPS)


@pytest.fixture(scope="module")
def characters():
    head = SDAEDPELMClassifier((40,), 30)
    return CharacterClassifier(head, size=(20, 20), random_state=0).fit(*LETTERS)


@given(arrays.arrays(np.uint8, arrays.array_shapes(min_dims=2, max_dims=2)))
def test_lgs_walks_its_graph(image):
    def at(row, column):
        return image[np.clip(row, 0, len(image) - 1), np.clip(column, 0, image.shape[1] - 1)]

    codes = local_graph_structure(image)
    for r, c in np.ndindex(image.shape):
        left = [at(r, c), at(r - 1, c - 1), at(r + 1, c - 1), at(r, c)]
        right = [at(r, c + 1), at(r - 1, c + 2), at(r + 1, c + 2), at(r, c + 1)]
        walk = [*left, *right, at(r, c)]
        assert codes[r, c] == sum(128 >> edge for edge in range(8) if walk[edge + 1] >= walk[edge])


def test_a_motion_image_is_a_weighted_sum_of_differences():
    clip = np.random.default_rng(0).integers(0, 256, (5, 6, 8), np.uint8)
    fused = abs(clip[2] - 1.0 * clip[0]) + 2 * abs(clip[4] - 1.0 * clip[0])
    halved = fused.reshape(3, 2, 4, 2).mean(axis=(1, 3))
    for held in (clip, clip / 255, iter(clip), np.stack([clip] * 3, axis=3)):
        assert_allclose(motion_image(held, (3, 4), 3), halved / halved.max(), rtol=1e-5)


def test_cropping_ignores_the_place_of_a_motion():
    clip = np.zeros((6, 30, 30))
    clip[range(6), range(6), range(6)] = 1
    assert_array_equal(*(motion_image(each, crop=True) for each in (clip, np.roll(clip, 9, 2))))
    assert not motion_image(0 * clip, crop=True).any()


def test_new_gestures_are_recognised(gestures):
    assert gestures.score(*samples(drawn.gesture, drawn.GESTURES, 5, 1)) >= 0.9


def test_new_characters_are_recognised_in_any_shade_and_place(characters):
    images, y = samples(drawn.letter, "AKS", 8, 1)
    assert characters.score(images, y) >= 0.9
    moved = [np.pad(image, ((30, 0), (0, 9)), constant_values=235) for image in images]
    for changed in ([1 - image / 255 for image in images], moved):
        assert characters.score(changed, y) >= 0.9
    assert not characters.prepare([np.ones((9, 9))]).any()


def test_another_estimator_under_cross_validation():
    model = CharacterClassifier(RidgeClassifier(), size=(16, 16))
    assert cross_val_score(model, *LETTERS, cv=3).mean() >= 0.9
    assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize(("name", "X"), [("gestures", CLIPS[0]), ("characters", LETTERS[0])])
def test_saving_and_shipping(name, X, request, path):
    model = request.getfixturevalue(name)
    elmcore.save(model, path)
    for twin in (elmcore.load(path), pickle.loads(pickle.dumps(model))):
        assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
    for predictor in (elmcore.Predictor.load(path), elmcore.freeze(model.estimator_)):
        assert_array_equal(predictor.predict(model.prepare(X)), model.predict(X))
    with pytest.raises(TypeError, match="estimator_"):
        elmcore.freeze(model)


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({}, [], "X is empty"),
        ({}, "clips/", "sequence of clips"),
        ({}, ["a.avi"] * 20, r"X\[0\] must be a sequence of frames"),
        ({}, [clip[:1] for clip in CLIPS[0]], "1 frame"),
        ({}, [[clip[0], clip[1][:9]] for clip in CLIPS[0]], r"X\[0\]\[1\] has"),
        ({}, CLIPS[0][:7], "7 and 40"),
        ({"n_frames": 1}, CLIPS[0], "n_frames"),
        ({"size": 60}, CLIPS[0], "size must"),
        ({"size": (4, 4), "shifts": 5}, CLIPS[0], "leaves nothing"),
    ],
)
def test_a_bad_fit_keeps_the_model(params, X, message):
    model = GestureClassifier(ELMClassifier(20), size=(6, 8), shifts=()).fit(*CLIPS)
    before = model.decision_function(CLIPS[0][:2])
    with pytest.raises((TypeError, ValueError), match=message):
        model.set_params(**params).fit(X, CLIPS[1])
    assert_array_equal(model.decision_function(CLIPS[0][:2]), before)


def test_one_image_is_no_sequence_of_them(characters):
    with pytest.raises(ValueError, match=r"X\[0\] must have shape"):
        characters.predict(LETTERS[0][0])
    with pytest.raises(ValueError, match="one colour image"):
        characters.predict(np.dstack(LETTERS[0][:3]))
