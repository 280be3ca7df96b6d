"""Where a table's bytes come from: a file, or a reader that stands in for one."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import IO, TypeVar

from mlp_eval.files.content import is_plain, open_unpacked, unchanged

Part = TypeVar("Part")
OpenBytes = Callable[[], IO[bytes]]  # each call gives a fresh, independent reader that can seek


class TableFile:
    def __init__(self, name: str, open_bytes: OpenBytes | None) -> None:
        self.name = name
        self._opened = None if open_bytes else os.stat(name)
        self.open: OpenBytes = open_bytes or (lambda: open_unpacked(name))
        with self.open() as file:
            self.is_plain = not open_bytes and is_plain(file)
            # A compressed file can only seek by unpacking all that comes before.
            self.size = file.seek(0, io.SEEK_END) if open_bytes or self.is_plain else None
        self.stored_bytes = self._opened.st_size if self._opened else self.size or 0

    def watched(self, parts: Iterator[Part]) -> Iterator[Part]:
        """Checks after each part that the file is still the one that was opened."""
        while True:
            with unchanged(self.name, self._opened) if self._opened else nullcontext():
                part = next(parts, None)
            if part is None:
                return
            yield part
