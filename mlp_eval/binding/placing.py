"""Completes a model's preprocessing with what only the table can show: which column each part is for."""

from collections.abc import Sequence

from mlp_eval.binding.dummies import with_dummies
from mlp_eval.binding.encoders import with_encoders, without_a_table
from mlp_eval.binding.label_column import is_label_name, label_question, named_columns
from mlp_eval.binding.plan import RunOptions
from mlp_eval.binding.selecting import select
from mlp_eval.binding.selection import Selection
from mlp_eval.binding.task_choice import choose_task
from mlp_eval.data.opened import OpenData
from mlp_eval.data.source import Numbers
from mlp_eval.data.tables.table import Table, plain_name
from mlp_eval.errors import FileError, MissingFacts, listing
from mlp_eval.files.faults import reading
from mlp_eval.graph.preprocessing import Preprocessing
from mlp_eval.model import Model, unplaced_question
from mlp_eval.weights.attaching import with_transformers

MOST_STACKED = 3


def placed(model: Model, data: OpenData, run: RunOptions) -> Model:
    """Raises MissingFacts where the table does not settle it."""
    table = data.source
    if isinstance(table, Table) and not table.header and _starts_with_names(table, model):
        table.take_first_row_as_header()
    if model.unplaced:
        model = _with_unplaced(model, data, run)
    if not isinstance(table, Table):
        return without_a_table(model)
    if table.header:
        with reading(table.name):
            fills = {table.find(name): value for name, value in model.fill_by_column.items()}
            model = with_dummies(model, table, fills)
    if not model.lone_encoders:
        return model
    features = _feature_columns(model, data, run)
    left_out = {*features, *named_columns(table, data.options.ignore_column)}
    return with_encoders(model, data, features, [at for at in range(table.width) if at not in left_out])


def _starts_with_names(table: Table, model: Model) -> bool:
    """Over a few rows of text, only the model can tell a header from a row."""
    columns = list(map(table.first_cells, range(table.width))) if not any(table.is_numeric) else []
    first = {plain_name(cells[0]) for cells in columns if len(cells) > 1}
    names = [*model.input_names, *(name.rpartition("_")[0] for name in model.input_names)]
    return not first.isdisjoint(map(plain_name, filter(None, names)))


def _with_unplaced(model: Model, data: OpenData, run: RunOptions) -> Model:
    """A model without names takes the table's columns in order, and a scaler changes some in place."""
    table, parts = data.source, model.unplaced
    if not (isinstance(table, Table) and table.header and all(part.keeps_columns for part in parts)):
        raise MissingFacts(model.source, [unplaced_question(model)])
    names = {at: table.title(at) for at in _feature_columns(model, data, run)}
    for part in parts:
        with reading(table.name):
            places = {name: table.find(name) for name in part.inputs or ()}
            if lacking := [name for name, at in places.items() if at not in names]:
                raise FileError(f"it has no feature {listing(lacking)}, which {part.name} takes.")
        names |= {at: name for name, at in places.items() if at is not None}
    in_place = tuple(names.values())
    rivals = {} if model.preprocessing else _stacked(in_place, parts)
    return with_transformers(model._replace(feature_names=in_place, unplaced=(), rival_orders=rivals), parts)


def _stacked(names: tuple[str, ...], parts: Sequence[Preprocessing]) -> dict[str, list[int]]:
    """The orders that `np.hstack` would give: one part's columns ahead of the others, or after them."""
    places, orders = {name: at for at, name in enumerate(names)}, {}
    for part in parts[-MOST_STACKED:]:
        own = [places[name] for name in part.inputs or ()]
        rest = sorted(set(places.values()) - set(own))
        for order in own + rest, rest + own:
            orders[",".join(names[at] for at in order)] = order
    return orders


def _feature_columns(model: Model, data: OpenData, run: RunOptions) -> list[int]:
    table = data.source
    assert isinstance(table, Table)
    selection = select(model, data, choose_task(model, data, run), run.labelled)
    assert isinstance(selection.features, Numbers)
    if _took_text_for_labels(selection, table):
        raise MissingFacts(model.source, [label_question(table, list(range(table.width)))])
    if selection.questions:
        raise MissingFacts(model.source, selection.questions)
    return list(selection.features.columns)


def _took_text_for_labels(selection: Selection, table: Table) -> bool:
    """Without encoders, a lone column of text can only be the labels. With them, it may be a feature."""
    title = selection.inferred_label_column
    if selection.is_by_name or not selection.labels or title is None or is_label_name(title):
        return False
    columns = selection.labels.columns
    return columns[0] < table.width and not table.is_numeric[columns[0]] and columns[0] != table.width - 1
