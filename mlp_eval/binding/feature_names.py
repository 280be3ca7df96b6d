"""Matches a table's columns to a model's inputs by name, and keeps position from going against a name."""

from collections.abc import Sequence

from mlp_eval.binding.selection import Selection
from mlp_eval.data.source import Numbers
from mlp_eval.data.tables.table import Table
from mlp_eval.errors import Question, listing
from mlp_eval.model import Model, feature_names_question, names_change_places


def _known_names(table: Table, model: Model) -> Sequence[str]:
    return model.input_names if table.header else ()


def columns_by_name(table: Table, model: Model, taken: set[int]) -> list[int] | None:
    """The columns, if each name has one of its own that is not taken."""
    names = _known_names(table, model)
    found = [at for name in names if (at := table.find(name)) is not None and at not in taken]
    return found if found and len(set(found)) == len(names) else None


def names_question(table: Table, model: Model) -> Question | None:
    """For names that did not all match. Only a training table's may be passed over, if few are here."""
    names = _known_names(table, model)
    missing = [name for name in names if table.find(name) is None]
    if not names or (not model.feature_names and 2 * len(missing) >= len(names)):
        return None
    if missing:
        return feature_names_question(f"{table.name} has no column for the features {listing(missing)}")
    return feature_names_question(
        "one of the features is also the labels, is ignored, or shares a column with another"
    )


def order_question(table: Table, model: Model, by_position: list[int]) -> Question | None:
    """Each column that the training table has too must stand where it stood there."""
    for name, at in zip(_known_names(table, model), by_position, strict=False):
        if table.find(name) not in (None, at):
            return feature_names_question(
                f"{name} stands elsewhere in {table.name} than in the training table"
            )
    return None


def question_against(model: Model, ours: Selection, other: Model, theirs: Selection) -> Question | None:
    """A model may not take columns by position against the order that another model's names show."""
    if ours.is_by_name or model.feature_names == ():
        return None
    if theirs.is_by_name:
        assert isinstance(ours.features, Numbers) and isinstance(theirs.features, Numbers)
        shared = set(ours.features.columns)
        in_their_order = [at for at in theirs.features.columns if at in shared]
        is_against = in_their_order != sorted(in_their_order)
    else:
        is_against = names_change_places(model.input_names, other.input_names)
    if not is_against:
        return None
    return feature_names_question(f"{other.source} takes the same features in another order")


def dummy_names(table: Table, features: list[int], count: int) -> list[str] | None:
    """The columns that `pandas.get_dummies` would give, with or without `drop_first`, if they are so many."""
    numbers = [table.title(at) for at in features if table.is_numeric[at]]
    texts = {
        table.title(at): sorted(map(str, table.tally(at))) for at in features if not table.is_numeric[at]
    }
    for dropped in 0, 1:
        names = numbers + [
            f"{title}_{value}" for title, values in texts.items() for value in values[dropped:]
        ]
        if len(names) == count:
            return names
    return None
