"""Makes features such as `Sex_male` from a table's column `Sex`, as `pandas.get_dummies` does."""

import re
from collections import defaultdict
from unicodedata import normalize

from mlp_eval.data.tables.numbers import is_number
from mlp_eval.data.tables.table import Table, plain_name
from mlp_eval.graph.columns import Column, ColumnBuilder
from mlp_eval.model import Model
from mlp_eval.weights.attaching import with_preprocessing
from mlp_eval.weights.tensors import label_text

# Names such as Name_length and Cabin_missing stand for what the author's code worked out.
DERIVED = r"(?i)len(gth)?|count|freq(uency)?|enc(oded)?|code|num(eric)?|id|idx|index|score|flag|group|bin\w*"
FOR_GAPS = r"(?i)(is_?)?(missing|unknown|none|null|na|n/a)"


def with_dummies(model: Model, table: Table) -> Model:
    """The model as it is, unless dummies explain every one of its names that the table lacks."""
    names = model.input_names
    places = {name: table.find(name) for name in names}
    missing = [name for name in names if places[name] is None]
    sources = _sources(table, missing, taken=set(places.values())) if missing else {}
    if not sources:
        return model
    builder = ColumnBuilder()
    source_of = {name: at for at, categories in sources.items() for name in categories}
    texts: dict[int, Column] = {}
    columns = []
    for name in names:
        if (at := source_of.get(name)) is not None and at not in texts:
            texts[at] = builder.input(table.title(at))
        columns.append(
            builder.input(name) if at is None else builder.dummy(texts[at], name, sources[at][name])
        )
    # drop_first leaves one category without a dummy, and that one is not to be counted as unseen.
    for at, column in texts.items():
        for dropped in _unlisted(table, at, sources[at])[:1]:
            builder.code(column, dropped)
    return with_preprocessing(model, builder.finish("get_dummies", columns))


def _sources(table: Table, names: list[str], taken: set[int | None]) -> dict[int, dict[str, str]]:
    """For each column that has dummies, the category of each. Empty if a name cannot be one."""
    free = [at for at in range(table.width) if at not in taken]
    holders: dict[str, list[int]] = defaultdict(list)
    for at in (at for at in free if not table.is_numeric[at]):
        for value in _values(table, at):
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
    spelt = {at: _as_in_table(table, at, categories) for at, categories in sources.items()}
    rows = max(table.tally(at).total() for at in (*spelt, 0, table.width - 1))
    return spelt if all(_are_dummies(table, at, spelt[at], rows) for at in spelt) else {}


def _values(table: Table, at: int) -> list[str]:
    """In the order in which pandas sorts them."""
    values = sorted(table.tally(at), key=lambda value: (isinstance(value, str), value))
    return [normalize("NFC", label_text(value)) for value in values]


def _as_in_table(table: Table, at: int, categories: dict[str, str]) -> dict[str, str]:
    """Authors tidy their column names, so that `Self-employed` may have become `self_employed`."""
    values = _values(table, at)
    exact, loose = set(values), defaultdict(list)
    for value in values:
        loose[plain_name(value)].append(value)

    def spelt(category: str) -> str:
        if table.is_numeric[at]:
            return {"True": "1", "False": "0"}.get(category, category.removesuffix(".0"))
        similar = [each for each in loose.get(plain_name(category), ()) if each not in categories.values()]
        is_reworded = category not in exact and len(similar) == 1 and category[-1:].isalnum()
        return similar[0] if is_reworded else category

    return {name: spelt(category) for name, category in categories.items()}


def _unlisted(table: Table, at: int, categories: dict[str, str]) -> list[str]:
    listed = {category.strip() for category in categories.values()}
    return [value for value in _values(table, at) if value not in listed]


def _are_dummies(table: Table, at: int, categories: dict[str, str], rows: int) -> bool:
    """A dummy that would be 0 in every row needs a reason, since the name may stand for something else."""
    seen, unlisted = set(_values(table, at)), _unlisted(table, at, categories)
    absent = [category for category in categories.values() if category.strip() not in seen | {"nan"}]
    has_gaps = table.tally(at).total() < rows
    if any(re.fullmatch(DERIVED, each) or (has_gaps and re.fullmatch(FOR_GAPS, each)) for each in absent):
        return False
    if table.is_numeric[at]:
        numbers = [category for category in categories.values() if category != "nan"]
        return all(map(is_number, numbers)) and len(unlisted) <= 1
    is_only_the_dropped = len(unlisted) <= 1 and all(each < min(categories.values()) for each in unlisted)
    return not absent or is_only_the_dropped or len(absent) < len(categories) > 2 * len(unlisted)
