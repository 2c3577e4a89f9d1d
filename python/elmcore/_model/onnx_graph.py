"""A Program as an ONNX graph."""

from __future__ import annotations

import json
import re
from functools import partial, reduce
from typing import Any

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

from .. import _elmcore as core
from .._data.columns import COPY, EQUALS, MEAN, PHASE
from .onnx_text import TEXT_OPSETS, category_codes
from .predictor import Predictor
from .program import Program, subtracting_first, text_of

_OPSET = 17
_RESERVED = re.compile(r"|label|probabilities|scores|_[A-Za-z12]+\d+")
_ACTIVATIONS = {"sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "Relu", "sine": "Sin"}
_POWERS = {"square": 2, "cube": 3, "quartic": 4, "quintic": 5}
# Older releases of ONNX Runtime lack ReduceL1 and ReduceL2 for float64.
_NORMS = {"l1": "ReduceSum", "l2": "ReduceSumSquare", "max": "ReduceMax"}


class _Graph:
    """Nodes, and the type of the value that is being worked on."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype, self.opsets = dtype, {"": _OPSET}
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []

    def constant(self, values: NDArray[Any]) -> str:
        name = f"_constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(values, name))
        return name

    def add(self, operator: str, *inputs: ArrayLike, **attributes: Any) -> str:
        """An input is the name of a value, or numbers."""
        names = [each if isinstance(each, str) else self._numbers(each) for each in inputs]
        if "axes" in attributes and self.opsets[""] >= (13 if operator == "ReduceSum" else 18):
            names.append(self.constant(np.array(attributes.pop("axes"), np.int64)))
        name = f"_{operator}{len(self.nodes)}"
        unused = [f"_lengths{len(self.nodes)}"] * (operator == "StringSplit")
        self.nodes.append(helper.make_node(operator, names, [name, *unused], **attributes))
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
    offset, scale, shift = subtracting_first(rows) if graph.dtype == np.float32 else rows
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
    if norm == "l2":
        size = graph.add("Sqrt", size)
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
    if graph.dtype == np.float32:
        sums = graph.add("Gemm", x, arrays["weights"], arrays["bias"])
    else:  # older releases of ONNX Runtime would fuse the activation in, and then lack that kernel
        sums = graph.add("Add", graph.add("Gemm", x, arrays["weights"]), arrays["bias"])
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
    unframed = lines + high - 1, places + wide - 1, 0, 0, 1
    height, width, top, left, stride = np.ravel(arrays.get("frame", unframed)).astype(int).tolist()
    image = height, width, channels
    # The line and the column of the image for each that the fields see.
    ys = np.clip(np.arange((lines - 1) * stride + high) - top, 0, height - 1).astype(np.int64)
    xs = np.clip(np.arange((places - 1) * stride + wide) - left, 0, width - 1).astype(np.int64)
    if graph.dtype == np.float32:
        x = reshaped(x, *image)
        if "frame" in arrays:
            x = graph.add("Gather", x, graph.constant(ys), axis=1)
            x = graph.add("Gather", x, graph.constant(xs), axis=2)
        x = graph.add(
            "Conv",
            graph.add("Transpose", x, perm=[0, 3, 1, 2]),
            weights.reshape(high, wide, channels, -1).transpose(3, 2, 0, 1),
            strides=[stride, stride],
        )
    else:  # ONNX Runtime has no Conv for float64
        numbers = np.arange(np.prod(image), dtype=np.int64).reshape(image)[np.ix_(ys, xs)]
        fields = sliding_window_view(numbers, (high, wide, channels))[::stride, ::stride]
        fields = fields.reshape(lines * places, -1)
        x = graph.add("MatMul", weights.T, graph.add("Gather", x, graph.constant(fields.T), axis=1))
        x = reshaped(x, count, lines, places)
    x = graph.add("Add", x, arrays["bias"].reshape(-1, 1, 1))
    if activation == "crelu":
        x = graph.add(
            "Sub", graph.add("Concat", x, graph.add("Neg", x), axis=1), arrays["threshold"]
        )
        activation, count = "relu", 2 * count
    x = _activate(graph, x, activation)
    x = graph.add("MatMul", down, graph.add("MatMul", x, across.T))
    x = graph.add("Transpose", graph.add("Sqrt", graph.add("Abs", x)), perm=[0, 2, 3, 1])
    return reshaped(x, len(down) * len(across) * count)


def _convolutions(graph: _Graph, x: str, arrays: dict[str, NDArray[Any]]) -> str:
    """Kernels of one dilation and padding go together."""

    def whole(*values: int) -> str:
        return graph.constant(np.array(values, np.int64))

    def picked(name: str, places: NDArray[Any], axis: int) -> str:
        return graph.add("Gather", name, graph.constant(places.astype(np.int64)), axis=axis)

    channels, length = arrays["series"].ravel().astype(int)
    kernels, terms = arrays["kernels"].astype(int), arrays["terms"]
    x = graph.add("Reshape", x, whole(0, channels, length))
    changes = graph.add("Sub", x, picked(x, np.arange(-1, length - 1).clip(0), 2))
    lines = graph.add("Pad", graph.add("Concat", x, changes, axis=1), whole(0, 0, 0, 0, 0, 1))
    weights = np.zeros((len(kernels), 2 * channels, 9))
    np.add.at(
        weights,
        (np.arange(len(kernels)).repeat(kernels[:, 2]), terms[:, 0].astype(int)),
        terms[:, 1:],
    )
    owners, parts, order = np.arange(len(kernels)).repeat(kernels[:, 3]), [], []
    for dilation, padded in np.unique(kernels[:, :2], axis=0):
        own = (kernels[:, :2] == (dilation, padded)).all(axis=1)
        count = length - 8 * dilation * (1 - padded)
        taps = dilation * (np.arange(9)[:, None] - 4 * padded) + np.arange(count)
        fields = picked(lines, np.where((taps >= 0) & (taps < length), taps, length), 2)
        fields = graph.add("Reshape", fields, whole(0, 18 * channels, count))
        responses = graph.add("MatMul", weights[own].reshape(own.sum(), -1), fields)
        order.append(pools := np.flatnonzero(own[owners]))
        pooled = picked(responses, (own.cumsum() - 1)[owners[pools]], 1)
        excess = graph.add("Relu", graph.add("Sub", pooled, arrays["thresholds"].T[pools]))
        parts.append(graph.add("MatMul", graph.add("Sign", excess), np.ones(count) / count))
    return picked(graph.add("Concat", *parts, axis=1), np.argsort(np.concatenate(order)), 1)


def _rules(graph: _Graph, x: str, rules: NDArray[np.float64]) -> str:
    """Each is a product of ramps and their complements, along its path of gates."""
    columns, gates = rules[:, :2].T.astype(np.int64)
    ramps = graph.add("Sub", graph.add("Gather", x, graph.constant(columns), axis=1), rules[:, 2])
    product = ramps = graph.add(
        "Min", graph.add("Max", graph.add("Mul", ramps, rules[:, 3]), 0.0), 1.0
    )
    above = gates
    while above.any():
        own = np.maximum(above - 1, 0) // 2
        factor = graph.add("Gather", ramps, graph.constant(own), axis=1)
        factor = graph.add("Mul", factor, np.where(above == 0, 0, np.where(above % 2, 1, -1)))
        product = graph.add("Mul", product, graph.add("Add", factor, 1 - above % 2))
        above = np.where(above == 0, 0, gates[own])
    return product


def _columns(graph: _Graph, x: str, arrays: dict[str, NDArray[Any]]) -> str:
    columns, kinds, a, b, of_gap = arrays["plan"].T
    cells = graph.add("Gather", x, graph.constant(columns.astype(np.int64)), axis=1)
    gaps = graph.add("IsNaN", cells)
    x = cells = graph.add("Where", gaps, 0.0, cells)
    for kind in set(kinds) - {COPY}:
        own = kinds == kind
        if kind == EQUALS:
            found = graph.add("Where", graph.add("Equal", cells, a), 1.0, 0.0)
        elif kind != PHASE:
            values = np.append(arrays.get("values", ()), 0)
            known = graph.add(
                "And", graph.add("GreaterOrEqual", cells, 0.0), graph.add("Less", cells, own * b)
            )
            codes = graph.add(
                "Cast", graph.add("Where", known, cells, 0.0), to=onnx.TensorProto.INT64
            )
            places = graph.add("Add", codes, graph.constant((own * a).astype(np.int64)))
            found = graph.add(
                "Where", known, graph.add("Gather", values, places), of_gap * (kind == MEAN)
            )
        else:
            period = np.where(own, a, 1)
            found = graph.add("Mod", graph.add("Add", cells, b), period, fmod=1)
            found = graph.add(
                "Where", graph.add("Less", found, 0.0), graph.add("Add", found, period), found
            )
        x = graph.add("Where", graph.constant(own), found, x)
    return graph.add("Where", gaps, of_gap, x)


def _table(graph: _Graph, predictor: Predictor) -> tuple[str, list[onnx.ValueInfoProto]]:
    """The cells, and the inputs: a matrix of numbers, or else one for each column."""
    schema, outer = predictor._schema, graph.dtype
    described = schema.as_inputs()
    if schema.numeric:
        matrix = _rows("X", outer, predictor.n_features)
        matrix.doc_string = "" if schema.plain else json.dumps(described)
        return "X", [matrix]
    names = predictor.feature_names or [f"x{j}" for j in range(predictor.n_features)]
    if clashes := [name for name in names if _RESERVED.fullmatch(name)]:
        raise ValueError(f"model has a column named {clashes[0]!r}, which its graph needs itself")
    graph.dtype = np.dtype(np.float64) if "date" in schema.types else outer
    inputs, cells = [], []
    for j, (name, kind) in enumerate(zip(names, schema.types, strict=True)):
        dtype = {"category": np.dtype(object), "date": np.dtype(np.float64)}.get(kind, outer)
        inputs.append(_rows(name, dtype, 1))
        inputs[-1].doc_string = described[j]
        if kind == "category":
            graph.opsets = TEXT_OPSETS
            name = category_codes(graph, name, schema, j)
        cells.append(graph.add("Cast", name, to=helper.np_dtype_to_tensor_dtype(graph.dtype)))
    return graph.add("Concat", *cells, axis=1), inputs


def _scores(graph: _Graph, x: str, program: Program) -> str:
    wide = np.promote_types(graph.dtype, program.dtype)
    came_as = graph.dtype
    for step, arrays in program.steps:
        kind, _, detail = step.partition(" ")
        is_layer = kind in ("convolutions", "dense", "filters", "rules")
        came_as = program.dtype if is_layer else came_as
        x = graph.cast(x, program.dtype if is_layer else wide)
        if kind == "dense":
            x = _dense(graph, x, detail, arrays)
        elif kind == "filters":
            x = _filters(graph, x, detail, arrays)
        elif kind == "convolutions":
            x = _convolutions(graph, x, arrays)
        elif kind == "rules":
            dense = _dense(graph, x, step.rpartition(" ")[2], arrays)
            x = graph.add("Concat", dense, _rules(graph, x, arrays["rules"]), axis=1)
        elif kind == "columns":
            x = _columns(graph, x, arrays)
        elif kind == "affine":
            x = _affine(graph, x, arrays["affine"])
        elif kind == "clip":
            most = np.finfo(graph.dtype).max
            low, high = arrays["bounds"].clip(-most, most).T
            x = graph.add("Min", graph.add("Max", x, low), high)
        elif kind == "normalize":
            x = _normalize(graph, x, detail, came_as)
    return x


def _label_table(classes: NDArray[Any]) -> NDArray[Any]:
    plain = np.array(classes.tolist()) if classes.dtype == object else classes
    if plain.dtype.kind in "biuf":
        wide = {"b": bool, "f": np.float64}.get(plain.dtype.kind, np.int64)
        return plain if plain.dtype == np.uint64 else plain.astype(wide)
    return np.array([*map(text_of, classes)], object)


def _classify(graph: _Graph, x: str, program: Program, dtype: np.dtype[Any]) -> None:
    assert program.interface.classes is not None
    labels = _label_table(program.interface.classes)
    if len(labels) == 2:
        x = graph.add("Concat", graph.add("Neg", x), x, axis=1)
    best = graph.add("ArgMax", x, axis=1, keepdims=0)
    graph.output("label", graph.add("Gather", graph.constant(labels), best), labels.dtype)
    if program.interface.task == "detect":
        return
    odds = graph.add("Softmax", graph.add("Mul", x, program.sharpness), axis=1)
    odds = graph.add("Cast", odds, to=helper.np_dtype_to_tensor_dtype(dtype))
    graph.output("probabilities", odds, dtype, len(labels))


def _label(graph: _Graph, x: str, program: Program, dtype: np.dtype[Any], count: int) -> None:
    assert program.interface.flags is not None
    flags = _label_table(program.interface.flags)
    present = graph.add("Cast", graph.add("Greater", x, 0.0), to=onnx.TensorProto.INT64)
    graph.output("label", graph.add("Gather", graph.constant(flags), present), flags.dtype, count)
    odds = graph.add("Sigmoid", graph.add("Mul", x, 2 * program.sharpness))
    odds = graph.add("Cast", odds, to=helper.np_dtype_to_tensor_dtype(dtype))
    graph.output("probabilities", odds, dtype, count)


def export(predictor: Predictor, outer: np.dtype[Any]) -> onnx.ModelProto:
    """``outer`` is the type of the input and the scores."""
    program, graph = predictor._program(), _Graph(outer)
    cells, inputs = _table(graph, predictor)
    scores = _scores(graph, cells, program)
    if program.interface.task in ("classify", "detect"):
        _classify(graph, scores, program, outer)
    elif program.interface.task == "label":
        _label(graph, scores, program, outer, predictor.n_outputs)
    graph.output("scores", graph.cast(scores, outer), outer, predictor.n_outputs)
    opsets = graph.opsets
    exported = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "elmcore", inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*each) for each in opsets.items()],
        producer_name="elmcore",
        producer_version=core.VERSION,
    )
    if predictor.feature_names:
        helper.set_model_props(exported, {"feature_names": json.dumps(predictor.feature_names)})
    return exported
