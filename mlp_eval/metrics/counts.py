"""Counts that add up across batches."""

import numpy as np

from mlp_eval.activations import Array
from mlp_eval.metrics.scores import AnyScores, Scores

CALIBRATION_BINS = 15


class Counts:
    def __init__(self, classes: int, multilabel: bool, top_k: int | None = None) -> None:
        self.samples = 0
        self.correct = 0
        self.top_k = top_k
        self.in_top_k = 0
        # Rows are true, columns predicted. Multi-label work has a 2x2 matrix and a loss for each output.
        self.confusion = np.zeros((classes, 2, 2) if multilabel else (classes, classes), np.int64)
        self.loss = np.zeros(classes if multilabel else 1)
        self.bins = np.zeros((3, CALIBRATION_BINS))  # rows, right rows, and summed confidence

    def add(self, scores: AnyScores, labels: Array, right: Array) -> None:
        self.samples += len(labels)
        self.correct += int(np.count_nonzero(right))
        with np.errstate(over="ignore"):
            self.loss -= scores.log_probability(labels).sum(axis=0)
        if isinstance(scores, Scores):
            cells = labels * len(self.confusion) + scores.predicted
            self._add_calibration(np.exp(scores.log_confidence), right)
            if self.top_k:
                self.in_top_k += int(np.count_nonzero(scores.is_in_top(self.top_k, labels)))
        else:
            cells = 4 * np.arange(len(self.confusion)) + 2 * labels + scores.predicted
        # Unlike bincount, this does not touch a million cells a block when there are 1,000 classes.
        np.add.at(self.confusion.ravel(), cells.ravel(), 1)

    def _add_calibration(self, confidence: Array, right: Array) -> None:
        bins = np.minimum((confidence * CALIBRATION_BINS).astype(np.intp), CALIBRATION_BINS - 1)
        for total, weights in zip(self.bins, (None, right, confidence), strict=True):
            total += np.bincount(bins, weights, CALIBRATION_BINS)

    def one_against_rest(self) -> tuple[Array, Array, Array, Array]:
        """True positives, false positives, false negatives and true negatives, for each class."""
        if self.confusion.ndim == 3:
            tn, fp, fn, tp = self.confusion.reshape(-1, 4).T
            return tp, fp, fn, tn
        tp = self.confusion.diagonal()
        fp, fn = self.confusion.sum(axis=0) - tp, self.confusion.sum(axis=1) - tp
        return tp, fp, fn, self.samples - tp - fp - fn
