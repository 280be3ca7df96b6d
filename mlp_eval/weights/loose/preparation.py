"""Puts a model behind the transformers, encoders and lists of columns that were saved with it."""

import re
from contextlib import suppress
from typing import TypeVar

from mlp_eval.errors import FileError, listing
from mlp_eval.files import limits
from mlp_eval.files.records import Record
from mlp_eval.graph.preprocessing import LoneEncoder
from mlp_eval.model import Model, unplaced_question
from mlp_eval.weights import scikit
from mlp_eval.weights.loose.entries import Entry
from mlp_eval.weights.loose.label_encoders import (
    ENCODERS,
    is_only_presumed,
    label_encoders,
    with_label_encoder,
)
from mlp_eval.weights.loose.name_lists import with_feature_lists
from mlp_eval.weights.loose.repeats import without_repeats
from mlp_eval.weights.loose.sequence import behind
from mlp_eval.weights.loose.targets import is_of_the_target, with_target_scaler
from mlp_eval.weights.loose.transformers import (
    LISTS_OF_CATEGORIES,
    LISTS_OF_NUMBERS,
    Saved,
    by_spelling,
    named,
    recoding,
    transformer_of,
    with_column,
    with_input_names,
)
from mlp_eval.weights.tensors import refuse

Item = TypeVar("Item")
Encoders = list[tuple[Entry, LoneEncoder]]


def prepared(model: Model, entries: list[Entry], lists: list[Entry]) -> tuple[Model, list[Entry]]:
    """The model, and the scalers in its own file that have no certain place, for `--scale` to answer."""
    limits.check(len(entries), limits.TRANSFORMERS, "transformers")
    entries = list({_identity(entry): entry for entry in entries if not _is_unfitted_encoder(entry)}.values())
    listed = with_feature_lists(model, lists, is_final=False)
    columns = _all_columns(listed, _readable(entries))
    of_labels = label_encoders(model, entries, columns)
    for entry in of_labels:
        model = with_label_encoder(model, entry)
    # A plain name such as label_encoder may be a feature's after all, which a table with names will show.
    presumed = [entry for entry in of_labels if columns and is_only_presumed(entry, model)]
    unread = [entry for entry in entries if _is_own_scaler(entry) and not _readable([entry])]
    found = [(entry, transformer_of(entry)) for entry in _without(entries, of_labels + unread)]

    saved = with_input_names([each for _, each in found if isinstance(each, Saved)], lists, model.input_width)
    targets = [each for each in saved if is_of_the_target(each, listed, saved)]
    model = with_target_scaler(model, [each.entry for each in targets])
    saved = [each for each in _without(saved, targets) if not _is_idle(each, listed, saved)]

    spellings = by_spelling([*listed.input_names, *(name for each in saved for name in each.columns)])
    encoders = [
        (entry, with_column(each, entry, spellings)) for entry, each in found if isinstance(each, LoneEncoder)
    ]
    saved, lone = _encoding_filled_text(without_repeats(model, saved), encoders)
    lone += [LoneEncoder(each.name, model.class_names or (), has_named_classes=True) for each in presumed]
    model = model._replace(lone_encoders=(*lone, *model.lone_encoders))
    if not model.feature_names:
        _expect_one_order(listed, saved)
    if not all(_is_own_scaler(each.entry) for each in saved):
        return _behind(model, saved, lists), unread
    if not unread:
        with suppress(FileError):
            return _behind(model, saved, lists), []
    return model, unread + [each.entry for each in saved]


def _without(items: list[Item], others: list[Item]) -> list[Item]:
    ids = set(map(id, others))
    return [item for item in items if id(item) not in ids]


def _identity(entry: Entry) -> object:
    """One object may lie under two names, but may also serve two columns."""
    return entry.file, id(entry.value), entry.path[-1] if entry.is_among_its_kind else None


def _is_unfitted_encoder(entry: Entry) -> bool:
    if entry.file or not (isinstance(entry.value, Record) and entry.value.kind in ENCODERS):
        return False
    return not {"classes_", "categories_"} & set(entry.value.attributes)


def _is_own_scaler(entry: Entry) -> bool:
    """Whether it lies in the model's file, and does no more than `--scale` could."""
    steps = scikit.steps_of(entry.value) if isinstance(entry.value, Record) and not entry.file else []
    return bool(steps) and all(re.fullmatch(r"sklearn\..*Scaler", step.name) for step in steps)


def _readable(entries: list[Entry]) -> list[Saved]:
    """The transformers that can be read, other than encoders."""
    found = []
    for entry in entries:
        if isinstance(entry.value, Record) and not entry.value.kind.endswith("Encoder"):
            with suppress(FileError):
                found.append(transformer_of(entry))
    return [each for each in found if isinstance(each, Saved)]


def _all_columns(model: Model, saved: list[Saved]) -> list[str]:
    """Empty unless all are known."""
    if not (model.input_names or _names_all_inputs(model, saved)):
        return []
    return [*model.input_names, *(name for each in saved for name in each.part.inputs or ())]


def _names_all_inputs(model: Model, saved: list[Saved]) -> bool:
    return any(each.part.inputs and each.part.output_width == model.input_width for each in saved)


def _is_idle(saved: Saved, model: Model, others: list[Saved]) -> bool:
    """A mapping for a column that was dropped, or an imputer without a place: a gap is then an error."""
    if not saved.steps:
        known = by_spelling(_all_columns(model, [each for each in others if each.steps]))
        return bool(known) and not by_spelling([*saved.columns]).keys() & known.keys()
    only_fills = {step.operation for step in saved.part.graph.steps} <= {"fill", "select", "concat"}
    if saved.entry.file or saved.part.inputs or not (only_fills and saved.is_only("Imputer")):
        return False
    widths = {each.width for each in others if each is not saved}
    return saved.part.output_width not in {model.input_width, *widths}


def _encoding_filled_text(saved: list[Saved], encoders: Encoders) -> tuple[list[Saved], list[LoneEncoder]]:
    """A table cannot place an encoder that follows an imputer of text, but the imputer can."""
    fills = {
        each.part.inputs[at]: set(categories.names)
        for each in saved
        if each.part.inputs and each.is_only("Imputer")
        for at, categories in each.part.categories.items()
        if categories.names
    }
    lone = []
    for entry, encoder in encoders:
        fitting = [name for name, texts in fills.items() if texts <= set(encoder.classes)]
        column = encoder.column or (fitting[0] if len(fitting) == 1 else "")
        if column in fills:
            saved = [*saved, recoding(entry, column, {name: at for at, name in enumerate(encoder.classes)})]
        else:
            lone.append(encoder)
    return saved, lone


def _behind(model: Model, saved: list[Saved], lists: list[Entry]) -> Model:
    if not saved:
        return model
    own = [each for each in saved if not each.entry.file]
    if model.scales_itself and (scalers := [each.entry.name for each in own if each.part.graph.has_scaler]):
        refuse(listing(scalers), "lies beside a model that has a scaler of its own")
    if not _names_all_inputs(model, saved):
        model = with_feature_lists(model, lists, is_final=False)
        saved = [_named_like(model, each, saved) for each in saved]
    model = behind(model, saved)
    # An author who lists the two kinds of columns may have joined them in any order.
    if model.unplaced and any(
        entry.says("|".join(LISTS_OF_CATEGORIES + LISTS_OF_NUMBERS)) for entry in lists
    ):
        model = model.asking(unplaced_question(model))
    return model


def _named_like(model: Model, saved: Saved, others: list[Saved]) -> Saved:
    """A scaler that was fitted on an array of all inputs has their names, as named steps before it need."""
    is_whole = saved.part.keeps_columns and saved.width == model.input_width and not saved.part.inputs
    is_by_name = all(each.part.keeps_columns or each.part.categories for each in others)
    if is_whole and is_by_name and model.feature_names and any(each.part.inputs for each in others):
        return named(saved, model.feature_names)
    return saved


def _expect_one_order(listed: Model, saved: list[Saved]) -> None:
    """Either the list or the last transformer has the order of the inputs, and nothing tells which."""
    whole = [each for each in saved if each.part.output_width == listed.input_width and each.part.outputs]
    names = listed.feature_names or ()
    if names not in [each.part.outputs for each in whole]:
        for each in whole:
            if set(names) == set(each.part.outputs or ()):
                refuse(each.entry.name, f"has the features in another order than the list {listing(names)}")
