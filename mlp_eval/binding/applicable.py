"""Sees that no option on the data is dropped unseen: each is applied, or is a usage error."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from mlp_eval.data.array_sets import ArraySet
from mlp_eval.data.dataset import Dataset
from mlp_eval.data.opened import OpenData
from mlp_eval.data.source import Source
from mlp_eval.errors import UsageError, listing
from mlp_eval.files.faults import reading

if TYPE_CHECKING:
    from mlp_eval.data.tables.table import Table

Stated = tuple[str, object]  # a field of DataOptions, and one of its values


def expect_applicable(data: OpenData) -> None:
    options, has_splits = data.options, bool(data.source.split)
    if options.test_size and data.source.files:
        raise UsageError("--test-size is for tables and arrays: nothing records the order of image files.")
    if options.test_size and has_splits and not options.split:
        raise UsageError(f"{data.name} comes in splits. Name the one that --test-size divides with --split.")
    made = ("all", "test", "train") if options.test_size else ("all",)
    if not has_splits and options.split not in (None, *made):
        raise UsageError(f"{data.name} has no {options.split} split. Leave out --split, or see --test-size.")
    for fault in _inapplicable(data).values():
        raise UsageError(fault)


def share_options(datasets: Sequence[Dataset]) -> list[Dataset]:
    """Each dataset keeps the options that suit it. One that suits none stays, and is refused."""
    faults = [set(_inapplicable(dataset.open())) for dataset in datasets]
    everywhere = set.intersection(*faults)
    return [_without(dataset, own - everywhere) for dataset, own in zip(datasets, faults, strict=True)]


def _without(dataset: Dataset, dropped: set[Stated]) -> Dataset:
    options = dataset.options
    return dataset.with_options(
        options._replace(
            label_column=tuple(
                name for name in options.label_column if ("label_column", name) not in dropped
            ),
            ignore_column=tuple(
                name for name in options.ignore_column if ("ignore_column", name) not in dropped
            ),
            prepare=None if ("prepare", options.prepare) in dropped else options.prepare,
            encoding=None if ("encoding", options.encoding) in dropped else options.encoding,
            sheet=None if ("sheet", options.sheet) in dropped else options.sheet,
            pixel_range=None if ("pixel_range", options.pixel_range) in dropped else options.pixel_range,
        )
    )


def _inapplicable(data: OpenData) -> dict[Stated, str]:
    options, faults = data.options, {}
    for field, source, names in (
        ("label_column", data.labels or data.source, options.label_column),
        ("ignore_column", data.source, options.ignore_column),
    ):
        for name in names:
            if fault := _column_fault(source, name):
                faults[field, cast(object, name)] = f"--{field.replace('_', '-')} {name} {fault}."
    sources = list(filter(None, [data.source, data.labels]))
    if options.encoding and not any(source.takes_encoding for source in sources):
        faults["encoding", options.encoding] = f"--encoding is for text files, and {data.name} is none."
    if options.sheet and not any(source.takes_sheet for source in sources):
        faults["sheet", options.sheet] = f"--sheet is for workbooks, and {data.name} is none."
    if options.prepare and not data.source.files:
        faults["prepare", options.prepare] = f"--prepare is for image files, and {data.name} holds none."
    if options.pixel_range == 1 and data.source.files:
        faults["pixel_range", 1] = "Image files are read as 0..255. Leave out --pixel-range."
    return faults


def _column_fault(source: Source, name: str) -> str | None:
    if isinstance(source, ArraySet) or source.files:
        return f"is for tables, and {source.name} is none"
    table = cast("Table", source)
    with reading(table.name):
        if table.locate(name) is not None:
            return None
    has = (
        f"the columns {listing(table.header)}"
        if table.header
        else f"no header, and columns 0 to {table.width - 1}"
    )
    return f"is not in the table, which has {has}"
