"""The activation functions. Each works in place, and none overflows."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.errors import UsageError

Array = np.ndarray[Any, np.dtype[Any]]


def _sigmoid(x: Array, _: float) -> None:
    # By way of tanh, which is quicker than exp and a division, and saturates quietly.
    x *= 0.5
    np.tanh(x, out=x)
    x *= 0.5
    x += 0.5


def _leaky_relu(x: Array, slope: float) -> None:
    (np.maximum if slope <= 1 else np.minimum)(x, x * slope, out=x)


def _elu(x: Array, alpha: float) -> None:
    negative = np.expm1(np.minimum(x, 0))
    np.maximum(x, 0, out=x)
    x += alpha * negative


def _selu(x: Array, _: float) -> None:
    _elu(x, 1.6732632423543772)
    x *= 1.0507009873554805


def _gelu(x: Array, _: float) -> None:
    # NumPy has no erf. This is Abramowitz and Stegun's 7.1.26, good to 1.5e-7.
    size = np.abs(x)
    t = 1 / (1 + 0.3275911 / math.sqrt(2) * size)
    series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))))
    np.maximum(x, 0, out=x)
    x -= 0.5 * size * series * np.exp(-0.5 * size * size)


def _gate(x: Array, gate: Array) -> None:
    _sigmoid(gate, 0)
    x *= gate


FUNCTIONS: dict[str, Callable[[Array, float], object]] = {
    "sigmoid": _sigmoid,
    "relu": lambda x, _: np.maximum(x, 0, out=x),
    "tanh": lambda x, _: np.tanh(x, out=x),
    "leaky-relu": _leaky_relu,
    "elu": _elu,
    "selu": _selu,
    "gelu": _gelu,
    "gelu-tanh": lambda x, _: _gate(x, math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x)),
    "silu": lambda x, _: _gate(x, x.copy()),
    "softplus": lambda x, _: np.logaddexp(x, 0, out=x),
    "identity": lambda x, _: None,
}
DEFAULT_ALPHAS = {"leaky-relu": 0.01, "elu": 1.0}


class Activation(NamedTuple):
    """An activation function, with its slope or alpha where it has one."""

    name: str
    alpha: float = 0.0

    @classmethod
    def parse(cls, text: str) -> "Activation":
        """Reads `relu`, `leaky-relu` or `leaky-relu:0.2`."""
        name, _, parameter = text.strip().lower().replace("_", "-").partition(":")
        try:
            alpha = float(parameter or DEFAULT_ALPHAS.get(name, 0))
        except ValueError:
            alpha = math.nan
        if name not in FUNCTIONS or not math.isfinite(alpha) or (parameter and name not in DEFAULT_ALPHAS):
            raise UsageError(f"{text!r} is not an activation. Choose from {', '.join(FUNCTIONS)}.")
        return cls(name, alpha)

    def apply(self, values: Array) -> None:
        FUNCTIONS[self.name](values, self.alpha)

    def __str__(self) -> str:
        return self.name if self.alpha == DEFAULT_ALPHAS.get(self.name, 0) else f"{self.name}:{self.alpha!r}"


IDENTITY = Activation("identity")
