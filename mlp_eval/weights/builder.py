"""Makes a model from the steps that a reader finds, and checks that they fit together."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.graph.activations import Activation
from mlp_eval.graph.steps import Graph, Step, needed_steps
from mlp_eval.model import Model
from mlp_eval.weights.tensors import checked, refuse

# A last step that makes probabilities is left out of the graph, since log-loss is exact only from logits.
OUTPUTS = {"softmax": "softmax", "log-softmax": "softmax", "sigmoid": "sigmoid"}
# A function of what the step before it gives is one step, which is then known for an output.
CONVERSIONS = {("softmax", "log"): "log-softmax", ("log-softmax", "exp"): "softmax"}
CLIPPING = {(0, math.inf): "relu", (0, 6): "relu6", (-1, 1): "hard-tanh"}


class Affine(NamedTuple):
    """`x * factor + offset`, for each unit."""

    name: str
    factor: Array
    offset: Array


def batch_norm(
    name: str, gamma: Array | None, beta: Array | None, mean: Array, variance: Array, eps: float
) -> Affine:
    parts = [np.ravel(part).astype(float) for part in (gamma, beta, mean, variance) if part is not None]
    if len({part.size for part in parts}) > 1:
        raise FileError(f"the arrays of {name} differ in length.")
    factor = (1 if gamma is None else parts[0]) / np.sqrt(parts[-1] + eps)
    return Affine(name, factor, (0 if beta is None else parts[-3]) - parts[-2] * factor)


class Builder:
    """Readers add the steps in the order in which they run.

    The input is value 0, and step N makes value N. A step reads `current`, so set that to make a branch.
    """

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.dense_steps: list[Step] = []
        self.current = 0
        self._parameters = 0

    def add(self, operation: str, name: str, **parameters: Any) -> None:
        """Any operation of the graph's table that reads one value."""
        if self.maker and (both := CONVERSIONS.get((self.maker.operation, operation))):
            self.join(both, self.maker.name, self.maker.inputs)
        else:
            self.join(operation, name, [self.current], **parameters)

    def join(self, operation: str, name: str, inputs: Sequence[int], /, **parameters: Any) -> None:
        """An operation on the given values, such as a sum."""
        limits.check(len(self.steps), limits.TENSORS, "entries")
        self.current = len(self.steps) + 1
        self.steps.append(Step(operation, name, parameters, tuple(inputs), self.current))

    @property
    def maker(self) -> Step | None:
        """The step that made the current value, unless that is the input."""
        return self.steps[self.current - 1] if self.current else None

    def add_dense(self, name: str, weights: Array, bias: Array | None, bias_name: str = "") -> None:
        if weights.ndim != 2:
            why = "as a convolution's weights have" if weights.ndim > 2 else "which is not a matrix"
            refuse(name, f"has the shape {weights.shape}, {why}")
        self._parameters += weights.size
        limits.check(self._parameters, limits.PARAMETERS, "parameters")
        limits.check(len(self.dense_steps) + 1, limits.LAYERS, "layers")
        outputs = checked(name, weights).shape[1]
        bias_name = bias_name or f"the bias of {name}"
        bias = np.zeros(outputs, np.float32) if bias is None else checked(bias_name, bias).ravel()
        if bias.size != outputs:
            raise FileError(f"{bias_name} has {bias.size} values, but {name} has {outputs} outputs.")
        self.add("dense", name, weights=weights, bias=bias)
        self.dense_steps.append(self.steps[-1])

    def add_affine(self, affine: Affine) -> None:
        name, factor, offset = affine
        self.add("affine", name, factor=_vector(name, factor), offset=_vector(name, offset))

    def add_line(self, name: str, factor: float, offset: float = 0) -> None:
        """Unlike a product that the author wrote, this is never taken for a scaling of the input."""
        if (factor, offset) != (1, 0):
            self.add_affine(Affine(name, np.array(factor, float), np.array(offset, float)))

    def add_norm(self, kind: str, name: str, eps: float, gamma: Array | None, beta: Array | None) -> None:
        """`kind` is layer-norm or rms-norm."""
        self.add(kind, name, eps=float(eps))
        if gamma is not None or beta is not None:
            factor, offset = np.ones(1) if gamma is None else gamma, np.zeros(1) if beta is None else beta
            self.add_affine(Affine(name, factor, offset))

    def add_prelu(self, name: str, slopes: Array) -> None:
        self.add("prelu", name, slopes=_vector(name, slopes))

    def add_clip(self, name: str, low: Array | float, high: Array | float) -> None:
        """A bound may be infinite. The usual bounds are told as the activations that they make."""
        lows, highs = (np.array(bound, float).ravel() for bound in (low, high))
        if known := CLIPPING.get((*np.unique(lows).tolist(), *np.unique(highs).tolist())):
            self.add(known, name)
        else:
            self.add("clip", name, low=lows, high=highs)

    def add_scaler(self, name: str, shift: Array | float, divisor: Array | float) -> None:
        """`(x - shift) / divisor`. Ahead of all other steps, it is the model's own input scaling."""
        shifts, divisors = (checked(name, np.array(part, float).ravel()) for part in (shift, divisor))
        if (self.maker and self.maker.operation != "scale") or not divisors.all():
            self.add_affine(Affine(name, 1 / divisors, -shifts / divisors))
        elif shifts.any() or (divisors != 1).any():
            self.add("scale", name, shift=shifts, divisor=divisors)

    def add_activation(self, name: str, activation: Activation) -> None:
        """An identity is kept too: it marks the place that `--activation` fills."""
        self.add(activation.name, name, **activation.parameters)

    def ahead_of(self, graph: Graph) -> Graph:
        """The graph behind these steps, which must keep the width, as scalers do."""
        for step in reversed(self.steps):
            graph = graph.preceded_by(step.operation, step.name, **step.parameters)
        return graph

    def finish(self, input_width: int = 0, /, **recorded: Any) -> Model:
        """The keywords are the fields of `Model` that the file records.

        `input_width` is needed only where the first dense layer is not as wide as the input.
        """
        graph = self.graph(input_width)
        last = graph.steps[-1].operation
        if not recorded.get("output") and recorded.get("task") != "regression" and last in OUTPUTS:
            graph, recorded["output"] = graph._replace(steps=graph.steps[:-1]), OUTPUTS[last]
        return validated(Model(_with_scalers_on_trunk(graph), **recorded))

    def graph(self, input_width: int = 0) -> Graph:
        """Its output is the current value. A dense layer that this does not depend on is refused."""
        if not self.dense_steps:
            raise FileError("it holds no dense layer.")
        steps = needed_steps(self.steps, self.current)
        needed = {step.output for step in steps}
        for step in self.dense_steps:
            if step.output not in needed:
                refuse(step.name, "does not lead to the output")
        while steps[-1].operation == "identity":
            steps.pop()
        return Graph(input_width or len(self.dense_steps[0].parameters["weights"]), steps)

    def leave_other_outputs(self) -> None:
        """Gives up the layers that lead only to outputs other than the current value."""
        needed = {step.output for step in needed_steps(self.steps, self.current)}
        self.dense_steps = [step for step in self.dense_steps if step.output in needed]


def _vector(name: str, values: Array) -> Array:
    """In float64, as weights JSON gives it back."""
    return checked(name, values).astype(float).ravel()


def _with_scalers_on_trunk(graph: Graph) -> Graph:
    """A factor on one branch of the input is no scaling of the input."""
    steps = list(graph.steps)
    for at in range(len(graph.trunk), len(graph.leading_steps)):
        if (step := steps[at]).operation == "scale":
            shift, divisor = step.parameters["shift"], step.parameters["divisor"]
            parameters = {"factor": np.divide(1, divisor), "offset": np.divide(-shift, divisor)}
            steps[at] = step._replace(operation="affine", parameters=parameters)
    return graph._replace(steps=steps)


def validated(model: Model) -> Model:
    """The model, if its steps and all that it records fit together."""
    graph = model.graph
    widths = graph.widths()
    inputs, outputs = graph.input_width, widths[graph.output]
    # Each concatenation can double the width, with no parameter to pay for it.
    limits.check(max(widths.values()), limits.FEATURES, "inputs")
    limits.check(sum(widths.values()), limits.COLUMNS_IN_ALL_STEPS, "columns in all steps")
    if model.task == "regression" and (model.output or model.classes or model.threshold is not None):
        raise FileError("it is marked as a regression, but has classes, a threshold or an output activation.")
    if (before := model.preprocessing) and before.output_width != inputs:
        raise FileError(f"{before.name} gives {before.output_width} columns, but the network takes {inputs}.")
    limits.check(outputs, limits.CLASSES, "classes")
    if outputs == 1 and model.output == "softmax":
        refuse("Its single output, with softmax,", "is not a class probability")
    if model.input_shape and math.prod(model.input_shape) != inputs:
        first = graph.dense_steps[0].name
        refuse(first, f"takes {inputs} values, not the whole input of shape {model.input_shape}")
    if (scaling := model.scaling) and {scaling.shift.size, scaling.divisor.size} - {1, inputs}:
        raise FileError(f"its scaling, {scaling.name}, does not have one value for each of {inputs} inputs.")
    if scaling and scaling.columns and len(scaling.columns) != inputs:
        raise FileError(f"its scaling names {len(scaling.columns)} columns, but it has {inputs} inputs.")
    for what, names, count in (
        ("classes", model.classes, model.class_count),
        ("class names", model.class_names, model.class_count),
        ("feature names", model.feature_names, model.input_width),
    ):
        if names and not len(names) == len(set(names)) == count:
            raise FileError(f"it has {len(set(names))} distinct {what}, but the layers need {count}.")
    if model.threshold is not None and not 0 <= model.threshold <= 1:
        raise FileError(f"its threshold, {model.threshold}, is not a probability.")
    return model
