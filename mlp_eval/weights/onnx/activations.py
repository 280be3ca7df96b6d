"""Activations in an ONNX graph: as one operation, or spelled out in several."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files import limits
from mlp_eval.graph.activations import Activation

PLAIN = {"Relu": "relu", "Sigmoid": "sigmoid", "Tanh": "tanh", "Softplus": "softplus"}
SPELLED_OUT = ("gelu", "gelu-tanh", "silu", "selu", "elu", "softplus")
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
    "Softplus": lambda x: np.logaddexp(x, 0),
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


def recognise(
    source: str, nodes: Sequence[Any], constants: dict[str, Array]
) -> tuple[Activation, Array] | None:
    """Runs the operations on a wide range of values, and names the activation that gives the same.

    With it comes a factor for each unit: TensorFlow merges a batch norm's into GELU's constants.
    """
    probe = np.sinh(np.linspace(-9, 9, 101))[:, None]
    values = {source: probe}
    for node in nodes:
        if node.attributes.get("alpha", 1) != 1 or not all(
            x in values or x in constants for x in node.inputs
        ):
            return None
        operands = [values[name] if name in values else constants[name].ravel() for name in node.inputs]
        limits.check(
            max(operand.shape[-1] for operand in operands), 100_000, "units in a spelled-out activation"
        )
        values[node.outputs[0]] = ELEMENTWISE[node.op](*operands)
    found = values[nodes[-1].outputs[0]]
    for activation in map(Activation.parse, SPELLED_OUT):
        expected = probe.copy()
        activation.apply(expected)
        factor = found[-1] / expected[-1]
        if (np.abs(found - expected * factor) <= 1e-6 * np.abs(factor) * (1 + np.abs(expected))).all():
            return activation, factor
    return None
