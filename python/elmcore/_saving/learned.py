"""Estimators for what the C library has learned."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core
from .._estimators.oselm import OSELMClassifier, OSELMRegressor
from .._model.learner import Learner
from .._model.plan import Interface, Step
from .._model.values import Decoder, blaming_the_file


class Learned(NamedTuple):
    learner: Learner
    steps: list[Step]  # those of the estimator that learns
    sharpness: float
    noise: NDArray[np.float64]  # empty unless the library has calibrated

    @staticmethod
    def of(file: core.ModelFile) -> Learned:
        native, steps, sharpness, noise = core.Online.of_file(file)
        return Learned(Learner(native), steps, sharpness, noise)

    def update(self, model: Any) -> None:
        """The estimator that the library loaded."""
        model._take_over(self.steps, model._chain.native.dtype, self.sharpness, self.noise)

    def estimator(self, file: core.ModelFile) -> Any:
        """For a learner that the library made."""
        with blaming_the_file():
            interface, state = Interface(**Decoder(file).read("interface")), self.learner.state()
            gain, scaling = file.read("design").view("<f8").tolist()
            kind, hidden = next(step for step in self.steps if "weights" in step[1])
            inputs, nodes = hidden["weights"].shape
            activation, linear = kind.removeprefix("dense "), 0
            if activation == "mixed":  # with linear nodes, which come last
                codes = hidden["mixed"][0]
                activation, linear = core.ALL_ACTIVATIONS[int(codes[0])], int((codes == 0).sum())
                nodes -= linear
            made: Any = OSELMRegressor if interface.classes is None else OSELMClassifier
            model = made("auto" if linear else nodes, forgetting=state["forgetting"])
            vars(model).update(
                n_features_in_=inputs,
                n_hidden_=nodes,
                n_linear_=linear,
                loss_="squared",
                activation_=activation,
                alpha_=state["alpha"] * state["weight_divisor"],
                gain_=gain,
                scaling_=core.SCALINGS[int(scaling)],
            )
            if interface.classes is None:
                model._target_shape = () if interface.flat else (state["targets"],)
            else:
                model.classes_ = interface.classes
            model._keep_readout(self.learner)
            model._take_over(self.steps, np.dtype(np.float64), self.sharpness, self.noise)
        return model
