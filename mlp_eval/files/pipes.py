"""Keeps what comes through stdin or a pipe, since data are read more than once."""

import os
import sys
from collections.abc import Iterator
from typing import IO

from mlp_eval.errors import FileError
from mlp_eval.files.content import signature_of
from mlp_eval.files.copies import CHUNK_BYTES, Copy, chunks_of, spooled

NO_TEXT = bytes(8)  # so many zero bytes in a row are text in no encoding

# What came through each pipe, by its device and inode. None where the reading broke off.
_drained: dict[tuple[int, int], IO[bytes] | None] = {}


def of_pipe(path: str) -> Copy:
    def fill() -> IO[bytes]:
        with open(path, "rb") as pipe:
            return _drain(pipe)

    return Copy.named(path, fill)


def of_stdin() -> Copy:
    def fill() -> IO[bytes]:
        if sys.stdin is None:
            raise FileError("it is closed.")
        return _drain(sys.stdin.buffer)

    return Copy.named("stdin", fill)


def _drain(pipe: IO[bytes]) -> IO[bytes]:
    if pipe.isatty():
        raise FileError("it is a terminal. Pipe the data in, or name a file.")
    status = os.fstat(pipe.fileno())
    identity = status.st_dev, status.st_ino
    if identity in _drained and not _drained[identity]:
        raise FileError("an earlier reading of it broke off, and its start is gone.")
    head = pipe.read(CHUNK_BYTES)
    if not head:  # as when a command starts again after an answer at the prompt
        return _drained.get(identity) or spooled([], "bytes")
    _drained[identity] = None
    file = _drained[identity] = spooled(_rest(head, pipe), "bytes from a pipe")
    return file


def _rest(head: bytes, pipe: IO[bytes]) -> Iterator[bytes]:
    # What is plainly no data is refused now, since it may never end.
    if head.startswith(NO_TEXT) and signature_of(head) == "binary":
        raise FileError("it starts with zero bytes, as no format of data does.")
    yield head
    yield from chunks_of(pipe)
