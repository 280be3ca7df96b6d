"""Binds each model of a run to the data, by itself."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mlp_eval.binding.applicable import expect_applicable
from mlp_eval.binding.completing import completed
from mlp_eval.binding.plan import Plan, RunOptions
from mlp_eval.binding.settling import open_questions, settle
from mlp_eval.data.opened import OpenData
from mlp_eval.errors import FileError, MissingFacts, Question
from mlp_eval.model import Model

ANSWERED_BY_TRANSFORMERS = ("scale", "feature-names", "preprocess")


def bind(models: Sequence[Model], data: OpenData, run: RunOptions) -> tuple[OpenData, list[Plan]]:
    """The rows to score, and a plan for each model. If any fact is open, one error names them all."""
    expect_applicable(data)
    plans: list[Plan] = []
    missing: list[MissingFacts] = []
    training = None
    for saved in models:
        try:
            with _asking_the_rest(saved, data, run):
                model = completed(saved, data, run)
                if data.options.test_size and not training:
                    from mlp_eval.binding.splitting import split

                    data, training = split(model, data, run)
            plans.append(_plan(model, data, training, run))
        except (MissingFacts, FileError) as stop:
            missing.append(_open_facts(saved, stop, data, run))
    for plan in plans:
        if questions := _doubts(plan, plans, data):
            missing.append(_ranked(plan.model, questions, data, run))
    if missing:
        raise MissingFacts.together(missing)
    return data, plans


@contextmanager
def _asking_the_rest(model: Model, data: OpenData, run: RunOptions) -> Iterator[None]:
    """A question that comes up before a plan is tried is asked together with the model's own."""
    try:
        yield
    except MissingFacts as missing:
        model = model.answered("fit-on") if data.options.test_size else model
        own = [*open_questions(model, run), *filter(None, [model.question("scale")])]
        questions = {each.option: each for each in (*own, *missing.questions)}
        raise MissingFacts(model.source, list(questions.values())) from None


def _plan(model: Model, data: OpenData, training: OpenData | None, run: RunOptions) -> Plan:
    if training and model.question("fit-on"):
        from mlp_eval.binding.fitting import with_fitted_scaling

        model = with_fitted_scaling(model, training, run, "the training rows")
    outcome = settle(model, data, run)
    if isinstance(outcome, Plan):
        return outcome
    raise _ranked(model, outcome, data, run)


def _ranked(model: Model, questions: list[Question], data: OpenData, run: RunOptions) -> MissingFacts:
    from mlp_eval.binding.ranking import missing_facts

    return missing_facts(model, questions, data, run)


def _open_facts(
    model: Model, stop: MissingFacts | FileError, data: OpenData, run: RunOptions
) -> MissingFacts:
    """Columns that do not fit may only lack the preprocessing that lies beside the model."""
    asked = [each.option for each in stop.questions] if isinstance(stop, MissingFacts) else []
    is_unprepared = model.question("scale") or set(asked) & set(ANSWERED_BY_TRANSFORMERS)
    has_text = not all(getattr(data.source, "is_numeric", ()))
    if is_unprepared or (isinstance(stop, FileError) and has_text and not model.preprocessing):
        from mlp_eval.binding.suggesting import with_files_beside

        if offered := with_files_beside(model, data, run, only_for_text=not is_unprepared):
            return offered
    if isinstance(stop, FileError):
        raise stop
    return stop


def _doubts(plan: Plan, plans: list[Plan], data: OpenData) -> list[Question]:
    """What speaks against a plan: the other models in the run, or a rival reading that scores better."""
    for other in plans:
        if other is not plan and (question := _conflict(plan, other)):
            return [question]
    model = plan.model
    is_target_on_trust = model.task == "regression" and not model.has_target_units
    if is_target_on_trust and model.target_doubt:
        from mlp_eval.binding.trials import has_scaled_outputs

        if has_scaled_outputs(plan, data):
            return [model.target_doubt]
    on_trust = plan.is_unscaled_on_trust, model.is_chain_on_trust, model.rival_orders, is_target_on_trust
    if plan.selection.labels and (any(on_trust) or data.source.files):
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
