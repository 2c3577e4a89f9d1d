"""What a header needs of a stream to go on learning."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._data import checks
from .._data.class_weights import weigh_rows
from .predictor import Predictor
from .program import Program

# By the size of a float: the smallest ratio of alpha to a row's weight that avoids overflow.
_LEAST_ALPHA = {4: 1e-12, 8: 1e-100}


class Learner(NamedTuple):
    """docs/format.md explains the arrays, under "Online state"."""

    program: Program  # not folded, so that the readout's inputs are the stream's nodes
    hidden_steps: int
    arrays: dict[str, NDArray[Any]]
    weights: NDArray[np.float64]  # of a row: one for all, or one for each class
    contamination: float

    @staticmethod
    def of(model: Any) -> Learner:
        if isinstance(model, Predictor):
            raise TypeError("learn=True needs the estimator; a Predictor has no sums to learn on")
        from .._saving.lowering import parts_of, program_of

        list(parts_of(model))  # refuses an unsupported class before it is copied
        model = copy.deepcopy(model)  # another thread may be learning
        program, last = program_of(model), [*parts_of(model)][-1]
        if getattr(last, "_stream", None) is None:
            raise ValueError(
                "learn=True needs an OS-ELM, a OneClassELM, or a model that has had a partial_fit; "
                f"this {type(last).__name__} has no online state"
            )
        arrays, task = last._stream.native.state(False)["arrays"], program.interface.task
        if "profile" in arrays and not arrays["profile"][1].any():
            raise ValueError(
                "learn=True keeps the model's scaling, but no column has varied so far; "
                "fit it on rows that span the inputs' range"
            )
        if task == "classify" and len(last.classes_) < 2:
            raise ValueError(
                "learn=True keeps the model's classes, but it has only one; "
                "name the others in partial_fit's classes"
            )
        layers = [place for place, (kind, _) in enumerate(program.steps) if "dense" in kind]
        detects = task == "detect"
        return Learner(
            program,
            layers[-2 if detects else -1],
            arrays,
            _row_weights(last, task) / arrays["settings"][0, 4],
            checks.positive("contamination", last.contamination, below=1) if detects else 0,
        )

    def harm_of(self, dtype: np.dtype[Any]) -> str | None:
        """Why it cannot learn in this precision, if it cannot."""
        least, alpha = _LEAST_ALPHA[dtype.itemsize], self.arrays["settings"][0, 0]
        weight, largest = self.weights.max(), self.arrays["pivots"].max()
        if least <= weight <= 1 / least and least * weight <= alpha and largest < least**-2:
            return None
        return (
            f"updates could overflow with an alpha of {alpha:.3g}, rows of weight {weight:.3g} "
            f"and sums of {largest:.3g}"
        )


def _row_weights(model: Any, task: str) -> NDArray[np.float64]:
    given = getattr(model, "class_weight", None)
    if given is None:
        return np.ones(1)
    if isinstance(given, str) or task != "classify":
        raise ValueError(
            "learn=True needs class_weight to be None, or a dict with one class a row; "
            f"got {given!r}"
        )
    numbers = np.arange(len(model.classes_))[:, None]
    return np.asarray(weigh_rows(given, model.classes_, numbers, None, complete=False), np.float64)
