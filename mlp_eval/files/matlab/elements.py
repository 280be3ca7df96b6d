"""The data elements of a level-5 MAT file. Each is a tag, with a type and a size, and then its bytes."""

import struct
import zlib
from collections.abc import Iterator

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.files.matlab.values import Allowance, characters_of

HEADER_BYTES, TAG_BYTES = 128, 8
BYTE_ORDERS = {b"IM": "<", b"MI": ">"}  # by the header's last two bytes
NUMBER_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
CHARACTER_TYPES = {1: "u1", 2: "u1", 4: "u2", 17: "u2", 18: "u4"}
MATRIX, COMPRESSED, UTF8 = 14, 15, 16
PACKED_BYTES_OF_A_TAG = 1000  # enough for the tables of codes that come ahead of it
CUT_SHORT = "it is a MATLAB file that is cut short. Save or download it again."


class Elements:
    """Takes one element after another from the bytes of a variable."""

    def __init__(self, content: bytes | memoryview, order: str) -> None:
        self.content, self.order, self.at = memoryview(content), order, 0

    def take(self, size: int) -> memoryview:
        self.at += size
        if self.at > len(self.content):
            raise ValueError("a variable ends too early")
        return self.content[self.at - size : self.at]

    def tag(self) -> tuple[int, int]:
        kind, size = struct.unpack(f"{self.order}II", self.take(TAG_BYTES))
        return kind, size

    def element(self) -> tuple[int, memoryview]:
        kind, size = self.tag()
        if small_size := kind >> 16:  # up to four bytes may lie in the tag's second half
            return kind & 0xFFFF, self.content[self.at - 4 : self.at][:small_size]
        content = self.take(size)
        self.at += -size % TAG_BYTES
        return kind, content

    def numbers(self) -> Array:
        return self.as_numbers(*self.element())

    def as_numbers(self, kind: int, content: memoryview) -> Array:
        if kind not in NUMBER_TYPES:
            raise ValueError(f"numbers have the unknown type {kind}")
        dtype = np.dtype(self.order + NUMBER_TYPES[kind])
        if len(content) % dtype.itemsize:
            raise ValueError("numbers end in the middle of one")
        return np.frombuffer(content, dtype)

    def counts(self) -> Array:
        values = self.numbers()
        if values.dtype.kind == "f" or (values < 0).any():
            raise ValueError("a size or an index is not a count")
        return values

    def text(self) -> str:
        kind, content = self.element()
        if kind == UTF8:
            return str(content, "utf-8", "replace")
        if kind not in CHARACTER_TYPES:
            raise ValueError(f"text has the unknown type {kind}")
        return characters_of(np.frombuffer(content, self.order + CHARACTER_TYPES[kind]))


def variables_in(content: bytes) -> Iterator[Elements]:
    """The sizes that the variables state are checked first, and their true sizes as they are unpacked."""
    if len(content) < HEADER_BYTES:
        raise FileError(CUT_SHORT)
    if not (order := BYTE_ORDERS.get(content[HEADER_BYTES - 2 : HEADER_BYTES])):
        raise ValueError("its header gives no byte order")
    stored = list(_stored_variables(Elements(memoryview(content)[HEADER_BYTES:], order)))
    most = limits.unpacked_limit(len(content))
    stated, unpacked = Allowance(most), Allowance(most)
    for is_packed, variable in stored:
        head = _unpacked(variable[:PACKED_BYTES_OF_A_TAG], TAG_BYTES) if is_packed else variable
        stated.spend(Elements(head, order).tag()[1])
    for is_packed, variable in stored:
        whole = _unpacked(variable, most - unpacked.spent + 1) if is_packed else variable
        unpacked.spend(len(whole))
        yield Elements(whole, order)


def _stored_variables(file: Elements) -> Iterator[tuple[bool, memoryview]]:
    """Whether each is packed, and the bytes that hold its own tag and all that follows."""
    count = 0
    while (start := file.at) < len(file.content):
        limits.check(count := count + 1, limits.TENSORS, "entries")
        try:
            kind, size = file.tag()
            content = file.take(size)
        except ValueError:
            raise FileError(CUT_SHORT) from None
        yield kind == COMPRESSED, content if kind == COMPRESSED else file.content[start : file.at]


def _unpacked(packed: memoryview, most: int) -> bytes:
    """Some releases of MATLAB leave out the mark that ends a stream, so it is not asked for."""
    return zlib.decompressobj().decompress(packed, most)
