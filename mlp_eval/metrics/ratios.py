"""Figures derived from counts. One that is undefined is None."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array

Z_95 = 1.959963984540054
Interval = tuple[float, float]


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole and math.isfinite(part) else None


def wilson_interval(part: int, whole: int) -> Interval | None:
    if not whole:
        return None
    centre = part + Z_95**2 / 2
    reach = Z_95 * math.sqrt(part * (whole - part) / whole + Z_95**2 / 4)
    low, high = ((centre + sign * reach) / (whole + Z_95**2) for sign in (-1, 1))
    return low if part else 0.0, high if part < whole else 1.0


class ClassFigures(NamedTuple):
    """One class, or one output, against the rest."""

    name: str
    precision: float | None
    recall: float | None
    f1: float | None
    support: int
    precision_interval: Interval | None
    recall_interval: Interval | None
    specificity: float | None
    tp: int
    fp: int
    fn: int
    tn: int


def class_figures(name: str, tp: int, fp: int, fn: int, tn: int) -> ClassFigures:
    ratios = ratio(tp, tp + fp), ratio(tp, tp + fn), ratio(2 * tp, 2 * tp + fp + fn)
    intervals = wilson_interval(tp, tp + fp), wilson_interval(tp, tp + fn)
    return ClassFigures(name, *ratios, tp + fn, *intervals, ratio(tn, tn + fp), tp, fp, fn, tn)


def average(classes: Sequence[ClassFigures], weights: Sequence[int]) -> dict[str, float | None]:
    """As in scikit-learn, an undefined figure counts as 0."""
    return {
        key: ratio(
            sum((getattr(each, key) or 0) * weight for each, weight in zip(classes, weights, strict=True)),
            sum(weights),
        )
        for key in ("precision", "recall", "f1")
    }


def mean_of_defined(values: Sequence[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return ratio(sum(defined), len(defined))


def matthews(classes: Sequence[ClassFigures]) -> float | None:
    true, predicted = [each.support for each in classes], [each.tp + each.fp for each in classes]
    total = sum(true)

    def spread(first: list[int], second: list[int]) -> int:
        return total * total - sum(a * b for a, b in zip(first, second, strict=True))

    covariance = spread(true, predicted) - total * sum(each.fn for each in classes)
    return ratio(covariance, math.sqrt(spread(true, true) * spread(predicted, predicted)))


class Bin(NamedTuple):
    """The rows whose confidence lies in [low, high)."""

    low: float
    high: float
    samples: int
    accuracy: float | None
    confidence: float | None


def calibration(bins: Array) -> tuple[float, list[Bin]]:
    """The expected calibration error, and the bins of the reliability diagram."""
    rows, right, confidence = bins
    count = len(rows)
    return float(np.abs(right - confidence).sum() / rows.sum()), [
        Bin(at / count, (at + 1) / count, int(size), ratio(hits, size), ratio(summed, size))
        for at, (size, hits, summed) in enumerate(bins.T.tolist())
    ]


def commonest_confusions(confusion: Array, most: int) -> list[tuple[int, int, int]]:
    """(true, predicted, count)"""
    true, predicted = np.nonzero(confusion)
    true, predicted = true[true != predicted], predicted[true != predicted]
    counts = confusion[true, predicted]
    order = np.argsort(-counts, kind="stable")[:most]
    return [(int(true[at]), int(predicted[at]), int(counts[at])) for at in order]
