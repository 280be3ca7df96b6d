"""What a quick parser is, and NumPy's. Each takes a tidy block, or raises ValueError."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.categories import GAP_SPELLINGS
from mlp_eval.data.tables.cells import Cells, Texts, side_by_side
from mlp_eval.data.tables.lines import decoded

NULLS = [gap for gap in GAP_SPELLINGS if "." not in gap]  # a dot in a block may stand for a comma


class Columns(NamedTuple):
    """What to read, as positions in rising order."""

    separator: str
    width: int
    numbers: list[int]
    texts: list[int]
    may_have_gaps: bool

    def picker(self, values: Array) -> Callable[[Sequence[int]], Array]:
        """Gives some columns of `values`, which has one for each of `numbers`."""
        return lambda some: side_by_side(values, np.searchsorted(self.numbers, some).tolist())


QuickParser = Callable[[bytes, Columns], Cells]


def parse_with_numpy(block: bytes, columns: Columns) -> Cells:
    types = dict.fromkeys(columns.numbers, "f8") | dict.fromkeys(columns.texts, "O")
    runs = [list(run) for _, run in groupby(range(columns.width), types.get)]
    # Naming every column makes NumPy check that each row has them all.
    fields = [(str(run[0]), types.get(run[0], "U1"), (len(run),)) for run in runs]
    lines = list(filter(None, decoded(block).split("\n")))
    table = np.loadtxt(lines, fields, comments=None, delimiter=columns.separator, quotechar='"', ndmin=1)
    if len(table) < len(lines) or lines[-1].count('"') % 2:
        raise ValueError("a quote spans lines")
    texts: dict[int, Texts] = {}
    parts = [np.empty((len(table), 0))]
    for run in runs:
        values = table[str(run[0])]
        if types.get(run[0]) == "O":
            texts.update(zip(run, map(Texts.of, values.T.tolist()), strict=True))
        elif run[0] in types:
            parts.append(values)
    return Cells(len(table), texts, columns.picker(np.concatenate(parts, axis=1)))
