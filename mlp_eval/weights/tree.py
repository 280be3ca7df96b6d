"""Finds the model in a tree of containers, as JSON, npz and every pickle give one."""

import math
import re
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from mlp_eval.activations import Array
from mlp_eval.errors import FileError, MissingFacts, Question, UsageError, listing
from mlp_eval.files import limits
from mlp_eval.weights.arrange import arrange
from mlp_eval.weights.naming import ROLES, TRAINING_WORDS, is_left_over, role_of, words
from mlp_eval.weights.network import Choices, Network, refuse

Path = tuple[str, ...]

# Branches that hold training state, which is often shaped like the weights.
TRAINING_STATE = {"opt", "adam", "rmsprop", "momentum", "momenta", "grad", "grads", "cache", "history", "rng"}
TRAINING_STATE |= {"callbacks", "loops", "hyper", "hparams", "criterion", "loss", "lossfn"}
TRAINING_PREFIXES = ("optim", "velocit", "gradient", "scheduler")
DATA_KEYS = {"train_img", "test_img", "x_train", "x_test"}
SCALER_NAMES = r"(?i)(^|[._])(mean|std|mu|sigma|scaler?|min|max)s?($|[._])"


def children(node: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(node, dict):
        yield from node.items()
    elif isinstance(node, list):
        yield from enumerate(node)
    elif isinstance(node, np.ndarray) and node.dtype.hasobject:
        yield from enumerate(node.flat) if node.ndim else children(node.item())
    elif hasattr(node, "state"):  # a record of a pickled object
        for part in node.state, node.entries, node.elements:
            if not hasattr(part, "state"):
                yield from children(part)


def leaves(root: Any) -> dict[Path, Any]:
    """Arrays, records and other values by their paths, without training state."""
    found: dict[Path, Any] = {}
    seen: dict[int, Path] = {}
    queue: deque[tuple[Path, Any]] = deque([((), root)])
    while queue:
        path, node = queue.popleft()
        limits.check(len(path), limits.NESTING, "levels of nesting")
        if isinstance(node, (list, np.ndarray)) or hasattr(node, "state") or isinstance(node, dict):
            # An object's layers often point at its parameters once more. Siblings are tied weights.
            first = seen.setdefault(id(node), path)
            if first[:-1] != path[:-1]:
                continue
        node = _as_array(node) if isinstance(node, list) else node
        found[path] = node
        if not is_whole_model(node):
            kept = [(str(key), child) for key, child in children(node) if _may_matter(str(key), child, node)]
            limits.check(len(found) + len(queue) + len(kept), limits.TENSORS, "entries")
            queue.extend(((*path, key), child) for key, child in kept)
    return found


def _may_matter(key: str, child: Any, parent: Any) -> bool:
    if isinstance(parent, (list, np.ndarray)) and isinstance(child, (str, int, float)):
        return False
    if key.lower() in ("dw", "db") or (key in TRAINING_WORDS and isinstance(child, dict)):
        return False
    return not any(word in TRAINING_STATE or str(word).startswith(TRAINING_PREFIXES) for word in words(key))


def _as_array(values: list[Any]) -> Any:
    first, size = values, 1
    while isinstance(first, list) and first:
        first, size = first[0], size * len(first)
    if isinstance(first, (dict, list, np.ndarray)) or hasattr(first, "state"):
        return values
    limits.check(size, limits.PARAMETERS, "parameters")
    try:
        return np.array(values, float)
    except (ValueError, TypeError):
        return values


def is_whole_model(node: Any) -> bool:
    """A scikit-learn estimator or a PyTorch module, which has a reader of its own."""
    state = getattr(node, "state", None)
    return isinstance(state, dict) and (
        "_modules" in state or node.name.startswith(("sklearn.", "imblearn."))
    )


def read_tree(root: Any, choices: Choices) -> Network:
    if isinstance(root, dict) and DATA_KEYS & set(root):
        raise FileError("it holds a dataset, as the book's mnist.pkl does, not weights. Give it as --data.")
    found = leaves(root)
    if choices.part:
        found = _chosen_part(found, choices.part)
    arrays = {path: _numbers(node) for path, node in found.items() if _is_numeric(path, node)}
    parameters = [path for path in arrays if role_of(_name(path))]
    wholes = [path for path, node in found.items() if is_whole_model(node) and _has_layers(node)]
    _expect_one_model(arrays, parameters, wholes)
    if wholes:
        scope = wholes[0]
        network = _read_whole_model(found[scope], choices)
    else:
        if not arrays:
            names = sorted({node.name for node in found.values() if hasattr(node, "state")})
            raise FileError(
                "it holds no weights" + (f", only {listing(names)}. Nothing was run." if names else ".")
            )
        scope = _scope(parameters or list(arrays))
        _expect_readable_parameters(found, arrays, scope)
        inside = {_name(path[len(scope) :]): arrays[path] for path in arrays if path[: len(scope)] == scope}
        is_nielsens = {("sizes",), ("weights",), ("biases",)} <= {path[len(scope) :] for path in found}
        network = arrange(inside, choices, "out-in" if is_nielsens else None)
    for path, node in found.items():
        beside = path[: len(scope)] != scope and (path in arrays or is_whole_model(node))
        if beside and (re.search(SCALER_NAMES, path[-1]) or getattr(node, "name", "").endswith("Scaler")):
            network.scale_hint = f"the file keeps {_name(path)} beside the model"
    return network


def _name(path: Path) -> str:
    return ".".join(path)


def _chosen_part(found: dict[Path, Any], part: str) -> dict[Path, Any]:
    top = next((path for path in found if _name(path) == part), None)
    if top is None:
        raise UsageError(
            f"--part {part} is not in the file, which has {listing([p[0] for p in found if len(p) == 1])}."
        )
    return {path: node for path, node in found.items() if path[: len(top)] == top}


def _is_numeric(path: Path, node: Any) -> bool:
    if isinstance(node, np.ndarray):
        return node.dtype.kind in "fiu" or (node.dtype.kind == "b" and role_of(_name(path)) is not None)
    # A single unit's bias may be a plain number.
    is_number = isinstance(node, (int, float)) and not isinstance(node, bool) and bool(path)
    return is_number and re.fullmatch(r"(?i)(\w+[._])?(b|c|bias)_?(\d+|out\w*|[oy])?", path[-1]) is not None


def _numbers(node: Any) -> Array:
    return node if isinstance(node, np.ndarray) else np.array([node], float)


def _has_layers(model: Any) -> bool:
    return not re.search(r"Loss$|\.preprocessing\.", model.name)


def _read_whole_model(model: Any, choices: Choices) -> Network:
    from mlp_eval.weights import scikit, torch_modules

    return torch_modules.read(model, choices) if "_modules" in model.state else scikit.read(model)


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
    while any(path[:-1][: len(scope)] != scope for path in paths):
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
        if path[: len(scope)] != scope or path in holders or is_left_over(name):
            continue
        is_numbered = re.fullmatch(r"(?i)(w|b|weights?|bias(es)?)[._]?\d+|[vc]", name)
        is_foreign = hasattr(node, "state") and (path[-1].isdecimal() or set(words(path[-1])) & set(ROLES))
        if (is_numbered and (node is not None or name[0] in "wWvV")) or (
            is_foreign and (role_of(name) or node.arguments)
        ):
            refuse(name, f"is {getattr(node, 'name', 'not an array of numbers')}")
