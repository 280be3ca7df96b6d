"""Writes a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from mlp_eval.files.faults import writing


@contextmanager
def atomic_write(path: str) -> Iterator[BinaryIO]:
    """What is written takes the place of `path` only if the block ends without an error."""
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".mlp-eval-{os.urandom(6).hex()}.part")
    try:
        with writing(path):
            with open(temporary, "xb") as file:
                if os.path.exists(target):
                    os.chmod(temporary, os.stat(target).st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, target)
    finally:
        with suppress(OSError):
            os.unlink(temporary)
