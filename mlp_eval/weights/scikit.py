"""A pickled scikit-learn MLPClassifier, alone or at the end of a Pipeline."""

from collections.abc import Iterator
from typing import Any

from mlp_eval.errors import FileError
from mlp_eval.files.pickles import Record
from mlp_eval.graph.activations import Activation
from mlp_eval.model import Model
from mlp_eval.weights.builder import Builder, validated
from mlp_eval.weights.tensors import label_text, refuse

SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")


def read(model: Record) -> Model:
    builder = Builder()
    *scalers, classifier = steps = list(_steps(model))
    if classifier.kind != "MLPClassifier":
        refuse(classifier.kind, "is not an MLPClassifier")
    for scaler in scalers:
        builder.add_scaler(scaler.kind, *_shift_and_divisor(scaler))
    state = classifier.state
    if "coefs_" not in state:
        raise FileError("the MLPClassifier was saved before it was fitted.")
    hidden = Activation(
        {"logistic": "sigmoid", "relu": "relu", "tanh": "tanh", "identity": "identity"}[state["activation"]]
    )
    for number, (weights, bias) in enumerate(zip(state["coefs_"], state["intercepts_"], strict=True)):
        if number:
            builder.add_activation("activation", hidden)
        builder.add_dense(f"coefs_[{number}]", weights, bias, f"intercepts_[{number}]")
    return builder.finish(
        output={"logistic": "sigmoid", "softmax": "softmax"}[state["out_activation_"]],
        classes=tuple(map(label_text, state["classes_"].tolist())),
        feature_names=_feature_names(steps[0]),
    )


def with_scaler(model: Model, scaler: Record) -> Model:
    """For one that was saved beside the model."""
    scaling = Builder()
    scaling.add_scaler(scaler.kind, *_shift_and_divisor(scaler))
    graph = model.graph
    for step in scaling.steps:
        graph = graph.preceded_by(step.operation, step.name, **step.parameters)
    return validated(model._replace(graph=graph, feature_names=model.feature_names or _feature_names(scaler)))


def _feature_names(estimator: Record) -> tuple[str, ...] | None:
    return tuple(map(str, estimator.state.get("feature_names_in_", ()))) or None


def _steps(estimator: Any) -> Iterator[Record]:
    if estimator is None or estimator == "passthrough":
        return
    if not estimator.name.startswith(("sklearn.", "imblearn.pipeline.")):
        refuse(estimator.name, "is a class whose code is not in the file")
    if estimator.kind == "Pipeline":
        for _, step in estimator.state["steps"]:
            yield from _steps(step)
    elif estimator.kind in SEARCHES:
        yield from _steps(estimator.state["best_estimator_"])
    else:
        yield estimator


def _shift_and_divisor(scaler: Record) -> tuple[Any, Any]:
    state = scaler.state
    if state.get("clip"):
        refuse(f"{scaler.kind}(clip=True)", "is not a plain scaling")
    match scaler.kind:
        case "StandardScaler":
            return state["mean_"] if state["with_mean"] else 0, state["scale_"] if state["with_std"] else 1
        case "MinMaxScaler":
            return -state["min_"] / state["scale_"], 1 / state["scale_"]
        case "MaxAbsScaler":
            return 0, state["scale_"]
        case "RobustScaler":
            centre = state["center_"] if state["with_centering"] else 0
            return centre, state["scale_"] if state["with_scaling"] else 1
    refuse(f"The pipeline step {scaler.kind}")
