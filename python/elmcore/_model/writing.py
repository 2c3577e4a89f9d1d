"""Puts a model file where it belongs. The core reads and writes its bytes."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from .. import _elmcore as core


def bytes_of(file: core.ModelWriter) -> bytes:
    pieces: list[bytes] = []
    file.write(pieces.append)
    return b"".join(pieces)


def _replace(target: Path, draft: Path) -> None:
    """Windows refuses while a reader has the file open, which is seldom for long."""
    for _ in range(200 if os.name == "nt" and target.is_file() else 0):
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(0.01)
    draft.replace(target)


def write(file: core.ModelWriter, path: str | os.PathLike[str]) -> None:
    """A reader sees the old file or the new one, whatever fails."""
    target = Path(os.path.realpath(os.fsdecode(path)))
    if target.exists() and not target.is_file() and not target.is_dir():
        raise ValueError(f"path must name a regular file; got {path!r}")
    draft = target.parent / f".elmcore-{os.urandom(8).hex()}.tmp"
    try:
        with open(draft, "xb") as out:
            if target.is_file():
                shutil.copymode(target, draft)
            file.write(out.write)
            out.flush()
            os.fsync(out.fileno())
        _replace(target, draft)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        if draft.exists():
            draft.unlink()
