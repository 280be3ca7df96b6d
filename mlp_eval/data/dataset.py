"""Names data: a catalogued dataset, a path, or arrays."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlp_eval.data.array_sets import ArraySet
from mlp_eval.data.arrays import idx_in_memory, in_memory
from mlp_eval.data.opened import OpenData
from mlp_eval.data.options import DataOptions
from mlp_eval.data.source import Source
from mlp_eval.errors import FileError, UsageError
from mlp_eval.files.content import kind_of_file
from mlp_eval.files.faults import reading
from mlp_eval.store import catalogue
from mlp_eval.store.cache import Cache, Path

Opener = Callable[[DataOptions], Source]


class Dataset:
    """Rows that can be read any number of times, by any number of models. Nothing is read until then."""

    def __init__(
        self,
        name: str,
        open_source: Opener,
        options: DataOptions,
        labels: Source | None = None,
        class_names: tuple[str, ...] | None = None,
    ) -> None:
        self.name = name
        self.options = options
        self.class_names = class_names
        self._open_source = open_source
        self._labels = labels

    def open(self) -> OpenData:
        labels = self._labels
        if self.options.labels:
            from mlp_eval.data.paths import open_labels

            labels = open_labels(self.options.labels, self.options)
        return OpenData(self.name, self._open_source(self.options), labels, self.options, self.class_names)

    def with_options(self, options: DataOptions) -> "Dataset":
        return Dataset(self.name, self._open_source, options, self._labels, self.class_names)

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
    image_shape: str | Sequence[int] | None = None,
    pixel_range: int | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    test_size: float | None = None,
    seed: int | None = None,
    stratify: bool = False,
    limit: int | None = None,
    usual_split: str = "test",
    cache: Cache | None = None,
) -> Dataset:
    """`mnist`, `fashion-mnist` or a path. The keywords are the command line's options."""
    options = DataOptions(
        split=split,
        labels=os.fspath(labels) if labels else None,
        label_column=_texts(label_column),
        ignore_column=_texts(ignore_column),
        label_offset=label_offset,
        transpose_images=transpose_images,
        prepare=prepare,
        image_shape=None if image_shape is None else _sizes(image_shape),
        pixel_range=pixel_range,
        encoding=encoding,
        sheet=sheet,
        test_size=test_size,
        seed=seed,
        stratify=stratify,
        limit=limit,
        usual_split=usual_split,
    ).checked()
    if source in catalogue.DATASETS:
        return _catalogued(str(source), options, cache or Cache())
    from mlp_eval.data.paths import open_path

    path = os.fspath(source)
    if not os.path.exists(path):
        raise FileError(
            f"{path}: no such file or folder. The named datasets are {', '.join(catalogue.DATASETS)}."
        )
    return Dataset(path, lambda options: open_path(path, options), options)


def _texts(columns: str | int | Sequence[str | int]) -> tuple[str, ...]:
    return (str(columns),) if isinstance(columns, (str, int)) else tuple(map(str, columns))


def _sizes(shape: str | Sequence[int]) -> tuple[int, ...]:
    sizes = shape.replace("x", ",").split(",") if isinstance(shape, str) else list(map(str, shape))
    if not all(size.strip().isdecimal() for size in sizes):
        raise UsageError(f"--image-shape {shape} is not H,W or H,W,3 or 3,H,W.")
    return tuple(map(int, sizes))


def _catalogued(name: str, options: DataOptions, cache: Cache) -> Dataset:
    split = options.split or options.usual_split
    images, labels = (
        idx_in_memory(name, cache.read(entry)) for entry in catalogue.dataset_entries(name, split)
    )
    source = ArraySet(name, {"images": images, "labels": labels}, split, is_idx=True, roles=(0, 1))
    return Dataset(name, lambda _: source, options, class_names=catalogue.CLASS_NAMES.get(name))


def as_dataset(data: Any, labelled: bool) -> Dataset:
    """A dataset as it is, a path, a (features, labels) pair, or features alone."""
    if isinstance(data, Dataset):
        return data
    if isinstance(data, (str, os.PathLike)):
        return load_data(data)
    if labelled and not (isinstance(data, (tuple, list)) and len(data) == 2):
        raise UsageError("The data must come from load_data, or be a (features, labels) pair.")
    labels: Any
    features, labels = data if labelled else (data, None)
    options = DataOptions()
    apart: Source | None = _array(labels) if labelled else None
    if _has_named_columns(labels) and len(labels.columns) > 1:  # one-hot, and headed by the classes
        options, apart = DataOptions(label_column=_texts(labels.columns)), _in_memory(labels)
    return Dataset("arrays", lambda _: _in_memory(features), options, apart)


def _has_named_columns(values: Any) -> bool:
    return any(isinstance(name, str) for name in getattr(values, "columns", ()))


def _in_memory(features: Any) -> Source:
    if hasattr(features, "to_frame") and all(
        isinstance(name, str) for name in getattr(features, "index", [0])
    ):
        features = features.to_frame().T  # a Series that is one row
    if _has_named_columns(features):
        from mlp_eval.data.tables.frame import Frame

        return Frame(features)
    return _array(features)


def _array(values: Any) -> ArraySet:
    try:
        return ArraySet("arrays", {"array": in_memory("arrays", np.asarray(values))}, roles=(0, None))
    except ValueError:
        raise FileError("arrays: the rows differ in length.") from None


def image_files(datasets: list[Dataset]) -> Dataset:
    """Several single image files as one dataset."""
    from mlp_eval.data.images.folders import ImageFiles

    files = [each.name for each in datasets]
    name = files[0] if len(files) == 1 else f"{len(files)} images"
    return Dataset(name, lambda _: ImageFiles(name, files), datasets[0].options)
