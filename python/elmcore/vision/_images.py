"""Pictures as users hold and save them, and OpenCV, which reads, resizes and equalises them."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._data import checks

Image: TypeAlias = NDArray[Any]
Grey: TypeAlias = NDArray[np.float32]

_ORIENTATION = 0x0112  # EXIF's tag
_SUFFIXES = [
    ".bmp",
    ".gif",
    ".jpeg",
    ".jpg",
    ".pbm",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
]


def opencv() -> Any:
    """Imports OpenCV on first use, since the filters and shifts do not need it."""
    try:
        import cv2
    except ModuleNotFoundError as error:
        error.add_note("this needs OpenCV, which elmcore's extra [vision] installs")
        raise
    return cv2


def _pillow() -> Any:
    try:
        from PIL import Image as Pillow
    except ModuleNotFoundError as error:
        error.add_note("this needs Pillow, which elmcore's extra [vision] installs")
        raise
    return Pillow


def checked(name: str, image: Any) -> Image:
    """Of shape (height, width, 1 or 3), without alpha. It may share memory with ``image``."""
    if image is None or isinstance(image, str | os.PathLike):
        raise TypeError(f"{name} must be an array, such as read_image gives; got {image!r}")
    if getattr(image, "mode", None) in ("P", "PA", "CMYK"):  # Pillow's; no colours as they are
        image = image.convert("RGB")
    pixels = checks.numeric(name, image)
    if pixels.ndim not in (2, 3) or pixels.size == 0 or np.atleast_3d(pixels).shape[2] > 4:
        raise ValueError(
            f"{name} must have shape (height, width), or (height, width, channels) with 1 to 4 "
            f"channels, and not be empty; got {pixels.shape}"
        )
    pixels = np.atleast_3d(pixels)
    # Their squares must fit in float32.
    if pixels.dtype.kind == "f" and not max(pixels.max(), -pixels.min()) < 1e15:
        raise ValueError(f"{name} contains NaN, infinity or numbers beyond 1e15")
    return pixels[..., : 3 if pixels.shape[2] > 2 else 1]


def grey(name: str, image: Any) -> Grey:
    """The channels count alike, so RGB and BGR give the same."""
    return np.ascontiguousarray(checked(name, image).mean(axis=2, dtype=np.float64), np.float32)


def each_of(name: str, items: Any, what: str) -> Iterator[tuple[str, Any]]:
    """The items of an array, list or iterator that is not empty, each with a name for messages."""
    if isinstance(items, str | bytes | os.PathLike) or not np.iterable(items):
        raise TypeError(f"{name} must be a sequence of {what}; got {type(items).__name__}")
    if isinstance(items, np.ndarray) and items.ndim == 3 and items.shape[2] == 3:
        raise ValueError(
            f"{name} must be a sequence of {what}, but looks like one colour image of shape "
            f"{items.shape}; pass a list"
        )
    number = -1
    for number, item in enumerate(items):
        yield f"{name}[{number}]", item
    if number < 0:
        raise ValueError(f"{name} is empty, but must be a sequence of {what}")


def greys(name: str, images: Any) -> Iterator[Grey]:
    return (grey(*named) for named in each_of(name, images, "images"))


def size_of(name: str, value: Any) -> tuple[int, int]:
    if not isinstance(value, list | tuple | np.ndarray) or len(value) != 2:
        raise ValueError(f"{name} must be (height, width); got {value!r}")
    height, width = (checks.count(f"each of {name}", each) for each in value)
    if height * width > 2**20:
        raise ValueError(f"{name} must have at most 2**20 pixels; got {value!r}")
    return height, width


def resized(image: Image, size: tuple[int, int]) -> Image:
    """To (height, width). Shrinking averages, so that fine detail does not alias."""
    cv2 = opencv()
    shrinks = size[0] * size[1] < image.shape[0] * image.shape[1]
    how = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    result: Image = cv2.resize(image, size[::-1], interpolation=how)
    return result


def read_image(path: str | os.PathLike[str]) -> Image:
    """Read an image file as an image viewer would show it.

    The image is turned upright according to its EXIF data, and transparent parts become white.

    Parameters
    ----------
    path : str or path-like
        The image file.

    Returns
    -------
    image : ndarray of shape (height, width) or (height, width, 3)
        The grey or RGB pixels.

    Raises
    ------
    ValueError
        If the file cannot be decoded.
    """
    cv2, pillow = opencv(), _pillow()
    data = Path(path).read_bytes()
    raw = np.frombuffer(data, np.uint8)
    image = cv2.imdecode(raw, cv2.IMREAD_UNCHANGED) if data else None
    turn = 1
    # Pillow knows more ways to note transparency and orientation. OpenCV keeps more than 8 bits.
    with suppress(OSError, SyntaxError, ValueError), pillow.open(io.BytesIO(data)) as picture:
        if image is None or image.dtype == np.uint8:
            return _as_shown(picture)
        if picture.format != "TIFF":  # which OpenCV has turned already
            turn = picture.getexif().get(_ORIENTATION, 1)
    if image is None:
        raise ValueError(f"{os.fspath(path)} is not an image, or is damaged")
    if image.ndim == 3:
        image = _over_white(image)[..., ::-1]
    image = image.swapaxes(0, 1) if turn in (5, 6, 7, 8) else image
    down, across = (-1 if turn in turns else 1 for turns in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return np.ascontiguousarray(image[::down, ::across])


def _over_white(image: Image) -> Image:
    if image.shape[2] != 4:
        return image
    white = np.iinfo(image.dtype).max if image.dtype.kind in "iu" else 1
    return np.asarray(white - (white - image[..., :3]) * (image[..., 3:] / white), image.dtype)


def _as_shown(picture: Any) -> Image:
    from PIL.ImageOps import exif_transpose

    upright: Any = exif_transpose(picture)
    if upright.has_transparency_data:
        return _over_white(np.array(upright.convert("RGBA")))
    return np.array(upright.convert("L" if upright.mode in ("1", "L") else "RGB"))


def read_frames(path: str | os.PathLike[str]) -> Iterator[Image]:
    """Read the frames of a video, or the images in a folder, one at a time.

    Parameters
    ----------
    path : str or path-like
        A video file or a folder. A folder's images are sorted by name, with numbers in numeric
        order, so that 2 comes before 10. Hidden files and files that are not images are skipped.

    Returns
    -------
    frames : iterator of ndarray
        Each frame as a grey or RGB image.

    Raises
    ------
    ValueError
        If there is no frame.
    """
    if not Path(path).is_dir():
        file = Path(path).resolve(strict=True)
        return _animation(file) if file.suffix.lower() in (".gif", ".webp") else _video_frames(file)
    files = [
        file
        for file in Path(path).iterdir()
        if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".") and not file.is_dir()
    ]
    if not files:
        raise ValueError(f"the folder {os.fspath(path)} has no pictures ({' '.join(_SUFFIXES)})")
    return map(read_image, sorted(files, key=_with_padded_numbers))


def _with_padded_numbers(file: Path) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(32), file.name), file.name


def _animation(file: Path) -> Iterator[Image]:
    try:
        with _pillow().open(file) as picture:
            for number in range(getattr(picture, "n_frames", 1)):
                picture.seek(number)
                yield _as_shown(picture.convert("RGBA"))
    except (OSError, EOFError, IndexError, SyntaxError) as error:
        raise ValueError(f"{file} is not a video, or is damaged") from error


def _video_frames(file: Path) -> Iterator[Image]:
    cv2 = opencv()
    video = cv2.VideoCapture(str(file))
    try:
        video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # some releases have it off
        found, frame = video.read()
        if not found:
            raise ValueError(f"{file} is not a video, or is damaged")
        while found:
            yield np.ascontiguousarray(frame[..., ::-1])
            found, frame = video.read()
    finally:
        video.release()
