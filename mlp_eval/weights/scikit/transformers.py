"""Turns a fitted transformer, with all that is nested in it, into preprocessing."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.files.records import Record
from mlp_eval.graph.columns import Column, ColumnBuilder
from mlp_eval.graph.preprocessing import LoneEncoder, Preprocessing
from mlp_eval.weights.scikit import encoders, imputers, mixers
from mlp_eval.weights.scikit.attributes import PROJECTIONS
from mlp_eval.weights.scikit.scalers import SCALERS, scaled
from mlp_eval.weights.scikit.selectors import SELECTORS, mask_of, selected
from mlp_eval.weights.scikit.values import category, classes_of, feature_names, fitted, is_nan, members
from mlp_eval.weights.scikit.wrappers import branches_of, kind_of, running, steps_of
from mlp_eval.weights.tensors import refuse

READERS: dict[str, Callable[[ColumnBuilder, Record, list[Column]], list[Column]]] = {
    **dict.fromkeys(SCALERS, scaled),
    **dict.fromkeys(SELECTORS, selected),
    **dict.fromkeys(PROJECTIONS, mixers.projected),
    "Normalizer": mixers.normalized,
    "PolynomialFeatures": mixers.multiplied,
    "OneHotEncoder": encoders.one_hot_encoded,
    "OrdinalEncoder": encoders.ordinal_encoded,
    "SimpleImputer": imputers.imputed,
    "MissingIndicator": imputers.indicated,
}
BRANCHING = ("ColumnTransformer", "FeatureUnion")
ONE_FOR_EACH_COLUMN = ("scale_", "mean_", "center_", "categories_", "statistics_")


def transformer(record: Record) -> Preprocessing | LoneEncoder:
    """What `added_attributes` gives is left to the caller."""
    steps = steps_of(record)
    if [kind_of(step) for step in steps] != ["LabelEncoder"]:
        return preprocessing_by(steps)
    stored, names = fitted(steps[0], "classes_"), classes_of(steps[0])
    if not isinstance(stored, Record):
        gaps = (is_nan(category(steps[0], each)) for each in members(stored))
        names = tuple("nan" if is_gap else name for name, is_gap in zip(names, gaps, strict=True))
    return LoneEncoder(steps[0].kind, names)


def preprocessing_by(steps: list[Record], following: Sequence[Record] = (), width: int = 0) -> Preprocessing:
    """`following` and `width` are the model and its number of inputs, for steps that record no columns."""
    for step in steps:
        _expect_known(step)
    names, count = inputs_of([*steps, *following])
    if not (count := count or width):
        raise FileError(
            f"the {steps[0].kind} was saved before it was fitted, or records no number of columns."
        )
    builder = ColumnBuilder()
    outputs = _Walk(builder).through(steps, builder.inputs(names, count))
    if mixed := builder.mixed_inputs:
        # An imputer took them for text, and only a later step showed that they hold numbers.
        builder = ColumnBuilder()
        inputs = builder.inputs(names, count)
        builder.expect_numbers([inputs[at] for at in mixed])
        outputs = _Walk(builder).through(steps, inputs)
    return builder.finish(", ".join(step.kind for step in steps), outputs)


def inputs_of(steps: list[Record]) -> tuple[tuple[str, ...] | None, int]:
    """The names and the number of the columns that the first step takes. The number is 0 if unknown."""
    for step in steps:
        state, kind = step.attributes, kind_of(step)
        if kind == "FeatureUnion":
            each = (inputs_of(running(branch)) for _, branch in branches_of(step))
            return next((found for found in each if found[1]), (None, 0))
        names = feature_names(step)
        sizes = (len(state[key]) for key in ONE_FOR_EACH_COLUMN if hasattr(state.get(key), "__len__"))
        count = len(names or ()) or state.get("n_features_in_") or next(sizes, 0)
        # Some releases leave a transformer that has nothing to learn without a record of its columns.
        if count or kind not in ("FunctionTransformer", "Normalizer", "Binarizer"):
            return names, len(mask_of(step)) if kind in SELECTORS and not count else count
    return None, 0


def _expect_known(step: Record) -> None:
    if not kind_of(step):
        refuse(step.name, "is a class whose code is not in the file")
    if step.kind not in (*READERS, *BRANCHING):
        refuse(f"The step {step.kind}", "is not among the transformers that are read")


class _Walk:
    """Takes columns through the steps as `transform` would."""

    def __init__(self, builder: ColumnBuilder) -> None:
        self.builder = builder
        self.is_sparse = False  # whether scikit-learn would hold the columns in a sparse matrix by now
        self.columns_met = self.steps_met = 0

    def through(self, steps: list[Record], columns: list[Column]) -> list[Column]:
        self.columns_met += len(columns) * (1 + len(steps))
        self.steps_met += 1 + len(steps)
        limits.check(self.columns_met, limits.COLUMNS_IN_ALL_STEPS, "columns in all steps")
        limits.check(self.steps_met, limits.TENSORS, "entries")
        for step in steps:
            _expect_known(step)
            columns = _as_fitted(step, columns)
            columns = (
                self._side_by_side(step, columns) if step.kind in BRANCHING else self._read(step, columns)
            )
        return columns

    def _read(self, step: Record, columns: list[Column]) -> list[Column]:
        state = step.attributes
        if self.is_sparse and step.kind == "QuantileTransformer":
            refuse("The QuantileTransformer", "is given a sparse matrix, in which it leaves out the zeros")
        if step.kind == "OneHotEncoder":
            self.is_sparse = bool(state.get("sparse_output", state.get("sparse")))
        elif step.kind in PROJECTIONS:
            self.is_sparse = False
        return READERS[step.kind](self.builder, step, columns)

    def _side_by_side(self, step: Record, columns: list[Column]) -> list[Column]:
        state, outputs = step.attributes, []
        # Names, masks, slices and functions were all turned into these places by `fit`.
        places = fitted(step, "_transformer_to_input_indices") if step.kind == "ColumnTransformer" else None
        was_sparse, has_sparse = self.is_sparse, False
        for name, branch in branches_of(step):
            if not (taken := columns if places is None else [columns[at] for at in members(places[name])]):
                continue
            self.is_sparse = was_sparse
            made = self.through(running(branch), taken)
            has_sparse |= self.is_sparse
            if made and (weight := (state.get("transformer_weights") or {}).get(name)) is not None:
                weighing = {"factor": np.full(1, float(weight)), "offset": np.zeros(1)}
                made = self.builder.apply("affine", f"the weight of {name}", made, **weighing)
            form = state.get("verbose_feature_names_out", True)
            outputs += [each._replace(name=_output_name(form, name, each.name)) for each in made]
            limits.check(len(outputs), limits.FEATURES, "columns")
        self.is_sparse = state.get("sparse_output_", has_sparse)
        return outputs


def _as_fitted(step: Record, columns: list[Column]) -> list[Column]:
    """The columns, under the names that the step knew them by."""
    names = feature_names(step)
    if (count := len(names or ()) or step.attributes.get("n_features_in_", len(columns))) != len(columns):
        raise FileError(f"the {step.kind} takes {count} columns, but is given {len(columns)}.")
    if not names:
        return columns
    expect_same_order(step, [column.name for column in columns])
    return [column._replace(name=name) for column, name in zip(columns, names, strict=True)]


def expect_same_order(step: Record, given: Sequence[str | None]) -> None:
    """Steps that were fitted apart and then put together may disagree."""
    if (names := feature_names(step)) and set(names) == set(given) and names != tuple(given):
        refuse(f"The {step.kind}", "was fitted on its columns in another order than the step before it gives")


def _output_name(form: Any, branch: str, column: str | None) -> str | None:
    """`form` is `verbose_feature_names_out`: a flag, a template, or an author's function."""
    if column is None or isinstance(form, Record):
        return None
    if not isinstance(form, str):
        return f"{branch}__{column}" if form else column
    fields = {"{transformer_name}": branch, "{feature_name}": column}
    return re.sub(r"\{\w+\}", lambda field: fields.get(field[0], field[0]), form)
