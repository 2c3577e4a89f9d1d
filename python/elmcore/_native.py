"""Loads the build of the core that suits this processor."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._cpu import choose_instruction_set

INSTRUCTION_SET = choose_instruction_set()

if TYPE_CHECKING:
    from . import _core_baseline as core
else:
    core = import_module(f"._core_{INSTRUCTION_SET}", __package__)

__all__ = ["INSTRUCTION_SET", "core"]
