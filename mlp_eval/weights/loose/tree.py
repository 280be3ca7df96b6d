"""Reads a tree of containers: the model in it, and then all that lies beside the model."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NoReturn

from mlp_eval.errors import FileError, listing
from mlp_eval.facts import Fact
from mlp_eval.files.content import open_archive
from mlp_eval.files.records import Record
from mlp_eval.model import Model
from mlp_eval.weights import objects
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.loose.naming import role_of
from mlp_eval.weights.loose.parameters import numeric_arrays, parameter_paths, read_arrays, scope_of
from mlp_eval.weights.loose.parts import chosen_part, only_model
from mlp_eval.weights.loose.walk import Path, Tree, is_inside, name_of
from mlp_eval.weights.tensors import refuse

if TYPE_CHECKING:
    from mlp_eval.weights.loose.entries import Entry

DATA_KEYS = {"train_img", "test_img", "x_train", "x_test"}


def read_tree(root: object, choices: Choices, file_order: Sequence[str] = ()) -> Model:
    """`file_order` holds the root's keys, if they stand for files that the user named one by one."""
    if choices.part and objects.is_model(root) and objects.keras_file(root):
        return _read_object(root, choices)  # the part is one of its outputs
    tree, top = chosen_part(root, choices.part or "")
    model, entries = _read_branch(tree, top, choices, file_order)
    if entries:
        from mlp_eval.weights.loose.beside import with_entries

        model = with_entries(model, entries)
    return model.noting(part=Fact(choices.part, "option")) if choices.part else model


def _read_branch(
    tree: Tree, top: Path, choices: Choices, file_order: Sequence[str]
) -> tuple[Model, list["Entry"]]:
    if any(isinstance(node, Record) and "layers" in node.attributes for node in tree.values()):
        from mlp_eval.weights.loose import book

        if (path := book.network_path(tree, top)) is not None:
            return book.read(tree[path], path, choices), _entries(tree, path, book.own_paths(path))
    branch = {path: node for path, node in tree.items() if is_inside(path, top)}
    path = only_model(branch)
    if path is not None and objects.is_model(found := tree[path]):
        return _read_object(found, choices), _entries(tree, path, [path])
    return _read_loose(tree, branch, choices, file_order)


def _entries(tree: Tree, scope: Path, parameters: Collection[Path]) -> list["Entry"]:
    """A file of nothing but a model, as the book's is, imports nothing that sorts them."""
    if not tree.keys() - {(), *parameters}:
        return []
    from mlp_eval.weights.loose.topics import entries_beside

    return entries_beside(tree, scope, parameters)


def _read_object(model: Record, choices: Choices) -> Model:
    if objects.is_module(model):
        from mlp_eval.weights.pytorch import modules

        return modules.read(model, choices)
    if objects.is_estimator(model):
        from mlp_eval.weights import scikit

        return scikit.read(model)
    if not (content := objects.keras_file(model)):
        refuse("A Keras model from before 2.13", "is pickled as a TensorFlow SavedModel (save it as .h5)")
    from mlp_eval.weights.keras import files as keras

    return keras.read_zip(open_archive(content), choices)


def _read_loose(
    tree: Tree, branch: Tree, choices: Choices, file_order: Sequence[str]
) -> tuple[Model, list["Entry"]]:
    arrays = numeric_arrays(branch)
    if not any(role_of(name_of(path)) for path in arrays):
        if any(name_of(path).lower() in DATA_KEYS for path in branch):
            raise FileError(
                "it holds a dataset, as the book's mnist.pkl does, not weights. Give it as --data."
            )
        if not any(values.size > 1 for values in arrays.values()):
            _no_weights(branch)
    if () in arrays:
        raise FileError(
            f"it holds one array, of shape {arrays[()].shape}. "
            "Name each of the model's files, as in --weights W1.npy --weights b1.npy, or their folder."
        )
    parameters = parameter_paths(arrays)
    scope = scope_of(parameters)
    entries = _entries(tree, scope, parameters)
    # An unknown array among the layers is for the reader to refuse.
    others = {each.path for each in entries if each.is_understood}
    entries = [
        each
        for each in entries
        if each.path in others or not (each.path in arrays and is_inside(each.path, scope))
    ]
    if not any(isinstance(node, (str, Record)) for node in branch.values()):
        return read_arrays(branch, arrays, scope, others, choices, file_order), entries
    from mlp_eval.weights.loose import layers

    layers.expect_plain(branch, scope)
    model = read_arrays(branch, arrays, scope, others, choices, file_order)
    return layers.with_layer_objects(model, branch), entries


def _no_weights(branch: Tree) -> NoReturn:
    if any(path[-1:] == ("class_name",) for path in branch):
        raise FileError("it describes a Keras model, but holds no weights. Name the .keras or .h5 file.")
    names = sorted({node.name for node in branch.values() if isinstance(node, Record)})
    only = f", only {listing(names)}. Nothing was run" if names else ""
    raise FileError(f"it holds no weights{only}.")
