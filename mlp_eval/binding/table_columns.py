"""Decides which of a table's columns are a model's features."""

import shlex

from mlp_eval.binding.feature_names import columns_by_name, dummy_names, names_question, order_question
from mlp_eval.binding.label_column import (
    ROWS_TO_TELL_AN_ID,
    Found,
    could_label,
    find_labels,
    is_label_name,
    label_question,
    named_columns,
    stated_labels,
    with_labels,
)
from mlp_eval.binding.selection import Selection
from mlp_eval.data.opened import OpenData
from mlp_eval.data.source import Numbers
from mlp_eval.data.tables.table import Table
from mlp_eval.errors import FileError, Question, listing
from mlp_eval.facts import Fact
from mlp_eval.model import Model
from mlp_eval.tasks.task import Classification, Task


def select_columns(model: Model, data: OpenData, task: Task, has_labels: bool) -> Selection:
    """Without `has_labels` the table may still hold labels, which are then only kept out of the features."""
    table = data.source
    assert isinstance(table, Table)
    labels = Found([], "option") if data.labels else stated_labels(table, data, model)
    named = labels.columns
    taken = {*named, *named_columns(table, data.options.ignore_column)}
    by_name = columns_by_name(table, model, taken)
    needed = 0 if by_name else model.input_width
    taken.update(by_name or ())
    free = [at for at in range(table.width) if at not in taken and not table.is_filler(at)]
    if question := not by_name and names_question(table, model):
        return _provisional(table, free, question)
    spare = {0} if named else {*task.label_widths, *([] if has_labels else [0])}
    ids = _ids(table, free, task, is_spare=len(free) - needed - 1 in spare, has_labels=bool(named))
    if _takes_all(model, len(free) - needed, spare):
        ids = []
    free = sorted(set(free) - set(ids))
    if not named and (has_labels or not by_name):
        labels = find_labels(table, free, needed, task, model, is_required=has_labels)
    features = by_name or sorted(set(free) - set(labels.columns))
    if not labels.origin:
        return _provisional(table, features, label_question(table, labels.columns))
    lacks_labels = has_labels and not labels.columns
    if len(features) != model.input_width or lacks_labels:
        raise _misfit(table, features, ids, model.input_width, lacks_labels)
    if not (labels.columns or by_name) and _may_end_in_labels(table, features, ids, task):
        return _provisional(table, features, label_question(table, features[-1:]))
    selection = _selection(table, features, bool(by_name))
    if question := not by_name and order_question(table, model, features):
        selection = selection._replace(questions=(question,))
    if has_labels:
        return with_labels(selection, table, labels, task, is_named=bool(named))
    return selection._replace(label_titles=tuple(map(table.title, named)) if table.header else ())


def _takes_all(model: Model, left_over: int, label_widths: set[int]) -> bool:
    """Preprocessing that goes by position takes the text as well, and may itself drop the ids."""
    categories = model.preprocessing.categories.values() if model.preprocessing else ()
    if any(not each.names for each in categories):
        return left_over in label_widths
    return bool(categories or model.lone_encoders) and left_over == min(label_widths)


def _ids(table: Table, free: list[int], task: Task, is_spare: bool, has_labels: bool) -> list[int]:
    """Columns that only tell rows apart: ids, and text such as names or notes. Categories are not."""

    def is_note(at: int) -> bool:
        if table.is_numeric[at] or not table.is_mostly_distinct(at):
            return False
        has_classes = isinstance(task, Classification) and task.classes.has_all(table.tally(at))
        return has_labels or not (has_classes or is_label_name(table.title(at)))

    def is_index(at: int) -> bool:
        """A first column that counts rows may be a feature or the labels, unless one is to spare."""
        return at == free[0] and is_spare and table.counts_rows(at)

    return [at for at in free if (table.header and table.is_id(at)) or is_index(at) or is_note(at)]


def _may_end_in_labels(table: Table, features: list[int], ids: list[int], task: Task) -> bool:
    """In a few rows a feature such as store_id looks like an id, and the labels would take its place."""
    is_doubtful = any(
        table.title(at).casefold() != "id" and table.tally(at).total() < ROWS_TO_TELL_AN_ID for at in ids
    )
    return is_doubtful and could_label(task, table, features[-1])


def _selection(table: Table, features: list[int], is_by_name: bool) -> Selection:
    selection = Selection(Numbers(tuple(features)), is_by_name=is_by_name)
    if not table.header:
        return selection
    # A reader of the report can then see which columns went in, and in what order.
    names = tuple(map(table.title, features))
    shown = ", ".join(names if len(names) <= 4 else [*names[:2], "...", names[-1]])
    fact = Fact(shown, "by name" if is_by_name else "by position")
    return selection._replace(feature_names=names, facts={"features": fact})


def _provisional(table: Table, columns: list[int], question: Question) -> Selection:
    numeric = [at for at in columns if table.is_numeric[at] and not table.is_id(at)]
    return _selection(table, numeric, is_by_name=False)._replace(questions=(question,))


def _misfit(table: Table, features: list[int], ids: list[int], inputs: int, lacks_labels: bool) -> FileError:
    left_out = f" (leaving out the id {listing([table.title(at) for at in ids], 3)})" if ids else ""
    if len(features) == inputs:
        return FileError(
            f"it has the model's {inputs} features{left_out}, and no column that could hold the labels. "
            "Name one with --label-column, or give them with --labels."
        )
    if lacks_labels:
        count = f"{len(features)} columns{left_out}, but the model takes {inputs} features and a label"
    else:
        count = f"{len(features)} features{left_out}, but the model takes {inputs}"
    advice = " Name the labels with --label-column." * (lacks_labels and len(features) > inputs)
    texts = [table.title(at) for at in features if not table.is_numeric[at]]
    if texts and table.header and not lacks_labels and (names := dummy_names(table, features, inputs)):
        return FileError(
            f"it has {count}, which is what pandas.get_dummies would make of {listing(texts)}. If that ran "
            f"in training, use --feature-names {shlex.quote(','.join(names))}. "
            "Else give the encoders as --preprocess."
        )
    if texts:
        advice += (
            f" It has text in {listing(texts)}: give the saved encoders as --preprocess, "
            f"or list the inputs, with dummies such as {texts[0]}_VALUE, as --feature-names."
        )
    if len(features) > inputs:
        advice += " Leave columns out with --ignore-column."
    elif ids:
        advice += " If the id is an input too, list all inputs with --feature-names."
    return FileError(f"it has {count}.{advice}")
