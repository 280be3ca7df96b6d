"""Merges neighbouring steps into fewer that compute the same, so that a pass has less to do."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.graph.steps import Graph, Step

LARGEST_FOLDED_SHIFT = 255  # a larger one, folded into float32, would cost the inputs their digits

Merge = Callable[[Step, Step], Step | None]


def fold_layers(graph: Graph) -> Graph:
    """Batch norm goes into the dense layers, which end in float32 if that holds every stored weight."""
    stored = (array for step in graph.dense_steps for array in step.parameters.values())
    dtype = np.float32 if all(map(_fits_float32, stored)) else np.float64
    folded = _merge_neighbours(graph, _merge_layers)
    # Ahead of other preprocessing the last digit counts, since a quantile transform jumps at tied values.
    if all(step.operation == "scale" for step in folded.leading_steps):
        folded = _merge_neighbours(folded, _merge_scales)
    return folded._replace(steps=[_in_precision(step, dtype) for step in folded.steps])


def fold(graph: Graph) -> Graph:
    """Also folds a scaling that treats all columns alike. One by column stays a step, in float64."""
    return _with_tanh_for_sigmoid(_merge_neighbours(fold_layers(graph), _merge_uniform_scale))


def _with_tanh_for_sigmoid(graph: Graph) -> Graph:
    """sigmoid(x) is (tanh(x / 2) + 1) / 2. Between two dense layers, all but the tanh goes into them."""
    steps = list(graph.steps)
    for at in range(1, len(steps) - 1) if graph.is_chain else ():
        before, step, after = steps[at - 1 : at + 2]
        if (before.operation, step.operation, after.operation) == ("dense", "sigmoid", "dense"):
            halved, bias = after.parameters["weights"] / 2, after.parameters["bias"]
            with np.errstate(all="ignore"):
                bias = (bias + halved.sum(axis=0, dtype=float)).astype(bias.dtype)
            steps[at - 1] = _dense(before, before.parameters["weights"] / 2, before.parameters["bias"] / 2)
            steps[at : at + 2] = step._replace(operation="tanh"), _dense(after, halved, bias)
    return graph._replace(steps=steps)


def _merge_neighbours(graph: Graph, merge: Merge) -> Graph:
    readers = Counter(value for step in graph.steps for value in step.inputs)
    steps: list[Step] = []
    with np.errstate(all="ignore"):
        for step in graph.steps:
            while steps and step.inputs == (steps[-1].output,) and readers[steps[-1].output] == 1:
                if not (merged := merge(steps[-1], step)):
                    break
                step = merged._replace(inputs=steps.pop().inputs, output=step.output)
            steps.append(step)
    return graph._replace(steps=steps)


def _merge_layers(first: Step, second: Step) -> Step | None:
    a, b = first.parameters, second.parameters
    match first.operation, second.operation:
        case _, "identity":
            return first
        case "dense", "affine":
            return _dense(first, a["weights"] * b["factor"], a["bias"] * b["factor"] + b["offset"])
        case "affine", "dense":
            offset = np.broadcast_to(a["offset"], len(b["weights"]))
            return _dense(
                second, np.reshape(a["factor"], (-1, 1)) * b["weights"], b["bias"] + offset @ b["weights"]
            )
    return None


def _merge_scales(first: Step, second: Step) -> Step | None:
    if (first.operation, second.operation) != ("scale", "scale"):
        return None
    a, b = first.parameters, second.parameters
    both = {"shift": a["shift"] + b["shift"] * a["divisor"], "divisor": a["divisor"] * b["divisor"]}
    return first._replace(name=f"{first.name}, then {second.name}", parameters=both)


def _merge_uniform_scale(first: Step, second: Step) -> Step | None:
    if (first.operation, second.operation) != ("scale", "dense"):
        return None
    shift, divisor = np.ravel(first.parameters["shift"]), np.ravel(first.parameters["divisor"])
    if shift.size > 1 or divisor.size > 1 or abs(shift[0]) > LARGEST_FOLDED_SHIFT:
        return None
    if (shift[0], divisor[0]) == (0, 1):
        return second
    stored = second.parameters["weights"]
    weights = np.divide(stored, divisor[0], dtype=np.float64)
    bias = second.parameters["bias"] - shift[0] * weights.sum(axis=0)
    return _dense(second, weights.astype(stored.dtype), bias.astype(stored.dtype))


def _dense(step: Step, weights: Array, bias: Array) -> Step:
    return step._replace(parameters={"weights": weights, "bias": bias})


def _fits_float32(values: Array) -> bool:
    if values.dtype.kind == "f" and values.itemsize <= 4:
        return True
    with np.errstate(over="ignore"):
        return bool((values.astype(np.float32) == values).all())


def _in_precision(step: Step, dtype: type) -> Step:
    if step.operation != "dense":
        return step
    weights, bias = step.parameters["weights"], step.parameters["bias"]
    with np.errstate(over="ignore"):
        narrowed = [np.require(part, dtype, ["C", "A"]) for part in (weights, bias)]
    if weights.dtype == np.float64 and not all(np.isfinite(part).all() for part in narrowed):
        raise FileError(f"{step.name}, with what is folded into it, holds NaN or infinity.")
    return _dense(step, *narrowed)
