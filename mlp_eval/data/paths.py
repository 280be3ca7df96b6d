"""Hands a path to the reader that its content calls for. Readers are imported as needed."""

import os

from mlp_eval.data.array_sets import ArraySet, of_split
from mlp_eval.data.arrays import open_idx, open_npy
from mlp_eval.data.options import DataOptions
from mlp_eval.data.source import Source
from mlp_eval.errors import FileError
from mlp_eval.files.content import kind_of_file, open_unpacked
from mlp_eval.files.faults import reading


def open_path(path: str, options: DataOptions) -> Source:
    with reading(path):
        kind = "folder" if os.path.isdir(path) else kind_of_file(path)
        if kind in ("idx", "npy"):
            array = open_idx(path) if kind == "idx" else open_npy(path, path, lambda: open_unpacked(path))
            return ArraySet(path, {path: array}, is_idx=kind == "idx", roles=(0, None))
        if kind == "text":
            from mlp_eval.data.tables.text_table import TextTable

            return TextTable(path, options.label_column)
        if kind in ("folder", "zip", "pickle") and (source := _open_container(path, kind, options)):
            return source
        if kind in ("folder", "image"):
            from mlp_eval.data.images.folders import ImageFiles, open_folder

            return open_folder(path, options) if kind == "folder" else ImageFiles(path, [path])
        if kind == "binary":
            raise FileError(
                "it is neither UTF-8 text nor idx, npy, npz, a pickle or an image. Save tables as UTF-8 CSV."
            )
        raise FileError(f"it is {kind}, which is read as weights, not as data.")


def _open_container(path: str, kind: str, options: DataOptions) -> ArraySet | None:
    """None for a folder without idx files."""
    from mlp_eval.data import containers

    find = {
        "folder": containers.idx_files,
        "zip": containers.npz_members,
        "pickle": containers.pickled_arrays,
    }
    arrays = find[kind](path)
    if kind == "folder" and not arrays:
        return None
    texts = {key: array for key, array in arrays.items() if array.dtype.kind in "OSU"}
    split, arrays = of_split(arrays, options.split, options.usual_split)
    return ArraySet(path, arrays, split, is_idx=kind == "folder", name_lists=texts)


def open_labels(path: str, options: DataOptions) -> Source:
    with reading(path):
        if kind_of_file(path) not in ("idx", "npy", "text"):
            raise FileError("labels must be in an idx, npy or text file.")
    return open_path(path, options)
