"""The sizes of an Arrow IPC file's batches, which pyarrow tells only once it has unpacked them.

They are in flatbuffers, whose fields are numbered as in Arrow's Message.fbs and File.fbs.
"""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

FILE_MAGIC = b"ARROW1"
CONTINUATION = -1  # comes before a message's length, except in files from before Arrow 0.15
DICTIONARY_BATCH, RECORD_BATCH = 2, 3


class Flatbuffer(NamedTuple):
    """One of the tables in a flatbuffer."""

    content: bytes
    start: int

    @classmethod
    def root(cls, content: bytes) -> "Flatbuffer":
        return cls(content, *struct.unpack_from("<I", content))

    def _at(self, form: str, offset: int) -> int:
        return int(struct.unpack_from(f"<{form}", self.content, offset)[0])

    def place(self, field: int) -> int:
        """0 for a field that is left out."""
        index, entry = self.start - self._at("i", self.start), 4 + 2 * field
        offset = self._at("H", index + entry) if entry < self._at("H", index) else 0
        return offset and self.start + offset

    def number(self, field: int, form: str) -> int:
        return (place := self.place(field)) and self._at(form, place)

    def child(self, field: int) -> "Flatbuffer":
        return Flatbuffer(self.content, self.place(field) + self.number(field, "I"))

    def structs(self, field: int, form: str) -> list[tuple[int, ...]]:
        if not self.place(field):
            return []
        start = self.child(field).start + 4
        end = start + self._at("I", start - 4) * struct.calcsize(form)
        return list(struct.iter_unpack(form, self.content[start:end]))


def batch_sizes(source: Any, has_footer: bool) -> Iterator[tuple[int, int]]:
    """The rows of each batch, and its bytes after decompression. A dictionary has no rows."""
    for message, body in _listed_messages(source) if has_footer else _streamed_messages(source):
        kind = message.number(1, "B")
        if kind in (DICTIONARY_BATCH, RECORD_BATCH):
            batch = message.child(2) if kind == RECORD_BATCH else message.child(2).child(1)
            buffers = batch.structs(2, "<qq") if batch.place(3) else []
            # A compressed buffer starts with its full length, or with -1 if it was left as it is.
            lengths = (max(0, _number(source, body + offset, "<q")) for offset, size in buffers if size)
            yield batch.number(0, "q") * (kind == RECORD_BATCH), sum(lengths)


def _listed_messages(source: Any) -> Iterator[tuple[Flatbuffer, int]]:
    end = source.size() - len(FILE_MAGIC) - 4
    length = _number(source, end, "<i")
    footer = Flatbuffer.root(_bytes(source, end - length, length))
    for offset, length, _ in footer.structs(2, "<qi4xq") + footer.structs(3, "<qi4xq"):
        yield Flatbuffer.root(_message(source, offset)[0]), offset + length


def _streamed_messages(source: Any) -> Iterator[tuple[Flatbuffer, int]]:
    offset = 0
    while offset != source.size():
        content, body = _message(source, offset)
        if not content:
            return
        yield (message := Flatbuffer.root(content)), body
        offset = body + message.number(3, "Q")


def _message(source: Any, offset: int) -> tuple[bytes, int]:
    """A message's description, and the offset of its body."""
    offset += 4 * (_number(source, offset, "<i") == CONTINUATION)
    length = _number(source, offset, "<i")
    return _bytes(source, offset + 4, length), offset + 4 + length


def _number(source: Any, offset: int, form: str) -> int:
    return int(struct.unpack(form, _bytes(source, offset, struct.calcsize(form)))[0])


def _bytes(source: Any, offset: int, length: int) -> bytes:
    if not 0 <= offset <= offset + length <= source.size():
        raise EOFError("a batch lies outside the file")
    return bytes(source.read_at(length, offset))
