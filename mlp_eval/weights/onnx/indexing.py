"""Operations that pick or rearrange a row's values. Each is run on their places, to see where they go."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError, listing
from mlp_eval.files import limits
from mlp_eval.weights.onnx import shapes
from mlp_eval.weights.onnx.constants import Constants
from mlp_eval.weights.onnx.nodes import Node
from mlp_eval.weights.onnx.shapes import Shape
from mlp_eval.weights.tensors import refuse

PICKING = ("Slice", "Gather", "ArrayFeatureExtractor", "Split", "SequenceAt")
Picked = tuple[Array, Shape]  # the places in the source's row, and the shape that they have now


def picked(node: Node, shape: Shape, constants: Constants) -> list[Picked]:
    """For each output of one of PICKING."""
    axis = -1 if node.op == "ArrayFeatureExtractor" else node.attributes.get("axis", 0)
    if node.op == "Slice":
        spans = {
            axis: span
            for axis, span in constants.slices(node).items()
            if range(size := shapes.size_of(node, shape, axis))[span] != range(size)
        }
        batch, row = shapes.places(node, shape, *spans)
        parts = [
            row[shapes.index(row.ndim, {axis % len(shape.sizes) - len(batch): spans[axis] for axis in spans})]
        ]
    else:
        batch, row = shapes.places(node, shape, axis)
        axis = axis % len(shape.sizes) - len(batch)
        cut = _split if node.op in ("Split", "SequenceAt") else _gathered
        parts = cut(node, row, axis, constants)
    if not all(part.size for part in parts):
        refuse(node.title, "leaves no columns")
    return [_arranged(batch, part) for part in parts]


def joined(node: Node, parts: Sequence[Shape]) -> Picked:
    """The places are those among the parts' whole rows, side by side."""
    axis, rows, width = node.attributes.get("axis", 1), [], 0
    limits.check(sum(part.width for part in parts), limits.FEATURES, "columns")
    for part in parts:
        row = shapes.places(node, part, axis)[1]
        rows.append(width + row.reshape(-1, *part.sizes[axis:]))
        width += part.width
    if len({(len(row), row.shape[2:]) for row in rows}) > 1:
        shapes.refuse_misfit(node, *parts[:2])
    whole = np.concatenate(rows, axis=1)
    return whole.ravel(), Shape((*parts[0].sizes[:axis], *whole.shape[1:]), width)


def expanded(node: Node, shape: Shape, target: Sequence[int]) -> Picked:
    """Broadcasting may repeat a row's values, but not the rows."""
    rank = max(len(target), len(shape.sizes))
    shape, target = shape.in_rank(rank), (1,) * (rank - len(target)) + tuple(target)
    grown = [axis for axis in range(rank) if shape.sizes[axis] == 1 != target[axis]]
    if any(1 != size != wanted != 1 for size, wanted in zip(shape.sizes, target, strict=True)):
        shapes.refuse_misfit(node, shape, Shape(target, 1))
    batch, row = shapes.places(node, shape, *grown)
    wide = np.broadcast_to(row, np.broadcast_shapes(row.shape, target[len(batch) :]))
    limits.check(wide.size, limits.FEATURES, "columns")
    return _arranged(batch, wide)


def _arranged(batch: tuple[int, ...], row: Array) -> Picked:
    return row.ravel(), Shape((*batch, *row.shape), row.size)


def _gathered(node: Node, row: Array, axis: int, constants: Constants) -> list[Array]:
    places, size = constants[node.inputs[1]], row.shape[axis]
    limits.check(places.size * (row.size // size), limits.FEATURES, "columns")
    if not (places.size and -size <= places.min() <= places.max() < size):
        raise FileError(f"{node.title} takes columns that are not among its {size}.")
    return [np.asarray(row.take(places if node.op == "Gather" else places.ravel(), axis))]


def _split(node: Node, row: Array, axis: int, constants: Constants) -> list[Array]:
    stated, total = constants.setting(node, "split", 1), row.shape[axis]
    if stated is not None and stated.ndim:
        sizes = stated.tolist()
    else:  # equal parts, of which the last may be shorter
        each = -(-total // len(node.outputs)) if stated is None else max(1, int(stated))
        sizes = [min(each, total - start) for start in range(0, total, each)]
    chosen = [int(constants[node.inputs[2]].item())] if node.op == "SequenceAt" else range(len(node.outputs))
    if sum(sizes) != total or min(sizes) < 1 or not all(-len(sizes) <= at < len(sizes) for at in chosen):
        refuse(node.title, f"splits {total} columns into parts of {listing(sizes)}")
    spans = list(pairwise(accumulate(sizes, initial=0)))
    return [row[shapes.index(row.ndim, {axis: slice(*spans[at])})] for at in chosen]
