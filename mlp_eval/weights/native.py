"""Reads mlp-eval's own JSON. Format 1 holds a chain as w1, b1, w2, ...; format 2 holds a graph's steps."""

import math
from contextlib import suppress
from typing import Any

from mlp_eval.errors import FileError, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.graph.activations import Activation
from mlp_eval.model import FILL_STATISTICS, Model
from mlp_eval.scaling import UNIT_LENGTHS, Scaling, parse_scale, scale_question, target_question
from mlp_eval.weights.builder import Builder
from mlp_eval.weights.choices import activation_question
from mlp_eval.weights.known import BOOK, recognise
from mlp_eval.weights.tensors import checked, expect_only, json_array

CHAIN_FORMAT, GRAPH_FORMAT = 1, 2
FACTS_KEY = "mlp_eval"
NAME_LISTS = ("classes", "class_names", "feature_names")
CHOICES = {
    "output": ("softmax", "sigmoid"),
    "prepare": ("digit", "resize"),
    "structure": ("chain",),
    "task": ("multi-label", "regression", "least-squares"),
}
FACTS = {"format", "scale", "scale_hint", "input_shape", "batchnorm", "threshold", *NAME_LISTS, *CHOICES}

GRAPH_FACTS = {
    "lone_encoders",
    "fill",
    "fill_by_column",
    "fill_values",
    "label_names",
    "has_target_units",
    "takes_raw_columns",
    "target_hint",
    "needs_header",
    "input_width",
    "unit_length",
}


def read(document: dict[str, Any]) -> Model:
    facts = document[FACTS_KEY]
    fields: dict[str, Any] = {}
    if facts["format"] == CHAIN_FORMAT:
        expect_only(facts, {*FACTS, "activations", "scaler"}, FACTS_KEY)
        builder = _read_chain(document, facts)
    elif facts["format"] == GRAPH_FORMAT:
        builder, fields = _read_graph(document, facts)
    else:
        raise FileError(f"its format is {facts['format']!r}, not 1 or 2. It may need a newer mlp-eval.")
    for key, allowed in CHOICES.items():
        if facts.get(key) not in (None, *allowed):
            raise FileError(f"{FACTS_KEY}.{key} must be {' or '.join(allowed)}.")
    model = builder.finish(
        int(facts.get("input_width", 0)),
        **fields,
        **{key: facts.get(key) for key in ("output", "prepare", "task", "threshold")},
        **{key: tuple(map(str, facts.get(key) or ())) or None for key in NAME_LISTS},
        scaling=_stated_scaling(facts),
        input_shape=tuple(abs(int(size)) for size in facts.get("input_shape") or ()) or None,
        options_overrule=True,
    )
    model = model._replace(is_chain_on_trust=model.graph.is_chain and "structure" not in facts)
    if facts.get("scale_hint") and not model.scaling:
        model = model.asking(scale_question(str(facts["scale_hint"])))
    if model.fill_text:
        model = model.noting(fill=Fact(model.fill_text, "file"))
    return model.noting(batchnorm=Fact(str(facts["batchnorm"]), "file")) if "batchnorm" in facts else model


def read_known(document: dict[str, Any]) -> Model | None:
    """A known model is written without its facts, and is told by its values."""
    numbers = range(1, len(BOOK.sizes))
    if list(document) != [f"{role}{number}" for number in numbers for role in "wb"]:
        return None
    if not isinstance(document["b1"], list) or len(document["b1"]) != BOOK.sizes[1]:
        return None
    with suppress(FileError):  # another's arrays under the same names, which may lie the other way round
        model = _read_chain(document, {"activations": ["identity"] * len(numbers)}).finish(
            is_chain_on_trust=True, options_overrule=True
        )
        if recognise(model):
            return model.asking(activation_question())
    return None


def _read_chain(document: dict[str, Any], facts: dict[str, Any]) -> Builder:
    builder = Builder()
    if scaler := _read_scaling(facts.get("scaler")):
        builder.add_scaler(scaler.name, scaler.shift, scaler.divisor)
    unread = set(document) - {FACTS_KEY}
    for number, name in enumerate(facts["activations"], 1):
        weights, bias = f"w{number}", f"b{number}"
        builder.add_dense(weights, json_array(document, weights), json_array(document, bias), bias)
        try:
            builder.add_activation(weights, Activation.parse(name))
        except UsageError as error:
            raise FileError(str(error)) from None
        unread -= {weights, bias}
    if unread:
        raise FileError(f"{FACTS_KEY}.activations has no entry for {listing(sorted(unread))}.")
    return builder


def _read_graph(document: dict[str, Any], facts: dict[str, Any]) -> tuple[Builder, dict[str, Any]]:
    """The network's steps, and the fields of `Model` that only format 2 has."""
    from mlp_eval.weights import stored_graphs

    expect_only(facts, FACTS | GRAPH_FACTS, FACTS_KEY)
    expect_only(document, {FACTS_KEY, "preprocessing", "steps"}, "it")
    fill, before = facts.get("fill"), document.get("preprocessing")
    if fill not in (None, *FILL_STATISTICS) and not math.isfinite(float(fill)):
        raise FileError(f"{FACTS_KEY}.fill must be {', '.join(FILL_STATISTICS)} or a number.")
    return stored_graphs.read_network(document["steps"]), {
        "preprocessing": stored_graphs.read_preprocessing(before) if before is not None else None,
        "lone_encoders": stored_graphs.read_encoders(facts.get("lone_encoders", [])),
        "fill": fill and str(fill),
        "fill_by_column": {name: str(value) for name, value in facts.get("fill_by_column", {}).items()},
        "fill_values": {name: float(value) for name, value in facts.get("fill_values", {}).items()},
        "target_doubt": target_question(str(facts["target_hint"])) if "target_hint" in facts else None,
        "label_names": tuple(map(str, facts.get("label_names", ()))),
        **{key: bool(facts.get(key)) for key in ("has_target_units", "takes_raw_columns", "needs_header")},
    }


def _stated_scaling(facts: dict[str, Any]) -> Scaling | None:
    if "unit_length" not in facts:
        return _read_scaling(facts.get("scale"))
    if facts["unit_length"] not in UNIT_LENGTHS or facts.get("scale"):
        raise FileError(
            f"{FACTS_KEY}.unit_length must be {' or '.join(UNIT_LENGTHS)}, with no scale beside it."
        )
    return parse_scale(facts["unit_length"])


def _read_scaling(stored: dict[str, Any] | None) -> Scaling | None:
    if stored is None:
        return None
    expect_only(stored, set(Scaling._fields) - {"unit_length"}, "its scaling")
    shift, divisor = (
        checked(f"The scaling's {key}", json_array(stored, key).ravel()) for key in ("shift", "divisor")
    )
    if not divisor.all() or stored["pixel_range"] not in (None, 1, 255):
        raise FileError("its scaling divides by zero, or has a pixel_range other than 1 or 255.")
    columns = tuple(map(str, stored.get("columns") or ())) or None
    return Scaling(str(stored["name"]) or "unnamed", shift, divisor, stored["pixel_range"], columns)
