"""Loads the build of the core that suits this processor."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from ._cpu import instruction_sets

_KNOWN = ("baseline", "avx2", "avx512")


def _choose() -> str:
    ceiling = os.environ.get("ELMCORE_ISA", "").strip().lower() or _KNOWN[-1]
    if ceiling not in _KNOWN:
        raise ValueError(f"ELMCORE_ISA must be one of {', '.join(_KNOWN)}; got {ceiling!r}")
    return instruction_sets()[: _KNOWN.index(ceiling) + 1][-1]


INSTRUCTION_SET = _choose()

if TYPE_CHECKING:
    from . import _core_baseline as core
else:
    core = import_module(f"._core_{INSTRUCTION_SET}", __package__)

__all__ = ["INSTRUCTION_SET", "core"]
