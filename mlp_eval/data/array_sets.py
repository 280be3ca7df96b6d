"""Picks features and labels from a set of arrays: a folder of idx files, an npz or a pickle."""

import math
import os
import re
from collections.abc import Generator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import numpy as np

from mlp_eval.activations import Array
from mlp_eval.data.arrays import Stored, in_memory, open_idx, open_npy
from mlp_eval.data.source import Block, DataOptions, Source, Wanted, expect_features
from mlp_eval.errors import FileError, UsageError, listing
from mlp_eval.files.content import kind_of_file, read_whole
from mlp_eval.model import Fact

SPLITS = {"test": r"(?i)test|t10k", "train": r"(?i)train"}
LABEL_NAMES = r"(?i)^(?!.*(pred|hat|prob))(.*(label|target)|(.*[\W_])?[yt]($|[\W_])|y)"


def array_source(features: Stored, labels: Stored | None, wanted: Wanted) -> Source:
    if not labels and math.prod(features.shape) == wanted.inputs != features.row_size:  # a single row
        (row,) = features.chunks(wanted.inputs)
        features = in_memory(features.name, row[None])
    if features.dtype.kind not in "biufO" or not features.shape:
        raise FileError(f"its features are {features.dtype} of shape {features.shape}, not rows of numbers.")
    if labels and labels.row_size == wanted.inputs != features.row_size:
        raise FileError(f"features of shape {features.shape} and labels of shape {labels.shape} are swapped.")
    expect_features(features.row_size, wanted)
    if labels and labels.shape[:1] != features.shape[:1]:
        raise FileError(f"it has {features.shape[0]} rows of features, but {(*labels.shape, 1)[0]} labels.")
    rows = wanted.block_rows(features.dtype.itemsize, features.shape[0])

    def blocks() -> Generator[Block, None, None]:
        label_chunks = labels.chunks(rows) if labels else None
        for chunk in features.chunks(rows):
            values = _as_numbers(chunk) if chunk.dtype.hasobject else chunk
            yield Block(values.reshape(len(chunk), -1), next(label_chunks) if label_chunks else None)
        if label_chunks:
            next(label_chunks, None)  # its check that nothing is left over

    is_image = len(features.shape) > 2 and wanted.inputs >= 64
    return Source(blocks(), features.shape[0], None, is_image, features.shape[1:] if is_image else None)


def _as_numbers(objects: Array) -> Array:
    """Anything else becomes NaN, which is reported with its row and column."""
    try:
        return objects.astype(float)
    except (TypeError, ValueError):
        values = (value if isinstance(value, (int, float, np.number)) else np.nan for value in objects.flat)
        return np.fromiter(values, float).reshape(objects.shape)


def _of_split(arrays: dict[str, Stored], options: DataOptions) -> tuple[str | None, dict[str, Stored]]:
    splits = {
        name: {key: arrays[key] for key in arrays if re.search(pattern, key)}
        for name, pattern in SPLITS.items()
    }
    split = options.split or options.usual_split
    if splits[split]:
        return split, splits[split]
    if options.split:
        raise UsageError(f"--split {split} is not in the data, which has {listing(list(arrays))}.")
    # Validation arrays come before training ones, which would flatter the model.
    other = "train" if split == "test" else "test"
    rest = {key: arrays[key] for key in arrays if key not in splits[other]}
    sizes = {array.row_size for array in splits[other].values() if len(array.shape) > 1}
    has_features = any(array.row_size in sizes for array in rest.values())
    return (other, splits[other]) if splits[other] and not has_features else (None, rest)


def pick(arrays: dict[str, Stored], options: DataOptions, wanted: Wanted) -> Source:
    split, arrays = _of_split({key: array for key, array in arrays.items() if array.shape}, options)
    named = [key for key in arrays if re.search(LABEL_NAMES, key) and len(arrays[key].shape) < 3]
    fitting = [key for key in arrays if arrays[key].row_size == wanted.inputs]
    others = [key for key in arrays if key not in named]
    features = _only([key for key in fitting if key not in named] or fitting or others, "features", arrays)
    chosen = [features]
    if wanted.labelled:
        rest = [key for key in arrays if key != features]
        as_long = [key for key in rest if arrays[key].shape[0] == arrays[features].shape[0]]
        by_name = [key for key in rest if key in named]
        chosen.append(
            _only([key for key in by_name if key in as_long] or by_name or as_long or rest, "labels", arrays)
        )
    source = array_source(arrays[features], arrays[chosen[1]] if wanted.labelled else None, wanted)
    return source._replace(split=split, facts={"arrays": Fact(" and ".join(chosen), "data")})


def _only(keys: list[str], role: str, arrays: dict[str, Stored]) -> str:
    if len(keys) != 1:
        shapes = listing([f"{key} {array.shape}" for key, array in arrays.items()]) or "no arrays"
        raise FileError(f"{len(keys)} of its arrays could be the {role}, not one. It has {shapes}.")
    return keys[0]


def idx_files(folder: str) -> dict[str, Stored]:
    """One for each name, where both the .gz and its unzipped copy are there."""
    found = {}
    for name in sorted(os.listdir(folder), key=lambda name: (not name.endswith(".gz"), name)):
        path = os.path.join(folder, name)
        try:
            if kind_of_file(path) == "idx":
                found[name.removesuffix(".gz").replace(".idx", "-idx")] = path
        except (FileError, OSError, EOFError):
            continue  # a folder may hold anything else
    return {name: open_idx(path) for name, path in found.items()}


def npz_members(path: str) -> dict[str, Stored]:
    from zipfile import ZipFile

    @contextmanager
    def member(name: str) -> Generator[IO[bytes], None, None]:
        with ZipFile(path) as archive, archive.open(name) as file:
            yield file

    with ZipFile(path) as archive:
        names = archive.namelist()
    if not all(name.endswith(".npy") for name in names):
        advice = "Save it as CSV." if "[Content_Types].xml" in names else "Unpack it first."
        raise FileError(f"it is a zip archive or a spreadsheet, not an npz. {advice}")
    opener: Any = member
    return {name.removesuffix(".npy"): open_npy(f"{path}:{name}", partial(opener, name)) for name in names}


def pickled_arrays(path: str) -> dict[str, Stored]:
    """The book's mnist.pkl and other dicts, an (x, y) pair, or the (x, y) pairs of train, valid and test."""
    from mlp_eval.files import pickles

    tree = pickles.loads(read_whole(path))
    if isinstance(tree, list) and len(tree) in (2, 3) and all(isinstance(pair, list) for pair in tree):
        tree = {"x_train": tree[0][0], "y_train": tree[0][1], "x_test": tree[-1][0], "y_test": tree[-1][1]}
    elif isinstance(tree, list):
        tree = {f"item {at}": values for at, values in enumerate(tree)}
    elif not isinstance(tree, dict):
        tree = {"x": tree}
    arrays = {str(key): np.array(values) if _is_flat_list(values) else values for key, values in tree.items()}
    return {key: in_memory(path, values) for key, values in arrays.items() if isinstance(values, np.ndarray)}


def _is_flat_list(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, (int, float)) for value in values)
