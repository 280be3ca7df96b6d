"""Where Keras keeps each layer's arrays: in .keras, .h5 and weights-only files."""

import json
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.files.content import read_member
from mlp_eval.model import Model
from mlp_eval.scaling import scale_question
from mlp_eval.weights.builder import Builder, validated
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.keras.hdf5 import Hdf5, text
from mlp_eval.weights.keras.layers import (
    IDLE,
    LAYER_ACTIVATIONS,
    MODELS,
    Address,
    add_normalization,
    read_model,
)
from mlp_eval.weights.loose.arrange import arrange
from mlp_eval.weights.tensors import refuse

if TYPE_CHECKING:
    from zipfile import ZipFile

KERAS_EPS = 1e-3
# Keras 2 keeps only the layers' names, and these default ones betray a layer without weights.
FOREIGN_NAMES = (
    r"(lambda|add|subtract|multiply|average|concatenate|tf[._].*|.*pooling.*|permute|embedding)(_\d+)?"
)


def read_zip(archive: "ZipFile") -> Model:
    config = json.loads(read_member(archive, "config.json"))
    file = Hdf5(read_member(archive, "model.weights.h5"))
    folders = _variable_folders(file)

    def arrays_of(address: Address) -> list[Array]:
        path = "/".join(
            f"layers/{_snake_case(kind)}{f'_{count}' if count else ''}" for _, kind, count in address
        )
        return _variables(file, folders[path]) if path in folders else []

    return read_model(config, arrays_of, (config.get("compile_config") or {}).get("loss"))


def read_hdf5(content: bytes, choices: Choices) -> Model:
    file = Hdf5(content)
    root = "model_weights" if "model_weights" in file.paths else ""
    if (config := file.attribute("", "model_config")) is not None:

        def arrays_of(address: Address) -> list[Array]:
            paths = _weight_paths(file, f"{root}/{address[0][0]}".lstrip("/"))
            # A nested model keeps all its layers' arrays in one group.
            return [file.array(path) for path in paths if len(address) == 1 or f"/{address[-1][0]}/" in path]

        training = json.loads(text(file.attribute("", "training_config") or "{}"))
        return read_model(json.loads(text(config)), arrays_of, training.get("loss"))
    if (names := file.attribute(root, "layer_names")) is not None:
        return _keras_2_weights(file, root, [text(name) for name in names], choices)
    if folders := _variable_folders(file):
        return _keras_3_weights(file, folders, choices)
    raise FileError("it is an HDF5 file, but not one that Keras wrote.")


def _snake_case(kind: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", kind).lower()


def _variable_folders(file: Hdf5) -> dict[str, str]:
    """Keras 3's `.../vars` groups, by the path of the layer that each belongs to."""
    return {
        path.removesuffix("/vars").replace("_layer_checkpoint_dependencies", "layers"): path
        for path in file.paths
        if path.endswith("/vars") and not re.search(r"(^|/)_?(optimizer|\w*metrics|loss_tracker)", path)
    }


def _variables(file: Hdf5, folder: str) -> list[Array]:
    arrays: list[Array] = []
    while (path := f"{folder}/{len(arrays)}") in file.paths:
        arrays.append(file.array(path))
    return arrays


def _weight_paths(file: Hdf5, group: str) -> list[str]:
    names = file.attribute(group, "weight_names") if group in file.paths else None
    return [f"{group}/{text(name)}" for name in (() if names is None else names)]


def _keras_2_weights(file: Hdf5, root: str, names: list[str], choices: Choices) -> Model:
    layers: dict[str, list[Array]] = {}
    for name in names:
        if re.fullmatch(FOREIGN_NAMES, name):
            refuse(f"The layer {name}")
        for path in _weight_paths(file, f"{root}/{name}".lstrip("/")):
            layers.setdefault(path.split("/")[-2], []).append(file.array(path))
    # The file lists the layers as they run, and a number in place of each name keeps them so.
    return _from_arrays([(name, f"layer_{n}", layers[name]) for n, name in enumerate(layers)], names, choices)


def _keras_3_weights(file: Hdf5, folders: dict[str, str], choices: Choices) -> Model:
    known = {*IDLE, *LAYER_ACTIVATIONS, *MODELS, "Dense", "BatchNormalization", "Normalization", "Rescaling"}
    known_folders = set(map(_snake_case, known))
    layers = []
    for path, folder in folders.items():
        # Under `layers`, a group is named after its class, with a count of those before it.
        match = re.search(r"(?:^|/)layers/([^/]+?)(_\d+)?$", path)
        if match and match[1] not in known_folders:
            refuse(f"The layer {path.split('/')[-1]}")
        if arrays := _variables(file, folder):
            layers.append((path, path + ("_0" if match and not match[2] else ""), arrays))
    return _from_arrays(layers, list(folders), choices)


def _from_arrays(layers: list[tuple[str, str, list[Array]]], all_names: list[str], choices: Choices) -> Model:
    """Without a config, what a layer is shows only in its arrays."""
    named: dict[str, Array] = {}
    scalers = Builder()
    for title, name, arrays in layers:
        ranks = [np.ndim(array) for array in arrays]
        roles: Any = ("kernel", "bias")
        if ranks == [1, 1, 1, 1]:
            roles = "gamma", "beta", "running_mean", "running_var"
        elif len(ranks) == 3 and ranks[2] == 0:
            add_normalization(scalers, title, arrays[0], arrays[1])
            continue
        elif ranks not in ([2], [2, 1]):
            refuse(
                f"The layer {title}, with arrays of shape {', '.join(str(a.shape) for a in arrays)},",
                "needs the config that a weights-only file lacks",
            )
        named |= {f"{name}.{role}": array for role, array in zip(roles, arrays, strict=False)}
    model = arrange(named, choices, "in-out", KERAS_EPS)
    for step in reversed(scalers.steps):
        model = model._replace(graph=model.graph.preceded_by(step.operation, step.name, **step.parameters))
    if any("rescaling" in name for name in all_names):
        hint = "the model has a Rescaling layer, whose factor a weights-only file leaves out"
        model = model.asking(scale_question(hint))
    return validated(model)
