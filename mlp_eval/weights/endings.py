"""What the last steps of a graph show of its outputs: logits, probabilities or amounts."""

import math
from typing import Any

import numpy as np

from mlp_eval.graph.describing import shaping_steps
from mlp_eval.graph.operations import NUMPY_FUNCTIONS
from mlp_eval.graph.steps import Graph, Step
from mlp_eval.model import Model
from mlp_eval.weights.amounts import as_regressor
from mlp_eval.weights.builder import OUTPUTS, Builder
from mlp_eval.weights.fusing import fused
from mlp_eval.weights.ranges import Range, ranges
from mlp_eval.weights.tensors import refuse

EPSILON = 1e-7  # keeps a probability away from 0 and 1, as Keras's losses do
SMALLEST_SHARE = 1e-37  # about the least that float32 holds
TOLERANCE = 1e-4  # for rounded weights, and the small constants that authors add to probabilities
OF_AMOUNTS = {
    **{operation: f"a last {operation}" for operation in (*NUMPY_FUNCTIONS, "power")},
    **dict.fromkeys(("sigmoid", "hard-sigmoid"), "a rescaled sigmoid"),
    "exp": "an exponential",
}


def finish(builder: Builder, input_width: int, **recorded: Any) -> Model:
    """As `Builder.finish`, for a file that holds all that its network computes."""
    return with_known_outputs(settled(builder, input_width).finish(input_width, **recorded))


def settled(builder: Builder, input_width: int) -> Builder:
    """The same network, with one step for each function. If it gives probabilities, its last step says so."""
    builder = fused(builder.graph(input_width))
    graph = builder.graph(input_width)
    last, widths = graph.steps[-1], graph.widths()
    builder.current = last.output
    if last.operation in (*OUTPUTS, "dense") or _moves_probabilities(builder, widths):
        return builder
    found = ranges(graph)
    given = found[last.output]
    if last.operation == "log" and _is_distribution(found[last.inputs[0]]):
        builder.current = last.inputs[0]
        _add_softmax_of_logarithms(builder, last.name)
    elif _is_distribution(given):
        _add_softmax_of_logarithms(builder, last.name)
    elif _is_within_0_and_1(given) and not _is_shared_out(graph, found):
        _add_sigmoid_of_log_odds(builder, last.name)
    return builder


def with_known_outputs(model: Model) -> Model:
    """Outputs may be taken for logits only where the steps that make them suit that."""
    graph, last = model.graph, model.graph.steps[-1]
    if model.output or model.task == "regression" or last.operation == "dense":
        return model
    found, shaping = ranges(graph), shaping_steps(graph)
    if _is_shared_out(graph, found):
        # A softmax over bins may give an amount as its expected value.
        if model.output_width == 1 and any(step.operation == "mean" for step in shaping[-2:]):
            return as_regressor(model, "a weighted sum of a softmax")
        refuse(last.name, "reworks the probabilities of a softmax, which leaves neither those nor logits")
    if signs := [OF_AMOUNTS[step.operation] for step in shaping if step.operation in OF_AMOUNTS]:
        return as_regressor(model, signs[-1])
    if found[graph.output].low >= 0 and not shaping:
        return as_regressor(model, "a last clip")
    return model


def _is_shared_out(graph: Graph, found: dict[int, Range]) -> bool:
    return any(found[step.output].is_shared_out for step in shaping_steps(graph))


def _is_within_0_and_1(given: Range) -> bool:
    return given.low >= -TOLERANCE and given.high <= 1 + TOLERANCE


def _is_distribution(given: Range) -> bool:
    return _is_within_0_and_1(given) and math.isclose(given.total, 1, abs_tol=TOLERANCE)


def _moves_probabilities(builder: Builder, widths: dict[int, int]) -> bool:
    """Ends in the output function again, if the last step only picks or joins what that gives."""
    last = builder.steps[builder.current - 1]
    if last.operation not in ("select", "concat") or not all(last.inputs):
        return False
    makers = [builder.steps[value - 1] for value in last.inputs]
    first, columns = makers[0], last.parameters.get("columns", ())
    if all(maker.operation == "sigmoid" for maker in makers):
        builder.join(last.operation, last.name, [maker.inputs[0] for maker in makers], **last.parameters)
        builder.add("sigmoid", first.name)
    elif first.operation == "softmax" and widths[first.output] == 2 and np.array_equal(columns, [1]):
        builder.current = first.output  # the second of two classes tells all
    elif widths[last.output] == len(makers) == 2 and _is_complement(*makers):
        builder.current = makers[1].output
    return builder.current != last.output


def _is_complement(step: Step, sigmoid: Step) -> bool:
    if (step.operation, sigmoid.operation, step.inputs) != ("affine", "sigmoid", (sigmoid.output,)):
        return False
    return bool(step.parameters["factor"] == -1 and step.parameters["offset"] == 1)


def _add_softmax_of_logarithms(builder: Builder, name: str) -> None:
    builder.add_clip(name, SMALLEST_SHARE, 1)
    builder.add("log", name)
    builder.add("softmax", name)


def _add_sigmoid_of_log_odds(builder: Builder, name: str) -> None:
    shares, logarithms = builder.current, []
    for factor, offset in (1, 0), (-1, 1):
        builder.current = shares
        builder.add_line(name, factor, offset)
        builder.add_clip(name, EPSILON, 1)
        builder.add("log", name)
        logarithms.append(builder.current)
    builder.join("subtract", name, logarithms)
    builder.add("sigmoid", name)
