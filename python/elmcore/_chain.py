"""A trained chain of stages, in a form that pickles."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _elmcore as core
from ._blocks import Matrix
from ._plan import Lowered, affine_step

# Pickles hold plain arrays, so they open under any instruction set. Raise this number when
# their layout changes, and keep reading the old one. Version 2 adds radial and mixed layers,
# and version 3 the envelope.
_PICKLE_VERSION = 3


class Chain:
    posterior: core.KernelPosterior | None = None  # made on demand, and never saved

    def __init__(self, native: core.Chain) -> None:
        self.native = native

    def forward(self, x: Matrix) -> NDArray[Any]:
        return self.native.forward(x)

    def stages(self) -> dict[str, Any]:
        """A copy of every stage's numbers."""
        return self.native.stages()

    def lowered(self) -> Lowered:
        stages = self.stages()
        steps = [affine_step(len(stages["offset"]), stages["offset"], stages["scale"])]
        if stages["per_sample"]:
            steps.append(("normalize standard", {}))
        for layer in stages["layers"]:
            arrays = {name: values for name, values in layer.items() if name != "activation"}
            steps.append((f"dense {layer['activation']}", arrays))
        if width := len(stages["output_scale"]):
            steps.append(affine_step(width, 0, stages["output_scale"], stages["output_offset"]))
        if len(bounds := self.native.bounds()):
            steps.append(("clip", {"bounds": bounds}))
        return Lowered(steps, np.dtype(stages["dtype"]), len(stages["layers"][-1]["bias"]))

    def without_readout(self) -> Chain:
        stages = self.stages()
        ends: dict[str, Any] = {"output_scale": [], "output_offset": [], "envelope": ([], [], [])}
        return Chain(core.Chain({**stages, **ends, "layers": stages["layers"][:-1]}))

    def __getstate__(self) -> dict[str, Any]:
        return {"version": _PICKLE_VERSION, **self.stages()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _PICKLE_VERSION:
            raise ValueError("this model was pickled by a newer elmcore; upgrade to open it")
        self.native = core.Chain(state)
