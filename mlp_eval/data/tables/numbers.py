"""Reads numbers as a table writes them, with its decimal mark and its mark for thousands."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import compress, islice

from mlp_eval.categories import GAP_SPELLINGS
from mlp_eval.data.tables.lines import printable, split_rows

OTHER_MARK = {".": ",", ",": "."}
GAPS = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}'\N{RIGHT SINGLE QUOTATION MARK}"
LEAD = r"[-+\N{MINUS SIGN}]?[1-9]\d{0,2}"
WITH_GAPS = rf"{LEAD}([{GAPS}]\d{{3}})+([.,]\d+)?"  # 43 396,35
AMBIGUOUS = rf"{LEAD}[.,]\d{{3}}"  # 1,234 or 1.234
SOME_LINES = 100
SOME_CELLS = 9
# These show nothing of a column's type, though only GAP_SPELLINGS are read as gaps.
MISSING = {"?", "-", *map(str.lower, GAP_SPELLINGS)}


def _grouped(thousands: str) -> str:
    """Numbers that show this mark to be for thousands: 43,396.35 or 1,234,567."""
    group = rf"[{thousands}]\d{{3}}"
    return rf"{LEAD}({group})+({group}|[{OTHER_MARK[thousands]}]\d+)"


def _fraction(decimal: str) -> str:
    """Numbers that show this mark to be for decimals, as 0,5 does and 1,234 does not."""
    plain = rf"(?!{AMBIGUOUS}(?![\deE]))[-+\N{{MINUS SIGN}}]?\d*[{decimal}]\d+([eE][-+]?\d+)?"
    return rf"{plain}|{LEAD}([{GAPS}]\d{{3}})+[{decimal}]\d+|{_grouped(OTHER_MARK[decimal])}"


def _plain_number(text: str) -> float | None:
    try:
        return None if "_" in text else float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return {"true": 1.0, "false": 0.0}.get(text.lower())


def _without_grouping(text: str) -> str | None:
    """A number whose own form shows its marks, as Python writes it."""
    if text[:1].isalpha():  # as in most of a header, which may have thousands of names
        return None
    if re.fullmatch(WITH_GAPS, text):
        return re.sub(f"[{GAPS}]", "", text).replace(",", ".")
    for thousands in OTHER_MARK:
        if re.fullmatch(_grouped(thousands), text):
            return text.replace(thousands, "").replace(",", ".")
    return None


def is_number(cell: str) -> bool:
    """In any of the ways of writing one."""
    text = cell.strip()
    return _plain_number(text.replace(",", ".")) is not None or _without_grouping(text) is not None


def are_numbers(cells: Iterable[str]) -> bool:
    """Whether a column is mostly numbers, by its first few cells that are no gaps."""
    some = list(islice((cell for cell in cells if cell.strip().lower() not in MISSING), SOME_CELLS))
    return 2 * sum(map(is_number, some)) >= len(some)


def tally_of(cells: Iterable[str], read_number: Callable[[str], float | None]) -> Counter[float | str]:
    """How often each number or text is among the cells, without the gaps."""
    tally: Counter[float | str] = Counter()
    for cell, count in Counter(cells).items():
        number = read_number(cell)
        if cell.strip() not in GAP_SPELLINGS and not math.isnan(number or 0):
            tally[printable(cell) if number is None else number] += count
    return tally


class NumberFormat:
    """One table's marks. The whole file is searched for them, so a late one counts as an early one does."""

    def __init__(
        self, separator: str, is_numeric: list[bool], read_blocks: Callable[[], Iterable[bytes]]
    ) -> None:
        self.separator = separator
        self._is_numeric = is_numeric
        self._read_blocks = read_blocks

    @cached_property
    def decimal_mark(self) -> str | None:
        """None where nothing shows it, in a semicolon table: those mostly come with decimal commas."""
        for block in self._read_blocks():
            if self._has_cell(block, ",", _fraction(",")):
                # A column that is not in use, such as a list of tags, may look like the other kind.
                some = b"\n".join(block.splitlines()[:SOME_LINES])
                dots, commas = (set(self._columns(some, mark, _fraction(mark))) for mark in ".,")
                return "." if len(dots) > len(commas) else ","
            is_plain_csv = self.separator == "," and b"." in block
            if is_plain_csv or self._has_cell(block, ".", _fraction(".")):
                return "."
        return None if self.separator == ";" else "."

    @cached_property
    def _groups_thousands(self) -> bool:
        if not self.decimal_mark:
            return False
        mark = OTHER_MARK[self.decimal_mark]
        return any(self._has_cell(block, mark, _grouped(mark)) for block in self._read_blocks())

    def _has_cell(self, block: bytes, mark: str, pattern: str) -> bool:
        return next(self._columns(block, mark, pattern), None) is not None

    def _columns(self, block: bytes, mark: str, pattern: str) -> Iterator[int]:
        """The column of each cell of that form. Only numeric ones count, since a note may hold a time."""
        # A cell that holds the separator is quoted.
        sign = re.compile(rb'"[^",]*,\d' if mark == self.separator else re.escape(mark).encode() + rb"\d")
        if not sign.search(block):
            return
        likely = b"\n".join(
            line for line in block.splitlines() if sign.search(line) and not line.count(b'"') % 2
        )
        form = re.compile(pattern)
        for _, cells in split_rows(likely, self.separator):
            for at, cell in compress(enumerate(cells), self._is_numeric):
                if mark in cell and form.fullmatch(cell.strip()):
                    yield at

    def read(self, cell: str) -> float | None:
        """None if the cell is no number, or if its mark could mean either."""
        text = cell.strip()
        mark = "." * ("." in text) + "," * ("," in text)
        number = _plain_number(text.replace(",", "."))
        if number is not None and (not mark or mark == self.decimal_mark):
            return number
        if number is not None and re.fullmatch(AMBIGUOUS, text) and self._groups_thousands:
            return _plain_number(text.replace(mark, ""))
        ungrouped = _without_grouping(text)
        return None if ungrouped is None else _plain_number(ungrouped)
