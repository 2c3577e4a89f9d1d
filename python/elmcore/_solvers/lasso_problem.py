"""A lasso's checked arguments, and the one call of the core that solves it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _elmcore as core
from .._data import checks, systems
from .._data.blocks import computed
from .real_form import RealForm

_Array = NDArray[np.float64]
Fold: TypeAlias = tuple[NDArray[np.int64], NDArray[np.int64]]


class Points(NamedTuple):
    """The solver's report. Each field is an array with an entry for each penalty."""

    l1s: _Array
    objective: _Array
    gap: _Array
    residual: _Array
    tolerance: _Array
    strongest: _Array  # the least l1 that would keep the zeros
    n_iter: _Array
    converged: _Array


class FoldResult(NamedTuple):
    errors: _Array  # weighted sums of squares, as a mean over the targets
    weight: float
    points: Points


class Solutions(NamedTuple):
    """The first axis of each array is that of the penalties, and the last that of the targets."""

    x: NDArray[Any]
    intercepts: NDArray[Any]
    points: Points
    gaps: _Array
    iterations: _Array
    folds: list[FoldResult]


def _group_numbers(groups: Any, count: int) -> NDArray[np.int64] | None:
    if groups is None:
        return None
    if isinstance(groups, str):
        checks.choice("groups", groups, ("rows",))
        return np.arange(count, dtype=np.int64)
    labels = np.asarray(computed(groups), object if isinstance(groups, list | tuple) else None)
    if labels.shape != (count,) or any(
        np.ndim(label) or label != label or label is None
        for label in labels[: count * (labels.dtype.kind in "Of")]
    ):
        raise ValueError(f"groups must be 'rows', or a label for each of {count} columns")
    numbers: dict[Any, int] = {}
    return np.array(
        [numbers.setdefault(label, len(numbers)) for label in labels.tolist()], np.int64
    )


def folds_of(cv: Any, b: NDArray[Any]) -> list[Fold]:
    """The train and test rows of each fold. A number gives consecutive blocks, the longer first."""
    rows = np.arange(len(b), dtype=np.int64)
    if isinstance(cv, Integral):
        if not 2 <= (count := checks.count("cv", cv)) <= len(b):
            raise ValueError(f"cv must be from 2 to the {len(b)} rows; got {cv}")
        size, longer = divmod(len(b), count)
        edges = pairwise(size * k + min(k, longer) for k in range(count + 1))
        return [(np.r_[rows[:first], rows[end:]], rows[first:end]) for first, end in edges]
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise TypeError(f"cv must be a number of folds, a splitter or pairs of rows; got {cv!r}")
    pairs = cv.split(np.empty((len(b), 0)), b) if hasattr(cv, "split") else cv
    try:
        folds = [(rows[train].ravel(), rows[test].ravel()) for train, test in pairs]
    except IndexError as error:
        raise ValueError(f"cv must give row numbers or masks that fit: {error}") from error
    if not folds:
        raise ValueError("cv gives no fold")
    return folds


class LassoProblem:
    """The arguments are those of ``fista``. ``a`` and ``b`` have been read."""

    def __init__(
        self,
        a: Any,
        b: Any,
        *,
        factors: _Array | None = None,
        l2: Any = 0.0,
        positive: Any = False,
        fit_intercept: Any,
        sample_weight: Any,
        groups: Any = None,
        max_iter: Any,
        tol: Any,
        x0: Any = None,
    ) -> None:
        self.a, self.b, self.factors = a, systems.columns(b), factors
        self.shape = (*a.shape[1:], *b.shape[1:])
        self.complex = systems.is_complex(a, b)
        self.weights = checks.row_weights(sample_weight, len(b))
        read = systems.numeric if self.complex else checks.numeric
        start = None if x0 is None else read("x0", x0)
        if start is not None and start.shape != self.shape:
            raise ValueError(f"x0 must have the solution's shape, {self.shape}; got {start.shape}")
        self.start = None if start is None else systems.columns(start)
        self.l2 = checks.number("l2", l2)
        self.max_iter = checks.count("max_iter", max_iter)
        self.tol = None if tol is None else checks.number("tol", tol)
        self.groups = _group_numbers(groups, a.shape[1])
        self.positive = checks.flag("positive", positive)
        self.intercept = checks.flag("fit_intercept", fit_intercept)
        if self.complex and self.positive:
            raise ValueError("positive=True needs real A and B, as complex numbers have no sign")

    def is_basic(self) -> bool:
        extras = self.factors, self.groups, self.weights
        return not (self.positive or self.intercept) and all(each is None for each in extras)

    def solve(
        self,
        l1s: list[float],
        *,
        relative: bool = False,
        l2s: Sequence[float] = (),
        folds: Sequence[Fold] = (),
        quickest: bool = False,
    ) -> Solutions:
        """``lasso.hpp`` explains the options."""
        a = self.a if isinstance(self.a, systems.Implicit) else systems.numeric("A", self.a)
        b, weights, intercept = systems.numeric("B", self.b), self.weights, self.intercept
        factors, groups, start, tied = self.factors, self.groups, self.start, 0
        if self.complex:  # the two parts of a number are a group
            form = RealForm(a, b, weights, intercept)
            if groups is None:
                groups, tied = np.arange(a.shape[1], dtype=np.int64), 1 if form.doubles else 2
            if form.doubles:
                if folds and intercept:
                    raise ValueError("cv with fit_intercept needs a real A; centre A and B first")
                groups, factors = groups.repeat(2), None if factors is None else factors.repeat(2)
                folds = [
                    (np.r_[2 * train, 2 * train + 1], np.r_[2 * test, 2 * test + 1])
                    for train, test in folds
                ]
            a, b, weights, intercept = form.a, form.b, form.weights, form.intercept
            start = None if start is None else form.real_x(start)
        x, intercepts, points, gaps, iterations, results = core.lasso_path(
            systems.for_the_core(a),
            b,
            l1s,
            relative,
            self.l2,
            self.max_iter,
            self.tol,
            factors,
            groups,
            self.positive,
            intercept,
            weights,
            start,
            l2s,
            tied,
            quickest,
            folds,
        )
        x = x.reshape(len(l1s), a.shape[1], -1)
        if self.complex:
            x, intercepts = form.answer(x, intercepts)
        held_out = [
            FoldResult(errors[0] * (1 + self.complex), weight, Points(*own.T))
            for errors, weight, own in results
        ]
        return Solutions(x, intercepts, Points(*points.T), gaps, iterations, held_out)
