"""The wrappers that give a classifier of two classes a threshold."""

import math

from mlp_eval.errors import Question
from mlp_eval.facts import Fact
from mlp_eval.files.records import Record
from mlp_eval.model import Model
from mlp_eval.weights.builder import validated
from mlp_eval.weights.scikit.predictors import logit_factor
from mlp_eval.weights.scikit.values import fitted, refuse_attribute, setting
from mlp_eval.weights.tensors import label_text, refuse

# The metrics whose pos_label is 1 unless stated.
FOR_CLASS_ONE = (
    *("f1_score", "fbeta_score", "precision_score", "recall_score", "jaccard_score"),
    "average_precision_score",
)
ROUNDING = 1e-9  # in a logit: more than a forward pass in float64 differs by from one program to another


def with_threshold(model: Model, wrapper: Record, classifier: Record) -> Model:
    if model.task or not model.classes or len(model.classes) != 2:
        refuse(f"The {wrapper.kind}", "does not hold a classifier of two classes")
    threshold = _as_probability(wrapper, classifier)
    positive, scorer = _positive_label(wrapper)
    if scorer:
        hint = f"the {wrapper.kind} has {threshold!r}, for the class that {scorer} takes as positive"
        about = "above which probability the second class is predicted"
        return model.asking(Question("threshold", about, "a number in 0..1", hint))
    names = [_as_number(name) for name in model.class_names or model.classes]
    if positive is not None and _as_number(label_text(positive)) not in names:
        refuse_attribute(wrapper, "pos_label", f"is {positive}, which is none of its classes")
    threshold = _just_below(threshold)
    if positive is not None and _as_number(label_text(positive)) == names[0]:
        threshold = round(1 - threshold, 6) if threshold == round(threshold, 6) else 1 - threshold
    model = model._replace(threshold=threshold).answered("threshold")
    return validated(model.noting(threshold=Fact(f"{threshold:g}", f"file: {wrapper.kind}")))


def _as_number(label: str) -> str:
    return {"False": "0", "True": "1"}.get(label, label)


def _as_probability(wrapper: Record, classifier: Record) -> float:
    is_fixed = wrapper.kind == "FixedThresholdClassifier"
    if (stated := fitted(wrapper, "threshold" if is_fixed else "best_threshold_")) == "auto":
        return 0.5
    method = setting(wrapper, "response_method", ("auto", "predict_proba", "decision_function"))
    if method != "decision_function":
        return float(stated)
    return (1 + math.tanh(stated * logit_factor(classifier) / 2)) / 2


def _positive_label(wrapper: Record) -> tuple[object, str]:
    """The label, or None for the second class; and the name of an author's function, if that decides it."""
    if wrapper.kind == "FixedThresholdClassifier":
        return wrapper.attributes["pos_label"], ""
    scorer = fitted(wrapper, "_curve_scorer").attributes
    metric = scorer["_score_func"]
    if "pos_label" in scorer["_kwargs"]:
        return scorer["_kwargs"]["pos_label"], ""
    if not metric.name.startswith("sklearn."):
        return None, metric.name
    return 1 if metric.kind in FOR_CLASS_ONE else None, ""


def _just_below(threshold: float) -> float:
    """scikit-learn predicts a class at the threshold too, and we only above it.

    That matters where the threshold was taken from a row's own score, and at 0.5 and 1, which scores hit.
    """
    if not 0 < threshold <= 1 or (threshold == round(threshold, 6) and threshold not in (0.5, 1)):
        return threshold
    return min(threshold - ROUNDING * threshold * (1 - threshold), math.nextafter(threshold, 0))
