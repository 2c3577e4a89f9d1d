"""Each example, on the files that make_samples.py draws."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from elmcore.vision import read_image
from support import run_example


def run(name, *arguments):
    run_example(f"vision/{name}", *arguments)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    run("make_samples", folder)
    return folder


@pytest.fixture
def printed(samples, capsys, monkeypatch, tmp_path):
    def lines(*command):
        monkeypatch.chdir(samples)
        run(*command, "--out", tmp_path / "out.png")
        assert read_image(tmp_path / "out.png").std() > 10
        return [line.split() for line in capsys.readouterr().out.splitlines()]

    return lines


@pytest.mark.slow
def test_detect(printed):
    boxes = np.array(printed("detect", "cars", "backgrounds", "street.png"), float)
    assert_allclose(np.sort(boxes[:, 0]), [20, 150, 330, 405], atol=12)


def test_track(printed):
    x, y, width, height, _ = map(float, printed("track", "drive", 20, 30, 60, 30)[-1])
    assert_allclose([x + width / 2, y + height / 2], [285, 145], atol=12)


def test_gestures(printed):
    lines = printed("gestures", "gestures", "new-gestures/lift", "new-gestures/zigzag")
    assert [name for _, name in lines] == ["lift", "zigzag"]


@pytest.mark.parametrize("name", ["characters", "classify"])
def test_letters(printed, name):
    assert printed(name, "letters", "new-letters") == [list("AEKRSZ")]


def test_a_wrong_folder_is_explained(samples):
    with pytest.raises(SystemExit, match="a folder for each"):
        run("characters", samples / "cars", samples / "cars")
