"""A source with a cell for each row and column, and what its header and cells show of each column."""

import re
from abc import abstractmethod
from collections import Counter
from functools import cached_property

from mlp_eval.data.source import Source
from mlp_eval.errors import FileError

Cell = float | str

FIRST_ROWS = 60  # that `first_cells` gives
ID_NAMES = (
    r"(?i:index|idx|uuid|#|(row|image)[ _]?(id|num\w*)?|((s[lr]?|serial)\.?[ _]?)?no\.?)"
    r"|.*([\W_](?i:id)|[a-z](Id|ID))"  # customer_id and PassengerId, but not paid
)
MOSTLY_DISTINCT = 0.9  # an id may repeat now and then; a code such as store_id repeats all the time
EXACT_WHOLES = 2**53  # above this, a float stands for several whole numbers
FEW_VALUES = 5  # so few may be in order by chance


def plain_name(name: str) -> str:
    """A column's name without letter case and punctuation, so that `Blood Pressure` is `blood_pressure`."""
    from unicodedata import normalize

    return re.sub(r"[\W_]+", "", normalize("NFKC", name)).casefold() or name.strip()


class Table(Source):
    header: list[str] | None
    width: int
    is_numeric: list[bool]

    @abstractmethod
    def tally(self, at: int) -> Counter[Cell]:
        """How often each value is in the column, on rows from all over the table. Gaps are left out."""

    @abstractmethod
    def first_cells(self, at: int) -> list[str]:
        """The column's first few cells, as text."""

    def take_first_row_as_header(self) -> None:
        """For a text file, in which a header over a column of text looks like any other row."""

    def title(self, at: int) -> str:
        return self.header[at] if self.header and self.header[at] else str(at)

    @cached_property
    def _positions(self) -> list[dict[str, list[int]]]:
        forms: list[dict[str, list[int]]] = [{}, {}, {}]
        for at, title in enumerate(self.header or ()):
            for positions, form in zip(forms, _forms(title), strict=True):
                positions.setdefault(form, []).append(at)
        return forms

    def find(self, name: str) -> int | None:
        """The column of that name: exactly, else in any letter case, else with any punctuation."""
        for positions, form in zip(self._positions, _forms(name), strict=True):
            if len(found := positions.get(form, [])) > 1:
                raise FileError(f"it has {len(found)} columns named {name}.")
            if found:
                return found[0]
        return None

    def locate(self, text: str) -> list[int] | None:
        """The columns that an option names: by name, position, `first` or `last`, or in a comma list."""
        names = [text] if self.find(text) is not None else text.split(",")
        found = [at for name in names if (at := self._locate_one(name.strip())) is not None]
        return found if len(found) == len(names) else None

    def _locate_one(self, name: str) -> int | None:
        is_position = re.fullmatch(r"-?\d{1,9}", name)
        if not (is_position and name not in (self.header or ())) and (at := self.find(name)) is not None:
            return at
        end = self.width - self.is_filler(self.width - 1)
        position = int(name) if is_position else {"first": int(self.is_filler(0)), "last": -1}.get(name)
        return position % end if position is not None and -end <= position < end else None

    def is_filler(self, at: int) -> bool:
        """An empty column, as a separator at the end of each line makes, or the index that pandas saves."""
        name = self.header[at] if self.header else None
        if not name and not any(self.first_cells(at)):
            return not self.tally(at)
        if name is None or at > 0:
            return (name or "").startswith("Unnamed: 0")  # the index of an earlier save
        return not name or name.startswith("Unnamed: 0") or (self.counts_rows(at) and self.is_id(at))

    def is_id(self, at: int) -> bool:
        """Whether the column tells rows apart, by its name. Without names, only a first one that counts."""
        if not self.header:
            return at == 0 and self.counts_rows(at)
        name = self.header[at]
        if name.casefold() == "id" or (at == 0 and not name):
            return True
        return bool(re.fullmatch(ID_NAMES, name)) and self.is_mostly_distinct(at)

    def is_mostly_distinct(self, at: int) -> bool:
        tally = self.tally(at)
        is_whole = all(isinstance(value, str) or value.is_integer() for value in tally)
        # Long serial numbers that differ may be equal as floats.
        distinct = sum(
            1 if isinstance(value, str) or abs(value) < EXACT_WHOLES else count
            for value, count in tally.items()
        )
        return is_whole and distinct >= MOSTLY_DISTINCT * tally.total()

    def rises(self, at: int) -> bool:
        """Whether the first cells are whole or decimal numbers in rising order, as times and serials are."""
        cells = self.first_cells(at)
        numbers = [float(cell) for cell in cells if re.fullmatch(r"-?\d+(\.\d+)?", cell)]
        return len(numbers) == len(cells) and len(set(numbers)) > FEW_VALUES and numbers == sorted(numbers)

    def counts_rows(self, at: int) -> bool:
        cells = self.first_cells(at)
        counting = [str(row) for row in range(len(cells) + 1)]
        return len(cells) > 2 and cells in (counting[:-1], counting[1:])


def _forms(name: str) -> tuple[str, str, str]:
    return name.strip(), name.strip().casefold(), plain_name(name)
