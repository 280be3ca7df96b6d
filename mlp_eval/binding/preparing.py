"""Applies what a user states about the way from the data to a model, and from its outputs to the target."""

import math
from collections.abc import Sequence

from mlp_eval.binding.filling import fillable_inputs
from mlp_eval.errors import UsageError
from mlp_eval.facts import Fact
from mlp_eval.model import FILL_STATISTICS, Model
from mlp_eval.weights.transformer_files import with_transformer_files


def with_files(model: Model, paths: Sequence[str]) -> Model:
    """A saved scaler overrules a scaling that our own JSON states."""
    prepared = with_transformer_files(model._replace(scaling=None), paths)
    is_overruled = prepared.scales_itself and not model.scales_itself
    return prepared if is_overruled else prepared._replace(scaling=model.scaling)


def with_fill_rule(model: Model, stated: str) -> Model:
    rule = stated.strip().lower().replace("_", "-")
    try:
        is_understood = rule in FILL_STATISTICS or math.isfinite(float(rule))
    except ValueError:
        is_understood = False
    if not is_understood:
        raise UsageError(f"--fill {stated} is not understood. Give {', '.join(FILL_STATISTICS)} or a number.")
    if not fillable_inputs(model):
        raise UsageError(
            f"{model.source} deals with the gaps in all its numbers by itself. Leave out --fill."
        )
    return model._replace(fill=rule, fill_values={}).noting(fill=Fact(rule, "option"))
