"""Looks beside a model's file for others that bear on it. They are named to the user, and never applied."""

import os
import re
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from mlp_eval.files.content import open_unpacked
from mlp_eval.model import Model

MOST_ENTRIES = 2_000
PICKLE_SUFFIXES = (".pkl", ".pickle", ".pk", ".p", ".joblib", ".sav", ".save", ".bin", ".gz", ".z", ".dat")
SCALER_NAME = r"(?i)(scaler|normali[sz]er|preprocessor)(?!.*\.(py|ipynb|md|png)$)"
# A pickle names its outermost class within its first few dozen bytes.
SCALER_CLASS = rb"(?s).{0,24}sklearn\.(preprocessing\._?data|compose\._column|decomposition)"


class Neighbours(NamedTuple):
    features: list[str]  # paths for `--preprocess`, in the order in which they most likely ran
    targets: list[str]  # paths for `--preprocess-target`
    unreadable: list[str]  # names that look like a scaler's, but cannot be applied
    scalers: list[str]  # the names, of `features` and `unreadable`, that leave the scaling open


def saved_transformers(model: Model) -> Neighbours:
    """The files in the model's folder that may have prepared its inputs or its target."""
    names = saved_scalers(model.source)
    paths = [os.path.join(os.path.dirname(model.source), name) for name in names]
    others = [name for name in names if not name.lower().endswith(PICKLE_SUFFIXES)]
    return Neighbours([path for path in paths if path.lower().endswith(PICKLE_SUFFIXES)], [], others, names)


def saved_scalers(model_path: str) -> list[str]:
    """The names of the files in the model's folder that hold a scaler, by name or by first bytes."""
    folder = os.path.dirname(model_path)
    with suppress(OSError), os.scandir(folder or ".") as entries:
        names = sorted(entry.name for entry in islice(entries, MOST_ENTRIES) if entry.is_file())
        others = [name for name in names if name != os.path.basename(model_path)]
        return [name for name in others if _is_scaler(os.path.join(folder, name))]
    return []


def _is_scaler(path: str) -> bool:
    if re.search(SCALER_NAME, os.path.basename(path)):
        return True
    if path.lower().endswith(PICKLE_SUFFIXES):
        with suppress(Exception), open_unpacked(path) as file:  # a neighbour may be damaged in any way
            return bool(re.match(SCALER_CLASS, file.read(100)))
    return False
