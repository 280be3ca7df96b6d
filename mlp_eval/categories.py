"""Gaps, and how a column of text becomes the numbers that a graph can take."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from unicodedata import normalize

from mlp_eval.errors import listing

# What pandas.read_csv takes for a missing value.
GAP_SPELLINGS = frozenset(
    (
        *("", "NA", "N/A", "n/a", "<NA>", "#NA", "#N/A", "#N/A N/A", "NULL", "null", "None"),
        *("NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
    )
)
UNSEEN = -1.0
TRUTH_VALUES = {"true": "1", "false": "0"}


class Categories:
    """The texts that a model knows for one input. Each is coded as its place among them.

    Any other text is an error if they are closed, and is coded as UNSEEN if not. A gap is coded as NaN.
    """

    def __init__(self, names: Sequence[str], is_closed: bool) -> None:
        self.names, self.is_closed = tuple(names), is_closed

    def code(self, text: str) -> float:
        """Raises ValueError, with a message that goes after the cell's row and column."""
        exact, tidy, folded = self._codes
        if text in exact:
            return exact[text]
        if (code := tidy.get(_tidy(text))) is not None:
            return code
        if text.strip() in GAP_SPELLINGS:
            return exact.get("nan", math.nan)  # which is what astype(str) makes of a gap
        similar = folded.get(_folded(text))
        if similar is not None and self.is_closed:
            return similar
        if similar is not None:
            raise ValueError(
                f"{text[:40]!r} may be the model's category {self.names[similar]!r} in another letter case, "
                "or one that it has not seen. Write it as in training."
            )
        if self.is_closed:
            raise ValueError(f"{text[:40]!r} is none of the model's categories: {listing(self.names)}.")
        return UNSEEN

    def has(self, text: str) -> bool:
        """Whether it is one of the names, in any letter case."""
        exact, _, folded = self._codes
        return text in exact or _folded(text) in folded

    @cached_property
    def _codes(self) -> tuple[dict[str, int], ...]:
        """By each name as it stands, when tidied, and in any letter case. A looser form must be unique."""
        return tuple(_places(list(map(form, self.names))) for form in (str, _tidy, _folded))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Categories) and (self.names, self.is_closed) == (
            other.names,
            other.is_closed,
        )

    def __hash__(self) -> int:
        return hash((self.names[:1], len(self.names), self.is_closed))


def _tidy(text: str) -> str:
    """Without the differences that saving a table makes: spaces, the form of an accent, 1.0 or TRUE for 1."""
    text = text.strip()
    if text.endswith(".0"):
        with suppress(ValueError):
            return str(int(text[:-2]))
    return TRUTH_VALUES.get(text.lower()) or normalize("NFC", text)


def _folded(text: str) -> str:
    """Also without letter case, and with full-width letters as plain ones."""
    return normalize("NFKC", _tidy(text)).casefold()


def _places(names: Sequence[str]) -> dict[str, int]:
    counts = Counter(names)
    return {name: at for at, name in enumerate(names) if counts[name] == 1}
