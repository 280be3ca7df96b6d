"""A Keras model's config, as a tree of layers."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mlp_eval.arrays import Array
from mlp_eval.files import limits
from mlp_eval.weights.keras.settings import ACTIVATION_SETTINGS, MODELS, ONLY_FUNCTIONS, expect_understood
from mlp_eval.weights.tensors import refuse

Config = dict[str, Any]

KERAS_PACKAGES = ("keras", "tf_keras", "tensorflow")


class Layer(NamedTuple):
    kind: str  # its class
    name: str
    settings: Config
    parents: tuple["Layer", ...] = ()  # those that hold it, from the outermost nested model inwards
    inner: Sequence["Layer"] = ()  # a model's layers, or the one that serves as an activation
    calls: Sequence[Any] = ()  # in a Functional model, what it is given each time that it runs
    shared_id: int | None = None  # the same wherever several models hold this one layer
    arrays: Mapping[str, Array] = {}  # by role

    @property
    def title(self) -> str:
        return f"The layer {self.name} ({self.kind})"

    def walk(self) -> Iterator["Layer"]:
        """Itself, and all that it holds."""
        yield self
        for layer in self.inner:
            yield from layer.walk()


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


def major_version(recorded: object) -> int | None:
    """TensorFlow.js follows Keras 2, and so does Keras 1 in all that depends on this."""
    first = str(recorded).partition(".")[0]
    return 2 if first == "1" or first.startswith("tfjs") else {"2": 2, "3": 3}.get(first)


def model_of(entry: Config) -> Layer:
    if entry["class_name"] not in MODELS or not is_built_in(entry):
        refuse(entry["class_name"], "is a class whose code is not in the file (try model.save_weights)")
    return _with_inner(_layer_of(entry, ()), ())


def _layer_of(entry: Config, parents: tuple[Layer, ...]) -> Layer:
    """The layer, if its class and all its settings are understood."""
    settings = entry["config"]
    if isinstance(settings, list):  # a Sequential, up to Keras 2.2
        settings = {"layers": settings}
    layer = Layer(entry["class_name"], entry.get("name") or settings.get("name") or "", settings, parents)
    # Only layers record whether they are trainable, and Keras has no layer such as Mish or Sum.
    if not is_built_in(entry) or (layer.kind in ONLY_FUNCTIONS and "trainable" in settings):
        refuse(layer.title, "is of a class whose code is not in the file")
    expect_understood(layer.title, layer.kind, settings)
    return layer._replace(calls=entry.get("inbound_nodes") or (), shared_id=entry.get("shared_object_id"))


def _with_inner(layer: Layer, parents: tuple[Layer, ...]) -> Layer:
    """`parents` are those of the layers within."""
    limits.check(len(parents), limits.NESTING, "levels of nesting")
    entries = layer.settings["layers"] if layer.kind in MODELS else []
    activation = layer.settings.get("activation")
    if isinstance(activation, dict) and activation["class_name"] != "function":
        if activation["class_name"] not in ACTIVATION_SETTINGS:
            refuse(layer.title, f"has the activation {activation['class_name']}, which is not understood")
        entries = [activation]
    limits.check(len(entries), limits.TENSORS, "entries")
    inner = (_layer_of(entry, parents) for entry in entries)
    return layer._replace(inner=[_with_inner(each, (*parents, each)) for each in inner])
