"""The transformers that make each output from several columns."""

import math
from collections import Counter
from itertools import combinations, combinations_with_replacement

import numpy as np

from mlp_eval.files import limits
from mlp_eval.files.records import Record
from mlp_eval.graph.columns import Column, ColumnBuilder
from mlp_eval.weights.scikit.values import fitted, floats, setting

ORDERS = {"l1": 1.0, "l2": 2.0, "max": math.inf}


def normalized(builder: ColumnBuilder, step: Record, columns: list[Column]) -> list[Column]:
    outputs = builder.apply("normalize", step.kind, columns, order=ORDERS[setting(step, "norm", ORDERS)])
    return [output._replace(name=column.name) for output, column in zip(outputs, columns, strict=True)]


def projected(builder: ColumnBuilder, step: Record, columns: list[Column]) -> list[Column]:
    matrix = floats(step, "components_").T.astype(float, order="C")
    if step.attributes.get("whiten"):
        spreads = np.sqrt(floats(step, "explained_variance_"))
        matrix /= np.maximum(spreads, np.finfo(spreads.dtype).eps)
    mean = np.zeros(len(matrix)) if step.kind == "TruncatedSVD" else floats(step, "mean_").ravel()
    outputs = builder.apply("project", step.kind, columns, matrix=matrix, offset=-mean @ matrix)
    return [output._replace(name=f"{step.kind.lower()}{at}") for at, output in enumerate(outputs)]


def multiplied(builder: ColumnBuilder, step: Record, columns: list[Column]) -> list[Column]:
    fitted(step, "n_output_features_")
    terms = _terms(step, len(columns))
    degree = max([1, *map(len, terms)])
    factors = np.array([term + (-1,) * (degree - len(term)) for term in terms])
    outputs = builder.apply("products", step.kind, columns, factors=factors)
    if not all(column.name for column in columns):
        return outputs
    return [output._replace(name=_name(term, columns)) for output, term in zip(outputs, terms, strict=True)]


def _terms(step: Record, width: int) -> list[tuple[int, ...]]:
    """For each output, the columns that are multiplied. They are counted before they are listed."""
    state = step.attributes
    lowest, highest = state["degree"] if np.iterable(state["degree"]) else (0, state["degree"])
    limits.check(highest, limits.DEGREE, "degrees of a polynomial")
    degrees = [0] * bool(state["include_bias"]) + list(range(max(1, lowest), highest + 1))
    has_powers = not state["interaction_only"]
    count = sum(math.comb(width + degree - 1 if has_powers else width, degree) for degree in degrees)
    limits.check(count, limits.FEATURES, f"columns, in its {step.kind}")
    limits.check(count * highest, limits.COLUMNS_IN_ALL_STEPS, f"factors, in its {step.kind}")
    choose = combinations_with_replacement if has_powers else combinations
    return [term for degree in degrees for term in choose(range(width), degree)]


def _name(term: tuple[int, ...], columns: list[Column]) -> str:
    powers = (f"{columns[at].name}{f'^{power}' * (power > 1)}" for at, power in Counter(term).items())
    return " ".join(powers) or "1"
