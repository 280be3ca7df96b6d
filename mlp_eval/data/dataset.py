"""Names a source of rows: a catalogued dataset, a path, or arrays."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlp_eval.data import array_sets
from mlp_eval.data.arrays import in_memory, open_idx
from mlp_eval.data.paths import read_labels, read_path
from mlp_eval.data.source import DataOptions, Source, Wanted, columns_by_name
from mlp_eval.data.stream import Stream
from mlp_eval.errors import FileError, MissingFacts, UsageError
from mlp_eval.files.content import kind_of_file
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
    return Dataset(path, lambda wanted, options: read_path(path, wanted, options), options)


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
        try:
            values = np.asarray(features)
        except ValueError:
            raise FileError("the rows of features differ in length.") from None
        # The names of a DataFrame's columns, or of a Series that is one row.
        names = features.axes[-1] if hasattr(features, "axes") and values.shape[-1] > 1 else ()
        header = list(names) if all(isinstance(name, str) for name in names) else []
        if chosen := header and columns_by_name(header, wanted):
            values, header = values[..., chosen], [header[at] for at in chosen]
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
        stored = read_labels(options.labels, wanted, options)[0] if options.labels else open_idx(labels)
        source = array_sets.array_source(open_idx(images), stored if wanted.labelled else None, wanted)
        return source._replace(split=split)

    return Dataset(name, read, options, catalogue.CLASS_NAMES.get(name))
