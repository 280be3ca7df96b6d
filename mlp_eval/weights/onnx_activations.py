"""Activations in an ONNX graph: as one operation, or spelled out in several."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlp_eval.activations import Activation, Array

PLAIN = {"Relu": "relu", "Sigmoid": "sigmoid", "Tanh": "tanh", "Softplus": "softplus"}
SPELLED_OUT = ("gelu", "gelu-tanh", "silu", "selu", "elu")
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "Neg": np.negative,
    "Exp": np.exp,
    "Tanh": np.tanh,
    "Greater": np.greater,
    "Less": np.less,
    "Not": np.logical_not,
    "Where": np.where,
    "Cast": lambda x: np.asarray(x, float),
    "Identity": lambda x: x,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "Erf": np.vectorize(math.erf),
    "Erfc": np.vectorize(math.erfc),
}


def step(op: str, attributes: dict[str, Any]) -> Activation | None:
    def number(name: str, default: float) -> float:
        return float(f"{attributes.get(name, default):.7g}")  # stored as float32

    match op:
        case "LeakyRelu":
            return Activation("leaky-relu", number("alpha", 0.01))
        case "Elu":
            return Activation("elu", number("alpha", 1))
        case "Selu" if (number("alpha", 1.673263), number("gamma", 1.050701)) == (1.673263, 1.050701):
            return Activation("selu")
        case "Gelu":
            return Activation("gelu-tanh" if attributes.get("approximate") == b"tanh" else "gelu")
        case "Swish" if number("alpha", 1) == 1:
            return Activation("silu")
    return Activation(PLAIN[op]) if op in PLAIN else None


def recognise(source: str, nodes: Sequence[Any], constants: dict[str, Array]) -> Activation | None:
    """Runs the operations on a wide range of values, and names the activation that gives the same."""
    probe = np.sinh(np.linspace(-9, 9, 301))
    values = {source: probe}
    for node in nodes:
        operands = [values.get(name, constants.get(name)) for name in node.inputs]
        scalars = all(name in values or np.size(constants.get(name, ())) == 1 for name in node.inputs)
        if node.op not in ELEMENTWISE or not scalars or node.attributes.get("alpha", 1) != 1:
            return None
        values[node.outputs[0]] = ELEMENTWISE[node.op](*(np.ravel(operand) for operand in operands))  # type: ignore[arg-type]
    for activation in map(Activation.parse, SPELLED_OUT):
        expected = probe.copy()
        activation.apply(expected)
        if np.allclose(values[nodes[-1].outputs[0]], expected, rtol=1e-6, atol=1e-6):
            return activation
    return None
