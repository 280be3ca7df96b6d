"""Reads a PyTorch file together with the code that `--code` names."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError, MissingFacts, MlpEvalError, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.files.records import Record
from mlp_eval.model import Model
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.code import cross_checks
from mlp_eval.weights.code.candidates import Trial, candidates
from mlp_eval.weights.code.expressions import FAULTS
from mlp_eval.weights.code.fitting import unwrapped
from mlp_eval.weights.code.readings import Reading
from mlp_eval.weights.code.selection import Selection
from mlp_eval.weights.code.settings import saved_settings
from mlp_eval.weights.code.usages import Usages
from mlp_eval.weights.code.verdicts import only_reading, saved_as, stop_at, with_origin
from mlp_eval.weights.code_neighbours import code_question, mentioning
from mlp_eval.weights.loose.parts import chosen_part, only_model
from mlp_eval.weights.loose.state_dicts import plain_weights
from mlp_eval.weights.loose.tree import read_tree
from mlp_eval.weights.loose.walk import Path, Tree, flatten, is_inside, name_of
from mlp_eval.weights.objects import is_module
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown

# An argument of such a name is idle at inference. Any whole number is a size, but for one of the second kind.
OF_TRAINING = r"drop|^p$|^lr$|learning_rate|decay|seed|device"
OF_ARITHMETIC = r"temp|scale|slope|alpha|gain|act"


def read(root: object, path: str, choices: Choices) -> Model:
    return read_with_origin(root, path, choices)[1]


def read_with_origin(root: object, path: str, choices: Choices) -> tuple[Reading | None, Model]:
    """There is no reading for a model that needs no code."""
    selection = Selection(choices.code or ())
    reading, model = _read(root, path, selection, choices)
    if reading and "(" not in selection.text and _has_settings(reading):
        _expect_no_other_call(reading, selection, root, path, choices)
    return reading, model


def _read(root: object, path: str, selection: Selection, choices: Choices) -> tuple[Reading | None, Model]:
    # A part that the file does not have may be one of the model's outputs.
    names = map(name_of, flatten(root, choices.part)) if choices.part else ()
    saved_part = choices.part if choices.part in names else None
    tree, top = chosen_part(root, saved_part or "")
    scope = _model_in(tree, top, path)
    usages, run = Usages(selection.project), selection.project.run
    run.stated = selection.arguments()
    try:
        readings, own = _readings(tree, scope, path, selection, usages, choices.part)
    except Unfollowed as stop:
        stop_at(stop.unknown)
    except FAULTS as fault:  # which must not pass for damage to the weights
        raise FileError(f"{selection.files} cannot be followed ({type(fault).__name__}).") from fault
    if not readings:
        needless = Fact("not needed, since the model is made of PyTorch's own layers", "file")
        return None, read_tree(root, choices).noting(code=needless)
    reading = only_reading(readings)
    if unused := listing(sorted(run.stated.keys() - run.taken_settings)):
        raise UsageError(f"--code states {unused}, which {reading.definition.name} does not take here.")
    model = _with_the_rest(reading, tree, scope, own, run.taken_settings)
    model = cross_checks.with_normalisations(
        cross_checks.with_losses(model, usages, [*selection.paths, path]), usages
    )
    return reading, model.noting(part=Fact(saved_part, "option")) if saved_part else model


def _readings(
    tree: Tree, scope: Path, path: str, selection: Selection, usages: Usages, part: str | None
) -> tuple[Sequence[Reading], list[Path]]:
    """Those that fit, and where the model's own parts lie in the file."""
    run, saved = usages.run, tree[scope]
    usages.follow_the_rest()
    if isinstance(saved, Record):
        from mlp_eval.weights.code import whole_modules

        return whole_modules.readings(saved, selection, part), [scope]
    assert isinstance(saved, dict)
    run.settings = {**saved_settings(run, tree, scope, path), **run.stated}
    readings: Sequence[Reading] = Trial(usages, _tensors(saved), part).readings(candidates(usages, selection))
    readings = cross_checks.with_same_modules(readings, saved.get("_metadata"))
    own = [(*scope, str(key)) for key, value in saved.items() if isinstance(value, np.ndarray)]
    return readings if run.unknown_save else saved_as(path, readings), own


def _has_settings(reading: Reading) -> bool:
    """Whether another call could build a model that fits the same weights, and computes something else."""
    if not (recipe := reading.module and reading.module.recipe):
        return False
    for name, value in recipe.arguments.items():
        sizes = value if isinstance(value, (list, tuple)) else [value]
        is_size = all(type(each) is int or isinstance(each, Unknown) for each in sizes)
        is_idle = value is reading.module or re.search(OF_TRAINING, name)
        if not is_idle and (not is_size or re.search(OF_ARITHMETIC, name)):
            return True
    return False


def _expect_no_other_call(
    reading: Reading, selection: Selection, root: object, path: str, choices: Choices
) -> None:
    """model.py may hold only a default or an example, while a train.py has the real call."""
    name, place, *_ = reading.definition
    module = re.escape(os.path.splitext(os.path.basename(place.source.path))[0])
    near = mentioning(rf"(from|import) [\w., ]*\b{module}\b", [place.source.path, path])
    if not (others := [each for each in near if os.path.realpath(each) not in selection.project.scopes]):
        return
    with suppress(MlpEvalError):
        other, _ = _read(root, path, Selection([*(choices.code or ()), *others]), choices)
        if other and reading.is_same_as(other):
            return
    otherwise = f"each file that builds it; or {place.source.path}:{name}(), to go by that file alone"
    raise MissingFacts("", [code_question(others, f"may build {name} with other arguments", otherwise)])


def _model_in(tree: Tree, top: Path, path: str) -> Path:
    """Where the pickled module or the state_dict lies."""
    branch = {each: node for each, node in tree.items() if is_inside(each, top)}
    found = only_model(branch)
    if found is None:  # as with one layer, or with parameters under names of the author's own
        holders = Counter(each[:-1] for each, node in branch.items() if getattr(node, "ndim", 0) == 2)
        found = max(holders, key=holders.__getitem__, default=None)
    node = tree.get(found) if found is not None else None
    if found is None or not (isinstance(node, dict) or (isinstance(node, Record) and is_module(node))):
        raise UsageError(
            f"--code is for PyTorch's models, and {os.path.basename(path)} holds none. Leave it out."
        )
    return found


def _tensors(state_dict: dict[Any, Any]) -> dict[str, Array]:
    arrays = {
        unwrapped(str(key)): value for key, value in state_dict.items() if isinstance(value, np.ndarray)
    }
    return plain_weights(arrays)


def _with_the_rest(reading: Reading, tree: Tree, scope: Path, own: list[Path], taken: set[str]) -> Model:
    """All else in the file counts as it does without the code, but for what the constructor took."""
    model, metadata = with_origin(reading), (*scope, "_metadata")
    if all(is_inside(each, metadata) for each in tree.keys() - {(), *own}):
        cross_checks.expect_named_activations(reading, tree.get(metadata), [])
        return model
    from mlp_eval.weights.loose.beside import with_entries
    from mlp_eval.weights.loose.topics import entries_beside

    entries = [each for each in entries_beside(tree, scope, own) if not taken.intersection(each.path)]
    cross_checks.expect_named_activations(reading, tree.get(metadata), entries)
    return with_entries(model, entries)
