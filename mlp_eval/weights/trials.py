"""Runs a few steps on trial values, to tell whether they are one activation or norm."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.graph.operations import NUMPY_FUNCTIONS, OPERATIONS
from mlp_eval.graph.steps import Step

MOST_TRIAL_VALUES = 300_000_000  # past that, steps stay as they are, which is slower but as right
COST_OF_A_CALL = 2_000  # in values
TOLERANCE = 1e-6  # the files' constants are float32
LINEAR = {"affine", "scale", "add", "subtract"}
# These have no kink at which the trial values could miss a difference.
SMOOTH = {
    *(*LINEAR, "multiply", "divide", "square", "sqrt", "reciprocal", "power", "exp", "expm1", "log", "log1p"),
    *("sigmoid", "tanh", "erf", "softplus"),
}
OF_ROWS = {"mean", "row-maximum", "select"}
KINKS: dict[str, tuple[float, ...]] = {
    **dict.fromkeys(("relu", "leaky-relu", "prelu", "elu", "abs", "sign", "maximum", "minimum"), (0,)),
    "relu6": (0, 6),
    "hard-tanh": (-1, 1),
    "hard-sigmoid": (-3, 3),
    "clip": (),
}
ACTIVATIONS = (
    *("gelu", "gelu-tanh", "silu", "selu", "softplus", "mish", "softsign", "sigmoid", "tanh"),
    *("relu", "relu6", "hard-tanh", "hard-sigmoid", "hard-swish"),
)
_AT_KINKS = np.outer([1, 3, 6], [1 - 1e-6, 1 + 1e-6]).ravel()
_SIZES = np.sort(
    [*np.geomspace(1e-7, 0.1, 13), *np.linspace(0.13, 7.1, 40), *np.geomspace(8, 1e7, 20), *_AT_KINKS]
)
NUMBERS = np.concatenate([-_SIZES[::-1], [0], _SIZES])[:, None]
SMALL_NUMBERS = NUMBERS[abs(NUMBERS[:, 0]) < 700]  # their exponentials fit float64
WIDE_GAPS = np.diff(NUMBERS[:, 0]) > 2e-5
# They have both signs, and reach from where epsilon is all to where it is nothing.
ROW_SCALES = (np.geomspace(1e-5, 30, 14) * (-1) ** np.arange(14))[:, None]


class Single(NamedTuple):
    """One step, and what follows it for each unit. TensorFlow merges such factors into its constants."""

    operation: str
    parameters: dict[str, Any]
    factor: Array
    offset: Array


class Trials:
    def __init__(self) -> None:
        self.widths: dict[int, int] = {}  # by value
        self._spent = 0

    def recognised(self, steps: list[Step]) -> Single | None:
        """The steps depend on nothing but what the first reads."""
        width, kinds = self.widths[steps[-1].output], {step.operation for step in steps}
        if self.widths.get(steps[0].inputs[0]) != width:
            return None
        with np.errstate(all="ignore"):
            if kinds <= SMOOTH | KINKS.keys():
                has_join = any(len(step.inputs) > 1 for step in steps)
                return self._by_unit(steps, width) if len(kinds - LINEAR) + has_join > 1 else None
            is_likely = "mean" in kinds and not kinds.isdisjoint({"sqrt", "power", "exp"})
            return self._by_row(steps, width) if is_likely and width > 1 else None

    def _by_unit(self, steps: list[Step], width: int) -> Single | None:
        has_units = any(np.size(value) > 1 for step in steps for value in step.parameters.values())
        if not self._may_spend(steps, len(NUMBERS) * (columns := width if has_units else 1)):
            return None
        # As log(1 + exp(x)) does, a formula may overflow. Without kinks, it shows itself on smaller values.
        is_smooth = all(step.operation in SMOOTH for step in steps)
        numbers = SMALL_NUMBERS if is_smooth and steps[-1].operation in ("log", "log1p") else NUMBERS
        values = _run(steps, np.tile(numbers, columns))
        return _activation(numbers, values[steps[-1].output]) if _is_each_piece_tried(steps, values) else None

    def _by_row(self, steps: list[Step], width: int) -> Single | None:
        # Keras keeps a variance from falling below zero.
        kinds = {each.operation for each in steps if each.operation != "relu" or self.widths[each.output] > 1}
        if not kinds <= SMOOTH | OF_ROWS or not self._may_spend(steps, len(ROW_SCALES) * width):
            return None
        places = np.arange(len(ROW_SCALES) * width).reshape(-1, width)
        rows = ROW_SCALES * (0.3 + np.sin(np.square(places, dtype=float)))
        return _norm(rows, _run(steps, rows)[steps[-1].output], steps)

    def _may_spend(self, steps: list[Step], size: int) -> bool:
        self._spent += (size + COST_OF_A_CALL) * (len(steps) + len(ACTIVATIONS))
        return self._spent <= MOST_TRIAL_VALUES


def _run(steps: list[Step], trial: Array) -> dict[int, Array]:
    values = {steps[0].inputs[0]: trial}
    for step in steps:
        first, *others = (values[number] for number in step.inputs)
        if step.operation in NUMPY_FUNCTIONS:
            result = getattr(np, step.operation)(first)
        elif step.operation == "power":
            result = first ** step.parameters["exponent"]
        else:
            result = OPERATIONS[step.operation].run(first.copy(), *others, **step.parameters)
        # An overflow on the side that a comparison does not choose must not reach the result.
        values[step.output] = np.clip(result, -1e300, 1e300)
    return values


def _is_each_piece_tried(steps: list[Step], values: Mapping[int, Array]) -> bool:
    """No kink lies beyond the trial values, and no two lie between the same neighbours."""
    crossings = list(_crossings(steps, values))
    is_each_met = all(each.any(axis=0).all() for each in crossings)
    return not crossings or (is_each_met and bool(np.sum(crossings, axis=0)[WIDE_GAPS].max() <= 1))


def _crossings(steps: list[Step], values: Mapping[int, Array]) -> Iterator[Array]:
    """For each kink, the gaps between trial values in which it lies."""
    signs = {step.output for step in steps if step.operation == "sign"}  # these have no kinks but their own
    for step in steps:
        if step.operation in KINKS and step.inputs[0] not in signs:
            first, *others = (values[number] for number in step.inputs)
            for kink in KINKS[step.operation] or step.parameters.values():
                if np.isfinite(kink).any():
                    yield np.diff(first - sum(others) > kink, axis=0)


def _activation(numbers: Array, found: Array) -> Single | None:
    zero = len(numbers) // 2
    rise = found - found[zero]
    slopes = rise[0] / numbers[0] / (rise[-1] / numbers[-1])
    alpha = float(f"{-rise[0, 0] / rise[-1, 0] * numbers[-1, 0]:.7g}")
    candidates: list[tuple[str, dict[str, Any]]] = [(name, {}) for name in ACTIVATIONS]
    candidates += [("elu", {"alpha": alpha}), ("prelu", {"slopes": slopes})]
    for operation, parameters in candidates:
        trial = np.tile(numbers, len(slopes) if operation == "prelu" else 1)
        expected = OPERATIONS[operation].run(trial, **parameters)
        factor = rise[-1] / (expected[-1] - expected[zero])
        single = Single(operation, parameters, factor, found[zero] - factor * expected[zero])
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
    return bool((error <= allowed).all() and np.isfinite(allowed).all() and single.factor.any())
