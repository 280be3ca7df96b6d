"""Divides an ONNX graph into what prepares the columns, and the network that they go into."""

from collections.abc import Iterable, Sequence

from mlp_eval.errors import FileError
from mlp_eval.weights.onnx import activations
from mlp_eval.weights.onnx.constants import Constants
from mlp_eval.weights.onnx.layers import DENSE
from mlp_eval.weights.onnx.nodes import Node

# A straight chain of layers has none of these ahead of its first.
OF_COLUMNS = {
    *("OneHotEncoder", "LabelEncoder", "Imputer", "Normalizer", "ArrayFeatureExtractor", "Gather", "Slice"),
    *("Split", "Concat", "ReduceProd", "ReduceSum", "Log", "Exp", "Sqrt", "Abs"),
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


def first_layer(nodes: Sequence[Node], is_scikit: bool) -> Node:
    """scikit-learn's layers all have a bias. A product without one is a projection, such as PCA."""
    added_to = {name for node in nodes if node.op == "Add" for name in node.inputs}
    compared = {name for node in nodes if node.op in ("Pow", "Div") for name in node.inputs}
    for node in nodes:
        # A power transform adds to its input too, but also divides it.
        has_bias = node.op == "Gemm" or (node.outputs[0] in added_to and node.outputs[0] not in compared)
        if node.op in DENSE and (has_bias or not is_scikit):
            return node
    raise FileError("it holds no dense layer.")


def works_on_columns(nodes: Sequence[Node], constants: Constants) -> bool:
    """Whether these operations, which come ahead of the first layer, are more than a chain can take."""
    if any(node.op in OF_COLUMNS for node in nodes):
        return True
    if any(node.op == "Clip" and not activations.clips_as_relu(node, constants) for node in nodes):
        return True
    # As a layer, a projection of raw columns would lose their digits, and hide any scaler behind it.
    return next((node.op for node in nodes if node.op not in ("Cast", "Identity")), None) == "MatMul"
