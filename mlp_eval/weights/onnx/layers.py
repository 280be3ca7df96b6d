"""The table that turns each operation of an ONNX graph's network into steps."""

from collections.abc import Callable

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.weights.onnx import elementwise, indexing, norms, shapes
from mlp_eval.weights.onnx.constants import Constants
from mlp_eval.weights.onnx.file import BOOL, type_name
from mlp_eval.weights.onnx.nodes import DENSE, Node
from mlp_eval.weights.onnx.shapes import Shape
from mlp_eval.weights.onnx.values import Values
from mlp_eval.weights.tensors import refuse

SOFTMAXES = {"Softmax": "softmax", "LogSoftmax": "log-softmax"}


def translate(values: Values, node: Node) -> None:
    """Adds the steps for an operation, and names what they make."""
    values.count_work(node)
    if node.op in indexing.PICKING:
        parts = indexing.picked(node, values.take_first(node), values.constants)
        for name, (places, shape) in zip(node.outputs, parts, strict=True):
            values.select(node.title, places, values.take(node.inputs[0]).width)
            values.keep(name, shape)
    elif node.op in OF_ONE_VALUE:
        values.keep(node.outputs[0], OF_ONE_VALUE[node.op](values, node, values.take_first(node)))
    elif node.op in OF_SEVERAL_VALUES:
        values.keep(node.outputs[0], OF_SEVERAL_VALUES[node.op](values, node))
    else:
        refuse(node.title)
    if node.op in DENSE or not values.learned.isdisjoint(node.operands):
        values.learned.update(node.outputs)


def dense_weights(node: Node, constants: Constants) -> Array:
    weights = constants[node.inputs[1]]
    return _times(weights.T if node.attributes.get("transB") else weights, node.attributes.get("alpha", 1))


def _times(values: Array, factor: float) -> Array:
    return values if factor == 1 else values.astype(float) * factor


def _dense(values: Values, node: Node, shape: Shape) -> Shape:
    name, stored = node.inputs[1], dense_weights(node, values.constants)
    weights = stored[:, None] if stored.ndim == 1 else stored
    if weights.ndim != 2:
        refuse(name, f"has the shape {weights.shape}, which is not a matrix")
    if shape.sizes[-1:] != (len(weights),):
        raise FileError(f"{name} takes {len(weights)} inputs, but is given {(1, *shape.sizes)[-1]}.")
    shapes.expect_whole_rows(node, shape, -1)
    shape = shape.without(-1) if stored.ndim == 1 else shape.with_width(weights.shape[1])
    bias, bias_names = None, node.operands[2:3]
    if bias_names:
        bias, shape = shapes.by_unit(node, shape, values.constants.unrepeated(node, bias_names[0]))
        bias = np.broadcast_to(_times(bias, node.attributes.get("beta", 1)), shape.width)
    values.builder.add_dense(name, weights, bias, *bias_names)
    return shape


def _softmax(values: Values, node: Node, shape: Shape) -> Shape:
    shapes.expect_softmax_of_rows(node, shape)
    values.builder.add(SOFTMAXES[node.op], node.title)
    return shape


def _reshape(values: Values, node: Node, shape: Shape) -> Shape:
    return shapes.reshaped(node, shape, values.constants.reshaping(node))


def _expand(values: Values, node: Node, shape: Shape) -> Shape:
    places, wide = indexing.expanded(node, shape, values.constants.integers(node, "shape", 1) or ())
    values.select(node.title, places, shape.width)
    return wide


def _concat(values: Values, node: Node) -> Shape:
    if not all(name in values for name in node.inputs):
        refuse(node.title, "joins the columns to a stored tensor")
    places, shape = indexing.joined(node, [values.take(name) for name in node.inputs])
    if len(node.inputs) > 1:
        values.builder.join("concat", node.title, [values.numbers[name] for name in node.inputs])
    values.select(node.title, places, shape.width)
    return shape


def _choose(values: Values, node: Node) -> Shape:
    """An If that asks about shapes or settings."""
    if (chosen := values.constants.chosen(node)) not in values:
        refuse(node.title, "gives a stored tensor in place of the features")
    return values.take(chosen)


def _idle(values: Values, node: Node, shape: Shape) -> Shape:
    to = node.attributes.get("to")
    if node.inputs[0] in values.masks and to in (None, BOOL):
        values.masks.update(node.outputs)
    elif node.op == "Cast" and to not in values.constants.float_types:
        refuse(node.title, f"rounds the values to {type_name(node.attributes['to'])}")
    elif node.op == "CastLike" and not values.constants.is_float(node.inputs[1]):
        refuse(node.title, "rounds the values to whole numbers")
    elif node.op == "Dropout" and values.constants.setting(node, "training_mode", 2):
        refuse(node.title, "was exported in training mode, in which it drops units at random")
    return shape


# Each adds its steps and returns the shape of what they make.
# These are given their first input's shape, with that value as the builder's current one.
OF_ONE_VALUE: dict[str, Callable[[Values, Node, Shape], Shape]] = {
    **dict.fromkeys(DENSE, _dense),
    **dict.fromkeys(SOFTMAXES, _softmax),
    **dict.fromkeys(shapes.RESHAPES, _reshape),
    **dict.fromkeys(("Identity", "Cast", "CastLike", "Dropout"), _idle),
    **dict.fromkeys(elementwise.FUNCTIONS, elementwise.function),
    **dict.fromkeys(elementwise.WITH_SETTINGS, elementwise.with_settings),
    **dict.fromkeys(norms.ROW_NORMS, norms.row_norm),
    **dict.fromkeys(norms.SUMS, norms.total),
    **dict.fromkeys(("GroupNormalization", "InstanceNormalization"), norms.group_norm),
    "PRelu": elementwise.prelu,
    "Clip": elementwise.clip,
    "Scaler": elementwise.scaler,
    "Expand": _expand,
}
OF_SEVERAL_VALUES: dict[str, Callable[[Values, Node], Shape]] = {
    **dict.fromkeys(elementwise.ARITHMETIC, elementwise.arithmetic),
    **dict.fromkeys(elementwise.ORDERINGS, elementwise.ordering),
    "Where": elementwise.choice,
    "BatchNormalization": norms.batch_normalization,
    "Concat": _concat,
    "If": _choose,
}
