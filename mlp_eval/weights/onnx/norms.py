"""Translates normalisations, and the sums and means that they are spelled out in."""

import math

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.weights.builder import Affine, batch_norm
from mlp_eval.weights.onnx import shapes
from mlp_eval.weights.onnx.nodes import Node
from mlp_eval.weights.onnx.shapes import Shape
from mlp_eval.weights.onnx.values import Values
from mlp_eval.weights.tensors import refuse

ROW_NORMS = {
    "LayerNormalization": "layer-norm",
    "RMSNormalization": "rms-norm",
    "SimplifiedLayerNormalization": "rms-norm",
}
# What each does to the values ahead of their sum or maximum, and to the result.
SUMS = {
    "ReduceMean": ("", ""),
    "ReduceSum": ("", ""),
    "ReduceMax": ("", ""),
    "ReduceSumSquare": ("square", ""),
    "ReduceL1": ("abs", ""),
    "ReduceL2": ("square", "sqrt"),
}


def row_norm(values: Values, node: Node, shape: Shape) -> Shape:
    shapes.expect_row_from(node, shape, node.attributes.get("axis", -1))
    gamma, beta = (values.by_unit(node, shape, position) for position in (1, 2))
    values.builder.add_norm(ROW_NORMS[node.op], node.title, _epsilon(node), gamma, beta)
    return shape


def group_norm(values: Values, node: Node, shape: Shape) -> Shape:
    """With one group or channel to a row, these are layer norms."""
    shapes.expect_row_from(node, shape, 1 if node.op == "GroupNormalization" else 2)
    gamma, beta = (
        _by_channel(node, shape, values.constants.as_operand(node, name)) for name in node.inputs[1:]
    )
    values.builder.add_norm("layer-norm", node.title, _epsilon(node), gamma, beta)
    return shape


def batch_normalization(values: Values, node: Node) -> Shape:
    if any(node.outputs[1:]):
        refuse(node.title, "was exported in training mode, in which it uses each batch's statistics")
    is_flowing = [name in values for name in node.inputs]
    if is_flowing == [True, False, False, True, True]:
        return _with_statistics_of_rows(values, node)
    shape = values.take_first(node)
    gamma, beta, mean, variance = (values.constants[name] for name in node.inputs[1:])
    name, *parts = batch_norm(node.title, gamma, beta, mean, variance, node.attributes.get("epsilon", 1e-5))
    values.builder.add_affine(Affine(name, *(_by_channel(node, shape, part) for part in parts)))
    return shape


def _with_statistics_of_rows(values: Values, node: Node) -> Shape:
    """TensorFlow's layer norm makes each row a channel, and gives batch norm that row's own statistics."""
    builder, (source, gamma, beta, mean, variance) = values.builder, node.inputs
    shape = values.constants.shapes[source]
    shapes.expect_row_from(node, shape, 2)
    for name in mean, variance:
        if (statistic := values.take(name)) != Shape(shape.sizes[1:2], 1) or shape.sizes[0] != 1:
            shapes.refuse_misfit(node, shape, statistic)
    builder.add_line(node.title, 1, _epsilon(node))
    builder.add("sqrt", node.title)
    deviation = builder.current
    builder.join("subtract", node.title, [values.numbers[source], values.numbers[mean]])
    builder.join("divide", node.title, [builder.current, deviation])
    factor, offset = (
        _by_channel(node, shape, values.constants.as_operand(node, name)) for name in (gamma, beta)
    )
    if (factor != 1).any() or offset.any():
        builder.add_affine(Affine(node.title, factor, offset))
    return shape


def total(values: Values, node: Node, shape: Shape) -> Shape:
    """One of SUMS, over each whole row or over values that were stacked."""
    builder, rank, (before, after) = values.builder, len(shape.sizes), SUMS[node.op]
    stated = values.constants.axes(node, rank)
    batch, row = shapes.places(node, shape, *(at for at in stated if shapes.size_of(node, shape, at) > 1))
    axes = {axis % rank for axis in stated}
    along = sorted(axis - len(batch) for axis in axes if axis >= len(batch))
    terms = np.moveaxis(row, along, range(len(along))).reshape(math.prod(row.shape[at] for at in along), -1)
    count, width = terms.shape
    if count == 1 < width:
        refuse(node.title, "works along the batch, not on each row as a whole")
    if before:
        builder.add(before, node.title)
    is_maximum = node.op == "ReduceMax"
    if width == 1:
        builder.add("row-maximum" if is_maximum else "mean", node.title)
    else:
        _reduce(values, "maximum" if is_maximum else "add", node.title, terms)
    factor = (count if width == 1 else 1) / (count if node.op == "ReduceMean" else 1)
    builder.add_line(node.title, 1 if is_maximum else factor)
    if after:
        builder.add(after, node.title)
    keeps_axes = node.attributes.get("keepdims", 1)
    kept = ((at, size) for at, size in enumerate(shape.sizes) if keeps_axes or at not in axes)
    return Shape(tuple(1 if at in axes else size for at, size in kept), width)


def _reduce(values: Values, kind: str, name: str, terms: Array) -> None:
    builder, source = values.builder, values.builder.current
    builder.add("select", name, columns=terms[0])
    for places in terms[1:]:
        so_far = builder.current
        builder.join("select", name, [source], columns=places)
        builder.join(kind, name, [so_far, builder.current])


def _by_channel(node: Node, shape: Shape, parameter: Array) -> Array:
    return shapes.by_unit(node, shape, parameter.reshape(-1, *[1] * (len(shape.sizes) - 2)))[0]


def _epsilon(node: Node) -> float:
    return node.number("epsilon", 1e-5)
