"""The state of online least squares, in a form that pickles."""

from __future__ import annotations

from typing import Any

from .. import _compat
from .. import _elmcore as core
from .._data.frames import OnlyRow


class Learner:
    __module__, __qualname__ = "elmcore", "_Learner"
    # For single raw rows, made on demand: the encoding that they are for, and two readers.
    reading: tuple[Any, OnlyRow, core.RowReader] | None = None

    def __init__(self, native: core.Online) -> None:
        self.native = native

    def __getstate__(self) -> dict[str, Any]:
        return self.state()

    def state(
        self, file: core.ModelWriter | None = None, first_step: int = 0, keep_rows: bool = True
    ) -> dict[str, Any]:
        """A ``file`` gets the same state for the library, whose rows enter at ``first_step``."""
        return {
            "version": _compat.LEARNER_VERSION,
            **self.native.state(file, first_step, keep_rows),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        _compat.refuse_newer(state["version"], _compat.LEARNER_VERSION)
        self.native = core.Online.of_state(state)
