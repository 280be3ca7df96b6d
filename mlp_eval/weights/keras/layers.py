"""Turns one call of a Keras layer into steps."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.weights.arithmetic import Value
from mlp_eval.weights.builder import Affine, Builder, batch_norm
from mlp_eval.weights.endings import EPSILON
from mlp_eval.weights.keras.activations import activated
from mlp_eval.weights.keras.config import Layer
from mlp_eval.weights.keras.formulas import Formulas
from mlp_eval.weights.keras.merging import merged, reduced
from mlp_eval.weights.keras.rearranging import concatenated, rearranged
from mlp_eval.weights.keras.settings import ARITHMETIC, BATCH_NORMS, IDLE, REARRANGEMENTS, RESIZERS, ROW_NORMS
from mlp_eval.weights.keras.shapes import Shape, Tensor, broadcast, expect_whole_sample, known, spread
from mlp_eval.weights.tensors import refuse

# What keeps UnitNormalization from dividing by zero, beside the sum of squares.
SMALLEST_SQUARE = {2: 1e-12, 3: 1e-24}


def translate(builder: Builder, layer: Layer, operands: Sequence[Any], version: int | None) -> list[Tensor]:
    """The operands are tensors and constants. `version` is Keras's major version, if it is recorded."""
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    if any(tensor.is_label for tensor in tensors):
        refuse(layer.title, "works on the result of an argmax")
    if layer.kind in ARITHMETIC and tensors:
        return [merged(builder, layer, operands)]
    if layer.kind == "Concatenate" and 0 < len(tensors) == len(operands):
        return [concatenated(builder, layer, tensors)]
    if len(tensors) == 1 and layer.kind in REARRANGEMENTS and tensors[0] is operands[0]:
        return rearranged(builder, layer, tensors[0], operands[1:])
    if not len(tensors) == len(operands) == 1:
        refuse(layer.title, "is called with arguments that are not understood")
    return [_of_one_tensor(builder, layer, tensors[0], version)]


def deviation(variance: Array) -> Array:
    """What a Normalization layer divides by."""
    floored: Array = np.maximum(np.sqrt(variance, dtype=float), EPSILON)
    return floored


def _of_one_tensor(builder: Builder, layer: Layer, tensor: Tensor, version: int | None) -> Tensor:
    builder.current, shape = tensor.value, tensor.shape
    if layer.kind == "Dense":
        return activated(builder, layer, _dense(builder, layer, shape), version)
    if layer.kind in ("Mean", "Sum", "Max", "Argmax"):
        return reduced(builder, layer, tensor)
    if layer.kind in BATCH_NORMS:
        _batch_norm(builder, layer, shape)
    elif layer.kind in ROW_NORMS:
        _row_norm(builder, layer, shape, version)
    elif layer.kind == "Normalization":
        _normalization(builder, layer, shape)
    elif layer.kind == "Rescaling":
        _rescaling(builder, layer, shape)
    elif layer.kind in RESIZERS:
        _expect_same_size(layer, shape or ())
    elif layer.kind not in IDLE:
        return activated(builder, layer, tensor, version)
    return Tensor(builder.current, shape)


def _dense(builder: Builder, layer: Layer, shape: Shape | None) -> Tensor:
    leading, kernel = (shape or ())[:-1], layer.arrays["kernel"]
    if math.prod(leading) > 1:
        refuse(layer.title, f"works on each row of values of shape {shape}, which are not flattened")
    builder.add_dense(layer.title, kernel, layer.arrays.get("bias"))
    units = kernel.shape[1]
    if layer.settings.get("units", units) != units:
        raise FileError(f"{layer.title} has {layer.settings['units']} units, but weights for {units}.")
    return Tensor(builder.current, (*leading, units))


def _batch_norm(builder: Builder, layer: Layer, shape: Shape | None) -> None:
    settings, arrays = layer.settings, layer.arrays
    gamma, beta = arrays.get("gamma"), arrays.get("beta")
    mean, variance = arrays["moving_mean"], arrays["moving_variance"]
    name, factor, offset = batch_norm(layer.title, gamma, beta, mean, variance, settings["epsilon"])
    axes = np.ravel(settings.get("axis", -1))
    if settings.get("virtual_batch_size"):  # Keras counts the axis that it inserts for these
        axes = axes - (axes > 1)
    builder.add_affine(Affine(name, *(spread(layer, shape, part, axes) for part in (factor, offset))))


def _row_norm(builder: Builder, layer: Layer, shape: Shape | None, version: int | None) -> None:
    settings, arrays, formulas = layer.settings, layer.arrays, Formulas(builder, layer.title)
    expect_whole_sample(layer, shape, settings.get("axis", -1), "normalises")
    if layer.kind == "UnitNormalization":
        width = math.prod(known(layer, shape))
        builder.add_norm("rms-norm", layer.title, SMALLEST_SQUARE[version or 3] / width, None, None)
        formulas.times(Value(builder.current), width**-0.5)
    elif layer.kind == "RMSNormalization":
        scale = broadcast(layer, shape, arrays["scale"])
        builder.add_norm("rms-norm", layer.title, settings["epsilon"], scale, None)
    elif settings.get("rms_scaling"):
        formulas.over_deviation(Value(builder.current), settings["epsilon"])
        builder.add_affine(Affine(layer.title, arrays["gamma"], np.zeros(1)))
    else:
        builder.add_norm(
            "layer-norm", layer.title, settings["epsilon"], arrays.get("gamma"), arrays.get("beta")
        )


def _normalization(builder: Builder, layer: Layer, shape: Shape | None) -> None:
    values, axes = layer.arrays or layer.settings, layer.settings.get("axis", -1)
    mean, variance = (spread(layer, shape, values[role], axes) for role in ("mean", "variance"))
    if layer.settings.get("invert"):
        builder.add_affine(Affine(layer.title, deviation(variance), mean))
    else:
        builder.add_scaler(layer.kind, mean, deviation(variance))


def _rescaling(builder: Builder, layer: Layer, shape: Shape | None) -> None:
    scale, offset = (broadcast(layer, shape, layer.settings[name]) for name in ("scale", "offset"))
    if scale.all():
        builder.add_scaler(layer.kind, -offset / scale, 1 / scale)
    else:
        builder.add_affine(Affine(layer.title, scale, offset))


def _expect_same_size(layer: Layer, shape: Shape) -> None:
    size = layer.settings["height"], layer.settings["width"]
    has_channels_first = layer.settings.get("data_format") == "channels_first"
    if len(shape) != 3 or (shape[1:] if has_channels_first else shape[:2]) != size:
        refuse(layer.title, f"resizes or crops images to {size[0]}x{size[1]}, outside training too")
