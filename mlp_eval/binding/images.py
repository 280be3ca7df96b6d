"""Settles how image files become a model's input, and checks their folders against its classes."""

import math

import numpy as np

from mlp_eval.binding.selection import Selection, image_shape_question
from mlp_eval.binding.values import is_picture_shape, is_square, without_ones
from mlp_eval.data.images.folders import ImageFiles
from mlp_eval.data.opened import OpenData
from mlp_eval.data.source import Labels, Pictures
from mlp_eval.errors import FileError, UsageError
from mlp_eval.facts import Fact
from mlp_eval.model import Model
from mlp_eval.tasks.task import Classification, Task


def select_images(model: Model, data: OpenData, task: Task, labelled: bool) -> Selection:
    assert isinstance(data.source, ImageFiles)
    if labelled and data.labels:
        raise UsageError("Images take their labels from their folders' names. Leave out --labels.")
    if labelled:
        if not isinstance(task, Classification):
            raise UsageError("Image folders give classes, but the model predicts amounts.")
        _expect_classes(data.source, task)
    stated, inputs = data.options.prepare, model.input_width
    shape = _shape(model, data.options.image_shape)
    prepare = (
        Fact(stated, "option") if stated else model.facts.get("prepare", Fact(model.prepare or "", "file"))
    )
    return Selection(
        Pictures(shape or (1, inputs), stated or model.prepare, prepare_all=bool(stated)),
        Labels((0,)) if labelled else None,
        is_image=True,
        image_shape=shape,
        facts={"prepare": prepare} if prepare.value else {},
        questions=() if shape else (image_shape_question(inputs),),
    )


def _shape(model: Model, stated: tuple[int, ...] | None) -> tuple[int, ...] | None:
    shape, inputs = without_ones(stated or model.input_shape), model.input_width
    if is_picture_shape(shape):
        return shape
    return (math.isqrt(inputs),) * 2 if is_square(inputs) else None


def _expect_classes(source: ImageFiles, task: Classification) -> None:
    """A folder that is no class is told now, not after reading the images before it."""
    if source.files == [source.name]:
        raise UsageError(
            f"{source.name} is one image, without a label. Use `predict`, or a folder for each class."
        )
    for name in dict.fromkeys(source.folders):
        if name is None:
            loose = source.files[source.folders.index(None)]
            raise FileError(f"{loose} is outside the folders, of which there must be one for each class.")
        if task.classes.index(name) < 0:
            if name.lower().removesuffix("ing") in ("train", "test") and not source.split:
                raise UsageError(
                    f"{source.name} holds splits, not classes. Name one with --split or as --data."
                )
            task.targets(np.array([name], object), np.array([source.folders.index(name)]))
