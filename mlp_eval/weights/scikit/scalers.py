"""The transformers that change each column by itself: scalers, power and quantile transforms, functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files.records import Record
from mlp_eval.graph.columns import Column, ColumnBuilder
from mlp_eval.graph.operations import NUMPY_FUNCTIONS
from mlp_eval.weights.scikit.values import fitted, floats, refuse_attribute, setting

Changes = list[tuple[str, dict[str, Any]]]  # operations, with their parameters

FUNCTIONS: dict[str, Changes] = {
    **{name: [(name, {})] for name in (*NUMPY_FUNCTIONS, "tanh")},
    **{name: [("abs", {})] for name in ("absolute", "fabs")},
    **{name: [] for name in ("array", "asarray", "ascontiguousarray", "copy", "float64")},
    "nan_to_num": [("fill", {"values": np.zeros(1)})],
}


def scaled(builder: ColumnBuilder, step: Record, columns: list[Column]) -> list[Column]:
    for operation, parameters in SCALERS[step.kind](step):
        # A column that was all gaps in training has NaN for its statistics, and so gives nothing but gaps.
        lacking = [np.isnan(value).any(axis=tuple(range(1, np.ndim(value)))) for value in parameters.values()]
        usable = {key: _without_nan(value) for key, value in parameters.items()}
        if operation == "quantile" and any(column.origin is None for column in columns):
            # Ranks jump at a tied value, which the steps before may miss in the last digit.
            columns = builder.apply("snap", step.kind, columns, quantiles=usable["quantiles"])
        columns = builder.apply(operation, step.kind, columns, **usable)
        for is_empty in filter(np.any, lacking):
            columns = builder.apply("mark-below", step.kind, columns, low=np.where(is_empty, np.inf, -np.inf))
    if isinstance(step.attributes.get("feature_names_out"), Record):  # an author's function gives the names
        return [column._replace(name=None) for column in columns]
    return columns


def _without_nan(value: Any) -> Any:
    return np.where(np.isnan(value), 1.0, value) if np.ndim(value) else value


def _vector(step: Record, name: str) -> Array:
    return floats(step, name).astype(float).ravel()


def _shifted_and_divided(step: Record, shift: str | None, divisor: str | None) -> Changes:
    """The names are those of the attributes that are in use."""
    fitted(step, "scale_")
    shifts = _vector(step, shift) if shift else np.zeros(1)
    divisors = _vector(step, divisor) if divisor else np.ones(1)
    return (
        [("scale", {"shift": shifts, "divisor": divisors})] if shifts.any() or (divisors != 1).any() else []
    )


def _standard(step: Record) -> Changes:
    state = step.attributes
    return _shifted_and_divided(
        step, "mean_" if state["with_mean"] else None, "scale_" if state["with_std"] else None
    )


def _robust(step: Record) -> Changes:
    state = step.attributes
    return _shifted_and_divided(
        step, "center_" if state["with_centering"] else None, "scale_" if state["with_scaling"] else None
    )


def _max_abs(step: Record) -> Changes:
    return _shifted_and_divided(step, None, "scale_") + _clipped(step, -1, 1)


def _min_max(step: Record) -> Changes:
    factor, offset = _vector(step, "scale_"), _vector(step, "min_")
    if not factor.all():
        refuse_attribute(step, "scale_", "holds a zero")
    is_idle = not offset.any() and (factor == 1).all()
    stretched: Changes = [] if is_idle else [("stretch", {"factor": factor, "offset": offset})]
    return stretched + _clipped(step, *step.attributes["feature_range"])


def _clipped(step: Record, low: float, high: float) -> Changes:
    bounds = {"low": np.full(1, float(low)), "high": np.full(1, float(high))}
    return [("clip", bounds)] if step.attributes.get("clip") else []


def _power(step: Record) -> Changes:
    power: Changes = [
        (setting(step, "method", ("yeo-johnson", "box-cox")), {"lambdas": _vector(step, "lambdas_")})
    ]
    return power + (_standard(fitted(step, "_scaler")) if step.attributes["standardize"] else [])


def _quantile(step: Record) -> Changes:
    quantiles, levels = floats(step, "quantiles_").astype(float), _vector(step, "references_")
    if len(levels) != len(quantiles) or not np.allclose(levels, np.linspace(0, 1, len(levels))):
        refuse_attribute(step, "references_", "are not evenly spaced")
    is_normal = setting(step, "output_distribution", ("uniform", "normal")) == "normal"
    # Rounding can leave a quantile a hair below the one before it.
    rising = np.ascontiguousarray(np.maximum.accumulate(quantiles).T)
    return [("quantile", {"quantiles": rising, "is_normal": is_normal})]


def _binary(step: Record) -> Changes:
    shifted = {"factor": np.ones(1), "offset": np.full(1, -float(step.attributes["threshold"]))}
    return [("stretch", shifted), ("sign", {}), ("clip", {"low": np.zeros(1), "high": np.ones(1)})]


def function_in(step: Record, attribute: str = "func", arguments: str = "kw_args") -> Changes:
    """What one of a FunctionTransformer's two functions does."""
    if (function := step.attributes[attribute]) is None:
        return []
    # Before 1.20, NumPy pickled its functions as a call with their module and name.
    name = ".".join(function.arguments) if function.kind == "_ufunc_reconstruct" else function.name
    module, _, short = name.rpartition(".")
    if module.partition(".")[0] != "numpy":
        refuse_attribute(step, attribute, f"is {name}, a function whose code is not read")
    if short not in FUNCTIONS or module.startswith(("numpy.ma", "numpy.lib.scimath", "numpy.lib._scimath")):
        refuse_attribute(step, attribute, f"is {name}, which is not among the functions that are read")
    if step.attributes.get(arguments):
        refuse_attribute(step, arguments, f"may change what {short} does")
    return FUNCTIONS[short]


SCALERS: dict[str, Callable[[Record], Changes]] = {
    "StandardScaler": _standard,
    "MinMaxScaler": _min_max,
    "MaxAbsScaler": _max_abs,
    "RobustScaler": _robust,
    "PowerTransformer": _power,
    "QuantileTransformer": _quantile,
    "Binarizer": _binary,
    "FunctionTransformer": function_in,
}
