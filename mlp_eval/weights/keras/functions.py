"""Keras 2 saves TensorFlow's functions as layers of three classes. Here they get the names of Keras 3."""

import re
from typing import Any

from mlp_eval.weights.keras.config import Config, Layer
from mlp_eval.weights.keras.settings import expect_understood
from mlp_eval.weights.keras.variables import snake_case
from mlp_eval.weights.tensors import refuse

SAME_NAMES = (
    *("Add", "Subtract", "Multiply", "Divide", "Maximum", "Minimum", "Negative", "Abs", "Square", "Sqrt"),
    *(
        "Exp",
        "Log",
        "Log1p",
        "Sin",
        "Cos",
        "Erf",
        "Relu",
        "Relu6",
        "LeakyRelu",
        "Elu",
        "Selu",
        "Gelu",
        "Silu",
    ),
    *("Sigmoid", "LogSigmoid", "Tanh", "Softplus", "Softsign", "Softmax", "LogSoftmax", "Argmax"),
    *("Identity", "Cast", "Reshape", "Squeeze", "ExpandDims", "Split"),
)
# By a function's name, or by that of a graph's operation in snake case.
KINDS = {
    **{snake_case(kind): kind for kind in SAME_NAMES},
    **dict.fromkeys(("add_n", "add_v2"), "Add"),
    **dict.fromkeys(("truediv", "real_div"), "Divide"),
    **dict.fromkeys(("concat", "concat_v2"), "Concatenate"),
    **dict.fromkeys(("getitem", "strided_slice"), "GetItem"),
    **dict.fromkeys(("reduce_mean", "mean"), "Mean"),
    **dict.fromkeys(("reduce_sum", "sum"), "Sum"),
    "reduce_max": "Max",
    **dict.fromkeys(("stop_gradient", "convert_to_tensor"), "Identity"),
    "sub": "Subtract",
    "mul": "Multiply",
    "neg": "Negative",
    "pow": "Power",
    "swish": "Silu",
    "gather": "Take",
    "clip_by_value": "Clip",
    "l2_normalize": "UnitNormalization",
}
OPERANDS = ("y", "slice_spec", "indices")
SETTING_NAMES = {
    "alpha": "negative_slope",
    "shape": "newshape",
    "clip_value_min": "x_min",
    "clip_value_max": "x_max",
    "keep_dims": "keepdims",
    "squeeze_dims": "axis",
}
# Where TensorFlow's differ from those of Keras.
DEFAULTS: dict[str, Config] = {
    "Gelu": {"approximate": False},
    **{kind: {"axis": 0} for kind in ("Split", "Take", "Argmax", "UnitNormalization")},
}
# An operation of a graph takes these settings as its last input.
LAST_INPUTS = {
    "Reshape": "shape",
    **dict.fromkeys(("Concatenate", "Mean", "Sum", "Max", "ExpandDims"), "axis"),
}
IDLE_ATTRIBUTES = ("T", "N", "Tidx", "Tshape", "Tdim", "Index", "SrcT", "Truncate")
MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def as_keras_3(layer: Layer, operands: list[Any], options: Config) -> tuple[Layer, list[Any]]:
    """The layer, with the call's other arguments as its settings, and the operands."""
    if layer.kind == "TensorFlowOpLayer":
        kind = _kind(layer, layer.settings["node_def"]["op"])
        operands, options = _of_graph_node(layer, kind, operands)
    else:
        kind = _kind(layer, layer.settings["function"])
    operands = [*operands, *(options[name] for name in OPERANDS if name in options)]
    settings = dict(DEFAULTS.get(kind, {}))
    for name, value in options.items():
        if name == "num_or_size_splits":
            settings["sizes" if isinstance(value, list) else "indices_or_sections"] = value
        elif value is not None and name not in (*OPERANDS, "name", "output_type"):
            settings[SETTING_NAMES.get(name, name)] = value
    expect_understood(layer.title, kind, settings)
    return layer._replace(kind=kind, settings=settings), operands


def _kind(layer: Layer, function: str) -> str:
    name = snake_case(re.sub(r"^(compat\.v1\.)?(math\.|nn\.|linalg\.|__operators__\.)?", "", function))
    if name not in KINDS:
        refuse(layer.title, f"calls {function}, which is not understood")
    return KINDS[name]


def _of_graph_node(layer: Layer, kind: str, tensors: list[Any]) -> tuple[list[Any], Config]:
    """Up to TensorFlow 2.3, the layer holds one node of a graph, and the constants among its inputs."""
    operands = list(tensors)
    for place, constant in sorted(
        (int(at), each) for at, each in (layer.settings.get("constants") or {}).items()
    ):
        operands.insert(place, constant)
    stored = layer.settings["node_def"].get("attr", {})
    options = {
        name: _attribute(stored[name]) for name in stored if name not in IDLE_ATTRIBUTES and name[0] != "_"
    }
    if kind in LAST_INPUTS:
        options[LAST_INPUTS[kind]] = operands.pop()
    elif kind == "GetItem":
        options["slice_spec"] = _key(layer, operands[1:], [options.pop(mask, 0) for mask in MASKS])
        del operands[1:]
    elif kind == "Cast":
        options["dtype"] = {"DT_FLOAT": "float32", "DT_DOUBLE": "float64"}.get(to := options.pop("DstT"), to)
    return operands, options


def _attribute(stored: Config) -> Any:
    """Protocol buffers write their whole numbers as text."""
    kind, value = next(iter(stored.items()))
    if kind == "list":
        return list(map(int, value.get("i", ()))) or None
    return int(value) if kind == "i" else value


def _key(layer: Layer, bounds: list[Any], masks: list[int]) -> list[Any]:
    """What stood between the brackets, from a StridedSlice's starts, stops and steps."""
    if any(type(each) is not list for each in bounds):
        refuse(layer.title, "has bounds that depend on the data")
    key: list[Any] = []
    for at, (start, stop, step) in enumerate(zip(*bounds, strict=True)):
        is_from_first, is_to_last, is_ellipsis, is_new, is_index = (mask >> at & 1 for mask in masks)
        if is_ellipsis or is_new:
            key.append(... if is_ellipsis else None)
        elif is_index:
            key.append(start)
        else:
            key.append(slice(None if is_from_first else start, None if is_to_last else stop, step))
    return key
