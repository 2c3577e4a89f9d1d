"""What all work on a device shares: its checks, its settings and its errors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import _elmcore as core

_ADVICE = "use fewer nodes, dtype='float32' or device='cpu', or free some memory there"
# PyTorch's precision is one setting for the whole process.
_SETTINGS_LOCK = RLock()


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
def float32_products(device: torch.device, *, tensor_cores: bool = False) -> Iterator[None]:
    """Sets their precision, whatever the user has chosen for other work, and then restores it."""
    on_gpu = device.type == "cuda"
    setting = (torch.backends.cuda if on_gpu else torch.backends.mkldnn).matmul
    with _SETTINGS_LOCK:
        before = setting.fp32_precision
        setting.fp32_precision = "tf32" if tensor_cores and on_gpu else "ieee"
        try:
            yield
        finally:
            setting.fp32_precision = "none"  # what was inherited stays so
            if setting.fp32_precision != before:
                setting.fp32_precision = before


@contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    try:
        with torch.no_grad(), torch.autocast(device.type, enabled=False), float32_products(device):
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
            return [_matrix_of(part) for part in parts if part is not None]

    def _received(self, value: Any) -> Any:
        return self.upload(value, copy=True) if isinstance(value, np.ndarray) else value

    def upload(self, array: NDArray[Any], *, copy: bool = False) -> Tensor:
        if array.dtype == np.uint16:  # PyTorch can do little with those
            array = array.astype(np.int32)
        plain = np.require(array, requirements=["C_CONTIGUOUS", "ALIGNED", "WRITEABLE"])
        if min(plain.strides, default=0) < 0:  # along an axis of length 1
            plain = plain.copy()
        return torch.from_numpy(plain).to(self.device, copy=copy)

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
                torch.cuda.synchronize(self.device)

        core.in_stage(name, len(parts), step)


def _matrix_of(value: Any) -> NDArray[Any]:
    return np.atleast_2d(value.cpu().numpy() if isinstance(value, Tensor) else value)
