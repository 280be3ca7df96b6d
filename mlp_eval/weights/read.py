"""Hands a weights file to the reader that its content calls for. Readers are imported as needed."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from mlp_eval.errors import FileError, MlpEvalError, Question, listing
from mlp_eval.files import limits
from mlp_eval.files.content import WORKBOOK_MEMBERS, kind_of, open_archive, read_member, read_whole
from mlp_eval.files.faults import reading
from mlp_eval.model import Model
from mlp_eval.weights import unread
from mlp_eval.weights.choices import Choices

FORMATS = "JSON, pickle, joblib, npz, npy, CSV, MATLAB, PyTorch, Keras, ONNX, TFLite or safetensors"


def read_model(paths: str | Sequence[str], choices: Choices) -> Model:
    """The model as its files record it, with a question for each fact that they leave open."""
    path, *more = [paths] if isinstance(paths, str) else paths
    # Whatever is not finite is refused by name further on.
    with reading(source := source_of(paths)), np.errstate(all="ignore"):
        if more:
            from mlp_eval.weights.several import joining, pieces

            files = [pieces.Piece(each, read_content) for each in paths]
            return joining.from_files(files, choices)._replace(source=source)
        if os.path.isdir(path):
            return _read_folder(path, choices)
        found = read_content(path, choices)
        if isinstance(found, Model):
            return found._replace(source=path)
        if choices.code:
            from mlp_eval.weights.code import checkpoints

            return checkpoints.read(found, path, choices)._replace(source=path)
        from mlp_eval.weights.loose.tree import read_tree

        return read_tree(found, choices)._replace(source=path)


def source_of(paths: str | Sequence[str]) -> str:
    """One name for several files, which still leads to the folder of the first."""
    return paths if isinstance(paths, str) else " + ".join([paths[0], *map(os.path.basename, paths[1:])])


def files_in_use(path: str) -> list[str]:
    """Those that reading a file or a folder rests on."""
    if not (os.path.isdir(path) or path.endswith(".json")):
        return [path]
    from mlp_eval.weights.several import folders

    with reading(path), np.errstate(all="ignore"):
        return folders.files_in_use(path, read_content)


def may_have_code(path: str) -> bool:
    """Whether the model in a file or a folder is a state_dict or a pickled module."""
    from mlp_eval.weights.several import folders, pieces

    with reading(path), np.errstate(all="ignore"):
        file = folders.survey(path, read_content).model_file if os.path.isdir(path) else path
        return file is not None and pieces.Piece(file, read_content).is_pytorchs


def code_beside(path: str, choices: Choices) -> Question | None:
    """The question that offers the scripts and notebooks near a PyTorch file, if any fits it."""
    from mlp_eval.weights.code_neighbours import mentioning

    with suppress(MlpEvalError), reading(path), np.errstate(all="ignore"):
        if os.path.isfile(path) and (files := mentioning("Linear|Parameter", [path])) and may_have_code(path):
            from mlp_eval.weights.code import offers

            return offers.offer(read_content(path, choices), path, choices, files)
    return None


def _read_folder(path: str, choices: Choices) -> Model:
    from mlp_eval.weights.author_notes import with_notes
    from mlp_eval.weights.several import folders, joining

    model_file, named, others = folders.survey(path, read_content)
    if model_file:
        model = read_model(model_file, choices)
    else:
        model = joining.from_folder(named, others, choices)._replace(source=os.path.join(path, ""))
    # With the model's code at hand, the config holds the arguments of its constructor.
    if choices.code or not os.path.isfile(config := os.path.join(path, folders.CONFIG)):
        return model
    with reading(config):
        notes = read_content(config, Choices())
        return with_notes(model, notes) if isinstance(notes, dict) else model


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

            return json_file.read(content, path, choices)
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
            from mlp_eval.weights.onnx import reading as onnx

            return onnx.read(content, path, choices.part)
        case "tflite":
            from mlp_eval.weights.tensorflow import lite

            return lite.read(content, choices)
        case "safetensors":
            from mlp_eval.weights import safetensors_file

            return safetensors_file.read(content)
        case "matlab":
            from mlp_eval.weights import matlab

            return matlab.read(content)
        case "text":
            from mlp_eval.weights import text_matrix

            if text_matrix.has_numbers(content):
                return text_matrix.read(content)
        case "idx" | "image" | "parquet" | "arrow" | "workbook":
            raise FileError("it holds data, not weights.")
    unread.expect_readable_content(content, path)
    raise FileError(f"it is in none of the formats that are read: {FORMATS}.")


def _read_zip(content: bytes, choices: Choices) -> object:
    archive = open_archive(content)
    names = archive.namelist()
    if "config.json" in names and "model.weights.h5" in names:
        from mlp_eval.weights.keras import files as keras

        return keras.read_zip(archive, choices)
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
