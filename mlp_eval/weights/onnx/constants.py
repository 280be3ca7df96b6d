"""The values that do not depend on the data: stored tensors, shapes, and what is worked out from them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files import limits
from mlp_eval.weights.onnx.file import BFLOAT16, FLOAT16, STRING, TYPES, tensor_values, type_name
from mlp_eval.weights.onnx.nodes import Node
from mlp_eval.weights.onnx.shapes import RESHAPES, Shape, new_sizes
from mlp_eval.weights.tensors import refuse

ARITHMETIC: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "Max": np.maximum,
    "Neg": np.negative,
    "Exp": np.exp,
    "Sqrt": np.sqrt,
    "Reciprocal": lambda x: 1 / x,
}
LONGEST_SHAPE = 64  # as in NumPy


class Constants:
    """Each is worked out when it is first asked for, so a tensor that nothing uses is never read."""

    def __init__(self, graph: Any, nodes: Sequence[Node], path: str) -> None:
        self.tensors = {tensor.name: tensor for tensor in graph.initializer}
        self.shapes: dict[str, Shape] = {}  # of the values that do depend on the data, as they are met
        self._sparse = {tensor.values.name for tensor in graph.sparse_initializer}
        self._makers = {node.outputs[0]: node for node in nodes}
        self._path = path
        self._known: dict[str, Array] = {}
        self._size = 0

    def __getitem__(self, name: str) -> Array:
        if name not in self._known:
            self._known[name] = self._work_out(name)
        return self._known[name]

    def add(self, name: str, values: Array) -> str:
        """Keeps values that the file has in an attribute. Returns a name that nothing else has."""
        self._reserve(values.size)
        if name in self._known or name in self.tensors or name in self._makers:
            name = f"{name} {len(self._known)}"
        self._known[name] = values
        return name

    def filled(self, name: str) -> tuple[tuple[int, ...], float] | None:
        """The shape and the one value of a ConstantOfShape, which may be as long as the batch."""
        node = self._makers.get(name)
        if not node or node.op != "ConstantOfShape":
            return None
        value = self._stored(node.attributes["value"]).item() if node.attributes else 0
        return tuple(self.integers(node, "shape", 0) or ()), float(value)

    def setting(self, node: Node, attribute: str, position: int) -> Array | None:
        """What older opsets keep in an attribute, and newer ones in an input."""
        if attribute in node.attributes:
            return np.array(node.attributes[attribute])
        return self[node.inputs[position]] if any(node.inputs[position : position + 1]) else None

    def integers(self, node: Node, attribute: str, position: int) -> list[int] | None:
        values = self.setting(node, attribute, position)
        if values is None:
            return None
        limits.check(values.size, LONGEST_SHAPE, "axes")
        return [int(value) for value in values.flat]

    def reshaping(self, node: Node) -> list[int] | None:
        """The shape, axes or order that one of RESHAPES is given."""
        return self.integers(node, {"Reshape": "shape", "Transpose": "perm"}.get(node.op, "axes"), 1)

    def slicing(self, node: Node) -> tuple[int, slice]:
        """The axis and the range of a Slice."""
        names = enumerate(("starts", "ends", "axes", "steps"), 1)
        starts, ends, axes, steps = (self.integers(node, name, position) for position, name in names)
        if not (starts and ends and len(starts) == 1):
            refuse(node.title, "cuts along several axes")
        return (axes or [0])[0], slice(starts[0], ends[0], (steps or [1])[0])

    def _work_out(self, name: str) -> Array:
        if name in self.tensors:
            return self._stored(self.tensors[name])
        if name in self._sparse:
            refuse(f"The tensor {name}", "is sparse")
        if name not in self._makers:
            refuse(f"The value {name}", "is not a stored tensor")
        node = self._makers[name]
        if node.op == "Constant":
            (value,) = node.attributes.values()
            return self._stored(value) if "value" in node.attributes else np.array(value)
        if node.op == "Shape":
            source = node.inputs[0]
            sizes = self.shapes[source].sizes if source in self.shapes else self[source].shape
            return np.array(sizes[node.attributes.get("start") : node.attributes.get("end")], np.int64)
        return np.asarray(self._run(node, self[node.inputs[0]]))

    def _stored(self, tensor: Any) -> Array:
        self._reserve(abs(math.prod(tensor.dims)))
        return tensor_values(tensor, self._path)

    def _reserve(self, size: int) -> None:
        self._size += size
        limits.check(self._size, limits.PARAMETERS, "parameters")

    def _run(self, node: Node, first: Array) -> Any:
        if node.op in ("Identity", "CastLike"):
            return first
        if node.op == "Transpose":
            return first.transpose(self.reshaping(node))
        operands = [self[name] for name in node.operands]
        self._reserve(sum(operand.size for operand in operands))
        if node.op in RESHAPES:
            return first.reshape(new_sizes(node, first.shape, self.reshaping(node)))
        match node.op:
            case "Cast":
                return _cast(node, first)
            case "Concat":
                return np.concatenate(operands, node.attributes["axis"])
            case "Gather" if first.ndim == 1:
                return first[operands[1]]
            case "Slice" if first.ndim == 1:
                return first[self.slicing(node)[1]]
            case "ReduceProd" if first.ndim == 1:
                return first.prod(keepdims=bool(node.attributes.get("keepdims", 1)))
            case "LabelEncoder":
                return encoded(node, first.ravel().tolist())
        if node.op not in ARITHMETIC or len(operands) > 2:
            refuse(node.title, "is not supported on stored tensors")
        self._reserve(math.prod(np.broadcast_shapes(*(operand.shape for operand in operands))))
        return ARITHMETIC[node.op](*operands).astype(first.dtype)


def encoded(node: Node, keys: Sequence[int]) -> list[Any]:
    """What a LabelEncoder gives for these numbers."""
    values = node.attributes.get("values_strings") or node.attributes.get("values_int64s", ())
    table = dict(zip(node.attributes.get("keys_int64s", ()), values, strict=False))
    if not table.keys() >= set(keys):
        refuse(node.title, "does not name every class")
    return [table[key] for key in keys]


def _cast(node: Node, values: Array) -> Array:
    to = node.attributes["to"]
    if to == STRING and values.dtype.kind in "OSi":
        return values
    if to not in TYPES or (to == BFLOAT16 and values.dtype.kind == "f"):
        refuse(node.title, f"turns a tensor into {type_name(to)}")
    return values.astype({FLOAT16: "f2", BFLOAT16: "f4"}.get(to, TYPES[to][0]), copy=False)
