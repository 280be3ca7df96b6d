"""Hands a path to the reader that its content calls for. Readers are imported as needed."""

import os
from collections.abc import Generator

import numpy as np

from mlp_eval.data import array_sets
from mlp_eval.data.arrays import Stored, in_memory, open_idx, open_npy
from mlp_eval.data.source import Block, DataOptions, Source, Wanted
from mlp_eval.errors import FileError, UsageError
from mlp_eval.files.content import kind_of_file, open_unpacked
from mlp_eval.files.faults import reading


def read_path(path: str, wanted: Wanted, options: DataOptions) -> Source:
    kind = "folder" if os.path.isdir(path) else kind_of_file(path)
    labels, keys = (
        read_labels(options.labels, wanted, options) if options.labels and wanted.labelled else (None, None)
    )
    if kind in ("idx", "npy"):
        features = _open_array(path, kind)
        if wanted.labelled and not labels:
            raise UsageError(
                f"{path} is one array, of shape {features.shape}. Give its labels with --labels FILE."
            )
        source = array_sets.array_source(features, labels, wanted)
        return source._replace(is_pixels=source.is_pixels or kind == "idx")
    if not labels:
        return _read_self_contained(path, kind, wanted, options)
    source = _read_self_contained(
        path, kind, wanted._replace(labelled=False), options._replace(label_column=())
    )
    if source.files:
        raise UsageError("Images take their labels from their folders' names. Leave out --labels.")
    if keys and source.keys and any(ours != theirs for ours, theirs in zip(source.keys, keys, strict=False)):
        raise FileError(f"its index column differs from that of {labels.name}. Put their rows in one order.")
    return source._replace(blocks=_with_labels(source.blocks, labels))


def _read_self_contained(path: str, kind: str, wanted: Wanted, options: DataOptions) -> Source:
    if kind == "text":
        from mlp_eval.data.table import table_source

        return table_source(path, wanted, options)
    if kind in ("zip", "pickle"):
        arrays = array_sets.npz_members(path) if kind == "zip" else array_sets.pickled_arrays(path)
        return array_sets.pick(arrays, options, wanted)
    if kind == "folder" and (arrays := array_sets.idx_files(path)):
        return array_sets.pick(arrays, options, wanted)._replace(is_pixels=True)
    if kind == "image" and wanted.labelled:
        raise UsageError(f"{path} is one image, without a label. Use `predict`, or a folder for each class.")
    if kind in ("folder", "image"):
        from mlp_eval.data.images import folder_source, image_source

        return (
            folder_source(path, wanted, options)
            if kind == "folder"
            else image_source([path], None, wanted, options)
        )
    if kind == "binary":
        raise FileError(
            "it is neither UTF-8 text nor idx, npy, npz, a pickle or an image. Save tables as UTF-8 CSV."
        )
    raise FileError(f"it is {kind}, which is read as weights, not as data.")


def _open_array(path: str, kind: str) -> Stored:
    return open_idx(path) if kind == "idx" else open_npy(path, lambda: open_unpacked(path))


def read_labels(path: str, wanted: Wanted, options: DataOptions) -> tuple[Stored, list[str] | None]:
    """The labels, and the first cells of their index column if they have one."""
    with reading(path):
        kind = kind_of_file(path)
        if kind in ("idx", "npy"):
            return _open_array(path, kind), None
        if kind != "text":
            raise FileError("labels must be in an idx, npy or text file.")
        from mlp_eval.data.table import table_source

        no_features = Wanted(0, wanted.classes, labelled=True)
        source = table_source(path, no_features, DataOptions(label_column=options.label_column))
        blocks = [block.labels for block in source.blocks if block.labels is not None]
        labels = np.concatenate(blocks) if blocks else np.empty(0)
        # Over a column of text, only the classes can tell a header from a label.
        if labels.dtype.hasobject and len(labels) > 1 and labels.shape[1] == 1:
            first, second = map(wanted.classes.index, labels[:2, 0])
            if first < 0 <= second:
                return in_memory(path, labels[1:]), None
        return in_memory(path, labels), source.keys


def _with_labels(blocks: Generator[Block, None, None], stored: Stored) -> Generator[Block, None, None]:
    """For sources that learn their length only at their end."""
    chunks = list(stored.chunks(1 << 16)) if stored.shape else []
    labels, rows = np.concatenate(chunks) if chunks else np.empty(0), 0
    for features, _ in blocks:
        rows += len(features)
        if rows <= len(labels):
            yield Block(features, labels[rows - len(features) : rows])
    if rows != len(labels):
        raise FileError(f"it has {rows} rows of features, but {stored.name} has {len(labels)} labels.")
