"""Follows a module's forward() into a graph."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np

from mlp_eval.model import Model
from mlp_eval.weights.code.expressions import FAULTS
from mlp_eval.weights.code.values import Instance, Parameter, call
from mlp_eval.weights.pytorch.outputs import chosen_model
from mlp_eval.weights.pytorch.tracing import Trace, Traced
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown

MOST_MATRICES = 8  # the input's width is looked for in this many


def traced_model(root: Instance, parameters: Mapping[str, Parameter], part: str | None) -> Model:
    """Code does not say what shape its input has, so each that the weights suggest is tried."""
    failures = []
    for shape in _input_shapes(parameters):
        for parameter in parameters.values():
            parameter.is_used = False
        try:
            return _trace(root, shape, part)
        except Unfollowed as stop:
            failures.append(stop.unknown)
            if stop.unknown.argument:
                raise
    if not failures:
        raise Unfollowed(Unknown("has no matrix of weights", root.kind.place))
    raise Unfollowed(next((each for each in failures if not each.is_misfit), failures[0]))


def _input_shapes(parameters: Mapping[str, Parameter]) -> Iterator[tuple[int, ...]]:
    shapes = [each.values.shape for each in parameters.values() if np.ndim(each.values) == 2]
    if len(shapes) > MOST_MATRICES:
        shapes = shapes[: MOST_MATRICES // 2] + shapes[-MOST_MATRICES // 2 :]
    widths = dict.fromkeys([inputs for _, inputs in shapes] + [inputs for inputs, _ in shapes])
    yield from ((width,) for width in widths)
    for width in widths:
        for channels in (1,), (), (3,):
            if (side := math.isqrt(width // math.prod(channels))) ** 2 * math.prod(channels) == width > 3:
                yield *channels, side, side
    # The input may be split between two layers, or be joined with a function of itself.
    others = [sum(pair) for pair in combinations([inputs for _, inputs in shapes[:4]], 2)]
    others += [width // parts for _, width in shapes[:1] for parts in (2, 3) if not width % parts]
    yield from ((width,) for width in dict.fromkeys(others) if width not in widths)


def _trace(root: Instance, shape: tuple[int, ...], part: str | None) -> Model:
    run, trace = root.run, Trace()
    run.is_tracing = True
    try:
        with run.changes.undoing():
            with suppress(Unfollowed):  # some authors call their training loop `train`
                call(run, root.find("eval"))
            result = call(run, root, trace.input(shape))
            return chosen_model(trace, _outputs(result), part)
    except FAULTS as fault:
        raise Unfollowed(f"cannot be followed ({type(fault).__name__})") from None
    finally:
        run.is_tracing = False


def _outputs(result: Any) -> dict[str, Traced | Unknown]:
    if isinstance(result, Instance) and not result.is_module:
        result = result.attributes
    if not isinstance(result, dict):
        result = dict(enumerate(result)) if isinstance(result, (tuple, list)) else {0: result}
    return {str(key): value for key, value in result.items() if isinstance(value, (Traced, Unknown))}
