"""What a comparison finds, for classifiers and for regressors."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.metrics.moments import Moments
from mlp_eval.metrics.paired import difference_interval, mcnemar
from mlp_eval.metrics.ratios import Interval
from mlp_eval.metrics.student import t_test
from mlp_eval.tasks.classification import ClassificationResult
from mlp_eval.tasks.regression_tally import RegressionResult
from mlp_eval.tasks.result import FORMAT, Result, plain

SIGNIFICANCE = 0.05
ROUNDING = 1e-5  # of the mean squared error: storing a model as float32 can move it this far
UNDECIDED = "These rows do not show that either model is better: chance could explain the difference."


class Comparison(ABC):
    """Differences are B's figure minus A's. Each key of `to_dict()` is an attribute too."""

    format = FORMAT
    a: Result
    b: Result
    figure: str  # the key of the figure that is compared
    difference: float
    difference_interval: Interval | None
    p_value: float | None
    b_is_worse: bool
    verdict: str

    @property
    def task(self) -> str:
        return self.a.task

    def to_dict(self) -> dict[str, Any]:
        keys = ("format", "task", "figure", "difference", "difference_interval", "p_value", "b_is_worse")
        figures = {key: plain(getattr(self, key)) for key in (*keys, "verdict", *self._task_keys())}
        return {**figures, "a": self.a.to_dict(), "b": self.b.to_dict()}

    @abstractmethod
    def _task_keys(self) -> tuple[str, ...]: ...

    def __repr__(self) -> str:
        return f"Comparison(figure={self.figure!r}, difference={self.difference}, p_value={self.p_value})"


class ClassChange(NamedTuple):
    name: str
    support: int
    recall_a: float | None
    recall_b: float | None
    change: float | None


class ClassificationComparison(Comparison):
    figure = "accuracy"
    a: ClassificationResult
    b: ClassificationResult

    def __init__(self, a: ClassificationResult, b: ClassificationResult, only_a: int, only_b: int) -> None:
        self.a, self.b, self.only_a_right, self.only_b_right = a, b, only_a, only_b
        self.difference = (only_b - only_a) / a.samples
        self.difference_interval = difference_interval(only_a, only_b, a.samples)
        self.p_value = mcnemar(only_a, only_b)
        self.b_is_worse = self.p_value < SIGNIFICANCE and self.difference < 0
        if not only_a + only_b:
            self.verdict = "A and B get exactly the same rows right."
        else:
            self.verdict = _verdict(self.p_value, self.b_is_worse)

    @property
    def classes(self) -> list[ClassChange]:
        return [
            ClassChange(
                a.name, a.support, a.recall, b.recall, (b.tp - a.tp) / a.support if a.support else None
            )
            for a, b in zip(self.a.classes, self.b.classes, strict=True)
        ]

    def _task_keys(self) -> tuple[str, ...]:
        return "only_a_right", "only_b_right", "classes"


class ErrorChanges:
    """Gathers B's squared error minus A's, row by row: for each target, and then their mean."""

    def __init__(self, order: Sequence[int]) -> None:
        self.order = order  # for each of A's targets, its place among B's
        self.moments = Moments(len(order) + 1)

    def add(self, errors_a: Array, errors_b: Array) -> None:
        errors_b = errors_b[:, self.order]
        with np.errstate(all="ignore"):
            changes = (errors_b - errors_a) * (errors_b + errors_a)
            self.moments.add(np.column_stack([changes, changes.mean(axis=1)]))


class TargetChange(NamedTuple):
    name: str
    rmse_a: float | None
    rmse_b: float | None
    difference: float  # in mean squared error
    difference_interval: Interval | None
    p_value: float | None


class RegressionComparison(Comparison):
    figure = "mse"
    a: RegressionResult
    b: RegressionResult

    def __init__(self, a: RegressionResult, b: RegressionResult, changes: ErrorChanges) -> None:
        means, spreads = changes.moments.mean, changes.moments.spread
        if a.mse is None or b.mse is None or not np.isfinite([means, spreads]).all():
            raise FileError("The errors are too large to square. Check each model with `evaluate`.")
        *by_target, overall = (
            (mean, *t_test(mean, spread, a.samples))
            for mean, spread in zip(means.tolist(), spreads.tolist(), strict=True)
        )
        self.a, self.b = a, b
        self.difference, self.difference_interval, self.p_value = overall
        self.targets = [
            TargetChange(ours.name, ours.rmse, b.targets[at].rmse, *test)
            for ours, at, test in zip(a.targets, changes.order, by_target, strict=True)
        ]
        # Rounding is not chance: it leans one way, so enough rows would always find it significant.
        is_same = abs(self.difference) <= ROUNDING * a.mse
        is_clear = self.p_value is not None and self.p_value < SIGNIFICANCE and not is_same
        self.b_is_worse = is_clear and self.difference > 0
        if is_same:
            self.verdict = "A and B have the same mean squared error, to within rounding."
        else:
            self.verdict = _verdict(self.p_value, self.b_is_worse)

    def _task_keys(self) -> tuple[str, ...]:
        return ("targets",)


def _verdict(p_value: float | None, b_is_worse: bool) -> str:
    if p_value is None or p_value >= SIGNIFICANCE:
        return UNDECIDED
    return f"B is {'worse' if b_is_worse else 'better'} than A, by more than chance would explain."
