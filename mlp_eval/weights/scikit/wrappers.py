"""Finds the estimators inside pipelines, searches and the like."""

import re
from collections.abc import Callable
from typing import Any

from mlp_eval.files import limits
from mlp_eval.files.records import Record
from mlp_eval.weights.scikit.attributes import ATTRIBUTES, COMMON, SEARCHES, THRESHOLDS

# These take part in `fit` alone.
SAMPLERS = (
    *("imblearn.over_sampling.", "imblearn.under_sampling.", "imblearn.combine."),
    "imblearn.base.FunctionSampler",
)


def kind_of(estimator: Record) -> str:
    """Empty for an author's own class, which may have any name."""
    return estimator.kind if estimator.name.startswith(("sklearn.", "imblearn.")) else ""


def running(estimator: object) -> list[Record]:
    """The estimators that run, in their order, out of any pipelines and searches. "passthrough" has none."""
    return [each for each in _unwrapped(estimator, _chained) if _chained(each) is None]


def steps_of(estimator: Record) -> list[Record]:
    """Like `running`, but a pipeline with nothing in it stands for itself."""
    return running(estimator) or [estimator]


def branches_of(estimator: Record) -> list[tuple[str, Any]]:
    """The named transformers whose outputs a ColumnTransformer or a FeatureUnion puts side by side."""
    key = {"ColumnTransformer": "transformers_", "FeatureUnion": "transformer_list"}.get(kind_of(estimator))
    return [(name, part) for name, part, *_ in estimator.attributes.get(key or "", ()) if part != "drop"]


def predictor_in(estimator: Record) -> Any:
    """What a wrapper that changes a model's answers holds. None for all others, and before `fit`."""
    state, kind = estimator.attributes, kind_of(estimator)
    if kind in THRESHOLDS:
        return state.get("estimator_", state.get("estimator"))
    return state.get("regressor_") if kind == "TransformedTargetRegressor" else None


def added_attributes(estimator: Record) -> dict[str, Any]:
    """What an author has set on an estimator or its steps, such as `threshold`, or a later release has."""
    added = {}
    for each in _unwrapped(estimator, _parts):
        if listed := ATTRIBUTES.get("MLPClassifier" if "coefs_" in each.attributes else kind_of(each)):
            for name in sorted(map(str, set(each.attributes) - listed)):
                if not re.fullmatch(COMMON, name):
                    added[name if name not in added else f"{each.kind} {name}"] = each.attributes[name]
    return added


def _chained(estimator: Record) -> list[Any] | None:
    """What a wrapper runs, one after the other. None for all others, and for a search that kept no model."""
    state, kind = estimator.attributes, kind_of(estimator)
    if kind == "Pipeline":
        return [step for _, step in state["steps"]]
    key = "best_estimator_" if kind in SEARCHES else "estimator" if kind == "FrozenEstimator" else ""
    return [state[key]] if key in state else None


def _parts(estimator: Record) -> list[Any]:
    branches = [part for _, part in branches_of(estimator)]
    of_the_target = estimator.attributes.get("transformer_")
    return [*(_chained(estimator) or ()), *branches, predictor_in(estimator), of_the_target]


def _unwrapped(estimator: object, inside: Callable[[Record], list[Any] | None]) -> list[Record]:
    """The estimator, then all that is inside it."""
    found, waiting, met = [], [estimator], 0
    while waiting:
        each = waiting.pop()
        if isinstance(each, Record) and not each.name.startswith(SAMPLERS):
            found.append(each)
            parts = [part for part in inside(each) or () if part is not None]
            limits.check(met := met + len(parts), limits.TENSORS, "entries")
            waiting += reversed(parts)
    return found
