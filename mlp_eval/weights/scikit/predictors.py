"""The last step of a pipeline: a multi-layer perceptron, or a linear model, which is one of one layer."""

import numpy as np

from mlp_eval.errors import FileError
from mlp_eval.files.records import Record
from mlp_eval.graph.activations import Activation
from mlp_eval.model import Model
from mlp_eval.weights.amounts import as_regressor
from mlp_eval.weights.builder import Builder
from mlp_eval.weights.choices import activation_question
from mlp_eval.weights.scikit.attributes import (
    LINEAR_CLASSIFIERS,
    LINEAR_REGRESSORS,
    NETWORKS,
    SEARCHES,
    WITH_LINKS,
)
from mlp_eval.weights.scikit.values import (
    classes_of,
    feature_names,
    fitted,
    floats,
    refuse_attribute,
    release_of,
    setting,
)
from mlp_eval.weights.scikit.wrappers import kind_of
from mlp_eval.weights.tensors import refuse

ACTIVATIONS = {"logistic": "sigmoid", "relu": "relu", "tanh": "tanh", "identity": "identity"}
OUTPUTS = {"logistic": "sigmoid", "softmax": "softmax"}
LINKS = {"IdentityLink": "identity", "LogLink": "exp"}  # and what undoes each
LARGEST_SCALED_LOSS = 10  # no fit to a scaled target, or to a logarithm, ends with a larger training loss


def read_predictor(estimator: Record) -> Model:
    kind = kind_of(estimator)
    if kind in NETWORKS or "coefs_" in estimator.attributes:
        return _network(estimator)
    if kind in LINEAR_CLASSIFIERS:
        return _linear_classifier(estimator)
    if kind in LINEAR_REGRESSORS:
        return _regressor(estimator, _one_layer(estimator), _link(estimator))
    if kind in SEARCHES:
        raise FileError(f"the {kind} kept no model: it was never fitted, or had refit=False.")
    if estimator.name.startswith("skorch."):
        raise FileError(
            f"it holds skorch's {estimator.kind}, which is not read. "
            "Save the network inside it: torch.save(net.module_, 'net.pt')"
        )
    refuse(kind or estimator.name, "is not an MLP, a logistic regression or a linear regressor")


def _network(network: Record) -> Model:
    builder, state, layers = Builder(), network.attributes, fitted(network, "coefs_")
    hidden = Activation(ACTIVATIONS[setting(network, "activation", ACTIVATIONS)])
    if state.get("n_layers_") != len(layers) + 1:
        refuse_attribute(network, "n_layers_", "does not agree with its coefs_")
    for number, (weights, bias) in enumerate(zip(layers, state["intercepts_"], strict=True)):
        if number:
            builder.add_activation("activation", hidden)
        builder.add_dense(f"coefs_[{number}]", weights, bias, f"intercepts_[{number}]")
    base = kind_of(network) or ("MLPClassifier" if "classes_" in state else "MLPRegressor")
    if base == "MLPRegressor":
        model = _regressor(network, builder, setting(network, "out_activation_", LINKS.values()))
        model = model._replace(has_target_units=bool(state.get("loss_", 0) > LARGEST_SCALED_LOSS))
    else:
        model = _network_classifier(network, builder)
    if kind_of(network) or len(layers) == 1:
        return model
    hint = f"{network.kind} is a subclass of {base} with {hidden}, whose code is not in the file"
    return model._replace(is_chain_on_trust=True).asking(activation_question(hint, [str(hidden)]))


def _network_classifier(network: Record, builder: Builder) -> Model:
    state, output = network.attributes, OUTPUTS[setting(network, "out_activation_", OUTPUTS)]
    # `predict` takes its labels from the binarizer. Authors sometimes put names in `classes_`.
    trained, shown = classes_of(state.get("_label_binarizer", network)), classes_of(network)
    return builder.finish(
        output=output,
        task="multi-label" if output == "sigmoid" and state["intercepts_"][-1].size > 1 else None,
        classes=trained or shown,
        class_names=shown if trained and shown != trained else None,
        feature_names=feature_names(network),
    )


def _regressor(estimator: Record, builder: Builder, last_operation: str) -> Model:
    builder.add(last_operation, "the link function")
    return as_regressor(builder.finish(feature_names=feature_names(estimator)), estimator.kind)


def _one_layer(estimator: Record, factor: float = 1) -> Builder:
    builder, weights = Builder(), np.atleast_2d(floats(estimator, "coef_")).T
    bias = floats(estimator, "intercept_").ravel()
    bias = np.repeat(bias, weights.shape[-1]) if bias.size == 1 else bias
    builder.add_dense("coef_", weights * factor, bias * factor, "intercept_")
    return builder


def _link(estimator: Record) -> str:
    if estimator.kind not in WITH_LINKS:
        return "identity"
    link = estimator.attributes.get("_link_instance") or fitted(estimator, "_base_loss").attributes["link"]
    if kind_of(link) not in LINKS:
        refuse_attribute(estimator, "link", f"is {link}, which is not read")
    return LINKS[link.kind]


def _linear_classifier(estimator: Record) -> Model:
    fitted(estimator, "coef_")
    classes = classes_of(estimator)
    is_multinomial = _is_multinomial(estimator, len(classes))
    builder = _one_layer(estimator, logit_factor(estimator))
    output = "softmax" if is_multinomial and len(classes) > 2 else "sigmoid"
    return builder.finish(output=output, classes=classes, feature_names=feature_names(estimator))


def logit_factor(estimator: Record) -> float:
    """What turns `decision_function` into a logit. A softmax over (-d, d) is the sigmoid of 2d."""
    is_binary = len(classes_of(estimator)) == 2
    return 2 if is_binary and estimator.attributes.get("multi_class") == "multinomial" else 1


def _is_multinomial(estimator: Record, class_count: int) -> bool:
    """Else each class was fitted against the rest."""
    state = estimator.attributes
    if estimator.kind == "SGDClassifier":
        setting(estimator, "loss", ("log_loss", "log"))  # the others give no logits
        return False
    if "multi_class" in state:
        stated = setting(estimator, "multi_class", ("auto", "deprecated", "multinomial", "ovr", "warn"))
        if stated not in ("auto", "deprecated"):
            return stated == "multinomial"
    is_binary_solver = state["solver"] == "liblinear" or (
        state["solver"] == "newton-cholesky" and release_of(estimator) < (1, 6)
    )
    return class_count > 2 and not is_binary_solver
