"""A MATLAB file's variables, as a tree of arrays like any other."""

import numpy as np

from mlp_eval.errors import FileError
from mlp_eval.files.matlab import variables
from mlp_eval.files.records import Record

# Objects of these classes cannot hold a layer or a scaler.
IDLE_CLASSES = {"function_handle", "string", "datetime", "duration", "categorical", "table"}


def read(content: bytes) -> object:
    return _plain(variables.loads(content))


def _plain(node: object) -> object:
    if isinstance(node, Record) and node.name.removeprefix("MATLAB ") not in IDLE_CLASSES:
        raise FileError(
            f"it holds a {node.name} object, which is not read. Export a network to ONNX, or save its "
            "matrices as W1, b1, W2, b2 and state the scaling that it applies."
        )
    if isinstance(node, dict):
        return {key: _plain(_as_number(child)) for key, child in node.items()}
    return list(map(_plain, node)) if isinstance(node, list) else node


def _as_number(node: object) -> object:
    """To MATLAB, a setting such as `lambda` is a matrix too."""
    return node.item() if isinstance(node, np.ndarray) and node.size == 1 else node
