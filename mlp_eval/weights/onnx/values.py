"""The values of an ONNX graph's network, and where each stands among the builder's."""

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files import limits
from mlp_eval.weights.arithmetic import Operand, Value
from mlp_eval.weights.builder import Builder
from mlp_eval.weights.onnx import indexing, shapes
from mlp_eval.weights.onnx.constants import Constants
from mlp_eval.weights.onnx.nodes import Node
from mlp_eval.weights.onnx.shapes import Shape
from mlp_eval.weights.tensors import refuse


class Values:
    def __init__(self, constants: Constants) -> None:
        self.builder, self.constants = Builder(), constants
        self.numbers: dict[str, int] = {}
        self.input_width = 0
        self.masks: set[str] = set()  # what comparisons give, as 0 and 1
        self.learned: set[str] = set()  # those that have passed a dense layer
        self._units = 0

    def __contains__(self, name: str) -> bool:
        return name in self.numbers

    def count_work(self, node: Node) -> None:
        """An operation may need an array as wide as its inputs, with no parameter to pay for it."""
        self._units += sum(self.constants.shapes[name].width for name in node.operands if name in self)
        limits.check(self._units, limits.COLUMNS_IN_ALL_STEPS, "columns in all steps")

    def keep(self, name: str, shape: Shape) -> None:
        """Names the builder's current value. The first to be named is the input."""
        self.numbers[name], self.constants.shapes[name] = self.builder.current, shape
        self.input_width = self.input_width or shape.width

    def take(self, name: str) -> Shape:
        """Makes a value the builder's current one."""
        self.builder.current = self.numbers[name]
        return self.constants.shapes[name]

    def select(self, name: str, places: Array, width: int) -> None:
        """From the current value, which has that width."""
        if len(places) != width or not np.array_equal(places, np.arange(width)):
            self.builder.add("select", name, columns=places)

    def broadcast(self, node: Node, names: list[str]) -> tuple[list[Operand], Shape]:
        """Operands that go together unit by unit, and the shape of what they make."""
        flowing = [name for name in names if name in self]
        shape = self.constants.shapes[flowing[0]]
        for name in flowing[1:]:
            shape = shapes.paired(node, shape, self.constants.shapes[name])
        operands: dict[str, Operand] = {name: Value(self.numbers[name]) for name in flowing}
        stored = {name: self.constants.as_operand(node, name) for name in names if name not in self}
        for name in stored:
            wide = indexing.expanded(node, shape, self.constants[name].shape)[1]
            if 1 < shape.width < wide.width:
                shapes.refuse_misfit(node, shape, wide)
            shape = wide
        for name, values in stored.items():
            operands[name] = shapes.by_unit(node, shape, values)[0]
        for name in flowing if stored else ():
            if self.take(name).width == 1 < shape.width:  # a constant has a number for each unit
                self.select(node.title, np.zeros(shape.width, int), 1)
                operands[name] = Value(self.builder.current)
        return [operands[name] for name in names], shape

    def by_unit(self, node: Node, shape: Shape, position: int) -> Array | None:
        """A parameter that may be left out."""
        if not any(node.inputs[position : position + 1]):
            return None
        return shapes.by_unit(node, shape, self.constants.as_operand(node, node.inputs[position]))[0]

    def take_first(self, node: Node) -> Shape:
        """For an operation whose other inputs are its parameters."""
        if [name for name in node.operands if name in self] != node.inputs[:1]:
            refuse(node.title, "takes the features where it should take a stored tensor")
        return self.take(node.inputs[0])
