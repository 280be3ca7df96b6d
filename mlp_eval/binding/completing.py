"""Completes a model with what only the data can supply, before its plan is made."""

from mlp_eval.binding.plan import RunOptions
from mlp_eval.data.array_sets import ArraySet
from mlp_eval.data.opened import OpenData
from mlp_eval.model import Model


def completed(model: Model, data: OpenData, run: RunOptions) -> Model:
    """Raises MissingFacts if that needs an answer first. Most models need nothing, and import nothing."""
    may_have_dummies = model.input_names and not isinstance(data.source, ArraySet)
    if model.unplaced or model.lone_encoders or may_have_dummies:
        from mlp_eval.binding.placing import placed

        model = placed(model, data, run)
    if model.fill or model.fill_by_column:
        from mlp_eval.binding.filling import with_fill

        model = with_fill(model, data, run)
    if model.task == "least-squares":
        from mlp_eval.binding.amounts import with_task_by_labels

        model = with_task_by_labels(model, data, run)
    return model
