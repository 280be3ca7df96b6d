"""Tells a table's titles, header and first row apart. What could be a row is never skipped in silence."""

import math
import re
from collections import Counter
from collections.abc import Iterable

from mlp_eval.data.tables.lines import Row
from mlp_eval.data.tables.numbers import MISSING, are_numbers, is_number
from mlp_eval.errors import FileError

LABEL_HEADERS = ("label", "target", "class")
UNLIKELY = 1e-3  # the chance, for a row of data, below which a row of new words is a header


class FirstRows:
    """A table's first rows. Their second half shows what a row of data looks like."""

    def __init__(self, rows: list[Row], named_columns: Iterable[str]) -> None:
        self.rows = [(line, [cell.strip() for cell in cells]) for line, cells in rows]
        body = [cells for _, cells in self.rows[len(rows) // 2 :]]
        self.width = Counter(map(len, body[:9])).most_common(1)[0][0]
        self.columns = list(zip(*(cells for cells in body if len(cells) == self.width), strict=True))
        self.is_all_gaps = [all(cell.lower() in MISSING for cell in cells) for cells in self.columns]
        self.is_numeric = [
            not is_all_gaps and are_numbers(cells)
            for cells, is_all_gaps in zip(self.columns, self.is_all_gaps, strict=True)
        ]
        self.is_blank = [not any(cells) for cells in self.columns]
        self.label_names = {
            *LABEL_HEADERS,
            *(name.casefold() for name in named_columns if not is_number(name)),
        }

    def header(self) -> tuple[list[str] | None, int]:
        """The header, and how many lines come before the data."""
        titles_end, is_title = 0, True
        for position, (line, cells) in enumerate(self.rows):
            if self._repeats_words(position):
                break
            if (self._is_header(line, cells) or self._has_new_words(position)) and not self._is_outranked(
                position
            ):
                return self._names(line, cells), line
            numbers, filled = sum(map(is_number, cells)), sum(map(bool, cells))
            if self._is_row(cells):
                break
            is_title &= not (self._is_broken_row(cells) or 2 * numbers > filled)
            titles_end = line if is_title else titles_end
        return None, titles_end

    def _under_numbers(self, cells: list[str]) -> list[str]:
        return [cell for cell, numeric in zip(cells, self.is_numeric, strict=False) if numeric]

    def _is_row(self, cells: list[str]) -> bool:
        """With numbers in their places, and perhaps a few gaps."""
        filled, needed = sum(map(bool, cells)), self.is_blank.count(False)
        if filled >= needed and sum(map(is_number, cells)) >= sum(self.is_numeric):
            return True
        fits = all(is_number(cell) or cell.lower() in MISSING for cell in self._under_numbers(cells))
        return fits and len(cells) == self.width and 2 * filled > needed

    def _words_and_columns(self, position: int) -> list[tuple[str, tuple[str, ...]]]:
        """Each word in a row, with the cells below it. A header that comes again is not among those."""
        cells = self.rows[position][1]
        below = [row for _, row in self.rows[position + 1 :] if len(row) == len(cells) and row != cells]
        if len(cells) != self.width or not below:
            return []
        pairs = zip(cells, zip(*below, strict=True), strict=True)
        return [
            (cell, column) for cell, column in pairs if cell.lower() not in MISSING and not is_number(cell)
        ]

    def _repeats_words(self, position: int) -> bool:
        """Categories come again further down, as names of columns do not."""
        words = self._words_and_columns(position)
        return 2 * sum(word in column for word, column in words) > len(words) > 1

    def _has_new_words(self, position: int) -> bool:
        """Over columns of text, a header shows only by words that none of their categories is."""
        cells, words = self.rows[position][1], self._words_and_columns(position)
        is_full = sum(map(bool, cells[1:])) >= self.is_blank[1:].count(False)
        if not is_full or any(map(is_number, cells)) or any(word in column for word, column in words):
            return False
        # The share of a column's values that come once estimates the chance of a new one (Good and Turing).
        chances = [(1 + list(Counter(column).values()).count(1)) / (1 + len(column)) for _, column in words]
        return math.prod(chances) < UNLIKELY

    def _is_broken_row(self, cells: list[str]) -> bool:
        """As wide as a row, with a number or a label in its place, or with only marks for missing values."""
        has_label = any(cell and cell in column for cell, column in zip(cells, self.columns, strict=False))
        is_missing = all(cell.lower() in MISSING for cell in self._under_numbers(cells))
        return len(cells) == self.width and (has_label or is_missing or any(map(is_number, cells)))

    def _names_a_label(self, cells: list[str]) -> bool:
        """A class called `target` in a column of text labels does not count."""
        candidates = self._under_numbers(cells) if any(map(is_number, cells)) else cells
        names = {cell for cell in candidates if cell.casefold() in self.label_names}
        return any(all(column.count(name) < 2 for column in self.columns) for name in names)

    def _is_header(self, line: int, cells: list[str]) -> bool:
        needed, filled = self.is_blank.count(False), sum(map(bool, cells))
        if filled < needed - 1 or len(cells) > self.width + 1:
            return False
        if self._names_a_label(cells):
            return True
        if filled < needed and cells[0] and not (len(cells) < self.width and self._has_row_names()):
            return False
        under_numbers = self._under_numbers(cells)
        has_label = any(
            cell in column
            for cell, column, numeric in zip(cells, self.columns, self.is_numeric, strict=False)
            if cell and not numeric
        )
        if any(map(is_number, under_numbers)):
            return not has_label and self._numbers_the_columns(line, under_numbers)
        if under_numbers == [cells[0]] == [""] and not has_label:  # pandas' index beside a column of text
            return self._has_row_names()
        return not all(cell.lower() in MISSING for cell in under_numbers)

    def _has_row_names(self) -> bool:
        """R writes them without a heading."""
        names = self.columns[0]
        return len(set(names)) == len(names) and not any(re.search(r"\d[.,]\d", name) for name in names)

    def _is_outranked(self, position: int) -> bool:
        """A title may be as wide as the header under it."""
        is_short = sum(map(bool, self.rows[position][1])) < self.is_blank.count(False)
        return any(self.is_numeric) and any(
            len(cells) == self.width
            and (self._names_a_label(cells) or (is_short and not any(map(is_number, cells))))
            for _, cells in self.rows[position + 1 : position + 4]
        )

    def _numbers_the_columns(self, line: int, cells: list[str]) -> bool:
        """pandas calls unnamed columns 0, 1, 2, ..., and starts again with each table that was joined on."""
        numbers = [cell for cell in cells if is_number(cell)]
        counting = [str(at) for at in range(len(numbers) + 1)]
        is_run = numbers == counting[:-1]
        is_two_runs = any(
            numbers == counting[:cut] + counting[: len(numbers) - cut]
            for cut in [at for at, cell in enumerate(numbers) if at and cell == "0"][:1]
        )
        if not (is_run or is_two_runs or (numbers == counting[1:] and len(numbers) > 1)):
            return False
        has_fractions = any(
            2 * sum(bool(re.search(r"\d[.,]\d", cell)) for cell in column) > len(column)
            for column in self.columns
        )
        has_names = any(cell.lower() not in MISSING and not is_number(cell) for cell in cells)
        has_index = not cells[0] and numbers[0] == "0" and self._has_row_names()
        if len(numbers) >= 6 or (has_names and len(numbers) > 1) or has_index:
            return True
        if is_run and has_fractions and len(numbers) > 1:
            return True
        if (is_run and len(numbers) > 2) or (is_two_runs and has_fractions and len(numbers) > 2):
            raise FileError(
                f"line {line} may be a header of column numbers, or a row. Give the columns names."
            )
        return False

    def _names(self, line: int, cells: list[str]) -> list[str]:
        header = cells[1:] if cells[0] == "#" and len(cells) > self.width else list(cells)
        header[0] = header[0].removeprefix("#").strip() or header[0]  # np.savetxt writes it as a comment
        if any(header[self.width :]):
            raise FileError(
                f"its header (line {line}) has {len(header)} cells, but its rows have {self.width}."
            )
        padding = [""] * (self.width - len(header))
        return (header + padding if self.is_blank[-1] else padding + header)[: self.width]
