"""The operations of an exported program. Decomposing it brings in some that no author writes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.weights.pytorch import functions
from mlp_eval.weights.pytorch.pointwise import combined, scaled
from mlp_eval.weights.pytorch.tracing import Traced, known
from mlp_eval.weights.pytorch.unknown import Unfollowed


class Comparison(NamedTuple):
    """Of use only to `where`, by which PReLU, softplus and others are spelt out."""

    excess: Traced  # of one side over the other
    is_negated: bool  # it holds where the excess is not above 0


def call(name: str, first: Any, options: dict[str, Any]) -> Any:
    """The arguments after the first go by the names in ATen's schema."""
    if name in COMPARISONS and isinstance(first, Traced):
        return COMPARISONS[name](first, options["other"])
    if name in FORMS:
        return FORMS[name](first, options)
    return functions.call(functions.NATIVE + name, [first], options)


def _compare(is_swapped: bool, is_negated: bool, x: Traced, other: Any) -> Comparison:
    excess = combined("subtract", x, other)
    return Comparison(scaled(excess, -1 if is_swapped else 1), is_negated)


def _where(condition: Any, options: dict[str, Any]) -> Any:
    if isinstance(condition, np.ndarray):
        return functions.call("where", [condition, options["self"], options["other"]], {})
    if not isinstance(known(condition), Comparison):
        raise Unfollowed("has a condition that is not supported")
    above, below = (known(options[name]) for name in ("self", "other")[:: -1 if condition.is_negated else 1])
    x: Traced = condition.excess
    if isinstance(above, Traced) and isinstance(below, Traced) and above.value == x.value:
        maker = below.maker
        is_product = maker and maker.operation == "affine" and not maker.parameters["offset"].any()
        if is_product and maker and maker.inputs == (x.value,):
            return x.then("prelu", slopes=maker.parameters["factor"])
    gate = x.then("sign").then("relu")
    return combined(
        "add", combined("multiply", gate, above), combined("multiply", scaled(gate, -1, 1), below)
    )


def _as(name: str, x: Any, options: dict[str, Any], without: str = "", **more: Any) -> Any:
    return call(name, x, {key: value for key, value in options.items() if key != without} | more)


def _dropout(x: Any, options: dict[str, Any]) -> Any:
    return call("clone", _as("dropout", x, options, train=options.get("train") is not False), {})


def _var_mean(x: Any, options: dict[str, Any]) -> tuple[Any, Any]:
    return call("var", x, options), _as("mean", x, options, without="correction")


COMPARISONS: dict[str, Callable[..., Comparison]] = {
    "gt": partial(_compare, False, False),
    "le": partial(_compare, False, True),
    "lt": partial(_compare, True, False),
    "ge": partial(_compare, True, True),
}
# Where one of these has several results, those after the first serve only the gradients.
FORMS: dict[str, Callable[[Any, dict[str, Any]], Any]] = {
    "where": _where,
    "_softmax": partial(_as, "softmax", without="half_to_float"),
    "_log_softmax": partial(_as, "log_softmax", without="half_to_float"),
    "_to_copy": partial(_as, "to", copy=True),
    "lift_fresh_copy": partial(_as, "clone"),
    "scalar_tensor": partial(_as, "tensor"),
    "native_dropout": _dropout,
    "native_layer_norm": partial(_as, "layer_norm"),
    "_fused_rms_norm": partial(_as, "rms_norm"),
    "native_batch_norm": partial(_as, "batch_norm"),
    "_native_batch_norm_legit": partial(_as, "batch_norm"),
    "_native_batch_norm_legit_functional": partial(_as, "batch_norm"),
    "_native_batch_norm_legit_no_training": partial(_as, "batch_norm", training=False),
    "_weight_norm_interface": partial(_as, "_weight_norm"),
    "rrelu_with_noise": partial(_as, "rrelu", without="noise"),
    "rrelu_with_noise_functional": partial(_as, "rrelu", without="noise"),
    "_prelu_kernel": partial(_as, "prelu"),
    "log_sigmoid_forward": partial(_as, "log_sigmoid"),
    "var_mean": _var_mean,
}
