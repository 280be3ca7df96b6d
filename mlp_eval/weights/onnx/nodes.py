"""The operations of an ONNX graph, and the table of those that are understood."""

from typing import Any, NamedTuple

from mlp_eval.errors import listing

DENSE = ("Gemm", "MatMul")
RUNTIME = "com.microsoft."  # the operations that onnxruntime writes into the files that it optimises
STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
ANY = None  # the reader applies the attribute, or no value of it matters at inference
# Each operation's attributes, with the values that they may have.
UNDERSTOOD: dict[str, dict[str, tuple[Any, ...] | None]] = {
    "Gemm": {"alpha": ANY, "beta": ANY, "transA": (0,), "transB": (0, 1), "broadcast": ANY},
    "BatchNormalization": {
        "epsilon": ANY,
        "momentum": ANY,
        "spatial": ANY,
        "is_test": (1,),
        "training_mode": (0,),
    },
    "Scaler": {"offset": ANY, "scale": ANY},
    "Dropout": {"ratio": ANY, "seed": ANY, "is_test": (1,)},
    **{
        op: {"axis": ANY, "epsilon": ANY, "stash_type": ANY}
        for op in ("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")
    },
    "InstanceNormalization": {"epsilon": ANY},
    "GroupNormalization": {"epsilon": ANY, "num_groups": (1,), "stash_type": ANY},
    "HardSigmoid": {"alpha": ANY, "beta": ANY},
    "SplitToSequence": {"axis": ANY, "keepdims": (0, 1)},
    f"{RUNTIME}FusedGemm": {
        **dict.fromkeys(("alpha", "beta", "activation_alpha", "activation_beta", "activation_gamma"), ANY),
        "transA": (0,),
        "transB": (0, 1),
        "activation": (
            b"Relu",
            b"LeakyRelu",
            b"Elu",
            b"Selu",
            b"Sigmoid",
            b"Tanh",
            b"HardSigmoid",
            b"Softplus",
            b"Softsign",
        ),
    },
    f"{RUNTIME}FusedMatMul": {
        "alpha": ANY,
        "transB": (0, 1),
        **dict.fromkeys(("transA", "transBatchA", "transBatchB"), (0,)),
    },
    f"{RUNTIME}QuickGelu": {"alpha": ANY},
    **{RUNTIME + op: {} for op in ("Gelu", "BiasGelu", "FastGelu")},
    "Selu": {"alpha": ANY, "gamma": ANY},
    "Gelu": {"approximate": (b"none", b"tanh")},
    "Swish": {"alpha": (1,)},
    "Clip": {"min": ANY, "max": ANY},
    "Cast": {"to": ANY, "saturate": ANY, "round_mode": ANY},
    "CastLike": {"saturate": ANY, "round_mode": ANY},
    "Reshape": {"allowzero": (0, 1), "shape": ANY},
    "Transpose": {"perm": ANY},
    "Shape": {"start": ANY, "end": ANY},
    "Slice": {"starts": ANY, "ends": ANY, "axes": ANY},
    "ArgMax": {"axis": ANY, "keepdims": (0, 1), "select_last_index": (0,)},
    "TopK": {"axis": ANY, "k": ANY, "largest": (1,), "sorted": ANY},
    "Binarizer": {"threshold": ANY},
    "ZipMap": {"classlabels_int64s": ANY, "classlabels_strings": ANY},
    "LabelEncoder": {
        **{f"{role}_{kind}s": ANY for role in ("keys", "values") for kind in ("int64", "float", "string")},
        **{f"default_{kind}": ANY for kind in ("int64", "float", "string")},
    },
    "OneHotEncoder": {"cats_int64s": ANY, "cats_strings": ANY, "zeros": (0, 1)},
    "Imputer": dict.fromkeys(
        ("imputed_value_floats", "imputed_value_int64s", "replaced_value_float", "replaced_value_int64"), ANY
    ),
    "Normalizer": {"norm": (b"L1", b"L2")},  # runtimes disagree on whether MAX heeds the sign
    "LinearClassifier": {
        **dict.fromkeys(("coefficients", "intercepts", "classlabels_ints", "classlabels_strings"), ANY),
        "multi_class": (0, 1),  # only post_transform has an effect
        "post_transform": (b"NONE", b"LOGISTIC", b"SOFTMAX"),
    },
    "LinearRegressor": {"coefficients": ANY, "intercepts": ANY, "targets": ANY, "post_transform": (b"NONE",)},
    "Split": {"axis": ANY, "split": ANY, "num_outputs": ANY},
    "ConstantOfShape": {"value": ANY},
    "Constant": dict.fromkeys(
        ("value", "value_float", "value_floats", "value_int", "value_ints", "value_strings"), ANY
    ),
    **{
        f"Reduce{kind}": {"axes": ANY, "keepdims": (0, 1), "noop_with_empty_axes": (0, 1)}
        for kind in ("Max", "Prod", "Sum", "SumSquare", "Mean", "L1", "L2")
    },
    **{op: {"axis": ANY} for op in ("Softmax", "LogSoftmax", "Flatten", "Concat", "Gather")},
    **{op: {"axes": ANY} for op in ("Squeeze", "Unsqueeze")},
    **{op: {"alpha": ANY} for op in ("LeakyRelu", "Elu", "Celu")},
    **{op: {"broadcast": ANY} for op in ("Add", "Sub", "Mul", "Div", "Pow", "Greater", "Less")},
    **{op: {} for op in ("MatMul", "Identity", "Relu", "Sigmoid", "Tanh", "Softplus", "Max", "Neg", "Exp")},
    **{
        op: {}
        for op in ("PRelu", "Mish", "HardSwish", "Softsign", "Expm1", "Sign", "Sin", "Cos", "Atan", "Asinh")
    },
    **{op: {} for op in ("Min", "Sum", "Mean", "Expand", "Range", "Size", "SequenceAt", "If")},
    **{op: {} for op in ("Log", "Sqrt", "Reciprocal", "Erf", "Erfc", "Not", "Where", "Round")},
    **{
        op: {}
        for op in ("GreaterOrEqual", "LessOrEqual", "ArrayFeatureExtractor", "Abs", "Equal", "IsNaN", "Or")
    },
}
IDLE_ATTRIBUTES = {"consumed_inputs"}  # the first opsets' hint on reusing memory


class Node(NamedTuple):
    op: str
    title: str
    inputs: list[str]  # an optional input that is left out has an empty name
    outputs: list[str]
    attributes: dict[str, Any]
    opset: int
    conditions: tuple[tuple[str, bool], ...]  # of the Ifs that it lies in, each with its branch

    @property
    def operands(self) -> list[str]:
        """The inputs whose values it reads, and not just their shape or type."""
        return [name for name in self.inputs[: {"Shape": 0, "Size": 0, "CastLike": 1}.get(self.op)] if name]

    def number(self, attribute: str, default: float) -> float:
        """Attributes are stored as float32, so 0.2 would come back as 0.200000003."""
        return float(f"{self.attributes.get(attribute, default):.7g}")

    def part(self, op: str, inputs: list[str], output: str, /, **attributes: Any) -> "Node":
        """One of the operations that this one is spelled out in."""
        return self._replace(op=op, inputs=inputs, outputs=[output], attributes=attributes)


def fault(node: Node) -> str:
    """Why an operation is not understood, if it is not."""
    if node.op not in UNDERSTOOD:
        return "is not part of a plain MLP"
    for name, value in node.attributes.items():
        allowed = UNDERSTOOD[node.op].get(name, ())
        if allowed is not ANY and value not in allowed and name not in IDLE_ATTRIBUTES:
            shown = value.decode(errors="replace") if isinstance(value, bytes) else value
            setting = f"{name}={listing([shown])}" if isinstance(shown, (str, int, float)) else name
            return f"has the setting {setting}, which is not supported"
    if node.op == "Normalizer" and "norm" not in node.attributes:
        return "has the setting norm=MAX, which is not supported"
    return ""
