"""The imputer, and the columns that tell where the gaps were."""

import math

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files.records import Record
from mlp_eval.graph.columns import Column, ColumnBuilder
from mlp_eval.weights.scikit.values import category, fitted, is_nan, members, refuse_attribute, release_of


def imputed(builder: ColumnBuilder, step: Record, columns: list[Column]) -> list[Column]:
    state = step.attributes
    if len(statistics := members(fitted(step, "statistics_"))) != len(columns):
        refuse_attribute(step, "statistics_", f"are for {len(statistics)} columns, not {len(columns)}")
    # A column that was all gaps in training has NaN for its statistic.
    is_constant = isinstance(state["strategy"], str) and state["strategy"] == "constant"
    keeps_all = state.get("keep_empty_features") or (is_constant and release_of(step) < (1, 8))
    kept = [at for at, value in enumerate(statistics) if keeps_all or not is_nan(value)]
    marked = _marked(builder, step, columns)
    outputs = [marked[at] for at in kept]
    if outputs:
        values = _codes(builder, step, outputs, [statistics[at] for at in kept])
        if isinstance(dtype := state.get("_fill_dtype"), np.dtype) and dtype.kind in "iuf":
            values = values.astype(dtype).astype(float)
        outputs = builder.apply("fill", step.kind, outputs, values=values)
    if not state.get("add_indicator"):
        return outputs
    return outputs + _indicators(builder, fitted(step, "indicator_"), marked)


def indicated(builder: ColumnBuilder, step: Record, columns: list[Column]) -> list[Column]:
    return _indicators(builder, step, _marked(builder, step, columns))


def _indicators(builder: ColumnBuilder, step: Record, columns: list[Column]) -> list[Column]:
    watched = [columns[at] for at in members(fitted(step, "features_"))]
    return [
        each._replace(name=each.name and f"missingindicator_{each.name}", source=None)
        for each in (builder.apply("is-gap", step.kind, watched) if watched else ())
    ]


def _marked(builder: ColumnBuilder, step: Record, columns: list[Column]) -> list[Column]:
    """With a gap for each of `missing_values`."""
    marker = step.attributes["missing_values"]
    if is_nan(category(step, marker)):
        return columns
    markers = _codes(builder, step, columns, [marker] * len(columns))
    return builder.apply("mark-gaps", step.kind, columns, marker=markers)


def _codes(builder: ColumnBuilder, step: Record, columns: list[Column], values: list[object]) -> Array:
    """One imputer may serve text and numbers. In a column of numbers, its text is as good as a gap."""
    return np.array(
        [
            math.nan if isinstance(key, str) and builder.holds_numbers(column) else builder.code(column, key)
            for column, key in zip(columns, (category(step, value) for value in values), strict=True)
        ]
    )
