"""Rewrites operations in one form: linear models as layers, and fused operations as their parts."""

from collections.abc import Iterator, Sequence

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.weights.onnx.constants import Constants
from mlp_eval.weights.onnx.nodes import RUNTIME, Node
from mlp_eval.weights.tensors import refuse

NO_PROBABILITIES = "gives scores that are no probabilities, as a linear SVM or the option raw_scores does"
NORMS = {("Abs", "ReduceSum"): b"L1", ("ReduceSumSquare", "Sqrt"): b"L2"}


def rewritten(
    nodes: Sequence[Node], inputs: Sequence[str], constants: Constants, is_scikit: bool
) -> Iterator[Node]:
    """Some operations may then lead to no output."""
    makers = {node.outputs[0]: node for node in nodes}
    flowing = {*inputs, *(name for node in nodes for name in node.outputs)}
    for node in nodes:
        if node.op == "LinearRegressor":
            yield _layer(node, *_coefficients(node, node.attributes.get("targets", 1)), constants)
        elif node.op == "LinearClassifier":
            yield from _classifier(node, constants)
        elif node.op.startswith(RUNTIME):
            for part in _unfused(node, constants):
                yield from _with_sum_apart(part, flowing, constants)
        elif node.op == "SequenceAt" and (split := makers.get(node.inputs[0])) and len(split.operands) == 2:
            yield split._replace(op=node.op, inputs=[*split.inputs, node.inputs[1]], outputs=node.outputs)
        elif is_scikit and (normalizer := _as_normalizer(node, makers, constants)):
            yield normalizer
        else:
            yield from _with_sum_apart(node, flowing, constants)


def _with_sum_apart(node: Node, flowing: set[str], constants: Constants) -> list[Node]:
    """Optimisers put a skip connection in the place of a Gemm's bias."""
    if node.op != "Gemm" or flowing.isdisjoint(node.inputs[2:]):
        return [node]
    product, summand = (f"{part} of {node.outputs[0]}" for part in ("product", "summand"))
    beta = constants.add("beta", np.array(node.attributes.get("beta", 1.0)))
    return [
        node._replace(inputs=node.inputs[:2], outputs=[product]),
        node.part("Mul", [node.inputs[2], beta], summand),
        node.part("Add", [product, summand], node.outputs[0]),
    ]


def _unfused(node: Node, constants: Constants) -> list[Node]:
    op, source, result = node.op.removeprefix(RUNTIME), node.inputs[0], node.outputs[0]
    inner, gate = f"input of {result}", f"gate of {result}"
    if op == "FusedMatMul":
        return [node._replace(op="MatMul")]
    if op == "FusedGemm":
        settings = {
            name.removeprefix("activation_"): value
            for name, value in node.attributes.items()
            if name.startswith("activation_")
        }
        activation = node.attributes.get("activation", b"Identity").decode()
        return [node._replace(op="Gemm", outputs=[inner]), node.part(activation, [inner], result, **settings)]
    if op == "QuickGelu":
        alpha = constants.add("alpha", np.array(node.number("alpha", 1.702)))
        scaled = node.part("Mul", [source, alpha], inner)
        return [scaled, node.part("Sigmoid", [inner], gate), node.part("Mul", [source, gate], result)]
    form = b"tanh" if op == "FastGelu" else b"none"
    with_bias = node.part("Add" if len(node.operands) > 1 else "Identity", node.operands, inner)
    return [with_bias, node.part("Gelu", [inner], result, approximate=form)]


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

    ending = [node.part(function, [scores], shares)]
    # For two classes, skl2onnx stores the one logit and its negative.
    if len(labels) == 2 and np.array_equal(weights[0], -weights[1]) and bias[0] == -bias[1]:
        factor = 2 if function == "Softmax" else 1
        weights, bias = weights[1:] * factor, bias[1:] * factor
        ending = [
            node.part("Sigmoid", [scores], second),
            node.part("Sub", [constants.add("one", np.ones(1)), second], first),
            node.part("Concat", [first, second], shares, axis=1),
        ]
    return [
        _layer(node._replace(outputs=[scores]), weights, bias, constants),
        *ending,
        node.part("ArgMax", [shares], index, axis=1, keepdims=0),
        node.part("Gather", [constants.add("labels", np.array(labels, object)), index], label),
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
