"""Between logits and probabilities, without overflow and without clipping."""

import math

import numpy as np

from mlp_eval.arrays import Array


def log_sigmoid(logits: Array) -> Array:
    wide = logits.astype(float)
    values: Array = np.minimum(wide, 0) - np.log1p(np.exp(-np.abs(wide)))
    return values


def logit(probability: float) -> float:
    if probability in (0, 1):
        return math.copysign(math.inf, probability - 0.5)
    return math.log(probability / (1 - probability))
