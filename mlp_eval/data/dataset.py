"""Names a source of rows, and hands it to the reader that its content calls for."""

import os
from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np

from mlp_eval.data import array_sets
from mlp_eval.data.arrays import Stored, in_memory, open_idx, open_npy
from mlp_eval.data.source import Block, DataOptions, Source, Wanted, columns_by_name
from mlp_eval.data.stream import Stream
from mlp_eval.errors import FileError, MissingFacts, UsageError
from mlp_eval.files.content import kind_of_file, open_unpacked
from mlp_eval.files.faults import reading
from mlp_eval.store import catalogue
from mlp_eval.store.cache import Cache, Path

Reader = Callable[[Wanted, DataOptions], Source]


class Dataset:
    """Rows that can be read any number of times. How depends on the model, so nothing is read yet."""

    def __init__(
        self, name: str, read: Reader, options: DataOptions, class_names: tuple[str, ...] | None = None
    ) -> None:
        self.name = name
        self.options = options
        self.class_names = class_names
        self._read = read

    def open(self, wanted: Wanted) -> Stream:
        try:
            with reading(self.name):
                source = self._read(wanted, self.options)
            return Stream(self.name, source, wanted, self.options)
        except MissingFacts as missing:
            raise MissingFacts(self.name, missing.questions) from None

    def is_image_file(self) -> bool:
        with reading(self.name):
            return (
                self.name not in catalogue.DATASETS
                and os.path.isfile(self.name)
                and kind_of_file(self.name) == "image"
            )

    def __repr__(self) -> str:
        return f"Dataset({self.name!r})"


def load_data(
    source: Path = "mnist",
    *,
    split: str | None = None,
    labels: Path | None = None,
    label_column: str | int | Sequence[str | int] = (),
    ignore_column: str | int | Sequence[str | int] = (),
    label_offset: int = 0,
    transpose_images: bool = False,
    prepare: str | None = None,
    image_shape: Sequence[int] | None = None,
    limit: int | None = None,
    usual_split: str = "test",
    cache: Cache | None = None,
) -> Dataset:
    """`mnist`, `fashion-mnist` or a path. The keywords are the command line's options."""
    if split not in (None, "test", "train") or prepare not in (None, "digit", "resize"):
        raise UsageError("split must be test or train, and prepare must be digit or resize.")
    if (limit is not None and limit < 1) or abs(label_offset) >= 1 << 31:
        raise UsageError("limit must be at least 1, and label_offset a 32-bit number.")
    options = DataOptions(
        split,
        os.fspath(labels) if labels else None,
        _texts(label_column),
        _texts(ignore_column),
        label_offset,
        transpose_images,
        prepare,
        tuple(image_shape) if image_shape else None,
        limit,
        usual_split,
    )
    if source in catalogue.DATASETS:
        return _catalogued(str(source), options, cache or Cache())
    path = os.fspath(source)
    if not os.path.exists(path):
        raise FileError(
            f"{path}: no such file or folder. The named datasets are {', '.join(catalogue.DATASETS)}."
        )
    return Dataset(path, lambda wanted, options: _read_path(path, wanted, options), options)


def _texts(columns: str | int | Sequence[str | int]) -> list[str]:
    return [str(columns)] if isinstance(columns, (str, int)) else [str(column) for column in columns]


def as_dataset(data: Any, labelled: bool) -> Dataset:
    """A dataset as it is, a path, a (features, labels) pair, or features alone."""
    if isinstance(data, Dataset):
        return data
    if isinstance(data, (str, os.PathLike)):
        return load_data(data)
    if labelled and not (isinstance(data, (tuple, list)) and len(data) == 2):
        raise UsageError("The data must come from load_data, or be a (features, labels) pair.")
    features, labels = data if labelled else (data, None)

    def read(wanted: Wanted, _: DataOptions) -> Source:
        values, header = np.asarray(features), [str(name) for name in getattr(features, "columns", ())]
        if chosen := header and columns_by_name(header, wanted):  # of a DataFrame
            values, header = values[:, chosen], [header[at] for at in chosen]
        stored_labels = in_memory("labels", np.asarray(labels)) if labelled else None
        source = array_sets.array_source(in_memory("features", values), stored_labels, wanted)
        return source._replace(feature_names=tuple(header) or None)

    return Dataset("arrays", read, DataOptions())


def image_files(datasets: list[Dataset]) -> Dataset:
    """Several single image files as one dataset."""
    from mlp_eval.data.images import image_source

    files = [each.name for each in datasets]
    name = files[0] if len(files) == 1 else f"{len(files)} images"
    return Dataset(
        name, lambda wanted, options: image_source(files, None, wanted, options), datasets[0].options
    )


def _catalogued(name: str, options: DataOptions, cache: Cache) -> Dataset:
    split = options.split or options.usual_split
    images, labels = (cache.get(entry) for entry in catalogue.dataset_entries(name, split))

    def read(wanted: Wanted, options: DataOptions) -> Source:
        stored = _read_labels(options.labels, wanted, options) if options.labels else open_idx(labels)
        source = array_sets.array_source(open_idx(images), stored if wanted.labelled else None, wanted)
        return source._replace(split=split)

    return Dataset(name, read, options, catalogue.CLASS_NAMES.get(name))


def _read_path(path: str, wanted: Wanted, options: DataOptions) -> Source:
    kind = "folder" if os.path.isdir(path) else kind_of_file(path)
    labels = _read_labels(options.labels, wanted, options) if options.labels and wanted.labelled else None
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


def _read_labels(path: str, wanted: Wanted, options: DataOptions) -> Stored:
    with reading(path):
        kind = kind_of_file(path)
        if kind in ("idx", "npy"):
            return _open_array(path, kind)
        if kind != "text":
            raise FileError("labels must be in an idx, npy or text file.")
        from mlp_eval.data.table import table_source

        no_features = Wanted(0, wanted.classes, labelled=True)
        blocks = table_source(path, no_features, DataOptions(label_column=options.label_column)).blocks
        labels = [block.labels for block in blocks if block.labels is not None]
        return in_memory(path, np.concatenate(labels) if labels else np.empty(0))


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
