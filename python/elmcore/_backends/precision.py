"""Shares PyTorch's precision of float32 products, which is one setting for the whole process.

Threads that want the same precision hold it together. A product reads the setting when it is
queued, so a thread lets go while it waits for its GPU, and the other GPUs can be given work.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition, get_ident

import torch

_SETTINGS = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul
_changed = Condition()
_holders: dict[int, str] = {}  # for each thread; all hold the same
_users_own: list[str] = []


def _hold(precision: str | None) -> None:
    """In place of what this thread has held so far."""
    with _changed:
        if _holders.pop(get_ident(), None) and not _holders:
            for setting, own in zip(_SETTINGS, _users_own, strict=True):
                setting.fp32_precision = "none"  # what was inherited stays so
                if setting.fp32_precision != own:
                    setting.fp32_precision = own
            _changed.notify_all()
        if precision is None:
            return
        _changed.wait_for(lambda: all(held == precision for held in _holders.values()))
        if not _holders:
            _users_own[:] = [setting.fp32_precision for setting in _SETTINGS]
        _holders[get_ident()] = precision
        on_gpu, on_cpu = _SETTINGS
        on_gpu.fp32_precision, on_cpu.fp32_precision = precision, "ieee"


@contextmanager
def float32_products(precision: str | None) -> Iterator[None]:
    """Sets "ieee" or "tf32", whatever the user has chosen. None is for code without products."""
    before = _holders.get(get_ident())
    try:
        _hold(precision)
        yield
    finally:
        _hold(before)
