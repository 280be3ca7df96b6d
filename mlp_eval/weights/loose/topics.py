"""Sorts what lies beside a model by what it is about, as its name or its class tells."""

import re
from collections.abc import Iterable

import numpy as np

from mlp_eval.files.records import Record
from mlp_eval.weights.loose.entries import Entry, Topic, says, says_only
from mlp_eval.weights.loose.naming import PARAMETER_NAME, is_left_over, role_of
from mlp_eval.weights.loose.spellings import activation_name
from mlp_eval.weights.loose.walk import MAPPINGS, Path, Tree, children, is_inside, is_mapping, name_of
from mlp_eval.weights.objects import is_estimator, is_framework_object, is_model, is_module, step_ids

# Each pattern stands for whole words of a name, so `acc` is in `val_acc` and `valAcc`, but not in `accept`.
RESULTS = (
    r"metrics?|results?|reports?|scores?|acc|accuracy|accuracies|auc|f_1|precision|recall|confusion|cm|curves?"
    r"|roc|[ft]pr|errors?|ece|brier|loss(es)?|costs?|importances?|ranking|shap|explainer|cv|counts?|hist"
    r"|predictions?|preds?|performance|evaluation|initializer|regularizer|grid|search|trials?|examples?"
    r"|growth_tracker|rewards?"
)
NOTES = r"notes?|name|version|date|time(stamp)?|author|description|seed|train(ing)?|test|val|valid(ation)?"
THRESHOLDS = r"thresholds?|thresh|thr|cut_?off|umbral|limiar|seuil"
CALIBRATIONS = r"temp(erature)?|calibrators?|calibration|platt|isotonic"
CALIBRATIONS += r"|(logits?|class)_(bias|offset|adjustment)\w*|logits?_scale"
BY_FEATURE = r"features?|col(umn)?s?|inputs?|defaults?|ranges?|bounds|units|fill|values"
CALIBRATORS = r"Isotonic|_SigmoidCalibration|Temp(erature)?Scal|Platt|\w*Calibrator"
STATISTICS = r"(mean|std|stdd?ev|mu|sigma|var|variance|min|max|median|center|centre|stat|shift|scale|iqr)s?"
OF_THE_INPUTS = r"x|inputs?|features?|feats?|data|train(ing)?|pixels?|img|images?|cols?|val(ue)?s?|norm"
SCALINGS = r"scal(ers?|ing|ed)|(normali|standardi)[sz]\w+|preprocess\w*|transforms?|log_?1_p|pca|z_?scores?"
ACTIVATIONS = r"activations?|act|actfn|nonlin(earity)?"
NAME_LISTS = r"features?|feats?|col(umn)?s|predictors|class(es)?|labels?|categories|target_names"
TRANSFORMERS = r"(?i)encoder|vectori[sz]er|tokeni[sz]er|imputer|selector"
FOR_GAPS = r"fill(s|na|ers?)?|imput\w+|missing|nans?|medians|modes"


def entries_beside(tree: Tree, scope: Path, parameters: Iterable[Path]) -> list[Entry]:
    """Each node that is no part of the model. A container of unknown use is judged by its contents."""
    holders = {path[:length] for path in parameters for length in range(len(path) + 1)}
    own_steps = step_ids(tree[scope]) if scope in tree else ()
    entries, settled = [], set()
    by_column: dict[Path, bool] = {}
    for path, node in tree.items():
        parent = path[:-1]
        is_in_a_layer = parent in holders and len(parent) > len(scope)
        if path in holders:
            continue
        is_settled = parent in settled or is_in_a_layer or _is_parameter(path, node, scope)
        if id(node) in own_steps or (is_settled and not _is_fitted_estimator(node)):
            settled.add(path)
            continue
        value = plain(node)
        topic = _topic(path, value, tree[parent])
        if topic == Topic.THRESHOLD and isinstance(value, dict):  # the tree lacks those of other models
            value = {key: each for key, each in value.items() if (*path, str(key)) in tree}
        if topic == Topic.TRANSFORMER and parent not in by_column:
            by_column[parent] = _is_by_column(tree[parent])
        is_keyed = by_column.get(parent, False)
        entries.append(Entry(path, value, topic, is_framework_object(tree[parent]), is_keyed))
        if topic != Topic.UNKNOWN and not (topic == Topic.SCALING and _is_section(path, node)):
            settled.add(path)
    return entries


def plain(node: object) -> object:
    """An npz, or a state_dict, holds even a single number as an array."""
    return node.item() if isinstance(node, np.ndarray) and node.size == 1 else node


def is_calibration(path: Path, node: object) -> bool:
    """What changes the model's probabilities after the fact."""
    if isinstance(node, Record) and re.match(CALIBRATORS, node.kind):
        return True
    # A column may be called temperature.
    if says(path[:-1], f"{BY_FEATURE}|{MAPPINGS}"):
        return False
    if isinstance(node, Record) and node.name.startswith("sklearn.preprocessing."):
        return False
    is_named_so = says(path, CALIBRATIONS) and not says(path, r"distill\w*|kd|model|dir|path|file|folder")
    return is_named_so or (path[-1:] == ("T",) and isinstance(node, float))


def _is_by_column(node: object) -> bool:
    """Whether it is a dict of nothing but transformers or mappings."""
    values = node.values() if isinstance(node, dict) else [None]
    return all(is_mapping(each) or (is_framework_object(each) and not is_model(each)) for each in values)


def _is_fitted_estimator(node: object) -> bool:
    """Such an object counts wherever it lies, even among results."""
    return is_framework_object(node) and bool({"n_features_in_", "classes_"} & set(node.attributes))


def _is_parameter(path: Path, node: object, scope: Path) -> bool:
    """Whether it is named as one. What cannot be read as one is then for the reader to refuse."""
    if not is_inside(path, scope) or is_framework_object(node):
        return False
    if isinstance(node, np.ndarray):
        return "." in path[-1] or bool(role_of(name_of(path[len(scope) :])))
    return bool(re.fullmatch(PARAMETER_NAME, name_of(path[len(scope) :])))


def _is_section(path: Path, node: object) -> bool:
    """A dict or an object such as `preprocessing` may hold anything, but one such as `means` may not."""
    return isinstance(node, (dict, list, Record)) and not says(path, STATISTICS)


def _topic(path: Path, value: object, parent: object) -> Topic:
    if is_framework_object(value) and (topic := _topic_of_object(path, value)):
        return topic
    if value is None or value is False or (isinstance(value, (str, list, dict)) and not value):
        return Topic.IDLE
    if isinstance(value, dict) and "_growth_tracker" in value:  # the `scaler` of mixed-precision training
        return Topic.IDLE
    if says(path[:-1], MAPPINGS) and _is_numbering(value) and not says(path, NAME_LISTS):
        return Topic.TRANSFORMER
    if says(path, THRESHOLDS):
        is_of_a_curve = isinstance(parent, dict) and {"tpr", "precisions"} & set(parent)
        is_result = says(path, rf"at|({THRESHOLDS})_({RESULTS})(?<!f_1)")
        return Topic.IDLE if is_of_a_curve or is_result else Topic.THRESHOLD
    if says(path, RESULTS) and not says(path, "z_scores?"):
        return Topic.IDLE
    if _is_data(path, value):
        return Topic.IDLE
    if is_calibration(path, value):
        return Topic.CALIBRATION
    if isinstance(value, Record) and (re.search(TRANSFORMERS, value.kind) and not is_module(value)):
        return Topic.TRANSFORMER
    if says(path, FOR_GAPS) and not says(path, f"{SCALINGS}|norm|{ACTIVATIONS}"):
        return Topic.IDLE  # a gap that nothing fills is an error
    if _is_scaling(path, value):
        return Topic.SCALING
    has_fractions = isinstance(value, np.ndarray) and value.dtype.kind == "f" and (value % 1).any()
    if (
        (says(path, ACTIVATIONS) and not has_fractions)
        or path[-1] == "_metadata"
        or _is_activation(path, value)
    ):
        return Topic.ACTIVATION
    if says(path, r"multi_?label|task|problem(_type)?"):
        return Topic.TASK
    if says(path, NAME_LISTS) and not (
        has_fractions or isinstance(value, (str, int, float)) or _is_group(value)
    ):
        return Topic.NAMES
    is_note = says(path, NOTES) or is_left_over(path[-1])
    return Topic.IDLE if is_note and not _is_group(value) and not _is_text(value) else Topic.UNKNOWN


def _is_numbering(value: object) -> bool:
    """A mapping to 0, 1, 2, ... A table shows by its values whether it has been through one."""
    return isinstance(value, dict) and is_mapping(value) and sorted(value.values()) == list(range(len(value)))


def _topic_of_object(path: Path, value: Record) -> Topic | None:
    if is_calibration(path, value):
        return Topic.CALIBRATION
    if is_model(value) or value.name.startswith(("sklearn.model_selection.", "sklearn.metrics.")):
        return Topic.IDLE  # the model under a second name, or what served to train it
    if value.name.startswith("imblearn.") and value.kind != "Pipeline":
        return Topic.IDLE
    return Topic.TRANSFORMER if is_estimator(value) else None


def _is_data(path: Path, value: object) -> bool:
    """Rows that were kept with the model, such as `X_test_scaled`."""
    if says(path, STATISTICS):
        return False
    is_table = isinstance(value, np.ndarray) and value.ndim > 1 and says(path, "x|data|background|samples?")
    return is_table or (isinstance(value, Record) and value.kind == "DataFrame" and not says(path, SCALINGS))


def _is_group(value: object) -> bool:
    """A container of other things than plain values."""
    return any(not isinstance(each, (str, bytes, int, float)) for _, each in children(value))


def _is_text(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _is_scaling(path: Path, value: object) -> bool:
    if isinstance(value, Record) and re.search(r"(?i)scaler|normali[sz]e|preprocess", value.kind):
        return value.kind != "GradScaler"
    if says(path, SCALINGS):
        return True
    if not says(path, STATISTICS) or says(path, r"\d+"):  # mean1 is a layer's
        return False
    # Many a single number is a setting, such as max_epochs.
    is_single = isinstance(value, (str, int, float))
    return not is_single or says_only(path, f"{STATISTICS}|{OF_THE_INPUTS}|y|targets?")


def _is_activation(path: Path, value: object) -> bool:
    """An object or a function that is one, or its name alone in a tuple."""
    is_candidate = isinstance(value, Record) or path[-1].isdecimal()
    return is_candidate and activation_name(value) not in (None, "identity")
