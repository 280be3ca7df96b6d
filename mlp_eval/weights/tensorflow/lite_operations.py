"""TensorFlow Lite's operators, as the TensorFlow operations that they stand for."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from mlp_eval.weights.tensorflow.nodes import Node, followed_by
from mlp_eval.weights.tensors import refuse


class Operator(NamedTuple):
    op: str
    options: str = ""  # the name of its table in the schema
    # That table's fields in order, each with the setting that it becomes. An idle one has none.
    fields: Mapping[str, str] = {}


FUSED = {"FusedActivationFunction": "activation"}
FUSED_ACTIVATIONS = {1: "Relu", 2: "HardTanh", 3: "Relu6"}  # the interpreter runs no other in floats
FOR_INTEGERS = {"PotScaleInt16": ""}
REDUCER = "ReducerOptions", {"KeepDims": "keep_dims"}
MASKS = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
SAME_IN_TITLE_CASE = (
    *("RELU", "RELU6", "LOG_SOFTMAX", "TANH", "ELU", "PRELU", "HARD_SWISH", "EXP", "LOG", "ABS", "NEG"),
    *("SQUARE", "SQRT", "RSQRT", "POW", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "ADD_N", "FLOOR_DIV"),
    *("GREATER", "SELECT", "SHAPE", "FILL", "EXPAND_DIMS", "TRANSPOSE", "SLICE", "BROADCAST_TO", "CAST"),
    "ARG_MAX",
)
OPERATORS = {
    **{name: Operator(name.title().replace("_", "")) for name in SAME_IN_TITLE_CASE},
    "LOGISTIC": Operator("Sigmoid"),
    "RELU_N1_TO_1": Operator("HardTanh"),
    "RELU_0_TO_1": Operator("Relu1"),
    "SELECT_V2": Operator("Select"),
    "DEQUANTIZE": Operator("Cast"),
    "FULLY_CONNECTED": Operator(
        "MatMul",
        "FullyConnectedOptions",
        {
            **FUSED,
            "WeightsFormat": "shuffled",
            "KeepNumDims": "keeps_axes",
            "AsymmetricQuantizeInputs": "",
            "QuantizedBiasType": "",
        },
    ),
    "BATCH_MATMUL": Operator(
        "MatMul",
        "BatchMatMulOptions",
        {"AdjX": "transpose_a", "AdjY": "transpose_b", "AsymmetricQuantizeInputs": ""},
    ),
    "ADD": Operator("Add", "AddOptions", FUSED | FOR_INTEGERS),
    "SUB": Operator("Sub", "SubOptions", FUSED | FOR_INTEGERS),
    "MUL": Operator("Mul", "MulOptions", FUSED),
    "DIV": Operator("RealDiv", "DivOptions", FUSED),
    "SOFTMAX": Operator("Softmax", "SoftmaxOptions", {"Beta": "beta"}),
    "LEAKY_RELU": Operator("LeakyRelu", "LeakyReluOptions", {"Alpha": "alpha"}),
    "GELU": Operator("Gelu", "GeluOptions", {"Approximate": "approximate"}),
    "L2_NORMALIZATION": Operator("L2Normalize", "L2NormOptions", FUSED),
    "MEAN": Operator("Mean", *REDUCER),
    "SUM": Operator("Sum", *REDUCER),
    "REDUCE_MAX": Operator("Max", *REDUCER),
    "REDUCE_PROD": Operator("Prod", *REDUCER),
    "CONCATENATION": Operator("Concat", "ConcatenationOptions", {"Axis": "axis", **FUSED}),
    "PACK": Operator("Pack", "PackOptions", {"ValuesCount": "", "Axis": "axis"}),
    "UNPACK": Operator("Unpack", "UnpackOptions", {"Num": "", "Axis": "axis"}),
    "SPLIT": Operator("Split", "SplitOptions", {"NumSplits": "num_split"}),
    "SPLIT_V": Operator("SplitV", "SplitVOptions", {"NumSplits": "num_split"}),
    "GATHER": Operator("GatherV2", "GatherOptions", {"Axis": "axis"}),
    "RESHAPE": Operator("Reshape", "ReshapeOptions", {"NewShapeAsNumpy": "shape"}),
    "SQUEEZE": Operator("Squeeze", "SqueezeOptions", {"SqueezeDimsAsNumpy": "squeeze_dims"}),
    "STRIDED_SLICE": Operator(
        "StridedSlice",
        "StridedSliceOptions",
        {f"{mask.title().replace('_', '')}Mask": f"{mask}_mask" for mask in MASKS},
    ),
}
# Without its options, the interpreter takes each of their fields as zero.
ZERO_BY_DEFAULT: dict[str, dict[str, Any]] = {
    "SOFTMAX": {"beta": 0.0},
    "LEAKY_RELU": {"alpha": 0.0},
    "CONCATENATION": {"axis": 0},
    "FULLY_CONNECTED": {"keeps_axes": False},
}


def translated(node: Node, output_type: str) -> list[Node]:
    """The node has the operator's own name, and the settings that its options gave."""
    operator, inputs = node.op, node.inputs
    settings: dict[str, Any] = {**ZERO_BY_DEFAULT.get(operator, {}), **node.settings}
    activation = settings.pop("activation", 0)
    match operator:
        case "FULLY_CONNECTED":
            if settings.pop("shuffled", 0):
                refuse(node.title, "has its weights in a shuffled order")
            settings |= {"transpose_b": True, "flattens": True}
        case "CAST" | "DEQUANTIZE":
            settings["to"] = output_type
        case "RESHAPE" if len(inputs) > 1:
            settings.pop("shape", None)
        case "SPLIT":
            inputs = inputs[::-1]
        case "SOFTMAX" if not settings["beta"] > 0:
            refuse(node.title, f"has a beta of {settings['beta']:g}")
    node = node._replace(op=OPERATORS[operator].op, inputs=inputs, settings=settings)
    if not activation:
        return [node]
    if activation not in FUSED_ACTIVATIONS:
        refuse(
            node.title, f"has the fused activation number {activation}, which TensorFlow Lite does not run"
        )
    return followed_by(node, FUSED_ACTIVATIONS[activation])
