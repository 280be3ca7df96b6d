"""The operations of ONNX that look for categories and gaps."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlp_eval.errors import FileError
from mlp_eval.graph.columns import Category, Column, ColumnBuilder
from mlp_eval.weights.onnx.constants import Constants
from mlp_eval.weights.onnx.nodes import Node
from mlp_eval.weights.onnx.rounding import as_float32
from mlp_eval.weights.tensors import label_text, refuse

WHOLE_GAP = -(2**63)  # what skl2onnx makes of NaN in a column of whole numbers
TEXTS_OF_GAPS = ("nan", "", "None")  # a tensor of strings has no gaps, so a category stands for them
FLOAT32_WHOLES = 2**24  # up to here, float32 holds every whole number


def key_count(node: Node) -> int:
    """How many categories it looks for in each column."""
    return sum(len(keys) for name, keys in node.attributes.items() if name.startswith(("cats_", "keys_")))


def one_hot(builder: ColumnBuilder, node: Node, columns: Sequence[Column]) -> list[Column]:
    keys = _listed(node, "cats_strings", "cats_int64s")
    other = -1 if node.attributes.get("zeros", 1) else None
    codes = (_recoded(builder, node, column, keys, range(len(keys)), other) for column in columns)
    return [hot for code in codes for hot in builder.apply("one-hot", node.op, [code], count=len(keys))]


def label_encoded(builder: ColumnBuilder, node: Node, columns: Sequence[Column]) -> list[Column]:
    """skl2onnx states no default where scikit-learn takes an unknown category for an error."""
    if "values_strings" in node.attributes:
        refuse(node.title, "turns a column into text")
    keys = _listed(node, "keys_strings", "keys_int64s", "keys_floats")
    values = _listed(node, "values_int64s", "values_floats")
    if len(keys) != len(values):
        raise FileError(f"{node.title} has {len(keys)} keys, but {len(values)} values.")
    other = node.attributes.get("default_float" if "values_floats" in node.attributes else "default_int64")
    if "keys_floats" in node.attributes:
        columns = _comparable(builder, columns, keys)
    return [_recoded(builder, node, column, keys, values, other) for column in columns]


def imputed(builder: ColumnBuilder, node: Node, columns: Sequence[Column]) -> list[Column]:
    values = np.array(_listed(node, "imputed_value_floats", "imputed_value_int64s"), float)
    is_float = "imputed_value_floats" in node.attributes
    marker = node.attributes.get("replaced_value_float" if is_float else "replaced_value_int64", 0.0)
    if not math.isnan(marker) and marker != WHOLE_GAP:
        columns = _comparable(builder, columns, [marker]) if is_float else columns
        columns = builder.apply("mark-gaps", node.op, columns, marker=np.array([marker], float))
    return builder.apply("fill", node.op, columns, values=values)


def imputed_text(
    builder: ColumnBuilder, nodes: Sequence[Node], column: Column, constants: Constants
) -> list[Column]:
    """`nodes` mark one text, and put another in its place."""
    marking, cast, choice = nodes
    settings = marking.attributes
    is_marking = list(settings.get("values_int64s", ())) == [1] and settings.get("default_int64") == 0
    if not is_marking or (choice.inputs[0], choice.inputs[2]) != (cast.outputs[0], marking.inputs[0]):
        refuse(choice.title)
    (marker,), filler = _listed(marking, "keys_strings"), label_text(constants[choice.inputs[1]].item())
    codes = np.array([builder.code(column, marker), builder.code(column, filler)], float)
    marked = builder.apply("mark-gaps", "Imputer", [column], marker=codes[:1])
    return builder.apply("fill", "Imputer", marked, values=codes[1:])


def _listed(node: Node, *attributes: str) -> list[Any]:
    """The values of the one attribute among these that the operation has."""
    lists = [node.attributes[name] for name in attributes if node.attributes.get(name)]
    if len(lists) != 1:
        raise FileError(f"{node.title} needs exactly one of {', '.join(attributes)}.")
    return [label_text(value) if isinstance(value, bytes) else value for value in lists[0]]


def _comparable(builder: ColumnBuilder, columns: Sequence[Column], keys: Sequence[float]) -> Sequence[Column]:
    """The table's 0.1 equals the file's only once it is rounded to float32."""
    are_exact = all(math.isnan(key) or (key.is_integer() and abs(key) < FLOAT32_WHOLES) for key in keys)
    return columns if are_exact else as_float32(builder, columns)


def _recoded(
    builder: ColumnBuilder,
    node: Node,
    column: Column,
    keys: Sequence[Category],
    values: Sequence[float],
    other: float | None,
) -> Column:
    if gap := [values[keys.index(text)] for text in TEXTS_OF_GAPS if text in keys][:1]:
        keys, values = [*keys, math.nan], [*values, *gap]
    return builder.recode(node.op, column, keys, values, other)
