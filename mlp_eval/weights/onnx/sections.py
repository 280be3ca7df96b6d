"""Divides an ONNX graph into what prepares the columns, the network, and what makes answers of its scores."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from mlp_eval.errors import FileError
from mlp_eval.weights.onnx import elementwise
from mlp_eval.weights.onnx.constants import Constants
from mlp_eval.weights.onnx.nodes import DENSE, Node
from mlp_eval.weights.onnx.shapes import RESHAPES

# These are never steps of a network.
OF_TABLES = {"OneHotEncoder", "LabelEncoder", "Imputer", "Normalizer", "ArrayFeatureExtractor", "ReduceProd"}
# Ahead of the first layer, these prepare columns.
OF_COLUMNS = {*OF_TABLES, "Gather", "Slice", "Split", "Concat", "ReduceSum", "Log", "Exp", "Sqrt", "Abs"}
OF_SCALING = {
    *RESHAPES,
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Clip",
    "Scaler",
    "BatchNormalization",
    "Cast",
    "Identity",
}


def depending_on(sources: Iterable[str], nodes: Sequence[Node]) -> list[Node]:
    flowing, kept = set(sources), []
    for node in nodes:
        if not flowing.isdisjoint(node.operands):
            flowing.update(node.outputs)
            kept.append(node)
    return kept


def leading_to(results: Iterable[str], nodes: Sequence[Node]) -> list[Node]:
    needed, kept = set(results), []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.outputs):
            needed.update(node.operands)
            kept.append(node)
    return kept[::-1]


def cuts(nodes: Sequence[Node], sources: Collection[str], results: Sequence[str]) -> dict[int, str]:
    """The values that every way to the results goes through, by how many operations come ahead of each."""
    readers = Counter([*(name for node in nodes for name in node.operands), *results])
    waiting = {name for name in sources if readers[name]}
    found = {0: min(waiting)} if len(waiting) == 1 else {}
    for count, node in enumerate(nodes, 1):
        readers.subtract(node.operands)
        waiting.difference_update(name for name in node.operands if not readers[name])
        waiting.update(name for name in node.outputs if readers[name])
        if len(waiting) == 1:
            found[count] = min(waiting)
    return found


def cuts_past_layers(
    nodes: Sequence[Node], sources: Collection[str], results: Sequence[str]
) -> dict[int, str]:
    """There are none if the results come from different layers."""
    last = max(at for at, node in enumerate(nodes) if node.op in DENSE)
    return {count: name for count, name in cuts(nodes, sources, results).items() if count > last}


def first_layer(nodes: Sequence[Node], is_scikit: bool) -> int:
    """scikit-learn's layers all have a bias. A product without one is a projection, such as PCA."""
    added_to = {name for node in nodes if node.op == "Add" for name in node.inputs}
    compared = {name for node in nodes if node.op in ("Pow", "Div") for name in node.inputs}
    for at, node in enumerate(nodes):
        # A power transform adds to its input too, but also divides it.
        has_bias = node.op == "Gemm" or (node.outputs[0] in added_to and node.outputs[0] not in compared)
        if node.op in DENSE and (has_bias or not is_scikit):
            return at
    raise FileError("it holds no dense layer.")


def works_on_columns(nodes: Sequence[Node], constants: Constants) -> bool:
    """Whether these operations, which come ahead of the first layer, are more than a scaling."""
    if any(node.op in OF_COLUMNS for node in nodes):
        return True
    if any(node.op == "Clip" and elementwise.bounds(node, constants) != (0, math.inf) for node in nodes):
        return True
    # As a layer, a projection of raw columns would lose their digits, and hide any scaler behind it.
    return next((node.op for node in nodes if node.op not in ("Cast", "Identity")), None) == "MatMul"


def prepares_each_column(nodes: Sequence[Node], sources: Sequence[str]) -> bool:
    """As against a norm or an activation of the input, which are the network's."""
    flowing = {*sources, *(name for node in nodes for name in node.outputs)}
    return all(
        node.op == "Concat"
        or (node.op in OF_COLUMNS | OF_SCALING and sum(name in flowing for name in node.operands) == 1)
        for node in nodes
    )
