"""Activations in an ONNX graph: as one operation, or spelled out in several."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files import limits
from mlp_eval.graph.activations import Activation
from mlp_eval.weights.onnx.constants import ARITHMETIC, Constants
from mlp_eval.weights.onnx.file import DOUBLE, FLOAT
from mlp_eval.weights.onnx.nodes import Node
from mlp_eval.weights.onnx.shapes import by_unit
from mlp_eval.weights.tensors import refuse

PLAIN = {"Relu": "relu", "Sigmoid": "sigmoid", "Tanh": "tanh", "Softplus": "softplus", "Swish": "silu"}
SELU_ALPHA, SELU_GAMMA = 1.673263, 1.050701
NO_BOUND = 3.4e38  # the largest float32, which exporters write for a side that Clip leaves open
SPELLED_OUT = ("gelu", "gelu-tanh", "silu", "selu", "elu", "softplus")
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **ARITHMETIC,
    "Tanh": np.tanh,
    "Greater": np.greater,
    "Less": np.less,
    "Not": np.logical_not,
    "Where": np.where,
    "Cast": lambda x: np.asarray(x, float),
    "Identity": lambda x: x,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "Erf": np.vectorize(math.erf),
    "Erfc": np.vectorize(math.erfc),
}


def single(node: Node, constants: Constants) -> Activation | None:
    """The activation that one operation is."""
    match node.op:
        case "LeakyRelu":
            return Activation("leaky-relu", node.number("alpha", 0.01))
        case "Elu":
            return Activation("elu", node.number("alpha", 1))
        case "Gelu":
            return Activation("gelu-tanh" if node.attributes.get("approximate") == b"tanh" else "gelu")
        case "Selu":
            stated = node.number("alpha", SELU_ALPHA), node.number("gamma", SELU_GAMMA)
            if not np.allclose(stated, (SELU_ALPHA, SELU_GAMMA), rtol=1e-6):
                refuse(node.title, "has an alpha or a gamma of its own")
            return Activation("selu")
        case "Clip":
            if not clips_as_relu(node, constants):
                refuse(node.title, "clips otherwise than ReLU does")
            return Activation("relu")
        case "Max":
            floors = [constants[name] for name in node.inputs if name not in constants.shapes]
            if len(floors) == 1 and floors[0].size == 1 and not floors[0].any():
                return Activation("relu")
    return Activation(PLAIN[node.op]) if node.op in PLAIN else None


def clips_as_relu(node: Node, constants: Constants) -> bool:
    low, high = constants.setting(node, "min", 1), constants.setting(node, "max", 2)
    return low is not None and not low.any() and (high is None or float(high.min()) >= NO_BOUND)


def spelled_out(source: str, nodes: Sequence[Node], constants: Constants) -> tuple[Activation, Array] | None:
    """Runs the operations on a wide range of values, and names the activation that gives the same.

    With it comes a factor for each unit: TensorFlow merges a batch norm's into GELU's constants.
    """
    probe = np.sinh(np.linspace(-9, 9, 101))[:, None]
    values, shape = {source: probe}, constants.shapes[source]
    for node in nodes:
        is_exact = node.attributes.get("to", FLOAT) in (FLOAT, DOUBLE)
        if (
            not is_exact
            or node.attributes.get("alpha", 1) != 1
            or len(node.inputs) > 2 + (node.op == "Where")
        ):
            return None
        operands = []
        for name in node.inputs:
            operand, shape = (
                (values[name], shape) if name in values else by_unit(node, shape, constants[name])
            )
            limits.check(operand.shape[-1], 100_000, "units in a spelled-out activation")
            operands.append(operand)
        values[node.outputs[0]] = ELEMENTWISE[node.op](*operands)
        constants.shapes[node.outputs[0]] = shape
    found = values[nodes[-1].outputs[0]]
    for activation in map(Activation.parse, SPELLED_OUT):
        expected = probe.copy()
        activation.apply(expected)
        factor = found[-1] / expected[-1]
        if (np.abs(found - expected * factor) <= 1e-6 * np.abs(factor) * (1 + np.abs(expected))).all():
            return activation, factor
    return None
