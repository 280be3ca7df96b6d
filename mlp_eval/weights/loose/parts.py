"""Chooses among the models in one file, and tells what belongs to the others."""

import math
import re
from collections import Counter
from typing import NoReturn

from mlp_eval.errors import MissingFacts, Question, UsageError, listing
from mlp_eval.weights.loose.naming import role_of
from mlp_eval.weights.loose.parameters import numeric_arrays
from mlp_eval.weights.loose.walk import Path, Tree, flatten, is_inside, name_of
from mlp_eval.weights.objects import is_model, step_ids

# These say nothing of whose an entry is: `best_threshold` need not be `best_model`'s.
COMMON_WORDS = {"model", "models", "net", "clf", "classifier", "estimator", "pipeline", "state", "dict"}
COMMON_WORDS |= {"params", "weights", "best", "final", ""}


def chosen_part(root: object, part: str) -> tuple[Tree, Path]:
    """The tree without the other models and their own entries, and the branch that holds the model."""
    tree = flatten(root, part)
    if not part:
        return tree, ()
    top = next((path for path in tree if name_of(path) == part), None)
    if top is None:
        keys = listing([path[0] for path in tree if len(path) == 1])
        raise UsageError(f"--part {part} is not in the weights file, which has {keys}.")
    rivals = {path for path in model_paths(tree) if not is_inside(path, top) and not is_inside(top, path)}
    for rival in rivals:
        if step_ids(tree[rival])[1:][-1:] == step_ids(tree[top]):
            raise UsageError(f"--part {part} is only the last step of {name_of(rival)}. Name that instead.")
    marks = {frozenset(_words(rival) - _words(top) - COMMON_WORDS) for rival in rivals} - {frozenset()}

    def is_a_rivals(path: Path) -> bool:
        """Beside `rf` and `mlp`, both `rf_threshold` and `scalers.rf` are the forest's."""
        if is_inside(path, top) or is_inside(top, path):
            return False
        return path in rivals or any(mark <= _words(path) for mark in marks)

    return flatten(root, part, is_a_rivals), top


def model_paths(tree: Tree) -> list[Path]:
    """Where each model lies: a framework's object, or a container with several weight matrices."""
    if objects := [path for path, node in tree.items() if is_model(node)]:
        from mlp_eval.weights.loose.topics import is_calibration

        objects = [path for path in objects if not is_calibration(path, tree[path])]
    matrices = Counter(
        path[:-1]
        for path, values in numeric_arrays(tree).items()
        if role_of(name_of(path))
        and (
            path[-1].endswith("weight") or (values.ndim == 2 and math.prod(values.shape) > max(values.shape))
        )
    )
    return objects + [path for path, count in matrices.items() if count > 1]


def only_model(tree: Tree) -> Path | None:
    """A checkpoint may hold a model and its moving average, or a generator and a discriminator."""
    by_steps: dict[tuple[int, ...], Path] = {}
    for path in model_paths(tree):
        by_steps.setdefault(step_ids(tree[path]), path)
    paths = list(by_steps.values())
    if len(paths) > 1:
        ask_for_part(paths)
    return paths[0] if paths else None


def ask_for_part(paths: list[Path]) -> NoReturn:
    names = listing([name_of(path) or "the top level" for path in paths])
    raise MissingFacts("", [Question("part", "which of the models in the file is meant", names)])


def _words(path: Path) -> set[str]:
    return set(re.split(r"[\W_]+", name_of(path).lower()))
