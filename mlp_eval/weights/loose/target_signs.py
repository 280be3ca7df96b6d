"""Asks how a target was scaled, where entries beside the model show that it was but not how."""

import re

from mlp_eval.errors import listing
from mlp_eval.files.records import Record
from mlp_eval.model import Model
from mlp_eval.scaling import target_question
from mlp_eval.weights.loose.entries import Entry, Topic, says

OF_THE_TARGET = "y|targets?|outputs?|labels?"
LOGARITHMS = r"log|log_?1_?p|log_?10|ln|expm_?1"
OF_A_SETTING = r"use[ds]?|is|was|appl(y|ied)|transform(ed|ation)?|scale[d]?|space"


def with_target_signs(model: Model, signs: list[Entry], entries: list[Entry]) -> tuple[Model, list[Entry]]:
    """The model, and those of the signs of scaling that are left for its inputs."""
    if model.output == "softmax" or model.classes:
        return model, signs
    statistics = [entry for entry in signs if _is_about_target(entry)]
    if not model.task and all(entry.says("means?") for entry in statistics):
        statistics = []  # a mean alone may be the share of a class
    others = [entry for entry in signs if not any(entry is each for each in statistics)]
    if "preprocess_target" in model.facts:  # its scaler has the same statistics
        statistics = []
    if found := statistics + [entry for entry in entries if _is_sign_of_logarithm(entry)]:
        names = listing(list(dict.fromkeys(entry.name for entry in found)), 3)
        hint = f"the file keeps {names} beside the model"
        model = model._replace(has_target_units=False).asking(target_question(hint))
    return model, others


def _is_about_target(entry: Entry) -> bool:
    """As `y_mean` is, and `mean` in `target_stats`."""
    return (entry.says(OF_THE_TARGET) or says(entry.path[:-1], "y|targets?")) and not entry.says("x")


def _is_sign_of_logarithm(entry: Entry) -> bool:
    value = entry.value
    if entry.topic == Topic.TRANSFORMER:
        return False
    if isinstance(value, int) and value == 1:
        is_a_setting = entry.says_only(f"{LOGARITHMS}|{OF_A_SETTING}") and entry.says(OF_A_SETTING)
        return entry.says(LOGARITHMS) and (_is_about_target(entry) or is_a_setting)
    name = value.kind if isinstance(value, Record) else value
    if not isinstance(name, str) or not _is_about_target(entry) or re.search(r"(?i)softmax|sigmoid", name):
        return False
    return says((name,), LOGARITHMS) and not entry.says("dir|path|file|folder")
