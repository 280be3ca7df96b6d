"""Reads a graph model of TensorFlow.js: a GraphDef as JSON, whose constants are stored apart."""

from base64 import b64decode
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import listing
from mlp_eval.files import limits
from mlp_eval.model import Model
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.tensorflow.network import model_of
from mlp_eval.weights.tensorflow.nodes import Input, Node, Program, followed_by, title
from mlp_eval.weights.tensors import refuse

Entry = Mapping[str, Any]

SAME_AS = {
    **dict.fromkeys(("StopGradient", "Snapshot", "PlaceholderWithDefault", "EnsureShape"), "Identity"),
    **dict.fromkeys(("AddV2", "BiasAdd"), "Add"),
    **dict.fromkeys(("BatchMatMul", "BatchMatMulV2", "_FusedMatMul"), "MatMul"),
    **dict.fromkeys(("FusedBatchNormV2", "FusedBatchNormV3"), "FusedBatchNorm"),
    "ConcatV2": "Concat",
    "SelectV2": "Select",
    "Div": "RealDiv",
    "_MklSwish": "Swish",
    "_MklFusedMish": "Mish",
}
SETTINGS = {"adj_x": "transpose_a", "adj_y": "transpose_b", "DstT": "to"}
# Types and counts, which the values show too, and what serves only training.
IDLE = {"T", "U", "N", "Index", "Tidx", "Tshape", "Tdim", "Tperm", "Tlen", "Taxis", "Tindices", "Tparams"}
IDLE |= {"SrcT", "dtype", "out_type", "output_type", "index_type", "shape", "num", "num_args", "grad_a"}
IDLE |= {"grad_b", "grad_x", "grad_y", "exponential_avg_factor"}
OFF_BY_DEFAULT = ("Truncate", "batch_dims")
# Older converters write the number of a type in place of its name.
TYPES = {"DT_FLOAT": "float32", "DT_DOUBLE": "float64", "DT_INT32": "int32", "DT_INT64": "int64"}
TYPES |= {
    "1": "float32",
    "2": "float64",
    "3": "int32",
    "9": "int64",
    "DT_UINT8": "uint8",
    "DT_HALF": "float16",
}


def read(document: dict[str, Any], tensors: dict[str, Array], choices: Choices) -> Model:
    entries = document["modelTopology"].get("node", [])
    limits.check(len(entries), limits.TENSORS, "entries")
    inputs = {entry["name"]: _input(entry) for entry in entries if entry["op"] == "Placeholder"}
    nodes = [
        node
        for entry in entries
        if entry["op"] not in ("Placeholder", "Const", "NoOp")
        for node in _nodes(entry)
    ]
    constants = {
        entry["name"]: tensors[entry["name"]]
        for entry in entries
        if entry["op"] == "Const" and entry["name"] in tensors
    }
    outputs = _outputs(document, nodes)
    return model_of(
        Program(_with_biases(nodes, constants, outputs), constants, inputs, outputs), choices.part
    )


def _value_name(reference: str) -> str:
    """An operation's first output goes by its own name."""
    return reference.removesuffix(":0")


def _outputs(document: Entry, nodes: list[Node]) -> dict[str, str]:
    """Those of the signature, or else whatever no operation reads."""
    signature = (
        document.get("signature") or (document.get("userDefinedMetadata") or {}).get("signature") or {}
    )
    if outputs := signature.get("outputs"):
        return {_value_name(label): _value_name(each["name"]) for label, each in outputs.items()}
    read = {name for node in nodes for name in node.inputs}
    read |= {node.outputs[0] for node in nodes if ":" in node.outputs[0]}  # as copied for a gradient
    return {node.outputs[0]: node.outputs[0] for node in nodes if read.isdisjoint(node.outputs)}


def _input(entry: Entry) -> Input:
    attributes = entry.get("attr", {})
    if (kind := _setting(attributes.get("dtype", {"type": "DT_FLOAT"}))) not in TYPES.values():
        refuse(f"The input {entry['name']}", f"takes {kind} values")
    shape = attributes.get("shape", {}).get("shape", {"unknownRank": True})
    sizes = tuple(int(axis.get("size", 0)) for axis in shape.get("dim", []))
    return Input(None if shape.get("unknownRank") else sizes, is_whole="int" in kind)


def _setting(attribute: Entry) -> Any:
    """It is a dict whose one key tells the type."""
    kind = next(iter(attribute), "")
    value: Any = attribute.get(kind)
    match kind:
        case "list":
            return [_setting({key: each}) for key, members in value.items() for each in members]
        case "s":
            return (bytes(value) if isinstance(value, list) else b64decode(value)).decode(errors="replace")
        case "type":
            return TYPES.get(str(value), str(value))
        case "i":
            return int(value)
        case "f":
            return float(np.float32(value))
    return value


def _nodes(entry: Entry) -> list[Node]:
    op, name, attributes = str(entry["op"]), entry["name"], entry.get("attr", {})
    # An input that starts with ^ only makes the operation wait.
    inputs = tuple(_value_name(each) for each in entry.get("input", []) if not each.startswith("^"))
    stated = {key: _setting(each) for key, each in attributes.items() if not key.startswith("_")}
    count = len(inputs) if op == "IdentityN" else stated.get("num_split", stated.get("num", 1))
    limits.check(count, limits.LAYERS, "outputs of one operation")
    settings = {
        SETTINGS.get(key, key): value
        for key, value in stated.items()
        if key not in IDLE and (value or key not in OFF_BY_DEFAULT)
    }
    outputs = (name, *(f"{name}:{at}" for at in range(1, count)))
    node = Node(SAME_AS.get(op, op), title(op, name), inputs, outputs, settings)
    if op == "BiasAdd" and settings.get("data_format") == "NHWC":
        del settings["data_format"]
    if op == "IdentityN":
        return [Node("Identity", node.title, (each,), (outputs[at],)) for at, each in enumerate(inputs)]
    if op == "_FusedMatMul":
        return _unfused(node)
    if op == "_UnaryOpsComposition":
        limits.check(len(settings["op_names"]), limits.NESTING, "operations fused into one")
        ops = settings["op_names"]
        values = [inputs[0], *(f"{name} after {at}" for at in range(1, len(ops))), name]
        return [Node(each, node.title, (values[at],), (values[at + 1],)) for at, each in enumerate(ops)]
    return [node._replace(inputs=inputs[::-1]) if op == "Split" else node]


def _unfused(node: Node) -> list[Node]:
    settings = dict(node.settings)
    fused, alpha = settings.pop("fused_ops", []), settings.pop("leakyrelu_alpha", 0.2)
    settings.pop("epsilon", None)  # for a fused batch norm
    dense = node._replace(inputs=node.inputs[:3], settings=settings)
    match fused:
        case ["BiasAdd"] if len(node.inputs) == 3:
            return [dense]
        case ["BiasAdd", "LeakyRelu"]:
            return followed_by(dense, "LeakyRelu", *node.inputs[3:], alpha=alpha)
        case ["BiasAdd", "GeluExact" | "GeluApproximate" as form]:
            return followed_by(dense, "Gelu", *node.inputs[3:], approximate=form == "GeluApproximate")
        case ["BiasAdd", op]:
            return followed_by(dense, SAME_AS.get(op, op), *node.inputs[3:])
    refuse(node.title, f"fuses {listing(fused) or 'nothing'}, which is not understood")


def _with_biases(nodes: list[Node], constants: Mapping[str, Array], outputs: Mapping[str, str]) -> list[Node]:
    """Gives a bare product the stored bias that is added to it."""
    readers = Counter([*outputs.values(), *(name for node in nodes for name in node.inputs)])
    products = {node.outputs[0]: node for node in nodes if node.op == "MatMul" and len(node.inputs) == 2}
    copied = {node.outputs[0]: node.inputs[0] for node in nodes if node.op == "Identity" and node.inputs}

    def shape_of(name: str) -> tuple[int, ...]:
        return np.shape(constants.get(copied.get(name, name), ()))

    def with_bias(node: Node) -> Node:
        if node.op != "Add" or node.settings or len(node.inputs) != 2:
            return node
        product, bias = products.get(node.inputs[0]), node.inputs[1]
        if not product or readers[node.inputs[0]] > 1 or product.settings.get("transpose_b"):
            return node
        if len(weights := shape_of(product.inputs[1])) != 2 or shape_of(bias) != weights[1:]:
            return node
        return product._replace(inputs=(*product.inputs, bias), outputs=node.outputs)

    return list(map(with_bias, nodes))
