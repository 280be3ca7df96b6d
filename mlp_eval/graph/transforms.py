"""What preprocessing does to columns. Each function takes float64, in which NaN stands for a gap."""

from typing import Any

import numpy as np

from mlp_eval.arrays import Array


class Unfit(Exception):
    """A value that a step cannot take. `row` counts the rows that the step was given."""

    step = ""  # its name

    def __init__(self, is_unfit: Array, values: Array, cause: str) -> None:
        self.row = int(is_unfit.any(axis=-1).argmax())
        super().__init__(f"{values[is_unfit][0]:g} {cause}")


def fill(x: Array, values: Array) -> Array:
    """A column whose value is NaN keeps its gaps."""
    return np.where(np.isnan(x), values, x)


def recode(x: Array, keys: Array, values: Array, other: Any, is_strict: Any) -> Array:
    """Each key becomes its value, and anything else `other`. The keys rise, and the last may be NaN."""
    places = np.minimum(np.searchsorted(keys, x), len(keys) - 1)
    is_known = (keys[places] == x) | (np.isnan(x) & np.isnan(keys[-1]))
    if is_strict and not is_known.all():
        raise Unfit(~is_known, x, "is none of its categories")
    return np.where(is_known, values[places], other)


def one_hot(x: Array, count: Any) -> Array:
    """A code outside 0 to count - 1 gives all zeros."""
    hot: Array = (x == np.arange(count)).astype(float)
    return hot
