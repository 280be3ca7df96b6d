"""Layers and operators that combine tensors unit by unit, or the units of one tensor."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlp_eval.files import limits
from mlp_eval.weights.arithmetic import Operand, Value, combine
from mlp_eval.weights.builder import Builder
from mlp_eval.weights.keras.config import Layer
from mlp_eval.weights.keras.formulas import Formulas
from mlp_eval.weights.keras.rearranging import fitting, places, selected
from mlp_eval.weights.keras.settings import ARITHMETIC
from mlp_eval.weights.keras.shapes import (
    Shape,
    Tensor,
    broadcast,
    constant,
    expect_whole_sample,
    known,
    sample_axes,
    within_limit,
)
from mlp_eval.weights.tensors import refuse


def merged(builder: Builder, layer: Layer, operands: Sequence[Any]) -> Tensor:
    """The operands are tensors and constants."""
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    has_constants = len(tensors) < len(operands)
    # keras.ops.average has the layer's name, but works within one tensor.
    if (has_constants and len(operands) != 2) or (layer.kind == "Average" and len(tensors) < 2):
        refuse(layer.title, "is called with arguments that are not understood")
    shape = _common_shape(layer, operands)
    limits.check(len(operands) * math.prod(shape), limits.COLUMNS_IN_ALL_STEPS, "units in all layers")
    result, *others = (_operand(builder, layer, each, shape, has_constants) for each in operands)
    for other in others:
        result = combine(builder, ARITHMETIC[layer.kind], layer.title, result, other)
    assert isinstance(result, Value)
    if layer.kind == "Average":
        result = Formulas(builder, layer.title).times(result, 1 / len(tensors))
    return Tensor(result.number, shape)


def reduced(builder: Builder, layer: Layer, tensor: Tensor) -> Tensor:
    """The mean, the sum, the maximum or the argmax of a whole sample."""
    shape, axes = known(layer, tensor.shape), layer.settings.get("axis")
    expect_whole_sample(layer, shape, axes, f"takes the {layer.kind.lower()}")
    if layer.kind == "Argmax":
        return tensor._replace(is_label=True)
    formulas = Formulas(builder, layer.title)
    result = formulas.apply("row-maximum" if layer.kind == "Max" else "mean", Value(tensor.value))
    if layer.kind == "Sum":
        result = formulas.times(result, math.prod(shape))
    dropped = 0 if layer.settings.get("keepdims") else len(sample_axes(layer, len(shape), axes))
    return Tensor(result.number, (1,) * (len(shape) - dropped))


def _common_shape(layer: Layer, operands: Sequence[Any]) -> Shape:
    shapes = [known(layer, each.shape) for each in operands if isinstance(each, Tensor)]
    constants = [constant(layer, each).shape for each in operands if not isinstance(each, Tensor)]
    with fitting(layer, shapes):
        common = (1, *shapes[0])
        for shape in *((1, *each) for each in shapes), *constants:
            common = np.broadcast_shapes(common, shape)
    # Broadcasting starts from the last axis, so a lower rank would set the batch against units.
    if common[0] != 1 or any(len(shape) != len(common) - 1 for shape in shapes):
        refuse(layer.title, "combines values across the batch")
    return within_limit(common[1:])


def _operand(builder: Builder, layer: Layer, operand: Any, shape: Shape, has_constants: bool) -> Operand:
    if not isinstance(operand, Tensor):
        return broadcast(layer, shape, operand)
    own = known(layer, operand.shape)
    if own == shape or (math.prod(own) == 1 and not has_constants):  # the graph spreads a single unit
        return Value(operand.value)
    return Value(selected(builder, layer, operand, np.broadcast_to(places(own), shape)).value)
