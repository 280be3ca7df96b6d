"""Loads several models under one set of options, which then fill only what each model leaves open."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from mlp_eval.binding.statements import Statements, items, only_the_open, state, with_known_facts
from mlp_eval.errors import FileError, MissingFacts, OtherModelsCode, UsageError
from mlp_eval.loading.single import ModelOptions, flag, read_or_ask, with_neighbours
from mlp_eval.model import Model
from mlp_eval.weights.choices import TOLD_BY_CODE, Choices
from mlp_eval.weights.read import may_have_code


def open_models(paths: Sequence[str], shared: ModelOptions, own: Sequence[ModelOptions]) -> list[Model]:
    """`own` holds what was stated for each model alone."""
    models, missing = [], []
    unused = _given(shared.choices) | _given(shared.statements)
    for path, options in zip(paths, own, strict=True):
        try:
            model, choices = _read_with_code(path, options, shared)
        except MissingFacts as error:
            missing.append(error)
            continue
        filling = only_the_open(model, shared.statements)
        for name in *_given(filling), *(name for name in _given(choices) if name in model.facts):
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


def _read_with_code(path: str, own: ModelOptions, shared: ModelOptions) -> tuple[Model, Choices]:
    """The shared code is for each PyTorch model that it fits. One that needs no code may do without."""
    if own.choices.code or not shared.choices.code or not may_have_code(path):
        return _read_with_dropout(path, own, shared)
    plain = None
    with suppress(FileError, MissingFacts):
        plain = _read_as_needed(path, own, shared)
    if plain and not (plain[0].is_chain_on_trust or _open_structure(plain[0])):
        return plain
    try:
        return _read_as_needed(
            path, own._replace(choices=own.choices._replace(code=shared.choices.code)), shared
        )
    except OtherModelsCode:
        stated = _given(shared.statements) | _given(own.statements)
        if not plain or _open_structure(plain[0]) - stated.keys():
            raise
        return plain


def _open_structure(model: Model) -> set[str]:
    return {option for option in TOLD_BY_CODE if model.question(option)}


def _read_with_dropout(path: str, own: ModelOptions, shared: ModelOptions) -> tuple[Model, Choices]:
    """The shared dropout is for bare arrays that are no known model's."""
    model, choices = _read_as_needed(path, own, shared)
    if shared.choices.dropout is None or not (model.options_overrule and model.question("activation")):
        return model, choices
    return _read_as_needed(
        path, own._replace(choices=choices._replace(dropout=shared.choices.dropout)), shared
    )


def _read_as_needed(path: str, own: ModelOptions, shared: ModelOptions) -> tuple[Model, Choices]:
    """Takes from the shared choices only those that the file asks for."""
    choices = own.choices._replace(batchnorm_eps=shared.choices.batchnorm_eps)
    is_activation_stated = bool(own.statements.activation or shared.statements.activation)
    while True:
        try:
            return with_known_facts(read_or_ask(path, choices, is_activation_stated)), choices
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
        case "dropout":
            return name in model.facts and model.facts[name].value == f"{value:g}"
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
