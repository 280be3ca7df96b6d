"""Amounts for people to read, at any magnitude."""

import math

from mlp_eval.report.outline import UNDEFINED, number

DIGITS = 5
MOST_DIGITS = 16
ERROR_DIGITS = 3
PLAIN_EXPONENTS = range(-4, 12)


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def amount(value: float | None, digits: int = DIGITS) -> str:
    """With so many significant digits, or all those before the point where that is still easy to read."""
    if not value:
        return UNDEFINED if value is None else "0"
    if _exponent(value) in PLAIN_EXPONENTS:
        return f"{value:.{max(0, digits - 1 - _exponent(value))}f}"
    return f"{value:.{digits - 1}e}"


def signed(value: float | None) -> str:
    return f"+{amount(value)}" if value and value > 0 else amount(value)


def resolved(value: float | None, error: float | None) -> str:
    """With enough digits for an error of that size to show in them."""
    needed = _exponent(value) - _exponent(error) + ERROR_DIGITS if value and error else 0
    return amount(value, min(MOST_DIGITS, max(DIGITS, needed)))


def row_count(count: int) -> str:
    return f"{count} row{'s' * (count != 1)}"


def r_squared(value: float | None) -> str:
    # Only a perfect score may read as 1.
    return number(value if value in (None, 1) else min(value or 0, 0.9999))
