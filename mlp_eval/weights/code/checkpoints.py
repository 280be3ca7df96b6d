"""Reads a PyTorch file together with the code that `--code` names."""

import os
import re
from contextlib import suppress
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import MissingFacts, MlpEvalError, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.files.records import Record
from mlp_eval.model import Model
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.code import cross_checks
from mlp_eval.weights.code.candidates import Trial, candidates
from mlp_eval.weights.code.fitting import unwrapped
from mlp_eval.weights.code.readings import Reading, only_reading, with_origin
from mlp_eval.weights.code.selection import Selection
from mlp_eval.weights.code.settings import saved_settings
from mlp_eval.weights.code.usages import Usages
from mlp_eval.weights.code_neighbours import code_question, mentioning
from mlp_eval.weights.loose.parts import chosen_part, only_model
from mlp_eval.weights.loose.state_dicts import plain_weights
from mlp_eval.weights.loose.tree import read_tree
from mlp_eval.weights.loose.walk import Path, Tree, flatten, is_inside, name_of
from mlp_eval.weights.objects import is_module

OF_TRAINING = r"drop|^p$|^lr$|learning_rate|decay|seed|device"


def read(root: object, path: str, choices: Choices, is_a_trial: bool = False) -> Model:
    # A part that the file does not have may be one of the model's outputs.
    is_part_saved = choices.part and any(
        name_of(each) == choices.part for each in flatten(root, choices.part)
    )
    tree, top = chosen_part(root, choices.part if choices.part and is_part_saved else "")
    scope = _model_in(tree, top, path)
    selection = Selection(choices.code or ())
    usages, run, saved = Usages(selection.project), selection.project.run, tree[scope]
    run.stated = selection.arguments()
    if isinstance(saved, Record):
        from mlp_eval.weights.code import whole_modules

        if not (readings := whole_modules.readings(saved, selection, choices.part)):
            needless = Fact("not needed, since the model is made of PyTorch's own layers", "file")
            return read_tree(root, choices).noting(code=needless)
        own = [scope]
    else:
        assert isinstance(saved, dict)
        usages.follow_the_rest()
        run.settings = {**saved_settings(run, tree, scope, path), **run.stated}
        readings = Trial(usages, _tensors(saved), choices.part).readings(candidates(usages, selection))
        readings = cross_checks.with_same_modules(readings, saved.get("_metadata"))
        own = [(*scope, str(key)) for key, value in saved.items() if isinstance(value, np.ndarray)]
    reading = only_reading(readings, path)
    if unused := sorted(run.stated.keys() - run.taken_settings):
        raise UsageError(
            f"--code states {listing(unused)}, which {reading.definition.name} does not take here."
        )
    if not selection.name and not is_a_trial:
        _expect_no_other_call(reading, selection, root, path, choices)
    model = _with_the_rest(reading, tree, scope, own, run.taken_settings)
    model = cross_checks.with_normalisations(model, usages)
    return model.noting(part=Fact(choices.part, "option")) if choices.part and is_part_saved else model


def _expect_no_other_call(
    reading: Reading, selection: Selection, root: object, path: str, choices: Choices
) -> None:
    """model.py may hold only a default, which the train.py beside it overrides."""
    if not (recipe := reading.module and reading.module.recipe):
        return
    defaults = {name: recipe.function.signature.defaults[name] for name in recipe.defaulted}
    if all(
        type(value) in (int, list, tuple) or re.search(OF_TRAINING, name) for name, value in defaults.items()
    ):
        return
    name, place, *_ = reading.definition
    near = mentioning(rf"\b{name}\(", [place.source.path, path])
    if not (others := [each for each in near if os.path.realpath(each) not in selection.project.scopes]):
        return
    with suppress(MlpEvalError):
        model = read(root, path, choices._replace(code=[*selection.paths, *others]), is_a_trial=True)
        if reading.is_same_as(reading._replace(model=model)):
            return
    otherwise = f"each file that builds it; or {place.source.path}:{name}, if its defaults are meant"
    raise MissingFacts(
        "", [code_question(others, f"may build {name} with other arguments than its defaults", otherwise)]
    )


def _model_in(tree: Tree, top: Path, path: str) -> Path:
    """Where the pickled module or the state_dict lies."""
    branch = {each: node for each, node in tree.items() if is_inside(each, top)}
    found = only_model(branch)
    if found is None:  # as with one layer, or with parameters under names of the author's own
        matrices = [
            each[:-1]
            for each, node in branch.items()
            if np.ndim(node if isinstance(node, np.ndarray) else 0) == 2
        ]
        found = max(matrices, key=matrices[:100].count, default=None)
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
    model = with_origin(reading)
    if not tree.keys() - {(), *own} - {each for each in tree if is_inside(each, (*scope, "_metadata"))}:
        return model
    from mlp_eval.weights.loose.beside import with_entries
    from mlp_eval.weights.loose.topics import entries_beside

    entries = [each for each in entries_beside(tree, scope, own) if not taken.intersection(each.path)]
    cross_checks.expect_named_activations(model, entries)
    return with_entries(model, entries)
