"""Makes one model of the arrays in several files. Each file's stem serves as its array's name."""

import re
from collections.abc import Sequence

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.model import Model
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.loose.naming import is_vector, role_of
from mlp_eval.weights.loose.tree import read_tree
from mlp_eval.weights.several.pieces import Piece, has_labels, models_without_biases

RENAME = "Name the files W1, b1, W2, b2 and so on."


def from_files(pieces: list[Piece], choices: Choices) -> Model:
    """The user named each of these, so each is used."""
    unbiased = models_without_biases(pieces)
    models = [piece.path for piece in pieces if piece.is_whole_model or piece in unbiased]
    if len(models) > 1:
        raise UsageError(
            f"{listing(models)} are each a whole model, but several --weights are the files of one. "
            "To score two models, use `compare`."
        )
    if any(piece.is_whole_model for piece in pieces):
        raise UsageError(f"{models[0]} is a whole model. Name it alone; a saved scaler goes in --preprocess.")
    if not any(piece.is_named for piece in pieces) and not _are_numbered(pieces):
        _expect_plain_arrays(pieces)
        return read_tree([piece.array for piece in pieces], choices)
    model = read_tree(_by_name(pieces), choices, [piece.stem for piece in pieces])
    for piece in pieces if any(piece.is_named for piece in pieces) else ():
        if not (piece.is_named or piece.is_about_inputs):
            raise FileError(f"the name of {piece.name} does not tell its place in the model. {RENAME}")
    _expect_no_bias_left_out(model, pieces)
    return model


def _expect_no_bias_left_out(model: Model, pieces: list[Piece]) -> None:
    """A layer without its bias scores nearly as well, so nothing else would show the slip."""
    biases = [step.parameters["bias"] for step in model.graph.dense_steps]
    widths = {bias.size for bias in biases if not bias.any()}
    named = {piece.stem for piece in pieces}
    for other in pieces[0].siblings() if widths else ():
        is_bias = (role := role_of(other.stem)) and role[0] == "bias" and other.stem not in named
        if is_bias and other.array is not None and other.array.size in widths:
            raise UsageError(
                f"{other.path} fits a layer that has no bias among the named files. "
                "Name it with --weights too, or move it away if it is another model's."
            )


def from_folder(named: list[Piece], others: list[Piece], choices: Choices) -> Model:
    """An array whose name tells nothing is left out only if it cannot be a layer."""
    signs = [piece for piece in others if piece.is_about_inputs]
    families = {piece.family for piece in others if not (piece.is_about_inputs or has_labels(piece.array))}
    others = [piece for piece in others if piece.family in families]
    if not named:
        if not (names := listing([piece.name for piece in others])):
            raise FileError("it holds data, but no weights.")
        if not _are_numbered(others):
            raise FileError(
                f"the names of its arrays tell no order: {names}. "
                "Give each by a --weights of its own, in the order of the layers."
            )
        named, others = others, []
    model = read_tree(_by_name(named + signs), choices)
    for piece in others:
        if (values := piece.array) is not None and set(_widths(values)) & set(model.sizes):
            raise FileError(
                f"{piece.name}, of shape {values.shape}, could be part of the model, but its name does not "
                "tell. Rename it, or give each of the model's files by a --weights of its own."
            )
    return model.noting(files=Fact(listing([piece.name for piece in named], 12), "folder"))


def _widths(values: Array) -> Sequence[int]:
    return [values.size] if is_vector(values) else values.shape


def _are_numbered(pieces: list[Piece]) -> bool:
    """Such as layer1 and layer2."""
    is_alike = len({piece.family for piece in pieces}) == 1
    return is_alike and all(re.search(r"\d$", piece.stem) for piece in pieces)


def _by_name(pieces: list[Piece]) -> dict[str, object]:
    found: dict[str, Piece] = {}
    for piece in pieces:
        if (other := found.setdefault(piece.stem, piece)) is not piece:
            raise UsageError(f"{other.path} and {piece.path} both stand for {piece.stem}. Name one of them.")
    if not any(piece.is_named for piece in pieces):
        _expect_plain_arrays(pieces)
    return {name: piece.content for name, piece in found.items()}


def _expect_plain_arrays(pieces: list[Piece]) -> None:
    """Files whose names tell no roles are read as a list of arrays is."""
    for piece in pieces:
        if piece.array is None:
            raise FileError(f"{piece.name} holds neither one array nor named weights.")
        if len(pieces) == 2 and is_vector(piece.array):
            raise FileError(f"{piece.name} may be a bias, or the weights of a single output. {RENAME}")
