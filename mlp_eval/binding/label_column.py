"""Decides which of a table's columns hold the labels."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from mlp_eval.binding.selection import Selection
from mlp_eval.binding.values import BRIGHT, has_image_width
from mlp_eval.data.opened import OpenData
from mlp_eval.data.source import Labels
from mlp_eval.data.tables.numbers import is_number
from mlp_eval.data.tables.table import Table, plain_name
from mlp_eval.errors import FileError, Question, listing
from mlp_eval.facts import Fact
from mlp_eval.model import Model
from mlp_eval.tasks.classes import Classes
from mlp_eval.tasks.task import Classification, Task

CLEAR_NAMES = ("label", "target")
LIKELY_NAMES = ("class", "y")  # these head features too: a ticket's class, a point's height
ROWS_TO_TELL_AN_ID = 20  # among fewer, any whole numbers may all differ
BLANK_CORNER, BUSY_COLUMN = 0.97, 0.9  # shares of zeros in an image's corner, and at most in its labels


class Found(NamedTuple):
    """Without an origin, the columns are only candidates, and the user is asked."""

    columns: list[int]
    origin: str | None


def named_columns(table: Table, names: Sequence[str]) -> list[int]:
    return list(dict.fromkeys(at for name in names for at in table.locate(name) or ()))


def could_label(task: Task, table: Table, at: int) -> bool:
    return (
        task.classes.could_label(table.tally(at))
        if isinstance(task, Classification)
        else table.is_numeric[at]
    )


def is_label_name(title: str) -> bool:
    return title.casefold() in (*CLEAR_NAMES, *LIKELY_NAMES)


def find_labels(
    table: Table, free: list[int], features: int, task: Task, model: Model | None, is_required: bool
) -> Found:
    """`features` is how many of the free columns are inputs. Finds no column if the count does not fit."""
    spare, usual_width = len(free) - features, task.label_widths[0]
    headed = [at for at in free if table.title(at).casefold() in CLEAR_NAMES]
    if headed and not spare == usual_width > 1:
        return Found(headed, "header" if len(headed) == 1 else None)
    if not isinstance(task, Classification):
        return _find_amounts(table, free, features, usual_width, is_required)
    if spare > 1 and spare in task.label_widths and (ends := _hot_ends(table, free, spare)):
        return Found(ends[0], "data") if len(ends) == 1 else Found(free, None)
    last = free[-1:] if free and is_label_name(table.title(free[-1])) else []
    if last and (spare > 0 or is_required):
        return Found(last, "header")
    if spare < 1 or (features and spare > 1):
        return Found([], "data")
    if len(free) == 1:
        return Found(free, "data")
    candidates = _candidates(table, free, features, task, model)
    if len(candidates) != 1 or (features and _may_hide_an_id(table, free, candidates[0])):
        return Found(candidates or free, None)
    # A table to predict need not have labels, and one that has them has them at an end.
    is_settled = (
        is_required or candidates[0] in (free[0], free[-1]) or is_label_name(table.title(candidates[0]))
    )
    return Found(candidates, "data" if is_settled else None)


def _find_amounts(table: Table, free: list[int], features: int, count: int, is_required: bool) -> Found:
    """Any column of numbers could hold amounts, so only a name or the lack of others tells."""
    spare = len(free) - features
    if count == 1 and free and table.title(free[-1]).casefold() == "y" and (spare > 0 or is_required):
        return Found(free[-1:], "header")
    if spare < count or (features and spare > count):
        return Found([], "data")
    numeric = [at for at in free if table.is_numeric[at]]
    return Found(numeric or free, "data" if not features and len(numeric) == count else None)


def _hot_ends(table: Table, free: list[int], width: int) -> list[list[int]]:
    """Of the first and the last `width` columns, those with only 0 and 1, and some of each."""
    ends = [free] if width == len(free) else [free[:width], free[-width:]]
    return [end for end in ends if {value for at in end for value in table.tally(at)} == {0, 1}]


def _candidates(
    table: Table, free: list[int], features: int, task: Classification, model: Model | None
) -> list[int]:
    texts = [at for at in free if not table.is_numeric[at]]
    if names_classes := [
        at for at in texts if task.classes.is_named and task.classes.has_all(table.tally(at))
    ]:
        return names_classes
    is_pixels = bool(features) and _holds_pixels(table, free, model)
    places = [free[0], free[-1]] if features and (is_pixels or not table.header) else free
    # Text cannot go into a network, so a column of it is the labels or a fault.
    is_only_text = bool(features) and len(texts) == 1
    candidates = [
        at for at in places if (is_only_text and at in texts) or task.classes.could_label(table.tally(at))
    ]
    if is_pixels and len(candidates) == 2:
        return _without_a_blank_corner(table, candidates, len(task.classes.names))
    return candidates


def _may_hide_an_id(table: Table, free: list[int], label: int) -> bool:
    """An id under an unknown name makes a table without labels as wide as one with them."""
    first = free[0]
    if first == label:
        return False
    is_telling = table.is_mostly_distinct(first) and table.tally(first).total() >= ROWS_TO_TELL_AN_ID
    return is_telling or table.counts_rows(first) or table.rises(first)


def _holds_pixels(table: Table, free: list[int], model: Model | None) -> bool:
    if model and ((model.scaling and model.scaling.is_for_pixels) or len(model.input_shape or ()) > 1):
        return True
    if not has_image_width(len(free) - 1):
        return False
    values = [value for at in free[1 : -1 : len(free) // 16] for value in table.tally(at)]
    numbers = [value for value in values if not isinstance(value, str) and 0 <= value <= 255]
    is_eight_bit = max(numbers, default=0) >= BRIGHT and all(value.is_integer() for value in numbers)
    is_unit = max(numbers, default=2) <= 1 and not all(value.is_integer() for value in numbers)
    return len(numbers) == len(values) and (is_eight_bit or is_unit)


def _without_a_blank_corner(table: Table, ends: list[int], classes: int) -> list[int]:
    """An image's corner is nearly always 0. With two classes, so may a rare label be."""
    zeros = [tally[0] / max(1, tally.total()) for tally in map(table.tally, ends)]
    is_corner = max(zeros) >= (BLANK_CORNER if classes > 2 else 1)
    return [ends[zeros.index(min(zeros))]] if is_corner and min(zeros) <= BUSY_COLUMN else ends


def label_question(table: Table, candidates: list[int]) -> Question:
    values, hint = "a name, a position from 0, first or last", ""
    if not table.header:
        values = "first, last, or a position from 0"
    elif len(candidates) == 1:
        hint = (
            f"{table.title(candidates[0])} could; if it is a feature, leave another out with --ignore-column"
        )
    else:
        hint = f"it could be {listing([table.title(at) for at in candidates], 12)}"
    return Question("label-column", f"which column of {table.name} holds the labels", values, hint)


def with_labels(selection: Selection, table: Table, found: Found, task: Task, is_named: bool) -> Selection:
    columns, origin = found
    ends = {} if table.header else {0: "first", table.width - 1: "last"}
    title = listing([ends.get(at, table.title(at)) for at in columns], 3)
    classes = task.classes if isinstance(task, Classification) else None
    if classes and table.header and len(columns) == len(classes.names):
        columns = _in_class_order(table, columns, classes)
    return selection._replace(
        labels=Labels(tuple(columns), bool(classes and classes.differ_only_as_text)),
        label_titles=tuple(map(table.title, columns)) if table.header else (),
        inferred_label_column=None if is_named else title,
        facts={"label_column": Fact(title, str(origin)), **selection.facts},
    )


def _in_class_order(table: Table, columns: list[int], classes: Classes) -> list[int]:
    """One-hot columns go by their headers where those name the classes, plainly or as in species_cat."""
    by_plain_name = {plain_name(name): index for index, name in enumerate(classes.names)}

    def index(name: str) -> int:
        found = classes.index(name)
        return by_plain_name.get(plain_name(name), -1) if found < 0 and classes.is_named else found

    titles = list(map(table.title, columns))
    start, end = _shared_start(titles), _shared_start([title[::-1] for title in titles])
    for first, last in (0, 0), (start, 0), (0, end), (start, end):
        names = [title[first : len(title) - last] for title in titles]
        indices = list(map(index, names))
        if sorted(indices) == list(range(len(columns))):
            return [at for _, at in sorted(zip(indices, columns, strict=True))]
        for place, (name, found) in enumerate(zip(names, indices, strict=True)):
            if found not in (-1, place) and not is_number(name):
                raise FileError(
                    f"its label columns {listing(titles)} do not all name a class, and {titles[place]} "
                    f"is out of order. The classes are {listing(classes.names)}."
                )
    return columns


def _shared_start(titles: list[str]) -> int:
    """How many characters all the titles start with, up to the last punctuation among those."""
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*titles, strict=False))
    return max((at for at, (letter, *_) in enumerate(shared, 1) if not letter.isalnum()), default=0)


def stated_labels(table: Table, data: OpenData, model: Model) -> Found:
    """The columns that an option names, else those that the model names if the table has them all."""
    if data.options.label_column:
        return Found(named_columns(table, data.options.label_column), "option")
    found = [at for name in model.label_names if table.header and (at := table.find(name)) is not None]
    return Found(found if len(found) == len(model.label_names) else [], "file")


def with_labels_from_table(selection: Selection, model: Model, data: OpenData, task: Task) -> Selection:
    """For labels in a table of their own."""
    table = data.labels
    assert isinstance(table, Table)
    if (named := stated_labels(table, data, model)).columns:
        return with_labels(selection, table, named, task, is_named=True)
    free = [at for at in range(table.width) if not table.is_filler(at)]
    if len(free) - 1 in task.label_widths or table.header:
        free = [at for at in free if not table.is_id(at)]
    columns, origin = find_labels(table, free, 0, task, None, is_required=True)
    if not columns:
        raise FileError("it has no column for the labels. Give one label to a line, or use --label-column.")
    if origin is None:
        return selection._replace(questions=(*selection.questions, label_question(table, columns)))
    if not table.header and not table.is_numeric[columns[0]]:
        # Over a column of text, only the classes can tell a header from a label.
        first, *rest = table.first_cells(columns[0])
        if (
            rest
            and isinstance(task, Classification)
            and task.classes.index(first) < 0 <= task.classes.index(rest[0])
        ):
            table.take_first_row_as_header()
    return with_labels(selection, table, Found(columns, origin), task, is_named=table.width == 1)
