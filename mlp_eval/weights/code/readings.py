"""What a definition makes of the weights: a model, or the reason why not. Of several, one must stand out."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from mlp_eval.errors import FileError, MissingFacts, Question, listing
from mlp_eval.facts import Fact
from mlp_eval.graph.steps import Graph
from mlp_eval.model import Model
from mlp_eval.weights.code.forward import traced_model
from mlp_eval.weights.code.sources import Place
from mlp_eval.weights.code.values import Instance, Parameter
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown


class Definition(NamedTuple):
    """A class, or a Sequential, as one place in the code builds it."""

    name: str
    place: Place
    call: Place | None = None  # where it is built, if that is another place
    files: frozenset[str] = frozenset()  # the names under which the code saves or loads it


class Reading(NamedTuple):
    """Its definition has a place for each tensor. Without a model, `failure` tells what was not followed."""

    definition: Definition
    model: Model | None
    module: Instance | None = None
    failure: Any = None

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


def only_reading(readings: Sequence[Reading], weights_path: str) -> Reading:
    """All that fit must compute the same, unless the code names the file that each is saved to."""
    name = os.path.basename(weights_path)
    readings = [each for each in readings if name in each.definition.files] or readings
    distinct: list[Reading] = []
    for reading in readings:
        if not any(
            reading.is_same_as(each) or (not reading.model and reading.definition == each.definition)
            for each in distinct
        ):
            distinct.append(reading)
    if len({each.definition for each in distinct}) > 1 and any(each.model for each in distinct):
        _ask_which(distinct)
    if failed := next((each for each in distinct if not each.model), None):
        stop_at(failed.failure, failed.definition)
    if len(distinct) > 1:
        raise FileError(
            f"{distinct[0].definition.call or distinct[0].definition.place} builds several models that fit the weights, and they differ. "
            + _how_to_state(distinct[0].definition, "NAME")
        )
    return distinct[0]


def _ask_which(readings: Sequence[Reading]) -> NoReturn:
    names = [each.definition.name for each in readings]
    options = []
    for name, place, call, _ in (each.definition for each in readings):
        line = call or place
        options.append(
            f"{place.source.path}:{name}" if names.count(name) == 1 else f"{line.source.path}:{line.line}"
        )
    about = "which definition is meant, since several fit the weights and they differ"
    raise MissingFacts("", [Question("code", about, " or ".join(list(dict.fromkeys(options))[:12]))])


def _how_to_state(definition: Definition, argument: str) -> str:
    return f'State its arguments, as in --code "{definition.place.source.path}:{definition.name}({argument}=...)".'


def stop_at(failure: Unknown, definition: Definition | None = None) -> NoReturn:
    place: Any = failure.place or (definition and definition.place)
    cause = f"{place}: `{place.expression}` {failure.why}" if place else f"its code {failure.why}"
    if not (definition and failure.argument):
        raise FileError(f"{cause}, so this model cannot be evaluated.")
    key = failure.argument.rpartition(".")[2].partition("[")[0]
    about = f"the argument {key} of {definition.name}, which the code does not settle"
    hint = f"it comes from `{place.expression}` at {place}" if failure.place and definition.call else ""
    raise MissingFacts("", [Question("code", about, _how_to_state(definition, key), hint)])


def with_origin(reading: Reading) -> Model:
    name, place, call, _ = reading.definition
    assert reading.model
    return reading.model.noting(code=Fact(f"{name}, as built at {call}" if call else name, str(place)))
