"""A Keras model's config, layer by layer."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.graph.activations import Activation
from mlp_eval.model import Model
from mlp_eval.weights.builder import Builder, batch_norm
from mlp_eval.weights.tensors import refuse

Config = dict[str, Any]
# From the outermost model inwards: a layer's name, its class, and how many of that class come before it.
Address = tuple[tuple[str, str, int], ...]

MODELS = {"Sequential", "Functional", "Model"}
# These do nothing to the values, at least outside training.
IDLE = {"InputLayer", "Flatten", "Reshape", "Identity", "ActivityRegularization", "Dropout", "AlphaDropout"}
IDLE |= {
    "GaussianNoise",
    "GaussianDropout",
    "RandomFlip",
    "RandomRotation",
    "RandomTranslation",
    "RandomZoom",
}
LAYER_ACTIVATIONS = {"Activation", "ReLU", "LeakyReLU", "ELU", "Softmax"}
ACTIVATIONS = {
    **{name: Activation(name) for name in ("relu", "sigmoid", "tanh", "selu", "gelu", "silu", "softplus")},
    "swish": Activation("silu"),
    "elu": Activation("elu", 1.0),
    "leaky_relu": Activation("leaky-relu", 0.2),
}
SOFTMAXES = ("softmax", "softmax_v2", "log_softmax", "log_softmax_v2")
KERAS_MODULES = ("keras", "tf_keras", "tensorflow")


def read_model(config: Config, arrays_of: Callable[[Address], list[Array]], loss: Any) -> Model:
    builder = Builder()
    input_shape = None
    shape: tuple[int, ...] | None = None  # of the input as it stands before the first dense layer
    for address, layer in _layers(config, ()):
        kind, options = layer["class_name"], layer["config"]
        title = f"The layer {options.get('name')} ({kind})"
        stated = options.get("batch_shape") or options.get("batch_input_shape")
        if stated and shape is None and not builder.dense_steps and None not in stated[1:]:
            input_shape = shape = tuple(map(int, stated[1:]))
        if kind == "Reshape" and builder.dense_steps and len(options["target_shape"]) > 1:
            refuse(title)
        has_channels = not shape or (len(shape) > 1 and shape[0] > 1)
        if kind == "Flatten" and options.get("data_format") == "channels_first" and has_channels:
            refuse(title, "reorders the channels")
        if shape and kind in ("Flatten", "Reshape"):
            shape = np.broadcast_to(0, math.prod(shape)).reshape(options.get("target_shape", -1)).shape
        if kind not in IDLE:
            _add(builder, title, layer, arrays_of(address), None if builder.dense_steps else shape)
    _refuse_regression(builder, loss)
    model = builder.finish(input_shape=input_shape)
    is_logit = model.sizes[-1] == 1 and "crossentropy" in str(loss).lower()
    return model._replace(output="sigmoid") if is_logit else model


def _layers(model: Config, address: Address) -> Iterator[tuple[Address, Config]]:
    if model["class_name"] not in MODELS:
        refuse(model["class_name"], "is a class whose code is not in the file (try model.save_weights)")
    config = model["config"]
    layers = config if isinstance(config, list) else config["layers"]
    if model["class_name"] != "Sequential":
        _expect_straight(config)
    counts: Counter[str] = Counter()
    for layer in layers:
        kind = layer["class_name"]
        inner = (*address, (layer["config"].get("name"), kind, counts[kind]))
        counts[kind] += 1
        if kind in MODELS:
            yield from _layers(layer, inner)
        elif not (layer.get("module") or "keras").startswith(KERAS_MODULES):
            refuse(f"The layer {kind}", "is a class whose code is not in the file")
        else:
            yield inner, layer


def _expect_straight(config: Config) -> None:
    names = [layer.get("name") or layer["config"]["name"] for layer in config["layers"]]
    for position, layer in enumerate(config["layers"]):
        nodes = layer.get("inbound_nodes") or []
        if len(nodes) > 1 or list(_sources(nodes)) != names[:position][-1:]:
            refuse(f"The layer {names[position]} ({layer['class_name']})", "branches, joins or is shared")
        if "'training': True" in str(nodes):
            refuse(f"The layer {names[position]}", "is held in training mode")
    if list(_sources(config["output_layers"])) != names[-1:]:
        refuse("A second output")


def _sources(node: Any) -> Iterator[str]:
    """The layers in `[name, call, tensor]` references, wherever Keras 2 or 3 nests them."""
    if isinstance(node, list) and len(node) >= 3 and isinstance(node[0], str):
        yield node[0]
    elif isinstance(node, (list, dict)):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _sources(child)


def _add(
    builder: Builder,
    title: str,
    layer: Config,
    arrays: list[Array],
    shape: tuple[int, ...] | None,
) -> None:
    kind, options = layer["class_name"], layer["config"]
    if kind == "Dense":
        has_bias = options.get("use_bias", options.get("bias", True))
        kernel, *bias = _expect(title, arrays, 1 + has_bias)
        builder.add_dense(title, kernel, bias[0] if bias else None)
        _add_activation(builder, title, options.get("activation") or "linear")
    elif kind == "BatchNormalization":
        scales, centres = options.get("scale", True), options.get("center", True)
        parts = [
            _spread(title, part, options, shape) for part in _expect(title, arrays, 2 + scales + centres)
        ]
        gamma, beta = parts[0] if scales else None, parts[-3] if centres else None
        builder.add_affine(batch_norm(title, gamma, beta, parts[-2], parts[-1], options["epsilon"]))
    elif kind == "Rescaling":
        scale, offset = (_spread(title, _constant(options[key]), {}, shape) for key in ("scale", "offset"))
        builder.add_scaler("Rescaling", -offset / scale, 1 / scale)
    elif kind == "Normalization" and not options.get("invert"):
        stated = [_constant(options[key]) for key in ("mean", "variance") if options.get(key) is not None]
        mean, variance = (_spread(title, part, options, shape) for part in stated or arrays[:2])
        add_normalization(builder, kind, mean, variance)
    else:
        _add_activation(builder, title, layer)


def add_normalization(builder: Builder, name: str, mean: Array, variance: Array) -> None:
    builder.add_scaler(name, mean, np.maximum(np.sqrt(variance, dtype=float), 1e-7))


def _expect(title: str, arrays: list[Array], count: int) -> list[Array]:
    if len(arrays) != count:
        raise FileError(
            f"{title} has {len(arrays)} arrays, not {count}: it is quantised, unbuilt or damaged."
        )
    return arrays


def _constant(value: Any) -> Array:
    return np.array(value["config"]["value"] if isinstance(value, dict) else value, float)


def _spread(title: str, values: Array, options: Config, shape: tuple[int, ...] | None) -> Array:
    """Values along the last axes of an input that is not flat yet, as one for each feature."""
    axes = np.ravel(options.get("axis") or [-1]).tolist()
    rank = len(shape or (0,)) + 1
    if values.size > 1 and [axis % rank for axis in axes] != list(range(rank - len(axes), rank)):
        refuse(title, "works along an axis other than the last")
    return (
        np.broadcast_to(values, np.broadcast_shapes(values.shape, shape))
        if shape and values.size > 1
        else values
    )


def _add_activation(builder: Builder, title: str, activation: Any) -> None:
    """Keras stores one as a name, as a function, or as a layer."""
    if isinstance(activation, str):
        if activation in SOFTMAXES:
            builder.add("log-softmax" if activation.startswith("log") else "softmax", title)
        elif activation == "linear":
            return
        elif activation in ACTIVATIONS:
            builder.add_activation(title, ACTIVATIONS[activation])
        else:
            refuse(title, f"has the activation {activation}, which is not understood")
        return
    kind, options = activation["class_name"], activation["config"]
    if kind == "function":
        is_builtin = (activation.get("module") or "").startswith(KERAS_MODULES)
        _add_activation(builder, title, options if is_builtin else f"{options} (the author's own)")
    elif kind == "Activation":
        _add_activation(builder, title, options["activation"])
    elif kind == "Softmax" and options.get("axis", -1) in (-1, 1, [-1], [1]):
        builder.add("softmax", title)
    elif kind == "ELU":
        builder.add_activation(title, Activation("elu", float(options["alpha"])))
    elif kind in ("ReLU", "LeakyReLU") and options.get("max_value") is None and not options.get("threshold"):
        slope = float(options.get("negative_slope", options.get("alpha", 0)))
        builder.add_activation(title, Activation("leaky-relu", slope) if slope else Activation("relu"))
    else:
        refuse(title)


def _refuse_regression(builder: Builder, loss: Any) -> None:
    """Under these losses a single linear output stands for the label itself, not for a logit."""
    name = str(loss).lower().replace("_", "")
    fits_values = any(word in name for word in ("mse", "mae", "meansquared", "meanabsolute", "huber"))
    fits_values |= "crossentropy" in name and "'fromlogits': true" not in name
    is_bare = builder.dense_steps and builder.steps[-1].operation in ("dense", "affine")
    if fits_values and is_bare and builder.dense_steps[-1].parameters["bias"].size == 1:
        refuse("Its single linear output", "was not trained as a logit, and is no probability")
