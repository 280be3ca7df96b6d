"""The table of known models. It holds their settings, never their results."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlp_eval.model import Layer, Model


class Known(NamedTuple):
    sizes: tuple[int, ...]
    sha256: str  # of each layer's weights, as (inputs, outputs), and bias, all as little-endian float32
    activation: str
    output: str
    scale: str
    prepare: str


# sample_weight.pkl of Deep Learning from Scratch, with the settings of the book's chapter 3.
BOOK = Known(
    (784, 50, 100, 10),
    "8006188391de678d997d81ed45b4e3b8b9f596ee56ee753c9ebcb42359718b50",
    "sigmoid",
    "softmax",
    "unit",
    "digit",
)


def recognise(layers: Sequence[Layer]) -> Known | None:
    if (len(layers[0].weights), *(layer.bias.size for layer in layers)) != BOOK.sizes:
        return None
    digest = hashlib.sha256()
    for layer in layers:
        digest.update(np.asarray(layer.weights, "<f4").tobytes() + np.asarray(layer.bias, "<f4").tobytes())
    return BOOK if digest.hexdigest() == BOOK.sha256 else None


def is_known_as_it_stands(model: Model) -> bool:
    """Whether the table alone gives back every fact of this model."""
    known = recognise(model.layers)
    if (
        not (known and model.scale)
        or model.scaler
        or model.classes
        or model.class_names
        or model.feature_names
    ):
        return False
    activations = [str(layer.activation) for layer in model.layers]
    settings = activations, model.output, model.scale.name, model.prepare
    return settings == ([known.activation] * (len(activations) - 1) + ["identity"], *known[3:])
