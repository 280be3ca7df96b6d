"""The book's dropout. A framework's scales in training alone, but this multiplies at test time."""

import numpy as np

from mlp_eval.errors import UsageError
from mlp_eval.facts import Fact
from mlp_eval.model import Model
from mlp_eval.weights.builder import Affine, Builder


def dropout_step(name: str, ratio: float) -> Affine:
    return Affine(name, np.array([1.0 - ratio]), np.zeros(1))


def with_dropout(model: Model, ratio: float) -> Model:
    """A chain with dropout behind each hidden layer. One without hidden layers cannot take it."""
    if not 0 <= ratio < 1:
        raise UsageError(f"--dropout is {ratio:g}, but must be at least 0 and below 1.")
    first, *later = model.graph.dense_steps
    if not later:
        return model
    builder = Builder()
    for step in model.graph.steps:
        if step.operation == "dense" and step is not first:
            builder.add_affine(dropout_step("dropout", ratio))
        builder.add(step.operation, step.name, **step.parameters)
    graph = model.graph._replace(steps=builder.steps)
    return model._replace(graph=graph).noting(dropout=Fact(f"{ratio:g}", "option"))
