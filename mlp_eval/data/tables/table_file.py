"""Where a table's bytes come from: a file, or a reader that stands in for one."""

import io
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import IO

from mlp_eval.files.content import is_plain, open_unpacked, unchanged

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

    def unchanged(self) -> AbstractContextManager[None]:
        return unchanged(self.name, self._opened) if self._opened else nullcontext()
