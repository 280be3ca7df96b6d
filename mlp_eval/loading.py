"""From a path, or from none, and what is stated about it, to a model."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.binding.statements import Names, Statements, items, only_the_open, state, with_known_facts
from mlp_eval.data.dataset import Dataset, as_dataset, load_data
from mlp_eval.errors import MissingFacts, Question, UsageError
from mlp_eval.model import Model
from mlp_eval.store import catalogue
from mlp_eval.store.cache import Cache, Path
from mlp_eval.weights.choices import Choices, activation_question
from mlp_eval.weights.read import read_model

ALLOWED = {
    "output_activation": ("softmax", "sigmoid"),
    "batchnorm": ("before", "after"),
    "structure": ("chain",),
    "layout": ("in-out", "out-in"),
}
ANSWERED_BY_DATA = ("scale", "output-activation")  # these may stay open until the model meets data


class ModelOptions(NamedTuple):
    choices: Choices  # on how to read the file
    statements: Statements  # on what was read

    @classmethod
    def of(cls, **given: Any) -> "ModelOptions":
        for name, allowed in ALLOWED.items():
            if given.get(name) not in (None, *allowed):
                raise UsageError(f"{name} must be {' or '.join(allowed)}.")
        if given.get("layer_order"):
            given["layer_order"] = items(given["layer_order"])
        return cls(*(kind(*map(given.get, kind._fields)) for kind in (Choices, Statements)))  # type: ignore[arg-type]


def open_model(path: str, options: ModelOptions) -> Model:
    """The model with all that is stated or known of it. It may still have open questions."""
    model = _read(path, options.choices, options)
    for name, value in options.choices._asdict().items():
        if value is not None and name not in model.facts:
            raise UsageError(f"{path} leaves nothing open that {_flag(name)} could state. Leave it out.")
    return with_known_facts(state(model, options.statements))


def open_models(paths: Sequence[str], shared: ModelOptions, own: Sequence[ModelOptions]) -> list[Model]:
    """`shared` fills only what is open of each model. `own` holds what was stated for each alone."""
    models, missing, used = [], [], set()
    for path, options in zip(paths, own, strict=True):
        try:
            model = with_known_facts(_read_as_needed(path, options, shared))
        except MissingFacts as error:
            missing.append(error)
            continue
        filling = only_the_open(model, shared.statements)
        used |= set(_stated(filling)) | set(model.facts) & set(Choices._fields)
        models.append(state(model, filling._replace(**_stated(options.statements))))
    if missing:
        raise MissingFacts.together(missing)
    for name, value in (_stated(shared.choices) | _stated(shared.statements)).items():
        if name not in used and not any(_records(model, name, value) for model in models):
            raise UsageError(
                f"{_flag(name)} fills only what is open, and no model leaves that open. Leave it out."
            )
    return models


def _stated(options: Choices | Statements) -> dict[str, Any]:
    return {name: value for name, value in options._asdict().items() if value is not None}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _records(model: Model, name: str, value: Any) -> bool:
    """Whether an option only repeats what is known of the model."""
    if name == "scale":
        return str(value) == (model.scaling.name if model.scaling else "none")
    if name == "class_names":
        return tuple(items(value)) == model.class_names
    if name not in ("activation", "batchnorm", "structure", "output_activation"):
        return False
    try:
        return bool(state(model._replace(options_overrule=False), Statements(**{name: value})))
    except UsageError:
        return False


def _read(path: str, choices: Choices, *options: ModelOptions) -> Model:
    try:
        return read_model(path, choices)
    except MissingFacts as missing:
        # Only a file of arrays alone leaves the layout or the order open, and it has no activation either.
        is_stated = any(each.statements.activation for each in options)
        also = [] if is_stated or missing.questions[0].option == "part" else [activation_question()]
        raise MissingFacts(path, missing.questions + also) from None


def _read_as_needed(path: str, own: ModelOptions, shared: ModelOptions) -> Model:
    """Takes from the shared choices only those that the file asks for."""
    choices = own.choices._replace(batchnorm_eps=shared.choices.batchnorm_eps)
    while True:
        try:
            return _read(path, choices, own, shared)
        except MissingFacts as missing:
            name = missing.questions[0].option.replace("-", "_")
            if getattr(choices, name) or not getattr(shared.choices, name):
                raise
            choices = choices._replace(**{name: getattr(shared.choices, name)})


def expect_settled(model: Model) -> Model:
    if questions := [each for each in model.questions if each.option not in ANSWERED_BY_DATA]:
        raise MissingFacts(model.source, questions)
    return model


def training_data(source: Any, **options: Any) -> Dataset:
    """What `fit_on` names. Of data that come in splits, it is the training split."""
    if not isinstance(source, (str, os.PathLike)):
        return as_dataset(source, labelled=isinstance(source, tuple))
    return load_data(source, usual_split="train", **options)


def default_weights(cache: Cache, names: Sequence[str] = ("sample_weight.json", "sample_weight.pkl")) -> str:
    """The book's network: from the current folder, else from the cache."""
    local = [name for name in names if os.path.exists(name)]
    if len(local) == 2:
        first, second = (
            [
                values
                for step in read_model(name, Choices()).graph.dense_steps
                for values in step.parameters.values()
            ]
            for name in local
        )
        if len(first) != len(second) or not all(map(np.array_equal, first, second)):
            about = "which weights are meant, since the two files differ"
            raise MissingFacts("The current folder", [Question("weights", about, " or ".join(local))])
    return local[0] if local else cache.get(catalogue.BOOK_WEIGHTS)


def load_model(
    path: Path | None = None,
    *,
    activation: Names | None = None,
    output_activation: str | None = None,
    scale: str | None = None,
    fit_on: Any = None,
    batchnorm: str | None = None,
    structure: str | None = None,
    class_names: Names | None = None,
    feature_names: Names | None = None,
    part: str | None = None,
    layout: str | None = None,
    layer_order: Names | None = None,
    batchnorm_eps: float | None = None,
) -> Model:
    """Reads a saved MLP; without a path, the book's. The keywords are the command line's options."""
    options = ModelOptions.of(
        activation=activation,
        output_activation=output_activation,
        scale=scale,
        fit_on=None if fit_on is None else training_data(fit_on),
        batchnorm=batchnorm,
        structure=structure,
        class_names=class_names,
        feature_names=feature_names,
        part=part,
        layout=layout,
        layer_order=layer_order,
        batchnorm_eps=batchnorm_eps,
    )
    return expect_settled(open_model(default_weights(Cache()) if path is None else os.fspath(path), options))
