"""Turns a Keras model's layers into steps.

The steps work on flat rows, so the shape that Keras would give each value is followed alongside.
"""

import math
from itertools import takewhile
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.facts import Fact
from mlp_eval.files import limits
from mlp_eval.graph.activations import IDENTITY
from mlp_eval.model import Model
from mlp_eval.weights.amounts import as_regressor, with_signs_of_amounts
from mlp_eval.weights.builder import Affine, Builder, batch_norm
from mlp_eval.weights.keras.activations import LOG_SOFTMAX, SOFTMAX, activation_of
from mlp_eval.weights.keras.config import Config, Layer
from mlp_eval.weights.keras.losses import finish
from mlp_eval.weights.keras.settings import BATCH_NORMS, FULL_PRECISIONS, IDLE, MODELS, RESIZERS, precision
from mlp_eval.weights.keras.variables import Variables
from mlp_eval.weights.tensors import refuse

Shape = tuple[int, ...]  # without the batch axis

SMALLEST_DEVIATION = 1e-7  # keras.backend.epsilon()
RENORM_ROLES = ("moving_stddev", "renorm_mean", "renorm_stddev")  # these serve in training alone


def read_model(layers: list[Layer], variables: Variables, loss: Any) -> Model:
    translator = _Translator(variables)
    for layer in layers:
        translator.add(layer)
    variables.expect_all_used()
    model = with_signs_of_amounts(finish(translator.builder, loss, input_shape=translator.input_shape))
    model = _with_target_scaling(model, layers)
    if coarse := [name for layer in layers if (name := precision(layer.settings)) not in FULL_PRECISIONS]:
        return model.noting(precision=Fact(f"full, where Keras uses {coarse[0]}", "default"))
    return model


def _with_target_scaling(model: Model, layers: list[Layer]) -> Model:
    """A Rescaling at the end may be a temperature for logits, but an inverted Normalization gives amounts."""
    if model.output:
        return model
    for layer in takewhile(lambda layer: layer.kind != "Dense", reversed(layers)):
        if layer.settings.get("invert") and model.task != "regression":
            model = as_regressor(model, "an inverted Normalization")
        if layer.settings.get("invert") or (layer.kind == "Rescaling" and model.task):
            model = model._replace(has_target_units=True)
    return model


def deviation(variance: Array) -> Array:
    """What a Normalization layer divides by."""
    floored: Array = np.maximum(np.sqrt(variance, dtype=float), SMALLEST_DEVIATION)
    return floored


class _Translator:
    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.builder = Builder()
        self.input_shape: Shape | None = None
        self.shape: Shape = ()  # of the latest value; empty while it is not known

    def add(self, layer: Layer) -> None:
        if not self.shape:
            self._note_input_shape(layer.settings)
        if layer.kind in IDLE | MODELS:
            return
        if layer.kind == "Dense":
            self._dense(layer)
        elif layer.kind in BATCH_NORMS:
            self._batch_norm(layer)
        elif layer.kind == "Normalization":
            self._normalization(layer)
        elif layer.kind == "Rescaling":
            self._rescaling(layer)
        elif layer.kind in ("Flatten", "Reshape"):
            self._reshape(layer)
        elif layer.kind == "Squeeze":
            if self.shape != (1,):
                refuse(layer.title, "is read only on a single value")
        elif layer.kind in RESIZERS:
            self._expect_same_size(layer)
        else:
            self._activation(layer)

    def _note_input_shape(self, settings: Config) -> None:
        stated = (settings.get("batch_shape") or settings.get("batch_input_shape") or [])[1:]
        if stated and stated[-1] is not None:
            # An axis of any length is given one entry: the row at hand.
            self.shape = tuple(1 if size is None else int(size) for size in stated)
            self.input_shape = None if None in stated else self.shape
            limits.check(math.prod(self.shape), limits.FEATURES, "inputs")

    def _dense(self, layer: Layer) -> None:
        settings = layer.settings
        if math.prod(self.shape[:-1]) > 1:
            refuse(layer.title, f"works on each row of values of shape {self.shape}, which are not flattened")
        has_bias = settings.get("use_bias", settings.get("bias", True))
        arrays = self.variables.take(layer, ["kernel", "bias"] if has_bias else ["kernel"])
        self.builder.add_dense(layer.title, arrays["kernel"], arrays.get("bias"))
        units = arrays["kernel"].shape[1]
        if settings.get("units", units) != units:
            raise FileError(f"{layer.title} has {settings['units']} units, but weights for {units}.")
        self.shape = (*self.shape[:-1], units)
        self._activation(layer)

    def _activation(self, layer: Layer) -> None:
        activation, axis = activation_of(layer)
        if activation in (SOFTMAX, LOG_SOFTMAX) and self._along(layer, axis) != self.shape:
            refuse(layer.title, f"takes a softmax over parts of values of shape {self.shape}")
        if activation != IDENTITY:
            self.builder.add_activation(layer.title, activation)

    def _batch_norm(self, layer: Layer) -> None:
        settings = layer.settings
        roles = [role for role, name in (("gamma", "scale"), ("beta", "center")) if settings.get(name, True)]
        roles += ["moving_mean", "moving_variance", *(RENORM_ROLES if settings.get("renorm") else ())]
        arrays = self.variables.take(layer, roles)
        gamma, beta = arrays.get("gamma"), arrays.get("beta")
        mean, variance = arrays["moving_mean"], arrays["moving_variance"]
        name, factor, offset = batch_norm(layer.title, gamma, beta, mean, variance, settings["epsilon"])
        axes = np.ravel(settings.get("axis", -1))
        if settings.get("virtual_batch_size"):  # Keras counts the axis that it inserts for these
            axes = axes - (axes > 1)
        self.builder.add_affine(Affine(name, *(self._spread(layer, part, axes) for part in (factor, offset))))

    def _normalization(self, layer: Layer) -> None:
        values = layer.settings
        if values.get("mean") is None:
            values = self.variables.take(layer, ["mean", "variance", "count"])
        axes = layer.settings.get("axis", -1)
        mean, variance = (self._spread(layer, values[role], axes) for role in ("mean", "variance"))
        if layer.settings.get("invert"):
            self.builder.add_affine(Affine(layer.title, deviation(variance), mean))
        else:
            self.builder.add_scaler(layer.kind, mean, deviation(variance))

    def _rescaling(self, layer: Layer) -> None:
        scale, offset = (self._broadcast(layer, layer.settings[name]) for name in ("scale", "offset"))
        if scale.all():
            self.builder.add_scaler(layer.kind, -offset / scale, 1 / scale)
        else:
            self.builder.add_affine(Affine(layer.title, scale, offset))

    def _reshape(self, layer: Layer) -> None:
        size = math.prod(self.shape)
        keeps_order = self.shape and self.shape[0] in (1, size)
        if layer.settings.get("data_format") == "channels_first" and not keeps_order:
            refuse(layer.title, "reorders the channels")
        target = layer.settings.get("target_shape", [-1])
        if self.shape:
            self.shape = np.broadcast_to(0, size).reshape(target).shape
        elif -1 not in target:
            self.shape = tuple(target)
            limits.check(math.prod(self.shape), limits.FEATURES, "inputs")
        elif len(target) > 1:
            refuse(layer.title, "reshapes an input whose shape is not in the file")

    def _expect_same_size(self, layer: Layer) -> None:
        height, width = layer.settings["height"], layer.settings["width"]
        has_channels_first = layer.settings.get("data_format") == "channels_first"
        if len(self.shape) != 3 or (self.shape[1:] if has_channels_first else self.shape[:2]) != (
            height,
            width,
        ):
            refuse(layer.title, f"resizes or crops images to {height}x{width}, outside training too")

    def _along(self, layer: Layer, axes: Any) -> Shape:
        """The shape of something that varies along these axes alone. Keras counts the batch axis as 0."""
        rank = max(len(self.shape), 1)
        listed = [] if axes is None else np.ravel(axes).tolist()
        if not all(0 < abs(axis) <= rank for axis in listed):
            refuse(layer.title, f"works along the axis {axes}, which is not within one sample")
        kept = {axis - 1 if axis > 0 else axis + rank for axis in listed}
        return tuple(size if axis in kept else 1 for axis, size in enumerate(self.shape))

    def _spread(self, layer: Layer, stored: Any, axes: Any) -> Array:
        """Values that vary along these axes, as one for each unit."""
        values, shape = np.array(stored, float), self._along(layer, axes)
        return self._broadcast(layer, values.reshape(shape) if values.size == math.prod(shape) else values)

    def _broadcast(self, layer: Layer, stored: Any) -> Array:
        values = np.array(stored, float)
        if values.size == 1 or not self.shape:
            return values.ravel()
        try:
            return np.broadcast_to(values, (1, *self.shape)).ravel()
        except ValueError:
            refuse(layer.title, f"has values of shape {values.shape} for an input of shape {self.shape}")
