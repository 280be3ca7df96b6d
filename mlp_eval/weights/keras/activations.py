"""Keras stores an activation as a name, as a function, or as a layer."""

import math

from mlp_eval.weights.arithmetic import Value
from mlp_eval.weights.builder import Builder
from mlp_eval.weights.keras.config import Config, Layer, is_built_in
from mlp_eval.weights.keras.formulas import Formulas
from mlp_eval.weights.keras.shapes import Tensor, broadcast, expect_whole_sample
from mlp_eval.weights.keras.variables import snake_case
from mlp_eval.weights.tensors import refuse

# TensorFlow's own names. Keras records their module as it does an author's.
TENSORFLOW_NAMES = {"softmax_v2": "softmax", "log_softmax_v2": "log_softmax"}
SYNONYMS = {
    **TENSORFLOW_NAMES,
    "identity": "linear",
    "swish": "silu",
    "hard_swish": "hard_silu",
    "exponential": "exp",
    "absolute": "abs",
    "gelu_new": "gelu_tanh",  # of TensorFlow.js
}
# The functions that are one operation with no parameter.
OPERATIONS = {
    **{name: name for name in ("relu", "relu6", "sigmoid", "tanh", "selu", "silu", "softplus", "softsign")},
    **{name: name for name in ("mish", "exp", "log", "log1p", "sqrt", "square", "abs", "sin", "cos", "erf")},
    "gelu_tanh": "gelu-tanh",
    "hard_tanh": "hard-tanh",
    "hard_silu": "hard-swish",
}
# In an older file, these can only be functions of the author's.
NEW_IN_KERAS_3 = (
    *("hard_silu", "hard_tanh", "celu", "squareplus", "sparse_sigmoid"),
    *("soft_shrink", "hard_shrink", "tanh_shrink"),
)


def activated(builder: Builder, layer: Layer, tensor: Tensor, version: int | None) -> Tensor:
    """After a Dense layer's activation, an activation layer, or a function of one tensor."""
    if layer.inner:
        return activated(builder, layer.inner[0], tensor, version)
    if layer.kind == "PReLU":
        builder.current = tensor.value
        builder.add_prelu(layer.title, broadcast(layer, tensor.shape, layer.arrays["alpha"]))
        return tensor._replace(value=builder.current)
    name, settings = _function_of(layer)
    if name in NEW_IN_KERAS_3 and version == 2:
        refuse(layer.title, f"has the activation {name}, a function whose code is not in the file")
    if name == "hard_sigmoid" and not version:
        refuse(
            layer.title, "has hard_sigmoid, whose slope depends on a version of Keras that is not recorded"
        )
    if name in ("softmax", "log_softmax"):
        expect_whole_sample(layer, tensor.shape, settings.get("axis", -1), "takes a softmax")
    if name == "clip":
        settings = {key: broadcast(layer, tensor.shape, settings[key]) for key in ("x_min", "x_max")}
    result = _apply(Formulas(builder, layer.title), name, Value(tensor.value), settings, version)
    return tensor._replace(value=result.number)


def _function_of(layer: Layer) -> tuple[str, Config]:
    """Its name, and the arguments that it is given."""
    settings = layer.settings
    match layer.kind:
        case "Dense" | "Activation":
            stored = settings.get("activation") or "linear"
            name, settings = stored if isinstance(stored, str) else _name_of_function(layer, stored), {}
        case "ReLU" | "LeakyReLU":
            name, settings = "any_relu", {"negative_slope": settings.get("alpha"), **settings}
        case "ThresholdedReLU":
            name, settings = "any_relu", {"threshold": settings["theta"]}
        case "Gelu":
            name = "gelu_tanh" if settings.get("approximate", True) else "gelu"
        case _:
            name = snake_case(layer.kind)
    return SYNONYMS.get(name, name), settings


def _name_of_function(layer: Layer, stored: Config) -> str:
    name, module = str(stored["config"]), str(stored.get("module")).split(".")
    if not is_built_in(stored) and name not in TENSORFLOW_NAMES:
        refuse(layer.title, f"has the activation {name}, a function whose code is not in the file")
    # Unlike keras.activations.gelu and tf.nn.gelu, keras.ops.gelu is the tanh form by default.
    if name == "gelu" and "module" not in stored:
        refuse(layer.title, "does not record which of the two forms of gelu it has")
    return "gelu_tanh" if name == "gelu" and module[0] == "keras" and "activations" not in module else name


def _apply(formulas: Formulas, name: str, x: Value, settings: Config, version: int | None) -> Value:
    apply, times = formulas.apply, formulas.times
    match name:
        case "linear":
            return x
        case "gelu" | "softmax" | "log_softmax":
            return apply(name.replace("_", "-"), x)
        case "any_relu":
            slope, threshold = (float(settings.get(key) or 0) for key in ("negative_slope", "threshold"))
            most = settings.get("max_value")
            return formulas.relu(x, slope, math.inf if most is None else float(most), threshold)
        case "leaky_relu":
            return apply("leaky-relu", x, alpha=float(settings.get("negative_slope", 0.2)))
        case "elu":
            return apply("elu", x, alpha=float(settings.get("alpha", 1)))
        case "celu":
            return formulas.celu(x, float(settings.get("alpha", 1)))
        case "hard_sigmoid":  # its slope is 1/5 in Keras 2, and 1/6 in Keras 3
            return apply("hard-sigmoid", times(x, 6 / 5 if version == 2 else 1))
        case "sparse_sigmoid":
            return apply("hard-sigmoid", times(x, 3))
        case "log_sigmoid":
            return times(apply("softplus", times(x, -1)), -1)
        case "negative":
            return times(x, -1)
        case "clip":
            return formulas.clip(x, settings["x_min"], settings["x_max"])
        case "tanh_shrink":
            return formulas.pair("subtract", x, apply("tanh", x))
        case "soft_shrink":
            threshold = float(settings.get("threshold", 0.5))
            return formulas.pair("subtract", x, formulas.clip(x, -threshold, threshold))
        case "hard_shrink":
            return formulas.hard_shrink(x, float(settings.get("threshold", 0.5)))
        case "squareplus":
            return formulas.squareplus(x, float(settings.get("b", 4)))
    if name not in OPERATIONS:
        refuse(formulas.name, f"has the activation {name}, which is not understood")
    return apply(OPERATIONS[name], x)
