"""Student's t-test of a mean against zero."""

import math
from functools import lru_cache

from mlp_eval.metrics.ratios import Z_95, Interval

WIDEST_95 = 12.8  # just above the t of a 95% interval with one degree of freedom
MOST_TERMS = 10_000


def t_test(mean: float, spread: float, count: int) -> tuple[Interval | None, float | None]:
    """The 95% interval of the mean, and the two-sided p-value. `spread` is that of the values themselves."""
    if count < 2:
        return None, None
    error = spread / math.sqrt(count - 1)
    if not error:
        return (mean, mean), 0.0 if mean else 1.0
    reach = error * _critical_value(count - 1)
    return (mean - reach, mean + reach), two_tails(mean / error, count - 1)


def two_tails(t: float, freedom: int) -> float:
    """The chance of a statistic at least as far from zero, which is an incomplete beta function."""
    odds, half = t * t / freedom, freedom / 2
    if odds in (0, math.inf):
        return float(not odds)
    log_beta = math.lgamma(half) + math.lgamma(0.5) - math.lgamma(half + 0.5)
    front = math.exp(0.5 * math.log(odds) - (half + 0.5) * math.log1p(odds) - log_beta)
    # The fraction converges on one side of this point, and symmetry gives the other.
    if odds > 1.5 / (half + 1):
        return front * _beta_fraction(half, 0.5, 1 / (1 + odds)) / half
    return 1 - front * _beta_fraction(0.5, half, odds / (1 + odds)) / 0.5


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method."""
    value, numerator, denominator = 1.0, math.inf, 1.0
    for at in range(1, MOST_TERMS):
        m = at // 2
        term = x * (-(a + m) * (a + b + m) if at % 2 else m * (b - m)) / ((a + at - 1) * (a + at))
        numerator, denominator = 1 + term / numerator, 1 / (1 + term * denominator)
        value *= numerator * denominator
        if at % 2 and abs(numerator * denominator - 1) < 1e-15:
            break
    return value


@lru_cache(maxsize=1)
def _critical_value(freedom: int) -> float:
    low, high = Z_95, WIDEST_95
    while high - low > 1e-13:
        middle = (low + high) / 2
        low, high = (middle, high) if two_tails(middle, freedom) > 0.05 else (low, middle)
    return low
