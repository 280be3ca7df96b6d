"""Makes preprocessing out of the transformers, and the mappings of categories, that were saved as entries."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from typing import NamedTuple

import numpy as np

from mlp_eval.errors import FileError
from mlp_eval.files.faults import reading
from mlp_eval.files.records import Record
from mlp_eval.graph.columns import Category, ColumnBuilder
from mlp_eval.graph.preprocessing import LoneEncoder, Preprocessing
from mlp_eval.weights import scikit
from mlp_eval.weights.loose.entries import Entry
from mlp_eval.weights.loose.naming import words
from mlp_eval.weights.loose.stored_names import Names, are_numbers, names_in, texts_in
from mlp_eval.weights.tensors import label_text

TOOL_WORDS = r"le|lb|lbl|label|labelencoder|enc|encod(er|ers|ing)|ohe|oe|one|hot|onehot|ordinal|binarizer"
TOOL_WORDS += r"|sc|scalers?|imputer|transformer|map|mapping|dict"
# What the list of a transformer's columns may be called, the clearest first.
LISTS_OF_NUMBERS = (r"scal(e|ed|er|ing)|standardi[sz]ed?|normali[sz]ed?", r"num|numeric(al)?|cont(inuous)?")
LISTS_OF_CATEGORIES = (r"ohe|one_?hot|nominal", r"cat|categorical")


class Saved(NamedTuple):
    """A transformer of features. A mapping has no steps."""

    entry: Entry
    part: Preprocessing
    steps: Sequence[Record] = ()

    def is_only(self, kinds: str) -> bool:
        return all(re.search(kinds, step.kind) for step in self.steps) and bool(self.steps)

    @property
    def width(self) -> int:
        return self.part.graph.input_width

    @property
    def columns(self) -> set[str]:
        """The names of those that it takes or gives."""
        return {*(self.part.inputs or ()), *(self.part.outputs or ())}


@contextmanager
def naming(entry: Entry) -> Iterator[None]:
    """An error names the entry, and may then still be given the name of the model's file."""
    try:
        with reading(entry.name):
            yield
    except FileError as error:
        raise FileError(str(error)) from None


def transformer_of(entry: Entry) -> Saved | LoneEncoder:
    if isinstance(entry.value, dict):
        return _mapping_of(entry, {label_text(key): code for key, code in entry.value.items()})
    assert isinstance(entry.value, Record)
    with naming(entry):
        part = scikit.transformer(entry.value)._replace(name=entry.name)
    if isinstance(part, LoneEncoder):
        return part._replace(column=_key_of(entry))
    return Saved(entry, part, scikit.steps_of(entry.value))


def _mapping_of(entry: Entry, codes: dict[str, float]) -> Saved | LoneEncoder:
    """Codes that are 0, 1, 2, ... are what a LabelEncoder gives, though in any order."""
    if sorted(codes.values()) == list(range(len(codes))):
        return LoneEncoder(entry.name, tuple(sorted(codes, key=codes.__getitem__)), _key_of(entry))
    if not (name := _key_of(entry)):
        raise FileError(
            f"{entry.name} does not tell which column it is for. Save it under that column's name."
        )
    return recoding(entry, name, codes)


def recoding(entry: Entry, name: str, codes: Mapping[str, float]) -> Saved:
    """Numbers among the keys are looked for as numbers, so that 1 is 1.0 too."""
    keys: list[Category] = [*map(float, codes)] if are_numbers(tuple(codes)) else [*codes]
    builder = ColumnBuilder()
    column = builder.recode("mapping", builder.input(name), keys, list(codes.values()), other=None)
    return Saved(entry, builder.finish(entry.name, [column]))


def _key_of(entry: Entry) -> str | None:
    """Its column, if it was saved in a dict by column. `le_gender` is only a variable's name."""
    is_variable = entry.says(TOOL_WORDS) and not entry.says_only("label")
    return entry.path[-1] if entry.is_among_its_kind and not is_variable else None


def with_column(encoder: LoneEncoder, entry: Entry, columns: dict[str, str]) -> LoneEncoder:
    """`le_gender` is for the column Gender, if there is one. `columns` is what `by_spelling` gives."""
    own = [str(word) for word in words(entry.path[-1]) if not re.fullmatch(TOOL_WORDS, str(word))]
    return encoder._replace(column=encoder.column or columns.get("".join(own)))


def by_spelling(names: Sequence[str]) -> dict[str, str]:
    return {spelling: name for name in names if (spelling := "".join(map(str, words(name))))}


def with_input_names(saved: list[Saved], lists: list[Entry], width: int) -> list[Saved]:
    """One that was fitted on an array has its columns by position, if the model or another has its width."""
    widths = {width, *(each.part.output_width for each in saved if not each.part.keeps_columns)}
    return [each if each.part.inputs or each.width in widths else _named_by(each, lists) for each in saved]


def _named_by(saved: Saved, lists: list[Entry]) -> Saved:
    """By its key, or by a list beside it such as `numeric_features`."""
    if saved.width == 1 and (key := _key_of(saved.entry)):
        return named(saved, (key,))
    for pattern in LISTS_OF_CATEGORIES if _takes_categories(saved) else LISTS_OF_NUMBERS:
        found = {texts_in(entry.value) for entry in lists if entry.says(pattern)}
        if fitting := [names for names in found if len(names) == saved.width]:
            return named(saved, fitting[0]) if len(fitting) == 1 else saved
    return saved


def _takes_categories(saved: Saved) -> bool:
    return any(each.names for each in saved.part.categories.values()) or saved.is_only("Encoder")


def named(saved: Saved, names: Names) -> Saved:
    """As if it had been fitted on a table with these columns."""
    if saved.part.keeps_columns:
        return saved._replace(part=saved.part._replace(inputs=names, outputs=names))
    record = copy(saved.steps[0])
    if len(saved.steps) > 1 or names_in(record.attributes.get("feature_names_in_")):
        return saved._replace(part=saved.part._replace(inputs=names, outputs=None))
    record.state = {**record.attributes, "feature_names_in_": np.array(names, object)}
    renamed = transformer_of(saved.entry._replace(value=record))
    assert isinstance(renamed, Saved)
    return renamed
