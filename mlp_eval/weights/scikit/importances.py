"""How much each column matters to the model inside a SelectFromModel."""

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files import limits
from mlp_eval.files.records import Record, fields_of
from mlp_eval.weights.scikit.values import fitted, floats
from mlp_eval.weights.scikit.wrappers import kind_of
from mlp_eval.weights.tensors import refuse

LEAF = -1  # in place of a node's children


def importances_of(model: Record, order: float) -> Array:
    kind = kind_of(model)
    if kind and "coef_" in model.attributes:
        weights = floats(model, "coef_")
        return np.asarray(abs(weights) if weights.ndim == 1 else np.linalg.norm(weights, order, axis=0))
    family = kind.removesuffix("Classifier").removesuffix("Regressor")
    if family in ("DecisionTree", "ExtraTree"):
        trees = [model]
    elif family in ("RandomForest", "ExtraTrees"):
        trees = fitted(model, "estimators_")
    elif family == "GradientBoosting":
        trees = fitted(model, "estimators_").ravel().tolist()
    else:
        refuse(f"The SelectFromModel's {kind or model.name}", "does not store which columns matter to it")
    width = fitted(model, "n_features_in_")
    limits.check(width * len(trees), limits.PARAMETERS, "parameters")
    gains = (_gains(fitted(tree, "tree_"), width) for tree in trees)
    return _shares(sum(gains if family == "GradientBoosting" else map(_shares, gains), np.zeros(width)))


def _gains(tree: Record, width: int) -> Array:
    """For each column, how far the splits on it lowered the impurity."""
    nodes = fields_of(tree.attributes["nodes"])
    weights, is_split = nodes["weighted_n_node_samples"], nodes["left_child"] != LEAF
    impurity = weights * nodes["impurity"]
    gains = impurity - impurity[nodes["left_child"]] - impurity[nodes["right_child"]]
    totals = np.zeros(width)
    np.add.at(totals, nodes["feature"][is_split], gains[is_split])
    return np.asarray(totals / weights[0])


def _shares(values: Array) -> Array:
    return np.asarray(values / (values.sum() or 1))
