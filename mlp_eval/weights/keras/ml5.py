"""ml5.js saves a TensorFlow.js model with a third file, which holds the columns' ranges and the classes."""

import json
import os
import re
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.files.content import read_whole
from mlp_eval.files.faults import reading
from mlp_eval.model import Model
from mlp_eval.weights.amounts import as_regressor
from mlp_eval.weights.builder import Builder, validated
from mlp_eval.weights.tensors import refuse


def with_metadata(model: Model, model_path: str) -> Model:
    """ml5.js cannot load the model without that file either, so it is as much a part of it as a shard."""
    path = f"{os.path.splitext(model_path)[0]}_meta.json"
    if not os.path.isfile(path):
        return model
    with reading(path):
        stored = json.loads(read_whole(path))
        # Up to ml5.js 0.4, the ranges stand apart from the rest.
        meta = {**stored.get("data", {}), **stored.get("meta", stored)} if isinstance(stored, dict) else {}
        if not meta.keys() >= {"inputUnits", "outputUnits", "inputs", "outputs"}:
            return model
        name = os.path.basename(path)
        return validated(_with_outputs(_with_inputs(model, meta, name), meta, name))


def _with_inputs(model: Model, meta: dict[str, Any], name: str) -> Model:
    _expect_numbers(meta["inputs"], model.input_width, "input")
    if not all(re.fullmatch(r"(input)?\d+", column) for column in meta["inputs"]):
        model = model._replace(feature_names=tuple(meta["inputs"]))
    if not meta.get("isNormalized"):
        return model
    builder = Builder()
    builder.add_scaler(name, *_lows_and_spans(meta, "input"))
    return model._replace(graph=builder.ahead_of(model.graph))


def _with_outputs(model: Model, meta: dict[str, Any], name: str) -> Model:
    first, *others = meta["outputs"].values()
    if (legend := first.get("legend")) and not others:
        classes = tuple(sorted(legend, key=lambda label: np.argmax(legend[label])))
        return model._replace(classes=classes)
    _expect_numbers(meta["outputs"], model.output_width, "output")
    if model.output == "softmax":
        raise FileError("it names no classes for the model's softmax.")
    model = model if model.task == "regression" else as_regressor(model, name)
    if not meta.get("isNormalized"):
        return model
    lows, spans = _lows_and_spans(meta, "output")
    graph = model.graph.followed_by("affine", name, factor=spans, offset=lows)
    return model._replace(graph=graph, has_target_units=True)


def _expect_numbers(columns: dict[str, Any], count: int, side: str) -> None:
    for column, entry in columns.items():
        if entry["dtype"] != "number":
            refuse(f"The {side} {column}", f"is of the type {entry['dtype']}, which is not read from ml5.js")
    if len(columns) != count:
        raise FileError(f"it describes {len(columns)} {side}s, but the model has {count}.")


def _lows_and_spans(meta: dict[str, Any], side: str) -> tuple[Array, Array]:
    columns = meta[f"{side}s"]
    lows, highs = (
        np.array(
            meta.get(f"{side}{end}", [each.get(end.lower()) for each in columns.values()]), float
        ).ravel()
        for end in ("Min", "Max")
    )
    if not (highs > lows).all():
        raise FileError(f"it has an {side} with no range, by which ml5.js would divide.")
    return lows, highs - lows
