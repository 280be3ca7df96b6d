"""Preprocessing runs in float64. Ahead of a test for equality, it must round as the file's types do."""

from collections.abc import Sequence

import numpy as np

from mlp_eval.graph.columns import Column, ColumnBuilder
from mlp_eval.graph.preprocessing import Preprocessing
from mlp_eval.graph.steps import Graph, Step

SPLITTER = 2.0**29 + 1  # float32 has 29 bits fewer than float64


def as_float32(builder: ColumnBuilder, columns: Sequence[Column]) -> list[Column]:
    """By Veltkamp's splitting: with c = x * SPLITTER, the sum c + (x - c) keeps the leading bits of x."""
    steps = [
        Step("affine", "Cast", {"factor": np.array([SPLITTER]), "offset": np.zeros(1)}, (0,), 1),
        Step("negative", "Cast", {}, (1,), 2),
        Step("add", "Cast", {}, (2, 0), 3),
        Step("add", "Cast", {}, (3, 1), 4),
    ]
    return _applied(builder, steps, columns)


def truncated(builder: ColumnBuilder, columns: Sequence[Column]) -> list[Column]:
    steps = [
        Step("sign", "Cast", {}, (0,), 1),
        Step("abs", "Cast", {}, (0,), 2),
        Step("floor", "Cast", {}, (2,), 3),
        Step("multiply", "Cast", {}, (3, 1), 4),
    ]
    return _applied(builder, steps, columns)


def _applied(builder: ColumnBuilder, steps: list[Step], columns: Sequence[Column]) -> list[Column]:
    count = len(columns)
    part = Preprocessing("Cast", Graph(count, steps), numeric=frozenset(range(count)), keeps_columns=True)
    outputs = builder.inline(part, columns)
    return [output._replace(name=column.name) for output, column in zip(outputs, columns, strict=True)]
