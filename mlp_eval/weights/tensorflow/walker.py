"""Follows a program's operations in order: it works out the constants, and makes steps of the rest."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError, listing
from mlp_eval.weights.tensorflow.moves import JOINS, MOVES
from mlp_eval.weights.tensorflow.nodes import Node
from mlp_eval.weights.tensorflow.operations import OF_CONSTANTS, OPERATIONS, SYMMETRIC, Steps
from mlp_eval.weights.tensorflow.rows import Batch, Rows, Tensor, cells
from mlp_eval.weights.tensors import refuse

UNDERSTOOD = {*MOVES, *JOINS, *OPERATIONS, *OF_CONSTANTS, "Shape", "Cast", "Fill", "Prod"}
FULL_PRECISIONS, WHOLE_TYPES = ("float32", "float64"), ("int32", "int64")
NO_NUMBERS = {
    "whole": "works in whole numbers",
    "index": "computes with a class",
    "sign": "computes with a comparison",
}


class Walker:
    def __init__(self, batch: Batch, given: Mapping[str, Tensor]) -> None:
        self.batch = batch
        self.tensors = dict(given)
        self._names: dict[str, str] = {}  # of each repeated result, that of the first
        self._done: dict[object, tuple[str, ...]] = {}

    def __getitem__(self, name: str) -> Tensor:
        if (name := self._names.get(name, name)) not in self.tensors:
            raise FileError(f"it has no values for the tensor {name[:80]}.")
        return self.tensors[name]

    def follow(self, node: Node) -> None:
        """TensorFlow Lite repeats a layer for each activation that it fuses in. Here it runs once."""
        work = node.op, tuple(self._names.get(name, name) for name in node.inputs), repr(node.settings)
        if work in self._done:
            self._names.update(zip(node.outputs, self._done[work], strict=False))
            return
        self._done[work] = node.outputs
        inputs = [self[name] for name in node.inputs]
        try:
            results = self._run(node, inputs)
        except (ValueError, IndexError, TypeError, ZeroDivisionError, OverflowError):
            shapes = listing([cells(each).shape for each in inputs], 4) or "nothing"
            settings = listing([f"{key}={value}" for key, value in node.settings.items()]) or "no settings"
            refuse(node.title, f"is not understood with {settings}, on tensors of the shapes {shapes}")
        self.tensors.update(zip(node.outputs, results, strict=False))

    def _run(self, node: Node, inputs: list[Tensor]) -> Sequence[Tensor]:
        first, flowing = inputs[0], [each for each in inputs if isinstance(each, Rows)]
        if node.op == "Shape":
            return [np.array(cells(first).shape, int)]
        if node.op == "Cast":
            return [self._cast(node, first)]
        if node.op in MOVES:
            return self._move(node, first, inputs[1:])
        if node.op in JOINS:
            return [self._join(node, inputs, flowing)]
        if not flowing:
            return [self._work_out(node, *map(cells, inputs))]
        if node.op not in OPERATIONS or not (isinstance(first, Rows) or node.op in SYMMETRIC):
            refuse(node.title)
        for each in flowing[node.op == "Select" :]:
            if each.kind != "real":
                refuse(node.title, NO_NUMBERS[each.kind])
        return [OPERATIONS[node.op](Steps(self.batch, node.title), *inputs, **node.settings)]

    def _move(self, node: Node, x: Tensor, others: list[Tensor]) -> list[Tensor]:
        if any(isinstance(each, Rows) for each in others):
            refuse(node.title, "picks by the data, as an embedding does")
        source, arguments = cells(x), [cells(each) for each in others]
        # These could ask for any number of cells or results.
        if node.op == "GatherV2":
            axis = arguments[1].item() if arguments[1:] else node.settings.get("axis", 0)
            self.batch.spend(arguments[0].size * source.size // source.shape[axis])
        count = source.shape[node.settings.get("axis", 0)] if node.op == "Unpack" else 1
        if (count := node.settings.get("num_split", count)) != len(node.outputs):
            refuse(node.title, f"makes {count} tensors, but has {len(node.outputs)} outputs")
        moved = MOVES[node.op](source, *arguments, **node.settings)
        arrays = [np.asarray(each) for each in (moved if isinstance(moved, list) else [moved])]
        if node.op == "BroadcastTo" or not np.may_share_memory(arrays[0], source):
            self.batch.spend(arrays[0].size)
        return [x._replace(marks=each) if isinstance(x, Rows) else each for each in arrays]

    def _join(self, node: Node, inputs: list[Tensor], flowing: list[Rows]) -> Tensor:
        settings = dict(node.settings)
        if node.op == "Concat" and "axis" not in settings and not isinstance(inputs[-1], Rows):
            settings["axis"] = cells(inputs.pop()).item()
        self.batch.spend(sum(cells(each).size for each in inputs))
        if not flowing:
            return JOINS[node.op](*inputs, **settings)
        if len(flowing) < len(inputs) or any(each.kind != "real" for each in flowing):
            refuse(node.title, "joins the data with constants or with whole numbers")
        parts = self.batch.joined(node.title, flowing)
        return parts[0]._replace(marks=JOINS[node.op](*map(cells, parts), **settings))

    def _work_out(self, node: Node, *inputs: Array) -> Array:
        if node.op == "Fill":
            self.batch.spend(abs(math.prod(shape := inputs[0].tolist())))
            return np.full(shape, inputs[1])
        if node.op == "Prod":
            self.batch.spend(inputs[0].size)
            keeps_axes = node.settings.get("keep_dims", False)
            return np.asarray(inputs[0].prod(tuple(inputs[1].ravel()), keepdims=keeps_axes))
        if node.op not in OF_CONSTANTS or (node.op == "RealDiv" and inputs[0].dtype.kind != "f"):
            refuse(node.title, "is not worked out for stored values")
        self.batch.spend(np.broadcast(*inputs).size)
        return np.asarray(
            OF_CONSTANTS[node.op](
                *(x.astype(np.result_type(x, "f4") if x.dtype.kind == "f" else int) for x in inputs)
            )
        )

    def _cast(self, node: Node, x: Tensor) -> Tensor:
        to = node.settings.get("to")
        if to in FULL_PRECISIONS and isinstance(x, Rows):
            return x._replace(kind="real") if x.kind == "whole" else x
        if to in WHOLE_TYPES and isinstance(x, Rows) and x.kind == "index":
            return x
        if isinstance(x, Rows) or to not in FULL_PRECISIONS + WHOLE_TYPES:
            refuse(node.title, f"rounds the values to {to}")
        if to in FULL_PRECISIONS and x.dtype.kind == "f":  # a layer widens half precision by itself
            return x
        self.batch.spend(x.size)
        return x.astype(to)
