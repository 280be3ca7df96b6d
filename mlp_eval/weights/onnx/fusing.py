"""Finds the activations and norms that exporters spell out, and puts one step in their place.

The steps are run on trial values, so their order and their constants may be any that give the same.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.graph.operations import NUMPY_FUNCTIONS, OPERATIONS
from mlp_eval.graph.steps import Step
from mlp_eval.weights.builder import Affine, Builder

LONGEST = 40  # in steps
MOST_TRIAL_VALUES = 300_000_000  # past that, steps stay as they are, which is slower but as right
TOLERANCE = 1e-6  # the files' constants are float32
ENDINGS = ("clip", "relu", "reciprocal")  # beside the steps that join two values
LINEAR = {"affine", "scale", "add", "subtract"}
# These have no kink at which a few trial rows could miss a difference.
SMOOTH = {
    *LINEAR,
    "multiply",
    "divide",
    "mean",
    "select",
    "square",
    "sqrt",
    "reciprocal",
    "power",
    "exp",
    "log",
}
ACTIVATIONS = (
    *("gelu", "gelu-tanh", "silu", "selu", "softplus", "mish", "softsign", "sigmoid"),
    *("relu", "relu6", "hard-tanh", "hard-sigmoid", "hard-swish"),
)
_SIZES = np.concatenate([np.geomspace(1e-4, 0.1, 10), np.linspace(0.13, 7.1, 40), np.geomspace(8, 1e7, 20)])
NUMBERS = np.concatenate([-_SIZES[::-1], [0], _SIZES])[:, None]
ZERO = len(_SIZES)
# They have both signs, and reach from where epsilon is all to where it is nothing.
ROW_SCALES = (np.geomspace(1e-5, 30, 14) * (-1) ** np.arange(14))[:, None]


class Single(NamedTuple):
    """One step, and what follows it for each unit. TensorFlow merges such factors into its constants."""

    operation: str
    parameters: dict[str, Any]
    factor: Array
    offset: Array


class Fuser:
    def __init__(self, builder: Builder, widths: Mapping[int, int]) -> None:
        self.builder, self.widths = builder, widths
        self._trial_values = 0

    def fuse(self) -> None:
        """If the current value is such a function of an earlier one, makes it again in that way."""
        last = self.builder.maker
        if not last or (len(last.inputs) == 1 and last.operation not in ENDINGS):
            return
        width = self.widths[last.output]
        for source, steps in self._regions(last):
            if self.widths.get(source) != width or self._trial_values > MOST_TRIAL_VALUES:
                continue
            if single := self._recognised(source, steps, width):
                self._add(single, source, steps)
                return

    def _regions(self, last: Step) -> Iterator[tuple[int, list[Step]]]:
        """Each value that alone decides the last step's, with the steps between them, nearest first."""
        pending, steps = set(last.inputs), [last]
        while len(steps) < LONGEST and last.operation != "concat":
            if len(pending) == 1:
                yield min(pending), steps[::-1]
            if not (latest := max(pending)) or (last := self.builder.steps[latest - 1]).operation == "dense":
                return
            pending = (pending - {latest}) | set(last.inputs)
            steps.append(last)

    def _recognised(self, source: int, steps: list[Step], width: int) -> Single | None:
        kinds = {step.operation for step in steps}
        has_join = any(len(step.inputs) > 1 for step in steps)
        if all(OPERATIONS[kind].is_by_column for kind in kinds):
            if len(kinds - LINEAR) + has_join < 2:
                return None
            has_units = any(np.size(value) > 1 for step in steps for value in step.parameters.values())
            return _activation(self._run(steps, source, np.tile(NUMBERS, width if has_units else 1)))
        # Keras keeps a variance from falling below zero.
        wide = {
            step.operation for step in steps if step.operation != "relu" or self.widths.get(step.output) != 1
        }
        if (
            width < 3
            or "mean" not in kinds
            or not wide <= SMOOTH
            or kinds.isdisjoint({"sqrt", "power", "exp"})
        ):
            return None
        places = np.arange(len(ROW_SCALES) * width).reshape(-1, width)
        rows = ROW_SCALES * (0.3 + np.sin(np.square(places, dtype=float)))
        return _norm(rows, self._run(steps, source, rows), steps)

    def _run(self, steps: list[Step], source: int, trial: Array) -> Array:
        self._trial_values += trial.size * (len(steps) + len(ACTIVATIONS))
        found = {source: trial}
        for step in steps:
            first, *others = (found[number] for number in step.inputs)
            if step.operation in NUMPY_FUNCTIONS:
                result = getattr(np, step.operation)(first)
            elif step.operation == "power":
                result = first ** step.parameters["exponent"]
            else:
                result = OPERATIONS[step.operation].run(first.copy(), *others, **step.parameters)
            # An overflow on the side that a comparison does not choose must not reach the result.
            found[step.output] = np.clip(result, -1e300, 1e300)
        return found[steps[-1].output]

    def _add(self, single: Single, source: int, steps: list[Step]) -> None:
        builder, name, operation = self.builder, steps[0].name, single.operation
        builder.current = source
        if operation == "rms-norm" and (centring := builder.maker) and centring.operation == "subtract":
            value, mean = centring.inputs
            if mean and (step := builder.steps[mean - 1]).operation == "mean" and step.inputs == (value,):
                operation, builder.current = "layer-norm", value
        builder.add(operation, name, **single.parameters)
        factor = np.where(abs(single.factor - 1) < 1e-7, 1.0, single.factor)
        offset = np.where(abs(single.offset) < 1e-7 * abs(factor), 0.0, single.offset)
        if (factor != 1).any() or offset.any():
            builder.add_affine(Affine(steps[-1].name, factor, offset))


def _activation(found: Array) -> Single | None:
    rise = found - found[ZERO]
    slopes = rise[0] / NUMBERS[0] / (rise[-1] / NUMBERS[-1])
    alpha = float(f"{-rise[0, 0] / rise[-1, 0] * NUMBERS[-1, 0]:.7g}")
    candidates: list[tuple[str, dict[str, Any]]] = [(name, {}) for name in ACTIVATIONS]
    candidates += [("elu", {"alpha": alpha}), ("prelu", {"slopes": slopes})]
    for operation, parameters in candidates:
        trial = np.tile(NUMBERS, len(slopes) if operation == "prelu" else 1)
        expected = OPERATIONS[operation].run(trial, **parameters)
        factor = rise[-1] / (expected[-1] - expected[ZERO])
        single = Single(operation, parameters, factor, found[ZERO] - factor * expected[ZERO])
        if _fits(single, expected, found):
            return single
    return None


def _norm(rows: Array, found: Array, steps: list[Step]) -> Single | None:
    offsets = (step.parameters["offset"] for step in steps if step.operation == "affine")
    epsilons = [float(f"{offset[0]:.7g}") for offset in offsets if offset.size == 1 and offset[0] > 0]
    candidates: list[tuple[str, dict[str, Any]]] = [("softmax", {}), ("log-softmax", {})]
    candidates += [
        (kind, {"eps": eps}) for eps in epsilons[:2] or [0.0] for kind in ("layer-norm", "rms-norm")
    ]
    for operation, parameters in candidates:
        expected = OPERATIONS[operation].run(rows.copy(), **parameters)
        centred = expected - expected.mean(axis=0)
        factor = (centred * found).sum(axis=0) / np.square(centred).sum(axis=0)
        single = Single(operation, parameters, factor, (found - factor * expected).mean(axis=0))
        if _fits(single, expected, found):
            return single
    return None


def _fits(single: Single, expected: Array, found: Array) -> bool:
    error = np.abs(found - single.offset - single.factor * expected)
    allowed = TOLERANCE * np.abs(single.factor) * (1 + np.abs(expected)) + 1e-12 * np.abs(single.offset)
    return bool((error <= allowed).all() and np.isfinite(allowed).all())
