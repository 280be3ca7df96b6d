"""Loads one model: from a path, or the book's."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.binding.statements import Names, Statements, items, state, with_known_facts
from mlp_eval.data.dataset import Dataset, as_dataset, load_data
from mlp_eval.errors import FileError, MissingFacts, Question, UsageError, listing
from mlp_eval.model import ANSWERED_IN_A_RUN, Model
from mlp_eval.scaling import scale_question, target_question
from mlp_eval.store import catalogue
from mlp_eval.store.cache import Cache, Path
from mlp_eval.weights.choices import TOLD_BY_CODE, Choices, activation_question
from mlp_eval.weights.read import code_beside, read_model, source_of

ALLOWED = {
    "output_activation": ("softmax", "sigmoid"),
    "batchnorm": ("before", "after"),
    "structure": ("chain",),
    "layout": ("in-out", "out-in"),
}
NAME_LISTS = ("activation", "layer_order", "class_names", "feature_names", "scale_columns")


class ModelOptions(NamedTuple):
    choices: Choices  # on how to read the file
    statements: Statements  # on what was read

    @classmethod
    def of(cls, **given: Any) -> "ModelOptions":
        for name, allowed in ALLOWED.items():
            if given.get(name) not in (None, *allowed):
                raise UsageError(f"{name} must be {' or '.join(allowed)}.")
        for name in NAME_LISTS:
            if given.get(name) is not None:
                given[name] = items(given[name])
        # click gives these as empty or false where they are left out.
        given |= {name: given.get(name) or None for name in ("preprocess", "regression", "code")}
        choices = Choices(**{name: given[name] for name in Choices._fields if name in given})
        return cls(choices, Statements(**{name: given[name] for name in Statements._fields if name in given}))


def open_model(paths: str | Sequence[str], options: ModelOptions) -> Model:
    """The model with all that is stated or known of it. It may still have open questions."""
    try:
        model = _open(paths, options)
    except (FileError, MissingFacts) as stop:
        is_about_layers = not isinstance(stop, MissingFacts) or stop.questions[0].option != "part"
        if is_about_layers and (offered := _with_code_beside(paths, options, is_readable_alone=False)):
            return offered
        raise
    is_structure_open = any(map(model.question, TOLD_BY_CODE))
    return (is_structure_open and _with_code_beside(model.source, options, is_readable_alone=True)) or model


def _with_code_beside(
    paths: str | Sequence[str], options: ModelOptions, is_readable_alone: bool
) -> Model | None:
    """The model as that code has it, so that its other facts are asked too. It never runs unconfirmed."""
    path, *more = [paths] if isinstance(paths, str) else paths
    if more or options.choices.code or not (question := code_beside(path, options.choices)):
        return None
    if not is_readable_alone:
        question = question._replace(values="a .py or .ipynb file; --activation alone cannot describe it")
    statements = options.statements._replace(**dict.fromkeys(TOLD_BY_CODE))
    try:
        return _open(path, ModelOptions(options.choices._replace(code=question.files), statements)).asking(
            question
        )
    except (FileError, UsageError) as stop:
        if isinstance(stop, FileError) and not is_readable_alone:
            return None  # as for a convolution, which the first error names
        raise MissingFacts(path, [question]) from None


def _open(paths: str | Sequence[str], options: ModelOptions) -> Model:
    model = read_or_ask(paths, options.choices, bool(options.statements.activation))
    for name, value in options.choices._asdict().items():
        if value is not None and name not in model.facts:
            raise UsageError(
                f"{model.source} leaves nothing open that {flag(name)} could state. Leave it out."
            )
    return with_neighbours(with_known_facts(state(model, options.statements)))


def with_neighbours(model: Model) -> Model:
    """A scaler in the model's folder leaves the scaling open, also for a conversion that is moved away."""
    is_scale_known = model.has_scaling or model.question("scale")
    is_target_known = model.task not in ("regression", "least-squares") or model.has_target_units
    if is_scale_known and is_target_known:
        return model
    from mlp_eval.weights.neighbours import saved_transformers

    found = saved_transformers(model)
    if not is_scale_known and found.scalers:
        model = model.asking(scale_question(f"{listing(found.scalers, 3)} lies beside the model"))
    if not is_target_known and found.targets:
        hint = f"{listing(list(map(os.path.basename, found.targets)), 3)} lies beside the model"
        model = model._replace(target_doubt=target_question(hint, tuple(found.targets[:1])))
    return model


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def read_or_ask(paths: str | Sequence[str], choices: Choices, is_activation_stated: bool) -> Model:
    try:
        return read_model(paths, choices)
    except MissingFacts as missing:
        # Only a file of arrays alone leaves the layout or the order open, and it has no activation either.
        is_open = not is_activation_stated and missing.questions[0].option in ("layout", "layer-order")
        raise MissingFacts(source_of(paths), missing.questions + [activation_question()] * is_open) from None


def expect_settled(model: Model) -> Model:
    if questions := [each for each in model.questions if each.option not in ANSWERED_IN_A_RUN]:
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
        first, second = map(_stored_arrays, local)
        if len(first) != len(second) or not all(map(np.array_equal, first, second)):
            about = "which weights are meant, since the two files differ"
            raise MissingFacts("The current folder", [Question("weights", about, " or ".join(local))])
    return local[0] if local else cache.get(catalogue.BOOK_WEIGHTS)


def _stored_arrays(path: str) -> list[Array]:
    steps = read_model(path, Choices()).graph.dense_steps
    return [values for step in steps for values in step.parameters.values()]


def _paths(given: Path | Sequence[Path]) -> list[str]:
    return [os.fspath(each) for each in ([given] if isinstance(given, (str, os.PathLike)) else given)]


def load_model(
    path: Path | Sequence[Path] | None = None,
    *,
    code: Path | Sequence[Path] = (),
    activation: Names | None = None,
    output_activation: str | None = None,
    scale: str | None = None,
    scale_columns: Names | None = None,
    preprocess: Path | Sequence[Path] = (),
    preprocess_target: Path | None = None,
    regression: bool = False,
    fill: str | float | None = None,
    fit_on: Any = None,
    batchnorm: str | None = None,
    structure: str | None = None,
    class_names: Names | None = None,
    feature_names: Names | None = None,
    part: str | None = None,
    layout: str | None = None,
    layer_order: Names | None = None,
    batchnorm_eps: float | None = None,
    dropout: float | None = None,
) -> Model:
    """Reads a saved MLP from a file, a folder or a list of files; without a path, the book's.

    The keywords are the command line's options.
    """
    if path is not None and not _paths(path):
        raise UsageError("The list of the model's files is empty.")
    options = ModelOptions.of(
        code=_paths(code),
        activation=activation,
        output_activation=output_activation,
        scale=scale,
        scale_columns=scale_columns,
        preprocess=_paths(preprocess),
        preprocess_target=preprocess_target and os.fspath(preprocess_target),
        regression=regression,
        fill=None if fill is None else str(fill),
        fit_on=None if fit_on is None else training_data(fit_on),
        batchnorm=batchnorm,
        structure=structure,
        class_names=class_names,
        feature_names=feature_names,
        part=part,
        layout=layout,
        layer_order=layer_order,
        batchnorm_eps=batchnorm_eps,
        dropout=dropout,
    )
    return expect_settled(open_model(default_weights(Cache()) if path is None else _paths(path), options))
