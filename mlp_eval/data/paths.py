"""Hands a path to the reader that its content calls for. Readers are imported as needed."""

import os

from mlp_eval.data.array_sets import ArraySet
from mlp_eval.data.arrays import open_idx, open_npy
from mlp_eval.data.options import DataOptions
from mlp_eval.data.source import Source
from mlp_eval.errors import FileError
from mlp_eval.files import content
from mlp_eval.files.content import is_copy, kind_of_file, open_unpacked
from mlp_eval.files.faults import reading

TEXT_KINDS = ("text", "utf-16", "binary")  # text in a wide encoding has zero bytes
TABLE_KINDS = (*TEXT_KINDS, "parquet", "arrow", "workbook")
SEEKING_KINDS = ("zip", "parquet", "arrow", "image")


def open_path(path: str, options: DataOptions) -> Source:
    with reading(path):
        return _open(*_recognised(path), options)


def open_labels(path: str, options: DataOptions) -> Source:
    with reading(path):
        path, kind = _recognised(path)
        if kind == "matlab":
            from mlp_eval.data.matlab import matlab_labels

            return matlab_labels(path)
        if kind not in ("idx", "npy", *TABLE_KINDS):
            raise FileError("labels must be in an idx, npy or MATLAB file, a text file or a table.")
        return _open(path, kind, options)


def _recognised(path: str) -> tuple[str, str]:
    """The path to read, which may be that of an unpacked copy, and its kind."""
    if not is_copy(path) and os.path.isdir(path):
        return path, "folder"
    kind = kind_of_file(path)
    if (kind in SEEKING_KINDS or (kind == "text" and is_copy(path))) and content.compression_of(path):
        from mlp_eval.files.transcoding import unpacked

        path = unpacked(path)
    is_workbook = kind == "zip" and content.WORKBOOK_MEMBERS.intersection(content.member_names(path))
    return path, "workbook" if is_workbook else kind


def _open(path: str, kind: str, options: DataOptions) -> Source:
    name = str(path)
    if kind in ("idx", "npy"):
        array = open_idx(path) if kind == "idx" else open_npy(path, name, lambda: open_unpacked(path))
        return ArraySet(name, {name: array}, is_idx=kind == "idx", roles=(0, None))
    if kind in TEXT_KINDS:
        return _open_text(path, kind, options)
    if kind in ("parquet", "arrow"):
        from mlp_eval.data.tables.arrow_table import open_arrow

        return open_arrow(name, kind, path.open if is_copy(path) else None)
    if kind == "workbook":
        from mlp_eval.data.tables.workbook import open_workbook

        return open_workbook(path, options)
    if kind in ("folder", "zip", "pickle", "matlab") and (source := _open_container(path, kind, options)):
        return source
    if kind in ("folder", "image"):
        from mlp_eval.data.images.folders import ImageFiles, open_folder

        return open_folder(path, options) if kind == "folder" else ImageFiles(name, [path])
    raise FileError(f"it is {kind}, which is read as weights, not as data.")


def _open_text(path: str, kind: str, options: DataOptions) -> Source:
    from mlp_eval.data.tables.text_table import TextTable

    if options.encoding:
        from mlp_eval.files.transcoding import as_utf8

        path = as_utf8(path, options.encoding)
    elif kind == "utf-16":
        raise FileError("it is not UTF-8 text, and starts as UTF-16 does. Read it with --encoding utf-16.")
    elif kind == "binary":
        raise FileError(
            "it is neither UTF-8 text nor idx, npy, npz, a pickle, Parquet, Arrow, a workbook or an image. "
            "If it is text, state its encoding, as in --encoding utf-16-le."
        )
    table = TextTable(str(path), options.label_column, path.open if is_copy(path) else None)
    table.takes_encoding = True
    return table


def _open_container(path: str, kind: str, options: DataOptions) -> ArraySet | None:
    """None for a folder without idx files."""
    from mlp_eval.data import containers, matlab
    from mlp_eval.data.splits import of_split

    find = {
        "folder": containers.idx_files,
        "zip": containers.npz_members,
        "pickle": containers.pickled_arrays,
        "matlab": matlab.matlab_arrays,
    }
    arrays = find[kind](path)
    if kind == "folder" and not arrays:
        return None
    texts = {key: array for key, array in arrays.items() if array.dtype.kind in "OSU"}
    split, arrays = of_split(arrays, options)
    return ArraySet(str(path), arrays, split, is_idx=kind == "folder", name_lists=texts)
