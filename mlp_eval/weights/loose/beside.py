"""Whatever lies beside a model in its file is used, is known to be idle, or stops the run by name."""

import re

import numpy as np

from mlp_eval.errors import Question, listing
from mlp_eval.facts import Fact
from mlp_eval.model import Model
from mlp_eval.scaling import scale_question
from mlp_eval.weights.amounts import as_regressor
from mlp_eval.weights.builder import validated
from mlp_eval.weights.loose.activations import with_named_activations
from mlp_eval.weights.loose.entries import Entry, Topic
from mlp_eval.weights.loose.name_lists import with_names
from mlp_eval.weights.loose.naming import role_of
from mlp_eval.weights.loose.target_signs import with_target_signs
from mlp_eval.weights.loose.topics import STATISTICS, THRESHOLDS, plain
from mlp_eval.weights.loose.walk import children
from mlp_eval.weights.tensors import refuse

OF_THE_DECISION = (
    r"best|opt(imal|imum|imized)?|tuned|chosen|selected|final|default|recommended|operating|decision|model|mlp"
    r"|nn|class(ification)?|binary|pred(iction)?|prob(a|ability)?|score|f_\d|youden|val(ue|idation)?|\d+"
)
OF_SOMETHING_ELSE = (
    r"confidence|conf|variance|var|corr(elation)?|vif|skew|outliers?|missing|early|stop(ping)?|convergence"
    r"|grad(ient)?|clip|loss|prun(e|ing)|accuracy|acc|error|freq(uency)?|mode|method|strategy|metric"
)


def with_entries(model: Model, entries: list[Entry]) -> Model:
    def about(*topics: Topic) -> list[Entry]:
        return [entry for entry in entries if entry.topic in topics]

    for entry in about(Topic.CALIBRATION):
        if not _is_neutral(entry.value, 1):
            refuse(entry.name, "may change the probabilities, in a way that the file does not spell out")
    for entry in about(Topic.UNKNOWN):
        if entry.is_on_estimator and not isinstance(entry.value, str):
            refuse(f"The estimator's attribute {entry.name}", "is not understood")
    for entry in about(Topic.TASK):
        model = _with_task(model, entry)
    lists, unapplied = about(Topic.NAMES, Topic.UNKNOWN), list[Entry]()
    if transformers := about(Topic.TRANSFORMER):
        from mlp_eval.weights.loose.preparation import prepared

        model, unapplied = prepared(model, transformers, lists)
    model = with_names(_with_signs(model, entries, unapplied), lists)
    model = with_named_activations(model, about(Topic.ACTIVATION))
    return validated(_with_threshold(model, about(Topic.THRESHOLD)))


def _is_neutral(value: object, number: float) -> bool:
    """Whether it is switched off, or is a number that changes nothing."""
    if isinstance(value, str):
        return value.lower() in ("none", "no", "false", "off", "raw")
    return isinstance(value, (int, float)) and value is not True and value == number


def _with_signs(model: Model, entries: list[Entry], unapplied: list[Entry]) -> Model:
    """A scikit-learn scaler says all. Bare statistics do not say how they were used."""
    width = model.graph.input_width
    signs = [entry for entry in entries if _is_sign_of_scaling(entry, width)]
    for entry in signs:
        if isinstance(entry.value, np.ndarray) and entry.value.size in set(model.sizes[1:-1]) - {width}:
            refuse(entry.name, "has a number for each hidden unit, and is not understood")
    model, signs = with_target_signs(model, signs, entries)
    if model.scales_itself:  # which explains a setting such as `normalize: True`, and the scaler's section
        signs = [entry for entry in signs if entry.says(STATISTICS) or isinstance(entry.value, np.ndarray)]
    sections = {entry.path[:at] for entry in entries if entry.topic == Topic.TRANSFORMER for at in (1, 2)}
    if unexplained := unapplied + [entry for entry in signs if entry.path not in sections]:
        names = listing([entry.name for entry in unexplained], 3)
        return model.asking(scale_question(f"the file keeps {names} beside the model"))
    return model


def _is_sign_of_scaling(entry: Entry, width: int) -> bool:
    if entry.topic not in (Topic.SCALING, Topic.UNKNOWN):
        return False
    if entry.topic == Topic.SCALING:
        return not _is_neutral(entry.value, 0 if entry.says("means?|mu|min|shift") else 1)
    # So is an array of unknown use with a number for each input, unless it is another model's layer.
    values = entry.value
    if not isinstance(values, np.ndarray) or (values.ndim > 1 and role_of(entry.name)):
        return False
    return values.dtype.kind == "f" and width in values.shape and bool((values % 1).any())


def _with_task(model: Model, entry: Entry) -> Model:
    text = entry.value.lower() if isinstance(entry.value, str) else ""
    if re.fullmatch(r"\w*(?<!logistic_)regression", text):
        if model.output == "softmax" or model.classes:
            refuse(entry.name, "says that the model predicts amounts, but it records classes")
        return model if model.task == "regression" else as_regressor(model, entry.name)
    is_flag = entry.says("multi_?label") and isinstance(entry.value, int) and entry.value
    if not (is_flag or re.match(r"multi.?label", text)):
        return model
    if model.output == "softmax":
        refuse(entry.name, "marks the model as multi-label, but it ends in a softmax")
    return model._replace(task="multi-label").noting(task=Fact("multi-label", entry.origin))


def _with_threshold(model: Model, entries: list[Entry]) -> Model:
    found = {} if model.threshold is None else {model.threshold: "the model"}
    is_clear = True
    for entry in entries:
        for value in _thresholds(entry):
            found.setdefault(value, entry.name)
            is_clear &= entry.says_only(f"{THRESHOLDS}|{OF_THE_DECISION}")
    if len(found) > 1 or not is_clear:
        shown = listing([f"{value:g} in {name}" for value, name in found.items()], 4)
        about = "above which probability a class is predicted"
        return model.asking(Question("threshold", about, "a number in 0..1", f"the file has {shown}"))
    if not found or model.threshold is not None:
        return model
    value, name = found.popitem()
    return model._replace(threshold=value).noting(threshold=Fact(f"{value:g}", f"file: {name}"))


def _thresholds(entry: Entry) -> list[float]:
    """Those that may be the one that decides between the classes."""
    is_anothers = isinstance(entry.value, dict) and not entry.value
    if is_anothers or (entry.says(OF_SOMETHING_ELSE) and not entry.says("best|optimal")):
        return []
    values = _numbers_in(entry)
    if entry.says_only(f"{THRESHOLDS}|{OF_THE_DECISION}"):
        return [value for value in values if value]  # 0 is a threshold for logits, and the usual one
    if len(values) > 1:  # older textbooks call the biases thresholds
        refuse(entry.name, "holds thresholds, but perhaps not those that decide between the classes")
    return [value for value in values if 0 < value < 1 and value != 0.5]


def _numbers_in(entry: Entry) -> list[float]:
    """A number, or one for each class or purpose."""
    value = entry.value
    if isinstance(value, (str, bool)):  # mostly the name of a method for finding one
        return [float(value)] if re.fullmatch(r"0?\.\d+", str(value)) else []
    is_numbers = isinstance(value, np.ndarray) and value.dtype.kind in "fiu"
    members = (
        np.ravel(np.asarray(value)).tolist() if is_numbers else [plain(each) for _, each in children(value)]
    )
    numbers = [each for each in members or [value] if isinstance(each, (int, float))]
    if not numbers:
        refuse(entry.name, "is not understood as a threshold")
    # A tensor keeps 0.3 as 0.300000012.
    return [float(str(np.float32(each))) if each == float(np.float32(each)) else each for each in numbers]
