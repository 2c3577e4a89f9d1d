"""``class_weight`` as weights of rows."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import checks
from .blocks import Matrix

ClassWeight: TypeAlias = Mapping[Any, float] | list[Mapping[Any, float]] | str | None
_Weights: TypeAlias = NDArray[np.float64] | None


def weigh_rows(
    given: object, classes: NDArray[Any] | None, y: Matrix, weights: _Weights, *, complete: bool
) -> NDArray[np.float64]:
    """``weights`` times those of the rows' classes. Unless ``classes`` is complete, more may come.

    ``y`` is a column of class numbers or, without ``classes``, a sign for each label. A row then
    gets the product of its labels' weights, as in scikit-learn.
    """
    columns, each = np.asarray(y).T, [given]
    if classes is None:
        classes, columns = np.arange(2), (columns > 0).astype(np.intp)
        each = given if isinstance(given, list) else each * len(columns)
        if len(each) != len(columns):
            raise ValueError(f"class_weight has {len(each)} dicts, but y has {len(columns)} labels")
    product = np.ones(len(y)) if weights is None else weights.copy()
    with np.errstate(over="ignore", invalid="ignore"):
        for one, numbers in zip(each, columns, strict=True):
            product *= _factors(one, classes, numbers, weights, complete)[numbers]
    if not np.isfinite(product).all():
        raise ValueError("class_weight times sample_weight is too large for float64")
    return product


def _factors(
    given: object, classes: NDArray[Any], numbers: NDArray[Any], weights: _Weights, complete: bool
) -> NDArray[np.float64]:
    if isinstance(given, str) and given == "balanced":
        totals = np.bincount(numbers, weights, len(classes)).astype(np.float64)
        even = totals.sum() / np.count_nonzero(totals)
        return np.asarray(np.divide(even, totals, out=np.zeros_like(totals), where=totals > 0))
    if not isinstance(given, Mapping):
        raise ValueError(
            f"class_weight must be 'balanced', a dict from labels to weights or None; got {given!r}"
        )
    factors = {label: checks.number("each class_weight", value) for label, value in given.items()}
    labels = classes.tolist()
    unknown = [label for label in factors if label not in labels]
    alike = len({isinstance(label, str) for label in (*unknown, *labels)}) <= 1
    # A fold of a cross-validation may lack a class; a mistyped label leaves another without weight.
    if unknown and (not alike or (complete and not set(labels) <= set(factors))):
        raise ValueError(f"class_weight has {unknown[:5]}, but the classes are {labels[:20]}")
    return np.array([factors.get(label, 1.0) for label in labels])
