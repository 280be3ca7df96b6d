"""Turns a table's lines into the arrays that were requested."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, NoReturn

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.data.source import Labels, Numbers, Pictures, Request
from mlp_eval.data.tables.layout import Layout
from mlp_eval.data.tables.lines import FILLER, split_rows
from mlp_eval.data.tables.numbers import NumberFormat, is_number
from mlp_eval.errors import FileError

# Bytes are the quickest to parse and to score. Before 2.3, NumPy would read 300 or 1.5 as one, wrongly.
NUMBER_TYPES = ("u1", "f8") if np.lib.NumpyVersion(np.__version__) >= "2.3.0" else ("f8",)


class Parser:
    """NumPy's parser takes clean lines. Any others go cell by cell, which can name a fault."""

    def __init__(self, layout: Layout, numbers: NumberFormat, requests: Sequence[Request]) -> None:
        self.layout, self.numbers = layout, numbers
        self.requests = [request for request in requests if not isinstance(request, Pictures)]
        # Each column is read once, in one role: as numbers, as labels or as ids.
        roles = {at: _role(request) for request in self.requests for at in request.columns}
        self.columns = {role: sorted(at for at in roles if roles[at] == role) for role in set(roles.values())}
        self.runs = [(role, len(list(run))) for role, run in groupby(map(roles.get, range(layout.width)))]
        labels = [
            request for request in self.requests if isinstance(request, Labels) and request.role != "ids"
        ]
        self.has_one_label = all(len(request.columns) == 1 for request in labels)
        label_types = ("O",) if any(request.as_text for request in labels) else ("f8", "O")
        # The quickest first. Once one pair has worked, those before it are not tried again.
        self.types = [
            {"numbers": number, "labels": label, "ids": "O"}
            for label in label_types
            for number in NUMBER_TYPES
        ]

    def parse(self, lines: list[str], first_line: int) -> list[Array] | None:
        """None if the lines are all empty."""
        filled = [line for line in lines if line.strip(FILLER)]
        if not filled:
            return None
        by_role = self._quickly(filled) or self._cell_by_cell(lines, first_line)
        return [self._requested(request, by_role[_role(request)]) for request in self.requests]

    def _requested(self, request: Numbers | Labels, values: Array) -> Array:
        in_file_order = self.columns[_role(request)]
        if list(request.columns) == in_file_order:
            return values
        return values[:, np.searchsorted(in_file_order, request.columns)]

    def _quickly(self, lines: list[str]) -> dict[str, Array] | None:
        separator, text = self.layout.separator, "\n".join(lines)
        has_marks = "." in text or (separator != "," and "," in text)
        is_rewritten = has_marks and self.numbers.decimal_mark != "."
        if is_rewritten:
            text = text.replace(".", "?")  # so that it is no number
            text = text.replace(",", ".") if separator != "," and self.numbers.decimal_mark else text
        if separator != " " and '"' in text:
            text = text.replace(f'{separator} "', f'{separator}"')  # NumPy sees no quote after a space
            if f"{separator}  " in text and '  "' in text:
                return None
        if is_rewritten or '"' in text:
            lines = text.split("\n")
        for position, types in enumerate(self.types):
            if is_rewritten and any(types[role] == "O" for role in self.columns):
                break  # the text itself was changed
            with suppress(ValueError):
                by_role = self._load(lines, types)
                del self.types[:position]
                return by_role
        return None

    def _load(self, lines: list[str], types: dict[str, str]) -> dict[str, Array]:
        # Naming every column makes NumPy check that each row has them all.
        dtype = [
            (str(at), types.get(role or "", "U1"), (count,)) for at, (role, count) in enumerate(self.runs)
        ]
        separator = None if self.layout.separator == " " else self.layout.separator
        table = np.loadtxt(lines, dtype, comments=None, delimiter=separator, quotechar='"', ndmin=1)
        if len(table) < len(lines):
            raise ValueError("a quote spans lines")
        by_role = {}
        for role in self.columns:
            parts = [table[str(at)] for at, run in enumerate(self.runs) if run[0] == role]
            by_role[role] = self._checked(
                role, parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
            )
        return by_role

    def _checked(self, role: str, values: Array) -> Array:
        """Raises ValueError for anything that is better read, or reported, cell by cell."""
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise ValueError("a number is not finite")
        is_text = values.dtype.hasobject and role == "labels"
        if is_text and not (self.has_one_label and all(map(str.strip, set(values.flat)))):
            raise ValueError("a label is empty")
        return values

    def _cell_by_cell(self, lines: list[str], first_line: int) -> dict[str, Array]:
        layout = self.layout
        readers = {"numbers": self._number, "labels": self._label, "ids": lambda cell, *_: cell}
        rows: dict[str, list[list[Any]]] = {role: [] for role in self.columns}
        for line, cells in split_rows(lines, layout.separator, first_line):
            if len(cells) != layout.width and (
                any(map(str.strip, cells[layout.width :])) or not all(layout.is_blank[len(cells) :])
            ):
                raise FileError(
                    f"line {line} has {len(cells)} cells, but the other rows have {layout.width}."
                )
            cells += [""] * (layout.width - len(cells))
            for role in sorted(self.columns, reverse=True):
                rows[role].append([readers[role](cells[at], line, at) for at in self.columns[role]])
        return {
            role: np.array(values, float if role == "numbers" else object).reshape(
                -1, len(self.columns[role])
            )
            for role, values in rows.items()
        }

    def _number(self, cell: str, line: int, at: int) -> float:
        value = self.numbers.read(cell)
        if value is None or not math.isfinite(value):
            self._refuse(cell, line, at, is_ambiguous=value is None and is_number(cell))
        return value

    def _label(self, cell: str, line: int, at: int) -> Any:
        if not self.has_one_label or not cell.strip():
            return self._number(cell, line, at)
        number = self.numbers.read(cell) if "," in cell else None
        return cell if number is None else number

    def _refuse(self, cell: str, line: int, at: int, is_ambiguous: bool) -> NoReturn:
        header = self.layout.header
        place = f"line {line}, column {header[at] or at}" if header else f"line {line}, column {at} (from 0)"
        if not cell.strip():
            raise FileError(f"{place} is empty.")
        if is_ambiguous:
            raise FileError(
                f"{place}: the mark in {cell!r} may be for decimals or thousands. Use plain numbers."
            )
        raise FileError(f"{place}: {cell[:40]!r} is not a finite number.")


def _role(request: Numbers | Labels) -> str:
    return request.role if isinstance(request, Labels) else "numbers"
