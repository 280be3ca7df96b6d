"""A sheet of an Excel or OpenDocument workbook, as a source."""

import marshal
import os
import re
import subprocess
import sys
from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.data.held_columns import text_of
from mlp_eval.data.options import DataOptions
from mlp_eval.data.tables.header import FirstRows
from mlp_eval.data.tables.held_table import HeldTable
from mlp_eval.data.tables.layout import LEADING_ROWS
from mlp_eval.data.tables.numbers import NumberFormat, is_number
from mlp_eval.errors import FileError, MissingFacts, Question, UsageError, listing
from mlp_eval.files import calamine_process, limits
from mlp_eval.files.content import read_whole
from mlp_eval.files.faults import extra

MEMORY_PER_UNPACKED_BYTE = 6  # a cell is held several times on its way out of calamine


class Sheet(HeldTable):
    """Its cells have types of their own, so a decimal mark in a text has no bearing on a true number."""

    def __init__(self, name: str, rows: list[list[Any]], top: int, named_columns: Iterable[str]) -> None:
        """`top` rows of the sheet lie above `rows`."""
        filled = [(line, row) for line, row in enumerate(rows, top + 1) if any(map(_is_filled, row))]
        if not filled:
            raise FileError("it has no rows.")
        leading = [(line, list(map(text_of, row))) for line, row in islice(filled, LEADING_ROWS)]
        first = FirstRows(leading, named_columns)
        header, last_skipped = first.header()
        body = [(line, row) for line, row in filled if line > last_skipped]
        if not body or (len(filled) == 1 < first.width and not any(first.is_numeric)):
            raise FileError("it has 0 rows below its first lines, which are titles or a header.")
        self._lines = [line for line, _ in body]
        columns = list(map(_typed, zip(*(row for _, row in body), strict=True)))
        marks = NumberFormat("\t", first.is_numeric, partial(_text_cells, columns))
        super().__init__(name, header, columns, marks)
        self.is_numeric = first.is_numeric

    def take_first_row_as_header(self) -> None:
        self.header = [text_of(column[0]).strip() for column in self.columns]
        self.columns, self._lines = [column[1:] for column in self.columns], self._lines[1:]
        vars(self).pop("_positions", None)

    def row_title(self, row: int) -> str:
        return f"row {self._lines[row]} of the sheet"


def _is_filled(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def _typed(cells: tuple[Any, ...]) -> Array:
    return np.array(cells, float if set(map(type, cells)) <= {float, type(None)} else object)


def _text_cells(columns: list[Array]) -> list[bytes]:
    """The cells that are stored as text, and no others, as one block of a table with tabs."""
    rows = (
        "\t".join(cell.strip() if isinstance(cell, str) and is_number(cell) else "" for cell in row)
        for row in zip(*columns, strict=True)
    )
    return ["\n".join(rows).encode()]


def open_workbook(path: str, options: DataOptions) -> Sheet:
    book = _read(path, options.sheet)
    found, is_named = book["found"], book["is_named"]
    # The name may be meant for another file of the run, if this one leaves no choice.
    has_company = bool(options.labels) or options.usual_split == "train"
    if options.sheet and not is_named and not (has_company and len(found) == 1):
        raise UsageError(f"--sheet {options.sheet} is not in {path}, which has {listing(book['names'], 20)}.")
    if len(found) > 1:
        question = Question("sheet", "which sheet holds the table", listing(found, 20))
        raise MissingFacts(str(path), [question])
    if not found:
        raise FileError(f"its sheet {options.sheet} is empty." if is_named else "no visible sheet has rows.")
    sheet = Sheet(str(path), book["rows"], book["top"], options.label_column)
    sheet.takes_sheet = is_named
    return sheet


def _read(path: str, sheet: str | None) -> dict[str, Any]:
    with extra("tables", "reading a workbook"):
        import python_calamine  # noqa: F401

    content = read_whole(path)
    memory = MEMORY_PER_UNPACKED_BYTE * limits.unpacked_limit(len(content))
    done = subprocess.run(
        [sys.executable, "-W", "ignore", calamine_process.__file__],
        input=marshal.dumps((content, sheet, limits.SHEET_CELLS, memory)),
        capture_output=True,
        env={**os.environ, "RUST_BACKTRACE": "0"},
    )
    if not done.returncode:
        return dict(marshal.loads(done.stdout))
    complaint = done.stderr.decode(errors="replace").strip()
    if re.search("MemoryError|memory allocation|limit exceeded", complaint):
        raise FileError(
            f"it is past the limit of {limits.SHEET_CELLS:,} cells in a sheet, or of {memory >> 20:,} MB of "
            "memory for a workbook of its size. Clear any stray cells far from the table, or save it as CSV."
        )
    cause = complaint.rpartition("\n")[2].rpartition("Error: ")[2][:160]
    raise FileError(f"it cannot be read as a workbook ({cause}). Save it again as xlsx or CSV.")
