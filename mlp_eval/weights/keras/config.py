"""A Keras model's config, as the list of its layers in the order in which they run."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from mlp_eval.weights.keras.settings import AUGMENTATIONS, MODELS, expect_understood
from mlp_eval.weights.tensors import refuse

Config = dict[str, Any]

KERAS_PACKAGES = ("keras", "tf_keras", "tensorflow")
# The arguments of a layer's call that change nothing.
IDLE_ARGUMENTS: dict[str, tuple[Any, ...]] = {"training": (None, False), "mask": (None,), "name": (None,)}


class Layer(NamedTuple):
    kind: str  # its class
    name: str
    settings: Config
    parents: tuple["Layer", ...] = ()  # the nested models that hold it, from the outermost inwards

    @property
    def title(self) -> str:
        return f"The layer {self.name} ({self.kind})"


def parse(text: str | bytes) -> Any:
    return json.loads(text, object_hook=_unwrapped)


def _unwrapped(entry: Config) -> Any:
    """Keras wraps arrays, tuples and shapes, since JSON has none."""
    if entry.get("class_name") in ("__numpy__", "__tensor__", "__tuple__", "TensorShape"):
        content = entry.get("items", entry.get("config"))
        return content["value"] if isinstance(content, dict) else content
    return entry["value"] if entry.get("type") == "ndarray" else entry


def is_built_in(entry: Config) -> bool:
    """Older formats record no module. An author's script is recorded as the module None."""
    return str(entry.get("module", "keras")).split(".")[0] in KERAS_PACKAGES


def layer_of(entry: Config, parents: tuple[Layer, ...] = ()) -> Layer:
    """The layer, if its class and all its settings are understood."""
    settings = entry["config"]
    if isinstance(settings, list):  # a Sequential, up to Keras 2.2
        settings = {"layers": settings}
    layer = Layer(entry["class_name"], entry.get("name") or settings.get("name") or "", settings, parents)
    if not is_built_in(entry):
        refuse(layer.title, "is of a class whose code is not in the file")
    expect_understood(layer.title, layer.kind, settings)
    return layer


def layers_of(entry: Config) -> list[Layer]:
    """Each model comes ahead of its own layers."""
    if entry["class_name"] not in MODELS or not is_built_in(entry):
        refuse(entry["class_name"], "is a class whose code is not in the file (try model.save_weights)")
    model = layer_of(entry)
    return [model, *_inside(model, ())]


def _inside(model: Layer, parents: tuple[Layer, ...]) -> Iterator[Layer]:
    entries = model.settings["layers"]
    layers = [layer_of(entry, parents) for entry in entries]
    if model.kind != "Sequential":
        _expect_chain(model, layers)
    for layer in layers:
        yield layer
        if layer.kind in MODELS:
            yield from _inside(layer, (*parents, layer))


def _expect_chain(model: Layer, layers: list[Layer]) -> None:
    earlier: list[str] = []
    for layer, entry in zip(layers, model.settings["layers"], strict=True):
        calls = entry.get("inbound_nodes") or []
        if len(calls) > 1 or list(_sources(calls)) != earlier:
            refuse(layer.title, "branches, joins or is shared")
        for call in calls:
            _expect_plain_call(layer, call)
        earlier = [layer.name]
    if list(_sources(model.settings["output_layers"])) != earlier:
        refuse("A second output")


def _sources(node: Any) -> Iterator[str]:
    """The layers in `[name, call, tensor]` references, wherever Keras 2 or 3 nests them."""
    if isinstance(node, list) and len(node) >= 3 and isinstance(node[0], str):
        yield node[0]
    elif isinstance(node, (list, dict)):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _sources(child)


def _expect_plain_call(layer: Layer, call: Any) -> None:
    for name, value in _arguments(call).items():
        # Keras 3 records an augmentation's default, training=True, and overrules it in `predict`.
        if name == "training" and layer.kind in AUGMENTATIONS and "kwargs" in call:
            continue
        if value not in IDLE_ARGUMENTS.get(name, ()):
            refuse(layer.title, f"is called with {name}={value!s:.40}")


def _arguments(call: Any) -> Config:
    """What a call passes besides the layer's input."""
    if "kwargs" in call:  # Keras 3
        arguments = {f"argument {at}": value for at, value in enumerate(call["args"], 1)} | call["kwargs"]
        return {name: value for name, value in arguments.items() if not any(_sources(value))}
    while not isinstance(call[0] if isinstance(call, list) else None, str):  # down to the one reference
        call = call[0] if isinstance(call, list) else next(iter(call.values()))
    return dict(call[3]) if call[3:] else {}
