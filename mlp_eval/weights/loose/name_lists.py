"""Takes the names of a model's features and classes from lists and encoders that were saved beside it."""

import re

from mlp_eval.errors import listing
from mlp_eval.facts import Fact
from mlp_eval.files.records import Record
from mlp_eval.model import Model
from mlp_eval.weights.loose.entries import Entry, Topic
from mlp_eval.weights.loose.naming import words
from mlp_eval.weights.loose.stored_names import Names, are_numbers, names_in, texts_in
from mlp_eval.weights.tensors import refuse

FEATURES = "features?|feats?|col(umn)?s|predictors|inputs"
CLASSES = "class(es)?|labels?|categories|targets?|y"
# Words that leave a list the whole one, as `numeric` or `dropped` does not.
NEUTRAL = r"names?|list|order(ed)?|all|model|mlp|train(ing)?|used|final|selected|expected|input|x|in|unique"
NEUTRAL += r"|map(ping)?|dict|to|id|idx|index|indices|mask|\d+"
ENCODER_WORDS = r"le|lb|mlb|lbl|enc|encoder|labelencoder|binarizer|one|hot|ohe|onehot"
FEATURE_ENCODERS = ("OneHotEncoder", "OrdinalEncoder")  # which serve for labels too
ENCODERS = ("LabelEncoder", "LabelBinarizer", "MultiLabelBinarizer", *FEATURE_ENCODERS)


def with_names(model: Model, entries: list[Entry]) -> Model:
    model = with_feature_lists(model, entries, is_final=True)
    for entry in entries:
        # A list without a name, as in the tuple (model, names), is told by its length.
        is_named = entry.topic == Topic.NAMES and (entry.says(CLASSES) or not entry.says(FEATURES))
        if is_named or (entry.is_nameless and len(texts_in(entry.value)) == model.class_count):
            model = _with_class_list(model, entry)
    return model


def _is_of_features(entry: Entry, model: Model) -> bool:
    if entry.topic == Topic.NAMES:
        return entry.says(FEATURES) and not entry.says(CLASSES)
    names = texts_in(entry.value)
    if len(names) != model.input_width or sorted(names) == sorted(model.classes or ()):
        return False
    if len(names) == model.class_count:
        refuse(entry.name, f"lists {listing(names, 4)}, which may be the features or the classes")
    return True


def label_encoders(model: Model, entries: list[Entry], features: list[str]) -> list[Entry]:
    """The encoders that are clearly the labels'. `features` is empty unless all of them are known."""
    kinds = [(entry, entry.value.kind) for entry in entries if isinstance(entry.value, Record)]
    encoders = [(entry, kind) for entry, kind in kinds if kind in ENCODERS]
    is_alone = len({id(entry.value) for entry, _ in encoders}) == 1
    spelt, found = "".join(features).lower(), []
    for entry, kind in encoders:
        names = _classes_of(entry)
        is_named_so = _is_for_labels(entry, kind, spelt)
        # A table can still place the encoder that a user adds, and so needs no presumption.
        is_presumed = (
            is_alone and not entry.file and len(names) == model.class_count and model.task != "regression"
        )
        is_stated = entry.says("targets?|y") or (kind in FEATURE_ENCODERS and not entry.is_among_its_kind)
        is_nothing_new = names == model.classes and not entry.is_among_its_kind and not entry.file
        if is_nothing_new or (is_named_so and (is_presumed or is_stated)):
            found.append(entry)
        elif kind.endswith("Binarizer"):
            if not (is_named_so and len(names) == model.class_count):
                refuse(f"{entry.name} ({kind})", "may be the encoder of a feature, which is not applied")
            found.append(entry)
    return found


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
    return _with_classes(model, entry, names)


def _with_class_list(model: Model, entry: Entry) -> Model:
    names = names_in(entry.value)
    is_whole = entry.says_only(f"{CLASSES}|{NEUTRAL}")
    # Labels with repeats are those of some rows, and a single one is the target's name.
    if len(set(names)) != len(names) or len(names) < 2 or (are_numbers(names) and not is_whole):
        return model
    if len(names) != model.class_count:
        if is_whole and entry.says("class(es)?") and not model.classes:
            refuse(entry.name, f"lists {len(names)} classes, but the model has {model.class_count}")
        return model
    # An estimator knows its own labels, in whatever order a list has them.
    if sorted(names) == sorted(model.classes or ()) or (
        are_numbers(names) and not model.has_numbered_classes
    ):
        return model
    return _with_classes(model, entry, names) if is_whole or not model.class_names else model


def _with_classes(model: Model, entry: Entry, names: Names) -> Model:
    """Numbers are the labels that the data have. Texts name the classes."""
    if are_numbers(names):
        model = model._replace(classes=names)
        if model.has_numbered_classes:
            return model
    elif not model.class_names and are_numbers(model.classes or ()):
        model = model._replace(class_names=names)
    else:
        if names != model.class_names and sorted(names) == sorted(model.class_names or ()):
            refuse(entry.name, f"has the classes in another order than {listing(model.class_names or ())}")
        return model
    return model.noting(class_names=Fact(listing(names), entry.origin))


def with_feature_lists(model: Model, entries: list[Entry], is_final: bool) -> Model:
    """Until the model is behind its transformers, a list of another length may yet be of their columns."""
    entries = [entry for entry in entries if _is_of_features(entry, model)]
    width = model.input_width
    whole = [entry for entry in entries if entry.says_only(f"{FEATURES}|{NEUTRAL}")]
    lists = {entry.name: _feature_names_in(entry, entry in whole) for entry in entries}
    fitting = [entry for entry in entries if len(set(lists[entry.name])) == width]
    # A list of a special kind, such as `numeric_features`, counts only where there is no better one.
    for entry in [entry for entry in fitting if entry in whole] or fitting * (not model.feature_names):
        names, known = lists[entry.name], model.feature_names
        if not known:
            fact = Fact(listing(names, 4), entry.origin)
            model = model._replace(feature_names=names).noting(feature_names=fact)
        elif names != known and set(names) == set(known) and not model.preprocessing:
            refuse(entry.name, f"has the features in another order than {listing(known)}")
    for entry in whole if is_final and not model.feature_names else ():
        if count := len(lists[entry.name]):
            refuse(entry.name, f"lists {count} features, but the model takes {width}")
    return model


def _feature_names_in(entry: Entry, is_whole: bool) -> Names:
    names = names_in(entry.value)
    if (
        is_whole
        and isinstance(entry.value, Record)
        and not names
        and "Range" not in str(entry.value.arguments)
    ):
        refuse(entry.name, f"is a {entry.value.kind}, whose names are not read")
    if not are_numbers(names):
        return names
    is_choice = entry.says("selected|indices|idx|index|mask|order") and names
    if is_choice and names != tuple(map(str, range(len(names)))) and set(names) != {"1"}:
        refuse(entry.name, "picks features by their places, which is not applied")
    return ()
