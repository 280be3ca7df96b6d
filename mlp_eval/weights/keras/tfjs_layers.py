"""A TensorFlow.js layers model: a Keras config, converted or written in JavaScript, and named tensors."""

import json
import re
from collections.abc import Sequence
from typing import Any

from mlp_eval.arrays import Array
from mlp_eval.errors import listing
from mlp_eval.model import Model
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.keras.config import Layer, parse
from mlp_eval.weights.keras.network import read_model
from mlp_eval.weights.keras.variables import RANDOM_STATE, NumberedVariables, Variables, lacks, refuse_unused
from mlp_eval.weights.tensors import refuse


def read(document: dict[str, Any], tensors: dict[str, Array], choices: Choices) -> Model:
    topology = parse(json.dumps(document["modelTopology"]))
    config = topology.get("model_config", topology)
    if "class_name" not in config:
        refuse("Its modelTopology", "is neither a TensorFlow.js layers model nor a graph")
    training = (
        document.get("trainingConfig") or topology.get("training_config") or config.get("compile_config")
    )
    variables: Variables = _NamedTensors(tensors)
    if any("/vars/" in name for name in tensors):  # it was converted from a .keras file
        variables = NumberedVariables(_Folder(tensors))
    return read_model(config, variables, training, topology.get("keras_version"), choices)


class _Folder:
    def __init__(self, tensors: dict[str, Array]) -> None:
        self.paths = self.datasets = {name.replace("\\", "/"): array for name, array in tensors.items()}

    def array(self, path: str) -> Array:
        return self.datasets[path]


class _NamedTensors:
    """Each name ends in `layer/role`. Keras 3 puts the names of the models ahead of that."""

    def __init__(self, tensors: dict[str, Array]) -> None:
        self.tensors = tensors
        self.unused: dict[str, list[str]] = {}
        for name in tensors:
            if not re.search(RANDOM_STATE, name):
                self.unused.setdefault(_ending(name), []).append(name)

    def take(self, layer: Layer, roles: Sequence[str]) -> dict[str, Array]:
        arrays = {}
        for role in roles:
            wanted = f"{layer.name}/{role}"
            alike = self.unused.get(_ending(wanted), [])
            fitting = [name for name in alike if f"/{name}".endswith(f"/{wanted}")]
            if not fitting:
                raise lacks(layer, role)
            if len(fitting) > 1:
                refuse(layer.title, f"could own any of {listing(fitting, 3)}")
            alike.remove(fitting[0])
            arrays[role] = self.tensors[fitting[0]]
        return arrays

    def expect_all_used(self) -> None:
        if names := [name for alike in self.unused.values() for name in alike]:
            refuse_unused(names[0])


def _ending(name: str) -> str:
    return "/".join(name.split("/")[-2:])
