"""A safetensors file, as a tree of its arrays and its metadata."""

import json
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files.faults import extra
from mlp_eval.weights.tensors import from_bfloat16, refuse

METADATA_KEY = "__metadata__"
TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "I16": "<i2"}
TYPES |= {"I8": "i1", "U8": "u1", "BOOL": "?"}


def read(content: bytes) -> dict[str, object]:
    with extra("safetensors", "reading safetensors files"):
        from safetensors import deserialize

    arrays = {name: _array(name, tensor) for name, tensor in sorted(deserialize(content))}
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    metadata: dict[str, str] = header.get(METADATA_KEY) or {}
    # A tensor that serves twice is stored once. The metadata lead from its other names to the stored one.
    copies = {
        name: arrays[text]
        for name, text in metadata.items()
        if text in arrays and name not in arrays and ("." in name or "." not in text)
    }
    notes = {name: _parsed(text) for name, text in metadata.items() if name not in copies}
    return {**arrays, **copies, METADATA_KEY: notes}


def _array(name: str, tensor: dict[str, Any]) -> Array:
    """The library's NumPy interface has no bfloat16, so the bytes are taken as they are."""
    kind, data = tensor["dtype"], tensor["data"]
    if kind != "BF16" and kind not in TYPES:
        refuse(name, f"holds {kind} values, which are not read")
    values = from_bfloat16(data) if kind == "BF16" else np.frombuffer(data, TYPES[kind])
    return values.reshape(tensor["shape"])


def _parsed(text: str) -> object:
    """Metadata hold only text, so authors write numbers and lists as JSON, or as Python prints them."""
    for spelling in text, text.replace("'", '"').replace("True", "true").replace("False", "false"):
        try:
            return json.loads(spelling)
        except (ValueError, RecursionError):
            continue
    return text
