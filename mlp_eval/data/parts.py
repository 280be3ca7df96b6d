"""Regroups and samples a stream of parts, each a list of arrays over the same rows."""

from collections.abc import Iterable, Iterator

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.data.source import Parts

GOLDEN_RATIO = 0.6180339887498949  # its multiples fall evenly, and in step with no pattern in the rows
BLOCK_VALUES = 500_000
SAMPLE_ROWS = 2_000
SAMPLE_VALUES = 2_000_000
SAMPLE_SPANS = 100  # places at which a source that can seek is sampled


def sample_rows(width: int) -> int:
    """Fewer of wide rows, so that a sample stays small."""
    return max(100, min(SAMPLE_ROWS, SAMPLE_VALUES // max(width, 1)))


def block_rows(width: int) -> int:
    """For a pass that only reads, and so needs no whole batches."""
    return 1 + BLOCK_VALUES // width


def joined(parts: list[list[Array]]) -> list[Array]:
    return parts[0] if len(parts) == 1 else [_concatenated(arrays) for arrays in zip(*parts, strict=True)]


def _concatenated(arrays: tuple[Array, ...]) -> Array:
    # One part of a table may have its labels as numbers, and the next as text.
    has_text = any(array.dtype.hasobject for array in arrays)
    return np.concatenate(arrays, dtype=object if has_text else None)


def in_blocks_of(rows: int, parts: Iterable[list[Array]]) -> Parts:
    """Every block but the last has exactly `rows` rows. Parts of that size are not copied."""
    held: list[list[Array]] = []
    count = 0
    for part in parts:
        while (missing := rows - count) <= len(part[0]):
            yield joined([*held, [array[:missing] for array in part]])
            held, count, part = [], 0, [array[missing:] for array in part]
        if len(part[0]):
            held.append(part)
            count += len(part[0])
    if held:
        yield joined(held)


def thinned(parts: Iterable[list[Array]], most: int) -> list[Array]:
    """All the rows if they are few, else at least half of `most`, evenly from all over them."""
    kept: list[Array] = []
    start, share = 0, 1.0
    for part in parts:
        turns = np.arange(start, start + len(part[0])) * GOLDEN_RATIO % 1
        start += len(turns)
        chosen = [array[turns < share] for array in (turns, *part)]
        kept = joined([kept, chosen]) if kept else chosen
        while len(kept[0]) > most:
            share /= 2
            kept = [array[kept[0] < share] for array in kept]
    return kept[1:]


def spans(total: int, rows: int) -> Iterator[range]:
    """Consecutive runs of `rows` rows that cover `total`."""
    return (range(start, min(start + rows, total)) for start in range(0, total, rows))


def sample_spans(total: int, rows: int) -> list[range]:
    """Short runs at even distances, with about `rows` rows in all."""
    if total <= rows:
        return [range(total)]
    length = max(1, rows // SAMPLE_SPANS)
    starts = np.linspace(0, total - length, rows // length).astype(int).tolist()
    return [range(start, start + length) for start in starts]
