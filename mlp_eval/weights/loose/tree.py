"""Finds the model in a tree of containers: a whole one, or its arrays."""

import math
import re
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError, MissingFacts, Question, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.model import Model
from mlp_eval.scaling import scale_question
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.loose.arrange import arrange
from mlp_eval.weights.loose.naming import ROLES, is_left_over, role_of, without_training_state, words
from mlp_eval.weights.loose.walk import Path, is_whole_model, leaves
from mlp_eval.weights.tensors import refuse

DATA_KEYS = {"train_img", "test_img", "x_train", "x_test"}
STATISTICS = {"mean", "means", "std", "stds", "mu", "sigma", "min", "max"}
SETTINGS = {"use", "init", "lr", "rate", "decay", "std", "size"}  # a number so named is no bias


def read_tree(root: Any, choices: Choices) -> Model:
    if isinstance(root, dict) and DATA_KEYS & set(root):
        raise FileError("it holds a dataset, as the book's mnist.pkl does, not weights. Give it as --data.")
    found = leaves(root, choices.part or "")
    if choices.part:
        found = _chosen_part(found, choices.part)
    arrays = {path: _numbers(node) for path, node in found.items() if _is_numeric(path, node)}
    parameters = [path for path in arrays if role_of(_name(path))]
    wholes = [path for path, node in found.items() if is_whole_model(node) and _has_layers(node)]
    _expect_one_model(arrays, parameters, wholes)
    if wholes:
        scope, model = wholes[0], _read_whole_model(found[wholes[0]], choices)
    else:
        scope, model = _read_arrays(found, arrays, parameters, choices)
    model = _with_scaling_beside(model, found, scope)
    return model.noting(part=Fact(choices.part, "option")) if choices.part else model


def _with_scaling_beside(model: Model, found: dict[Path, Any], scope: Path) -> Model:
    """One scikit-learn scaler says all. Bare statistics do not say how they were used."""
    scalers = [path for path, node in found.items() if is_whole_model(node) and _transforms(node)]
    hints = [path for path, node in found.items() if _is_statistic(path, node)]
    hints = [path for path in hints if not _is_inside(path[:-1], scope) or path[:-1] == scope]
    if len(scalers) == 1 and not (hints or model.graph.steps[0].operation == "scale"):
        from mlp_eval.weights.scikit import with_scaler

        return with_scaler(model, found[scalers[0]])
    if scalers or hints:
        return model.asking(scale_question(f"the file keeps {_name((scalers + hints)[0])} beside the model"))
    return model


def _is_statistic(path: Path, node: Any) -> bool:
    """Such as `mean` or `x_std`, but not a layer's `bn.running_mean`."""
    name = words(path[-1]) if path and "." not in path[-1] else ()
    is_of_inputs = STATISTICS & set(name) and all(isinstance(word, str) for word in name)
    return bool(isinstance(node, np.ndarray) and is_of_inputs and not role_of(path[-1]))


def _read_arrays(
    found: dict[Path, Any], arrays: dict[Path, Array], parameters: list[Path], choices: Choices
) -> tuple[Path, Model]:
    if not any(values.size > 1 for values in arrays.values()) and not parameters:
        names = sorted({node.name for node in found.values() if hasattr(node, "state")})
        only = f", only {listing(names)}. Nothing was run" if names else ""
        raise FileError(f"it holds no weights{only}.")
    # A state_dict holds all that its model uses, and nothing else.
    is_state_dict = any(path[-1].endswith(".weight") for path in parameters)
    matrices = [path for path in parameters if arrays[path].ndim > 1]
    scope = _scope((is_state_dict and matrices) or parameters or list(arrays))
    _expect_readable_parameters(found, arrays, scope)
    inside = {
        _name(path[len(scope) :]): values
        for path, values in arrays.items()
        if _is_inside(path, scope) and not (path[:-1] == scope and _is_note(path, values))
    }
    if parameters and not is_state_dict:
        inside = without_training_state(inside)
    is_nielsens = all((*scope, key) in found for key in ("sizes", "weights", "biases"))
    return scope, arrange(inside, choices, "out-in" if is_nielsens else None)


def _is_note(path: Path, values: Array) -> bool:
    """What is stored among the layers, but is not one."""
    name = _name(path[-1:])
    is_numbering = name == "classes" and np.array_equal(values, np.arange(values.size))
    return (
        is_numbering
        or _is_statistic(path, values)
        or (not values.ndim and "." not in name and is_left_over(name))
    )


def _is_inside(path: Path, scope: Path) -> bool:
    return path[: len(scope)] == scope


def _transforms(model: Any) -> bool:
    return ".preprocessing." in model.name and not model.kind.startswith("Label")


def _name(path: Path) -> str:
    return ".".join(path)


def _chosen_part(found: dict[Path, Any], part: str) -> dict[Path, Any]:
    top = next((path for path in found if _name(path) == part), None)
    if top is None:
        keys = listing([path[0] for path in found if len(path) == 1])
        raise UsageError(f"--part {part} is not in the weights file, which has {keys}.")
    return {path: node for path, node in found.items() if _is_inside(path, top)}


def _is_numeric(path: Path, node: Any) -> bool:
    if isinstance(node, np.ndarray):
        return node.dtype.kind in "fiu" or (node.dtype.kind == "b" and role_of(_name(path)) is not None)
    # A single unit's bias may be a plain number.
    if not path or isinstance(node, bool) or not isinstance(node, (int, float)):
        return False
    role = role_of(_name(path[-2:] if path[-1].isdecimal() else path[-1:]))
    is_bias = role is not None and role[0] == "bias" and not SETTINGS & set(role[1])
    return is_bias or path[-1] == "c" or all(map(str.isdecimal, path))


def _numbers(node: Any) -> Array:
    return node if isinstance(node, np.ndarray) else np.array([node], float)


def _has_layers(model: Any) -> bool:
    return not re.search(r"Loss$|\.preprocessing\.", model.name)


def _read_whole_model(model: Any, choices: Choices) -> Model:
    from mlp_eval.weights import scikit
    from mlp_eval.weights.pytorch import modules

    return modules.read(model, choices) if "_modules" in model.state else scikit.read(model)


def _expect_one_model(arrays: dict[Path, Array], parameters: list[Path], wholes: list[Path]) -> None:
    """A checkpoint may hold a model and its moving average, or a generator and a discriminator."""
    matrices: dict[Path, int] = {}
    for path in parameters:
        is_matrix = arrays[path].ndim == 2 and math.prod(arrays[path].shape) > max(arrays[path].shape)
        matrices[path[:-1]] = matrices.get(path[:-1], 0) + (is_matrix or path[-1].endswith("weight"))
    parts = wholes + [path for path, count in matrices.items() if count > 1]
    if len(parts) > 1:
        names = listing([_name(path) or "the top level" for path in parts])
        raise MissingFacts("", [Question("part", "which of the models in the file is meant", names)])


def _scope(paths: list[Path]) -> Path:
    """The smallest container that holds all the parameters, and still leaves them their names."""
    scope = paths[0][:-1]
    while not all(_is_inside(path[:-1], scope) for path in paths):
        scope = scope[:-1]
    while (
        scope
        and set(words(scope[-1])) & set(ROLES)
        and not any(role_of(_name(p[len(scope) :])) for p in paths)
    ):
        scope = scope[:-1]
    return scope


def _expect_readable_parameters(found: dict[Path, Any], arrays: dict[Path, Array], scope: Path) -> None:
    """A layer whose arrays could not be read must not go missing in silence."""
    holders = {path[:length] for path in arrays for length in range(len(path) + 1)}
    for path, node in found.items():
        name = _name(path[len(scope) :])
        if not _is_inside(path, scope) or path in holders or is_left_over(name):
            continue
        if hasattr(node, "state"):  # an object, such as another library's tensor
            has_role = set(words(path[-1])) & set(ROLES) or (path[-1].isdecimal() and role_of(name))
            if has_role or (path[-1].isdecimal() and node.arguments):
                refuse(name, f"is a {node.name}, not an array")
        elif re.fullmatch(r"(?i)(w|b|weights?|bias(es)?)[._]?\d+|[vc]", name):
            if node is None and name[0] in "bBcC":
                continue  # a layer without a bias
            refuse(name, "is not an array of numbers")
