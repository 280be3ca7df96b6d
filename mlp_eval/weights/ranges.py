"""What a graph's steps show of the values that it can give, whatever the data."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mlp_eval.graph.operations import OPERATIONS
from mlp_eval.graph.steps import Graph, Step

SLIGHT = 1e-6  # authors add or clip this much, for a logarithm's or a divisor's sake
RISING = ("sigmoid", "hard-sigmoid", "tanh", "hard-tanh", "softsign", "erf", "relu", "relu6", "softplus")
NEVER_NEGATIVE = ("exp", "square", "abs", "sqrt")
LONGEST_DIVISOR = 4  # from a mean: to a sum, an epsilon, a floor, and a copy for each unit
FAR = 1e300  # stands for no bound, since infinity times zero is no number


class Range(NamedTuple):
    """The bounds hold for every unit."""

    low: float = -FAR
    high: float = FAR
    total: float = math.nan  # of each row, if that is fixed
    is_shared_out: bool = False  # its step is a softmax, or a division by the row's sum


def ranges(graph: Graph) -> dict[int, Range]:
    makers, widths = {step.output: step for step in graph.steps}, graph.widths()
    found = {graph.input: Range()}
    with np.errstate(all="ignore"):
        for step in graph.steps:
            given, width = [found[value] for value in step.inputs], widths[step.output]
            made = _shares(step, given[0], makers, width) or _range(step, given, width)
            found[step.output] = made._replace(low=max(made.low, -FAR), high=min(made.high, FAR))
    return found


def _range(step: Step, given: list[Range], width: int) -> Range:
    (low, high, total, _), other, parameters = given[0], given[-1], step.parameters
    match step.operation:
        case "affine":
            factor, offset = parameters["factor"], parameters["offset"]
            ends = np.array([[low], [high]]) * factor + offset
            total = total * factor[0] + width * offset.mean() if not np.ptp(factor) else math.nan
            return Range(ends.min(), ends.max(), total)
        case "clip":
            ends = np.clip([[low], [high]], parameters["low"], parameters["high"])
            is_slight = ends[0].max() <= low + SLIGHT and ends[1].min() >= high - SLIGHT
            return Range(ends.min(), ends.max(), total if is_slight else math.nan)
        case "add":
            return Range(low + other.low, high + other.high, total + other.total)
        case "subtract":
            return Range(low - other.high, high - other.low)
        case "multiply":
            ends = np.outer([low, high], [other.low, other.high])
            return Range(ends.min(), ends.max())
        case "identity":
            return Range(low, high, total)
        case "select" | "concat" | "mean" | "row-maximum" | "maximum" | "minimum":
            return Range(min(each.low for each in given), max(each.high for each in given))
        case operation if operation in RISING:
            return Range(*OPERATIONS[operation].run(np.array([low, high])))
    return Range(0) if step.operation in NEVER_NEGATIVE else Range()


def _shares(step: Step, given: Range, makers: Mapping[int, Step], width: int) -> Range | None:
    """If the step shares out each row among its units."""
    if step.operation == "log-softmax":
        return Range(is_shared_out=True)
    is_l1 = step.operation == "normalize" and step.parameters["order"] == 1
    if step.operation == "softmax" or (is_l1 and given.low >= 0):
        return Range(0, 1, 1, is_shared_out=True)
    if step.operation != "divide" or given.low < 0:
        return None
    divisor, between = makers.get(step.inputs[1]), list[Step]()
    while divisor and divisor.operation in ("affine", "clip", "select") and len(between) < LONGEST_DIVISOR:
        between.append(divisor)
        divisor = makers.get(divisor.inputs[0])
    if not divisor or divisor.operation != "mean":
        return None
    factor = math.prod(np.max(each.parameters.get("factor", 1)) for each in between)
    if divisor.inputs == step.inputs[:1] and math.isclose(factor, width) and all(map(_only_scales, between)):
        return Range(0, 1, 1, is_shared_out=True)
    return Range(0, is_shared_out=True)


def _only_scales(step: Step) -> bool:
    """Whether it multiplies all units by one factor, but for an epsilon."""
    parameters = step.parameters
    if step.operation == "clip":
        return bool(parameters["low"].max() <= SLIGHT and parameters["high"].min() == math.inf)
    return step.operation == "select" or (
        not np.ptp(parameters["factor"]) and abs(parameters["offset"]).max() <= SLIGHT
    )
