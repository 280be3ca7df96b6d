"""Flattens a tree of containers, as JSON, npz and every pickle give one, and drops training state."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from mlp_eval.files import limits
from mlp_eval.files.records import Record
from mlp_eval.weights.loose.naming import TRAINING_WORDS, words
from mlp_eval.weights.objects import is_estimator, is_framework_object

Path = tuple[str, ...]  # the keys, attributes and positions that lead to a node
Tree = dict[Path, object]  # every node, each before its children

# Branches that hold training state, which is often shaped like the weights.
TRAINING_STATE = {"opt", "optim", "adam", "rmsprop", "grad", "grads", "cache", "history", "rng", "callbacks"}
TRAINING_STATE |= {"loops", "dw", "db", "dweights", "dbiases", "dinputs", "regularizer"}
TRAINING_PREFIXES = ("optimizer", "optimiser", "momentum", "momenta", "velocit", "gradient", "scheduler")
LOSSES = {"criterion", "loss", "lossfn"}
LOSS_WEIGHTS = ("class_weight", "class_weights", "pos_weight", "sample_weight", "sample_weights")
MAPPINGS = r"maps?|mappings?|encod(ers?|ings?)|codes"
# The insides of these libraries' objects are never a model's arrays.
CLOSED_LIBRARIES = ("pandas.", "pyarrow.", "scipy.", "numpy.", "torch.optim.", "torch.utils.data.")


def name_of(path: Path) -> str:
    return ".".join(path)


def is_inside(path: Path, branch: Path) -> bool:
    return path[: len(branch)] == branch


def children(node: object) -> Iterator[tuple[Any, Any]]:
    if isinstance(node, dict):
        yield from node.items()
    elif isinstance(node, list):
        yield from enumerate(node)
    elif isinstance(node, np.ndarray) and node.dtype.hasobject:
        yield from enumerate(node.flat)
    elif is_framework_object(node):
        if is_estimator(node):
            from mlp_eval.weights.scikit import added_attributes

            yield from added_attributes(node).items()
    elif isinstance(node, Record) and not node.name.startswith(CLOSED_LIBRARIES):
        for part in node.state, node.entries, node.elements:
            if not isinstance(part, Record):
                yield from children(part)


def is_mapping(node: object) -> bool:
    """Such as `{"male": 0, "female": 1}`."""
    is_code = (isinstance(code, (int, float)) and code % 1 == 0 for _, code in children(node))
    return isinstance(node, dict) and bool(node) and all(is_code)


def flatten(root: object, part: str = "", is_left_out: Callable[[Path], bool] = lambda path: False) -> Tree:
    """Training state is left out, unless `part` names it. Lists of numbers become arrays."""
    found: Tree = {}
    seen: dict[int, Path] = {}
    queue: deque[tuple[Path, object]] = deque([((), root)])
    while queue:
        path, node = queue.popleft()
        limits.check(len(path), limits.NESTING, "levels of nesting")
        if is_left_out(path):
            continue
        # An object's layers often point at its parameters once more. Siblings are tied weights.
        is_shareable = isinstance(node, (list, dict, np.ndarray, Record))
        if is_shareable and seen.setdefault(id(node), path)[:-1] != path[:-1]:
            if isinstance(node, Record) or _is_text_list(node):
                found[path] = node  # its second name may tell what it is for
            continue
        found[path] = node = _unpacked(node)
        kept = _kept_children(node, path, part)
        limits.check(len(found) + len(queue) + len(kept), limits.TENSORS, "entries")
        queue.extend(((*path, key), child) for key, child in kept)
    return found


def _is_text_list(node: object) -> bool:
    return isinstance(next(children(node), (0, 0))[1], str) and not isinstance(node, dict)


def _may_matter(key: str, child: object) -> bool:
    parts = words(key)
    if "threshold" in parts and not isinstance(child, dict):
        return True  # such as opt_threshold
    if is_framework_object(child):
        return key not in LOSSES and key != "loss_fn"  # any other, such as opt_model, is judged by its class
    if isinstance(child, dict) and "param_groups" in child:  # a PyTorch optimizer's state, under any name
        return False
    if LOSSES & set(parts) or key in LOSS_WEIGHTS:
        return isinstance(child, dict)  # such as best_loss_params
    first = key.partition(".")[0].lower()
    if first in TRAINING_STATE or first.startswith(TRAINING_PREFIXES):
        return False
    if "." in key:  # in a state_dict, any other name is a layer's
        return True
    if key in TRAINING_WORDS and isinstance(child, dict):
        return any(str(name).endswith(".weight") for name in child)  # `sd` or `m` may be a state_dict
    return not any(word in TRAINING_STATE or str(word).startswith(TRAINING_PREFIXES) for word in parts)


def _kept_children(node: object, path: Path, part: str) -> list[tuple[str, object]]:
    found = [(str(key), child) for key, child in children(node)]
    # Among arrays, a plain number in a list may be a single unit's bias. A list of nothing else is one value.
    is_plain = all(isinstance(child, (str, int, float)) for _, child in found)
    if is_plain and not isinstance(node, (dict, Record)):
        return []
    # In a dict by column, a key such as Credit_History is no training state.
    is_by_column = bool(path) and any(re.fullmatch(MAPPINGS, str(word)) for word in words(path[-1]))
    return [
        (key, child)
        for key, child in found
        if (is_by_column and is_mapping(child))
        or _may_matter(key, child)
        or f"{part}.".startswith(name_of((*path, key, "")))
    ]


def _unpacked(node: object) -> object:
    if isinstance(node, np.ndarray) and not node.ndim and node.dtype.kind in "OU":
        node = node.item()  # as an npz holds a dict or a text
    if isinstance(node, str) and node.startswith(('{"', '["')):
        import json

        with suppress(ValueError, RecursionError):
            node = json.loads(node)  # a config, where a format can hold only text
    if not isinstance(node, list):
        return node
    first, size = node, 1
    while isinstance(first, list) and first:
        first, size = first[0], size * len(first)
    if isinstance(first, (dict, list, np.ndarray, Record)):
        return node
    limits.check(size, limits.PARAMETERS, "parameters")
    try:
        return np.array(node, float)
    except (ValueError, TypeError):
        return node
