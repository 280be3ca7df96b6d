"""Loads several models under one set of options, which then fill only what each model leaves open."""

from collections.abc import Sequence
from typing import Any

from mlp_eval.binding.statements import Statements, items, only_the_open, state, with_known_facts
from mlp_eval.errors import MissingFacts, UsageError
from mlp_eval.loading.single import ModelOptions, flag, read_or_ask, with_neighbours
from mlp_eval.model import Model
from mlp_eval.weights.choices import Choices


def open_models(paths: Sequence[str], shared: ModelOptions, own: Sequence[ModelOptions]) -> list[Model]:
    """`own` holds what was stated for each model alone."""
    models, missing = [], []
    unused = _given(shared.choices) | _given(shared.statements)
    for path, options in zip(paths, own, strict=True):
        try:
            model = with_known_facts(_read_as_needed(path, options, shared))
        except MissingFacts as error:
            missing.append(error)
            continue
        filling = only_the_open(model, shared.statements)
        for name in *_given(filling), *(name for name in Choices._fields if name in model.facts):
            unused.pop(name, None)
        models.append(state(model, filling._replace(**_given(options.statements))))
    if missing:
        raise MissingFacts.together(missing)
    # Models that all have feature names may still need to be told the columns of this table.
    if names := unused.pop("feature_names", None):
        models = [state(model, Statements(feature_names=names)) for model in models]
    for name, value in unused.items():
        if not any(_is_known_already(model, name, value) for model in models):
            raise UsageError(
                f"{flag(name)} fills only what is open, and no model leaves that open. Leave it out."
            )
    return list(map(with_neighbours, models))


def _given(options: Choices | Statements) -> dict[str, Any]:
    return {name: value for name, value in options._asdict().items() if value is not None}


def _read_as_needed(path: str, own: ModelOptions, shared: ModelOptions) -> Model:
    """Takes from the shared choices only those that the file asks for."""
    choices = own.choices._replace(batchnorm_eps=shared.choices.batchnorm_eps)
    while True:
        try:
            return read_or_ask(path, choices, bool(own.statements.activation or shared.statements.activation))
        except MissingFacts as missing:
            name = missing.questions[0].option.replace("-", "_")
            if getattr(choices, name) or not getattr(shared.choices, name):
                raise
            choices = choices._replace(**{name: getattr(shared.choices, name)})


def _is_known_already(model: Model, name: str, value: Any) -> bool:
    """Whether an option only repeats what is known of the model."""
    match name:
        case "scale":
            return str(value).strip().lower() == (model.scaling.name if model.scaling else "none")
        case "regression":
            return model.task == "regression"
        case "fill":
            return model.fill_text == str(value)
        case "class_names":
            return tuple(items(value)) in (model.class_names, model.classes)
        case "activation" | "batchnorm" | "structure" | "output_activation":
            try:
                state(model._replace(options_overrule=False), Statements(**{name: value}))
            except UsageError:
                return False
            return True
    return False
