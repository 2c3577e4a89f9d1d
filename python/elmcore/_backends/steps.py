"""The steps that trainers build, on a block of rows. docs/format.md defines them."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _elmcore as core
from .worker import Worker, float_type


def _matern(x: Tensor) -> Tensor:
    r = x.neg_().clamp_(0, 1e5).sqrt_()
    return (r + 1).mul_(r.neg().exp_())


# Each may spoil its argument.
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": lambda x: x,
    "sigmoid": Tensor.sigmoid_,
    "tanh": Tensor.tanh_,
    "relu": Tensor.relu_,
    "sine": Tensor.sin_,
    "gaussian": lambda x: x.square_().neg_().clamp_(min=_least_exponent(x)).exp_(),
    "hardlim": lambda x: x.ge_(0),
    "exp": lambda x: x.clamp_(_least_exponent(x), 0).exp_(),
    "matern": _matern,
    "square": Tensor.square_,
    "cube": lambda x: x.pow_(3),
    "quartic": lambda x: x.pow_(4),
    "quintic": lambda x: x.pow_(5),
}


def _least_exponent(x: Tensor) -> float:
    """As in the core, tails are cut before they turn subnormal."""
    return -40 if x.dtype == torch.float32 else -300


def _dense(x: Tensor, activation: str, arrays: dict[str, Tensor]) -> Tensor:
    sums = torch.addmm(arrays["bias"], x, arrays["weights"])
    if "radial" in arrays:
        sums.addr_(x.square().sum(1), arrays["radial"][0])
    if activation != "mixed":
        return _ACTIVATIONS[activation](sums)
    codes = arrays["mixed"][0]
    for code in codes.unique().tolist():
        sums[:, codes == code] = _ACTIVATIONS[core.ALL_ACTIVATIONS[int(code)]](
            sums[:, codes == code]
        )
    return sums


def _rules(x: Tensor, rules: Tensor) -> Tensor:
    gates = [torch.ones_like(x[:, 0])]
    for column, gate, start, slope in rules.tolist():
        rule = gates[int(gate)] * ((x[:, int(column)] - start) * slope).clamp_(0, 1)
        gates += [rule, gates[int(gate)] - rule]
    return torch.stack(gates[1::2], 1)


def _filters(x: Tensor, activation: str, arrays: dict[str, Tensor]) -> Tensor:
    """As a product of patches, since cuDNN has a precision of its own and may not repeat itself."""
    down, across = arrays["down"].to(x.dtype), arrays["across"].to(x.dtype)
    height, width, channels = map(int, arrays["field"][0].tolist())
    frame = [*map(int, arrays["frame"][0].tolist())] if "frame" in arrays else None
    stride = frame[4] if frame else 1
    seen = (down.shape[1] - 1) * stride + height, (across.shape[1] - 1) * stride + width
    images = x.reshape(len(x), *(frame or seen)[:2], channels)
    if frame:
        for axis in (0, 1):
            nearest = torch.arange(seen[axis], device=x.device) - frame[2 + axis]
            images = images.index_select(1 + axis, nearest.clamp_(0, frame[axis] - 1))
    patches = images.unfold(1, height, stride).unfold(2, width, stride).movedim(3, 5).flatten(3)
    responses = (patches @ arrays["weights"].to(x.dtype)).add_(arrays["bias"].to(x.dtype))
    if activation == "crelu":
        threshold = arrays["threshold"].to(x.dtype)
        responses = torch.cat([responses, -responses], 3).sub_(threshold).relu_()
    else:
        responses = _ACTIVATIONS[activation](responses)
    lines = (down @ responses.flatten(2)).unflatten(2, (across.shape[1], -1))
    return (across @ lines).abs_().sqrt_().flatten(1)


def _widths(kind: str, arrays: dict[str, Tensor]) -> list[int]:
    """The numbers that a step makes of a row on the way, and last those of its output."""
    if kind.startswith("filters"):
        (p, a), (q, b), (field, count) = (arrays[n].shape for n in ("down", "across", "weights"))
        count *= 2 if kind == "filters crelu" else 1
        return [a * b * (field + 2 * count), p * q * count]
    # An offset and weights have a column for each output.
    rules = len(arrays.get("rules", ()))
    return [each.shape[1] + rules for name, each in arrays.items() if name != "rules"]


class Side:
    """Numbers for each row, less a centre: the output of steps, or values that were handed over."""

    def __init__(self, worker: Worker, given: dict[str, Any]) -> None:
        self.dtype = float_type(given["single"])
        self.steps = [
            (kind, {name: worker.upload(values) for name, values in arrays.items()})
            for kind, arrays in given["steps"]
        ]
        self.centre, self.values = (
            None if given[name] is None else worker.upload(given[name], copy=True)
            for name in ("centre", "values")
        )
        widths = [width for step in self.steps for width in _widths(*step)]
        widths = widths if self.values is None else [self.values.shape[1]]
        self.width: int = widths[-1]
        self.widest: int = max(widths)

    def of(self, x: Tensor) -> Tensor:
        """The output of the steps, as a new tensor. Only layers run in the model's precision."""
        for kind, arrays in self.steps:
            family, _, detail = kind.partition(" ")
            if family == "dense":
                x = _dense(x.to(self.dtype), detail, arrays)
            elif family == "rules":
                x = x.to(self.dtype)
                dense = _dense(x, detail.rpartition(" ")[2], arrays)
                x = torch.cat([dense, _rules(x, arrays["rules"])], 1)
            elif family == "filters":
                x = _filters(x.to(self.dtype), detail, arrays)
            elif family == "affine":
                offset, scale, shift = arrays["affine"]
                x = (x.double() - offset).mul_(scale).add_(shift)
            elif kind == "normalize standard":
                variance, mean = torch.var_mean(x, 1, correction=0, keepdim=True)
                x = (x - mean).mul_((variance + core.VARIANCE_FLOOR).rsqrt_())
            else:
                raise NotImplementedError(f"no trainer makes a step of the kind {kind!r}")
        return x.to(self.dtype)

    def centred(self, x: Tensor, first: int, dtype: torch.dtype) -> Tensor:
        """For the block ``x``, which starts at that row."""
        if self.values is None:
            found = self.of(x).to(dtype)
        else:
            found = self.values[first : first + len(x)].to(dtype, copy=True)
        return found if self.centre is None else found.sub_(self.centre.to(dtype))

    def split(self) -> tuple[Side, Callable[[Tensor, int, int], Tensor]]:
        """The steps before the last layer, and a function that gives a span of its nodes."""
        front, (kind, arrays) = copy.copy(self), self.steps[-1]
        if not kind.startswith("dense"):
            return self, lambda x, first, end: x[:, first:end].clone()
        front.steps = self.steps[:-1]

        def nodes(x: Tensor, first: int, end: int) -> Tensor:
            part = {name: values[:, first:end] for name, values in arrays.items()}
            return _dense(x, kind.partition(" ")[2], part)

        return front, nodes
