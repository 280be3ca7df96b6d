"""Turns the operations on an ONNX graph's chain into steps, one at a time."""

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.weights.builder import Affine, Builder, batch_norm
from mlp_eval.weights.onnx import activations, shapes
from mlp_eval.weights.onnx.constants import Constants
from mlp_eval.weights.onnx.file import BFLOAT16, DOUBLE, FLOAT, FLOAT16, type_name
from mlp_eval.weights.onnx.nodes import Node
from mlp_eval.weights.onnx.shapes import Shape
from mlp_eval.weights.tensors import refuse

DENSE = ("Gemm", "MatMul")
SOFTMAXES = {"Softmax": "softmax", "LogSoftmax": "log-softmax"}
# Each turns the step before it into another.
CONVERSIONS = {("softmax", "Log"): "log-softmax", ("log-softmax", "Exp"): "softmax"}


def dense_weights(node: Node, constants: Constants) -> Array:
    weights = constants[node.inputs[1]]
    return _times(weights.T if node.attributes.get("transB") else weights, node.attributes.get("alpha", 1))


def _times(values: Array, factor: float) -> Array:
    return values if factor == 1 else values.astype(float) * factor


class Layers:
    """Each method takes the shape that an operation is given, and returns the one that it gives."""

    def __init__(self, constants: Constants) -> None:
        self.builder = Builder()
        self.constants = constants
        self.is_rescaled = False  # the latest layer's outputs were multiplied, as to undo a target's scaling
        # A model that is stored in half precision runs in float32, as in every format. No other may round.
        stored = {tensor.data_type for tensor in constants.tensors.values() if len(tensor.dims) == 2}
        self.float_types = {FLOAT, DOUBLE} | (stored & {FLOAT16, BFLOAT16})

    def add(self, node: Node, source: str, shape: Shape) -> Shape:
        """`source` is the input that comes from the step before."""
        op, builder = node.op, self.builder
        if op in ("Add", "Sub", "Mul", "Div"):
            return self._add_arithmetic(node, source, shape)
        if source != node.inputs[0] and op != "Max":
            refuse(node.title, "takes the features where it should take a stored tensor")
        if op in shapes.RESHAPES:
            return shapes.reshaped(node, shape, self.constants.reshaping(node))
        if op == "BatchNormalization":
            self._add_batch_norm(node, shape)
        elif op == "Scaler":
            offset, scale = node.attributes.get("offset") or [0], node.attributes.get("scale") or [1]
            self._add_scaling(
                op, *(shapes.by_unit(node, shape, np.array(each))[0] for each in (offset, scale))
            )
        elif op in SOFTMAXES:
            shapes.expect_softmax_of_rows(node, shape)
            builder.add(SOFTMAXES[op], node.title)
        elif builder.steps and (converted := CONVERSIONS.get((builder.steps[-1].operation, op))):
            builder.steps[-1] = builder.steps[-1]._replace(operation=converted)
        elif op == "Exp":
            builder.add("exp", node.title)
        elif activation := activations.single(node, self.constants):
            builder.add_activation(node.title, activation)
        else:
            self.expect_idle(node)
        return shape

    def expect_idle(self, node: Node) -> None:
        if node.op == "Cast":
            if (to := node.attributes["to"]) not in self.float_types:
                refuse(node.title, f"rounds the values to {type_name(to)}")
        elif node.op == "Dropout":
            if self.constants.setting(node, "training_mode", 2):
                refuse(node.title, "was exported in training mode, in which it drops units at random")
        elif node.op != "Identity":
            refuse(node.title)

    def add_dense(self, node: Node, shape: Shape, addition: Node | None) -> Shape:
        """`addition` adds the bias, for an operation that has none of its own."""
        name, stored = node.inputs[1], dense_weights(node, self.constants)
        weights = stored[:, None] if stored.ndim == 1 else stored
        if weights.ndim != 2:
            refuse(name, f"has the shape {weights.shape}, which is not a matrix")
        if shape.sizes[-1:] != (len(weights),):
            raise FileError(f"{name} takes {len(weights)} inputs, but is given {(1, *shape.sizes)[-1]}.")
        shapes.expect_whole_rows(node, shape, -1)
        shape = shape.without(-1) if stored.ndim == 1 else shape.with_width(weights.shape[1])
        others = (
            [each for each in addition.inputs if each != node.outputs[0]] if addition else node.operands[2:]
        )
        bias = None
        if others:
            bias, shape = shapes.by_unit(addition or node, shape, self.constants[others[0]])
            bias = np.broadcast_to(
                _times(bias, 1 if addition else node.attributes.get("beta", 1)), shape.width
            )
        self.builder.add_dense(name, weights, bias, *others[:1])
        self.is_rescaled = False
        return shape

    def _add_batch_norm(self, node: Node, shape: Shape) -> None:
        if any(node.outputs[1:]):
            refuse(node.title, "was exported in training mode, in which it uses each batch's statistics")
        gamma, beta, mean, variance = (self.constants[name] for name in node.inputs[1:])
        name, *parts = batch_norm(
            node.title, gamma, beta, mean, variance, node.attributes.get("epsilon", 1e-5)
        )
        along_axis_1 = (-1, *[1] * (len(shape.sizes) - 2))
        factor, offset = (shapes.by_unit(node, shape, np.reshape(part, along_axis_1))[0] for part in parts)
        self.builder.add_affine(Affine(name, factor, offset))

    def _add_arithmetic(self, node: Node, source: str, shape: Shape) -> Shape:
        comes_first = node.inputs[0] == source
        stored = self.constants[node.inputs[1 if comes_first else 0]]
        if stored.dtype.kind != "f":
            refuse(node.title, "works in whole numbers")
        values, shape = shapes.by_unit(node, shape, stored.astype(float))
        name = node.title if self.builder.dense_steps else node.op
        self.is_rescaled |= node.op in ("Mul", "Div")
        match node.op:
            case "Add":
                self.builder.add_scaler(name, -values, 1)
            case "Sub":
                self.builder.add_scaler(name, values, 1 if comes_first else -1)
            case "Mul":
                self._add_scaling(name, np.zeros(1), values)
            case _ if comes_first:
                self.builder.add_scaler(name, 0, values)
            case _:
                refuse(node.title, "divides by the features")
        return shape

    def _add_scaling(self, name: str, shift: Array, factor: Array) -> None:
        """`(x - shift) * factor`"""
        if factor.all():
            self.builder.add_scaler(name, shift, 1 / factor)
        else:
            self.builder.add_affine(Affine(name, factor, -shift * factor))
