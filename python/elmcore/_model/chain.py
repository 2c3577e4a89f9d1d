"""A trained list of steps, in a form that pickles."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from .. import _compat
from .. import _elmcore as core
from .._data.blocks import Matrix
from .program import Lowered


class Chain:
    __module__, __qualname__ = "elmcore", "_Chain"
    posterior: core.KernelPosterior | None = None  # these two are made on demand, and never saved
    importances: NDArray[Any] | None = None

    def __init__(self, native: core.Chain) -> None:
        self.native = native

    def forward(self, x: Matrix) -> NDArray[Any]:
        return self.native.forward(x)

    def lowered(self) -> Lowered:
        return Lowered(self.native.steps(), self.native.dtype, self.native.outputs)

    def weights(self) -> list[NDArray[Any]]:
        """A copy of each layer's."""
        return [arrays["weights"] for _, arrays in self.native.steps() if "weights" in arrays]

    def without_readout(self) -> Chain:
        return Chain(self.native.without_last_layer())

    def __getstate__(self) -> dict[str, Any]:
        version, native = _compat.CHAIN_VERSION, self.native
        return {"version": version, "steps": native.steps(), "dtype": native.dtype}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.native = core.Chain(_compat.steps_of_chain(state), state["dtype"])
