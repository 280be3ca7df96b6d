"""How a Functional model's layers are wired: what each call is given, and an order in which they can run."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from mlp_eval.files import limits
from mlp_eval.weights.keras.config import Config, Layer
from mlp_eval.weights.keras.functions import as_keras_3
from mlp_eval.weights.keras.settings import AUGMENTATIONS, MODELS, TENSORFLOW_FUNCTIONS
from mlp_eval.weights.tensors import refuse

# The arguments of a layer's call that change nothing.
IDLE_ARGUMENTS: dict[str, tuple[Any, ...]] = {"training": (None, False), "mask": (None,), "name": (None,)}


class Reference(NamedTuple):
    """One of the tensors that one call of a layer gives."""

    layer: str
    call: int
    tensor: int


class Call(NamedTuple):
    layer: Layer
    operands: list[Any]  # references and constants

    @property
    def references(self) -> list[Reference]:
        return [operand for operand in self.operands if isinstance(operand, Reference)]


class Wiring(NamedTuple):
    inputs: list[Layer]
    calls: dict[tuple[str, int], Call]  # by the layer's name and the call's number, as they run
    outputs: list[tuple[str, Reference]]  # each with its key in the model's dict, or else its layer's name


def wiring_of(model: Layer) -> Wiring:
    layers = {layer.name: layer for layer in model.inner}
    if len(layers) < len(model.inner):
        refuse(model.title, "has two layers of one name")
    limits.check(sum(len(layer.calls) for layer in model.inner), limits.TENSORS, "entries")
    calls = {name: [_call(layer, stored) for stored in layer.calls] for name, layer in layers.items()}
    inputs = dict.fromkeys(leaf[0] for _, leaf in _leaves(model.settings["input_layers"]))
    outputs = [
        (key or leaf[0], Reference(*leaf[:3])) for key, leaf in _leaves(model.settings["output_layers"])
    ]
    outputs = [(key, _counted_like_calls(each, layers.get(each.layer))) for key, each in outputs]
    references = [each for made in calls.values() for call in made for each in call.references]
    references += [each for _, each in outputs]
    for name in *inputs, *(each.layer for each in references):
        if name not in layers or not (calls[name] or name in inputs):
            refuse(model.title, f"reads {name}, which it does not hold, as when two models share a layer")
    numbers: dict[str, set[int]] = {name: set() for name in layers}
    for each in references:
        numbers[each.layer].add(each.call)
    numbered = {
        (name, number): call
        for name, layer in layers.items()
        for number, call in zip(_call_numbers(layer, numbers[name]), calls[name], strict=True)
    }
    return Wiring([layers[name] for name in inputs], _in_order(model, numbered), outputs)


def _counted_like_calls(output: Reference, layer: Layer | None) -> Reference:
    """Keras 3 counts a nested Functional model's calls from 1 among the outputs, but from 0 elsewhere."""
    if layer and layer.kind in MODELS - {"Sequential"} and any(map(_is_of_keras_3, layer.calls)):
        return output._replace(call=output.call - 1)
    return output


def _call_numbers(layer: Layer, used: set[int]) -> list[int]:
    """Every call that is saved leads to an output. Keras 2 counts those of most nested models from 1."""
    count, numbers = len(layer.calls), sorted(used)
    if not count:
        return []
    starts = (0, 1) if layer.kind in MODELS else (0,)
    if not (count == len(numbers) == 1 or any(numbers == list(range(at, at + count)) for at in starts)):
        refuse(layer.title, "is not called as often as its results are used")
    return numbers


def _in_order(model: Layer, calls: dict[tuple[str, int], Call]) -> dict[tuple[str, int], Call]:
    needs = {key: [(each.layer, each.call) for each in call.references] for key, call in calls.items()}
    try:
        return {key: calls[key] for key in TopologicalSorter(needs).static_order() if key in calls}
    except CycleError:
        refuse(model.title, "has layers that feed each other in a circle")


def _leaves(node: Any, key: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Each `[name, call, tensor]` with the last key above it. Like Keras, this sorts a dict by its keys."""
    if isinstance(node, dict):
        for name in sorted(node):
            yield from _leaves(node[name], name)
    elif _is_leaf(node):
        yield key, node
    elif isinstance(node, list):
        for child in node:
            yield from _leaves(child, key)


def _is_leaf(node: Any) -> bool:
    return isinstance(node, list) and len(node) >= 3 and isinstance(node[0], str)


def _is_of_keras_3(stored: Any) -> bool:
    return isinstance(stored, dict) and "kwargs" in stored


def _call(layer: Layer, stored: Any) -> Call:
    operands, options = _arguments_3(stored) if _is_of_keras_3(stored) else _arguments_2(layer, stored)
    if layer.kind in TENSORFLOW_FUNCTIONS:
        return Call(*as_keras_3(layer, operands, options))
    for name, value in options.items():
        # Keras 3 records an augmentation's default, training=True, and overrules it in `predict`.
        if name == "training" and layer.kind in AUGMENTATIONS and _is_of_keras_3(stored):
            continue
        parts = value if name == "mask" and isinstance(value, list) else [value]
        if any(part not in IDLE_ARGUMENTS.get(name, ()) for part in parts):
            refuse(layer.title, f"is called with {name}={value!s:.40}")
    return Call(layer, operands)


def _arguments_3(stored: Config) -> tuple[list[Any], Config]:
    options = {name: _decoded(value) for name, value in stored["kwargs"].items()}
    first, *others = _decoded(stored["args"]) or [options.pop("inputs", None) or options.pop("x", None)]
    if isinstance(first, dict) and len(first) == 1:
        (first,) = first.values()
    is_several = isinstance(first, list) and any(isinstance(each, Reference) for each in first)
    return [*(first if is_several else [first]), *others], options


def _arguments_2(layer: Layer, stored: Any) -> tuple[list[Any], Config]:
    """Each tensor of the first argument comes with all the other arguments."""
    keyed = list(_leaves(stored))
    if len(keyed) > 1 and any(key for key, _ in keyed):
        refuse(layer.title, "is called with a dict of tensors")
    leaves = [leaf for _, leaf in keyed]
    operands = [_decoded(leaf[2] if leaf[0] == "_CONSTANT_VALUE" else leaf[:3]) for leaf in leaves]
    options = leaves[0][3] if leaves and leaves[0][3:] else None
    return operands, {name: _decoded(value) for name, value in (options or {}).items()}


def _decoded(value: Any) -> Any:
    """An argument, with the tensors and slices that JSON can only describe."""
    if isinstance(value, list):
        return Reference(*value[:3]) if _is_leaf(value) else list(map(_decoded, value))
    if not isinstance(value, dict):
        return value
    match value.get("class_name"):
        case "__keras_tensor__":
            return Reference(*value["config"]["keras_history"])
        case "__ellipsis__":
            return ...
        case "__slice__":
            return _decoded(value["config"])
    if value.keys() == {"start", "stop", "step"}:
        return slice(value["start"], value["stop"], value["step"])
    return {name: _decoded(each) for name, each in value.items()}
