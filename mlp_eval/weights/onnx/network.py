"""Translates an ONNX graph's network, from its input to its scores."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from mlp_eval.weights.builder import OUTPUTS
from mlp_eval.weights.onnx import layers, sections
from mlp_eval.weights.onnx.answers import ENDINGS
from mlp_eval.weights.onnx.nodes import DENSE, Node
from mlp_eval.weights.onnx.values import Values


def follow(values: Values, nodes: Sequence[Node], results: Sequence[str]) -> tuple[str, Sequence[Node]]:
    """Adds the steps up to the scores. Returns their name, and the operations that make outputs of them."""
    nodes = list(_with_biases(nodes, values, results))
    cuts = sections.cuts_past_layers(nodes, values.numbers, results)
    end = 0
    for start, stop in pairwise([0, *cuts]):
        if start and _ends_the_network(values, cuts[start], nodes[start:stop]):
            break
        for node in filter(values.constants.is_run, nodes[start:stop]):
            layers.translate(values, node)
        end = stop
    values.take(cuts[end])
    return cuts[end], nodes[end:]


def is_rescaled(scores: str, nodes: Sequence[Node]) -> bool:
    """Whether the last layer's outputs are multiplied by a constant, as to undo a target's scaling."""
    makers = {name: node for node in nodes for name in node.outputs}
    while (node := makers.get(scores)) and node.op not in DENSE:
        scores, *others = [name for name in node.operands if name in makers] or [""]
        if others or node.op in ("Mul", "Div"):
            return not others
    return False


def _ends_the_network(values: Values, scores: str, following: Sequence[Node]) -> bool:
    """`following` is one operation, or several that fork from the scores and join again."""
    width, maker = values.take(scores).width, values.builder.maker
    are_probabilities = bool(maker and maker.operation in OUTPUTS)
    if len(following) > 1:
        return are_probabilities and following[-1].op != "If"
    op = following[0].op
    if op in ("Slice", "Gather"):
        return are_probabilities or width <= 2
    return op in ENDINGS or (
        op == "Cast" and following[0].attributes["to"] not in values.constants.float_types
    )


def _with_biases(nodes: Sequence[Node], values: Values, results: Sequence[str]) -> Iterator[Node]:
    """A constant that is added to a product becomes its third input. Any other summand is added apart."""
    flowing = {*values.numbers, *(name for node in nodes for name in node.outputs)}
    readers = Counter([*(name for node in nodes for name in node.operands), *results])
    sums = {name: node for node in nodes if node.op == "Add" for name in node.inputs if readers[name] == 1}
    merged = set()
    for node in nodes:
        product = node.outputs[0]
        addition = sums.get(product) if node.op in DENSE and len(node.operands) == 2 else None
        if addition and (biases := [name for name in addition.inputs if name not in flowing]):
            merged.add(addition.outputs[0])
            attributes = {**node.attributes, "beta": 1}
            yield node._replace(
                inputs=[*node.operands, *biases], outputs=addition.outputs, attributes=attributes
            )
        elif product not in merged:
            yield node
