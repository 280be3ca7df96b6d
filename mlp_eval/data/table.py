"""Streams a CSV or TSV file as blocks of rows."""

import math
import warnings
from collections.abc import Generator
from itertools import groupby
from typing import Any

import numpy as np

from mlp_eval.activations import Array
from mlp_eval.data.source import Block, DataOptions, Source, Wanted
from mlp_eval.data.table_columns import Columns, choose_columns, is_index
from mlp_eval.data.table_layout import Layout
from mlp_eval.data.table_text import FILLER, open_text, read_lines, split_rows, to_number
from mlp_eval.errors import FileError, listing
from mlp_eval.files.floats import many_floats
from mlp_eval.model import Fact


def table_source(path: str, wanted: Wanted, options: DataOptions) -> Source:
    layout = Layout(path, options.label_column)
    columns = choose_columns(layout, wanted, options)
    names = tuple(map(layout.title, columns.features)) if layout.header else None
    ends = {} if layout.header else {0: "first", layout.width - 1: "last"}
    titles = [ends.get(at, layout.title(at)) for at in columns.labels]
    facts = {"label_column": Fact(listing(titles, 3), columns.origin)} if titles else {}
    if names:  # a reader can then see which columns went in, and in what order
        is_by_name = wanted.feature_names or names == wanted.column_order
        shown = ", ".join(names if len(names) <= 4 else [*names[:2], "...", names[-1]])
        facts["features"] = Fact(shown, "by name" if is_by_name else "by position")
    has_keys = 0 not in (*columns.features, *columns.labels) and is_index(layout, 0)
    blocks = _blocks(path, _Parser(layout, columns, wanted.classes.differ_only_as_text))
    return Source(blocks, feature_names=names, facts=facts, keys=layout.column(0) if has_keys else None)


def _blocks(path: str, parser: "_Parser") -> Generator[Block, None, None]:
    line = 1
    with open_text(path) as file:
        while lines := read_lines(file):
            skipped = max(0, parser.layout.skipped_lines + 1 - line)
            if block := parser.parse(lines[skipped:], line + skipped):
                yield block
            line += len(lines)


class _Parser:
    """NumPy's parser takes clean blocks. Any other block goes cell by cell, which can name a fault."""

    def __init__(self, layout: Layout, columns: Columns, labels_are_text: bool) -> None:
        self.layout = layout
        self.columns = columns
        # Pairs of types for features and labels, the quickest first. One that fails is not tried again.
        self.types = [("u1", "f8"), ("f8", "f8"), ("u1", "O"), ("f8", "O")]
        if layout.decimal_comma:
            self.types = [] if layout.separator == "," else [("f8", "f8")]
        if labels_are_text:
            self.types = [pair for pair in self.types if pair[1] == "O"]
        in_file_order = sorted(columns.features), sorted(columns.labels)
        self.orders = [
            None if chosen == ordered else np.searchsorted(ordered, chosen)
            for chosen, ordered in zip(columns[:2], in_file_order, strict=True)
        ]
        roles = dict.fromkeys(columns.features, 0) | dict.fromkeys(columns.labels, 1)
        self.runs = [
            (role, len(list(run))) for role, run in groupby(roles.get(at, 2) for at in range(layout.width))
        ]

    def parse(self, lines: list[str], first_line: int) -> Block | None:
        filled = [line for line in lines if line.strip(FILLER)]
        if not filled:
            return None
        for position, types in enumerate(self.types):
            try:
                block = self._quickly(filled, types)
            except (ValueError, DeprecationWarning):
                continue
            del self.types[:position]
            return block
        return self._cell_by_cell(lines, first_line)

    def _quickly(self, lines: list[str], types: tuple[str, str]) -> Block:
        if self.layout.decimal_comma:
            lines = [line.replace(".", "?").replace(",", ".") for line in lines]
        # Naming every column makes NumPy check that each row has them all.
        dtype = [(str(at), (*types, "U1")[role], (count,)) for at, (role, count) in enumerate(self.runs)]
        with warnings.catch_warnings(), many_floats():
            warnings.simplefilter("error")  # older NumPy reads 1.5 as the integer 1, and only warns
            separator = None if self.layout.separator == " " else self.layout.separator
            table = np.loadtxt(lines, dtype, comments=None, delimiter=separator, quotechar='"', ndmin=1)
        if len(table) < len(lines):
            raise ValueError("a quote spans lines")
        features, labels = (self._gather(table, role) for role in (0, 1))
        if any(part.dtype.kind == "f" and not np.isfinite(part).all() for part in (features, labels)):
            raise ValueError("not finite")
        if labels.dtype.hasobject and (labels.shape[1] > 1 or not all(map(str.strip, set(labels.flat)))):
            raise ValueError("an empty label")
        return Block(features, labels if self.columns.labels else None)

    def _gather(self, table: Array, role: int) -> Array:
        parts = [table[str(at)] for at, run in enumerate(self.runs) if run[0] == role]
        values: Array = np.concatenate(parts, axis=1) if parts else np.empty((len(table), 0))
        return values if self.orders[role] is None else values[:, self.orders[role]]

    def _cell_by_cell(self, lines: list[str], first_line: int) -> Block | None:
        layout, columns = self.layout, self.columns
        features, labels = [], []
        for line, cells in split_rows(lines, layout.separator, first_line):
            if len(cells) != layout.width and (
                any(map(str.strip, cells[layout.width :])) or not all(layout.is_blank[len(cells) :])
            ):
                raise FileError(
                    f"line {line} has {len(cells)} cells, but the other rows have {layout.width}."
                )
            cells += [""] * (layout.width - len(cells))
            features.append([self._number(cells[at], line, at) for at in columns.features])
            labels.append([self._label(cells[at], line, at) for at in columns.labels])
        if not features:
            return None
        return Block(np.array(features, float), np.array(labels, object) if columns.labels else None)

    def _number(self, cell: str, line: int, at: int) -> float:
        value = self.layout.number(cell)
        if math.isfinite(value):
            return value
        place = f"line {line}, column {self.layout.title(at)}{'' if self.layout.header else ' (from 0)'}"
        if not cell.strip():
            raise FileError(f"{place} is empty.")
        if (
            to_number(cell.replace(",", "").replace(".", ""), False) is not None
            and not cell.strip().isalpha()
        ):
            raise FileError(
                f"{place}: the mark in {cell!r} may be for decimals or thousands. Use plain numbers."
            )
        raise FileError(f"{place}: {cell[:40]!r} is not a finite number.")

    def _label(self, cell: str, line: int, at: int) -> Any:
        if len(self.columns.labels) > 1 or not cell.strip():
            return self._number(cell, line, at)
        is_number = self.layout.decimal_comma and "," in cell and math.isfinite(self.layout.number(cell))
        return self.layout.number(cell) if is_number else cell
