"""The operations of an ONNX graph, and the table of those that are understood."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from mlp_eval.errors import listing
from mlp_eval.files import limits
from mlp_eval.weights.tensors import refuse

ATTRIBUTE_FIELDS = {1: "f", 2: "i", 3: "s", 4: "t", 6: "floats", 7: "ints", 8: "strings"}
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
    "ArgMax": {"axis": ANY, "keepdims": ANY, "select_last_index": (0,)},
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
        op: {"axes": ANY, "keepdims": ANY, "noop_with_empty_axes": (0,)}
        for op in ("ReduceMax", "ReduceProd", "ReduceSum", "ReduceSumSquare")
    },
    **{op: {"axis": ANY} for op in ("Softmax", "LogSoftmax", "Flatten", "Concat", "Gather")},
    **{op: {"axes": ANY} for op in ("Squeeze", "Unsqueeze")},
    **{op: {"alpha": ANY} for op in ("LeakyRelu", "Elu")},
    **{op: {"broadcast": ANY} for op in ("Add", "Sub", "Mul", "Div", "Pow", "Greater", "Less")},
    **{op: {} for op in ("MatMul", "Identity", "Relu", "Sigmoid", "Tanh", "Softplus", "Max", "Neg", "Exp")},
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

    @property
    def operands(self) -> list[str]:
        """The inputs whose values it reads, and not just their shape or type."""
        return [name for name in self.inputs[: {"Shape": 0, "CastLike": 1}.get(self.op)] if name]

    def number(self, attribute: str, default: float) -> float:
        """Attributes are stored as float32, so 0.2 would come back as 0.200000003."""
        return float(f"{self.attributes.get(attribute, default):.7g}")


def needed_nodes(model: Any) -> list[Node]:
    """The operations that some output depends on, in the order in which they run."""
    limits.check(len(model.graph.node) + len(model.graph.initializer), limits.TENSORS, "entries")
    opset = next((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), 1)
    functions = {(each.domain, each.name) for each in model.functions}
    needed, nodes = {each.name for each in model.graph.output}, []
    for proto in reversed(list(_without_idle_conditions(model.graph.node))):
        if needed.isdisjoint(filter(None, proto.output)):
            continue
        node = _node(proto, opset)
        if (proto.domain, proto.op_type) in functions:
            refuse(node.title, "calls a function of the file's own (onnx.inliner can spell it out)")
        needed.update(node.inputs)
        nodes.append(node)
    return nodes[::-1]


def expect_understood(node: Node) -> None:
    if node.op not in UNDERSTOOD:
        refuse(node.title)
    for name, value in node.attributes.items():
        allowed = UNDERSTOOD[node.op].get(name, ())
        if allowed is not ANY and value not in allowed and name not in IDLE_ATTRIBUTES:
            shown = value.decode(errors="replace") if isinstance(value, bytes) else value
            setting = f"{name}={listing([shown])}" if isinstance(shown, (str, int, float)) else name
            refuse(node.title, f"has the setting {setting}, which is not supported")
    if node.op == "Normalizer" and "norm" not in node.attributes:
        refuse(node.title, "has the setting norm=MAX, which is not supported")


def _node(proto: Any, opset: int) -> Node:
    attributes = {
        each.name: getattr(each, ATTRIBUTE_FIELDS[each.type]) if each.type in ATTRIBUTE_FIELDS else None
        for each in proto.attribute
    }
    op = proto.op_type if proto.domain in STANDARD_DOMAINS else f"{proto.domain}.{proto.op_type}"
    title = f"The operation {op}" + (f" ({proto.name})" if proto.name else "")
    return Node(op, title, list(proto.input), list(proto.output), attributes, opset)


def _without_idle_conditions(protos: Sequence[Any]) -> Iterator[Any]:
    """PyTorch 1 wrote `x.squeeze(1)` as an If that squeezes the axis only where its size is 1."""
    for proto in protos:
        branches = {each.name: each.g.node for each in proto.attribute if proto.op_type == "If"}
        then, otherwise = branches.get("then_branch", ()), branches.get("else_branch", ())
        is_squeeze = [each.op_type for each in (*then, *otherwise)] in (
            ["Squeeze", "Identity"],
            ["Constant", "Squeeze", "Identity"],
        )
        if is_squeeze and len(otherwise) == 1 and then[-1].input[0] == otherwise[0].input[0]:
            then[-1].output[:] = proto.output
            yield from then
        else:
            yield proto
