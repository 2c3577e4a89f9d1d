"""Quantises a header's weights, and checks that the predictions stay close enough."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _elmcore as core
from .program import Program, Step

_Arrays = dict[str, NDArray[Any]]
_Rows = NDArray[np.float64]

# The share of labels that may change, and the noise that scores may get, over their scale.
_MOST_CHANGED, _MOST_NOISE = 0.01, 0.02
# Arrays that only the header's writer reads. ``weights`` holds the same numbers, dequantised.
_CODING = ("codes", "units", "input_units")


def harm_of_float32(program: Program, rows: _Rows | None) -> str | None:
    """The reason why this float64 model cannot run in float32, or None if it can."""
    if rows is not None:
        with np.errstate(over="ignore"):
            narrow = rows.astype(np.float32)
        try:
            found = _run(program.steps, narrow, np.float32)
        except ValueError:
            return "it overflows on X"
        return _measured_harm(program, found, rows)
    if program.needs_double():
        return "it would blur an input or a target, such as a time; subtract an origin first"
    # The sum of many nodes gathers more errors than one rounding.
    return _estimated_harm(program, 4 * float(np.finfo(np.float32).eps))


def in_bits(program: Program, bits: int, count: int, rows: _Rows | None) -> Program:
    """Quantises the dense layers among the first ``count`` steps. Raises if that does harm."""
    steps = [
        (kind, _rounded(arrays, bits) if place < count and "dense" in kind else arrays)
        for place, (kind, arrays) in enumerate(program.steps)
    ]
    if rows is None:
        # The largest weight is some three times the usual one, and a rounding is 0.3 units.
        harm = _estimated_harm(program, 2.0 ** (1 - bits))
    else:
        last = _readout(program)
        hidden = any("weights" in arrays or "terms" in arrays for _, arrays in steps[:last])
        decides = program.interface.task in ("classify", "label", "regress")
        if decides and hidden and last < count and len(rows) >= 4:
            held = np.arange(len(rows)) % 4 == 0  # the test must not use the rows of the refit
            before, after = (_run(each[:last], rows[~held]) for each in (program.steps, steps))
            steps[last] = steps[last][0], _refitted(program.steps[last][1], bits, before, after)
            rows = rows[held]
        harm = _measured_harm(program, _run(steps, rows), rows)
    if harm is not None:
        raise ValueError(f"bits={bits} does not suit this model: {harm}")
    return program._replace(steps=steps)


def _readout(program: Program) -> int:
    layers = (
        place
        for place, (kind, arrays) in enumerate(program.steps)
        if kind != "intervals" and {"weights", "terms"} & set(arrays)
    )
    return max(layers)


def _run(steps: list[Step], rows: NDArray[Any], dtype: DTypeLike = np.float64) -> _Rows:
    plain = [
        (kind, {name: values for name, values in arrays.items() if name not in _CODING})
        for kind, arrays in steps
    ]
    model = core.FrozenModel(plain, np.dtype(dtype), 0, 0.0)
    scores: _Rows = model.scorer(np.dtype(np.float64), False)(rows, None)
    return scores


def _measured_harm(program: Program, found: _Rows, rows: _Rows) -> str | None:
    exact, task = _run(program.steps, rows), program.interface.task
    advice = "fit it with a larger alpha or fewer nodes"
    if task in ("regress", "transform"):
        axis = 0 if task == "regress" else None
        error = np.sqrt(np.mean((found - exact) ** 2, axis))
        spread = np.maximum(exact.std(axis), 1e-5 * np.abs(exact).max(axis) + 1e-300)
        noise = np.max(error / spread)
        harm = f"on X, its answers move by {noise:.1%} of their deviation; {advice}"
        return None if noise <= _MOST_NOISE else harm
    if task == "classify" and exact.shape[1] > 1:
        changed = np.mean(found.argmax(axis=1) != exact.argmax(axis=1))
    else:
        changed = np.mean((found > 0) != (exact > 0))
    return None if changed <= _MOST_CHANGED else f"on X, {changed:.1%} of labels change; {advice}"


def _estimated_harm(program: Program, error: float) -> str | None:
    """Estimates the harm without data: rounding errors grow by the norm of the output weights.

    That holds because the nodes' outputs and the scaled targets are all of size about 1.
    """
    if program.interface.task == "transform":  # it has no readout whose weights cancel
        return None
    last = _readout(program)
    readout = program.steps[last][1]
    if program.interface.task == "detect":  # a sum of squares, against the threshold
        squares = np.square(program.steps[last - 1][1]["weights"], dtype=float).sum(axis=0)
        share = error**2 / readout["bias"].item()
        noise = share * squares.sum() + 2 * np.sqrt(share * squares.mean())
    else:
        noise = error * np.linalg.norm(readout["weights"].astype(float), axis=0).max()
    if noise <= _MOST_NOISE:
        return None
    return (
        f"its output weights cancel, so rounding may move its scores by {noise:.0%}; pass typical "
        "rows as X to try it on them, or fit it with a larger alpha"
    )


def _units(weights: NDArray[Any], axis: int, most: float) -> NDArray[np.float64]:
    largest = np.abs(weights).max(axis=axis).astype(np.float64)
    return np.where(largest > 0, largest / most, 1)


def _rounded(arrays: _Arrays, bits: int) -> _Arrays:
    """Quantises with a scale for each node, and for each input if one would else lose two bits."""
    weights, more = arrays["weights"].astype(np.float64), {}
    sizes = _units(weights, 1, 1)
    if weights.shape[1] >= 8 and sizes.max() > 4 * sizes.min():
        more = {"input_units": sizes}
    sizes = sizes[:, None] if more else np.ones(1)
    units = _units(weights / sizes, 0, 2 ** (bits - 1) - 1)
    codes = np.rint(weights / sizes / units).astype(f"i{bits // 8}")
    return arrays | more | {"weights": codes * sizes * units, "codes": codes, "units": units}


def _refitted(arrays: _Arrays, bits: int, before: _Rows, after: _Rows) -> _Arrays:
    """Quantises the readout so that its scores on ``after`` match the old ones on ``before``.

    Those are the hidden layer's outputs with and without quantisation. The weights are rounded one
    at a time, and the later ones are adjusted to make up for each error.
    """
    weights, most = arrays["weights"].astype(np.float64), 2 ** (bits - 1) - 1
    scores, mean = before @ weights + arrays["bias"], after.mean(axis=0)
    centred = after - mean
    gram = centred.T @ centred
    # The ridge penalty equals the quantisation noise, so that the refit does not fit that noise.
    penalty = np.square(after - before).sum() + 1e-8 * np.trace(gram) + 1e-100
    gram[np.diag_indices_from(gram)] += penalty / len(gram)
    weights += np.linalg.solve(gram, centred.T @ (scores - after @ weights))
    lower = np.linalg.cholesky(gram[::-1, ::-1])[::-1, ::-1].T  # gram = lowerᵀ·lower
    units = _units(weights, 0, most)
    codes, errors = np.zeros(weights.shape, f"i{bits // 8}"), np.zeros_like(weights)
    for i, row in enumerate(lower):
        codes[i] = np.rint((weights[i] - row[:i] @ errors[:i] / row[i]) / units).clip(-most, most)
        errors[i] = codes[i] * units - weights[i]
    bias = scores.mean(axis=0, keepdims=True) - mean @ (codes * units)
    return arrays | {"weights": codes * units, "bias": bias, "codes": codes, "units": units}
