"""Takes the names of a model's features and classes from lists and encoders that were saved beside it."""

import re

from mlp_eval.errors import listing
from mlp_eval.facts import Fact
from mlp_eval.files.records import Record
from mlp_eval.model import Model
from mlp_eval.weights.loose.naming import words
from mlp_eval.weights.loose.stored_names import Names, names_in
from mlp_eval.weights.loose.topics import Entry, Topic
from mlp_eval.weights.tensors import refuse

FEATURES = "features?|feats?|col(umn)?s|predictors|inputs"
CLASSES = "class(es)?|labels?|categories|targets?|y"
# Words that leave a list the whole one, as `numeric` or `dropped` does not.
NEUTRAL = r"names?|list|order(ed)?|all|model|mlp|train(ing)?|used|final|selected|expected|input|x|in|unique"
NEUTRAL += r"|map(ping)?|dict|to|id|idx|index|indices|mask|\d+"
ENCODER_WORDS = r"le|lb|mlb|lbl|enc|encoder|labelencoder|binarizer|one|hot|ohe|onehot"
LABEL_ENCODERS = ("LabelEncoder", "LabelBinarizer", "MultiLabelBinarizer")
FEATURE_ENCODERS = ("OneHotEncoder", "OrdinalEncoder")  # which serve for labels too


def is_encoder(entry: Entry) -> bool:
    return isinstance(entry.value, Record) and entry.value.kind in (*LABEL_ENCODERS, *FEATURE_ENCODERS)


def with_names(model: Model, entries: list[Entry]) -> Model:
    encoders = list({id(entry.value): entry for entry in entries if is_encoder(entry)}.values())
    lists = [entry for entry in entries if entry.topic != Topic.TRANSFORMER]
    features = [entry for entry in lists if _is_of_features(entry, model)]
    model = _with_feature_lists(model, features)
    for entry in encoders:
        model = _with_encoder(model, entry, is_alone=len(encoders) == 1)
    for entry in lists:
        # A list without a name, as in the tuple (model, names), is told by its length.
        is_named = entry.topic == Topic.NAMES and (entry.says(CLASSES) or not entry.says(FEATURES))
        if is_named or (entry.path[-1].isdecimal() and len(_texts_in(entry)) == model.class_count):
            model = _with_class_list(model, entry)
    return model


def _is_of_features(entry: Entry, model: Model) -> bool:
    if entry.topic == Topic.NAMES:
        return entry.says(FEATURES) and not entry.says(CLASSES)
    names = _texts_in(entry)
    if len(names) != model.graph.input_width or sorted(names) == sorted(model.classes or ()):
        return False
    if len(names) == model.class_count:
        refuse(entry.name, f"lists {listing(names, 4)}, which may be the features or the classes")
    return True


def _texts_in(entry: Entry) -> Names:
    """The members of a list of different texts. Empty for anything else."""
    names = () if isinstance(entry.value, dict) else names_in(entry.value)
    return () if _are_numbers(names) or len(set(names)) != len(names) else names


def _is_for_labels(entry: Entry, kind: str, model: Model) -> bool:
    """`label_encoder` is. `species_encoder` is too, if the features are known and none has that word."""
    if kind in FEATURE_ENCODERS and not entry.says("labels?|targets?|y"):
        return False
    own = {
        word
        for word in words(entry.path[-1])
        if not re.fullmatch(f"{CLASSES}|{ENCODER_WORDS}|\\d+", str(word))
    }
    features = "".join(model.feature_names or ()).lower()
    return not own or bool(features and not any(str(word) in features for word in own))


def _with_encoder(model: Model, entry: Entry, is_alone: bool) -> Model:
    assert isinstance(entry.value, Record)
    state = entry.value.attributes
    columns = state.get("categories_") or [state.get("classes_")]
    names, title = names_in(columns[0]), f"{entry.name} ({entry.value.kind})"
    if columns[0] is None or names == model.classes:  # never fitted, or nothing new
        return model
    if not _is_for_labels(entry, entry.value.kind, model) or not (is_alone or entry.says("targets?|y")):
        refuse(title, "may be the encoder of a feature, which is not applied")
    if len(columns) > 1 or len(names) != model.class_count or not model.has_numbered_classes:
        refuse(title, f"encodes {listing(names, 4)}, which cannot be the model's {model.class_count} classes")
    if entry.value.kind == "MultiLabelBinarizer":
        model = model._replace(task="multi-label").noting(task=Fact("multi-label", f"file: {entry.name}"))
    return _with_classes(model, entry, names)


def _with_class_list(model: Model, entry: Entry) -> Model:
    names = names_in(entry.value)
    is_whole = entry.says_only(f"{CLASSES}|{NEUTRAL}")
    # Labels with repeats are those of some rows, and a single one is the target's name.
    if len(set(names)) != len(names) or len(names) < 2 or (_are_numbers(names) and not is_whole):
        return model
    if len(names) != model.class_count:
        if is_whole and entry.says("class(es)?") and not model.classes:
            refuse(entry.name, f"lists {len(names)} classes, but the model has {model.class_count}")
        return model
    # An estimator knows its own labels, in whatever order a list has them.
    if sorted(names) == sorted(model.classes or ()) or (
        _are_numbers(names) and not model.has_numbered_classes
    ):
        return model
    return _with_classes(model, entry, names) if is_whole or not model.class_names else model


def _with_classes(model: Model, entry: Entry, names: Names) -> Model:
    """Numbers are the labels that the data have. Texts name the classes."""
    if _are_numbers(names):
        model = model._replace(classes=names)
        if model.has_numbered_classes:
            return model
    elif not model.class_names and _are_numbers(model.classes or ()):
        model = model._replace(class_names=names)
    else:
        if names != model.class_names and sorted(names) == sorted(model.class_names or ()):
            refuse(entry.name, f"has the classes in another order than {listing(model.class_names or ())}")
        return model
    return model.noting(class_names=Fact(listing(names), f"file: {entry.name}"))


def _with_feature_lists(model: Model, entries: list[Entry]) -> Model:
    width = model.graph.input_width
    whole = [entry for entry in entries if entry.says_only(f"{FEATURES}|{NEUTRAL}")]
    lists = {entry.name: _feature_names_in(entry, entry in whole) for entry in entries}
    fitting = [entry for entry in entries if len(set(lists[entry.name])) == width]
    # A list of a special kind, such as `numeric_features`, counts only where there is no better one.
    for entry in [entry for entry in fitting if entry in whole] or fitting * (not model.feature_names):
        names, known = lists[entry.name], model.feature_names
        if not known:
            fact = Fact(listing(names, 4), f"file: {entry.name}")
            model = model._replace(feature_names=names).noting(feature_names=fact)
        elif names != known and set(names) == set(known):
            refuse(entry.name, f"has the features in another order than {listing(known)}")
    for entry in whole if not model.feature_names else ():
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
    if not _are_numbers(names):
        return names
    is_choice = entry.says("selected|indices|idx|index|mask|order") and names
    if is_choice and names != tuple(map(str, range(len(names)))) and set(names) != {"1"}:
        refuse(entry.name, "picks features by their places, which is not applied")
    return ()


def _are_numbers(names: Names) -> bool:
    return all(name.lstrip("-").replace(".", "", 1).isdecimal() for name in names)
