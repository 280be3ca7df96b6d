"""Sums, products and the like, between a network's values or with constants."""

import math
from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.weights.builder import Affine, Builder
from mlp_eval.weights.tensors import refuse

POWERS = {2: "square", 0.5: "sqrt", -1: "reciprocal"}
SELU = (1.6732632423543772, 1.0507009873554805, 1)  # as the arguments of `add_elu`


class Value(NamedTuple):
    """One of a builder's values, as against a constant."""

    number: int


Operand = Value | Array | float  # a constant has one number, or one for each unit


def combine(builder: Builder, kind: str, name: str, left: Operand, right: Operand) -> Value:
    """Adds the steps for `left KIND right`, of which at least one is a value."""
    if isinstance(left, Value) and isinstance(right, Value):
        if kind == "power":
            refuse(name, "has an exponent that depends on the data")
        builder.join(kind, name, [left.number, right.number])
    elif isinstance(left, Value):
        builder.current = left.number
        _add_constant_second(builder, kind, name, np.array(right, float).ravel())
    elif isinstance(right, Value):
        builder.current = right.number
        _add_constant_first(builder, kind, name, np.array(left, float).ravel())
    return Value(builder.current)


def is_above(builder: Builder, name: str, left: Operand, right: Operand) -> Value:
    """A mask: 1 where `left > right`, and 0 elsewhere."""
    if isinstance(left, Value) and not isinstance(right, Value):
        builder.current = left.number
        if np.any(right):
            builder.add_affine(Affine(name, np.ones(1), -np.array(right, float)))
    else:
        combine(builder, "subtract", name, left, right)
    builder.add("sign", name)
    builder.add("relu", name)
    return Value(builder.current)


def where(builder: Builder, name: str, mask: Operand, chosen: Operand, other: Operand) -> Value:
    kept = combine(builder, "multiply", name, mask, chosen)
    rest = combine(builder, "multiply", name, combine(builder, "subtract", name, 1.0, mask), other)
    return combine(builder, "add", name, kept, rest)


def add_elu(builder: Builder, name: str, alpha: float, scale: float = 1, input_scale: float = 1) -> None:
    """`scale * (x if x > 0 else alpha * expm1(x * input_scale))`, which SELU and CELU are too."""
    if np.allclose((alpha, scale, input_scale), SELU, rtol=1e-6):
        builder.add("selu", name)
        return
    if not 0 < input_scale < math.inf:
        refuse(name, "has an alpha that is not positive")
    builder.add_line(name, input_scale)
    builder.add("elu", name, alpha=float(alpha * input_scale))
    builder.add_line(name, scale / input_scale)


def add_celu(builder: Builder, name: str, alpha: float) -> None:
    add_elu(builder, name, alpha, input_scale=1 / alpha if alpha else 0)


def _add_constant_second(builder: Builder, kind: str, name: str, constant: Array) -> None:
    is_input = not builder.maker or builder.maker.operation == "scale"
    match kind:
        case "add" | "subtract":
            builder.add_scaler(name, -constant if kind == "add" else constant, 1)
        case "multiply" if is_input and (constant > 0).all():
            builder.add_scaler(name, 0, 1 / constant)
        case "multiply":
            builder.add_affine(Affine(name, constant, np.zeros(1)))
        case "divide":
            if not constant.all():
                refuse(name, "divides by zero")
            builder.add_scaler(name, 0, constant)
        case "maximum":
            builder.add_clip(name, constant, math.inf)
        case "minimum":
            builder.add_clip(name, -math.inf, constant)
        case "power" if constant.size == 1 and constant[0] in POWERS:
            builder.add(POWERS[constant[0]], name)
        case "power":
            builder.add("power", name, exponent=constant)


def _add_constant_first(builder: Builder, kind: str, name: str, constant: Array) -> None:
    match kind:
        case "subtract":
            builder.add_affine(Affine(name, -np.ones(1), constant))
        case "divide":
            builder.add("reciprocal", name)
            if (constant != 1).any():
                builder.add_affine(Affine(name, constant, np.zeros(1)))
        case "power":
            builder.add_affine(Affine(name, np.log(constant), np.zeros(1)))
            builder.add("exp", name)
        case _:
            _add_constant_second(builder, kind, name, constant)
