"""Sorts the files of a folder into a model's own, and the data, code and notes that lie beside them."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from mlp_eval.errors import FileError, UsageError, listing
from mlp_eval.files import limits
from mlp_eval.files.content import HEAD_BYTES, WORKBOOK_MEMBERS, open_unpacked, signature_of
from mlp_eval.weights import text_matrix, unread
from mlp_eval.weights.loose.entries import says, says_only
from mlp_eval.weights.loose.naming import PARAMETER_NAME, role_of, words
from mlp_eval.weights.loose.topics import RESULTS
from mlp_eval.weights.several.pieces import Piece, Reader, models_without_biases

CONFIG = "config.json"
NEVER_ARRAYS = r"(?i)^[.~]|\.(pyc?|ipynb|m|r|jl|c|cpp|h|java|js|sh|md|rst|tex|log|ya?ml|toml|zip|pdf|svg)$"
SHARD = r".*shard\d+of\d+(\.bin)?"  # of a TensorFlow.js model, whose JSON names them
DATA = r"[xy]|[xy]?(train(ing)?|test(ing)?|val|valid(ation)?)|data(set)?|labels?|images?|samples?|submission"
CACHED = r"[az]|\d+"  # a layer's last values, as in a1
OF_A_MODEL = r"models?|net(work)?|nn|mlp|params|parameters|ckpt|checkpoint|layers?|fc|dense"
MODEL_KINDS = ("hdf5", "onnx", "tflite", "safetensors")
TREE_KINDS = ("npy", "zip", "pickle", "json", "matlab")
MODEL_SUFFIXES = r"(?i).*\.(pth?|pt2|ckpt|keras|h5|onnx|tflite|safetensors)$"


class Folder(NamedTuple):
    model_file: str | None  # where one file is the model
    pieces: list[Piece]  # else the files of its arrays,
    others: list[Piece]  # and arrays whose names tell nothing


def survey(folder: str, read: Reader) -> Folder:
    names = sorted(os.listdir(folder))
    limits.check(len(names), limits.TENSORS, "entries")
    models, named, others, unreadable = [], [], [], []
    for piece in (Piece(os.path.join(folder, name), read) for name in names):
        if not _is_worth_reading(piece):
            continue
        try:
            if piece.is_whole_model:
                models.append(piece)
            elif piece.is_named:
                named.append(piece)
            elif piece.array is not None:
                others.append(piece)
        except FileError:
            # It is left to fail by name, if it is the only model.
            if re.match(MODEL_SUFFIXES, piece.name) or _is_named_as_model(piece):
                models.append(piece)
            else:
                unreadable.append(piece)
    if len(unbiased := models_without_biases(named)) > 1:
        models, named = models + unbiased, [piece for piece in named if piece not in unbiased]
    if models:
        return Folder(_only_model(folder, models, named), [], [])
    if not named:
        unread.expect_readable_names(names)
    _expect_no_layer_among(unreadable, named + others)
    if len(named) == 1 and named[0].array is None:
        return Folder(named[0].path, [], [])
    if not named and not others:
        inner = [name for name in names if os.path.isdir(os.path.join(folder, name)) and name[0] != "."]
        raise FileError("it holds no weights." + f" Name one of its folders: {listing(inner)}." * bool(inner))
    return Folder(None, _without_copies(named), others)


def _is_named_as_model(piece: Piece) -> bool:
    return says((piece.stem,), OF_A_MODEL) and _kind(piece.path) in ("zip", "pickle", "matlab", "lfs")


def _is_worth_reading(piece: Piece) -> bool:
    """Data can be large, so they are told by their names where that is safe."""
    name, path = piece.name, (piece.stem,)
    if not os.path.isfile(piece.path) or name == CONFIG or re.search(NEVER_ARRAYS, name):
        return False
    if re.fullmatch(SHARD, name) or (kind := _kind(piece.path)) in ("image", "idx", "workbook"):
        return False
    if re.match(MODEL_SUFFIXES, name) and not says_only(path, f"{DATA}|mnist"):
        return True
    # An empty or unreadable layer must fail by name.
    if re.fullmatch(PARAMETER_NAME, piece.stem) or (role_of(piece.stem) and kind != "text"):
        return True
    is_idle = says(path, f"{DATA}|{RESULTS}") or (bool(words(piece.stem)[1:]) and says_only(path, CACHED))
    is_idle |= kind == "numbers" and says(path, "mnist")
    if is_idle and not (role_of(piece.stem) or says(path, OF_A_MODEL) or piece.is_about_inputs):
        return False
    return kind in (*MODEL_KINDS, *TREE_KINDS, "numbers", "lfs", "empty")


def _kind(path: str) -> str:
    with (
        suppress(Exception),
        open_unpacked(path) as file,
    ):  # a file beside the model may be damaged in any way
        kind = signature_of(head) if (head := file.read(HEAD_BYTES)) else "empty"
        if kind == "text" and text_matrix.has_numbers(head + file.read(limits.LINE_CHARACTERS >> 4)):
            return "numbers"
        return "workbook" if any(member.encode() in head for member in WORKBOOK_MEMBERS) else kind
    return "binary"


def _only_model(folder: str, models: list[Piece], named: list[Piece]) -> str:
    arrays = [piece for piece in named if piece.array is not None]
    rivals = [piece.name for piece in models + named if piece not in arrays]
    if len(arrays) > 1:
        rivals.append(f"the arrays in {listing([piece.name for piece in arrays], 4)}")
    elif arrays and re.fullmatch(PARAMETER_NAME, arrays[0].stem):
        rivals.append(arrays[0].name)
    if len(rivals) > 1:
        raise UsageError(
            f"{folder} holds several models. Which is meant? Name its files: {listing(rivals, 20)}."
        )
    return models[0].path


def _expect_no_layer_among(unreadable: list[Piece], arrays: list[Piece]) -> None:
    """Beside `layer1.csv`, a damaged `layer2.csv` is no table of data."""
    families = {piece.family for piece in arrays}
    for piece in unreadable:
        if role_of(piece.stem) or piece.family in families or not arrays:
            _ = piece.tree  # which raises its fault again


def _without_copies(pieces: list[Piece]) -> list[Piece]:
    """Of `W1.npy` and a rounded export in `W1.csv`, the first is kept."""
    exact = {piece.stem: piece for piece in pieces if piece.name.endswith(".npy")}

    def is_copy(piece: Piece) -> bool:
        original = exact.get(piece.stem, piece)
        ours, theirs = piece.array, original.array
        if original is piece or ours is None or theirs is None or ours.size != theirs.size:
            return False
        return np.allclose(ours.ravel(), theirs.ravel(), atol=1e-4)

    return [piece for piece in pieces if not is_copy(piece)]


def files_in_use(path: str, read: Reader) -> list[str]:
    """Of a folder, or of a JSON file that may have shards beside it."""
    if not os.path.isdir(path):
        return [path, *_shards(os.path.dirname(path))]
    found = survey(path, read)
    paths = [found.model_file] if found.model_file else [piece.path for piece in found.pieces + found.others]
    return [*paths, os.path.join(path, CONFIG), *_shards(path)]


def _shards(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in os.listdir(folder or ".") if re.fullmatch(SHARD, name)]
