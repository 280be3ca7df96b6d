"""Each sigmoid output answers by itself. A row's target is a truth value for each class."""

from typing import Any

import numpy as np

from mlp_eval.arrays import Array, Rows
from mlp_eval.errors import UsageError
from mlp_eval.metrics import ratios
from mlp_eval.metrics.logits import log_sigmoid, logit
from mlp_eval.metrics.samples import Samples
from mlp_eval.tasks.classification import ClassificationResult, ClassTally
from mlp_eval.tasks.result import Setup
from mlp_eval.tasks.task import BalancedLosses, Classification, ClassScores, Extras, Tally


class MultiLabel(Classification):
    name = "multi-label"

    @property
    def figures(self) -> list[str]:
        return [*super().figures, "exact_match_accuracy", "elementwise_accuracy"]

    @property
    def label_widths(self) -> tuple[int, ...]:
        return len(self.classes.names), 1

    def targets(self, labels: Array, rows: Rows) -> Array:
        labels = labels.reshape(len(labels), -1)
        if labels.shape[1] > 1:
            return self.classes.from_hot(labels, rows)
        hot: Array = self.classes.from_column(labels[:, 0], rows)[:, None] == range(len(self.classes.names))
        return hot

    def scores(self, outputs: Array) -> ClassScores:
        return MultiLabelScores(outputs, self.threshold)

    def balanced_losses(self, outputs: Array, targets: Array) -> list[BalancedLosses]:
        present, absent = (np.maximum(side.sum(axis=0), 1) for side in (targets, ~targets))
        weights = len(targets) / (2 * np.where(targets, present, absent))
        return [
            BalancedLosses(
                -(scores.log_probability(targets) * weights).mean(axis=1),
                ((scores.predicted != targets) * weights).mean(axis=1),
            )
            for scores in (MultiLabelScores(outputs), MultiLabelScores(outputs - np.log(present / absent)))
        ]

    def tally(self, setup: Setup, extras: Extras) -> Tally:
        if extras.top_k is not None:
            raise UsageError("--top-k does not go with --multilabel, or with a multi-label model.")
        return MultiLabelTally(setup, self.classes.names, extras)


class MultiLabelScores(ClassScores):
    def __init__(self, logits: Array, threshold: float = 0.5) -> None:
        self._logits = logits.astype(float)
        self.predicted = self._logits > logit(threshold)
        self.log_confidence = self.log_probability(self.predicted).sum(axis=1)

    def log_probability(self, targets: Array) -> Array:
        return log_sigmoid(np.where(targets, self._logits, -self._logits))

    def log_probabilities(self) -> Array:
        return log_sigmoid(self._logits)

    def is_right(self, targets: Array) -> Array:
        right: Array = (self.predicted == targets).all(axis=1)
        return right


class MultiLabelTally(ClassTally):
    def __init__(self, setup: Setup, names: list[str], extras: Extras) -> None:
        super().__init__(setup, names, extras)
        self.confusion = np.zeros((len(names), 2, 2), np.int64)  # [[TN, FP], [FN, TP]] for each output
        self.losses = np.zeros(len(names))

    def _count(self, block: Samples, scores: ClassScores, right: Array) -> None:
        self.losses -= scores.log_probability(block.labels).sum(axis=0)
        cells = 4 * np.arange(len(self.names)) + 2 * block.labels + block.predicted
        self.confusion += np.bincount(cells.ravel(), minlength=self.confusion.size).reshape(-1, 2, 2)

    def _figures(self, seconds: float) -> ClassificationResult:
        return MultiLabelResult(self, seconds)

    def _has_class(self, targets: Array, index: int) -> Array:
        return targets[:, index]


class MultiLabelResult(ClassificationResult):
    task = MultiLabel.name

    def __init__(self, tally: MultiLabelTally, seconds: float) -> None:
        tn, fp, fn, tp = tally.confusion.reshape(-1, 4).T.tolist()
        classes = list(map(ratios.class_figures, tally.names, tp, fp, fn, tn))
        super().__init__(tally.setup, tally.samples, tally.correct, classes, seconds)
        self.confusion_matrix = tally.confusion
        self.output_losses = [ratios.ratio(loss, self.samples) for loss in tally.losses.tolist()]
        self.log_loss = None if None in self.output_losses else ratios.mean_of_defined(self.output_losses)
        self.macro = ratios.average(classes, [1] * len(classes))
        self.exact_match_accuracy = self.accuracy
        self.elementwise_accuracy = (sum(tp) + sum(tn)) / (self.samples * len(classes))

    def _task_entries(self) -> dict[str, Any]:
        return self._attributes("exact_match_accuracy", "elementwise_accuracy")

    def _class_entries(self) -> list[dict[str, Any]]:
        pairs = zip(super()._class_entries(), self.output_losses, strict=True)
        return [{**entry, "log_loss": loss} for entry, loss in pairs]
