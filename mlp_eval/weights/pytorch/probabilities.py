"""Tells an output that is made of probabilities, but whose last step does not show it."""

import numpy as np

from mlp_eval.graph.steps import Step
from mlp_eval.weights.tensors import refuse

MAKERS = ("softmax", "sigmoid")
WITHIN_BOUNDS = ("clip", "select", "concat", "mean", "multiply", "maximum", "minimum")
HIGHEST = 1.001  # a small constant is often added, for a logarithm's sake


def expect_not_reworked(steps: list[Step]) -> None:
    """Probabilities that were clipped, picked or averaged would pass for logits."""
    bounds: dict[int, tuple[float, float]] = {}
    for operation, _, parameters, inputs, output in steps:
        if operation in MAKERS:
            bounds[output] = 0, 1
        elif all(value in bounds for value in inputs):
            lows, highs = zip(*(bounds[value] for value in inputs), strict=True)
            if operation == "affine":
                ends = np.array([lows, highs]) * parameters["factor"] + parameters["offset"]
                bounds[output] = ends.min(), ends.max()
            elif operation == "add":
                bounds[output] = sum(lows), sum(highs)
            elif operation in WITHIN_BOUNDS:
                bounds[output] = min(lows), max(highs)
    if steps and steps[-1].operation not in MAKERS and steps[-1].output in bounds:
        low, high = bounds[steps[-1].output]
        if low >= 0 and high <= HIGHEST:
            refuse(f"The step {steps[-1].name}", "works on probabilities after the output activation")
