"""ONNX Runtime at its best on one thread: the leanest graph, and either way of calling it."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array: TypeAlias = NDArray[Any]
Call: TypeAlias = Callable[[Array], Any]
Layer: TypeAlias = tuple[Array, Array, str]  # weights, bias, activation


def folded_layers(model: Any) -> tuple[list[Layer], Array | None]:
    """The layers that elmcore runs and, if rows are standardised first, the columns' scale."""
    steps, (offset, scale) = model._chain.native.steps(), model._chain.native.scaling()
    layers = [
        (arrays["weights"], arrays["bias"][0], kind.removeprefix("dense "))
        for kind, arrays in steps
        if "weights" in arrays
    ]
    if steps[1][0] == "normalize standard":
        assert not offset.any()
        return layers, scale
    weights, bias, activation = layers[0]
    weights = scale[:, None] * weights
    return [(weights, bias - offset @ weights, activation), *layers[1:]], None


def trained_layers(model: Any) -> tuple[list[Layer], Array | None]:
    """The same function of an H-ELM, through each of its encoders at its full width."""
    ((narrow, bias, _), (hidden, hidden_bias, activation), readout), scale = folded_layers(model)
    encoders = [beta.T.astype(np.float64) for beta in model.encoder_components_]
    if scale is None:
        encoders[0] *= model._chain.native.scaling()[1][:, None]
    basis = np.linalg.lstsq(np.linalg.multi_dot(encoders), narrow, rcond=1e-7)[0]
    layers: list[Layer] = [(each, np.zeros(each.shape[1]), "identity") for each in encoders]
    return [
        *layers,
        (basis @ hidden, hidden_bias + bias @ hidden, activation),
        readout,
    ], scale


def session(layers: list[Layer], scale: Array | None) -> Any:
    nodes: list[Any] = []
    constants: list[Any] = []

    def add(operator: str, *numbers: Array) -> None:
        names = [f"c{len(constants) + i}" for i in range(len(numbers))]
        constants.extend(map(numpy_helper.from_array, [a.astype("f4") for a in numbers], names))
        nodes.append(helper.make_node(operator, [f"v{len(nodes)}", *names], [f"v{len(nodes) + 1}"]))

    inputs, outputs = len(layers[0][0]), len(layers[-1][1])
    if scale is not None:
        add("Mul", scale)
        add("LayerNormalization", np.ones(inputs))
    for weights, bias, activation in layers:
        add("Gemm", weights, bias)
        if activation != "identity":
            add({"sine": "Sin", "tanh": "Tanh"}[activation])
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", width])]
        for name, width in (("v0", inputs), (f"v{len(nodes)}", outputs))
    ]
    graph = helper.make_graph(nodes, "peer", *ends, constants)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def plain_call(peer: Any) -> Call:
    names = [peer.get_outputs()[0].name]
    return lambda x: peer.run(names, {"v0": x})[0]


def bound_call(peer: Any, example: Array) -> Call:
    """With input and output bound once, and each row copied into place."""
    given, found = example.copy(), plain_call(peer)(example)
    binding, wrap = peer.io_binding(), onnxruntime.OrtValue.ortvalue_from_numpy
    binding.bind_ortvalue_input("v0", wrap(given))
    binding.bind_ortvalue_output(peer.get_outputs()[0].name, wrap(found))

    def call(x: Array) -> Any:
        given[...] = x
        peer.run_with_iobinding(binding)
        return found

    return call
