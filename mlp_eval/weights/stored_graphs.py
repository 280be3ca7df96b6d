"""The steps of weights format 2, and its preprocessing, as they are read from JSON."""

from inspect import signature
from typing import Any

import numpy as np

from mlp_eval.categories import Categories
from mlp_eval.errors import FileError, listing
from mlp_eval.files import limits
from mlp_eval.graph.operations import OPERATIONS
from mlp_eval.graph.preprocessing import LoneEncoder, Preprocessing
from mlp_eval.graph.steps import Graph, Step
from mlp_eval.weights.builder import Builder
from mlp_eval.weights.tensors import expect_only, json_array

PREPROCESSING_KEYS = {*Preprocessing._fields, "input_width", "steps"} - {"graph", "inputs"}


def read_network(steps: list[dict[str, Any]]) -> Builder:
    builder = Builder()
    for step in map(_read_step, steps, range(len(steps))):
        if step.operation == "dense":
            builder.current = step.inputs[0]
            builder.add_dense(step.name, step.parameters["weights"], step.parameters["bias"])
        else:
            builder.join(step.operation, step.name, step.inputs, **step.parameters)
    return builder


def read_preprocessing(stored: dict[str, Any]) -> Preprocessing:
    expect_only(stored, PREPROCESSING_KEYS, "preprocessing")
    width, steps = int(stored["input_width"]), stored["steps"]
    limits.check(width, limits.FEATURES, "inputs")
    limits.check(len(steps), limits.TENSORS, "entries")
    graph = Graph(width, list(map(_read_step, steps, range(len(steps)))))
    widths = graph.widths()
    limits.check(sum(widths.values()), limits.COLUMNS_IN_ALL_STEPS, "columns in all steps")
    categories = {
        int(at): Categories(list(map(str, each["names"])), bool(each["is_closed"]))
        for at, each in stored["categories"].items()
    }
    outputs = tuple(map(str, stored["outputs"] or ()))
    carried = {int(output): int(source) for output, source in stored["carried"].items()}
    numeric = frozenset(map(int, stored["numeric"]))
    is_sound = all(0 <= at < width for at in (*categories, *carried.values(), *numeric))
    if not is_sound or len(outputs) not in (0, widths[graph.output]):
        raise FileError("its preprocessing describes columns that it does not have.")
    keeps_columns = bool(stored["keeps_columns"]) and widths[graph.output] == width
    return Preprocessing(
        str(stored["name"]), graph, None, outputs or None, categories, carried, numeric, keeps_columns
    )


def read_encoders(stored: list[dict[str, Any]]) -> tuple[LoneEncoder, ...]:
    for each in stored:
        expect_only(each, set(LoneEncoder._fields), "an encoder")
    return tuple(
        LoneEncoder(
            name=str(each["name"]),
            classes=tuple(map(str, each["classes"])),
            column=each.get("column") and str(each["column"]),
            has_named_classes=bool(each.get("has_named_classes")),
        )
        for each in stored
    )


def _read_step(stored: dict[str, Any], place: int) -> Step:
    """The input is value 0, and the Nth step makes value N. Without `inputs`, a step reads the one before."""
    if not isinstance(stored, dict) or not isinstance(kind := stored.get("operation"), str):
        raise FileError(f"step {place + 1} does not name its operation.")
    name = str(stored.get("name", f"step {place + 1}"))
    if kind not in OPERATIONS:
        raise FileError(f"{name} has the operation {kind}. It may need a newer mlp-eval.")
    operation, inputs = OPERATIONS[kind], tuple(stored.get("inputs", [place]))
    if len(inputs) != (operation.inputs or len(inputs) or 1) or not all(
        type(at) is int and 0 <= at <= place for at in inputs
    ):
        raise FileError(f"{name} reads the values {listing(inputs)}, which {kind} cannot.")
    keys = set(stored) - {"operation", "name", "inputs"}
    if keys != set(list(signature(operation.run).parameters)[operation.inputs or 1 :]):
        raise FileError(f"{name} has {listing(sorted(keys)) or 'nothing'}, which {kind} does not.")
    parameters = {key: _parameter(stored, name, key, is_whole=key in operation.whole) for key in keys}
    return Step(kind, name, {key: parameters[key] for key in stored if key in keys}, inputs, place + 1)


def _parameter(stored: dict[str, Any], name: str, key: str, is_whole: bool) -> Any:
    values = json_array(stored, key)
    if is_whole:
        if not (np.abs(values) <= limits.FEATURES).all() or (values % 1).any():
            raise FileError(f"the {key} of {name} must be whole numbers.")
        values = values.astype(int)
    return values if values.ndim else values.item()
