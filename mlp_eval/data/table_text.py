"""A text file as lines, cells and numbers."""

import csv
import io
from collections.abc import Iterator
from typing import IO

from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.files.content import open_unpacked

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


def is_number(cell: str) -> bool:
    return to_number(cell.replace(",", "."), False) is not None


def split_rows(lines: list[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    """Without the empty ones."""
    tidy = (" ".join(line.split()) for line in lines) if separator == " " else lines
    reader, start = csv.reader(tidy, delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            if reader.line_num > start + 1:  # a quoted line break, unless a stray quote is swallowing rows
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            start = reader.line_num
            if any(cell.strip() for cell in cells):
                yield first_line + start - 1, cells
    except csv.Error as error:
        raise FileError(
            f"line {first_line + start} has a stray quote, or is no table row ({error})."
        ) from None
