"""The core's stream, in a form that pickles."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _compat
from .. import _elmcore as core
from .chain import Chain


class Stream:
    """It changes in place, and is solved only when something asks for an answer."""

    __module__, __qualname__ = "elmcore", "_Stream"
    _solved: tuple[int, Chain, float] | None = None

    def __init__(self, native: core.Stream) -> None:
        self.native = native

    def solved(self) -> tuple[int, Chain, float]:
        solved, changes = self._solved, self.native.changes
        if solved is None or solved[0] != changes:
            chain, sharpness = self.native.solved()
            self._solved = solved = changes, Chain(chain), sharpness
        return solved

    @property
    def chain(self) -> Chain:
        return self.solved()[1]

    @property
    def sharpness(self) -> float:
        return self.solved()[2]

    @property
    def noise(self) -> NDArray[np.float64] | None:
        noise = self.native.noise()
        return noise if noise.size else None

    @property
    def intervals(self) -> dict[str, NDArray[Any]] | None:
        return self.native.intervals()

    def __deepcopy__(self, memo: object = None) -> Stream:
        return Stream(self.native.copy())

    __copy__ = __deepcopy__

    def __getstate__(self, keep_rows: bool = True) -> dict[str, Any]:
        return {"version": _compat.STREAM_VERSION, "parts": self.native.state(keep_rows)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _compat.refuse_newer(state["version"], _compat.STREAM_VERSION)
        self.native = core.Stream.restored(**state["parts"])
