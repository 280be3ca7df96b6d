"""A scaling that is stated for a model, such as `--scale unit`. Binding makes it the graph's first step."""

import math
from typing import NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import Question, UsageError

FITTED = ("standard", "minmax")
L2, L2_COLUMNS = UNIT_LENGTHS = ("l2", "l2-columns")
CHOICES = (
    "none, unit (x/255), symmetric (x/127.5-1), MEAN,STD, LOW..HIGH (for pixels), /N, l2, l2-columns, "
    "standard or minmax"
)

FIT_ON = Question(
    "fit-on",
    "the training data, whose column statistics the scaling uses",
    "a file or a dataset; or split one table with --test-size and --seed",
)


class Scaling(NamedTuple):
    """`(x - shift) / divisor`, with one value for all columns or one for each."""

    name: str
    shift: Array
    divisor: Array
    pixel_range: int | None = None  # the top of the range in which it takes pixels, if it gets any: 255 or 1
    columns: tuple[str, ...] | None = None  # the header of the table that it was fitted on
    unit_length: str | None = None  # first, each row (l2) or each column of the image is brought to length 1

    @property
    def by_column(self) -> bool:
        return self.shift.size > 1 or self.divisor.size > 1 or self.name in FITTED

    @property
    def reach(self) -> float:
        """About the size of the largest values that it was made for."""
        return float(np.max(np.abs(self.shift) + np.abs(self.divisor)))

    @property
    def is_plain_division(self) -> bool:
        """As x / 100 is, which suits any kind of data."""
        return self.name.startswith("/") and not self.resembles(UNIT)

    @property
    def is_for_pixels(self) -> bool:
        """Whether it makes sense for pixels alone, as x / 255 does."""
        is_for_eight_bits = self.pixel_range == 255 and not self.by_column and not self.is_plain_division
        return is_for_eight_bits or self.unit_length == L2_COLUMNS

    def then(self, other: "Scaling") -> "Scaling":
        """This scaling followed by another, as one."""
        return self._replace(
            name=f"{self.name}, then {other.name}",
            shift=self.shift + other.shift * self.divisor,
            divisor=self.divisor * other.divisor,
        )

    def resembles(self, other: "Scaling") -> bool:
        pairs = (self.shift, other.shift), (self.divisor, other.divisor)
        return self.unit_length == other.unit_length and all(
            (np.abs(ours - theirs) <= 1e-8 + 1e-5 * np.abs(theirs)).all() for ours, theirs in pairs
        )

    def for_pixels_up_to(self, top: int | None) -> "Scaling":
        """The scaling that gives the same inputs from pixels stored as 0..top."""
        if top is None or self.pixel_range in (None, top):
            return self
        ratio = top / (self.pixel_range or top)
        return self._replace(shift=self.shift * ratio, divisor=self.divisor * ratio, pixel_range=top)


def uniform(name: str, shift: float, divisor: float, pixel_range: int | None = 255) -> Scaling:
    return Scaling(name, np.array([shift], float), np.array([divisor], float), pixel_range)


NONE = uniform("none", 0, 1, None)
UNIT = uniform("unit", 0, 255)
SYMMETRIC = uniform("symmetric", 127.5, 127.5)


def parse_scale(text: str) -> Scaling:
    """Reads every form of `--scale` that needs no training data."""
    text = text.strip().lower().replace(" ", "")
    for named in (NONE, UNIT, SYMMETRIC):
        if text == named.name:
            return named
    if text in UNIT_LENGTHS:  # which are the same from pixels in any range
        return NONE._replace(name=text, unit_length=text)
    try:
        if text.startswith("/"):
            shift, divisor = 0.0, float(text[1:])
        elif ".." in text and "..." not in text:  # 0...1 could end at 1 or at .1
            shift, divisor = _onto_range(*text.split("..", 1))
        else:
            shift, divisor = (255 * float(part) for part in text.split(","))
    except ValueError:
        raise UsageError(f"--scale {text} is not understood. Choose from {CHOICES}.") from None
    if not (math.isfinite(shift) and 0 < divisor < math.inf):
        raise UsageError(f"--scale {text}: the numbers must be finite, and the divisor above 0.")
    return uniform(text, shift, divisor)


def _onto_range(low_text: str, high_text: str) -> tuple[float, float]:
    """The shift and the divisor that take 0..255 to this range."""
    low, high = float(low_text), float(high_text)
    if not 0 < high - low < math.inf:
        raise UsageError(f"--scale {low_text}..{high_text}: the numbers must be finite, and the lower first.")
    divisor = 255 / (high - low)
    return (0 - low) * divisor, divisor


def target_question(hint: str, files: tuple[str, ...] = ()) -> Question:
    about = "what was done to the target in training"
    values = "the file of its scaler; or none, log, log1p, standard or minmax"
    return Question("preprocess-target", about, values, hint, files=files)


def scale_question(hint: str = "") -> Question:
    return Question(
        "scale",
        "how the inputs were scaled in training",
        f"{CHOICES}; or a saved scaler as --preprocess",
        hint,
    )
