"""Makes a source of a data frame or an array that the caller holds."""

from typing import Any

import numpy as np

from mlp_eval.data.array_sets import ArraySet
from mlp_eval.data.arrays import in_memory
from mlp_eval.data.options import DataOptions
from mlp_eval.data.source import Source
from mlp_eval.errors import FileError


def is_frame(values: Any) -> bool:
    return all(hasattr(type(values), name) for name in ("head", "shape", "dtypes", "columns"))


def has_named_columns(values: Any) -> bool:
    return is_frame(values) and any(isinstance(name, str) for name in values.columns)


def open_held(values: Any, options: DataOptions) -> Source:
    if hasattr(values, "to_frame") and all(isinstance(name, str) for name in getattr(values, "index", [0])):
        values = values.to_frame().T  # a Series that is one row
    if options.labels and has_named_columns(values):
        values = _with_id_of_index(values)
    picks_columns = is_frame(values) and (options.label_column or options.ignore_column)
    return _frame(values, "arrays") if has_named_columns(values) or picks_columns else _array(values)


def _with_id_of_index(frame: Any) -> Any:
    """An id that pandas holds as the index must still tie the rows to those of a labels file."""
    from mlp_eval.data.tables.frame import Frame

    name = getattr(getattr(frame, "index", None), "name", None)
    if not isinstance(name, str) or name in frame.columns or not Frame(frame.index.to_frame()).is_id(0):
        return frame
    return frame.assign(**{name: frame.index})


def open_held_labels(values: Any, options: DataOptions) -> Source:
    is_table = has_named_columns(values) and (len(values.columns) > 1 or options.label_column)
    return _frame(values, "labels") if is_table else _array(values)


def _frame(frame: Any, name: str) -> Source:
    from mlp_eval.data.tables.frame import Frame

    return Frame(frame, name)


def _array(values: Any) -> ArraySet:
    try:
        return ArraySet("arrays", {"array": in_memory("arrays", np.asarray(values))}, roles=(0, None))
    except ValueError:
        raise FileError("arrays: the rows differ in length.") from None
