"""Pairs features with labels from another source: in step while their orders agree, else by their ids."""

from collections.abc import Sequence
from contextlib import closing
from itertools import chain

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.data.ids import Key, SharedColumns, keys_of, shared_columns
from mlp_eval.data.parts import in_blocks_of, joined
from mlp_eval.data.source import Labels, Parts, Pictures, Request, Source
from mlp_eval.data.tables.table import Table
from mlp_eval.errors import FileError
from mlp_eval.files.faults import reading

ROWS_IN_A_PART = 50_000


def with_labels(source: Source, labels: Source, requests: Sequence[Request], rows: int) -> Parts:
    ours: list[Request] = [request for request in requests if not isinstance(request, Labels)]
    theirs: list[Request] = [request for request in requests if isinstance(request, Labels)]
    shared = None
    if isinstance(source, Table) and isinstance(labels, Table):
        shared = shared_columns(source, labels, _columns(ours), _columns(theirs))
    if shared:
        ours.append(shared.ours)
        theirs.append(shared.theirs)
    with closing(_blocks(source, ours, rows)) as features, closing(_blocks(labels, theirs, rows)) as answers:
        if shared and shared.has_id:
            pairs = _by_id(features, answers, labels, theirs, shared)
        else:
            pairs = _in_step(features, answers, labels.name, shared)
        for part in pairs:
            arrays = dict(zip([*ours, *theirs], part, strict=True))
            yield [arrays[request] for request in requests]


def _columns(requests: Sequence[Request]) -> set[int]:
    return {at for request in requests if not isinstance(request, Pictures) for at in request.columns}


def _blocks(source: Source, requests: Sequence[Request], rows: int) -> Parts:
    if _columns(requests[-1:]) & _columns(requests[:-1]) and isinstance(requests[-1], Labels):
        # A table reads a column in one way at a time, so an id that is a feature too takes a second reader.
        with (
            closing(_blocks(source, requests[:-1], rows)) as rest,
            closing(_blocks(source, requests[-1:], rows)) as ids,
        ):
            yield from (left + right for left, right in zip(rest, ids, strict=True))
    else:
        with reading(source.name), closing(source.read(requests, rows)) as parts:
            yield from in_blocks_of(rows, parts)


def _in_step(features: Parts, answers: Parts, labels_name: str, shared: SharedColumns | None) -> Parts:
    start = 0
    nothing = [np.empty(0)]
    for left in chain(features, [nothing]):
        right = next(answers, nothing)
        if len(left[0]) != len(right[0]):
            found, given = (
                start + sum(len(part[0]) for part in chain([last], rest))
                for last, rest in ((left, features), (right, answers))
            )
            raise FileError(f"it has {found} rows of features, but {labels_name} has {given} labels.")
        if left is nothing:
            return
        if shared and (row := _first_difference(left[-1], right[-1])) is not None:
            (here,), (there,) = (keys_of(part[-1][row : row + 1]) for part in (left, right))
            raise FileError(
                f"row {start + row} has {shared.describe(here)}, but in {labels_name} it has "
                f"{shared.describe(there)}. Put their rows in one order, or give both a column named id."
            )
        start += len(left[0])
        yield left + right


def _first_difference(ours: Array, theirs: Array) -> int | None:
    rows = np.flatnonzero((ours != theirs).any(axis=1))
    pairs = zip(rows.tolist(), keys_of(ours[rows]), keys_of(theirs[rows]), strict=True)
    return next((row for row, here, there in pairs if here != there), None)


def _by_id(
    features: Parts, answers: Parts, labels: Source, requests: Sequence[Request], shared: SharedColumns
) -> Parts:
    start, index = 0, None
    for left in features:
        if index is None:
            right = next(answers, None)
            if (
                not right
                or len(right[0]) != len(left[0])
                or _first_difference(left[-1], right[-1]) is not None
            ):
                index = _LabelIndex(labels, requests, shared)
        yield left + (index.look_up(left[-1], start) if index else right or [])
        start += len(left[0])
    if index is None and next(answers, None):
        _LabelIndex(labels, requests, shared)  # the labels that are left over must not contradict those used


class _LabelIndex:
    """All the labels, held by their ids."""

    def __init__(self, labels: Source, requests: Sequence[Request], shared: SharedColumns) -> None:
        self.name, self.shared = labels.name, shared
        self.rows: dict[Key, int] = {}
        parts: list[list[Array]] = []
        sameness = []
        for *part, ids in _blocks(labels, requests, ROWS_IN_A_PART):
            start = len(parts) * ROWS_IN_A_PART
            parts.append(part)
            sameness.append([self.rows.setdefault(key, row) for row, key in enumerate(keys_of(ids), start)])
        self.arrays = joined(parts) if parts else []
        self._expect_one_label_each(np.fromiter(chain.from_iterable(sameness), np.intp))
        self.rows.pop(("",) * len(shared.titles), None)  # a row without an id belongs to no other

    def _expect_one_label_each(self, firsts: Array) -> None:
        """`firsts` has for each row the first with the same id."""
        repeats = np.flatnonzero(firsts != np.arange(len(firsts)))
        keys = {row: key for key, row in self.rows.items()} if len(repeats) else {}
        repeats = repeats[[any(keys[first]) for first in firsts[repeats].tolist()]] if keys else repeats
        for array in self.arrays:
            if (at := _first_difference(array[repeats], array[firsts[repeats]])) is not None:
                raise FileError(
                    f"{self.name} has {self.shared.describe(keys[firsts[repeats[at]]])} more than once, "
                    "with different labels."
                )

    def look_up(self, ids: Array, start: int) -> list[Array]:
        keys = keys_of(ids)
        rows = np.array([self.rows.get(key, -1) for key in keys])
        if rows.min() < 0:
            at = int(rows.argmin())
            raise FileError(
                f"row {start + at} has {self.shared.describe(keys[at])}, for which {self.name} has no label. "
                "Both files must write it alike."
            )
        return [*(array[rows] for array in self.arrays), ids]
