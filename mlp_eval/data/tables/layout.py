"""Works out how a text table is written: its separator, its header, and where its rows start."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from mlp_eval.data.tables.header import FirstRows
from mlp_eval.data.tables.lines import open_text, read_lines, split_rows
from mlp_eval.data.tables.numbers import is_number
from mlp_eval.data.tables.table_file import TableFile
from mlp_eval.errors import FileError
from mlp_eval.files import limits

SEPARATORS = ("\t", ";", "|", ",", " ")  # a space stands for any run of white space
LEADING_ROWS = 60  # titles and the header are looked for among these
LEADING_BLOCKS = 8


class Layout:
    def __init__(self, file: TableFile, named_columns: Iterable[str]) -> None:
        self.first_lines = _first_lines(file)
        self.separator = max(SEPARATORS, key=self._merit)
        leading = list(islice(split_rows(self.first_lines, self.separator), LEADING_ROWS))
        if not leading:
            raise FileError("it has no rows.")
        first = FirstRows(leading, named_columns)
        self.width, self.is_numeric, self.is_blank = first.width, first.is_numeric, first.is_blank
        self.header, last_skipped = first.header()
        self.first_rows = [(line, cells) for line, cells in leading if line > last_skipped]
        is_lone_header = len(leading) == 1 < self.width and not any(self.is_numeric)
        if is_lone_header or (not self.first_rows and len(leading) < LEADING_ROWS):
            raise FileError("it has 0 rows below its first lines, which are titles or a header.")
        # A header with a line break in it ends where the next row starts.
        self.skipped_lines = self.first_rows[0][0] - 1 if self.first_rows else last_skipped

    def take_first_row_as_header(self) -> None:
        (_, cells), *self.first_rows = self.first_rows
        self.header, self.skipped_lines = [cell.strip() for cell in cells], self.first_rows[0][0] - 1

    def _merit(self, separator: str) -> tuple[bool, float, bool]:
        """The right separator splits the rows, and leaves numbers between."""
        rows: list[list[str]] = []
        with suppress(FileError):  # the rows before a fault still count
            rows.extend(cells for _, cells in islice(split_rows(self.first_lines, separator), 21))
        rows = rows[len(rows) // 2 :]
        cells = [cell for row in rows for cell in row[:30] if cell.strip()]
        share = sum(map(is_number, cells)) / max(1, len(cells))
        splits = 2 * sum(len(row) > 1 for row in rows) > len(rows)
        return splits and share > 0, share, splits and separator != " "


def _first_lines(file: TableFile) -> list[str]:
    lines: list[str] = []
    with open_text(file.open()) as text:
        for _ in range(LEADING_BLOCKS):
            lines += (block := read_lines(text))
            longest = max(block, key=len, default="")
            limits.check(max(map(longest.count, SEPARATORS)) + 1, limits.FEATURES, "columns")
            if not block or sum(map(bool, lines)) > 2 * LEADING_ROWS:
                break
    return lines
