"""One of several files, and what its name and its content say that it is."""

import os
import re
from collections.abc import Callable
from functools import cached_property

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import MissingFacts
from mlp_eval.files.faults import reading
from mlp_eval.model import Model
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.loose.entries import says
from mlp_eval.weights.loose.naming import PARAMETER_NAME, is_vector, role_of, words
from mlp_eval.weights.loose.order import stem
from mlp_eval.weights.loose.parameters import numeric_arrays
from mlp_eval.weights.loose.topics import SCALINGS, STATISTICS, THRESHOLDS
from mlp_eval.weights.loose.walk import Tree, flatten, name_of
from mlp_eval.weights.objects import is_framework_object, is_model, is_module

Reader = Callable[[str, Choices], object]  # from a path to a model, or to a tree of arrays


def stem_of(path: str) -> str:
    """`fc1.weight.npy.gz` gives fc1.weight."""
    return re.sub(r"(?i)(\.(?!weight|bias)[a-z]\w*?)?(\.(gz|bz2|xz))?$", "", os.path.basename(path), count=1)


def has_labels(values: Array | None) -> bool:
    """Whether its first or last column holds whole numbers, as no trained layer's does."""
    if values is None or not values.size:
        return False
    rows = values.reshape(-1, 1) if is_vector(values) else values.reshape(len(values), -1)
    return any(np.ptp(column) and not (column % 1).any() for column in rows.T[[0, -1]].astype(float))


class Piece:
    def __init__(self, path: str, read: Reader) -> None:
        self.path, self._read = path, read
        self.name, self.stem = os.path.basename(path), stem_of(path)
        self.family = stem(words(self.stem))  # what layer1 and layer2 have in common

    def siblings(self) -> list["Piece"]:
        """The files of its type in its folder."""
        folder, suffix = os.path.dirname(self.path), self.name.removeprefix(self.stem)
        names = sorted(name for name in os.listdir(folder or os.curdir) if name.endswith(suffix))
        return [Piece(os.path.join(folder, name), self._read) for name in names]

    @cached_property
    def content(self) -> object:
        """A file of one array goes by its own name, whatever the array was called."""
        with reading(self.path):
            try:
                found = self._read(self.path, Choices())
            except MissingFacts as missing:  # which only a whole model's reader asks
                return missing
        if isinstance(found, dict) and len(found) == 1:
            ((key, only),) = found.items()
            if isinstance(only, (np.ndarray, float)) and (role_of(self.stem) or not role_of(str(key))):
                return only
        return found

    @cached_property
    def tree(self) -> Tree:
        with reading(self.path):
            return flatten({self.stem: self.content})

    @property
    def array(self) -> Array | None:
        """Its content, if that is one array of numbers and no training state."""
        return numeric_arrays(self.tree).get((self.stem,))

    @cached_property
    def roles(self) -> list[str]:
        """Those of its arrays, as their names tell."""
        arrays = numeric_arrays(self.tree)
        named = (path for path, values in arrays.items() if values.size > 1 or role_of(self.stem))
        return [role[0] for path in named if (role := role_of(name_of(path)))]

    @property
    def is_framework_model(self) -> bool:
        return isinstance(self.content, (Model, MissingFacts)) or any(map(is_model, self.tree.values()))

    @property
    def is_whole_model(self) -> bool:
        """Whether it holds several layers. A list of weights alone may have its biases in another file."""
        if self.is_framework_model:
            return True
        arrays = numeric_arrays(self.tree)
        matrices = sum(not is_vector(values) for values in arrays.values())
        if self.roles:
            return self.roles.count("weight") > 1 and ("bias" in self.roles or matrices < len(arrays) - 1)
        is_list = all(re.fullmatch(r"(arr_)?\d+", path[-1]) for path in arrays)
        is_data = any(map(has_labels, arrays.values()))
        return is_list and not is_data and (matrices > 1 or (matrices == 1 and len(arrays) > 2))

    @property
    def is_pytorchs(self) -> bool:
        """Whether it holds a module or a state_dict."""
        has_module = any(is_framework_object(node) and is_module(node) for node in self.tree.values())
        return has_module or any(
            re.search(r"(^|\.)weight(_\w+)?$", path[-1]) for path in self.tree if path[1:]
        )

    @property
    def is_named(self) -> bool:
        """Whether names tell what its arrays are."""
        return bool(self.roles or re.fullmatch(PARAMETER_NAME, self.stem))

    @property
    def is_about_inputs(self) -> bool:
        """Such as `mean.npy`. It counts as it would beside the arrays in a single file."""
        return says((self.stem,), f"{STATISTICS}|{SCALINGS}|{THRESHOLDS}")


def models_without_biases(pieces: list[Piece]) -> list[Piece]:
    """Those that hold several layers' weights, where no other file has biases for them."""
    if any(set(piece.roles) == {"bias"} for piece in pieces):
        return []
    return [piece for piece in pieces if piece.roles.count("weight") > 1]
