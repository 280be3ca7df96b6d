"""The feature selectors. Most store scores and no mask, so their choice is made again here."""

from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files.records import Record
from mlp_eval.graph.columns import Column, ColumnBuilder
from mlp_eval.weights.scikit.attributes import UNIVARIATE, WITH_STORED_MASKS
from mlp_eval.weights.scikit.importances import importances_of
from mlp_eval.weights.scikit.values import floats, refuse_attribute, release_of, setting
from mlp_eval.weights.tensors import refuse

SELECTORS = (
    *UNIVARIATE,
    *WITH_STORED_MASKS,
    "GenericUnivariateSelect",
    "VarianceThreshold",
    "SelectFromModel",
)
MODES = dict(zip(UNIVARIATE, ("k_best", "percentile", "fpr", "fdr", "fwe"), strict=True))
PARAMETERS = {"k_best": "k", "percentile": "percentile"}  # for the others it is alpha
L1_THRESHOLD = 1e-5


def selected(builder: ColumnBuilder, step: Record, columns: list[Column]) -> list[Column]:
    if len(mask := mask_of(step)) != len(columns):
        refuse(f"The {step.kind}", f"chooses among {len(mask)} columns, not {len(columns)}")
    builder.expect_numbers([column for column in columns if not builder.holds_text(column)])
    return [column for column, is_kept in zip(columns, mask, strict=True) if is_kept]


def mask_of(step: Record) -> Array:
    state = step.attributes
    if step.kind in WITH_STORED_MASKS:
        return floats(step, "support_").astype(bool)
    if step.kind == "VarianceThreshold":
        return np.asarray(floats(step, "variances_") > state["threshold"])
    if step.kind == "SelectFromModel":
        return _from_model(step)
    mode = MODES.get(step.kind) or setting(step, "mode", MODES.values())
    parameter = state[PARAMETERS.get(mode, "alpha") if step.kind in MODES else "param"]
    if mode not in PARAMETERS:
        return _significant(floats(step, "pvalues_"), mode, parameter)
    scores = floats(step, "scores_")
    scores = np.where(np.isnan(scores), np.finfo(scores.dtype).min, scores)
    return _best(scores, parameter) if mode == "k_best" else _top_percent(scores, parameter)


def _best(scores: Array, count: Any) -> Array:
    """Of equal scores, the later columns win."""
    mask = np.full(len(scores), count == "all")
    if count != "all":
        mask[np.argsort(scores, kind="stable")[::-1][:count]] = True
    return mask


def _top_percent(scores: Array, percent: float) -> Array:
    """Of equal scores, the earlier columns win."""
    if percent in (0, 100):
        return np.full(len(scores), bool(percent))
    with np.errstate(all="ignore"):
        threshold = np.percentile(scores, 100 - percent)
    mask: Array = scores > threshold
    mask[np.flatnonzero(scores == threshold)[: int(len(scores) * percent / 100) - mask.sum()]] = True
    return mask


def _significant(chances: Array, mode: str, alpha: float) -> Array:
    if mode != "fdr":
        return chances < (alpha / len(chances) if mode == "fwe" else alpha)
    rising = np.sort(chances)
    passed = rising[rising <= alpha / len(chances) * np.arange(1, len(chances) + 1)]
    return np.asarray(chances <= passed.max(initial=-1))


def _from_model(step: Record) -> Array:
    state = step.attributes
    setting(step, "importance_getter", ("auto", "coef_", "feature_importances_"))
    model = state.get("estimator_", state["estimator"])
    scores = importances_of(model, state["norm_order"])
    if isinstance(count := state.get("max_features_", state["max_features"]), Record):
        refuse_attribute(step, "max_features", f"is {count}, a function whose code is not read")
    mask = np.zeros(len(scores), bool)
    mask[np.argsort(-scores, kind="stable")[:count]] = True
    mask[scores < _threshold(step, model, scores)] = False
    return mask


def _threshold(step: Record, model: Record, scores: Array) -> Any:
    if (stated := step.attributes["threshold"]) is None:
        stated = L1_THRESHOLD if _has_l1_penalty(model, release_of(step)) else "mean"
    if not isinstance(stated, str):
        return float(stated)
    factor, _, statistic = stated.rpartition("*")
    return float(factor or 1) * (np.median(scores) if statistic.strip() == "median" else np.mean(scores))


def _has_l1_penalty(model: Record, release: tuple[int, ...]) -> bool:
    state = model.attributes
    if state.get("penalty") == "l1" or "Lasso" in model.kind:
        return True
    # The release from which an l1_ratio of 1 counts too.
    since = {"ElasticNet": (1, 2), "LogisticRegression": (1, 8)}.get(model.kind.removesuffix("CV"))
    ratio = state.get("l1_ratio_", state.get("l1_ratio"))
    return since is not None and release >= since and bool(np.isclose(np.array(ratio, float), 1).all())
