"""Follows a Keras model from its input to its outputs, through the models that it holds."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from mlp_eval.errors import listing
from mlp_eval.facts import Fact
from mlp_eval.files import limits
from mlp_eval.model import Model
from mlp_eval.weights.amounts import as_regressor
from mlp_eval.weights.builder import Builder
from mlp_eval.weights.choices import Choices
from mlp_eval.weights.endings import settled, with_known_outputs
from mlp_eval.weights.keras import outputs
from mlp_eval.weights.keras.calls import Reference, Wiring, wiring_of
from mlp_eval.weights.keras.config import Config, Layer, major_version, model_of
from mlp_eval.weights.keras.functions import as_keras_3
from mlp_eval.weights.keras.layers import translate
from mlp_eval.weights.keras.losses import finish
from mlp_eval.weights.keras.settings import FULL_PRECISIONS, MODELS, TENSORFLOW_FUNCTIONS, precision
from mlp_eval.weights.keras.shapes import Shape, Tensor, within_limit
from mlp_eval.weights.keras.variables import Variables, with_arrays
from mlp_eval.weights.tensors import refuse


def read_model(
    config: Config, variables: Variables, training: Config | None, version: object, choices: Choices
) -> Model:
    """`training` is what the model was compiled with, and `version` that of the Keras that saved it."""
    root = with_arrays(model_of(config), variables)
    variables.expect_all_used()
    network = _Network(major_version(version))
    if network.version != 3:
        _expect_own_calls(root)
    all_outputs = network.outputs_of(root)
    output = outputs.chosen(network.builder, all_outputs, choices.part)
    loss = outputs.own_loss(output, all_outputs, (training or {}).get("loss"))
    builder = settled(network.builder, network.input_width)
    model = finish(builder, loss, network.input_width, input_shape=network.input_shape)
    model = _with_target_scaling(with_known_outputs(model), network.scalers)
    if choices.part and len(all_outputs) > 1:
        model = model.noting(part=Fact(choices.part, "option"))
    if coarse := [
        name for layer in root.walk() if (name := precision(layer.settings)) not in FULL_PRECISIONS
    ]:
        return model.noting(precision=Fact(f"full, where Keras uses {coarse[0]}", "default"))
    return model


def _expect_own_calls(root: Layer) -> None:
    """Where two models share a layer, Keras 2 saves the calls of one of them for both."""
    counts = Counter(layer.shared_id for layer in root.walk() if layer.calls)
    for layer in root.walk():
        if layer.shared_id is not None and counts[layer.shared_id] > 1:
            refuse(layer.title, "is shared by two models, whose wiring Keras 2 saves wrongly")


def _with_target_scaling(model: Model, scalers: dict[str, Layer]) -> Model:
    """A Rescaling at the end may be a temperature for logits, but an inverted Normalization gives amounts."""
    if model.output:
        return model
    ending = takewhile(lambda step: step.operation != "dense", reversed(model.graph.steps))
    for layer in [scalers[step.name] for step in ending if step.name in scalers]:
        if layer.settings.get("invert") and model.task != "regression":
            model = as_regressor(model, "an inverted Normalization")
        if layer.settings.get("invert") or (layer.kind == "Rescaling" and model.task):
            model = model._replace(has_target_units=True)
    return model


class _Network:
    def __init__(self, version: int | None) -> None:
        self.version = version
        self.builder = Builder()
        self.input_width = 0
        self.input_shape: Shape | None = None
        self.scalers: dict[str, Layer] = {}  # by the name of their steps
        # A nested model may run many times, so these count the work as it is done.
        self.calls = self.units = 0

    def outputs_of(self, root: Layer) -> list[outputs.Output]:
        source = [Tensor(0, None)]
        if root.kind == "Sequential":
            tensors = self._run(root, source)
            return outputs.named([(root.name, root.name)] * len(tensors), tensors)
        wiring = wiring_of(root)
        if len(wiring.inputs) != 1:
            refuse("The model", f"has several inputs, {listing([layer.name for layer in wiring.inputs])}")
        tensors = self._run_graph(root, wiring, source)
        return outputs.named([(key, each.layer) for key, each in wiring.outputs], tensors)

    def _run(self, layer: Layer, operands: Sequence[Any]) -> list[Tensor]:
        self.calls += 1 + len(layer.inner) + len(operands)
        limits.check(self.calls, limits.TENSORS, "entries")
        operands = [self._shaped(each, layer) if isinstance(each, Tensor) else each for each in operands]
        if layer.kind == "Sequential":
            for each in layer.inner:
                is_function = each.kind in TENSORFLOW_FUNCTIONS
                operands = self._run(
                    *as_keras_3(each, list(operands), {}) if is_function else (each, operands)
                )
            return list(operands)
        if layer.kind in MODELS:
            return self._run_graph(layer, wiring_of(layer), operands)
        results = translate(self.builder, layer, operands, self.version)
        if layer.kind in ("Normalization", "Rescaling") and self.builder.maker:
            self.scalers[self.builder.maker.name] = layer
        tensors = [each for each in (*operands[1:], *results) if isinstance(each, Tensor)]
        self.units += sum(math.prod(tensor.shape or ()) for tensor in tensors)
        limits.check(self.units, limits.COLUMNS_IN_ALL_STEPS, "units in all layers")
        return results

    def _run_graph(self, model: Layer, wiring: Wiring, operands: Sequence[Any]) -> list[Tensor]:
        if len(operands) != len(wiring.inputs):
            refuse(model.title, f"has {len(wiring.inputs)} inputs, but is given {len(operands)}")
        inputs = {
            layer.name: self._run(layer, [each]) for layer, each in zip(wiring.inputs, operands, strict=True)
        }
        results: dict[tuple[str, int], list[Tensor]] = {}

        def tensor_of(reference: Reference) -> Tensor:
            name, call, place = reference
            given = inputs.get(name) or results[name, call]
            if not 0 <= place < len(given):
                refuse(model.title, f"reads a result that {name} does not give")
            return given[place]

        for key, call in wiring.calls.items():
            given = [tensor_of(each) if isinstance(each, Reference) else each for each in call.operands]
            results[key] = self._run(call.layer, given)
        return [tensor_of(reference) for _, reference in wiring.outputs]

    def _shaped(self, tensor: Tensor, layer: Layer) -> Tensor:
        """The first layer that states the input's shape settles it."""
        stated = (layer.settings.get("batch_shape") or layer.settings.get("batch_input_shape") or [])[1:]
        if tensor.shape is not None or not stated or stated[-1] is None:
            return tensor
        # An axis of any length is given one entry: the row at hand.
        shape = within_limit(tuple(1 if size is None else int(size) for size in stated))
        self.input_width, self.input_shape = math.prod(shape), None if None in stated else shape
        return tensor._replace(shape=shape)
