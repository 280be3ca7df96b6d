"""One array that is read a run of rows at a time: idx, npy, a member of an npz, or one in memory."""

import io
import math
import os
import struct
from collections.abc import Callable, Generator, Iterable
from typing import IO, Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.files.content import HEAD_BYTES, is_plain, open_unpacked, status_of, unchanged
from mlp_eval.files.faults import reading

IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
COLUMN_BLOCK_BYTES = 16 << 20  # a column-major file costs one read for each column of each run

Runs = Generator[Array, None, None]
Opener = Callable[[], IO[bytes]]


class LazyArray(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Iterable[range]], Runs]  # given runs of rows, in rising order
    least_rows: int = 1  # shorter runs are slow to read

    @property
    def row_size(self) -> int:
        return math.prod(self.shape[1:])


def in_memory(name: str, values: Array) -> LazyArray:
    def read(spans: Iterable[range]) -> Runs:
        return (values[span.start : span.stop] for span in spans)

    return LazyArray(name, values.shape, values.dtype, read)


def _idx_header(file: IO[bytes]) -> tuple[int, tuple[int, ...], np.dtype[Any]]:
    """Its length, and the array's shape and type."""
    _, _, code, rank = file.read(4)
    return 4 + 4 * rank, struct.unpack(f">{rank}I", file.read(4 * rank)), np.dtype(IDX_TYPES[code])


def open_idx(path: str) -> LazyArray:
    with reading(path), open_unpacked(path) as file:
        return _streamed(path, path, lambda: open_unpacked(path), *_idx_header(file))


def idx_in_memory(name: str, content: bytes | memoryview) -> LazyArray:
    offset, shape, dtype = _idx_header(io.BytesIO(content[:HEAD_BYTES]))
    return in_memory(name, np.frombuffer(content, dtype, offset=offset).reshape(shape))


def open_npy(path: str, name: str, opener: Opener) -> LazyArray:
    """`opener` gives the array's bytes, which are the file at `path` or a member of it."""
    from mlp_eval.files import npy

    with reading(name), opener() as file:
        shape, column_major, dtype = npy.read_header(file)
        start = file.tell()
        column_major = column_major and sum(size > 1 for size in shape) > 1
        if not (dtype.hasobject or column_major):
            return _streamed(path, name, opener, start, shape, dtype)
        if is_plain(file) and not dtype.hasobject:
            return _column_major(path, start, shape, dtype)

    def read_whole(spans: Iterable[range]) -> Runs:
        with reading(name), opener() as file:
            most = limits.ANY_RATIO_BYTES if dtype.hasobject else start + math.prod(shape) * dtype.itemsize
            limits.check(most, limits.FILE_BYTES, "bytes")
            yield from in_memory(name, npy.loads(file.read(most)).reshape(shape)).read(spans)

    return LazyArray(name, shape, dtype, read_whole)


def _streamed(
    path: str, name: str, opener: Opener, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> LazyArray:
    row_bytes, opened = math.prod(shape[1:]) * dtype.itemsize, status_of(path)

    # Read, not mapped: a mapped file that is cut short kills the process with SIGBUS.
    def read(spans: Iterable[range]) -> Runs:
        with reading(name), opener() as file:
            limits.check(row_bytes, 8 * limits.FEATURES, "bytes in a row")
            file.read(offset)
            position = 0
            for span in spans:
                with unchanged(path, opened):
                    if span.start != position:
                        file.seek(offset + span.start * row_bytes)
                    content, position = file.read(len(span) * row_bytes), span.stop
                if len(content) < len(span) * row_bytes:
                    held = (file.seek(0, os.SEEK_END) - offset) // row_bytes
                    raise FileError(
                        f"it is cut short: it has {held} of the {shape[0]} rows that its header states."
                    )
                yield np.frombuffer(content, dtype).reshape(len(span), *shape[1:])
            if position == shape[0] and file.read(1):  # which also makes gzip verify its checksum
                raise FileError(f"it goes on after the {shape[0]} rows that its header states.")

    return LazyArray(name, shape, dtype, read)


def _column_major(path: str, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> LazyArray:
    """As `np.save` writes the values of a pandas table."""
    total, columns, opened = shape[0], math.prod(shape[1:]), status_of(path)

    def read(spans: Iterable[range]) -> Runs:
        with reading(path), open(path, "rb", buffering=0) as file:
            limits.check(columns, limits.FEATURES, "values in a row")
            for span in spans:
                block = np.empty((columns, len(span)), dtype)
                with unchanged(path, opened):
                    for index, column in enumerate(block):
                        file.seek(offset + (index * total + span.start) * dtype.itemsize)
                        if file.readinto(column.view(np.uint8).data) != column.nbytes:
                            raise FileError(f"it is cut short of the {total} rows that its header states.")
                yield block.reshape(*shape[:0:-1], -1).T

    return LazyArray(path, shape, dtype, read, COLUMN_BLOCK_BYTES // (columns * dtype.itemsize or 1))
