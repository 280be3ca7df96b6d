"""Runs a graph on rows of features."""

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.graph.operations import OPERATIONS
from mlp_eval.graph.steps import Graph
from mlp_eval.graph.transforms import Unfit

# Small batches are stacked until one NumPy call covers about this many values: enough to
# hide the cost of the call, few enough to stay in the processor's cache.
STACK_VALUES = 400_000


def run(graph: Graph, features: Array) -> Array:
    """The forward pass. The features are left as they are."""
    last_reader = {value: step.output for step in graph.steps for value in step.inputs}
    values = {graph.input: features}
    for step in graph.steps:
        operation = OPERATIONS[step.operation]
        first, *others = (values[value] for value in step.inputs)
        for value in step.inputs:
            if last_reader[value] == step.output:
                values.pop(value, None)
        if first is features and not operation.takes_any_type:
            first = first.astype(np.float64, copy=operation.overwrites_input)
        elif operation.overwrites_input and step.inputs[0] in values:
            first = first.copy()
        elif operation.takes_float64:
            first = first.astype(np.float64, copy=False)
        try:
            values[step.output] = operation.run(first, *others, **step.parameters)
        except Unfit as unfit:
            unfit.step = step.name
            raise
    return values[graph.output]


def run_in_batches(graph: Graph, features: Array, batch_size: int, widest: int) -> Array:
    """Like `run`, with `batch_size` rows to each matrix product. `widest` is the graph's widest value."""
    stack_rows = batch_size * max(1, STACK_VALUES // (batch_size * widest))
    whole = len(features) - len(features) % batch_size
    stacks = [
        features[start : min(start + stack_rows, whole)].reshape(-1, batch_size, graph.input_width)
        for start in range(0, whole, stack_rows)
    ]
    if whole < len(features):
        stacks.append(features[whole:])
    outputs: list[Array] = []
    try:
        # An overflow shows in the output, where the caller can name its row.
        with np.errstate(all="ignore"):
            for stack in stacks:
                output = run(graph, stack)
                outputs.append(output.reshape(-1, output.shape[-1]))
    except Unfit as unfit:
        unfit.row += sum(map(len, outputs))
        raise
    return np.concatenate(outputs)
