"""Binds each model of a run to the data, by itself."""

from collections.abc import Sequence

from mlp_eval.binding.applicable import expect_applicable
from mlp_eval.binding.plan import Plan, RunOptions
from mlp_eval.binding.settling import settle
from mlp_eval.data.opened import OpenData
from mlp_eval.errors import MissingFacts, Question
from mlp_eval.model import Model


def bind(models: Sequence[Model], data: OpenData, run: RunOptions) -> tuple[OpenData, list[Plan]]:
    """A plan for each model. If any fact is open, one error names them all."""
    expect_applicable(data)
    outcomes = [settle(model, data, run) for model in models]
    plans = [outcome for outcome in outcomes if isinstance(outcome, Plan)]
    missing = []
    for model, outcome in zip(models, outcomes, strict=True):
        if questions := _doubts(outcome, plans, data) if isinstance(outcome, Plan) else outcome:
            from mlp_eval.binding.ranking import missing_facts

            missing.append(missing_facts(model, questions, data, run))
    if missing:
        raise MissingFacts.together(missing)
    return data, plans


def _doubts(plan: Plan, plans: list[Plan], data: OpenData) -> list[Question]:
    """What speaks against a plan: the other models in the run, or a rival reading that scores better."""
    for other in plans:
        if other is not plan and (question := _conflict(plan, other)):
            return [question]
    if plan.selection.labels and (
        plan.is_unscaled_on_trust or plan.model.is_chain_on_trust or data.source.files
    ):
        from mlp_eval.binding.rivals import check

        return check(plan, data)
    return []


def _conflict(plan: Plan, other: Plan) -> Question | None:
    ours, theirs = plan.selection, other.selection
    if ours.labels and theirs.labels and set(ours.labels.columns) != set(theirs.labels.columns):
        hint = f"{other.model.source} would take another"
        return Question("label-column", "which column holds the labels", "a name or a position from 0", hint)
    from mlp_eval.binding.feature_names import question_against

    return question_against(plan.model, ours, other.model, theirs)
