import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import make_samples as drawn
from elmcore.vision import Tracker, read_frames
from support import DATA

PLACES = np.linspace((20, 30, 60), (150, 100, 84), 40)
FRAMES = drawn.drive(np.random.default_rng(0), PLACES)
FIRST = (20, 30, 60, 30)


def started(frame=FRAMES[0], box=FIRST, **params):
    tracker = Tracker(**{"random_state": 0} | params)
    tracker.init(frame, box)
    return tracker


def follow(frames, box=FIRST, **params):
    tracker = started(frames[0], box, **params)
    return np.array([box, *map(tracker.update, frames[1:])])


def centres(boxes):
    return boxes[:, :2] + boxes[:, 2:] / 2


def true_centres(places):
    return places[:, :2] + places[:, 2:] * (0.5, 0.25)


@pytest.mark.parametrize(
    "held",
    [np.asarray, lambda frame: frame / 255, lambda frame: frame.mean(axis=2).astype(np.uint16)],
    ids=["colour", "float", "grey"],
)
def test_it_follows_a_target_that_grows(held):
    frames = [held(frame) for frame in FRAMES]
    for seed in range(5):
        boxes = follow(frames, random_state=seed)
        assert_allclose(centres(boxes), true_centres(PLACES), atol=12)  # it travels 158 pixels
        assert_allclose(boxes[-1, 2], PLACES[-1, 2], rtol=0.15)  # and grows by 40%


def test_a_fixed_size():
    assert_allclose(follow(FRAMES[:9], track_scale=False)[:, 2:], [FIRST[2:]] * 9)


def test_a_pickled_or_restarted_tracker_gives_the_same_boxes():
    tracker = started()
    twin, first = pickle.loads(pickle.dumps(tracker)), tracker.update(FRAMES[1])
    tracker.init(FRAMES[0], FIRST)
    assert first == twin.update(FRAMES[1]) == tracker.update(FRAMES[1])


@pytest.mark.parametrize(
    "cover", [0 * FRAMES[0], drawn.clutter(np.random.default_rng(0), 200, 320)]
)
def test_confidence_falls_while_the_target_is_hidden(cover):
    tracker = started()
    box = tracker.update(FRAMES[1])
    assert tracker.confidence > 0.5
    for _ in range(10):
        tracker.update(cover)
        assert 0 <= tracker.confidence < 0.3
    assert_allclose(tracker.update(FRAMES[1]), box, atol=3)
    assert tracker.confidence > 0.5


def test_a_target_that_crosses_the_border():
    places = np.linspace((-15, -6, 60), (60, 50, 60), 20)
    boxes = follow(drawn.drive(np.random.default_rng(0), places), (-15, -6, 60, 30))
    assert_allclose(centres(boxes), true_centres(places), atol=8)
    places = np.linspace((220, 80, 60), (420, 80, 60), 40)
    found = centres(follow(drawn.drive(np.random.default_rng(0), places), (220, 80, 60, 30)))
    assert_allclose(found[:12], true_centres(places)[:12], atol=8)
    assert ((found >= 0) & (found <= (320, 200))).all()


@pytest.mark.parametrize(
    "box", [(0, 0, 320, 200), (50, 50, 1, 1), (319, 0, 2, 700), (-99, -99, 100, 100)]
)
@pytest.mark.parametrize("frames", [FRAMES[:3], [np.zeros((200, 320))] * 3], ids=["drawn", "blank"])
def test_odd_boxes(frames, box):
    boxes = follow(frames, box)
    assert np.isfinite(boxes).all()
    assert (boxes[:, 2:] > 0).all()


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("init", (FRAMES[0], (1, 2, 3)), "box must be"),
        ("init", (FRAMES[0], (1, 2, 0, 4)), "at least 1"),
        ("init", (FRAMES[0], (1, np.nan, 3, 4)), "box must be"),
        ("init", (FRAMES[0], (320, 2, 3, 4)), "outside"),
        ("init", (FRAMES[0], (0, 0, 1e9, 4)), "times"),
        ("update", (None,), "frame must be an array"),
        ("update", (FRAMES[1][:99],), "the first frame"),
        ("update", (FRAMES[1][..., 0],), "the first frame"),
        ("update", (FRAMES[1] * np.nan,), "NaN"),
    ],
)
def test_a_bad_call_changes_nothing(method, arguments, message):
    tracker = started()
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(tracker, method)(*arguments)
    assert tracker.update(FRAMES[1]) == started().update(FRAMES[1])


def test_misuse():
    with pytest.raises(ValueError, match="call init"):
        Tracker().update(FRAMES[0])
    with pytest.raises(ValueError, match="memory"):
        started(memory=0)


def test_david():
    folder = DATA / "vision" / "otb" / "David"
    if not folder.exists():
        pytest.skip("the data set vision/otb/David is missing")
    truth = np.loadtxt(folder / "groundtruth_rect.txt", delimiter=",") - (1, 1, 0, 0)
    boxes = follow(list(read_frames(folder / "img")), truth[0])
    assert np.mean(np.hypot(*(centres(boxes) - centres(truth)).T) <= 20) >= 0.9
