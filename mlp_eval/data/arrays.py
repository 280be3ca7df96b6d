"""Arrays that are read a block at a time: idx, npy, members of an npz, or one in memory."""

import math
import struct
from collections.abc import Callable, Generator
from typing import IO, Any, NamedTuple

import numpy as np

from mlp_eval.activations import Array
from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.files.content import is_plain, open_unpacked, take
from mlp_eval.files.faults import reading

IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
COLUMN_BLOCK_BYTES = 16 << 20  # a column-major file costs one read for each column of each block

Chunks = Generator[Array, None, None]


class Stored(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunks: Callable[[int], Chunks]  # given a number of rows

    @property
    def row_size(self) -> int:
        return math.prod(self.shape[1:])


def in_memory(name: str, values: Array) -> Stored:
    def chunks(rows: int) -> Chunks:
        return (values[start : start + rows] for start in range(0, len(values), rows))

    return Stored(name, values.shape, values.dtype, chunks)


def open_idx(path: str) -> Stored:
    with reading(path), open_unpacked(path) as file:
        _, _, code, rank = file.read(4)
        shape = struct.unpack(f">{rank}I", file.read(4 * rank))
    return _streamed(path, lambda: open_unpacked(path), 4 + 4 * rank, shape, np.dtype(IDX_TYPES[code]))


def open_npy(name: str, opener: Callable[[], IO[bytes]]) -> Stored:
    from mlp_eval.files import npy

    with reading(name), opener() as file:
        shape, column_major, dtype = npy.read_header(file)
        start = file.tell()
        column_major = column_major and sum(size > 1 for size in shape) > 1
        if not (dtype.hasobject or column_major):
            return _streamed(name, opener, start, shape, dtype)
        is_plain_file = is_plain(file)
    if is_plain_file and not dtype.hasobject:
        return Stored(name, shape, dtype, lambda rows: _column_major_chunks(name, start, shape, dtype, rows))

    def whole(rows: int) -> Chunks:
        with reading(name), opener() as file:
            most = limits.ANY_RATIO_BYTES if dtype.hasobject else start + math.prod(shape) * dtype.itemsize
            limits.check(most, limits.FILE_BYTES, "bytes")
            yield from in_memory(name, npy.loads(file.read(most)).reshape(shape)).chunks(rows)

    return Stored(name, shape, dtype, whole)


def _streamed(
    name: str, opener: Callable[[], IO[bytes]], offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Stored:
    def chunks(rows: int) -> Chunks:
        row_bytes = math.prod(shape[1:]) * dtype.itemsize
        with reading(name), opener() as file:
            limits.check(row_bytes, 8 * limits.FEATURES, "bytes in a row")
            file.read(offset)
            for start in range(0, shape[0], rows):
                count = min(rows, shape[0] - start)
                content = take(file, count * row_bytes)
                if len(content) < count * row_bytes:
                    held = start + len(content) // row_bytes
                    raise FileError(
                        f"it is cut short: it has {held} of the {shape[0]} rows that its header states."
                    )
                yield np.frombuffer(content, dtype).reshape(count, *shape[1:])
            if file.read(1):  # which also makes gzip verify its checksum
                raise FileError(f"it goes on after the {shape[0]} rows that its header states.")

    return Stored(name, shape, dtype, chunks)


def _column_major_chunks(
    path: str, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], rows: int
) -> Chunks:
    """As `np.save` writes the values of a pandas table."""
    total, columns = shape[0], math.prod(shape[1:])
    span = rows * max(1, COLUMN_BLOCK_BYTES // (rows * columns * dtype.itemsize))
    with reading(path), open(path, "rb", buffering=0) as file:
        for start in range(0, total, span):
            block = np.empty((columns, min(span, total - start)), dtype)
            for index, column in enumerate(block):
                file.seek(offset + (index * total + start) * dtype.itemsize)
                if file.readinto(column.view(np.uint8).data) != column.nbytes:
                    raise FileError(f"it is cut short of the {total} rows that its header states.")
            for chunk in in_memory(path, block.reshape(*shape[:0:-1], -1).T).chunks(rows):
                yield chunk.copy()
