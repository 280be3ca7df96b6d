"""Exact ROC and precision-recall curves, for one class against the rest."""

from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array


class Curve(NamedTuple):
    roc_auc: float | None
    average_precision: float | None
    roc: Array  # points of (false positive rate, true positive rate)
    precision_recall: (
        Array  # points of (recall, precision); each precision holds back to the recall before it
    )


def curve(scores: Array, is_positive: Array) -> Curve:
    """The curves turn only at a positive row's score, so only those thresholds are visited."""
    negatives = np.sort(scores[~is_positive])
    thresholds, ties = (values[::-1] for values in np.unique(scores[is_positive], return_counts=True))
    nothing = np.empty((0, 2))
    if not len(thresholds):
        return Curve(None, None, nothing, nothing)
    tp = np.cumsum(ties)
    fp, fp_above = (
        len(negatives) - np.searchsorted(negatives, thresholds, side) for side in ("left", "right")
    )
    recall, precision = tp / tp[-1], tp / (tp + fp)
    average_precision = float((ties * precision).sum() / tp[-1])
    precision_recall = _corners(np.column_stack([recall, precision]))
    if not len(negatives):
        return Curve(None, average_precision, nothing, precision_recall)
    area = 1 - float((ties * (fp + fp_above)).sum() / (2 * tp[-1] * len(negatives)))
    steps = np.column_stack([fp_above, tp - ties, fp, tp]).reshape(-1, 2) / (len(negatives), tp[-1])
    roc = np.vstack([(0, 0), steps, (1, 1)])
    roc = roc[np.append(True, (roc[1:] != roc[:-1]).any(axis=1))]
    return Curve(area, average_precision, _corners(roc), precision_recall)


def _corners(points: Array) -> Array:
    """Without the points inside a level or upright stretch."""
    keep = np.ones(len(points), bool)
    keep[1:-1] = ~((points[:-2] == points[1:-1]) & (points[1:-1] == points[2:])).any(axis=1)
    return points[keep]
