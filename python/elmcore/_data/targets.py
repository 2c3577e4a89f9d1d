"""What a network's ``y`` holds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core
from . import checks, labels
from .blocks import Blocks, Matrix


def _as_matrix(y: Any) -> tuple[Matrix, tuple[int, ...]]:
    if isinstance(y, Blocks):
        y.convert, shape = partial(checks.numeric, "y"), y.source.shape
    else:
        y = checks.numeric("y", y)
        shape = y.shape
    if len(shape) not in (1, 2) or 0 in shape:
        raise ValueError(f"y must be a vector or matrix that is not empty; got shape {shape}")
    return y[:, None] if len(y.shape) == 1 else y, tuple(shape[1:])


@dataclass(frozen=True)
class Targets:
    """The core gets real values, a column of class numbers, or ±1 for each of several labels."""

    classes: NDArray[Any] | None = None
    flags: NDArray[Any] | None = None  # for multilabel data: 0 and 1 in the dtype of y
    shape: tuple[int, ...] = ()  # of a row's real values, as they were given

    @staticmethod
    def of(y: Any, classify: bool) -> tuple[Targets, Matrix]:
        if not classify:
            values, shape = _as_matrix(y)
            return Targets(shape=shape), values
        if labels.has_label_columns(y):
            flags, signs = labels.encode_label_columns(y)
            return Targets(np.arange(signs.shape[1]), flags), signs
        classes, numbers = labels.encode_labels(y)
        return Targets(classes), numbers

    @property
    def exclusive(self) -> NDArray[Any] | None:
        """The classes, if each row has just one."""
        return self.classes if self.flags is None else None

    @property
    def kind(self) -> int:
        """The core's ``classes``: their number, 0 for regression, or SIGNS if multilabel."""
        if self.classes is None:
            return 0
        return len(self.classes) if self.flags is None else core.SIGNS

    @property
    def columns(self) -> int:
        if self.classes is None:
            return self.shape[0] if self.shape else 1
        return 1 if self.flags is None else len(self.classes)

    def more(self, y: Any, declared: Any = None) -> tuple[Targets, Matrix]:
        """Encodes the ``y`` of a later chunk. It returns self, unless a class is new."""
        if (known := self.exclusive) is not None:
            classes, numbers = labels.encode_more_labels(y, known, declared)
            return self if classes is known else Targets(classes), numbers
        if self.classes is None:
            values = _as_matrix(y)[0]
            if (given := values.shape[1]) != self.columns:
                raise ValueError(f"y has {given} targets, but the model has {self.columns}")
            return self, values
        signs = labels.encode_label_columns(y)[1] if labels.has_label_columns(y) else None
        if signs is None or signs.shape[1] != self.columns:
            raise ValueError(f"y must have a column for each of the {self.columns} labels")
        return self, signs

    def plain(self, y: NDArray[Any]) -> NDArray[Any] | None:
        """A fast path for ``more``. It gives None if ``y`` needs checks or has a new class."""
        if self.classes is not None:
            return labels.places_of_few(y, self.classes) if self.flags is None else None
        if y.dtype in checks.READ_IN_PLACE and y.shape[1:] == self.shape:
            return y if self.shape else y[:, None]
        return None
