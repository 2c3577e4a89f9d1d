"""Reading pictures and videos as people save them."""

import struct

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from elmcore.vision import local_graph_structure, read_frames, read_image
from support import run_python

RGB = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)


@pytest.mark.parametrize("name", ["a.png", "b.BMP", "c.tiff", "été 图.ppm"])
def test_colour_files(name, tmp_path):
    Image.fromarray(RGB).save(tmp_path / name)
    assert_array_equal(read_image(tmp_path / name), RGB)


@pytest.mark.parametrize("mode", ["1", "L", "P", "LA", "RGBA"])
def test_each_kind_of_png(mode, tmp_path):
    picture = Image.fromarray(RGB).convert(mode)
    picture.save(tmp_path / "a.png")
    found = np.broadcast_to(np.atleast_3d(read_image(str(tmp_path / "a.png"))), RGB.shape)
    assert_array_equal(found, picture.convert("RGB"))


def test_sixteen_bits_are_kept(tmp_path):
    deep = RGB[..., 0].astype(np.uint16) * 250
    Image.fromarray(deep).save(tmp_path / "a.png")
    assert_array_equal(read_image(tmp_path / "a.png"), deep)


def test_ink_on_a_transparent_page(tmp_path):
    Image.fromarray(np.dstack([0 * RGB, RGB[..., 0]])).save(tmp_path / "a.png")
    assert_allclose(read_image(tmp_path / "a.png")[..., 1], 255 - RGB[..., 0], atol=1)


def test_a_photograph_is_turned_upright(tmp_path):
    note = Image.Exif()
    note[0x0112] = 6
    Image.fromarray(RGB).save(tmp_path / "a.jpg", exif=note)
    assert read_image(tmp_path / "a.jpg").shape == (9, 6, 3)


UPRIGHT = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, -1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: np.rot90,
}


@pytest.mark.parametrize("turn", UPRIGHT)
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("kind", ["grey", "deep", "grey and alpha", "colour and alpha"])
def test_orientation_and_transparency_together(turn, name, kind, tmp_path):
    alpha = RGB[::-1, :, :1]
    pixels = shown = RGB[..., 0].astype("u2") * 250 if kind == "deep" else RGB[..., 0]
    if "alpha" in kind:
        colour = RGB if "colour" in kind else RGB[..., :1]
        pixels = np.dstack([colour, alpha])
        shown = np.broadcast_to(255 - (255 - colour) * (alpha / 255), RGB.shape)
    note = Image.Exif()
    note[0x0112] = turn
    Image.fromarray(pixels).save(tmp_path / name, exif=note)
    assert_allclose(read_image(tmp_path / name), UPRIGHT[turn](shown), atol=1)


def test_the_frames_of_a_gif_lie_over_white(tmp_path):
    first, *rest = (Image.fromarray(np.uint8([[[red, 0, 0, 255], [0] * 4]])) for red in (50, 99))
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, disposal=2)
    expected = [[[[red, 0, 0], [255] * 3]] for red in (50, 99)]
    assert_array_equal(list(read_frames(tmp_path / "a.gif")), expected)
    assert_array_equal(read_image(tmp_path / "a.gif"), expected[0])


def test_a_video_from_a_turned_camera(tmp_path):
    file, frame = tmp_path / "a.mp4", np.zeros((16, 32, 3), np.uint8)
    frame[:8, :8] = 255
    video = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"mp4v"), 9, (32, 16))
    video.write(frame)
    video.release()
    data = bytearray(file.read_bytes())
    clockwise = 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30
    struct.pack_into(">9i", data, data.index(b"tkhd") + 44, *clockwise)
    file.write_bytes(data)
    assert_allclose(next(read_frames(file)), np.rot90(frame, -1), atol=20)


def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path):
    for number in (10, 2, 1):
        Image.new("L", (3, 3), number).save(tmp_path / f"frame {number}.PNG")
    for other in ("._frame 1.png", "Thumbs.db", "notes.txt"):
        (tmp_path / other).write_text("?")
    (tmp_path / "older.png").mkdir()
    assert [frame[0, 0] for frame in read_frames(tmp_path)] == [1, 2, 10]


def test_a_video(tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 9, (32, 16))
    for red in (50, 150, 250):
        video.write(np.full((16, 32, 3), (0, 0, red), np.uint8))
    video.release()
    colours = [frame[8, 8] for frame in read_frames(tmp_path / "a.avi")]
    assert_allclose(colours, [(50, 0, 0), (150, 0, 0), (250, 0, 0)], atol=8)


@pytest.mark.parametrize("content", [b"", b"text", cv2.imencode(".png", RGB)[1].tobytes()[:60]])
def test_damaged_files(content, tmp_path):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(ValueError, match=r"a\.png is not an image"):
        read_image(tmp_path / "a.png")
    with pytest.raises(ValueError, match=r"a\.png is not a video"):
        next(read_frames(tmp_path / "a.png"))


def test_nothing_to_read(tmp_path):
    with pytest.raises(ValueError, match="has no pictures"):
        read_frames(tmp_path)
    for read in (read_image, read_frames):
        with pytest.raises(FileNotFoundError):
            read(tmp_path / "absent.png")


@pytest.mark.parametrize(
    "held",
    [
        RGB.tolist(),
        RGB[..., ::-1],
        np.asfortranarray(RGB, ">f8"),
        np.dstack([RGB, np.full((6, 9), 255)]),
        Image.fromarray(RGB),
    ],
    ids=["list", "BGR", "float", "alpha", "Pillow"],
)
def test_images_as_users_hold_them(held):
    assert_array_equal(local_graph_structure(held), local_graph_structure(RGB))


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (None, "read_image"),
        ("cat.png", "read_image"),
        (RGB[0, 0], "must have shape"),
        (RGB[:0], "not be empty"),
        (RGB.transpose(2, 0, 1), "1 to 4 channels"),
        (np.where(RGB > 200, np.nan, 0), "NaN"),
        (RGB * 1e300, "beyond"),
        (RGB * 1j, "real numbers"),
    ],
)
def test_bad_images(image, message):
    with pytest.raises((TypeError, ValueError), match=f"^image .*{message}"):
        local_graph_structure(image)


def test_without_opencv():
    printed = run_python("""
        import sys
        sys.modules["cv2"] = None
        import numpy as np
        from elmcore import vision
        print(vision.LocalReceptiveFields(4).fit_transform(np.eye(64)).shape)
        try:
            vision.motion_image(np.ones((2, 4, 4)))
        except ImportError as error:
            print(*error.__notes__)
    """)
    assert "(64, 4)" in printed
    assert "[vision]" in printed
