"""Settles `--scale l2` and `l2-columns`: which values make one length, and the step that divides by it."""

import math

import numpy as np

from mlp_eval.binding.selection import Selection, image_shape_question
from mlp_eval.binding.values import is_picture_shape, is_square
from mlp_eval.errors import UsageError
from mlp_eval.facts import Fact
from mlp_eval.graph.folding import fold_layers
from mlp_eval.graph.steps import Graph
from mlp_eval.model import Model
from mlp_eval.scaling import L2_COLUMNS


def with_image_columns(selection: Selection, model: Model, shapes: list[tuple[int, ...]]) -> Selection:
    """The selection with the image's shape, or with a question. `shapes` are those given for a row."""
    inputs, shapes = model.input_width, [shape for shape in shapes if len(shape) > 1]
    if model.preprocessing and not model.preprocessing.keeps_columns:
        raise UsageError(f"--scale {L2_COLUMNS} is for images, and {model.preprocessing.name} gives none.")
    if not shapes and is_square(inputs):
        side = math.isqrt(inputs)
        shapes = [(side, side)]
        facts = {**selection.facts, "image_shape": Fact(f"{side},{side}", "a square of pixels")}
        selection = selection._replace(facts=facts)
    if len({shape[0] for shape in shapes}) != 1:
        question = image_shape_question(inputs)._replace(hint=f"--scale {L2_COLUMNS} needs its height")
        return selection._replace(is_image=True, image_shape=None, questions=(*selection.questions, question))
    shape = shapes[0]
    # With the colours first, Keras' axis 1 runs through the colours, and not down a column.
    if not is_picture_shape(shape) or shape[2:] not in ((), (3,)):
        raise UsageError(f"--scale {L2_COLUMNS} takes images of H,W or H,W,3, not of the shape {shape}.")
    return selection._replace(is_image=True, image_shape=shape)


def behind_unit_length(graph: Graph, kind: str, selection: Selection) -> Graph:
    """For `l2`, the whole row is one column."""
    shape = selection.image_shape if kind == L2_COLUMNS else (graph.input_width,)
    assert shape
    allows_float32 = fold_layers(graph).dense_steps[0].parameters["weights"].dtype == np.float32
    return graph.preceded_by("unit-length", kind, height=shape[0], allows_float32=allows_float32)
