"""TensorFlow.js: a JSON file that lists the tensors, and the binary shards beside it that hold them."""

import math
import os
import re
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError, listing
from mlp_eval.files import limits
from mlp_eval.files.content import IMPOSTORS, signature_of
from mlp_eval.model import Model
from mlp_eval.weights.author_notes import with_notes
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.tensors import expect_only, refuse

DTYPES = {"float32": "<f4", "float16": "<f2", "int32": "<i4", "bool": "?"}
OWN_KEYS = (
    *("modelTopology", "weightsManifest", "trainingConfig", "format", "generatedBy", "convertedBy"),
    *("signature", "modelInitializer", "initializerSignature"),
)


def read(document: dict[str, Any], path: str, choices: Choices) -> Model | dict[str, Array]:
    """A model, or the bare tensors where only weights were converted."""
    tensors, topology = read_tensors(document, path), document.get("modelTopology")
    if not topology:
        return tensors
    if document.get("format") == "graph-model" or "node" in topology:
        from mlp_eval.weights.tensorflow import graph_model

        model = graph_model.read(document, tensors, choices)
    else:
        from mlp_eval.weights.keras import ml5, tfjs_layers

        model = ml5.with_metadata(tfjs_layers.read(document, tensors, choices), path)
    notes = {key: value for key, value in document.items() if key not in OWN_KEYS and value}
    return with_notes(model, notes)


def read_tensors(document: dict[str, Any], path: str) -> dict[str, Array]:
    """All that the manifest lists, but for an optimizer's state. `path` is that of the JSON file."""
    groups = document.get("weightsManifest")
    if not groups:
        raise FileError("it is a TensorFlow.js model that was saved without its weights.")
    entries = [entry for group in groups for entry in group["weights"]]
    limits.check(len(entries), limits.TENSORS, "entries")
    limits.check(sum(map(_count, entries)), limits.PARAMETERS, "parameters")
    tensors = {}
    for group in groups:
        dtypes = [_dtype(entry) for entry in group["weights"]]
        sizes = [
            _count(entry) * dtype.itemsize for entry, dtype in zip(group["weights"], dtypes, strict=True)
        ]
        content, offset = _joined_shards(group["paths"], path, sum(sizes)), 0
        for entry, dtype, size in zip(group["weights"], dtypes, sizes, strict=True):
            values = np.frombuffer(content, dtype, _count(entry), offset).reshape(entry["shape"])
            offset += size
            if entry.get("group") == "optimizer":
                continue
            if entry["name"] in tensors:
                raise FileError(f"the tensor {entry['name']} is listed twice.")
            tensors[entry["name"]] = values.copy()  # which aligns it
    return tensors


def _count(entry: dict[str, Any]) -> int:
    if not all(isinstance(size, int) and size >= 0 for size in entry["shape"]):
        raise FileError(f"the tensor {entry['name']} has the impossible shape {entry['shape']!s:.40}.")
    return int(math.prod(entry["shape"]))


def _dtype(entry: dict[str, Any]) -> np.dtype[Any]:
    title = f"The tensor {entry['name']}"
    expect_only(entry, {"name", "shape", "dtype", "quantization", "group"}, title)
    name = entry["dtype"]
    if packing := entry.get("quantization"):
        name = packing["dtype"]
        if name != "float16":
            refuse(title, f"is quantised to {name}")
    if name not in DTYPES:
        refuse(title, f"holds {name} values")
    return np.dtype(DTYPES[name])


def _joined_shards(names: list[str], model_path: str, size: int) -> bytes:
    """A group's tensors run on from one shard into the next."""
    limits.check(len(names), limits.TENSORS, "entries")
    paths = [_shard_path(name, model_path) for name in names]
    if len(set(paths)) < len(paths):
        raise FileError(f"it lists one shard twice, among {listing(names, 3)}.")
    if (held := sum(map(os.path.getsize, paths))) != size:
        for path in paths:
            with open(path, "rb") as file:
                _expect_no_stand_in(os.path.basename(path), file.read(200))
        raise FileError(
            f"its tensors take {size:,} bytes, but {listing(names, 3)} holds {held:,}. "
            "A shard is cut short, or belongs to another model."
        )
    parts = []
    for path in paths:
        with open(path, "rb") as file:
            parts.append(file.read())
    return b"".join(parts)


def _expect_no_stand_in(name: str, head: bytes) -> None:
    if (kind := signature_of(head)) in ("html", "lfs"):
        raise FileError(f"its shard {name}: {IMPOSTORS[kind]}")


def _shard_path(name: str, model_path: str) -> str:
    folder = os.path.realpath(os.path.dirname(model_path))
    path = os.path.realpath(os.path.join(folder, name))
    if "://" in name or not path.startswith(os.path.join(folder, "")):
        raise FileError(f"its shard {name} lies outside the model's folder, and so is never read.")
    # A browser numbers both files of a second download, but the JSON still names the first one's shard.
    if number := re.search(r" ?\(\d+\)(?=\.json$)", os.path.basename(model_path)):
        stem, suffix = os.path.splitext(path)
        if os.path.exists(twin := stem + number[0] + suffix):
            raise FileError(
                f"it names the shard {name}, but seems to have come with {os.path.basename(twin)}. "
                "Put that download in a folder of its own, and take the number out of the names."
            )
    if not os.path.isfile(path):
        raise FileError(f"its shard {name} is missing. It belongs in the same folder.")
    return path
