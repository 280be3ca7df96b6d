"""Temporary copies of what cannot be read twice, or cannot be read as it stands."""

import io
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from threading import Lock
from typing import IO

from mlp_eval.errors import FileError
from mlp_eval.files import limits

CHUNK_BYTES = 1 << 20

Fill = Callable[[], IO[bytes]]


class Copy(str):
    """Stands for a path. Its text is the name to show, and its content is fetched when first needed."""

    _fill: Fill
    _file: IO[bytes] | None = None
    _lock = Lock()  # readers share the one position of a file

    @classmethod
    def named(cls, name: str, fill: Fill) -> "Copy":
        copy = cls(name)
        copy._fill = fill
        return copy

    def content(self) -> IO[bytes]:
        self._file = self._file or self._fill()
        return self._file

    def open(self) -> IO[bytes]:
        """A reader with a position of its own."""
        return io.BufferedReader(_Reader(self.content(), self._lock))

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """A result that is pickled keeps only the name."""
        return str, (str(self),)


class _Reader(io.RawIOBase):
    def __init__(self, file: IO[bytes], lock: Lock) -> None:
        self._file, self._lock, self._position = file, lock, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with self._lock:
            self._file.seek(self._position)
            self._position = self._file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        with self._lock:
            self._file.seek(self._position)
            chunk = self._file.read(len(buffer))
        buffer[: len(chunk)] = chunk
        self._position += len(chunk)
        return len(chunk)


def spooled(chunks: Iterable[bytes], what: str) -> IO[bytes]:
    """The file has no name, so it is gone however the process ends."""
    with tempfile.TemporaryFile() as file:
        room = shutil.disk_usage(tempfile.gettempdir()).free // 2
        for chunk in chunks:
            limits.check(file.tell() + len(chunk), limits.COPIED_BYTES, what)
            if file.tell() + len(chunk) > room:
                raise FileError(f"{tempfile.gettempdir()} has no room for a copy of it. Set TMPDIR.")
            file.write(chunk)
        descriptor = os.dup(file.fileno())
    kept = open(descriptor, "rb", closefd=False)  # noqa: SIM115
    weakref.finalize(kept, os.close, descriptor)
    return kept


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, CHUNK_BYTES), b"")
