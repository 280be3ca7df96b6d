"""Two models on the same rows, in one pass."""

from typing import Any, NamedTuple

import numpy as np

from mlp_eval.binding.plan import RunOptions
from mlp_eval.data.dataset import as_dataset
from mlp_eval.errors import UsageError
from mlp_eval.jobs.scoring import Pass
from mlp_eval.metrics.paired import difference_interval, mcnemar
from mlp_eval.metrics.ratios import Interval
from mlp_eval.model import Model, expect_models
from mlp_eval.progress import Progress
from mlp_eval.tasks.result import FORMAT, Result
from mlp_eval.tasks.task import Extras

SIGNIFICANCE = 0.05


class ClassChange(NamedTuple):
    name: str
    support: int
    recall_a: float | None
    recall_b: float | None
    change: float | None


class Comparison(NamedTuple):
    """Differences are B's figure minus A's."""

    a: Result
    b: Result
    only_a_right: int
    only_b_right: int

    @property
    def difference(self) -> float:
        return (self.only_b_right - self.only_a_right) / self.a.samples

    @property
    def difference_interval(self) -> Interval:
        return difference_interval(self.only_a_right, self.only_b_right, self.a.samples)

    @property
    def p_value(self) -> float:
        return mcnemar(self.only_a_right, self.only_b_right)

    @property
    def b_is_worse(self) -> bool:
        return self.p_value < SIGNIFICANCE and self.difference < 0

    @property
    def verdict(self) -> str:
        if not self.only_a_right + self.only_b_right:
            return "A and B get exactly the same rows right."
        if self.p_value >= SIGNIFICANCE:
            return "These rows do not show that either model is better: chance could explain the difference."
        return f"B is {'worse' if self.b_is_worse else 'better'} than A, by more than chance would explain."

    @property
    def classes(self) -> list[ClassChange]:
        return [
            ClassChange(
                a.name, a.support, a.recall, b.recall, (b.tp - a.tp) / a.support if a.support else None
            )
            for a, b in zip(self.a.classes, self.b.classes, strict=True)
        ]

    def to_dict(self) -> dict[str, Any]:
        figures = ("only_a_right", "only_b_right", "p_value", "difference", "b_is_worse", "verdict")
        return {
            "format": FORMAT,
            **{name: getattr(self, name) for name in figures},
            "difference_interval": list(self.difference_interval),
            "classes": [each._asdict() for each in self.classes],
            "a": self.a.to_dict(),
            "b": self.b.to_dict(),
        }


def compare(
    a: Model,
    b: Model,
    data: Any,
    *,
    batch_size: int | None = None,
    threshold: float | None = None,
    multilabel: bool | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """`data` is as for `evaluate`."""
    expect_models(a, b)
    options = RunOptions(labelled=True, threshold=threshold, multilabel=multilabel)
    run = Pass(_with_common_classes(a, b), as_dataset(data, labelled=True), options, batch_size, progress)
    task_a, task_b = (scorer.plan.task for scorer in run.scorers)
    if type(task_a) is not type(task_b):
        raise UsageError("Only one of the two models is multi-label. Use --multilabel or --no-multilabel.")
    tally_a, tally_b = (scorer.plan.task.tally(scorer.setup, Extras()) for scorer in run.scorers)
    only_a = only_b = 0
    for scored_a, scored_b in run:
        right_a, right_b = tally_a.add(*scored_a), tally_b.add(*scored_b)
        only_a += int(np.count_nonzero(right_a & ~right_b))
        only_b += int(np.count_nonzero(right_b & ~right_a))
    return Comparison(tally_a.result(run.seconds), tally_b.result(run.seconds), only_a, only_b)


def _with_common_classes(a: Model, b: Model) -> list[Model]:
    """Both models with their classes in one order, where both name them."""
    if a.class_count != b.class_count:
        raise UsageError(
            f"{a.source} has {a.class_count} classes, but {b.source} has {b.class_count}. "
            "They cannot be scored on the same labels."
        )
    labels_a, labels_b = _labels(a), _labels(b)
    if not (labels_a and labels_b) or labels_a == labels_b:
        return [a, b]
    if set(labels_a) == set(labels_b):
        return [a, _in_class_order(b, [labels_b.index(label) for label in labels_a], a)]
    if not a.class_names or a.class_names != b.class_names:
        odd = min(set(labels_a) ^ set(labels_b))
        raise UsageError(f"The two models name different classes, such as {odd}.")
    return [a, b]


def _in_class_order(model: Model, order: list[int], first: Model) -> Model:
    if model.sizes[-1] == 1:
        graph = model.graph.followed_by("affine", "the other class", factor=-np.ones(1), offset=np.zeros(1))
    else:
        graph = model.graph.followed_by("select", "the order of classes", columns=order)
    is_mirrored = model.threshold is not None and model.task is None
    threshold = 1 - (model.threshold or 0) if is_mirrored else model.threshold
    return model._replace(
        graph=graph, threshold=threshold, classes=first.classes, class_names=first.class_names
    )


def _labels(model: Model) -> tuple[str, ...] | None:
    return model.class_names if model.has_numbered_classes else model.classes
