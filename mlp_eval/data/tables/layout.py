"""Works out how a text table is written: its separator, its header, and where its rows start."""

from codecs import BOM_UTF8
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from mlp_eval.data.tables.header import FirstRows
from mlp_eval.data.tables.lines import printable, read_blocks, split_rows
from mlp_eval.data.tables.numbers import is_number
from mlp_eval.data.tables.table_file import TableFile
from mlp_eval.errors import FileError
from mlp_eval.files import limits

SEPARATORS = ("\t", ";", "|", ",", " ")  # a space stands for any run of white space
LEADING_ROWS = 60  # titles and the header are looked for among these
LEADING_STEP, LEADING_BYTES = 1 << 15, 8 << 20


class Layout:
    def __init__(self, file: TableFile, named_columns: Iterable[str]) -> None:
        self.first_lines = _first_lines(file)
        self._head = b"".join(self.first_lines).removeprefix(BOM_UTF8)
        self.separator = max(SEPARATORS, key=self._merit)
        leading = list(islice(split_rows(self._head, self.separator), LEADING_ROWS))
        if not leading:
            raise FileError("it has no rows.")
        first = FirstRows(leading, named_columns)
        self.width, self.is_blank = first.width, first.is_blank
        self.is_numeric, self.is_all_gaps = first.is_numeric, first.is_all_gaps
        header, last_skipped = first.header()
        self.header = header and list(map(printable, header))
        self.first_rows = [(line, cells) for line, cells in leading if line > last_skipped]
        is_lone_header = len(leading) == 1 < self.width and not any(self.is_numeric)
        if is_lone_header or (not self.first_rows and len(leading) < LEADING_ROWS):
            raise FileError("it has 0 rows below its first lines, which are titles or a header.")
        # A header with a line break in it ends where the next row starts.
        self.skipped_lines = self.first_rows[0][0] - 1 if self.first_rows else last_skipped

    @property
    def start(self) -> int:
        """The number of bytes before the first row."""
        skipped = sum(map(len, self.first_lines[: self.skipped_lines]))
        return skipped or len(BOM_UTF8) * self.first_lines[0].startswith(BOM_UTF8)

    def take_first_row_as_header(self) -> None:
        (_, cells), *self.first_rows = self.first_rows
        self.header, self.skipped_lines = list(map(printable, cells)), self.first_rows[0][0] - 1

    def _merit(self, separator: str) -> tuple[float, ...]:
        """The right separator splits the rows evenly, and leaves numbers or plain text between."""
        rows: list[list[str]] = []
        if separator.encode() in self._head:
            with suppress(FileError):  # the rows before a fault still count
                rows.extend(cells for _, cells in islice(split_rows(self._head, separator), 21))
        rows = rows[len(rows) // 2 :]
        filled = [[cell for cell in row[:30] if cell.strip()] for row in rows]
        texts = [[cell for cell in row if not is_number(cell)] for row in filled]
        numbers, words = sum(map(len, filled)) - sum(map(len, texts)), sum(map(len, texts))
        splits = 2 * sum(len(row) > 1 for row in rows) > len(rows)
        if not splits or (separator == " " and not numbers):
            return ()
        rivals = set(SEPARATORS) - {separator, " "}
        is_clean = 2 * sum(not rivals.isdisjoint("".join(row)) for row in texts) <= len(rows)
        widths = set(map(len, rows))
        is_even, is_plain = len(widths) == 1, separator != " "
        return (
            is_clean or numbers > words,
            is_clean,
            is_even,
            not words,
            numbers * bool(words),
            is_plain,
            max(widths),
        )


def _first_lines(file: TableFile) -> list[bytes]:
    lines: list[bytes] = []
    size = filled = 0
    with file.open() as opened:
        for block in read_blocks(opened, LEADING_STEP, LEADING_STEP):
            lines += (some := block.splitlines(keepends=True))
            longest = max(some, key=len)
            limits.check(max(longest.count(ord(each)) for each in SEPARATORS) + 1, limits.FEATURES, "columns")
            size, filled = size + len(block), filled + sum(not line.isspace() for line in some)
            if size > LEADING_BYTES or filled > 2 * LEADING_ROWS:
                break
    return lines
