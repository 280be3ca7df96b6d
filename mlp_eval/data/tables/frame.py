"""A pandas or polars data frame, without importing either."""

from collections import Counter
from typing import Any

import numpy as np

from mlp_eval.data.held_columns import Column
from mlp_eval.data.tables.held_table import HeldTable
from mlp_eval.errors import FileError, listing


class Frame(HeldTable):
    def __init__(self, frame: Any, name: str = "arrays") -> None:
        keys = list(frame.columns)
        header = list(map(str, keys))
        if repeated := [title for title, count in Counter(header).items() if count > 1]:
            raise FileError(f"{name}: there are several columns named {listing(repeated)}.")
        is_unnamed = keys == list(range(len(keys)))  # as pandas numbers the columns of an array
        super().__init__(name, None if is_unnamed else header, [_column(frame[key]) for key in keys])
        self.is_numeric = list(map(self._holds_numbers, range(self.width)))

    def _holds_numbers(self, at: int) -> bool:
        """By most of its cells, as in a CSV file, unless its type settles it."""
        if np.asarray(self.columns[at][:1]).dtype.kind in "biuf":
            return True
        tally = self.tally(at)
        return 2 * sum(count for cell, count in tally.items() if isinstance(cell, str)) <= tally.total()


def _column(series: Any) -> Column:
    """What can be sliced by position, which a pandas series cannot be."""
    is_plain = isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf"
    return np.asarray(series) if is_plain else getattr(series, "array", series)
