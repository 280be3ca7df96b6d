"""From logits to predictions and probabilities. Everything is taken in logs, and nothing is clipped."""

import math

import numpy as np

from mlp_eval.activations import Array


def log_sigmoid(logits: Array) -> Array:
    wide = logits.astype(float)
    values: Array = np.minimum(wide, 0) - np.log1p(np.exp(-np.abs(wide)))
    return values


def _logit(probability: float) -> float:
    if probability in (0, 1):
        return math.copysign(math.inf, probability - 0.5)
    return math.log(probability / (1 - probability))


class Scores:
    """A block of rows that each belong to one class. `threshold` applies where there are two."""

    def __init__(self, logits: Array, output: str, threshold: float = 0.5) -> None:
        rows, units = logits.shape
        # A single sigmoid is a softmax over (0, z). Several, divided by their sum, are one over their logs.
        self.ranking = np.column_stack([np.zeros(rows), logits]) if units == 1 else logits
        self._logits = log_sigmoid(logits) if output == "sigmoid" and units > 1 else self.ranking
        self._row_starts = np.arange(0, self._logits.size, self._logits.shape[1])
        self.predicted: Array = self.ranking.argmax(axis=1)
        self._top = self._at(self.predicted)
        with np.errstate(over="ignore"):
            shares = self._logits - self._top[:, None]
        np.exp(shares, out=shares)
        # Leaving out the top class's 1 keeps the digits of a confidence close to 1.
        shares.put(self._row_starts + self.predicted, 0)
        self._log_total = np.log1p(np.einsum("ij->i", shares), dtype=float)
        if threshold != 0.5:
            margin = np.subtract(self._logits[:, 1], self._logits[:, 0], dtype=float)
            self.predicted = (margin > _logit(threshold)).astype(np.intp)
        self.log_confidence = self.log_probability(self.predicted)

    def _at(self, classes: Array) -> Array:
        return self._logits.take(self._row_starts + classes)

    def log_probability(self, classes: Array) -> Array:
        values: Array = np.subtract(self._at(classes), self._top, dtype=float) - self._log_total
        return values

    def log_probabilities(self) -> Array:
        values: Array = np.subtract(self._logits, self._top[:, None], dtype=float) - self._log_total[:, None]
        return values

    def is_right(self, labels: Array) -> Array:
        right: Array = self.predicted == labels
        return right

    def is_in_top(self, k: int, labels: Array) -> Array:
        """Ties go to the earlier class, as they do in the prediction."""
        if k == 1:  # which a threshold moves too
            return self.is_right(labels)
        own = self.ranking.take(self._row_starts + labels)[:, None]
        is_earlier = np.arange(self.ranking.shape[1]) < labels[:, None]
        ahead: Array = ((self.ranking > own) | ((self.ranking == own) & is_earlier)).sum(axis=1)
        return ahead < k


class MultilabelScores:
    """A block of rows on which each sigmoid output answers by itself."""

    def __init__(self, logits: Array, threshold: float = 0.5) -> None:
        self._logits = logits.astype(float)
        self.predicted: Array = self._logits > _logit(threshold)
        self.log_confidence = self.log_probability(self.predicted).sum(axis=1)

    def log_probability(self, answers: Array) -> Array:
        return log_sigmoid(np.where(answers, self._logits, -self._logits))

    def log_probabilities(self) -> Array:
        return log_sigmoid(self._logits)

    def is_right(self, labels: Array) -> Array:
        right: Array = (self.predicted == labels).all(axis=1)
        return right


AnyScores = Scores | MultilabelScores
