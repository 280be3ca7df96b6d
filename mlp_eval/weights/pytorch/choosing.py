"""Comparisons of the data, and `where`, by which authors and exporters spell out activations."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mlp_eval.weights.arithmetic import Value, is_above
from mlp_eval.weights.pytorch.pointwise import clamp, combined, scaled
from mlp_eval.weights.pytorch.tracing import Traced, known, number
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown


class Comparison(Unknown):
    """Of use only to `where`. To all else, such as an `if`, it is not known."""

    def __init__(self, is_swapped: bool, is_negated: bool, x: Any, other: Any) -> None:
        super().__init__("compares or picks among values of the data")
        self.excess = scaled(combined("subtract", x, other), -1 if is_swapped else 1)
        self.is_negated = is_negated  # it holds where the excess is not above 0


def where(condition: Comparison, input: Any = None, other: Any = None) -> Traced:
    above, below = map(known, (other, input) if condition.is_negated else (input, other))
    if not isinstance(above, Traced) and not isinstance(below, Traced):
        raise Unfollowed(condition)
    excess = condition.excess
    is_above(excess.at(), excess.trace.name, Value(excess.value), 0)
    mask = excess.latest()
    return combined(
        "add", combined("multiply", mask, above), combined("multiply", scaled(mask, -1, 1), below)
    )


def _threshold(x: Traced, threshold: Any, value: Any, inplace: Any = False) -> Traced:
    if number(threshold) == number(value):
        return clamp(x, value)
    return where(COMPARISONS["gt"](x, threshold), x, value)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "threshold": _threshold,
    "hardshrink": lambda x, lambd=0.5: where(COMPARISONS["gt"](x.then("abs"), lambd), x, 0),
}
COMPARISONS: dict[str, Callable[..., Any]] = {
    "gt": partial(Comparison, False, False),
    "le": partial(Comparison, False, True),
    "lt": partial(Comparison, True, False),
    "ge": partial(Comparison, True, True),
}
