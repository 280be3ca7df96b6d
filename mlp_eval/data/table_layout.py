"""Works out how a table is written: its separator, its decimal mark, and where its header and rows start."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import IO

from mlp_eval.data.source import SAMPLE_ROWS
from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.files.content import open_unpacked

SEPARATORS = ("\t", ";", "|", ",", " ")  # a space stands for any run of white space
LABEL_HEADERS = ("label", "target", "class")
LEADING_ROWS = 60  # titles and the header are looked for among these
BLOCK_CHARACTERS = 1 << 20
FILLER = ' \t\n,;|"'

Row = tuple[int, list[str]]  # a line number, and the cells


def open_text(path: str) -> IO[str]:
    return io.TextIOWrapper(open_unpacked(path), "utf-8-sig", errors="replace")


def read_lines(file: IO[str]) -> list[str]:
    """The next block of whole lines, which does not end inside a quoted cell."""
    text = file.read(BLOCK_CHARACTERS)
    text += file.readline(limits.LINE_CHARACTERS)
    limits.check(len(text) - text.rfind("\n", 0, -1), limits.LINE_CHARACTERS, "characters in a line")
    if '"' in text and text.count('"') % 2:
        for _ in range(100):
            text += (line := file.readline(BLOCK_CHARACTERS // 8))
            if line.count('"') % 2:
                break
        text += "" if text.endswith("\n") else file.readline(limits.LINE_CHARACTERS)
    return text.removesuffix("\n").split("\n") if text else []


def to_number(cell: str, decimal_comma: bool) -> float | None:
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    if decimal_comma:
        text = "" if "." in text else text.replace(",", ".")
    try:
        return None if "_" in text else float(text)
    except ValueError:
        return {"true": 1.0, "false": 0.0}.get(text.lower())


def _is_number(cell: str) -> bool:
    return to_number(cell.replace(",", "."), False) is not None


def split_rows(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    """Without the empty ones."""
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield first_line + reader.line_num - 1, cells
    except csv.Error as error:
        raise FileError(
            f"line {first_line + reader.line_num - 1} is not a row of a table ({error})."
        ) from None


class Layout:
    def __init__(self, path: str, named_columns: Iterable[str]) -> None:
        self.lines = _first_lines(path)
        self.separator = max(SEPARATORS, key=self._merit)
        leading = list(islice(split_rows(self.lines, self.separator), LEADING_ROWS))
        if not leading:
            raise FileError("it has no rows.")
        body = [cells for _, cells in leading[len(leading) // 2 :]][:9]
        self.width = Counter(map(len, body)).most_common(1)[0][0]
        columns = list(zip(*(cells for cells in body if len(cells) == self.width), strict=True))
        self.is_numeric = [2 * sum(map(_is_number, cells)) >= len(cells) for cells in columns]
        self.is_blank = [not "".join(cells).strip() for cells in columns]
        self.has_fractions = any(re.search(r"\d[.,]\d", cell) for cells in columns for cell in cells)
        self._label_names = {
            *LABEL_HEADERS,
            *(name.casefold() for name in named_columns if not _is_number(name)),
        }
        self.header: list[str] | None = None
        self.skipped_lines = 0
        self._find_header(leading)
        if self.header and self.skipped_lines == leading[-1][0] and len(leading) < LEADING_ROWS:
            raise FileError("it has a header, but 0 rows.")
        self.decimal_comma = self._has_decimal_commas()

    def _merit(self, separator: str) -> tuple[bool, float, bool]:
        """The right separator splits the rows, and leaves numbers between."""
        rows = []
        if any(separator in line for line in self.lines[:200]) or separator == "\t":
            with suppress(FileError):
                rows = [cells for _, cells in islice(split_rows(self.lines, separator), 21)]
        rows = rows[len(rows) // 2 :]
        cells = [cell for row in rows for cell in row[:30] if cell.strip()]
        share = sum(map(_is_number, cells)) / max(1, len(cells))
        splits = 2 * sum(len(row) > 1 for row in rows) > len(rows)
        return splits and share > 0, share, splits and separator != " "

    def _find_header(self, leading: list[Row]) -> None:
        """Skips titles. Nothing that could be a row of data is ever skipped."""
        for position, (line, cells) in enumerate(leading):
            filled = sum(bool(cell.strip()) for cell in cells)
            needed = self.is_blank.count(False)
            numbers = sum(map(_is_number, cells))
            is_full = filled >= needed - (needed > 2 or not cells[0].strip()) and len(cells) <= self.width + 1
            if is_full and self._is_header(line, cells):
                later = leading[position + 1 : position + 4]
                if not any(len(row) == self.width and self._names_a_label(row) for _, row in later):
                    self._take_header(line, cells)
                    return
            elif (is_full and (numbers or not any(self.is_numeric))) or 2 * numbers > filled:
                return
            self.skipped_lines = line

    def _take_header(self, line: int, cells: list[str]) -> None:
        header = [cell.strip() for cell in cells]
        header = header[1:] if header[0] == "#" and len(header) > self.width else header
        header[0] = header[0].removeprefix("#").strip() or header[0]  # np.savetxt writes it as a comment
        padding = [""] * (self.width - len(header))
        # R leaves its row names without a heading.
        self.header = header + padding if self.is_blank[-1] else padding + header
        if any(self.header[self.width :]):
            raise FileError(
                f"its header (line {line}) has {len(header)} cells, but its rows have {self.width}."
            )
        self.header, self.skipped_lines = self.header[: self.width], line

    def _names_a_label(self, cells: list[str]) -> bool:
        numeric_anywhere = any(self.is_numeric)
        return any(
            cell.strip().casefold() in self._label_names
            and (numeric or not numeric_anywhere or not any(map(_is_number, cells)))
            for cell, numeric in zip(cells, self.is_numeric, strict=False)
        )

    def _is_header(self, line: int, cells: list[str]) -> bool:
        under_numbers = [
            cell.strip() for cell, numeric in zip(cells, self.is_numeric, strict=False) if numeric
        ]
        numbers = [cell for cell in under_numbers if _is_number(cell)]
        if self._names_a_label(cells) or (under_numbers and not numbers):
            return not all(cell.lower() in ("", "na", "n/a", "null", "?") for cell in under_numbers or cells)
        # pandas calls unnamed columns 0, 1, 2, ...
        first = 0 if numbers[:1] == ["0"] else 1
        if len(numbers) < 2 or numbers != [str(first + at) for at in range(len(numbers))]:
            return False
        if len(numbers) >= 8 or len(numbers) < len(under_numbers) or (self.has_fractions and not first):
            return True
        if first or len(numbers) < 3:
            return False
        raise FileError(
            f"line {line} may be a header of column numbers, or a row. Give the table a header of names."
        )

    def _has_decimal_commas(self) -> bool:
        text = "\n".join(self.lines[self.skipped_lines :])
        edge = '"' if self.separator == "," else rf'"\s{self.separator}'
        if self.separator == ";":
            dotted = re.findall(r"\d*\.\d+", text) if "." in text else []
            if dotted and all(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", number) for number in dotted):
                raise FileError(
                    f"the dot in {dotted[0]} may mark decimals or thousands. Save it comma-separated."
                )
        if "," not in text or (self.separator == "," and '"' not in text):
            return False
        found = re.finditer(
            rf"(?m)(?:^(?<!,)|[{edge}])[-+\N{{MINUS SIGN}}]?(\d*,\d+)(?:[eE][-+]?\d+)?(?=[{edge}]|$)", text
        )
        # 1,234 proves nothing: that comma may mark thousands.
        return any(
            not re.fullmatch(r"[1-9]\d{0,2},\d{3}", match[1])
            and (self.separator != "," or match[0][0] == '"')
            for match in found
        )

    @cached_property
    def sample(self) -> list[list[str]]:
        rows = split_rows(self.lines[self.skipped_lines :], self.separator)
        return [cells for _, cells in islice(rows, SAMPLE_ROWS) if len(cells) == self.width]

    def column(self, at: int) -> list[str]:
        """Its first cells. Empty ones are left for the reader to report."""
        cells = (row[at].strip() for row in self.sample)
        return [
            cell.replace(",", ".") if self.decimal_comma and _is_number(cell) else cell
            for cell in cells
            if cell
        ]

    def title(self, at: int) -> str:
        return self.header[at] if self.header and self.header[at] else str(at)

    def number(self, cell: str) -> float:
        value = to_number(cell, self.decimal_comma)
        return math.nan if value is None else value


def _first_lines(path: str) -> list[str]:
    lines: list[str] = []
    with open_text(path) as file:
        for _ in range(8):
            lines += (block := read_lines(file))
            longest = max(block, key=len, default="")
            limits.check(max(map(longest.count, SEPARATORS)) + 1, limits.FEATURES, "columns")
            if not block or sum(map(bool, lines)) > SAMPLE_ROWS + LEADING_ROWS:
                break
    return lines[: 20 * SAMPLE_ROWS]
