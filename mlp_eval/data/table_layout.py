"""Works out how a table is written: its separator, its decimal mark, and where its rows start."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import islice

from mlp_eval.data.source import SAMPLE_ROWS
from mlp_eval.data.table_header import Top
from mlp_eval.data.table_text import is_number, open_text, read_lines, split_rows, to_number
from mlp_eval.errors import FileError
from mlp_eval.files import limits

SEPARATORS = ("\t", ";", "|", ",", " ")  # a space stands for any run of white space
LEADING_ROWS = 60  # titles and the header are looked for among these


class Layout:
    def __init__(self, path: str, named_columns: Iterable[str]) -> None:
        self.lines = _first_lines(path)
        self.separator = max(SEPARATORS, key=self._merit)
        leading = list(islice(split_rows(self.lines, self.separator), LEADING_ROWS))
        if not leading:
            raise FileError("it has no rows.")
        top = Top(leading, named_columns)
        self.width, self.is_numeric, self.is_blank = top.width, top.is_numeric, top.is_blank
        self.header, self.skipped_lines = top.header()
        if self.header and self.skipped_lines == leading[-1][0] and len(leading) < LEADING_ROWS:
            raise FileError("it has a header, but 0 rows.")
        self.decimal_comma = self._has_decimal_commas()

    def _merit(self, separator: str) -> tuple[bool, float, bool]:
        """The right separator splits the rows, and leaves numbers between."""
        rows: list[list[str]] = []
        if any(separator in line for line in self.lines[:200]) or separator == "\t":
            with suppress(FileError):  # the rows before a fault still count
                rows.extend(cells for _, cells in islice(split_rows(self.lines, separator), 21))
        rows = rows[len(rows) // 2 :]
        cells = [cell for row in rows for cell in row[:30] if cell.strip()]
        share = sum(map(is_number, cells)) / max(1, len(cells))
        splits = 2 * sum(len(row) > 1 for row in rows) > len(rows)
        return splits and share > 0, share, splits and separator != " "

    def _has_decimal_commas(self) -> bool:
        text = "\n".join(self.lines[self.skipped_lines : 20 * SAMPLE_ROWS])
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
            cell.replace(",", ".") if self.decimal_comma and is_number(cell) else cell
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
    return lines
