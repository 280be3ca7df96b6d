"""A one-hot row times a matrix is one row of that matrix. Looking it up spares a column for each category."""

import numpy as np

from mlp_eval.graph.steps import Graph, Step, needed_steps


def with_lookups(preprocessing: Graph, network: Graph) -> tuple[Graph, Graph]:
    """Two graphs that together compute the same, with no wide one-hot step right ahead of the first layer."""
    first, *later = network.steps
    if first.operation != "dense" or not network.is_chain:
        return preprocessing, network
    weights, widths = first.parameters["weights"], preprocessing.widths()
    units, makers = weights.shape[1], {step.output: step for step in preprocessing.steps}
    steps, number = list(preprocessing.steps), preprocessing.unused_number
    values, blocks, start = [], [], 0
    for value in _side_by_side(preprocessing.output, makers):
        block, maker = weights[start : start + widths[value]], makers.get(value)
        start += len(block)
        if maker and maker.operation == "one-hot" and len(block) > 2 * units:
            steps.append(Step("lookup", maker.name, {"table": block}, maker.inputs, number))
            value, block, number = number, np.eye(units, dtype=weights.dtype), number + 1
        values.append(value)
        blocks.append(block)
    if len(steps) == len(preprocessing.steps):
        return preprocessing, network
    steps.append(Step("concat", "columns", {}, tuple(values), number))
    first = first._replace(parameters={**first.parameters, "weights": np.concatenate(blocks)})
    return preprocessing._replace(steps=needed_steps(steps, number)), Graph(
        sum(map(len, blocks)), [first, *later]
    )


def _side_by_side(output: int, makers: dict[int, Step]) -> list[int]:
    """The values that make up the output, out of any joins."""
    values, waiting = [], [output]
    while waiting:
        value = waiting.pop()
        if value in makers and makers[value].operation == "concat":
            waiting += reversed(makers[value].inputs)
        else:
            values.append(value)
    return values
