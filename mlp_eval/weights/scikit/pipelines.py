"""Puts a model together from an estimator's transformers, its last step, and the wrappers around that."""

from mlp_eval.files.records import Record
from mlp_eval.model import Model
from mlp_eval.weights.attaching import as_one_pipeline
from mlp_eval.weights.scikit.attributes import THRESHOLDS
from mlp_eval.weights.scikit.predictors import read_predictor
from mlp_eval.weights.scikit.targets import with_target_transformer
from mlp_eval.weights.scikit.thresholds import with_threshold
from mlp_eval.weights.scikit.transformers import expect_same_order, preprocessing_by
from mlp_eval.weights.scikit.values import fitted
from mlp_eval.weights.scikit.wrappers import kind_of, predictor_in, steps_of


def read(estimator: Record) -> Model:
    """What `added_attributes` gives is left to the caller."""
    steps, wrappers = steps_of(estimator), []
    while inner := predictor_in(steps[-1]):
        wrappers.append(steps.pop())
        steps += steps_of(inner)
    *transformers, last = steps
    if kind_of(last) == "TransformedTargetRegressor":
        fitted(last, "regressor_")
    model = read_predictor(last)
    for wrapper in reversed(wrappers):
        if wrapper.kind in THRESHOLDS:
            model = with_threshold(model, wrapper, last)
        else:
            model = with_target_transformer(model, fitted(wrapper, "transformer_"))
    if not transformers:
        return model
    preprocessing = preprocessing_by(transformers, [last], model.graph.input_width)
    expect_same_order(last, preprocessing.outputs or ())
    return as_one_pipeline(model, preprocessing)
