"""What every task offers to the binding and to the pass."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array, Rows
from mlp_eval.errors import UsageError
from mlp_eval.files import limits
from mlp_eval.metrics.samples import Mistakes, Samples
from mlp_eval.tasks.classes import Classes, names_of
from mlp_eval.tasks.result import LISTED, Exhibits, Mistake, Result, Setup

GALLERY = 36  # mistakes on the HTML page


class Extras(NamedTuple):
    """What a result holds only on request, since it costs time or memory."""

    top_k: int | None = None
    curves: bool = False
    exhibits: bool = False


class BalancedLosses(NamedTuple):
    """For each row, weighted so that every class counts equally in the mean."""

    log_loss: Array
    errors: Array


class Scores(ABC):
    """A model's answers for a block of rows."""

    predicted: Array
    log_confidence: Array

    @abstractmethod
    def log_probability(self, targets: Array) -> Array: ...

    @abstractmethod
    def log_probabilities(self) -> Array:
        """(rows, classes)"""

    @abstractmethod
    def is_right(self, targets: Array) -> Array: ...


class Task(ABC):
    @property
    @abstractmethod
    def label_widths(self) -> tuple[int, ...]:
        """How many columns of a table its labels may fill, the more usual first."""

    @abstractmethod
    def targets(self, labels: Array, rows: Rows) -> Array:
        """Labels in any of their forms, in the one form that scores and tallies take."""

    @abstractmethod
    def scores(self, logits: Array) -> Scores: ...

    @abstractmethod
    def balanced_losses(self, logits: Array, targets: Array) -> list[BalancedLosses]:
        """Once as the logits stand, and once with the classes' shares of the rows taken out of them.

        One of the two suits a model that was trained with class weights, and the other one without.
        """

    @abstractmethod
    def tally(self, setup: Setup, extras: Extras) -> "Tally": ...


class Classification(Task):
    def __init__(self, classes: Classes, output: str, threshold: float) -> None:
        self.classes, self.output, self.threshold = classes, output, threshold


class Tally(ABC):
    """All that is gathered about one model during a pass. It adds up, so block sizes do not matter."""

    def __init__(self, setup: Setup, names: list[str], extras: Extras) -> None:
        self.setup, self.names, self.extras = setup, names, extras
        self.samples = self.correct = 0
        self._mistakes = Mistakes(GALLERY if extras.exhibits else LISTED)
        self._scores: list[tuple[Array, Array]] = []
        self._expect_room_for_curves(setup.rows or 0)

    def add(self, rows: Rows, features: Array, scores: Scores, targets: Array) -> Array:
        """Returns which rows are right."""
        right = scores.is_right(targets)
        self.samples += len(right)
        self.correct += int(np.count_nonzero(right))
        numbers = np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows
        block = Samples(numbers, targets, scores.predicted, scores.log_confidence, features)
        self._mistakes.add(block, right)
        with np.errstate(over="ignore"):
            self._count(block, scores, right)
        if self.extras.curves:
            self._expect_room_for_curves(self.samples)
            self._scores.append((scores.log_probabilities().T.copy(), targets))
        return right

    def result(self, seconds: float) -> Result:
        result = self._figures(seconds)
        if kept := self._mistakes.kept:
            rows = kept.rows.tolist()
            answers = names_of(kept.labels, self.names), names_of(kept.predicted, self.names)
            confidences = np.exp(kept.log_confidence).tolist()
            result.mistakes = list(map(Mistake, rows, map(self.setup.row_name, rows), *answers, confidences))
        if self.extras.curves:
            from mlp_eval.metrics.curves import curve

            targets = np.concatenate([targets for _, targets in self._scores])
            result.curves = [
                curve(
                    np.concatenate([scores[at] for scores, _ in self._scores]), self._has_class(targets, at)
                )
                for at in range(len(self.names))
            ]
        if self.extras.exhibits:
            result.exhibits = Exhibits(kept, self._cell_samples())
        return result

    def _expect_room_for_curves(self, rows: int) -> None:
        if self.extras.curves and rows * len(self.names) > limits.CURVE_SCORES:
            raise UsageError(
                f"Curves for {len(self.names):,} classes are past the limit of {limits.CURVE_SCORES:,} "
                f"scores. Use --limit {limits.CURVE_SCORES // len(self.names)}, or no --curves or --report."
            )

    @abstractmethod
    def _count(self, block: Samples, scores: Scores, right: Array) -> None: ...

    @abstractmethod
    def _figures(self, seconds: float) -> Result: ...

    @abstractmethod
    def _has_class(self, targets: Array, index: int) -> Array: ...

    def _cell_samples(self) -> Samples | None:
        return None
