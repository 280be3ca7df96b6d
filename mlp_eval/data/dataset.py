"""Names data: a catalogued dataset, a path, or arrays."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeGuard

from mlp_eval.data.array_sets import ArraySet
from mlp_eval.data.arrays import idx_in_memory
from mlp_eval.data.opened import OpenData
from mlp_eval.data.options import DataOptions
from mlp_eval.data.source import Source
from mlp_eval.errors import FileError, UsageError
from mlp_eval.files.content import is_copy, kind_of_file
from mlp_eval.files.faults import reading
from mlp_eval.store import catalogue
from mlp_eval.store.cache import Cache, Path

Opener = Callable[[DataOptions], Source]
InMemory = Any  # a pandas or polars data frame, or whatever NumPy makes an array of


class Dataset:
    """Rows that can be read any number of times, by any number of models. Nothing is read until then."""

    def __init__(
        self,
        name: str,
        open_source: Opener,
        options: DataOptions,
        open_labels: Opener | None = None,
        class_names: tuple[str, ...] | None = None,
    ) -> None:
        self.name = name
        self.options = options
        self.class_names = class_names
        self._open_source = open_source
        self._open_labels = open_labels

    def open(self) -> OpenData:
        source = self._open_source(self.options)
        labels = self._open_labels(self.options) if self._open_labels else None
        return OpenData(str(self.name), source, labels, self.options, self.class_names)

    def with_options(self, options: DataOptions) -> "Dataset":
        return Dataset(self.name, self._open_source, options, self._open_labels, self.class_names)

    def is_image_file(self) -> bool:
        with reading(self.name):
            return (
                self.name not in catalogue.DATASETS
                and (is_copy(self.name) or os.path.isfile(self.name))
                and kind_of_file(self.name) == "image"
            )

    def __repr__(self) -> str:
        return f"Dataset({self.name!r})"


def load_data(
    source: Path | InMemory = "mnist",
    *,
    split: str | None = None,
    labels: Path | InMemory | None = None,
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
    strata: str | None = None,
    limit: int | None = None,
    usual_split: str = "test",
    cache: Cache | None = None,
) -> Dataset:
    """Names the data for `evaluate`, `predict` or `compare`.

    `source` is `mnist`, `fashion-mnist`, a path, `-` for stdin, a pandas or polars data frame, or an array.
    `labels` is a path, a frame or an array, where the source does not hold them. The other keywords are the
    command line's options.

    Example:
        load_data(frame, label_column="price", test_size=0.2, seed=42)
    """
    if _is_path(labels):
        labels = rereadable(os.fspath(labels)) or None
    options = DataOptions(
        split=split,
        labels=labels if isinstance(labels, str) else None,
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
        stratify=stratify or bool(strata),
        strata=strata,
        limit=limit,
        usual_split=usual_split,
    ).checked()
    open_labels = None if labels is None else _opener(labels, is_labels=True)
    if isinstance(source, str) and source in catalogue.DATASETS:
        arrays = _catalogued(source, split or usual_split, cache or Cache())
        return Dataset(source, lambda _: arrays, options, open_labels, catalogue.CLASS_NAMES.get(source))
    if not _is_path(source):
        return Dataset("arrays", _opener(source), options, open_labels)
    path = rereadable(os.fspath(source))
    if not (is_copy(path) or os.path.exists(path)):
        raise FileError(
            f"{path}: no such file or folder. The named datasets are {', '.join(catalogue.DATASETS)}."
        )
    if is_copy(path) and path == options.labels:
        raise UsageError(f"The data and the labels cannot both come from {path}.")
    return Dataset(path, _opener(path), options, open_labels)


def rereadable(path: str) -> str:
    """The path itself, or a copy in place of `-`, a pipe or a device. Nothing is read yet."""
    is_stdin = path in ("-", "/dev/stdin")
    is_stream = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    if is_copy(path) or not (is_stdin or is_stream):
        return path
    from mlp_eval.files import pipes

    return pipes.of_stdin() if is_stdin else pipes.of_pipe(path)


def _is_path(source: Any) -> TypeGuard[Path]:
    return isinstance(source, (str, os.PathLike))


def _opener(source: str | InMemory, is_labels: bool = False) -> Opener:
    if isinstance(source, str):
        from mlp_eval.data.paths import open_labels, open_path

        return partial(open_labels if is_labels else open_path, source)
    from mlp_eval.data.in_memory import open_held, open_held_labels

    return partial(open_held_labels if is_labels else open_held, source)


def _texts(columns: str | int | Sequence[str | int]) -> tuple[str, ...]:
    return (str(columns),) if isinstance(columns, (str, int)) else tuple(map(str, columns))


def _sizes(shape: str | Sequence[int]) -> tuple[int, ...]:
    sizes = shape.replace("x", ",").split(",") if isinstance(shape, str) else list(map(str, shape))
    if not all(size.strip().isdecimal() for size in sizes):
        raise UsageError(f"--image-shape {shape} is not H,W or H,W,3 or 3,H,W.")
    return tuple(map(int, sizes))


def _catalogued(name: str, split: str, cache: Cache) -> ArraySet:
    if split == "all":
        from mlp_eval.data.splits import chained

        train, test = (_catalogued(name, each, cache).arrays for each in ("train", "test"))
        images, labels = map(chained, zip(train, test, strict=True))
    else:
        images, labels = (
            idx_in_memory(name, cache.read(entry)) for entry in catalogue.dataset_entries(name, split)
        )
    return ArraySet(name, {"images": images, "labels": labels}, split, is_idx=True, roles=(0, 1))


def as_dataset(data: Any, labelled: bool) -> Dataset:
    """A dataset as it is, a path, a data frame, a (features, labels) pair, or features alone."""
    if isinstance(data, Dataset):
        return data
    from mlp_eval.data.in_memory import has_named_columns, is_frame

    if _is_path(data) or is_frame(data) or not labelled:
        return load_data(data)
    if not (isinstance(data, (tuple, list)) and len(data) == 2):
        raise UsageError(
            "The data must come from load_data, or be a data frame or a (features, labels) pair."
        )
    features, labels = data
    # Several named columns are all labels: one-hot and headed by the classes, or targets.
    is_several = has_named_columns(labels) and len(labels.columns) > 1
    return load_data(features, labels=labels, label_column=list(labels.columns) if is_several else ())


def image_files(datasets: list[Dataset]) -> Dataset:
    """Several single image files as one dataset."""
    from mlp_eval.data.images.folders import ImageFiles

    files = [each.name for each in datasets]
    name = files[0] if len(files) == 1 else f"{len(files)} images"
    return Dataset(name, lambda _: ImageFiles(name, files), datasets[0].options)
