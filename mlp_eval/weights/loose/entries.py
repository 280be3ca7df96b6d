"""Something that was saved with a model, and the words of its name."""

import re
from enum import Enum, auto
from typing import NamedTuple

from mlp_eval.weights.loose.naming import words
from mlp_eval.weights.loose.walk import Path, name_of


class Topic(Enum):
    IDLE = auto()
    THRESHOLD = auto()
    CALIBRATION = auto()
    TRANSFORMER = auto()  # an object that prepares features or labels
    SCALING = auto()
    ACTIVATION = auto()
    TASK = auto()
    NAMES = auto()  # of features or of classes
    UNKNOWN = auto()


class Entry(NamedTuple):
    path: Path
    value: object
    topic: Topic
    is_on_estimator: bool = False  # an attribute that scikit-learn is not known to set
    is_among_its_kind: bool = False  # in a dict of transformers alone, whose keys may be columns
    file: int = 0  # the model's own, or else its number among those that the user adds
    file_name: str = ""
    is_whole_file: bool = False  # its path is then the file's name

    @property
    def name(self) -> str:
        if not self.file:
            return name_of(self.path)
        return self.file_name if self.is_whole_file else f"{name_of(self.path)} in {self.file_name}"

    @property
    def is_understood(self) -> bool:
        return self.topic != Topic.UNKNOWN

    @property
    def is_nameless(self) -> bool:
        return self.is_whole_file or self.path[-1].isdecimal()

    @property
    def origin(self) -> str:
        """For a fact that it states."""
        return self.name if self.file else f"file: {self.name}"

    def says(self, pattern: str) -> bool:
        return says(self.path, pattern)

    def says_only(self, pattern: str) -> bool:
        return says_only(self.path, pattern)


def _spelt(path: Path) -> str:
    return "_".join(map(str, words(path[-1]))) if path else ""


def says(path: Path, pattern: str) -> bool:
    return bool(re.search(rf"(^|_)({pattern})(_|$)", _spelt(path)))


def says_only(path: Path, pattern: str) -> bool:
    return bool(re.fullmatch(rf"(({pattern})(_|$))*", _spelt(path)))
