"""Makes features such as `Sex_male` from a table's column `Sex`, as `pandas.get_dummies` does."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from unicodedata import normalize

from mlp_eval.data.tables.table import Cell, Table, plain_name
from mlp_eval.errors import listing
from mlp_eval.facts import Fact
from mlp_eval.graph.columns import Column, ColumnBuilder
from mlp_eval.model import Model
from mlp_eval.weights.attaching import with_preprocessing
from mlp_eval.weights.tensors import label_text

# Names such as Name_length and Cabin_missing stand for what the author's code worked out.
DERIVED = r"(?i)len(gth)?|count|freq(uency)?|enc(oded)?|code|num(eric)?|id|idx|index|score|flag|group|bin\w*"
FOR_GAPS = r"(?i)(is_?)?(missing|unknown|none|null|na|n/a|other|0|-1|-9+)(\.0)?"
FEW_DUMMIES = 10  # among more, a rare category may well be absent from a sample


class Dummies:
    """Those of one column. `named` holds each one's category, as its name spells it."""

    def __init__(self, table: Table, at: int, named: dict[str, str], fill: str | None, rows: int) -> None:
        tally = table.tally(at)
        self.title = table.title(at)
        # A column such as 0, 1, 2, 3+ is text, even in rows that show only its numbers.
        has_text = any(isinstance(each, str) for each in (*tally, *map(_as_number, named.values())))
        has_numbers = any(not isinstance(_as_number(each), str) for each in named.values())
        self.is_numeric = table.is_numeric[at] and not (has_text and has_numbers)
        self.has_gaps = tally.total() < rows and fill is None
        values = {self._as_category(value) for value in (*tally, *filter(None, [fill]))}
        self.categories = _as_in_table(named, values) if not self.is_numeric else _as_numbers(named)
        listed = {each.strip() if isinstance(each, str) else each for each in self.categories.values()}
        self.unlisted = sorted(values - listed, key=str)
        self.absent = [label_text(each) for each in listed - values if label_text(each) != "nan"]

    def _as_category(self, value: Cell) -> Cell:
        return _as_number(label_text(value)) if self.is_numeric else normalize("NFC", label_text(value))

    def are_sound(self) -> bool:
        """A dummy that would be 0 in every row needs a reason, since it may stand for something else."""
        absent, unlisted, count = self.absent, self.unlisted, len(self.categories)
        may_be_for_gaps = any(re.fullmatch(FOR_GAPS, each) for each in absent) or (
            len(absent) == 1 and count <= FEW_DUMMIES
        )
        if self.has_gaps and may_be_for_gaps:
            return False
        if self.is_numeric:
            return len(unlisted) <= 1 and not any(isinstance(each, str) for each in self.categories.values())
        if len(absent) < count:
            return not absent or len(unlisted) <= 1 or 2 * len(unlisted) < count
        # With none in sight, the rows can only have the first category, which drop_first leaves out.
        is_first = all(str(each) < name for each in unlisted for name in absent)
        is_short_form = any(
            name.casefold().startswith(str(each).casefold()) for each in unlisted for name in absent
        )
        is_derived = any(re.fullmatch(DERIVED, name) for name in absent)
        return len(unlisted) <= 1 and is_first and not (is_short_form or (is_derived and count == 1))

    def __str__(self) -> str:
        zeros = [
            *map(label_text, self.unlisted[:1]),
            *["gaps"] * (self.has_gaps and not self.has_one_for_gaps),
        ]
        return f"{self.title} (all 0 for {' and '.join(zeros)})" if zeros else self.title

    @property
    def has_one_for_gaps(self) -> bool:
        return "nan" in map(label_text, self.categories.values())


def with_dummies(model: Model, table: Table, fills: Mapping[int | None, str]) -> Model:
    """The model as it is, unless dummies explain every one of its names that the table lacks."""
    names = model.input_names
    places = {name: _own_column(table, name) for name in names}
    missing = [name for name in names if places[name] is None]
    if not missing or not (sources := _sources(table, missing, taken=set(places.values()))):
        return model
    rows = max(table.tally(at).total() for at in (*sources, 0, table.width - 1))
    groups = [Dummies(table, at, named, fills.get(at), rows) for at, named in sources.items()]
    if not all(group.are_sound() for group in groups):
        return model
    builder, group_of = ColumnBuilder(), {name: group for group in groups for name in group.categories}
    inputs: dict[Dummies, Column] = {}
    columns = []
    for name in names:
        if group := group_of.get(name):
            inputs[group] = inputs.get(group) or builder.input(group.title)
            columns.append(builder.dummy(inputs[group], name, group.categories[name]))
        else:
            columns.append(builder.input(name))
    for group, column in inputs.items():
        for dropped in group.unlisted[:1]:  # so that it is not counted as unseen
            builder.code(column, dropped)
    model = with_preprocessing(model, builder.finish("get_dummies", columns))
    return model.noting(dummies=Fact(listing(groups, 4), "by name"))


def _own_column(table: Table, name: str) -> int | None:
    """`workclass_?` differs from `workclass` only in punctuation, but is its dummy."""
    at = table.find(name)
    return None if at is not None and re.fullmatch(re.escape(table.title(at)) + r"_\W+", name) else at


def _sources(table: Table, names: list[str], taken: set[int | None]) -> dict[int, dict[str, str]]:
    """For each column that has dummies, the category of each. Empty if a name cannot be one."""
    holders: dict[Cell, list[int]] = defaultdict(list)
    for at in (at for at in range(table.width) if at not in taken and not table.is_numeric[at]):
        for value in table.tally(at):
            holders[value].append(at)
    sources: dict[int, dict[str, str]] = defaultdict(dict)
    for name in names:
        cuts = [match.start() for match in re.finditer("_", name)]
        prefixed = ((table.find(name[:cut]), name[cut + 1 :]) for cut in reversed(cuts))
        # The dummies of a single Series are named by their categories alone.
        bare = holders[name][0] if len(holders.get(name, ())) == 1 else None
        source, category = next((pair for pair in prefixed if pair[0] not in (None, *taken)), (bare, name))
        if source is None:
            return {}
        sources[source][name] = category
    return sources


def _as_in_table(named: dict[str, str], values: set[Cell]) -> dict[str, Cell]:
    """Authors tidy their column names, so that `Self-employed` may have become `self_employed`."""
    unnamed = defaultdict(list)
    for value in values - set(named.values()):
        unnamed[plain_name(str(value))].append(value)

    def spelt(category: str) -> Cell:
        similar = unnamed.get(plain_name(category), [])
        is_reworded = category not in values and len(similar) == 1 and category[-1:].isalnum()
        return similar[0] if is_reworded else category

    return {name: spelt(category) for name, category in named.items()}


def _as_numbers(named: dict[str, str]) -> dict[str, Cell]:
    return {name: _as_number(category) for name, category in named.items()}


def _as_number(text: str) -> Cell:
    """The text itself if it is none."""
    try:
        return math.nan if text == "nan" else float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return text
