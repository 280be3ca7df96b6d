"""Tries the likely answers to open questions on a sample. The ranking informs the user; it never decides."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from operator import attrgetter
from typing import Any, NamedTuple, cast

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
from mlp_eval.scaling import FITTED, L2, L2_COLUMNS, Scaling, parse_scale

PIXEL_SCALES = ("unit", "symmetric", "0.1307,0.3081", "none")
RARE_PIXEL_SCALES = ("0.01..1", L2_COLUMNS, L2)
CLEAR_GAIN = 0.1  # of the loss: on real models, 0.01..1 and unit differ by up to 6%
SHOWN = 6

Answers = dict[str, str]
_by_loss = attrgetter("loss")


class Tried(NamedTuple):
    candidate: Candidate
    plan: Plan

    @property
    def loss(self) -> float:
        return next(iter(self.candidate.figures.values()), np.inf)

    @property
    def merit(self) -> float:
        """The share of rows that are right, or R²."""
        return next(reversed(self.candidate.figures.values()), -np.inf)


def missing_facts(model: Model, questions: list[Question], data: OpenData, run: RunOptions) -> MissingFacts:
    """The error for these questions, with their likely answers ranked where there are labels."""
    # Where code is offered, the model is as that code has it.
    ranked = [each for each in questions if each is not model.question("code")]
    if not (run.labelled and ranked and all(each.likely or each.option == "scale" for each in ranked)):
        return MissingFacts(model.source, questions)
    try:
        tried = _ranked(model.answered("code"), ranked, data, run)
    except MissingFacts as missing:  # an image that is met only now needs preparing
        return MissingFacts(model.source, questions + missing.questions)
    # Better asked now than after the other answers have been given.
    if tried and (doubt := check_scaling(tried[0].plan, data)):
        return missing_facts(model, [*questions, doubt], data, run)
    return MissingFacts(
        model.source, questions, [candidate for candidate, _ in tried[:SHOWN] if candidate.figures]
    )


def _ranked(model: Model, questions: list[Question], data: OpenData, run: RunOptions) -> list[Tried]:
    likely = {each.option: each.likely for each in questions}
    hinted = likely.pop("scale", None)
    structures = [dict(zip(likely, chosen, strict=True)) for chosen in product(*likely.values())]
    if hinted is None:
        return sorted(_trials(model, [None], structures, data, run), key=_by_loss)
    usual_scalings, rare_scalings = _likely_scalings(model, hinted, data, run)
    usual = sorted(_trials(model, usual_scalings, structures, data, run), key=_by_loss)
    if not usual:
        return []
    # To save time, a rare scaling gets only the best structures. At a wrong scale the right one may have a
    # high loss, but it is still right most often.
    leaders = [each.candidate.answers.items() for each in (usual[0], max(usual, key=attrgetter("merit")))]
    structures = [each for each in structures if any(each.items() <= leader for leader in leaders)]
    rare = list(_trials(model, rare_scalings, structures, data, run))
    ahead = [each for each in rare if _is_clearly_better(each, usual[0])]
    behind = [each for each in rare if not _is_clearly_better(each, usual[0])]
    return [*sorted(ahead, key=_by_loss), usual[0], *sorted(usual[1:] + behind, key=_by_loss)]


def _is_clearly_better(rare: Tried, usual: Tried) -> bool:
    """A near twin may win by a hair, and smaller inputs alone lower an overconfident model's loss."""
    return rare.loss < (1 - CLEAR_GAIN) * usual.loss and rare.merit > usual.merit


def _trials(
    model: Model,
    scalings: Sequence[Scaling | None],
    structures: list[Answers],
    data: OpenData,
    run: RunOptions,
) -> Iterator[Tried]:
    """A scaling of None leaves the model's as it is."""
    for scaling, answers in product(scalings, structures):
        scaled = model._replace(scaling=scaling or model.scaling).answered("scale")
        stated = Statements(**cast(Any, {option.replace("-", "_"): answers[option] for option in answers}))
        try:
            plan = settle(state(scaled, stated), data, run)
        except UsageError:  # a scaling that the model's own rules out
            continue
        if isinstance(plan, Plan):
            yield Tried(_score({**answers, "scale": scaling.name} if scaling else answers, plan, data), plan)


def _likely_scalings(
    model: Model, hinted: tuple[str, ...], data: OpenData, run: RunOptions
) -> tuple[list[Scaling], list[Scaling]]:
    """The usual ones, led by any that the question hints at, and the rare ones."""
    selection = select(model, data, choose_task(model, data, run), run.labelled)
    features = sample(data, selection)[0]
    takes_pixels = model.scaling and model.scaling.is_for_pixels
    is_pixels = selection.is_image or takes_pixels or values.apparent_pixel_range(features)
    names = [*hinted, *(PIXEL_SCALES if is_pixels else ["none"])]
    if (is_pixels or values.is_square(features.shape[1])) and 1 < features.max() < values.BRIGHT:
        names.append(f"/{features.max():g}")
    usual: list[Scaling] = []
    for name in names:
        with suppress(UsageError):  # a hint comes from the user's code, and may be anything
            scaling = parse_scale(name)
            usual += [] if any(map(scaling.resembles, usual)) else [scaling]
    if not is_pixels or (model.question("scale") and not hinted):
        usual += [fit_to_sample(name, features) for name in FITTED]
    return usual, list(map(parse_scale, RARE_PIXEL_SCALES if is_pixels else [L2]))


def _score(answers: Answers, plan: Plan, data: OpenData) -> Candidate:
    logits, targets = trial = try_plan(plan, data)
    with np.errstate(over="ignore"):
        figures = plan.task.trial_figures(logits, targets) if trial.is_usable else {}
    return Candidate(answers, figures, len(targets))
