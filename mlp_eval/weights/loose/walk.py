"""Flattens a tree of containers, as JSON, npz and every pickle give one, and drops training state."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from mlp_eval.files import limits
from mlp_eval.weights.loose.naming import TRAINING_WORDS, words

Path = tuple[str, ...]

# Branches that hold training state, which is often shaped like the weights.
TRAINING_STATE = {"opt", "optim", "adam", "rmsprop", "grad", "grads", "cache", "history", "rng", "callbacks"}
TRAINING_STATE |= {"loops", "hyper", "hparams", "dw", "db", "dweights", "dbiases", "dinputs", "regularizer"}
TRAINING_PREFIXES = ("optimizer", "optimiser", "momentum", "momenta", "velocit", "gradient", "scheduler")
LOSSES = {"criterion", "loss", "lossfn"}


def _children(node: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(node, dict):
        yield from node.items()
    elif isinstance(node, list):
        yield from enumerate(node)
    elif isinstance(node, np.ndarray) and node.dtype.hasobject:
        yield from enumerate(node.flat) if node.ndim else _children(node.item())
    elif hasattr(node, "state"):  # a record of a pickled object
        for part in node.state, node.entries, node.elements:
            if not hasattr(part, "state"):
                yield from _children(part)


def leaves(root: Any, part: str) -> dict[Path, Any]:
    """Arrays, records and other values by their paths, without training state, unless `part` names it."""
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
            kept = _kept_children(node, path, part)
            limits.check(len(found) + len(queue) + len(kept), limits.TENSORS, "entries")
            queue.extend(((*path, key), child) for key, child in kept)
    return found


def _may_matter(key: str, child: Any) -> bool:
    parts = words(key)
    if LOSSES & set(parts) or key in ("class_weight", "class_weights"):
        return isinstance(child, dict)  # such as best_loss_params
    first = key.partition(".")[0].lower()
    if first in TRAINING_STATE or first.startswith(TRAINING_PREFIXES):
        return False
    if "." in key:  # in a state_dict, any other name is a layer's
        return True
    if key in TRAINING_WORDS and isinstance(child, dict):
        return False
    return not any(word in TRAINING_STATE or str(word).startswith(TRAINING_PREFIXES) for word in parts)


def _kept_children(node: Any, path: Path, part: str) -> list[tuple[str, Any]]:
    children = [(str(key), child) for key, child in _children(node)]
    # Among arrays, a plain number in a list may be a single unit's bias.
    if not isinstance(node, dict) and all(isinstance(child, (str, int, float)) for _, child in children):
        return []
    return [
        (key, child)
        for key, child in children
        if _may_matter(key, child) or f"{part}.".startswith(".".join((*path, key, "")))
    ]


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
