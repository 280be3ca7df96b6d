"""The arrays of a MATLAB file, with a row for each sample."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.data.array_sets import LABEL_NAMES, ArraySet
from mlp_eval.data.arrays import LazyArray
from mlp_eval.data.containers import lazy_arrays
from mlp_eval.errors import FileError, listing
from mlp_eval.files.content import read_whole


def matlab_arrays(path: str) -> dict[str, LazyArray]:
    from mlp_eval.files.matlab.variables import loads

    variables = dict(_variables(loads(read_whole(path))))
    arrays = {name: values for name, values in variables.items() if isinstance(values, np.ndarray)}
    return lazy_arrays(path, variables | _by_row(arrays))


def matlab_labels(path: str) -> ArraySet:
    arrays = matlab_arrays(path)
    names = [name for name in arrays if re.search(LABEL_NAMES, name)] or list(arrays)
    if len(names) != 1:
        raise FileError(f"{len(names)} of its arrays could be the labels, not one: {listing(names)}.")
    return ArraySet(str(path), {names[0]: arrays[names[0]]}, roles=(0, None))


def _variables(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """A struct's fields go by their dotted names. Single numbers are settings, and are left out."""
    for key, value in struct.items():
        if isinstance(value, dict):
            yield from _variables(value, f"{prefix}{key}.")
        elif not isinstance(value, np.ndarray) or value.size > 1:
            yield prefix + key, value


def _by_row(arrays: dict[str, Array]) -> dict[str, Array]:
    """MATLAB's own functions take a sample in each column. The number of labels shows where that is so."""
    labels = {name: values for name, values in arrays.items() if re.search(LABEL_NAMES, name)}
    turned = {name: values.ravel() for name, values in arrays.items() if values.size == max(values.shape)}
    for name, features in arrays.items():
        if name in labels or name in turned or features.ndim != 2:
            continue
        rows, columns = features.shape
        if any(len(turned.get(key, values)) == rows for key, values in labels.items()):
            continue
        if fitting := [key for key, values in labels.items() if turned.get(key, values).shape[-1] == columns]:
            turned |= {key: arrays[key].T for key in (name, *fitting) if key not in turned}
    return turned
