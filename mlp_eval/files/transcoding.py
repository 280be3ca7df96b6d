"""Copies of a file in the form that its reader needs: unpacked, or as UTF-8."""

import codecs
from collections.abc import Iterator
from itertools import chain
from typing import IO

from mlp_eval.errors import FileError
from mlp_eval.files.content import open_unpacked
from mlp_eval.files.copies import Copy, chunks_of, spooled


def unpacked(path: str) -> Copy:
    """For the formats that are read out of order, which decompression cannot do."""

    def fill() -> IO[bytes]:
        with open_unpacked(path) as file:
            return spooled(chunks_of(file), "bytes after decompression")

    return Copy.named(path, fill)


def as_utf8(path: str, encoding: str) -> Copy:
    return Copy.named(path, lambda: spooled(_transcoded(path, encoding), "bytes of text with --encoding"))


def _transcoded(path: str, encoding: str) -> Iterator[bytes]:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    with open_unpacked(path) as file:
        for chunk in chain(chunks_of(file), [b""]):
            try:
                content = decoder.decode(chunk, final=not chunk).encode()
            except UnicodeError as error:
                raise _undecodable(error, encoding, line) from None
            if b"\0" in content:
                raise FileError(f"it has zero bytes when read as {encoding}. Check --encoding.")
            line += content.count(b"\n")
            yield content


def _undecodable(error: UnicodeError, encoding: str, first_line: int) -> FileError:
    if not isinstance(error, UnicodeDecodeError):
        return FileError(f"it is not {encoding} text ({error}). Check --encoding.")
    line = first_line + error.object[: error.start].decode(encoding, "replace").count("\n")
    return FileError(f"line {line} is not {encoding} text ({error.reason}). Check --encoding.")
