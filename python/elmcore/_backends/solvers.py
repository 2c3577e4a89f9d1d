"""``ridge`` and ``fista`` on tensors, in float64 where those lie."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import _elmcore as core
from .iteration import iterate
from .least_squares import LeastSquares
from .square import add_lower, factor_in_place, substitute
from .worker import Worker, checked_device, float_type, refuse_non_finite, spans, working_on

_EPSILON = 2.0**-52
_MOST_REFINEMENTS = 10
_COLUMNS_WITH_GRAM = 2048  # up to here, even a wide problem gets the core's exact finish


class _Problem(Worker):
    """A and B, read in blocks and scaled by powers of two, so that their squares stay in range."""

    def __init__(self, a: Any, b: Any, weights: NDArray[Any] | None, penalty: float) -> None:
        super().__init__(_device_of(a, b))
        self.a, self.b = (self.tensor(each) for each in (a, b))
        self.rows, self.cols = self.a.shape
        self._spans = spans(0, self.rows, max(self.block_size // (self.cols + self.b.shape[1]), 1))
        self._roots = None if weights is None else self.upload(weights).sqrt()[:, None]
        heaviest = 1 if weights is None else math.sqrt(weights.max())
        self.a_exponent = _exponent(max(self._largest("A", self.a) * heaviest, math.sqrt(penalty)))
        self.b_exponent = _exponent(self._largest("B", self.b) * heaviest)

    def tensor(self, values: Any) -> Tensor:
        return (
            values.detach().to(self.device) if isinstance(values, Tensor) else self.upload(values)
        )

    def _largest(self, name: str, values: Tensor) -> float:
        largest = 0.0
        for first, end in self._spans:
            refuse_non_finite(name, block := values[first:end].double(), first)
            largest = max(largest, float(block.abs().max()))
        return largest

    def blocks(self) -> Iterator[tuple[Tensor, Tensor]]:
        for first, end in self._spans:
            roots = 1 if self._roots is None else self._roots[first:end]
            yield (
                _shifted(self.a[first:end].double() * roots, self.a_exponent),
                _shifted(self.b[first:end].double() * roots, self.b_exponent),
            )

    def whole(self) -> tuple[Tensor, Tensor]:
        self.require(16 * self.rows * self.cols, "this wide A in float64")
        a, b = zip(*self.blocks(), strict=True)
        return torch.cat(a), torch.cat(b)

    def equations(self) -> tuple[Tensor, Tensor]:
        gram, cross = self.zeros(self.cols, self.cols), self.zeros(self.cols, self.b.shape[1])
        for a, b in self.blocks():
            add_lower(gram, a)
            cross.addmm_(a.T, b)
        return gram, cross

    def in_own_units(self, x: Tensor, dtype: np.dtype[Any]) -> Tensor:
        found = _shifted(x, self.a_exponent - self.b_exponent).to(float_type(dtype.itemsize == 4))
        if not found.isfinite().all():
            raise OverflowError(f"the solution is too large for {dtype}")
        return found

    def factored(self, gram: Tensor, alpha: float) -> Callable[[Tensor], Tensor] | None:
        """Solves with the matrix plus alpha, unless its condition would defeat refinement."""
        gram.diagonal().add_(alpha)
        lengths = gram.diagonal().sqrt()[:, None]
        if lengths.min() < 1e-130 or not factor_in_place(self, gram):
            return None

        def solve(b: Tensor) -> Tensor:
            return substitute(gram, substitute(gram, b.T.clone(), False), True).T

        probes = self.upload(np.random.default_rng(0).normal(size=(len(gram), 2)))
        for _ in range(2):  # inverse iteration, with the diagonal scaled to 1
            probes = lengths * solve(lengths * probes / probes.norm())
        return solve if 4 * _EPSILON * math.sqrt(len(gram)) * probes.norm() < 1e-5 else None


def _exponent(largest: float) -> int:
    """Moderate numbers stay as they are."""
    return 0 if largest == 0 or 1e-30 < largest < 1e30 else -math.frexp(largest)[1]


def _shifted(values: Any, exponent: int) -> Any:
    """Times that power of two, which may itself be out of range."""
    for step in (exponent // 3, exponent // 3, exponent - 2 * (exponent // 3)):
        values = values * 2.0**step if step else values
    return values


def _refined(
    solve: Callable[[Tensor], Tensor], right: Tensor, residual: Callable[[Tensor], Tensor]
) -> Tensor:
    x, previous = solve(right), math.inf
    for _ in range(_MOST_REFINEMENTS):
        step = solve(residual(x))
        x = x + step
        size = float((step.abs().amax(0) / x.abs().amax(0).clamp(min=1e-300)).max())
        if size < 1e-10 or size > previous / 2:
            break
        previous = size
    return x


def _by_normal_equations(problem: _Problem, alpha: float) -> Tensor | None:
    if problem.rows >= problem.cols:
        gram, cross = problem.equations()
        solve = problem.factored(gram, alpha)
        return solve and _refined(
            solve, cross, lambda x: sum(a.T @ (b - a @ x) for a, b in problem.blocks()) - alpha * x
        )
    a, b = problem.whole()
    solve = problem.factored(a @ a.T, alpha)
    return solve and a.T @ _refined(solve, b, lambda y: b - a @ (a.T @ y) - alpha * y)


def ridge(
    a: Any, b: Any, alpha: float, weights: NDArray[Any] | None, dtype: np.dtype[Any]
) -> Tensor:
    with working_on(_device_of(a, b)):
        problem = _Problem(a, b, weights, alpha)
        alpha = _shifted(alpha, 2 * problem.a_exponent)
        if (x := _by_normal_equations(problem, alpha)) is None:
            folded = LeastSquares(problem, problem.cols, problem.b.shape[1])
            for pair in problem.blocks():
                folded.add(*pair)
            x = folded.solution(alpha, float_type(dtype.itemsize == 4), own_units=True)
        return problem.in_own_units(x, dtype)


class _Lasso(_Problem):
    wide: Tensor
    l2: float

    def iterate(
        self, hessian: Tensor | None, scales: Tensor, *problem: Any
    ) -> tuple[Tensor, list[float]]:
        def times_hessian(rows: Tensor) -> Tensor:
            if hessian is not None:
                return rows @ hessian
            plain = rows * scales
            return (plain @ self.wide.T @ self.wide + self.l2 * plain) * scales

        return iterate(times_hessian, *problem)


def fista(
    a: Any,
    b: Any,
    l1: float,
    l2: float,
    max_iter: int,
    tol: float | None,
    x0: Any,
    dtype: np.dtype[Any],
) -> tuple[Tensor, int, bool, float, float, float, float]:
    """The core sets the tolerance and the path of penalties, from the sums alone."""
    with working_on(_device_of(a, b)):
        problem = _Lasso(a, b, None, l2)
        l1 = min(_shifted(l1, problem.a_exponent + problem.b_exponent), np.finfo(float).max)
        l2 = problem.l2 = _shifted(l2, 2 * problem.a_exponent)
        if x0 is not None:
            refuse_non_finite("x0", x0 := problem.tensor(x0).double())
            x0 = _shifted(x0, problem.b_exponent - problem.a_exponent).cpu().numpy()
        if problem.cols > max(2 * problem.rows, _COLUMNS_WITH_GRAM):
            problem.wide, right = problem.whole()
            gram, cross = problem.wide.square().sum(0)[:, None], problem.wide.T @ right
        else:
            gram, cross = problem.equations()
            gram = gram.tril() + gram.tril(-1).T
        sample = problem.a[:: max(problem.rows // 8, 1)][:8].double()
        gram, cross, sample = (each.cpu().numpy() for each in (gram, cross, sample))
        found, count, converged, residual, tolerance = core.fista_elsewhere(
            problem, gram, cross, problem.rows, sample, x0, l1, l2, max_iter, tol
        )
        x = problem.upload(found)
        squares, pull = l2 * x.square().sum(0), -l2 * x
        for left, right in problem.blocks():
            misfit = right - left @ x
            squares, pull = squares + misfit.square().sum(0), pull + left.T @ misfit
        objective, gap = (
            _shifted(float(each.sum()), -2 * problem.b_exponent)
            for each in _objective_and_gap(x, pull, squares, l1, l2, problem.upload(cross))
        )
        return problem.in_own_units(x, dtype), count, converged, objective, gap, residual, tolerance


def _objective_and_gap(
    x: Tensor, pull: Tensor, squares: Tensor, l1: float, l2: float, cross: Tensor
) -> tuple[Tensor, Tensor]:
    """For each target, as Penalty::judge in the core has them."""
    strongest, penalty = pull.abs().amax(0), l1 * x.abs().sum(0)
    noise = 1e-8 * cross.abs().amax(0) if l1 == 0 else l1
    shrinking = torch.where(strongest > noise, l1 / strongest, 1.0)
    gap = ((1 - shrinking) ** 2 * squares / 2 + penalty - shrinking * (pull * x).sum(0)).abs()
    if l2 > 0:
        left = torch.where(x == 0, (pull.abs() - l1).clamp(min=0), pull - l1 * x.sign())
        gap = gap.minimum(left.square().sum(0) / (2 * l2))
    return squares / 2 + penalty, gap


def beside(a: Any, b: Any, values: NDArray[Any]) -> Tensor:
    return torch.as_tensor(values, device=_device_of(a, b))


def _device_of(a: Any, b: Any) -> torch.device:
    devices = {each.device for each in (a, b) if isinstance(each, Tensor)}
    if len(devices) > 1:
        raise ValueError(f"A is on {a.device}, but B is on {b.device}; move one of them")
    return checked_device(*devices)
