"""Finds the activations and norms that a file spells out, and puts one step in their place.

That names them in the report, shows a hand-written softmax for what it is, and saves exponentials
that could overflow. The steps are run on trial values, so any order and constants that give the same will do.
"""

from collections.abc import Iterator

import numpy as np

from mlp_eval.graph.steps import Graph, Step
from mlp_eval.weights.builder import Affine, Builder
from mlp_eval.weights.trials import Single, Trials

LONGEST = 40  # in steps
LAST_STEPS = ("clip", "relu", "relu6", "reciprocal", "power", "log", "log1p", "exp")  # or one that joins two


def fused(graph: Graph) -> Builder:
    """A builder whose current value is the graph's output."""
    builder, trials, widths = Builder(), Trials(), graph.widths()
    numbers, trials.widths[0] = {graph.input: 0}, graph.input_width
    for step in graph.steps:
        builder.join(step.operation, step.name, [numbers[value] for value in step.inputs], **step.parameters)
        trials.widths[builder.current] = widths[step.output]
        if step.operation == "dense":
            builder.dense_steps.append(builder.steps[-1])
        elif len(step.inputs) > 1 or step.operation in LAST_STEPS:
            _fuse(builder, trials)
        numbers[step.output] = builder.current
        trials.widths[builder.current] = widths[step.output]
    return builder


def _fuse(builder: Builder, trials: Trials) -> None:
    """The longest run that fits wins, as layer norm does over the RMS norm of centred values."""
    found: tuple[Single, list[Step]] | None = None
    for steps in _regions(builder):
        if found and any(map(_stands_alone, steps[: -len(found[1])])):
            break
        if single := trials.recognised(steps):
            found = single, steps
        elif found:
            break
    if found:
        _add(builder, *found)


def _regions(builder: Builder) -> Iterator[list[Step]]:
    """The steps back to each value that alone decides the last one's, nearest first."""
    last = builder.steps[-1]
    pending, steps = set(last.inputs), [last]
    while len(steps) < LONGEST and last.operation != "concat":
        if len(pending) == 1:
            yield steps[::-1]
        if not (latest := max(pending)) or (last := builder.steps[latest - 1]).operation == "dense":
            return
        pending = (pending - {latest}) | set(last.inputs)
        steps.append(last)


def _stands_alone(step: Step) -> bool:
    """A scaling, a batch norm or an activation that comes first is no part of the formula."""
    has_units = any(np.size(value) > 1 for value in step.parameters.values())
    return step.operation in ("scale", "prelu") or has_units or bool(step.activation)


def _add(builder: Builder, single: Single, steps: list[Step]) -> None:
    builder.join(single.operation, steps[0].name, steps[0].inputs[:1], **single.parameters)
    factor = np.where(abs(single.factor - 1) < 1e-7, 1.0, single.factor)
    offset = np.where(abs(single.offset) < 1e-7 * abs(factor), 0.0, single.offset)
    if (factor != 1).any() or offset.any():
        builder.add_affine(Affine(steps[-1].name, factor, offset))
