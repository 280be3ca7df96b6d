"""Tries the likely answers to open questions on a sample. The ranking informs the user; it never decides."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any, cast

import numpy as np

from mlp_eval.binding import values
from mlp_eval.binding.features import sample
from mlp_eval.binding.fitting import fit_to_sample
from mlp_eval.binding.plan import Plan, RunOptions
from mlp_eval.binding.rivals import check_scaling
from mlp_eval.binding.selecting import select
from mlp_eval.binding.settling import settle
from mlp_eval.binding.statements import Statements, state
from mlp_eval.binding.task_choice import choose_task
from mlp_eval.binding.trials import try_plan
from mlp_eval.data.opened import OpenData
from mlp_eval.errors import Candidate, MissingFacts, Question, UsageError
from mlp_eval.model import Model
from mlp_eval.scaling import FITTED, Scaling, parse_scale

PIXEL_SCALES = ("unit", "symmetric", "0.1307,0.3081", "none")
SHOWN = 6


def missing_facts(model: Model, questions: list[Question], data: OpenData, run: RunOptions) -> MissingFacts:
    """The error for these questions, with their likely answers ranked where there are labels."""
    if not run.labelled or not all(each.likely or each.option == "scale" for each in questions):
        return MissingFacts(model.source, questions)
    try:
        tried = [
            (_score(answers, plan, data), plan) for answers, plan in _variants(model, questions, data, run)
        ]
    except MissingFacts as missing:  # an image that is met only now needs preparing
        return MissingFacts(model.source, questions + missing.questions)
    tried.sort(key=lambda pair: next(iter(pair[0].figures.values()), np.inf))
    # Better asked now than after the other answers have been given.
    if tried and (doubt := check_scaling(tried[0][1], data)):
        return missing_facts(model, [*questions, doubt], data, run)
    return MissingFacts(
        model.source, questions, [candidate for candidate, _ in tried[:SHOWN] if candidate.figures]
    )


def _variants(
    model: Model, questions: list[Question], data: OpenData, run: RunOptions
) -> Iterator[tuple[dict[str, str], Plan]]:
    structural = [each for each in questions if each.likely]
    is_scale_open = len(structural) < len(questions)
    for scaling in _likely_scalings(model, data, run) if is_scale_open else [model.scaling]:
        scaled = model._replace(scaling=scaling).answered("scale")
        for chosen in product(*(each.likely for each in structural)):
            answers = {each.option: answer for each, answer in zip(structural, chosen, strict=True)}
            stated = Statements(
                **cast(Any, {option.replace("-", "_"): answers[option] for option in answers})
            )
            with suppress(UsageError):  # a scaling that the model's own rules out
                if isinstance(plan := settle(state(scaled, stated), data, run), Plan):
                    yield {**answers, "scale": scaling.name} if scaling and is_scale_open else answers, plan


def _likely_scalings(model: Model, data: OpenData, run: RunOptions) -> list[Scaling | None]:
    selection = select(model, data, choose_task(model, data, run), run.labelled)
    features = sample(data, selection)[0]
    takes_pixels = model.scaling and model.scaling.is_for_pixels
    is_pixels = selection.is_image or takes_pixels or values.apparent_pixel_range(features)
    names = list(PIXEL_SCALES if is_pixels else ["none"])
    if (is_pixels or values.is_square(features.shape[1])) and 1 < features.max() < values.BRIGHT:
        names.append(f"/{features.max():g}")
    fitted = [] if is_pixels and not model.question("scale") else FITTED
    return [*map(parse_scale, names), *(fit_to_sample(name, features) for name in fitted)]


def _score(answers: dict[str, str], plan: Plan, data: OpenData) -> Candidate:
    logits, targets = trial = try_plan(plan, data)
    with np.errstate(over="ignore"):
        figures = plan.task.trial_figures(logits, targets) if trial.is_usable else {}
    return Candidate(answers, figures, len(targets))
