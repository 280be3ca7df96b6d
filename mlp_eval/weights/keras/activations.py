"""Keras stores an activation as a name, as a function, or as a layer."""

from typing import Any

from mlp_eval.graph.activations import IDENTITY, Activation
from mlp_eval.weights.keras.config import Layer, is_built_in, layer_of
from mlp_eval.weights.keras.settings import ACTIVATION_SETTINGS
from mlp_eval.weights.tensors import refuse

SOFTMAX, LOG_SOFTMAX = Activation("softmax"), Activation("log-softmax")
# TensorFlow's own names. Keras records their module as it does an author's.
TENSORFLOW_NAMES = {"softmax_v2": SOFTMAX, "log_softmax_v2": LOG_SOFTMAX}
NAMES = {
    **{name: Activation(name) for name in ("relu", "sigmoid", "tanh", "selu", "gelu", "silu", "softplus")},
    "linear": IDENTITY,
    "identity": IDENTITY,
    "swish": Activation("silu"),
    "elu": Activation("elu", 1.0),
    "leaky_relu": Activation("leaky-relu", 0.2),
    "exponential": Activation("exp"),
    "exp": Activation("exp"),
    "softmax": SOFTMAX,
    "log_softmax": LOG_SOFTMAX,
    **TENSORFLOW_NAMES,
}


def activation_of(layer: Layer) -> tuple[Activation, Any]:
    """What a Dense layer or an activation layer applies, and the axis that a softmax works along."""
    stored = layer.settings.get("activation") or "linear"
    if layer.kind not in ("Dense", "Activation"):
        return _of_class(layer), layer.settings.get("axis", -1)
    if isinstance(stored, str):
        return _named(layer, stored), -1
    if stored["class_name"] == "function":
        return _of_function(layer, stored), -1
    if stored["class_name"] not in ACTIVATION_SETTINGS:
        refuse(layer.title, f"has the activation {stored['class_name']}, which is not understood")
    return activation_of(layer_of(stored))


def _named(layer: Layer, name: str) -> Activation:
    if name not in NAMES:
        refuse(layer.title, f"has the activation {name}, which is not understood")
    return NAMES[name]


def _of_function(layer: Layer, stored: dict[str, Any]) -> Activation:
    name, module = stored["config"], str(stored.get("module")).split(".")
    if not is_built_in(stored) and name not in TENSORFLOW_NAMES:
        refuse(layer.title, f"has the activation {name}, a function whose code is not in the file")
    # Unlike keras.activations.gelu and tf.nn.gelu, keras.ops.gelu is the tanh form by default.
    if name == "gelu" and module[0] == "keras" and "activations" not in module:
        return Activation("gelu-tanh")
    return _named(layer, name)


def _of_class(layer: Layer) -> Activation:
    settings = layer.settings
    match layer.kind:
        case "ReLU" | "LeakyReLU":
            slope = float(settings.get("negative_slope") or settings.get("alpha") or 0)
            return Activation("leaky-relu", slope) if slope else Activation("relu")
        case "ELU":
            return Activation("elu", float(settings["alpha"]))
        case "Gelu":
            return Activation("gelu-tanh" if settings.get("approximate", True) else "gelu")
        case "LogSoftmax":
            return LOG_SOFTMAX
        case "TFOpLambda":
            name = settings["function"].removeprefix("nn.").removeprefix("math.")
            if name not in NAMES:
                refuse(layer.title)
            return NAMES[name]
    return NAMES[layer.kind.lower()]
