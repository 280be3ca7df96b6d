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


def with_fill_rule(model: Model, items: list[str]) -> Model:
    """The items are at most one rule for all numbers, and any number of COLUMN=VALUE."""
    by_column = {
        name.strip(): value.strip() for name, sign, value in (each.partition("=") for each in items) if sign
    }
    rules = [each.lower().replace("_", "-") for each in items if "=" not in each]
    if len(rules) > 1 or not all(map(_is_rule, rules)):
        raise UsageError(
            f"--fill {','.join(items)} is not understood. Give {', '.join(FILL_STATISTICS)} or a number, "
            "or COLUMN=VALUE."
        )
    if rules and not fillable_inputs(model):
        raise UsageError(f"{model.source} has no numbers whose gaps it leaves open. Leave out --fill.")
    model = model._replace(fill=rules[0] if rules else None, fill_by_column=by_column, fill_values={})
    return model.noting(fill=Fact(model.fill_text, "option"))


def _is_rule(text: str) -> bool:
    try:
        return text in FILL_STATISTICS or math.isfinite(float(text))
    except ValueError:
        return False
