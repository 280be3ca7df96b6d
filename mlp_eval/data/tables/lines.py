"""A text file as blocks of whole rows, and a block as cells."""

import csv
import io
import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from mlp_eval.errors import FileError
from mlp_eval.files import limits

LONGEST_QUOTE = 1 << 20  # a quote that is still open after so many bytes of lines is a stray one

Row = tuple[int, list[str]]  # a line number, and the cells

# The csv module's own limit on a cell is lower than ours on a line, and is one setting for the process.
csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))


def read_blocks(file: IO[bytes], first_size: int, size: int) -> Iterator[bytes]:
    """Blocks of whole lines, which do not end inside a quoted cell."""
    held, wanted = b"", first_size
    while chunk := file.read(wanted):
        held += chunk
        end = _line_start(held, len(held) - held.endswith(b"\r"))  # an LF may be yet to come
        limits.check(len(held) - end, limits.LINE_CHARACTERS, "characters in a line")
        if (closed := _before_open_quote(held, end)) or end <= LONGEST_QUOTE:
            end = closed
        if end:
            yield held[:end]
            held = held[end:]
        wanted = max(size, len(held))
    if held:
        yield held


def _line_start(block: bytes, at: int) -> int:
    after_feed = block.rfind(b"\n", 0, at) + 1
    return max(after_feed, block.rfind(b"\r", after_feed, at) + 1)


def _before_open_quote(block: bytes, end: int) -> int:
    """The last start of a line, up to `end`, that has an even number of quotes before it."""
    quotes = count(memoryview(block)[:end], '"') if b'"' in block else 0
    while quotes % 2:
        start = _line_start(block, block.rfind(b'"', 0, end))
        quotes, end = quotes - block.count(b'"', start, end), start
    return end


def count(block: bytes | memoryview, character: str) -> int:
    """Much quicker than `bytes.count`, and other threads may run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def with_line_feeds(block: bytes) -> bytes:
    """With LF at the end of every line, where there may have been CRLF or CR."""
    if b"\r" in block:
        codes = np.frombuffer(block, np.uint8)
        has_lone_returns = ((codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))).any()
        if has_lone_returns or block.endswith(b"\r"):
            return with_line_feeds(block.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
        block = block.replace(b"\r", b"")
    return block if block.endswith(b"\n") else block + b"\n"


def tidied(block: bytes, separator: str) -> bytes:
    """As every parser reads it alike. Spaces before plain text stay, since a category may begin with one."""
    block = with_line_feeds(block)
    if separator == " ":
        return b"\n".join([b" ".join(line.split()) for line in block.split(b"\n")])
    if b'"' in block and b" " in block and b' "' in block:
        quoted_cell = rf'(?<![^\n{separator}]) *("[^"]*(?:""[^"]*)*")'
        return re.sub(quoted_cell.encode(), lambda found: found[1], block)
    return block


def decoded(text: bytes) -> str:
    """Bytes that are no UTF-8 are kept, to be refused only where they are used."""
    return text.decode(errors="surrogateescape")


def printable(cell: str) -> str:
    """Without its spaces, and with a mark in place of any bytes that are no UTF-8."""
    return cell.encode(errors="surrogateescape").decode(errors="replace").strip()


def split_rows(block: bytes, separator: str, first_line: int = 1) -> Iterator[Row]:
    """The cells of each row that is not empty, with the number of the line on which it starts."""
    lines = io.StringIO(decoded(tidied(block, separator))).readlines()
    reader, start = csv.reader(lines, delimiter=separator), 0
    try:
        for cells in reader:
            if reader.line_num > start + 1:  # a quoted line break, unless a stray quote is swallowing rows
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            line, start = first_line + start, reader.line_num
            if any(map(str.strip, cells)):
                yield line, cells
    except csv.Error as error:
        raise FileError(
            f"line {first_line + start} has a stray quote, or is no table row ({error})."
        ) from None
