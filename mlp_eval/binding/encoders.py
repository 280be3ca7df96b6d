"""Finds the column of each lone LabelEncoder: the one whose values are its classes."""

from collections import Counter

from mlp_eval.binding.label_column import stated_labels
from mlp_eval.categories import Categories
from mlp_eval.data.opened import OpenData
from mlp_eval.data.tables.numbers import is_number
from mlp_eval.data.tables.table import Table, plain_name
from mlp_eval.errors import FileError, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.graph.columns import ColumnBuilder
from mlp_eval.graph.preprocessing import LoneEncoder
from mlp_eval.model import Model
from mlp_eval.weights.attaching import with_preprocessing
from mlp_eval.weights.tensors import label_text

TELLING_ROWS = 20  # in fewer, a column may show just one encoder's classes by chance


def with_encoders(model: Model, data: OpenData, features: list[int], others: list[int]) -> Model:
    """`features` are the columns of the model's inputs, in order. Among the `others` may be the labels."""
    table = data.source
    assert isinstance(table, Table)
    encoded: dict[int, LoneEncoder] = {}
    copies = Counter(each.classes for each in model.lone_encoders if not each.column)
    already_coded = model.preprocessing.categories if model.preprocessing else {}
    free = [at for place, at in enumerate(features) if place not in already_coded]
    labels = [] if data.labels else stated_labels(table, data, model).columns or others
    left_over = []
    # One with more classes goes first, since its column may show only those of another.
    for encoder in sorted(_effective(model), key=lambda each: (not each.column, -len(each.classes))):
        if encoder.column:
            at = _keyed_column(encoder, table, model, features)
            if at in free and not _holds_codes(table, at, encoder):
                encoded[at] = encoder
            elif at not in features and _is_of_the_labels(encoder, model, data, at):
                model = _naming_classes(model, encoder)
            continue
        found = _columns_of(encoder, table, [at for at in free if at not in encoded])
        if len(found) > copies[encoder.classes]:
            raise UsageError(
                f"{encoder.name} could be for any of the columns {listing(list(map(table.title, found)))}. "
                "Give it to --preprocess once for each that it served, or name its file after its column."
            )
        copies[encoder.classes] -= 1
        is_of_labels = bool(_columns_of(encoder, table, labels)) or _has_text_labels_apart(data)
        if found:
            encoded[found[0]] = encoder
            if encoder.has_named_classes and not is_of_labels and model.class_names == encoder.classes:
                facts = {name: fact for name, fact in model.facts.items() if name != "class_names"}
                model = model._replace(class_names=None, facts=facts)
        elif is_of_labels:
            model = _naming_classes(model, encoder)
        elif not (encoder.has_named_classes or _columns_of(encoder, table, others)):
            left_over.append(encoder)  # it is not even for a column that the model does not take
    for encoder in left_over:
        # Unless the table is plainly raw, this may be the encoder of a feature that holds its codes.
        if not (encoded or already_coded) and any(_holds_codes(table, at, encoder) for at in free):
            raise UsageError(
                f"{encoder.name} encodes {listing(encoder.classes, 4)}, which no column of {table.name} has. "
                "Leave it out, and if those are the model's classes, give them as --class-names."
            )
        model = _naming_classes(model, encoder)
    model = model._replace(lone_encoders=())
    return _encoding(model, features, encoded) if encoded else model


def without_a_table(model: Model) -> Model:
    """Arrays and images have no columns of text, so an encoder that names none is that of the labels."""
    for encoder in _effective(model):
        if not (encoder.column or encoder.has_named_classes):
            model = _naming_classes(model, encoder)
    return model._replace(lone_encoders=())


def _effective(model: Model) -> list[LoneEncoder]:
    """An encoder of 0, 1, 2, ... changes nothing."""
    return [each for each in model.lone_encoders if each.classes != tuple(map(str, range(len(each.classes))))]


def _keyed_column(encoder: LoneEncoder, table: Table, model: Model, features: list[int]) -> int | None:
    if table.header:
        return table.find(encoder.column or "")
    if not model.input_names:
        raise UsageError(f"{encoder.name} goes by its column's name, and {table.name} has no header.")
    places = {plain_name(name): at for name, at in zip(model.input_names, features, strict=True)}
    return places.get(plain_name(encoder.column or ""))


def _columns_of(encoder: LoneEncoder, table: Table, columns: list[int]) -> list[int]:
    """Those with just its classes, else those with only some of them, as a few rows have."""
    categories, fitting, whole = Categories(encoder.classes, is_closed=True), [], []
    for at in columns:
        tally = table.tally(at)
        known = sum(categories.has(label_text(value)) for value in tally)
        # A column of text with a stray value is still the encoder's, and the pass will name that row.
        if known and (known == len(tally) or (not table.is_numeric[at] and 2 * known > len(tally))):
            fitting.append(at)
        if known == len(tally) == len(set(encoder.classes) - {"nan"}) and tally.total() >= TELLING_ROWS:
            whole.append(at)
    return whole or fitting


def _holds_codes(table: Table, at: int, encoder: LoneEncoder) -> bool:
    """Whether the table was saved after this encoder had run. Values that are its classes are raw."""
    values = set(table.tally(at))
    are_classes = set(map(label_text, values)) <= set(encoder.classes)
    is_text = not all(map(is_number, encoder.classes))
    return is_text and not are_classes and values <= set(range(len(encoder.classes)))


def _has_text_labels_apart(data: OpenData) -> bool:
    if isinstance(data.labels, Table):
        return not all(data.labels.is_numeric)
    return any(array.dtype.kind in "OSU" for array in getattr(data.labels, "arrays", ()))


def _is_of_the_labels(encoder: LoneEncoder, model: Model, data: OpenData, at: int | None) -> bool:
    """For an encoder from a dict, whose column is no input. Others may be for columns that were dropped."""
    if len(encoder.classes) != model.class_count or model.task == "regression":
        return False
    table = data.labels or data.source
    if not isinstance(table, Table):
        return at is None
    if named := data.options.label_column or model.label_names:
        return table.find(encoder.column or "") in (table.locate(named[0]) or ())
    spare = [each for each in model.lone_encoders if each.column not in model.input_names]
    return bool(model.input_names) and len(spare) == 1


def _naming_classes(model: Model, encoder: LoneEncoder) -> Model:
    names = encoder.classes
    if len(names) != model.class_count or model.task == "regression":
        raise FileError(
            f"{encoder.name} encodes {listing(names, 4)}, which are neither a feature's values "
            "nor the model's classes."
        )
    if names in (model.classes, model.class_names):
        return model
    if model.class_names or not model.has_numbered_classes:
        known = listing(model.class_names or model.classes or ())
        raise UsageError(f"{encoder.name} has the classes {listing(names)}, but the model has {known}.")
    return model._replace(class_names=names).noting(class_names=Fact(listing(names), encoder.name))


def _encoding(model: Model, features: list[int], encoded: dict[int, LoneEncoder]) -> Model:
    builder, names = ColumnBuilder(), model.feature_names
    columns = [
        builder.recode("LabelEncoder", column, encoder.classes, range(len(encoder.classes)), other=None)
        if (encoder := encoded.get(at))
        else column
        for at, column in zip(features, builder.inputs(names, len(features)), strict=True)
    ]
    return with_preprocessing(model, builder.finish("LabelEncoder", columns))._replace(feature_names=names)
