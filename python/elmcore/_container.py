"""Writes the container of a model file; the core reads it. Needs NumPy alone."""

import os
import shutil
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _elmcore as core

_MAGIC = b"\x89ELM\r\n\x1a\n"
_LISTING = struct.Struct("<32s4Q")
_HEADER_SIZE = 32


class Container:
    def __init__(self) -> None:
        self._listings: list[tuple[str, int, int, int, int]] = []
        self._payloads: list[NDArray[np.uint8]] = []
        self._length = 0
        self._unshared: dict[tuple[int, int], tuple[NDArray[np.uint8], int]] = {}

    def add_numbers(self, name: str, values: NDArray[Any]) -> None:
        """A vector or matrix of float32 or float64."""
        matrix = np.ascontiguousarray(np.atleast_2d(values))
        rows, cols = matrix.shape
        self._add(name, matrix.itemsize, rows, cols, matrix.reshape(-1).view(np.uint8))

    def add_bytes(self, name: str, data: bytes | NDArray[np.uint8]) -> None:
        self._add(name, 1, 1, len(data), np.frombuffer(data, np.uint8))

    def add_strings(self, name: str, strings: list[str]) -> None:
        text = "".join(string.replace("\0", "\ufffd") + "\0" for string in strings)
        self.add_bytes(name, text.encode(errors="replace"))

    def _add(self, name: str, size: int, rows: int, cols: int, data: NDArray[np.uint8]) -> None:
        # The training state repeats the weights. The format lets two entries share bytes, no more.
        key = len(data), zlib.crc32(data.data)
        twin, offset = self._unshared.pop(key, (None, 0))
        if twin is None or not np.array_equal(twin, data):
            offset = self._length
            self._unshared[key] = data, offset
            self._payloads.append(data)
            self._length += len(data)
        self._listings.append((name, size, rows, cols, offset))

    def _pieces(self) -> list[bytes | memoryview]:
        start = _HEADER_SIZE + _LISTING.size * len(self._listings)
        pieces: list[bytes | memoryview] = [
            struct.pack("<2Q", start + self._length, len(self._listings)),
            *(
                _LISTING.pack(name.encode(), *shape, start + at)
                for name, *shape, at in self._listings
            ),
            *(payload.data for payload in self._payloads),
        ]
        checksum = 0
        for piece in pieces:
            checksum = zlib.crc32(piece, checksum)
        return [_MAGIC + struct.pack("<2I", core.FORMAT_VERSION, checksum), *pieces]

    def to_bytes(self) -> bytes:
        return b"".join(self._pieces())

    def write(self, path: str | os.PathLike[str]) -> None:
        """A reader sees the old file or the new one, whatever fails."""
        target = Path(os.path.realpath(os.fsdecode(path)))
        if target.exists() and not target.is_file() and not target.is_dir():
            raise ValueError(f"path must name a regular file; got {path!r}")
        draft = target.parent / f".elmcore-{os.urandom(8).hex()}.tmp"
        try:
            with open(draft, "xb") as file:
                if target.is_file():
                    shutil.copymode(target, draft)
                file.writelines(self._pieces())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        finally:
            if draft.exists():
                draft.unlink()
