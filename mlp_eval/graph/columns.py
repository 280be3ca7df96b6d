"""Builds preprocessing column by column, as transformers pick, change and join them."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.categories import UNSEEN, Categories
from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.graph.operations import OPERATIONS
from mlp_eval.graph.preprocessing import Preprocessing, with_gaps_for_undefined
from mlp_eval.graph.steps import Graph, Step, needed_steps

INPUT = 0
Category = str | float  # NaN for a gap


class Column(NamedTuple):
    """One unit of one of the graph's values."""

    value: int
    at: int
    name: str | None = None
    origin: int | None = None  # the input that it still is, with at most its gaps filled
    source: int | None = None  # the one input that it was made from, if nothing was added or mixed in


class ColumnBuilder:
    """Picking and joining columns is slicing and adding lists. The steps for that are added as needed."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._widths: dict[int, int] = {}
        self._inputs: list[Column] = []
        self._texts: dict[int, dict[str, int]] = {}  # for each input that holds text, the code of each
        self._closed: set[int] = set()
        self._numeric: set[int | None] = set()  # inputs that are computed with
        self._units = 0

    def input(self, name: str | None = None) -> Column:
        at = len(self._inputs)
        limits.check(at + 1, limits.FEATURES, "inputs")
        self._inputs.append(Column(INPUT, at, name, origin=at, source=at))
        return self._inputs[-1]

    def inputs(self, names: Sequence[str] | None, count: int) -> list[Column]:
        limits.check(count, limits.FEATURES, "inputs")
        return list(map(self.input, names)) if names else [self.input() for _ in range(count)]

    def apply(self, operation: str, name: str, columns: Sequence[Column], **parameters: Any) -> list[Column]:
        """The outputs keep the columns' names if the operation works on each by itself, else have none."""
        try:
            width = OPERATIONS[operation].width(len(columns), **parameters)
        except ValueError as misfit:
            raise FileError(f"{name} {misfit}, but is given {len(columns)} columns.") from None
        value = self._add(operation, name, parameters, (self._gathered(columns),), width)
        if operation in ("fill", "mark-gaps"):
            return [column._replace(value=value, at=at) for at, column in enumerate(columns)]
        if operation not in ("recode", "is-gap"):
            self.expect_numbers(columns)
        if OPERATIONS[operation].is_by_column:
            return [column._replace(value=value, at=at, origin=None) for at, column in enumerate(columns)]
        return [Column(value, at) for at in range(width)]

    def code(self, column: Column, category: Category) -> float:
        """The number that stands for a category in this column. Text makes it a column of text."""
        if not isinstance(category, str):
            self.expect_numbers([] if math.isnan(category) else [column])
            return float(category)
        if column.origin is None:
            raise FileError(f"a step looks for the text {category[:40]!r} in a column that holds numbers.")
        codes = self._texts.setdefault(column.origin, {})
        return codes.setdefault(category, len(codes))

    def recode(
        self,
        name: str,
        column: Column,
        categories: Sequence[Category],
        values: Sequence[float],
        other: float | None,
    ) -> Column:
        """Each category becomes its value. Any other becomes `other`, or is an error if that is None."""
        keys = np.array([self.code(column, category) for category in categories], float)
        if other is None and column.origin in self._texts:
            self._closed.add(column.origin)
        order = np.argsort(keys)
        table = {"keys": keys[order], "values": np.array(values, float)[order]}
        settings = {"other": math.nan if other is None else float(other), "is_strict": other is None}
        name = f"{name} of {column.name}" if column.name else name
        return self.apply("recode", name, [column], **table, **settings)[0]

    def dummy(self, column: Column, name: str, category: Category | None = None) -> Column:
        """1 where the column has the category, as in `pandas.get_dummies`. By default the name ends in it."""
        category = name[len(column.name or "") + 1 :] if category is None else category
        return self.recode("dummy", column, [category], [1], other=0)._replace(name=name, source=None)

    def holds_text(self, column: Column) -> bool:
        return column.origin is not None and bool(self._texts.get(column.origin))

    def holds_numbers(self, column: Column) -> bool:
        return column.origin is None or column.origin in self._numeric

    def expect_numbers(self, columns: Sequence[Column]) -> None:
        self._numeric.update(column.origin for column in columns)

    @property
    def mixed_inputs(self) -> list[int]:
        """Those that one step takes as text and another as a number."""
        return [at for at, codes in self._texts.items() if codes and at in self._numeric]

    def inline(self, part: Preprocessing, columns: Sequence[Column]) -> list[Column]:
        """The outputs of finished preprocessing, when it is given these columns."""
        if len(columns) != part.graph.input_width:
            raise FileError(f"{part.name} takes {part.graph.input_width} columns, not {len(columns)}.")
        columns = [
            self._coded_as(part.categories[at], column) if at in part.categories else column
            for at, column in enumerate(columns)
        ]
        values, widths = {part.graph.input: self._gathered(columns)}, part.graph.widths()
        for operation, name, parameters, inputs, output in part.graph.steps:
            read = tuple(values[value] for value in inputs)
            values[output] = self._add(operation, name, dict(parameters), read, widths[output])
        names = part.outputs or [None] * widths[part.graph.output]
        origins = {at: columns[source].origin for at, source in part.carried.items()}
        self._numeric.update(columns[at].origin for at in part.numeric)
        return [
            Column(
                values[part.graph.output],
                at,
                name,
                origins.get(at),
                columns[at].source if part.keeps_columns else None,
            )
            for at, name in enumerate(names)
        ]

    def _coded_as(self, categories: Categories, column: Column) -> Column:
        codes = [self.code(column, name) for name in categories.names]
        if column.origin is not None:
            self._texts.setdefault(column.origin, {})
            self._closed.update([column.origin] * categories.is_closed)
        if codes == list(range(len(codes))):
            return column
        return self.recode(
            "codes", column, [*categories.names, math.nan], [*range(len(codes)), math.nan], UNSEEN
        )

    def finish(self, name: str, outputs: Sequence[Column]) -> Preprocessing:
        """An input that nothing reads is left out if it has a name. Else it may hold anything."""
        if not outputs:
            raise FileError(f"{name} leaves no columns.")
        for at in self.mixed_inputs:
            raise FileError(f"{name} takes {self._inputs[at].name or at} both as text and as a number.")
        steps = needed_steps(self._steps, self._gathered(outputs))
        picks = [step for step in steps if step.inputs == (INPUT,)]
        used = {at for step in picks for at in step.parameters["columns"].tolist()}
        used |= self._numeric  # a column that a selector drops is still one of the model's features
        is_named = all(column.name for column in self._inputs)
        kept = [at for at in range(len(self._inputs)) if at in used or not is_named]
        places = {at: place for place, at in enumerate(kept)}
        return Preprocessing(
            name,
            with_gaps_for_undefined(Graph(len(kept), _renumbered_picks(steps, places))),
            inputs=_names([self._inputs[at] for at in kept]),
            outputs=_names(outputs),
            categories={
                place: Categories(list(self._texts.get(at, ())), at in self._closed)
                for at, place in places.items()
                if self._texts.get(at) or at not in used
            },
            carried={at: places[each.origin] for at, each in enumerate(outputs) if each.origin is not None},
            numeric=frozenset(places[at] for at in kept if at in self._numeric),
            keeps_columns=[column.source for column in outputs] == kept,
        )

    def _add(
        self, operation: str, name: str, parameters: dict[str, Any], inputs: tuple[int, ...], width: int
    ) -> int:
        self._units += width
        limits.check(width, limits.FEATURES, "columns")
        limits.check(self._units, limits.COLUMNS_IN_ALL_STEPS, "columns in all steps")
        limits.check(len(self._steps), limits.TENSORS, "entries")
        output = len(self._steps) + 1
        self._steps.append(Step(operation, name, parameters, inputs, output))
        self._widths[output] = width
        return output

    def _gathered(self, columns: Sequence[Column]) -> int:
        """A value that holds just these columns. The input is always picked from, since it may yet grow."""
        parts = []
        for value, run in groupby(columns, lambda column: column.value):
            places = [column.at for column in run]
            if value == INPUT or not _is_whole(places, self._widths[value]):
                value = self._add("select", "columns", {"columns": np.array(places)}, (value,), len(places))
            parts.append(value)
        return parts[0] if len(parts) == 1 else self._add("concat", "columns", {}, tuple(parts), len(columns))


def _is_whole(places: list[int], width: int) -> bool:
    return len(places) == width and places == list(range(width))


def _names(columns: Sequence[Column]) -> tuple[str, ...] | None:
    names = tuple(column.name for column in columns if column.name)
    return names if len(set(names)) == len(columns) else None


def _renumbered_picks(steps: list[Step], places: dict[int, int]) -> list[Step]:
    """The steps for the inputs that are kept. A pick of all inputs in their order is left out."""
    whole, renumbered = set(), []
    for step in steps:
        if step.inputs == (INPUT,):
            columns = [places[at] for at in step.parameters["columns"].tolist()]
            if _is_whole(columns, len(places)) and step is not steps[-1]:
                whole.add(step.output)
                continue
            step = step._replace(parameters={"columns": np.array(columns)})
        renumbered.append(step._replace(inputs=tuple(INPUT if at in whole else at for at in step.inputs)))
    return renumbered
