"""The hyperparameters that were saved with the weights."""

import os
import re
from typing import Any

from mlp_eval.weights.code.changes import same
from mlp_eval.weights.code.run import Run
from mlp_eval.weights.loose.walk import Path, Tree, children
from mlp_eval.weights.pytorch.unknown import Unknown

SECTIONS = r"(?i)hyper|param|conf|cfg|arg|opts?$|options|setting|arch|meta|model|net"
BESIDE_A_CONFIG = ("model.safetensors", "pytorch_model.bin")
DEEPEST = 3


def saved_settings(run: Run, tree: Tree, scope: Path, weights_path: str) -> dict[str, Any]:
    """By name: those at the top of a checkpoint or in a section such as `hyper_parameters`."""
    pairs = _pairs(tree[()], tree[scope], DEEPEST)
    # Hugging Face's mixin keeps the constructor's arguments beside the weights.
    config = os.path.join(os.path.dirname(weights_path), "config.json")
    has_config = os.path.basename(weights_path) in BESIDE_A_CONFIG and os.path.isfile(config)
    pairs += _pairs(_read_json(config), None, DEEPEST) if has_config else []
    run.are_settings_arguments = has_config or ("hyper_parameters",) in tree
    if not pairs:
        return {}
    from mlp_eval.weights.code.pickled import Revival

    revival = Revival(run, {each.name: each for each in run.definitions}.get)
    found: dict[str, Any] = {}
    for name, saved in pairs:
        value = revival.value(saved)
        is_plain = isinstance(value, (int, float, str))
        if is_plain and not same(found.setdefault(name, value), value):
            found[name] = Unknown("is saved with several values")  # as for a teacher and a student
        found.setdefault(name, value)
    return found


def _pairs(section: object, state_dict: object, depth: int) -> list[tuple[str, Any]]:
    pairs = []
    for key, value in children(section):
        name = str(key)
        if value is state_dict or name == "_metadata" or (section is state_dict and hasattr(value, "shape")):
            continue
        if isinstance(next(children(value), (0,))[0], str):
            is_section = depth and re.search(SECTIONS, name)
            pairs += _pairs(value, state_dict, depth - 1) if is_section else []
        else:
            pairs.append((name, value))
    return pairs


def _read_json(path: str) -> object:
    import json

    from mlp_eval.files.content import read_whole
    from mlp_eval.files.faults import reading

    with reading(path):
        return json.loads(read_whole(path))
