"""Each row belongs to exactly one class. Its target is that class's number."""

import math
from typing import Any

import numpy as np

from mlp_eval.arrays import Array, Rows
from mlp_eval.errors import UsageError
from mlp_eval.metrics import ratios
from mlp_eval.metrics.logits import log_sigmoid, logit
from mlp_eval.metrics.samples import Samples
from mlp_eval.tasks.classification import AREAS, ClassificationResult, ClassTally
from mlp_eval.tasks.result import LISTED, Setup, plain
from mlp_eval.tasks.task import BalancedLosses, Classification, ClassScores, Extras, Tally

CALIBRATION_BINS = 15
MANY_ROWS = 1_000  # with fewer, a fair model's interval may reach down to chance too


class SingleLabel(Classification):
    name = "single-label"

    @property
    def figures(self) -> list[str]:
        figures = [*super().figures, "balanced_accuracy", "mcc", "ece"]
        if len(self.names) == 2:
            keys = ("precision", "recall", "f1", "specificity", "support", "tp", "fp", "fn", "tn")
            figures += [*AREAS, *(f"binary.{key}" for key in keys)]
        return figures + [f"top{k}_accuracy" for k in range(1, len(self.names) + 1)]

    @property
    def label_widths(self) -> tuple[int, ...]:
        return 1, len(self.classes.names)

    def targets(self, labels: Array, rows: Rows) -> Array:
        labels = labels.reshape(len(labels), -1)
        if labels.shape[1] == 1:
            return self.classes.from_column(labels[:, 0], rows)
        hot = self.classes.from_hot(labels, rows)
        counts = hot.sum(axis=1)
        if (counts != 1).any():
            row = (counts != 1).argmax()
            raise UsageError(
                f"In the data, row {rows[row]} is labelled with {counts[row]} classes, not one. "
                "If a row may have any number, use --multilabel."
            )
        indices: Array = hot.argmax(axis=1)
        return indices

    def scores(self, outputs: Array) -> "SingleLabelScores":
        return SingleLabelScores(outputs, self.output, self.threshold)

    def balanced_losses(self, outputs: Array, targets: Array) -> list[BalancedLosses]:
        counts = np.bincount(targets, minlength=len(self.classes.names))
        weights = len(targets) / (np.count_nonzero(counts) * counts[targets])
        stated = self.scores(outputs).log_probabilities()
        evened = stated - np.log(np.where(counts, counts, counts.max()))
        return [
            BalancedLosses(-scores.log_probability(targets) * weights, ~scores.is_right(targets) * weights)
            for scores in (SingleLabelScores(stated), SingleLabelScores(evened))
        ]

    def tally(self, setup: Setup, extras: Extras) -> Tally:
        count = len(self.classes.names)
        if extras.top_k is not None and not 1 <= extras.top_k <= count:
            raise UsageError(f"--top-k is 1 to {count} for this model.")
        return SingleLabelTally(setup, self.classes.names, extras)


class SingleLabelScores(ClassScores):
    """Everything is taken in logs, and nothing is clipped. `threshold` applies to two classes."""

    def __init__(self, logits: Array, output: str = "softmax", threshold: float = 0.5) -> None:
        rows, units = logits.shape
        # A single sigmoid is a softmax over (0, z). Several, divided by their sum, are one over their logs.
        self._ranking = np.column_stack([np.zeros(rows), logits]) if units == 1 else logits
        self._are_sigmoids = output == "sigmoid" and units > 1
        self._logits = log_sigmoid(logits) if self._are_sigmoids else self._ranking
        self._row_starts = np.arange(0, self._logits.size, self._logits.shape[1])
        self.predicted = self._ranking.argmax(axis=1)
        self._top = self._at(self.predicted)
        with np.errstate(over="ignore"):
            shares = self._logits - self._top[:, None]
        np.exp(shares, out=shares)
        # Leaving out the top class's 1 keeps the digits of a confidence close to 1.
        shares.put(self._row_starts + self.predicted, 0)
        self._log_total = np.log1p(np.einsum("ij->i", shares), dtype=float)
        if threshold != 0.5:
            margin = np.subtract(self._logits[:, 1], self._logits[:, 0], dtype=float)
            self.predicted = (margin > logit(threshold)).astype(np.intp)
        self.log_confidence = self.log_probability(self.predicted)

    def _at(self, classes: Array) -> Array:
        return self._logits.take(self._row_starts + classes)

    def log_probability(self, targets: Array) -> Array:
        values: Array = np.subtract(self._at(targets), self._top, dtype=float) - self._log_total
        return values

    def log_probabilities(self) -> Array:
        values: Array = np.subtract(self._logits, self._top[:, None], dtype=float) - self._log_total[:, None]
        return values

    def log_outputs(self) -> Array:
        return self._logits if self._are_sigmoids else self.log_probabilities()

    def is_right(self, targets: Array) -> Array:
        right: Array = self.predicted == targets
        return right

    def is_in_top(self, k: int, targets: Array) -> Array:
        """Ties go to the earlier class, as they do in the prediction."""
        if k == 1:  # which a threshold moves too
            return self.is_right(targets)
        own = self._ranking.take(self._row_starts + targets)[:, None]
        is_earlier = np.arange(self._ranking.shape[1]) < targets[:, None]
        ahead: Array = ((self._ranking > own) | ((self._ranking == own) & is_earlier)).sum(axis=1)
        return ahead < k


class SingleLabelTally(ClassTally):
    def __init__(self, setup: Setup, names: list[str], extras: Extras) -> None:
        super().__init__(setup, names, extras)
        self.confusion = np.zeros((len(names), len(names)), np.int64)  # rows are true, columns predicted
        self.loss = 0.0
        self.in_top_k = 0
        self.bins = np.zeros((3, CALIBRATION_BINS))  # rows, right rows, and summed confidence
        if extras.exhibits:
            from mlp_eval.tasks.exhibits import CellSamples

            self._cells = CellSamples(len(names), setup.input_width)

    def _count(self, block: Samples, scores: ClassScores, right: Array) -> None:
        assert isinstance(scores, SingleLabelScores)
        self.loss -= float(scores.log_probability(block.labels).sum())
        # Unlike bincount, this does not touch a million cells a block when there are 1,000 classes.
        np.add.at(self.confusion.ravel(), block.labels * len(self.names) + block.predicted, 1)
        confidence = np.exp(scores.log_confidence)
        bins = np.minimum((confidence * CALIBRATION_BINS).astype(np.intp), CALIBRATION_BINS - 1)
        for total, weights in zip(self.bins, (None, right, confidence), strict=True):
            total += np.bincount(bins, weights, CALIBRATION_BINS)
        if self.extras.top_k:
            self.in_top_k += int(np.count_nonzero(scores.is_in_top(self.extras.top_k, block.labels)))
        if self.extras.exhibits:
            self._cells.add(block)

    def _figures(self, seconds: float) -> ClassificationResult:
        return SingleLabelResult(self, seconds)

    def _has_class(self, targets: Array, index: int) -> Array:
        is_member: Array = targets == index
        return is_member

    def _cell_samples(self) -> Samples | None:
        return self._cells.kept


class SingleLabelResult(ClassificationResult):
    task = SingleLabel.name

    def __init__(self, tally: SingleLabelTally, seconds: float) -> None:
        confusion, samples = tally.confusion, tally.samples
        tp = confusion.diagonal()
        fp, fn = confusion.sum(axis=0) - tp, confusion.sum(axis=1) - tp
        counts = (column.tolist() for column in (tp, fp, fn, samples - tp - fp - fn))
        classes = list(map(ratios.class_figures, tally.names, *counts))
        super().__init__(tally.setup, samples, tally.correct, classes, seconds)
        self.confusion_matrix = confusion
        self.log_loss = ratios.ratio(tally.loss, samples)
        # scikit-learn leaves out a class that is in neither the labels nor the predictions.
        self.macro = ratios.average(classes, [each.f1 is not None for each in classes])
        self.balanced_accuracy = ratios.mean_of_defined([each.recall for each in classes]) or 0.0
        self.mcc = ratios.matthews(classes)
        self.ece, self.calibration = ratios.calibration(tally.bins)
        self.confusions = ratios.commonest_confusions(confusion, LISTED)
        self.top_k = tally.extras.top_k
        self.top_k_accuracy = tally.in_top_k / samples if self.top_k else None
        if self.top_k:
            setattr(self, f"top{self.top_k}_accuracy", self.top_k_accuracy)
        self.binary = classes[1] if len(classes) == 2 else None
        self.notes = self._notes()

    def _notes(self) -> list[str]:
        """By balanced accuracy: a class-weighted model is right less often than always naming one class."""
        present = [each for each in self.classes if each.support]
        chance = 1 / (len(present) if len(present) > 1 else len(self.classes))
        variance = sum(each.tp * each.fn / each.support**3 for each in present) / len(present) ** 2
        margin = ratios.Z_95 * math.sqrt(variance) if self.samples >= MANY_ROWS else 0
        if self.balanced_accuracy - margin > chance + 1e-12:
            return []
        return [
            f"Balanced accuracy is no better than chance ({chance:.2%}). Usual causes: a wrong --scale or "
            "--activation, the wrong label column or class order, transposed or inverted images, or a model "
            "that was trained on other data."
        ]

    def _task_entries(self) -> dict[str, Any]:
        entries = self._attributes("balanced_accuracy", "mcc", "ece", "calibration")
        entries["confusions"] = [
            {"label": self.classes[true].name, "prediction": self.classes[predicted].name, "count": count}
            for true, predicted, count in self.confusions
        ]
        if self.binary:
            entries["binary"] = plain(self.binary)
        if self.top_k:
            entries[f"top{self.top_k}_accuracy"] = self.top_k_accuracy
        return entries
