"""The layer objects of a network that was written from scratch. Only their class names tell what they do."""

import re
from typing import NamedTuple, NoReturn

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.files.records import Record
from mlp_eval.graph.activations import DEFAULT_ALPHAS, IDENTITY, Activation
from mlp_eval.model import Model
from mlp_eval.weights.loose.activations import with_hidden, with_last
from mlp_eval.weights.loose.book import kind_of_layer
from mlp_eval.weights.loose.naming import role_of
from mlp_eval.weights.loose.spellings import activation_name, expect_supported
from mlp_eval.weights.loose.walk import Path, Tree, children, is_inside, name_of
from mlp_eval.weights.tensors import refuse

# The code of these differs from author to author: the book's Dropout, for one, multiplies at test time.
NOT_PLAIN = r"(?i)dropout|(batch|layer)_?norm|conv(\d|olution|_?layer|$)|pool(ing|\d|$)|residual|gelu"
IDLE = r"(?i)input|flatten|reshape|loss|entropy|cost|error|mse"
FUNCTION_KEYS = (
    r"(?i)(?!.*(deriv|prime|grad|back|prev|next|^d_))(.*(activ|func|nonlin)|(act|fn?|type|name)\b)"
)
SLOPE_KEYS = ("alpha", "slope", "negative_slope", "leak")


class Member(NamedTuple):
    path: Path
    value: object
    matrix: Array | None  # its weights, if it is a dense layer


def expect_plain(tree: Tree, scope: Path) -> None:
    """The layers of an object often lie beside its parameters, so all of that object is looked at."""
    # The book's own layers are named last, since it is another that keeps them from being read.
    for path, node in sorted(tree.items(), key=lambda item: bool(kind_of_layer(item[1]))):
        if not isinstance(node, Record) or node.name.startswith("torch.") or not is_inside(path, scope[:-1]):
            continue
        if re.search(NOT_PLAIN, node.kind) and not _is_idle(node):
            _refuse_layer(path, node)


def with_layer_objects(model: Model, tree: Tree) -> Model:
    """Takes the activations from the container that holds the dense layers in the order in which they run."""
    weights = [step.parameters["weights"] for step in model.graph.dense_steps]
    for path, node in tree.items():
        found = [((*path, str(key)), each) for key, each in children(node)]
        members = [Member(at, each, _matrix_of(each, at, tree)) for at, each in found]
        held = [member.matrix for member in members if member.matrix is not None]
        if len(held) != len(weights) or not all(map(_is_same, held, weights)):
            continue
        # Among an object's attributes, the place of an activation says nothing.
        if not _is_sequence(node):
            members = [member for member in members if member.matrix is not None]
        model = _with_sequence(model, name_of(path) or "its layers", members)
    return model


def _with_sequence(model: Model, source: str, members: list[Member]) -> Model:
    # What follows each dense layer. None stands for a function whose name says nothing.
    following: list[list[Activation | None]] = []
    for path, member, matrix in members:
        if matrix is not None:
            following.append([])
        found = _activations_of(path, member, is_dense=matrix is not None)
        if following:
            following[-1] += found
        elif found and isinstance(member, Record):
            refuse(f"The layer {name_of(path)} ({member.kind})", "comes before the first dense layer")
    if any(len(set(found)) > 1 for found in following):
        refuse(f"A layer in {source}", "has several activations")
    *hidden, last = [found[0] if found else IDENTITY for found in following]
    if last:
        model = with_last(model, last.name, source, last.alpha)
    known = [each for each in hidden if each]
    if any("softmax" in each.name for each in known):
        refuse(f"A softmax between the layers of {source}")
    # With none at all, they are in the code of the dense layers.
    is_recorded = len(known) == len(hidden) and set(known) - {IDENTITY}
    return with_hidden(model, known, source) if is_recorded and model.options_overrule else model


def _activations_of(path: Path, member: object, is_dense: bool) -> list[Activation | None]:
    """Those that a member of the sequence is, or holds."""
    attributes = {str(key): value for key, value in children(member)}
    holders = [
        value
        for key, value in attributes.items()
        if isinstance(value, (str, Record)) and (key.isdecimal() or re.match(FUNCTION_KEYS, key))
    ]
    found: list[Activation | None] = []
    for each in member, *holders:
        if (name := activation_name(each)) and name != "identity":
            expect_supported(f"The layer {name_of(path)}", name)
            found.append(Activation(name, _slope(name, each, member)))
    if found or activation_name(member) or any(map(activation_name, holders)):
        return found
    if any(isinstance(each, Record) for each in holders):
        return [None]
    if isinstance(member, Record) and not is_dense and not _is_idle(member):
        if re.search("(?i)activation", member.kind):
            return [None]
        _refuse_layer(path, member)
    return []


def _slope(name: str, *holders: object) -> float:
    if name not in DEFAULT_ALPHAS:
        return 0.0
    stored = [value for each in holders for key, value in children(each) if key in SLOPE_KEYS]
    return next((value for value in stored if isinstance(value, float)), DEFAULT_ALPHAS[name])


def _is_idle(layer: Record) -> bool:
    # The dropout of Neural Networks from Scratch scales in training alone.
    is_inverted_dropout = layer.kind == "Layer_Dropout" and "rate" in layer.attributes
    return is_inverted_dropout or bool(re.search(IDLE, layer.kind))


def _is_sequence(node: object) -> bool:
    """A list, or a dict of nothing but layers, as the book has."""
    if isinstance(node, dict):
        return all(isinstance(each, (Record, dict)) for each in node.values())
    return not isinstance(node, Record)


def _matrix_of(member: object, path: Path, tree: Tree) -> Array | None:
    """The weights of a dense layer, which may be an object, a dict, a list or the matrix itself."""
    candidates = [tree.get(path, member)]
    for key, value in children(member):
        if key == 0 or ((role := role_of(str(key))) and role[0] == "weight"):
            candidates.append(tree.get((*path, str(key)), value))
    return next((each for each in candidates if isinstance(each, np.ndarray) and each.ndim == 2), None)


def _is_same(stored: Array, weights: Array) -> bool:
    return np.array_equal(stored, weights) or np.array_equal(stored.T, weights)


def _refuse_layer(path: Path, layer: Record) -> NoReturn:
    refuse(f"The layer {name_of(path)} ({layer.kind})", "is a class whose code is not in the file")
