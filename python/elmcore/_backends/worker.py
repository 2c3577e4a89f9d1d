"""What all work on a device shares: its checks, its settings and its errors."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import _elmcore as core
from .precision import float32_products

_ADVICE = "use fewer nodes, dtype='float32' or device='cpu', or free some memory there"
_PIECE_NUMBERS = 2**20
# Fits on one device take turns, so that none takes the memory that another has just found free.
_TURNS: dict[torch.device, RLock] = {}


def checked_device(given: Any) -> torch.device:
    try:
        device = torch.device(given)
    except RuntimeError as error:
        raise ValueError(f"device={given!r} is not valid: {error}") from None
    if device.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be a CUDA device or the CPU; got {given!r}")
    if device.type == "cpu":
        return device
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if (device.index or 0) >= count:
        cause = (
            f"PyTorch sees {count} CUDA devices; check the driver and CUDA_VISIBLE_DEVICES"
            if torch.version.cuda or torch.version.hip
            else "this PyTorch was built without CUDA; install a CUDA build of it"
        )
        raise ValueError(f"device={given!r} is not available: {cause}, or use device='cpu'")
    return torch.device(
        "cuda", torch.cuda.current_device() if device.index is None else device.index
    )


@contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    try:
        with (
            _TURNS.setdefault(device, RLock()),
            torch.no_grad(),
            torch.autocast(device.type, enabled=False),
            float32_products("ieee"),
        ):
            yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(f"{device} ran out of memory; {_ADVICE}. {error}") from None


def free_bytes(device: torch.device) -> int:
    """Of a CUDA device, with what PyTorch has set aside and does not use."""
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return int(torch.cuda.mem_get_info(device)[0] + unused)


def refuse_non_finite(name: str, block: Tensor, first: int = 0) -> None:
    if not block.isfinite().all():
        row, col = (~block.isfinite()).nonzero()[0].tolist()
        kind = "NaN" if block[row, col].isnan() else "infinity"
        raise ValueError(f"{name} contains {kind} at row {first + row}, column {col}")


def float_type(single: bool) -> torch.dtype:
    return torch.float32 if single else torch.float64


def spans(first: int, end: int, step: int) -> list[tuple[int, int]]:
    return [(start, min(start + step, end)) for start in range(first, end, step)]


class Worker:
    """An object whose methods the core calls, with arrays that it must not keep."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        # Numbers in a block. Free memory plays no part, since the size affects rounding.
        self.block_size = 2**27 if device.type == "cuda" else 2**22

    def invoke(self, method: str, *arguments: Any) -> Any:
        with working_on(self.device):
            found = getattr(self, method)(*map(self._received, arguments))
            if isinstance(found, Worker):
                return found
            parts = found if isinstance(found, tuple) else (found,)
            with float32_products(None):
                return [_matrix_of(part) for part in parts if part is not None]

    def _received(self, value: Any) -> Any:
        return self.upload(value, copy=True) if isinstance(value, np.ndarray) else value

    def upload(self, array: NDArray[Any], *, copy: bool = False) -> Tensor:
        if _suits_torch(array):
            return torch.from_numpy(array).to(self.device, copy=copy)
        # It may be a memory map that is larger than the host's memory, so it is copied in pieces.
        step = max(_PIECE_NUMBERS * len(array) // max(array.size, 1), 1)
        pieces = (array[first : first + step] for first in range(0, max(len(array), 1), step))
        return self.joined((_suitable_copy(piece) for piece in pieces), len(array))

    def joined(self, pieces: Iterable[NDArray[Any]], rows: int) -> Tensor:
        """Uploads them one by one into a tensor of so many rows."""
        whole, first = None, 0
        for piece in map(self.upload, pieces):
            if whole is None:
                whole = piece.new_empty(rows, *piece.shape[1:])
            whole[first : first + len(piece)] = piece
            first += len(piece)
        assert whole is not None
        return whole

    def require(self, size: float, what: str) -> None:
        if self.device.type == "cpu":
            core.require_memory(size, what)
        elif size > (free := free_bytes(self.device)):
            raise MemoryError(
                f"{what} needs {size / 2**30:.1f} GiB of memory on {self.device}, but only "
                f"{free / 2**30:.1f} GiB is available; {_ADVICE}"
            )

    def zeros(self, rows: int, cols: int, dtype: torch.dtype = torch.float64) -> Tensor:
        self.require(rows * cols * dtype.itemsize, f"a matrix of {rows} × {cols}")
        return torch.zeros(rows, cols, dtype=dtype, device=self.device)

    def in_stage(
        self, name: str, parts: list[tuple[int, int]], work: Callable[[int, int], None]
    ) -> None:
        """Calls ``work`` on each part and waits for it, so that progress and Ctrl-C keep step."""

        def step(number: int) -> None:
            work(*parts[number])
            if self.device.type == "cuda":
                with float32_products(None):
                    torch.cuda.synchronize(self.device)

        core.in_stage(name, len(parts), step)


def _suits_torch(array: NDArray[Any]) -> bool:
    """Even a contiguous array may have a negative stride, along an axis of length 1."""
    flags, forwards = array.flags, min(array.strides, default=0) >= 0
    return flags.c_contiguous and flags.behaved and forwards and array.dtype != np.uint16


def _suitable_copy(array: NDArray[Any]) -> NDArray[Any]:
    """PyTorch can do little with uint16."""
    return np.array(array, np.int32 if array.dtype == np.uint16 else None, order="C")


def _matrix_of(value: Any) -> NDArray[Any]:
    return np.atleast_2d(value.cpu().numpy() if isinstance(value, Tensor) else value)
