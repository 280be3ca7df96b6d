"""The table of known models. It holds their settings, never their results."""

import hashlib
from typing import NamedTuple

import numpy as np

from mlp_eval.graph.folding import fold_layers
from mlp_eval.model import Model


class Known(NamedTuple):
    sizes: list[int]
    sha256: str  # of each layer's weights, as (inputs, outputs), and bias, all as little-endian float32
    activation: str
    output: str
    scale: str
    prepare: str


# sample_weight.pkl of Deep Learning from Scratch, with the settings of the book's chapter 3.
BOOK = Known(
    [784, 50, 100, 10],
    "8006188391de678d997d81ed45b4e3b8b9f596ee56ee753c9ebcb42359718b50",
    "sigmoid",
    "softmax",
    "unit",
    "digit",
)


def recognise(model: Model) -> Known | None:
    if model.sizes != BOOK.sizes:
        return None
    # ONNX may add a layer's bias in a step of its own.
    has_affine = any(step.operation == "affine" for step in model.graph.steps)
    digest = hashlib.sha256()
    for step in (fold_layers(model.graph) if has_affine else model.graph).dense_steps:
        for name in "weights", "bias":
            with np.errstate(over="ignore"):
                digest.update(np.ascontiguousarray(step.parameters[name], "<f4").data)
    return BOOK if digest.hexdigest() == BOOK.sha256 else None
