"""What a fit keeps for ``partial_fit``."""

from __future__ import annotations

import os
from threading import Lock
from typing import Any

from .. import _elmcore as core
from .chain import Chain


class WarmStart:
    """The normal equations of a fit, or its rows if it formed none or the rows are smaller."""

    def __init__(self, chain: Chain, kept: dict[str, Any]) -> None:
        self._chain = chain
        self._kept: dict[str, Any] | None = kept
        # By process, as a forked child must not wait for its parent.
        self._locks: dict[int, Lock] = {}

    def arrays(self, with_rows: bool = True) -> dict[str, Any] | None:
        """The state to resume from, or None if alpha is below the equations' rounding error."""
        with self._locks.setdefault(os.getpid(), Lock()):
            if self._kept is not None and "codes" in self._kept:  # of a fit that iterated
                self._kept = core.summed(self._chain.native, self._kept)
            kept = self._kept
        if kept is None or with_rows or "x" not in kept:
            return kept
        return core.summed(self._chain.native, kept)

    def __deepcopy__(self, memo: object) -> WarmStart:
        return self
