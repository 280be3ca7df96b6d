"""Tests of two models on the same rows. For accuracy, only rows that just one gets right are evidence."""

import math

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.metrics.ratios import Z_95, Interval


def mcnemar(only_a: int, only_b: int) -> float:
    """The exact two-sided p-value: twice the lower tail of a fair binomial."""
    total, fewer = only_a + only_b, min(only_a, only_b)
    if total - 2 * fewer <= 1:
        return 1.0
    log_last = math.lgamma(total + 1) - math.lgamma(fewer + 1) - math.lgamma(total - fewer + 1)
    # The terms are summed relative to the largest, so that none overflows.
    tail, term = 0.0, 1.0
    for count in range(fewer, -1, -1):
        tail += term
        term *= count / (total - count + 1)
        if term < 1e-18:
            break
    return min(1.0, math.exp(log_last + math.log(2 * tail) - total * math.log(2)))


def difference_interval(only_a: int, only_b: int, samples: int) -> Interval:
    """For B's accuracy minus A's, after Agresti and Min: Wald's, with half a row added to each cell."""
    rows = samples + 2
    centre = (only_b - only_a) / rows
    reach = Z_95 * math.sqrt(only_a + only_b + 1 - rows * centre**2) / rows
    return max(-1.0, centre - reach), min(1.0, centre + reach)


def z_score(differences: Array) -> float:
    """How many standard errors the mean of paired differences lies above zero."""
    with np.errstate(all="ignore"):
        error = differences.std() / math.sqrt(max(1, len(differences) - 1))
        return float(differences.mean() / error) if error > 0 else 0.0
