"""A network as a list of steps. Each step reads numbered values and makes a new one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from mlp_eval.errors import FileError
from mlp_eval.graph.activations import FUNCTIONS, IDENTITY, Activation
from mlp_eval.graph.operations import OPERATIONS


class Step(NamedTuple):
    operation: str  # a key of OPERATIONS
    name: str  # as the model's file calls it
    parameters: Mapping[str, Any]
    inputs: tuple[int, ...]
    output: int

    @property
    def activation(self) -> Activation | None:
        return Activation(self.operation, **self.parameters) if self.operation in FUNCTIONS else None


class Graph(NamedTuple):
    """The steps stand in the order in which they run. The first reads the input; the last gives logits."""

    input_width: int
    steps: Sequence[Step]

    @property
    def input(self) -> int:
        return self.steps[0].inputs[0]

    @property
    def output(self) -> int:
        return self.steps[-1].output

    @property
    def dense_steps(self) -> list[Step]:
        return [step for step in self.steps if step.operation == "dense"]

    @property
    def leading_steps(self) -> list[Step]:
        """Those ahead of the first dense layer."""
        return list(takewhile(lambda step: step.operation != "dense", self.steps))

    @property
    def trunk(self) -> list[Step]:
        """The first steps, up to where the graph branches. All that follows depends on the last alone."""
        readers = Counter(value for step in self.steps for value in step.inputs)
        return list(takewhile(lambda step: readers[step.inputs[0]] == 1, self.steps))

    @property
    def has_scaler(self) -> bool:
        return any(OPERATIONS[step.operation].is_scaler for step in self.leading_steps)

    @property
    def weight_count(self) -> int:
        return sum(step.parameters["weights"].size for step in self.dense_steps)

    @property
    def is_chain(self) -> bool:
        """Whether each step reads the one before it, and nothing else."""
        earlier = [self.input, *(step.output for step in self.steps)]
        return all(step.inputs == (value,) for step, value in zip(self.steps, earlier, strict=False))

    @property
    def unused_number(self) -> int:
        """A number that no value has yet."""
        return 1 + max(self.input, *(step.output for step in self.steps))

    def widths(self) -> dict[int, int]:
        """How many units each value has. Names the first step that does not fit its input."""
        widths, names = {self.input: self.input_width}, {self.input: "the input"}
        for operation, name, parameters, inputs, output in self.steps:
            if not inputs or OPERATIONS[operation].inputs not in (None, len(inputs)):
                raise FileError(f"{name} is given {len(inputs)} values, which {operation} does not take.")
            try:
                widths[output] = OPERATIONS[operation].width(*(widths[at] for at in inputs), **parameters)
            except ValueError as misfit:
                raise FileError(
                    f"{name} {misfit}, but {names[inputs[0]]} gives {widths[inputs[0]]}."
                ) from None
            names[output] = names[inputs[0]] if operation in FUNCTIONS else name
        return widths

    def activations(self) -> list[list[Activation]]:
        """For each dense layer, the activations between it and the next one. A layer may have none."""
        found: list[list[Activation]] = []
        for step in self.steps:
            if step.operation == "dense":
                found.append([])
            elif found and (activation := step.activation) and activation != IDENTITY:
                found[-1].append(activation)
        return found

    def preceded_by(self, operation: str, name: str, **parameters: Any) -> "Graph":
        """The graph with a new first step, which must keep the width."""
        first = Step(operation, name, parameters, (self.unused_number,), self.input)
        return self._replace(steps=[first, *self.steps])

    def then(self, other: "Graph") -> "Graph":
        """One graph, in which the other takes this one's output."""
        shift = self.unused_number
        number = {other.input: self.output, **{step.output: shift + step.output for step in other.steps}}
        moved = (
            step._replace(inputs=tuple(number[value] for value in step.inputs), output=number[step.output])
            for step in other.steps
        )
        return self._replace(steps=[*self.steps, *moved])

    def followed_by(self, operation: str, name: str, **parameters: Any) -> "Graph":
        last = Step(operation, name, parameters, (self.output,), self.unused_number)
        return self._replace(steps=[*self.steps, last])


def needed_steps(steps: Sequence[Step], output: int) -> list[Step]:
    """Those on which a value depends."""
    wanted, needed = {output}, []
    for step in reversed(steps):
        if step.output in wanted:
            wanted.update(step.inputs)
            needed.append(step)
    return needed[::-1]
