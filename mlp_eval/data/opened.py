"""A dataset while it is in use: its source, its labels if they lie apart, and the options on rows."""

import math
from collections.abc import Generator, Sequence
from contextlib import closing
from typing import NamedTuple

from mlp_eval.arrays import Array, Rows
from mlp_eval.data.array_sets import ArraySet
from mlp_eval.data.options import DataOptions
from mlp_eval.data.parts import in_blocks_of, sample_rows, thinned
from mlp_eval.data.source import Labels, Parts, Request, Source
from mlp_eval.errors import FileError, UsageError
from mlp_eval.files.faults import reading

HEAD_ROWS = 100


class Block(NamedTuple):
    rows: Rows
    values: dict[Request, Array]


class OpenData:
    def __init__(
        self,
        name: str,
        source: Source,
        labels: Source | None,
        options: DataOptions,
        class_names: tuple[str, ...] | None,
        chosen: Array | None = None,
    ) -> None:
        self.name = name
        self.source = source
        self.labels = labels
        self.options = options
        self.class_names = class_names
        self.chosen = chosen  # for each row, whether it is used; None for all
        self._samples: dict[tuple[Request, ...], list[Array]] = {}
        self._heads: dict[Request, Array] = {}

    def only(self, chosen: Array | None) -> "OpenData":
        """The same data with other rows in use, and without --limit."""
        options = self.options._replace(limit=None)
        return OpenData(self.name, self.source, self.labels, options, self.class_names, chosen)

    def count(self, features: Request) -> int | None:
        """The number of rows, if it is known ahead."""
        total = self.source.count([features]) if self.chosen is None else int(self.chosen.sum())
        return total and min(total, self.options.limit or total)

    def blocks(self, requests: Sequence[Request], rows: int) -> Generator[Block, None, None]:
        """One pass, `rows` rows at a time. The first request is for features. Equal ones are read once."""
        requests, start, limit = list(dict.fromkeys(requests)), 0, self.options.limit
        rows = min(rows, limit or rows)
        with reading(self.name), closing(self._parts(requests, rows)) as parts:
            for part in parts if self.chosen is None else in_blocks_of(rows, _among(self.chosen, parts)):
                arrays = [array[: limit and limit - start] for array in part]
                numbers = range(start, start + len(arrays[0])) if self.chosen is None else arrays.pop()
                yield Block(numbers, dict(zip(requests, self._upright(requests, arrays), strict=True)))
                start += len(numbers)
                if start == limit:
                    break
            if not start:
                raise FileError("it has 0 rows, and at least 1 is needed.")

    def _parts(self, requests: list[Request], rows: int) -> Parts:
        if self.labels and any(isinstance(request, Labels) for request in requests):
            from mlp_eval.data.joining import with_labels

            yield from with_labels(self.source, self.labels, requests, rows)
        else:
            with closing(self.source.read(requests, rows)) as parts:
                yield from in_blocks_of(rows, parts)

    def head(self, features: Request) -> Array:
        """The first rows, which are quick to get."""
        if features not in self._heads:
            with closing(self.blocks([features], HEAD_ROWS)) as blocks:
                self._heads[features] = next(blocks).values[features]
        return self._heads[features]

    def sample(self, *requests: Request) -> list[Array]:
        """Rows from all over the data, which may be sorted: an array for each request."""
        if requests not in self._samples:
            rows = sample_rows(self.head(requests[0]).shape[1])
            self._samples[requests] = self._quick_sample(requests, rows) or thinned(
                (list(block.values.values()) for block in self.blocks(requests, rows)), rows
            )
        return self._samples[requests]

    def _quick_sample(self, requests: Sequence[Request], rows: int) -> list[Array] | None:
        # The features of a random part look like those of the whole. Labels would let other rows be scored.
        is_like_the_whole = self.chosen is None or (self.options.test_size and len(requests) == 1)
        if self.options.limit or not is_like_the_whole:
            return None
        with reading(self.name):
            if not self.labels or len(requests) == 1:
                arrays = self.source.sample(requests, rows)
            elif isinstance(self.source, ArraySet) and isinstance(self.labels, ArraySet):
                # Arrays of one length are sampled at the same rows.
                features, labels = (
                    self.source.sample(requests[:1], rows),
                    self.labels.sample(requests[1:], rows),
                )
                arrays = features and labels and features + labels
            else:
                return None
        return arrays and self._upright(requests, arrays)

    def _upright(self, requests: Sequence[Request], arrays: list[Array]) -> list[Array]:
        if not self.options.transpose_images:
            return arrays
        pairs = zip(requests, arrays, strict=True)
        return [array if isinstance(request, Labels) else _transposed(array) for request, array in pairs]


def _among(chosen: Array, parts: Parts) -> Parts:
    """The chosen rows of each part, with one more array for their numbers."""
    start = 0
    for part in parts:
        kept = chosen[start : start + len(part[0])].nonzero()[0]
        yield [*(array[kept] for array in part), start + kept]
        start += len(part[0])


def _transposed(images: Array) -> Array:
    side = math.isqrt(images.shape[1])
    if side * side != images.shape[1]:
        raise UsageError(f"--transpose-images needs square images, and these have {images.shape[1]} values.")
    return images.reshape(-1, side, side).swapaxes(1, 2).reshape(images.shape)
