"""Notices a transformer that is there twice, and so would run twice."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlp_eval.errors import FileError
from mlp_eval.graph.operations import OPERATIONS
from mlp_eval.graph.steps import Step
from mlp_eval.model import Model
from mlp_eval.weights.loose.transformers import Saved

ROUNDING = 1e-5  # of a copy in float32
SAMPLING = 0.1  # between two scalers that were fitted on other rows of one table


def without_repeats(model: Model, saved: list[Saved]) -> list[Saved]:
    """A copy within one file is idle. One that the user adds is an error."""
    own = [*model.graph.leading_steps]
    own += [step for part in (model.preprocessing, *model.unplaced) if part for step in part.graph.steps]
    if scaling := model.scaling:
        own.append(Step("scale", scaling.name, {"shift": scaling.shift, "divisor": scaling.divisor}, (), 0))
    kept: list[Saved] = []
    for each in sorted(saved, key=lambda each: -len(each.part.graph.steps)):
        steps, file = each.part.graph.steps, each.entry.file
        others = [
            (other.entry.name, other.entry.file, other.part.graph.steps)
            for other in kept
            if not (each.part.inputs and other.part.inputs) or each.columns & other.columns
        ]
        for name, other_file, other_steps in [("the model", 0, own), *others]:
            if _is_within(steps, other_steps) or (file != other_file and _scale_alike(steps, other_steps)):
                if file == other_file:
                    break
                raise FileError(
                    f"{each.entry.name} does what {name} already does, so it would run twice. Leave it out."
                )
        else:
            kept.append(each)
    kept_ids = set(map(id, kept))
    return [each for each in saved if id(each) in kept_ids]


def _is_within(steps: Sequence[Step], others: Sequence[Step]) -> bool:
    fitted = [step for step in steps if step.operation not in ("select", "concat")] or steps
    return all(any(_are_alike(step, other, ROUNDING) for other in others) for step in fitted)


def _scale_alike(steps: Sequence[Step], others: Sequence[Step]) -> bool:
    scalers = [step for step in steps if OPERATIONS[step.operation].is_scaler]
    return any(_are_alike(step, other, SAMPLING) for step in scalers for other in others)


def _are_alike(first: Step, second: Step, tolerance: float) -> bool:
    ours, theirs = _description(first), _description(second)
    return ours.keys() == theirs.keys() and all(_are_close(ours[key], theirs[key], tolerance) for key in ours)


def _description(step: Step) -> Mapping[str, Any]:
    """A MinMaxScaler is a "stretch" by itself, and a "scale" once it has joined a network."""
    if step.operation != "stretch":
        return {"operation": step.operation, **step.parameters}
    factor, offset = step.parameters["factor"], step.parameters["offset"]
    return {"operation": "scale", "shift": -offset / factor, "divisor": 1 / factor}


def _are_close(first: Any, second: Any, tolerance: float) -> bool:
    if np.shape(first) != np.shape(second) or np.asarray(first).dtype.kind != "f":
        return np.array_equal(first, second)
    return np.allclose(first, second, tolerance, equal_nan=True)
