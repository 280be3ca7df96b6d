"""The one model type and the one forward pass: an input scaling, then dense layers."""

import threading
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.activations import Activation, Array
from mlp_eval.scaling import Scaling

# Small batches are stacked until one NumPy call covers about this many values: enough to
# hide the cost of the call, few enough to stay in the processor's cache.
STACK_VALUES = 400_000


class Fact(NamedTuple):
    """A setting that a result depends on, and where it came from."""

    value: str
    origin: str  # such as option, file, known model, data or default


class Layer(NamedTuple):
    weights: Array  # (inputs, outputs)
    bias: Array
    activation: Activation


class Model(NamedTuple):
    """A multi-layer perceptron with its facts settled. Its layers end in logits."""

    source: str
    layers: list[Layer]
    output: str  # softmax or sigmoid
    facts: dict[str, Fact]
    scale: Scaling | None = None  # what was done to the data before it reached the model
    scaler: Scaling | None = None  # what the model itself does to its input
    scale_hint: str | None = None  # a sign in the file of some scaling that it does not spell out
    classes: tuple[str, ...] | None = None  # the labels that it was trained on
    class_names: tuple[str, ...] | None = None
    feature_names: tuple[str, ...] | None = None
    input_shape: tuple[int, ...] | None = None
    prepare: str | None = None
    is_known: bool = False  # to the table of known models

    @property
    def sizes(self) -> list[int]:
        return [len(self.layers[0].weights), *(layer.bias.size for layer in self.layers)]

    @property
    def class_count(self) -> int:
        return max(2, self.sizes[-1])

    @property
    def has_numbered_classes(self) -> bool:
        """Whether its labels, as far as is known, are just 0, 1, 2, ..."""
        return self.classes in (None, tuple(map(str, range(self.class_count))))

    def __repr__(self) -> str:
        facts = "".join(f", {name}={fact.value}" for name, fact in self.facts.items())
        return f"Model({'-'.join(map(str, self.sizes))}{facts})"


class Forward:
    """Turns rows of features into logits, `batch_size` rows to a matrix product."""

    def __init__(self, model: Model, scaling: Scaling, batch_size: int) -> None:
        self.sizes = model.sizes
        self.batch_size = batch_size
        self.stack_rows = batch_size * max(1, STACK_VALUES // (batch_size * max(self.sizes)))
        self._kept = threading.local()
        first, *rest = model.layers
        self.dtype = first.weights.dtype
        # Folding costs nothing for each row, but would lose the digits of a column far from zero.
        folds = not scaling.by_column and abs(scaling.shift[0]) <= 255
        self.scaling = None if folds else scaling
        self.layers = [_fold(scaling, first) if folds else first, *rest]

    def __call__(self, features: Array) -> Array:
        rows = len(features)
        logits = np.empty((rows, self.sizes[-1]), self.dtype)
        buffers = self._buffers(min(rows, self.stack_rows))
        whole = rows - rows % self.batch_size
        # An overflow shows in the logits, where the caller can name its row.
        with np.errstate(all="ignore"):
            for start in range(0, whole, self.stack_rows):
                stack = slice(start, min(start + self.stack_rows, whole))
                self._run(features[stack], self.batch_size, buffers, logits[stack])
            if whole < rows:
                self._run(features[whole:], rows - whole, buffers, logits[whole:])
        return logits

    def _buffers(self, rows: int) -> list[Array]:
        """One for each layer's input. Each thread keeps its own, since fresh memory is slow to touch."""
        buffers: list[Array] = getattr(self._kept, "buffers", [])
        if not buffers or len(buffers[0]) < rows:
            buffers = self._kept.buffers = [np.empty((rows, size), self.dtype) for size in self.sizes[:-1]]
        return buffers

    def _run(self, features: Array, batch_size: int, buffers: list[Array], logits: Array) -> None:
        values, *outputs = (buffer[: len(features)] for buffer in (*buffers, logits))
        if self.scaling:
            features = self.scaling.apply(features)
        if features.dtype == self.dtype and features.flags.c_contiguous:
            values = features
        else:
            np.copyto(values, features, casting="unsafe")
        stacked: Any = (-1, batch_size)
        for (weights, bias, activation), output in zip(self.layers, outputs, strict=True):
            np.matmul(
                values.reshape(*stacked, len(weights)), weights, out=output.reshape(*stacked, len(bias))
            )
            output += bias
            activation.apply(output)
            values = output


def _fold(scaling: Scaling, layer: Layer) -> Layer:
    shift, divisor = scaling.shift[0], scaling.divisor[0]
    if (shift, divisor) == (0, 1):
        return layer
    with np.errstate(all="ignore"):
        weights = np.divide(layer.weights, divisor, dtype=np.float64)
        bias = layer.bias - shift * weights.sum(axis=0)
        return Layer(weights.astype(layer.weights.dtype), bias.astype(layer.bias.dtype), layer.activation)
