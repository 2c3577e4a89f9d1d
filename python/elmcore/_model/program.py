"""The core's list of steps, with what Python knows of the input and the answers."""

from __future__ import annotations

from itertools import chain
from operator import index
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _elmcore as core
from .._data.columns import PHASE
from .._data.schema import Schema
from .values import Decoder, Encoder, blaming_the_file

# Its kind and its numbers, named as in docs/format.md.
Step: TypeAlias = tuple[str, dict[str, NDArray[Any]]]

# A column's offset over its spread. Beyond this, float32 keeps under three digits of its variation.
_MOST_OFFSET = 1e4


def affine_step(width: int, offset: ArrayLike, scale: ArrayLike, shift: ArrayLike = 0) -> Step:
    rows = np.empty((3, width))
    rows[0], rows[1], rows[2] = offset, scale, shift
    return "affine", {"affine": rows}


def subtracting_first(affine: NDArray[Any]) -> NDArray[np.float64]:
    """Rewrites an affine step to subtract before it scales, which keeps the digits of 10⁶ ± 1."""
    offset, scale, shift = affine
    movable = (scale != 0) & (np.abs(shift) > 1)
    offset = offset - np.divide(shift, scale, out=np.zeros_like(shift), where=movable)
    return np.array([offset, scale, np.where(movable, 0, shift)])


class Lowered(NamedTuple):
    """One estimator's part of a program."""

    steps: list[Step]
    dtype: np.dtype[Any]
    outputs: int


class Interface(NamedTuple):
    """What goes in and what comes out."""

    task: str  # "classify", "label" (several a row), "detect", "regress" or "transform"
    flat: bool  # the one score of a row has no axis
    classes: NDArray[Any] | None
    feature_names: NDArray[Any] | None
    flags: NDArray[Any] | None = None  # for multilabel data: 0 and 1 in the dtype of y
    schema: dict[str, Any] | None = None  # a Schema's state, unless all columns are numbers
    series: tuple[int, int] | None = None  # channels and length, if a row is a time series
    labels: tuple[int, ...] | None = None  # of columns that are labelled by numbers

    @staticmethod
    def read(file: core.ModelFile, model: core.FrozenModel) -> Interface:
        with blaming_the_file():
            found = Interface(**Decoder(file).read("interface"))
            classes, names = found.classes, found.feature_names
            tasks = ("classify", "detect") if model.classes else ("label", "regress", "transform")
            shape = (model.classes,) if model.classes else None
            if (
                found.task not in tasks
                or type(found.flat) is not bool
                or (None if classes is None else classes.shape) != shape
                or (found.task == "label") != (found.flags is not None)
                or (found.flags is not None and found.flags.shape != (2,))
                or (names is not None and names.shape != (model.inputs,))
                or (found.schema is not None and len(Schema(**found.schema).types) != model.inputs)
                or (
                    found.series is not None
                    and index(found.series[0]) * index(found.series[1]) != model.inputs
                )
            ):
                raise ValueError("its interface does not fit its steps")
            return found


class Program(NamedTuple):
    steps: list[Step]
    dtype: np.dtype[Any]  # of the layers
    sharpness: float
    interface: Interface

    def _for_the_core(self) -> tuple[list[Step], np.dtype[Any], int, float]:
        classes = self.interface.classes
        return self.steps, self.dtype, 0 if classes is None else len(classes), self.sharpness

    def needs_double(self, *, dates: bool = True) -> bool:
        """Whether float32 is too coarse for an output or an input, counting ``dates`` or not."""
        steps = [step for step in self.steps if step[0] not in ("clip", "intervals")]
        clock, counts = np.False_, np.True_
        if steps[0][0] == "columns":
            plan = steps.pop(0)[1]["plan"]
            clock = (plan[:, 1] == PHASE) & (plan[:, 2] == 1)
            if not dates and self.interface.schema is not None:
                counts = np.array(self.interface.schema["types"])[plan[:, 0].astype(int)] != "date"
        with np.errstate(over="ignore", invalid="ignore"):
            # A float32 model of numbers alone was fitted on float32, or was told to take that.
            if steps[0][0] == "affine" and (self.dtype == np.float64 or self.interface.schema):
                offset, scale, _ = subtracting_first(steps[0][1]["affine"])
                blurred = (np.abs(offset * scale) > _MOST_OFFSET) | (clock & (scale != 0))
                if (blurred & counts).any():
                    return True
            if steps[-1][0] == "affine":
                _, scale, shift = steps[-1][1]["affine"]
                return bool(((np.abs(shift / _MOST_OFFSET) > np.abs(scale)) & (scale != 0)).any())
        return False

    def frozen(self) -> core.FrozenModel:
        return core.FrozenModel(*self._for_the_core())

    def writer(self) -> core.ModelWriter:
        file, interface = core.ModelWriter(*self._for_the_core()), self.interface
        for name, values in (
            ("labels", interface.classes),
            ("feature_names", interface.feature_names),
        ):
            if values is not None:
                texts = [text_of(value).replace("\0", "\ufffd") for value in values]
                file.add_strings(name, [text.encode(errors="replace") for text in texts])
        if interface.schema is not None:
            schema = Schema(**interface.schema)
            lists = {"column_types": schema.types, "letters": [*chain(*schema.folds.items())]}
            lists |= {f"categories.{j}": each for j, each in enumerate(schema.categories)}
            lists |= {f"formats.{j}": each for j, each in enumerate(schema.formats)}
            for name in filter(lists.get, lists):
                file.add_strings(name, [text.encode() for text in lists[name]])
        Encoder(file, "interface").write(interface._asdict(), "model")
        return file


def text_of(label: object) -> str:
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)
