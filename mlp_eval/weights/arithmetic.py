"""Sums, products and the like, between a network's values or with constants."""

import math
from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.weights.builder import Affine, Builder
from mlp_eval.weights.tensors import refuse

KINDS = ("add", "subtract", "multiply", "divide", "maximum", "minimum", "power")
POWERS = {2: "square", 0.5: "sqrt", -1: "reciprocal"}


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
            builder.add_affine(Affine(name, constant, np.zeros(1)))
        case "power":
            builder.add_affine(Affine(name, np.log(constant), np.zeros(1)))
            builder.add("exp", name)
        case _:
            _add_constant_second(builder, kind, name, constant)
