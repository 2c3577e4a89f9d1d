"""A trained chain of stages, in a form that pickles."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from ._blocks import Matrix
from ._native import core

# Pickles hold plain arrays, so they open under any instruction set. Raise this number when
# their layout changes, and keep reading the old one.
_PICKLE_VERSION = 1


class Chain:
    def __init__(self, native: core.Chain) -> None:
        self.native = native

    def forward(self, x: Matrix) -> NDArray[Any]:
        return self.native.forward(x)

    def stages(self) -> dict[str, Any]:
        """A copy of every stage's numbers."""
        return self.native.stages()

    def __getstate__(self) -> dict[str, Any]:
        return {"version": _PICKLE_VERSION, **self.stages()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _PICKLE_VERSION:
            raise ValueError("this model was pickled by a newer elmcore; upgrade to open it")
        self.native = core.Chain(state)
