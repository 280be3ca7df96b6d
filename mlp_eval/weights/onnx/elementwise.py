"""Translates the operations that treat each unit by itself: activations, arithmetic and comparisons."""

import math
from functools import reduce

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.graph.activations import Activation
from mlp_eval.weights.arithmetic import SELU, Operand, Value, add_celu, add_elu, combine, is_above, where
from mlp_eval.weights.builder import Affine, Builder
from mlp_eval.weights.onnx import shapes
from mlp_eval.weights.onnx.constants import Constants
from mlp_eval.weights.onnx.nodes import Node
from mlp_eval.weights.onnx.shapes import Shape
from mlp_eval.weights.onnx.values import Values
from mlp_eval.weights.tensors import refuse

FUNCTIONS = {
    **{op: op.lower() for op in ("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "Mish", "Erf")},
    **{op: op.lower() for op in ("Exp", "Expm1", "Log", "Sqrt", "Reciprocal", "Abs", "Sign", "Sin", "Cos")},
    "Swish": "silu",
    "HardSwish": "hard-swish",
    "Atan": "arctan",
    "Asinh": "arcsinh",
}
WITH_SETTINGS = ("LeakyRelu", "Elu", "Celu", "Selu", "Gelu", "HardSigmoid", "Erfc", "Neg", "Not")
ARITHMETIC = {
    "Add": "add",
    "Sum": "add",
    "Mean": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "Pow": "power",
    "Max": "maximum",
    "Min": "minimum",
}
ORDERINGS = ("Greater", "Less", "GreaterOrEqual", "LessOrEqual")
NO_BOUND = 3.4e38  # the largest float32, which exporters write for a side that Clip leaves open


def function(values: Values, node: Node, shape: Shape) -> Shape:
    values.builder.add(FUNCTIONS[node.op], node.title)
    return shape


def with_settings(values: Values, node: Node, shape: Shape) -> Shape:
    builder, name = values.builder, node.title
    match node.op:
        case "LeakyRelu":
            builder.add_activation(name, Activation("leaky-relu", node.number("alpha", 0.01)))
        case "Celu":
            add_celu(builder, name, node.number("alpha", 1))
        case "Elu":
            add_elu(builder, name, node.number("alpha", 1))
        case "Gelu":
            builder.add("gelu-tanh" if node.attributes.get("approximate") == b"tanh" else "gelu", name)
        case "Selu":
            add_elu(builder, name, node.number("alpha", SELU[0]), node.number("gamma", SELU[1]))
        case "HardSigmoid":  # it clips alpha * x + beta, where the step clips x / 6 + 1 / 2
            factor, offset = 6 * node.number("alpha", 0.2), 6 * node.number("beta", 0.5) - 3
            if offset or not math.isclose(factor, 1, rel_tol=1e-6):
                builder.add_line(name, factor, offset)
            builder.add("hard-sigmoid", name)
        case "Erfc":
            builder.add("erf", name)
            builder.add_line(name, -1, 1)
        case "Not":
            values.masks.update(node.outputs)
            builder.add_line(name, -1, 1)
        case "Neg":
            builder.add_line(name, -1)
    return shape


def prelu(values: Values, node: Node, shape: Shape) -> Shape:
    slopes = values.constants.as_operand(node, node.inputs[1])
    values.builder.add_prelu(node.title, shapes.by_unit(node, shape, slopes)[0])
    return shape


def bounds(node: Node, constants: Constants) -> tuple[float, float]:
    """Of a Clip."""
    low, high = constants.setting(node, "min", 1), constants.setting(node, "max", 2)
    if any(bound is not None and bound.size != 1 for bound in (low, high)):
        refuse(node.title, "has several bounds for one side")
    return (
        -math.inf if low is None or low.item() <= -NO_BOUND else low.item(),
        math.inf if high is None or high.item() >= NO_BOUND else high.item(),
    )


def clip(values: Values, node: Node, shape: Shape) -> Shape:
    values.builder.add_clip(node.title, *bounds(node, values.constants))
    return shape


def scaler(values: Values, node: Node, shape: Shape) -> Shape:
    settings = node.attributes.get("offset") or [0], node.attributes.get("scale") or [1]
    _add_scaling(
        values.builder, node.op, *(shapes.by_unit(node, shape, np.array(each))[0] for each in settings)
    )
    return shape


def arithmetic(values: Values, node: Node) -> Shape:
    builder, kind = values.builder, ARITHMETIC[node.op]
    operands, shape = values.broadcast(node, node.inputs)
    name = node.title if builder.dense_steps else node.op
    if len(operands) > 2:  # their order does not matter, and the first may not be a constant
        operands.sort(key=lambda operand: not isinstance(operand, Value))

    def pair(left: Operand, right: Operand) -> Value:
        match kind, left, right:
            case ("multiply", Value(number), np.ndarray() as factor) | (
                "multiply",
                np.ndarray() as factor,
                Value(number),
            ):
                builder.current = number
                _add_scaling(builder, name, np.zeros(1), factor)
            case "subtract", np.ndarray() as shift, Value(number):
                builder.current = number
                builder.add_scaler(name, shift, -1)
            case _:
                combine(builder, kind, name, left, right)
        return Value(builder.current)

    values.take(next(each for each in node.inputs if each in values))
    reduce(pair, operands)
    if node.op == "Mean":
        builder.add_line(name, 1 / len(operands))
    return shape


def ordering(values: Values, node: Node) -> Shape:
    """1 where the comparison holds, and 0 elsewhere."""
    builder = values.builder
    operands, shape = values.broadcast(node, node.inputs)
    has_bound = any(np.any(each) for each in operands if not isinstance(each, Value))
    if has_bound and values.learned.isdisjoint(node.inputs):
        refuse(node.title, "compares the input with a bound, where rounding decides the result")
    larger, smaller = operands if node.op in ("Greater", "LessOrEqual") else operands[::-1]
    is_above(builder, node.title, larger, smaller)
    if node.op.endswith("OrEqual"):
        builder.add_line(node.title, -1, 1)
    values.masks.update(node.outputs)
    return shape


def choice(values: Values, node: Node) -> Shape:
    builder, name = values.builder, node.title
    if node.inputs[0] not in values.masks or not any(each in values for each in node.inputs[1:]):
        refuse(name, "does not choose between the network's values by a comparison")
    operands, shape = values.broadcast(node, node.inputs)
    where(builder, name, *operands)
    return shape


def _add_scaling(builder: Builder, name: str, shift: Array, factor: Array) -> None:
    """`(x - shift) * factor`"""
    if factor.all():
        builder.add_scaler(name, shift, 1 / factor)
    else:
        builder.add_affine(Affine(name, factor, -shift * factor))
