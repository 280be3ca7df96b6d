"""Selects a model's features and labels by the rules for the kind of source."""

import math

from mlp_eval.binding.arrays import select_arrays
from mlp_eval.binding.plan import RunOptions
from mlp_eval.binding.selection import Selection
from mlp_eval.binding.task_choice import choose_task
from mlp_eval.binding.values import LEAST_PIXELS, is_picture_shape, without_ones
from mlp_eval.data.array_sets import ArraySet
from mlp_eval.data.opened import OpenData
from mlp_eval.data.source import Labels, Numbers
from mlp_eval.errors import FileError, MissingFacts, UsageError
from mlp_eval.files.faults import reading
from mlp_eval.model import Model
from mlp_eval.scaling import L2_COLUMNS
from mlp_eval.tasks.task import Task


def select(model: Model, data: OpenData, task: Task, labelled: bool) -> Selection:
    has_own_labels = labelled and not data.labels
    with reading(data.name):
        if isinstance(data.source, ArraySet):
            selection = select_arrays(model, data.source, has_own_labels, data.labels if labelled else None)
        elif data.source.files:
            from mlp_eval.binding.images import select_images

            selection = select_images(model, data, task, labelled)
        else:
            from mlp_eval.binding.table_columns import select_columns

            selection = select_columns(model, data, task, has_own_labels)
    if model.needs_header and not (selection.is_by_name or selection.questions):
        raise UsageError(
            f"With --feature-names or --preprocess, {model.source} picks its columns by name, "
            f"and {data.name} has no header."
        )
    if labelled and data.labels:
        selection = _with_labels_apart(selection, model, data, task)
    return _with_image_shape(_with_preprocessing(selection, model), model, data)


def settled_selection(model: Model, data: OpenData, run: RunOptions) -> Selection:
    selection = select(model, data, choose_task(model, data, run), run.labelled)
    if selection.questions:
        raise MissingFacts(model.source, selection.questions)
    return selection


def _with_preprocessing(selection: Selection, model: Model) -> Selection:
    """Asks for gaps where the model can take them, and for text where it encodes that."""
    if not model.preprocessing or selection.questions:
        return selection
    from mlp_eval.graph.preprocessing import inputs_taking_gaps

    if not isinstance(selection.features, Numbers):
        raise UsageError(f"{model.source} starts with {model.preprocessing.name}, which is not for images.")
    graph = model.preprocessing.graph
    features = selection.features._replace(
        gaps=frozenset(inputs_taking_gaps(graph).nonzero()[0].tolist()),
        categories=tuple(model.preprocessing.categories.items()),
    )
    return selection._replace(features=features, preprocessing=graph)


def _with_labels_apart(selection: Selection, model: Model, data: OpenData, task: Task) -> Selection:
    assert data.labels
    if isinstance(data.labels, ArraySet):
        (labels,), rows = data.labels.arrays, data.source.count([selection.features])
        if rows is not None and labels.shape[:1] != (rows,):
            raise FileError(
                f"{data.name}: it has {rows} rows of features, but {(*labels.shape, 1)[0]} labels."
            )
        return selection._replace(labels=Labels((0,)))
    from mlp_eval.binding.label_column import with_labels_from_table

    with reading(data.labels.name):
        return with_labels_from_table(selection, model, data, task)


def _with_image_shape(selection: Selection, model: Model, data: OpenData) -> Selection:
    """Rows are images if an option says so, or if they or the model's input have an image's shape."""
    stated, recorded = (without_ones(shape) for shape in (data.options.image_shape, model.input_shape))
    inputs = model.input_width
    if data.options.image_shape:
        if math.prod(stated) != inputs or not is_picture_shape(stated):
            raise UsageError(f"--image-shape must be H,W or H,W,3 or 3,H,W, with {inputs} values in all.")
        if len(recorded) > 1 and recorded != stated and not model.options_overrule:
            raise UsageError(f"--image-shape states {stated}, but {model.source} records {recorded}.")
    found, wanted = without_ones(selection.image_shape), stated or recorded
    if found != wanted and sorted(found) == sorted(wanted):
        raise FileError(f"{data.name}: its rows have the shape {found}, but the model takes {wanted}.")
    if data.options.transpose_images and len(found) > 1 and found != found[:1] * 2:
        raise UsageError(f"--transpose-images needs square grey images, and these have the shape {found}.")
    shape = next((shape for shape in (stated, found, recorded) if len(shape) > 1), None)
    is_shaped = shape is not None and inputs >= LEAST_PIXELS
    if model.scaling and model.scaling.unit_length == L2_COLUMNS:
        from mlp_eval.binding.unit_lengths import with_image_columns

        return with_image_columns(selection, model, [stated] if stated else [found, recorded])
    if selection.is_image or is_shaped or stated or data.options.transpose_images:
        return selection._replace(is_image=True, image_shape=shape)
    return selection._replace(image_shape=None)
