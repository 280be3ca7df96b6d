"""Reads the files of `--preprocess` and `--preprocess-target`, and puts what they hold around a model."""

import os
import re
from collections.abc import Sequence

import numpy as np

from mlp_eval.errors import FileError, listing
from mlp_eval.facts import Fact
from mlp_eval.files.faults import reading
from mlp_eval.files.records import Record
from mlp_eval.graph.operations import OPERATIONS
from mlp_eval.model import Model
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.loose.beside import with_entries
from mlp_eval.weights.loose.entries import Entry, Topic, says
from mlp_eval.weights.loose.name_lists import FEATURES
from mlp_eval.weights.loose.parts import model_paths
from mlp_eval.weights.loose.stored_names import names_in, texts_in
from mlp_eval.weights.loose.target_signs import OF_THE_TARGET
from mlp_eval.weights.loose.targets import with_target_scaler
from mlp_eval.weights.loose.topics import (
    NAME_LISTS,
    RESULTS,
    STATISTICS,
    entries_beside,
)
from mlp_eval.weights.loose.walk import MAPPINGS, Path, children, flatten, is_mapping, name_of
from mlp_eval.weights.objects import is_estimator
from mlp_eval.weights.read import read_content

NOWHERE = ("",)  # where the model lies, in a file that has none
WANTED = "a transformer of scikit-learn, a mapping of categories to whole numbers, or a list of columns"


def with_transformer_files(model: Model, paths: Sequence[str]) -> Model:
    """The model behind what the files hold. They are in the order in which they ran."""
    model = with_files(model, [read_entries(path) for path in paths])
    return model.noting(preprocess=Fact(", ".join(map(os.path.basename, paths)), "option"))


def with_files(model: Model, files: Sequence[list[Entry]]) -> Model:
    entries = [entry._replace(file=number) for number, found in enumerate(files, 1) for entry in found]
    with np.errstate(all="ignore"):
        prepared = with_entries(model.answered("scale"), entries)
    for entry in entries:
        names = entry.is_whole_file and texts_in(entry.value)
        if names and not _is_used(names, model, prepared):
            raise FileError(
                f"{entry.name} lists {listing(names, 4)}, which are neither the model's "
                f"{model.input_width} inputs nor its {model.class_count} classes."
            )
    is_answered = _count_scalers(prepared) > _count_scalers(model) or prepared.question("scale")
    question = model.question("scale")
    return prepared.asking(question) if question and not is_answered else prepared


def _is_used(names: tuple[str, ...], before: Model, after: Model) -> bool:
    parts = [name for part in after.unplaced for name in part.inputs or ()]
    known = {*after.input_names, *parts, *(after.classes or ()), *(after.class_names or ())}
    return set(names) <= known or (len(names) == before.input_width and bool(after.preprocessing))


def _count_scalers(model: Model) -> int:
    graphs = [model.graph, *(part.graph for part in (model.preprocessing, *model.unplaced) if part)]
    return sum(OPERATIONS[step.operation].is_scaler for graph in graphs for step in graph.leading_steps)


def with_target_file(model: Model, path: str) -> Model:
    """The model, followed by what undoes the saved scaler of its target. The file may hold others too."""
    entries = [each for each in read_entries(path) if each.topic == Topic.TRANSFORMER]
    entries = [each for each in entries if isinstance(each.value, Record)]
    entries = [each for each in entries if each.says(OF_THE_TARGET)] or entries
    if len(entries) != 1:
        names = listing([name_of(each.path) for each in entries]) or "none"
        raise FileError(f"{path}: it must hold the one scaler of the target, but holds {names}.")
    return with_target_scaler(model, entries)


def read_entries(path: str) -> list[Entry]:
    """All that the file holds. What is of no known use stops the run, unless it is a plain setting."""
    with reading(path), np.errstate(all="ignore"):
        root = read_content(path, Choices())
        if isinstance(root, Model) or model_paths(flatten(root)):
            raise FileError("it holds a whole model. Give that as --weights.")
        name = os.path.basename(path)
        stem = name.partition(".")[0]
        entries = _as_one_entry(root, stem) or _as_several_entries(root, stem)
        for entry in entries:
            if entry.topic in (Topic.UNKNOWN, Topic.SCALING) and _is_opaque(entry.value):
                raise FileError(f"it holds {entry.name}, which is not {WANTED}.")
        if not any(
            entry.topic in (Topic.TRANSFORMER, Topic.NAMES) or texts_in(entry.value) for entry in entries
        ):
            raise FileError(f"it holds {_description(root)}, not {WANTED}.")
        return [entry._replace(file=1, file_name=name) for entry in entries]


def _as_one_entry(root: object, stem: str) -> list[Entry]:
    """The file's name then stands for the entry's."""
    is_list = says((stem,), NAME_LISTS) and not says((stem,), "encod(ers?|ings?)")
    if isinstance(root, Record) and is_estimator(root):
        topic = Topic.TRANSFORMER
    elif texts_in(root) or (is_list and names_in(root) and isinstance(root, dict)):
        topic = Topic.NAMES if is_list else Topic.UNKNOWN
    elif is_mapping(root) and names_in(root):
        topic = Topic.TRANSFORMER
    else:
        return []
    return [Entry((stem,), root, topic, is_whole_file=True)]


def _as_several_entries(root: object, stem: str) -> list[Entry]:
    """Mappings are taken out first, since a column may have any name, such as History."""
    mappings = _mappings_in(_numbered(root) if says((stem,), MAPPINGS) else root, ())
    for key, node in children(root) if isinstance(root, dict) and not mappings else ():
        if says((str(key),), MAPPINGS):
            mappings += _mappings_in(_numbered(node), (str(key),))
    paths = {entry.path for entry in mappings}
    tree = flatten(root, is_left_out=paths.__contains__)
    return mappings + (entries_beside(tree, NOWHERE, [()]) if isinstance(tree[()], (dict, list)) else [])


def _numbered(node: object) -> object:
    """Encoders may be saved as their `classes_` alone, which are always sorted."""
    if not isinstance(node, dict) or any(says((str(key),), FEATURES) for key in node):
        return node
    classes = {key: texts_in(each) for key, each in node.items()}
    if not all(names and list(names) == sorted(names) for names in classes.values()):
        return node
    return {key: {name: at for at, name in enumerate(names)} for key, names in classes.items()}


def _mappings_in(node: object, path: Path) -> list[Entry]:
    if not (isinstance(node, dict) and all(map(is_mapping, node.values()))):
        return []
    if any(re.fullmatch(f"{STATISTICS}|{RESULTS}", str(key)) for key in node):
        return []
    return [
        Entry((*path, str(key)), codes, Topic.TRANSFORMER, is_among_its_kind=True)
        for key, codes in node.items()
    ]


def _is_opaque(value: object) -> bool:
    return isinstance(value, (Record, np.ndarray)) and not texts_in(value)


def _description(root: object) -> str:
    if isinstance(root, Record):
        return f"a {root.kind}" if "pandas." not in root.name else "a table"
    if isinstance(root, dict):
        return f"only {listing(list(root), 4)}" if root else "nothing"
    return "only values"
