"""Picks the features and the labels from a set of arrays, by their names and shapes."""

import math
import re

from mlp_eval.binding.selection import Selection
from mlp_eval.data.array_sets import LABEL_NAMES, ArraySet
from mlp_eval.data.arrays import LazyArray
from mlp_eval.data.source import Labels, Numbers, Source
from mlp_eval.errors import FileError, Question, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.model import Model, feature_names_question, names_change_places

PREDICTION_NAMES = r"(?i)pred|hat|prob"
FEATURE_LISTS = r"(?i)feature_?names|features_names|col(umn)?(s|_names)"


def select_arrays(model: Model, source: ArraySet, has_labels: bool, labels_apart: Source | None) -> Selection:
    arrays, inputs = source.arrays, model.input_width
    if has_labels and source.roles == (0, None):
        raise UsageError(
            f"{source.name} is one array, of shape {arrays[0].shape}. Give its labels with --labels FILE."
        )
    at_features, at_labels = source.roles or _find_roles(source, inputs, has_labels)
    features, labels = arrays[at_features], None
    if has_labels and at_labels is not None:
        labels = arrays[at_labels]
        if labels.shape[0] != features.shape[0]:
            raise FileError(f"it has {features.shape[0]} rows of features, but {labels.shape[0]} labels.")
    elif isinstance(labels_apart, ArraySet):
        (labels,) = labels_apart.arrays
    is_one_row = not (labels or labels_apart) and math.prod(features.shape) == inputs != features.row_size
    row_shape = features.shape if is_one_row else features.shape[1:]
    _expect_features(features, math.prod(row_shape), labels, inputs)
    chosen = [at_features, at_labels] if has_labels and at_labels is not None else [at_features]
    names = " and ".join(source.keys[at] for at in chosen)
    return Selection(
        Numbers((at_features,), is_one_row),
        Labels((chosen[1],)) if has_labels else None,
        is_image=source.is_idx,
        image_shape=row_shape,
        facts={} if source.roles else {"arrays": Fact(names, "data")},
        questions=_questions_on_order(model, source),
    )


def _questions_on_order(model: Model, source: ArraySet) -> tuple[Question, ...]:
    """An array's columns go in by position, but never against a list of their names that lies beside it."""
    expected = model.input_names
    for key, array in source.name_lists.items() if expected else ():
        if re.fullmatch(FEATURE_LISTS, key) and array.shape == (len(expected),):
            (names,) = array.read([range(len(expected))])
            if names_change_places(names.astype(str).tolist(), expected):
                return (feature_names_question(f"{key} in {source.name} has them in another order"),)
    return ()


def _expect_features(features: LazyArray, width: int, labels: LazyArray | None, inputs: int) -> None:
    if features.dtype.kind not in "biufOSU" or not features.shape:
        raise FileError(f"its features are {features.dtype} of shape {features.shape}, not rows of numbers.")
    if labels and labels.row_size == inputs != width:
        raise FileError(f"features of shape {features.shape} and labels of shape {labels.shape} are swapped.")
    if width != inputs:
        raise FileError(f"its rows have {width} features, but the model takes {inputs}.")


def _find_roles(source: ArraySet, inputs: int, has_labels: bool) -> tuple[int, int | None]:
    arrays, everything = source.arrays, range(len(source.arrays))
    named = [at for at in everything if re.search(LABEL_NAMES, source.keys[at]) and len(arrays[at].shape) < 3]
    others = [at for at in everything if at not in named]
    fitting = [at for at in everything if arrays[at].row_size == inputs]
    features = _only([at for at in fitting if at in others] or fitting or others, "features", source)
    if not has_labels:
        return features, None
    rest = [at for at in everything if at != features and not re.search(PREDICTION_NAMES, source.keys[at])]
    as_long = [at for at in rest if arrays[at].shape[0] == arrays[features].shape[0]]
    by_name = [at for at in rest if at in named]
    return features, _only(
        [at for at in by_name if at in as_long] or by_name or as_long or rest, "labels", source
    )


def _only(candidates: list[int], role: str, source: ArraySet) -> int:
    if len(candidates) != 1:
        shapes = [f"{key} {array.shape}" for key, array in zip(source.keys, source.arrays, strict=True)]
        raise FileError(
            f"{len(candidates)} of its arrays could be the {role}, not one. "
            f"It has {listing(shapes) or 'no arrays'}."
        )
    return candidates[0]
