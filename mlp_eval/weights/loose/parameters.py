"""Gathers a model's arrays from a tree that holds no framework's model."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files.records import Record
from mlp_eval.model import Model
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.loose.arrange import arrange
from mlp_eval.weights.loose.naming import (
    PARAMETER_NAME,
    ROLES,
    is_left_over,
    role_of,
    without_training_state,
    words,
)
from mlp_eval.weights.loose.state_dicts import plain_weights, with_modules
from mlp_eval.weights.loose.walk import Path, Tree, is_inside, name_of
from mlp_eval.weights.tensors import refuse

Arrays = dict[Path, Array]

NOT_OF_A_BIAS = {"use", "init", "lr", "rate", "decay", "std", "size"}  # as in bias_lr
SETTINGS = r"(?i)hyper|(config|cfg|args|hparams|settings|options|meta|metadata)_*$"


def numeric_arrays(tree: Tree) -> Arrays:
    """All that could be a model's. The numbers in a config, such as `bias: 1`, could not."""
    arrays = {
        path: node if isinstance(node, np.ndarray) else np.array([node], float)
        for path, node in tree.items()
        if _is_numeric(path, node)
    }
    matrices = [path for path, values in arrays.items() if values.ndim > 1 and role_of(name_of(path))]
    holders = {path[:length] for path in matrices for length in range(len(path))}

    def is_setting(path: Path) -> bool:
        return any(
            re.search(SETTINGS, key) and path[:depth] not in holders for depth, key in enumerate(path[:-1], 1)
        )

    return {path: values for path, values in arrays.items() if not is_setting(path)}


def parameter_paths(arrays: Arrays) -> list[Path]:
    """The arrays that are surely the model's, by their names or else by their places in a list."""
    named = [path for path in arrays if role_of(name_of(path))]
    if _is_state_dict(named):
        return [path for path in named if path[-1].endswith(".weight") and arrays[path].ndim > 1] or named
    matrices = [path for path in arrays if arrays[path].ndim > 1]
    listed = [path for path in arrays if path and re.fullmatch(r"(arr_)?\d+", path[-1])]
    return named or (listed if set(listed) & set(matrices) else matrices) or list(arrays)


def scope_of(paths: list[Path]) -> Path:
    """The smallest container that holds all the parameters, and still leaves them their names."""
    scope = paths[0][:-1]
    while not all(is_inside(path[:-1], scope) for path in paths):
        scope = scope[:-1]
    while (
        scope
        and set(words(scope[-1])) & set(ROLES)
        and not any(role_of(name_of(path[len(scope) :])) for path in paths)
    ):
        scope = scope[:-1]
    return scope


def read_arrays(
    tree: Tree,
    arrays: Arrays,
    scope: Path,
    others: Collection[Path],
    choices: Choices,
    file_order: Sequence[str],
) -> Model:
    """Each array in the scope goes into the model, or is refused. `others` are known to be no layers."""
    inside = {
        path: node
        for path, node in tree.items()
        if is_inside(path, scope) and not any(path[:length] in others for length in range(len(path) + 1))
    }
    _expect_readable(inside, arrays, scope)
    named = {
        name_of(path[len(scope) :]): arrays[path]
        for path in inside
        if path in arrays and not (path[:-1] == scope and _is_counter(path, arrays[path]))
    }
    # A state_dict holds all that its model uses, and nothing else.
    if _is_state_dict(inside):
        return with_modules(
            arrange(plain_weights(named), choices, file_order=file_order), tree.get((*scope, "_metadata"))
        )
    if any(map(role_of, named)):
        named = without_training_state(named)
    is_nielsens = all((*scope, key) in tree for key in ("sizes", "weights", "biases"))
    model = arrange(named, choices, "out-in" if is_nielsens else None, file_order=file_order)
    if choices.dropout is None:
        return model
    from mlp_eval.weights.loose.dropout import with_dropout

    return with_dropout(model, choices.dropout)


def _is_state_dict(paths: Collection[Path]) -> bool:
    return any(
        path[-1].endswith((".weight", ".weight_orig", ".weight_v", ".weight.original", ".weight.original1"))
        for path in paths
        if path
    )


def _is_numeric(path: Path, node: object) -> bool:
    if isinstance(node, np.ndarray):
        is_flags = node.dtype.kind == "b" and (role_of(name_of(path)) or name_of(path).endswith("_mask"))
        return node.dtype.kind in "fiu" or bool(is_flags)
    # A single unit's bias may be a plain number.
    if not path or isinstance(node, bool) or not isinstance(node, (int, float)):
        return False
    role = role_of(name_of(path[-2:] if path[-1].isdecimal() else path[-1:]))
    is_bias = role is not None and role[0] == "bias" and not NOT_OF_A_BIAS & set(role[1])
    return is_bias or path[-1] == "c" or all(map(str.isdecimal, path))


def _is_counter(path: Path, values: Array) -> bool:
    """Such as `epoch`, or the `n_averaged` of PyTorch's AveragedModel."""
    name = name_of(path[-1:])
    return not values.ndim and "." not in name and is_left_over(name)


def _expect_readable(inside: Tree, arrays: Arrays, scope: Path) -> None:
    """A layer whose arrays could not be read must not go missing in silence."""
    holders = {path[:length] for path in arrays for length in range(len(path) + 1)}
    # An object that is there twice has its arrays under its first name only.
    read = {id(node) for path, node in inside.items() if path in holders}
    for path, node in inside.items():
        name = name_of(path[len(scope) :])
        if path in holders or is_left_over(name):
            continue
        if isinstance(node, Record) and id(node) not in read:  # such as another library's tensor
            has_role = set(words(path[-1])) & set(ROLES) or (path[-1].isdecimal() and role_of(name))
            if has_role or (path[-1].isdecimal() and node.arguments):
                refuse(name, f"is a {node.name}, not an array")
        elif re.fullmatch(PARAMETER_NAME, name):
            if node is None and name[0] in "bBcC":
                continue  # a layer without a bias
            refuse(name, "is not an array of numbers")
