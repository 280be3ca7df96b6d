"""What is done to a table's columns before they reach a network."""

from collections.abc import Mapping
from itertools import count
from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.categories import Categories
from mlp_eval.graph.operations import OPERATIONS
from mlp_eval.graph.steps import Graph, Step
from mlp_eval.graph.transforms import Unfit

LOWEST_TAKEN = {"log": 0, "log2": 0, "log10": 0, "log1p": -1, "sqrt": 0}


class Preprocessing(NamedTuple):
    """One saved transformer, or several in a row. Its graph takes text as the codes of `categories`."""

    name: str
    graph: Graph
    inputs: tuple[str, ...] | None = None  # the names of its columns, where it records them
    outputs: tuple[str, ...] | None = None
    categories: Mapping[int, Categories] = {}  # by input
    carried: Mapping[int, int] = {}  # for each output that is still an input, with at most its gaps filled
    numeric: frozenset[int] = frozenset()  # the inputs that are computed with, and so cannot be text
    keeps_columns: bool = False  # each output is the input in its place, changed by itself

    @property
    def output_width(self) -> int:
        return self.graph.widths()[self.graph.output]


class LoneEncoder(NamedTuple):
    """A LabelEncoder. It does not record its column, which may be a feature or the labels."""

    name: str
    classes: tuple[str, ...]  # a gap among them is "nan"
    column: str | None = None  # its key, if it was saved in a dict of encoders
    has_named_classes: bool = False  # on the presumption that it is the labels'


def inputs_taking_gaps(graph: Graph) -> Array:
    """For each input, whether a gap in it is filled, encoded or dropped before it does harm."""
    return ~_harm_by_gaps(graph)[graph.input]


def with_gaps_for_undefined(graph: Graph) -> Graph:
    """The logarithm of a negative number is an error, except where an imputer follows: it fills that NaN."""
    if not any(step.operation in LOWEST_TAKEN for step in graph.steps):
        return graph
    is_harmed, numbers, steps = _harm_by_gaps(graph), count(graph.unused_number), []
    for step in graph.steps:
        if step.operation in LOWEST_TAKEN and not is_harmed[step.output].all():
            low = np.where(is_harmed[step.output], -np.inf, LOWEST_TAKEN[step.operation])
            steps.append(Step("mark-below", step.name, {"low": low}, step.inputs, next(numbers)))
            step = step._replace(inputs=(steps[-1].output,))
        steps.append(step)
    return graph._replace(steps=steps)


def _harm_by_gaps(graph: Graph) -> dict[int, Array]:
    """For each unit of each value, whether a gap in it reaches the output or is refused."""
    widths = graph.widths()
    is_harmed = {value: np.full(width, value == graph.output) for value, width in widths.items()}
    for step in reversed(graph.steps):
        before, after = is_harmed[step.inputs[0]], is_harmed[step.output]
        match step.operation:
            case "fill":
                before |= after & np.isnan(step.parameters["values"])
            case "is-gap":
                pass
            case "select":
                before[np.asarray(step.parameters["columns"])[after]] = True
            case "concat":
                ends = np.cumsum([widths[value] for value in step.inputs])
                for value, part in zip(step.inputs, np.split(after, ends[:-1]), strict=True):
                    is_harmed[value] |= part
            case "recode":
                before |= _is_harmed_by_gap(step, is_harmful=after)
            case _:
                for value in step.inputs:
                    is_harmed[value] |= after if OPERATIONS[step.operation].is_by_column else after.any()
    return is_harmed


def _is_harmed_by_gap(step: Step, is_harmful: Array) -> Array:
    """Whether a gap does harm: by being refused, or by staying a gap where that is harmful."""
    try:
        harm: Array = is_harmful & np.isnan(OPERATIONS["recode"].run(np.full(1, np.nan), **step.parameters))
    except Unfit:
        return np.ones_like(is_harmful)
    return harm
