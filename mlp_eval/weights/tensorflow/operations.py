"""The one table of the TensorFlow operations that compute, and what each becomes."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.weights.arithmetic import Value, combine, is_above, where
from mlp_eval.weights.tensorflow.rows import Batch, Rows, Tensor
from mlp_eval.weights.tensors import refuse

SMALLEST_LENGTH = 1e-6  # that TensorFlow Lite's L2_NORMALIZATION divides by
NEGATED, COMPLEMENT, LESS_ONE = (-1, 0), (-1, 1), (1, -1)

# Each is a few steps in a row: an operation's name, or a factor and an offset.
BY_UNIT: dict[str, tuple[str | tuple[int, int], ...]] = {
    **{op: (op.lower(),) for op in ("Relu", "Relu6", "Sigmoid", "Tanh", "Selu", "Softplus", "Softsign")},
    **{op: (op.lower(),) for op in ("Exp", "Log", "Log1p", "Abs", "Square", "Sqrt", "Reciprocal", "Erf")},
    "Swish": ("silu",),
    "Mish": ("mish",),
    "HardSwish": ("hard-swish",),
    "HardTanh": ("hard-tanh",),
    "Rsqrt": ("sqrt", "reciprocal"),
    "Neg": (NEGATED,),
    "Erfc": ("erf", COMPLEMENT),
    "Expm1": ("exp", LESS_ONE),
}
PAIRS = {
    "Add": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "RealDiv": "divide",
    "Maximum": "maximum",
    "Minimum": "minimum",
    "Pow": "power",
}
# What a converter may leave undone: batch norm's factors, and the sizes for a reshape.
OF_CONSTANTS: dict[str, Callable[..., Any]] = {
    **{op: getattr(np, name) for op, name in PAIRS.items()},
    **{op: getattr(np, op.lower()) for op in ("Sqrt", "Square", "Reciprocal", "Exp", "Log", "Abs")},
    "Neg": np.negative,
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "FloorDiv": np.floor_divide,
}


class Steps:
    """Adds the steps of one operation. A method takes its inputs in order, and its settings as keywords."""

    def __init__(self, batch: Batch, title: str) -> None:
        self.batch, self.builder, self.title = batch, batch.builder, title

    def by_unit(self, x: Rows, *steps: str | tuple[float, float], **parameters: float) -> Rows:
        result = self.batch.entered(self.title, x)
        for step in steps:
            if isinstance(step, str):
                self.builder.add(step, self.title, **parameters)
            else:
                self.builder.add_line(self.title, *step)
        return self._current(result)

    def pair(self, kind: str, left: Tensor, right: Tensor) -> Rows:
        operands, result = self.batch.aligned(self.title, [left, right])
        # Ahead of the layers, the name stands in the report for the model's own scaling.
        combine(self.builder, kind, self.title if self.builder.dense_steps else kind, *operands)
        return self._current(result)

    def add_all(self, total: Tensor, *others: Tensor) -> Tensor:
        for other in others:
            total = self.pair("add", total, other)
        return total

    def clip(self, x: Rows, low: Array, high: Array) -> Rows:
        return self.pair("maximum", self.pair("minimum", x, high), low)

    def prelu(self, x: Rows, slopes: Array) -> Rows:
        (value, each), result = self.batch.aligned(self.title, [x, self._stored(slopes)])
        assert isinstance(value, Value)
        self.builder.current = value.number
        self.builder.add_prelu(self.title, np.asarray(each))
        return self._current(result)

    def is_positive(self, x: Rows, bound: Array) -> Rows:
        if self._stored(bound).any() or bound.size > 1:
            refuse(self.title, "compares with a threshold")
        return x._replace(kind="sign")

    def choose(self, signs: Rows, above: Rows, below: Rows) -> Rows:
        operands, result = self.batch.aligned(self.title, [signs, above, below])
        if signs.marks.shape != result.marks.shape or signs.kind != "sign":
            refuse(self.title, "does not choose between values by the sign of each")
        where(self.builder, self.title, is_above(self.builder, self.title, operands[0], 0), *operands[1:])
        return self._current(result)

    def dense(
        self,
        x: Rows,
        weights: Array,
        bias: Array | None = None,
        *,
        transpose_a: bool = False,
        transpose_b: bool = False,
        flattens: bool = False,
        keeps_axes: bool = True,
    ) -> Rows:
        """TensorFlow Lite's layer first flattens its input into lines that are as long as the weights."""
        if math.prod(self._stored(weights).shape[:-2]) > 1 or weights.ndim < 2:
            refuse(self.title, f"has weights of the shape {weights.shape}, which is not a matrix")
        matrix = weights.reshape(weights.shape[-2:])
        matrix = matrix.T if transpose_b else matrix
        marks = x.marks.swapaxes(-1, -2) if transpose_a else x.marks
        marks = marks.reshape((1,) * (weights.ndim - marks.ndim) + marks.shape) if not flattens else marks
        inputs, outputs = matrix.shape
        if marks.size % max(inputs, 1) or not (flattens or marks.shape[-1] == inputs):
            refuse(self.title, f"takes {inputs} inputs, but is given {marks.size // self.batch.size}")
        rows = self.batch.lines(self.title, x._replace(marks=marks.reshape(-1, inputs)), [1])
        self.builder.add_dense(self.title, matrix, None if bias is None else self._stored(bias))
        return self.batch.by_line(rows, outputs, (*(marks.shape[:-1] if keeps_axes else [-1]), outputs))

    def over_row(self, x: Rows, operation: str, factor: float = 1) -> Rows:
        """An operation along the last axis that keeps the width."""
        rows = self.batch.lines(self.title, x, [-1])
        self.builder.add_line(self.title, factor)
        self.builder.add(operation, self.title)
        return self.batch.by_line(rows, x.marks.shape[-1], x.marks.shape)

    def reduced(self, x: Rows, axes: Array, operation: str, *, keep_dims: bool = False) -> Rows:
        along = sorted({range(x.marks.ndim)[axis] for axis in self._stored(axes).ravel()})
        rows = self.batch.lines(self.title, x, along)
        self.builder.add(operation, self.title)
        shape = np.broadcast_to(False, x.marks.shape).any(tuple(along), keepdims=keep_dims).shape
        return self.batch.by_line(rows, 1, shape)

    def total(self, x: Rows, axes: Array, *, keep_dims: bool = False) -> Rows:
        mean = self.reduced(x, axes, "mean", keep_dims=keep_dims)
        return self.by_unit(mean, (x.marks.size // self.batch.size, 0))

    def to_unit_length(self, x: Rows) -> Rows:
        length = self.by_unit(self.total(self.by_unit(x, "square"), np.array(-1), keep_dims=True), "sqrt")
        return self.pair("divide", x, self.pair("maximum", length, np.array(SMALLEST_LENGTH)))

    def layer_norm(
        self,
        x: Rows,
        gamma: Array,
        beta: Array,
        *statistics: Array,
        epsilon: float = 1e-4,
        data_format: str = "NHWC",
        is_training: bool = True,
    ) -> Rows:
        """Keras 2 makes each row a channel, and has batch norm work out the statistics of each."""
        is_bare = (self._stored(gamma) == 1).all() and not self._stored(beta).any()
        if not (data_format == "NCHW" and is_training and is_bare and len(x.marks) == 1):
            refuse(self.title, "is the batch norm of a convolution")
        rows = self.batch.lines(self.title, x, [0, 2, 3])
        self.builder.add("layer-norm", self.title, eps=epsilon)
        return self.batch.by_line(rows, x.marks.size // len(rows), x.marks.shape)

    def highest(self, x: Rows, axis: Array) -> Rows:
        rows = self.batch.lines(self.title, x, [self._stored(axis).item()])
        if x.marks.size == self.batch.size:
            refuse(self.title, "picks the highest of a single value")
        shape = np.delete(x.marks.shape, axis.item())
        return self.batch.by_line(rows, 1, tuple(shape))._replace(kind="index")

    def _current(self, result: Rows) -> Rows:
        return result._replace(number=self.builder.current)

    def _stored(self, tensor: Tensor) -> Array:
        if isinstance(tensor, Rows):
            refuse(self.title, "takes values from the data where it should take stored ones")
        return tensor


def _fixed(method: Callable[..., Rows], *first: Any) -> Callable[..., Rows]:
    return lambda steps, x: method(steps, x, *first)


def _pair(kind: str) -> Callable[..., Rows]:
    return lambda steps, left, right: steps.pair(kind, left, right)


# The first input of these may be a constant, if another comes from the data.
SYMMETRIC = (*PAIRS, "AddN", "SquaredDifference")
OPERATIONS: Mapping[str, Callable[..., Tensor]] = {
    **{op: _fixed(Steps.by_unit, *steps) for op, steps in BY_UNIT.items()},
    **{op: _pair(kind) for op, kind in PAIRS.items()},
    "AddN": Steps.add_all,
    "SquaredDifference": lambda steps, x, y: steps.by_unit(steps.pair("subtract", x, y), "square"),
    "ClipByValue": Steps.clip,
    "Relu1": lambda steps, x: steps.clip(x, np.zeros(()), np.ones(())),
    "Elu": lambda steps, x: steps.by_unit(x, "elu", alpha=1.0),
    "LeakyRelu": lambda steps, x, *, alpha=0.2: steps.by_unit(x, "leaky-relu", alpha=alpha),
    "Gelu": lambda steps, x, *, approximate=False: steps.by_unit(x, "gelu-tanh" if approximate else "gelu"),
    "Prelu": Steps.prelu,
    "Greater": Steps.is_positive,
    "Select": Steps.choose,
    "MatMul": Steps.dense,
    "Softmax": lambda steps, x, *, beta=1.0: steps.over_row(x, "softmax", beta),
    "LogSoftmax": _fixed(Steps.over_row, "log-softmax"),
    "Mean": lambda steps, x, axes, **settings: steps.reduced(x, axes, "mean", **settings),
    "Max": lambda steps, x, axes, **settings: steps.reduced(x, axes, "row-maximum", **settings),
    "Sum": Steps.total,
    "L2Normalize": Steps.to_unit_length,
    "FusedBatchNorm": Steps.layer_norm,
    "ArgMax": Steps.highest,
}
