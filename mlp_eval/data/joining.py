"""Reads features and labels from two sources in step, and checks that they describe the same rows."""

from collections.abc import Sequence
from contextlib import closing
from itertools import zip_longest

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.data.parts import in_blocks_of
from mlp_eval.data.source import Labels, Parts, Pictures, Request, Source
from mlp_eval.data.tables.table import Table
from mlp_eval.errors import FileError
from mlp_eval.files.faults import reading


def with_labels(source: Source, labels: Source, requests: Sequence[Request], rows: int) -> Parts:
    ours: list[Request] = [request for request in requests if not isinstance(request, Labels)]
    theirs: list[Request] = [request for request in requests if isinstance(request, Labels)]
    ids = _shared_ids(source, labels, ours, theirs)
    if ids:
        ours.append(ids[0])
        theirs.append(ids[1])
    with closing(source.read(ours, rows)) as features, closing(_read(labels, theirs, rows)) as answers:
        pairs = zip_longest(
            in_blocks_of(rows, features), in_blocks_of(rows, answers), fillvalue=[np.empty(0)]
        )
        start = 0
        for left, right in pairs:
            if len(left[0]) != len(right[0]):
                rest = [(len(left[0]), len(right[0])), *((len(a[0]), len(b[0])) for a, b in pairs)]
                found, given = start + np.sum(rest, axis=0)
                raise FileError(f"it has {found} rows of features, but {labels.name} has {given} labels.")
            if ids:
                _expect_same_ids(left[-1], right[-1], start, labels.name)
            start += len(left[0])
            arrays = dict(zip([*ours, *theirs], [*left, *right], strict=True))
            yield [arrays[request] for request in requests]


def _read(labels: Source, requests: Sequence[Request], rows: int) -> Parts:
    with reading(labels.name):
        yield from labels.read(requests, rows)


def _shared_ids(
    source: Source, labels: Source, ours: Sequence[Request], theirs: Sequence[Request]
) -> tuple[Labels, Labels] | None:
    """Requests for the columns that both tables have, other than features and labels."""
    if not (isinstance(source, Table) and isinstance(labels, Table)):
        return None
    features, answers = (
        {at for each in requests if not isinstance(each, Pictures) for at in each.columns}
        for requests in (ours, theirs)
    )
    pairs = [(source.find(name), at) for at, name in enumerate(labels.header or ()) if name]
    # A plain count of the rows says nothing about an id that has a name.
    if source.is_id(0) and labels.is_id(0) and not _is_bare_count(source, labels):
        pairs.append((0, 0))
    shared = {a: b for a, b in pairs if a is not None and a not in features and b not in answers}
    if not shared:
        return None
    return Labels(tuple(shared), True, "ids"), Labels(tuple(shared.values()), True, "ids")


def _is_bare_count(*tables: Table) -> bool:
    unnamed = [table for table in tables if not (table.header and table.header[0])]
    return len(unnamed) == 1 and unnamed[0].counts_rows(0)


def _expect_same_ids(ours: Array, theirs: Array, first_row: int, labels_name: str) -> None:
    for row, column in np.argwhere(ours != theirs):
        a, b = (str(ids[row, column]).strip().removesuffix(".0") for ids in (ours, theirs))
        if a != b:
            raise FileError(
                f"its index column differs from that of {labels_name}: row {first_row + row} is {a[:40]!r} "
                f"here and {b[:40]!r} there. Put their rows in one order."
            )
