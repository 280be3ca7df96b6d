"""Opens a path that the user named for output, so that nothing of theirs is lost."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import BinaryIO

from mlp_eval.errors import FileError, UsageError
from mlp_eval.files.atomic import atomic_write
from mlp_eval.files.content import HEAD_BYTES, signature_of
from mlp_eval.files.faults import writing

STDOUT, STDERR = 1, 2


@contextmanager
def open_output(path: str) -> Iterator[BinaryIO]:
    """An ordinary file is replaced atomically. A stream is written to where it stands."""
    descriptor = _open_descriptor(path)
    if descriptor is None and (os.path.isfile(path) or not os.path.exists(path)):
        _expect_writable(path)
        with atomic_write(path) as file:
            yield file
    else:
        with writing(path), open(path if descriptor is None else os.dup(descriptor), "ab") as stream:
            yield stream


def open_report(path: str) -> AbstractContextManager[BinaryIO]:
    expect_replaceable_by_report(path)
    return open_output(path)


def expect_replaceable_by_report(path: str) -> None:
    """Predictions and pages are text, so a file of any other kind is no earlier run's: it is data."""
    if not os.path.isfile(path) or _open_descriptor(path) is not None:
        return
    _expect_writable(path)
    with writing(path), open(path, "rb") as file:
        head = file.read(HEAD_BYTES)
    if signature_of(head) not in ("text", "html"):
        raise UsageError(f"{path} holds something other than a report or a table. Write to another file.")


def _open_descriptor(path: str) -> int | None:
    """Which of this process's open files the path is. `>> log.txt` makes /dev/stdout an ordinary file."""
    if path == "-":
        return STDOUT
    if numbered := re.fullmatch(r"/(dev|proc/self)/fd/(\d{1,6})", path):
        return int(numbered[2])
    for descriptor in STDOUT, STDERR:
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


def _expect_writable(path: str) -> None:
    """Renaming would replace a read-only file all the same, and root may write to any."""
    if os.path.exists(path) and not (os.stat(path).st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise FileError(f"{path} is read-only. Write to another file.")
