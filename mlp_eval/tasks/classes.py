"""Turns labels in any of their forms into class numbers."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mlp_eval.arrays import Array, Rows
from mlp_eval.errors import FileError, UsageError, listing

MOSTLY_CLASSES = 0.8


def _number(label: Any) -> float | None:
    try:
        number = float(label)
    except (ValueError, TypeError):
        return None
    return number if math.isfinite(number) else None


def _composed(name: str) -> str:
    """macOS keeps an accent in a folder's name as a character of its own."""
    if name.isascii():
        return name.strip()
    from unicodedata import normalize

    return normalize("NFC", name.strip())


def names_of(classes: Array, names: list[str]) -> list[Any]:
    """For each row its class's name, or the list of its classes' names."""
    if classes.ndim == 1:
        return [names[index] for index in classes.tolist()]
    return [[name for name, is_on in zip(names, row, strict=True) if is_on] for row in classes.tolist()]


class Classes:
    """A model's classes. `stored` are the labels that it was trained on; `names` are for people."""

    def __init__(
        self,
        count: int,
        stored: Sequence[str] | None = None,
        names: Sequence[str] | None = None,
        offset: int = 0,
    ) -> None:
        self.names = list(names or stored or map(str, range(count)))
        self.is_named = any(_number(name) is None for name in (*(names or ()), *(stored or ())))
        numbered = {_number(name) for name in names or ()}
        # Names that are the labels themselves, in any order, leave nothing for the offset to do.
        self.offset = offset = 0 if not stored and numbered == set(range(offset, offset + count)) else offset
        self._by_text = {
            _composed(name): index for source in (names, stored) for index, name in enumerate(source or ())
        }
        self._by_folded_text = {name.casefold(): index for name, index in self._by_text.items()}
        if len(self._by_folded_text) < len(self._by_text):
            self._by_folded_text = {}
        self._by_value = self._values(
            count, stored, None if offset and numbered != set(range(count)) else names
        )
        numbers = [number for number in map(_number, stored or names or ()) if number is not None]
        self.differ_only_as_text = len(set(numbers)) < len(numbers)  # such as 1.1 and 1.10
        self._is_positional = self._by_value == {index: index for index in range(count)}

    @staticmethod
    def _values(count: int, stored: Sequence[str] | None, names: Sequence[str] | None) -> dict[float, int]:
        """A number is a class's name if some class is so named, and otherwise a class's position."""
        stored_values, named_values = (
            {value: index for index, name in enumerate(source or ()) if (value := _number(name)) is not None}
            for source in (stored, names)
        )
        values = stored_values or named_values
        if stored_values or any(value in range(count) and value != index for value, index in values.items()):
            return values
        return {index: index for index in range(count)} | values

    def index(self, label: Any) -> int:
        """-1 if it is no class."""
        if isinstance(label, (str, bytes)):
            label = _composed(label.decode(errors="replace") if isinstance(label, bytes) else label)
            if not self.offset or _number(label) is None:
                found = self._by_text.get(label, self._by_folded_text.get(label.casefold()))
                if found is not None:
                    return found
            if len(self.names) == 2:
                label = {"false": 0, "true": 1}.get(label.casefold(), label)
        number = _number(label)
        return -1 if number is None else self._by_value.get(number - self.offset, -1)

    def could_label(self, tally: Mapping[float | str, int]) -> bool:
        """Labels in another coding count too: they must end in an error, not in another column's use."""
        count, rows = len(self.names), sum(tally.values())
        # A few stray values must not rule out the true column in favour of some flag.
        commonest = sorted(tally, key=tally.__getitem__, reverse=True)[: 2 * count]
        if sum(tally[value] for value in commonest if self.index(value) >= 0) >= MOSTLY_CLASSES * rows:
            return True
        is_coding = all(isinstance(value, str) or value.is_integer() for value in tally)
        is_recoded = is_coding and 1 < len(tally) <= min(count, rows / 4)
        return is_recoded or set(tally) <= set(range(1, count + 1))

    def has_all(self, labels: Iterable[Any]) -> bool:
        return all(self.index(label) >= 0 for label in labels)

    def from_column(self, labels: Array, rows: Rows) -> Array:
        """A class number for each label."""
        if labels.dtype.kind in "biuf" and self._is_positional:
            with np.errstate(invalid="ignore"):
                indices = labels.astype(np.intp)
            whole = indices == labels
            indices -= self.offset
            valid = whole & (indices >= 0) & (indices < len(self.names))
        else:
            values = labels.tolist()
            lookup = {value: self.index(value) for value in set(values)}
            indices = np.fromiter(map(lookup.__getitem__, values), np.intp, len(values))
            valid = indices >= 0
        if not valid.all():
            row = int(valid.argmin())
            raise self._fault(labels[row : row + 1].tolist()[0], rows[row], labels)
        return indices

    def _fault(self, label: Any, row: int, labels: Array) -> Exception:
        count, number = len(self.names), _number(label)
        start = f"row {row} has the label {label if number is None else format(number, '.10g')!r}"
        if number is None and not self.is_named and isinstance(label, (str, bytes)):
            return UsageError(
                f"In the data, {start}, but the model's classes are numbers. "
                f"Give the {count} names in order with --class-names."
            )
        if number is not None and self.offset and not self._is_positional:
            return UsageError(f"The model's own classes are {listing(self.names)}. Leave out --label-offset.")
        if number is None or not self._is_positional:
            return FileError(f"{start}, which is none of the model's {count} classes: {listing(self.names)}.")
        if not number.is_integer():
            return FileError(f"{start}, which is not a whole number. The model has {count} classes.")
        message = f"{start}, but the model's {count} classes are {self.offset} to {self.offset + count - 1}."
        seen = {_number(each) for each in labels.tolist()}
        if count == 2 and seen <= {-1, 1}:
            return FileError(f"{message} For labels -1 and 1, use --class-names=-1,1.")
        if number == count and not self.offset:
            return FileError(f"{message} If the labels run from 1 to {count}, use --label-offset 1.")
        return FileError(f"{message} If the labels start elsewhere, give the first with --label-offset.")

    def from_hot(self, labels: Array, rows: Rows) -> Array:
        """A (rows, classes) truth table from columns of 0 and 1."""
        if self.offset:
            raise UsageError(
                "The labels are one-hot, so they have no first number. Leave out --label-offset."
            )
        if labels.shape[1] != len(self.names):
            raise FileError(
                f"its labels have {labels.shape[1]} columns, but the model has {len(self.names)} classes."
            )
        hot: Array = labels == 1
        valid = (hot | (labels == 0)).all(axis=1)
        if not valid.all():
            raise FileError(f"the labels of row {rows[valid.argmin()]} are not all 0 or 1.")
        return hot
