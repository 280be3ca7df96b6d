"""Finds the named arrays in a folder of idx files, an npz or a pickle."""

import os
import re
from collections.abc import Generator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import numpy as np

from mlp_eval.data.array_sets import LABEL_NAMES
from mlp_eval.data.arrays import LazyArray, in_memory, open_idx, open_npy
from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.files.content import kind_of_file, member_names, open_stored, read_whole
from mlp_eval.files.records import Record


def idx_files(folder: str) -> dict[str, LazyArray]:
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


def npz_members(path: str) -> dict[str, LazyArray]:
    from zipfile import ZipFile

    @contextmanager
    def member(name: str) -> Generator[IO[bytes], None, None]:
        with open_stored(path) as stored, ZipFile(stored) as archive, archive.open(name) as file:
            yield file

    names = member_names(path)
    if not all(name.endswith(".npy") for name in names):
        raise FileError("it is a zip archive, but neither an npz nor a workbook. Unpack it first.")
    opener: Any = member
    return {
        name.removesuffix(".npy"): open_npy(path, f"{path}:{name}", partial(opener, name)) for name in names
    }


def pickled_arrays(path: str) -> dict[str, LazyArray]:
    """The book's mnist.pkl and other dicts, an (x, y) pair, or the (x, y) pairs of train, valid and test."""
    from mlp_eval.files import pickles

    tree = pickles.loads(read_whole(path))
    if isinstance(tree, list) and len(tree) in (2, 3) and all(map(_is_pair_of_arrays, tree)):
        splits = ("train", "test") if len(tree) == 2 else ("train", "valid", "test")
        pairs = zip(splits, tree, strict=True)
        tree = {f"{role}_{split}": pair[at] for split, pair in pairs for at, role in enumerate("xy")}
    elif isinstance(tree, list):
        tree = {f"item {at}": values for at, values in enumerate(tree)}
    elif not isinstance(tree, dict):
        tree = {"x": tree}
    return lazy_arrays(path, tree)


def lazy_arrays(path: str, tree: dict[Any, Any]) -> dict[str, LazyArray]:
    """Those of the values that are arrays, or lists that can be."""
    arrays = {str(key): _as_array(values) for key, values in tree.items()}
    found = {key: in_memory(path, values) for key, values in arrays.items() if isinstance(values, np.ndarray)}
    for key, value in arrays.items():
        # Another array must not be taken in place of labels that could not be read.
        if isinstance(value, Record) and (not found or re.search(LABEL_NAMES, key)):
            raise FileError(
                f"{key} in it is a {value.name}, not an array. Save it as NumPy arrays or as CSV."
            )
    return found


def _is_pair_of_arrays(item: Any) -> bool:
    return isinstance(item, list) and len(item) == 2 and isinstance(item[0], np.ndarray)


def _as_array(values: Any) -> Any:
    """A list of numbers, of texts, or of equal rows of numbers. Anything else stays as it is."""
    if _is_list_of(values, str):
        return np.array(values, object)
    if _is_list_of(values, list) and len(set(map(len, values))) == 1:
        limits.check(8 * len(values) * len(values[0]), limits.UNPACKED_BYTES, "bytes after decompression")
        return np.array(values) if all(_is_list_of(row, (int, float)) for row in values) else values
    return np.array(values) if _is_list_of(values, (int, float)) else values


def _is_list_of(values: Any, kinds: type | tuple[type, ...]) -> bool:
    return isinstance(values, list) and all(isinstance(value, kinds) for value in values)
