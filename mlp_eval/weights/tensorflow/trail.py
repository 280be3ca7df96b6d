"""Looks back over the steps that made a value, and puts a shorter way to it."""

from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.graph.steps import Step
from mlp_eval.weights.builder import Affine, Builder

LONGEST_LINE = 8  # in steps


class Line(NamedTuple):
    """A value as `source * factor + offset`."""

    source: int
    factor: Array
    offset: Array

    def equals(self, factor: Array | float, offset: Array | float) -> bool:
        return is_close(self.factor, factor) and is_close(self.offset, offset)


def is_close(values: Array | float, others: Array | float) -> bool:
    """To the precision of float32, in which the constants are stored."""
    return bool(np.allclose(values, others, rtol=3e-7, atol=0))


class Trail:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder

    def step(self, value: int) -> Step:
        return self.builder.steps[value - 1]

    def read_by(self, operation: str, value: int) -> tuple[int, ...]:
        """What the value was made of, if it was by this operation."""
        return self.step(value).inputs if value and self.step(value).operation == operation else ()

    def lines(self, value: int) -> list[Line]:
        """The value in terms of itself, and of each that it follows from by constants alone."""
        lines = [Line(value, np.ones(1), np.zeros(1))]
        while (last := lines[-1]).source and len(lines) < LONGEST_LINE:
            step = self.step(last.source)
            if step.operation == "affine":
                factor, offset = step.parameters["factor"], step.parameters["offset"]
            elif step.operation == "scale":
                factor = 1 / step.parameters["divisor"]
                offset = -step.parameters["shift"] * factor
            else:
                break
            lines.append(Line(step.inputs[0], last.factor * factor, last.offset + last.factor * offset))
        return lines

    def core(self, value: int) -> Line:
        return self.lines(value)[-1]

    def multiple(self, value: int, x: int) -> Array | None:
        """The factor, if the value is a multiple of x."""
        return next(
            (line.factor for line in self.lines(value) if line.source == x and not line.offset.any()), None
        )

    def put(
        self,
        operation: str,
        name: str,
        x: int,
        factor: Array | float = 1,
        offset: Array | float = 0,
        **parameters: Array | float,
    ) -> bool:
        """Adds `operation(x) * factor + offset`. The result tells a rule's caller that it applied."""
        self.builder.join(operation, name, [x], **parameters)
        if not is_close(factor, 1) or np.any(offset):
            self.builder.add_affine(Affine(name, np.array(factor, float), np.array(offset, float)))
        return True
