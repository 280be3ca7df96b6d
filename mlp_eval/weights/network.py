"""A network as its file tells it, step by step, and its folding into dense layers."""

import math
from typing import NamedTuple, NoReturn

import numpy as np

from mlp_eval.activations import IDENTITY, Activation, Array
from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.model import Fact, Layer
from mlp_eval.scaling import NONE, Scaling


class Choices(NamedTuple):
    """What a user can state about a file that does not explain its own arrays."""

    part: str | None = None
    layout: str | None = None
    layer_order: list[str] | None = None
    batchnorm_eps: float | None = None


class Affine(NamedTuple):
    """`x * factor + offset`, for each unit."""

    name: str
    factor: Array
    offset: Array


class Stage:
    """A dense layer and all that follows it, up to the next one."""

    def __init__(self, name: str, weights: Array, bias: Array) -> None:
        self.name = name
        self.weights = weights
        self.bias = bias
        self.activation: Activation | None = None
        self.before: list[Affine] = []  # the activation
        self.after: list[Affine] = []


def refuse(what: str, why: str = "is not part of a plain MLP") -> NoReturn:
    raise FileError(f"{what} {why}, so this model cannot be evaluated.")


def checked(name: str, values: Array) -> Array:
    """The values, if they can be a model's."""
    limits.check(values.size, limits.PARAMETERS, "parameters")
    if values.dtype.kind != "f" and (values.dtype.kind != "i" or values.itemsize < 4):
        refuse(name, f"holds {values.dtype} values, as quantised weights do")
    if not values.size:
        raise FileError(f"{name} is empty.")
    if not np.isfinite(values).all():
        raise FileError(f"{name} holds NaN or infinity. Training may have diverged.")
    return values


def batch_norm(
    name: str, gamma: Array | None, beta: Array | None, mean: Array, variance: Array, eps: float
) -> Affine:
    parts = [np.ravel(part).astype(float) for part in (gamma, beta, mean, variance) if part is not None]
    if len({part.size for part in parts}) > 1:
        raise FileError(f"the arrays of {name} differ in length.")
    factor = (1 if gamma is None else parts[0]) / np.sqrt(parts[-1] + eps)
    return Affine(name, factor, (0 if beta is None else parts[-3]) - parts[-2] * factor)


class Network:
    """Readers add the steps in the order in which they run."""

    def __init__(self) -> None:
        self.stages: list[Stage] = []
        self.leading: list[Affine] = []  # batch norm on the input
        self.knows_activations = True
        self.mentions: list[str] = []  # activations that the file names, without saying where they run
        self.output: str | None = None
        self.scale: Scaling | None = None
        self.scaler: Scaling | None = None
        self.scale_hint: str | None = None
        self.classes: tuple[str, ...] | None = None
        self.class_names: tuple[str, ...] | None = None
        self.feature_names: tuple[str, ...] | None = None
        self.input_shape: tuple[int, ...] | None = None
        self.prepare: str | None = None
        self.facts: dict[str, Fact] = {}
        self._parameters = 0

    def add_dense(self, name: str, weights: Array, bias: Array | None, bias_name: str = "") -> None:
        self._expect_open(name)
        if weights.ndim != 2:
            why = "as a convolution's weights have" if weights.ndim > 2 else "which is not a matrix"
            refuse(name, f"has the shape {weights.shape}, {why}")
        self._parameters += weights.size
        limits.check(self._parameters, limits.PARAMETERS, "parameters")
        limits.check(len(self.stages) + 1, limits.LAYERS, "layers")
        inputs, outputs = checked(name, weights).shape
        bias_name = bias_name or f"the bias of {name}"
        bias = np.zeros(outputs, np.float32) if bias is None else checked(bias_name, bias).ravel()
        if bias.size != outputs:
            raise FileError(f"{bias_name} has {bias.size} values, but {name} has {outputs} outputs.")
        if self.stages and self.stages[-1].bias.size != inputs:
            last = self.stages[-1]
            raise FileError(f"{name} takes {inputs} inputs, but {last.name} gives {last.bias.size}.")
        self.stages.append(Stage(name, weights, bias))

    def add_affine(self, affine: Affine) -> None:
        self._expect_open(affine.name)
        checked(affine.name, affine.factor)
        checked(affine.name, affine.offset)
        if not self.stages:
            self.leading.append(affine)
        else:
            stage = self.stages[-1]
            (stage.after if stage.activation else stage.before).append(affine)

    def add_scaler(self, name: str, shift: Array | float, divisor: Array | float) -> None:
        """`(x - shift) / divisor`. Ahead of all layers, it is the model's own input scaling."""
        shifts, divisors = (checked(name, np.array(part, float).ravel()) for part in (shift, divisor))
        if self.stages or self.leading or not divisors.all():
            self.add_affine(Affine(name, 1 / divisors, -shifts / divisors))
            return
        scaler = Scaling(name, shifts, divisors)
        if not scaler.resembles(NONE):
            self.scaler = self.scaler.then(scaler) if self.scaler else scaler

    def add_activation(self, name: str, activation: Activation) -> None:
        if activation == IDENTITY:
            return
        self._expect_open(name)
        if not self.stages or self.stages[-1].activation not in (None, activation) or self.stages[-1].after:
            refuse(name, "does not follow a dense layer")
        if self.stages[-1].activation and activation.name != "relu":
            refuse(name, "is a second activation on one layer")
        self.stages[-1].activation = activation

    def add_softmax(self) -> None:
        self.output = "softmax"

    def _expect_open(self, name: str) -> None:
        if self.output:
            refuse(name, f"comes after the {self.output} output")

    def finish(self) -> "Network":
        if not self.stages:
            raise FileError("it holds no dense layer.")
        first, last = self.stages[0], self.stages[-1]
        inputs, outputs = len(first.weights), last.bias.size
        limits.check(inputs, limits.FEATURES, "inputs")
        limits.check(outputs, limits.CLASSES, "classes")
        if last.after:
            refuse(last.after[0].name, "comes after the last activation")
        if last.activation == Activation("sigmoid") and not self.output:
            self.output, last.activation = "sigmoid", None
        if outputs == 1 and (self.output == "softmax" or last.activation):
            refuse(f"Its single output, with {last.activation or self.output},", "is not a class probability")
        if self.input_shape and math.prod(self.input_shape) != inputs:
            refuse(first.name, f"takes {inputs} values, not the whole input of shape {self.input_shape}")
        self._check_lengths(inputs, max(2, outputs))
        return self

    def _check_lengths(self, inputs: int, classes: int) -> None:
        steps = [(each, inputs) for each in self.leading]
        steps += [(each, stage.bias.size) for stage in self.stages for each in stage.before + stage.after]
        scalings = [each for each in (self.scale, self.scaler) if each]
        steps += [(Affine(each.name, each.divisor, each.shift), inputs) for each in scalings]
        for (name, factor, offset), width in steps:
            if {factor.size, offset.size} - {1, width}:
                raise FileError(f"{name} has {max(factor.size, offset.size)} values, for {width} units.")
        for what, names, count in (
            ("classes", self.classes, classes),
            ("class names", self.class_names, classes),
            ("feature names", self.feature_names, inputs),
        ):
            if names and not len(names) == len(set(names)) == count:
                raise FileError(f"it has {len(set(names))} distinct {what}, but the layers need {count}.")

    @property
    def leaves_batchnorm_open(self) -> bool:
        return not self.knows_activations and any(stage.before for stage in self.stages[:-1])

    def fold(self, hidden: list[Activation], batchnorm: str | None) -> list[Layer]:
        """Dense layers alone, in float32 if that holds every stored weight exactly."""
        stored = (array for stage in self.stages for array in (stage.weights, stage.bias))
        dtype = np.float32 if all(map(_fits_float32, stored)) else np.float64
        activations = [*hidden, self.stages[-1].activation or IDENTITY]
        layers, pending = [], self.leading
        for stage, activation in zip(self.stages, activations, strict=True):
            before, after = stage.before, stage.after
            if batchnorm == "after" and not self.knows_activations and stage is not self.stages[-1]:
                before, after = [], before
            weights, bias = stage.weights, stage.bias
            for _, factor, offset in reversed(pending):
                bias = bias + np.broadcast_to(offset, len(weights)) @ weights
                weights = factor[:, None] * weights
            for _, factor, offset in before:
                weights, bias = weights * factor, bias * factor + offset
            weights, bias = (np.require(part, dtype, ["C", "A"]) for part in (weights, bias))
            if pending or before:
                checked(f"{stage.name}, with what is folded into it,", np.append(weights, bias))
            layers.append(Layer(weights, bias, activation))
            pending = after
        return layers


def _fits_float32(values: Array) -> bool:
    return (values.dtype.kind == "f" and values.itemsize <= 4) or bool(
        (values.astype(np.float32) == values).all()
    )


def from_bfloat16(content: bytes) -> Array:
    """A bfloat16 is the upper half of a float32."""
    return (np.frombuffer(content, "<u2").astype(np.uint32) << 16).view(np.float32)


def label_text(label: object) -> str:
    """A stored class label as its name."""
    if isinstance(label, bytes):
        return label.decode(errors="replace")
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)
