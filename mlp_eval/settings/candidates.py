"""Tries the likely answers to open questions on a sample. The ranking informs the user; it never decides."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mlp_eval.activations import Array
from mlp_eval.data.stream import Stream
from mlp_eval.errors import Candidate, MissingFacts, Question, UsageError
from mlp_eval.metrics.paired import mcnemar
from mlp_eval.metrics.scores import MultilabelScores, Scores
from mlp_eval.model import Fact, Forward, Model
from mlp_eval.scaling import FITTED, NONE, Scaling, parse_scale
from mlp_eval.settings.inputs import AS_THEY_STAND, ColumnStatistics, Inputs, scale_question, settle_inputs

PIXEL_SCALES = ("unit", "symmetric", "0.1307,0.3081", "none")
SHOWN = 6
SIGNIFICANCE = 0.01
PRODUCTS_PER_TRIAL = 500_000_000  # a larger net is tried on fewer rows
UNSCALED = scale_question("how the columns were scaled in training (scaled ones get clearly more right)")

Variants = Iterable[tuple[dict[str, str], Model]]


class _Trial(NamedTuple):
    answers: dict[str, str]
    log_loss: float
    right: Array


def missing_facts(
    source: str, questions: Sequence[Question], variants: Variants, stream: Stream
) -> MissingFacts:
    """`variants` are the models that answer `questions`. Adds the scaling, if that is open too."""
    questions, trials, is_unchecked = list(questions), [], False
    _, features, labels = stream.sample
    for answers, model in variants:
        inputs = settle_inputs(model, stream)
        if isinstance(inputs, Question) and inputs not in questions:
            questions.append(inputs)
        if not len(labels):
            break
        is_unchecked = isinstance(inputs, Inputs) and inputs.fact == AS_THEY_STAND
        rows = max(100, PRODUCTS_PER_TRIAL // sum(layer.weights.size for layer in model.layers))
        if isinstance(inputs, Inputs) and not is_unchecked:
            trials.append(_trial(answers, model, inputs.scaling, features[:rows], labels[:rows]))
            continue
        for name, scaling in _likely_scalings(model, stream):
            trials.append(_trial({**answers, "scale": name}, model, scaling, features[:rows], labels[:rows]))
    if is_unchecked and _scaling_helps(trials):
        questions.append(UNSCALED)
    elif is_unchecked:
        trials = [trial for trial in trials if trial.answers.pop("scale") == "none"]
    return MissingFacts(source, questions, _ranked(trials))


def check_unscaled(model: Model, features: Array, labels: Array) -> None:
    """Nothing records a scaling. Stops if the model does clearly better with one."""
    scalings = [("none", NONE), *_fitted(features)]
    trials = [_trial({"scale": name}, model, scaling, features, labels) for name, scaling in scalings]
    if _scaling_helps(trials):
        raise MissingFacts(model.source, [UNSCALED], _ranked(trials))


def _likely_scalings(model: Model, stream: Stream) -> Iterator[tuple[str, Scaling]]:
    features = stream.sample.features
    names = list(PIXEL_SCALES if stream.pixel_range else ["none"])
    if stream.pixel_range == 255 and 1 < features.max() < 128:
        names.append(f"/{features.max():g}")
    for name in names:
        stated = model._replace(scale=parse_scale(name), facts={"scale": Fact(name, "option")})
        try:
            inputs = settle_inputs(stated, stream)
        except UsageError:
            continue
        if isinstance(inputs, Inputs):
            yield name, inputs.scaling
    if not stream.pixel_range or model.scale_hint:
        yield from _fitted(features)


def _fitted(features: Array) -> list[tuple[str, Scaling]]:
    statistics = ColumnStatistics()
    with np.errstate(all="ignore"):
        statistics.add(features)
        return [(name, statistics.scaling(name)) for name in FITTED]


def _trial(answers: dict[str, str], model: Model, scaling: Scaling, features: Array, labels: Array) -> _Trial:
    logits = Forward(model, scaling, len(features))(features)
    if not np.isfinite(logits).all():
        return _Trial(answers, np.inf, np.zeros(len(labels), bool))
    scores = MultilabelScores(logits) if labels.ndim > 1 else Scores(logits, model.output)
    with np.errstate(over="ignore"):
        return _Trial(answers, -float(scores.log_probability(labels).mean()), scores.is_right(labels))


def _scaling_helps(trials: list[_Trial]) -> bool:
    def most_right(names: Sequence[str]) -> Array:
        return max((trial.right for trial in trials if trial.answers["scale"] in names), key=np.count_nonzero)

    unscaled, scaled = most_right(["none"]), most_right(FITTED)
    lost, gained = int((unscaled & ~scaled).sum()), int((scaled & ~unscaled).sum())
    return gained > lost and mcnemar(lost, gained) < SIGNIFICANCE


def _ranked(trials: list[_Trial]) -> list[Candidate]:
    best = sorted(trials, key=lambda trial: trial.log_loss)[:SHOWN]
    return [Candidate(answers, loss, int(right.sum()), len(right)) for answers, loss, right in best]
