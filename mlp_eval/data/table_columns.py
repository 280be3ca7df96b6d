"""Decides which of a table's columns are the features, and which the labels."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mlp_eval.data.source import DataOptions, Wanted, columns_by_name, expect_features, find_column, is_square
from mlp_eval.data.table_header import LABEL_HEADERS
from mlp_eval.data.table_layout import Layout
from mlp_eval.errors import FileError, MissingFacts, Question, UsageError, listing

INDEX_HEADERS = r"(?i)|id|index|idx|row|row_?(id|num\w*)|image_?id|no\.?|#|unnamed: 0"


class Columns(NamedTuple):
    features: list[int]
    labels: list[int]
    origin: str  # of the choice of labels


def choose_columns(layout: Layout, wanted: Wanted, options: DataOptions) -> Columns:
    ignored = set(_named(layout, options.ignore_column, "--ignore-column", wanted.labelled))
    labels = _named(layout, options.label_column, "--label-column", wanted.labelled)
    by_name = columns_by_name(layout.header, wanted) if layout.header else None
    taken = {*ignored, *labels, *(by_name or ())}
    free = [at for at in range(layout.width) if at not in taken and not _is_no_data(layout, at)]
    needed = 0 if by_name else wanted.inputs
    origin = "option" if labels else "header"
    classes = len(wanted.classes.names)
    has_one_each = wanted.classes.multilabel and len(free) - needed == classes
    if not labels and not has_one_each and (wanted.labelled or not by_name):
        labels = _labels_by_header(layout, free, wanted.labelled or len(free) > needed)
        free = [at for at in free if at not in labels]
    label_widths = {0} if labels else {1, classes, *([] if wanted.labelled else [0])}
    if free and len(free) - needed - 1 in label_widths and is_index(layout, free[0]):
        free = free[1:]
    # Text is no feature, and no label either once that is found, or if there are too many kinds of it.
    notes = [
        at for at in free if not layout.is_numeric[at] and (labels or len(set(layout.column(at))) > classes)
    ]
    if len(free) - len(notes) - needed == (not labels and wanted.labelled):
        free = [at for at in free if at not in notes]
    if not labels and (wanted.labelled or (not by_name and len(free) > needed)):
        width = len(free) - needed if len(free) - needed in label_widths - {0} else 1
        if not wanted.inputs and len(free) != width:
            raise FileError(f"it has {len(free)} columns. Give one label to a line, or use --label-column.")
        if not by_name and len(free) != needed + width:
            raise FileError(
                f"it has {len(free)} columns, but the model takes {needed} features, and a label makes "
                f"{needed + 1}.{_advice(len(free) > needed)}"
            )
        labels, origin = _labels_at_an_end(layout, free, width, wanted), "data"
        free = [at for at in free if at not in labels]
    if not wanted.inputs:  # a file of labels
        free = []
    elif not by_name:
        expect_features(len(free), wanted, _advice(len(free) > needed))
    return Columns(
        by_name or free, _in_class_order(layout, labels, wanted) if wanted.labelled else [], origin
    )


def _advice(has_too_many: bool) -> str:
    return " Leave columns out with --ignore-column." if has_too_many else ""


def _named(layout: Layout, names: Sequence[str], option: str, must_exist: bool) -> list[int]:
    """Each is a header's name, a position from 0 (or back from -1), `first`, `last`, or a comma list."""
    header = layout.header or []
    found = []
    for text in names:
        for name in [text] if find_column(header, text) is not None else text.split(","):
            position = {"first": str(int(_is_no_data(layout, 0))), "last": "-1"}.get(
                name.strip(), name.strip()
            )
            last = layout.width - _is_no_data(layout, layout.width - 1)
            if (at := find_column(header, name)) is not None:
                found.append(at)
            elif re.fullmatch(r"-?\d{1,9}", position) and -last <= int(position) < last:
                found.append(int(position) % last)
            elif must_exist:
                has = (
                    f"the columns {listing(header)}" if header else f"no header, and columns 0 to {last - 1}"
                )
                raise UsageError(f"{option} {name} is not in the table, which has {has}.")
    return list(dict.fromkeys(found))


def _is_no_data(layout: Layout, at: int) -> bool:
    """An empty column, as a separator at the end of each line makes, or a plain row index."""
    name = layout.header[at] if layout.header else None
    if layout.is_blank[at] and not name:
        return not layout.column(at)
    if name is None or at > 0:
        return (name or "").startswith("Unnamed: 0")  # the index of an earlier save
    return name in ("", "Unnamed: 0", "Unnamed: 0.1") or (
        bool(re.fullmatch(INDEX_HEADERS, name)) and _counts_rows(layout, at)
    )


def is_index(layout: Layout, at: int) -> bool:
    return bool(layout.header and re.fullmatch(INDEX_HEADERS, layout.header[at])) or _counts_rows(layout, at)


def _counts_rows(layout: Layout, at: int) -> bool:
    cells = layout.column(at)
    return len(cells) > 2 and any(
        cells == [str(first + row) for row in range(len(cells))] for first in (0, 1)
    )


def _labels_by_header(layout: Layout, free: list[int], may_be_y: bool) -> list[int]:
    for names in LABEL_HEADERS, ("y",) if may_be_y else ():
        matches = [at for at in free if layout.title(at).casefold() in names]
        if len(matches) > 1:
            raise _ask(layout, matches)
        if matches:
            return matches
    return []


def _in_class_order(layout: Layout, labels: list[int], wanted: Wanted) -> list[int]:
    """One-hot columns that are headed by the classes, plainly or as in species_cat, go by those names."""
    titles = [layout.title(at) for at in labels]
    for names in titles, [title.split("_", titles[0].count("_"))[-1] for title in titles]:
        indices = list(map(wanted.classes.index, names))
        if layout.header and sorted(indices) == list(range(len(wanted.classes.names))):
            return [at for _, at in sorted(zip(indices, labels, strict=True))]
    return labels


def _labels_at_an_end(layout: Layout, free: list[int], width: int, wanted: Wanted) -> list[int]:
    if not free:
        raise FileError("it has no column left for the labels. Give them with --labels.")
    ends = [free[:width], free[-width:]]
    if ends[0] == ends[1]:
        return ends[0]
    if width > 1:
        likely = _hot_ends(layout, ends)
    elif (
        len(texts := [end for end in ends if not layout.is_numeric[end[0]]]) == 1
        and len(free) > wanted.inputs
    ):
        likely = texts  # which cannot be a feature
    else:
        likely = [end for end in ends if wanted.classes.could_label(layout.column(end[0]))]
        if len(likely) == 2 and _holds_pixels(layout, wanted):
            likely = _without_a_blank_corner(layout, likely, wanted)
    if len(likely) != 1:
        raise _ask(layout, free)
    return likely[0]


def _hot_ends(layout: Layout, ends: list[list[int]]) -> list[list[int]]:
    """Those with only 0 and 1, and some of each."""
    cells = [{cell for at in end for cell in layout.column(at)} for end in ends]
    return [end for end, seen in zip(ends, cells, strict=True) if set(map(layout.number, seen)) == {0, 1}]


def _holds_pixels(layout: Layout, wanted: Wanted) -> bool:
    values = (layout.number(cell) for row in layout.sample[:5] for cell in row[1:])
    return is_square(wanted.inputs) and not any(value < 0 or value > 255 for value in values)


def _without_a_blank_corner(layout: Layout, ends: list[list[int]], wanted: Wanted) -> list[list[int]]:
    """An image's corner is nearly always 0. With two classes, so may a rare label be."""
    columns = [layout.column(at) for (at,) in ends]
    blank = [sum(layout.number(cell) == 0 for cell in cells) / max(1, len(cells)) for cells in columns]
    is_corner = max(blank) >= (0.97 if len(wanted.classes.names) > 2 else 1)
    return [ends[blank.index(min(blank))]] if is_corner and min(blank) <= 0.9 else ends


def _ask(layout: Layout, columns: list[int]) -> MissingFacts:
    values = "first, last, or a position from 0"
    if layout.header:
        values = f"{values}, or one of {listing([layout.title(at) for at in columns], 12)}"
    return MissingFacts("", [Question("label-column", "which column holds the labels", values)])
