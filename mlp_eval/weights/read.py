"""Hands a weights file to the reader that its content calls for. Readers are imported as needed."""

from typing import Any

import numpy as np

from mlp_eval.errors import FileError, listing
from mlp_eval.files.content import kind_of, open_archive, read_member, read_whole
from mlp_eval.files.faults import extra, reading
from mlp_eval.model import Model
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.loose.tree import read_tree
from mlp_eval.weights.tensors import from_bfloat16, refuse

FORMATS = "JSON, pickle, joblib, npz, PyTorch, Keras, ONNX or safetensors"
SAFETENSORS_TYPES = {
    "F64": "<f8",
    "F32": "<f4",
    "F16": "<f2",
    "I64": "<i8",
    "I32": "<i4",
    "I8": "i1",
    "U8": "u1",
}


def read_model(path: str, choices: Choices) -> Model:
    """The model as its file records it, with a question for each fact that the file leaves open."""
    # Whatever is not finite is refused by name further on.
    with reading(path), np.errstate(all="ignore"):
        found = _read(read_whole(path), path, choices)
        model = found if isinstance(found, Model) else read_tree(found, choices)
    return model._replace(source=path)


def _read(content: bytes, path: str, choices: Choices) -> Any:
    """A model where the format describes one, else a tree of containers and arrays."""
    match kind_of(content):
        case "json":
            from mlp_eval.weights import json_file

            return json_file.read(content)
        case "pickle":
            from mlp_eval.files import pickles
            from mlp_eval.weights.pytorch import files as pytorch

            if pytorch.is_legacy(content):
                return pytorch.read_legacy(content)
            tree = pickles.loads(content, pytorch.TENSOR_BUILDERS)
            return _read_zip(archive) if (archive := _pickled_keras_file(tree)) else tree
        case "zip":
            return _read_zip(content)
        case "npy":
            from mlp_eval.files import npy

            return npy.loads(content)
        case "hdf5":
            from mlp_eval.weights.keras import files as keras

            return keras.read_hdf5(content, choices)
        case "onnx":
            from mlp_eval.weights.onnx import chain

            return chain.read(content, path)
        case "safetensors":
            return _read_safetensors(content)
        case "idx" | "image":
            raise FileError("it holds data, not weights.")
    raise FileError(f"it is in none of the formats that are read: {FORMATS}.")


def _pickled_keras_file(root: Any) -> bytes | None:
    """Keras pickles a model as a call on its .keras file: Keras 2 as bytes, Keras 3 in a BytesIO."""
    for argument in getattr(root, "arguments", ())[:1]:
        content = argument.state[0] if getattr(argument, "name", "") == "_io.BytesIO" else argument
        if isinstance(content, bytes) and content.startswith(b"PK"):
            return content
    return None


def _read_zip(content: bytes) -> Any:
    archive = open_archive(content)
    names = archive.namelist()
    if "config.json" in names and "model.weights.h5" in names:
        from mlp_eval.weights.keras import files as keras

        return keras.read_zip(archive)
    for name in names:
        if name.endswith("/data.pkl") and name.count("/") == 1:
            from mlp_eval.weights.pytorch import files as pytorch

            return pytorch.read_zip(archive, name)
    if not all(name.endswith(".npy") for name in names):
        raise FileError(f"it is a zip archive of {listing(names, 4)}. Unpack it, and name the model's file.")
    from mlp_eval.files import npy

    return {name.removesuffix(".npy"): npy.loads(read_member(archive, name)) for name in names}


def _read_safetensors(content: bytes) -> dict[str, Any]:
    with extra("safetensors", "reading safetensors files"):
        from safetensors import deserialize

    arrays = {}
    # The library's NumPy interface has no bfloat16, so the bytes are taken as they are.
    for name, tensor in sorted(deserialize(content)):
        kind, data = tensor["dtype"], tensor["data"]
        if kind != "BF16" and kind not in SAFETENSORS_TYPES:
            refuse(name, f"holds {kind} values, which are not read")
        values = from_bfloat16(data) if kind == "BF16" else np.frombuffer(data, SAFETENSORS_TYPES[kind])
        arrays[name] = values.reshape(tensor["shape"])
    return arrays
