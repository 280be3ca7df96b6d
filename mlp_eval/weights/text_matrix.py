"""One matrix in a text file, as `np.savetxt`, pandas, R or MATLAB write it."""

import re
from collections.abc import Iterable
from itertools import chain, dropwhile

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.files.content import HEAD_BYTES

ROW_OF_NUMBERS = (
    rb"(?m)(^|\r|\xef\xbb\xbf)[ \t\[\"]*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?($|[\r,;\t\]\"]| +[-+.\d\r\n])"
)
COMMENT = r"%|#(?![A-Z/0]+[!?]|N/A)"  # but not a spreadsheet's error, such as #DIV/0!
SURE_COUNT = 3  # no trained weights run 0, 1, 2


def has_numbers(content: bytes) -> bool:
    """Whether one of the first lines starts as a row of numbers does. A header may be long."""
    second_line = content.find(b"\n") + 1
    return any(re.search(ROW_OF_NUMBERS, content[at : at + HEAD_BYTES]) for at in (0, second_line))


def read(content: bytes) -> Array:
    """The rows as they stand, without a header or an index that only numbers them."""
    every_line = (
        line.replace('"', "").strip(" []") for line in content.decode("utf-8-sig", "replace").splitlines()
    )
    filled = (line for line in every_line if line.strip(",;\t "))
    lines = list(dropwhile(lambda line: re.match(COMMENT, line), filled))
    if not lines:
        raise FileError("it holds no numbers.")
    shape = re.fullmatch(r"(\d+)[,;\t ]+(\d+)", lines[0])  # as programs in C put it first
    separator = next((mark for mark in ";\t," if mark in lines[-1]), None)
    # Beside semicolons or tabs, a comma can only be the decimal mark.
    if separator in (";", "\t"):
        lines = [line.replace(",", ".") for line in lines]
    lines = [line.rstrip(f"{separator or ''} ") for line in lines]
    limits.check(len(lines) * len(lines[-1].split(separator)), limits.PARAMETERS, "parameters")
    if shape and shape.groups() == (str(len(lines) - 1), str(len(lines[-1].split(separator)))):
        return _numbers(lines[1:], separator)
    return _numbers(_without_numbering(lines, separator), separator)


def _without_numbering(lines: list[str], separator: str | None) -> list[str]:
    def cells(line: str) -> list[str]:
        return [cell.strip() for cell in line.split(separator)]

    def without_first_cells(rows: list[str]) -> list[str]:
        return [row.split(separator, 1)[-1] for row in rows]

    if len(lines) == 1 and separator is None:
        return lines
    first, *rest = lines
    header = cells(first)
    if rest and (header[0] in ("", "Unnamed: 0", "index") or len(header) == len(cells(rest[0])) - 1):
        names = header[-(len(cells(rest[0])) - 1) :]
        if _are_places(names) and _are_places([row.split(separator, 1)[0].strip() for row in rest]):
            return without_first_cells(rest)
    if (
        rest
        and len(header) == len(cells(rest[0]))
        and _is_numbering(header, chain.from_iterable(map(cells, rest)))
    ):
        return rest
    others = chain.from_iterable(cells(line)[1:] for line in lines)
    has_index = len(header) > 1 and _is_numbering(
        [line.split(separator, 1)[0].strip() for line in lines], others
    )
    return without_first_cells(lines) if has_index else lines


def _are_places(names: list[str]) -> bool:
    """Such as 0, 1, 2 or V1, V2, V3; or a single word."""
    stem = names[0].rstrip("0123456789")
    if stem and not re.fullmatch(r"(?i)(?!nan$|inf)[^\W\d][\w .]*", stem):
        return False
    counted = ([f"{stem}{start + at}" for at in range(len(names))] for start in (0, 1))
    return names in counted or (bool(stem) and names == [stem])


def _is_numbering(names: list[str], others: Iterable[str]) -> bool:
    """A lone 0 may be a weight, unless all the weights are written with a decimal mark."""
    if not _are_places(names):
        return False
    if not names[0].isdecimal():
        return True
    are_whole = (cell.strip().lstrip("-").isdecimal() for cell in others)
    return not all(are_whole) if len(names) >= SURE_COUNT else names[0] == "0" and not any(are_whole)


def _numbers(rows: list[str], separator: str | None) -> Array:
    try:
        return np.loadtxt(rows, delimiter=separator, comments=None, ndmin=2)
    except ValueError as error:
        cause = str(error).partition(";")[0].rstrip(".")
        raise FileError(f"it is not one matrix of numbers: {cause}.") from None
