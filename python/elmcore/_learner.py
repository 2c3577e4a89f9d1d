"""The state of online least squares, in a form that pickles. Needs NumPy alone."""

from __future__ import annotations

from typing import Any

from . import _elmcore as core

# Raise this number when the layout of the state changes, and keep reading the old one.
# Version 2 adds the sample of the stream, the tilt and the wear.
_PICKLE_VERSION = 2


class Learner:
    def __init__(self, native: core.Online) -> None:
        self.native = native

    def __getstate__(self) -> dict[str, Any]:
        return {"version": _PICKLE_VERSION, **self.native.state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _PICKLE_VERSION:
            raise ValueError("this model was pickled by a newer elmcore; upgrade to open it")
        self.native = core.Online.of_state(state)
