"""What a fit that iterated keeps for ``partial_fit``."""

from __future__ import annotations

import os
from operator import getitem
from threading import Lock
from typing import Any

from .. import _elmcore as core
from .chain import Chain


class DeferredSeed:
    """Holds the encoded rows, and turns them into a factor once something needs that.

    Files and pickles get the factor, so that they hold no training rows.
    """

    def __init__(self, chain: Chain, seed: dict[str, Any]) -> None:
        self._chain = chain
        self._seed: dict[str, Any] | None = seed
        self._locks: dict[
            int, Lock
        ] = {}  # by process, as a forked child must not wait for its parent

    def completed(self) -> dict[str, Any] | None:
        with self._locks.setdefault(os.getpid(), Lock()):
            if self._seed is not None and "codes" in self._seed:
                self._seed = core.Online.completed_seed(self._chain.native, self._seed)
            return self._seed

    def __deepcopy__(self, memo: object) -> DeferredSeed:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return getitem, ((self.completed(),), 0)
