"""Finds the columns that tie the rows of a table to those of its labels."""

import re
from typing import NamedTuple

from mlp_eval.arrays import Array
from mlp_eval.data.source import Labels
from mlp_eval.data.tables.table import Table

INDEX_NAMES = r"(?i)|index|level_0|__index_level_0__|Unnamed: 0(\.\d+)*"  # what pandas calls an index
WHOLE_WITH_DECIMALS = r"(-?\d{1,15})\.0+"  # a longer number may have lost digits as a float

Key = tuple[str, ...]


class SharedColumns(NamedTuple):
    """Columns that both tables have. A row and its label agree in all of them."""

    ours: Labels
    theirs: Labels
    titles: list[str]
    has_id: bool  # without one they can show that the order is wrong, but not mend it

    def describe(self, key: Key) -> str:
        return ", ".join(f"{title} {cell[:40]!r}" for title, cell in zip(self.titles, key, strict=True))


def shared_columns(
    source: Table, labels: Table, features: set[int], answers: set[int]
) -> SharedColumns | None:
    pairs = [
        (ours, theirs)
        for theirs, name in enumerate(labels.header or ())
        if name and theirs not in answers and (ours := source.find(name)) is not None
    ]
    if _start_with_ids(source, labels) and 0 not in answers and all(0 not in pair for pair in pairs):
        pairs.append((0, 0))
    # A feature may have been scaled in one table only, unless it is an id.
    pairs = [(a, b) for a, b in pairs if a not in features or source.is_id(a) or labels.is_id(b)]
    has_id = any(_is_id(source, a, labels, b) for a, b in pairs)
    if has_id:  # each table may have been numbered afresh
        pairs = [(a, b) for a, b in pairs if not (_is_count(source, a) or _is_count(labels, b))]
    if not (columns := dict(pairs)):
        return None
    requests = [Labels(tuple(side), True, "ids") for side in (columns, columns.values())]
    titles = [_name(source, a) or _name(labels, b) or "index" for a, b in columns.items()]
    return SharedColumns(requests[0], requests[1], titles, has_id)


def _name(table: Table, at: int) -> str:
    return table.header[at] if table.header else ""


def _start_with_ids(source: Table, labels: Table) -> bool:
    # A plain count of the rows says nothing about an id that has a name.
    unnamed = [table for table in (source, labels) if not _name(table, 0)]
    return source.is_id(0) and labels.is_id(0) and not (len(unnamed) == 1 and unnamed[0].counts_rows(0))


def _is_count(table: Table, at: int) -> bool:
    """An index that counts the rows may have been reset, and so tells nothing of what a row is."""
    return bool(re.fullmatch(INDEX_NAMES, _name(table, at))) and _may_count(table, at)


def _may_count(table: Table, at: int) -> bool:
    return table.counts_rows(at) or table.first_cells(at) in (["0"], ["1"], ["0", "1"], ["1", "2"])


def _is_id(source: Table, ours: int, labels: Table, theirs: int) -> bool:
    if _is_count(source, ours) or _is_count(labels, theirs):
        return False
    names = _name(source, ours), _name(labels, theirs)
    if (names[1] and source.find(names[1]) != ours) or not all(names):
        # Under two names they are one id only if one name says nothing, and neither merely counts.
        is_vague = any(name.casefold() == "id" or re.fullmatch(INDEX_NAMES, name) for name in names)
        return is_vague and not (_may_count(source, ours) or _may_count(labels, theirs))
    is_name = not labels.is_numeric[theirs] and labels.is_mostly_distinct(theirs)  # of a file or a person
    return source.is_id(ours) or labels.is_id(theirs) or is_name


def keys_of(cells: Array) -> list[Key]:
    """As text, so that long numbers keep every digit, and 007 is not 7."""
    columns = ([_tidy(str(cell)) for cell in column] for column in cells.T.tolist())
    return list(zip(*columns, strict=True))


def _tidy(cell: str) -> str:
    cell = cell.strip()
    whole = cell.endswith("0") and "." in cell and re.fullmatch(WHOLE_WITH_DECIMALS, cell)
    return whole[1] if whole else cell
