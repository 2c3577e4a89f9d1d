import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import elmcore
import make_samples as drawn
from elmcore.vision import Detector, LocalReceptiveFields
from elmcore.vision._windows import equalised, suppress

RNG = np.random.default_rng(0)
CARS = [drawn.add_car(drawn.clutter(RNG, 30, 60), RNG, 0, 0, 60) for _ in range(80)]
BACKGROUNDS = [drawn.clutter(RNG, 100, 150) for _ in range(5)]
TRUTH = np.array([(10, 10, 60, 30), (90, 60, 104, 52), (185, 5, 60, 30)])  # the last sticks out
STREET = drawn.clutter(RNG, 120, 240)
for box in TRUTH:
    drawn.add_car(STREET, RNG, *box[:3])


@pytest.fixture(scope="module")
def fitted():
    head = elmcore.ELMClassifier(300, activation="tanh", gain=1, scaling="common")
    estimator = make_pipeline(LocalReceptiveFields(16, 3, 3), head)
    model = Detector(estimator, window=(12, 24), stride=1, mining_rounds=1, random_state=0)
    return model.fit(CARS, BACKGROUNDS)


@pytest.fixture
def detector(fitted):
    return copy.copy(fitted)


def test_cars_of_any_size_are_found_and_nothing_else(detector):
    boxes, scores = detector.detect(STREET)
    assert_allclose(boxes[boxes[:, 0].argsort()], TRUTH, atol=13)
    assert list(scores) == sorted(scores, reverse=True)
    assert detector.n_negatives_[1] > detector.n_negatives_[0]


def test_the_search_changes_without_a_new_fit(detector):
    boxes, _ = detector.set_params(scales=[104 / 60]).detect(STREET)
    assert_allclose(boxes[:1], TRUTH[1:2], atol=5)
    assert detector.set_params(threshold=9).detect(STREET).boxes.shape == (0, 4)


def test_the_range_and_order_of_colours_do_not_matter(detector):
    expected = detector.set_params(scales=[1]).detect(STREET)
    for image in (STREET / 255, STREET[..., ::-1], STREET.mean(axis=2) * 40 - 9000):
        found = detector.detect(image)
        assert_allclose(found.boxes, expected.boxes)
        assert_allclose(found.scores, expected.scores, atol=0.02)


@pytest.mark.parametrize("image", [np.full((60, 90), 0.3), STREET[:3, :3], STREET[:1]])
def test_blank_and_tiny_images_hold_nothing(detector, image):
    assert len(detector.set_params(threshold=-9).detect(image).scores) == 0


def test_equalising_gives_ranks():
    windows = np.random.default_rng(0).integers(0, 200, (5, 8, 8)).astype(np.float32)
    ranks = rankdata(windows.reshape(5, -1), "max", axis=1)
    ranks -= ranks.min(axis=1, keepdims=True)
    assert_allclose(equalised(windows)[0], 255 * ranks / ranks.max(axis=1)[:, None], atol=0.51)


@given(st.lists(st.tuples(*[st.integers(1, 9)] * 4), min_size=1, max_size=12))
def test_a_box_is_kept_unless_a_better_kept_one_covers_it(boxes):
    cells = [{(x + i, y + j) for i in range(w) for j in range(h)} for x, y, w, h in boxes]
    kept = list(suppress(np.array(boxes, float), -np.arange(len(boxes)), 0.4))
    for number, own in enumerate(cells):
        shared = [len(own & cells[k]) / min(len(own), len(cells[k])) for k in kept if k < number]
        assert (number in kept) == (max(shared, default=0) <= 0.4)


def test_saving(detector, path):
    elmcore.save(detector.set_params(scales=(1,)), path)
    for twin in (elmcore.load(path), pickle.loads(pickle.dumps(detector))):
        assert_array_equal(twin.detect(STREET).scores, detector.detect(STREET).scores)


@pytest.mark.parametrize(
    ("params", "positives", "negatives", "message"),
    [
        ({}, [], BACKGROUNDS, "positives is empty"),
        ({}, CARS, None, "negatives must be a sequence"),
        ({}, CARS, [np.full((40, 40), np.nan)], r"negatives\[0\] contains NaN"),
        ({}, np.ones((5, 30, 60)), BACKGROUNDS, "positives are all blank"),
        ({}, CARS, np.ones((5, 30, 60)), "negatives are all blank"),
        ({}, CARS, BACKGROUNDS[0], "one colour image"),
        ({"window": (2, 9)}, CARS, BACKGROUNDS, "needs 4 each way"),
        ({"scales": 1}, CARS, BACKGROUNDS, "scales must"),
        ({"stride": 0}, CARS, BACKGROUNDS, "stride"),
        ({"threshold": np.nan}, CARS, BACKGROUNDS, "threshold"),
        ({"mining_rounds": -1}, CARS, BACKGROUNDS, "mining_rounds"),
        ({"estimator": elmcore.ELMRegressor()}, CARS, BACKGROUNDS, "decision_function"),
    ],
)
def test_a_bad_fit_keeps_the_detector(detector, params, positives, negatives, message):
    before = detector.estimator_, detector.window_
    with pytest.raises((TypeError, ValueError), match=message):
        detector.set_params(**params).fit(positives, negatives)
    assert (detector.estimator_, detector.window_) == before


def test_bad_searches(detector):
    with pytest.raises(NotFittedError):
        Detector().detect(STREET)
    with pytest.raises(ValueError, match="enlarges the image"):
        detector.set_params(scales=[1e-6]).detect(STREET)
