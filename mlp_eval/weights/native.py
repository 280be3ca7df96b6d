"""mlp-eval's own JSON: w1, b1, w2, ... and, under `mlp_eval`, the facts."""

from typing import Any

import numpy as np

from mlp_eval.activations import Activation, Array
from mlp_eval.errors import FileError, UsageError, listing
from mlp_eval.model import Fact
from mlp_eval.scaling import Scaling
from mlp_eval.weights.network import Network, checked

FORMAT = 1
FACTS_KEY = "mlp_eval"
NAME_LISTS = ("classes", "class_names", "feature_names")


def read(document: dict[str, Any]) -> Network:
    facts = document[FACTS_KEY]
    if facts["format"] != FORMAT:
        raise FileError(f"its format is {facts['format']!r}, not {FORMAT}. It may need a newer mlp-eval.")
    network = Network()
    unread = set(document) - {FACTS_KEY}
    for number, name in enumerate(facts["activations"], 1):
        weights, bias = f"w{number}", f"b{number}"
        network.add_dense(weights, _array(document, weights), _array(document, bias), bias)
        try:
            network.add_activation(weights, Activation.parse(name))
        except UsageError as error:
            raise FileError(str(error)) from None
        unread -= {weights, bias}
    if unread:
        raise FileError(f"{FACTS_KEY}.activations has no entry for {listing(sorted(unread))}.")
    for key, allowed in ("output", ("softmax", "sigmoid")), ("prepare", ("digit", "resize")):
        if facts.get(key) not in (None, *allowed):
            raise FileError(f"{FACTS_KEY}.{key} must be {' or '.join(allowed)}.")
        setattr(network, key, facts.get(key))
    network.scale, network.scaler = (_read_scaling(facts.get(key)) for key in ("scale", "scaler"))
    for key in NAME_LISTS:
        setattr(network, key, tuple(map(str, facts.get(key) or ())) or None)
    network.input_shape = tuple(abs(int(size)) for size in facts.get("input_shape") or ()) or None
    network.scale_hint = facts.get("scale_hint")
    if "batchnorm" in facts:
        network.facts["batchnorm"] = Fact(str(facts["batchnorm"]), "file")
    return network


def _array(document: dict[str, Any], key: str) -> Array:
    try:
        return np.array(document[key], float)
    except (KeyError, ValueError, TypeError):
        raise FileError(f"{key} is missing, or is not an array of numbers with rows of one length.") from None


def _read_scaling(stored: dict[str, Any] | None) -> Scaling | None:
    if stored is None:
        return None
    shift, divisor = (
        checked(f"The scaling's {key}", _array(stored, key).ravel()) for key in ("shift", "divisor")
    )
    if not divisor.all() or stored["pixel_range"] not in (None, 1, 255):
        raise FileError("its scaling divides by zero, or has a pixel_range other than 1 or 255.")
    columns = tuple(map(str, stored.get("columns") or ())) or None
    return Scaling(str(stored["name"]) or "unnamed", shift, divisor, stored["pixel_range"], columns)
