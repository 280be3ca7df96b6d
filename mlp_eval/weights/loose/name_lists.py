"""Takes the names of a model's features and classes from lists that were saved beside it."""

from mlp_eval.errors import listing
from mlp_eval.facts import Fact
from mlp_eval.files.records import Record
from mlp_eval.model import Model
from mlp_eval.weights.loose.entries import Entry, Topic
from mlp_eval.weights.loose.stored_names import Names, are_numbers, names_in, texts_in
from mlp_eval.weights.tensors import refuse

FEATURES = "features?|feats?|col(umn)?s|predictors|inputs"
CLASSES = "class(es)?|labels?|categories|targets?|y"
# Words that leave a list the whole one, as `numeric` or `dropped` does not.
NEUTRAL = r"names?|list|order(ed)?|all|model|mlp|train(ing)?|used|final|selected|expected|input|x|in|unique"
NEUTRAL += r"|map(ping)?|dict|to|id|idx|index|indices|mask|\d+"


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
    return with_classes(model, entry, names) if is_whole or not model.class_names else model


def with_classes(model: Model, entry: Entry, names: Names) -> Model:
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
