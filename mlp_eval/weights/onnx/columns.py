"""Translates what an ONNX graph does to its columns, ahead of the network's first layer."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files import limits
from mlp_eval.graph.columns import Column, ColumnBuilder
from mlp_eval.graph.preprocessing import Preprocessing
from mlp_eval.weights.onnx import elementwise, encoders, formulas, indexing, layers, rounding, shapes
from mlp_eval.weights.onnx.constants import Constants
from mlp_eval.weights.onnx.file import DOUBLE, FLOAT, INT32, INT64
from mlp_eval.weights.onnx.formulas import Formula
from mlp_eval.weights.onnx.nodes import Node
from mlp_eval.weights.onnx.shapes import Shape
from mlp_eval.weights.onnx.values import Values
from mlp_eval.weights.tensors import checked, refuse

FUNCTIONS = {"Log": "log", "Exp": "exp", "Sqrt": "sqrt", "Abs": "abs"}
Value = tuple[list[Column], Shape]


def preprocessing(
    inputs: Sequence[Any], nodes: Sequence[Node], result: str, constants: Constants
) -> Preprocessing:
    """`inputs` are all that the file lists. If there are several, and each is one column, they name those."""
    translator, stated = _Translator(constants), [shapes.of_columns(each) for each in inputs]
    are_named = len(inputs) > 1 and all(shape.width == 1 for shape in stated)
    for each, shape in zip(inputs, stated, strict=True):
        columns = translator.builder.inputs([each.name] if are_named else None, shape.width)
        translator.keep(each.name, (columns, shape), each.type.tensor_type.elem_type)
    flowing = {*translator.columns, *(name for node in nodes for name in node.outputs)}
    for part in formulas.with_formulas(nodes, result, flowing):
        translator.add(part)
    return translator.builder.finish("the graph's preprocessing", translator.columns[result])


class _Translator:
    def __init__(self, constants: Constants) -> None:
        self.constants, self.builder = constants, ColumnBuilder()
        self.columns: dict[str, list[Column]] = {}  # of each value that depends on the data
        self.types: dict[str, int] = {}  # likewise; FLOAT stands in where the type cannot matter
        self._work = self._kept = 0

    def keep(self, name: str, value: Value, element_type: int) -> None:
        self._kept += len(value[0])
        limits.check(self._kept, limits.COLUMNS_OF_ONNX_VALUES, "columns in all operations")
        self.columns[name], self.constants.shapes[name] = value
        self.types[name] = element_type

    def add(self, part: Node | Formula) -> None:
        if isinstance(part, Formula):
            self.keep(part.nodes[-1].outputs[0], self._formula(part), self.types[part.source])
            return
        sources = [name for name in part.operands if name in self.columns]
        width = sum(len(self.columns[name]) for name in sources)
        limits.check(width, limits.FEATURES, "columns")
        self._count(width * max(1, encoders.key_count(part)))
        if part.op not in ("Concat", "Add", "Sub", "Mul") and sources != part.inputs[:1]:
            refuse(part.title, "takes the features where it should take a stored tensor")
        values = self._picked(part) if part.op in indexing.PICKING else [self._value(part, sources[0])]
        element_type = self.types[sources[0]]
        if part.op in ("Cast", "Scaler", "Normalizer", "OneHotEncoder", "LabelEncoder"):
            element_type = part.attributes.get("to", FLOAT)
        for name, value in zip(part.outputs, values, strict=False):
            self.keep(name, value, element_type)

    def _count(self, columns: int) -> None:
        self._work += columns
        limits.check(self._work, limits.COLUMNS_IN_ALL_STEPS, "columns in all steps")

    def _value(self, node: Node, source: str) -> Value:
        columns, shape, builder = self.columns[source], self.constants.shapes[source], self.builder
        match node.op:
            case "Concat":
                return self._joined(node, source)
            case "ReduceSum" | "ReduceProd":
                return self._reduced(node, columns, shape)
            case "OneHotEncoder":
                limits.check(shape.width * encoders.key_count(node), limits.FEATURES, "columns")
                hot = encoders.one_hot(builder, node, self._whole(source))
                return hot, Shape((*shape.sizes, len(hot) // shape.width), len(hot))
            case "LabelEncoder":
                return encoders.label_encoded(builder, node, columns), shape
            case "Imputer":
                return encoders.imputed(builder, node, columns), shape
            case "Cast" if node.attributes["to"] in (INT32, INT64):
                return self._whole(source), shape
            case "Normalizer":
                shapes.expect_rows_of_a_matrix(node, shape)
                order = 1.0 if node.attributes["norm"] == b"L1" else 2.0
                return builder.apply("normalize", node.op, columns, order=order), shape
            case "MatMul":
                shapes.expect_rows_of_a_matrix(node, shape)
                matrix = checked(node.inputs[1], self.constants[node.inputs[1]]).astype(float)
                offset = np.zeros(matrix.shape[-1])
                columns = builder.apply("project", "projection", columns, matrix=matrix, offset=offset)
                return columns, shape.with_width(len(columns))
            case "Clip":
                low, high = (np.array([bound], float) for bound in elementwise.bounds(node, self.constants))
                return builder.apply("clip", node.op, columns, low=low, high=high), shape
            case op if op in FUNCTIONS:
                return builder.apply(FUNCTIONS[op], op, columns), shape
        # Scalers, arithmetic and changes of shape are as they are in a network.
        values = Values(self.constants)
        values.keep(source, shape)
        layers.translate(values, node)
        for step in values.builder.steps:
            if step.inputs != (step.output - 1,):
                refuse(node.title, "joins two branches")
            columns = builder.apply(step.operation, step.name, columns, **step.parameters)
        return columns, self.constants.shapes[node.outputs[0]]

    def _whole(self, source: str) -> list[Column]:
        columns = self.columns[source]
        return rounding.truncated(self.builder, columns) if self.types[source] in (FLOAT, DOUBLE) else columns

    def _joined(self, node: Node, source: str) -> Value:
        axis, first = node.attributes["axis"], self.constants.shapes[source]
        joined: list[Column] = []
        for name in node.inputs:
            if name in self.columns:
                shapes.expect_whole_rows(node, self.constants.shapes[name], axis)
                joined += self.columns[name]
            else:
                joined += self._constant_column(node, name, self.columns[source][0])
        return joined, first.with_width(len(joined), axis)

    def _constant_column(self, node: Node, name: str, like: Column) -> list[Column]:
        """PolynomialFeatures begins with a column of ones."""
        stored = self.constants[name]
        if stored.shape[1:] != (1,) or stored.strides[0]:
            refuse(node.title, "joins the columns to a stored tensor")
        return self.builder.apply(
            "affine", "constant", [like], factor=np.zeros(1), offset=stored[0].astype(float)
        )

    def _picked(self, node: Node) -> list[Value]:
        columns = self.columns[node.inputs[0]]
        parts = indexing.picked(node, self.constants.shapes[node.inputs[0]], self.constants)
        return [([columns[at] for at in places.tolist()], shape) for places, shape in parts]

    def _reduced(self, node: Node, columns: list[Column], shape: Shape) -> Value:
        axes = self.constants.integers(node, "axes", 1)
        if not axes or len(axes) > 1:
            refuse(node.title, "works along several axes")
        shapes.expect_whole_rows(node, shape, axes[0])
        if len(columns) > 1 and node.op == "ReduceProd":
            columns = self.builder.apply("products", "product", columns, factors=np.arange(shape.width)[None])
        elif len(columns) > 1:
            ones = np.ones((shape.width, 1))
            columns = self.builder.apply("project", "sum", columns, matrix=ones, offset=np.zeros(1))
        keeps_axis = node.attributes.get("keepdims", 1)
        return columns, shape.with_width(1, axes[0]) if keeps_axis else shape.without(axes[0])

    def _formula(self, formula: Formula) -> Value:
        columns, shape = self.columns[formula.source], self.constants.shapes[formula.source]
        last = formula.nodes[-1]
        if [node.op for node in formula.nodes] == ["LabelEncoder", "Cast", "Where"] and shape.width == 1:
            return encoders.imputed_text(self.builder, formula.nodes, columns[0], self.constants), shape
        if last.op == "Where" and last.inputs[1:] == [formula.source] * 2:
            return columns, shape
        shapes.expect_rows_of_a_matrix(last, shape)
        self._count(formulas.PROBE_ROWS * shape.width * len(formula.nodes))
        operation, parameters, is_flat = formulas.recognised(formula, shape.width, self.constants)
        if operation == "quantile":
            columns = self._ready_for_ties(last, formula.source, parameters["quantiles"])
        columns = self.builder.apply(operation, operation, columns, **parameters)
        return columns, Shape((1, math.prod(shape.sizes)), shape.width) if is_flat else shape

    def _ready_for_ties(self, node: Node, source: str, quantiles: Array) -> list[Column]:
        """The rank jumps at a value that is several quantiles, so there the last bit counts."""
        columns, has_ties = self.columns[source], (np.diff(quantiles) == 0).any(axis=1)
        if any(is_tied and column.origin is None for column, is_tied in zip(columns, has_ties, strict=True)):
            refuse(node.title, "ranks computed values that repeat, where rounding decides the result")
        is_rounded = has_ties.any() and self.types[source] != DOUBLE
        return rounding.as_float32(self.builder, columns) if is_rounded else columns
