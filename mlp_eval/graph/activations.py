"""The activation functions. Each overwrites its input and returns it, and none overflows."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import UsageError

# Fitted for the least largest error: the factors of x, x ** 3, x ** 5, ...
ERF_TERMS = (
    *(1.128379071, 0.1027678204, -0.0001864201987, -0.000625398566),
    *(8.990130264e-05, -6.048168513e-06, 1.637649462e-07),
)


def _sigmoid(x: Array) -> Array:
    # By way of tanh, which is quicker than exp and a division, and saturates quietly.
    x *= 0.5
    np.tanh(x, out=x)
    x *= 0.5
    x += 0.5
    return x


def _leaky_relu(x: Array, alpha: float) -> Array:
    (np.maximum if alpha <= 1 else np.minimum)(x, x * alpha, out=x)
    return x


def _elu(x: Array, alpha: float) -> Array:
    negative = np.expm1(np.minimum(x, 0))
    np.maximum(x, 0, out=x)
    x += alpha * negative
    return x


def _selu(x: Array) -> Array:
    _elu(x, 1.6732632423543772)
    x *= 1.0507009873554805
    return x


def erf(x: Array) -> Array:
    """NumPy has none. This is the tanh of an odd polynomial, good to 1e-7."""
    square = np.square(x)
    np.minimum(square, 32, out=square)  # from there on, the result is 1
    series = square * ERF_TERMS[-1]
    for term in ERF_TERMS[-2:0:-1]:
        series += term
        series *= square
    series += ERF_TERMS[0]
    x *= series
    np.tanh(x, out=x)
    return x


def _gelu(x: Array) -> Array:
    gate = erf(x * math.sqrt(0.5))
    gate += 1
    x *= 0.5
    x *= gate
    return x


def _mish(x: Array) -> Array:
    # tanh(softplus(x)) with one exponential. From 20 on it is 1.
    power = np.exp(np.minimum(x, 20))
    power *= power + 2
    x *= power / (power + 2)
    return x


def _hard_sigmoid(x: Array) -> Array:
    x += 3
    np.clip(x, 0, 6, out=x)
    x /= 6
    return x


def _gated(x: Array, gate: Array) -> Array:
    x *= _sigmoid(gate)
    return x


FUNCTIONS: dict[str, Callable[..., Array]] = {
    "sigmoid": _sigmoid,
    "relu": lambda x: np.maximum(x, 0, out=x),
    "tanh": lambda x: np.tanh(x, out=x),
    "leaky-relu": _leaky_relu,
    "elu": _elu,
    "selu": _selu,
    "gelu": _gelu,
    "gelu-tanh": lambda x: _gated(x, math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x)),
    "silu": lambda x: _gated(x, x.copy()),
    "softplus": lambda x: np.logaddexp(x, 0, out=x),
    "mish": _mish,
    "softsign": lambda x: np.divide(x, 1 + np.abs(x), out=x),
    "relu6": lambda x: np.clip(x, 0, 6, out=x),
    "hard-tanh": lambda x: np.clip(x, -1, 1, out=x),
    "hard-sigmoid": _hard_sigmoid,
    "hard-swish": lambda x: np.multiply(x, _hard_sigmoid(x.copy()), out=x),
    "identity": lambda x: x,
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

    @property
    def parameters(self) -> dict[str, float]:
        return {"alpha": self.alpha} if self.name in DEFAULT_ALPHAS else {}

    def apply(self, values: Array) -> None:
        FUNCTIONS[self.name](values, **self.parameters)

    def resembles(self, other: "Activation") -> bool:
        """Files keep a slope in float32, so 0.2 comes back as 0.200000003."""
        return self.name == other.name and math.isclose(self.alpha, other.alpha, rel_tol=1e-6)

    def __str__(self) -> str:
        return self.name if self.alpha == DEFAULT_ALPHAS.get(self.name, 0) else f"{self.name}:{self.alpha!r}"


IDENTITY = Activation("identity")


def as_option(names: Sequence[str]) -> str:
    """The hidden layers' activations as `--activation` takes them: one name if all are alike."""
    return ",".join(names[:1] if len(set(names)) == 1 else names)
