"""Tells which pickled objects are a framework's own, and which of those are models."""

import re
from typing import TypeGuard

from mlp_eval.files.records import Record, as_bytes

ESTIMATOR_LIBRARIES = ("sklearn.", "imblearn.", "skorch.", "xgboost.", "lightgbm.", "catboost.")
# Only a scikit-learn estimator has these, be it a subclass or another library's.
ESTIMATOR_ATTRIBUTES = {"out_activation_", "n_features_in_"}
PREDICTORS = r"Classifier|Regress|Booster|NeuralNet|SearchCV|NB$|SV[CR]$|Perceptron|Ridge|Lasso|ElasticNet"


def is_framework_object(node: object) -> TypeGuard[Record]:
    """Such an object is read as a whole, or not at all."""
    return isinstance(node, Record) and (is_module(node) or is_estimator(node) or _is_keras_model(node))


def is_module(record: Record) -> bool:
    return isinstance(record.attributes.get("_modules"), dict)  # skorch has a list of that name


def is_estimator(record: Record) -> bool:
    has_marks = bool(ESTIMATOR_ATTRIBUTES & set(record.attributes))
    return has_marks or (bool(record.attributes) and record.name.startswith(ESTIMATOR_LIBRARIES))


def is_model(node: object) -> TypeGuard[Record]:
    """Whether it makes predictions, as a scaler, a loss or a lone ReLU does not."""
    if not is_framework_object(node):
        return False
    if is_module(node):
        is_scorer = node.kind.endswith("Loss") or node.name.startswith("torchmetrics.")
        return not is_scorer and any(node.attributes.get(key) for key in ("_modules", "_parameters"))
    if not is_estimator(node):
        return True
    from mlp_eval.weights.scikit import steps_of

    last = steps_of(node)[-1]
    has_classes = "classes_" in last.attributes and not re.search("Encoder|Binarizer", last.kind)
    has_weights = bool({"coefs_", "coef_"} & set(last.attributes))
    return has_classes or has_weights or bool(re.search(PREDICTORS, last.kind))


def step_ids(node: object) -> tuple[int, ...]:
    """Tells apart the objects that run. A search and its `best_estimator_` run the same ones."""
    if not (isinstance(node, Record) and is_estimator(node)):
        return (id(node),)
    from mlp_eval.weights.scikit import steps_of

    return tuple(map(id, steps_of(node)))


def _is_keras_model(record: Record) -> bool:
    return record.kind == "deserialize_model_from_bytecode" or bool(keras_file(record))


def keras_file(record: Record) -> bytes | None:
    """Keras pickles a model as a call on its .keras file: Keras 2 as bytes, Keras 3 in a BytesIO."""
    content = record.arguments[0] if record.arguments else None
    if isinstance(content, Record) and content.name == "_io.BytesIO":
        content = content.state[0]
    is_zip = isinstance(content, (str, bytes)) and content[:4] in (b"PK\3\4", "PK\3\4")
    return as_bytes(content) if is_zip else None
