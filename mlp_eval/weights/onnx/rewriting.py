"""Rewrites operations in one form: linear models as layers, and a division by a norm as a Normalizer."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.weights.onnx.constants import Constants
from mlp_eval.weights.onnx.nodes import Node
from mlp_eval.weights.tensors import refuse

NO_PROBABILITIES = "gives scores that are no probabilities, as a linear SVM or the option raw_scores does"
NORMS = {("Abs", "ReduceSum"): b"L1", ("ReduceSumSquare", "Sqrt"): b"L2"}


def rewritten(nodes: Sequence[Node], constants: Constants) -> Iterator[Node]:
    """Some operations may then lead to no output."""
    makers = {node.outputs[0]: node for node in nodes}
    for node in nodes:
        if node.op == "LinearRegressor":
            yield _layer(node, *_coefficients(node, node.attributes.get("targets", 1)), constants)
        elif node.op == "LinearClassifier":
            yield from _classifier(node, constants)
        else:
            yield _as_normalizer(node, makers, constants) or node


def _coefficients(node: Node, count: int) -> tuple[Array, Array]:
    """A row of weights for each output, and the intercepts."""
    weights = np.array(node.attributes.get("coefficients", ()), np.float32)
    intercepts = np.array(node.attributes.get("intercepts", ()), np.float32)
    if not 0 < count <= weights.size or weights.size % count or intercepts.size not in (0, count):
        raise FileError(f"{node.title} does not have weights and an intercept for each of {count} outputs.")
    return weights.reshape(count, -1), intercepts if intercepts.size else np.zeros(count, np.float32)


def _layer(node: Node, weights: Array, bias: Array, constants: Constants) -> Node:
    stored = [constants.add(node.op, weights.T), constants.add(f"the intercepts of {node.op}", bias)]
    return node._replace(op="Gemm", inputs=[node.inputs[0], *stored], attributes={})


def _classifier(node: Node, constants: Constants) -> list[Node]:
    labels = node.attributes.get("classlabels_strings") or node.attributes.get("classlabels_ints", ())
    weights, bias = _coefficients(node, len(labels))
    function = {b"LOGISTIC": "Sigmoid", b"SOFTMAX": "Softmax"}.get(node.attributes.get("post_transform", b""))
    if not function:
        refuse(node.title, NO_PROBABILITIES)
    label, shares = node.outputs
    scores, second, first, index = (f"{part} of {shares}" for part in ("scores", "second", "first", "index"))

    def part(op: str, inputs: list[str], output: str, **attributes: Any) -> Node:
        return node._replace(op=op, inputs=inputs, outputs=[output], attributes=attributes)

    ending = [part(function, [scores], shares)]
    # For two classes, skl2onnx stores the one logit and its negative.
    if len(labels) == 2 and np.array_equal(weights[0], -weights[1]) and bias[0] == -bias[1]:
        factor = 2 if function == "Softmax" else 1
        weights, bias = weights[1:] * factor, bias[1:] * factor
        ending = [
            part("Sigmoid", [scores], second),
            part("Sub", [constants.add("one", np.ones(1)), second], first),
            part("Concat", [first, second], shares, axis=1),
        ]
    return [
        _layer(node._replace(outputs=[scores]), weights, bias, constants),
        *ending,
        part("ArgMax", [shares], index, axis=1, keepdims=0),
        part("Gather", [constants.add("labels", np.array(labels, object)), index], label),
    ]


def _as_normalizer(node: Node, makers: dict[str, Node], constants: Constants) -> Node | None:
    """skl2onnx spells a Normalizer out for doubles."""
    outer = makers.get(node.inputs[1]) if node.op == "Div" else None
    inner = outer and makers.get(outer.inputs[0])
    if not (outer and inner and (inner.op, outer.op) in NORMS and inner.inputs[0] == node.inputs[0]):
        return None
    total = outer if outer.op == "ReduceSum" else inner
    if constants.integers(total, "axes", 1) not in ([1], [-1]) or not total.attributes.get("keepdims", 1):
        return None
    return node._replace(
        op="Normalizer", inputs=node.inputs[:1], attributes={"norm": NORMS[inner.op, outer.op]}
    )
