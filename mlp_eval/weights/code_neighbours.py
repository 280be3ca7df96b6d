"""Finds the scripts and notebooks near a file. They are named to the user, and never applied unasked."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from operator import attrgetter

from mlp_eval.errors import Question, listing

SUFFIXES = (".py", ".ipynb")
MOST_ENTRIES, MOST_FOLDERS, MOST_FILES, LARGEST_FILE = 500, 100, 100, 20 << 20
# A project's top folder has one of these. Lightning saves its checkpoints three folders below it.
MARKS_OF_A_PROJECT = (".git", "README.md", "pyproject.toml", "requirements.txt", "lightning_logs")
MOST_LEVELS_UP = 4
WITHOUT_OWN_CODE = r"[._]|v?env$|node_modules|site-packages|wandb|mlruns|lightning_logs|\d+$"


def mentioning(pattern: str, near: Iterable[str]) -> list[str]:
    """Those whose text has the pattern, nearest first."""
    return [path for path, text in texts_near(near) if re.search(pattern.encode(), text)]


def texts_near(near: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    paths: dict[str, str] = {}
    for folder in dict.fromkeys(os.path.dirname(each) for each in near):
        for path in islice(_code_near(folder), MOST_FILES):
            paths.setdefault(os.path.realpath(path), path)
    for path in paths.values():
        with suppress(OSError), open(path, "rb") as file:
            yield path, file.read(LARGEST_FILE)


def _code_near(folder: str) -> Iterator[str]:
    """All of the project that holds the folder. Outside one: the folder, the one above, and their `src`."""
    above = [os.path.normpath(os.path.join(folder, *[os.pardir] * up)) for up in range(MOST_LEVELS_UP + 1)]
    top = next(filter(_is_a_project, above), None)
    waiting = [(each, bool(top)) for each in dict.fromkeys([above[0], top or above[1]])]
    for each, goes_deeper in islice(waiting, MOST_FOLDERS):  # which grows meanwhile
        with suppress(OSError), os.scandir(each) as scanned:
            for entry in sorted(islice(scanned, MOST_ENTRIES), key=attrgetter("name")):
                is_searched = entry.name == "src" or (
                    goes_deeper and not re.match(WITHOUT_OWN_CODE, entry.name)
                )
                if entry.name.endswith(SUFFIXES) and entry.is_file():
                    yield os.path.normpath(entry.path)
                elif is_searched and entry.is_dir(follow_symlinks=False):
                    waiting.append((entry.path, True))


def _is_a_project(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, mark)) for mark in MARKS_OF_A_PROJECT)


def code_question(files: list[str], hint: str, otherwise: str) -> Question:
    names = listing([os.path.basename(each) for each in files])
    return Question(
        "code", "the code that defines the model", otherwise, f"{names} {hint}", files=tuple(files)
    )
