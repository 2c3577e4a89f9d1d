"""A model as a list of steps, which is all that prediction and export know. Needs NumPy alone."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _elmcore as core
from ._values import Decoder, Encoder, blaming_the_file

if TYPE_CHECKING:
    from ._container import Container

# Its kind and its numbers, named as in docs/format.md.
Step: TypeAlias = tuple[str, dict[str, NDArray[Any]]]


def affine_step(width: int, offset: ArrayLike, scale: ArrayLike, shift: ArrayLike = 0) -> Step:
    rows = np.empty((3, width))
    rows[0], rows[1], rows[2] = offset, scale, shift
    return "affine", {"affine": rows}


class Lowered(NamedTuple):
    """One estimator's part of a plan."""

    steps: list[Step]
    dtype: np.dtype[Any]
    outputs: int


class Interface(NamedTuple):
    """What goes in and what comes out."""

    task: str  # "classify", "label" (several a row), "regress" or "transform"
    flat: bool  # the one score of a row has no axis
    classes: NDArray[Any] | None
    feature_names: NDArray[Any] | None
    flags: NDArray[Any] | None = None  # no and yes, for labelling

    @staticmethod
    def read(file: core.ModelFile, model: core.FrozenModel) -> Interface:
        with blaming_the_file():
            found = Interface(**Decoder(file).read("interface"))
            classes, names = found.classes, found.feature_names
            tasks = ("classify",) if model.classes else ("label", "regress", "transform")
            shape = (model.classes,) if model.classes else None
            if (
                found.task not in tasks
                or type(found.flat) is not bool
                or (None if classes is None else classes.shape) != shape
                or (found.task == "label") != (found.flags is not None)
                or (found.flags is not None and found.flags.shape != (2,))
                or (names is not None and names.shape != (model.inputs,))
            ):
                raise ValueError("its interface does not fit its steps")
            return found


class Plan(NamedTuple):
    steps: list[Step]
    dtype: np.dtype[Any]  # of the layers
    sharpness: float
    interface: Interface

    def container(self) -> Container:
        from ._container import Container  # loading need not pay for its imports

        container = Container()
        classes, names = self.interface.classes, self.interface.feature_names
        count = 0 if classes is None else len(classes)
        settings = np.array([8 * self.dtype.itemsize, count, self.sharpness], np.float64)
        container.add_numbers("settings", settings)
        container.add_strings("steps", [kind for kind, _ in self.steps])
        for number, (_, arrays) in enumerate(self.steps):
            for name, values in arrays.items():
                container.add_numbers(f"{number}.{name}", values)
        for name, texts in (("labels", classes), ("feature_names", names)):
            if texts is not None:
                container.add_strings(name, [*map(text_of, texts)])
        Encoder(container, "interface").write(self.interface._asdict(), "model")
        return container


def text_of(label: object) -> str:
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)
