"""Finds the named arrays in a folder of idx files, an npz or a pickle."""

import os
from collections.abc import Generator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import numpy as np

from mlp_eval.data.arrays import LazyArray, in_memory, open_idx, open_npy
from mlp_eval.errors import FileError
from mlp_eval.files.content import kind_of_file, read_whole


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
        with ZipFile(path) as archive, archive.open(name) as file:
            yield file

    with ZipFile(path) as archive:
        names = archive.namelist()
    if not all(name.endswith(".npy") for name in names):
        advice = "Save it as CSV." if "[Content_Types].xml" in names else "Unpack it first."
        raise FileError(f"it is a zip archive or a spreadsheet, not an npz. {advice}")
    opener: Any = member
    return {
        name.removesuffix(".npy"): open_npy(path, f"{path}:{name}", partial(opener, name)) for name in names
    }


def pickled_arrays(path: str) -> dict[str, LazyArray]:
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
