"""Finds the scripts and notebooks near a file. They are named to the user, and never applied unasked."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from mlp_eval.errors import Question, listing

SUFFIXES = (".py", ".ipynb")
MOST_ENTRIES, MOST_FILES, LARGEST_FILE = 500, 60, 20 << 20
# Weights often lie in a folder such as `checkpoints`, beside one of these.
CODE_FOLDERS = ("src", "model", "models", "code", "scripts", "notebooks", "src/model", "src/models")


def mentioning(pattern: str, near: Iterable[str]) -> list[str]:
    """Those whose text has the pattern, nearest first."""
    paths: dict[str, str] = {}
    for path in (path for each in near for path in _code_near(each)):
        paths.setdefault(os.path.realpath(path), path)
    found = []
    for path in islice(paths.values(), MOST_FILES):
        with suppress(OSError), open(path, "rb") as file:
            found += [path] if re.search(pattern.encode(), file.read(LARGEST_FILE)) else []
    return found


def _code_near(path: str) -> Iterator[str]:
    folder = os.path.dirname(path)
    above = os.path.normpath(os.path.join(folder, os.pardir))
    for each in folder, above, *(os.path.join(top, name) for top in (folder, above) for name in CODE_FOLDERS):
        with suppress(OSError), os.scandir(each or os.curdir) as entries:
            names = [entry.name for entry in islice(entries, MOST_ENTRIES) if entry.is_file()]
            yield from (
                os.path.normpath(os.path.join(each, name))
                for name in sorted(names)
                if name.endswith(SUFFIXES)
            )


def code_question(files: list[str], hint: str, otherwise: str) -> Question:
    names = listing([os.path.basename(each) for each in files])
    return Question(
        "code", "the code that defines the model", otherwise, f"{names} {hint}", files=tuple(files)
    )
