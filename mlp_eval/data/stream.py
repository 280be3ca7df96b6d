"""One pass over any source: whole batches, class numbers for labels, and what its pixels are."""

import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mlp_eval.activations import Array
from mlp_eval.data.source import SAMPLE_ROWS, Block, DataOptions, Source, Wanted, is_square
from mlp_eval.errors import FileError, UsageError
from mlp_eval.files.faults import reading
from mlp_eval.model import Fact

UNIT_TOP = 1.5  # resampling may take pixels in 0..1 a little past 1, but no 8-bit image peaks here


class Rows(NamedTuple):
    start: int  # the number of the first row, from 0
    features: Array
    labels: Array  # class numbers; empty where none were wanted


def _joined(parts: list[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    return Rows(parts[0].start, *(np.concatenate([part[at] for part in parts]) for at in (1, 2)))


def _cut(rows: Rows, begin: int, end: int | None) -> Rows:
    return Rows(rows.start + begin, rows.features[begin:end], rows.labels[begin:end])


class Stream:
    def __init__(self, name: str, source: Source, wanted: Wanted, options: DataOptions) -> None:
        self.name, self.source, self.wanted, self.options = name, source, wanted, options
        self.count = source.total_rows and min(source.total_rows, options.limit or source.total_rows)
        if options.split and not source.split:
            raise UsageError(f"{name} has no splits. Leave out --split.")
        if options.transpose_images and math.isqrt(wanted.inputs) ** 2 != wanted.inputs:
            raise UsageError(
                f"--transpose-images needs square images, and these have {wanted.inputs} values."
            )
        self._rest = self._read()
        self._ahead: deque[Rows] = deque()
        self.sample = self._read_ahead()
        self.check(self.sample)
        self.pixel_range = self._pixel_range()
        self.facts = dict(source.facts)
        if self.pixel_range:
            self.facts["pixel_range"] = Fact(f"0..{self.pixel_range}", "data")
        is_picture = self.pixel_range and is_square(wanted.inputs)
        self.image_shape = source.image_shape or ((math.isqrt(wanted.inputs),) * 2 if is_picture else None)
        for option in "label_offset", "transpose_images", "limit":
            if value := getattr(options, option):
                self.facts[option] = Fact(str(value).lower(), "option")

    def _read(self) -> Generator[Rows, None, None]:
        start, limit, side = 0, self.options.limit, math.isqrt(self.wanted.inputs)
        with reading(self.name):
            try:
                for block in self.source.blocks:
                    features, labels = _first(block, limit and limit - start)
                    if self.options.transpose_images:
                        features = features.reshape(-1, side, side).swapaxes(1, 2).reshape(features.shape)
                    yield Rows(
                        start, features, np.empty(0) if labels is None else self._encode(labels, start)
                    )
                    start += len(features)
                    if start == limit:
                        break
            finally:
                self.source.blocks.close()
            if not start:
                raise FileError("it has 0 rows, and at least 1 is needed.")

    def _encode(self, labels: Array, first_row: int) -> Array:
        try:
            return self.wanted.classes.encode(labels, first_row)
        except FileError as error:
            column = self.source.facts.get("label_column")
            if not column or column.origin == "option":
                raise
            raise FileError(
                f"{error} The labels were taken from column {column.value}: see --label-column."
            ) from None

    def _read_ahead(self) -> Rows:
        for rows in self._rest:
            self._ahead.append(rows)
            if rows.start + len(rows.features) >= SAMPLE_ROWS:
                break
        return _joined([_cut(rows, 0, SAMPLE_ROWS - rows.start) for rows in self._ahead])

    def _pixel_range(self) -> int | None:
        if self.source.files:
            return 255
        if not (self.source.is_pixels or is_square(self.wanted.inputs)):
            return None
        lowest, highest = self.sample.features.min(), self.sample.features.max()
        if lowest < 0 or highest > 255:
            return None
        return (
            1 if 0 < highest <= UNIT_TOP or (highest == 0 and self.sample.features.dtype.kind == "f") else 255
        )

    def check(self, rows: Rows, pixel_range: int | None = None) -> None:
        """Refuses values that are not finite, or that contradict the range which the first rows showed."""
        features, kind = rows.features, rows.features.dtype.kind
        if (kind != "f" and not pixel_range) or (features.dtype == np.uint8 and pixel_range == 255):
            return
        with reading(self.name):
            if not pixel_range:
                if not np.isfinite(features).all():
                    raise _not_finite(rows)
                return
            highest, lowest = features.max(axis=1), features.min()
            if not (np.isfinite(highest).all() and np.isfinite(lowest)):
                raise _not_finite(rows)
            outside = highest > UNIT_TOP if pixel_range == 1 else highest > 255
            if lowest < 0:
                outside |= features.min(axis=1) < 0
            if pixel_range == 255 and kind == "f" and (dim := highest <= 1).any():
                outside[dim] |= (features[dim] % 1 != 0).any(axis=1)
            if outside.any():
                row = features[outside.argmax()]
                raise FileError(
                    f"its first rows are pixels in 0..{pixel_range}, but row {rows.start + outside.argmax()} "
                    f"runs from {float(row.min()):g} to {float(row.max()):g}. All rows need one range."
                )

    def __iter__(self) -> Iterator[Rows]:
        """Every block but the last holds whole batches."""
        return _in_whole_batches(self._replay(), self.wanted.batch_size)

    def _replay(self) -> Iterator[Rows]:
        while self._ahead:
            yield self._ahead.popleft()
        yield from self._rest

    def close(self) -> None:
        self._rest.close()

    def row_name(self, row: int) -> str:
        return self.source.files[row] if self.source.files else f"{self.name}:{row}"


def _first(block: Block, count: int | None) -> Block:
    return Block(block.features[:count], None if block.labels is None else block.labels[:count])


def _not_finite(rows: Rows) -> FileError:
    row, column = np.argwhere(~np.isfinite(rows.features))[0]
    return FileError(
        f"row {rows.start + row}, feature {column} is {rows.features[row, column]} (counting from 0)."
    )


def _in_whole_batches(blocks: Iterable[Rows], batch_size: int) -> Iterator[Rows]:
    held: list[Rows] = []
    for rows in blocks:
        held.append(rows)
        count = rows.start + len(rows.features) - held[0].start
        if count >= batch_size:
            rows, whole = _joined(held), count - count % batch_size
            held = [_cut(rows, whole, None)] if whole < count else []
            yield _cut(rows, 0, whole)
    if held:
        yield _joined(held)
