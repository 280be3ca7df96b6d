"""Takes settings, arrays and categories out of an estimator's attributes."""

import math
import re
from collections.abc import Collection
from typing import Any, NoReturn

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError, listing
from mlp_eval.files import limits
from mlp_eval.files.records import Record
from mlp_eval.graph.columns import Category
from mlp_eval.weights.tensors import label_text, refuse


def fitted(estimator: Record, name: str) -> Any:
    """An attribute that `fit` sets."""
    if name not in estimator.attributes:
        raise FileError(f"the {estimator.kind} was saved before it was fitted.")
    return estimator.attributes[name]


def floats(estimator: Record, name: str) -> Array:
    """A fitted array, in the precision in which it was stored."""
    stored = fitted(estimator, name)
    if stored is None or isinstance(stored, Record):
        refuse_attribute(estimator, name, f"is {stored}, not an array")
    values = np.asarray(members(stored) if isinstance(stored, list) else stored)
    limits.check(values.size, limits.PARAMETERS, "parameters")
    return values if values.dtype.kind == "f" else values.astype(float)


def members(stored: Any) -> list[Any]:
    """The single values in an array or a list."""
    values: list[Any] = stored.tolist() if isinstance(stored, np.ndarray) else stored
    if not isinstance(values, list) or any(isinstance(value, (list, dict)) for value in values):
        raise FileError(f"it holds {getattr(stored, 'name', 'something else')} in place of a list of values.")
    return values


def setting(estimator: Record, name: str, choices: Collection[str]) -> str:
    value = estimator.attributes.get(name)
    if not isinstance(value, str) or value not in choices:
        shown = type(value).__name__ if isinstance(value, (list, dict)) else value
        refuse_attribute(estimator, name, f"is {shown}, not one of {listing(list(choices))}")
    return value


def refuse_attribute(estimator: Record, name: str, why: str) -> NoReturn:
    refuse(f"The {estimator.kind}'s {name}", why)


def release_of(estimator: Record) -> tuple[int, ...]:
    """The first two numbers of the version of scikit-learn that wrote it."""
    return tuple(map(int, re.findall(r"\d+", str(estimator.attributes.get("_sklearn_version")))[:2]))


def is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


def category(estimator: Record, value: object) -> Category:
    """None and pandas' NA are gaps, as NaN is. True and False are 1 and 0."""
    if value is None or (isinstance(value, Record) and re.fullmatch(r"pandas\.(.*\.)?NA", value.name)):
        return math.nan
    if isinstance(value, (str, bytes)):
        return label_text(value)
    if not isinstance(value, (int, float)):
        refuse(
            f"The {estimator.kind}", f"holds a {getattr(value, 'name', 'list')}, neither text nor a number"
        )
    if isinstance(value, int) and abs(value) > 2**53:
        refuse(f"The {estimator.kind}", f"holds the number {value}, which has too many digits to match")
    return float(value)


def classes_of(estimator: Record) -> tuple[str, ...]:
    return _texts(estimator.attributes.get("classes_", []))


def feature_names(estimator: Record) -> tuple[str, ...] | None:
    return _texts(estimator.attributes.get("feature_names_in_", [])) or None


def _texts(stored: object) -> tuple[str, ...]:
    """An author may have put a pandas Index in place of the array."""
    if isinstance(stored, Record):
        from mlp_eval.weights.loose.stored_names import names_in

        if names := names_in(stored):
            return names
    return tuple(map(label_text, members([] if stored is None else stored)))
