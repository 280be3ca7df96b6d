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
# A pickle names its outermost class within its first few dozen bytes, and a dict's first value soon after.
SCALER_CLASS = rb"(?s).{0,24}sklearn\.(preprocessing\._?data|compose\._column|decomposition)"
OTHER_NAME = r"(?i)(encod|imput|preproc|mapping|col(umn)?s|feature).*\.(pkl|pickle|joblib|sav|json|npy|pt)$"
OTHER_CLASS = rb"sklearn\.(preprocessing|compose|decomposition|impute|feature_selection|pipeline)"
NETWORK_CLASS = b"sklearn.neural_network._multilayer"  # in another model's pipeline, not worth parsing
HEAD_BYTES, PIPELINE_BYTES = 400, 1 << 16


class Neighbours(NamedTuple):
    features: list[str]  # paths for `--preprocess`, in the order in which they most likely ran
    targets: list[str]  # paths for `--preprocess-target`
    unreadable: list[str]  # names that look like a scaler's, but cannot be applied
    scalers: list[str]  # the names, among `features` and `unreadable`, that leave the scaling open


def saved_transformers(model: Model) -> Neighbours:
    """The files in the model's folder that may have prepared its inputs or its target."""
    if not (candidates := _candidates(model.source)):
        return Neighbours([], [], [], [])
    from mlp_eval.weights.neighbour_choice import chosen

    return Neighbours(*chosen(model, candidates))


def _candidates(model_path: str) -> dict[str, bool]:
    """Each path that is worth reading, and whether it looks like a scaler's."""
    folder, own_name = os.path.split(model_path)
    names = []
    with suppress(OSError), os.scandir(folder or ".") as entries:
        names = sorted(entry.name for entry in islice(entries, MOST_ENTRIES) if entry.is_file())
    found = {}
    for name in (name for name in names if name != own_name):
        path = os.path.join(folder, name)
        head = _head(path) if name.lower().endswith(PICKLE_SUFFIXES) else b""
        if re.search(SCALER_NAME, name) or (head and re.match(SCALER_CLASS, head)):
            found[path] = True
        elif re.search(OTHER_NAME, name) or (
            head and re.search(OTHER_CLASS, head) and NETWORK_CLASS not in _head(path, PIPELINE_BYTES)
        ):
            found[path] = False
    return found


def _head(path: str, size: int = HEAD_BYTES) -> bytes:
    with suppress(Exception), open_unpacked(path) as file:  # a neighbour may be damaged in any way
        return file.read(size)
    return b""
