"""Follows an ONNX graph from its input to its output, as a straight chain."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError, listing
from mlp_eval.files import limits
from mlp_eval.model import Model
from mlp_eval.weights.builder import Affine, Builder, batch_norm
from mlp_eval.weights.onnx.activations import ELEMENTWISE, recognise, step
from mlp_eval.weights.onnx.file import parse_graph, tensor_values
from mlp_eval.weights.tensors import label_text, refuse

FLOAT_TYPES = (1, 10, 11, 16)
RESHAPES = {"Flatten", "Reshape", "Squeeze", "Unsqueeze"}
# What skl2onnx and others put after the probabilities, to turn them into labels.
LABELLING = {"ArgMax", "ArrayFeatureExtractor", "ZipMap", "Binarizer", "Identity", "Cast", "Reshape"}
ATTRIBUTE_FIELDS = {1: "f", 2: "i", 3: "s", 4: "t", 6: "floats", 7: "ints", 8: "strings"}


class Node(NamedTuple):
    op: str
    title: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]


def read(content: bytes, path: str) -> Model:
    return _Chain(parse_graph(content), path).follow()


def _node(proto: Any) -> Node:
    attributes = {
        each.name: getattr(each, ATTRIBUTE_FIELDS[each.type])
        for each in proto.attribute
        if each.type in ATTRIBUTE_FIELDS
    }
    op = proto.op_type if proto.domain in ("", "ai.onnx", "ai.onnx.ml") else f"{proto.domain}.{proto.op_type}"
    title = f"The operation {op}" + (f" ({proto.name})" if proto.name else "")
    return Node(op, title, [name for name in proto.input if name], list(proto.output), attributes)


class _Chain:
    def __init__(self, graph: Any, path: str) -> None:
        limits.check(len(graph.node) + len(graph.initializer), limits.TENSORS, "entries")
        self.builder = Builder()
        self.constants: dict[str, Array] = {}
        values = 0
        for tensor in graph.initializer:
            values += abs(math.prod(tensor.dims))
            limits.check(values, limits.PARAMETERS, "parameters")
            self.constants[tensor.name] = tensor_values(tensor, path)
        inputs = [each for each in graph.input if each.name not in self.constants]
        if len(inputs) != 1:
            refuse(f"A graph with {len(inputs)} inputs ({listing([each.name for each in inputs])})")
        self.current: str = inputs[0].name
        sizes = [dimension.dim_value for dimension in inputs[0].type.tensor_type.shape.dim]
        self.shape = tuple(sizes[1:]) if len(sizes) > 1 and all(size > 0 for size in sizes[1:]) else None
        self.recorded: dict[str, Any] = {"input_shape": self.shape}
        self.results = {each.name for each in graph.output}
        self.nodes = self._computing_nodes(map(_node, graph.node), path)

    def _computing_nodes(self, nodes: Iterable[Node], path: str) -> list[Node]:
        """Without those that only make constants or shapes, or that no output needs."""
        flowing, kept = {self.current}, []
        for node in nodes:
            sources = [self.constants.get(name) for name in node.inputs]
            source = sources[0] if sources else None
            if node.op == "Constant":
                (value,) = node.attributes.values()
                is_tensor = "value" in node.attributes
                self.constants[node.outputs[0]] = tensor_values(value, path) if is_tensor else np.array(value)
            elif source is not None and node.op in ("Identity", "Transpose"):
                order = tuple(node.attributes.get("perm", ())) or None
                self.constants[node.outputs[0]] = source if node.op == "Identity" else source.transpose(order)
            elif source is not None and node.op == "Cast" and node.attributes["to"] in FLOAT_TYPES:
                self.constants[node.outputs[0]] = source.astype(float) if source.dtype.kind != "f" else source
            elif source is not None and node.op == "CastLike":
                self.constants[node.outputs[0]] = source
            elif node.op != "Shape" and flowing & set(node.inputs):
                flowing.update(node.outputs)
                kept.append(node)
        needed, used = set(self.results), []
        for node in reversed(kept):
            if needed & set(node.outputs):
                needed.update(node.inputs)
                used.append(node)
        if not self.results <= flowing:
            raise FileError("an output of its graph does not come from its input.")
        return used[::-1]

    def follow(self) -> Model:
        uses: dict[str, int] = {}
        for node in self.nodes:
            for name in node.inputs:
                uses[name] = uses.get(name, 0) + 1
        dense = [at for at, node in enumerate(self.nodes) if node.op in ("Gemm", "MatMul")]
        at = 0
        while at < len(self.nodes):
            node = self.nodes[at]
            if self.current not in node.inputs:
                refuse(node.title, "is on a branch")
            if dense and at > dense[-1] and self._is_labelling(self.nodes[at:]):
                break
            if uses[self.current] > 1:
                at = self._add_spelled_out_activation(at, uses)
            else:
                self._add(node)
                self.current, at = node.outputs[0], at + 1
        return self.builder.finish(**self.recorded)

    def _is_labelling(self, nodes: list[Node]) -> bool:
        """Whether the rest only names the likeliest class. If so, takes the names from it."""
        rest = [node for node in nodes if node.op not in LABELLING]
        if [node.op for node in rest] == ["Sub", "Concat"]:  # a binary classifier's [1 - p, p]
            sub, concat = rest
            one = self.constants.get(sub.inputs[0])
            if one is None or not np.all(one == 1) or concat.inputs != [sub.outputs[0], sub.inputs[1]]:
                return False
        elif rest:
            return False
        for node in nodes:
            if node.op == "ArrayFeatureExtractor":
                self.recorded["classes"] = tuple(map(label_text, self._constant(node, 0).ravel().tolist()))
        return True

    def _add_spelled_out_activation(self, at: int, uses: dict[str, int]) -> int:
        """Exporters write GELU and SiLU as a few operations that fork and join again."""
        steps, waiting = [], {self.current: uses[self.current]}
        for node in self.nodes[at : at + 20]:
            if node.op not in ELEMENTWISE:
                refuse(node.title, "is on a branch")
            steps.append(node)
            for name in node.inputs:
                if name in waiting:
                    waiting[name] -= 1
            if not any(waiting.values()):
                break
            waiting[node.outputs[0]] = uses.get(node.outputs[0], 1)
        found = None if any(waiting.values()) else recognise(self.current, steps, self.constants)
        if not found:
            refuse(steps[-1].title, "joins two branches")
        activation, factor = found
        self.builder.add_activation(steps[0].title, activation)
        if not np.allclose(factor, 1, rtol=1e-7, atol=0):
            self.builder.add_affine(Affine(steps[-1].title, factor, np.zeros(1)))
        self.current = steps[-1].outputs[0]
        return at + len(steps)

    def _constant(self, node: Node, position: int) -> Array:
        if node.inputs[position] not in self.constants:
            refuse(node.title, f"needs {node.inputs[position]}, which is not a stored tensor")
        return self.constants[node.inputs[position]]

    def _add(self, node: Node) -> None:
        op, title, inputs, _, attributes = node
        builder = self.builder
        if op in ("Gemm", "MatMul"):
            self._add_dense(node)
        elif op in ("Add", "Sub", "Mul", "Div"):
            self._add_arithmetic(node)
        elif op == "BatchNormalization" and not attributes.get("training_mode"):
            gamma, beta, mean, variance = (self._constant(node, position) for position in range(1, 5))
            builder.add_affine(
                batch_norm(title, gamma, beta, mean, variance, attributes.get("epsilon", 1e-5))
            )
        elif op == "Scaler":
            builder.add_scaler(op, np.array(attributes["offset"]), 1 / np.array(attributes["scale"]))
        elif op in ("Softmax", "LogSoftmax") and attributes.get("axis", -1) in (1, -1):
            builder.add("softmax" if op == "Softmax" else "log-softmax", title)
        elif op == "Log" and builder.steps and builder.steps[-1].operation == "softmax":
            builder.steps[-1] = builder.steps[-1]._replace(operation="log-softmax")
        elif op in RESHAPES:
            target = self.constants.get(inputs[-1]) if op == "Reshape" else None
            if builder.dense_steps and target is not None and target.size > 2:
                refuse(title, "splits a layer's units")
            self.shape = None
        elif op == "Transpose" and self._keeps_order(attributes.get("perm")):
            self.shape = None
        elif activation := step(op, attributes):
            builder.add_activation(title, activation)
        elif not (
            op == "Identity"
            or (op == "Cast" and attributes["to"] in FLOAT_TYPES)
            or (op == "Dropout" and (len(inputs) < 3 or not self._constant(node, 2).any()))
        ):
            refuse(title)

    def _keeps_order(self, axes: Any) -> bool:
        """Moving a single channel from first to last changes no value's place."""
        moved = [axis for axis in axes or () if self.shape and (axis == 0 or self.shape[axis - 1] > 1)]
        return bool(moved) and moved == sorted(moved)

    def _add_dense(self, node: Node) -> None:
        if node.inputs[0] != self.current or node.attributes.get("transA"):
            refuse(node.title, "does not multiply rows of features by a matrix")
        weights = self._constant(node, 1)
        bias = self._constant(node, 2) * node.attributes.get("beta", 1) if len(node.inputs) > 2 else None
        weights = (weights.T if node.attributes.get("transB") else weights) * node.attributes.get("alpha", 1)
        self.builder.add_dense(node.inputs[1], weights, bias, node.inputs[-1])
        self.shape = None

    def _add_arithmetic(self, node: Node) -> None:
        comes_first = node.inputs[0] == self.current
        values = self._constant(node, 1 if comes_first else 0).astype(float)
        if self.shape and values.size > 1:
            limits.check(math.prod(self.shape), limits.FEATURES, "inputs")
            values = np.broadcast_to(values, (1, *self.shape))
        if node.op == "Div" and not comes_first:
            refuse(node.title, "divides by the features")
        name = node.op if not self.builder.dense_steps else node.title
        if node.op == "Div":
            self.builder.add_scaler(name, 0, values)
        elif node.op == "Mul" and not values.all():
            self.builder.add_affine(Affine(name, values.ravel(), np.zeros(1)))
        elif node.op == "Mul":
            self.builder.add_scaler(name, 0, 1 / values)
        else:
            self.builder.add_scaler(
                name, -values if node.op == "Add" else values, 1 if comes_first or node.op == "Add" else -1
            )
