"""Hands a weights file to the reader that its content calls for. Readers are imported as needed."""

import math
import os

import numpy as np

from mlp_eval.errors import FileError, listing
from mlp_eval.files import limits
from mlp_eval.files.content import WORKBOOK_MEMBERS, kind_of, open_archive, read_member, read_whole
from mlp_eval.files.faults import reading
from mlp_eval.model import Model
from mlp_eval.weights import unread
from mlp_eval.weights.choices import Choices

FORMATS = "JSON, pickle, joblib, npz, PyTorch, Keras, ONNX or safetensors"


def read_model(path: str, choices: Choices) -> Model:
    """The model as its file records it, with a question for each fact that the file leaves open."""
    # Whatever is not finite is refused by name further on.
    with reading(path), np.errstate(all="ignore"):
        found = read_content(path, choices)
        if isinstance(found, Model):
            return found._replace(source=path)
        if choices.code:
            from mlp_eval.weights.code import checkpoints

            return checkpoints.read(found, path, choices)._replace(source=path)
        from mlp_eval.weights.loose.tree import read_tree

        return read_tree(found, choices)._replace(source=path)


def read_content(path: str, choices: Choices) -> object:
    """A model where the file's format describes one, else a tree of containers and arrays."""
    if os.path.isdir(path):
        unread.expect_readable_names(os.listdir(path))
    elif os.path.isfile(path):
        _check_npz_headers(path)
    return _read(read_whole(path), path, choices)


def _check_npz_headers(path: str) -> None:
    """An npz past the limit is refused before it takes any memory."""
    with open(path, "rb") as file:
        if file.read(4) != b"PK\3\4":
            return
        from zipfile import ZipFile

        from mlp_eval.files import npy

        archive, count = ZipFile(file), 0
        limits.check(len(archive.namelist()), limits.TENSORS, "entries")
        for name in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(name) as member:
                if member.read(len(npy.MAGIC)) == npy.MAGIC:
                    member.seek(0)
                    count += math.prod(npy.read_header(member).shape)
        limits.check(count, limits.PARAMETERS, "parameters")


def _read(content: bytes, path: str, choices: Choices) -> object:
    match kind_of(content):
        case "json":
            from mlp_eval.weights import json_file

            return json_file.read(content, choices)
        case "pickle":
            from mlp_eval.files import pickles
            from mlp_eval.weights.pytorch import files as pytorch

            if pytorch.is_legacy(content):
                return pytorch.read_legacy(content)
            return pickles.loads(content, pytorch.TENSOR_BUILDERS)
        case "zip":
            return _read_zip(content, choices)
        case "npy":
            from mlp_eval.files import npy

            return npy.loads(content)
        case "hdf5":
            from mlp_eval.weights.keras import files as keras

            return keras.read_hdf5(content, choices)
        case "onnx":
            unread.expect_readable_content(content, path)
            from mlp_eval.weights.onnx import chain

            return chain.read(content, path)
        case "tflite":
            from mlp_eval.weights.tensorflow import lite

            return lite.read(content, choices)
        case "safetensors":
            from mlp_eval.weights import safetensors_file

            return safetensors_file.read(content)
        case "idx" | "image" | "parquet" | "arrow" | "workbook":
            raise FileError("it holds data, not weights.")
    unread.expect_readable_content(content, path)
    raise FileError(f"it is in none of the formats that are read: {FORMATS}.")


def _read_zip(content: bytes, choices: Choices) -> object:
    archive = open_archive(content)
    names = archive.namelist()
    if "config.json" in names and "model.weights.h5" in names:
        from mlp_eval.weights.keras import files as keras

        return keras.read_zip(archive)
    if any(name.endswith(("/archive_format", "serialized_exported_program.json")) for name in names):
        from mlp_eval.weights.pytorch import exported

        return exported.read(archive, choices)
    for name in names:
        if name.endswith("/data.pkl") and name.count("/") == 1:
            if name.removesuffix("data.pkl") + "constants.pkl" in names:
                from mlp_eval.weights.code import torchscript

                return torchscript.read(archive, name, choices)
            from mlp_eval.weights.pytorch import files as pytorch

            return pytorch.read_zip(archive, name)
    if WORKBOOK_MEMBERS.intersection(names):
        raise FileError("it holds data, not weights.")
    if not all(name.endswith(".npy") for name in names):
        unread.expect_readable_names(names)
        raise FileError(f"it is a zip archive of {listing(names, 4)}. Unpack it, and name the model's file.")
    from mlp_eval.files import npy

    return {name.removesuffix(".npy"): npy.loads(read_member(archive, name)) for name in names}
