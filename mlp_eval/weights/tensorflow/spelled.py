"""Finds the activations that a converter has spelled out, and puts one step for each.

That names them in the report, and saves an exponential that could overflow. Every rule is an
identity, and the steps that it replaces drop out of the graph unless something else reads them.
"""

import math
from itertools import permutations

from mlp_eval.graph.steps import Step
from mlp_eval.weights.tensorflow import norms
from mlp_eval.weights.tensorflow.trail import Trail, is_close

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805
GELU_CUBIC = 0.044715


def simplify(trail: Trail) -> None:
    """Looks at the step that was just added."""
    if not (step := trail.builder.maker):
        return
    if step.operation in ("log", "exp"):
        _logarithm_or_exponential(trail, step)
    elif step.operation == "divide":
        _softsign(trail, step)
    elif step.operation in ("multiply", "add", "subtract"):
        for first, second in permutations(step.inputs):
            if step.operation == "multiply":
                is_found = any(
                    rule(trail, step, first, second) for rule in (_gate, _tanh_gate, norms.as_product)
                )
            else:
                is_found = _prelu(trail, step, first, second) or norms.as_sum(trail, step, first, second)
            if is_found:
                return


def choose(trail: Trail, name: str, x: int, above: int, below: int) -> bool:
    """Adds `above if x > 0 else below`, if that is an ELU of some kind."""
    upper, lower = trail.multiple(above, x), trail.core(below)
    if upper is None and _is_elu(trail, trail.core(above).source, x):
        upper = trail.multiple(above, trail.core(above).source)
    is_expm1 = trail.read_by("exp", lower.source) == (x,) and is_close(lower.offset, -lower.factor)
    if upper is None or not (is_expm1 or (_is_elu(trail, lower.source, x) and not lower.offset.any())):
        return False
    alphas = lower.factor / upper
    alpha = float(alphas[0])
    if not math.isfinite(alpha) or not is_close(alphas, alpha):
        return False
    if is_close(alpha, SELU_ALPHA):
        return trail.put("selu", name, x, upper / SELU_SCALE)
    return trail.put("elu", name, x, upper, alpha=alpha)


def _logarithm_or_exponential(trail: Trail, step: Step) -> None:
    (inner,), name = step.inputs, step.name
    line = trail.core(inner)
    if step.operation == "log":
        if (x := trail.read_by("exp", line.source)) and line.equals(1, 1):
            trail.put("softplus", name, *x)
        elif x := trail.read_by("softmax", inner):
            trail.put("log-softmax", name, *x)
    elif x := trail.read_by("log-softmax", inner):
        trail.put("softmax", name, *x)
    elif trail.read_by("clip", line.source):
        is_capped = (trail.step(line.source).parameters["high"] <= 0).all()
        if is_capped and not line.offset.any() and (line.factor > 0).all():  # as in CELU
            trail.put("elu", name, inner, offset=1, alpha=1.0)


def _softsign(trail: Trail, step: Step) -> None:
    x, line = step.inputs[0], trail.core(step.inputs[1])
    if trail.read_by("abs", line.source) == (x,) and line.equals(1, 1):
        trail.put("softsign", step.name, x)


def _gate(trail: Trail, step: Step, linear: int, gate: int) -> bool:
    """x times a function of x."""
    line = trail.core(gate)
    if not line.source:
        return False
    function = trail.step(line.source)
    for inner in trail.lines(function.inputs[0]):
        if (factor := trail.multiple(linear, x := inner.source)) is None:
            continue
        factor, is_bare = factor * line.factor, not line.offset.any()
        if function.operation == "sigmoid" and is_bare and inner.equals(1, 0):
            return trail.put("silu", step.name, x, factor)
        if function.operation == "relu6" and is_bare and inner.equals(1, 3):
            return trail.put("hard-swish", step.name, x, factor * 6)
        for sign in (1, -1) if function.operation == "erf" else ():
            if inner.equals(sign * math.sqrt(0.5), 0) and is_close(line.offset, sign * line.factor):
                return trail.put("gelu", step.name, x, factor * 2 * sign)
    return False


def _tanh_gate(trail: Trail, step: Step, linear: int, gate: int) -> bool:
    line = trail.core(gate)
    if not (argument := trail.read_by("tanh", line.source)):
        return False
    for x in trail.read_by("softplus", *argument):
        if (factor := trail.multiple(linear, x)) is not None and not line.offset.any():
            return trail.put("mish", step.name, x, factor * line.factor)
    inner = trail.core(*argument)
    if not inner.equals(math.sqrt(2 / math.pi), 0) or not is_close(line.offset, line.factor):
        return False
    for x, cubic in permutations(trail.read_by("add", inner.source), 2):
        factor, cube = trail.multiple(linear, x), trail.core(cubic)
        if factor is not None and trail.read_by("power", cube.source) == (x,):
            exponent = trail.step(cube.source).parameters["exponent"]
            if cube.equals(GELU_CUBIC, 0) and (exponent == 3).all():
                return trail.put("gelu-tanh", step.name, x, 2 * factor * line.factor)
    return False


def _prelu(trail: Trail, step: Step, upper: int, lower: int) -> bool:
    """`relu(x) - slopes * relu(-x)`"""
    line = trail.core(lower)
    x, negated = trail.read_by("relu", upper), trail.read_by("relu", line.source)
    if step.operation != "add" or not x or not negated or line.offset.any():
        return False
    if (sign := trail.multiple(*negated, *x)) is None or not is_close(sign, -1):
        return False
    return trail.put("prelu", step.name, *x, slopes=-line.factor)


def _is_elu(trail: Trail, value: int, x: int) -> bool:
    return trail.read_by("elu", value) == (x,) and trail.step(value).parameters["alpha"] == 1
