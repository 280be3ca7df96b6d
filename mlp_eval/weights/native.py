"""Reads mlp-eval's own JSON. Format 1 holds a chain as w1, b1, w2, ...; format 2 holds a graph's steps."""

from contextlib import suppress
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.graph.activations import Activation
from mlp_eval.model import Model
from mlp_eval.scaling import Scaling, scale_question
from mlp_eval.weights.builder import Builder
from mlp_eval.weights.choices import activation_question
from mlp_eval.weights.known import BOOK, recognise
from mlp_eval.weights.tensors import checked

CHAIN_FORMAT, GRAPH_FORMAT = 1, 2
FACTS_KEY = "mlp_eval"
NAME_LISTS = ("classes", "class_names", "feature_names")
CHOICES = {
    "output": ("softmax", "sigmoid"),
    "prepare": ("digit", "resize"),
    "structure": ("chain",),
    "task": ("multi-label",),
}
FACTS = {"format", "scale", "scale_hint", "input_shape", "batchnorm", "threshold", *NAME_LISTS, *CHOICES}


def read(document: dict[str, Any]) -> Model:
    facts = document[FACTS_KEY]
    if facts["format"] == CHAIN_FORMAT:
        _expect_only(facts, {*FACTS, "activations", "scaler"}, FACTS_KEY)
        builder = _read_chain(document, facts)
    elif facts["format"] == GRAPH_FORMAT:
        _expect_only(facts, FACTS, FACTS_KEY)
        _expect_only(document, {FACTS_KEY, "steps"}, "it")
        builder = _read_steps(document["steps"])
    else:
        raise FileError(f"its format is {facts['format']!r}, not 1 or 2. It may need a newer mlp-eval.")
    for key, allowed in CHOICES.items():
        if facts.get(key) not in (None, *allowed):
            raise FileError(f"{FACTS_KEY}.{key} must be {' or '.join(allowed)}.")
    model = builder.finish(
        **{key: facts.get(key) for key in ("output", "prepare", "task", "threshold")},
        **{key: tuple(map(str, facts.get(key) or ())) or None for key in NAME_LISTS},
        scaling=_read_scaling(facts.get("scale")),
        input_shape=tuple(abs(int(size)) for size in facts.get("input_shape") or ()) or None,
        is_chain_on_trust="structure" not in facts,
        options_overrule=True,
    )
    if facts.get("scale_hint") and not model.scaling:
        model = model.asking(scale_question(str(facts["scale_hint"])))
    return model.noting(batchnorm=Fact(str(facts["batchnorm"]), "file")) if "batchnorm" in facts else model


def read_known(document: dict[str, Any]) -> Model | None:
    """A known model is written without its facts, and is told by its values."""
    numbers = range(1, len(BOOK.sizes))
    if list(document) != [f"{role}{number}" for number in numbers for role in "wb"]:
        return None
    if not isinstance(document["b1"], list) or len(document["b1"]) != BOOK.sizes[1]:
        return None
    with suppress(FileError):  # another's arrays under the same names, which may lie the other way round
        model = _read_chain(document, {"activations": ["identity"] * len(numbers)}).finish(
            is_chain_on_trust=True, options_overrule=True
        )
        if recognise(model):
            return model.asking(activation_question())
    return None


def _expect_only(entries: dict[str, Any], known: set[str], owner: str) -> None:
    if unknown := sorted(set(entries) - known):
        raise FileError(f"{owner} has {listing(unknown)}, which is not understood.")


def _read_chain(document: dict[str, Any], facts: dict[str, Any]) -> Builder:
    builder = Builder()
    if scaler := _read_scaling(facts.get("scaler")):
        builder.add_scaler(scaler.name, scaler.shift, scaler.divisor)
    unread = set(document) - {FACTS_KEY}
    for number, name in enumerate(facts["activations"], 1):
        weights, bias = f"w{number}", f"b{number}"
        builder.add_dense(weights, _array(document, weights), _array(document, bias), bias)
        try:
            builder.add_activation(weights, Activation.parse(name))
        except UsageError as error:
            raise FileError(str(error)) from None
        unread -= {weights, bias}
    if unread:
        raise FileError(f"{FACTS_KEY}.activations has no entry for {listing(sorted(unread))}.")
    return builder


def _read_steps(steps: list[dict[str, Any]]) -> Builder:
    from inspect import signature

    from mlp_eval.graph.operations import OPERATIONS

    builder = Builder()
    for step in steps:
        operation, name = step["operation"], str(step["name"])
        parameters = {key: checked(name, _array(step, key)) for key in set(step) - {"operation", "name"}}
        if operation not in OPERATIONS or operation in ("add", "select"):
            raise FileError(f"{name} has the operation {operation}. It may need a newer mlp-eval.")
        if set(parameters) != set(list(signature(OPERATIONS[operation].run).parameters)[1:]):
            raise FileError(
                f"{name} has {listing(sorted(parameters)) or 'nothing'}, which {operation} does not."
            )
        if operation == "dense":
            builder.add_dense(name, parameters["weights"], parameters["bias"])
        else:
            flat = {
                key: value.item() if key == "alpha" else value.ravel() for key, value in parameters.items()
            }
            builder.add(operation, name, **flat)
    return builder


def _array(document: dict[str, Any], key: str) -> Array:
    try:
        return np.array(document[key], float)
    except (KeyError, ValueError, TypeError):
        raise FileError(f"{key} is missing, or is not an array of numbers with rows of one length.") from None


def _read_scaling(stored: dict[str, Any] | None) -> Scaling | None:
    if stored is None:
        return None
    shift, divisor = (
        checked(f"The scaling's {key}", _array(stored, key).ravel()) for key in ("shift", "divisor")
    )
    if not divisor.all() or stored["pixel_range"] not in (None, 1, 255):
        raise FileError("its scaling divides by zero, or has a pixel_range other than 1 or 255.")
    columns = tuple(map(str, stored.get("columns") or ())) or None
    return Scaling(str(stored["name"]) or "unnamed", shift, divisor, stored["pixel_range"], columns)
