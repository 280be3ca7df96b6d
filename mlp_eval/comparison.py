"""Two models on the same rows, in one pass."""

from typing import Any, NamedTuple

import numpy as np

from mlp_eval.data.dataset import as_dataset
from mlp_eval.errors import UsageError
from mlp_eval.evaluation import Tally
from mlp_eval.metrics.paired import difference_interval, mcnemar
from mlp_eval.metrics.ratios import Interval
from mlp_eval.model import Layer, Model
from mlp_eval.result import FORMAT, Result
from mlp_eval.scoring import Pass, expect_models
from mlp_eval.store.cache import Progress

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
    multilabel: bool = False,
    progress: Progress | None = None,
) -> Comparison:
    """`data` is as for `evaluate`."""
    expect_models(a, b)
    run = Pass(
        _aligned(a, b), as_dataset(data, labelled=True), True, batch_size, threshold, multilabel, progress
    )
    tally_a, tally_b = (Tally(run, scorer) for scorer in run.scorers)
    only_a = only_b = 0
    for rows, (scores_a, scores_b) in run:
        right_a, right_b = tally_a.add(rows, scores_a), tally_b.add(rows, scores_b)
        only_a += int(np.count_nonzero(right_a & ~right_b))
        only_b += int(np.count_nonzero(right_b & ~right_a))
    return Comparison(tally_a.result(), tally_b.result(), only_a, only_b)


def _aligned(a: Model, b: Model) -> list[Model]:
    """Both models with their classes in one order, and A with all that either knows of them."""
    if (a.sizes[0], a.class_count) != (b.sizes[0], b.class_count):
        raise UsageError(
            f"{a.source} has {a.sizes[0]} inputs and {a.class_count} classes, but {b.source} has "
            f"{b.sizes[0]} and {b.class_count}. They cannot be run on the same rows."
        )
    if a.prepare and b.prepare and a.prepare != b.prepare:
        raise UsageError("The two models prepare images differently, so they cannot be run on the same rows.")
    labels_a, labels_b = _labels(a), _labels(b)
    if labels_a and labels_b and labels_a != labels_b:
        if set(labels_a) == set(labels_b):
            b = _with_classes_in_order(b, [labels_b.index(label) for label in labels_a])
        elif not a.class_names or a.class_names != b.class_names:
            odd = min(set(labels_a) ^ set(labels_b))
            raise UsageError(f"The two models name different classes, such as {odd}.")
    shared = ("input_shape", "prepare") if labels_a else ("input_shape", "prepare", "classes", "class_names")
    return [a._replace(**{name: getattr(b, name) for name in shared if getattr(b, name)}), b]


def _labels(model: Model) -> tuple[str, ...] | None:
    return model.class_names if model.has_numbered_classes else model.classes


def _with_classes_in_order(model: Model, order: list[int]) -> Model:
    *hidden, (weights, bias, activation) = model.layers
    if len(bias) == 1:
        return model._replace(layers=[*hidden, Layer(-weights, -bias, activation)])
    last = Layer(np.ascontiguousarray(weights[:, order]), bias[order], activation)
    return model._replace(layers=[*hidden, last])
