"""A Plan as an ONNX graph."""

from __future__ import annotations

import json
from functools import partial, reduce
from typing import Any

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

from .. import _elmcore as core
from .plan import Plan, text_of
from .predictor import Predictor

_OPSET = 17
_ACTIVATIONS = {"sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "Relu", "sine": "Sin"}
_POWERS = {"square": 2, "cube": 3, "quartic": 4, "quintic": 5}
_NORMS = {"l1": "ReduceL1", "l2": "ReduceL2", "max": "ReduceMax"}


class _Graph:
    """Nodes, and the type of the value that is being worked on."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []

    def constant(self, values: NDArray[Any]) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(values, name))
        return name

    def add(self, operator: str, *inputs: ArrayLike, **attributes: Any) -> str:
        """An input is the name of a value, or numbers."""
        names = [each if isinstance(each, str) else self._numbers(each) for each in inputs]
        name = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def _numbers(self, values: ArrayLike) -> str:
        if np.abs(values).max() > np.finfo(self.dtype).max:
            raise ValueError("model has numbers beyond float32; pass dtype='float64'")
        return self.constant(np.asarray(values, self.dtype))

    def cast(self, x: str, dtype: np.dtype[Any]) -> str:
        if dtype != self.dtype:
            self.dtype = dtype
            return self.add("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype))
        return x

    def output(self, name: str, x: str, dtype: np.dtype[Any], *width: int) -> None:
        self.nodes.append(helper.make_node("Identity", [x], [name]))
        self.outputs.append(_rows(name, dtype, *width))


def _rows(name: str, dtype: np.dtype[Any], *width: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(dtype), ["n", *width]
    )


def _affine(graph: _Graph, x: str, rows: NDArray[np.float64]) -> str:
    offset, scale, shift = rows
    if graph.dtype == np.float32:
        # Subtracting first, and in two parts, keeps the digits of values like 10⁶ ± 1.
        movable = (scale != 0) & (np.abs(shift) > 1)
        offset = offset - np.divide(shift, scale, out=np.zeros_like(shift), where=movable)
        shift = np.where(movable, 0, shift)
    if offset.any():
        x = graph.add("Sub", x, offset)
        remainder = offset - offset.astype(graph.dtype)
        if np.abs(remainder * scale).max() > 1e-6:
            x = graph.add("Sub", x, remainder)
    x = graph.add("Mul", x, scale)
    return graph.add("Add", x, shift) if shift.any() else x


def _normalize(graph: _Graph, x: str, norm: str, came_as: np.dtype[Any]) -> str:
    if norm == "standard":
        x = graph.add("Sub", x, graph.add("ReduceMean", x, axes=[1]))
        variance = graph.add("ReduceMean", graph.add("Mul", x, x), axes=[1])
        deviation = graph.add("Sqrt", graph.add("Add", variance, core.VARIANCE_FLOOR))
        return graph.add("Div", x, deviation)
    size = graph.add(_NORMS[norm], graph.add("Abs", x), axes=[1])
    tiny = graph.add("Less", size, core.LEAST_NORMS[came_as == np.float64])
    return graph.add("Div", x, graph.add("Where", tiny, 1.0, size))


def _activate(graph: _Graph, x: str, activation: str) -> str:
    if activation == "gaussian":
        return graph.add("Exp", graph.add("Neg", graph.add("Mul", x, x)))
    if activation == "hardlim":
        return graph.add("Where", graph.add("GreaterOrEqual", x, 0.0), 1.0, 0.0)
    if activation == "exp":
        return graph.add("Exp", graph.add("Min", x, 0.0))
    if activation == "matern":
        r = graph.add("Sqrt", graph.add("Neg", graph.add("Clip", x, -1e5, 0.0)))
        return graph.add("Mul", graph.add("Add", r, 1.0), graph.add("Exp", graph.add("Neg", r)))
    if activation in _POWERS:
        return reduce(partial(graph.add, "Mul"), [x] * _POWERS[activation])
    return x if activation == "identity" else graph.add(_ACTIVATIONS[activation], x)


def _dense(graph: _Graph, x: str, activation: str, arrays: dict[str, NDArray[Any]]) -> str:
    sums = graph.add("Gemm", x, arrays["weights"], arrays["bias"])
    if "radial" in arrays:
        squares = graph.add("ReduceSumSquare", x, axes=[1])
        sums = graph.add("Add", sums, graph.add("Mul", squares, arrays["radial"]))
    if activation != "mixed":
        return _activate(graph, sums, activation)
    outputs = sums
    for code in np.unique(arrays["mixed"]):
        own = _activate(graph, sums, core.ALL_ACTIVATIONS[int(code)])
        outputs = graph.add("Where", graph.constant(arrays["mixed"] == code), own, outputs)
    return outputs


def _filters(graph: _Graph, x: str, activation: str, arrays: dict[str, NDArray[Any]]) -> str:
    def reshaped(name: str, *shape: int) -> str:
        return graph.add("Reshape", name, graph.constant(np.array([0, *shape], np.int64)))

    weights, down, across = arrays["weights"], arrays["down"], arrays["across"]
    high, wide, channels = arrays["field"].ravel().astype(int)
    lines, places, count = down.shape[1], across.shape[1], weights.shape[1]
    image = lines + high - 1, places + wide - 1, channels
    if graph.dtype == np.float32:
        planes = graph.add("Transpose", reshaped(x, *image), perm=[0, 3, 1, 2])
        x = graph.add(
            "Conv", planes, weights.reshape(high, wide, channels, -1).transpose(3, 2, 0, 1)
        )
    else:  # ONNX Runtime has no Conv for float64
        numbers = np.arange(np.prod(image), dtype=np.int64).reshape(image)
        fields = sliding_window_view(numbers, (high, wide, channels)).reshape(lines * places, -1)
        x = graph.add("MatMul", weights.T, graph.add("Gather", x, graph.constant(fields.T), axis=1))
        x = reshaped(x, count, lines, places)
    x = _activate(graph, graph.add("Add", x, arrays["bias"].reshape(-1, 1, 1)), activation)
    x = graph.add("MatMul", down, graph.add("MatMul", x, across.T))
    x = graph.add("Transpose", graph.add("Sqrt", graph.add("Abs", x)), perm=[0, 2, 3, 1])
    return reshaped(x, len(down) * len(across) * count)


def _scores(graph: _Graph, plan: Plan) -> str:
    x, wide = "X", np.promote_types(graph.dtype, plan.dtype)
    came_as = graph.dtype
    for step, arrays in plan.steps:
        kind, _, detail = step.partition(" ")
        is_layer = kind in ("dense", "filters")
        came_as = plan.dtype if is_layer else came_as
        x = graph.cast(x, plan.dtype if is_layer else wide)
        if kind == "dense":
            x = _dense(graph, x, detail, arrays)
        elif kind == "filters":
            x = _filters(graph, x, detail, arrays)
        elif kind == "affine":
            x = _affine(graph, x, arrays["affine"])
        elif kind == "clip":
            most = np.finfo(graph.dtype).max
            low, high = arrays["bounds"].clip(-most, most).T
            x = graph.add("Min", graph.add("Max", x, low), high)
        else:
            x = _normalize(graph, x, detail, came_as)
    return x


def _label_table(classes: NDArray[Any]) -> NDArray[Any]:
    plain = np.array(classes.tolist()) if classes.dtype == object else classes
    if plain.dtype.kind in "biuf":
        wide = {"b": bool, "f": np.float64}.get(plain.dtype.kind, np.int64)
        return plain if plain.dtype == np.uint64 else plain.astype(wide)
    return np.array([*map(text_of, classes)], object)


def _classify(graph: _Graph, x: str, plan: Plan, dtype: np.dtype[Any]) -> None:
    assert plan.interface.classes is not None
    labels = _label_table(plan.interface.classes)
    if len(labels) == 2:
        x = graph.add("Concat", graph.add("Neg", x), x, axis=1)
    best = graph.add("ArgMax", x, axis=1, keepdims=0)
    graph.output("label", graph.add("Gather", graph.constant(labels), best), labels.dtype)
    odds = graph.add("Softmax", graph.add("Mul", x, plan.sharpness), axis=1)
    odds = graph.add("Cast", odds, to=helper.np_dtype_to_tensor_dtype(dtype))
    graph.output("probabilities", odds, dtype, len(labels))


def _label(graph: _Graph, x: str, plan: Plan, dtype: np.dtype[Any], count: int) -> None:
    assert plan.interface.flags is not None
    flags = _label_table(plan.interface.flags)
    present = graph.add("Cast", graph.add("Greater", x, 0.0), to=onnx.TensorProto.INT64)
    graph.output("label", graph.add("Gather", graph.constant(flags), present), flags.dtype, count)
    odds = graph.add("Sigmoid", graph.add("Mul", x, 2 * plan.sharpness))
    odds = graph.add("Cast", odds, to=helper.np_dtype_to_tensor_dtype(dtype))
    graph.output("probabilities", odds, dtype, count)


def export(predictor: Predictor, outer: np.dtype[Any]) -> onnx.ModelProto:
    """``outer`` is the type of the input and the scores."""
    plan, graph = predictor._plan(), _Graph(outer)
    scores = _scores(graph, plan)
    if plan.interface.task == "classify":
        _classify(graph, scores, plan, outer)
    elif plan.interface.task == "label":
        _label(graph, scores, plan, outer, predictor.n_outputs)
    graph.output("scores", graph.cast(scores, outer), outer, predictor.n_outputs)
    inputs = [_rows("X", outer, predictor.n_features)]
    exported = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "elmcore", inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        producer_name="elmcore",
        producer_version=core.VERSION,
    )
    if predictor.feature_names:
        helper.set_model_props(exported, {"feature_names": json.dumps(predictor.feature_names)})
    return exported
