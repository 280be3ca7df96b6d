"""What a definition makes of the weights: a model, or the reason why not."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.errors import listing
from mlp_eval.graph.steps import Graph
from mlp_eval.model import Model
from mlp_eval.weights.code.forward import traced_model
from mlp_eval.weights.code.sources import Place
from mlp_eval.weights.code.values import Instance, Parameter
from mlp_eval.weights.pytorch.unknown import Unfollowed


class Definition(NamedTuple):
    """A class, or a Sequential, as one place in the code builds it."""

    name: str
    place: Place
    call: Place | None = None  # where it is built, if that is another place
    files: frozenset[str | None] = frozenset()  # the names under which the code saves it


class Reading(NamedTuple):
    """Its definition has a place for each tensor. Without a model, `failure` tells what was not followed."""

    definition: Definition
    model: Model | None
    module: Instance | None = None
    failure: Any = None
    has_other_sizes: bool = False  # than its call states

    def is_same_as(self, other: "Reading") -> bool:
        ours, theirs = self.model, other.model
        if not (ours and theirs):
            return False
        # Several bare outputs are read as those of a softmax are.
        outputs = {each.output or (each.output_width > 1 and "softmax") for each in (ours, theirs)}
        return len(outputs) == 1 and _are_same(ours.graph, theirs.graph)


class Mismatch(NamedTuple):
    """Why a definition is not that of the weights."""

    reason: str
    likeness: float  # how many tensors did find their place


def _are_same(first: Graph, second: Graph) -> bool:
    if first.input_width != second.input_width or len(first.steps) != len(second.steps):
        return False
    partners = {first.input: second.input}
    for ours, theirs in zip(first.steps, second.steps, strict=True):
        inputs = [partners[value] for value in ours.inputs]
        is_in_order = inputs == list(theirs.inputs) or (
            ours.operation == "add" and set(inputs) == set(theirs.inputs)
        )
        if ours.operation != theirs.operation or not is_in_order:
            return False
        if not all(np.array_equal(value, theirs.parameters[key]) for key, value in ours.parameters.items()):
            return False
        partners[ours.output] = theirs.output
    return True


def read_module(
    definition: Definition,
    build: Callable[[], Instance],
    fit: Callable[[Instance], Mapping[str, Parameter] | Mismatch],
    part: str | None,
) -> Reading | Mismatch:
    try:
        module = build()
        if isinstance(parameters := fit(module), Mismatch):
            return parameters
        model = traced_model(module, parameters, part)
    except Unfollowed as stop:
        return Reading(definition, None, failure=stop.unknown)
    if unused := [name for name, parameter in parameters.items() if not parameter.is_used]:
        return Mismatch(f"its forward() does not use {listing(unused, 3)}", float("inf"))
    return Reading(definition, model, module)
