"""What a fit keeps for ``partial_fit``, if it has not taken the sums that this needs."""

from __future__ import annotations

import os
from threading import Lock
from typing import Any

from .. import _elmcore as core
from .chain import Chain


class DeferredSeed:
    """Holds the encoded rows of a fit that iterated, until something needs their sums."""

    def __init__(self, chain: Chain, seed: dict[str, Any]) -> None:
        self._chain = chain
        self._seed: dict[str, Any] | None = seed
        # By process, as a forked child must not wait for its parent.
        self._locks: dict[int, Lock] = {}

    def completed(self) -> dict[str, Any] | None:
        with self._locks.setdefault(os.getpid(), Lock()):
            if self._seed is not None and "codes" in self._seed:
                self._seed = core.Online.summed_seed(self._chain.native, self._seed)
            return self._seed

    def __deepcopy__(self, memo: object) -> DeferredSeed:
        return self
