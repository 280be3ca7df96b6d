"""The one-hot and ordinal encoders."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlp_eval.files.records import Record
from mlp_eval.graph.columns import Column, ColumnBuilder
from mlp_eval.weights.scikit.values import category, fitted, is_nan, members, refuse_attribute, setting

NO_COLUMN = -1  # the code for which a one-hot step gives all zeros
INFREQUENT = "infrequent_sklearn"
NARROW_TYPES = ("bool", "bool_", "int8", "uint8", "int16", "uint16", "uint32", "uint64", "float16")


def one_hot_encoded(builder: ColumnBuilder, step: Record, columns: list[Column]) -> list[Column]:
    state, outputs = step.attributes, []
    unknown = setting(step, "handle_unknown", ("error", "ignore", "infrequent_if_exist", "warn"))
    has_own_names = isinstance(state.get("feature_name_combiner"), Record)
    for at, (column, categories) in enumerate(_paired(step, columns)):
        groups = _groups(step, at)
        names = _group_names(categories, groups)
        # Before 1.2.2 there was only drop_idx_, and it counted groups.
        drops = state.get("_drop_idx_after_grouping", state["drop_idx_"])
        kept = [group for group in range(len(names)) if drops is None or group != drops[at]]
        places = {group: place for place, group in enumerate(kept)}
        codes = [places.get(group, NO_COLUMN) for group in groups or range(len(categories))]
        other = None if unknown == "error" else NO_COLUMN
        if groups and unknown in ("infrequent_if_exist", "warn"):
            other = places.get(len(names) - 1, NO_COLUMN)
        coded = _recoded(builder, step, column, categories, codes, other)
        made = builder.apply("one-hot", step.kind, [coded], count=len(kept)) if kept else []
        if column.name and not has_own_names:
            made = [each._replace(name=f"{column.name}_{names[kept[each.at]]}") for each in made]
        outputs += made
    return outputs


def ordinal_encoded(builder: ColumnBuilder, step: Record, columns: list[Column]) -> list[Column]:
    state, outputs = step.attributes, []
    is_strict = setting(step, "handle_unknown", ("error", "use_encoded_value")) == "error"
    other = None if is_strict else float(state["unknown_value"])
    for at, (column, categories) in enumerate(_paired(step, columns)):
        codes: list[float] = list(_groups(step, at) or range(len(categories)))
        if (missing := state.get("_missing_indices", {}).get(at)) is not None:
            codes += [math.nan] * (len(categories) - len(codes))  # the groups leave out the gap
            codes[missing] = state.get("encoded_missing_value", math.nan)
        _expect_room(step, [*codes, other or 0])
        outputs.append(_recoded(builder, step, column, categories, codes, other))
    return outputs


def _paired(step: Record, columns: list[Column]) -> list[tuple[Column, list[Any]]]:
    if len(stored := fitted(step, "categories_")) != len(columns):
        refuse_attribute(step, "categories_", f"are for {len(stored)} columns, not {len(columns)}")
    return list(zip(columns, map(members, stored), strict=True))


def _groups(step: Record, at: int) -> list[int] | None:
    """For each category its group, if the column has infrequent ones. Those share the last group."""
    mappings = step.attributes.get("_default_to_infrequent_mappings")
    is_enabled = mappings and step.attributes.get("_infrequent_enabled", True)
    return members(mappings[at]) if mappings and is_enabled and mappings[at] is not None else None


def _group_names(categories: list[Any], groups: list[int] | None) -> list[Any]:
    if not groups:
        return categories
    last = max(groups)
    return [*(name for name, group in zip(categories, groups, strict=True) if group < last), INFREQUENT]


def _recoded(
    builder: ColumnBuilder,
    step: Record,
    column: Column,
    categories: list[Any],
    codes: Sequence[float],
    other: float | None,
) -> Column:
    # Where both None and NaN are categories, a gap is the later one, NaN, which is what pandas reads.
    keys = (math.nan if is_nan(key := category(step, each)) else key for each in categories)
    table = dict(zip(keys, codes, strict=True))
    return builder.recode(step.kind, column, list(table), list(table.values()), other)


def _expect_room(step: Record, codes: list[float]) -> None:
    stored = step.attributes["dtype"]
    name = stored.kind if isinstance(stored, Record) else str(stored)
    if name in NARROW_TYPES:
        with np.errstate(all="ignore"):
            narrowed = np.array(codes, float).astype(name.rstrip("_"))
        if not np.array_equal(narrowed, codes, equal_nan=True):
            refuse_attribute(step, "dtype", f"is {name}, which cannot hold all its codes")
