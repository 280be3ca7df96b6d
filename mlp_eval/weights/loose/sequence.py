"""Settles the order in which the transformers of one file ran, from what they record."""

import math
import re
from enum import IntEnum
from itertools import chain, groupby, pairwise, permutations, product, starmap

import numpy as np

from mlp_eval.errors import FileError, listing
from mlp_eval.model import Model
from mlp_eval.weights.attaching import with_transformers
from mlp_eval.weights.loose.transformers import Saved
from mlp_eval.weights.tensors import refuse

MOST_ORDERS = 120
LARGEST_SCALED_AVERAGE = 3  # an imputer that fills in a larger value was fitted on raw columns


class Stage(IntEnum):
    BEFORE_ENCODING = 0
    ENCODING = 1
    NUMERIC = 2


def behind(model: Model, saved: list[Saved]) -> Model:
    """The model behind them all, in the one order that fits. Files keep the order that they were given."""
    places = {id(each): (each.entry.file, stage_of(each, saved)) for each in saved}
    ranked = sorted(saved, key=lambda each: places[id(each)])
    groups = [_blocks(list(group)) for _, group in groupby(ranked, lambda each: places[id(each)])]
    names = listing([each.entry.name for each in saved])
    if math.prod(math.factorial(len(blocks)) for blocks in groups) > MOST_ORDERS:
        refuse(names, "may have run in too many orders")
    fitting, misfits = [], []
    for choice in product(*map(permutations, groups)):
        blocks = list(chain.from_iterable(choice))
        order = list(chain.from_iterable(blocks))
        if not any(all(starmap(_cannot_follow, product(*pair))) for pair in pairwise(blocks)):
            try:
                fitting.append((order, with_transformers(model, [each.part for each in order])))
            except FileError as misfit:
                misfits.append(misfit)
    fitting = [each for each in fitting if len(each[1].unplaced) == len(model.unplaced)] or fitting
    if len(fitting) > 1:
        first, second = (" then ".join(each.entry.name for each in order) for order, _ in fitting[:2])
        raise FileError(
            f"Nothing records the order of the transformers: {first}, or {second}. Save them as one Pipeline."
        )
    if len(misfits) == 1 and not fitting:
        raise misfits[0]
    if not fitting:
        raise FileError(
            f"{names} lead to the model's inputs in no order. {misfits[0] if misfits else ''}".strip()
        )
    return fitting[0][1]


def stage_of(saved: Saved, others: list[Saved]) -> Stage:
    has_text = any(each.names for each in saved.part.categories.values())
    if not saved.is_only("Imputer"):
        return Stage.ENCODING if has_text or saved.is_only("Encoder") else Stage.NUMERIC
    # An encoder may take numbers too, as a ColumnTransformer does.
    numbers = {
        name
        for other in others
        if not other.is_only("Imputer") and stage_of(other, []) == Stage.ENCODING
        for at, name in enumerate(other.part.inputs or ())
        if at not in other.part.categories
    }
    return Stage.BEFORE_ENCODING if has_text or saved.columns & numbers else Stage.NUMERIC


def _blocks(group: list[Saved]) -> list[list[Saved]]:
    """Those of one kind that have no column in common may run in any order, and so count as one."""
    blocks: list[list[Saved]] = []
    for _, found in groupby(sorted(group, key=_kind), _kind):
        alike = list(found)
        columns = [name for each in alike for name in each.columns]
        are_apart = all(each.part.inputs for each in alike) and len(columns) == len(set(columns))
        blocks += [alike] if are_apart else [[each] for each in alike]
    return blocks


def _kind(saved: Saved) -> tuple[bool, bool]:
    is_by_column = saved.part.keeps_columns or saved.is_only("Encoder")
    return not saved.is_only("Imputer"), not is_by_column


def _cannot_follow(first: Saved, second: Saved) -> bool:
    if first.entry.file != second.entry.file:
        return False
    if second.is_only("Imputer") and not first.is_only("Imputer"):
        return stage_of(first, []) == Stage.NUMERIC and not _may_have_seen_gaps(first, second)
    # Components have no names, unless someone numbers them: PC1, PC2, and so on.
    if first.steps and first.steps[-1].name.startswith("sklearn.decomposition.") and second.part.inputs:
        stems = {re.sub(r"\d+", "#", name) for name in second.part.inputs}
        return len(stems) > 1 or "#" not in stems.pop() or second.part.inputs == first.part.inputs
    return False


def _may_have_seen_gaps(saved: Saved, imputer: Saved) -> bool:
    """Whether it may have run ahead of the imputer, and on the same columns."""
    if saved.part.inputs and imputer.part.inputs and not saved.columns & imputer.columns:
        return False
    if not saved.is_only("Scaler|Transformer"):
        return False
    if saved.steps[0].kind == "StandardScaler":  # which then counts the rows of each column by themselves
        return np.ndim(saved.steps[0].attributes.get("n_samples_seen_", 0)) > 0
    fills = [step.parameters["values"] for step in imputer.part.graph.steps if step.operation == "fill"]
    return not any((abs(values) > LARGEST_SCALED_AVERAGE).any() for values in fills)
