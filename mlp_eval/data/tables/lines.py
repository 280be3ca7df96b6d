"""A text file as lines and cells."""

import csv
import io
from collections.abc import Iterator
from typing import IO

from mlp_eval.errors import FileError
from mlp_eval.files import limits

BLOCK_CHARACTERS = 1 << 20
FILLER = ' \t\n,;|"'

Row = tuple[int, list[str]]  # a line number, and the cells

# The csv module's own limit on a cell is lower than ours on a line, and is one setting for the process.
csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))


def open_text(file: IO[bytes]) -> IO[str]:
    return io.TextIOWrapper(file, "utf-8-sig", errors="replace")


def read_lines(file: IO[str]) -> list[str]:
    """The next block of whole lines, which does not end inside a quoted cell."""
    text = file.read(BLOCK_CHARACTERS)
    text += file.readline(limits.LINE_CHARACTERS)
    limits.check(len(text) - text.rfind("\n", 0, -1), limits.LINE_CHARACTERS, "characters in a line")
    if '"' in text and text.count('"') % 2:
        text += _rest_of_quote(file)
    return text.removesuffix("\n").split("\n") if text else []


def _rest_of_quote(file: IO[str]) -> str:
    """The lines up to the closing quote. A stray quote has none, and is reported when the rows are split."""
    lines, length = [], 0
    while length < BLOCK_CHARACTERS and (line := file.readline(limits.LINE_CHARACTERS)):
        lines.append(line)
        length += len(line)
        if line.count('"') % 2:
            break
    return "".join(lines)


def split_rows(lines: list[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    """The cells of each row that is not empty, with the number of the line on which it starts."""
    tidy = (" ".join(line.split()) for line in lines) if separator == " " else lines
    reader, start = csv.reader(tidy, delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            if reader.line_num > start + 1:  # a quoted line break, unless a stray quote is swallowing rows
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            line, start = first_line + start, reader.line_num
            if any(cell.strip() for cell in cells):
                yield line, cells
    except csv.Error as error:
        raise FileError(
            f"line {first_line + start} has a stray quote, or is no table row ({error})."
        ) from None
