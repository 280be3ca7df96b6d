"""Tells Keras's kinds of file apart: `.keras`, `.h5`, and weights alone in either's layout."""

from typing import TYPE_CHECKING

from mlp_eval.errors import FileError
from mlp_eval.files.content import read_member
from mlp_eval.model import Model
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.keras.config import parse
from mlp_eval.weights.keras.hdf5 import Hdf5, text
from mlp_eval.weights.keras.network import read_model
from mlp_eval.weights.keras.variables import NamedVariables, NumberedVariables, numbered_groups

if TYPE_CHECKING:
    from zipfile import ZipFile


def read_zip(archive: "ZipFile", choices: Choices) -> Model:
    config = parse(read_member(archive, "config.json"))
    metadata = parse(read_member(archive, "metadata.json")) if "metadata.json" in archive.namelist() else {}
    variables = NumberedVariables(Hdf5(read_member(archive, "model.weights.h5")))
    return read_model(config, variables, config.get("compile_config"), metadata.get("keras_version"), choices)


def read_hdf5(content: bytes, choices: Choices) -> Model:
    file = Hdf5(content)
    root = "model_weights" if "model_weights" in file.paths else ""
    if (config := file.attribute("", "model_config")) is not None:
        training = parse(text(file.attribute("", "training_config") or "{}"))
        version = text(file.attribute("", "keras_version"))
        return read_model(parse(text(config)), NamedVariables(file, root), training, version, choices)
    from mlp_eval.weights.keras.weights_only import read_named, read_numbered

    if file.attribute(root, "layer_names") is not None:
        return read_named(file, root, choices)
    if any(path.endswith("/vars") for path in file.paths):
        return read_numbered(file, numbered_groups(file), choices)
    raise FileError("it is an HDF5 file, but not one that Keras wrote.")
