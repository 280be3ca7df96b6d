"""Follows an ONNX graph's network to its scores, as a straight chain."""

from collections import Counter
from typing import NoReturn

import numpy as np

from mlp_eval.errors import listing
from mlp_eval.weights.builder import Affine
from mlp_eval.weights.onnx import activations
from mlp_eval.weights.onnx.answers import ENDINGS
from mlp_eval.weights.onnx.constants import Constants
from mlp_eval.weights.onnx.layers import DENSE, Layers
from mlp_eval.weights.onnx.nodes import Node
from mlp_eval.weights.tensors import refuse

LONGEST_ACTIVATION = 20  # in operations


class Chain:
    def __init__(self, nodes: list[Node], source: str, results: list[str], constants: Constants) -> None:
        self.nodes, self.current, self.results, self.constants = nodes, source, results, constants
        self.layers = Layers(constants)
        self.readers = Counter([*(name for node in nodes for name in node.operands), *results])
        self.flowing = {source, *(name for node in nodes for name in node.outputs)}
        self.dense_places = [at for at, node in enumerate(nodes) if node.op in DENSE]
        for at in self.dense_places:
            if not self.flowing.isdisjoint(nodes[at].operands[1:]):
                refuse(nodes[at].title, "does not multiply rows of features by a stored matrix")

    def follow(self) -> list[Node]:
        """Adds the steps up to the scores, and returns the operations that make the outputs of those."""
        at = 0
        while at < len(self.nodes):
            node, is_past_layers = self.nodes[at], at > self.dense_places[-1]
            if self.readers[self.current] == 1 and self.current in node.operands:
                if is_past_layers and self._ends_the_chain(node):
                    break
                taken = self._add(node, self.nodes[at + 1 : at + 2])
            else:
                taken = self._add_spelled_out_activation(self.nodes[at : at + LONGEST_ACTIVATION])
            if not taken and is_past_layers:
                break
            if not taken:
                self._refuse_fork(self.nodes[at:])
            at += taken
            self.current = self.nodes[at - 1].outputs[0]
        return self.nodes[at:]

    def _ends_the_chain(self, node: Node) -> bool:
        is_to_a_number = node.op == "Cast" and node.attributes["to"] not in self.layers.float_types
        return is_to_a_number or node.op in ENDINGS

    def _add(self, node: Node, following: list[Node]) -> int:
        """Returns how many operations the step stands for."""
        shape, product, addition = self.constants.shapes[self.current], node.outputs[0], None
        if node.op not in DENSE:
            shape = self.layers.add(node, self.current, shape)
        else:
            if len(node.operands) == 2 and self.readers[product] == 1:
                addition = next((each for each in following if self._adds_a_constant(each, product)), None)
            shape = self.layers.add_dense(node, shape, addition)
        for each in node, addition or node:
            self.constants.shapes[each.outputs[0]] = shape
        return 2 if addition else 1

    def _adds_a_constant(self, node: Node, value: str) -> bool:
        return node.op == "Add" and [name for name in node.inputs if name in self.flowing] == [value]

    def _add_spelled_out_activation(self, nodes: list[Node]) -> int:
        """Exporters write GELU and SiLU as a few operations that fork and join again."""
        waiting = {self.current: self.readers[self.current]}
        for count, node in enumerate(nodes, 1):
            sources = [name for name in node.operands if name in self.flowing]
            if node.op not in activations.ELEMENTWISE or not waiting.keys() >= set(sources):
                break
            for name in sources:
                waiting[name] -= 1
            if any(waiting.values()):
                waiting[node.outputs[0]] = self.readers[node.outputs[0]]
                continue
            if not (found := activations.spelled_out(self.current, nodes[:count], self.constants)):
                refuse(node.title, "joins two branches that spell out none of the supported activations")
            activation, factor = found
            self.layers.builder.add_activation(nodes[0].title, activation)
            if not np.allclose(factor, 1, rtol=1e-7, atol=0):
                self.layers.builder.add_affine(Affine(node.title, factor, np.zeros(1)))
            return count
        return 0

    def _refuse_fork(self, rest: list[Node]) -> NoReturn:
        for node in rest:
            if len(self.flowing.intersection(node.operands)) > 1:
                refuse(node.title, "joins two branches")
        if len(self.results) > 1:
            refuse(
                f"A graph whose outputs ({listing(self.results)}) come from different layers",
                "gives several answers",
            )
        refuse(rest[0].title, "is on a branch")
