"""Undoes what a transformer did to a regression's targets."""

from typing import Any

from mlp_eval.errors import FileError
from mlp_eval.files.records import Record
from mlp_eval.model import Model
from mlp_eval.weights.amounts import as_regressor
from mlp_eval.weights.builder import validated
from mlp_eval.weights.scikit.scalers import SCALERS, Changes, function_in
from mlp_eval.weights.scikit.transformers import inputs_of
from mlp_eval.weights.scikit.values import refuse_attribute
from mlp_eval.weights.scikit.wrappers import kind_of, running
from mlp_eval.weights.tensors import refuse


def with_target_transformer(model: Model, record: Record) -> Model:
    """The model, giving amounts as they were before the transformer."""
    steps = running(record)
    if model.records_classes:
        raise FileError(f"the {record.kind} is to scale a target, but the model predicts classes.")
    if model.task != "regression":
        model = as_regressor(model, f"the target's {record.kind}")
    graph = model.graph
    inverses = [(step.kind, change) for step in reversed(steps) for change in _undoing(step)]
    (names, count), outputs = inputs_of(steps), graph.widths()[graph.output]
    if count not in (0, outputs):
        raise FileError(
            f"the target's {record.kind} is for {count} columns, but the model predicts {outputs}."
        )
    for name, (operation, parameters) in inverses:
        graph = graph.followed_by(operation, f"the target's {name}", **parameters)
    return validated(
        model._replace(graph=graph, has_target_units=True, label_names=names or model.label_names)
    )


def _undoing(step: Record) -> Changes:
    kind, state = kind_of(step), step.attributes
    if kind not in SCALERS or kind == "Binarizer":
        refuse(f"The target's {kind or step.name}", "is not among the transformers that can be undone")
    if kind != "FunctionTransformer":
        # scikit-learn's inverse does not clip.
        return [_inverse(*change) for change in reversed(SCALERS[kind](step)) if change[0] != "clip"]
    if state["func"] is not None and state["inverse_func"] is None:
        refuse_attribute(step, "inverse_func", f"is None, and does not undo {state['func']}")
    return function_in(step, "inverse_func", "inv_kw_args")


def _inverse(operation: str, parameters: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    if operation == "scale":
        return "stretch", {"factor": parameters["divisor"], "offset": parameters["shift"]}
    if operation == "stretch":
        return "scale", {"shift": parameters["offset"], "divisor": parameters["factor"]}
    return f"inverse-{operation}", parameters
