"""The operations of an exported program. Decomposing it brings in some that no author writes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mlp_eval.weights.pytorch import functions


def call(name: str, first: Any, options: dict[str, Any]) -> Any:
    """The arguments after the first go by the names in ATen's schema."""
    if name in FORMS:
        return FORMS[name](first, options)
    return functions.call(functions.NATIVE + name, [first], options)


def _as(name: str, x: Any, options: dict[str, Any], without: str = "", **more: Any) -> Any:
    return call(name, x, {key: value for key, value in options.items() if key != without} | more)


def _dropout(x: Any, options: dict[str, Any]) -> Any:
    return call("clone", _as("dropout", x, options, train=options.get("train") is not False), {})


def _var_mean(x: Any, options: dict[str, Any]) -> tuple[Any, Any]:
    return call("var", x, options), _as("mean", x, options, without="correction")


# Where one of these has several results, those after the first serve only the gradients.
FORMS: dict[str, Callable[[Any, dict[str, Any]], Any]] = {
    "where": lambda condition, options: functions.call(
        "where", [condition, options["self"], options["other"]], {}
    ),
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
