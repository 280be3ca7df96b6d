"""The values that do not depend on the data: stored tensors, shapes, and what is worked out from them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files import limits
from mlp_eval.weights.onnx.file import (
    BFLOAT16,
    DOUBLE,
    FLOAT,
    FLOAT16,
    STRING,
    TYPES,
    tensor_values,
    type_name,
)
from mlp_eval.weights.onnx.nodes import Node
from mlp_eval.weights.onnx.numerics import ELEMENTWISE, REDUCTIONS, apply
from mlp_eval.weights.onnx.shapes import OPEN_BATCH, RESHAPES, Shape, index, new_sizes
from mlp_eval.weights.tensors import refuse

LONGEST_SHAPE = 64  # as in NumPy


class Constants:
    """Each is worked out when it is first asked for, so a tensor that nothing uses is never read."""

    def __init__(self, graph: Any, nodes: Sequence[Node], path: str) -> None:
        self.tensors = {tensor.name: tensor for tensor in graph.initializer}
        self.shapes: dict[str, Shape] = {}  # of the values that do depend on the data, as they are met
        self._sparse = {tensor.values.name for tensor in graph.sparse_initializer}
        self._makers = {node.outputs[0]: node for node in nodes}
        # A model that is stored in half precision runs in float32, as in every format. No other may round.
        stored = {tensor.data_type for tensor in graph.initializer if len(tensor.dims) == 2}
        self.float_types = {FLOAT, DOUBLE} | (stored & {FLOAT16, BFLOAT16})
        self._path = path
        self._known: dict[str, Array] = {}
        self._of_batch: set[str] = set()  # these were worked out from the number of rows
        self._size = self._depth = 0

    def __getitem__(self, name: str) -> Array:
        if name not in self._known:
            self._depth += 1
            limits.check(self._depth, limits.NESTING, "levels of nesting")
            self._known[name] = self._work_out(name)
            self._depth -= 1
            if (node := self._makers.get(name)) and self._tells_of_batch(node, self._known[name]):
                self._of_batch.add(name)
        return self._known[name]

    def unrepeated(self, node: Node, name: str) -> Array:
        """Values to compute with. They have the size 1 along each axis on which they were only repeated."""
        values = self[name]
        if name in self._of_batch:
            refuse(node.title, "computes with the number of rows in a batch")
        repeated = {axis: slice(1) for axis, stride in enumerate(values.strides) if not stride}
        return np.asarray(values[index(values.ndim, repeated)])

    def as_operand(self, node: Node, name: str) -> Array:
        values = self.unrepeated(node, name)
        if values.dtype.kind != "f" and node.op != "Pow":
            refuse(node.title, "works in whole numbers")
        return values.astype(float)

    def chosen(self, node: Node) -> str:
        """The result of an If."""
        return node.inputs[1 if self[node.inputs[0]].all() else 2]

    def is_run(self, node: Node) -> bool:
        """Whether every If that it lies in takes its branch."""
        return all(self[condition].all() == holds for condition, holds in node.conditions)

    def is_float(self, name: str) -> bool:
        return name in self.shapes or self[name].dtype.kind == "f"

    def add(self, name: str, values: Array) -> str:
        """Keeps values that the file has in an attribute. Returns a name that nothing else has."""
        self._reserve(values.size)
        if name in self._known or name in self.tensors or name in self._makers:
            name = f"{name} {len(self._known)}"
        self._known[name] = values
        return name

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

    def axes(self, node: Node, rank: int) -> list[int]:
        """Those that one of REDUCTIONS works along."""
        default = () if node.attributes.get("noop_with_empty_axes") else range(rank)
        return self.integers(node, "axes", 1) or list(default)

    def slices(self, node: Node) -> dict[int, slice]:
        """The range that a Slice takes of each axis."""
        names = enumerate(("starts", "ends", "axes", "steps"), 1)
        starts, ends, axes, steps = (self.integers(node, name, position) or [] for position, name in names)
        spans = map(slice, starts, ends, steps or [1] * len(starts))
        return dict(zip(axes or range(len(starts)), spans, strict=True))

    def _tells_of_batch(self, node: Node, values: Array) -> bool:
        sources = node.operands[: {"Expand": 1, "ConstantOfShape": 0}.get(node.op)]
        has_source = not self._of_batch.isdisjoint(sources)
        if node.op in ("Shape", "Size") or (has_source and node.op in ("Gather", "Slice")):
            return bool(((values > 0) & (values % OPEN_BATCH == 0)).any())
        return has_source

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
        if node.op == "If":
            return self[self.chosen(node)]
        if node.op in ("Shape", "Size"):
            source = node.inputs[0]
            sizes = self.shapes[source].sizes if source in self.shapes else self[source].shape
            sizes = sizes[node.attributes.get("start") : node.attributes.get("end")]
            return np.array(sizes if node.op == "Shape" else math.prod(sizes), np.int64)
        return np.asarray(self._run(node, self[node.inputs[0]]))

    def _stored(self, tensor: Any) -> Array:
        self._reserve(abs(math.prod(tensor.dims)))
        return tensor_values(tensor, self._path)

    def _reserve(self, size: int) -> None:
        self._size += size
        limits.check(self._size, limits.PARAMETERS, "parameters")

    def _run(self, node: Node, first: Array) -> Any:
        if node.op in ("Identity", "CastLike"):
            is_whole = node.op == "CastLike" and first.dtype.kind != "f"
            return first.astype("f4") if is_whole and self.is_float(node.inputs[1]) else first
        # These may be as long as the batch, so they take no memory.
        if node.op == "ConstantOfShape":
            value = self._stored(node.attributes["value"]) if node.attributes else np.zeros(1, "f4")
            return np.broadcast_to(value.reshape(()), self.integers(node, "shape", 0) or ())
        if node.op == "Expand":
            return np.broadcast_to(
                first, np.broadcast_shapes(first.shape, self.integers(node, "shape", 1) or ())
            )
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
            case "Gather":
                axis = node.attributes.get("axis", 0)
                self._reserve(operands[1].size * first.size // max(1, first.shape[axis]))
                return first.take(operands[1], axis)
            case "Slice":
                return first[index(first.ndim, self.slices(node))]
            case "Range" if operands[2]:
                start, stop, step = (each.item() for each in operands)
                self._reserve(int(abs((stop - start) / step)))
                return np.arange(start, stop, step, dtype=first.dtype)
            case "Clip":
                return np.clip(first, self.setting(node, "min", 1), self.setting(node, "max", 2)).astype(
                    first.dtype
                )
            case "MatMul" if max(each.ndim for each in operands) <= 2:
                self._reserve(math.prod(first.shape[:-1]) * math.prod(operands[1].shape[1:]))
                return first @ operands[1]
            case "LabelEncoder":
                return encoded(node, first.ravel().tolist())
            case op if op in REDUCTIONS:
                axes, keeps_axes = (
                    tuple(self.axes(node, first.ndim)),
                    bool(node.attributes.get("keepdims", 1)),
                )
                return REDUCTIONS[op](first, axis=axes, keepdims=keeps_axes).astype(first.dtype)
        if node.op not in ELEMENTWISE:
            refuse(node.title, "is not supported on stored tensors")
        self._reserve(math.prod(np.broadcast_shapes(*(operand.shape for operand in operands))))
        return apply(node.op, operands)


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
