"""A pickled scikit-learn MLPClassifier, alone or at the end of a Pipeline, and the scalers before it."""

import re
from typing import Any

from mlp_eval.errors import FileError, listing
from mlp_eval.files import limits
from mlp_eval.files.records import Record
from mlp_eval.graph.activations import Activation
from mlp_eval.model import Model
from mlp_eval.weights.builder import Builder, validated
from mlp_eval.weights.choices import activation_question
from mlp_eval.weights.tensors import label_text, refuse

ACTIVATIONS = {"logistic": "sigmoid", "relu": "relu", "tanh": "tanh", "identity": "identity"}
OUTPUTS = {"logistic": "sigmoid", "softmax": "softmax"}
SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")
SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
SAMPLERS = ("imblearn.over_sampling.", "imblearn.under_sampling.", "imblearn.combine.")

# Each estimator's attributes, in any release from 1.0 on. Those that are not read below only served `fit`.
COMMON_ATTRIBUTES = r"n_features_in_|feature_names_in_|_sklearn_\w+|_skl_\w+|_metadata_request"
ATTRIBUTES = {
    "MLPClassifier": """activation coefs_ intercepts_ out_activation_ n_layers_ classes_ _label_binarizer
        alpha batch_size beta_1 beta_2 early_stopping epsilon hidden_layer_sizes learning_rate
        learning_rate_init loss max_fun max_iter momentum n_iter_no_change nesterovs_momentum power_t
        random_state shuffle solver tol validation_fraction verbose warm_start
        best_loss_ best_validation_score_ loss_ loss_curve_ n_iter_ n_outputs_ t_ validation_scores_
        _best_coefs _best_intercepts _coef_indptr _intercept_indptr _no_improvement_count _optimizer
        _random_state""",
    "StandardScaler": "with_mean with_std mean_ scale_ var_ copy n_samples_seen_",
    "MinMaxScaler": "clip min_ scale_ feature_range data_min_ data_max_ data_range_ copy n_samples_seen_",
    "MaxAbsScaler": "clip scale_ max_abs_ copy n_samples_seen_",
    "RobustScaler": "with_centering with_scaling center_ scale_ quantile_range unit_variance copy",
    "Pipeline": "steps memory transform_input verbose",
    "FrozenEstimator": "estimator",
    **dict.fromkeys(
        SEARCHES,
        """best_estimator_ best_index_ best_params_ best_score_ cv cv_results_ error_score estimator iid
        multimetric_ n_iter n_jobs n_splits_ param_distributions param_grid pre_dispatch random_state refit
        refit_time_ return_train_score scorer_ scoring verbose
        aggressive_elimination factor max_resources max_resources_ min_resources min_resources_ n_candidates
        n_candidates_ n_iterations_ n_possible_iterations_ n_remaining_candidates_ n_required_iterations_
        n_resources_ resource _checked_cv_orig _n_samples_orig""",
    ),
}


def read(estimator: Record) -> Model:
    """What `added_attributes` gives is left to the caller."""
    *scalers, network = steps = steps_of(estimator)
    _expect_classifier(network)
    builder, state = _scaling_by(scalers), network.attributes
    hidden = Activation(_setting(network, "activation", ACTIVATIONS))
    if state.get("n_layers_") != len(state["coefs_"]) + 1:
        refuse(f"The {network.kind}'s n_layers_", "does not agree with its coefs_")
    for number, (weights, bias) in enumerate(zip(state["coefs_"], state["intercepts_"], strict=True)):
        if number:
            builder.add_activation("activation", hidden)
        builder.add_dense(f"coefs_[{number}]", weights, bias, f"intercepts_[{number}]")
    output = _setting(network, "out_activation_", OUTPUTS)
    # `predict` takes its labels from the binarizer. Authors sometimes put names in `classes_`.
    trained, shown = (_classes(each) for each in (state.get("_label_binarizer", network), network))
    model = builder.finish(
        output=output,
        task="multi-label" if output == "sigmoid" and state["intercepts_"][-1].size > 1 else None,
        classes=trained or shown,
        class_names=shown if trained and shown != trained else None,
        feature_names=_feature_names(steps[0]),
    )
    if _kind(network) or len(state["coefs_"]) == 1:
        return model
    hint = f"{network.kind} is a subclass of MLPClassifier with {hidden}, whose code is not in the file"
    return model._replace(is_chain_on_trust=True).asking(activation_question(hint, [str(hidden)]))


def with_scalers(model: Model, scalers: list[Record]) -> Model:
    """The model, after scalers that were saved beside it."""
    graph = _scaling_by(scalers).ahead_of(model.graph)
    own, scaled = model.feature_names, _feature_names(scalers[0])
    if own and scaled and own != scaled:
        refuse(f"The {scalers[0].kind}", f"takes {listing(scaled)}, but the model takes {listing(own)}")
    return validated(model._replace(graph=graph, feature_names=own or scaled))


def steps_of(estimator: Record) -> list[Record]:
    """The estimators that run, in their order, out of any pipelines and searches."""
    return [each for each in _unwrapped(estimator) if _inner(each) is None] or [estimator]


def is_scaler_of(width: int, step: Record) -> bool:
    """Whether it is a fitted scaler for that many columns."""
    sizes = {getattr(step.attributes.get(key), "size", 0) for key in ("scale_", "mean_", "center_")}
    return _kind(step) in SCALERS and sizes - {0} == {width}


def added_attributes(estimator: Record) -> dict[str, Any]:
    """What an author has set on an estimator or its steps, such as `threshold`, or a later release has."""
    added = {}
    for each in _unwrapped(estimator):
        if listed := ATTRIBUTES.get("MLPClassifier" if "coefs_" in each.attributes else _kind(each)):
            for name in sorted(map(str, set(each.attributes) - set(listed.split()))):
                if not re.fullmatch(COMMON_ATTRIBUTES, name):
                    added[name if name not in added else f"{each.kind} {name}"] = each.attributes[name]
    return added


def _kind(estimator: Record) -> str:
    """Empty for an author's own class, which may have any name."""
    return estimator.kind if estimator.name.startswith(("sklearn.", "imblearn.")) else ""


def _inner(estimator: Record) -> list[Any] | None:
    """What a wrapper runs. None for all others, and for a search that kept no model."""
    state, kind = estimator.attributes, _kind(estimator)
    if kind == "Pipeline":
        return [step for _, step in state["steps"]]
    key = "best_estimator_" if kind in SEARCHES else "estimator" if kind == "FrozenEstimator" else ""
    return [state[key]] if key in state else None


def _unwrapped(estimator: Record) -> list[Record]:
    """The estimator, then all that is inside it. A sampler takes part in `fit` alone."""
    found, waiting = [], [estimator]
    while waiting:
        each = waiting.pop()
        if isinstance(each, Record) and not each.name.startswith(SAMPLERS):
            found.append(each)
            limits.check(len(found), limits.TENSORS, "entries")
            waiting += reversed(_inner(each) or [])
    return found


def _expect_classifier(network: Record) -> None:
    kind, state = _kind(network), network.attributes
    if kind in SEARCHES:
        raise FileError(f"the {kind} kept no model: it was never fitted, or had refit=False.")
    if kind == "MLPRegressor" or ("coefs_" in state and "classes_" not in state):
        refuse(network.kind, "predicts amounts, not classes")
    if network.name.startswith("skorch."):
        raise FileError(
            f"it holds skorch's {network.kind}, which is not read. "
            "Save the network inside it: torch.save(net.module_, 'net.pt')"
        )
    if "coefs_" not in state:
        if kind == "MLPClassifier":
            raise FileError("the MLPClassifier was saved before it was fitted.")
        refuse(kind or network.name, "is not an MLPClassifier")


def _setting(network: Record, name: str, meanings: dict[str, str]) -> str:
    value = str(network.attributes.get(name))
    if value not in meanings:
        refuse(f"The {network.kind}'s {name}", f"is {value}, not one of {listing(list(meanings))}")
    return meanings[value]


def _classes(estimator: Record) -> tuple[str, ...]:
    classes = estimator.attributes.get("classes_", ())
    return tuple(map(label_text, classes.tolist() if hasattr(classes, "tolist") else classes))


def _feature_names(estimator: Record) -> tuple[str, ...] | None:
    return tuple(map(str, estimator.attributes.get("feature_names_in_", ()))) or None


def _scaling_by(scalers: list[Record]) -> Builder:
    builder = Builder()
    for scaler in scalers:
        builder.add_scaler(scaler.kind, *_shift_and_divisor(scaler))
    return builder


def _shift_and_divisor(scaler: Record) -> tuple[Any, Any]:
    kind, state = _kind(scaler), scaler.attributes
    if not kind:
        refuse(scaler.name, "is a class whose code is not in the file")
    if kind not in SCALERS:
        refuse(f"The pipeline step {kind}")
    if "scale_" not in state:
        raise FileError(f"the {kind} was saved before it was fitted.")
    if state.get("clip"):
        refuse(f"{kind}(clip=True)", "is not a plain scaling")
    match kind:
        case "StandardScaler":
            return state["mean_"] if state["with_mean"] else 0, state["scale_"] if state["with_std"] else 1
        case "MinMaxScaler":
            return -state["min_"] / state["scale_"], 1 / state["scale_"]
        case "MaxAbsScaler":
            return 0, state["scale_"]
    centre = state["center_"] if state["with_centering"] else 0
    return centre, state["scale_"] if state["with_scaling"] else 1
