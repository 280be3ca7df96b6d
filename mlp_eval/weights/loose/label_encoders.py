"""Tells the encoder of a model's labels from those of its features, and takes the classes from it."""

import re

from mlp_eval.errors import listing
from mlp_eval.facts import Fact
from mlp_eval.files.records import Record
from mlp_eval.model import Model
from mlp_eval.weights.loose.entries import Entry
from mlp_eval.weights.loose.name_lists import CLASSES, with_classes
from mlp_eval.weights.loose.naming import words
from mlp_eval.weights.loose.stored_names import Names, names_in
from mlp_eval.weights.tensors import refuse

ENCODER_WORDS = r"le|lb|mlb|lbl|enc|encoder|labelencoder|binarizer|one|hot|ohe|onehot"
FEATURE_ENCODERS = ("OneHotEncoder", "OrdinalEncoder")  # which serve for labels too
ENCODERS = ("LabelEncoder", "LabelBinarizer", "MultiLabelBinarizer", *FEATURE_ENCODERS)


def label_encoders(model: Model, entries: list[Entry], features: list[str]) -> list[Entry]:
    """The encoders that are clearly the labels'. `features` is empty unless all of them are known."""
    kinds = [(entry, entry.value.kind) for entry in entries if isinstance(entry.value, Record)]
    encoders = [(entry, kind) for entry, kind in kinds if kind in ENCODERS]
    is_alone = len({id(entry.value) for entry, _ in encoders}) == 1
    may_be_amounts = model.task in ("regression", "least-squares") or any(
        kind.endswith("Scaler") and entry.says("targets?|y") for entry, kind in kinds
    )
    spelt, found = "".join(features).lower(), []
    for entry, kind in encoders:
        names, is_named_so = _classes_of(entry), _is_for_labels(entry, kind, spelt)
        fits = len(names) == model.class_count
        if kind.endswith("Binarizer") and not (is_named_so or names == model.classes):
            refuse(f"{entry.name} ({kind})", "may be the encoder of a feature, which is not applied")
        if kind != "LabelEncoder":
            is_clear = kind.endswith("Binarizer") or (is_named_so and not entry.is_among_its_kind)
            is_clear |= fits and bool(features) and _makes_no_feature(entry, spelt)
            is_clear |= names == model.classes and is_alone and not (features or entry.file)
        elif is_named_so and entry.says("targets?|y"):
            is_clear = True
        elif entry.file:  # the table can place it, so nothing need be presumed
            is_clear = False
        elif names == model.classes:
            is_clear = is_named_so or (is_alone and not features)
        else:
            is_clear = is_named_so and is_alone and fits and not may_be_amounts
        found += [entry] * is_clear
    return found


def is_only_presumed(entry: Entry, model: Model) -> bool:
    """Whether an encoder that has named the model's classes has no word of the target in its own name."""
    is_label_encoder = isinstance(entry.value, Record) and entry.value.kind == "LabelEncoder"
    return is_label_encoder and _classes_of(entry) == model.class_names and not entry.says("targets?|y")


def _makes_no_feature(entry: Entry, features: str) -> bool:
    """Whether it is a OneHotEncoder none of whose categories shows in a feature's name."""
    assert isinstance(entry.value, Record)
    own = [*names_in(entry.value.attributes.get("feature_names_in_")), *_classes_of(entry)]
    return entry.value.kind == "OneHotEncoder" and not any(name.lower() in features for name in own)


def _is_for_labels(entry: Entry, kind: str, features: str) -> bool:
    """`label_encoder` is. `species_encoder` is too, if the features are known and none has that word."""
    if kind in FEATURE_ENCODERS and not entry.says("labels?|targets?|y"):
        return False
    own = {
        word
        for word in words(entry.path[-1])
        if not re.fullmatch(f"{CLASSES}|{ENCODER_WORDS}|\\d+", str(word))
    }
    return not own or bool(features and not any(str(word) in features for word in own))


def _classes_of(entry: Entry) -> Names:
    """Empty for an encoder of several columns."""
    assert isinstance(entry.value, Record)
    columns = entry.value.attributes.get("categories_") or [entry.value.attributes.get("classes_")]
    return names_in(columns[0]) if len(columns) == 1 else ()


def with_label_encoder(model: Model, entry: Entry) -> Model:
    assert isinstance(entry.value, Record)
    names, title = _classes_of(entry), f"{entry.name} ({entry.value.kind})"
    if names == model.classes:
        return model
    if len(names) != model.class_count or not model.has_numbered_classes:
        refuse(title, f"encodes {listing(names, 4)}, which cannot be the model's {model.class_count} classes")
    if entry.value.kind == "MultiLabelBinarizer":
        model = model._replace(task="multi-label").noting(task=Fact("multi-label", entry.origin))
    return with_classes(model, entry, names)
